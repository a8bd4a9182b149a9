"""Lower `transfer` between numbers of different sizes or ranks. Every supported processor is little-endian."""

from __future__ import annotations

from collections.abc import Callable

from fortlane.compiler.ir import Apply, Const, Expr, Type
from fortlane.compiler.ir.fold import ONE, ZERO, apply, chain, convert, integer, minus, plus, reinterpreted, times
from fortlane.compiler.ir.shapes import sizeof
from fortlane.compiler.ir.walk import is_constant
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Position, Value
from fortlane.compiler.scalarise.builder import Builder


def transferred(out: Builder, call: Apply, source: Value, size: Value | None) -> Value:
    """Return the value of a `transfer`, or refuse one whose result may have bytes that the source lacks."""
    assert not isinstance(size, ArrayValue)
    taken, made = sizeof(source.type) or 0, sizeof(call.type) or 0
    if not isinstance(source, ArrayValue):
        held = out.held(source)
        source = ArrayValue(source.type, (ONE,), lambda _: held)
    count, element = source.size, source.at_offset
    known, wanted = integer(count), integer(size) if size else None if call.rank else 1
    if size is None and call.rank and taken % made == 0:
        extent = times(count, Const(taken // made))
    elif known is None or (size and wanted is None):
        raise out.refuse("a `transfer` whose sizes are not constants")
    else:
        extent = Const(-(-known * taken // made) if wanted is None else wanted)
        if int(extent.value) * made > known * taken:
            raise out.refuse("a `transfer` to more bytes than its source has")

    def word(place: Expr) -> Expr:
        """Return an integer with the bits of one number, or of one part of a complex number, of the source."""
        if source.type.base != "complex":
            return _as_integer(out, element(place))
        whole, part = element(apply("/", place, Const(2))), Type("real", source.type.kind)
        parts = (Apply(name, (whole,), part) for name in ("aimag", "real"))
        return _as_integer(out, apply("merge", *parts, apply("==", apply("mod", place, Const(2)), ONE)))

    def result(position: Position) -> Expr:
        if call.type.base != "complex":
            return reinterpreted(_regrouped(word, source.type.kind, position[0], call.type.kind), call.type)
        places = (plus(times(position[0], Const(2)), Const(part)) for part in (0, 1))
        parts = (_regrouped(word, source.type.kind, place, call.type.kind) for place in places)
        return Apply("cmplx", tuple(reinterpreted(bits, Type("real", call.type.kind)) for bits in parts), call.type)

    return ArrayValue(call.type, (extent,), result) if call.rank else result([ZERO])


def _as_integer(out: Builder, number: Expr) -> Expr:
    """Return the bits of a number. A constant goes through a variable, since the compiler rejects a NaN in one."""
    return reinterpreted(out.held(number) if is_constant(number) else number, Type("integer", number.type.kind))


def _regrouped(word: Callable[[Expr], Expr], taken: int, place: Expr, made: int) -> Expr:
    """Return the integer of `made` bytes at a place, in the memory that holds words of `taken` bytes."""
    of = Type("integer", made)

    def shifted(name: str, value: Expr, bits: Expr) -> Expr:
        return value if integer(bits) == 0 else Apply(name, (value, bits), value.type)

    if made == taken:
        return word(place)
    if made < taken:
        # It is moved to the top and back, so that it has its sign, and fits the narrower kind.
        count = Const(taken // made)
        above = times(minus(minus(count, ONE), apply("mod", place, count)), Const(8 * made))
        at_top = shifted("shiftl", word(apply("/", place, count)), above)
        return convert(shifted("shifta", at_top, Const(8 * (taken - made))), of)
    count, mask = Const(made // taken), Const(2 ** (8 * taken) - 1, of)
    words = (convert(word(plus(times(place, count), Const(n))), of) for n in range(made // taken))
    return chain(
        "ior", (shifted("shiftl", apply("iand", low, mask), Const(8 * taken * n)) for n, low in enumerate(words))
    )
