"""The paths that users give."""

import os
from pathlib import Path
from typing import Any

from adjointfem.errors import InputError


def checked_path(filename: Any, mode: str, modes: tuple[str, ...], user: str) -> Path:
    """An absolute path, so that a later change of directory does not move the file."""
    if not isinstance(filename, str | os.PathLike) or "\0" in str(filename):
        raise InputError(f"{user} needs the path of a file, not {filename!r}.")
    if mode not in modes:
        raise InputError(f"{user} has the modes {', '.join(map(repr, modes))}, not {mode!r}.")
    return Path(filename).resolve()


def draft_of(path: Path) -> Path:
    """Where a file is written before it takes the place of the one at ``path``."""
    return path.with_name(f"{path.name}.partial")
