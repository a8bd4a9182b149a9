"""Block a linear search of a table that all lanes share, so that it tests several entries at a time without masks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from fortlane.compiler.analysis.speculation import certain_loads, is_present, is_safe
from fortlane.compiler.ir import (
    TRUE,
    Apply,
    Assign,
    Block,
    Body,
    Const,
    Declare,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Ref,
    Repeat,
    Stmt,
    Type,
    Variable,
    held,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, all_of, apply, convert, negation, plus
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size
from fortlane.compiler.ir.walk import (
    declared,
    escapes,
    expressions,
    loads,
    map_bodies,
    map_children,
    relabelled,
    replacing,
    rewrite,
    subexpressions,
    variables,
)
from fortlane.compiler.lanes.divergence import Divergence
from fortlane.compiler.lanes.operations import why_not_simd
from fortlane.errors import Location

BLOCK = 8  # entries


@dataclass(frozen=True)
class _LinearSearch:
    """A loop that counts `index` up from `first` until `test` holds, and then runs `found`."""

    at: Location
    index: Variable
    first: Expr
    last: Expr | None  # where it gives up; None for a Repeat
    test: Expr
    found: Body


def with_blocked_searches(body: Body, lane: Variable) -> Body:
    """Replace each linear search of a shared table by one that tests BLOCK entries in a trip."""
    facts = Divergence(body, lane, declared(body))

    def visit(inner: Body, before: Stmt | None = None) -> Body:
        result: list[Stmt] = []
        for stmt in inner:
            if (search := _search(stmt, before)) and _is_shared(search, facts):
                exists = _tables_exist(search)
                blocked = _blocked(search)
                result += blocked if exists == TRUE else [If(stmt.at, exists, blocked, relabelled((stmt,)))]
            else:
                result.append(map_bodies(stmt, partial(visit, before=before if isinstance(stmt, Block) else None)))
            before = before if isinstance(stmt, Declare) else stmt
        return tuple(result)

    return visit(body)


def _search(loop: Stmt, before: Stmt | None) -> _LinearSearch | None:
    """Recognise a linear search. `before` is the preceding statement, which starts the index of a Repeat."""
    match loop, loop.body if isinstance(loop, Do | Repeat) else ():
        case Do(step=Const(1)), (If(test=test, then=(*_, Exit()) as found, otherwise=()),):
            return _LinearSearch(loop.at, loop.index, loop.first, loop.last, test, found)
        case Do(step=Const(1)), (Block(label=on, body=(If(test=test, then=(Exit() as skip,), otherwise=()), *rest)),):
            if skip.label is on and rest and isinstance(rest[-1], Exit) and on not in escapes(rest):
                return _LinearSearch(loop.at, loop.index, loop.first, loop.last, negation(test), tuple(rest))
        case Repeat(), (If(test=test, then=(*_, Exit()) as found, otherwise=()), Assign(target=index, value=value)):
            starts = isinstance(before, Assign) and before.target == index and index.root not in variables(before.value)
            if starts and index.type.base == "integer" and not index.indices and value == plus(index, ONE):
                assert isinstance(before, Assign)
                return _LinearSearch(loop.at, index.root, convert(before.value, index.type), None, test, found)
    return None


def _is_shared(search: _LinearSearch, facts: Divergence) -> bool:
    """Return whether all lanes read the same entries, in a test that is harmless past the end of the search."""
    entries = _entries(search.test)
    others = variables(*(subscript for entry in entries for subscript in entry.indices)) - {search.index}
    bounds = [search.first, *filter(None, [search.last])]
    tables = all(_can_be_clamped(entry) and entry.root not in facts.private for entry in entries)
    plain = rewrite(search.test, lambda expr: ref(scratch("entry", expr.type)) if expr in entries else expr)
    simple = is_safe(plain) and not any(map(why_not_simd, subexpressions(plain)))
    shared = facts.varying.isdisjoint(others) and not facts.varies(*bounds)
    varies = not facts.varying.isdisjoint(variables(search.test) - {search.index})
    return bool(entries) and tables and simple and shared and varies and search.index in facts.private


def _entries(test: Expr) -> list[Ref]:
    return list(dict.fromkeys(load for load in loads(test) if not is_safe(load)))


def _tables_exist(search: _LinearSearch) -> Expr:
    """Return the test that each table has an entry to clamp to. One that the search is certain to read must have."""
    certain = {entry.root for entry in certain_loads(search.test)}
    doubtful = [entry for entry in _entries(search.test) if entry.root not in certain]
    filled = (apply("<=", *bounds) for entry in doubtful for bounds in all_bounds(entry))
    return all_of([*(test for entry in doubtful for test in is_present(entry)), *filled])


def _can_be_clamped(entry: Ref) -> bool:
    return not entry.is_indirect and not has_unknown_size(entry.root) and all(map(is_safe, entry.indices))


def _blocked(search: _LinearSearch) -> Body:
    """Return the blocked search. The place in a block is as wide as the compared values, so no mask is narrowed."""
    at, index, done = search.at, ref(search.index), Label("search")
    widest = max(expr.type.kind for expr in subexpressions(search.test) if expr.type.base != "logical")
    base, place = ref(scratch("block", index.type)), ref(scratch("place", Type("integer", max(widest, 4))))
    last = search.last and ref(scratch("last", index.type))
    steps: list[Stmt] = [Declare(at, (place.root,)), Assign(at, place, Const(BLOCK, place.type))]
    for step in reversed(range(BLOCK)):
        position = apply("min", plus(base, Const(step)), last) if last else plus(base, Const(step))
        test = _with_entries_held(steps, at, rewrite(search.test, replacing({index: position})))
        steps.append(Assign(at, place, _chosen(steps, at, test, Const(step, place.type), place)))
    hit = Assign(at, index, apply("+", base, convert(place, index.type))), Exit(at, done)
    trip = (*steps, If(at, apply("<", place, Const(BLOCK, place.type)), hit))
    if not last or not search.last:
        loop = Repeat(at, (*trip, Assign(at, base, plus(base, Const(BLOCK)))))
        return Declare(at, (base.root,)), Assign(at, base, search.first), Block(at, done, (loop,)), *search.found
    first = ref(scratch("first", index.type))
    missed = Assign(at, index, apply("max", first, plus(last, ONE)))
    return (
        Declare(at, (base.root, first.root, last.root)),
        Assign(at, first, search.first),
        Assign(at, last, search.last),
        Block(at, done, (Do(at, base.root, first, last, Const(BLOCK), trip), missed)),
        If(at, apply("<=", index, last), search.found),
    )


def _with_entries_held(steps: list[Stmt], at: Location, test: Expr) -> Expr:
    """Load the entries of a test into temporaries, with clamped subscripts, since a block may run past the table."""
    entries = _entries(test)

    def loaded(entry: Expr) -> Expr:
        if not isinstance(entry, Ref) or entry not in entries:
            return entry
        bounds = iter(all_bounds(entry))
        return held(steps, at, entry.root.name, map_children(entry, lambda expr: _clamped(expr, *next(bounds))))

    return rewrite(test, loaded)


def _chosen(steps: list[Stmt], at: Location, test: Expr, yes: Expr, no: Expr) -> Expr:
    """Return `merge(yes, no, test)`, as one merge for each comparison in the test."""
    operands, choose = expressions(test), partial(_chosen, steps, at)
    match test:
        case Apply("()"):
            return choose(operands[0], yes, no)
        case Apply(".not."):
            return choose(operands[0], no, yes)
        case Apply(".and."):
            return choose(operands[0], held(steps, at, "place", choose(operands[1], yes, no)), no)
        case Apply(".or."):
            return choose(operands[0], yes, held(steps, at, "place", choose(operands[1], yes, no)))
    return apply("merge", yes, no, test)


def _clamped(subscript: Expr, lower: Expr, upper: Expr) -> Expr:
    return apply("min", apply("max", subscript, lower), upper)
