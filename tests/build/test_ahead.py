"""The compiler runs beside the analysis: it finds a mistake first, and what it has compiled is not compiled again."""

import time
from contextlib import closing

import numpy as np
import pytest

import fortlane
from fortlane import BuildError
from fortlane.abi.names import extension_name
from fortlane.build.ahead import head_start, watch
from fortlane.build.cache import Variant, cache_folder
from fortlane.build.ninja import compile_project
from fortlane.build.toolchain import Toolchain
from fortlane.build.workspaces import workspace_of
from fortlane.compiler.generate import generate
from fortlane.progress import stage
from fortlane.runtime.kernels import expose
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.options import Options

FILES = {
    "state.f90": "module state\n real(8) :: gain = 2\n real(8), private :: hidden = 1\nend\n",
    "apart.f90": """
module apart
  use state
  interface
    real(8) module function tripled()
    end
  end interface
end
submodule (apart) inside
contains
  module procedure tripled
    tripled = 3*gain
  end
end
""",
    "loop.f90": "subroutine scale(n, x)\n use state\n real(8) :: x(n)\n do i = 1, n\n x(i) = gain*x(i)\n end do\nend\n",
    "hooked.f90": "module hooked\ncontains\n integer function one()\n one = 1\n end function\nend\n",
    "caller.f90": "integer function two()\n use hooked\n two = one() + one()\nend\n",
    "main.f90": "program unused\n use absent\nend\n",
}
MANIFEST = 'SOURCES("*.f90") LOOP_OP(scale, scale, over=i) HOOK(one, one) ROUTINE(two, two) ROUTINE(tripled, tripled)'


def test_a_mistake_in_another_file_ends_the_analysis(project, monkeypatch):
    def endless(name, body):
        for _ in range(6000):
            stage("analysing")
            time.sleep(0.01)

    monkeypatch.setattr(watch, "DELAY_SECONDS", 0)
    manifest = project(MANIFEST, FILES | {"wrong.f90": "subroutine wrong\n use apart\n x = 1 +\nend\n"})
    with pytest.raises(BuildError, match=r"wrong\.f90:3: "):
        generate(manifest, Variant(), Toolchain.find(), observe=endless)


def test_only_objects_that_no_patch_can_change_are_taken(project, tmp_path, monkeypatch):
    monkeypatch.setattr(head_start, "default_threads", lambda: 2)
    with closing(head_start.HeadStart(tmp_path)) as ahead:

        def compile_everything(draft):
            ahead.begin(head_start.Draft(draft.project))  # with no forecast, so that the keys alone decide
            for thread in ahead._background._threads:
                thread.join()

        generated = generate(project(MANIFEST, FILES), Variant(), Toolchain.find(), on_draft=compile_everything)
        build = compile_project(generated.project, tmp_path, "cffi", ahead)
        offers = {path.name: path.read_text().split() for path in ahead.folder.glob("offers/user_*")}
        assert sorted(name.split("_")[2] for name in offers) == ["apart", "main"]
        for name in (name for products in offers.values() for name in products):
            assert (build / name).read_bytes() == (ahead.folder / "objects" / name).read_bytes()
    assert (build / "apart@inside.smod").exists()
    assert not list(tmp_path.glob("ahead-*"))
    extension = build / f"{extension_name('cffi')}.so"
    k = expose(Library(extension, "cffi", generated.description, Options("auto", None), None, b"test\0"))
    k.scale(3, x := np.ones(3))
    assert (list(x), k.two(), k.tripled()) == ([2, 2, 2], 2, 6)


def test_manifests_share_the_objects_of_the_run_time_unless_they_are_damaged(project, tmp_path, monkeypatch):
    def load():
        k = fortlane.load(project('SOURCES("hooked.f90") ROUTINE(one, one)', FILES))
        assert k.one() == 1
        (made,) = workspace_of(k._library.path.parent).glob("build-*/runtime_guard.o")
        return made.read_bytes()  # which names the folder that it was compiled in

    monkeypatch.setenv("FORTLANE_CACHE", str(tmp_path))
    first = load()
    assert load() == first
    (archive,) = (path for path in workspace_of(cache_folder()).glob("*.zip") if first in path.read_bytes())
    archive.write_bytes(archive.read_bytes().replace(first, bytes(len(first))))
    assert load() != first
