"""Numbers that are given by their bits: BOZ constants, and the results of `transfer`."""

from __future__ import annotations

from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.ir import Apply, Array, Const, Expr, Type
from fortlane.compiler.ir.entities import Base
from fortlane.compiler.ir.fold import fold_node, from_bits, reinterpreted, zero_of
from fortlane.compiler.ir.shapes import sizeof
from fortlane.compiler.ir.walk import has_calls
from fortlane.errors import Location, UnsupportedError

TYPELESS = Type("integer")  # that of a BOZ constant, until the place where it stands gives it one
_BITWISE = ("iand", "ior", "ieor", "and", "or", "xor")
TAKE_BOZ = ("int", "real", "dble", *_BITWISE)


def typed_boz(value: Expr, of: Type) -> Expr:
    """Return a BOZ constant as the number of this type that has its lowest bits. Any other value stays as it is."""
    if not isinstance(value, Const) or value.type != TYPELESS:
        return value
    if of == TYPELESS or not (of.base == "integer" or (of.base == "real" and of.kind <= 8)):
        raise UnsupportedError("a BOZ constant in this place")
    return from_bits(int(value.value), of)


def with_boz_typed(spelt: str, given: dict[str, Expr], kind: int | None, dialect: Dialect) -> dict[str, Expr]:
    """Return the arguments of an intrinsic, with the type that it gives to each BOZ constant among them."""
    others = [argument.type for argument in given.values() if argument.type != TYPELESS]
    of = TYPELESS
    if spelt in ("int", "real", "dble"):
        base: Base = "integer" if spelt == "int" else "real"
        of = Type(base, kind) if kind else dialect.typed(base)
    elif spelt in _BITWISE and others:
        of = others[0]
    return {keyword: typed_boz(argument, of) for keyword, argument in given.items()}


def lower_transfer(given: dict[str, Expr], at: Location) -> Expr:
    """Return a `transfer` between numbers. Its mould gives only a type, and is not read."""
    source, mould, size = given["source"], given["mold"], given.get("size")
    if has_calls(mould):
        raise UnsupportedError("a `transfer` whose mould calls a function", at)
    if source.type.base == "logical":
        of = Type("integer", source.type.kind)
        source = fold_node(Apply("merge", (Const(1, of), Const(0, of), source), of, source.rank))
    if any(of.base not in ("integer", "real", "complex") or of.kind > 8 for of in (source.type, mould.type)):
        raise UnsupportedError("a `transfer` that is not between numbers of a kind up to 8", at)
    rank, bases = int(bool(size or mould.rank)), {source.type.base, mould.type.base}
    if not rank and not source.rank and "complex" not in bases and sizeof(source.type) == sizeof(mould.type):
        return reinterpreted(source, mould.type)
    blank = zero_of(mould.type)
    return Apply("transfer", (source, Array((blank,), mould.type) if mould.rank else blank, size), mould.type, rank)
