"""Operators and elemental intrinsics on scalars and vectors, each with the result that gfortran's code gives."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

from fortlane.compiler.ir import Apply, Type
from fortlane.compiler.ir.fold import common_type
from fortlane.compiler.ir.intrinsics import BIT_CAST, COMPARISONS
from fortlane.compiler.ir.walk import expressions
from fortlane.compiler.lanes.foreign import library_function
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.llvm.functions import Cell
from fortlane.compiler.llvm.maths import library_symbol
from fortlane.compiler.llvm.numbers import in_registers
from fortlane.compiler.llvm.values import BYTES, Value, bit_size, fma, unify


def _shifted(value: Value, places: Value, instruction: str) -> Value:
    """Shift by 0 up to all the bits. LLVM leaves the last case undefined."""
    most = bit_size(value.element) - 1
    rest = value.binary("", instruction, most) if instruction == "ashr" else 0
    return (places > most).select(rest, value.binary("", instruction, places & most))


def _bit(place: Value) -> Value:
    return place.like(1) << (place & bit_size(place.element) - 1)


def _count(name: str) -> Callable[[Value], Value]:
    return lambda value: value.intrinsic(name, value.code.constant(0, "i1"))


# The operands of these are first converted to the type of the result, or for a test or a count to that of the first.
_PLAIN: Mapping[str, Callable[..., Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    **dict.fromkeys(("()", "real", "logical"), lambda value: value),
    **dict.fromkeys((".and.", "iand"), operator.and_),
    **dict.fromkeys((".or.", "ior"), operator.or_),
    **dict.fromkeys((".neqv.", "ieor"), operator.xor),
    **dict.fromkeys((".not.", "not"), operator.invert),
    ".eqv.": lambda left, right: ~(left ^ right),
    "sqrt": lambda value: value.intrinsic("sqrt"),
    "dim": lambda left, right: ((excess := left - right) <= 0).select(0, excess),
    "shiftl": lambda value, places: _shifted(value, places, "shl"),
    "shiftr": lambda value, places: _shifted(value, places, "lshr"),
    "shifta": lambda value, places: _shifted(value, places, "ashr"),
    "ishft": lambda value, by: (by < 0).select(_shifted(value, -by, "lshr"), _shifted(value, by, "shl")),
    "ibset": lambda value, place: value | _bit(place),
    "ibclr": lambda value, place: value & ~_bit(place),
    "ibits": lambda value, place, size: _shifted(value, place, "lshr") & ~_shifted(value.like(-1), size, "shl"),
}
_OF_FIRST: Mapping[str, Callable[..., Value]] = {
    "btest": lambda value, place: (value & _bit(place)).differs(0),
    "isnan": lambda value: value.differs(value),
    "aint": lambda value: value.intrinsic("trunc"),
    "anint": lambda value: value.intrinsic("round"),
    "popcnt": lambda value: value.intrinsic("ctpop"),
    "leadz": _count("ctlz"),
    "trailz": _count("cttz"),
}


@dataclass(frozen=True)
class Operations:
    """The arithmetic of one target. The lanes that `mask` leaves out may hold anything, and must not trap."""

    target: Target
    mask: Value | None = None

    def apply(self, call: Apply, operands: list[Value]) -> Value:
        name, result = call.name, in_registers(call.type)
        if name == "merge":
            return operands[2].select(operands[0].to(result), operands[1].to(result))
        if name == BIT_CAST:
            return operands[0].cast("bitcast", result)
        if name in COMPARISONS:
            common = in_registers(common_type(*(operand.type for operand in expressions(call))))
            return operands[0].to(common).compare(name, operands[1].to(common))
        if name in ("int", "floor", "ceiling", "nint"):
            return self.integer(name, operands[0], call.type)
        if name in _OF_FIRST:
            return _OF_FIRST[name](*(operand.to(operands[0].element) for operand in operands)).to(result)
        if function := library_function(call):
            return self.library(function, *operands)
        if name == "**":
            return self._power(operands[0].to(result), operands[1])
        operands = [operand.to(result) for operand in operands]
        if name in ("min", "max"):
            return reduce(lambda left, right: self._extreme(name, left, right), operands)
        special = {"/": self._quotient, "mod": self._mod, "modulo": self._modulo, "sign": self._sign}
        return special[name](*unify(*operands)) if name in special else _PLAIN[name](*operands)

    def library(self, name: str, *operands: Value) -> Value:
        """Return a function of the maths library, by the name of its intrinsic."""
        return operands[0].code.call(library_symbol(name, BYTES[operands[0].element]), operands, operands[0].element)

    def truncated(self, real: Value, element: str) -> Value:
        """Return a real as an integer. Out of range, that is what the processor's own instruction gives."""
        return real.to(element)

    def remainder(self, top: Value, bottom: Value) -> Value:
        """Return the exact remainder of two reals."""
        return top % bottom

    def converted(self, value: Value, of: Type) -> Value:
        """Return the value that assignment to a variable of this type stores."""
        return self.integer("int", value, of) if of.base == "integer" else value.to(in_registers(of))

    def _on(self, test: Value) -> Value:
        """Return whether a test holds in some lane that is on."""
        return (test & self.mask if self.mask is not None and test.lanes else test).any()

    def unless(self, usual: Value, is_wrong: Value, slow: Callable[[], Value]) -> Value:
        """Return the usual value, or the slow one if it is wrong in some lane that is on."""
        result = Cell(usual)
        with usual.code.when(self._on(is_wrong), rarely=True):
            result.set(slow())
        return result.get()

    def integer(self, name: str, value: Value, of: Type) -> Value:
        result = in_registers(of)
        if not value.is_real:
            return value.to(result)
        wide = "i64" if of.kind == 8 else "i32"
        if name == "nint":  # the C library rounds to 64 bits, and gfortran keeps the low ones
            whole = value.intrinsic("round")
            if of.kind == 8:
                return self.truncated(whole, wide)
            is_large = ~(abs(whole) < 2.0**31)
            return self.unless(whole.to(wide), is_large, lambda: self.truncated(whole, "i64").to(wide)).to(result)
        if name == "floor" and of.kind == 4 and self.target.machine.has_fma and self.target.machine.is_x86:
            below = self.truncated(value.intrinsic("floor"), wide)
            return (value >= -(2.0**31)).select(below, 2**31 - 1)  # as below, but sooner
        cut = self.truncated(value, wide).to(result)
        if name == "int":
            return cut
        back = cut.to(value.element)
        return (back <= value).select(cut, cut - 1) if name == "floor" else (back >= value).select(cut, cut + 1)

    def _extreme(self, name: str, left: Value, right: Value) -> Value:
        """On x86, the second operand is the result if either is a NaN, and gfortran puts a constant second."""
        left, right = unify(right, left) if left.known is not None else unify(left, right)
        if left.is_real and not self.target.machine.is_x86:
            return left.intrinsic(f"{name}num", right)
        return (left < right if name == "min" else left > right).select(left, right)

    def _sign(self, size: Value, sign: Value) -> Value:
        if not size.is_real:
            return (sign < 0).select(-abs(size), abs(size))
        signed = size.intrinsic("copysign", sign)
        return signed if self.target.sign_zero else sign.equals(0).select(abs(size), signed)

    def _quotient(self, top: Value, bottom: Value) -> Value:
        if top.is_real or bottom.known not in (None, 0, -1):
            return top / bottom
        if not top.lanes:
            return top / _opaque(bottom) if bottom.known is not None else top / bottom
        bottom = bottom if self.mask is None else self.mask.select(bottom, 1)
        if top.element == "i64":
            return top / _opaque(bottom)
        # A double has room for the exact quotient, so fast maths must not touch it. A division by zero must still trap.
        exact = top.code.compute(f"fdiv {top.to('double')}, {bottom.to('double').name}", "double", top.lanes)
        quick = exact.to("i32").to(top.element)
        return self.unless(quick, bottom.equals(0), lambda: top / _opaque(bottom))

    def _mod(self, top: Value, bottom: Value) -> Value:
        if not top.is_real:
            return top - self._quotient(top, bottom) * bottom
        size, period = abs(top), abs(bottom)
        # If what is left lies within one period, the quotient was right and the one rounding lost nothing.
        left = fma(-(size / period).intrinsic("trunc"), period, size) if self.target.machine.has_fma else size
        is_wrong = ~((left >= 0) & (left < period))
        return self.unless(left.intrinsic("copysign", top), is_wrong, lambda: self.remainder(top, bottom))

    def _modulo(self, top: Value, bottom: Value) -> Value:
        left = self._mod(top, bottom)
        moved = ((top < 0) ^ (bottom < 0)).select(left + bottom, left)
        return left.differs(0).select(moved, left.like(0).intrinsic("copysign", bottom) if top.is_real else 0)

    def _power(self, base: Value, exponent: Value) -> Value:
        """Square and multiply, in the order of libgcc's `__powidf2`."""
        code, lanes = base.code, max(base.lanes, exponent.lanes)
        size = abs(exponent) if self.mask is None or not exponent.lanes else self.mask.select(abs(exponent), 0)
        square, left = Cell(base), Cell(size >> 1)
        result = Cell((size & 1).differs(0).select(base, 1).splat(lanes))
        with code.repeat() as end:
            code.jump_unless(left.get().differs(0).any(), end)
            square.set(square.get() * square.get())
            result.set((left.get() & 1).differs(0).select(result.get() * square.get(), result.get()))
            left.set(left.get() >> 1)
        power = result.get()
        if base.is_real:
            return self.unless(power, exponent < 0, lambda: (exponent < 0).select(1 / power, power))
        # Below 0 the power is 1/base**n, which traps for a base of 0.
        return self.unless(power, exponent < 0, lambda: self._inverse(power, base, exponent < 0))

    def _inverse(self, power: Value, base: Value, is_negative: Value) -> Value:
        whole = self._quotient(*unify(power.like(1), is_negative.select(base, 1)))
        return whole.equals(0).select(0, power)


def _opaque(value: Value) -> Value:
    """Return a value that LLVM cannot see, since it would drop a division that it knows to be by zero."""
    room = value.code.slot(value.element, value.lanes)
    room.store(value, volatile=True)
    return room.load(value.element, value.lanes, volatile=True)
