"""One call on the device and the CPU's threads together."""

import time

import numpy as np
import pytest

import fortlane
from device.support import markers, original
from device.test_scatter import spread
from helpers import assert_same_bytes

SHARES = [0.01, 0.5, 0.9, "auto"]


@pytest.mark.parametrize("share", SHARES)
def test_particles_and_their_deposit(k, share):
    def run(**settings):
        k.prepare()
        k.random_state, p = (3, 0), markers(k, 1000)
        p["x"] = np.asarray(p["x"]) * 0.9
        with k.profile() as times, k.resident():
            for _ in range(2):
                k.jiggle.using(**settings)(p)
                k.deposit.using(**settings)(p)
        return p.to_numpy().tolist(), k.modules.plasma.density.tolist(), times["deposit"].backend

    got, wanted = run(share=share), run(backend="original")
    assert got[:2] == wanted[:2] and got[2].startswith("cuda and ")


@pytest.mark.parametrize("share", SHARES)
def test_arrays_sums_extremes_and_last_values(k, share):
    assert_same_bytes(spread(k.spread_out.using(share=share), 999, 30), spread(original(k.spread_out), 999, 30))
    for seed in range(3):
        x = np.random.default_rng(seed).integers(-1, 100, 30).astype(float)
        start = 0.5, 50.0, 3, True, False, -1.0
        assert k.survey.using(share=share)(30, x, *start) == original(k.survey)(30, x, *start)
    k.axpy.using(share=share)(100, 2.0, np.arange(100.0), y := np.ones(100))
    assert y.tolist() == list(range(1, 201, 2))


def test_auto_moves_work_to_the_faster_side(k, device, monkeypatch):
    monkeypatch.setattr(device, "synchronize", lambda: time.sleep(0.05))
    driver, x = k.scale_all.using(share="auto"), np.zeros(1000)
    for _ in range(12):
        driver(1000, x)
    program = next(each for each in k._dispatcher.gpu.session._programs.values() if "scale_all" in each.loop.name)
    assert 0 < program.share < 0.9


@pytest.mark.parametrize("culprit", [2, 38])
def test_a_stop_on_either_side_raises_and_keeps_earlier_writes(k, culprit):
    x = np.zeros(40)
    x[culprit] = 200
    with pytest.raises(fortlane.FortranError, match="lost"):
        k.checked.using(share=0.5)(40, x)
    assert x[culprit] == 201 and x[30 if culprit < 20 else 10] == 1


def test_bad_shares_are_refused(k):
    for share in (0, 1.5, "half"):
        with pytest.raises(ValueError, match="share="):
            k.axpy.using(share=share)
    with pytest.raises(ValueError, match='share is for backend="cuda"'):
        k.axpy.using(backend="threads", share=0.5)
    with pytest.raises(fortlane.BackendError, match="appends to a list"):
        k.leavers.using(share=0.5)
