"""Operations on one container, against plain NumPy arrays."""

import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from containers.support import LANES, LOCAL, assert_holds, bits, ions, load, markers, programs, step


def slow(lanes):
    return pytest.param({"vec_len": lanes}, marks=pytest.mark.slow)


def follow(k, program, count):
    a = markers(k, count)
    p = k.marker.from_numpy(a)
    for name, seed in program:
        a, p = step(k, name, np.random.default_rng(seed), a, p)
        assert_holds(p, a)
    assert not p.blocks["id"].reshape(-1)[len(p) :].any()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(program=programs(LOCAL, 10))
def test_no_sequence_loses_doubles_or_alters_a_particle(k, program):
    follow(k, program, 21)


def test_threads_give_the_same_particles(k):
    follow(k, [(name, seed) for seed in (1, 2) for name in LOCAL[1:]] + [("resize", 0)], 100_003)


def test_so_does_a_container_that_is_larger_than_the_caches(k):
    p, rng = ions(k, 600_000), np.random.default_rng(0)
    a, keys, mask = p.to_numpy(), rng.integers(0, 50_000, len(p)), rng.random(len(p)) < 0.3
    p.sort(keys)
    p.remove(mask)
    p.append(p[1:])
    a = a.take(np.argsort(keys, kind="stable")).compress(~mask)
    assert_holds(p, np.concatenate([a, a[1:]], dtype=a.dtype))


@pytest.mark.parametrize("options", [{"binding": "f2py"}, {"vec_len": 3}, *map(slow, (1, 64, 200))])
def test_other_bindings_and_vector_lengths_do_too(k, options):
    follow(load(**options), [(name, seed) for seed in range(4) for name in LOCAL], 500)


KEY_TYPES = arrays.integer_dtypes() | arrays.unsigned_integer_dtypes() | arrays.floating_dtypes()


@settings(max_examples=200, deadline=None, derandomize=True)
@given(keys=arrays.arrays(KEY_TYPES | arrays.boolean_dtypes(), arrays.array_shapes(max_dims=1, max_side=200)))
def test_sort_is_numpys_stable_argsort(k, keys):
    p, wanted = ions(k, len(keys)), np.argsort(keys, kind="stable")
    assert_array_equal(p.sort(keys), wanted)
    assert_array_equal(p["id"], wanted)


SPECIAL = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324, -5e-324, 1]
KEYS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "special": lambda rng, n: rng.choice(SPECIAL, n),
    "any bits": lambda rng, n: np.frombuffer(rng.bytes(8 * n), np.float64),
    "unsigned": lambda rng, n: np.frombuffer(rng.bytes(8 * n), np.uint64),
    "signed": lambda rng, n: np.frombuffer(rng.bytes(8 * n), np.int64),
    "skewed": lambda rng, n: 1 << np.minimum(rng.geometric(0.08, n), 62),
    "cells": lambda rng, n: rng.integers(-2048, 2049, n, np.int32),
    "equal": lambda rng, n: np.full(n, 7),
    "extended": lambda rng, n: rng.choice(SPECIAL, n) * (1 + rng.integers(0, 3, n) * np.finfo(np.longdouble).eps),
}


@pytest.mark.parametrize("count", [3000, 120_000])
@pytest.mark.parametrize("make", KEYS.values(), ids=KEYS)
def test_many_keys_sort_as_in_numpy(k, make, count):
    keys = make(np.random.default_rng(0), count)
    assert_array_equal(k.ion(count).sort(keys), np.argsort(keys, kind="stable"))


def test_a_member_serves_as_keys_order_or_mask(k):
    p = ions(k, 5)
    p["w"], p["x"][:, 1] = [2, 0, 2, 1, 0], [4, 3, 2, 1, 0]
    assert p.bin(p["w"]).tolist() == [0, 2, 3, 5]
    assert list(p["id"]) == [1, 4, 3, 0, 2]
    p.sort(p["x"][:, 1])
    p.permute(p["id"])
    p.remove(p["w"] == 1)
    assert list(p["id"]) == [0, 1, 2, 4]


