"""What else may reach the nodes of a list, while the op works on copies of their members."""

from __future__ import annotations

from fortlane.compiler.analysis.effects import written_dummies
from fortlane.compiler.frontend.resolve.allocations import without_bounds
from fortlane.compiler.ir import (
    OFFSET,
    Apply,
    Assign,
    Attr,
    Body,
    Const,
    Deallocate,
    Expr,
    Invoke,
    Opaque,
    Procedure,
    Rebinding,
    Ref,
    Require,
    Stmt,
    Type,
    Variable,
    path_name,
)
from fortlane.compiler.ir.entities import types_within
from fortlane.compiler.ir.expressions import declared_path
from fortlane.compiler.ir.fold import apply
from fortlane.compiler.ir.shapes import sizeof
from fortlane.compiler.ir.walk import designated, references, statements, subexpressions
from fortlane.compiler.scalarise.inline.externals import is_abort
from fortlane.errors import Location, UnsafeKernelError, UnsupportedError


def may_lie_in_node(found: Ref, node: Type) -> bool:
    """Return whether a designator may name a node of a list, or a part of one, as far as its types tell."""
    path = declared_path(found.path)
    if not any(variable.has(Attr.POINTER, Attr.TARGET) for variable in path):
        return False
    if any(variable.type.derived and node.derived in variable.type.derived.lineage for variable in path):
        return True
    last = next((variable for variable in reversed(path) if variable.is_indirect), path[0])
    is_borrowed = last.has(Attr.POINTER) or (last.storage == "dummy" and not last.is_indirect)
    members = (member for inner in types_within(node.derived) for member in inner.components if not member.is_indirect)
    parents = (Type("derived", derived=parent) for parent in types_within(node.derived))
    inside = {(of.base, of.kind, of.derived) for of in (*(member.type for member in members), *parents)}
    return is_borrowed and (last.type.base, last.type.kind, last.type.derived) in inside


def checked_against_nodes(body: Body, cursor: Variable, at: Location) -> Body:
    """Return an inlined body with the preconditions under which it reaches the nodes only through their copies.

    A contiguous array that is larger than a node cannot overlap one, since each has its link between its members.
    """
    tests: dict[Expr, None] = {}
    for stmt in statements(body):
        for found in (found for found in references(stmt) if may_lie_in_node(found, cursor.type)):
            whole, size = without_bounds(found), sizeof(cursor.type)
            if (
                size is None
                or whole.indices
                or not found.path[-1].dims
                or any(v.type == cursor.type for v in found.path)
            ):
                cause = f"`{path_name(found.path)}` may lie in a node of the linked list that `{cursor.name}` walks."
                raise UnsafeKernelError(cause, stmt.at, "Copy it to a variable that is no pointer, before the loop.")
            tests[apply(">", Apply("size", (whole, None), OFFSET), Const(size // (sizeof(found.type) or 1)))] = None
    return (*(Require(at, test) for test in tests), *body)


class Changes:
    """Tells which source statements may change a link of a list, or any node but the one at the cursor."""

    def __init__(self, cursor: Variable, link: Variable) -> None:
        self._cursor, self._link = cursor, link
        self._callees: dict[Procedure, bool] = {}
        self._dummies: set[Variable] = set()  # of those callees

    def may_spoil(self, stmt: Stmt) -> bool:
        """Return whether the copies of later nodes may be out of date after a statement, apart from its bodies."""
        if isinstance(stmt, Opaque):
            return not (stmt.is_flush or stmt.is_entry)
        if isinstance(stmt, Assign) and (self._is_elsewhere(stmt.target) or self._holds_link(stmt.target.type)):
            return True
        if isinstance(stmt, Rebinding) and any(self._may_relink(stmt, found) for found in stmt.objects):
            return True
        return any(self._call_may_spoil(part) for part in subexpressions(stmt) if isinstance(part, Invoke))

    def _holds_link(self, of: Type) -> bool:
        return any(inner is self._link.type.derived for inner in types_within(of.derived))

    def _is_elsewhere(self, found: Ref) -> bool:
        """Return whether a designator may be another node. What a dummy stands for is judged at the call."""
        root, *members = declared_path(found.path)
        is_judged = root is self._cursor or root in self._dummies
        return may_lie_in_node(found, self._link.type) and (not is_judged or any(m.has(Attr.POINTER) for m in members))

    def _may_relink(self, stmt: Rebinding, found: Ref) -> bool:
        last = found.path[-1]
        is_freed = isinstance(stmt, Deallocate) and bool(last.type.derived)
        return is_freed or last is self._link or (last.storage == "dummy" and last.has(Attr.POINTER))

    def _call_may_spoil(self, call: Invoke) -> bool:
        callee = call.procedure
        if not isinstance(callee, Procedure) or callee.resolve_body is None:
            return not (isinstance(callee, Procedure) and is_abort(callee))
        try:
            pairs = zip(callee.signature.dummies, call.args, strict=False)
            changed = [designated(actual) for dummy, actual in pairs if dummy in written_dummies(callee)]
            if callee not in self._callees:
                self._callees[callee] = True  # if it is recursive
                self._dummies.update(callee.signature.dummies)
                self._callees[callee] = any(map(self.may_spoil, statements(callee.body or ())))
        except UnsupportedError:
            return True
        return self._callees[callee] or any(whole and self._is_elsewhere(whole) for whole in changed)
