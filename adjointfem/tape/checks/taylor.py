"""Taylor tests: the remainder of a correct expansion of degree n falls at the rate n + 1."""

import math
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.audit import warn
from adjointfem.tape.checks.ladder import Remainder
from adjointfem.tape.checks.line import Line
from adjointfem.tape.checks.probing import Probe, probing


def taylor_test(
    J: AbstractReducedFunctional,
    m: Any = None,
    h: Any = None,
    dJdm: Any = None,
    Hm: Any = 0,
    *,
    seed: int = 0,
) -> float:
    """The least rate at which |J(m + εh) − J(m) − ε dJdm − ½ε² Hm| falls with ε.

    A correct derivative gives 2 or more, and with a correct Hm = hᵀJ''h, 3 or more. The rate is
    infinite if the expansion is exact, and NaN, with a warning, if no step size can decide.

    m is by default the current point, h a random direction, and dJdm = J'h that of J's adjoint.
    The step sizes are chosen to suit. J is left at the point that it had.
    """
    with probing(J, m, seed) as probe:
        curvature = _number("Hm", Hm) / 2
        if (dJdm is not None or curvature) and (h is None or np.size(probe.output) > 1):
            raise InputError(
                "dJdm and Hm are derivatives of a scalar functional along h, so they need both. "
                "taylor_to_dict(J) tests the Hessian along a random direction."
            )
        line = _line(J, probe, h)
        if dJdm is None:
            terms = [line.slope()]
        else:
            slope = _number("dJdm", dJdm)
            terms = [(slope, abs(slope))]
        if curvature:
            terms.append((curvature, abs(curvature)))
        return _heeded(line, line.remainder(terms)).rate


def taylor_to_dict(
    J: AbstractReducedFunctional, m: Any = None, h: Any = None, *, seed: int = 0
) -> dict[str, Any]:
    """Taylor tests of the value ("R0"), the derivative ("R1") and the Hessian ("R2").

    Each has "Residual", at the steps "eps", and "Rate", which should be at least 1, 2 and 3. Each
    order needs steps of its own to show its rate clearly, and lists them under "Rate eps".
    """
    with probing(J, m, seed) as probe:
        line = _line(J, probe, h)
        terms = [line.slope(), line.curvature()]
        remainders = [_heeded(line, line.remainder(terms[:count])) for count in range(3)]
        # The residuals show the first order that fails, or else the last one that is not exact.
        finite = [remainder for remainder in remainders if math.isfinite(remainder.rate)]
        shown = next((r for r in finite if not r.passed), (finite or remainders)[-1])
        results: dict[str, Any] = {"eps": shown.steps}
        for count, remainder in enumerate(remainders):
            results[f"R{count}"] = {
                "Residual": line.ladder(terms[:count]).at(shown.level, math.nan).residuals,
                "Rate": remainder.rates,
                "Rate eps": remainder.steps,
            }
        return results


def why_undecided(line: Line) -> str:
    """The likely reason for a rate of NaN."""
    if line.failure is not None:
        return f"No step size gave a rate, and some could not be evaluated: {line.failure}"
    return (
        "No step size gave a rate: the changes of the functional are lost in its noise, or it is "
        "not smooth here. Tighten the solver tolerances, or try another point."
    )


def _line(J: AbstractReducedFunctional, probe: Probe, h: Any) -> Line:
    return Line(probe, probe.direction() if h is None else J.controls.unwrap(h))


def _heeded(line: Line, remainder: Remainder) -> Remainder:
    if math.isnan(remainder.rate):
        warn(f"The Taylor test of order {remainder.order} is undecided. {why_undecided(line)}")
    return remainder


def _number(name: str, given: Any) -> float:
    try:
        return float(given)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be one number, the derivative along h, not a {type(given).__name__}."
        ) from None
