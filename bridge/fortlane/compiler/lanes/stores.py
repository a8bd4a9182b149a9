"""Stores to memory outside the iteration, in straight code."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fortlane.compiler.analysis.accumulation import Accumulation, accumulation
from fortlane.compiler.ir import (
    INTEGER,
    Apply,
    Assign,
    Atomic,
    Builtin,
    Const,
    Declare,
    Expr,
    If,
    Internal,
    Lanes,
    Ref,
    held,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, apply, chain, convert
from fortlane.compiler.lanes.conditions import as_flag, is_set
from fortlane.compiler.lanes.operations import LANE, LANES, is_simd_type, why_not_simd
from fortlane.compiler.lanes.visiting_order import IS_ORDERED
from fortlane.compiler.scalarise.outline.scatters import CHUNK

if TYPE_CHECKING:
    from fortlane.compiler.lanes.statements import Mask, StatementWidener


@dataclass
class Store:
    code: StatementWidener
    stmt: Assign
    mask: Mask

    def make(self) -> None:
        code, stmt, mask = self.code, self.stmt, self.mask
        at, target = stmt.at, stmt.target
        is_one_place = not code.facts.varies(*target.indices) and is_simd_type(target.type)
        if is_one_place and target.root in code.memory.lasting:
            self._of_last_lane()
        elif is_one_place and (update := self._reducible()):
            self._reduced(update)
        elif target.path not in code.memory.owned:
            code.per_lane(at, (stmt,), mask, f"updates `{target.root.name}`, which iterations share")
        elif not is_simd_type(target.type):
            code.per_lane(at, (stmt,), mask, why_not_simd(target))
        elif mask.flags is None and code.is_affine(target) and not code.is_strided(target):
            code.note(at)
            code.simd(Assign(at, target, self._value()))
        else:
            value = self._value()
            value = value if isinstance(value, Const) else code.held(at, "stored", value)
            in_all = mask.flags is None and code.is_affine(target)
            why = "" if in_all else f"stores to `{target.root.name}` in some lanes"
            code.per_lane(at, (Assign(at, target, value),), mask, why)

    def _value(self) -> Expr:
        return self.code.value(self.stmt.at, convert(self.stmt.value, self.stmt.target.type), self.mask)

    def _of_last_lane(self) -> None:
        """Each lane would overwrite the one before."""
        code, at, target, flags = self.code, self.stmt.at, self.stmt.target, self.mask.flags
        value, last = self._value(), ref(scratch("last", INTEGER))
        if code.facts.varies(value):
            value = ref(code.held(at, "stored", value).root, last)
        code.pieces.append(Declare(at, (last.root,)))
        if stamps := code.memory.listed_stamps.get(target.root):
            self._of_latest_iteration(last, value, ref(stamps, *target.indices))
            return
        code.pieces += [
            Assign(at, last, Internal(Builtin.LAST_LANE, (ref(flags),), INTEGER) if flags else ref(LANES)),
            If(at, apply(">", last, ZERO), (Assign(at, target, value),)),
        ]

    def _of_latest_iteration(self, last: Ref, value: Expr, stamp: Ref) -> None:
        """From a list, iterations come in any order, so the stamp keeps the number of the latest so far."""
        code, at, target, flags = self.code, self.stmt.at, self.stmt.target, self.mask.flags
        if not self.mask.latest:
            numbers = code.held(at, "number", apply("*", ref(LANE), ref(flags) if flags else ONE))
            latest = held(code.pieces, at, "latest", Internal(Builtin.HIGHEST, (numbers,), INTEGER))
            self.mask.latest = numbers, latest
        numbers, latest = self.mask.latest
        moment = apply("+", ref(CHUNK), apply("merge", latest, ZERO, IS_ORDERED))
        store = (
            Assign(at, last, Internal(Builtin.LANE_WITH, (numbers, latest), INTEGER)),
            Assign(at, target, moment if target == stamp else value),
        )
        code.pieces.append(If(at, apply(".and.", apply(">", latest, ZERO), apply(">=", moment, stamp)), store))

    def _reducible(self) -> Accumulation | None:
        if isinstance(self.stmt, Atomic) or self.stmt.target.path not in self.code.memory.summed:
            return None
        update = accumulation(self.stmt)
        plain = update and all(is_simd_type(term.type) and term.type.base != "logical" for _, term in update.terms)
        return update if plain else None

    def _reduced(self, update: Accumulation) -> None:
        """The lanes' terms are combined in SIMD, and the target is updated once."""
        code, at, target, flags = self.code, self.stmt.at, self.stmt.target, self.mask.flags
        code.require_lead(self.mask, target)
        terms = Accumulation(update.operation, tuple((sign, code.value(at, e, self.mask)) for sign, e in update.terms))
        signed, operator = terms.signed_terms(target.type), update.operation.replace("sum", "+")
        of = signed[0].type
        term: Ref = code.held(at, "term", chain(operator, signed))
        total, neutral = ref(scratch(target.root.name, of)), ref(scratch("neutral", of))
        start = Const("0.0", of) if of.base == "real" else Const(0, of)
        counts: list[Expr] = [ref(flags)] if flags else []
        result = apply(operator, target, total)
        if isinstance(self.stmt.value, Apply) and self.stmt.value.name == "merge":
            # `if (x > top) top = x` passes over a NaN, where `max` need not.
            beats = ">" if operator == "max" else "<"
            counts.append(as_flag(apply(beats, term, neutral)))
            result = apply("merge", total, target, apply(beats, total, target))
        counted = apply("merge", term, neutral, is_set(chain("iand", counts))) if counts else term
        code.note(at)
        code.pieces += [
            Declare(at, (total.root, neutral.root)),
            Assign(at, neutral, start if operator == "+" else target),
            Assign(at, total, neutral),
            Lanes(at, True, (Assign(at, total, apply(operator, total, counted)),), reduction=(operator, total.root)),
            Assign(at, target, result),
        ]
