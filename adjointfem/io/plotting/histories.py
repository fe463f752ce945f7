"""The course of an optimisation, and the remainders of a Taylor test."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.io.plotting.canvas import axes_for


def draw_run(history: Sequence[Any], axes: Any, style: dict[str, Any], *, legend: bool) -> Any:
    """The functional at each iteration. With the legend come the measures of convergence."""
    if not len(history):
        raise InputError("The history is empty, so there is nothing to draw.")
    axes, values = axes_for(axes), np.array([row.value for row in history])
    (artist,) = axes.plot(values, **{"marker": ".", "label": "functional", **style})
    # Several runs may share the axes, and each must stay visible.
    is_positive = all((np.asarray(line.get_ydata()) > 0).all() for line in axes.lines)
    is_wide = is_positive and (values.max() > 10 * values.min() or axes.get_yscale() == "log")
    axes.set(xlabel="iteration", ylabel="functional", yscale="log" if is_wide else "linear")
    axes.xaxis.get_major_locator().set_params(integer=True)
    measures = {
        "gradient norm": np.ma.masked_equal([row.gradient_norm for row in history], 0),
        "violation": np.ma.masked_equal([row.violation for row in history], 0),
    }
    shown = {name: numbers for name, numbers in measures.items() if numbers.count()}
    if legend and shown and "label" not in style:
        right, lines = axes.twinx(), [artist]
        for (name, numbers), dashes in zip(shown.items(), ("--", ":"), strict=False):
            lines += right.semilogy(numbers, dashes, color="0.4", label=name)
        right.set_ylabel(", ".join(shown))
        right.legend(handles=lines, loc="upper right")
    elif legend:
        axes.legend()
    return artist


def draw_rounds(history: Sequence[Any], axes: Any, style: dict[str, Any]) -> Any:
    """The estimated error of each mesh of an adaptive run, against its size."""
    axes, errors = axes_for(axes), [abs(row.error) for row in history]
    axes.set(xlabel="dofs", ylabel="estimated error")
    return axes.loglog([row.dofs for row in history], errors, **{"marker": "o", **style})[0]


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
