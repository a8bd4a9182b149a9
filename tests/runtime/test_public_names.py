"""`dir()` of a public object shows what the manual names, and the user's own Fortran names."""

import re
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

import pytest

import fortlane

DOCS = Path(__file__).parents[2] / "docs"
FORTRAN = set(
    re.findall(r"\w+", "".join((DOCS / "example" / name).read_text() for name in ("plasma.F90", "kernels.h")))
)


def named_in(*pages):
    """The names in code spans and blocks of these pages that are not those of keyword arguments."""
    code = re.findall(
        r"```.*?```|`[^`]+`|::: \S+", "".join((DOCS / f"{page}.md").read_text() for page in pages), re.DOTALL
    )
    return set(re.findall(r"\w+\b(?!=)", " ".join(code)))


@pytest.fixture(scope="module")
def objects():
    k = fortlane.load(DOCS / "example/kernels.h")
    k.setup(16)
    p = k.electron(10)
    with k.profile() as times:
        k.push(p)
    report, task = fortlane.verify(k.deposit, p), k.push.submit(p)
    task.result()
    op, grid = fortlane.particle_op(lambda particle: None), k.types.grid_type
    return locals() | {"fortlane": fortlane}


CONTAINERS = named_in("guide/containers", "guide/parallel")
CALLS = named_in("guide/python", "guide/ops", "guide/numba", "guide/parallel", "reference/manifest")
REPORTS = named_in("reference/reports")
# Each expression, with the names that it may show, and some that it must.
CASES = {
    "fortlane": (named_in("reference/api", "guide/install"), "load verify Driver __version__"),
    "k": (CALLS | FORTRAN, "push electron modules profile resident random_state"),
    **dict.fromkeys(("k.push", "k.setup", "grid().refine"), (CALLS, "using submit replace")),
    "op": (named_in("guide/numba"), "using"),
    "k.electron": (CONTAINERS, "from_numpy load"),
    "p": (CONTAINERS, "resize append remove copy permute sort bin shift save blocks to_numpy"),
    **dict.fromkeys(("p[1:4]", "p[[1, 2]]", "p[0]"), (CONTAINERS, "copy to_numpy")),
    **dict.fromkeys(("p['x']", "p['w'][[1, 2]]"), (CONTAINERS, "shape")),
    "p.blocks": (CONTAINERS, "keys"),
    "k.modules": (FORTRAN | {"ion_particle"}, "fields"),
    "k.modules.fields": (FORTRAN, "dt rho"),
    "k.common": (FORTRAN, "tank"),
    "k.common.tank": (FORTRAN, "level"),
    "k.types": (FORTRAN | {"ion_type", "ion_vec", "electron_vec"}, "grid_type"),
    "grid": (named_in("guide/python", "reference/types"), "array"),
    "grid()": (FORTRAN, "n refine"),
    "grid.array(2)": (named_in("guide/python", "reference/types"), "shape"),
    "task": ({name for name in dir(Future) if name[0] != "_"}, "result exception done"),
    "times": (REPORTS | {name for name in dir(Mapping) if name[0] != "_"}, "items"),
    "times['push']": (REPORTS, "calls seconds backend ran notes conversions transfer_seconds"),
    "times['push'].loops[0]": (REPORTS, "place calls seconds backend variant team races reason"),
    "report": (REPORTS, "ok same_bits variables problems original_seconds candidate_seconds"),
    "fortlane.verify(k.relax, 1, p['w'][:1] + 1).variables['v']": (REPORTS, "ok first error tolerance"),
    "k.resident()": (named_in("guide/gpu"), "release"),
}


@pytest.mark.parametrize("expression", CASES)
def test_dir_shows_only_what_the_manual_names(objects, expression):
    value, (allowed, needed) = eval(expression, objects), CASES[expression]
    assert set(needed.split()) <= set(dir(value)) <= allowed
    assert all(hasattr(value, name) for name in dir(value))


def test_each_attribute_of_a_load_is_a_reserved_name(objects, project):
    listed = re.search(r"48 characters, and not (.*)", (DOCS / "reference/manifest.md").read_text())[1]
    own = set(dir(objects["k"])) - FORTRAN | {"modules", "common", "types"}
    assert own == set(re.findall(r"`(\w+)`", listed))
    for name in own:
        with pytest.raises(fortlane.ManifestError, match=name):
            fortlane.load(project(f'SOURCES("a.f90") ROUTINE({name}, one)', {"a.f90": "subroutine one\nend\n"}))
