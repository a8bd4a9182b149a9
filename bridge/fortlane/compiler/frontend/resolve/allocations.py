"""`allocate` and `deallocate` with a type, `stat=`, `source=` or `mold=`, in terms of the statements without them."""

from __future__ import annotations

from collections.abc import Sequence

from fortlane.compiler.frontend.read.text import bracketed, split
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.ir import (
    FALSE,
    INTEGER,
    LOGICAL,
    Allocate,
    Apply,
    Assign,
    Attr,
    Body,
    Const,
    Deallocate,
    Expr,
    If,
    Opaque,
    Part,
    Range,
    Ref,
    Stmt,
)
from fortlane.compiler.ir.fold import all_of, any_of, negation
from fortlane.compiler.ir.walk import has_calls
from fortlane.errors import Location, UnsupportedError

_OPTIONS = {"stat", "errmsg", "source", "mold"}


def lower_with_options(lower: Lowering, text: str, unknown: Opaque) -> Body | None:
    """Return the statements for one on a procedure's own allocatables, or None if it is not modelled.

    `unknown` stands for the statement where it fails, and so sets `stat=` to a number that only gfortran knows.
    """
    keyword, listed, _ = bracketed(text)
    items = [split(item, "=") for item in split(listed.rpartition("::")[2])]
    try:
        options = {pieces[0].lower(): lower(pieces[1]) for pieces in items if len(pieces) == 2}
        objects = [lower(pieces[0]) for pieces in items if len(pieces) != 2]
    except UnsupportedError:
        return None
    wholes = [without_bounds(found) for found in objects if isinstance(found, Ref) and _is_plain(found)]
    source, status = options.get("source"), options.get("stat")
    model = source or options.get("mold")
    if len(wholes) < len(objects) or not options.keys() <= _OPTIONS or not isinstance(status, Ref | None):
        return None
    at, is_freed = lower.at, keyword.lower() == "deallocate"
    if model and has_calls(model):
        is_assignment = objects == wholes[:1] and source and source.rank == wholes[0].rank
        is_assignment = is_assignment and wholes[0].path[-1].has(Attr.ALLOCATABLE)
        body: list[Stmt] | None = [Assign(at, wholes[0], model)] if is_assignment else None
    else:
        body = _statements(at, objects, wholes, model, source, is_freed)
    if body is None or status is None:
        return None if body is None else tuple(body)
    tests = [Apply("allocated", (whole,), LOGICAL) for whole in wholes if whole.path[-1].has(Attr.ALLOCATABLE)]
    pointers = [Apply("associated", (whole, None), LOGICAL) for whole in wholes if whole.path[-1].has(Attr.POINTER)]
    fails = negation(all_of([*tests, *pointers])) if is_freed else any_of(tests)
    return (*([If(at, fails, (unknown,))] if fails != FALSE else []), *body, Assign(at, status, Const(0, status.type)))


def _statements(
    at: Location, objects: list[Expr], wholes: list[Ref], model: Expr | None, source: Expr | None, is_freed: bool
) -> list[Stmt]:
    if is_freed:
        return [Deallocate(at, tuple(wholes))]
    sized, filled = list[Ref](), list[Stmt]()
    for found, whole in zip(objects, wholes, strict=True):
        assert isinstance(found, Ref)
        shaped = found
        if found == whole and model:
            ends = (
                [Apply(end, (model, Const(n + 1)), INTEGER) for end in ("lbound", "ubound")] for n in range(whole.rank)
            )
            shaped = _with_subscripts(whole, [Range(*pair) for pair in ends])
        sized.append(shaped)
        filled += [Assign(at, _with_subscripts(whole, [Range()] * whole.rank), source)] if source else []
    return [Allocate(at, tuple(sized)), *filled]


def _is_plain(found: Ref) -> bool:
    """Return whether an object belongs to its procedure or a caller, and gets neither a type nor a length here."""
    last = found.path[-1]
    is_own = last.has(Attr.ALLOCATABLE) or (last is found.root and last.storage == "local")
    is_typed = is_own and not last.type.polymorphic and last.type.length != ":"
    return is_typed and found.root.storage in ("local", "dummy", "result") and not has_calls(without_bounds(found))


def _with_subscripts(whole: Ref, subscripts: Sequence[Range]) -> Ref:
    return Ref((*whole.parts[:-1], Part(whole.path[-1], tuple(subscripts))))


def without_bounds(found: Ref) -> Ref:
    """Return the allocatable or the pointer that an object of an `allocate` statement names."""
    return _with_subscripts(found, ())
