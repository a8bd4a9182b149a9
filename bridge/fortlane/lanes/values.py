"""Straight code: each statement becomes uniform, SIMD and per-lane pieces. No lane that is off touches memory."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from fortlane.errors import Location
from fortlane.flow.polynomial import polynomial, tidy
from fortlane.flow.safety import is_safe
from fortlane.ir import (
    INTEGER,
    OFFSET,
    Apply,
    Assign,
    Body,
    Const,
    Expr,
    Forget,
    If,
    Lanes,
    Part,
    Path,
    Ref,
    Stmt,
    Variable,
    ref,
)
from fortlane.ir.fold import apply, bounds_of, convert, has_unknown_size, plus
from fortlane.ir.walk import expressions, map_children, subexpressions, variables
from fortlane.lanes.conditions import is_set
from fortlane.lanes.divergence import Divergence
from fortlane.lanes.gathers import Row, Tables
from fortlane.lanes.operations import has_vector_form, is_simd_type, why_not_simd
from fortlane.outline.capture import Captures

LANE, LANES = (Variable(name, INTEGER, attributes=frozenset({"lanes"})) for name in ("fl_l", "fl_n"))


@dataclass
class Mask:
    """Which lanes are on: all, if `flags` is None. `lead` is set once the code has checked that one is."""

    flags: Variable | None = None
    lead: Variable | None = None
    rows: dict[tuple[Variable, Expr], Row] = field(default_factory=dict)


class NeedsLead(Exception):
    """The statement is only safe if some lane is on."""


@dataclass
class Straight:
    """`owned` holds the arrays whose elements each belong to one iteration; `changed`, all that the loop stores to."""

    facts: Divergence
    captures: Captures
    owned: Collection[Path]
    changed: Collection[Variable]
    notes: dict[Location, set[str]]
    tables: Tables
    fast: bool
    pieces: list[Stmt] = field(default_factory=list)

    def simd(self, stmt: Stmt) -> None:
        self.pieces.append(Lanes(stmt.at, True, (stmt,)))

    def per_lane(self, at: Location, body: Body, mask: Mask, why: str) -> None:
        self.notes.setdefault(at, set()).add(why)
        self.pieces.append(Lanes(at, False, (If(at, is_set(ref(mask.flags)), body),) if mask.flags else body))

    def temporary(self, at: Location, name: str, value: Expr, varying: bool = True, marks: Collection[str] = ()) -> Ref:
        made = Variable(name, value.type, attributes=frozenset({"scratch", *marks}))
        self.pieces.append(Forget(at, (made,)))
        self.facts.varying.update([made] if varying else [])
        return ref(made)

    def held(self, at: Location, name: str, value: Expr) -> Ref:
        """A SIMD expression in a variable."""
        if isinstance(value, Ref) and value.root in self.facts.varying and not value.indices and value.root is not LANE:
            return value
        self.simd(Assign(at, made := self.temporary(at, name, value), value))
        return made

    def require_lead(self, mask: Mask, *exprs: Expr) -> None:
        if mask.flags and not mask.lead and not all(map(is_safe, exprs)):
            raise NeedsLead

    def assign(self, stmt: Assign, mask: Mask) -> None:
        at, target = stmt.at, stmt.target
        if target.root not in self.facts.private:
            self._store(stmt, mask)
        elif target.root not in self.facts.varying:
            self.require_lead(mask, target, stmt.value)
            self.pieces.append(stmt)
        elif why := why_not_simd(target) or ("indexes a local array" if self.facts.varies(*target.indices) else ""):
            self.per_lane(at, (stmt,), mask, why)
        else:
            self.require_lead(mask, target)
            value = self.value(at, convert(stmt.value, target.type), mask)
            if mask.flags and target.root in self.facts.protected[stmt]:
                new = value if isinstance(value, Const) else self.held(at, target.root.name, value)
                value = apply("merge", new, target, is_set(ref(mask.flags)))
            self.notes.setdefault(at, set()).add("")
            self.simd(Assign(at, target, value))
        mask.rows = {key: row for key, row in mask.rows.items() if target.root not in variables(key[1])}

    def _store(self, stmt: Assign, mask: Mask) -> None:
        at, target = stmt.at, stmt.target
        if target.path not in self.owned:
            self.per_lane(at, (stmt,), mask, f"updates `{target.root.name}`, which iterations share")
        elif not is_simd_type(target.type):
            self.per_lane(at, (stmt,), mask, why_not_simd(target))
        else:
            value = self.value(at, convert(stmt.value, target.type), mask)
            if mask.flags is None and self._is_affine(target):
                self.notes.setdefault(at, set()).add("")
                self.simd(Assign(at, target, value))
            else:
                value = value if isinstance(value, Const) else self.held(at, "stored", value)
                self.per_lane(at, (Assign(at, target, value),), mask, f"stores to `{target.root.name}` in some lanes")

    def value(self, at: Location, expr: Expr, mask: Mask) -> Expr:
        """An expression that all lanes may evaluate in SIMD. What else it needs is computed first."""
        if not self.facts.varies(expr):
            if is_safe(expr) and not any(map(why_not_simd, subexpressions(expr))):
                return expr
            self.require_lead(mask, expr)
            self.pieces.append(Assign(at, made := self.temporary(at, "uniform", expr, False), expr))
            return made
        if isinstance(expr, Apply) and expr.name == "nint" and expr.args[0] and expr.type == INTEGER:
            return (
                self._rounded(at, expr.args[0], mask)
                if is_simd_type(expr.args[0].type)
                else self._lane_by_lane(at, expr, mask, "extended precision")
            )
        if self.fast and isinstance(expr, Apply) and why_not_simd(expr) and has_vector_form(expr):
            plain = (each.args[0] if isinstance(each, Apply) and each.name == "hidden" else each for each in expr.args)
            operands = tuple(each and self.value(at, convert(each, expr.type), mask) for each in plain)
            return self.held(at, expr.name.replace("**", "power"), replace(expr, args=operands))
        if why := why_not_simd(expr):
            return self._lane_by_lane(at, self._operands_ready(at, expr, mask), mask, why)
        if isinstance(expr, Ref):
            return self._load(at, expr, mask) if expr.indices else expr
        if isinstance(expr, Apply) and expr.name in ("lbound", "ubound", "allocated", "associated"):
            return self._lane_by_lane(at, expr, mask, "asks about an array of its own")
        return map_children(expr, lambda operand: self.value(at, operand, mask))

    def _rounded(self, at: Location, real: Expr, mask: Mask) -> Expr:
        """`nint` without the library. The difference between a number and its integer part is exact."""
        value = self.held(at, "rounded", self.value(at, real, mask))
        whole = self.held(at, "whole", convert(value, INTEGER))
        rest = apply("-", value, convert(whole, value.type))
        return apply("+", whole, convert(apply("+", rest, rest), INTEGER))

    def _operands_ready(self, at: Location, call: Expr, mask: Mask) -> Expr:
        """The arithmetic in a library function's arguments can still run in SIMD."""

        def ready(operand: Expr) -> Expr:
            plain = not isinstance(operand, Apply) or operand.name == "hidden" or not self.facts.varies(operand)
            return (
                operand
                if plain or not is_simd_type(operand.type)
                else self.held(at, "operand", self.value(at, operand, mask))
            )

        return (
            map_children(call, ready)
            if isinstance(call, Apply) and not any(e.rank for e in expressions(call))
            else call
        )

    def _lane_by_lane(self, at: Location, expr: Expr, mask: Mask, why: str) -> Ref:
        made = self.temporary(at, expr.name if isinstance(expr, Apply) and expr.name.isalnum() else "value", expr)
        self.per_lane(at, (Assign(at, made, expr),), mask, why)
        return made

    def _is_affine(self, element: Ref) -> bool:
        """Whether its address is a linear function of the lane."""
        atoms = [atom for each in element.indices for atom in polynomial(each).atoms]
        plain = not any(each.has("allocatable", "pointer") for each in element.path[1:])
        return plain and all(atom == ref(LANE) or (not self.facts.varies(atom) and is_safe(atom)) for atom in atoms)

    def _load(self, at: Location, element: Ref, mask: Mask) -> Expr:
        array = element.root
        if array in self.facts.private and not self.facts.varies(*element.indices):
            self.require_lead(mask, element)
            return element
        if array in self.facts.private:
            return self._lane_by_lane(at, element, mask, "indexes a local array")
        if self._is_affine(element) and (mask.flags is None or array.has("container")):
            if mask.flags and not mask.lead:
                raise NeedsLead
            return element
        rest = Ref(element.parts[1:]).indices
        deep = any(each.has("allocatable", "pointer") for each in element.path[1:])
        # An array of unknown size gives nothing to clamp to, and a constant has no flat view.
        unbounded = has_unknown_size(array) and mask.flags is not None
        own_copy = array.has("parameter", "outer") and len(array.dims) > 1
        if array in self.changed or deep or unbounded or own_copy or self.facts.varies(*rest):
            return self._lane_by_lane(at, element, mask, f"loads from `{array.name}` in some lanes")
        if mask.flags and not mask.lead:
            raise NeedsLead
        return self._gather(at, element, mask)

    def _gather(self, at: Location, element: Ref, mask: Mask) -> Ref:
        array, subscripts = element.root, Ref(element.parts[:1]).indices
        place, steps = self.tables.split(array, subscripts)
        if (array, place) not in mask.rows:
            value = self.value(at, place, mask)
            row = mask.rows[array, place] = self.tables.row(array, self.temporary(at, "at", value, marks={"offset"}))
            self.simd(
                Assign(
                    at,
                    row.offset,
                    value if has_unknown_size(array) else apply("min", apply("max", value, row.least), row.most),
                )
            )
        row, parts = mask.rows[array, place], element.parts[1:]
        members = tuple(
            replace(part, subscripts=tuple(self.value(at, s, mask) for s in Ref((part,)).indices)) for part in parts
        )
        if (steps, members) not in row.loaded or any(variables(*Ref((each,)).indices) for each in members):
            flat = self.captures.flat_view(array) if len(subscripts) > 1 else array
            origin = bounds_of(ref(flat))[0][0]
            position = apply("+", convert(row.offset, OFFSET), tidy(plus(self.tables.shift(array, steps), origin)))
            row.loaded[steps, members] = self.held(at, f"{array.name}_value", Ref((Part(flat, (position,)), *members)))
        return row.loaded[steps, members]
