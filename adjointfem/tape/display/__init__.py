"""A tape as text, as DOT and as a picture."""

import os
from pathlib import Path

from adjointfem.errors import InputError
from adjointfem.tape.display.dot import to_dot
from adjointfem.tape.display.outline import outline
from adjointfem.tape.display.text import describe, describe_times
from adjointfem.tape.tape import Tape

__all__ = ["describe", "describe_times", "visualise"]


def visualise(tape: Tape, path: str | os.PathLike[str]) -> Path:
    """Writes the tape as Graphviz source (.dot, .gv) or as a picture (.png, .svg, .pdf)."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in (".dot", ".gv"):
        path.write_text(to_dot(outline(tape)), encoding="utf-8")
    elif suffix in (".png", ".svg", ".pdf"):
        from adjointfem.tape.display.picture import draw

        draw(outline(tape)).savefig(path, dpi=130)
    else:
        raise InputError(
            f"Cannot tell how to draw the tape to '{path}'. End the name in .dot, .gv, .png, "
            ".svg or .pdf."
        )
    return path
