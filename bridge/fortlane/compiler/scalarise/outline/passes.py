"""The scalar passes that pipeline.py lists. Each takes a Kernel and returns the next, or refuses the loop."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from fortlane.compiler.analysis.accumulation import with_comparisons_merged
from fortlane.compiler.analysis.dependence import FIRST, LAST, STEP
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.roles import Role, Roles, classify
from fortlane.compiler.analysis.speculation import is_invariant
from fortlane.compiler.gfortran_rules.hidden_constants import with_powers_multiplied
from fortlane.compiler.ir import (
    INTEGER,
    TRUE,
    Apply,
    Body,
    Const,
    Declare,
    Do,
    Expr,
    If,
    Ref,
    Require,
    SideExit,
    Stmt,
    path_name,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import convert, negation
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import (
    expressions,
    find_all,
    loads,
    references,
    replaced,
    statements,
    subexpressions,
    variables,
    with_copies,
    written,
)
from fortlane.compiler.obstacles import first_only
from fortlane.compiler.scalarise.builder import Builder
from fortlane.compiler.scalarise.complex_parts import with_parts_unread
from fortlane.compiler.scalarise.copies import with_stores_forwarded
from fortlane.compiler.scalarise.forwarding import with_sums_joined
from fortlane.compiler.scalarise.outline.capacities import with_all_declared, with_capacities
from fortlane.compiler.scalarise.outline.capture import capture
from fortlane.compiler.scalarise.outline.exits.passes import number_exits
from fortlane.compiler.scalarise.outline.exits.paths import closed, unavoidable_exit
from fortlane.compiler.scalarise.outline.exits.resuming import resumable
from fortlane.compiler.scalarise.outline.exits.switches import without_cold_dependences
from fortlane.compiler.scalarise.outline.extremes import with_jumps_nested, with_own_temporaries
from fortlane.compiler.scalarise.outline.inductions import with_inner_inductions, with_outer_inductions
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.compiler.scalarise.outline.scatters import Log, defer_appends, plan_scatters, with_accumulations
from fortlane.compiler.scalarise.outline.sizes import with_invariant_bounds
from fortlane.compiler.scalarise.outline.work_arrays import with_own_work_arrays
from fortlane.compiler.scalarise.scalar_replacement import simplify_and_split
from fortlane.errors import UnsafeKernelError

MAX_LOCAL = 4096  # a larger private array gets its copies from the run time, not from the stack
_REALLOCATES = (
    "this assignment may allocate its target, or give it another shape.",
    "Assign to a section, such as `a(:)`, or to an associate name.",
)


def simplify_loop(kernel: Kernel) -> Kernel:
    """Propagate constants, unroll short loops, and split scratch structures into scalars."""
    return kernel.with_body(with_parts_unread(simplify_and_split(kernel.loop.body, kernel.source.nest)))


def merge_comparisons(kernel: Kernel) -> Kernel:
    """Turn `if (x > top) top = x` into one statement, so that it is recognised as a maximum."""
    loop = with_own_temporaries(with_jumps_nested(kernel.loop), kernel.is_kept)
    return kernel.with_body(with_comparisons_merged(loop.body))


def join_sums(kernel: Kernel) -> Kernel:
    """Join `t = rho(i) + w` and `rho(i) = t`, so that they are recognised as a sum."""
    return replace(kernel, loop=with_sums_joined(kernel.loop, kernel.is_kept))


def forward_stores(kernel: Kernel) -> Kernel:
    """Let a read of a list's new entry take the value that was stored, so that it does not depend on the counter."""
    return replace(kernel, loop=with_stores_forwarded(kernel.loop))


def capture_components(kernel: Kernel) -> Kernel:
    """Make a plain variable of each component that all iterations share."""
    body, captures = capture((kernel.loop, *kernel.preconditions), written([kernel.loop]))
    loop = body[0]
    assert isinstance(loop, Do)
    preconditions = tuple(stmt for stmt in body if isinstance(stmt, Require))
    return replace(kernel, loop=loop, preconditions=preconditions, captures=captures)


