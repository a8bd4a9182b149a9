"""Each kind of dummy and result of a MAP_OP."""

import numpy as np
import pytest

import fortlane
from helpers import assert_same_bytes, driven_loops

X = np.linspace(-2, 7, 301)


def test_results_are_named_and_the_arguments_stay(on):
    tries = np.arange(301, dtype=np.int32)
    got, found = on("roots")(X, 4.0, tries), X * X >= 4
    root = np.sqrt(np.where(found, X * X - 4, 0))
    assert got._fields == ("low", "high", "found", "tries")
    assert_same_bytes(got, (np.where(found, -X - root, 0), np.where(found, -X + root, 0), found, tries + 1))
    assert tries.tolist() == list(range(301))


def test_out_takes_some_of_several_results(on):
    tries, high = np.zeros(301, np.int32), np.ones(301)
    got = on("roots")(X, 0.0, tries, out=(None, high, None, tries))
    assert got.high is high
    assert got.tries is tries
    assert_same_bytes((high, tries), (-X + abs(X), np.ones(301, np.int32)))
    with pytest.raises(ValueError, match=r"`out\[0\]` and `out\[1\]` of roots\(\) overlap"):
        on("roots")(X, 0.0, 0, out=(high, high, None, None))


def test_optional_dummies(k, on):
    damped, before = on("damped"), driven_loops(k)
    got = damped(X)
    assert got.steps is None
    assert_same_bytes((got.result, got.slope), (X, -X))
    assert_same_bytes(damped(X, X, steps=4), (X * X, np.full(301, 5, np.int32), -X * X))
    assert_same_bytes(damped(X[:, None], [2, 3], [0, 1.5]).result, X[:, None] * [2, 3] + 1.5)
    assert_same_bytes(damped(X[::2], None, [0, 1.5]).result, X[::2] + 1.5)
    assert driven_loops(k) - before == (0 if damped._options.backend == "original" else 4)


def test_dummies_with_value(on):
    x = X.copy()
    assert_same_bytes((on("by_value")(x), on("by_value")(x, x), x), (2 * X, 2 * X + X, X))


def test_logicals(on):
    x, strict = np.array([-1, 0, 1] * 50, np.float32), np.arange(150) % 2 == 0
    assert_same_bytes(on("classify")(x, strict), (x > 0) | ((x == 0) & ~strict))
    assert_same_bytes(on("classify")(x[:3], [[True], [False]]), np.array([[0, 0, 1], [0, 1, 1]], bool))
    assert_same_bytes(on("classify")(x, False), x >= 0)


def test_complex_numbers_and_short_integers(on):
    z = np.arange(100) * (1 + 2j) + 1
    assert_same_bytes(on("phase")(z, np.int16(3)), z * 3j + z.conj())
    assert_same_bytes(on("phase")(z[::-2], [[2], [5]]), z[::-2] * [[2j], [5j]] + z[::-2].conj())


def test_an_array_and_its_size_are_shared(on):
    table = np.arange(5.0) ** 2
    assert_same_bytes(on("looked_up")(abs(X), 5, table), table[np.minimum(abs(X).astype(int), 4)])
    with pytest.raises(TypeError, match=r"`n` of looked_up\(\) must be one value for all points"):
        on("looked_up")(abs(X), np.full(301, 5), table)
    with pytest.raises(ValueError, match=r"`table` of looked_up\(\) has shape \(5,\)"):
        on("looked_up")(abs(X), 6, table)


def test_all_points_may_add_to_a_shared_array(on):
    counts = np.zeros(8, np.int32)
    assert on("bin")(abs(X), counts) is None
    on("bin")(np.broadcast_to(0.5, (10, 10)), counts)
    on("bin")(np.empty((3, 0)), counts)
    on("bin")(1.5, counts)
    assert counts.tolist() == (np.bincount(abs(X).astype(int)) + np.array([100, 1, 0, 0, 0, 0, 0, 0])).tolist()


def test_objects_and_strings_are_one_for_all_or_one_for_each(k, on):
    laws = k.types.gas.array(2)
    for law, gamma in zip(laws, (1.5, 3.0), strict=True):
        law.gamma, law.corrections = gamma, [gamma]
    pressure = on("pressure")
    assert_same_bytes(pressure(laws[0], X, "hPa"), (0.5 * X + 1.5) / 100)
    assert_same_bytes(pressure(laws, X[:, None], "Pa"), X[:, None] * [0.5, 2] + [1.5, 3])
    assert_same_bytes(pressure(laws[1], X[:, None], ["Pa", "hPa"]), (2 * X[:, None] + 3) / [1, 100])
    assert_same_bytes(pressure([laws[1], laws[0]], 1, "Pa"), np.array([5.0, 2.0]))


def test_a_result_of_a_derived_type(k, on):
    places = np.zeros((2, 3), k.types.place.dtype)
    places["x"] = [[1, 2, 3], [4, 5, 6]]
    for given in (places, np.asfortranarray(places), places[:, ::-1]):
        got = np.asarray(on("moved")(given, [10, 20, 30]))
        assert_same_bytes((got["x"], got["y"]), (given["x"] + [10, 20, 30], given["y"] - [10, 20, 30]))
    assert on("moved")(k.types.place(x=1), 2).x == 3
    assert on("moved")(places, 1, out=places) is places
    assert places["x"].tolist() == [[2, 3, 4], [5, 6, 7]]


