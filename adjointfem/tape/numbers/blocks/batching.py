"""Broadcasting for batches, whose first axis numbers the directions."""

from adjointfem.tape.block import Batch


def align(batch: Batch, ndim: int) -> Batch:
    """The batch with axes inserted, so that its rows broadcast against `ndim` dimensions."""
    missing = ndim + 1 - batch.ndim
    return batch.reshape(len(batch), *(1,) * missing, *batch.shape[1:]) if missing else batch


def unbroadcast(batch: Batch, shape: tuple[int, ...]) -> Batch:
    """The transpose of broadcasting each row from `shape`: a sum over the stretched axes."""
    if batch.shape[1:] == shape:
        return batch
    padded = (1,) * (batch.ndim - 1 - len(shape)) + shape
    stretched = tuple(axis for axis, length in enumerate(padded, start=1) if length == 1)
    return batch.sum(axis=stretched).reshape(len(batch), *shape)
