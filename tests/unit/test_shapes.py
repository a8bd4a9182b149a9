"""The sizes of types and variables, against NumPy's aligned structures."""

import numpy as np
import pytest

from fortlane.compiler.ir import INTEGER, Attr, Dim, Type, Variable
from fortlane.compiler.ir.shapes import alignment, constant_size, points, sizeof
from unit.support import REAL, lift, seeded, structure, variable

n = variable("n")
PLAIN = [
    *((Type("integer", kind), f"i{kind}") for kind in (1, 2, 4, 8)),
    *((Type("logical", kind), f"i{kind}") for kind in (1, 4)),
    *((Type("real", kind), f"f{kind}") for kind in (4, 8)),
    *((Type("complex", kind), f"c{2 * kind}") for kind in (4, 8)),
    (Type("real", 10), np.longdouble),
    (Type("complex", 10), np.clongdouble),
    (Type("character", 1, lift(3)), "S3"),
    (Type("character", 4, lift(3)), "U3"),
]


def random_structure(rng, depth):
    """Return a derived type and the dtype of the same C structure, in which a parent is the first member."""
    parent, inherited = random_structure(rng, depth - 1) if depth and rng.random() < 0.3 else (None, None)
    components, fields = [], [("parent", inherited)] if parent else []
    for name in "abcd"[: rng.randint(1, 4)]:
        of, dtype = random_structure(rng, depth - 1) if depth and rng.random() < 0.2 else rng.choice(PLAIN)
        shape = rng.choice([(), (), (), (3,), (2, 3)])
        components.append(variable(name, *((0, extent - 1) for extent in shape), of=of))
        fields.append((name, dtype, shape))
    return structure(*components, parent=parent), np.dtype(fields, align=True)


def test_a_derived_type_has_the_size_and_alignment_of_the_c_structure():
    for seed, rng in seeded(500):
        of, dtype = random_structure(rng, 2)
        assert (sizeof(of), alignment(of)) == (dtype.itemsize, dtype.alignment), seed
        assert sizeof(variable("array", 5, of=of)) == 5 * dtype.itemsize, seed


@pytest.mark.parametrize(
    "thing",
    [
        variable("automatic", n),
        variable("assumed_size", "*", storage="dummy"),
        variable("old_style", 1, storage="dummy"),
        Variable("allocatable", REAL, (Dim(),), attributes=frozenset([Attr.ALLOCATABLE])),
        Type("character", 1, "*"),
        Type("character", 1, lift(n)),
        Type("derived", derived=structure(n).derived, polymorphic=True),
        structure(n, variable("unknown", attributes=frozenset([Attr.UNREADABLE]))),
    ],
)
def test_a_size_that_is_not_a_constant_is_unknown(thing):
    assert sizeof(thing) is None


def test_an_empty_array_or_string_takes_no_bytes():
    assert constant_size(variable("empty", (3, 1), (3, 1))) == 0
    assert sizeof(Type("character", 1, lift(-2))) == 0
    assert sizeof(variable("single", 1)) == sizeof(INTEGER) == 4


def test_points_come_in_array_element_order():
    assert list(points([(1, 2), (0, 1)])) == [(1, 0), (2, 0), (1, 1), (2, 1)]
