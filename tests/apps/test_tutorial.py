"""The tutorial's files run, and agree with the legacy run."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from helpers import assert_same_bytes

FOLDER = Path(__file__).parents[2] / "docs" / "tutorial"


@pytest.fixture(scope="module")
def step():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)
        yield lambda name: runpy.run_path(str(FOLDER / f"{name}.py"))


def test_every_stage_verifies_and_ends_where_the_legacy_run_does(step):
    legacy = step("step1_call")
    assert np.abs(legacy["deposited"]).max() > 0
    assert step("step2_profile")["times"].migrate_next == "legacy_push"
    assert step("step3_verify")["report"].same_bits
    mixed, migrated = step("step4_mix"), step("step5_container")
    assert (mixed["times"]["push"].conversions, migrated["times"]["push"].conversions) == (6, 0)
    for stage, markers in ((mixed, mixed["markers"]), (migrated, migrated["electrons"])):
        assert_same_bytes(markers, legacy["markers"])
        deposited = stage["k"].modules.deposit_module.deposited
        np.testing.assert_allclose(deposited, legacy["deposited"], atol=1e-12 * np.abs(deposited).max())


def test_the_numba_kernel_removes_what_it_says(step):
    names = step("step6_numba")
    p, removed = names["electrons"], np.zeros(2)
    before = np.sum(p["ph"][:, 4] * p["share"])
    names["damp"](p, 0.5, removed)
    assert removed.all() and removed.sum() == pytest.approx(before - np.sum(p["ph"][:, 4] * p["share"]))
