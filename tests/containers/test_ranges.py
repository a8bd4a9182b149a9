"""Ops on `p[start:stop]`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fortlane
from containers.support import LANES, assert_holds, ions, load, markers

KEYS = [np.s_[:], np.s_[LANES : 3 * LANES + 1], np.s_[3:5], np.s_[5:-9], np.s_[7:7], np.s_[900:], np.s_[::-3]]


@pytest.mark.parametrize("backend", ["original", "threads", "lanes", "auto"])
def test_an_op_changes_its_range_and_nothing_else(k, backend, binding):
    k = k if binding == "cffi" else load(binding=binding)
    for key in KEYS:
        p, rho = ions(k, 100), np.zeros(4)
        a = p.to_numpy()
        k.drift.using(backend=backend)(p[key], 2.0, rho)
        k.kick.using(backend=backend)(p[key], 1.0)
        a["x"][key] += 2 * a["w"][key, None]
        a["w"][key] += 1
        assert_holds(p, a)
        assert_array_equal(rho, np.bincount(a["id"][key] % 4, minlength=4))


def test_a_range_draws_the_numbers_of_a_container_of_its_length(k):
    p, q = k.ion(40), k.ion(20)
    for particles, backend in ((p[5:35][:20], "lanes"), (q, "original")):
        k.random_state = (1, 0)
        k.jiggle.using(backend=backend)(particles)
    assert_array_equal(p["w"], np.pad(q["w"], (5, 15)))
    assert len(set(q["w"])) == 20


def test_verify_takes_a_range(k):
    p = ions(k, 100)
    p["id"][:3] = -1  # which the kernel would stop at
    report = fortlane.verify(k.drift.using(backend="lanes"), p[3:50], 1.0, np.zeros(4))
    assert report.ok
    assert "%x" in str(report)
    assert not np.any(p["x"])


def test_a_numba_kernel_takes_one(k):
    @fortlane.particle_op
    def mark(particle):
        particle.w = -1

    p = ions(k, 30)
    assert fortlane.verify(mark, p[9:11]).ok
    mark(p[3:5])
    assert np.flatnonzero(p["w"] < 0).tolist() == [3, 4]


def test_writes_before_a_stop_stay(k):
    p = ions(k, 10)
    p["id"][5] = -1
    with pytest.raises(fortlane.FortranError, match="negative id"):
        k.drift.using(backend="original")(p[3:], 8.0, np.zeros(4))
    assert list(p["x"][:, 0]) == [0, 0, 0, 3, 4, 0, 0, 0, 0, 0]


def test_a_legacy_routine_takes_ranges_that_do_not_overlap(k):
    a = markers(k, 30)
    p = k.marker.from_numpy(a)
    k.copy_ids(p[:5], p[5:10])
    k.copy_ids(p[21:24], p[2 * LANES : 2 * LANES + 3])
    a["id"][5:10], a["id"][16:19] = a["id"][:5], a["id"][21:24]
    assert_holds(p, a)
    for one, other in ((p[:5], p[4:9]), (p, p[:]), (p[::-1], p)):
        with pytest.raises(ValueError, match="overlaps"):
            k.copy_ids(one, other)


def test_a_container_cannot_change_under_a_call_on_its_range(k):
    p = k.marker(10)
    with pytest.raises(ValueError, match="until it returns"):
        k.visit(p[1:3], lambda: p.resize(1000))
    k.visit(p[1:3], lambda: None)
    p.resize(4)
    assert list(p["id"]) == [0, 1, 1, 0]


@pytest.mark.parametrize("start", [1, LANES])
def test_a_raw_view_stays_current_through_a_call_on_a_range(k, start):
    p, q = ions(k, 20), k.marker(20)
    w, ids = p.blocks["w"], q.blocks["id"]
    k.kick(p[start:], 100.0)
    k.visit(q[start:], lambda: None)
    assert (np.count_nonzero(w >= 100), ids.sum()) == (20 - start, 20 - start)
    with pytest.raises(ValueError, match="until it returns"):
        k.visit(q[start:], lambda: ids.fill(7))
