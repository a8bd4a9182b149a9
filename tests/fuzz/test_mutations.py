"""Damaged manifests and sources give a fortlane.Error or a project, and never another exception."""

import contextlib
import re

from hypothesis import given, settings
from hypothesis import strategies as st

import fortlane
from fortlane.build.cache import Variant
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.generate import generate
from fuzz.batches import HEAD, SHARED
from fuzz.kernels import random_kernel

TOKEN = re.compile(r"\w+|\s+|.")
SPARE = [
    "(",
    ")",
    ",",
    "=",
    ":",
    "::",
    "%",
    "*",
    "&",
    "!",
    "'",
    '"',
    "\n",
    "0",
    "end",
    "do",
    "if",
    "contains",
    "é",
    "/",
]


def mutated(text, random):
    """A token or a line is dropped, doubled, or replaced by another."""
    pieces = TOKEN.findall(text) if random.random() < 0.7 else text.splitlines(keepends=True)
    for _ in range(random.randint(1, 2)):
        place = random.randrange(len(pieces))
        pieces[place] = random.choice(["", pieces[place] * 2, random.choice(pieces), random.choice(SPARE)])
    return "".join(pieces)


def try_mutation(folder, seed, random):
    kernel = random_kernel(seed)
    files = {"kernels.h": f'SOURCES("all.f90")\n{HEAD}{kernel.entry}\n', "all.f90": SHARED + kernel.text}
    victim = "kernels.h" if random.random() < 0.25 else "all.f90"
    for name, text in files.items():
        (folder / name).write_text(mutated(text, random) if name == victim else text)
    with contextlib.suppress(fortlane.Error):
        assert generate(folder / "kernels.h", Variant("exact", None, False), Toolchain.find()).project.files


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 1000), random=st.randoms(use_true_random=True))
def test_a_mutation_gives_success_or_a_fortlane_error(tmp_path_factory, seed, random):
    try_mutation(tmp_path_factory.mktemp("mutant"), seed, random)
