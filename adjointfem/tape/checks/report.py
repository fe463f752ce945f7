"""All the checks in one call."""

import linecache
import math
from dataclasses import dataclass
from typing import Any

from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.checks.battery import Battery, Check
from adjointfem.tape.checks.blame import find_culprit
from adjointfem.tape.checks.probing import probing
from adjointfem.tape.history import Entry

_FAULTS = {
    "dot product": "its tangent and its adjoint disagree",
    "gradient": "its adjoint is not the derivative of its value",
    "Hessian symmetry": "its second derivative is not symmetric",
    "Hessian": "its rules up to second order do not match its value",
}


@dataclass(frozen=True, repr=False)
class DerivativeReport:
    """True if every check passed. Otherwise `culprit` is the first block at fault, if one is."""

    checks: dict[str, Check]
    culprit: Entry | None = None
    diagnosis: str = ""

    def __bool__(self) -> bool:
        return all(check.passed for check in self.checks.values())

    def __repr__(self) -> str:
        rows = [
            f"{'ok' if check.passed else 'FAILED':<7}{check.name:<18}{check.detail}"
            for check in self.checks.values()
        ]
        return "\n".join([*rows, self.diagnosis]).rstrip()


def check_derivatives(
    rf: AbstractReducedFunctional,
    m: Any = None,
    *,
    tangent: bool = True,
    hessian: bool = True,
    seed: int = 0,
) -> DerivativeReport:
    """Runs the dot-product, symmetry and Taylor tests at m, by default the current point.

    After a failure, each block is tested alone to find the one at fault. For custom blocks that
    lack those rules, pass hessian=False, or tangent=False, which leaves out the Hessian too.
    """
    names = list(_FAULTS)[: 4 if hessian else 2] if tangent else ["gradient"]
    with probing(rf, m, seed) as probe:
        battery = Battery(probe)
        checks = {name: battery.run(name) for name in names}
        failed = [n for n, c in checks.items() if not c.passed and not math.isnan(c.value)]
        if not failed or not hasattr(rf, "visit_states"):
            return DerivativeReport(checks)
        rf.evaluate_values(probe.point)
        found = find_culprit(rf, failed[0], seed)
    if found is None:
        advice = (
            "Every block passes alone. Look for a kink at this point (abs, maximum, where), a "
            "loose solver tolerance, or a derivative_cb_post that changes the derivative."
        )
        return DerivativeReport(checks, None, advice)
    entry, check = found
    diagnosis = f"The first block at fault is {entry}: {_FAULTS[check.name]} ({check.detail})."
    return DerivativeReport(
        checks, entry, f"{diagnosis}\n    {linecache.getline(*entry.site).strip()}"
    )
