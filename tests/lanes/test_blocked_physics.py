"""The inner loops of a callee get lanes, whatever shapes and strides its caller's arrays turn out to have."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

import fortlane
from fortlane.compiler.ir.walk import mentioned
from helpers import assert_same_bytes, build_plain, call_plain, driven_loops, plan

SOURCE = Path(__file__).with_name("blocked.f90")
ENTRIES = "LOOP_OP(sweep, sweep, over=b, independent=(own)) ROUTINE(forecast, forecast)"


@pytest.fixture(scope="module")
def k(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORTLANE_PASSES", "inner")
        return fortlane.load(project(f'SOURCES("a.f90") {ENTRIES}', {"a.f90": SOURCE.read_text()}))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return ctypes.CDLL(build_plain([SOURCE], tmp_path_factory.mktemp("plain") / "plain.so"))


@pytest.mark.parametrize("step", [1, 2, -1])
@pytest.mark.parametrize(("rows", "width"), [(37, 37), (37, 20), (30, 41)])
def test_blocks_have_the_bytes_of_a_plain_build(k, plain, rows, width, step):
    def arrays():
        rng = np.random.default_rng(rows)
        return [np.asfortranarray(rng.random(shape)) for shape in ((rows, 6, 9), (rows * abs(step), 6, 3, 9))]

    call_plain(plain.forecast_, rows, step, width, *(wanted := arrays()))
    for backend in ("threads", "lanes"):
        before = driven_loops(k)
        k.forecast.using(backend=backend, threads=2)(rows, step, width, *(got := arrays()))
        assert_same_bytes(got, wanted, backend)
        assert driven_loops(k) > before


def test_only_the_loop_that_names_pointers_stays_scalar_and_only_the_shift_needs_a_copy():
    ((loop, _),) = plan(ENTRIES, SOURCE.read_text())[0].loops
    inner = next(variant for variant in loop.variants if variant.name == "inner")
    assert {stmt.at.line for stmt in inner.loops} == {12, 18, 23, 27, 28}
    copies = (array for array in mentioned(loop.kernel.loop.body) if array.name == "copy")
    assert {array.at.line for array in copies} == {28}
