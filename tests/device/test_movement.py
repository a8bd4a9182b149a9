"""Data is where it is needed, and moves no more often than that takes."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fortlane
from device.host import DeviceArray
from device.support import markers, original, transfers
from helpers import assert_same_bytes


def test_host_arrays_and_module_data_are_current_on_both_sides_after_every_call(k):
    x, y, density = np.ones(100), np.zeros(100), k.modules.plasma.density
    k.axpy(100, 2.0, x, y)
    x[:], y[0], density[3] = 3, 10, 5
    k.axpy(100, 1.0, x, y)
    k.deposit_all(100, x)
    assert y.tolist() == [13] + [5] * 99 and density[3] == 102.5


def test_arrays_stay_on_the_device_between_the_loops_of_one_call(k, counts):
    u, v = np.ones((9, 9), order="F"), np.ones((9, 9), order="F")
    k.relax(7, 7, 10, u, v, 0, 0)
    assert counts["run"] == 20 and counts["uploads"] == 2


def test_fortran_callers_use_the_device_and_see_its_results(k, counts):
    def run(driver):
        k.prepare()
        driver(50, np.arange(50.0))
        return k.modules.plasma.density.copy()

    assert_same_bytes(run(k.deposit_twice), run(original(k.deposit_twice)))
    assert counts["run"] == 2


def test_a_container_stays_until_the_host_touches_it(k, counts):
    p, twin = markers(k, 200), markers(k, 200)
    for driver, container in ((k.jiggle, p), (original(k.jiggle), twin)):
        k.random_state = 1, 0
        driver(container)
        driver(container)
    assert transfers(counts) == (1, 0)
    assert_array_equal(p["x"], twin["x"])
    k.jiggle(p)
    assert transfers(counts) == (1, 1)
    p["x"][5] = 0
    k.jiggle(p)
    assert 0 < p["x"][5] < 1 and transfers(counts) == (2, 3)


def test_a_raw_view_of_a_container_is_kept_current(k):
    p = k.marker(10)
    view = p.blocks["x"]
    k.jiggle(p)
    assert view[0, 3] > 0
    view[0, 3] = 50
    with k.resident():
        for _ in range(3):
            k.jiggle(p)
            assert 50 < view[0, 3] < 51
            view[0, 3] = 50


def test_a_resident_time_loop_transfers_nothing(k):
    def run(orbit, deposit):
        k.prepare()
        p, mesh = markers(k, 100), k.modules.plasma.mesh
        p["id"] = -1
        with k.resident():
            for step in range(4):
                with k.profile() as times:
                    k.modules.plasma.dt = 0.1 * step
                    orbit(p, mesh)
                    deposit(p)
                moved.append(sum(row.transfers for row in times.values()))
        return p.to_numpy().tolist(), k.modules.plasma.density.tolist(), times["orbit"].backend

    moved = []
    got, wanted = run(k.orbit, k.deposit), run(original(k.orbit), original(k.deposit))
    assert got[:2] == wanted[:2] and got[2] == "cuda"
    assert moved[:4] == [4, 0, 0, 0]


def test_repeated_calls_notice_all_that_changes_between_them(k, counts):
    def run(**settings):
        orbit, deposit, axpy, jiggle = (each.using(**settings) for each in (k.orbit, k.deposit, k.axpy, k.jiggle))
        k.prepare()
        k.random_state, plasma, p, x, y = (1, 0), k.modules.plasma, k.marker(100), np.ones(100), np.zeros(100)
        mesh = plasma.mesh
        with k.resident() as held:
            for step in range(24):
                plasma.dt = 0.01 * step
                if step % 6 == 3:
                    p["x"], p["id"] = 5000, 1
                if step == 8:
                    mesh.field = np.full(9000, 1e-3)
                if step == 13:
                    held.release(x)
                    x[:] = 2
                    k.clear_density()
                axpy(100 if step < 20 else 70, float(step), x, y)
                jiggle(p)
                orbit(p, mesh)
                deposit(p)
        return p.to_numpy(), plasma.density.copy(), y

    assert_same_bytes(run(), run(backend="original"))
    assert counts["run"] == 4 * 24


def test_host_code_gets_back_only_what_it_touches(k, counts):
    p, mesh = k.marker(100), k.modules.plasma.mesh
    p["id"] = -1
    with k.resident():
        k.orbit(p, mesh)
        k.deposit(p)
        assert k.total_density() == 10000 - 100
        k.clear_density()
        k.deposit(p)
        k.deposit_all(2, np.zeros(2))
        before = transfers(counts)
        k.orbit(p, mesh)
        assert transfers(counts) == before
    assert k.total_density() == -48


def test_a_common_block_stays_until_any_declaration_of_it_is_touched(k, counts):
    before = k.first_in_common()
    with k.resident():
        k.count_in_common()
        k.count_in_common()
        assert transfers(counts) == (1, 0)
        assert k.first_in_common() == before + 2


def test_a_call_from_numba_takes_resident_data_back(k):
    total_density, p = original(k.total_density), k.marker(10)
    p["id"] = 1
    total = numba.njit(lambda: total_density())  # noqa: PLW0108
    with k.resident():
        k.deposit(p)
        assert total() == 10010
        with pytest.raises(fortlane.Error, match="outside"):
            fortlane.verify(k.deposit, p)


def test_python_sees_and_changes_resident_module_data_by_name(k):
    p, plasma = k.marker(10), k.modules.plasma
    p["id"] = 1
    with k.resident():
        k.deposit(p)
        assert plasma.density[0] == 11
        plasma.density[0] = 100
        k.deposit(p)
        plasma.density = np.arange(7.0, 107.0)
        k.deposit(p)
    assert plasma.density[:2].tolist() == [17, 8]


def test_a_module_array_is_one_array_by_name_and_as_an_argument(k):
    p, density = k.marker(10), k.modules.plasma.density
    p["id"] = 1
    with k.resident():
        k.scale_all(10000, density)
        k.deposit(p)
        k.scale_all(10000, density)
        assert k.total_density() == 40020
        k.scale_all(10000, density)
        assert k.total_density() == 80040
    assert density[0] == 48


def test_a_resident_argument_is_read_only_until_it_is_released(k, counts):
    x, y = np.ones(100), np.zeros(100)
    with k.resident() as held:
        for _ in range(3):
            k.axpy(100, 1.0, x, y)
        assert transfers(counts) == (2, 0)
        with pytest.raises(ValueError, match="read-only"):
            y[:] = 0
        held.release(y)
        y[0] += 10
        k.axpy(100, 1.0, x, y)
        k.axpy.using(backend="threads")(100, 1.0, x, y)
        k.axpy(100, 1.0, x, y)
        k.axpy(50, 1.0, y[::2], x)
    assert y[:2].tolist() == [16, 6] and x[:2].tolist() == [17, 7]
    assert x.flags.writeable and y.flags.writeable


def test_a_loop_that_fails_its_check_runs_serially_on_current_data(k, counts):
    x = np.zeros(100)
    with k.resident():
        k.shifted(50, 100, 50, x)
        k.shifted(60, 100, 1, x)
    assert x[:63].tolist() == [*range(61), 1, 1] and counts["run"] == 1


def test_device_arrays_pass_with_no_copy(k, device, counts):
    x, y = DeviceArray(device, np.arange(100.0), skip=8), DeviceArray(device, np.ones(100))
    k.axpy(100, 2.0, x, y)
    k.scale_all(100, y)
    assert_array_equal(y.get(), 2 + 4 * np.arange(100.0))
    assert transfers(counts) == (0, 0)


def test_a_device_array_comes_to_the_host_for_serial_code(k, device):
    x = DeviceArray(device, np.full(100, 5.0))
    k.shifted(99, 100, 1, x)
    assert_array_equal(x.get(), 5 + np.arange(100))
    k.scale_all.using(backend="threads")(100, x)
    assert_array_equal(x.get(), 10 + 2 * np.arange(100))


def test_bad_device_arrays_are_refused(k, device):
    x, square = DeviceArray(device, np.ones(100)), DeviceArray(device, np.ones((9, 9)), "C")
    with pytest.raises(ValueError, match="overlap"):
        k.axpy(100, 1.0, x, x)
    with pytest.raises(ValueError, match=r"`u`.*Fortran order"):
        k.relax(7, 7, 1, square, np.ones((9, 9), order="F"), 0, 0)
    with pytest.raises(TypeError, match="`y`"):
        k.axpy(100, 1.0, x, DeviceArray(device, np.ones(100, np.float32)))
    with pytest.raises(ValueError, match="`x`"):
        k.axpy(101, 1.0, x, np.ones(101))
