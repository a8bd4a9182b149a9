from functools import partial
from pathlib import Path

import numpy as np
import pytest

import fortlane
from apps import dslash_reference as reference
from apps.dslash_reference import random_complex
from device.host import HostDevice
from fortlane.cli.main import main
from fortlane.runtime.gpu import devices
from fortlane_apps import dslash
from fortlane_apps.common import ConvergenceError, load_application
from fortlane_apps.dslash import checks
from helpers import assert_same_bytes

LINKS = dslash.rough_field(checks.SHAPE)
ACTIONS = pytest.mark.parametrize("action", [checks.WILSON, checks.DOMAIN_WALL], ids=["Wilson", "domain wall"])


@pytest.fixture(scope="module")
def k():
    return load_application("dslash", threads=1)


@pytest.fixture(scope="module")
def build(k):
    return partial(dslash.Dirac, kernels=k)


def assert_all_hold(rows, count):
    assert len(rows) == count
    assert [row for row in rows if not row.ok] == []


def test_the_test_field_is_special_unitary_and_has_its_plaquette():
    assert dslash.plaquette(LINKS) == pytest.approx(0.646964367767, abs=1e-12)
    np.testing.assert_allclose(np.linalg.det(LINKS), 1, atol=1e-14)


@pytest.mark.parametrize(
    "shape",
    [(4, 4, 4, 8), (1, 1, 1, 1), (3, 5, 1, 2), (2, 2, 2, 2), (4, 3, 8, 1), (1, 6, 2, 4), (12, 4, 4, 3)],
    ids=str,
)
def test_the_operators_follow_their_formulas_on_any_lattice(k, shape):
    links, f = random_complex(*shape, 4, 3, 3), random_complex(*shape, 4, 3)
    before = links.copy()
    np.testing.assert_allclose(dslash.wilson(links, f, -0.3), reference.wilson(links, f, -0.3), rtol=0, atol=1e-13)
    for ls in (1, 2, 3):
        f = random_complex(*shape, ls, 4, 3)
        found, wanted = dslash.domain_wall(links, f, 1.4, 0.2, kernels=k), reference.domain_wall(links, f, 1.4, 0.2)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-13)
    assert np.array_equal(links, before)


def test_inputs_may_be_real_strided_or_lists(k):
    links, f = (
        random_complex(4, 2, 3, 2, 4, 3, 3).real,
        np.asfortranarray(random_complex(4, 2, 3, 4, 4, 3))[:, :, :, ::-2],
    )
    found = dslash.wilson(links.tolist(), f, 1, kernels=k)
    np.testing.assert_allclose(found, reference.wilson(links, f, 1), rtol=0, atol=1e-13)


@ACTIONS
def test_hermiticity_covariance_lanes_and_single_precision(build, action):
    assert_all_hold(checks.symmetries("", build, LINKS, action), 4)


@pytest.mark.parametrize("lanes", [2, 4, 8])
def test_every_lane_count_has_the_bits_of_one_lane(k, lanes):
    f = random_complex(*checks.SHAPE, 4, 3)
    assert_same_bytes(*(dslash.wilson(LINKS, f, 0.1, lanes=n, kernels=k) for n in (1, lanes)))


def test_plane_waves_have_the_free_spectrum(build):
    assert_all_hold(checks.free_spectrum(build), 3)


def test_plain_even_odd_and_mixed_solves_agree_in_the_reference_iterations(build):
    histories, rows = checks.solvers(build(LINKS, checks.WILSON))
    assert_all_hold(rows, 6)
    assert len(histories["Single inside double"]) < 55


@pytest.mark.parametrize(
    ("column", "links", "action", "mixed"),
    [
        ("wilson_free", dslash.free_field(checks.SHAPE), checks.WILSON, False),
        ("wilson_test_field", LINKS, checks.WILSON, False),
        ("domain_wall_test_field", LINKS, checks.DOMAIN_WALL, True),
    ],
    ids=["free", "Wilson", "domain wall"],
)
def test_the_pion_correlator_matches_sparse_matrices(build, data, column, links, action, mixed):
    wanted = np.genfromtxt(data / "reference/pion_4x4x4x8.csv", delimiter=",", names=True)[column]
    np.testing.assert_allclose(dslash.pion_correlator(build(links, action), mixed=mixed), wanted, rtol=1e-8)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize(("shape", "even_odd"), [((4, 2, 6, 2), True), ((3, 4, 1, 2), False)])
def test_a_domain_wall_solve_inverts_the_formula_at_any_scale(build, shape, even_odd, mixed):
    links, b = dslash.rough_field(shape), 1e-40 * random_complex(*shape, 3, 4, 3)
    found = dslash.solve(build(links, dslash.Action.domain_wall(3, 1.2, 0.3)), b, even_odd=even_odd, mixed=mixed)
    assert np.linalg.norm(reference.domain_wall(links, found.x, 1.2, 0.3) - b) < 1e-8 * np.linalg.norm(b)
    assert (found.restarts > 1) == mixed


