"""Members behave as those of a structured array, on each of the ways that size and index choose."""

import numpy as np
import pytest

from containers.support import assert_holds, bits, ions, markers
from fortlane.runtime.particles import proxies

COUNT = 1501
KEYS = {
    "mask": np.random.default_rng(0).random(COUNT) < 0.6,
    "indices": np.random.default_rng(1).integers(-COUNT, COUNT, 900),
    "bytes": np.array([-128, 127, 5], np.int8),
    "unsigned": np.arange(700, dtype=np.uint64)[::-1],
    "step": slice(None, 3, -2),
    "run": slice(3, -2),
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_rows_are_read_and_written_as_in_numpy(k, key):
    a, other = markers(k, COUNT), markers(k, COUNT, 1)
    p = k.marker.from_numpy(a)
    assert_holds(p[key].copy(), a[key])
    p[key] = k.marker.from_numpy(other)[key]
    a[key] = other[key]
    assert_holds(p, a)
    picks = np.array([-1, 0, 2])
    assert bits(np.asarray(p["id"][key][picks])) == bits(a["id"][key][picks])


@pytest.mark.parametrize("key", [[COUNT], [-COUNT - 1], np.ones(3, bool), np.array([2**63], np.uint64), COUNT])
def test_an_index_out_of_bounds_is_refused(k, key):
    p = ions(k, COUNT)
    with pytest.raises(IndexError):
        p["w"][key]
    with pytest.raises(IndexError):
        p["w"][key] = 1
    assert_holds(p, ions(k, COUNT).to_numpy())


def test_one_number_follows_the_container_through_moves_and_layouts(k):
    p = k.marker(3)
    ids, ph = p["id"], p["ph"]
    for count in (3, 1000, 2):
        p.resize(count)
        ids[-1], ph[count - 1, -1] = count, 0.5
        k.visit(p, lambda: None)
        assert (ids[count - 1], ph[-1, -1], type(ids[0])) == (count + 1, 0.5, ids.dtype.type)
        ids[-1] = 7
        assert p.to_numpy()["id"][-1] == p[-1]["id"] == 7
    for key in (2, -3, (0, 99)):
        with pytest.raises(IndexError):
            ph[key] if isinstance(key, tuple) else ids[key]
    for value in (2**70, 0.5, None):
        with pytest.raises((TypeError, ValueError)):
            ids[0] = value


def test_a_small_update_that_fails_changes_nothing(k):
    p = ions(k, 21)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        p["w"] /= np.arange(21.0)[::-1]
    assert_holds(p, ions(k, 21).to_numpy())


@pytest.mark.parametrize("at_once", [20, 200])
@pytest.mark.parametrize("rows", [slice(None), slice(5, 90), slice(1, None, 2)])
def test_an_update_has_the_bits_of_numpy(k, monkeypatch, rows, at_once):
    monkeypatch.setattr(proxies, "ROWS_AT_ONCE", at_once)
    a = np.zeros(101, k.marker.dtype)
    a["name"] = b"abc"
    a["id"], a["ph"] = np.arange(101), np.random.default_rng(0).normal(size=a["ph"].shape)
    p, terms = k.marker.from_numpy(a), a["ph"][rows].copy()
    for x in (a, p):
        x["ph"][rows] *= 1.1
        x["ph"][rows] += terms
        x["ph"][rows] -= x["ph"][rows, ::-1]
        x["ph"][rows, 0] *= x["id"][rows]
        x["ph"][rows] /= terms[0]
        with pytest.raises(TypeError):
            x["id"][rows] *= 1.5
    assert_holds(p, a)


def test_rows_are_raw_views_that_count_only_while_they_live(k):
    p = k.marker(20)
    rows = [p["ph"][row] for row in (0, 9, -1, 9)]
    rows[1][:], rows[2][0] = 1, 2
    assert (rows[3].tolist(), p["ph"][19, 0]) == ([1, 1, 1], 2)
    assert p._storage.is_exported
    p.resize(10)
    assert not any(row.flags.writeable for row in rows)
    del rows
    for _ in range(3):
        p["ph"][9][0] += 1
    with pytest.raises(IndexError):
        p["ph"][10]
    assert not p._storage.is_exported
    assert p.to_numpy()["ph"][9].tolist() == [4, 1, 1]
