import itertools
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from fortlane.verification.report import Comparison
from fortlane_apps import xgc
from fortlane_apps.xgc import demo, options, wave

SMALL = ("--markers", "200", "--steps", "1", "--planes", "8", "--no-zonal")


@pytest.fixture
def run_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def run(*arguments, picture=False):
        with monkeypatch.context() as patch:
            if not picture:  # it takes longer than a small run
                patch.setattr(demo, "save_picture", lambda *_: None)
            status = demo.main([*SMALL, *map(str, arguments)])
        return status, capsys.readouterr()

    return run


def assert_succeeded(status, printed):
    assert status == 0, printed
    assert re.search(r"Migrated push +same bits", printed)
    assert len(re.findall(r" ok *\n", printed)) >= 5


def assert_drawn(picture):
    assert imread(picture)[..., :3].std() > 0.05


def test_demo_runs_on_the_built_in_input_with_neither_mpi4py_nor_h5py(run_demo, monkeypatch):
    for name in ("mpi4py", "h5py"):
        monkeypatch.setitem(sys.modules, name, None)
    status, output = run_demo(picture=True)
    assert_succeeded(status, output.out)
    assert_drawn("xgc.png")


@pytest.mark.parametrize("arguments", [("--planes", 1, "--threads", 1, "--backend", "threads"), ("--no-filter",)])
def test_demo_runs_on_one_plane_and_with_all_modes(run_demo, arguments):
    status, output = run_demo(*arguments)
    assert_succeeded(status, output.out)


@pytest.mark.slow
def test_demo_generates_a_mesh_for_a_real_equilibrium(run_demo, real_file):
    status, output = run_demo("--eqdsk", real_file, "--picture", "real.png", picture=True)
    assert_succeeded(status, output.out)
    assert_drawn("real.png")


@pytest.mark.slow
def test_demo_runs_on_the_xgc_mesh(run_demo, data, d3d_file):
    status, output = run_demo("--eqdsk", d3d_file, "--mesh", data / "meshes" / "xgc_24k.node")
    assert_succeeded(status, output.out)
    assert "23,754 triangles" in output.out


@pytest.mark.slow
def test_the_whole_demo_meets_theory_under_mpiexec(kernels, mpi, tmp_path):
    script = "import sys; from fortlane_apps.xgc.demo import main; assert main(sys.argv[1:]) == 0"
    arguments = "--picture", tmp_path / "xgc.png", "--checkpoint", tmp_path / "saved"
    printed = mpi(2, script, *arguments, timeout=900, COLUMNS="100")
    assert_succeeded(0, printed)
    assert printed.count("on 2 rank(s)") == 1
    assert len(re.findall(r"Zonal flow: .* ok", printed)) == 3
    assert_drawn(tmp_path / "xgc.png")


def test_the_command_line_chooses_each_kernel(run_demo):
    for choices in itertools.product(("legacy", "migrated"), repeat=3):
        words = [f"--{kernel}={choice}" for kernel, choice in zip(options.KERNELS, choices, strict=True)]
        (migration,) = options.stages(options.parser(None).parse_args(words)).values()
        assert migration == xgc.Migration(*(choice == "migrated" for choice in choices))
    status, output = run_demo("--deposit", "legacy")
    drivers = set(re.findall(r"^  ((?:legacy_)?(?:push|deposit|find_sector)\w*) +\d", output.out, re.MULTILINE))
    assert (status, drivers) == (0, {"push", "legacy_deposit", "legacy_deposit_h", "find_sector"})


@pytest.mark.slow
def test_demo_restarts_to_the_same_bits_and_replaces_no_other_checkpoint(run_demo):
    def run(*arguments):
        return run_demo("--push", "migrated", *arguments)

    assert run("--steps", 2, "--checkpoint", "whole")[0] == run("--checkpoint", "in parts")[0] == 0
    status, output = run("--checkpoint", "in parts")
    assert status == 2
    assert "holds a checkpoint" in output.err
    assert "After step 2," in run("--restart", "in parts", "--checkpoint", "in parts")[1].out
    with np.load("whole/fields.npz") as whole, np.load("in parts/fields.npz") as parts:
        assert whole["potential"].tobytes() == parts["potential"].tobytes()


def test_demo_fails_when_the_weights_blow_up(run_demo, monkeypatch):
    monkeypatch.setattr(wave, "HEIGHT", 10.0)
    status, output = run_demo("--push", "migrated")
    assert status == 1
    assert re.search(r"Largest weight.*FAILS", output.out)


def test_demo_fails_when_a_stage_disagrees(run_demo, monkeypatch):
    verify, wrong = xgc.Simulation.verify, {"p%ph": Comparison("p%ph", 300, (7, 0), True, error=1e-3)}
    monkeypatch.setattr(xgc.Simulation, "verify", lambda *call: [replace(verify(*call)[0], variables=wrong)])
    status, output = run_demo("--push", "legacy", "--shift", "legacy")
    assert status == 1
    assert "300 values, first at particle 7" in output.out
    assert "Not as the reference has it: Migrated deposit." in output.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--eqdsk", "absent"), "absent: cannot be read"),
        (("--mesh", "absent.node"), "absent.node: cannot be read"),
        (("--picture", "absent/xgc.png"), "xgc.png: cannot be written"),
        (("--picture", "xgc.txt"), "End it in .png"),
        (("--planes", 4, "--mode", 2), "4 planes hold the modes 0 to 1"),
    ],
)
def test_demo_reports_bad_input_before_it_starts(run_demo, arguments, message):
    status, output = run_demo(*arguments)
    assert status == 2
    assert message in output.err
    assert not output.out


@pytest.mark.parametrize(("r", "message"), [(5.0, "outside the grid"), (2.4, "does not overlap the plasma")])
def test_demo_refuses_the_mesh_of_another_machine(run_demo, tmp_path, r, message):
    (tmp_path / "far.node").write_text(f"3 2 0 0\n1 {r} 1\n2 {r + 0.1} 1\n3 {r} 1.1\n")
    (tmp_path / "far.ele").write_text("1 3 0\n1 1 2 3\n")
    status, output = run_demo("--mesh", "far.node")
    assert status == 2
    assert message in output.err


@pytest.mark.parametrize("count", ["0", "-3", "1.5", "many"])
def test_demo_refuses_a_bad_count(run_demo, capsys, count):
    with pytest.raises(SystemExit):
        run_demo("--markers", count)
    assert "is not a whole number" in capsys.readouterr().err


def test_the_manuals_examples_run(solovev_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[2] / "docs/apps/xgc.md").read_text()
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example.replace('"g145419.02100"', repr(str(solovev_file))), names)
    assert names["path"].shape == (401, 4)
    assert names["run"].steps == 2
    assert np.abs(names["density"]).max() > 0
