"""While a loop is inlined, code that cannot be compiled becomes a side exit if an iteration may avoid it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fortlane.compiler.analysis.effects import may_change, may_reallocate, named_in
from fortlane.compiler.analysis.roles import always_stops
from fortlane.compiler.ir import Body, Do, Label, Opaque, Rebinding, SideExit, Stmt, Variable, ref
from fortlane.compiler.ir.walk import escapes, find_all, replaced, statements, variables
from fortlane.compiler.scalarise.arrays.allocation import allocatable_behind
from fortlane.compiler.scalarise.arrays.values import ArrayValue
from fortlane.compiler.scalarise.builder import MAX_STATEMENTS, Builder
from fortlane.compiler.scalarise.inline.environment import Closure, Environment, MayBeAbsent, Unbound
from fortlane.errors import InlinedLocation, UnsafeKernelError, UnsupportedError

MOST_DROPPED = 10 * MAX_STATEMENTS  # statements that one op may inline in vain


@dataclass(frozen=True)
class Tail:
    """The statements of a body that only some iterations reach, and the state of the inliner at their start."""

    source: Body
    names: Environment
    labels: Mapping[Label, Label]
    emitted: int  # the length of the body so far
    count: int  # the builder's
    forget: Callable[[], None]  # drops the calls that have been inlined since


class ColdCode:
    """Makes the side exits of one inliner. `loop` is the source of the body, whose own pointers `rebound` lists."""

    def __init__(self, out: Builder, loop: Body, rebound: Environment) -> None:
        self._out, self._loop, self._rebound, self._dropped = out, loop, rebound, 0
        self.left: set[Stmt] = set()  # the source statements that exits stand for

    def can_leave(self, tail: Tail) -> bool:
        """Return whether the original could take over in place of a tail that has just failed."""
        size = self._out.size - tail.count
        if self._dropped > MOST_DROPPED or (self._out.is_full and 4 * size < MAX_STATEMENTS):
            return False  # a larger tail around this one is the cause
        if any(self._outlives_an_iteration(variable, tail.names) for variable in may_reallocate(tail.source)):
            return False  # a later iteration's assignment would keep the bounds that this one has left
        # The original would need the pointers that the iteration before has left.
        own = statements(tail.source)
        unsure = {v for stmt in own for v in named_in(stmt) if isinstance(tail.names.get(v), Unbound)}
        others = (stmt for stmt in find_all(self._loop, Rebinding) if stmt not in own)
        return not any(found.root in unsure and found.root in self._rebound for s in others for found in s.objects)

    def shutdown(self, tail: Tail, lowered: Sequence[Stmt]) -> UnsafeKernelError | None:
        """Return the reason to leave a whole tail that leads to a `stop` by way of several side exits, if it is one.

        An error handler may close files and free a thousand arrays. None of it is worth analysing or reporting.
        """
        exits = find_all(lowered, SideExit) if self.left else []
        is_shutdown = len(exits) > 1 and always_stops(replaced(tuple(lowered), dict.fromkeys(exits, ())))
        if not is_shutdown or not self.can_leave(tail):
            return None
        at = InlinedLocation.of(tail.source[0].at, self._out.calls)
        return UnsafeKernelError("this branch leads to a `stop`, by way of code that cannot be compiled.", at)

    def _outlives_an_iteration(self, variable: Variable, names: Environment) -> bool:
        outliving, behind = self._out.allocatables.outliving, allocatable_behind(self._out, names.get(variable))
        return variable in outliving or any(behind and behind.lowers is lowers for lowers in outliving.values())

    def leave(self, tail: Tail, error: UnsafeKernelError | UnsupportedError) -> SideExit:
        """Forget what has been inlined of a tail, and return the side exit that stands for it."""
        out, inside = self._out, statements(tail.source)
        refusal = out.refuse(error.cause) if isinstance(error, UnsupportedError) else error
        self._dropped += out.size - tail.count
        out.size = tail.count
        tail.forget()
        self.left.update(inside)
        named = [*(v for stmt in inside for v in named_in(stmt)), *(loop.index for loop in find_all(tail.source, Do))]
        with out.collecting():
            changes = frozenset(root for variable in may_change(tail.source) for root in _behind(variable, tail.names))
            mentions = frozenset(root for variable in named for root in _behind(variable, tail.names))
        is_lost = any(isinstance(stmt, Opaque) and stmt.may_jump for stmt in inside)
        jumps = tuple(tail.labels.get(label, label) for label in escapes(tail.source))
        at = refusal.at or InlinedLocation.of(tail.source[0].at, out.calls)
        return SideExit(at, None, False, refusal, None if is_lost else mentions, jumps, changes)


def _behind(variable: Variable, names: Environment) -> frozenset[Variable]:
    """Return the variables whose values a name gives access to."""
    bound = names.get(variable, ref(variable))
    if isinstance(bound, Closure | Unbound):
        return frozenset()
    value = bound.value if isinstance(bound, MayBeAbsent) else bound
    if isinstance(value, ArrayValue):
        return variables(value.element(value.origin)) if value.is_variable else frozenset()
    return variables(value)
