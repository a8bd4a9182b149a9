"""Separate a deferred statement from the iteration that reached it, so that it can run later from a log.

The log carries values. Whatever the loop changes is read in the iteration, and the rest when the statement runs, so an
operation that a condition guards stays under that condition.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import Apply, Assign, Call, Const, Declare, Expr, Invoke, Path, Ref, Stmt, Variable
from fortlane.compiler.ir.fold import as_choice
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.ir.walk import INQUIRIES, map_bodies, map_children, map_expressions, variables

# Returns what stands for a logged value. The flag says that the original might not have read it, so it may not exist.
Slot = Callable[[Expr, bool], Expr]


class CannotDefer(Exception):
    """The statement needs something that the log cannot carry."""


@dataclass(frozen=True)
class Deferral:
    """What a loop changes, which decides the operands that a deferred statement must take from the log."""

    index: Variable
    moving: Collection[Variable]  # all that the loop writes, and its index
    written: Collection[Path]  # the paths that the loop writes
    serial: Collection[Variable]  # the counters, and the scalars that follow from them
    lists: Collection[Path]  # the paths that the loop appends to

    def detached(self, stmt: Stmt, slot: Slot, guarded: bool = False) -> Stmt:
        """Return a statement that reads from slots whatever may have changed by the time that it runs."""
        if isinstance(stmt, Call) or (isinstance(stmt, Declare) and any(v.dims for v in stmt.variables)):
            raise CannotDefer
        if isinstance(stmt, Assign):
            target = map_children(stmt.target, lambda subscript: self._operand(subscript, slot, guarded))
            assert isinstance(target, Ref)
            return replace(stmt, target=target, value=self._operand(stmt.value, slot, guarded))
        changed = map_expressions(stmt, lambda expr: self._operand(expr, slot, guarded))
        return map_bodies(changed, lambda body: tuple(self.detached(inner, slot, True) for inner in body))

    def _operand(self, expr: Expr, slot: Slot, guarded: bool) -> Expr:
        needed = variables(expr)
        if isinstance(expr, Invoke):
            raise CannotDefer
        if needed.isdisjoint(self.moving):
            return expr
        is_serial = not needed.isdisjoint(self.serial)
        fits_slot = expr.type.base != "character" or (isinstance(expr, Ref) and isinstance(expr.type.length, Const))
        if not is_serial and not guarded and fits_slot:
            return slot(expr, False)
        if isinstance(expr, Ref) and (expr.root is self.index or expr.path in self.written or expr.root.is_scratch):
            if not is_serial and fits_slot and self._can_read_early(expr):
                return slot(expr, True)
            if expr.root not in self.serial and not (is_serial and expr.path in self.lists):
                raise CannotDefer
        if isinstance(expr, Apply) and expr.name in INQUIRIES and isinstance(asked := expr.args[0], Ref):
            whole = map_children(asked, lambda subscript: self._operand(subscript, slot, guarded))
            return replace(expr, args=(whole, *expr.args[1:]))
        is_lazy = as_choice(expr) is not None
        return map_children(expr, lambda inner: self._operand(inner, slot, guarded or is_lazy))

    def _can_read_early(self, element: Ref) -> bool:
        """Return whether a bounds test shows that an element exists. An array of unknown size may end with the loop."""
        if element.is_indirect or not all(map(is_safe, element.indices)):
            return False
        moving = variables(*element.indices[-1:]).intersection(self.moving)
        return not has_unknown_size(element.root) or moving <= {self.index}
