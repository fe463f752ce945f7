"""The syntax of an Abaqus input deck: keywords, their options and their data lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adjointfem.errors import MeshError

_COMMENT = re.compile(r"\n[ \t]*\*\*.*")
_INCLUDE = re.compile(r"\n[ \t]*\*include\s*,\s*input\s*=(.*)", re.IGNORECASE)
# A keyword line that ends in a comma goes on if the next line sets an option.
_KEYWORD = re.compile(r"\n[ \t]*\*((?:.*,[ \t]*\n(?=[^*\n]*=))*.*)")


@dataclass
class Card:
    """A keyword in upper case, its options by upper-case name, and its data lines."""

    keyword: str
    options: dict[str, str]
    data: str

    def option(self, name: str) -> str:
        if not self.options.get(name):
            raise MeshError(f"A *{self.keyword} line lacks its {name}= option.")
        return self.options[name]

    def lines(self) -> list[list[str]]:
        return [fields for line in self.data.splitlines() if (fields := _fields(line))]

    def numbers(self, dtype: type) -> np.ndarray:
        """All the data, which may use Fortran's D for an exponent."""
        text = self.data.translate(str.maketrans(",dD", " ee")).strip()
        return np.fromstring(text, dtype=dtype, sep=" ")


def read_cards(path: Path) -> Iterator[Card]:
    parts = _KEYWORD.split(_text(path, ()))
    for line, data in zip(parts[1::2], parts[2::2], strict=True):
        keyword, *settings = _fields(line) or [""]
        options = {
            name.strip().upper(): value.strip().strip('"')
            for name, _, value in (setting.partition("=") for setting in settings)
        }
        card = Card(" ".join(keyword.upper().split()), options, data)
        if "INPUT" in options and card.keyword in ("NODE", "ELEMENT"):
            card.data = _text(path.parent / options["INPUT"], (path.resolve(),))
        yield card


def _fields(line: str) -> list[str]:
    return [field.strip() for field in re.findall(r'(?:"[^"]*"|[^,])+', line) if field.strip()]


def _text(path: Path, including: tuple[Path, ...]) -> str:
    """The file without comments and with the files that it includes."""
    if path.resolve() in including:
        raise MeshError(f"'{path.name}' includes itself.")
    if not path.is_file():
        raise MeshError(f"It includes '{path}', which is missing.")
    text = _COMMENT.sub("", "\n" + path.read_text(encoding="utf-8-sig", errors="replace"))
    return _INCLUDE.sub(
        lambda match: _text(path.parent / match[1].strip('" \t,'), (*including, path.resolve())),
        text,
    )
