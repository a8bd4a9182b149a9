"""Arrays of any shape and layout give the bytes of a plain loop over their broadcast copies."""

import ctypes
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import fortlane
from helpers import assert_same_bytes, build_plain, call_plain, driven_loops, fenced

HERE = Path(__file__).parent
DTYPES = (np.float64, np.float32, np.int32)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    sources = [HERE / "points.f90", HERE / "plain.f90"]
    library = ctypes.CDLL(build_plain(sources, tmp_path_factory.mktemp("plain") / "plain.so"))

    def blend(*arguments):
        arrays = np.broadcast_arrays(*(np.asarray(a).astype(t) for a, t in zip(arguments, DTYPES, strict=True)))
        results = np.empty(arrays[0].shape)
        call_plain(library.blend_all_, results.size, *(array.copy() for array in arrays), results)
        return results

    return blend


def random_view(rng, shape, dtype):
    """An array that broadcasts to `shape`, whose axes are permuted, strided, reversed or repeated at random."""
    own = [size if rng.random() < 0.7 else 1 for size in shape[rng.integers(len(shape) + 1) * rng.integers(2) :]]
    steps, order = rng.choice([1, 1, 1, 2, -1, -3], len(own)), rng.permutation(len(own))
    base = rng.uniform(-9, 9, [own[axis] * abs(steps[axis]) for axis in order]).astype(dtype)
    view = base.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]
    return np.broadcast_to(view, shape) if rng.random() < 0.2 else view


def test_random_layouts(on, plain):
    blend, rng = on("blend"), np.random.default_rng(1)
    for _ in range(400):
        shape = tuple(rng.choice([0, 1, 2, 3, 7, 19], rng.integers(5), p=[0.03, 0.17, 0.2, 0.2, 0.2, 0.2]).tolist())
        arguments = [random_view(rng, shape, rng.choice([dtype, dtype, np.int16])) for dtype in DTYPES]
        context = str([(array.shape, array.strides) for array in arguments])
        assert_same_bytes(blend(*arguments), plain(*arguments), context)
        out = random_view(rng, shape, np.float64)
        if out.shape == shape and out.flags.writeable:
            assert blend(*arguments, out=out) is out
            assert_same_bytes(out, np.broadcast_to(plain(*arguments), shape), context)


@pytest.mark.parametrize("backend", ["threads", "lanes", "auto"])
def test_many_points_run_as_an_op(k, plain, backend):
    rng = np.random.default_rng(2)
    x, y = rng.uniform(-9, 9, (301, 1003)), rng.uniform(-9, 9, (301, 1003)).astype(np.float32)
    for arguments in [(x, y, 7), (x, y[:, :1], np.arange(1003)), (x.T, y[:, 0], 1), (x[::-1, ::2], 0.5, [[3]])]:
        before = driven_loops(k)
        assert_same_bytes(k.blend.using(backend=backend)(*arguments), plain(*arguments))
        assert driven_loops(k) == before + 1


def test_nothing_is_read_beyond_an_array(on, plain):
    for at_start in (False, True):
        x, y = (fenced(np.linspace(-3, 3, 37).astype(dtype), at_start) for dtype in DTYPES[:2])
        for arguments in [(x, y, 1), (x[::-1], y[::-1], 1), (x[:, None], y, 1), (x[-1:], y[::2], 1)]:
            assert_same_bytes(on("blend")(*arguments), plain(*arguments))


def test_many_axes(on, plain):
    x, y = np.arange(2.0**6).reshape([2, 1] * 6), np.arange(2**6, dtype=np.float32).reshape([1, 2] * 6)
    assert_same_bytes(on("blend")(x, y, 2), plain(x, y, 2))


def test_a_field_whose_elements_are_not_whole_elements_apart(k, plain):
    table = np.zeros(9, [("flag", "i1"), ("x", "f8"), ("y", ">f4")])
    table["x"], table["y"] = np.arange(9), 4
    assert_same_bytes(k.blend(table["x"], table["y"], 1), plain(np.arange(9), 4, 1))


def test_the_result_has_the_order_of_the_arguments(k):
    x = np.ones((4, 5, 6))
    for given in (x, x.T, x.transpose(1, 0, 2)):
        assert k.blend(given, 1, 1).strides == k.blend(given, np.ones(1), 1).strides == given.strides
        assert k.blend(given.astype(np.float32), 1, 1).strides == given.strides