def test_bin_counts_empty_cells(k):
    assert ions(k, 3).bin([3, 1, 3], cells=6).tolist() == [0, 0, 1, 1, 3, 3, 3]
    assert k.ion(0).bin([]).tolist() == [0]
    assert k.ion(0).bin([], 2).tolist() == [0, 0, 0]


def test_append_takes_containers_parts_and_arrays(k):
    p, q = ions(k, 3), ions(k, 20)
    by_name = np.array([(7, 0, 0)], [("id", "i8"), ("w", "f4"), ("x", "f8", 3)])
    for more in (p, q[9:11], q[q["id"] > 18], q.to_numpy()[::-10], by_name, q.to_numpy()[5], k.ion(0), []):
        p.append(more)
    assert list(p["id"]) == [0, 1, 2, 0, 1, 2, 9, 10, 19, 19, 9, 7, 5]


REFUSED = [
    ("resize", -1, ValueError, "-1"),
    ("resize", 2.0, TypeError, "integer"),
    ("resize", 1 << 70, ValueError, "memory"),
    ("resize", 1 << 50, MemoryError, None),
    ("remove", [0, 1, 0], TypeError, "booleans"),
    ("remove", [True], ValueError, r"shape \(3,\)"),
    ("permute", [0, 1, 1], ValueError, "lacks 2"),
    ("permute", [0, 1, -1], ValueError, r"order\[2\] is -1"),
    ("permute", [0, 3, 1], ValueError, r"order\[1\] is 3"),
    ("permute", [0.0, 1, 2], TypeError, "integers"),
    ("sort", [1j, 0, 0], TypeError, "complex"),
    ("sort", np.zeros((3, 1)), ValueError, "shape"),
    ("sort", np.ma.zeros(3), TypeError, "masked"),
    ("bin", [2, -1, 0], ValueError, r"keys\[1\] is -1"),
    ("bin", [2, 0.5, 0], ValueError, r"keys\[1\] is 0.5"),
    ("bin", [2, np.nan, 0], ValueError, "nan"),
    ("bin", [2, 1 << 60, 0], ValueError, "cells"),
    ("append", np.zeros(2), TypeError, "append"),
    ("append", np.zeros(2, [("id", int)]), TypeError, "fields"),
]


@pytest.mark.parametrize(("name", "argument", "error", "message"), REFUSED)
def test_a_bad_argument_changes_nothing(k, name, argument, error, message):
    p = ions(k, 3)
    with pytest.raises(error, match=message):
        getattr(p, name)(argument)
    assert_holds(p, ions(k, 3).to_numpy())


@pytest.mark.parametrize("key", [3, slice(2, 12), [1, 9]])
@pytest.mark.parametrize("bad", ["id", "w"])
def test_an_assignment_with_one_bad_member_changes_nothing(k, key, bad):
    p = ions(k, 20)
    before = p.to_numpy()
    with pytest.raises(ValueError, match="shape"):
        p[key] = dict.fromkeys(p.keys(), 7) | {bad: np.arange(5)}
    assert_holds(p, before)


def test_an_assignment_reads_every_member_before_it_writes_one(k):
    p = ions(k, 20)
    p[:] = {name: p[name] for name in p.keys()} | {"id": 8 * np.arange(20)[::-1], "w": p["id"]}  # noqa: SIM118
    assert_array_equal(p["w"], np.arange(20))


def test_new_particles_are_zero_whatever_was_there(k):
    p = ions(k, 3 * LANES + 1)
    p.blocks["w"] = 1
    p.resize(2)
    p.resize(3 * LANES + 2)
    assert list(p["w"]) == [1, 1] + [0] * 3 * LANES


def test_ops_see_the_new_length(k):
    p, rho = ions(k, 3), np.zeros(4)
    for count in (3, 1000, 5):
        p.resize(count)
        k.drift(p, 1.0, rho)
    assert rho.sum() == 1008


