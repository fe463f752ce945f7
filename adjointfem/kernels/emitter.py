"""Writes one LLVM function as text, folding constants as it goes.

Every real value is a vector of lanes. Integers are the same in all lanes.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

# Fused multiply-adds and shared reciprocals, but no flag that lets a NaN vanish.
_FLAGS = "contract arcp"
_LARGEST_STACK_ARRAY = 256


class Integer(NamedTuple):
    name: str


class Real(NamedTuple):
    name: str


Index: TypeAlias = int | Integer
Number: TypeAlias = float | Real


class Emitter:
    def __init__(self, name: str, lanes: int) -> None:
        self.name = name
        self.lanes = lanes
        self.vector = f"<{lanes} x double>"
        self.mask = f"<{lanes} x i1>"
        self.scratch_vectors = 0
        self.declarations: set[str] = set()
        self._globals: list[str] = []
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._count = 0
        self._block = "entry"
        self._repeats = 1
        self.work = 0  # the instructions that one pass of the outermost loop executes

    def text(self, parameters: list[str]) -> str:
        header = f"define void @{self.name}({', '.join(parameters)}) #0 {{\nentry:"
        return "\n".join([*self._globals, header, *self._entry, *self._lines, "ret void\n}"])

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)
        self.work += self._repeats

    def let(self, instruction: str) -> str:
        name = "%" + self._fresh()
        self.do(f"{name} = {instruction}")
        return name

    def _fresh(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def _begin(self, block: str) -> None:
        self._lines.append(f"{block}:")
        self._block = block

    def loop(self, start: Index, stop: Index, body: Callable[[Index], None], unroll: bool) -> None:
        """Run the body for each index. The range must not be empty."""
        if unroll and isinstance(start, int) and isinstance(stop, int):
            for index in range(start, stop):
                body(index)
            return
        head, after, before = self._fresh(), self._fresh(), self._block
        self.do(f"br label %{head}")
        self._begin(head)
        position, counter = len(self._lines), "%" + self._fresh()
        self.do("")
        outer = self._repeats
        if isinstance(start, int):
            self._repeats *= stop - start if isinstance(stop, int) else self.lanes
        body(Integer(counter))
        self._repeats = outer
        following = self.let(f"add nsw i64 {counter}, 1")
        more = self.let(f"icmp slt i64 {following}, {self.integer(stop)}")
        self._lines[position] = (
            f"{counter} = phi i64 [{self.integer(start)}, %{before}], [{following}, %{self._block}]"
        )
        self.do(f"br i1 {more}, label %{head}, label %{after}")
        self._begin(after)

    def when(self, condition: str, body: Callable[[], None]) -> None:
        then, after = self._fresh(), self._fresh()
        self.do(f"br i1 {condition}, label %{then}, label %{after}")
        self._begin(then)
        body()
        self.do(f"br label %{after}")
        self._begin(after)

    # Memory

    def allocate(self, size: int) -> str:
        """An array of vectors. Large ones go to the caller's scratch space, to spare the stack."""
        name = "%" + self._fresh()
        if size <= _LARGEST_STACK_ARRAY:
            self._entry.append(f"{name} = alloca [{size} x {self.vector}]")
        else:
            offset = self.scratch_vectors
            self._entry.append(f"{name} = getelementptr {self.vector}, ptr %scratch, i64 {offset}")
            self.scratch_vectors += size
        return name

    def table(self, values: np.ndarray) -> str:
        """A constant array of float64 or int32."""
        name, data = f"@{self.name}.{self._fresh()}", values.tobytes()
        escaped = "\\" + data.hex("\\")
        self._globals.append(f'{name} = private constant [{len(data)} x i8] c"{escaped}", align 8')
        return name

    def at(self, kind: str, pointer: str, index: Index) -> str:
        if index == 0:
            return pointer
        return self.let(f"getelementptr inbounds {kind}, ptr {pointer}, i64 {self.integer(index)}")

    def load_scalar(self, kind: str, pointer: str, index: Index) -> str:
        return self.let(f"load {kind}, ptr {self.at(kind, pointer, index)}")

    def load_index(self, pointer: str, index: Index) -> Integer:
        return Integer(self.let(f"sext i32 {self.load_scalar('i32', pointer, index)} to i64"))

    def load(self, pointer: str, index: Index = 0) -> Real:
        return Real(self.load_scalar(self.vector, pointer, index))

    def store(self, pointer: str, index: Index, value: Number) -> None:
        address = self.at(self.vector, pointer, index)
        self.do(f"store {self.vector} {self.real(value)}, ptr {address}")

    def add_to_scalar(self, pointer: str, index: Index, value: str) -> None:
        address = self.at("double", pointer, index)
        total = self.let(f"fadd double {self.let(f'load double, ptr {address}')}, {value}")
        self.do(f"store double {total}, ptr {address}")

    # Integers

    @staticmethod
    def integer(value: Index) -> str:
        return value.name if isinstance(value, Integer) else str(value)

    def index(self, scale: int, index: Index, offset: Index = 0) -> Index:
        """scale * index + offset."""
        if isinstance(index, int):
            index, scale = index * scale, 1
            if isinstance(offset, int):
                return index + offset
        if scale != 1:
            index = Integer(self.let(f"mul nsw i64 {self.integer(index)}, {scale}"))
        if offset == 0:
            return index
        return Integer(self.let(f"add nsw i64 {self.integer(index)}, {self.integer(offset)}"))

    # Reals

    def real(self, value: Number) -> str:
        if isinstance(value, Real):
            return value.name
        return f"splat (double 0x{struct.pack('>d', value).hex()})"

    def splat(self, scalar: str, kind: str = "double") -> str:
        vector = f"<{self.lanes} x {kind}>"
        first = self.let(f"insertelement {vector} poison, {kind} {scalar}, i32 0")
        order = f"<{self.lanes} x i32> zeroinitializer"
        return self.let(f"shufflevector {vector} {first}, {vector} poison, {order}")

    def from_lanes(self, values: list[str]) -> Real:
        vector = "poison"
        for lane, value in enumerate(values):
            vector = self.let(f"insertelement {self.vector} {vector}, double {value}, i32 {lane}")
        return Real(vector)

    def _binary(self, operation: str, left: Number, right: Number) -> Real:
        operands = f"{self.real(left)}, {self.real(right)}"
        return Real(self.let(f"{operation} {_FLAGS} {self.vector} {operands}"))

    def add(self, left: Number, right: Number) -> Number:
        if not isinstance(left, Real) and not isinstance(right, Real):
            return left + right
        if left == 0 or right == 0:
            return right if left == 0 else left
        return self._binary("fadd", left, right)

    def multiply(self, left: Number, right: Number) -> Number:
        if not isinstance(left, Real) and not isinstance(right, Real):
            return left * right
        if not isinstance(left, Real):
            left, right = right, left
        if right == 0:  # a basis function that vanishes, never data
            return 0.0
        if right == -1:
            return Real(self.let(f"fneg {self.vector} {self.real(left)}"))
        return left if right == 1 else self._binary("fmul", left, right)

    def divide(self, left: Number, right: Number) -> Real:
        return self._binary("fdiv", left, right)

    def compare(self, relation: str, left: Number, right: Number) -> str:
        return self.let(f"fcmp {relation} {self.vector} {self.real(left)}, {self.real(right)}")

    def select(self, mask: str, true: Number, false: Number) -> Real:
        choices = ", ".join(f"{self.vector} {self.real(value)}" for value in (true, false))
        return Real(self.let(f"select {self.mask} {mask}, {choices}"))

    def intrinsic(self, name: str, *arguments: Number) -> Real:
        function = f"{self.vector} @llvm.{name}.v{self.lanes}f64"
        self.declarations.add(f"declare {function}({', '.join([self.vector] * len(arguments))})")
        values = ", ".join(f"{self.vector} {self.real(argument)}" for argument in arguments)
        return Real(self.let(f"call {function}({values})"))

    def call_per_lane(self, name: str, *arguments: Number, order: int | None = None) -> Real:
        """A function of the C library, with an optional leading integer."""
        kinds = ["i32"] * (order is not None) + ["double"] * len(arguments)
        self.declarations.add(f"declare double @{name}({', '.join(kinds)}) nounwind memory(none)")

        def call(lane: int) -> str:
            values = [str(order)] * (order is not None) + [
                self.let(f"extractelement {self.vector} {self.real(argument)}, i32 {lane}")
                for argument in arguments
            ]
            typed = ", ".join(map(" ".join, zip(kinds, values, strict=True)))
            return self.let(f"call double @{name}({typed})")

        return self.from_lanes([call(lane) for lane in range(self.lanes)])
