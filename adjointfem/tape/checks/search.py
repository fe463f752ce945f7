"""The search for the step sizes at which a Taylor remainder shows its true rate.

Steps that are too large show higher terms, and hide a small error. Steps that are too small show
noise. Neither limit is known beforehand.
"""

import math

from adjointfem.tape.checks.ladder import SHOWN, Ladder, Remainder, step

_REACH, _LEAP = 100, 10  # In levels: the search in either direction, and one leap upwards.
_FINEST, _COARSE = 1e-7, 1e-3  # Moves, relative to the point.
_SUDDEN = 1e3  # No smooth remainder grows so much from one level to the next.

# A remainder this far below the last term would show an error in that term. The search ends at
# the first, and at the second once it meets noise.
_SHARP, _SHARP_ENOUGH = 1e-5, 1e-3


def measure(ladder: Ladder, scale: float) -> Remainder:
    """The remainder where it is most telling. The step `scale` moves the point by its own size."""
    found = None
    if all(map(math.isfinite, [ladder.rounding, *ladder.terms])):
        found, quiet = _descend(ladder, 0, scale)
        if not found or (quiet is not None and _is_refuted(ladder, found, quiet)):
            found = _ascend(ladder, quiet or 0, scale)
    return found or ladder.at(0, math.nan)


def _descend(ladder: Ladder, start: int, scale: float) -> tuple[Remainder | None, int | None]:
    """The last remainder that stands clear of noise, and the level at which only noise is left."""
    last = quiet = None
    for level in range(start, start + _REACH):
        noise = ladder.noise(level)
        is_smooth = noise <= 1e3 * ladder.rounding
        is_negligible = ladder.allowed(level, noise) <= 2 * ladder.allowed(level, 0.0)
        clear = [ladder.excess(level + i, noise) > 1 for i in range(SHOWN)]
        if all(clear):
            last = ladder.at(level)
            is_sharp = last.residuals[-1] <= _SHARP * ladder.last_term(level + SHOWN - 1)
            is_final = is_sharp or not ladder.terms or last.steps[-1] <= _FINEST * scale
            if last.wobble < 0.01 and (is_final if last.passed else is_smooth):
                return last, None
        # What looks like noise may be a fast term, which smaller steps would resolve.
        elif not any(clear[-2:]) and (
            is_smooth
            or is_negligible
            or math.isinf(noise)
            or ((not last or last.passed) and _agrees(ladder, level + 2, noise))
        ):
            quiet = level
            break
    return last and _resolved(ladder, last), quiet


def _resolved(ladder: Ladder, last: Remainder) -> Remainder:
    """Rates that have not settled come from two terms that compete. Is one of them an error?"""
    if last.wobble < 0.05:
        return last
    if not ladder.has_only_higher_terms(last.level):
        return ladder.at(last.level, math.nan) if last.passed else last
    for level in range(last.level, last.level - _LEAP, -1):
        if _is_clear(ladder, level) and (earlier := ladder.at(level)).passed:
            return earlier
    return ladder.at(last.level, math.nan)


def _ascend(ladder: Ladder, quiet: int, scale: float) -> Remainder | None:
    """Looks for a remainder at larger steps. If there is none, the expansion is exact."""
    level, is_exact = quiet, False
    while level > -_REACH and not math.isnan(noise := ladder.noise(level)):
        noise = ladder.rounding if math.isinf(noise) else noise
        inside = _last_hidden(ladder, level + SHOWN - 1, noise)
        if not is_exact:
            is_exact = _agrees(ladder, inside, noise)
            quiet = inside - 2
        if inside <= -_REACH:
            if not ladder.has_moved(inside):
                return ladder.at(0, None if any(ladder.terms) else math.inf)
            break
        # A remainder that appears suddenly is a kink, and says nothing about this point.
        is_constant = not any(ladder.terms) and step(inside) > _COARSE * scale > 0
        if (is_exact or is_constant) and ladder.excess(inside - 1, noise) > _SUDDEN:
            return ladder.at(0, math.inf)
        for start in range(inside - SHOWN, inside - SHOWN - _LEAP, -2):
            if _is_clear(ladder, start):
                found, _ = _descend(ladder, start, scale)
                if found and not _is_refuted(ladder, found, quiet):
                    return found
                return ladder.at(0, math.inf) if is_exact else None
        level = inside - SHOWN - _LEAP
    return ladder.at(0, math.inf) if is_exact else None


def _last_hidden(ladder: Ladder, level: int, noise: float) -> int:
    """The largest step up to which J stays still, or moves as the expansion says."""

    def is_hidden(level: int) -> bool:
        return not ladder.has_moved(level) or ladder.excess(level, noise) <= 1

    inside, outside = level, level - _LEAP
    while is_hidden(outside):
        inside, outside = outside, outside - _LEAP
        if inside <= -_REACH:
            return inside
    while inside - outside > 1:
        middle = (inside + outside) // 2
        inside, outside = (middle, outside) if is_hidden(middle) else (inside, middle)
    return inside


def _is_clear(ladder: Ladder, level: int) -> bool:
    noise = ladder.noise(level)
    return all(ladder.excess(level + i, noise) > 1 for i in range(SHOWN))


def _agrees(ladder: Ladder, level: int, noise: float) -> bool:
    """J follows the expansion here, and the last term is far enough above noise to count."""
    is_telling = ladder.allowed(level, noise) < _SHARP_ENOUGH * ladder.last_term(level)
    return is_telling and ladder.excess(level, noise) <= 1


def _is_refuted(ladder: Ladder, found: Remainder, quiet: int) -> bool:
    """Whether a failure lies beyond a kink. A true one would still show at these smaller steps."""
    level, noise = quiet + 2, ladder.noise(quiet)
    if found.passed or ladder.excess(level, noise) > 1:
        return False
    expected = found.residuals[-1] * (step(level) / found.steps[-1]) ** (found.order - 1)
    return expected > 10 * ladder.allowed(level, noise)
