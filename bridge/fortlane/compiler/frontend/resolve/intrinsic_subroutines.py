"""The intrinsic subroutines that become assignments, so that no pass has to know of them."""

from __future__ import annotations

from fortlane.compiler.frontend.read.syntax import Designator
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.references import line_up
from fortlane.compiler.ir import Apply, Assign, Const, Expr, ProcedureName, Ref
from fortlane.compiler.ir.fold import fold_node
from fortlane.compiler.ir.walk import has_calls


def lower_intrinsic_subroutine(lower: Lowering, callee: Designator) -> Assign | None:
    """Return the assignment that a call of the intrinsic `mvbits` makes, or None if the call stays a call."""
    scope, (step, *components) = lower.scope, callee.steps
    if components or step.name != "mvbits":
        return None
    if scope.lookup(step.name) or step.name in scope.program.externals or scope.prebuilt_source(step.name):
        return None  # the name may be that of the user's own procedure
    nodes = step.arguments or ()
    actuals = line_up(
        ("from", "frompos", "len", "to", "topos"), [(node.keyword, lower.tree(node.value)) for node in nodes]
    )
    # The assignment repeats some arguments, so none may call a function.
    match [arg for arg in actuals or () if arg and not isinstance(arg, ProcedureName) and not has_calls(arg)]:
        case [source, source_place, length, Ref() as target, target_place] if source.type == target.type:
            return Assign(lower.at, target, _moved_bits(source, source_place, length, target, target_place))
    if any(node.keyword for node in nodes):  # a call with no interface would lose them
        raise lower.unsupported("this use of `mvbits`")
    return None


def _moved_bits(source: Expr, source_place: Expr, length: Expr, target: Ref, target_place: Expr) -> Expr:
    """Return the target's new value. It avoids `ibits`, which gfortran 12 gets wrong for a whole word."""

    def bits(name: str, *args: Expr) -> Expr:
        return fold_node(Apply(name, args, target.type, max(arg.rank for arg in args)))

    mask = bits("not", bits("shiftl", Const(-1, target.type), length))
    field = bits("iand", bits("shiftr", source, source_place), mask)
    kept = bits("iand", target, bits("not", bits("shiftl", mask, target_place)))
    return bits("ior", kept, bits("shiftl", field, target_place))