def test_an_old_proxy_follows_its_container(k):
    p = ions(k, 4)
    whole, column, some, last = p["id"], p["x"][:, 1], p["id"][1:3], p["id"][2:]
    p.resize(5000)
    whole[-1], column[-1], some[0] = 7, 8, 9
    assert (len(whole), p["id"][4999], p["x"][4999, 1], p["id"][1]) == (5000, 7, 8, 9)
    p.resize(3)
    assert list(some) == [9, 2]
    with pytest.raises(IndexError, match="now has 3"):
        last[:] = 0


def test_a_write_that_would_miss_its_particles_raises(k):
    p = ions(k, 4)
    picked, row = p["id"][p["id"] > 1], p["x"][0]
    p.permute([3, 2, 1, 0])
    assert (list(picked), list(picked[:1])) == ([2, 3], [2])
    with pytest.raises(ValueError, match="Pick it again"):
        picked[:] = 0
    p.resize(5000)
    with pytest.raises(ValueError, match="read-only"):
        row[0] = 1


def test_a_raw_view_stays_current_and_keeps_its_memory(k):
    p = ions(k, 100_000)
    view = p.blocks["id"]
    p.sort(-p["w"])
    assert view[0, 0] == 99_999
    p.resize(1_000_000)
    p["id"] += 1
    del p
    gc.collect()
    assert_array_equal(view.reshape(-1), np.arange(100_000, 0, -1))


def test_raw_views_of_any_member_reach_a_container_that_has_grown(k):
    p = k.marker(4)
    blocks, row = p.blocks, p["ph"][1][1:]
    p.resize(5000)
    blocks["ph"][:, 1], blocks["live"][0, 2], blocks["name"][0, 3], blocks["id"] = 1.5, True, "ab", 7
    assert (p["ph"][0, 1], p["live"][2], p["name"][3], p["id"].sum()) == (1.5, True, b"ab", 7 * LANES)
    with pytest.raises(ValueError, match="Take it again"):
        row[...] = 1


def test_a_container_does_not_shrink_away_from_a_raw_view(k):
    p = ions(k, 100_000)
    view = p.blocks["w"]
    p.remove(p["id"] != 77)
    view[0, 0] *= 8
    assert list(p["w"]) == [77]


def test_parts_of_a_container_keep_every_bit(k):
    a, mask = markers(k, 20), np.arange(20) % 3 == 1
    p, q = k.marker.from_numpy(a), k.marker(0)
    picked = p[mask]
    p.remove(mask)
    for part in (picked, p[0], p[2:][-1], p[[1, 2]][1:]):
        q.append(part)
    assert_holds(q, np.concatenate([a[mask], a[[0, 18, 3]]], dtype=a.dtype))
    assert (len(picked), bits(np.asarray(picked))) == (7, bits(a[mask]))
    p[1:], p[0] = p[:-1], p[-1]
    assert_holds(p, a[~mask][[11, *range(12)]])


def test_a_call_refuses_a_selection_that_it_would_write(k):
    p = k.marker(3)
    with pytest.raises(TypeError, match="not a range"):
        k.visit(p[[0, 2]], lambda: None)
    with pytest.raises(TypeError, match="not a range"):
        k.jiggle(ions(k, 3)[[0, 2]])


def test_a_container_that_fortran_is_using_cannot_change(k):
    p = k.marker(3)
    with pytest.raises(ValueError, match="until it returns"):
        k.visit(p, lambda: p.resize(1000))
    assert len(p) == 3


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("part", [slice(None), slice(3, 17), np.arange(21) % 3 > 0], ids=["all", "range", "mask"])
def test_a_shuffle_loses_no_row(k, part):
    a = markers(k, 21)
    p, order = k.marker.from_numpy(a), np.arange(21)
    order[part] = np.random.default_rng(1).permutation(order[part])
    name = next(name for name in a.dtype.names if a[name].ndim == 2)
    np.random.default_rng(1).shuffle(p[name][part])
    assert_array_equal(p[name], a[name][order])
    p = k.marker.from_numpy(a)
    np.random.default_rng(1).shuffle(p if len(order[part]) == len(p) else p[part])
    assert_holds(p, a[order])
