"""A picture of a tape, drawn with Matplotlib alone."""

import math
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Rectangle
from matplotlib.path import Path

from adjointfem.errors import UnsupportedError
from adjointfem.tape.display.outline import Outline

MOST_LINES = 300

# Lengths are in inches.
_WIDTH, _HEIGHT, _PITCH, _MARGIN = 6.4, 0.44, 0.62, 1.3
_FORWARD, _BACKWARD = "#35618f", "#c0612b"


def draw(folded: Outline) -> Figure:
    """The lines from top to bottom. Values flow down on the right, and up to the next pass."""
    if len(folded.lines) > MOST_LINES:
        raise UnsupportedError(
            f"This tape was recorded by {len(folded.lines)} different lines, and a picture holds "
            f"{MOST_LINES}. Write it to a .dot file, or print it."
        )
    height = _PITCH * (len(folded.lines) + 0.4)
    figure = Figure(figsize=(_WIDTH + 2 * _MARGIN, height))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-_MARGIN, _WIDTH + _MARGIN), ylim=(height - 0.7 * _PITCH, -0.7 * _PITCH))
    axes.set_axis_off()
    _draw_time_loop(axes, folded)
    for number, line in enumerate(folded.lines):
        y = number * _PITCH
        corner = (0, y - _HEIGHT / 2)
        axes.add_patch(
            FancyBboxPatch(corner, _WIDTH, _HEIGHT, boxstyle="round,pad=0.02", fc="w", ec="0.4")
        )
        summary = textwrap.shorten(f"{line.place}: {line.summary}", 105, placeholder=" ...")
        axes.text(0.08, y - 0.03, line.source, family="monospace", size=9, parse_math=False)
        axes.text(0.08, y + 0.15, summary, size=8, color="0.35", parse_math=False)
    for source, target in folded.edges:
        _draw_edge(axes, source, target)
    return figure


def _draw_time_loop(axes: Axes, folded: Outline) -> None:
    looped = [number for number, line in enumerate(folded.lines) if line.in_time_loop]
    if looped:
        top, extent = (looped[0] - 0.5) * _PITCH, len(looped) * _PITCH
        axes.add_patch(Rectangle((-_MARGIN, top), _WIDTH + 2 * _MARGIN, extent, fc="#e9f0f7"))
        title = folded.loop_title.replace(", ", "\n")
        axes.text(0.06 - _MARGIN, top + 0.06, title, size=8, color=_FORWARD, va="top")


def _draw_edge(axes: Axes, source: int, target: int) -> None:
    forward = source < target
    side, sign = (_WIDTH + 0.02, 1) if forward else (-0.02, -1)
    reach = side + sign * 1.5 * math.tanh(0.25 * abs(target - source) ** 0.8)
    start, end = source * _PITCH + sign * 0.1, target * _PITCH - sign * 0.1
    curve = Path(
        [(side, start), (reach, start), (reach, end), (side, end)],
        [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4],
    )
    axes.add_patch(
        FancyArrowPatch(
            path=curve,
            arrowstyle="-|>",
            mutation_scale=9,
            color=_FORWARD if forward else _BACKWARD,
            linestyle="-" if forward else "--",
        )
    )
