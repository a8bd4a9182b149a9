"""The pull, the push and the gather: against exact answers, and in every way that they can be run."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import j0

import fortlane
from device.host import HostDevice
from fortlane.runtime.gpu import devices
from fortlane_apps.common import load_application
from fortlane_apps.euterpe import Cylinder, Execution, Plasma, Simulation, Wave
from fortlane_apps.euterpe.checks import transpose_error

CYLINDER, PLASMA = Cylinder(length=300.0, nr=8, ntheta=12, nz=8), Plasma(ti=1.5, kappa_n=0.002, kappa_t=0.005)


@pytest.fixture(scope="module")
def k():
    return load_application("euterpe", threads=2)


def weight(r, theta, z):
    return 0.05 + 0.1 * np.sin(r / 3 + 2 * theta + 2 * np.pi * z / 300)


def simulation(k, cylinder=CYLINDER, count=3001, **options):
    return Simulation(k, cylinder, PLASMA, count, weight, **{"linear": False, **options})


def coefficients(cylinder, f):
    """Of the spline that is nearest to f(x, y, z), to third order."""
    steps = cylinder.radius / cylinder.nr, 2 * np.pi / cylinder.ntheta, cylinder.length / cylinder.nz
    sizes = cylinder.nr + 2, cylinder.ntheta, cylinder.nz
    r, theta, z = np.ix_(*((np.arange(-1, size + 1) - 0.5) * step for size, step in zip(sizes, steps, strict=True)))
    c = f(r * np.cos(theta), r * np.sin(theta), z) + 0 * z
    for axis in range(3):
        c = np.delete(c, [0, -1], axis) - np.diff(c, 2, axis) / 8
    return c


def phase_space(run):
    markers = run.markers.to_numpy()
    return markers["ph"][np.argsort(markers["id"])]


def assert_close(found, wanted):
    assert np.abs(found - wanted).max() <= 1e-12 * np.abs(wanted).max()


@pytest.mark.parametrize(("points", "mean"), [(4, 0.7701512), (16, 0.7651977), (1, 1.0)])
def test_the_ring_mean_of_a_cosine(k, points, mean):
    cylinder = Cylinder(radius=1.25, nr=40, ntheta=128, nz=2, points=points)
    run = simulation(k, cylinder, 1)
    run.markers["ph"], run.markers["vperp"] = 0.0, 1.0
    assert run.gather(coefficients(cylinder, lambda x, y, z: np.cos(x)))[0] == pytest.approx(mean, abs=5e-7)
    assert (round((1 + np.cos(1)) / 2, 7), round(j0(1), 7)) == (0.7701512, 0.7651977)


def test_the_gather_finds_each_angle_to_the_last_bits(k):
    run = simulation(k, replace(CYLINDER, ntheta=64, points=1))
    c = np.broadcast_to((np.arange(64)[:, None] - 0.5) * 2 * np.pi / 64, (10, 64, 8))  # theta itself, until it wraps
    x, y = np.asarray(run.markers["ph"])[:, :2].T
    angles = np.arctan2(y, x) % (2 * np.pi)
    assert np.abs(run.gather(c) - angles)[angles < 6].max() < 1e-14


def test_the_pull_is_the_transpose_of_the_gather(k):
    assert transpose_error(simulation(k)) < 1e-14


def test_the_pull_keeps_the_charge_away_from_the_wall(k):
    run = simulation(k)
    assert run.pull().sum() < 0.999 * run.charges().sum()  # points beyond the wall add nothing
    x, y = np.asarray(run.markers["ph"])[:, :2].T
    run.markers.remove(np.hypot(x, y) + np.asarray(run.markers["vperp"]) >= CYLINDER.radius)
    assert run.pull().sum() == pytest.approx(run.charges().sum(), rel=1e-12)


def test_the_load_has_the_profiles(k):
    run = simulation(k, count=20_000)
    (x, y, _, u, _), vperp = np.asarray(run.markers["ph"]).T, np.asarray(run.markers["vperp"])
    squared = x**2 + y**2
    ti = 1.5 / (1 + 0.0025 * squared)
    assert [squared.mean() / 200, (u**2 / ti).mean(), (vperp**2 / ti).mean() / 2] == pytest.approx([1] * 3, abs=3e-3)
    np.testing.assert_allclose(run.markers["density"], 1 / (1 + 0.001 * squared))


def test_a_nonlinear_push_keeps_the_energy_and_f_in_a_frozen_field(k):
    def potential(x, y, z):
        return 0.3 * np.sin(x / 5 + 2 * np.pi * z / 300) * np.cos(y / 7)

    def invariants():
        (x, y, _, u, w), vperp = np.asarray(run.markers["ph"]).T, np.asarray(run.markers["vperp"])
        density, ti = 1 / (1 + 0.001 * (x**2 + y**2)), 1.5 / (1 + 0.0025 * (x**2 + y**2))
        return u**2 / 2 + run.gather(c), np.log(density * ti**-1.5 / (1 - w)) - (u**2 + vperp**2) / (2 * ti)

    cylinder = replace(CYLINDER, nr=24, ntheta=48, nz=24)
    run, c = simulation(k, cylinder, 200), coefficients(cylinder, potential)
    run.markers["ph"][:, :2] *= 0.5  # no ring reaches the wall
    start, before = phase_space(run), invariants()
    for stage in (1, 2, 3, 4) * 100:
        run.push(c, 0.5, stage)
    assert np.all(np.abs(phase_space(run) - start).max(axis=0) > [1, 1, 100, 0.2, 0.2])
    np.testing.assert_allclose(invariants(), before, atol=1e-4)


@pytest.mark.parametrize("backend", ["threads", "lanes", "auto"])
def test_every_kernel_verifies(k, backend):
    run, sums = simulation(k), np.zeros((3, 8), order="F")
    c = run.ranks.with_guards(run.solve(run.pull()))
    calls = {
        "pull": [0 * c],
        "push": [run.plasma, c, 2.0, 1],
        "gather": [c],
        "locate": [],
        "moments": [run.plasma, sums],
    }
    for name, rest in calls.items():
        report = fortlane.verify(getattr(k, name).using(backend=backend), run.markers, run.grid, *rest)
        assert report.ok and (report.same_bits or name in ("pull", "moments")), str(report)


def stepped(run):
    b, snapshots = run.pull(), [run.step(2.0) for _ in range(2)]
    return b, snapshots[1].heating, phase_space(run)


def assert_same_run(k, reference, execution):
    for found, wanted in zip(stepped(simulation(k, execution=execution)), reference, strict=True):
        assert_close(found, wanted)


@pytest.fixture(scope="module")
def reference():
    return stepped(simulation(load_application("euterpe", backend="original")))


@pytest.mark.parametrize("scatter", ["atomic", "replicated", "group", "ordered"])
def test_each_strategy_gives_the_originals_run(k, reference, scatter):
    assert_same_run(k, reference, Execution(scatter=scatter))


def test_sorting_orders_the_markers_by_cell_and_changes_nothing(k, reference):
    assert_same_run(k, reference, Execution(sort_every=1))
    (run := simulation(k)).sort()
    x, y, z = np.asarray(run.markers["ph"])[:, :3].T
    cells = np.hypot(x, y) // 2.5 + 8 * (np.arctan2(y, x) // (np.pi / 6) % 12 + 12 * (z // 37.5))
    assert np.mean(cells == run.markers["cell"]) > 0.999 and np.all(np.diff(run.markers["cell"]) >= 0)


@pytest.mark.slow
def test_the_f2py_binding_gives_the_same_run(reference):
    assert_same_run(load_application("euterpe", binding="f2py"), reference, Execution())


@pytest.mark.slow
def test_any_split_between_cpu_and_gpu_gives_the_same_run(reference, monkeypatch):
    monkeypatch.setattr(devices, "open_device", HostDevice)
    k = load_application("euterpe", backend="cuda", threads=2)
    for settings in [("atomic",), ("group",), ("group", 0.6, 0.4), ("atomic", 0.1, "auto")]:
        assert_same_run(k, reference, Execution(*settings))
    run = simulation(k, execution=Execution(pull_share=0.6, push_share=0.4))
    with k.profile() as times:
        run.step(2.0)
    assert all(times[name].backend.startswith("cuda and ") for name in ("pull", "push"))


RANKS = """
    import sys
    import numpy as np
    from mpi4py import MPI
    from fortlane_apps.common import load_application
    from fortlane_apps.euterpe import Cylinder, Plasma, Ranks, Simulation

    k, world = load_application("euterpe", threads=1), MPI.COMM_WORLD

    def outcome(ranks):
        weight = lambda r, theta, z: 0.1 * np.sin(r / 3 + 2 * theta + z / 20)
        cylinder, modes = Cylinder(length=100.0, nr=4, ntheta=6, nz=8), [(0, 0), (1, 1), (2, -1)]
        run = Simulation(k, cylinder, Plasma(), 1001, weight, modes=modes, linear=False, ranks=ranks)
        b, first = ranks.whole(run.pull()), set(np.asarray(run.markers["id"]))
        snapshot = run.step(20.0)
        assert (set(np.asarray(run.markers["id"])) != first) == (ranks.domains > 1)
        own = run.markers.to_numpy()
        markers = np.concatenate(ranks.comm.allgather(own)) if ranks.comm else own
        return b, snapshot.potential, snapshot.heating, snapshot.field_energy, markers["ph"][np.argsort(markers["id"])]

    wanted = outcome(Ranks())
    for domains, clones in eval(sys.argv[1]):
        ranks = Ranks(world.Split(world.rank // (domains * clones)), domains)
        errors = [np.abs(a - b).max() / np.abs(b).max() for a, b in zip(outcome(ranks), wanted)]
        assert (ranks.clones, errors[0] < 1e-12, max(errors) < 1e-9) == (clones, True, True), errors
    world.rank or print("alike")
"""


@pytest.mark.parametrize(
    ("ranks", "shapes"), [(2, [(2, 1), (1, 2)]), pytest.param(4, [(2, 2), (4, 1)], marks=pytest.mark.slow)]
)
def test_domains_and_clones_give_the_run_of_one_rank(k, mpi, ranks, shapes):
    assert mpi(ranks, RANKS, shapes) == "alike\n"


def test_a_marker_that_has_blown_up_stops_the_run(k):
    run = simulation(k)
    run.markers["ph"][7, 2] = np.nan
    with pytest.raises(fortlane.FortranError, match="z is not finite"):
        run.pull()


def test_a_nonlinear_run_needs_real_profiles(k):
    with pytest.raises(ValueError, match="flat=False"):
        Simulation(k, CYLINDER, Wave(4, 0.002).plasma, 10, weight, linear=False)
