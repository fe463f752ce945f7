"""The exception types."""


class AdjointFEMError(Exception):
    """The base of every error that adjointfem raises on purpose."""


class InputError(AdjointFEMError, ValueError):
    """An argument has the wrong kind, shape or value."""


class FormError(InputError):
    """A form or an expression does not fit its use."""


class UnsupportedError(AdjointFEMError, NotImplementedError):
    """An element, operator or option that adjointfem does not implement."""


class MeshError(AdjointFEMError, ValueError):
    """A mesh, a mesh file, a tag or a point is invalid."""


class InvertedCellError(MeshError):
    """Moving a mesh has turned a cell inside out."""


class PointNotInDomainError(MeshError):
    """A point lies outside the mesh."""


class SolverError(AdjointFEMError):
    """An equation could not be solved."""


class ConvergenceError(SolverError):
    """An iteration did not reach its tolerance, or met a value that is not finite."""


class SingularSystemError(SolverError):
    """A linear system has no unique solution."""


class TapeError(AdjointFEMError):
    """The recording cannot give the derivative that was asked for."""


class BranchError(TapeError):
    """A comparison came out differently on replay, so the recording no longer fits."""


class CheckpointError(AdjointFEMError):
    """Stored data could not be written or read back."""


class AdjointFEMWarning(UserWarning):
    """The category of every warning that adjointfem gives."""
