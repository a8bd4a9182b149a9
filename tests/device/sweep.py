"""The slow pass, which CI runs by name: every op case, construct and application in the emulator."""

import runpy
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import fortlane
from apps.xgc_runs import assert_same_pass, pass_of_each_kernel
from device.host import HostDevice
from device.support import MANIFEST, ptxas
from faults import test_kernels as faults
from fortlane.compiler.analysis import locality as gathers
from fortlane.compiler.gpu import locality
from fortlane.runtime.gpu import devices, launches
from fortlane_apps import xgc
from fuzz.batches import Build
from fuzz.trial import kernels_of, try_kernels
from helpers import particles
from ops import test_constructs as constructs

SHARED = Path(__file__).resolve().parents[3] / "shared"
CASES = sorted(path.parent for path in SHARED.glob("cases/ops/*/case.py"))


@pytest.fixture(autouse=True)
def assembled(monkeypatch, tmp_path):
    """Whatever the device loads must pass through ptxas too."""

    class Assembling(HostDevice):
        def load(self, folder):
            subprocess.run(
                [ptxas(), f"-arch=sm_{self.capability}", "-o", tmp_path / "out.cubin", folder / "device.ptx"],
                check=True,
            )
            return super().load(folder)

    monkeypatch.setattr(devices, "open_device", Assembling)


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_op_case(folder, capsys, monkeypatch):
    monkeypatch.setenv("CASE_BACKEND", "cuda")
    runner = runpy.run_path(str(SHARED / "cases/run.py"))
    runner["run_here"](folder, "cffi", "cuda")
    assert runner["PASSED"] in capsys.readouterr().out


def test_the_yardstick_keeps_its_bits_in_sorted_pieces():
    k = fortlane.load(Path(__file__).parents[2] / "benchmarks/yardstick/kernels.h", backend="cuda")
    k.setup(1000)
    p, legacy = k.electron.from_numpy(k.modules.ptl_module.ptl), k.modules.ptl_module
    k.push(p, k.modules.grid_class.grid)
    counts = k._dispatcher.gpu.session.device.counts.copy()
    k.push_all.using(backend="original")()
    assert p.to_numpy().tobytes() == np.asarray(legacy.ptl).tobytes()
    assert counts["keys"] == counts["run"] > 1


def test_fast_maths_for_an_older_gpu(monkeypatch):
    monkeypatch.setattr(HostDevice, "capability", 75)
    k = fortlane.load(MANIFEST, backend="cuda", math="fast")
    ptx = (k._library.find_image(75) / "device.ptx").read_text()
    assert ".target sm_75" in ptx and "fma.rn.f64" in ptx
    assert sum(bool(loop.problem) for loop in k._dispatcher.gpu.session.image.loops.values()) == 3
    k.axpy(100, 0.3, np.arange(100.0), y := np.ones(100))
    np.testing.assert_allclose(y, 1 + 0.3 * np.arange(100), rtol=1e-15)


def test_xgc():
    equilibrium = xgc.solovev_equilibrium()
    tokamak = xgc.Tokamak(xgc.load_kernels(backend="cuda"), equilibrium, xgc.generate_mesh(equilibrium), planes=16)
    migrated, legacy = (pass_of_each_kernel(tokamak, xgc.Migration(*[on] * 3), count=501) for on in (True, False))
    assert_same_pass(migrated, legacy)


def test_constructs(project):
    entries = [f"LOOP_OP({name}, {name}, over={constructs.NESTS.get(name, 'j')})" for name in constructs.ROUTINES]
    manifest = ['SOURCES("*.f90", "*.f")', "ROUTINE(prepare, prepare)", "ROUTINE(snapshot, snapshot)", *entries]
    k, refused, wrong = fortlane.load(project("\n".join(manifest), constructs.SOURCES)), {}, []

    def run(name, backend, n):
        k.prepare()
        arrays = particles(n)
        getattr(k, name).using(backend=backend)(n, *arrays)
        return *arrays, k.snapshot()

    for name, n in ((each, n) for each in constructs.ROUTINES for n in (1, 67)):
        try:
            pairs = zip(run(name, "cuda", n), run(name, "original", n), strict=True)
            wrong += [] if all(np.allclose(*pair, 1e-12, 1e-12, equal_nan=True) for pair in pairs) else [name]
        except fortlane.BackendError as error:
            refused[name] = error
    assert not wrong
    assert all(error.at and error.cause.startswith("a GPU cannot run") for error in refused.values()), refused
    assert len(refused) < len(constructs.ROUTINES) / 4, refused


def test_the_kernels_of_past_faults(project, subtests):
    entries = "".join(map(faults.entry, faults.ACCEPTED))
    k, ran = fortlane.load(project(f'SOURCES("a.f90")\n{entries}', {"a.f90": faults.SOURCE})), 0
    for name in faults.ACCEPTED:
        with subtests.test(name), suppress(fortlane.BackendError):
            getattr(k, name).using(backend="cuda")(67, *(got := faults.arrays(67)))
            getattr(k, name).using(backend="original")(67, *(wanted := faults.arrays(67)))
            np.testing.assert_allclose(got, wanted, 1e-12, 1e-12)
            ran += 1
    assert ran > 0.9 * len(faults.ACCEPTED)


def test_random_kernels(tmp_path, monkeypatch):
    """Every kernel that can be is sorted and cut, however light."""
    for module, name in ((gathers, "SMALL_TABLE"), (locality, "FEWEST_TRIPS"), (launches, "PIECE_COST")):
        monkeypatch.setattr(module, name, 1)
    for name in ("ORDER_COST", "ORDER_TABLE_BYTES"):
        monkeypatch.setattr(launches, name, 0)
    settings = [{"backend": "cuda"}, {"backend": "cuda", "scatter": "group"}]
    verdicts = try_kernels(kernels_of(range(100, 152)), Build(by_load=True), tmp_path, settings)
    assert not [(verdict.kernel.seed, verdict.detail) for verdict in verdicts if verdict.failed]
    assert sum(verdict.outcome == "matched" for verdict in verdicts) > 20
