"""What makes a load build again, and what a build leaves behind."""

import os
import signal
import subprocess
import sys
import time

import pytest

import fortlane
from fortlane.build.toolchain import Toolchain
from fortlane.build.workspaces import workspace_of

FILES = {
    "base.F90": """module base
#include "scale.h"
  include 'offset.inc'
contains
  integer function value()
    value = SCALE*10 + offset + 0
  end function
end module
""",
    "top.f90": "integer function top()\n  use &\n  base\n  top = value()\nend function\n",
    "apart.f90": "module apart\n  integer :: n\nend module\n",
    "scale.h": "#ifndef SCALE\n#define SCALE 1\n#endif\n",
    "offset.inc": "integer, parameter :: offset = 2\n",
}
MANIFEST = 'SOURCES("*.?90") ROUTINE(top, top)\n'
LOAD = "import sys, fortlane; print(fortlane.load(sys.argv[1]).top())"


def edit(path, old, new):
    """Keeps the time stamp, which must not be what the cache trusts."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def objects(k):
    return {path.name: path.stat().st_mtime_ns for path in workspace_of(k._library.path.parent).glob("build-*/*.o")}


def test_every_input_counts_and_only_what_depends_on_it_is_rebuilt(project, python):
    manifest = project(MANIFEST, FILES)
    folder, first = manifest.parent, fortlane.load(manifest)
    before = objects(first)
    edit(folder / "base.F90", "+ 0", "+ 5")
    second = fortlane.load(manifest)
    assert (first.top(), second.top()) == (12, 17)
    assert [name.split("_")[2] for name, stamp in objects(second).items() if before[name] != stamp] == ["base"]

    edit(folder / "offset.inc", "2", "3")
    assert fortlane.load(manifest).top() == 18
    edit(folder / "scale.h", "1", "2")
    assert fortlane.load(manifest).top() == 28
    edit(manifest, "ROUTINE", 'FFLAGS("-DSCALE=7") ROUTINE')
    assert fortlane.load(manifest).top() == 78
    (folder / "apart.f90").rename(folder / "moved.f90")
    edit(folder / "moved.f90", "apart", "moved")
    assert dir(fortlane.load(manifest).modules) == ["base", "moved"]

    # Importing any module of the compiler would import its package first.
    script = f"{LOAD}; print([name for name in ('jinja2', 'mesonbuild', 'fortlane.compiler') if name in sys.modules])"
    assert python(script, manifest) == "78\n[]\n"

    (folder / "base.F90").unlink()
    with pytest.raises(fortlane.BuildError, match=r"top.f90:\d: Cannot open module file 'base.mod'"):
        fortlane.load(manifest)


def test_a_second_binding_repeats_no_analysis_and_takes_no_objects_of_other_sources(project, monkeypatch):
    manifest = project(MANIFEST, FILES)
    first = fortlane.load(manifest)
    with monkeypatch.context() as patch:
        patch.delattr("fortlane.compiler.compile.generate")
        assert fortlane.load(manifest, binding="f2py").top() == first.top() == 12

    # The cffi library is up to date again after each of these, but the build folder holds something else.
    edit(manifest.with_name("base.F90"), "+ 0", "+ 5")
    assert fortlane.load(manifest, binding="f2py").top() == 17
    edit(manifest.with_name("base.F90"), "+ 5", "+ 0")
    assert fortlane.load(manifest, binding="f2py").top() == 12

    (first._library.path.parent / "f2py.json").unlink()
    edit(manifest.with_name("base.F90"), "+ 0", "+ 5")
    edit(manifest.with_name("top.f90"), "value()", "value() + undefined()")
    with pytest.raises(fortlane.BuildError, match="undefined"):
        fortlane.load(manifest)
    edit(manifest.with_name("base.F90"), "+ 5", "+ 0")
    edit(manifest.with_name("top.f90"), "value() + undefined()", "value()")
    assert fortlane.load(manifest, binding="f2py").top() == 12


@pytest.mark.slow
def test_loads_at_once_after_a_killed_build_all_succeed(project, tmp_path):
    manifest, environment = (
        project(MANIFEST, FILES),
        os.environ | {"FORTLANE_CACHE": str(tmp_path), "TMPDIR": str(tmp_path)},
    )
    command = [sys.executable, "-c", LOAD, manifest]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, start_new_session=True) as victim:
        while not any(tmp_path.glob("*/*/build-*/*.o")) and victim.poll() is None:
            time.sleep(0.005)
        os.killpg(victim.pid, signal.SIGKILL)
    loads = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [load.communicate(timeout=100)[0] for load in loads] == ["12\n"] * 3
    (extension,) = tmp_path.glob("*/cffi-*.so")

    os.truncate(extension, 1000)
    assert subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout == "12\n"


def test_odd_paths_and_encodings_work_without_an_activated_environment(tmp_path, python):
    folder = tmp_path / """it's a "folder" $HOME @INPUT@ é"""
    (folder / "my includes").mkdir(parents=True)
    (folder / "my includes/n.inc").write_bytes(b"\xef\xbb\xbf\tPARAMETER (N = 4)\r\n")
    (folder / "a 'b'.F").write_bytes(
        b"\xef\xbb\xbfC gr\xfcn\r\n\tINTEGER FUNCTION Top(I)\r\n\tINCLUDE 'n.inc'\r\n"
        b"\tIF (I .LT. 0) STOP 'NO'\r\n\tTOP = N*M\r\n\tEND\r\n"
    )
    manifest = folder / "my kernels.h"
    manifest.write_bytes(b"""SOURCES("a 'b'.F")\r\nFFLAGS("-I'my includes' -DM=3")\r\nROUTINE(top, TOP)\r\n""")
    script = """
        import sys, fortlane
        k = fortlane.load(sys.argv[1], binding="f2py")
        try:
            print(k.top(1), end=" "), k.top(-1)
        except fortlane.FortranError as error:
            print(error.at)
    """
    path = os.pathsep.join([os.path.dirname(Toolchain.find().compiler[0]), os.defpath])
    assert python(script, manifest, FORTLANE_CACHE=str(folder / "cache"), PATH=path) == "12 a 'b'.F:4\n"


@pytest.mark.parametrize("line", ["include 'sub/p.inc'", '#include "sub/p.inc"'])
def test_a_new_include_file_that_hides_the_old_one_is_seen(project, line):
    files = {"a.F90": f"integer function f()\n{line}\nend\n", "late/sub/p.inc": "f = 1\n", "early/sub/other": ""}
    manifest = project('SOURCES("a.F90") FFLAGS("-Iearly -Ilate") ROUTINE(f, f)', files)
    assert fortlane.load(manifest).f() == 1
    for value, folder in ((2, "early/sub"), (3, "sub")):
        (manifest.parent / folder).mkdir(exist_ok=True)
        (manifest.parent / folder / "p.inc").write_text(f"f = {value}\n")
        assert fortlane.load(manifest).f() == value
