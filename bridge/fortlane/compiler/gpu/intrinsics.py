"""Spell out what lanes leave to gfortran, in terms that the emitter has. A GPU has no Fortran to call."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from fortlane.compiler.gfortran_rules.arithmetic import with_constants_named, with_powers_lowered
from fortlane.compiler.gfortran_rules.complex_arithmetic import with_complex_parts
from fortlane.compiler.ir import OFFSET, Apply, Builtin, Const, Expr, Internal, Ref, Type
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, integer
from fortlane.compiler.ir.statements import Assign, Block, Body, Exit, If, Label, Repeat, Stmt, held
from fortlane.compiler.ir.walk import expressions, map_expressions, rewrite, transform
from fortlane.compiler.lanes.foreign import LIBRARY
from fortlane.errors import Location

# For a complex function of a + ib: the functions of a and of b whose product is the real part, and the imaginary one.
_PRODUCTS = {
    "exp": (("exp", "cos"), ("exp", "sin")),
    "sin": (("sin", "cosh"), ("cos", "sinh")),
    "cos": (("cos", "cosh"), ("sin", "sinh")),
    "sinh": (("sinh", "cos"), ("cosh", "sin")),
    "cosh": (("cosh", "cos"), ("sinh", "sin")),
}
COMPLEX_FUNCTIONS = ("sqrt", "log", *_PRODUCTS)


def with_real_arithmetic(body: Body, fast: bool) -> Body:
    """Lower powers and complex numbers as lanes do, and the rest of the intrinsics too."""
    body = with_powers_lowered(with_constants_named(body), fast)
    return with_complex_parts(transform(body, lambda stmt: _Lowering(stmt.at).statement(stmt)), (), fast)


@dataclass
class _Lowering:
    """Rewrites one statement."""

    at: Location
    before: list[Stmt] = field(default_factory=list)  # the statements that set its temporaries

    def statement(self, stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, Assign) and stmt.value.type.base == "complex":
            stmt = replace(stmt, value=convert(stmt.value, stmt.target.type))
        changed = map_expressions(stmt, lambda expr: rewrite(expr, self._lowered))
        return [*self.before, changed]

    def _held(self, value: Expr) -> Ref:
        return held(self.before, self.at, "operand", value)

    def _parts(self, value: Expr, kind: int) -> list[Expr]:
        whole = self._held(convert(value, Type("complex", kind)))
        return [Apply(part, (whole,), Type("real", kind)) for part in ("real", "aimag")]

    def _lowered(self, expr: Expr) -> Expr:
        if not isinstance(expr, Apply):
            return expr
        of, args = expr.type, expressions(expr)
        kinds = [arg.type.kind for arg in args if arg.type.base == "complex"]
        match expr.name:
            case "**" if of.base != "integer":
                return self._power(convert(args[0], of), args[1])
            case "==" | "/=" if kinds:
                widest = max(arg.type.kind for arg in args if arg.type.base != "integer")
                (a, b), (c, d) = (self._parts(arg, widest) for arg in args)
                return apply(".and." if expr.name == "==" else ".or.", apply(expr.name, a, c), apply(expr.name, b, d))
            case "merge" if kinds:
                pairs = zip(*(self._parts(arg, of.kind) for arg in args[:2]), strict=True)
                return Apply("cmplx", tuple(apply("merge", *pair, args[2]) for pair in pairs), of)
            case name if name in COMPLEX_FUNCTIONS and kinds:
                return self._complex_function(name, args[0])
            case name if name in LIBRARY and not kinds:
                return replace(expr, args=tuple(convert(arg, of) for arg in args))
            case "erfc_scaled":
                return Internal(Builtin.DEVICE, args, of, "erfcx")
            case "norm2":
                return self._norm(expressions(args[0]), of)
            case "poppar":
                return apply("iand", Apply("popcnt", args, of), ONE)
            case "ishftc":
                return self._rotated(*(self._held(convert(arg, of)) for arg in (*args, Const(8 * of.kind))[:3]))
        return expr

    def _complex_function(self, name: str, argument: Expr) -> Expr:
        a, b = self._parts(argument, argument.type.kind)
        if name == "sqrt":
            parts: list[Expr] = [Internal(Builtin.DEVICE, (a, b), a.type, f"csqrt_{part}") for part in ("re", "im")]
        elif name == "log":
            parts = [apply("log", apply("hypot", a, b)), apply("atan2", b, a)]
        else:
            parts = [apply("*", apply(of_a, a), apply(of_b, b)) for of_a, of_b in _PRODUCTS[name]]
        return Apply("cmplx", (parts[0], apply("neg", parts[1]) if name == "cos" else parts[1]), argument.type)

    def _power(self, base: Expr, exponent: Expr) -> Expr:
        of, one, count = base.type, convert(ONE, base.type), integer(exponent)
        if of.base == "real" and (exponent.type.base == "real" or exponent.type.kind <= 4):
            return Apply("**", (base, self._held(exponent)), of)
        base = self._held(base)
        if exponent.type.base != "integer":
            exponent = self._held(convert(exponent, of))
            power = self._complex_function("exp", apply("*", exponent, self._complex_function("log", base)))
            is_zero = [self._lowered(apply("==", value, ZERO)) for value in (base, exponent)]
            return self._lowered(apply("merge", convert(apply("merge", ONE, ZERO, is_zero[1]), of), power, is_zero[0]))
        if count in (-1, 1, 2):
            return {-1: apply("/", one, base), 1: base, 2: apply("*", base, base)}[count or 0]
        # libgfortran inverts the base, and then squares and multiplies.
        at, end, power, left = self.at, Label("power"), self._held(one), self._held(convert(exponent, OFFSET))
        trip = (
            If(at, apply("==", left, ZERO), (Exit(at, end),)),
            If(at, apply("/=", apply("mod", left, Const(2)), ZERO), (Assign(at, power, apply("*", power, base)),)),
            Assign(at, base, apply("*", base, base)),
            Assign(at, left, apply("/", left, Const(2))),
        )
        self.before.append(If(at, apply("<", left, ZERO), (Assign(at, base, apply("/", one, base)),)))
        self.before.append(Block(at, end, (Repeat(at, trip),)))
        return power

    def _norm(self, items: tuple[Expr, ...], of: Type) -> Expr:
        """Add the squares as gfortran does, each scaled by the largest item so far."""
        total, largest = convert(ZERO, of), convert(ONE, of)
        for item in items:
            size = self._held(apply("abs", convert(item, of)))
            grows = self._held(apply("<", largest, size))
            smaller, largest = (self._held(apply("merge", *pair, grows)) for pair in ((largest, size), (size, largest)))
            ratio = self._held(apply("/", smaller, largest))
            square = apply("*", ratio, ratio)
            rescaled = apply("+", apply("*", total, square), ONE)
            total = self._held(apply("merge", rescaled, apply("+", total, square), grows))
        return apply("*", apply("sqrt", total), largest)

    def _rotated(self, value: Expr, shift: Expr, size: Expr) -> Expr:
        kept = self._held(apply("shiftl", Const(-1, value.type), size))
        bits, left = apply("iand", value, apply("not", kept)), self._held(apply("modulo", shift, size))
        moved = apply("ior", apply("shiftl", bits, left), apply("shiftr", bits, apply("-", size, left)))
        return apply("ior", apply("iand", value, kept), apply("iand", moved, apply("not", kept)))
