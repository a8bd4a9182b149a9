"""Operations that the compiler would leave to a library or to one lane at a time, spelt so that they run in SIMD."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fortlane.compiler.gfortran_rules.powers import value_of
from fortlane.compiler.ir import INTEGER, Apply, Assign, Builtin, Const, Expr, If, Lanes, Ref, Type, is_builtin, ref
from fortlane.compiler.ir.fold import ZERO, apply, convert
from fortlane.compiler.ir.walk import expressions
from fortlane.compiler.lanes.conditions import as_flag, first_lane, is_set
from fortlane.compiler.lanes.operations import is_simd_type, why_not_simd
from fortlane.errors import Location

if TYPE_CHECKING:
    from fortlane.compiler.lanes.statements import Mask, StatementWidener

DOUBLE = Type("real", 8)
_BELOW_HALF = {4: "0.49999997", 8: "0.49999999999999994"}  # a half itself would round this one up


@dataclass
class Spelling:
    code: StatementWidener
    at: Location
    mask: Mask

    def of(self, expr: Apply) -> Expr | None:
        """A SIMD expression with the same value, if there is one."""
        args = expressions(expr)
        if not why_not_simd(expr) or not all(is_simd_type(operand.type) for operand in (expr, *args)):
            return None
        match expr.name:
            case "nint" if expr.type == INTEGER:
                return self._nearest_integer(self._held(args[0]))
            case "anint" if self.code.maths.sign_zero:
                return convert(self._nearest_whole(self._held(args[0])), expr.type)
            case "mod" | "modulo" if expr.type.base == "real":
                return self._wrapped(expr, *(self._held(convert(arg, expr.type)) for arg in args))
            case "/" | "mod" | "modulo" if expr.type == INTEGER and not self.code.facts.varies(args[1]):
                return self._divided(expr, *(self._held(convert(arg, INTEGER)) for arg in args))
        return self._fast(expr) if self.code.maths.fast and expr.type.base == "real" else None

    def _held(self, expr: Expr) -> Expr:
        value = self.code.value(self.at, expr, self.mask)
        return self.code.held(self.at, "operand", value) if self.code.facts.varies(value) else value

    def _nearest_integer(self, value: Expr) -> Expr:
        """The difference between a number and its integer part is exact."""
        whole = self._held(convert(value, INTEGER))
        rest = apply("-", value, convert(whole, value.type))
        return apply("+", whole, convert(apply("+", rest, rest), INTEGER))

    def _nearest_whole(self, value: Expr) -> Expr:
        raised = apply("+", apply("abs", value), Const(_BELOW_HALF[value.type.kind], value.type))
        return apply("sign", apply("aint", raised), value)

    def _wrapped(self, call: Apply, value: Expr, period: Expr) -> Expr:
        """Within one period of its range, the remainder is one exact subtraction. The library does the rest."""
        code, at, zero = self.code, self.at, Const("0.0", call.type)
        lowered = self._held(apply("-", value, period))
        near = self._held(apply("merge", lowered, value, apply(">=", value, period)))
        if call.name == "modulo":
            raised, size = self._held(apply("+", value, period)), self._held(apply("abs", near))
            near = apply("merge", raised, size, apply("<", value, zero))
        result = code.temporary(at, call.name, call)
        code.simd(Assign(at, result, near))
        above, below = apply(">", value, apply("neg", period)), apply("<", value, apply("+", period, period))
        far = as_flag(apply(".not.", apply(".and.", above, below)))
        far = code.held(at, "far", apply("iand", far, ref(self.mask.flags)) if self.mask.flags else far)
        exact = If(at, is_set(far), (Assign(at, result, replace(call, args=(value, period))),))
        code.pieces.append(If(at, apply(">", first_lane(far), ZERO), (Lanes(at, False, (exact,)),)))
        return result

    def _divided(self, call: Apply, value: Expr, divisor: Expr) -> Expr:
        """Half a unit further from zero, no rounding of the real quotient can cross an integer."""
        code, at = self.code, self.at
        top = convert(value, DOUBLE)
        inverse = apply("()", apply("/", Const("1.0", DOUBLE), convert(divisor, DOUBLE)))
        moved = apply("()", apply("+", top, apply("sign", Const("0.5", DOUBLE), top)))
        found = self._held(convert(apply("*", moved, inverse), INTEGER))
        if call.name != "/":
            found = self._held(apply("-", value, apply("*", found, divisor)))
        if call.name == "modulo":
            crosses = as_flag(apply(".and.", apply("/=", found, ZERO), apply("<", apply("ieor", found, divisor), ZERO)))
            found = self._held(apply("+", found, apply("iand", divisor, apply("neg", crosses))))
        assert isinstance(found, Ref)
        trap = Assign(at, found, replace(call, args=(value, divisor)))
        code.pieces.append(If(at, apply("==", divisor, ZERO), (code.masked(at, (trap,), self.mask),)))
        return found

    def _fast(self, call: Apply) -> Expr | None:
        args = [expressions(e)[0] if is_builtin(e, Builtin.HIDDEN) else e for e in expressions(call)]
        if any(arg.type.base != "real" for arg in args):
            return None
        halves = 2 * (value_of(args[1]) or 0) if call.name == "**" else 0
        if halves and halves == int(halves) and abs(halves) <= 16:
            return self._power(self._held(convert(args[0], call.type)), int(halves))
        if call.name.replace("**", "pow") not in self.code.maths.vector_functions:
            return None
        operands = [self._harmless(self._held(convert(arg, call.type))) for arg in args]
        return self.code.held(self.at, call.name.replace("**", "power"), replace(call, args=tuple(operands)))

    def _harmless(self, operand: Expr) -> Expr:
        """An argument out of its range, in a lane that is off, would send the whole register down a slow path."""
        if not self.mask.flags or not self.code.facts.varies(operand):
            return operand
        return apply("merge", operand, Const("0.5", operand.type), is_set(ref(self.mask.flags)))

    def _power(self, base: Expr, halves: int) -> Expr:
        whole, half = divmod(abs(halves), 2)
        power = Apply("**", (base, Const(whole)), base.type) if whole else apply("sqrt", base)
        power = apply("*", power, apply("sqrt", base)) if whole and half else power
        return apply("()", power if halves > 0 else apply("/", Const("1.0", base.type), power))
