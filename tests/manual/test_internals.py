"""The pages for maintainers show what the compiler really writes, and name files that exist."""

import re
import subprocess
import sys

import pytest

from fortlane.compiler.pipeline import OPTIONAL, STAGES
from manual.pages import INTERNALS, ROOT, blocks, quotes

PAGE = INTERNALS["internals/passes"]
MANIFEST = PAGE.parent / "loop/kernels.h"
DUMPS = {block.text.split()[2]: block.text for block in blocks(PAGE) if block.text.startswith("! after ")}
FIRST_TUNED = STAGES.index("cut_phases")  # from this pass on, tuning may move lines


def printed(*arguments):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=True).stdout


def lines_of(text):
    """Return the lines without indentation, comments, line tables or the numbers of LLVM's values."""
    lines = (re.sub(r"%v\d+", "%v", line.partition(", !dbg")[0].strip()) for line in text.splitlines())
    return [line for line in lines if not line.startswith(("!", ";", "declare "))]


@pytest.fixture(scope="module")
def stages():
    text = printed("fortlane.compiler", MANIFEST, *(f"--after={stage}" for stage in DUMPS))
    return dict(stage.split("\n", 1) for stage in text.split("! after ")[1:])


@pytest.mark.parametrize("stage", DUMPS)
def test_a_dump_is_what_the_compiler_prints(stage, stages):
    shown, real = lines_of(DUMPS[stage]), lines_of(stages[stage])
    if STAGES.index(stage) >= FIRST_TUNED:
        assert set(shown) - {"..."} <= set(real)
    else:
        pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown)
        assert re.fullmatch(pattern, "".join(f"{line}\n" for line in real)), stages[stage]


def test_the_llvm_ir_is_what_the_emitter_writes(tmp_path, monkeypatch):
    monkeypatch.setenv("FORTLANE_PASSES", "4")
    printed("fortlane", "generate", MANIFEST, "--out", tmp_path)
    (shown,) = (block.text for block in blocks(PAGE) if block.language == "llvm")
    assert set(lines_of(shown)) - {"..."} <= set(lines_of((tmp_path / "lanes/push_1_1.ll").read_text()))


def test_the_page_quotes_its_loop_and_lists_every_pass_in_order():
    (source,) = (block for block in blocks(PAGE) if block.mark == "quote")
    assert quotes((PAGE.parent / source.subject).read_text(), source.text)
    rows = re.findall(r"^\| `(\w+)` \| (\*Optional)?", PAGE.read_text(), re.MULTILINE)
    assert [(name, bool(mark)) for name, mark in rows] == [(name, name in OPTIONAL) for name in STAGES[1:]]


@pytest.mark.parametrize("name", sorted(INTERNALS.keys() - {"internals/exact-maths"}))  # that one names glibc's files
def test_the_files_and_folders_that_a_page_names_exist(name):
    tops = ("benchmarks", "bridge", "fortran", "include", "py", "tests")
    known = "\n".join(f"{path}{'/' * path.is_dir()}" for top in tops for path in ROOT.glob(f"{top}/**/*"))
    named = re.findall(r"`([\w/.]+(?:\.(?:py|f90|c|j2)|/))`", INTERNALS[name].read_text())
    assert not [
        path for path in named if f"/{path}" not in known and not (INTERNALS[name].parent / "loop" / path).exists()
    ]
