"""Intrinsic scalars and arrays as arguments and results."""

import inspect
import pickle
import pydoc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fortlane
from helpers import needs_quad_dtype

SOURCE = (Path(__file__).parent / "sources" / "forms.f90").read_text()
NAMES = """axpy split narrow shapes corner number present_ones invert positive count_true shout repeated initials length
greet ramp extend bump renew quad extended conjugate cube anything outside labelled from_common"""


@pytest.fixture(scope="module")
def manifest(project):
    return project('SOURCES("forms.f90")' + "".join(f"ROUTINE({n}, {n})" for n in NAMES.split()), {"forms.f90": SOURCE})


@pytest.fixture
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding)


def test_arrays_change_in_place_by_position_or_keyword(k):
    x, y = np.array([1.0, 2.0]), np.array([10.0, 20.0])
    assert k.axpy(2, 3.0, x, y) is None
    k.axpy(y=y, x=[1, 1], a=np.float32(0.5), n=np.int64(2))
    k.axpy(1, 1, x, y)
    k.axpy(0, 1.0, np.empty(0), np.empty(0))
    assert y.tolist() == [14.5, 26.5]


def test_the_result_comes_first_then_the_written_scalars(k):
    for out in (k.split(2.25, 4), k.split(x=2.25, calls=4)):
        assert tuple(out) == (0.25, 2, 5)
        assert (out.result, out.whole, out.calls) == (0.25, 2, 5)
    assert pickle.loads(pickle.dumps(out)).calls == 5
    assert k.narrow(100, 200, True) == 300
    assert k.cube(2) == 8


@pytest.mark.parametrize(
    ("arguments", "error", "named"),
    [
        ((2.0, 1.0, np.ones(2), np.ones(2)), TypeError, "`n`"),
        ((2**31, 1.0, np.ones(2), np.ones(2)), ValueError, "`n`"),
        ((2**80, 1.0, np.ones(2), np.ones(2)), ValueError, "`n`"),
        ((2, "1", np.ones(2), np.ones(2)), TypeError, "`a`"),
        ((2, 1j, np.ones(2), np.ones(2)), TypeError, "`a`"),
        ((2, None, np.ones(2), np.ones(2)), TypeError, "`a`"),
        ((2, np.ones(2), np.ones(2), np.ones(2)), TypeError, "`a`"),
        ((2, 1.0, 1.0, np.ones(2)), TypeError, "`x`"),
        ((2, 1.0, np.ones(2, complex), np.ones(2)), TypeError, "`x`"),
        ((2, 1.0, np.ones((2, 1)), np.ones(2)), ValueError, "`x`"),
        ((2, 1.0, [[1], [2, 3]], np.ones(2)), ValueError, "`x`"),
        ((3, 1.0, np.ones(2), np.ones(3)), ValueError, "`x`"),
        ((3, 1.0, np.ones(3), np.ones(2)), ValueError, "`y`"),
        ((2, 1.0, np.ones(2), [1.0, 2.0]), TypeError, "`y`"),
        ((2, 1.0, np.ones(2), np.ones(2, ">f8")), TypeError, "`y`"),
        ((2, 1.0, np.ones(2), np.broadcast_to(1.0, 2)), ValueError, "`y`"),
        ((2, 1.0, np.ma.ones(2), np.ones(2)), TypeError, "`x`"),
        ((2, 1.0, np.ones(2)), TypeError, "`y`"),
        ((2, 1.0, np.ones(2), np.ones(2), 5), TypeError, "at most 4"),
    ],
)
def test_a_wrong_argument_is_named(k, arguments, error, named):
    with pytest.raises(error, match=named):
        k.axpy(*arguments)


def test_a_wrong_keyword_gets_a_hint(k):
    with pytest.raises(TypeError, match="Did you mean `calls`"):
        k.split(1.0, cals=1)
    with pytest.raises(TypeError, match="returned, not passed"):
        k.split(1.0, 1, whole=1)
    with pytest.raises(ValueError, match=r"`x`.*range of real\(4\)"):
        k.split(1e300, 1)


