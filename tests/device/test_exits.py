"""A call that may take a side exit runs on the device. If it takes one, it is undone, and the original runs."""

import numpy as np
import pytest

from device.host import DeviceArray
from device.support import line_of, markers, original, transfers
from helpers import assert_same_bytes


@pytest.mark.parametrize("negatives", [[], [0, 7, 99]])
def test_output_is_that_of_the_original(k, counts, capsys, negatives):
    def run(driver):
        x = np.full(100, 5.0)
        x[negatives] = 0.5
        driver(100, x)
        return x.tolist(), capsys.readouterr().out

    assert run(k.warn) == run(original(k.warn))
    assert counts["trial"] == 1


@pytest.mark.parametrize("share", [None, 0.5])
@pytest.mark.parametrize("place", [None, 0, 40])
def test_what_follows_an_exit_is_undone_and_harmless(k, device, place, share):
    """The later iterations would read outside two tables, and stop."""

    def run(driver):
        cell, x = np.arange(100, dtype=np.int32) % 5 + 1, np.arange(100.0)
        if place is not None:
            cell[place], cell[50], cell[55], x[60] = 0, 10**9, -1, 2000
        total = driver(100, 5, cell, np.arange(5.0), np.ones(3), x := DeviceArray(device, x), 0.5)
        return total, x.get()

    assert_same_bytes(run(k.follow.using(share=share)), run(original(k.follow)))
    assert device.counts["trial"] == 1


def test_resident_particles_stay_until_one_exits(k, counts):
    def run(driver):
        k.prepare()
        p, moves = markers(k, 70), []
        p["x"], p["v"] = np.arange(70) + 1.2, -1
        with k.resident(), k.profile() as profile:
            for _ in range(4):
                driver(p)
                moves.append(transfers(counts))
        return (p.to_numpy().tolist(), k.modules.plasma.dt), moves, str(profile)

    got, moves, report = run(k.bounce)
    assert got == run(original(k.bounce))[0] and got[1] > 0.5
    assert moves[1][0] == 1 and moves[3][0] == 2
    assert line_of("read (text, *) dt").rstrip(":") in report
