"""Inside `k.resident()`, the host's use of an array is right or raises."""

import copy

import numpy as np
import pytest

import fortlane
from device.support import MANIFEST, original, transfers


def test_objects_are_current_through_their_accessors(k):
    def run(orbit_all):
        p, seen = k.types.marker_type.array(50), []
        p["x"], p["v"], p["id"] = 5000, 1, 1
        held = p[3]
        uses = (
            lambda: held.v,
            lambda: np.asarray(p)["v"][3],
            lambda: setattr(held, "v", 1),
            lambda: p.copy()[3].v,
            lambda: copy.copy(held).v,
            lambda: p.__setitem__(4, p[3]),
            lambda: p.__setitem__("id", 1),
            lambda: k.marker.from_numpy(p)["v"][3],
        )
        with k.resident():
            for use in uses:
                orbit_all(50, p)
                orbit_all(50, p)
                seen.append(use())
        return seen, np.asarray(p).tolist()

    assert run(k.orbit_all) == run(original(k.orbit_all))


def test_objects_stay_unless_a_view_of_them_is_alive(k, counts):
    p = k.types.marker_type.array(50)
    p["v"] = 8
    with k.resident():
        k.orbit_all(50, p)
        before = transfers(counts)
        k.orbit_all(50, p)
        assert transfers(counts) == before
        view = p["v"]
        k.orbit_all(50, p)
        assert view[0] == 1


def test_a_live_view_of_module_data_is_kept_current(k):
    p, view = k.marker(10), k.modules.plasma.density[:5]
    p["id"] = 1
    with k.resident():
        for _ in range(3):
            view[:] = 0
            k.deposit(p)
            assert view[0] == 10


def test_the_base_of_a_resident_column_is_locked(k):
    x, both = np.ones(100), np.zeros((100, 2), order="F")
    with k.resident() as held:
        for _ in range(3):
            held.release(both[:, 0])
            both[:] = 0
            k.axpy(100, 1.0, x, both[:, 0])
            k.axpy(100, 2.0, x, both[:, 1])
            with pytest.raises(ValueError, match="read-only"):
                both[:] = 0
    assert both[0].tolist() == [1, 2] and both.flags.writeable


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("write", [lambda view: view.fill(0), lambda view: view.__imul__(2)])
def test_any_write_through_an_older_view_raises(k, write):
    y = np.zeros(100)
    view = y[:]
    with pytest.raises(fortlane.BackendError, match="`y` was changed through a view"), k.resident():
        k.axpy(100, 1.0, np.ones(100), y)
        write(view)
    assert y.tolist() == [1] * 100


def test_memory_that_numpy_does_not_own_moves_in_each_call(k):
    y = np.frombuffer(bytearray(800))
    with k.resident():
        for _ in range(3):
            y[:] = 0
            k.axpy(100, 1.0, np.ones(100), y)
            assert y[0] == 1


def test_views_of_a_locked_array_can_be_passed_or_released(k):
    y = np.ones(100)
    with k.resident() as held:
        k.scale_all(100, y)
        passed, other = y[:50], y[50:]
        k.scale_all(50, passed)
    held.release(other)
    passed += 1
    other += 1
    assert y[[0, 99]].tolist() == [5, 3]


def test_setters_and_other_loads_get_current_data(k):
    y, z, p, plasma, other = np.ones(100), np.zeros(100), k.marker(100), k.modules.plasma, fortlane.load(MANIFEST)
    with k.resident():
        k.scale_all(100, y)
        plasma.work = y
        k.scale_all(100, y)
        plasma.mesh.field = y
        k.scale_all(100, y)
        p["x"] = y
        k.scale_all(100, y)
        p["x"] += y
        k.scale_all(100, y)
        other.axpy(100, 1.0, y, z)
        k.scale_all(100, y)
        other.scale_all(50, y[:50])
    assert [plasma.work[0], plasma.mesh.field[0], p["x"][0], z[0], y[0]] == [2, 4, 24, 32, 128]
    assert not other._library.flags.any_resident


def test_temporary_arguments_leave_the_device(k):
    y = np.zeros(100)
    with k.resident():
        for step in range(50):
            k.axpy(100, 1.0, np.full(100, float(step)), y)
            k.scale_all(100, np.ones(100))
            k.orbit_all(50, k.types.marker_type.array(50))
        assert len(k._dispatcher.gpu.session.mirrors) <= 8
    assert y[0] == sum(range(50))


def test_a_numba_op_reads_the_current_values_of_a_resident_array(k):
    @fortlane.particle_op
    def take(particle, values):
        particle.x = values[0]

    p, y = k.marker(3), np.ones(100)
    with k.resident():
        k.scale_all(100, y)
        take(p, y)
    assert list(p["x"]) == [2, 2, 2]
