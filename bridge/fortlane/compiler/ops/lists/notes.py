"""Branches that only note the node at the cursor in another list. The call site runs them after the op, in order.

As side exits they would end a wave each, and a few particles leave a domain in every thousand.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from fortlane.compiler.analysis.effects import named_in
from fortlane.compiler.fortran_text.expressions import expression
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
    TRUE,
    Allocate,
    Assign,
    Attr,
    Block,
    Body,
    Dim,
    If,
    Nullify,
    PointerAssign,
    Rebinding,
    Ref,
    Stmt,
    Variable,
    ref,
)
from fortlane.compiler.ir.walk import bodies, declared, references, replaced, statements
from fortlane.compiler.ops.lists.aliases import Changes
from fortlane.errors import UnsafeKernelError


@dataclass(frozen=True)
class Note:
    """One such branch, and the array that says which iterations have taken it."""

    steps: tuple[Allocate | Nullify | PointerAssign, ...]
    taken: Variable

    @property
    def lines(self) -> list[str]:
        return [_text(step) for step in self.steps]


def _text(step: Allocate | Nullify | PointerAssign) -> str:
    objects = ", ".join(map(expression, step.objects))
    if isinstance(step, PointerAssign) and step.target:
        return f"{objects} => {expression(step.target)}"
    return f"{'allocate' if isinstance(step, Allocate) else 'nullify'} ({objects})"


def with_notes_flagged(
    body: Body, index: Variable, cursor: Variable, link: Variable, ahead: Variable | None
) -> tuple[Body, list[Note]]:
    """Return a body in which each such branch only sets its flag, and those branches in the order of the text."""
    changes, own, notes = Changes(cursor, link), declared(body), list[Note]()
    for branch in _branches(body):
        steps = tuple(step for step in branch if isinstance(step, Allocate | Nullify | PointerAssign))
        is_plain = all(
            _is_plain(found, step, cursor) and found.root not in own for step in steps for found in references(step)
        )
        if branch and len(steps) == len(branch) and is_plain and not any(map(changes.may_spoil, steps)):
            taken = Variable("taken", LOGICAL, (Dim(),), attributes=frozenset({Attr.ALLOCATABLE, Attr.LISTED}))
            notes.append(Note(steps, taken))
    flagged: dict[Stmt, Body] = {step: () for note in notes for step in note.steps}
    pointers = {variable for step in flagged for variable in named_in(step)} - {cursor}
    if ahead in pointers or any(pointers.intersection(named_in(s)) for s in statements(body) if s not in flagged):
        return body, []
    flagged |= {note.steps[0]: (Assign(note.steps[0].at, ref(note.taken, ref(index)), TRUE),) for note in notes}
    cleared = (Assign(note.steps[0].at, ref(note.taken, ref(index)), FALSE) for note in notes)
    return (*cleared, *replaced(body, flagged)), notes


def _branches(body: Body) -> Iterator[Body]:
    """Yield the branches that an iteration takes at most once."""
    for stmt in body:
        for inner in bodies(stmt) if isinstance(stmt, If | Block) else ():
            yield from [inner] if isinstance(stmt, If) else []
            yield from _branches(inner)


def _is_plain(found: Ref, step: Rebinding, cursor: Variable) -> bool:
    """Return whether a designator is a pointer that means the same after the op, and has its own name at the site."""
    if found.root is cursor:
        return found == ref(cursor) and found not in step.objects
    is_named = found.root.storage == "local" and not found.root.has(Attr.ASSOCIATE_NAME)
    is_pointer = found.path[-1].has(Attr.POINTER) and found.type.base != "procedure"
    return is_named and is_pointer and not any(part.subscripts for part in found.parts)


def check_unseen(notes: list[Note], body: Body) -> None:
    """Refuse an inlined body that uses a pointer which one of these branches changes."""
    changed = {found.path[-1] for note in notes for step in note.steps for found in step.objects}
    for stmt in statements(body) if changed else ():
        for found in references(stmt):
            if seen := next((pointer for pointer in changed if pointer in found.path), None):
                cause = f"`{seen.name}` is used here, and an earlier iteration may have pointed it elsewhere."
                raise UnsafeKernelError(cause, stmt.at, "List the routine as a ROUTINE.")
