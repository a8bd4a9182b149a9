"""Caches, normal generators and OpenMP clauses in device code."""

import numpy as np
import pytest

import fortlane
from device.host import HostDevice
from fortlane.runtime.gpu import devices
from helpers import assert_same_bytes, particles
from ops import test_caches_and_generators as manifested
from ops import test_openmp_clauses as directed


def assert_same_on_device(k, names, state=lambda: ()):
    for name in names:
        results = []
        for backend in ("original", "cuda"):
            arrays, k.random_state = particles(1003), (3, 0)
            with k.profile() as times:
                getattr(k, name).using(backend=backend)(1003, *arrays)
            assert times[name].backend == backend
            results.append((arrays[1], state()))
        np.testing.assert_allclose(results[1][0], results[0][0], rtol=1e-6 if name == "spare" else 1e-13, atol=1e-13)
        assert_same_bytes(results[1][1], results[0][1], name)


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setattr(devices, "open_device", HostDevice)


def test_caches_and_generators(project):
    rows = {name: (row[0], f"cache=({row[1]})") for name, row in manifested.CACHES.items()}
    rows |= {name: (row[0], f"random=({row[1]})") for name, row in manifested.DRAWS.items()}
    source = manifested.SOURCE.format("".join(manifested.ROUTINE.format(name, row[0]) for name, row in rows.items()))
    ops = "".join(f"LOOP_OP({name}, {name}, over=j, {row[1]})\n" for name, row in rows.items())
    k = fortlane.load(project(f'SOURCES("a.f90")\n{ops}', {"a.f90": source}))
    assert_same_on_device(k, rows, lambda: (k.modules.m.day, k.modules.m.seasons.copy()))


def test_clauses(project):
    names = [name for name in directed.SAFE if name not in ("through_pointers", "cache_with_exit")]
    source = directed.MODULE.format("".join(directed.ROUTINE.format(name, directed.SAFE[name]) for name in names))
    ops = "".join(f"LOOP_OP({name}, {name}, over=j)\n" for name in names)
    assert_same_on_device(
        fortlane.load(project(f'SOURCES("a.f90") FFLAGS("-fopenmp")\n{ops}', {"a.f90": source})), names
    )