def test_bad_input_is_refused_with_its_cause(k, build):
    f, odd = np.ones((*checks.SHAPE, 4, 3)), build(dslash.free_field((3, 2, 2, 2)), checks.WILSON)
    for call, cause in (
        (lambda: dslash.wilson(LINKS[..., :3, :, :], f, 0.1, kernels=k), "links must have the shape"),
        (lambda: dslash.wilson(LINKS, f.swapaxes(4, 5), 0.1, kernels=k), "spinor must have the shape"),
        (lambda: dslash.wilson(LINKS, f, np.nan, kernels=k), "finite"),
        (lambda: dslash.wilson(LINKS, f, np.complex128(0.1 + 1j), kernels=k), "one real number"),
        (lambda: dslash.Action.domain_wall(2.5, 1.8, 0.1), "whole number"),
        (lambda: dslash.wilson(LINKS, f, 0.1, lanes=3, kernels=k), r"\[1, 2, 4, 8\] lanes"),
        (lambda: dslash.domain_wall(LINKS, f, 1.8, 0.1, kernels=k), "x, y, z, t, s"),
        (lambda: build(LINKS, dslash.Action.domain_wall(10**6, 1.8, 0.1)), "Use more ranks"),
        (lambda: dslash.solve(odd, np.ones(odd.spinor_shape)), "even_odd=False"),
        (lambda: dslash.solve(build(LINKS, dslash.Action.wilson(-4)), f), "no inverse"),
    ):
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(ConvergenceError, match="mixed=False"):
        dslash.solve(build(LINKS, checks.WILSON), f, tolerance=1e-30, mixed=True)
    with pytest.raises(ConvergenceError, match="Scale it up"):
        dslash.solve(build(LINKS, checks.WILSON), 1e-170 * f, mixed=True)


@pytest.mark.parametrize("backend", ["threads", "lanes"])
def test_every_op_has_its_originals_bits(k, backend):
    reports = checks.verified_products(k, LINKS, backend=backend, threads=2).reports
    assert set(reports) == {name for name in dir(k) if isinstance(getattr(k, name), fortlane.Driver)}
    assert [name for name, each in reports.items() if not all(report.same_bits for report in each)] == []


ON_RANKS = """
    import sys
    sys.path.insert(0, sys.argv[1])
    import numpy as np
    import dslash_reference as reference
    from fortlane_apps import dslash
    from fortlane_apps.common import load_application, world

    comm, k, action = world(), load_application("dslash", threads=1), dslash.Action.domain_wall(2, 1.2, 0.3)
    for shape in [(4, 4, 4, 8), (5, 3, 1, 4), (1, 1, 1, 5), (2, 4, 2, 6), (8, 8, 4, 8)]:
        links, f = dslash.rough_field(shape), reference.random_complex(*shape, 2, 4, 3)
        shared, alone = (dslash.Dirac(links, action, comm=each, kernels=k) for each in (comm, None))
        assert len(shared.layout.sites()) < len(alone.layout.sites())
        np.testing.assert_allclose(shared.apply(f), reference.domain_wall(links, f, 1.2, 0.3), rtol=0, atol=1e-13)
        found = shared.apply(f, dagger=True, precision="single")
        np.testing.assert_allclose(found, alone.apply(f, dagger=True), rtol=0, atol=2e-5)
    links = dslash.rough_field((2, 4, 2, 6))
    b = reference.random_complex(2, 4, 2, 6, 4, 3)
    dirac = dslash.Dirac(links, dslash.Action.wilson(4), comm=comm, kernels=k)
    np.testing.assert_allclose(reference.wilson(links, dslash.solve(dirac, b, mixed=True).x, 4), b, rtol=0, atol=1e-8)
    print("agrees")
"""


@pytest.mark.parametrize("ranks", [2, 3, pytest.param(4, marks=pytest.mark.slow)])
def test_ranks_share_the_operator_and_the_solve(k, mpi, ranks):
    assert mpi(ranks, ON_RANKS, Path(__file__).parent).count("agrees") == ranks


def test_local_hops_run_between_the_start_and_the_end_of_the_exchange(k):
    events = []

    class FirstOfTwo:
        rank, size = 0, 2

        def Ialltoallv(self, sent, received):
            received[0][...] = 0
            events.append("start")
            return self

        def Test(self):
            pass

        def Wait(self):
            events.append("end")

    dirac = dslash.Dirac(LINKS, checks.WILSON, lanes=1, comm=FirstOfTwo(), kernels=k)
    f = dirac.pack(np.ones(dirac.spinor_shape))
    hopping = dirac.hopping(None, f)
    hopping.op = lambda *arguments: events.append(arguments[5] - arguments[4] + 1)
    hopping(f)
    assert events == ["start", 64, 64, 64, 64, "end", 128]


def products(kernels):
    dirac = dslash.Dirac(LINKS, dslash.Action.domain_wall(2, 1.8, 0.1), kernels=kernels)
    f = random_complex(*dirac.spinor_shape)
    return [dirac.unpack({1: dirac.schur(dirac.pack(f, 1, each), True)}) for each in ("single", "double")]


@pytest.mark.slow
def test_f2py_gives_the_same_bits(k):
    assert_same_bytes(products(load_application("dslash", binding="f2py")), products(k))


@pytest.mark.slow
def test_a_build_for_sixteen_lanes_gives_the_same_bits(k, project):
    include = Path(fortlane.get_include())
    manifest = (include / "dslash.h").read_text().replace('"../', f'"{include.parent}/')
    wide = fortlane.load(project(f'{manifest}\nFFLAGS("-DDSLASH_LANES=16")\n', {}))
    assert dslash.Dirac(LINKS, checks.WILSON, kernels=wide).layout.lanes == 16
    assert_same_bytes(products(wide), products(k))


@pytest.mark.slow
def test_the_device_gives_the_same_bits(k, monkeypatch):
    monkeypatch.setattr(devices, "open_device", HostDevice)
    on_device = load_application("dslash", backend="cuda", threads=1)
    with on_device.profile() as times:
        assert_same_bytes(products(on_device), products(k))
    assert len(times) == 4 and all("cuda" in row.backend and not row.notes for row in times.values())


@pytest.mark.slow
def test_the_demo_passes_its_checks_and_draws(tmp_path, capsys):
    assert main(["demo", "dslash", "--picture", str(tmp_path / "dslash.png"), "--threads", "1"]) == 0
    assert capsys.readouterr().out.count(" ok") == 23
    assert (tmp_path / "dslash.png").stat().st_size > 30_000
