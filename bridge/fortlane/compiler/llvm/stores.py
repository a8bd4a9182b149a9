"""Stores and updates of memory. Those to scattered elements are made lane after lane, a row at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fortlane.compiler.analysis.accumulation import accumulation, same_element
from fortlane.compiler.analysis.polynomial import differ_by_constant, polynomial
from fortlane.compiler.gfortran_rules.complex_arithmetic import whole_path
from fortlane.compiler.ir import Accumulate, Apply, Assign, Const, Expr, Ref, Type, Variable
from fortlane.compiler.ir.walk import expressions, loads, loads_of, map_children
from fortlane.compiler.llvm.expressions import Evaluator, dense_row, missed_by
from fortlane.compiler.llvm.functions import Cell
from fortlane.compiler.llvm.numbers import in_memory, loaded
from fortlane.compiler.llvm.operations import Operations
from fortlane.compiler.llvm.places import Place
from fortlane.compiler.llvm.rows import cut_into_rows, interleaved, repeated, row_start, transposed
from fortlane.compiler.llvm.values import Value

_MOST_UNROLLED = 64  # rows of all lanes
_OLD = -1  # in a formula, the number that stands for the element's old value


@dataclass(frozen=True)
class _Update:
    """The new value of an element. In its `formula`, each Const is the number of an operand, with that one's type."""

    stmt: Assign
    place: Place
    formula: Expr
    operands: list[tuple[Value, Type]]


@dataclass(frozen=True)
class _Sum:
    """A sum that each lane keeps for itself until its phase ends."""

    target: Ref
    partial: Cell
    is_used: Cell


