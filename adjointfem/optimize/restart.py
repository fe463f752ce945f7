"""The restart file: plain arrays in HDF5. docs/optimisation.md states the format."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from adjointfem.errors import CheckpointError, InputError
from adjointfem.optimize.bounds import Box
from adjointfem.optimize.problem import REJECTIONS, Problem
from adjointfem.optimize.progress import Iteration
from adjointfem.optimize.scales import Scales
from adjointfem.optimize.state import State

FORMAT = "adjointfem-restart"
VERSION = 1

_REMEDY = "It was left as it is. Delete it, or give restart= another path, to start afresh."


class RestartFile:
    """Reads and writes the state of one problem."""

    def __init__(self, path: Any, problem: Problem) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"restart must be the path of a file, such as 'run.h5', not {path!r}.")
        self.path, self._problem = Path(path).resolve(), problem
        constraints = problem.constraints
        self._identity = {
            "control_sizes": _sizes(problem.layout.slices),
            "constraint_sizes": _sizes(constraints.slices),
            "sign": np.array([problem.sign]),
            "bounds": _summary(problem.box),
            "constraint_bounds": _summary(constraints.box),
        }

    def write(self, state: State) -> None:
        """Replace the file in one step, so that a kill at any moment leaves a whole one."""
        import h5py

        image = io.BytesIO()
        # The metadata of this version of HDF5's format has checksums, and fletcher32 adds the rest.
        with h5py.File(image, "w", libver=("v110", "v110")) as file:
            file.attrs["format"], file.attrs["version"] = np.bytes_(FORMAT), VERSION
            for name, array in (self._identity | _arrays(state)).items():
                file.create_dataset(name, data=array, dtype="f8", fletcher32=array.size > 0)
        partial = self.path.with_name(f"{self.path.name}.{self._problem.rank}.partial")
        try:
            with partial.open("wb") as raw:
                raw.write(image.getbuffer())
                raw.flush()
                os.fsync(raw.fileno())
            partial.replace(self.path)
        except OSError as error:
            raise CheckpointError(
                f"Cannot write the restart file {self.path}: {error}. Its directory must exist, "
                "be writable and have room."
            ) from error

    def read(self) -> State | None:
        """The stored state, checked against the problem. None if there is no file yet."""
        if not self.path.exists():
            return None
        import h5py

        try:
            with h5py.File(self.path, "r", locking=False) as file:
                self._check_format(file.attrs)
                self._check_identity(file)
                arrays = self._read_arrays(file)
        except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise self._refusal(f"is damaged, or is no restart file ({error})") from error
        return self._state(arrays)

    def _check_format(self, attributes: Mapping[str, Any]) -> None:
        if attributes.get("format") != FORMAT.encode():
            raise self._refusal("is an HDF5 file, but no restart file of adjointfem")
        if attributes["version"] != VERSION:
            raise CheckpointError(
                f"{self.path} has version {attributes['version']} of the restart format, and this "
                f"adjointfem reads version {VERSION}. Use the newer adjointfem that wrote it."
            )

    def _check_identity(self, file: Any) -> None:
        for name, own in self._identity.items():
            stored = file[name][()]
            if stored.shape != own.shape or not np.allclose(stored, own, rtol=1e-10, atol=0.0):
                sizes = f"are {stored.astype(int)}, and this problem's are {own.astype(int)}"
                reason = {
                    "control_sizes": f"the sizes of its controls {sizes}",
                    "constraint_sizes": f"the sizes of its constraints {sizes}",
                    "sign": "one is minimised and the other maximised",
                    "bounds": "the bounds differ",
                    "constraint_bounds": "the bounds of the constraints differ",
                }[name]
                raise self._refusal(f"is from a different problem: {reason}")

    def _read_arrays(self, file: Any) -> dict[str, np.ndarray]:
        layout, rows = self._problem.layout, self._problem.constraints.size
        shapes: dict[str, tuple[int, ...]] = {
            "controls": (layout.size,),
            "lengths": (len(layout.slices),),
            "history": (max(len(file["history"]), 1), len(Iteration._fields)),
            **dict.fromkeys(("value_scale", "penalty"), (1,)),
            **dict.fromkeys(("constraints", "multipliers", "sensitivities", "sizes"), (rows,)),
        }
        arrays = {}
        for name, shape in shapes.items():
            if file[name].shape != shape:
                raise ValueError(f"{name} has shape {file[name].shape} instead of {shape}")
            arrays[name] = np.asarray(file[name], dtype=np.float64)
            is_scale = name in ("lengths", "value_scale", "penalty", "sensitivities", "sizes")
            if not np.isfinite(arrays[name]).all() or (is_scale and not np.all(arrays[name] > 0)):
                raise ValueError(f"{name} holds impossible values")
        return arrays

    def _state(self, arrays: Mapping[str, np.ndarray]) -> State:
        """Evaluating at the stored iterate shows whether the model and its data are the same."""
        problem = self._problem
        history = [
            Iteration(int(i), j, g, c, int(n)) for i, j, g, c, n in arrays["history"].tolist()
        ]
        scales = Scales(arrays["lengths"], float(arrays["value_scale"][0]))
        problem.evaluations = history[-1].evaluations
        try:
            sample = problem.sample(problem.box.clip(arrays["controls"]))
        except REJECTIONS as error:
            raise self._refusal("is from a different problem: this one fails there") from error
        value, stored = problem.sign * sample.value, history[-1].value
        if abs(value - stored) > 1e-7 * abs(stored) + 1e-12 * scales.value:
            raise self._refusal(
                f"is from a different problem: at its last iterate J was {stored:.10g}, but is "
                f"{value:.10g} now, so the model, the mesh or the data have changed"
            )
        if not np.allclose(sample.constraints, arrays["constraints"], 1e-7, 1e-7 * arrays["sizes"]):
            raise self._refusal("is from a different problem: the constraints' values differ")
        return State(
            sample,
            scales,
            sensitivities=arrays["sensitivities"],
            sizes=arrays["sizes"],
            multipliers=arrays["multipliers"],
            penalty=float(arrays["penalty"][0]),
            history=history,
        )

    def _refusal(self, reason: str) -> CheckpointError:
        return CheckpointError(f"{self.path} {reason}. {_REMEDY}")


def _arrays(state: State) -> dict[str, np.ndarray]:
    return {
        "controls": state.sample.m,
        "constraints": state.sample.constraints,
        "history": np.array(state.history, dtype=np.float64),
        "lengths": state.scales.lengths,
        "value_scale": np.array([state.scales.value]),
        "sensitivities": state.sensitivities,
        "sizes": state.sizes,
        "multipliers": state.multipliers,
        "penalty": np.array([state.penalty]),
    }


def _sizes(slices: list[slice]) -> np.ndarray:
    return np.array([part.stop - part.start for part in slices], dtype=np.float64)


def _summary(box: Box) -> np.ndarray:
    """For each side, weighted sums of where it is finite, and of its positive and negative parts.

    Unlike a hash, they survive the rounding differences between machines.
    """
    weights = 2 + np.cos(np.arange(len(box.lower)))
    sums = []
    for side in (box.lower, box.upper):
        finite = np.where(np.isfinite(side), side, 0.0)
        parts = np.isfinite(side), np.maximum(finite, 0.0), np.minimum(finite, 0.0)
        sums.append([weights @ part for part in parts])
    return np.array(sums)
