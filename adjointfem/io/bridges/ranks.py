"""Collective steps that end alike on every rank: with the same bits, or with the same error."""

import atexit
import functools
import json
import sys
import zlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from adjointfem.errors import AdjointFEMError, InputError

Result = TypeVar("Result")
_LEAVING = -1
_channels: list["Channel"] = []


class RankError(AdjointFEMError):
    """The ranks are no longer making the same calls."""


def channel_of(comm: Any) -> "Channel":
    """The one channel of a communicator. The first call for each is collective."""
    if comm.Get_attr(_channel_key()) is None:
        _channels.append(Channel(comm.Dup()))
        comm.Set_attr(_channel_key(), _channels[-1])
    return comm.Get_attr(_channel_key())  # type: ignore[no-any-return]


@functools.cache
def _channel_key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval()


class Channel:
    """A private copy of a communicator, so that the user's own messages never meet these."""

    def __init__(self, comm: Any) -> None:
        self._comm = comm
        self.rank: int = comm.Get_rank()
        self.ensembles = 0
        self._gone: int | None = None

    def announce(self, code: int) -> tuple[Any, np.ndarray]:
        """Begin to tell all ranks what this one does next: the request, and their codes."""
        codes = np.empty(self._comm.Get_size(), dtype=np.int64)
        return self._comm.Iallgather(np.array([code], dtype=np.int64), codes), codes

    def begin(self, call: str) -> None:
        """Make sure that every rank is about to make this same call."""
        if self._gone is None:
            request, codes = self.announce(zlib.crc32(call.encode()))
            request.Wait()
            if _LEAVING in codes:
                self._gone = int(np.argmin(codes))
            elif np.ptp(codes):
                other = int(np.argmax(codes != codes[0]))
                calls = self.text_from(0, call), self.text_from(other, call)
                raise RankError(
                    f"Rank 0 called {calls[0]}, but rank {other} called {calls[1]}. Every rank "
                    "must make the same calls on an ensemble, in the same order."
                )
        if self._gone is not None:
            raise RankError(
                f"Rank {self._gone} has reached the end of its program, so it cannot join in "
                f"{call}. Every rank must make each call on an ensemble."
            )

    def together(self, work: Callable[[], Result]) -> Result:
        """This rank's result; but if the work fails anywhere, the lowest such rank's error."""
        failure = None
        try:
            result = work()
        except BaseException as error:
            failure = error
        failed = np.empty(self._comm.Get_size(), dtype=np.uint8)
        self._comm.Allgather(np.array([failure is not None], dtype=np.uint8), failed)
        if not failed.any():
            return result
        first = int(failed.argmax())
        report = self.text_from(first, _report(failure) if failure else "")
        raised = failure if failure and first == self.rank else _rebuilt(report)
        raised.add_note(f"This happened on rank {first} of the ensemble's {len(failed)}.")
        try:
            raise raised
        finally:
            del raised, failure  # or the traceback would keep this frame, and the model, alive

    def from_first(self, values: np.ndarray) -> np.ndarray:
        """Rank 0's values, of the shape of these."""
        shared = np.array(values, dtype=np.float64, order="C")
        self._comm.Bcast(shared, root=0)
        return shared

    def agreed(self, arrays: Sequence[Any], what: str) -> list[Any]:
        """Rank 0's arrays, from which no rank's may differ by more than rounding."""
        shared = [self.from_first(array) for array in arrays]

        def compare() -> None:
            for own, first in zip(arrays, shared, strict=True):
                difference = np.abs(own - first).max(initial=0)
                if difference > 1e-10 * np.abs(first).max(initial=0):
                    raise InputError(
                        f"Rank {self.rank} and rank 0 differ in {what}, by up to {difference:.3g}. "
                        "All ranks share the controls; seed any random numbers alike."
                    )

        self.together(compare)
        return [array[()] for array in shared]

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over the ranks. Allreduce need not give every rank the same rounding."""
        result = np.empty_like(values, order="C")
        self._comm.Reduce(np.ascontiguousarray(values), result, root=0)
        self._comm.Bcast(result, root=0)
        return result

    def text_from(self, rank: int, text: str) -> str:
        content = np.frombuffer(json.dumps(text).encode(), dtype=np.uint8)
        size = np.array([len(content)], dtype=np.int64)
        self._comm.Bcast(size, root=rank)
        content = np.resize(content, size[0])
        self._comm.Bcast(content, root=rank)
        return json.loads(content.tobytes())  # type: ignore[no-any-return]

    @property
    def is_open(self) -> bool:
        return self._gone is None


def _report(error: BaseException) -> str:
    kinds = [(kind.__module__, kind.__qualname__) for kind in type(error).__mro__[:-1]]
    notes = list(map(str, getattr(error, "__notes__", ())))
    return json.dumps([kinds, str(error), notes])


def _rebuilt(report: str) -> BaseException:
    """An error of the reported type, or of its nearest base that can carry the message here."""
    kinds, message, notes = json.loads(report)
    for module, name in kinds:
        try:
            kind: Any = functools.reduce(getattr, name.split("."), sys.modules[module])
            error = kind.__new__(kind)  # its constructor may want more than a message
            error.args = (message,)
            if issubclass(kind, BaseException) and str(error) in (message, repr(message)):
                break
        except (KeyError, AttributeError, TypeError):
            continue
    error.__notes__ = notes
    if isinstance(error, SystemExit):
        error.code = 1
    return error  # type: ignore[no-any-return]


@atexit.register
def _leave() -> None:
    """Let no rank wait for this one.

    It is registered on import, because a rank can fail while it still records its model.
    """
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
        return
    # Python sets last_value when it prints an uncaught error. A prompt lives on after one.
    has_crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    if has_crashed and mpi.COMM_WORLD.Get_size() > 1:
        from mpi4py.run import set_abort_status

        set_abort_status(1)
    else:
        farewells = [channel.announce(_LEAVING) for channel in _channels if channel.is_open]
        mpi.Request.Waitall([request for request, _ in farewells])
