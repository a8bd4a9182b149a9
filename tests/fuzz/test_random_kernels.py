"""Seeded random kernels, and the fuzzer's own means of finding faults that the tests plant."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from fortlane.compiler.fortran_text.kernels import KernelModule
from fuzz.batches import Build
from fuzz.kernels import random_kernel
from fuzz.shrinking import shrink
from fuzz.trial import Verdict, kernels_of, try_kernels

LAST_LINE = "  end subroutine fl_do_threads"
PLANTED = {
    "kernel1": ("wrong", "    out = -out"),
    "kernel2": ("crash", "    call abort()"),
    "kernel3": ("build error", "    call"),
}


def seeds_with(test, count):
    return [seed for seed in range(1000) if test(random_kernel(seed))][:count]


def is_simple(kernel):
    return kernel.features == {"assignment"} and "out(j" in kernel.text and not re.search(r"id\(|val\(", kernel.text)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.mark.parametrize(
    ("seeds", "build"),
    [
        (range(24), Build(("-O2",), passes="16 outer", short_waves=True)),
        (range(600, 616), Build(("-O0",), vec_len=4, debug=True, binding="f2py", passes="4")),
    ],
    ids=["optimised", "checked"],
)
def test_a_random_kernel_is_refused_or_matches_a_plain_build(folder, seeds, build):
    verdicts = try_kernels(kernels_of(seeds), build, folder)
    assert not [(verdict.kernel.seed, verdict.outcome, verdict.detail) for verdict in verdicts if verdict.failed]
    assert sum(verdict.outcome == "matched" for verdict in verdicts) >= 0.7 * len(seeds)


def test_each_planted_fault_is_laid_to_its_kernel_and_the_others_still_run(folder, monkeypatch):
    sound = KernelModule.text

    def faulty(module, *arguments):
        _, line = PLANTED.get(module.kernel.source.entry.driver, ("", ""))
        return sound(module, *arguments).replace(LAST_LINE, f"{line}\n{LAST_LINE}")

    monkeypatch.setattr(KernelModule, "text", faulty)
    verdicts = try_kernels(kernels_of(seeds_with(is_simple, 5)), Build(("-O0",)), folder)
    wanted = {f"kernel{number}": PLANTED.get(f"kernel{number}", ["matched"])[0] for number in range(5)}
    assert {verdict.kernel.name: verdict.outcome for verdict in verdicts} == wanted


def test_shrinking_leaves_only_what_the_failure_needs():
    def judge(kernels):
        return [Verdict(kernel, "wrong" if "sqrt(" in kernel.text else "matched") for kernel in kernels]

    (seed,) = seeds_with(lambda kernel: "sqrt(" in kernel.text and len(kernel.statements) > 5, 1)
    large = random_kernel(seed)
    small = shrink(*judge([large]), judge).kernel
    assert small.text.count("sqrt(") == 1 and len(small.text) < 0.6 * len(large.text)
    smaller = {
        random_kernel(seed, small.name, small.omitted | {part}).text for part in small.statements + small.expressions
    }
    assert [text for text in smaller if "sqrt(" in text] in ([], [small.text])


PLANT_OVERFLOW = f"""
from fortlane.compiler.fortran_text.kernels import KernelModule
from fuzz.__main__ import main
sound = KernelModule.text
overflow = "block; real(8), volatile :: few(3); few(3 + min(fl_job%last, 1_8)) = 0; end block\\n"
KernelModule.text = lambda *arguments: sound(*arguments).replace({LAST_LINE!r}, overflow + {LAST_LINE!r})
raise SystemExit(main())
"""


@pytest.mark.slow
def test_the_sanitizer_finds_a_planted_overflow(tmp_path):
    (seed,) = seeds_with(is_simple, 1)
    command = [sys.executable, "-c", PLANT_OVERFLOW, str(seed), "1", "--sanitize", "--failures", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    assert done.returncode == 1 and re.search(r"\b1 crash", done.stdout), done.stdout + done.stderr
    assert "stack-buffer-overflow" in (tmp_path / str(seed) / "failure.txt").read_text()
