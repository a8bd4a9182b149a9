"""The memory of each variable of one variant. LLVM keeps most of what is on the stack in registers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from fortlane.abi.layouts import MAX_STACK_BYTES
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import INTEGER, OFFSET, Assign, Const, Expr, Type, Variable, given, ref
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, minus, plus, times
from fortlane.compiler.ir.shapes import sizeof
from fortlane.compiler.lanes.foreign import is_holdable
from fortlane.compiler.lanes.widen import Variant
from fortlane.compiler.llvm.functions import Function
from fortlane.compiler.llvm.numbers import in_memory
from fortlane.compiler.llvm.values import Value
from fortlane.compiler.scalarise.outline.views import Views

START = given("fl_start", INTEGER)  # the lanes of the block that come before this vector
WITHIN = given("fl_within", INTEGER)  # the place of a lane in its vector, from 0
SHAPE = "fl_shape"  # the name of the variables that hold bounds and strides
LARGEST_ON_STACK = 2**15  # bytes
_BYTE = Type("logical", 1)


@dataclass(frozen=True)
class Shape:
    """The bounds of an array. An element lies `sum(subscript*stride) - origin` elements from the first."""

    bounds: list[tuple[Expr, Expr]]
    strides: list[Poly]
    origin: Poly
    size: Poly


def shape_of(bounds: list[tuple[Expr, Expr]], settings: list[Assign]) -> Shape:
    """Return a shape that is in terms of constants and new variables, and append the statements that set those."""

    def fixed(value: Expr) -> Expr:
        if isinstance(value := convert(value, OFFSET), Const):
            return value
        settings.append(Assign(START.at, ref(given(SHAPE, OFFSET)), value))
        return settings[-1].target

    bounds = [(fixed(lower), fixed(upper)) for lower, upper in bounds]
    strides, origin = [convert(ONE, OFFSET)], convert(ZERO, OFFSET)
    for lower, upper in bounds:
        origin = plus(origin, times(lower, strides[-1]))
        strides.append(fixed(times(strides[-1], apply("max", plus(minus(upper, lower), ONE), ZERO))))
    *steps, size = map(polynomial, strides)
    return Shape(bounds, steps, polynomial(fixed(origin)), size)


class Homes:
    """The addresses of the variables. Those in `passed` are the caller's, and the others get memory on first use."""

    def __init__(self, code: Function, variant: Variant, views: Views, passed: Mapping[Variable, Value]) -> None:
        self.code, self.variant, self.views, self.storage = code, variant, views, variant.storage
        self.addresses = dict(passed)
        self.shapes: dict[Variable, Shape] = {}
        self._kept: dict[Variable, int] = {}
        self._stack_bytes = 0

    def owner(self, variable: Variable) -> Variable:
        """Return the variable whose memory this one has."""
        return self.storage.outer.get(variable) or self.storage.slots.get(variable, variable)

    def type_in_memory(self, variable: Variable) -> Type:
        is_flag = variable.type.base == "logical" and variable in self.storage.varying
        return _BYTE if is_flag and variable not in self.storage.by_lane else variable.type

    def shape(self, array: Variable) -> Shape:
        """Return the shape of an array. Unless its bounds are constants, `describe` must have been called for it."""
        array = self.storage.outer.get(array, array)
        if array not in self.shapes:
            settings = self.describe(array)
            assert not settings, array
        return self.shapes[array]

    def describe(self, array: Variable) -> list[Assign]:
        """Note the shape of an array, and return the statements that work it out."""
        settings: list[Assign] = []
        if array.is_generated or array.is_parameter or array.storage == "component":
            bounds = [(dim.lower or ONE, dim.upper or ONE) for dim in array.dims]
        else:
            bounds = self.views.bounds(array)
        self.shapes[array] = shape_of(bounds, settings)
        return settings

    def bytes_of(self, variable: Variable) -> Poly:
        each_lane = self.shape(variable).size * (sizeof(self.type_in_memory(variable)) or 0)
        return each_lane * self.variant.copies(variable)

    def address(self, variable: Variable) -> Value:
        variable = self.views.kernel.captures.unflattened(self.owner(variable))
        if variable not in self.addresses:
            self.addresses[variable] = self._made(variable)
        address = self.addresses[variable]
        return address.load("ptr") if variable in self._kept else address

    def _made(self, variable: Variable) -> Value:
        code, of, size = self.code, self.type_in_memory(variable), self.bytes_of(variable).constant
        copies = self.variant.copies(variable)
        if is_holdable(of) and not variable.dims and copies <= self.variant.width:
            return code.slot(in_memory(of), copies * (copies > 1))
        if size is not None and size <= LARGEST_ON_STACK and self._stack_bytes + size <= MAX_STACK_BYTES // 2:
            self._stack_bytes += size
            return code.slot("i8", count=max(size, 2))
        self._kept[variable] = len(self._kept) + 1
        self.addresses[variable] = code.slot("ptr")
        if size is not None:
            with code.at_entry():
                self.allocate(variable, code.constant(size, "i64"))
        return self.addresses[variable]

    def allocate(self, array: Variable, size: Value) -> None:
        """Give an array this many bytes of the memory that the thread keeps between calls."""
        if array not in self.addresses:
            self.addresses[array] = self._made(array)
        number = self.code.constant(self._kept[array], "i32")
        self.addresses[array].store(self.code.call("fortlane_scratch", [number, size], "ptr", marks="noalias"))