def test_overlap_is_refused_before_any_write(k):
    a = np.arange(6.0)
    with pytest.raises(ValueError, match=r"`x` and `y`.*overlap"):
        k.axpy(3, 1.0, a[:3], a[2:5])
    assert a.tolist() == [0, 1, 2, 3, 4, 5]
    k.axpy(3, 1.0, a[:3], a[3:])
    k.axpy(3, 1.0, a[::2], a[1::2])
    assert a.tolist() == [0, 1, 2, 5, 5, 12]


def test_bounds_follow_module_data_elements_and_functions(k):
    shapes = {"by_module": 3, "by_private": 2, "by_element": (2, 3), "by_function": 4, "by_table": 4, "by_size": 4}
    arrays = {name: np.zeros(shape, order="F") for name, shape in shapes.items()}
    k.shapes(2, [2, 3], **arrays)
    assert [set(array.flat) for array in arrays.values()] == [{1}, {2}, {3}, {4}, {5}, {6}]
    for name, array in arrays.items():
        with pytest.raises(ValueError, match=f"`{name}`"):
            k.shapes(2, [2, 3], **arrays | {name: array[..., :-1]})
    with pytest.raises(ValueError, match=r"`by_element`.*\(2, 3\)"):
        k.shapes(2, [2, 3], **arrays | {"by_element": np.zeros((3, 3), order="F")})
    k.modules.forms.nx = 4
    with pytest.raises(ValueError, match="`by_module`"):
        k.shapes(2, [2, 3], **arrays)


def test_bounds_follow_a_common_block(k):
    k.common.sizes.m = 2
    x = np.zeros(3, np.float32)
    k.from_common(x)
    assert x.tolist() == [9, 9, 0]
    with pytest.raises(ValueError, match="`x`"):
        k.from_common(x[:1])


def test_assumed_size_takes_its_own_shape_or_a_flat_array(k):
    a = np.arange(6.0).reshape(2, 3)
    assert k.corner(2, a, 3) == 5
    assert k.corner(3, np.arange(6.0), 2) == 5
    with pytest.raises(ValueError, match="`a`"):
        k.corner(3, a, 1)


def test_index_zero_is_the_lower_bound_and_strided_views_are_updated(k):
    whole = np.zeros((6, 2, 2), np.int32, order="F")
    k.number(whole[::2])
    i, j, m = np.indices((3, 2, 2))
    assert_array_equal(whole[::2], 100 * (i - 1) + 10 * j + m + 1)
    assert not whole[1::2].any()


def test_optional_arguments_are_absent_or_present(k):
    assert tuple(k.present_ones(c=1)) == (1, None)
    assert tuple(k.present_ones(10, [100, 200], 1, [1000.0], 5)) == (1311, 6)
    assert tuple(k.present_ones(None, None, 1, [3.0])) == (4, None)


def test_logical_arrays_are_numpy_bools(k):
    mask = np.asfortranarray([[True, False], [False, False]])
    k.invert(mask)
    assert mask.tolist() == [[False, True], [True, True]]
    found = k.positive([1.0, -1.0])
    assert (found.dtype, found.tolist()) == (bool, [True, False])
    k.modules.forms.flags[1:] = True
    assert k.count_true(k.modules.forms.flags) == 2
    with pytest.raises(TypeError, match="`mask`"):
        k.count_true([1, 2])


def test_strings(k):
    assert tuple(k.shout(4, "hi")) == ("hi !", "hi  |")
    with pytest.raises(ValueError, match=r"`text`.*at most 2"):
        k.shout(2, "long")
    assert k.repeated("é", 3) == "ééé"
    assert k.repeated("x", 0) == ""
    assert [k.length(text) for text in ("", "a ", "é", b"abc")] == [0, 2, 2, 3]
    assert k.greet("you") == "hello you"
    assert k.initials(["alpha", "b"]).tolist() == [b"al", b"b"]
    words = k.modules.forms.words
    words[0] = "a"
    assert words.tobytes() == b"a    three"
    assert k.initials(words).tolist() == [b"a", b"th"]
    with pytest.raises(ValueError, match="at most 5"):
        words[1] = "seventeen"


def test_allocatable_dummies_come_back(k):
    assert k.ramp(3).tolist() == [0, 1, 2]
    assert k.ramp(-1) is None
    x = np.array([1, 2], np.int32)
    assert k.extend(x, False).tolist() == x.tolist() == [-1, -2]
    assert k.extend(x, True).tolist() == [1, 2, 7]
    assert k.extend(None, True).tolist() == [7]


