"""Operations on a container whose particles are on the device."""

import numpy as np
import pytest

import fortlane
from device import support
from device.support import original
from fortlane.runtime.particles.particle_type import ParticleType
from helpers import assert_same_bytes


def markers(k, count):
    """Far from the ends of the grid, so that they can go on for many calls."""
    p, k.modules.plasma.cycles = support.markers(k, count), 1
    p["x"] = 4000 + p["x"] / 5
    return p


EDITS = {
    "grow": lambda p, path: p.resize(len(p) + 1000),
    "shrink": lambda p, path: p.resize(len(p) - 1),
    "append": lambda p, path: p.append(p[:3]),
    "remove": lambda p, path: p.remove(np.arange(len(p)) % 3 == 0),
    "sort": lambda p, path: p.sort(p["v"]),
    "bin": lambda p, path: p.bin(np.arange(len(p)) % 7),
    "shift": lambda p, path: p.shift(np.zeros(len(p), int), None),
    "copy": lambda p, path: p.append(p.copy()),
    "restart": lambda p, path: (p.save(path), p.append(ParticleType(p._storage.layout).load(path))),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_between_launches_loses_nothing(k, edit, tmp_path):
    found, mesh = [], k.modules.plasma.mesh
    for orbit in (original(k.orbit), k.orbit):
        p = markers(k, 300)
        with k.resident():
            for _ in range(2):
                for _ in range(3):  # the later ones repeat the first one's frame
                    orbit(p, mesh)
                edit(p, tmp_path / "p.h5")
            orbit(p, mesh)
        found.append(p.to_numpy())
    assert_same_bytes(*found)


@pytest.mark.parametrize("key", [np.s_[64:130], np.s_[100:200]])
def test_an_op_takes_a_range(k, counts, key):
    p, mesh = markers(k, 300), k.modules.plasma.mesh
    wanted = p.copy()
    assert fortlane.verify(k.orbit, p[key], mesh).ok
    counts.clear()
    for particles, orbit in ((wanted, original(k.orbit)), (p, k.orbit)):
        orbit(particles, mesh)
        orbit(particles[key], mesh)
        orbit(particles, mesh)
    assert counts["run"] >= 3
    assert_same_bytes(p.to_numpy(), wanted.to_numpy())
