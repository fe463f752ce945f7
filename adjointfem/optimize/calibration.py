"""Finding the units of a problem, from a few evaluations down the gradient of each control."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adjointfem.errors import BranchError
from adjointfem.optimize.merit import Merit
from adjointfem.optimize.problem import REJECTIONS, Sample
from adjointfem.optimize.scales import Scales

_PROBED_SINGLY = 32
"""Up to this many scalars and small arrays get a probe each."""

_NOISE = 1e-10
"""A smaller relative change of the functional may be the solvers' error."""

_MOST_PROBES = 24


class _Line(NamedTuple):
    """The functional along a unit direction. No step should be longer than ``reach``."""

    slope: float
    curvature: float
    reach: float

    @property
    def gain(self) -> float:
        """The first-order decrease over the best step."""
        best = self.slope / self.curvature if self.curvature else math.inf
        return self.slope * min(best, self.reach)


def calibrate(merit: Merit, sample: Sample) -> Scales:
    """Scales that change with the units of J and of each control, so that nothing else does."""
    problem = merit.problem
    metric, box, m = problem.metric, problem.box, sample.m
    derivative = merit.derivative(sample)
    descent = -metric.gradient(derivative)
    descent[((m <= box.lower) & (descent < 0)) | ((m >= box.upper) & (descent > 0))] = 0.0
    slopes, magnitudes = metric.norms(descent), metric.norms(m)
    widths = box.upper - box.lower
    boxed = [np.isfinite(widths[entries]).all() for entries in problem.layout.slices]
    spans = np.where(boxed, metric.norms(np.where(np.isfinite(widths), widths, 0.0)), np.inf)
    groups, lines, guesses = list(_groups(problem.layout.shapes, slopes, magnitudes)), [], []
    for group in groups:
        slope, magnitude, span = (math.hypot(*of[group]) for of in (slopes, magnitudes, spans))
        direction = np.zeros(len(m))
        for entries in (problem.layout.slices[index] for index in group):
            inwards = np.where(m[entries] >= box.upper[entries], -1.0, 1.0)
            direction[entries] = descent[entries] if slope else inwards
        size = slope or math.hypot(*metric.norms(direction))
        to_zero = abs(merit.value(sample)) / slope if slope else 0.0
        natural = (span if span < math.inf else 0.0) or magnitude or to_zero or 1.0
        first = min(guess for guess in (natural, magnitude / 10, to_zero) if guess)
        lowest = merit.lowest
        curvature, reach = _probe(merit, sample, direction / (size or 1.0), slope, first)
        if not slope:  # The user may have fixed these controls, so no such probe may be an iterate.
            merit.lowest = lowest
        reach = min(reach, span or math.inf, math.inf if curvature else natural)
        lines.append(_Line(slope, curvature, reach))
        guesses.append(min(natural, reach))
    value = sum(line.gain for line in lines)
    if not value > 0:  # a stationary point
        pairs = zip(lines, guesses, strict=True)
        value = max(line.curvature * guess**2 for line, guess in pairs) or 1.0
    lengths = np.empty(len(slopes))
    for group, line in zip(groups, lines, strict=True):
        balanced = math.sqrt(value) / math.sqrt(line.curvature) if line.curvature else math.inf
        lengths[group] = min(balanced, line.reach)
    return Scales(lengths, value)


def _probe(
    merit: Merit, sample: Sample, direction: np.ndarray, slope: float, length: float
) -> tuple[float, float]:
    """The curvature over a step near the best one (0 if none shows), and the longest safe step."""
    problem, value, derivative = merit.problem, merit.value(sample), merit.derivative(sample)
    too_short, too_long, reach, curvature, flat_probes = 0.0, math.inf, math.inf, 0.0, 0
    for _ in range(_MOST_PROBES):
        m = problem.box.clip(sample.m + length * direction)
        taken = math.hypot(*problem.metric.norms(m - sample.m))
        try:
            change = merit.value(merit.sample(m)) - value
        except (*REJECTIONS, BranchError) as error:
            problem.reject(error)
            wanted = reach = length / 4 if too_short else length / 10
            too_long = length
        else:
            bend = abs(change - float(derivative @ (m - sample.m)))
            is_blocked = taken < length / 2 and not problem.box.is_open
            noise = _NOISE * (abs(value) + abs(change))
            if bend > noise and taken > 0:
                curvature = 2 * bend / taken / taken
                visible = math.sqrt(1e3 * _NOISE * abs(value) / curvature)
                wanted = max(slope / curvature, visible) or length
                if taken / 10 <= wanted <= 10 * taken or (is_blocked and wanted > taken):
                    break
            else:
                flat_probes += 1
                wanted = length * 1e3
                if is_blocked or flat_probes > 6:
                    break
            too_short, too_long = (length, too_long) if wanted > taken else (too_short, length)
        if too_long <= 16 * too_short:
            break
        wanted = min(max(wanted, length * 1e-6), length * 1e3)
        length = wanted if too_short < wanted < too_long else math.sqrt(too_short * too_long)
    return curvature, reach


def _groups(
    shapes: list[tuple[int, ...]], slopes: np.ndarray, magnitudes: np.ndarray
) -> Iterator[list[int]]:
    """Controls that are alike in shape, size and gradient, and so are taken to share a unit.

    A control for each time step then costs one probe, and keeps the weights that it was given.
    """
    small = [index for index, shape in enumerate(shapes) if math.prod(shape) <= 9]
    alone = set(small) if len(small) <= _PROBED_SINGLY else set()
    yield from ([index] for index in sorted(alone))
    by_shape: dict[tuple[int, ...], list[int]] = {}
    for index, shape in enumerate(shapes):
        if index not in alone:
            by_shape.setdefault(shape, []).append(index)
    for alike in by_shape.values():
        for cluster in _clusters(alike, slopes):
            yield from _clusters(cluster, magnitudes)


def _clusters(indices: list[int], sizes: np.ndarray) -> list[list[int]]:
    """Runs of sizes with no gap above a factor of 10, and a range of at most 1000."""
    clusters: list[list[int]] = []
    for index in sorted(indices, key=lambda index: sizes[index]):
        if clusters and sizes[index] <= min(
            10 * sizes[clusters[-1][-1]], 1e3 * sizes[clusters[-1][0]]
        ):
            clusters[-1].append(index)
        else:
            clusters.append([index])
    return clusters
