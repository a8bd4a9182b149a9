"""What the original needs when it takes over an iteration, and what the loop may assume when it resumes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.dependence import FIRST, LAST, STEP
from fortlane.compiler.analysis.roles import is_promised
from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
    Assign,
    Attr,
    Body,
    Const,
    Do,
    Exit,
    If,
    Output,
    Part,
    Path,
    Ref,
    Require,
    SideExit,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ZERO, apply, convert
from fortlane.compiler.ir.walk import find_all, statements, target_of, transform, variables
from fortlane.compiler.scalarise.outline.kernel import Kernel


def resumable(kernel: Kernel) -> Kernel:
    """Keep the values that a side exit may read, and assume nothing of the variables that gave the loop's bounds."""
    loop, source = kernel.loop, kernel.source
    if kernel.has_exits or not find_all(loop.body, SideExit):
        return kernel
    inherited = _inherited(source.loop, source.entry.private)
    first = loop.first if isinstance(loop.first, Const) else convert(ref(FIRST), loop.index.type)
    loop = replace(loop, first=first, last=convert(ref(LAST), loop.index.type))
    step = (
        () if isinstance(loop.step, Const) else (Require(loop.at, apply("==", convert(loop.step, OFFSET), ref(STEP))),)
    )
    return replace(kernel, inherited=inherited, loop=loop, preconditions=(*kernel.preconditions, *step), has_exits=True)


def _inherited(loop: Do, private: tuple[str, ...]) -> set[Variable]:
    """Return the variables that an iteration may read before it has set them, on any path of the original."""
    paths: dict[Variable, set[Path]] = defaultdict(set)
    for target in filter(None, map(target_of, statements(loop.body))):
        if not (target.root.is_scratch or target.root.has(Attr.CACHED)) and not is_promised(target.path, private):
            paths[target.root].add(target.path)
    if any(stmt.mentions is None for stmt in find_all(loop.body, SideExit)):
        return set(paths)

    # A routine that was never inlined may turn any switch in a module.
    steering = variables(*(stmt.test for stmt in find_all(loop.body, If)))
    switches = {variable for variable in steering if variable.storage in ("module", "common") and variable not in paths}

    def stand_in(stmt: Stmt) -> Body:
        """Read any element of all that the cold code names, change the scalars that it may, and go wherever it may."""
        if not isinstance(stmt, SideExit):
            return (stmt,)
        at, unknown = stmt.at, ref(scratch("unknown", INTEGER))
        named = (path for root in stmt.mentions or () if root in paths for path in paths[root])
        items = tuple(Ref(tuple(Part(part, (unknown,) * len(part.dims)) for part in path)) for path in named)
        jumps = (If(at, apply("==", unknown, Const(n)), (Exit(at, label),)) for n, label in enumerate(stmt.jumps))
        changed = switches | stmt.changes
        is_unknown = apply("<", unknown, ZERO)
        return (
            Assign(at, unknown, apply("*", unknown, apply("max", unknown, ZERO))),
            Output(at, None, None, items),
            *(If(at, is_unknown, (Assign(at, ref(scalar), unknown),)) for scalar in changed if not scalar.dims),
            *jumps,
        )

    found = Accesses(transform(loop.body, stand_in), paths, loop.index).by_path
    return {path[0] for path, accesses in found.items() if any(access.is_exposed for access in accesses)}
