import numpy as np
import pytest

from apps.xgc_runs import MIXES, advance, assert_same_pass, bits, pass_of_each_kernel, small_model
from fortlane_apps import xgc

LEGACY, *_, MIGRATED = MIXES


@pytest.fixture(scope="module")
def original(kernels, solovev, generated_mesh):
    return pass_of_each_kernel(xgc.Tokamak(kernels, solovev, generated_mesh, planes=16), LEGACY)


def test_the_compared_run_has_weights_and_losses(original):
    markers, _ = original
    assert 0 < np.count_nonzero(markers["gid"] < 0) < 100
    assert np.count_nonzero(markers["ph"][:, 4]) > 900


@pytest.mark.parametrize("binding", ["cffi", "f2py"])
@pytest.mark.parametrize("backend", ["original", "threads", "lanes"])
def test_every_back_end_has_the_legacy_loops_bits(solovev, generated_mesh, original, backend, binding):
    kernels = xgc.load_kernels(backend=backend, binding=binding, threads=2)
    assert_same_pass(pass_of_each_kernel(xgc.Tokamak(kernels, solovev, generated_mesh, planes=16), MIGRATED), original)


def test_lanes_have_the_legacy_loops_bits_on_real_input(d3d, xgc_mesh):
    tokamak = xgc.Tokamak(xgc.load_kernels(backend="lanes", threads=2), d3d, xgc_mesh, planes=16)
    assert_same_pass(pass_of_each_kernel(tokamak, MIGRATED), pass_of_each_kernel(tokamak, LEGACY))


def test_on_one_thread_every_mix_of_legacy_and_migrated_closes_the_loop_with_the_same_bits():
    model = small_model(xgc.load_kernels(backend="lanes", threads=1))
    start = xgc.wave_state(model, 1001, 301, mode=1)
    legacy, *others = (advance(model, start, 2, migration) for migration in MIXES)
    assert np.abs(legacy.dn_h).max() > 0
    assert all(bits(state) == bits(legacy) for state in others)


@pytest.mark.parametrize("kernel", ["push", "deposit", "shift"])
def test_every_op_verifies_in_the_middle_of_a_run(kernel):
    model = small_model(xgc.load_kernels(backend="lanes", threads=2))
    reports = xgc.Simulation(model, advance(model, xgc.wave_state(model, 1001, 301, mode=1), 1)).verify(kernel)
    assert reports and all(reports), reports
