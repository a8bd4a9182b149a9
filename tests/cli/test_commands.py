"""The command line."""

import shutil
import subprocess
import sys

import pytest

import fortlane
from fortlane.build.toolchain import meson, ninja, run
from fortlane.cli.main import main
from fortlane.digests import read_sealed, sealed_json

SOURCE = """module waves
  implicit none
  type :: probe
    real(8) :: at = 1
  end type
  real(8), allocatable :: field(:)
contains
  subroutine scale(n, x, by)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    real(8), intent(in) :: by
    integer :: i
    do i = 1, n
      x(i) = x(i)*by
    end do
    if (by == 0) stop 'flat'
  end subroutine
  subroutine accumulate(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    integer :: i
    do i = 2, n
      x(i) = x(i - 1)*x(i)
    end do
  end subroutine
end module
"""


@pytest.fixture(scope="module")
def manifest(project):
    return project('SOURCES("src/*.f90") LOOP_OP(scale, scale, over=i)', {"src/waves.f90": SOURCE})


def test_check_shows_signatures_and_errors(manifest, project, capsys):
    assert main(["check", str(manifest)]) == 0
    assert "LOOP_OP scale(n, x, by) -> None" in capsys.readouterr().out
    assert main(["check", str(project('SOURCES("w.f90") ROUTINE(f, scael)', {"w.f90": SOURCE}))]) == 1
    assert "ManifestError: kernels.h:1:" in capsys.readouterr().err


def test_generate_writes_a_project_that_builds_and_a_stub_that_checks(manifest, tmp_path):
    assert main(["generate", str(manifest), "--out", str(tmp_path)]) == 0
    assert run(*meson(), "setup", "build", cwd=tmp_path).returncode == 0
    assert run(ninja(), "_fortlane_cffi.so", cwd=tmp_path / "build").returncode == 0
    stub = (tmp_path / "kernels.pyi").read_text()
    compile(stub, "kernels.pyi", "exec")
    assert "n: builtins.int, x: numpy.typing.NDArray[numpy.float64], by: builtins.float) -> None" in stub
    (tmp_path / "meson.build").write_text("project('mine')")
    assert main(["generate", str(manifest), "--out", str(tmp_path)]) == 1


def test_a_bundle_moves_and_loads_without_a_compiler(manifest, tmp_path, python):
    assert main(["build", str(manifest), "--out", str(tmp_path / "made")]) == 0
    bundle = shutil.move(tmp_path / "made", tmp_path / "moved")
    script = """
        import sys, numpy, fortlane
        x = numpy.ones(3)
        for binding in ("cffi", "f2py"):
            k = fortlane.load(sys.argv[1], binding=binding)
            k.scale(3, x, 3)
        print(x.sum(), "fortlane.compiler" in sys.modules)
        try:
            k.scale(3, x, 0)
        except fortlane.FortranError as error:
            print(error.at, error.cause)
    """
    assert python(script, bundle, PATH="") == "27.0 False\nwaves.f90:16 STOP flat\n"
    with pytest.raises(fortlane.BuildError, match="math='exact'"):
        fortlane.load(bundle, math="fast")
    index = read_sealed(bundle / "bundle.json")
    (bundle / "bundle.json").write_text(sealed_json(index | {"needs": ["avx1024"]}))
    with pytest.raises(fortlane.BackendError, match="avx1024"):
        fortlane.load(bundle)


def test_init_writes_a_manifest_that_checks_and_suggests_only_safe_loops(manifest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["init", str(manifest.parent)]) == 0
    text = (tmp_path / "kernels.h").read_text()
    assert "\nROUTINE(accumulate, accumulate)" in text
    assert "/* LOOP_OP(scale, scale, over=i) */" in text
    assert "LOOP_OP(accumulate" not in text
    assert main(["check", "kernels.h"]) == 0
    assert main(["init", str(manifest.parent)]) == 1


def test_init_suggests_the_nest_that_reaches_the_first_dimension_and_names_missing_modules(project, capsys):
    routine = "subroutine {}(n, a)\nreal(8) :: a(n, n)\ndo k = 2, n\ndo j = 2, {}\n{}\nend do\nend do\nend\n"
    cases = {
        "rows": ("n", "a(j, k) = 2*a(j, k)", "(k,j)"),
        "columns": ("n", "a(k, j) = 2*a(k, j)", "k"),
        "short": ("3", "a(j, k) = 2*a(j, k)", "k"),
        "sweep": ("n", "a(j, k) = a(j - 1, k)/2", "k"),
    }
    source = "".join(routine.format(name, *case[:2]) for name, case in cases.items())
    folder = project("", {"a.f90": source + "subroutine draw\nuse plots\nuse iso_c_binding\nend\n"}).parent
    assert main(["init", str(folder), "--out", "-"]) == 0
    text = capsys.readouterr().out
    assert all(f"LOOP_OP({name}, {name}, over={case[2]})" in text for name, case in cases.items()), text
    assert "no source here: plots." in text


def test_a_reader_that_leaves_early_causes_no_message(manifest):
    command = [sys.executable, "-m", "fortlane", "init", manifest.parent, "--out", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_doctor_passes_here_and_fails_without_a_compiler(capsys, monkeypatch):
    assert main(["doctor"]) == 0
    monkeypatch.setenv("FC", "no-such-compiler")
    assert main(["doctor"]) == 1
    assert "no-such-compiler" in capsys.readouterr().out


def test_an_unknown_demo_gets_a_hint():
    done = subprocess.run(
        [sys.executable, "-m", "fortlane", "demo", "xcg"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, "xgc" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [("use absent", "absent.mod"), ("include 'absent.inc'", "absent.inc"), ("use b", "in a circle")],
)
def test_check_fails_where_a_module_or_include_cannot_be_had(project, capsys, line, message):
    files = {"a.f90": f"module a\n{line}\nend module\n", "b.f90": "module b\nuse a\nend module\n"}
    assert main(["check", str(project('SOURCES("*.f90")', files))]) == 1
    assert message in capsys.readouterr().err


def test_init_qualifies_a_name_that_another_module_or_an_external_also_has(project, capsys):
    function = "real function {0}(x)\n{0} = x\nend function\n"
    turns, spins = function.format("turns"), function.format("spins")
    source = f"module angles\ncontains\n{turns}{spins}end\nmodule coils\nprivate\ncontains\n{turns}end\n{spins}"
    assert main(["init", str(project("", {"a.f90": source}).with_name("a.f90")), "--out", "-"]) == 0
    kernels = [line.split()[1] for line in capsys.readouterr().out.splitlines() if line.startswith("ROUTINE")]
    assert kernels == ["angles::turns)", "angles::spins)", "spins)"]