def test_objects_change_in_place(k, on):
    one, many = k.types.place(), k.types.place.array((2, 4))
    on("advance_op")(one, np.arange(100))
    on("advance_op")(many[:, ::2], [1, 2])
    assert one.x == 4950
    assert many["x"].tolist() == [[1, 0, 2, 0]] * 2
    with pytest.raises(ValueError, match=r"`this` of advance_op\(\) is written, so it needs shape \(3, 4\)"):
        on("advance_op")(many[0], np.ones((3, 1)))
    with pytest.raises(TypeError, match="changed in place"):
        on("advance_op")([one, one], 1)


def test_an_array_valued_function_adds_its_axes(on):
    corners = np.arange(1.0, 7).reshape((2, 3), order="F")
    for x in (X, X[:6].reshape(2, 3), X[:6].reshape(2, 3).T, np.empty(0), np.float64(2)):
        assert_same_bytes(on("corners")(x), np.multiply.outer(x, corners))
    out = np.empty((301, 2, 3))
    assert on("corners")(X, out=out) is out
    assert_same_bytes(out, np.multiply.outer(X, corners))
    with pytest.raises(ValueError, match=r"must end in the shape \(2, 3\)"):
        on("corners")(X, out=np.empty((301, 3, 2)))


def test_names_that_the_loop_or_the_driver_uses_too(on):
    out = np.empty(301)
    on("weigh")(size=X, out=2, points=3, out_=out)
    assert_same_bytes(out, X + 20 + 300)
    assert_same_bytes((on("hidden")(X), on("star")(X)), (-3 * X, X + -3 * X))


def test_fortran_77(k, on):
    x = X.astype(np.float32)
    got = on("split")(x, n=0, frac=0)
    assert_same_bytes((got.n, got.frac), (x.astype(np.int32), x - np.trunc(x)))
    assert k.common.work.whole == 7
    assert_same_bytes(on("poly")(x, [1, 2, 3], 3), (3 * x + 2) * x + 1)
    assert_same_bytes(on("poly")(2, [1, 2, 3], [1, 2, 3]), np.array([1, 5, 17], np.float32))
    assert_same_bytes(on("square")(x), x * x)


def test_a_mapped_routine_keeps_its_keywords_in_other_ops(k):
    before = driven_loops(k)
    assert k.under.using(backend="lanes")(np.full(100, 2.25)).tolist() == [0.25] * 100
    assert driven_loops(k) == before + 1


def test_a_generic_name_is_resolved_by_the_elements(on):
    for x in (X, X.astype(np.float32), np.arange(9, dtype=np.int32)):
        assert_same_bytes(on("twice_op")(x, x), 2 * x + x)
        assert_same_bytes(on("twice_op")(x, 1), 2 * x + 1)
    assert on("twice_op")(np.ones((2, 2, 2)), 0.5) == 16.5
    assert on("twice_op")(np.ones((2, 2, 2)), np.array([0.5, 1])).tolist() == [16.5, 17]
    with pytest.raises(TypeError, match="no specific procedure of `twice_op`"):
        on("twice_op")(X, X.astype(np.float32))


def test_a_callback(on):
    assert_same_bytes(on("apply")(abs, X), abs(X) + 1)
    assert on("slope")(lambda x: x * x, [1, 2, 3]).tolist() == [2, 4, 6]


def test_a_kernel_that_is_not_safe_runs_in_order(k, on):
    on("smooth")(np.zeros(2000))
    before, last, wanted = driven_loops(k), 0.0, []
    for x in X[::-1]:
        wanted.append(last := (last + x) / 2)
    assert_same_bytes(on("smooth")(X[::-1]), np.array(wanted))
    assert driven_loops(k) == before


def test_a_stop_in_one_point(on):
    with pytest.raises(fortlane.FortranError, match="negative"):
        on("checked")(X[::-1].copy())
    assert_same_bytes(on("checked")(abs(X)), np.sqrt(abs(X)))


def test_a_side_exit(k, on):
    x = np.arange(30_000.0)
    x[[5, 17_000, 29_999]], k.modules.points.warnings = -1, 0
    assert_same_bytes((on("warned")(x), on("warned")(x[::-1])), (x + 1, x[::-1] + 1))
    assert k.modules.points.warnings == 6


def test_each_point_has_a_random_stream(k, on):
    k.random_state = 5, 0
    wanted = k.noisy.using(backend="original")(np.zeros(300))
    k.random_state = 5, 0
    assert_same_bytes(on("noisy")(0, out=np.empty((3, 100))), wanted.reshape(3, 100))
    assert len(set(wanted)) == 300


@pytest.mark.parametrize("step", [1, -1])
def test_a_module_array_that_the_kernel_names_is_read_before_it_is_written(k, on, step):
    points, values, backwards = k.modules.points, np.arange(64.0), np.arange(64, 0, -1, dtype=np.int32)
    for driver in (on("from_trail"), k.of_trail):
        points.trail = values
        assert driver(backwards, out=points.trail[::step]).tolist() == values[::-1].tolist()
    k.point_at_trail()
    points.trail, fluid = values, k.types.gas(corrections=values)
    assert on("from_trail")(backwards, out=points.on_trail[::step]).tolist() == values[::-1].tolist()
    assert on("correction")(backwards, fluid, out=fluid.corrections[::step]).tolist() == values[::-1].tolist()
    points.trail = values
    assert on("clear_trail")(points.trail[::step]).tolist() == values[::step].tolist()


def test_any_byte_but_zero_is_true_as_in_numpy(k, on):
    flags = np.array([0, 1, 2, 255], np.uint8).view(bool)  # as a mask from Pillow has
    assert on("negated")(flags).tolist() == [True, False, False, False]
    assert k.count_false(flags) == 1
