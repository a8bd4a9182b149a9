"""Kind 16 keeps its 113 bits. The answers are exact fractions."""

import copy
import pickle
from fractions import Fraction

import numpy as np
import pytest

import fortlane
from helpers import needs_quad_dtype

pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).nmant != 63, reason="elsewhere `longdouble` is kind 16")
THIRD = Fraction(round(Fraction(2**114, 3)), 2**114)


def exact(value):
    return Fraction(*value.as_integer_ratio())


@needs_quad_dtype
def test_scalars_and_results(k):
    third = k.third()
    assert (exact(third), k.residual(third), exact(k.thirds(2)[1])) == (THIRD, 0, THIRD)
    assert k.residual(pickle.loads(pickle.dumps(third))) == 0
    assert (k.widest(third), k.widest(np.longdouble(1)), k.widest(1.0)) == (16, 16, 8)


@needs_quad_dtype
def test_arrays_change_in_place_with_gaps_too(k):
    x = np.ones((4, 2), k.third().dtype, order="F")
    k.divide(x[::2], 3)
    assert [exact(value) for value in x[:, 1]] == [THIRD, 1, THIRD, 1]
    with pytest.raises(TypeError, match="changed in place"):
        k.divide(np.ones((2, 2), order="F"), 3)


@needs_quad_dtype
def test_longdouble_arrays_get_the_nearest_values(k):
    x = np.asfortranarray(np.arange(-500, 500, dtype=np.longdouble).reshape(2, -1) * np.longdouble("1e3000"))
    wanted, one = x / 7, np.ones(1, np.longdouble)
    k.divide(x, 7)
    assert np.array_equal(x, wanted)
    assert exact(k.regrow(one)[0]) == THIRD and one[0] == np.longdouble(1) / 3


@needs_quad_dtype
def test_no_item_of_a_list_is_rounded(k):
    items = [2**100 + 1, np.longdouble(1) / 3, k.third(), 0.1, np.float32(0.1), np.uint64(2**64 - 1)]
    seen = k.bits_of(items).view(k.third().dtype)
    assert list(map(exact, seen)) == [Fraction(int(x)) if isinstance(x, np.integer) else exact(x) for x in items]
    for wrong in (["1"], [1j], [None], [True]):
        with pytest.raises(TypeError, match=r"real\(16\)"):
            k.bits_of(wrong)


@needs_quad_dtype
def test_a_narrower_dummy_rounds_once(k):
    above_a_tie = k.third().dtype.type(1) + 2.0**-53 + 2.0**-100
    assert k.narrow(above_a_tie) == 1 + 2.0**-52
    with pytest.raises(ValueError, match="range"):
        k.narrow(k.third().dtype.type("1e400"))


@needs_quad_dtype
def test_module_data_and_members_are_live(k):
    m, grain = k.modules.quad, k.types.grain_type(mass=k.third())
    m.level_q, m.heap = k.third(), k.thirds(3)
    m.table[1, 0] = grain.x[1] = k.third()
    m.heap *= 2
    assert [exact(x) for x in (m.level_q, m.table[1, 0], m.heap[2] / 2, grain.mass, grain.x[1])] == [THIRD] * 5
    assert abs(exact(m.tenth) - Fraction(1, 10)) < Fraction(1, 2**116)


@needs_quad_dtype
def test_containers(k):
    p = k.grain(70)
    p["mass"] = k.third()
    p["x"][:, 1] = k.thirds(70) * np.arange(70.0, 0, -1)
    p["mass"] *= 2
    assert (exact(p["mass"][69]), exact(p["x"][69, 1])) == (2 * THIRD, THIRD)
    p.sort(p["x"][:, 1])
    assert exact(p["x"][0, 1]) == THIRD and k.residual(p.to_numpy()["x"][0, 1]) == 0


@needs_quad_dtype
def test_callbacks(k):
    def halves(x, y):
        y[:] = x / 2
        return x / 2

    assert exact(k.apply_quad(halves)) == THIRD


@needs_quad_dtype
def test_complex_scalars_and_raw_arrays(k):
    z = k.turned(1)
    k.modules.quad.phase = pickle.loads(pickle.dumps(copy.deepcopy(z)))
    assert isinstance(z, np.clongdouble) and z * 1 == 1j * (np.longdouble(1) / 3)
    assert (exact(z.imag), exact(k.turned(k.modules.quad.phase).real)) == (THIRD, -THIRD)
    assert exact(k.turned(k.turned(k.third() * 3)).real) == -THIRD
    parts = np.ones((3, 2), z.real.dtype)
    k.turn_all(parts.view("V32")[:, 0])
    assert list(map(exact, parts[2])) == [-1, THIRD]


@needs_quad_dtype
def test_verify_compares_all_bits(k):
    x = np.full(100, np.nan, k.third().dtype)
    x[1:] = 1
    assert fortlane.verify(k.divide_all.using(backend="threads"), 100, x).same_bits


def test_a_load_alone_does_not_import_the_dtype(k, manifest, python):
    script = "import sys, fortlane; fortlane.load(sys.argv[1]).twice(1.0); print('numpy_quaddtype' in sys.modules)"
    assert python(script, manifest) == "False\n"


def test_without_the_dtype_only_its_values_are_refused(k, manifest, python):
    script = """
        import sys, fortlane, numpy
        sys.modules["numpy_quaddtype"] = None
        k = fortlane.load(sys.argv[1])
        print(k.widest(1.0), len(k.grain(70)), fortlane.verify(k.rate_all, 0, numpy.ones(0)).ok)
        try:
            k.third()
        except fortlane.Error as error:
            print(error)
    """
    printed = python(script, manifest)
    assert printed.startswith("8 70 True\n") and "pip install numpy-quaddtype" in printed
