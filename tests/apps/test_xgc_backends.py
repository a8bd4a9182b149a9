import numpy as np
import pytest

from fortlane_apps import xgc
from fortlane_apps.xgc.demo import helical_potential
from fortlane_apps.xgc.migration import Run, all_legacy, all_migrated, push_migrated


def prepare(kernels, equilibrium, mesh):
    """A count that leaves the last structure part full, with markers near enough to the edge for some to leave."""
    tokamak, species = xgc.Tokamak(kernels, equilibrium, mesh, planes=16), xgc.Species()
    tokamak.set_potential(helical_potential(tokamak))
    return Run(tokamak, species, xgc.load_maxwellian(tokamak, species, 1001, edge=1.0), dt=6e-7, steps=2)


def finish(stage, run):
    return stage(run, lambda: None)


@pytest.fixture(scope="module")
def original(kernels, solovev, generated_mesh):
    return finish(all_legacy, prepare(kernels, solovev, generated_mesh))


def test_the_compared_run_has_weights_and_losses(original):
    assert 0 < np.count_nonzero(original.markers["gid"] < 0) < 100
    assert np.count_nonzero(original.markers["ph"][:, 4]) > 900


@pytest.mark.parametrize("binding", ["cffi", "f2py"])
@pytest.mark.parametrize("backend", ["original", "threads", "lanes"])
def test_every_back_end_has_the_legacy_loops_bits(solovev, generated_mesh, original, backend, binding):
    run = prepare(xgc.load_kernels(backend=backend, binding=binding, threads=2), solovev, generated_mesh)
    half_way, migrated = finish(push_migrated, run), finish(all_migrated, run)
    assert half_way.markers.tobytes() == migrated.markers.tobytes() == original.markers.tobytes()
    assert np.array_equal(half_way.density, original.density)
    assert np.abs(migrated.density - original.density).max() < 1e-12 * np.abs(original.density).max()


def test_lanes_have_the_legacy_loops_bits_on_real_input(d3d, xgc_mesh):
    run = prepare(xgc.load_kernels(backend="lanes", threads=2), d3d, xgc_mesh)
    migrated, legacy = finish(all_migrated, run), finish(all_legacy, run)
    assert migrated.markers.tobytes() == legacy.markers.tobytes()
    assert np.abs(migrated.density - legacy.density).max() <= 1e-12 * np.abs(legacy.density).max()
