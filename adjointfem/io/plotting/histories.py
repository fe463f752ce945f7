"""The course of an optimisation, and the remainders of a Taylor test."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.io.plotting.canvas import axes_for

_SERIES = {
    "value": "functional",
    "fun": "functional",
    "gradient_norm": "gradient norm",
    "violation": "constraint violation",
}


def draw_run(history: Sequence[Any], axes: Any, style: dict[str, Any], *, legend: bool) -> Any:
    """The functional at each iteration, which is the artist, with the gradient's norm beside it."""
    records = [record if isinstance(record, Mapping) else _fields(record) for record in history]
    if not records:
        raise InputError("The history is empty, so there is nothing to draw.")
    axes = axes_for(axes)
    series = {
        label: np.array([record[key] for record in records], dtype=float)
        for key, label in _SERIES.items()
        if key in records[0]
    }
    values = series.pop("functional")
    (artist,) = axes.plot(values, **{"marker": ".", "label": "functional", **style})
    axes.set(xlabel="iteration", yscale="log" if (values > 0).all() else "linear")
    axes.xaxis.get_major_locator().set_params(integer=True)
    if axes.get_yscale() == "log" and "label" not in style:
        for label, numbers in series.items():
            if (numbers > 0).any():
                axes.plot(np.where(numbers > 0, numbers, np.nan), "--", label=label)
    if legend:
        axes.legend()
    return artist


def _fields(record: Any) -> Mapping[str, Any]:
    return {key: getattr(record, key) for key in _SERIES if hasattr(record, key)} or {
        "value": record
    }


def draw_taylor_test(
    results: Mapping[str, Any], axes: Any, style: dict[str, Any], *, legend: bool
) -> list[Any]:
    """One line for each order, labelled with its measured and its expected rate."""
    axes, lines = axes_for(axes), []
    for order, name in enumerate(("value", "gradient", "Hessian")):
        if test := results.get(f"R{order}"):
            rate = np.min(test["Rate"])
            verdict = "exact" if np.isinf(rate) else f"rate {rate:.2f}, expected {order + 1}"
            residuals = np.ma.masked_equal(test["Residual"], 0)
            defaults = {"marker": "o", "label": f"{name}: {verdict}"}
            lines += axes.plot(results["eps"], residuals, **defaults | style)
    axes.set_xscale("log", base=2)
    axes.set(yscale="log", xlabel="step ε", ylabel="Taylor remainder")
    if legend:
        axes.legend()
    return lines
