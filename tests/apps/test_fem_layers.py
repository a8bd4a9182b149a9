"""Layers, the schemes that share them out, and the law of their scaling."""

from itertools import chain, combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fortlane_apps import fem
from fortlane_apps.fem.checks import shared_nodes
from fortlane_apps.fem.scaling import Scaling, thread_counts

# The paper's Table 1: cores, sigma, lambda, and the peak's speed-up and threads.
MACHINES = [
    (4, 0.1, 0.0001, 8.41, 94.9),
    (6, 0.021, 0.02, 3.56, 7.0),
    (8, 0.08, 0.0001, 10.09, 95.9),
    (61, 0.006, 0.00006, 46.76, 128.7),
    (2048, 0.0018, 4.4e-7, 320.00, 1506.2),
]


def assert_safe(mesh, schedule):
    assert sorted(schedule.order[list(chain(*chain(*schedule.phases)))]) == list(range(len(mesh.tets)))
    for phase in schedule.phases:
        nodes = [set(mesh.tets[schedule.order[part]].ravel().tolist()) for part in phase]
        assert len(phase) <= schedule.threads and not any(one & other for one, other in combinations(nodes, 2))


@pytest.mark.parametrize(
    ("name", "volume", "layers", "first"),
    [("wheelset.vtk", 0.1581325388, 55, [74, 88, 100]), ("cube_cylinder.mesh", 1, 19, [2569, 2634, 2882])],
)
def test_public_meshes_have_the_published_layers(data, name, volume, layers, first):
    mesh = fem.read_mesh(data / "meshes" / name)
    sizes = np.bincount(mesh.layers)
    assert (mesh.volumes.sum(), len(sizes), sizes[:3].tolist()) == (pytest.approx(volume, abs=1e-9), layers, first)
    for scheme in fem.LAYER_SCHEMES:
        for threads in (2, 3, 8, 64):
            assert_safe(mesh, fem.schedule(mesh, scheme, threads))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.integers(1, 24), st.integers(1, 9), st.sampled_from(fem.LAYER_SCHEMES))
def test_parts_that_run_together_share_no_node_on_a_mesh_in_pieces(seed, length, threads, scheme):
    filled = np.random.default_rng(seed).random((length, 3, 2)) < 0.4
    filled[0, 0, 0] = True
    mesh = fem.voxel_mesh(filled, 1.0)
    assert_safe(mesh, fem.schedule(mesh, scheme, threads))


def test_shared_nodes_are_counted():
    mesh = fem.voxel_mesh(np.ones((2, 1, 1), bool), 1.0)
    assert shared_nodes(mesh, fem.Schedule(np.arange(12), [[range(6), range(6, 12)]], 2)) == 4


def test_balancing_evens_out_uneven_layers():
    mesh = fem.generate_mesh(2)
    blocks, parity, balanced = (fem.schedule(mesh, scheme, 3).imbalance for scheme in fem.LAYER_SCHEMES)
    assert blocks < 0.01 and balanced < 0.05 and parity > 0.2


def test_few_layers_limit_the_threads():
    blocks = fem.schedule(fem.voxel_mesh(np.ones((4, 2, 2), bool), 1.0), "bl", 8)
    assert [len(phase) for phase in blocks.phases] == [2, 2] and blocks.imbalance == 3


@pytest.mark.parametrize(("cores", "sigma", "coherence", "speedup", "threads"), MACHINES)
def test_the_fit_recovers_the_paper_s_machines(cores, sigma, coherence, speedup, threads):
    n = np.arange(1, cores + 1)
    law = fem.fit_scalability(n, n / (1 + sigma * (n - 1) + coherence * n * (n - 1)))
    assert law == pytest.approx((sigma, coherence, 1), rel=1e-6)
    assert law.peak == (pytest.approx(speedup, abs=0.005), pytest.approx(threads, abs=0.05))


def test_a_noisy_fit_is_the_least_squares_of_the_speedups():
    n, found = np.arange(1, 9), np.array([1, 1.9, 2.3, 3.2, 3.1, 3.6, 3.0, 3.3])
    law = fem.fit_scalability(n, found)
    nearby = [fem.Scalability(law.sigma + a, law.lambda_ + b) for a in (-1e-3, 0, 1e-3) for b in (-1e-4, 0, 1e-4)]
    assert np.argmin([np.sum((each.speedup(n) - found) ** 2) for each in nearby]) == 4


@pytest.mark.parametrize("cores", [1, 2, 3, 4, 6, 64])
@pytest.mark.parametrize("most", [1, 2, 16])
def test_threads_that_share_cores_stay_out_of_the_fit(cores, most):
    n = np.array(thread_counts(most, cores))
    assert n[0] == 1 and most in n and n[-1] <= max(most, cores)
    seconds = np.where(n <= cores, (1 + 0.05 * (n - 1) + 0.002 * n * (n - 1)) / n, 3)
    law = Scaling(n.tolist(), seconds, [], cores).law
    assert law == (pytest.approx((0.05, 0.002, 1), rel=1e-6) if cores >= 4 else None)


def test_constants_are_never_negative():
    law = fem.fit_scalability([1, 2, 3, 4], [1, 2.2, 3.5, 4.9])
    assert (law.sigma, law.lambda_, law.peak) == (0, 0, (np.inf, np.inf))


def test_a_fit_needs_three_counts_above_one():
    with pytest.raises(ValueError, match="three different thread counts"):
        fem.fit_scalability([1, 2, 2, 3], [1, 1.8, 1.9, 2.5])
