"""What a schedule tells a sweep to do. "State k" is the state at the start of step k."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(slots=True)
class Advance:
    """Run the steps from ``start`` up to ``stop``, keeping only state ``stop``."""

    start: int
    stop: int


@dataclass(slots=True)
class Store:
    """Keep the state in hand, which is state ``step``, as a snapshot."""

    step: int
    on_disk: bool = False


@dataclass(slots=True)
class Restore:
    """Take the snapshot of state ``step`` in hand."""

    step: int


@dataclass(slots=True)
class Discard:
    """Forget the snapshot of state ``step``."""

    step: int


@dataclass(slots=True)
class Reverse:
    """With state ``step`` in hand, run the adjoint of that step."""

    step: int


Action: TypeAlias = Advance | Store | Restore | Discard | Reverse