def hoist_bounds(kernel: Kernel) -> Kernel:
    """State the bounds of scratch arrays in terms of values that no iteration changes, where that is possible."""
    return replace(kernel, loop=with_capacities(with_invariant_bounds(with_all_declared(kernel.loop))))


def hoist_preconditions(kernel: Kernel) -> Kernel:
    """Take the preconditions out of the body. Refuse one that cannot be tested before the loop."""
    kernel = _with_late_tests(kernel)
    if stated := find_all(kernel.loop.body, Require):
        kernel = kernel.with_body(without_dead_code(replaced(kernel.loop.body, dict.fromkeys(stated, ()))))
    preconditions = (*kernel.preconditions, *(stmt for stmt in stated if not _is_certain(stmt.test)))
    changing = written([kernel.loop])
    for required in (stmt for stmt in preconditions if not is_invariant(stmt.test, changing)):
        if names := {path_name(load.path) for load in loads(required.test)} & dict(kernel.source.entry.when).keys():
            cause = f"`{min(names)}` is named in `when=`, but its value is not settled when the loop starts."
            raise UnsafeKernelError(cause, required.at, "Name only switches that the loop never writes.")
        cause, remedy = required.refusal or _REALLOCATES
        raise UnsafeKernelError(cause, required.at, remedy)
    return replace(kernel, preconditions=preconditions)


def _with_late_tests(kernel: Kernel) -> Kernel:
    """Make a side exit of a branch's precondition, if it varies or says that an array which grows keeps its size."""
    body, changing, tests = kernel.loop.body, written([kernel.loop]), dict[Stmt, Body]()
    for required in (stmt for stmt in find_all(body, Require) if not _is_certain(stmt.test)):
        sides = [{found.root for found in references(side)} for side in expressions(required.test)]
        grows = not required.refusal and len(sides) == 2 and bool(sides[0] & sides[1])
        cause, remedy = required.refusal or _REALLOCATES
        side_exit = SideExit(required.at, None, False, UnsafeKernelError(cause, required.at, remedy))
        is_late = grows or not is_invariant(required.test, changing)
        if is_late and not unavoidable_exit(closed(replaced(body, {required: (side_exit,)}))):
            tests[required] = (side_exit if grows else If(required.at, negation(required.test), (side_exit,)),)
    return resumable(kernel.with_body(closed(replaced(body, tests)))) if tests else kernel


def _is_certain(test: Expr) -> bool:
    return test == TRUE or (isinstance(test, Apply) and test.name == "==" and test.args[0] == test.args[1])


def check_types(kernel: Kernel) -> Kernel:
    """Refuse the types that generated code cannot declare."""
    for stmt in statements([kernel.loop]):
        for expr in subexpressions(stmt):
            if expr.type.base == "character" and expr.type.kind != 1:
                what = f"{{}}, which is a string of kind {expr.type.kind},"
            elif isinstance(expr, Ref) and expr.type.base in ("any", "procedure"):
                what = "{}, which is a procedure or may have any type,"
            elif isinstance(expr, Ref) and expr.root.is_scratch and isinstance(expr.type.length, str | Ref | Apply):
                what = "a temporary string whose length is not a constant"
            else:
                continue
            name = f"`{path_name(expr.path)}`" if isinstance(expr, Ref) else "a value"
            raise Builder(stmt.at).refuse(what.format(name))
    return kernel


def substitute_inductions(kernel: Kernel) -> Kernel:
    """Work out from the index each counter that every trip steps alike, as in `at = at + 1`."""

    def within(loop: Do) -> Kernel:
        body = with_inner_inductions(loop, kernel.is_nested)
        is_same = len(statements(body)) == len(statements(kernel.loop.body))
        return kernel if is_same else kernel.with_body(simplify_and_split(body, kernel.source.nest))

    loop, starts = with_outer_inductions(kernel.loop)
    substituted = replace(within(loop), starts=starts) if starts else within(loop)
    # What such a counter indexes may also be safe as a list. That is better if a switch may keep the counter still.
    is_switched = not written(find_all(kernel.loop.body, If)).isdisjoint(variables(*starts.values()))
    if starts and (is_switched or not _is_accepted(substituted)) and _is_accepted(listed := within(kernel.loop)):
        return listed
    return substituted


