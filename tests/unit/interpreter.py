"""A reference interpreter of scalar IR. It shares only the node classes with the product, and follows the standard."""

import itertools
import math
import operator
from fractions import Fraction
from typing import NamedTuple

from fortlane.compiler import ir

MAX_STEPS = 5000


class Invalid(Exception):
    """The program has done something that Fortran forbids."""


class Trap(Invalid):
    """It has left an array's bounds, or made an integer division that has no result."""


class Overflow(Invalid):
    """An integer does not fit its kind."""


class _Jump(Exception):
    """Control leaves the block with this label, or with None the program."""


class Event(NamedTuple):
    """One read or write. A `cell` is a path and its subscripts."""

    cell: tuple
    is_write: bool
    stmt: object
    ref: object


def _quotient(a, b):
    if b == 0 or (b == -1 and a in (-(2**31), -(2**63))):
        raise Trap(f"{a}/{b}")
    return math.trunc(Fraction(a, b))


_OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if isinstance(a + b, float) else _quotient(a, b),
    "**": lambda a, b: a**b if b >= 0 else _quotient(1, a**-b),
    "mod": lambda a, b: a - b * _quotient(a, b),
    "modulo": lambda a, b: (a - b * _quotient(a, b) + b) % b,
    "neg": operator.neg,
    "()": lambda a: a,
    "int": math.trunc,
    "real": float,
    "abs": abs,
    "min": min,
    "max": max,
    "iand": operator.and_,
    "ior": operator.or_,
    "ieor": operator.xor,
    "merge": lambda a, b, test: a if test else b,
    "==": operator.eq,
    "/=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    ".and.": lambda a, b: a and b,
    ".or.": lambda a, b: a or b,
    ".eqv.": operator.eq,
    ".neqv.": operator.ne,
    ".not.": operator.not_,
}


def _stored(value, of):
    if of.base != "integer":
        return float(value) if of.base == "real" else value
    if not -(1 << (8 * of.kind - 1)) <= value < 1 << (8 * of.kind - 1):
        raise Overflow(value)
    return int(value)


class Machine:
    """The memory of one run. `values` gives scalars, and `fill(cell)` the first value of any other of the user's."""

    def __init__(self, values=None, fill=None):
        self.memory = {((variable,), ()): value for variable, value in (values or {}).items()}
        self.fill = fill
        self.events = []
        self.stopped = False
        self._bounds, self._stmt, self._steps = {}, None, 0

    def bounds(self, array):
        """Return the bounds of each dimension. An array of unknown size has one element in its last."""
        if array not in self._bounds:
            pairs = ((dim.lower, dim.upper or dim.lower) for dim in array.dims)
            self._bounds[array] = [(self.value(lower), self.value(upper)) for lower, upper in pairs]
        return self._bounds[array]

    def cells(self, array):
        places = itertools.product(*(range(lower, upper + 1) for lower, upper in self.bounds(array)))
        return {((array,), place) for place in places}

    def peek(self, cell):
        if cell in self.memory:
            return self.memory[cell]
        if cell[0][0].origin is not ir.Origin.USER or not self.fill:
            raise Invalid(f"{cell} has no value")
        return _stored(self.fill(cell), cell[0][-1].type)

    def forget(self, variables):
        self.memory = {cell: value for cell, value in self.memory.items() if cell[0][0] not in variables}

    def _touch(self, element, is_write):
        place = []
        for part in element.parts:
            for subscript, (lower, upper) in zip(part.subscripts, self.bounds(part.variable), strict=True):
                place.append(self.value(subscript))
                if not lower <= place[-1] <= upper:
                    raise Trap(f"{part.variable} has no subscript {place[-1]}")
        cell = element.path, tuple(place)
        self.events.append(Event(cell, is_write, self._stmt, element))
        return cell

    def _store(self, target, value):
        self.memory[self._touch(target, True)] = _stored(value, target.type)

    def value(self, expr):
        """Evaluate an expression. Every operand is evaluated, as a compiler may."""
        if isinstance(expr, ir.Const):
            return _stored(expr.value, expr.type)
        if isinstance(expr, ir.Ref):
            return self.peek(self._touch(expr, False))
        if isinstance(expr, ir.Invoke):
            raise Trap("a user's function may do anything")
        if expr.name in ("size", "ubound"):
            lower, upper = self.bounds(expr.args[0].root)[expr.args[1].value - 1]
            return 0 if upper < lower else upper if expr.name == "ubound" else upper - lower + 1
        return _stored(_OPERATIONS[expr.name](*[self.value(arg) for arg in expr.args]), expr.type)

    def run(self, body):
        """Run a whole program, and return the machine."""
        try:
            self.sequence(body)
        except _Jump as jump:
            assert jump.args == (None,), "an exit has left the program"
            self.stopped = True
        return self

    def sequence(self, body):
        for stmt in body:
            self.execute(stmt)

    def execute(self, stmt):
        self._stmt, self._steps = stmt, self._steps + 1
        if self._steps > MAX_STEPS:
            raise Invalid("the program does not end")
        match stmt:
            case ir.Assign():
                self._store(stmt.target, self.value(stmt.value))
            case ir.If():
                self.sequence(stmt.then if self.value(stmt.test) else stmt.otherwise)
            case ir.Do():
                trips = self.trips(stmt)
                for index in (*trips, trips.start + len(trips) * trips.step):
                    self._stmt = stmt
                    self._store(ir.ref(stmt.index), index)
                    self.sequence(stmt.body if index in trips else ())
            case ir.Repeat():
                while True:
                    self.sequence(stmt.body or (stmt,))
            case ir.Block():
                try:
                    self.sequence(stmt.body)
                except _Jump as jump:
                    if jump.args[0] is not stmt.label:
                        raise
            case ir.Exit():
                raise _Jump(stmt.label)
            case ir.Stop():
                raise _Jump(None)
            case ir.Declare():
                self.forget(stmt.variables)
                for variable in stmt.variables:
                    self._bounds.pop(variable, None)
                    self.bounds(variable)
            case _:
                raise NotImplementedError(stmt)

    def trips(self, loop):
        """Return the values that a loop's index would take if the loop started now."""
        first, last, step = (self.value(bound) for bound in (loop.first, loop.last, loop.step))
        if step == 0:
            raise Invalid("a step is zero")
        return range(first, last + (1 if step > 0 else -1), step)

    def iteration(self, loop, index):
        """Run one iteration of a loop, and return its reads and writes."""
        self.memory[(loop.index,), ()], self.events = index, []
        self.sequence(loop.body)
        return self.events

    def results(self):
        """Return all that the user's program could see: whether it stopped, and the variables that have changed."""
        start = Machine(fill=self.fill)
        kept = {cell: value for cell, value in self.memory.items() if not cell[0][0].is_scratch}
        return self.stopped, {cell: value for cell, value in kept.items() if value != start.peek(cell)}


def evaluate(expr, values=None, fill=None):
    return Machine(values, fill).value(expr)


def filled(salt, low=-3, high=5):
    """Return a `fill` that gives each cell a small value of its own, whatever the order in which cells are read."""

    def fill(cell):
        path, place = cell
        number = low + hash((salt, *path[-1].name.encode(), *(2 * n for n in place))) % (high - low + 1)
        return number > 0 if path[-1].type.base == "logical" else number

    return fill