def test_a_single_point_gives_a_numpy_scalar(k, plain):
    for x in (2.5, np.float32(2.5), np.array(2.5)):
        assert type(k.blend(x, 1, n=3)) is np.float64
        assert k.blend(x, 1, n=3) == plain(2.5, 1, 3)
    assert k.blend([2.5], 1, 3).shape == (1,)


def test_only_the_result_takes_memory(k):
    x, count = np.ones((1000, 1)), 10**6
    for y in (2.0, np.ones(1000), np.broadcast_to(2.0, (1000, 1000))):
        tracemalloc.start()
        k.blend(x, y, np.arange(1000))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert 8 * count <= peak < 9 * count


def test_calls_keep_no_reference(k):
    x, out = np.ones(5), np.empty(5)
    counts = sys.getrefcount(x), sys.getrefcount(out)
    k.blend(x, 1, 1, out=out)
    with pytest.raises(fortlane.FortranError):
        k.checked(-x, out=out)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == counts
    fresh = [sys.getrefcount(array) for array in [np.empty(5) for _ in range(4)]]
    assert [sys.getrefcount(result) for result in list(k.roots(x, x, 0))] == fresh


@pytest.mark.parametrize("part", [slice(0, 200), slice(1, 201), slice(199, None, -1), slice(0, 400, 2)])
def test_out_may_overlap_an_argument(on, plain, part):
    memory = np.linspace(-5, 5, 400)
    wanted = plain(memory[:200], 0.5, 1)
    on("blend")(memory[:200], 0.5, 1, out=memory[part])
    assert_same_bytes(memory[part], wanted)


def test_out_may_be_the_shared_table(on):
    table = np.arange(50.0)
    on("looked_up")(np.arange(50.0)[::-1], 50, table, out=table)
    assert table.tolist() == list(range(50))[::-1]


def test_the_arguments_broadcast_to_out(k, plain):
    assert_same_bytes(k.blend(1.0, [0, 2], 1, out=np.empty((3, 2))), np.tile(plain(1, [0, 2], 1), (3, 1)))


@pytest.mark.parametrize(
    ("changes", "error", "text"),
    [
        ({"y": np.ones(3, np.float32)}, ValueError, r"do not broadcast together: `x` \(4,\), `y` \(3,\), `out` \(4,\)"),
        ({"x": np.ones((2, 4))}, ValueError, r"`out` of blend\(\) is written, so it needs shape \(2, 4\), not \(4,\)"),
        ({"n": np.ones(4)}, TypeError, r"`n` of blend\(\) must be integer\(4\), not an array of float64"),
        ({"n": [1, 1, 1, 2**40]}, ValueError, r"`n` of blend\(\) is out of the range of integer\(4\)"),
        ({"y": np.array([1, 1, 1, 1e300])}, ValueError, r"`y` of blend\(\) is out of the range of real\(4\)"),
        ({"x": np.ones(4, complex)}, TypeError, r"must be real\(8\), not an array of complex128"),
        ({"x": np.ma.ones(4)}, TypeError, "is a masked array"),
        ({"x": [[1], [1, 2]]}, ValueError, "must be rectangular"),
        ({"x": None}, TypeError, r"must be real\(8\), not None"),
        ({"z": 1}, TypeError, "has no argument `z`"),
    ],
)
def test_bad_arguments_raise_before_any_write(k, changes, error, text):
    out = np.full(4, 7.0)
    with pytest.raises(error, match=text):
        k.blend(**{"x": np.ones(4), "y": 1, "n": 1} | changes, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("out", "error", "text"),
    [
        (np.zeros(4, np.float32), TypeError, "must be a NumPy array of float64, not an array of float32"),
        ([0.0] * 4, TypeError, "must be a NumPy array of float64, not list"),
        (np.ma.zeros(4), TypeError, "must be a NumPy array of float64"),
        (np.frombuffer(bytes(32)), ValueError, "neither read-only nor broadcast"),
        (np.lib.stride_tricks.as_strided(np.zeros(1), (4,), (0,)), ValueError, "neither read-only nor broadcast"),
        ((np.zeros(4), np.zeros(4)), TypeError, "must be a tuple of an array or None for `result`"),
    ],
)
def test_a_bad_out_is_refused(k, out, error, text):
    with pytest.raises(error, match=text):
        k.blend(np.ones(4), 1, 1, out=out)
