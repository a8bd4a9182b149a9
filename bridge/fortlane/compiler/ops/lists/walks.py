"""Recognise a loop that steps a pointer along a list, and restate it in terms of copies of the nodes' members."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from fortlane.compiler.ir import (
    Assign,
    Attr,
    Block,
    Body,
    Dim,
    Do,
    Exit,
    Expr,
    Opaque,
    Path,
    PointerAssign,
    Rebinding,
    Ref,
    Stmt,
    Variable,
    path_name,
    ref,
)
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.walk import (
    bodies,
    escapes,
    find_all,
    passed_by_address,
    references,
    replaced,
    rewrite_all,
    statements,
)
from fortlane.compiler.ops.lists.aliases import checked_against_nodes
from fortlane.compiler.ops.lists.notes import Note, check_unseen, with_notes_flagged
from fortlane.compiler.scalarise.inline.environment import Bound, Environment, Unbound
from fortlane.errors import Location, UnsafeKernelError, cannot_analyse

_IN_AN_ARRAY = "Keep the elements in an array, or list the routine as a ROUTINE."


@dataclass
class ListWalk:
    """A loop whose trips each end with `cursor => cursor%link`, perhaps by way of a second pointer."""

    cursor: Variable
    link: Variable
    ahead: Variable | None  # the second pointer, which holds the next node
    body: Body  # without those statements, and with flags for the notes
    notes: list[Note]
    copies: dict[Path, Variable] = field(default_factory=dict)  # by the components that lead to each member
    written: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._nodes = Variable(self.cursor.name, self.cursor.type, (Dim(),), attributes=frozenset({Attr.LISTED}))

    @property
    def arrays(self) -> list[Variable]:
        """The arrays that the call site holds for the op."""
        return [*self.copies.values(), *(note.taken for note in self.notes)]

    def names(self, index: Variable, at: Location) -> Environment:
        """Return what the pointers stand for in the trip with this index."""
        names: dict[Variable, Bound | Unbound] = {self.cursor: ref(self._nodes, ref(index))}
        if self.ahead:
            cause = f"`{self.ahead.name}` points to another node of a linked list than this iteration's own."
            names[self.ahead] = Unbound(UnsafeKernelError(cause, at, _IN_AN_ARRAY))
        return names

    def on_copies(self, loop: Do) -> Do:
        """Return an inlined loop in which each member of a node is an element of an array of its own."""
        check_unseen(self.notes, loop.body)
        by_address = passed_by_address(loop.body)
        targets = (stmt.target for stmt in find_all(loop.body, Assign))
        self.written = {target.path[1:] for target in targets if target.root is self._nodes}

        def copied(expr: Expr) -> Expr:
            if not isinstance(expr, Ref) or expr.root is not self._nodes:
                return expr
            path, name = expr.path[1:], path_name(expr.path)
            rank = sum(len(variable.dims) for variable in expr.path)
            is_hidden = any(member.has(Attr.PRIVATE) for member in path)
            if is_hidden or expr.path in by_address or len(expr.indices) != rank or expr.type.derived or rank > 7:
                raise cannot_analyse(f"this use of `{name}`, which lies in a linked list", loop.at, _IN_AN_ARRAY)
            marks = frozenset({Attr.ALLOCATABLE, Attr.LISTED})
            copy = Variable(name, expr.type, (Dim(),) * rank, attributes=marks, at=self.cursor.at)
            return ref(self.copies.setdefault(path, copy), *expr.indices)

        return replace(loop, body=checked_against_nodes(rewrite_all(loop.body, copied), self.cursor, loop.at))


def list_walk(loop: Do, shared: Collection[Variable]) -> ListWalk | None:
    """Return the walk that a loop makes, if it makes one. `shared` holds the variables of the routine's host."""
    # A loop with `cycle` has one block as its body, and steps the pointer before each jump too.
    block = loop.body[0] if len(loop.body) == 1 and isinstance(loop.body[0], Block) else None
    body = block.body if block else loop.body
    last = body[-1] if body else None
    if not isinstance(last, PointerAssign) or not last.target or integer(loop.step) != 1 or escapes(loop.body):
        return None
    cursor, reading = last.objects[0].root, last
    ahead = last.target.root if len(last.target.parts) == 1 else None
    if ahead:
        reading = next(
            (stmt for stmt in body if isinstance(stmt, PointerAssign) and stmt.objects == (ref(ahead),)), last
        )
    pointers, path = [cursor, *([ahead] if ahead else [])], reading.target.path if reading.target else ()
    if len(path) != 2 or path[0] is not cursor or not _is_link(path[1], cursor) or last.objects != (ref(cursor),):
        return None
    if any(found.root in pointers for found in references(loop)):
        return None  # its bounds are about the first node
    if not all(_is_own_pointer(pointer, cursor) and pointer not in shared for pointer in pointers):
        return None
    steps: list[Stmt] = [reading, last]
    for inner in (nested for stmt in statements(body) for nested in bodies(stmt)) if block else ():
        for before, jump in zip((None, *inner), inner, strict=False):
            if isinstance(jump, Exit) and block and jump.label is block.label:
                if not isinstance(before, PointerAssign) or (before.objects, before.target) != (
                    last.objects,
                    last.target,
                ):
                    return None
                steps.append(before)
    if ahead and escapes(body[: body.index(reading)]):
        return None
    rest = replaced(loop.body, dict.fromkeys(steps, ()))
    if any(_may_repoint(stmt, pointers) for stmt in statements(rest)) or (block and isinstance(body[-2], Exit)):
        return None
    return ListWalk(cursor, path[1], ahead, *with_notes_flagged(rest, loop.index, cursor, path[1], ahead))


def _is_link(member: Variable, cursor: Variable) -> bool:
    return member.has(Attr.POINTER) and not member.dims and member.type == cursor.type and not member.has(Attr.PRIVATE)


def _is_own_pointer(pointer: Variable, cursor: Variable) -> bool:
    is_node = pointer.type == cursor.type and not pointer.type.polymorphic and not pointer.dims
    return is_node and pointer.storage == "local" and pointer.has(Attr.POINTER) and not pointer.has(Attr.VOLATILE)


def _may_repoint(stmt: Stmt, pointers: Collection[Variable]) -> bool:
    if isinstance(stmt, Opaque):
        return stmt.may_jump or any(pointer in pointers for pointer in stmt.may_reassociate)
    return isinstance(stmt, Rebinding) and any(found.root in pointers and not found.parts[1:] for found in stmt.objects)
