"""A call with the same data as an earlier one takes its plan, and still notices all that differs."""

import gc

import numpy as np
import pytest

from device.host import DeviceArray
from device.support import markers, original
from fortlane.runtime.gpu import loops, session
from helpers import assert_same_bytes


@pytest.fixture
def planned(monkeypatch):
    """The loops that have been planned."""
    made, plan = [], session.LoopPlan
    monkeypatch.setattr(session, "LoopPlan", lambda *arguments: made.append(1) or plan(*arguments))
    return made


def test_arrays_that_change_places_and_numbers_that_change(k, planned):
    def run(axpy):
        x, y = np.ones(9), np.arange(9.0)
        with k.resident():
            for step in range(40):
                axpy(9, step % 3 - 1, x, y)
                x, y = y, x
        return x, y

    assert_same_bytes(run(k.axpy), run(original(k.axpy)))
    assert len(planned) <= 6


def test_device_arrays_are_told_apart_by_their_memory(k, device, planned):
    x = DeviceArray(device, np.ones(9))
    for _ in range(10):
        k.axpy(9, 1.0, x, x_again := DeviceArray(device, np.zeros(9)))
        assert x_again.get().tolist() == [1] * 9
    y = DeviceArray(device, np.zeros(9))
    planned.clear()
    device.counts.clear()
    for _ in range(10):
        k.axpy(9, 1.0, x, y)
    assert y.get()[0] == 10 and len(planned) <= 2 and not device.counts["bytes"]


def test_a_device_array_that_host_code_touches_is_copied_in_each_call(k, device):
    x = DeviceArray(device, np.zeros(4))
    for step in range(5):
        k.shifted(3, 4, step % 2, x)  # with a gap, the original runs
    original(k.shifted)(3, 4, 0, wanted := np.zeros(4))
    for step in range(1, 5):
        original(k.shifted)(3, 4, step % 2, wanted)
    assert_same_bytes(x.get(), wanted)


def test_returned_scalars_and_reports(k, planned):
    def run(survey):
        x, results = np.arange(-3.0, 99), [(0.5, 50.0, 3, True, False, -1.0)]
        with k.resident():
            for step in range(12):
                results.append(tuple(survey(102, x, *results[-1][:3], step % 2 == 0, False, float(step))))
        return results

    assert run(k.survey) == run(original(k.survey))
    assert len(planned) <= 2


def test_a_later_call_is_checked_as_the_first_is(k):
    x, y = np.ones(9), np.zeros(9)
    with k.resident():
        for n, error in ((10, "has shape"), (2**40, "out of the range")):
            for _ in range(3):
                k.axpy(9, 1.0, x, y)
            with pytest.raises(ValueError, match=error):
                k.axpy(n, 1.0, x, y)
        k.axpy(4, 1.0, x, y)
    assert y.tolist() == [7] * 4 + [6] * 5


def test_a_plan_from_outside_a_resident_block_does_not_move_data_within_it(k, counts):
    p = markers(k, 50)
    k.deposit(p)
    with k.resident():
        k.deposit(p)
        before = counts["bytes"]
        k.deposit(p)
        assert counts["bytes"] == before


def test_a_sorted_launch_frees_its_memory_at_once(k, device, monkeypatch):
    monkeypatch.setattr(loops, "KEPT_BYTES", 0)
    k.modules.plasma.cycles, p, live = 300, markers(k, 100), []
    gc.disable()
    try:
        for _ in range(4):
            k.orbit(p, k.modules.plasma.mesh)
            live.append(len(device._live))
    finally:
        gc.enable()
    assert device.counts["keys"] and len(set(live)) == 1


def test_a_plan_keeps_no_particles_alive(k, device):
    for n in range(1000, 1020):
        p = markers(k, n)
        for _ in range(3):
            k.jiggle(p)
    del p
    gc.collect()
    assert not [memory for memory in device._live if 20_000 <= memory.size < 30_000]
