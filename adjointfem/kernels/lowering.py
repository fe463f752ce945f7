"""Lowers FFCx's loop tree to vector instructions.

Short loops are unrolled here, where the tables are known, so their zeros and ones cost nothing.
"""

import math
from functools import reduce
from typing import Any

import numpy as np

from adjointfem.errors import UnsupportedError
from adjointfem.kernels import mathematics
from adjointfem.kernels.emitter import Emitter, Index, Integer, Number, Real
from adjointfem.kernels.tree import kind, operands, statements

UNROLLED_STATEMENTS = 256
_RELATIONS = {"EQ": "oeq", "NE": "une", "LT": "olt", "LE": "ole", "GT": "ogt", "GE": "oge"}


class Lowering:
    """``arrays`` gives the vector arrays that the tree uses, and ``integers`` the integer ones."""

    def __init__(
        self,
        code: Emitter,
        arrays: dict[str, str],
        integers: dict[str, list[Index]],
        assigned: set[str],
        pointwise: bool,
    ) -> None:
        self._code = code
        self._arrays = dict(arrays)
        self._integers = integers
        self._assigned = assigned
        self._pointwise = pointwise
        self._tables: dict[str, np.ndarray] = {}
        self._table_addresses: dict[str, str] = {}
        self._values: dict[str, Any] = {}

    def run(self, block: Any) -> None:
        additions: list[Any] = []
        for statement in statements(block):
            if kind(statement) == "AssignAdd" and kind(statement.lhs) == "ArrayAccess":
                additions.append(statement)
                continue
            self._add_to_tensor(additions)
            additions = []
            self._statement(statement)
        self._add_to_tensor(additions)

    def _statement(self, node: Any) -> None:
        code = self._code
        match kind(node):
            case "ForRange":

                def body(index: Index) -> None:
                    self._values[node.index.name] = index
                    self.run(node.body)

                code.loop(int(node.begin.value), int(node.end.value), body, _unrolls(node))
            case "ArrayDecl" if node.const:
                self._tables[node.symbol.name] = _snap(np.asarray(node.values))
            case "ArrayDecl":  # a temporary, filled before it is read
                self._arrays[node.symbol.name] = code.allocate(math.prod(node.sizes))
            case "VariableDecl" if node.symbol.name in self._assigned:
                self._arrays[node.symbol.name] = code.allocate(1)
                code.store(self._arrays[node.symbol.name], 0, self._real(node.value))
            case "VariableDecl":
                is_condition = node.symbol.dtype.name == "BOOL"
                lower = self._condition if is_condition else self._real
                self._values[node.symbol.name] = lower(node.value)
            case "Assign":
                code.store(*self._place(node.lhs), self._real(node.rhs))
            case "AssignAdd":
                self._accumulate(node.lhs, self._real(node.rhs))
            case other:
                raise UnsupportedError(f"The kernel back end cannot lower the statement {other}.")

    def _add_to_tensor(self, additions: list[Any]) -> None:
        """Run ``A[i] += table * factor`` statements, adding up the factors of a table first."""
        entries: dict[Any, dict[Any, list[Any]]] = {}
        for addition in additions:
            factors = addition.rhs.args if kind(addition.rhs) == "Product" else [addition.rhs]
            table = next((f for f in factors if self._is_table(f)), None)
            others = [factor for factor in factors if factor is not table]
            entries.setdefault(addition.lhs, {}).setdefault(table, []).append(others)
        code = self._code
        for target, by_table in entries.items():
            terms = []
            for table, products in by_table.items():
                weight = 1.0 if table is None else self._real(table)
                if weight == 0:
                    continue
                term = code.multiply(weight, reduce(code.add, map(self._product, products)))
                if self._pointwise and isinstance(weight, Real):
                    # An infinite value at one point must not reach the dofs of the others.
                    term = code.select(code.compare("oeq", weight, 0.0), 0.0, term)
                terms.append(term)
            self._accumulate(target, *terms)

    def _is_table(self, node: Any) -> bool:
        return kind(node) == "ArrayAccess" and node.array.name.startswith("FE")

    def _accumulate(self, target: Any, *terms: Number) -> None:
        if any(term != 0 for term in terms):
            place = self._place(target)
            old: Number = self._code.load(*place)
            self._code.store(*place, reduce(self._code.add, [old, *terms]))

    def _place(self, node: Any) -> tuple[str, Index]:
        if kind(node) == "Symbol":
            return self._arrays[node.name], 0
        return self._arrays[node.array.name], self._index(node.indices[0])

    def _product(self, factors: list[Any]) -> Number:
        values: list[Number] = [1.0, *map(self._real, factors)]
        return reduce(self._code.multiply, values)

    def _real(self, node: Any) -> Number:
        code = self._code
        match kind(node):
            case "LiteralFloat" | "LiteralInt":
                return float(node.value)
            case "Symbol" if node.name in self._assigned:
                return code.load(self._arrays[node.name])
            case "Symbol" if node.name in self._tables:
                return float(self._tables[node.name].item())
            case "Symbol":
                return self._values[node.name]
            case "ArrayAccess" if node.array.name in self._tables:
                return self._look_up(node, "double")
            case "ArrayAccess":
                return code.load(*self._place(node))
            case "Add" | "Sum":
                return reduce(code.add, map(self._real, operands(node)))
            case "Sub":
                return code.add(self._real(node.lhs), code.multiply(self._real(node.rhs), -1.0))
            case "Neg":
                return code.multiply(self._real(node.arg), -1.0)
            case "Mul" | "Product":
                return self._product(operands(node))
            case "Div":
                return code.divide(self._real(node.lhs), self._real(node.rhs))
            case "Conditional":
                branches = self._real(node.true), self._real(node.false)
                return code.select(self._condition(node.condition), *branches)
            case "MathFunction":
                return mathematics.call(code, node.function, list(map(self._real, node.args)))
        raise UnsupportedError(f"The kernel back end cannot lower the operation {kind(node)}.")

    def _condition(self, node: Any) -> str:
        code, name = self._code, kind(node)
        if name == "Symbol":
            return self._values[node.name]
        if name in _RELATIONS:
            return code.compare(_RELATIONS[name], self._real(node.lhs), self._real(node.rhs))
        if name == "Not":
            return code.let(f"xor {code.mask} {self._condition(node.arg)}, splat (i1 true)")
        left, right = self._condition(node.lhs), self._condition(node.rhs)
        return code.let(f"{name.lower()} {code.mask} {left}, {right}")

    def _index(self, node: Any) -> Index:
        match kind(node):
            case "LiteralInt":
                return int(node.value)
            case "Symbol":
                return self._values[node.name]
            case "ArrayAccess" if node.array.name in self._integers:
                return self._integers[node.array.name][int(node.indices[0].value)]
            case "ArrayAccess":
                return self._look_up(node, "i32")
        first, *others = map(self._index, operands(node))
        for other in others:
            if kind(node) in ("Mul", "Product"):
                scale, value = (first, other) if isinstance(first, int) else (other, first)
                assert isinstance(scale, int)
                first = self._code.index(scale, value)
            else:
                first = self._code.index(-1 if kind(node) == "Sub" else 1, other, first)
        return first

    def _look_up(self, node: Any, scalar: str) -> Any:
        """A table entry: a constant if the indices known by now settle it."""
        code, name = self._code, node.array.name
        table, indices = self._tables[name], list(map(self._index, node.indices))
        known = tuple(slice(None) if isinstance(i, Integer) else i for i in indices)
        candidates = np.ravel(table[known])
        if (candidates == candidates[0]).all():
            return int(candidates[0]) if scalar == "i32" else float(candidates[0])
        if name not in self._table_addresses:
            stored = table.astype(np.int32 if scalar == "i32" else np.float64)
            self._table_addresses[name] = code.table(stored)
        position: Index = 0
        for size, index in zip(table.shape, indices, strict=True):
            position = code.index(size, position, index)
        if scalar == "i32":
            return code.load_index(self._table_addresses[name], position)
        return Real(code.splat(code.load_scalar(scalar, self._table_addresses[name], position)))


def _snap(table: np.ndarray) -> np.ndarray:
    """Take the round-off off entries such as 1/2, so that nodes land exactly on straight sides."""
    simple = np.round(table * 16) / 16
    return np.where(np.abs(table - simple) < 2e-15 * np.abs(simple), simple, table)


def _size(block: Any) -> int:
    """The statements that a block comes to once its short loops are unrolled."""
    total = 0
    for node in statements(block):
        if kind(node) == "ForRange":
            total += _size(node.body) * (_trips(node) if _unrolls(node) else 1)
        else:
            total += 1
    return total


def _trips(loop: Any) -> int:
    return int(loop.end.value - loop.begin.value)


def _unrolls(loop: Any) -> bool:
    if not hasattr(loop, "unrolls"):
        loop.unrolls = _trips(loop) == 1 or _trips(loop) * _size(loop.body) <= UNROLLED_STATEMENTS
    return bool(loop.unrolls)
