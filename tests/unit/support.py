"""Constructors of IR. They fold nothing, and take a Python number or a Variable wherever an expression goes."""

import os
import random
from functools import partial

from fortlane.compiler import ir
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import INTEGER, LOGICAL, OFFSET
from fortlane.errors import Location

AT = Location("loop.f90", 7)
REAL = ir.Type("real", 8)
ENTRY = Entry("LOOP_OP", "step", "step", AT, over=("i",))
_RELATIONS = ("==", "/=", "<", "<=", ">", ">=")


def seeded(count):
    """Yield `count` seeds, each with a generator of its own, so that one example can be run again alone."""
    for seed in range(count * int(os.environ.get("FORTLANE_UNIT_SCALE", "1"))):
        yield seed, random.Random(seed)


def lift(value):
    if isinstance(value, bool):
        return ir.Const(value, LOGICAL)
    if isinstance(value, int):
        return ir.Const(value)
    if isinstance(value, float):
        return ir.Const(repr(value), REAL)
    return ir.ref(value) if isinstance(value, ir.Variable) else value


def _dims(bounds):
    """Make dimensions, each from an upper bound, a pair of bounds, or "*"."""
    pairs = (bound if isinstance(bound, tuple) else (1, bound) for bound in bounds)
    return tuple(ir.Dim(lift(low), None, True) if high == "*" else ir.Dim(lift(low), lift(high)) for low, high in pairs)


def variable(name, *bounds, of=INTEGER, **fields):
    return ir.Variable(name, of, _dims(bounds), **fields)


def temporary(name, *bounds, of=INTEGER):
    return ir.scratch(name, of, _dims(bounds))


def structure(*components, parent=None):
    derived = ir.DerivedType("record", "", AT, parent and parent.derived, frozenset(), lambda: components, dict)
    return ir.Type("derived", derived=derived)


def at(array, *subscripts):
    return ir.ref(array, *map(lift, subscripts))


def member(*steps):
    """Join variables and elements into one designator, such as `grid%nodes(2)`."""
    return ir.Ref(tuple(part for step in steps for part in lift(step).parts))


def op(name, *operands, of=None):
    args = tuple(map(lift, operands))
    widest = max((arg.type for arg in args), key=lambda type_: (type_.base == "real", type_.kind))
    return ir.Apply(name, args, of or (LOGICAL if name in _RELATIONS else args[0].type if name == "merge" else widest))


add, sub, mul = (partial(op, name) for name in "+-*")
wide = partial(op, "int", of=OFFSET)


def affine(slope, index, offset):
    """Return `slope*index + offset`, without the operations that do nothing, as the front end would."""
    term = lift(index) if slope == 1 else mul(slope, index)
    return term if offset == 0 else add(term, offset)


def invoke(*args):
    """Refer to a function of the user's."""
    function = ir.Procedure("f", "", AT, frozenset(), lambda: ir.Signature((), None), None)
    return ir.Invoke(function, tuple(map(lift, args)), INTEGER)


def let(target, value):
    return ir.Assign(AT, lift(target), lift(value))


def do(index, first, last, *body, step=1):
    return ir.Do(AT, index, lift(first), lift(last), lift(step), body)


def when(test, *then, otherwise=()):
    return ir.If(AT, lift(test), then, tuple(otherwise))


def block(label, *body):
    return ir.Block(AT, label, body)


def repeat(*body):
    return ir.Repeat(AT, body)


def leave(label):
    return ir.Exit(AT, label)


def declare(*variables):
    return ir.Declare(AT, variables)


def stop():
    return ir.Stop(AT, None, False)
