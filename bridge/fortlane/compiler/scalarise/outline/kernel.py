"""One parallel loop, from its inlined body to the routines that the back ends run."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from fortlane.compiler.analysis.accumulation import with_comparisons_merged
from fortlane.compiler.analysis.dependence import FIRST, LAST, STEP
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.roles import Role, Roles, classify
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.gfortran_rules.hidden_constants import with_powers_multiplied
from fortlane.compiler.ir import (
    INTEGER,
    TRUE,
    Apply,
    Assign,
    Body,
    Const,
    Declare,
    Do,
    Expr,
    If,
    Path,
    Ref,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import constant_size, convert, path_name
from fortlane.compiler.ir.walk import (
    loads,
    mentioned,
    replaced,
    statements,
    subexpressions,
    substitute,
    variables,
    written,
)
from fortlane.compiler.scalarise.builder import REQUIRED, Builder
from fortlane.compiler.scalarise.forwarding import with_sums_joined
from fortlane.compiler.scalarise.outline.capture import Captures, capture
from fortlane.compiler.scalarise.outline.scatters import Log, Scatter, defer_appends, plan_scatters, with_strategies
from fortlane.compiler.scalarise.outline.sizes import with_invariant_bounds
from fortlane.compiler.scalarise.scalar_replacement import split_scratch
from fortlane.compiler.scalarise.simplify import simplify
from fortlane.errors import Location, UnsafeKernelError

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
    _check_types(loop)
    roles = classify(loop, source.entry)
    for reference in (element for test in required for element in loads(test)):
        roles.of.setdefault(reference.path, Role("uniform"))  # so that nothing written may overlap it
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
    fresh = Declare(loop.at, tuple(variable for variable in local.values() if variable is not index))
    body = (fresh, *substitute(loop.body, local))
    body = tidied(body, source.nest) if fresh.variables else body
    step = loop.step if isinstance(loop.step, Const) else convert(ref(STEP), index.type)
    chunk = Do(loop.at, index, convert(ref(FIRST), index.type), convert(ref(LAST), index.type), step, body)
    stamps = {
        variable: replace(variable, name=f"{variable.name}_stamp", type=INTEGER)
        for variable, kept in copies.items()
        if kept
    }
    chunk = replace(chunk, body=with_powers_multiplied(chunk.body))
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
    (captured, *switches), captures = capture(
        (loop, *(If(at, test, ()) for at, test in source.required)), written([loop])
    )
    assert isinstance(captured, Do)
    loop = with_invariant_bounds(captured)
    stated = [stmt for stmt in statements(loop.body) if isinstance(stmt, Assign) and stmt.target.root is REQUIRED]
    loop = replace(
        loop, body=without_dead_code(replaced(loop.body, dict.fromkeys(stated, ()))) if stated else loop.body
    )
    tests = [(stmt.at, stmt.test) for stmt in switches if isinstance(stmt, If)]
    tests += [(stmt.at, stmt.value) for stmt in stated if not _is_certain(stmt.value)]
    changing = written([loop])
    for at, test in tests:
        if not is_safe(test) or any(variable.is_scratch or variable in changing for variable in variables(test)):
            if names := {path_name(load.path) for load in loads(test)} & dict(source.entry.when).keys():
                cause = f"`{min(names)}` is named in `when=`, but its value is not settled when the loop starts."
                raise UnsafeKernelError(cause, at, "Name only switches that the loop never writes.")
            cause = "this assignment may allocate its target, or give it another shape."
            raise UnsafeKernelError(cause, at, "Assign to a section, such as `a(:)`, or to an associate name.")
    return loop, [test for _, test in tests], captures


def _is_certain(test: Expr) -> bool:
    return test == TRUE or (isinstance(test, Apply) and test.name == "==" and test.args[0] == test.args[1])


def _check_types(loop: Do) -> None:
    """Refuse the types that generated code cannot declare."""
    for stmt in statements([loop]):
        for expr in subexpressions(stmt):
            name = f"`{path_name(expr.path)}`" if isinstance(expr, Ref) else "a value"
            if expr.type.base == "character" and expr.type.kind != 1:
                what = f"{name}, which is a string of kind {expr.type.kind},"
            elif isinstance(expr, Ref) and expr.type.base in ("any", "procedure"):
                what = f"{name}, which is a procedure or may have any type,"
            elif isinstance(expr, Ref) and expr.root.is_scratch and isinstance(expr.type.length, str | Ref | Apply):
                what = "a temporary string whose length is not a constant"
            else:
                continue
            raise Builder(stmt.at).refuse(what)
