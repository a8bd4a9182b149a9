import copy

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fortlane


def pushed(a, dt):
    a["x"][:, 0] += dt * a["x"][:, 1]
    a["x"][:, 1] -= dt * a["x"][:, 0]


def conversions(times):
    return sum(row.conversions for row in times.values())


def test_consecutive_legacy_calls_convert_once(k, ions):
    a = ions(130)
    p = k.ion.from_numpy(a)
    with k.profile() as times:
        for _ in range(3):
            k.push_all(130, p, 0.5)
            pushed(a, 0.5)
        assert k.weigh_all(p) == pytest.approx(a["w"].sum())
        assert conversions(times) == 1
        k.weigh(p)  # it only reads, so both layouts stay current
        k.weigh_all(p)
        assert conversions(times) == 2
    np.testing.assert_array_equal(p["x"], a["x"])


@pytest.mark.parametrize("view", [lambda p: p.blocks["x"][0, :, 5], lambda p: p["x"][5]])
def test_a_raw_view_is_current_after_every_call_and_its_writes_are_seen(k, ions, view):
    a = ions(70)
    p = k.ion.from_numpy(a)
    x = view(p)
    for value in (2, 3):
        x[1] = a["x"][5, 1] = value
        k.push_all(70, p, 0.5)
        pushed(a, 0.5)
        np.testing.assert_array_equal(x, a["x"][5])
    del x
    with k.profile() as times:
        k.push_all(70, p, 0.5)
        k.push_all(70, p, 0.5)
    assert conversions(times) == 1


STEPS = ["legacy", "read legacy", "op", "write", "write one", "view", "drop", "through view", "copy", "fill", "read"]


@settings(max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.sampled_from(STEPS), max_size=12), n=st.sampled_from([1, 64, 65]))
def test_no_sequence_of_accesses_sees_a_stale_copy(k, ions, steps, n):
    a = ions(n)
    p = k.ion.from_numpy(a)
    x, w, view = p["x"], p["w"], None  # the proxies are older than every conversion
    for number, step in enumerate(steps):
        if step in ("legacy", "op"):
            k.push_all(n, p, 0.25) if step == "legacy" else k.push(p, 0.25)
            pushed(a, 0.25)
        elif step == "read legacy":
            assert k.weigh_all(p) == pytest.approx(a["w"].sum())
        elif step == "write":
            w += number
            a["w"] += number
        elif step == "write one":
            x[n - 1, 1] = a["x"][n - 1, 1] = number
        elif step in ("view", "drop"):
            view = p.blocks["x"] if step == "view" else None
        elif step == "through view" and view is not None:
            view[0, 1, 0] = a["x"][0, 1] = -number
        elif step == "copy":
            np.testing.assert_array_equal(copy.copy(p).to_numpy(), a)
        elif step == "fill":
            a["w"] = number
            p.fill(a)
        elif step == "read":
            assert x[0, 0] == a["x"][0, 0]
        assert view is None or view[0, 0, 0] == a["x"][0, 0]
    np.testing.assert_array_equal(p.to_numpy(), a)
    np.testing.assert_array_equal(x, a["x"])


def test_a_legacy_array_goes_to_an_op(k, ions):
    a, wanted = ions(200_001), ions(200_001)
    k.push(a, 0.5)
    pushed(wanted, 0.5)
    k.push(a[::3], 0.5)
    pushed(wanted[::3], 0.5)
    np.testing.assert_array_equal(a, wanted)
    k.modules.plasma.markers = a[:99]
    k.push(k.modules.plasma.markers, 0.5)
    pushed(wanted, 0.5)
    np.testing.assert_array_equal(k.modules.plasma.markers, wanted[:99])
    k.push(a[:0], 0.5)
    a.flags.writeable = False
    k.weigh(a)
    np.testing.assert_allclose(k.modules.plasma.rho, np.bincount(a["id"] % 16, a["w"]))
    with pytest.raises(ValueError, match="read-only"):
        k.push(a, 0.5)
    with pytest.raises(TypeError, match="changed in place"):
        k.push(wanted[["w", "x", "id", "alive"]], 0.5)


def test_more_particles_than_a_cache_holds_convert_in_streams(k, ions):
    a = ions(700_003)
    p = k.ion.from_numpy(a)
    for name in a.dtype.names:
        np.testing.assert_array_equal(p[name], a[name])
    assert (p.to_numpy() == a).all()
    wanted = a.copy()
    k.push(a[1:], 0.5)  # not aligned for streaming stores
    pushed(wanted[1:], 0.5)
    assert (a == wanted).all()


def test_an_op_refuses_the_array_that_its_kernel_also_reads_by_name(k, ions):
    k.modules.plasma.markers = a = ions(4)
    with pytest.raises(ValueError, match="may overlap `markers`"):
        k.follow(k.modules.plasma.markers)
    k.follow(a)
    np.testing.assert_array_equal(a["w"], ions(4)["w"] + ions(4)["w"][0])


def test_writes_before_a_stop_stay(k, ions):
    p = k.ion.from_numpy(ions(3))
    with pytest.raises(fortlane.FortranError):
        k.fail_late(p)
    np.testing.assert_array_equal(p["w"], 7)


def test_during_a_legacy_call_the_container_shows_its_writes_and_takes_none(k, ions):
    p, seen = k.ion.from_numpy(ions(3)), []
    k.visit.replace(lambda: seen.append(p["w"][0]))
    k.visit_all(p)
    assert seen == [3]
    k.visit.replace(lambda: p["w"].fill(1))
    with pytest.raises(ValueError, match="until it returns"):
        k.visit_all(p)


def test_during_a_legacy_call_a_raw_view_does_the_same(k, ions):
    p, seen = k.ion.from_numpy(ions(3)), []
    raw = p.blocks["w"]
    k.visit.replace(lambda: seen.append(raw[0, 0]))
    k.visit_all(p)
    assert seen == [3]
    k.visit.replace(lambda: raw.fill(1))
    with pytest.raises(ValueError, match="until it returns"):
        k.visit_all(p)
    assert raw[0, 0] == 3
