from dataclasses import replace

import numpy as np
import pytest

from apps.xgc_runs import MIXES, advance, bits, small_model
from fortlane_apps import xgc


@pytest.fixture
def model():
    return small_model(xgc.load_kernels(backend="lanes", threads=2))


@pytest.fixture
def saved(model, tmp_path):
    state = advance(model, xgc.wave_state(model, 1001, 301, mode=1), 1)
    xgc.save_checkpoint(tmp_path / "a run", model, state)
    return tmp_path / "a run", state


@pytest.mark.parametrize("migration", [MIXES[0], MIXES[-1]], ids=["legacy", "migrated"])
@pytest.mark.parametrize("kinetic", [True, False], ids=["sub-cycled electrons", "adiabatic electrons"])
def test_a_restart_on_new_kernels_goes_on_with_the_same_bits(model, tmp_path, migration, kinetic):
    start = xgc.wave_state(model, 1001, 301, mode=1)
    run = xgc.Simulation(model, start if kinetic else replace(start, electrons=None), migration)
    for step in range(4):
        run.step()
        if step < 2:
            xgc.save_checkpoint(tmp_path, model, run.state())
    assert len(list(tmp_path.iterdir())) == 2 + kinetic
    again = small_model(xgc.load_kernels(backend="lanes", threads=2))
    assert bits(advance(again, xgc.load_checkpoint(tmp_path, again), 2, migration)) == bits(run.state())


def test_a_save_that_fails_leaves_the_checkpoint_before_it(model, saved, monkeypatch):
    def disk_full(file, **_):
        file.write(b"PK")
        raise OSError("No space left on device")

    folder, state = saved
    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError, match="No space"):
        xgc.save_checkpoint(folder, model, advance(model, state, 1))
    assert bits(xgc.load_checkpoint(folder, model)) == bits(state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: small_model(model.tokamak.kernels, rings=9), "its mesh"),
        (lambda model: small_model(model.tokamak.kernels, planes=8), r"its planes \(6 there, 8 here\)"),
        (lambda model: replace(model, harmonic=1), "its harmonic"),
        (lambda model: replace(model, ions=replace(model.ions, mass=1.67e-27)), "its species"),
    ],
)
def test_the_checkpoint_of_another_problem_is_refused(model, saved, change, message):
    with pytest.raises(xgc.InputError, match=message):
        xgc.load_checkpoint(saved[0], change(model))


@pytest.mark.parametrize("pattern", ["fields.npz", "electrons-*.h5"])
@pytest.mark.parametrize("kept", [None, 0, 1000], ids=["missing", "empty", "cut short"])
def test_a_damaged_checkpoint_is_refused_by_name(model, saved, pattern, kept):
    (file,) = saved[0].glob(pattern)
    if kept is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(xgc.InputError, match=file.name):
        xgc.load_checkpoint(saved[0], model)


def test_a_file_in_place_of_the_folder_is_refused(model, saved):
    with pytest.raises(xgc.InputError, match="cannot be made a folder"):
        xgc.save_checkpoint(saved[0] / "fields.npz", model, saved[1])
