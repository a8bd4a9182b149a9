"""The values of expressions. One that is the same in all lanes is a scalar."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add, and_, mul, or_

from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.ir import OFFSET, Apply, Assign, Builtin, Const, Expr, Internal, Ref, Stmt, Variable, given, ref
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.shapes import constant_size, sizeof
from fortlane.compiler.ir.walk import INQUIRIES, expressions, loads_of
from fortlane.compiler.lanes.foreign import MODEL_NUMBERS, complex_part
from fortlane.compiler.lanes.string_tests import StringTest, string_test
from fortlane.compiler.lanes.target import BLOCK, LANE, LANES, Target
from fortlane.compiler.llvm import philox
from fortlane.compiler.llvm.homes import START, WITHIN, Homes
from fortlane.compiler.llvm.numbers import in_memory, in_registers, is_plain_constant, loaded, model_number, number_of
from fortlane.compiler.llvm.operations import Operations
from fortlane.compiler.llvm.places import ADDRESS, FIRST_STRIDE, Place, Places, spaced_row
from fortlane.compiler.llvm.rows import MOST_INTERLEAVED, SPACED_ROW, columns_of, cut_into_rows, repeated
from fortlane.compiler.llvm.values import Value

SEED, CALL_NUMBER = given("fl_seed", OFFSET), given("fl_call_number", OFFSET)
_FURTHEST_AHEAD = 200  # statements in which the rest of a row is sought
_LINE, _WIDEST_PREFETCHED = 64, 256  # bytes of a cache line, and of one iteration's structure
_AHEAD, _NEAREST_AHEAD = 128, 1024  # iterations, and bytes
_MOST_SELECTED = 12  # elements of a lane's own array, among which selects are quicker than a gather
_MOST_BROADCAST, _MOST_PERMUTED = 4, 3  # elements, and registers, of a table that needs no gather
_FORWARDED = 4  # offsets in one store. Intel's cores stall on a load from the upper half of a recent, wider one.
_CONSTANTS = {Builtin.ZERO: 0, Builtin.ONE: 1, Builtin.INFINITY: math.inf}


class Evaluator:
    """Emits the code of expressions, for the vector and the mask that the statement emitter has set."""

    def __init__(self, homes: Homes, target: Target) -> None:
        self.homes, self.target, self.places = homes, target, Places(homes)
        self.code, self.width = homes.code, homes.variant.width
        self.is_in_phase = False
        self.exists: Value | None = None  # the lanes of this vector that hold iterations, or None for all
        self.mask: Value | None = None  # those of them that are on
        self.flag: Ref | None = None  # between phases, the flag of the lanes that are on
        self.ahead: Sequence[Stmt] = ()  # the rest of the straight code, from this statement on
        self._gathered: dict[Place, dict[int, Value]] = {}
        self.prefetched: set[Place] = set()  # in this phase
        self._offsets: dict[Poly, list[Value]] = {}

    @property
    def operations(self) -> Operations:
        return Operations(self.target, self.mask)

    def load(self, place: Place) -> Value:
        """Return what memory holds at a place that all lanes share."""
        return self.address(place).load(in_memory(place.type))

    def forget(self, changed: Variable | None = None) -> None:
        """Drop the rows and offsets that depend on a variable, or all of them."""
        kept = {} if changed is None else self._gathered
        self._gathered = {row: values for row, values in kept.items() if not _depends(row, changed)}
        self._offsets = {
            row.varying: self._offsets[row.varying] for row in self._gathered if row.varying in self._offsets
        }

    def value(self, expr: Expr) -> Value:
        if isinstance(expr, Const):
            return self.code.constant(number_of(expr), in_registers(expr.type))
        if element := expr if isinstance(expr, Ref) else complex_part(expr):
            return self._element(element)
        if isinstance(expr, Internal):
            return self._builtin(expr)
        assert isinstance(expr, Apply), expr
        if expr.name in MODEL_NUMBERS:
            return self.code.constant(model_number(expr.name, expr.type), in_registers(expr.type))
        if expr.name in INQUIRIES:
            return self._inquiry(expr).to(in_registers(expr.type))
        if test := string_test(expr):
            return self._matches(test) if expr.name == "==" else ~self._matches(test)
        operands = [self.value(operand) for operand in expressions(expr)]
        return self.operations.apply(expr, operands)

    def stored(self, stmt: Assign) -> Value:
        """Return the value of an assignment, as the memory of its target holds it."""
        value = self.operations.converted(self.value(stmt.value), stmt.target.type)
        return value.to(in_memory(self.places.of(stmt.target).type))

    def integer(self, poly: Poly, kind: str = "i64") -> Value:
        """Return the value of a polynomial. What the lanes share is multiplied first."""
        terms = []
        for monomial, factor in poly.terms.items():
            atoms = [self.value(atom).to(kind) for atom in sorted(monomial, key=self.places.varies)]
            terms.append(reduce(mul, atoms, self.code.constant(factor, kind)))
        return reduce(add, terms) if terms else self.code.constant(0, kind)

    def address(self, place: Place, offset: Value | int = 0) -> Value:
        """Return the address of a place, with `offset` for the part that differs between lanes."""
        if place.root is None:
            return (self.integer(place.uniform) + offset).cast("inttoptr", "ptr").at(place.displacement)
        start = self.homes.address(place.root)
        return (
            (start.at(self.integer(place.uniform)) if place.uniform.terms else start).at(offset).at(place.displacement)
        )

    def mask_for(self, place: Place) -> Value | None:
        """Return the mask of a contiguous access. The memory of lanes that are off is theirs alone, so needs none."""
        return None if place.root in self.places.varying else self.mask

    def prefetch(self, place: Place) -> None:
        """Ask for the elements that a later block will need, if they follow each other. The processor is too late."""
        stride, root = place.stride and place.stride.constant, place.root
        if not stride or stride < 0 or root is None or root.is_generated:
            return
        is_whole = stride <= _WIDEST_PREFETCHED  # or else only the line that each lane needs
        stream = replace(
            place, displacement=place.displacement // (max(stride, _LINE) if is_whole else _LINE), type=OFFSET
        )
        if stream not in self.prefetched and self.homes.variant.prefetches:
            self.prefetched.add(stream)
            iterations = _AHEAD if is_whole else 2 * self.width
            ahead = sizeof(root.type) or 0 if root.is_container else max(iterations * stride, _NEAREST_AHEAD)
            start, words = self.address(place, ahead), [self.code.constant(word, "i32") for word in (0, 3, 1)]
            for offset in range(0, stride * self.width, _LINE if is_whole else stride):
                self.code.call("llvm.prefetch.p0", [start.at(offset), *words])

    def first_on(self) -> Value:
        if self.mask is None or self.mask is self.exists:
            return self.code.constant(0, "i64")
        return self.mask.as_integer().intrinsic("cttz", self.code.constant(1, "i1"))

    def flags(self, flag: Ref) -> Value:
        """Return the flags of the whole block as the bits of one integer."""
        on = self.homes.address(flag.root).load("i8", BLOCK).frozen().differs(0).cast("bitcast", f"i{BLOCK}", 0)
        return on & _lowest_bits(self.value(ref(LANES)), BLOCK)

    def _element(self, element: Ref) -> Value:
        root = element.root
        if root is WITHIN:
            return self.code.constants(range(self.width), "i32")
        if root is LANE:
            return self.value(ref(WITHIN)) + (self.value(ref(START)) + 1)
        if root.initial and is_plain_constant(element):
            return self.operations.converted(self.value(root.initial), root.type)
        place = self.places.of(element)
        kind = in_memory(place.type)
        if not place.varying.terms:
            return loaded(self.load(place), place.type)
        self.prefetch(place)
        if place.is_contiguous:
            return loaded(self.address(place).load(kind, self.width, self.mask_for(place)), place.type)
        if runs := self.likely_runs(element):
            values = [(on, self.address(run).load(kind, self.width, on)) for on, run in runs]
            usual = reduce(lambda rest, one: one[0].select(one[1], rest), values[1:], values[0][1])
            gathered = partial(self._one_by_one, place)
            return loaded(self.operations.unless(usual, missed_by(runs), gathered), place.type)
        if choices := self.choices(place):
            values = [(is_this, address.load(kind, self.width)) for is_this, address in choices]
            return loaded(reduce(lambda rest, one: one[0].select(one[1], rest), values[1:], values[0][1]), place.type)
        if (picked := self._from_small_table(element, place)) is not None:
            return loaded(picked, place.type)
        if place.displacement not in self._gathered.get(place.row, ()) and not self._gather_spaced(element, place):
            found = self._gather(place)
            self._gathered.setdefault(place.row, {}).update(found)
        return loaded(self._gathered[place.row][place.displacement], place.type)

    def _matches(self, test: StringTest) -> Value:
        """Return whether a string has the text. Its words are loaded as bytes, since they need not be aligned."""
        place, matches = self.places.of(test.string), []
        offsets = self._lane_offsets(place) if place.varying.terms else [0]
        for at, text in test.words().items():
            starts = (self.address(place, offset).at(at) for offset in offsets)
            words = [start.load("i8", len(text)).cast("bitcast", f"i{8 * len(text)}", 0) for start in starts]
            found = self.code.vector(words) if place.varying.terms else words[0]
            matches.append(found.equals(int.from_bytes(text, sys.byteorder)))
        return reduce(and_, matches)

    def _one_by_one(self, place: Place) -> Value:
        kind = in_memory(place.type)
        return columns_of([self.address(place, offset).load(kind) for offset in self._lane_offsets(place)])[0]

    def likely_runs(self, element: Ref) -> list[tuple[Value, Place]]:
        """Return the runs of adjacent elements that the lanes probably mean, each with the lanes that do mean it.

        A pointer component mostly has a stride of 1, and `q(i, species(i))` lies in one of a few columns. A masked
        access to each run is quicker than a gather or a scatter.
        """
        place = self.places.of(element)
        if place.root is None and place.stride is not None and place.stride.constant is None:
            runs = [(self.integer(place.stride).equals(place.size), place)]
        else:
            runs = [(self.value(index).equals(n), column) for index, n, column in self.places.few_columns(element)]
        masks = (means.frozen().splat(self.width) for means, _ in runs)
        return [(on if self.mask is None else on & self.mask, run) for on, (_, run) in zip(masks, runs, strict=True)]

    def has_choices(self, place: Place) -> bool:
        """Return whether a place is in a small array of each lane's own, which can stay in registers."""
        is_own = place.root in self.places.varying and place.root not in self.homes.storage.by_lane
        return is_own and place.root is not None and 0 < (constant_size(place.root) or 0) <= _MOST_SELECTED

    def choices(self, place: Place) -> list[tuple[Value, Value]]:
        """For each element of such an array, return the lanes that mean it, and its address."""
        if not self.has_choices(place) or place.root is None:
            return []
        first = self.places.of(ref(place.root))
        step = self.width * place.size
        index = self.integer(place.distance_from(first, step), "i32")
        return [(index.equals(n), self.address(first, n * step)) for n in range(constant_size(place.root) or 0)]

    def _from_small_table(self, element: Ref, place: Place) -> Value | None:
        """If the lanes choose among a few adjacent elements, load those once, and permute them."""
        start, count = self.places.small_table(element)
        kind, width = in_memory(place.type), self.width
        can_permute = place.size >= 4 and width * place.size <= self.target.machine.register_bytes
        if not 0 < count <= (_MOST_PERMUTED * width if can_permute else _MOST_BROADCAST):
            return None
        index, address = self.integer(place.distance_from(start, place.size), "i32"), self.address(start)
        if count <= _MOST_BROADCAST:
            step, parts = 1, [address.at(n, kind).load(kind) for n in range(count)]
        else:
            within, lanes, step = (index & width - 1).to(f"i{8 * place.size}"), range(width), width
            masks = {n: self.code.constants([n + lane < count for lane in lanes], "i1") for n in range(0, count, width)}
            tables = [address.at(n, kind).load(kind, width, mask) for n, mask in masks.items()]
            parts = [self.code.vector([table.lane(within.lane(lane)) for lane in lanes]) for table in tables]
        picked = parts[0].splat(width)
        for number, part in enumerate(parts[1:], 1):
            picked = (index >= number * step).select(part, picked)
        gathered = partial(self._one_by_one, place)  # old codes run from one column into the next
        return self.operations.unless(picked, (index < 0) | (index >= count), gathered)

    def _gather(self, place: Place) -> dict[int, Value]:
        """Load an element, and its neighbours that this straight code will load. Return each by its displacement."""
        wanted, kind = self._wanted(place) - self._gathered.get(place.row, {}).keys(), in_memory(place.type)
        if not (whole := dense_row(place, wanted)):
            row = next(row for row in cut_into_rows(wanted, place.size) if place.displacement in row)
            return self._rows(place, [row], self._shared_offsets(place))
        count, found = len(whole), {at: self.code.slot(kind, self.width) for at in whole}
        for is_dense in self.by_density(place, whole):
            if is_dense:
                mixed = self.address(place.row, whole[0]).load(kind, count * self.width, repeated(self.mask, count))
                columns = {at: mixed.shuffle(range(column, mixed.lanes, count)) for column, at in enumerate(whole)}
            else:
                columns = self._rows(place, cut_into_rows(whole, place.size), self._lane_offsets(place))
            for at, column in columns.items():
                found[at].store(column)
        return {at: room.load(kind, self.width) for at, room in found.items()}

    def _gather_spaced(self, element: Ref, place: Place) -> bool:
        """Load `f(c, i - 1)`, `f(c, i)` and `f(c, i + 1)` as one masked row, if the first extent is small enough."""
        has_room = self.width % SPACED_ROW == 0 and SPACED_ROW * place.size <= self.target.machine.register_bytes
        step, gap = self.places.spacing(element) if has_room else (Poly(), 0)
        if not gap or len(self._wanted(place)) > 1 or not (row := spaced_row(place, self._ahead_of(place), step, gap)):
            return False
        kind = in_memory(place.type)
        found = {member: self.code.slot(kind, self.width) for member in row.values()}
        for is_spaced in [True] if step.constant else self.code.either(self.integer(step).equals(gap * place.size)):
            offsets = self._lane_offsets(place)  # in each branch, or LLVM works out all addresses ahead and spills them
            if is_spaced:
                used = self.code.constants([at in row for at in range(SPACED_ROW)], "i1")
                columns = columns_of([self.address(row[0], offset).load(kind, SPACED_ROW, used) for offset in offsets])
            for at, member in row.items():
                singles = (self.address(member, offset).load(kind) for offset in offsets)
                found[member].store(columns[at] if is_spaced else self.code.vector(list(singles)))
        for member, room in found.items():
            self._gathered.setdefault(member.row, {})[member.displacement] = room.load(kind, self.width)
        return True

    def _shared_offsets(self, place: Place) -> list[Value]:
        if place.varying not in self._offsets:
            self._offsets[place.varying] = self._lane_offsets(place)
        return self._offsets[place.varying]

    def by_density(self, place: Place, whole: Sequence[int]) -> Iterable[bool]:
        """Yield True where the lanes' structures follow each other with no gap, and False where they may not."""
        if place.stride is None or place.stride.constant:
            return [True]
        return self.code.either(self.integer(place.stride).equals(len(whole) * place.size))

    def _rows(self, place: Place, rows: Sequence[range], offsets: Sequence[Value]) -> dict[int, Value]:
        """Load these rows at each lane's offset, and return their columns by displacement."""
        kind, found = in_memory(place.type), dict[int, Value]()
        for row in rows:
            starts = (self.address(place.row, offset).at(row[0]) for offset in offsets)
            columns = columns_of([start.load(kind, len(row) * (len(row) > 1)) for start in starts])
            found.update(zip(row, columns, strict=True))
        return found

    def _wanted(self, place: Place) -> set[int]:
        return {other.displacement for other in self._ahead_of(place) if other.row == place.row}

    def _ahead_of(self, place: Place) -> set[Place]:
        """Return a place, and all that this straight code will load before that one may change."""
        found = {place}
        for stmt in self.ahead[:_FURTHEST_AHEAD]:
            if isinstance(stmt, Assign):
                found.update(self.places.of(load) for load in loads_of(stmt) if load.indices and _is_number(load))
                if _depends(place, stmt.target.root):
                    break
        return found

    def _lane_offsets(self, place: Place) -> list[Value]:
        """Return each lane's offset. A lane that is off takes that of one that is on, so that it can load too."""
        if place.stride is not None and self.mask is None:
            stride = self.integer(place.stride)
            return [stride * lane for lane in range(self.width)]
        offsets = self.integer(place.varying)
        if self.mask is not None:
            offsets = self.mask.select(offsets, offsets.lane(self.first_on()))
        # Loads from memory are cheaper than the extractions that LLVM would turn them into.
        room = self.code.slot("i64", self.width)
        for first in range(0, self.width, _FORWARDED):
            room.at(8 * first).store(offsets.shuffle(range(first, first + _FORWARDED)), volatile=True)
        return [room.at(8 * lane).load("i64", volatile=True) for lane in range(self.width)]

    def _builtin(self, expr: Internal) -> Value:
        operation, code = expr.operation, self.code
        if operation in _CONSTANTS:
            return code.constant(_CONSTANTS[operation], in_registers(expr.type))
        if operation is Builtin.EXISTS:
            return code.constant(1, "i1", self.width) if self.exists is None else self.exists
        if operation is Builtin.UNIFORM:
            seed, call, stream, drawn = (self.value(arg).to("i64") for arg in (ref(SEED), ref(CALL_NUMBER), *expr.args))
            return philox.uniform(seed, call, stream, drawn, expr.type.kind)
        (operand,) = expr.args
        if operation is Builtin.HIDDEN:
            return self.value(operand)
        assert isinstance(operand, Ref)
        if operation is Builtin.ANY:
            return self.value(operand).any() if self.is_in_phase else self.flags(operand).differs(0)
        if self.is_in_phase or not self.places.varies(operand):
            return self.value(operand).lane(self.first_on())
        assert self.flag
        first = self.flags(self.flag).intrinsic("cttz", code.constant(1, "i1")).to("i64")
        return self.homes.address(operand.root).at(first, in_memory(operand.type)).load(in_memory(operand.type))

    def _inquiry(self, call: Apply) -> Value:
        whole, *others = call.args
        assert isinstance(whole, Ref)
        array, is_described = whole.path[-1], bool(whole.parts[1:]) and whole.path[-1].is_indirect
        if call.type.base == "logical":
            if is_described:
                return self.value(self.places.word(whole, ADDRESS)).differs(0)
            return self.value(self.homes.views.field(array, "exists"))
        if is_described:
            words = [FIRST_STRIDE + 3 * dim for dim in range(len(array.dims))]
            bounds: Sequence[Sequence[Expr]] = [[self.places.word(whole, at + n) for n in (1, 2)] for at in words]
        else:
            bounds = self.homes.shape(array).bounds
        dim = integer(others[0]) if others else None
        ends = [[self.value(end) for end in pair] for pair in (bounds[dim - 1 : dim] if dim else bounds)]
        if call.name == "size":
            return reduce(mul, ((upper < lower).select(0, upper - lower + 1) for lower, upper in ends))
        ((lower, upper),) = ends
        return (upper < lower).select(1, lower) if call.name == "lbound" else (upper < lower).select(0, upper)


