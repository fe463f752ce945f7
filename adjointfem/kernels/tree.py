"""Questions about FFCx's loop tree. Nodes are told apart by class name."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np


def kind(node: Any) -> str:
    return type(node).__name__


def statements(node: Any) -> Iterator[Any]:
    """The loops, declarations and assignments of a block, with the wrappers taken off."""
    match kind(node):
        case "StatementList" | "Section":
            for child in [*getattr(node, "declarations", ()), *node.statements]:
                yield from statements(child)
        case "Statement":
            yield node.expr
        case "Comment":
            pass
        case _:
            yield node


def operands(node: Any) -> list[Any]:
    match kind(node):
        case "Symbol" | "LiteralFloat" | "LiteralInt" | "ArrayDecl":
            return []
        case "VariableDecl":
            return [node.value]
        case "ArrayAccess":
            return list(node.indices)
        case "MultiIndex":
            return [node.global_index]
        case "Sum" | "Product" | "MathFunction":
            return list(node.args)
        case "Neg" | "Not":
            return [node.arg]
        case "Conditional":
            return [node.condition, node.true, node.false]
    return [node.lhs, node.rhs]


class Accesses:
    """Which entries of the kernel's arrays a tree touches, and which variables it assigns to."""

    ARRAYS = ("A", "w", "coordinate_dofs")

    def __init__(self, body: Any) -> None:
        self.assigned: set[str] = set()
        self._found: dict[str, list[np.ndarray | None]] = defaultdict(list)
        self._walk(body, {})

    def entries(self, array: str, size: int) -> np.ndarray:
        """A mask over the array; all true if an index is only known at run time."""
        mask = np.zeros(size, dtype=bool)
        for indices in self._found[array]:
            mask[slice(None) if indices is None else indices] = True
        return mask

    def _walk(self, block: Any, ranges: dict[str, np.ndarray]) -> None:
        for statement in statements(block):
            if kind(statement) == "ForRange":
                values = np.arange(statement.begin.value, statement.end.value)
                axis = values.reshape(-1, *[1] * len(ranges))
                self._walk(statement.body, ranges | {statement.index.name: axis})
                continue
            if kind(statement).startswith("Assign") and kind(statement.lhs) == "Symbol":
                self.assigned.add(statement.lhs.name)
            waiting = [statement]
            while waiting:
                node = waiting.pop()
                if kind(node) == "ArrayAccess" and node.array.name in self.ARRAYS:
                    self._found[node.array.name].append(_index_values(node.indices[0], ranges))
                else:
                    waiting += operands(node)


def _index_values(node: Any, ranges: dict[str, np.ndarray]) -> Any:
    if kind(node) == "LiteralInt":
        return np.asarray(node.value)
    if kind(node) == "Symbol":
        return ranges[node.name]
    values = [_index_values(operand, ranges) for operand in operands(node)]
    if kind(node) == "ArrayAccess" or any(value is None for value in values):
        return None
    combine = {"Mul": np.multiply, "Product": np.multiply, "Sub": np.subtract}
    result = values[0]
    for value in values[1:]:
        result = combine.get(kind(node), np.add)(result, value)
    return result
