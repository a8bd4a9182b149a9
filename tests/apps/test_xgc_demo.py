import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from fortlane.verification.report import Comparison
from fortlane_apps import xgc
from fortlane_apps.xgc import demo, migration


@pytest.fixture
def run_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def run(*arguments):
        status = demo.main(["--markers", "300", "--steps", "1", *map(str, arguments)])
        return status, capsys.readouterr()

    return run


def assert_succeeded(status, output, picture="xgc.png"):
    assert status == 0
    assert output.out.count("verified") == 2
    assert re.search(r"%ph +same bits", output.out)
    assert imread(picture)[..., :3].std() > 0.05


@pytest.mark.parametrize("arguments", [(), ("--planes", 1, "--threads", 1, "--backend", "threads")])
def test_demo_runs_on_the_built_in_input(run_demo, arguments):
    assert_succeeded(*run_demo(*arguments))


def test_demo_generates_a_mesh_for_a_real_equilibrium(run_demo, real_file):
    assert_succeeded(*run_demo("--eqdsk", real_file, "--picture", "real.png"), picture="real.png")


def test_demo_runs_on_the_xgc_mesh(run_demo, data, d3d_file):
    status, output = run_demo("--eqdsk", d3d_file, "--mesh", data / "meshes" / "xgc_24k.node")
    assert_succeeded(status, output)
    assert "23,754 triangles" in output.out


def test_demo_fails_when_a_stage_disagrees(run_demo, monkeypatch):
    def wrong_step(run, step_done):
        def verify():
            report = outcome.verify()
            return replace(report, variables={"p%ph": Comparison("p%ph", 300, (7, 0), True, error=1e-3)})

        outcome = migration.all_migrated(run, step_done)
        return replace(outcome, verify=verify)

    monkeypatch.setitem(migration.STAGES, "deposition too", wrong_step)
    status, output = run_demo()
    assert status == 1
    assert "300 values, first at particle 7" in output.out
    assert "Not the original's results: deposition too" in output.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--eqdsk", "absent"), "absent: cannot be read"),
        (("--mesh", "absent.node"), "absent.node: cannot be read"),
        (("--picture", "absent/xgc.png"), "xgc.png: cannot be written"),
        (("--picture", "xgc.txt"), "End it in .png"),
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


def test_electrons_approach_the_boltzmann_response_to_the_demos_wave(tokamak):
    species, potential = xgc.Species(), demo.helical_potential(tokamak)
    tokamak.set_potential(potential)
    run = migration.Run(tokamak, species, xgc.load_maxwellian(tokamak, species, 5000), dt=6e-7, steps=3)
    density = migration.all_migrated(run, lambda: None).density
    psin = tokamak.field(tokamak.mesh.nodes)[1][:, None]
    boltzmann = potential * np.interp(psin, (0, 1), species.density) / np.interp(psin, (0, 1), species.temperature_ev)
    projection = tokamak.node_volumes[:, None] * boltzmann
    # Trapped electrons never leave their part of the wave, so the response stays short of the whole.
    assert 0.7 < np.sum(projection * density) / np.sum(projection * boltzmann) < 1


def test_the_manuals_examples_run(solovev_file):
    manual = (Path(__file__).parents[2] / "docs" / "xgc.md").read_text()
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example.replace('"g145419.02100"', repr(str(solovev_file))), names)
    assert names["path"].shape == (401, 4)
    assert np.abs(names["density"]).max() > 0