def test_pointer_dummies(k):
    x = np.array([1.0, 2.0])
    assert k.bump(x) is None
    assert k.bump(None) is None
    assert x.tolist() == [2, 3]
    with pytest.raises(TypeError, match="`p`"):
        k.bump([1.0])
    assert k.renew(x).tolist() == [5, 5]
    assert x.tolist() == [2, 3]


@pytest.mark.skipif(np.finfo(np.longdouble).nmant != 63, reason="kind 10 is x86's")
@needs_quad_dtype
def test_quadruple_precision(k):
    y = np.array([1.5 + 2j, -1e-300], np.clongdouble)
    assert k.quad(-0.1, y) == pytest.approx(0.9, rel=1e-8)
    assert y.tolist() == [-2 + 1.5j, -1e-300j]


def test_extended_precision(k):
    assert k.extended(1) == np.longdouble(1) / 3


def test_complex_arrays(k):
    z = np.array([1 + 2j], np.complex64)
    k.conjugate(z)
    assert z[0] == 1 - 2j


def test_externals_get_an_interface(k):
    assert k.outside([1.0, 2.0], 1, 2.0).tolist() == [[2, 2, 2], [4, 4, 4]]
    assert k.outside([1.0], 0).tolist() == [[1, 1, 1]]
    assert k.labelled(1) == 2


def test_an_unsupported_dummy_blocks_only_its_own_entry(k):
    line = SOURCE.split("\n").index("    integer(16), intent(in) :: x") + 1
    with pytest.raises(fortlane.UnsupportedError, match=rf"forms.f90:{line}: anything\(\).*`x`"):
        k.anything(1)


def test_drivers_describe_themselves(k):
    assert str(inspect.signature(k.axpy)) == "(n, a, x, y)"
    assert str(inspect.signature(k.present_ones)) == "(a=None, b=None, c, d=None, e=None)"
    assert "Adds a times x to y." in k.axpy.__doc__
    assert "real(8), intent(inout) :: y(n)" in inspect.getdoc(k.axpy)
    assert "Adds a times" in pydoc.render_doc(k.axpy)
    assert isinstance(k.axpy, fortlane.Driver)
    assert "using" in dir(k.axpy)
    assert "forms::axpy" in repr(k.axpy)
    assert {"axpy", "modules"} <= set(dir(k))
    assert dir(k.modules.forms) == ["flags", "nx", "words"]
    with pytest.raises(AttributeError, match="Did you mean `forms`"):
        k.modules.form  # noqa: B018


def test_settings_are_checked(k):
    with pytest.raises(ValueError, match="Did you mean `lanes`"):
        k.axpy.using(backend="lane")
    with pytest.raises(ValueError, match="threads=0"):
        k.axpy.using(threads=0)
    assert k.cube.using(threads=2).using(backend="original")(3.0) == 27


def test_a_module_array_is_refused_where_the_routine_would_race_with_it(project, binding):
    source = """module tables
      real(8) :: a(4) = [2, 4, 6, 8], b(4) = 2
    contains
      subroutine normalise(x)
        real(8) :: x(4)
        x = x/a(1)
      end subroutine
      real(8) function dot(x)
        real(8) :: x(4)
        dot = sum(x*a)
      end function
      subroutine reverse(x)
        real(8) :: x(:)
        a = x(4:1:-1)
      end subroutine
    end module"""
    entries = 'SOURCES("a.f90") ROUTINE(normalise, normalise) ROUTINE(dot, dot) ROUTINE(reverse, reverse)'
    k = fortlane.load(project(entries, {"a.f90": source}), binding=binding)
    m = k.modules.tables
    for driver, view in ((k.normalise, m.a), (k.normalise, m.a[::-1]), (k.reverse, m.a[:])):
        with pytest.raises(ValueError, match=r"`x`.*overlaps `tables::a`"):
            driver(view)
    k.normalise(m.b)
    assert (m.a.tolist(), m.b.tolist(), k.dot(m.a)) == ([2, 4, 6, 8], [1] * 4, 120)
