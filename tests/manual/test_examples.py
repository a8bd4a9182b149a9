"""Every code block of the manual does what its page says."""

import os
import shutil
import sysconfig

import pytest

import fortlane
from fortlane_apps.common import load_application
from manual.pages import PAGES, ROOT, blocks, quotes

APPLICATIONS = {f"apps/{name}" for name in ("xgc", "euterpe", "mhd", "fem", "dslash")}
OWN_BUILDS = {"guide/ops", "guide/bits", "guide/shipping", "reference/standalone", *APPLICATIONS - {"apps/xgc"}}
# These pages' commands download a compiler, and time the machine.
APART = {"guide/install", "benchmarks/performance"}
RUN = [name for name, page in PAGES.items() if name not in APART and any(each.mark == "run" for each in blocks(page))]
SCRIPT = f"""
import os, sys
sys.path.insert(0, {str(ROOT / "tests")!r})
from manual.pages import PAGES, run
name, folder = sys.argv[1:]
if name == "guide/gpu":
    from device.host import HostDevice
    from fortlane.runtime.gpu import devices
    devices.open_device = HostDevice
os.chdir(folder)
run(PAGES[name])
"""


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """One folder for all the pages, so that they share a build."""
    folder = shutil.copytree(ROOT / "docs/example", tmp_path_factory.mktemp("manual") / "example")
    fortlane.load(folder / "kernels.h")
    return folder


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * (name in OWN_BUILDS)) for name in RUN])
def test_a_pages_examples_print_what_it_says(name, request, python, tmp_path):
    folder = tmp_path if name in {"README", "apps/README", *APPLICATIONS} else request.getfixturevalue("example")
    if name in APPLICATIONS & OWN_BUILDS:
        load_application(name.removeprefix("apps/"))  # the build would not fit into a script's time
    if name == "guide/parallel":
        request.getfixturevalue("mpi")(2, SCRIPT, name, folder)
    else:
        python(SCRIPT, name, folder, PATH=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))


@pytest.mark.parametrize("name", sorted(PAGES.keys() - APART))
def test_every_other_block_is_accounted_for(name):
    page = PAGES[name]
    for block in blocks(page):
        where = f"{page.name}:{block.line}"
        assert block.mark != "run" or block.language in {"python", "console", "sh"}, where
        assert block.mark != "quote" or quotes((page.parent / block.subject).read_text(), block.text), where
        assert block.mark != "tested" or (ROOT / block.subject).is_file(), where


def test_the_tutorial_quotes_all_its_steps():
    quoted = {block.subject for block in blocks(PAGES["apps/tutorial"])}
    assert quoted >= {f"../tutorial/{path.name}" for path in ROOT.glob("docs/tutorial/step*.py")}
