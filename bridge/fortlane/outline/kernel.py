"""One parallel loop, from its inlined body to the routines that the back ends run."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from fortlane.classify.dependence import FIRST, LAST, STEP
from fortlane.classify.roles import Role, Roles, classify
from fortlane.errors import Location, UnsafeKernelError
from fortlane.flow.accumulation import with_comparisons_merged
from fortlane.flow.forwarding import with_sums_joined
from fortlane.flow.safety import is_safe
from fortlane.inline.builder import REQUIRED
from fortlane.inline.simplify import simplify
from fortlane.inline.split import split_scratch
from fortlane.ir import INTEGER, TRUE, Assign, Body, Const, Do, Expr, Forget, If, Path, Stmt, Variable, ref, scratch
from fortlane.ir.fold import constant_size, convert, path_name
from fortlane.ir.walk import loads, mentioned, statements, substitute, transform, variables, with_bounds, written
from fortlane.outline.capture import Captures, capture
from fortlane.outline.sharing import Log, Scatter, defer_appends, plan_scatters, with_strategies
from fortlane.read.manifest import Entry

MAX_LOCAL = 4096  # a larger private array gets its copies from the run time, not from the stack


@dataclass(frozen=True)
class Parallel:
    """An inlined loop that should run in parallel. `nest` holds the inner loops of a nest, by place and index name.

    `is_kept` says whether a variable's value matters after the loop.
    """

    entry: Entry
    loop: Do
    nest: Collection[tuple[Location, str]]
    is_kept: Callable[[Variable], bool]
    required: list[tuple[Location, Expr]]


@dataclass(frozen=True)
class Kernel:
    """`loop` runs from FIRST to LAST. `copies` says of each thread-private variable whether its last value is kept."""

    source: Parallel
    loop: Do
    roles: Roles
    captures: Captures
    guards: list[Expr]
    copies: dict[Variable, bool]
    stamps: dict[Variable, Variable]
    scatters: dict[Path, Scatter]
    log: Log

    def is_nested(self, stmt: Stmt) -> bool:
        return isinstance(stmt, Do) and (stmt.at, stmt.index.name) in self.source.nest


def outline(source: Parallel) -> Kernel:
    loop, required, captures = _captured(source)
    roles = classify(loop, source.entry)
    for each in (element for test in required for element in loads(test)):
        roles.of.setdefault(each.path, Role("uniform"))  # so that nothing written may overlap it
    log, scatters = Log(), plan_scatters(loop, roles)
    loop = with_strategies(defer_appends(loop, roles, log), scatters, log)
    local, copies = {loop.index: scratch(loop.index.name, loop.index.type)}, {}
    for root in dict.fromkeys(path[0] for path in roles.having("private")):
        paths = [path for path in roles.of if path[0] is root]
        kept, size = source.is_kept(captures.origin(root)), constant_size(root)
        private = all(roles.of[path].kind == "private" for path in paths)
        if (
            private
            and not kept
            and size is not None
            and size <= MAX_LOCAL
            and not any(roles.of[p].inherits for p in paths)
        ):
            local[root] = scratch(root.name, root.type, root.dims, root.at)
        elif root.type.derived and (kept or not private):
            cause = f"`{root.name}` is an array of structures that is partly scratch of one iteration, and partly not."
            raise UnsafeKernelError(cause, root.at, "Use a variable of its own for the scratch.")
        else:
            copies[root] = kept
    index = local[loop.index]
    fresh = Forget(loop.at, tuple(each for each in local.values() if each is not index))
    body = (fresh, *substitute(loop.body, local))
    body = tidied(body, source.nest) if fresh.variables else body
    step = loop.step if isinstance(loop.step, Const) else convert(ref(STEP), index.type)
    chunk = Do(loop.at, index, convert(ref(FIRST), index.type), convert(ref(LAST), index.type), step, body)
    stamps = {each: replace(each, name=f"{each.name}_stamp", type=INTEGER) for each, kept in copies.items() if kept}
    _check_automatic_arrays(chunk)
    return Kernel(source, chunk, roles, captures, [*required, *roles.guards.values()], copies, stamps, scatters, log)


def tidied(body: Body, nest: Collection[tuple[Location, str]]) -> Body:
    """Simplify, and split what that leaves with constant subscripts."""
    kept = {stmt.index for stmt in statements(body) if isinstance(stmt, Do) and (stmt.at, stmt.index.name) in nest}
    simpler = simplify(body, keep=kept)
    split = split_scratch(simpler)
    return simpler if mentioned(split) == mentioned(simpler) else tidied(split, nest)


def _captured(source: Parallel) -> tuple[Do, list[Expr], Captures]:
    loop = replace(source.loop, body=with_comparisons_merged(tidied(source.loop.body, source.nest)))
    loop = with_sums_joined(loop, source.is_kept)
    stated = [stmt for stmt in statements(loop.body) if isinstance(stmt, Assign) and stmt.target.root is REQUIRED]
    loop = replace(loop, body=transform(loop.body, lambda s: [] if isinstance(s, Assign) and s in stated else [s]))
    tests = [If(at, test, ()) for at, test in (*source.required, *((s.at, s.value) for s in stated)) if test != TRUE]
    sizes = [
        If(each.at, bound, ())
        for each in mentioned(loop.body)
        for dim in (each.dims if each.has("scratch") else ())
        for bound in (dim.lower, dim.upper)
        if bound
    ]
    changing = written([loop])
    (captured, *rest), captures = capture((loop, *tests, *sizes), changing)
    assert isinstance(captured, Do)
    changing = written([captured])
    required = [stmt for stmt in rest[: len(tests)] if isinstance(stmt, If)]
    for stmt in required:
        if not is_safe(stmt.test) or any(each.has("scratch") or each in changing for each in variables(stmt.test)):
            if names := {path_name(each.path) for each in loads(stmt.test)} & dict(source.entry.when).keys():
                cause = f"`{min(names)}` is named in `when=`, but its value is not settled when the loop starts."
                raise UnsafeKernelError(cause, stmt.at, "Name only switches that the loop never writes.")
            cause = "this assignment may reallocate its target, which all iterations share."
            raise UnsafeKernelError(cause, stmt.at, "Assign to a section, such as `a(:)`.")
    bounds = {old.test: new.test for old, new in zip(sizes, rest[len(tests) :], strict=True) if isinstance(new, If)}
    return _with_bounds(captured, bounds), [stmt.test for stmt in required], captures


def _with_bounds(loop: Do, bounds: dict[Expr, Expr]) -> Do:
    """Give automatic arrays the bounds that `capture` made of theirs."""
    automatic = (each for each in mentioned(loop.body) if each.has("scratch") and constant_size(each) is None)
    resized = {each: with_bounds(each, lambda bound: bounds[bound]) for each in automatic}
    return replace(loop, body=substitute(loop.body, resized))


def _check_automatic_arrays(loop: Do) -> None:
    changing = written([loop])
    for each in mentioned(loop.body):
        bounds = (
            [bound for dim in each.dims for bound in (dim.lower, dim.upper) if bound] if each.has("scratch") else []
        )
        if any(used in changing or used.has("scratch") for used in variables(*bounds)) or not all(map(is_safe, bounds)):
            cause = f"the size of the temporary array `{each.name}` may differ between iterations."
            raise UnsafeKernelError(cause, each.at, "Give it a constant size, or write the array statement as a loop.")
