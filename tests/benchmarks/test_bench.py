"""The benchmarks compare like with like, and write only where they should. Nothing here is timed."""

import importlib
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
NAMES = sorted(path.stem for path in BENCHMARKS.glob("suite/fortran/*.h") if path.stem != "all")


@pytest.fixture(scope="module")
def module():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        yield importlib.import_module


@pytest.fixture(scope="module")
def whole_suite(module):
    suite = module("suite")
    return {math: suite.load(list(suite.KERNELS.values()), math=math) for math in ("exact", "fast")}


def test_a_section_rewrites_only_its_own_block(module, tmp_path):
    def page(first):
        return f"Text\n<!-- bench:a -->\n{first}\n<!-- /bench:a -->\n<!-- bench:ab -->\nkept\n<!-- /bench:ab -->\n"

    (tmp_path / "other.md").write_text(page("old"))
    (tmp_path / "performance.md").write_text("Title\n")
    module("run").publish(tmp_path, "a", r"| new \1 |")
    assert (tmp_path / "other.md").read_text() == page(r"| new \1 |")
    assert (tmp_path / "performance.md").read_text() == "Title\n"


def test_a_section_with_no_markers_is_added_once(module, tmp_path):
    (tmp_path / "benchmarks").mkdir()
    (page := tmp_path / "benchmarks/performance.md").write_text("Title\n")
    for text in ("first", "second"):
        module("run").publish(tmp_path, "a", text)
    assert page.read_text() == "Title\n\n## a\n\n<!-- bench:a -->\nsecond\n<!-- /bench:a -->\n"


def test_the_readme_has_the_figures_of_the_benchmarks(module):
    page = (BENCHMARKS.parent / "docs/benchmarks/performance.md").read_text()
    assert module("headline").headline(page) in (BENCHMARKS.parent / "README.md").read_text()


def test_every_kernel_is_catalogued_built_and_described(module):
    assert sorted(module("suite").KERNELS) == NAMES
    manifest, page = (
        (BENCHMARKS / "suite/fortran/all.h").read_text(),
        (BENCHMARKS.parent / "docs/benchmarks/performance.md").read_text(),
    )
    assert [name for name in NAMES if f'"{name}.h"' not in manifest or f"`{name}`" not in page] == []


def test_a_contender_that_does_other_work_is_caught(module):
    suite = module("suite")
    kernel = suite.KERNELS["deposit"]
    contest = suite.Contest(kernel, suite.load([kernel])["deposit"], 500, ordered=True)
    assert (np.diff(contest.start["y"].astype(int)) >= 0).all()
    right = contest.peers(module("harness").gfortran(kernel.sources))
    contest.require_close(right)
    idle = suite.Runner("idle", lambda: None, right[0].reset, holder=right[0].holder)
    assert not contest.is_exact(idle)
    with pytest.raises(SystemExit, match="'idle' are not the original's"):
        contest.require_close([idle])


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_back_end_and_port_gives_the_original_results(module, whole_suite, name):
    suite = module("suite")
    contest = suite.Contest(suite.KERNELS[name], whole_suite["exact"][name], 3001)
    for backend in ("threads", "lanes", "auto"):
        for threads in (1, 2):
            assert contest.is_exact(contest.ours(backend, backend=backend, threads=threads)), (backend, threads)
    contest.require_close([contest.ours("fast", whole_suite["fast"][name], backend="lanes"), contest.port()])
