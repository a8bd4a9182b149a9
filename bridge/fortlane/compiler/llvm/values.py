"""Values of LLVM IR, scalar or vector, with Python's operators.

The IR is written as text, which LLVM then verifies. `llvmlite.ir` has no `freeze`, splats or target attributes.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fortlane.compiler.llvm.functions import Function

REALS = {4: "float", 8: "double"}
BYTES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8, "ptr": 8}
_COMPARISONS = {
    "<": ("olt", "slt"), "<=": ("ole", "sle"), ">": ("ogt", "sgt"), ">=": ("oge", "sge"),
    "==": ("oeq", "eq"), "/=": ("une", "ne"),
}  # fmt: skip


def type_of(element: str, lanes: int = 0) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def literal(number: float, element: str) -> str:
    """Spell a constant. A real one is given by the bits of its double."""
    if element in REALS.values():
        rounded = struct.unpack("f", struct.pack("f", number))[0] if element == "float" else number
        return f"0x{struct.unpack('Q', struct.pack('d', rounded))[0]:016X}"
    half = 1 << int(element[1:]) - 1
    return str((int(number) + half) % (2 * half) - half)


def bit_size(element: str) -> int:
    return int(element[1:]) if element[0] == "i" else 8 * BYTES[element]


class Value:
    """A scalar if `lanes` is 0. An operation with a number or a scalar repeats that in every lane.

    Integers are signed and wrap round. `known` is the value of a constant whose lanes are all the same.
    """

    __slots__ = ("code", "element", "known", "lanes", "name")

    def __init__(self, code: Function, name: str, element: str, lanes: int = 0, known: float | None = None) -> None:
        self.code, self.name, self.element, self.lanes, self.known = code, name, element, lanes, known

    @property
    def type(self) -> str:
        return type_of(self.element, self.lanes)

    @property
    def is_real(self) -> bool:
        return self.element in ("float", "double")

    @property
    def suffix(self) -> str:
        """Its type, as the name of an intrinsic spells it."""
        element = {"float": "f32", "double": "f64", "ptr": "p0"}.get(self.element, self.element)
        return f"v{self.lanes}{element}" if self.lanes else element

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a value of the generated code has no truth while it is being generated")

    def like(self, other: Operand) -> Value:
        """Return a number as a constant of this type, and a value as it is."""
        return other if isinstance(other, Value) else self.code.constant(other, self.element, self.lanes)

    def splat(self, lanes: int) -> Value:
        """Return a scalar in each of these lanes, and a vector as it is."""
        if self.lanes or not lanes:
            return self
        if self.known is not None:
            return self.code.constant(self.known, self.element, lanes)
        return self.code.vector([self]).shuffle([0] * lanes)

    def binary(self, real: str, integer: str, other: Operand) -> Value:
        left, right = unify(self, other)
        operation = f"{real}{self.code.relaxed}" if self.is_real else integer
        return self.code.compute(f"{operation} {left}, {right.name}", left.element, left.lanes)

    def compare(self, relation: str, other: Operand) -> Value:
        """Compare as Fortran does, so that only `/=` is true of a NaN."""
        (left, right), (real, integer) = unify(self, other), _COMPARISONS[relation]
        test = f"fcmp {real}" if self.is_real else f"icmp {integer}"
        return self.code.compute(f"{test} {left}, {right.name}", "i1", left.lanes)

    def __add__(self, other: Operand) -> Value:
        return self.binary("fadd", "add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.binary("fsub", "sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.binary("fmul", "mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.binary("fdiv", "sdiv", other)

    def __mod__(self, other: Operand) -> Value:
        return self.binary("frem", "srem", other)

    def __and__(self, other: Operand) -> Value:
        return self.binary("", "and", other)

    def __or__(self, other: Operand) -> Value:
        return self.binary("", "or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.binary("", "xor", other)

    def __lshift__(self, other: Operand) -> Value:
        return self.binary("", "shl", other)

    def __rshift__(self, other: Operand) -> Value:
        """Shift in zeros."""
        return self.binary("", "lshr", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def __lt__(self, other: Operand) -> Value:
        return self.compare("<", other)

    def __le__(self, other: Operand) -> Value:
        return self.compare("<=", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare(">", other)

    def __ge__(self, other: Operand) -> Value:
        return self.compare(">=", other)

    def equals(self, other: Operand) -> Value:
        return self.compare("==", other)

    def differs(self, other: Operand) -> Value:
        return self.compare("/=", other)

    def __neg__(self) -> Value:
        return (
            self.code.compute(f"fneg{self.code.relaxed} {self}", self.element, self.lanes) if self.is_real else 0 - self
        )

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.intrinsic("fabs") if self.is_real else self.intrinsic("abs", self.code.constant(0, "i1"))

    def intrinsic(self, name: str, *others: Value) -> Value:
        """Call `llvm.NAME` for this type, with this value first."""
        return self.code.call(f"llvm.{name}.{self.suffix}", [self, *others], self.element, self.lanes)

    def cast(self, operation: str, element: str, lanes: int | None = None) -> Value:
        lanes = self.lanes if lanes is None else lanes
        return self.code.compute(f"{operation} {self} to {type_of(element, lanes)}", element, lanes)

    def to(self, element: str) -> Value:
        """Convert a number. A logical becomes 0 or 1, and a real is cut towards zero."""
        if element == self.element:
            return self
        if self.known is not None and self.element[0] == element[0] == "i" and self.element != "i1":
            return self.code.constant(self.known, element, self.lanes)
        is_wider = bit_size(element) > bit_size(self.element)
        if element in REALS.values():
            return self.cast(("fpext" if is_wider else "fptrunc") if self.is_real else "sitofp", element)
        if self.is_real:
            return self.cast("fptosi", element).frozen()
        return self.cast("zext" if self.element == "i1" else "sext" if is_wider else "trunc", element)

    def frozen(self) -> Value:
        """Return it as some ordinary value where LLVM would call it undefined, as in a lane that is off."""
        return self.code.compute(f"freeze {self}", self.element, self.lanes)

    def bits(self) -> Value:
        """Return a real as an integer with the same bits, or the reverse."""
        size = BYTES[self.element]
        return self.cast("bitcast", f"i{8 * size}" if self.is_real else REALS[size])

    def select(self, chosen: Operand, other: Operand) -> Value:
        """Return `chosen` where this logical is true, and `other` elsewhere."""
        chosen, other = (value.splat(self.lanes) for value in unify(chosen, other))
        return self.code.compute(f"select {self}, {chosen}, {other}", chosen.element, chosen.lanes)

    def shuffle(self, places: Sequence[int], other: Value | None = None) -> Value:
        """Pick lanes of this vector, followed by `other`."""
        second = f"{self.type} poison" if other is None else other
        listed = ", ".join(f"i32 {place}" for place in places)
        return self.code.compute(
            f"shufflevector {self}, {second}, <{len(places)} x i32> <{listed}>", self.element, len(places)
        )

    def lane(self, place: Value | int) -> Value:
        """Return one lane, counted from 0. A scalar is the same in all."""
        where = place if isinstance(place, Value) else f"i32 {place}"
        return self.code.compute(f"extractelement {self}, {where}", self.element) if self.lanes else self

    def as_integer(self) -> Value:
        """Return the lanes of a logical vector as the bits of a 64-bit integer, the first lane lowest."""
        packed = self.cast("bitcast", f"i{self.lanes}", 0)
        return packed if self.lanes == 64 else packed.cast("zext", "i64")

    def any(self) -> Value:
        return self.cast("bitcast", f"i{self.lanes}", 0).differs(0) if self.lanes else self

    def at(self, offset: Value | int, element: str = "i8") -> Value:
        """Return this address, moved on by a number of elements."""
        if isinstance(offset, int) and not offset:
            return self
        steps = offset if isinstance(offset, Value) else f"i64 {offset}"
        return self.code.compute(f"getelementptr {element}, {self}, {steps}", "ptr")

    def load(self, element: str, lanes: int = 0, mask: Value | None = None, volatile: bool = False) -> Value:
        """Read from this address. The lanes that `mask` leaves out are not read, and are zero."""
        if mask is None:
            source = f"{type_of(element, lanes)}, {self}, align {self.code.module.alignment(element)}"
            return self.code.compute(f"load{' volatile' * volatile} {source}", element, lanes)
        zero = self.code.constant(0, element, lanes)
        return self.code.call(f"llvm.masked.load.{zero.suffix}.p0", [self, mask, zero], element, lanes)

    def store(self, value: Value, mask: Value | None = None, volatile: bool = False) -> None:
        if mask is None:
            self.code.do(
                f"store{' volatile' * volatile} {value}, {self}, align {self.code.module.alignment(value.element)}"
            )
        else:
            self.code.call(f"llvm.masked.store.{value.suffix}.p0", [value, self, mask])


Operand = Value | float


def unify(first: Operand, second: Operand, *others: Operand) -> list[Value]:
    """Return the operands as values of one type. At least one must be a value already."""
    operands = (first, second, *others)
    model = max((value for value in operands if isinstance(value, Value)), key=lambda value: value.lanes)
    return [model.like(operand).splat(model.lanes) for operand in operands]


def fma(first: Operand, second: Operand, addend: Operand) -> Value:
    """Return `first*second + addend`, rounded once."""
    factor, *rest = unify(first, second, addend)
    return factor.intrinsic("fma", *rest)


def concatenated(parts: Sequence[Value]) -> Value:
    """Join vectors of one type, of which there must be a power of two."""
    while len(parts) > 1:
        parts = [low.shuffle(range(2 * low.lanes), high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]