def _lowest_bits(count: Value, bits: int) -> Value:
    """Return an integer of `bits` bits whose lowest `count` are set. At least one must be."""
    element = f"i{bits}"
    return count.code.constant(-1, element) >> (bits - count).to(element)


def dense_row(place: Place, displacements: set[int]) -> range | None:
    """Return the displacements of a whole small structure, if the lanes' structures may follow each other with no gap.

    Where the stride is known only at run time, as in `x(:, :)`, the structure is taken to be as long as what is used.
    """
    if place.stride is None:
        return None
    lengths = (count * place.size for count in range(MOST_INTERLEAVED, 1, -1))
    strides = [length for length in lengths if place.stride.constant in (None, length)]
    rows = (range(first, first + stride, place.size) for stride in strides for first in sorted(displacements))
    return next((row for row in rows if place.displacement in row and displacements.issuperset(row)), None)


def missed_by(runs: Sequence[tuple[Value, Place]]) -> Value:
    """Return the lanes that mean none of these runs."""
    return ~reduce(or_, (on for on, _ in runs))


def _depends(place: Place, changed: Variable | None) -> bool:
    """Return whether a store to a variable may change a place or what it holds."""
    is_reached = changed is place.root or (place.root is None and changed is not None and not changed.is_scratch)
    return is_reached or changed in place.variables


def _is_number(element: Ref) -> bool:
    return element.type.base in ("integer", "real", "logical")