def replace_work_arrays(kernel: Kernel) -> Kernel:
    """Give each iteration scratch in place of a work array of unknown size."""
    if kernel.has_exits:  # the iteration that ends the loop may then not be known
        return kernel
    loop, starts = with_own_work_arrays(kernel.loop)
    return replace(kernel, loop=loop, starts={**kernel.starts, **starts})


def _is_accepted(kernel: Kernel) -> bool:
    with first_only(), suppress(UnsafeKernelError):
        return bool(classify(kernel.loop, kernel.source.entry))
    return False


def find_roles(kernel: Kernel) -> Kernel:
    """Give every variable a role, which proves the iterations independent, or refuse the loop."""
    source = kernel.source

    def roles_in(loop: Do) -> Roles:
        try:
            return classify(loop, source.entry)
        except UnsafeKernelError as error:
            raise source.explained(error) from None

    try:
        with first_only():
            roles = roles_in(kernel.loop)
    except UnsafeKernelError as error:
        loop = without_cold_dependences(kernel.loop, error, roles_in)
        kernel = number_exits(resumable(replace(kernel, loop=loop)))
        roles = roles_in(kernel.loop)
    for element in (load for required in kernel.preconditions for load in loads(required.test)):
        roles.of.setdefault(element.path, Role("uniform"))  # so that nothing written may overlap it
    return replace(kernel, roles=roles)


def log_appends(kernel: Kernel) -> Kernel:
    """Defer each statement that depends on a counter, so that it runs later in the serial order."""
    log = Log()
    return replace(kernel, loop=defer_appends(kernel.loop, kernel.roles, log), log=log)


def mark_accumulations(kernel: Kernel) -> Kernel:
    """Make an Accumulate of each update of a shared sum, extreme or flag."""
    scatters = plan_scatters(kernel.loop, kernel.roles)
    return replace(kernel.with_body(with_accumulations(kernel.loop.body, scatters)), scatters=scatters)


def privatise_variables(kernel: Kernel) -> Kernel:
    """Make scratch of the index and of small private variables. Each thread gets a copy of the other private ones."""
    loop, roles = kernel.loop, kernel.roles
    local, copies = {}, {}
    for root in dict.fromkeys(path[0] for path in roles.having("private")):
        own = [role for path, role in roles.of.items() if path[0] is root]
        is_kept, size = kernel.is_kept(kernel.captures.origin(root)), constant_size(root)
        is_kept = is_kept or (kernel.source.is_repeated and any(role.outlasts_run for role in own))
        is_scratch = not is_kept and all(role.kind == "private" for role in own)
        if is_scratch and size is not None and size <= MAX_LOCAL and not any(role.inherits for role in own):
            local[root] = scratch(root.name, root.type, root.dims, root.at)
        elif root.type.derived and not is_scratch:
            cause = f"`{root.name}` is an array of structures that is partly scratch of one iteration, and partly not."
            raise UnsafeKernelError(cause, root.at, "Use a variable of its own for the scratch.")
        else:
            copies[root] = is_kept
    index = scratch(loop.index.name, loop.index.type)
    body = (Declare(loop.at, tuple(local.values())), *with_copies(loop.body, {loop.index: index, **local}))
    body = simplify_and_split(body, kernel.source.nest) if local else body
    step = loop.step if isinstance(loop.step, Const) else convert(ref(STEP), index.type)
    chunk = Do(loop.at, index, convert(ref(FIRST), index.type), convert(ref(LAST), index.type), step, body)
    stamps = {copy: replace(copy, name=f"{copy.name}_stamp", type=INTEGER) for copy in copies if copies[copy]}
    return replace(kernel, loop=chunk, copies=copies, stamps=stamps)


def multiply_powers(kernel: Kernel) -> Kernel:
    """Write out each integer power whose base the optimiser might find to be a constant."""
    return kernel.with_body(with_powers_multiplied(kernel.loop.body))