class Stores:
    """Emits assignments. `pending` ones wait for their neighbours, with which they may form rows."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.code, self.width = evaluator, evaluator.code, evaluator.width
        self._variant = evaluator.homes.variant
        self._pending: list[_Update] = []
        self._sums: dict[Ref, _Sum] = {}

    def assign(self, stmt: Assign) -> None:
        evaluator, place = self.evaluator, self.evaluator.places.of(stmt.target)
        is_update = isinstance(stmt, Accumulate) and evaluator.is_in_phase
        used = (load for load in loads_of(stmt) if not (is_update and same_element(load, stmt.target)))
        if self._pending and any(_may_meet(load, update.stmt.target) for load in used for update in self._pending):
            self.flush()
        if is_update and not place.varying.terms and self._reduce(stmt, place):
            return
        if place.varying.terms and not place.is_contiguous and (choices := evaluator.choices(place)):
            value = evaluator.stored(stmt)
            for is_this, address in choices:
                is_set = is_this if evaluator.mask is None else is_this & evaluator.mask
                address.store(is_set.select(value, address.load(value.element, self.width)))
            return
        if not is_update and place.varying.terms and (runs := evaluator.likely_runs(stmt.target)):
            self._store_runs(self._update(stmt, place, False), runs)
            return
        evaluator.prefetch(place)
        if is_update or (place.varying.terms and not place.is_contiguous):
            self._pending.append(self._update(stmt, place, is_update))
            return
        if any(_may_meet(stmt.target, update.stmt.target) for update in self._pending):
            self.flush()
        value = evaluator.stored(stmt)
        if place.is_contiguous:
            evaluator.address(place).store(value.splat(self.width), evaluator.mask_for(place))
        else:
            evaluator.address(place).store(value.lane(self._last_on()) if value.lanes else value)

    def _store_runs(self, update: _Update, runs: Sequence[tuple[Value, Place]]) -> None:
        """Store to each run the lanes that mean it. If some lane means none, store lane after lane too."""
        evaluator = self.evaluator
        self.flush()
        value = update.operands[0][0].to(in_memory(update.place.type)).splat(self.width)
        for on, run in runs:
            evaluator.address(run).store(value, on)
        missed = missed_by(runs)
        with self.code.when((missed if evaluator.mask is None else missed & evaluator.mask).any(), rarely=True):
            self._lane_after_lane([[update]])

    def before_change(self, variable: Variable) -> None:
        """Make the pending stores, if the address of one depends on a variable that is about to change."""
        if any(variable in update.place.variables for update in self._pending):
            self.flush()

    def _last_on(self) -> Value | int:
        mask = self.evaluator.mask
        return self.width - 1 if mask is None else 63 - mask.as_integer().intrinsic("ctlz", self.code.constant(1, "i1"))

    def _update(self, stmt: Assign, place: Place, reads_target: bool) -> _Update:
        operands: list[tuple[Value, Type]] = []

        def numbered(expr: Expr) -> Expr:
            if reads_target and same_element(expr, stmt.target):
                return Const(_OLD, expr.type)
            if reads_target and any(same_element(load, stmt.target) for load in loads(expr)):
                return map_children(expr, numbered)
            operands.append((self.evaluator.value(expr), expr.type))
            return Const(len(operands) - 1, expr.type)

        value = stmt.value if stmt.value.type == stmt.target.type else _converted(stmt.value, stmt.target.type)
        return _Update(stmt, place, numbered(value), operands)

    def _computed(self, formula: Expr, operands: Sequence[Value]) -> Value:
        if isinstance(formula, Const):
            return operands[int(formula.value)]
        assert isinstance(formula, Apply)
        values = [self._computed(operand, operands) for operand in expressions(formula)]
        return Operations(self.evaluator.target).apply(formula, values)

    def flush(self) -> None:
        """Make the pending stores."""
        pending, self._pending = self._pending, []
        rows = [row for group in _grouped(pending) for row in self._rows(group, pending)]
        if rows:
            self._lane_after_lane(rows)
        for update in pending:
            self.evaluator.forget(update.stmt.target.root)

    def _rows(self, group: dict[int, _Update], pending: Sequence[_Update]) -> list[list[_Update]]:
        """Cut a group into rows. If it fills a stretch of memory that nothing else stores to, store that at once."""
        evaluator, first = self.evaluator, group[min(group)]
        place, kind = first.place, in_memory(first.place.type)
        whole = [place.displacement] if place.is_contiguous else dense_row(place, set(group))
        rows = [[group[at] for at in row] for row in cut_into_rows(group, place.size)]
        meeting = sum(_may_meet(update.stmt.target, first.stmt.target) for update in pending)
        is_plain = isinstance(first.formula, Const)
        if not whole or len(whole) < meeting or (len(whole) > 1 and not is_plain):
            return rows
        for is_dense in evaluator.by_density(place, whole):
            if not is_dense:
                self._lane_after_lane(rows)
                continue
            address, mask = evaluator.address(place), repeated(evaluator.mask, len(whole))
            old = [] if is_plain else [loaded(address.load(kind, self.width, mask), place.type)]
            operands = ([*(value for value, _ in group[at].operands), *old] for at in whole)
            values = (self._computed(first.formula, own).to(kind).splat(self.width) for own in operands)
            address.store(interleaved(list(values)), mask)
        return []

    def _lane_after_lane(self, rows: list[list[_Update]]) -> None:
        evaluator, width = self.evaluator, self.width
        is_unrolled = evaluator.mask is None and len(rows) * width <= _MOST_UNROLLED
        varying = {row[0].place.varying: None for row in rows if row[0].place.varying.terms}
        offsets = {poly: self._spilt([evaluator.integer(poly)], is_unrolled) for poly in varying}
        starts = [evaluator.integer(row[0].place.uniform) for row in rows]
        operands = [
            [
                self._spilt([value.to(in_memory(of)) for value, of in column], is_unrolled)
                for column in zip(*(update.operands for update in row), strict=True)
            ]
            for row in rows
        ]
        for lane in self._lanes_on(is_unrolled):
            own = {poly: room.at(lane, "i64").load("i64", volatile=is_unrolled) for poly, room in offsets.items()}
            for row, start, rooms in zip(rows, starts, operands, strict=True):
                first, length = row[0], len(row) * (len(row) > 1)
                place, kind, at = first.place, in_memory(first.place.type), row_start(lane, len(row), width)
                offset = start + own[place.varying] if place.varying in own else start
                address = evaluator.address(replace(place, uniform=place.uniform * 0), offset)
                values = [
                    loaded(room.at(at, in_memory(of)).load(in_memory(of), length, volatile=is_unrolled), of)
                    for room, (_, of) in zip(rooms, first.operands, strict=True)
                ]
                old = [] if isinstance(first.formula, Const) else [loaded(address.load(kind, length), place.type)]
                address.store(self._computed(first.formula, [*values, *old]).to(kind))

    def _lanes_on(self, is_unrolled: bool) -> Iterator[Value]:
        """Yield each lane's number, or once the index of a loop over the lanes that are on."""
        code, mask = self.code, self.evaluator.mask
        if is_unrolled:
            yield from (code.constant(lane, "i64") for lane in range(self.width))
            return
        with code.count(code.constant(self.width, "i64")) if mask is None else code.each_bit(mask.as_integer()) as lane:
            yield lane

    def _spilt(self, columns: list[Value], is_volatile: bool) -> Value:
        """Put columns on the stack so that each lane's row is contiguous. LLVM must not take them from registers."""
        element = columns[0].element
        room = self.code.slot(element, self.width, len(columns))
        for number, vector in enumerate(transposed([column.splat(self.width) for column in columns])):
            room.at(number * self.width, element).store(vector, volatile=is_volatile)
        return room

    def _reduce(self, stmt: Assign, place: Place) -> bool:
        """Update an element that all lanes share, if there is a quicker way than lane after lane."""
        evaluator, found, kind = self.evaluator, accumulation(stmt), in_memory(place.type)
        if found and found.operation != "sum":
            # A minimum or a flag seldom changes, and if no lane changes it then the order does not matter.
            self.flush()
            update, old = self._update(stmt, place, True), evaluator.address(place).load(kind)
            values = [*(value for value, _ in update.operands), loaded(old, place.type)]
            new = self._computed(update.formula, values).to(kind).splat(self.width)
            changes = new.bits().differs(old.bits()) if new.is_real else new.differs(old)
            with self.code.when((changes if evaluator.mask is None else changes & evaluator.mask).any(), rarely=True):
                self._lane_after_lane([[update]])
            return True
        if (term := self._variant.free_term(stmt)) is None:
            return False
        terms, zero = evaluator.value(term).splat(self.width), -0.0
        terms = terms if evaluator.mask is None else evaluator.mask.select(terms, zero)
        if kept := self._sums.get(stmt.target):
            kept.partial.set(kept.partial.get() + terms)
            kept.is_used.set(1)
        else:
            self._add(stmt.target, terms)
        return True

    def _add(self, target: Ref, terms: Value) -> None:
        while (half := terms.lanes // 2) > 0:
            terms = terms.shuffle(range(half)) + terms.shuffle(range(half, 2 * half))
        address = self.evaluator.address(self.evaluator.places.of(target))
        address.store(address.load(terms.element) + terms.lane(0))

    def open_sums(self, updates: Sequence[Accumulate], changing: set[Variable]) -> None:
        """Start a sum in each lane for the targets that stay the same element throughout a phase."""
        others = {whole_path(stmt.target) for stmt in updates if self._variant.free_term(stmt) is None}
        for target in dict.fromkeys(stmt.target for stmt in updates if whole_path(stmt.target) not in others):
            place = self.evaluator.places.of(target)
            if not place.varying.terms and place.variables.isdisjoint(changing):
                zero = self.code.constant(-0.0, in_memory(place.type), self.width)
                self._sums[target] = _Sum(target, Cell(zero), Cell(self.code.constant(0, "i1")))

    def close_sums(self) -> None:
        for kept in self._sums.values():
            with self.code.when(kept.is_used.get()):
                self._add(kept.target, kept.partial.get())
        self._sums = {}


def _converted(value: Expr, of: Type) -> Expr:
    """Return a conversion that is never folded, so that a literal stays an operand."""
    return Apply({"integer": "int"}.get(of.base, of.base), (value,), of)


def _may_meet(one: Ref, other: Ref) -> bool:
    is_hidden = (one.is_indirect or other.is_indirect) and not (one.root.is_scratch or other.root.is_scratch)
    return is_hidden or (one.root is other.root and all(a is b for a, b in zip(one.path, other.path, strict=False)))


def _grouped(updates: Sequence[_Update]) -> list[dict[int, _Update]]:
    """Gather the updates that differ only in their displacements, where that changes no element's order of updates."""
    groups: list[dict[int, _Update]] = []
    for update in updates:
        for group in reversed(groups):
            first = next(iter(group.values()))
            is_alike = first.place.row == update.place.row and first.formula == update.formula
            if is_alike and update.place.displacement not in group:
                group[update.place.displacement] = update
                break
            if not all(_are_apart(update.stmt, other.stmt) for other in group.values()):
                groups.append({update.place.displacement: update})
                break
        else:
            groups.append({update.place.displacement: update})
    return groups


def _are_apart(one: Assign, other: Assign) -> bool:
    if not _may_meet(one.target, other.target):
        return True
    differ = differ_by_constant(map(polynomial, one.target.indices), map(polynomial, other.target.indices))
    return differ and one.target.path == other.target.path and isinstance(one, Accumulate)
