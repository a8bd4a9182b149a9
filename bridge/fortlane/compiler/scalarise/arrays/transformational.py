"""Lower the intrinsics that take whole arrays. Each does its arithmetic in the order of gfortran's inline code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from fortlane.compiler.analysis.polynomial import tidy
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
    TRUE,
    Apply,
    Array,
    Assign,
    Associate,
    Attr,
    Builtin,
    Const,
    Declare,
    Do,
    Expr,
    If,
    Internal,
    Ref,
    Stmt,
    Type,
    Where,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, any_of, apply, convert, integer, minus, negation, plus, zero_of
from fortlane.compiler.ir.shapes import points
from fortlane.compiler.ir.walk import designated, expressions, implied_indices, is_constant, statements, subexpressions
from fortlane.compiler.scalarise.arrays.transfers import transferred
from fortlane.compiler.scalarise.arrays.values import (
    ArrayValue,
    Position,
    Value,
    common_extents,
    element_of,
    not_negative,
    reshaped,
    stored,
)
from fortlane.compiler.scalarise.builder import Builder

MAX_MATMUL = 30  # past this size gfortran calls its library, which adds in another order
MAX_SPELT_OUT = 64
_COMBINE = {"sum": "+", "count": "+", "product": "*", "minval": "min", "maxval": "max", "any": ".or.", "all": ".and."}


def lower_array_intrinsic(out: Builder, call: Apply, args: Sequence[Value | None]) -> Value:
    """Return the value of a reduction, an inquiry or another array intrinsic, whose arguments are lowered already."""
    name, first = call.name, args[0]
    if name == "transfer" and first:
        return transferred(out, call, first, args[2])
    if name == "spread":
        return _spread(out, args)
    if name == "shape" and not isinstance(first, ArrayValue):
        return listed(out, [], call.type)
    if not isinstance(first, ArrayValue):
        raise out.refuse(f"this use of `{name}`")
    if name in ("size", "shape", "lbound", "ubound"):
        return _inquire(out, call, first, args[1] if name != "shape" else None)
    if name in _COMBINE:
        mask, dim = (args[2] if len(args) > 2 else None), _dimension(out, args[1])
        return _along(out, call, first, mask, dim)
    if name in ("dot_product", "matmul") and isinstance(args[1], ArrayValue):
        return _multiply(out, call, first, args[1])
    if name == "transpose" and not _has_gaps_between_elements(call.args[0]):
        return ArrayValue(first.type, first.extents[::-1], lambda position: first.element(position[::-1]))
    if name == "reshape" and isinstance(shape := call.args[1], Array) and isinstance(args[1], ArrayValue):
        extents = tuple(Const(size) for item in shape.items if isinstance(item, Const) and (size := integer(item)))
        if len(extents) == len(shape.items) and args[2] is None and args[3] is None:
            return ArrayValue(first.type, extents, reshaped(first, extents, None).element)
    if name == "cshift" and args[1] is not None and not isinstance(args[1], ArrayValue):
        return _rotate(first, out.freeze(args[1]), _dimension(out, args[2]) or 0)
    if name == "pack" and args[1] is not None and args[2] is None:
        return _pack(out, first, args[1])
    if name == "eoshift" and args[1] is not None and not any(isinstance(arg, ArrayValue) for arg in args[1:]):
        blank = args[2] or (FALSE if first.type.base == "logical" else zero_of(first.type))
        shift, blank = (out.freeze(element_of(arg, ())) for arg in (args[1], blank))
        return _shift_off(out, first, shift, blank, _dimension(out, args[3]) or 0)
    if name == "findloc" and len(first.extents) == 1 and args[1] is not None and args[4] is None:
        place = _find(out, call, first, out.freeze(element_of(args[1], ())), args[3])
        return listed(out, [place], call.type) if call.rank else place
    if name == "norm2" and len(first.extents) == 1:
        items = [out.held(item) if is_constant(item) else item for item in spelt_out(out, first, f"`{name}`")]
        return Apply(name, (Array(tuple(items), first.type),), call.type)
    if name in ("minloc", "maxloc") and len(first.extents) == 1 and args[3] is None:
        place = _locate(out, call, first, args[2])
        return listed(out, [place], call.type) if call.rank else place
    raise out.refuse(f"this use of `{name}`")


def _has_gaps_between_elements(array: Expr | None) -> bool:
    """Return whether an array is a component or complex part of another. gfortran transposes those wrongly."""
    whole = designated(array)
    if whole is None:
        return False
    return whole is not array or not whole.parts[-1].rank or _has_gaps_between_elements(whole.root.selector)


def spelt_out(out: Builder, array: ArrayValue, what: str) -> list[Expr]:
    """Return each element of a small array of constant size. `what` names the use in a refusal."""
    size = integer(array.size)
    if size is None or size > MAX_SPELT_OUT:
        raise out.refuse(f"{what} of an array whose size is not a constant up to {MAX_SPELT_OUT}")
    bounds = [(0, (integer(extent) or 0) - 1) for extent in array.extents]
    return [array.element([Const(place) for place in position]) for position in points(bounds)]


def listed(out: Builder, items: Sequence[Expr], of: Type) -> ArrayValue:
    """Return a temporary array that holds these items."""
    array = stored(out.temporary("list", of, [Const(len(items))]))
    for place, item in enumerate(items):
        out.assign(array.reference([Const(place)]), item)
    return array


def _dimension(out: Builder, dim: Value | None) -> int | None:
    known = None if dim is None or isinstance(dim, ArrayValue) else integer(dim)
    if dim is not None and known is None:
        raise out.refuse("a `dim` argument that is not a constant")
    return None if known is None else known - 1


def _inquire(out: Builder, call: Apply, array: ArrayValue, dim: Value | None) -> Value:
    def one(place: int) -> Expr:
        lower, extent = array.lower(place), array.extents[place]
        if call.name in ("size", "shape"):
            return convert(not_negative(extent), call.type)
        bound = convert(lower if call.name == "lbound" else tidy(minus(plus(lower, extent), ONE)), call.type)
        has_no_upper = array.whole and not array.whole.path[-1].dims[place].upper
        is_asked = array.whole and (isinstance(lower, Apply) or (lower == ONE and has_no_upper))
        if is_asked or (call.name == "lbound" and lower == ONE):
            return bound  # which is right for an empty array too
        if lower == ONE:
            return convert(not_negative(extent), call.type)
        return apply("merge", bound, Const(int(call.name == "lbound"), call.type), apply(">", extent, ZERO))

    if (place := _dimension(out, dim)) is not None:
        return one(place)
    if call.name == "size":
        return convert(array.size, call.type)
    return listed(out, [one(place) for place in range(len(array.extents))], call.type)


def _along(out: Builder, call: Apply, array: ArrayValue, mask: Value | None, dim: int | None) -> Value:
    if dim is None or len(array.extents) == 1:
        return _reduce(out, call.name, call.type, array, mask)
    steady = out.freeze(mask) if mask is not None and not isinstance(mask, ArrayValue) else mask

    def element(position: Position) -> Expr:
        def line(value: ArrayValue) -> ArrayValue:
            extents, before, after = (array.extents[dim],), position[:dim], position[dim:]
            return ArrayValue(value.type, extents, lambda k: value.element([*before, *k, *after]))

        line_mask = line(steady) if isinstance(steady, ArrayValue) else steady
        return _reduce(out, call.name, call.type, line(array), line_mask)

    return ArrayValue(call.type, (*array.extents[:dim], *array.extents[dim + 1 :]), element)


def _for_each_term(out: Builder, array: ArrayValue, mask: Value | None, action: Callable[[Position], None]) -> None:
    extents = common_extents([array, mask] if mask else [array])
    out.for_each(extents, lambda k: out.when(TRUE if mask is None else element_of(mask, k), lambda: action(k)))


def _reduce(out: Builder, name: str, of: Type, array: ArrayValue, mask: Value | None = None) -> Expr:
    total = out.temporary(name, of)
    if name in ("minval", "maxval") and of.base == "real":
        _real_extreme(out, total, name == "minval", array, mask)
        return total
    if name in ("minval", "maxval"):
        most = Const(2 ** (8 * of.kind - 1) - 1, of)
        out.assign(total, most if name == "minval" else Apply("-", (apply("neg", most), Const(1, of)), of))
    else:
        out.assign(total, {"any": FALSE, "all": TRUE}.get(name) or convert(Const(int(name == "product")), of))

    def add(position: Position) -> None:
        term = array.element(position)
        term = apply("merge", Const(1, of), Const(0, of), term) if name == "count" else term
        out.assign(total, apply(_COMBINE[name], total, term))

    _for_each_term(out, array, mask, add)
    return total


def _real_extreme(out: Builder, total: Ref, is_least: bool, array: ArrayValue, mask: Value | None) -> None:
    """Find the first extreme element. The result is a NaN only if all elements are, and `huge` if there is none."""
    of, (beats, trails) = total.type, ("<", ">") if is_least else (">", "<")
    term = out.temporary("candidate", of)
    huge, infinity = Apply("huge", (Const("1.0", of),), of), Internal(Builtin.INFINITY, (), of)
    out.assign(total, infinity if is_least else apply("neg", infinity))
    if mask is None and (integer(array.size) or 0) > 0:
        # The opposite extreme passes over NaNs too, so the two stay crossed if there is no number.
        witness = out.temporary("opposite", of)
        out.assign(witness, apply("neg", total))
        noted = apply("merge", term, witness, apply(trails, term, witness))
        ending: Stmt = Assign(out.at, total, apply("merge", term, total, apply(trails, total, witness)))
    else:
        witness = ref(scratch("any_number", LOGICAL, marks=[Attr.SAW_NUMBER]))
        out.emit(Declare(out.at, (witness.root,)))
        out.assign(witness, FALSE)
        out.assign(term, huge if is_least else apply("neg", huge))
        noted = apply(".or.", witness, negation(Apply("isnan", (term,), LOGICAL)))
        ending = If(out.at, negation(witness), (Assign(out.at, total, term),))

    def consider(position: Position) -> None:
        out.assign(term, array.element(position))
        out.assign(total, apply("merge", term, total, apply(beats, term, total)))
        out.assign(witness, noted)

    _for_each_term(out, array, mask, consider)
    out.emit(ending)


def _locate(out: Builder, call: Apply, array: ArrayValue, mask: Value | None) -> Expr:
    """Return the position of the first extreme element. A NaN counts only where there is nothing else."""
    if array.type.base not in ("integer", "real"):
        raise out.refuse(f"this use of `{call.name}`")
    place, best = out.temporary(call.name, call.type), out.temporary("best", array.type)
    out.assign(place, Const(0, call.type))
    out.assign(best, convert(ZERO, array.type))

    def consider(position: Position) -> None:
        out.assign(value := out.temporary("candidate", array.type), array.element(position))
        better = [apply("==", place, ZERO), apply("<" if call.name == "minloc" else ">", value, best)]
        if array.type.base == "real":
            better.append(apply(".and.", Apply("isnan", (best,), LOGICAL), negation(Apply("isnan", (value,), LOGICAL))))

        def keep() -> None:
            out.assign(place, convert(plus(position[0], ONE), call.type))
            out.assign(best, value)

        out.when(any_of(better), keep)

    _for_each_term(out, array, mask, consider)
    return place


def _multiply(out: Builder, call: Apply, a: ArrayValue, b: ArrayValue) -> Value:
    inner = common_extents([replace(a, extents=a.extents[-1:]), replace(b, extents=b.extents[:1])])
    logical, rows = call.type.base == "logical", len(a.extents) - 1
    if call.name == "matmul":
        if not all(0 < (integer(extent) or 0) <= MAX_MATMUL for extent in (*a.extents[:-1], *inner, *b.extents[1:])):
            raise out.refuse(f"`matmul` with extents that are not constants up to {MAX_MATMUL}", "Write it as loops.")
        out.products.add(out.at)

    def element(position: Position) -> Expr:
        def term(k: Position) -> Expr:
            left = a.element([*position[:rows], *k])
            left = apply("conjg", left) if call.name == "dot_product" and left.type.base == "complex" else left
            return apply(".and." if logical else "*", left, b.element([*k, *position[rows:]]))

        return _reduce(out, "any" if logical else "sum", call.type, ArrayValue(call.type, inner, term))

    return ArrayValue(call.type, (*a.extents[:-1], *b.extents[1:]), element) if call.rank else element(())


def _spread(out: Builder, args: Sequence[Value | None]) -> ArrayValue:
    """Return the value of `spread`. A scalar source must be in a temporary already."""
    source, dim, copies = args[0], _dimension(out, args[1]) or 0, args[2]
    assert source is not None and copies is not None and not isinstance(copies, ArrayValue)
    extents = source.extents if isinstance(source, ArrayValue) else ()
    extents = (*extents[:dim], out.freeze(copies), *extents[dim:])
    return ArrayValue(source.type, extents, lambda k: element_of(source, [*k[:dim], *k[dim + 1 :]]))


def _rotate(array: ArrayValue, shift: Expr, dim: int) -> ArrayValue:
    def element(k: Position) -> Expr:
        return array.element([*k[:dim], apply("modulo", plus(k[dim], shift), array.extents[dim]), *k[dim + 1 :]])

    return ArrayValue(array.type, array.extents, element)


def _pack(out: Builder, array: ArrayValue, mask: Value) -> ArrayValue:
    packed, count = stored(out.temporary("packed", array.type, [array.size])), out.temporary("count", ONE.type)
    out.assign(count, ZERO)

    def keep(position: Position) -> None:
        out.assign(packed.reference([count]), array.element(position))
        out.assign(count, plus(count, ONE))

    _for_each_term(out, array, mask, keep)
    return ArrayValue(array.type, (count,), packed.element)


def _shift_off(out: Builder, array: ArrayValue, shift: Expr, blank: Expr, dim: int) -> ArrayValue:
    def element(k: Position) -> Expr:
        place, value = plus(k[dim], shift), out.temporary("shifted", array.type)
        out.assign(value, blank)
        is_inside = apply(".and.", apply(">=", place, ZERO), apply("<", place, array.extents[dim]))
        out.when(is_inside, lambda: out.assign(value, array.element([*k[:dim], place, *k[dim + 1 :]])))
        return value

    return ArrayValue(array.type, array.extents, element)


def _find(out: Builder, call: Apply, array: ArrayValue, value: Expr, mask: Value | None) -> Expr:
    """Return the position of the first element that equals a value, or 0. gfortran converts values of other types."""
    if value.type != array.type:
        raise out.refuse("a `findloc` of a value whose type is not that of the array")
    out.assign(place := out.temporary(call.name, call.type), Const(0, call.type))

    def consider(position: Position) -> None:
        is_equal = apply(".eqv." if value.type.base == "logical" else "==", array.element(position), value)
        is_first = apply(".and.", apply("==", place, ZERO), is_equal)
        out.assign(place, apply("merge", convert(plus(position[0], ONE), call.type), place, is_first))

    _for_each_term(out, array, mask, consider)
    return place


def check_products(out: Builder, stmt: Stmt) -> None:
    """Refuse a real or complex `matmul` for which gfortran would call its library, which rounds in its own way."""
    lists = (expr for expr in subexpressions(stmt) if isinstance(expr, Array))
    within: list[Stmt | Expr] = [array for array in lists if implied_indices(array.items)]
    is_indirect = isinstance(stmt, Assign) and any(subscript.rank for subscript in expressions(stmt.target))
    if isinstance(stmt, Where) or (isinstance(stmt, Do) and stmt.index.has(Attr.CONCURRENT_INDEX)):
        within += statements([stmt])
    elif isinstance(stmt, Associate) or is_indirect:
        within.append(stmt)
    found = (expr for node in within for expr in subexpressions(node) if isinstance(expr, Apply))
    if any(call.name == "matmul" and call.type.base in ("real", "complex") for call in found):
        what = "`matmul` in a `where`, an `associate`, a `do concurrent`, an implied loop or an indirect assignment"
        raise out.refuse(what, "Assign the product to an array first, or write it as loops.")
