"""Straight code: each statement becomes uniform, SIMD and per-lane pieces. No lane that is off touches memory."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.polynomial import polynomial, tidy
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import (
    FALSE,
    OFFSET,
    Apply,
    Assign,
    Attr,
    Body,
    Const,
    Declare,
    Defer,
    Expr,
    If,
    Lanes,
    Origin,
    Part,
    Path,
    Ref,
    Stmt,
    Variable,
    held,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import all_of, apply, constant_bounds, convert, integer, plus, trips
from fortlane.compiler.ir.shapes import bounds_of, constant_size, has_unknown_size, points
from fortlane.compiler.ir.walk import expressions, map_children, subexpressions, transform, variables
from fortlane.compiler.lanes.conditions import as_flag, is_set
from fortlane.compiler.lanes.divergence import Divergence
from fortlane.compiler.lanes.gathers import Row, Tables
from fortlane.compiler.lanes.operations import LANE, LANES, Maths, is_simd_type, why_not_simd
from fortlane.compiler.lanes.spellings import Spelling
from fortlane.compiler.lanes.stores import Store
from fortlane.compiler.scalarise.outline.capture import Captures
from fortlane.errors import Location

MOST_INTERLEAVED = 4  # elements from one lane to the next
MOST_CHOSEN = 8  # elements of a local array, among which a lane chooses its own by merges


@dataclass(frozen=True)
class Memory:
    """What the loop stores to outside an iteration.

    Each element of an `owned` array belongs to one iteration. The terms of a `summed` one may come in any order.
    A `lasting` variable keeps what the last iteration stores. If the driver may list the iterations, it and its stamps
    are in `listed_stamps`.
    """

    changed: Collection[Variable]
    owned: Collection[Path]
    summed: Collection[Path]
    lasting: Collection[Variable]
    listed_stamps: Mapping[Variable, Variable]


@dataclass
class Mask:
    """Which lanes are on: all, if `flags` is None. `lead` is set once the code has checked that one is."""

    flags: Variable | None = None
    lead: Variable | None = None
    rows: dict[tuple[Variable, Expr], Row] = field(default_factory=dict)
    latest: tuple[Ref, Ref] | None = None  # the numbers of the iterations that are on, and the highest


class NeedsLead(Exception):
    """The statement is only safe if some lane is on."""


@dataclass
class StatementWidener:
    facts: Divergence
    captures: Captures
    memory: Memory
    notes: dict[Location, set[str]]
    tables: Tables
    maths: Maths
    pieces: list[Stmt] = field(default_factory=list)

    def note(self, at: Location, why: str = "") -> None:
        self.notes.setdefault(at, set()).add(why)

    def simd(self, stmt: Stmt) -> None:
        self.pieces.append(Lanes(stmt.at, True, (stmt,)))

    def masked(self, at: Location, body: Body, mask: Mask) -> Lanes:
        body = transform(body, lambda stmt: [replace(stmt, lane=ref(LANE)) if isinstance(stmt, Defer) else stmt])
        return Lanes(at, False, (If(at, is_set(ref(mask.flags)), body),) if mask.flags else body)

    def per_lane(self, at: Location, body: Body, mask: Mask, why: str) -> None:
        self.note(at, why)
        self.pieces.append(self.masked(at, body, mask))

    def temporary(self, at: Location, name: str, value: Expr, marks: Collection[Attr] = ()) -> Ref:
        made = scratch(name, value.type, marks=marks)
        self.pieces.append(Declare(at, (made,)))
        self.facts.varying.add(made)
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
            Store(self, stmt, mask).make()
        elif target.root not in self.facts.varying:
            self.require_lead(mask, target, stmt.value)
            self.pieces.append(stmt)
        elif self.facts.varies(*target.indices) and not why_not_simd(target) and self._choices(target):
            self._store_chosen(stmt, mask)
        elif why := why_not_simd(target) or ("indexes a local array" if self.facts.varies(*target.indices) else ""):
            self.per_lane(at, (stmt,), mask, why)
        else:
            self.require_lead(mask, target)
            value = self.value(at, convert(stmt.value, target.type), mask)
            if mask.flags and target.root in self.facts.protected[stmt]:
                new = value if isinstance(value, Const) else self.held(at, target.root.name, value)
                value = apply("merge", new, target, is_set(ref(mask.flags)))
            self.note(at)
            self.simd(Assign(at, target, value))
        mask.rows = {key: row for key, row in mask.rows.items() if target.root not in variables(key[1])}

    def _choices(self, element: Ref) -> list[tuple[Ref, Expr]]:
        """Each element of a short local array, and the flag of the lanes that mean it."""
        bounds = constant_bounds(element.root) if len(element.parts) == 1 else None
        if not bounds or not 0 < (constant_size(element.root) or 0) <= MOST_CHOSEN:
            return []
        found = []
        for place in (tuple(map(Const, each)) for each in points(bounds)):
            test = all_of(apply("==", *pair) for pair in zip(element.indices, place, strict=True))
            found += [(ref(element.root, *place), as_flag(test))] if test != FALSE else []
        return found

    def _with_held_subscripts(self, at: Location, element: Ref, mask: Mask) -> Ref:
        values = [self.value(at, subscript, mask) for subscript in element.indices]
        return ref(element.root, *(self.held(at, "place", e) if self.facts.varies(e) else e for e in values))

    def _store_chosen(self, stmt: Assign, mask: Mask) -> None:
        at = stmt.at
        new = self.held(at, stmt.target.root.name, self.value(at, convert(stmt.value, stmt.target.type), mask))
        self.note(at)
        for element, flag in self._choices(self._with_held_subscripts(at, stmt.target, mask)):
            taken = apply("iand", flag, ref(mask.flags)) if mask.flags else flag
            self.simd(Assign(at, element, apply("merge", new, element, is_set(taken))))

    def _load_chosen(self, at: Location, element: Ref, mask: Mask) -> Expr:
        (value, _), *others = self._choices(self._with_held_subscripts(at, element, mask))
        for other, flag in others:
            both = (self.held(at, element.root.name, reference) for reference in (other, value))
            value = self.held(at, element.root.name, apply("merge", *both, is_set(flag)))
        return value

    def value(self, at: Location, expr: Expr, mask: Mask) -> Expr:
        """An expression that all lanes may evaluate in SIMD. What else it needs is computed first."""
        if not self.facts.varies(expr):
            if is_safe(expr) and not any(map(why_not_simd, subexpressions(expr))):
                return expr
            self.require_lead(mask, expr)
            return held(self.pieces, at, "uniform", expr)
        if isinstance(expr, Apply) and (spelt := Spelling(self, at, mask).of(expr)):
            return spelt
        if why := why_not_simd(expr):
            return self._lane_by_lane(at, self._operands_ready(at, expr, mask), mask, why)
        if isinstance(expr, Ref):
            return self._load(at, expr, mask) if expr.indices else expr
        if isinstance(expr, Apply) and expr.name in ("lbound", "ubound", "size", "allocated", "associated"):
            return self._lane_by_lane(at, expr, mask, "asks about an array of its own")
        result = map_children(expr, lambda operand: self.value(at, operand, mask))
        if isinstance(result, Apply) and result.name == "merge":
            *choices, test = expressions(result)
            return replace(result, args=(*(self._loaded(at, choice) for choice in choices), test))
        return result

    def _loaded(self, at: Location, choice: Expr) -> Expr:
        """gfortran evaluates only the chosen side of a `merge`, and cannot vectorise every load under a condition."""
        shared = any(
            not (variable.is_scratch or variable.is_parameter or variable in (LANE, LANES))
            for variable in variables(choice)
        )
        return self.held(at, "choice", choice) if shared else choice

    def _operands_ready(self, at: Location, call: Expr, mask: Mask) -> Expr:
        """The arithmetic in a library function's arguments can still run in SIMD."""

        def ready(operand: Expr) -> Expr:
            plain = not isinstance(operand, Apply) or not self.facts.varies(operand)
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

    def is_affine(self, element: Ref) -> bool:
        """Whether its address is a linear function of the lane."""
        atoms = [atom for subscript in element.indices for atom in polynomial(subscript).atoms]
        plain = not element.is_indirect
        return plain and all(atom == ref(LANE) or (not self.facts.varies(atom) and is_safe(atom)) for atom in atoms)

    def is_strided(self, element: Ref) -> bool:
        """Whether the lanes' elements lie too far apart for the compiler to shuffle them into registers."""
        if element.root.is_container:
            return False
        place = next((n for n, expr in enumerate(element.indices) if LANE in variables(expr)), 0)
        extents = [integer(trips(*pair)) for pair in bounds_of(ref(element.root))[:place]]
        return len(element.parts) > 1 or None in extents or math.prod(filter(None, extents)) > MOST_INTERLEAVED

    def _load(self, at: Location, element: Ref, mask: Mask) -> Expr:
        array = element.root
        if array in self.facts.private and not self.facts.varies(*element.indices):
            self.require_lead(mask, element)
            return element
        if array in self.facts.private and self._choices(element):
            return self._load_chosen(at, element, mask)
        if array in self.facts.private:
            return self._lane_by_lane(at, element, mask, "indexes a local array")
        if self.is_affine(element) and (mask.flags is None or array.is_container):
            if mask.flags and not mask.lead:
                raise NeedsLead
            return self._lane_by_lane(at, element, mask, "") if self.is_strided(element) else element
        rest = Ref(element.parts[1:]).indices
        # An array of unknown size gives nothing to clamp to, and a constant has no flat view.
        unbounded = has_unknown_size(array) and mask.flags is not None
        own_copy = (array.is_parameter or array.origin is Origin.OUTER) and len(array.dims) > 1
        if array in self.memory.changed or element.is_indirect or unbounded or own_copy or self.facts.varies(*rest):
            return self._lane_by_lane(at, element, mask, f"loads from `{array.name}` in some lanes")
        if mask.flags and not mask.lead:
            raise NeedsLead
        return self._gather(at, element, mask)

    def _gather(self, at: Location, element: Ref, mask: Mask) -> Ref:
        array, subscripts = element.root, Ref(element.parts[:1]).indices
        place, steps = self.tables.split(array, subscripts)
        if (array, place) not in mask.rows:
            value = self.value(at, place, mask)
            row = mask.rows[array, place] = self.tables.row(array, self.temporary(at, "at", value, marks=[Attr.OFFSET]))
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
        if (steps, members) not in row.loaded or any(variables(*Ref((member,)).indices) for member in members):
            flat = self.captures.flat_view(array) if len(subscripts) > 1 else array
            origin = bounds_of(ref(flat))[0][0]
            position = apply("+", convert(row.offset, OFFSET), tidy(plus(self.tables.shift(array, steps), origin)))
            row.loaded[steps, members] = self.held(at, f"{array.name}_value", Ref((Part(flat, (position,)), *members)))
        return row.loaded[steps, members]
