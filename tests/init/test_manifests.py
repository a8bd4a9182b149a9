"""The manifests that `fortlane init` writes, from builds and from plain folders."""

import re
import subprocess
from pathlib import Path

import pytest

import fortlane
from fortlane.build.toolchain import meson, run
from fortlane.cli.main import main

BUILT = {
    "Makefile": """FLAGS = -O2 -fdefault-real-8 -fdefault-double-8 -Wall -Inowhere
app: main.o ion.o electron.o table.o shift.o
\tgfortran $^ -o $@ -lm
main.o: src/main.f90
\tgfortran $(FLAGS) -c $< -o $@
ion.o: src/mass.F90
\tgfortran $(FLAGS) -DNAME=ion -DMASS=3 -c $< -o $@
electron.o: src/mass.F90
\tgfortran $(FLAGS) -DNAME=electron -DMASS=0.5 -c $< -o $@
table.o: src/table.f90
\tcpp -P '-DADD(...)=sum([__VA_ARGS__])' -I'my headers' $< > table_pp.f90
\tgfortran $(FLAGS) -c table_pp.f90 -o $@
\trm table_pp.f90
shift.o: src/shift.c
\tcc -DBY=4 -c $<
""",
    "src/main.f90": "program app\nprint *, total()\nend\n",
    "src/mass.F90": "real function NAME()\r\nNAME = MASS ! \xe9\r\nend\r\n".encode("latin-1"),
    "src/table.f90": '#include "h.h"\nfunction total()\nreal ion\ntotal = ADD(ion(), electron(), shift(), ONE)\nend\n',
    "my headers/h.h": "#define ONE epsilon(1.0)*2.0**52\n",
    "src/shift.c": "double shift_(void) { return BY; }\n",
    "src/stale.f90": "function total()\ntotal = -1\nend\n",
}


@pytest.fixture
def init(project, monkeypatch, capfd):
    """`init(files, *arguments)` gives the manifest's text, or the error's."""

    def write(files, *arguments, status=0):
        if files:
            monkeypatch.chdir(project("", files).parent)
        assert main(["init", "--out", "-", *arguments]) == status
        return capfd.readouterr()[status]

    return write


def sources(text):
    return sorted(re.findall(r'"([^"]*\.[fFc]\w*)"', "".join(re.findall(r"(?ms)^SOURCES\(.*?\)$", text))))


def test_a_makefiles_log_gives_a_manifest_that_loads_after_its_folder_has_moved(project, monkeypatch):
    monkeypatch.chdir(folder := project("", BUILT).parent)
    Path("log").write_bytes(subprocess.check_output(["make", "-Bn"]))
    assert main(["init", "--from", "log", "--out", "mine.h"]) == 0
    text = Path("mine.h").read_text()
    assert not re.search(f"{folder}|Wall|nowhere|stale|LINK", text), text
    assert fortlane.load(folder.rename(folder.with_name(f"{folder.name} moved")) / "mine.h").total() == 8.5


def test_the_database_of_meson_gives_its_link_line_and_generated_sources(init):
    script = """project('p', 'fortran')
made = configure_file(input: 'v.in', output: 'v.f90', configuration: {'N': 7})
v = static_library('v', made, fortran_args: '-fdefault-real-8')
executable('run', 'main.f90', link_with: v, link_args: '-lutil')
executable('check', 'tests/t.f90')
"""
    module = "module v\ninteger :: n = @N@\nend module\n"
    init({"meson.build": script, "v.in": module, "main.f90": "use v\nend\n", "tests/t.f90": "end\n"}, "tests")
    assert run(*meson(), "setup", "build").returncode == 0
    text = init({}, "--from", "build")
    assert sources(text) == ["build/v.f90", "main.f90"], text
    assert 'SOURCES("build/v.f90", flags="-fdefault-real-8")' in text
    assert 'LINK("-lutil")' in text


def test_folders_beside_a_build_folder_are_relative(init, monkeypatch):
    files = {"src/a.f90": "include 'a.inc'\nend\n", "inc/a.inc": "", "build/log": "gfortran -I../inc ../src/a.f90\n"}
    init(files, ".")
    monkeypatch.chdir("build")
    assert 'FFLAGS("-I../inc")' in init({}, "--from", "log")


def test_a_build_in_the_folder_of_one_problem_owns_the_objects_that_it_links(init, monkeypatch):
    files = {
        "problem/user.f90": "subroutine user\nend\n",
        "src/main.f90": "call user; call solve; call helper\nend\n",
        "src/solve.f90": "subroutine solve\nend\n",
        "lib/helper.f90": "subroutine helper\nend\n",
        "problem/log": "gfortran -c ../lib/helper.f90\nar rc l.a helper.o\n"
        "gfortran user.f90 ../src/main.f90 ../src/solve.f90 l.a\n",
    }
    init(files, ".")
    monkeypatch.chdir("problem")
    text = init({}, "--from", "log")
    assert re.findall(r"(?m)^ROUTINE\((\w+), \w+\)$", text) == ["user", "solve"], text
    assert "The files in ../lib are taken for a library" in text


def test_sources_that_the_build_removes_are_all_named(init):
    files = {"a.f90": "end\n", "log": "gfortran -c a.f90 b.f90 c.f90\ngfortran a.o b.o c.o\nrm b.f90 c.f90\n"}
    assert "`make b.o c.o`" in init(files, "--from", "log", status=1)


def test_members_of_an_archive_that_would_not_link_are_left_out(init):
    files = {
        "main.f90": "call used\nend\n",
        "used.c": "#define F(name) name##_\nvoid F(used)(void) {}\n",
        "idle.c": "void gone_(void);\nvoid idle(void) { gone_(); }\n",
        "idle2.f90": "subroutine idle2\ncall absent\nend\n",
        "spare.f90": "subroutine spare\nend\n",
        "log": "gcc -c used.c idle.c\ngfortran -c idle2.f90 spare.f90\nar rc l.a *.o\ngfortran main.f90 l.a -lutil\n",
    }
    init(files, "spare.f90")
    subprocess.run(["sh", "log"], check=True)
    assert sources(init({}, "--from", "log")) == ["main.f90", "spare.f90", "used.c"]


def test_a_log_that_ends_early_is_noticed_from_what_its_files_lack(init):
    files = {"a.f90": "subroutine a\ncall b\nend\n", "b.f90": "subroutine b\nend\n", "log": "gfortran -c a.f90\n"}
    assert "cut short or of a partial build: it lacks b.f90" in init(files, "--from", "log", status=1)


FOLDER = {
    "main.f90": "program run\nuse grid\ncall step(f)\ncall dgesv(1)\ncall tick\ncall flush(6)\nend\n",
    "lib/grid.f90": "module grid\ninclude 'sizes.inc'\ninterface\nmodule subroutine s\nend\nend interface\nend\n",
    "lib/body.f90": "submodule (grid) body\ncontains\nmodule subroutine s\nend\nend\n",
    "inc/sizes.inc": "integer, parameter :: n = 4\n",
    "lib/step.f": "      subroutine step(x)\n      common /c/ y\n      x = rate(y)\n      end\n",
    "lib/rate.f90": "function rate(y)\n#ifdef FAST\nrate = 2\n#else\nrate = y\n#endif\nend\n",
    "lib/values.f": "      block data\n      common /c/ y\n      data y /1/\n      end\n",
    "lib/tick.c": "void tick_(void)\n{\n}\n",
    "lib/other.c": "void other(void) {}\n",
    "lib/extra.f90": "subroutine extra\nend\n",
    "lib/plot.f90": "subroutine plot\ncall pgbeg\nend\n",
    "lib/draft.f90": "subroutine draft\nx = = 1\nend\n",
    "a_old/grid.f90": "module grid\nend\n",
}
CLOSURE = ["lib/body.f90", "lib/grid.f90", "lib/rate.f90", "lib/step.f", "lib/tick.c", "lib/values.f", "main.f90"]


def test_a_main_program_brings_its_closure_and_its_libraries(init):
    text = init(FOLDER, "main.f90")
    assert sources(text) == CLOSURE
    assert all(part in text for part in ('DEPENDS("lapack", "blas")', "-Iinc", 'flags="-cpp"', "ROUTINE(run, run)"))


def test_a_folder_keeps_what_else_compiles_and_says_why_the_rest_is_left_out(init):
    text = " ".join(init(FOLDER, ".").split())
    assert sorted(re.findall(r"(\S+) is left out", text)) == ["a_old/grid.f90", "lib/draft.f90", "lib/plot.f90"]
    assert "lib/grid.f90 is listed instead, which also defines the module `grid`" in text
    assert "ROUTINE(extra, extra)" in text


def test_each_guess_among_plain_sources_is_named(init):
    files = {
        "Makefile": "",
        "main.f90": "call solve\nend\n",
        "post.f90": "end\n",
        "lib/cg.f": f"      subroutine solve\n      include 'n.inc'\n{'      x = 1':72}+ 2\n      end\n",
        "lib/jacobi.f": f"{'      subroutine solve':72}JAC00010\n      end\n",
        "large/n.inc": "      parameter (n = 9)\n",
        "small/n.inc": "      parameter (n = 1)\n",
    }
    text = init(files, "main.f90")
    assert "Makefile has not been read" in text
    assert "lib/jacobi.f is left out: lib/cg.f is listed instead" in text
    assert "large/n.inc is included, and not small/n.inc" in text
    assert "past column 72 is ignored in cg.f." in text
    assert "/*" not in init({}, "lib/jacobi.f", "--fflags=-O2").partition("SOURCES")[0]
    assert "--program takes another: post.f90" in init({}, ".")
    assert sources(init({}, "post.f90", "lib/jacobi.f", "--program", "post")) == ["lib/jacobi.f", "post.f90"]
    assert "no main program `pots`" in init({}, ".", "--program", "pots", status=1)


def test_a_closure_reaches_headers_and_functions_in_other_folders_and_reports_a_broken_file(init):
    files = {
        "src/main.f90": "use m\nend\n",
        "src/m.F90": 'module m\n#include "m.h"\nend\n',
        "inc/m.h": "",
        "src/other.f90": "real f\nprint *, f(1)\nend\n",
        "lib/f.f90": "function f(i)\nf = i\nend\n",
        "src/third.f90": "use broken\nend\n",
        "src/broken.f90": "module broken\ncontains\nsubroutine s\nend module\n",
    }
    assert sources(init(files, "src/main.f90")) == ["src/m.F90", "src/main.f90"]
    assert sources(init({}, "src/other.f90")) == ["lib/f.f90", "src/other.f90"]
    assert "broken.f90:1" in init({}, "src/third.f90", status=1)


def test_an_error_in_the_source_comes_first_and_old_habits_get_their_flags(init):
    assert "bad.f90:2" in init({"bad.f90": FOLDER["lib/draft.f90"], "ok.f90": "subroutine s\nend\n"}, ".", status=1)
    # From gfortran 14 on, a line may have 10,000 characters.
    loose = f"subroutine s\ncall t(1)\ncall t(1.0)\nx = {' ' * 10_000}1\nend\n"
    assert 'FFLAGS("-ffree-line-length-none -fallow-argument-mismatch")' in init({"a.f90": loose}, ".")


def test_many_routines_go_into_a_file_of_their_own_which_is_never_overwritten(project, monkeypatch):
    source = "".join(f"subroutine s{n}\nend\n" for n in range(100))
    monkeypatch.chdir(project("", {"a*/b.f90": source}).parent)
    assert main(["init", ".", "--out", "m.h"]) == 0
    assert len(Path("m.h").read_text().splitlines()) < 5
    assert Path("m_routines.h").read_text().count("ROUTINE(") == 100
    assert main(["check", "m.h"]) == 0
    Path("m.h").unlink()
    assert main(["init", ".", "--out", "m.h"]) == 1


# The estimate takes `fancy` for the largest loop, and a run shows that `plain` and `chain` hold the time.
TIMED = """module work
contains
  subroutine fancy(n, x)
    real(8) :: x(n)
    do i = 1, n
      x(i) = sin(x(i))*cos(x(i)) + exp(-x(i)**2)*log(2 + x(i)**2)
    end do
  end
  subroutine plain(n, x)
    real(8) :: x(n)
    do i = 2, 9
      x(i) = x(i - 1)
    end do
    do i = 1, n
      x(i) = tanh(x(i)) + 1
    end do
  end
  subroutine chain(n, x)
    real(8) :: x(n)
    do i = 2, n
      x(i) = tanh(x(i - 1)) + 1
    end do
  end
end
"""
DRIVER = """program run
use work
real(8) :: x(10000) = 1, t
do
  call fancy(10, x); call plain(10000, x); call chain(10000, x)
  call cpu_time(t)
  if (t > 0.6) exit
end do
end
"""


def test_loops_are_ranked_by_estimate_and_a_serial_one_hides_no_neighbour(init):
    text = init({"work.f90": TIMED, "run.f90": DRIVER}, ".")
    assert re.findall(r"/\* (LOOP_OP.*?) \*/", text) == [
        "LOOP_OP(fancy, fancy, over=i)",
        "LOOP_OP(plain, plain, over=i, line=(14))",
    ]


@pytest.mark.parametrize("flags", ["-g", "-g0"])
def test_a_run_puts_the_loops_that_held_the_time_first_as_entries(init, flags):
    init({"work.f90": TIMED, "run.f90": DRIVER}, "work.f90")
    subprocess.run(["gfortran", "-O2", flags, "work.f90", "run.f90", "-o", "run"], check=True)
    text = init({}, "run.f90", "--", "sh", "-c", "./run; echo done")
    assert re.search(r"(?m)^LOOP_OP\(plain, plain, over=i, line=\(14\)\)  /\* \d\d% at work.f90:14 ", text), text
    assert re.search(r"/\* \d\d% at work.f90:20, over `i` in `chain`, is no op.*may write an element", text, re.DOTALL)
    assert not re.search(r"(?m)^done|ROUTINE\(plain", text)
    assert ("no line tables" in " ".join(text.split())) == (flags == "-g0")
    Path("mine.h").write_text(text)
    assert main(["check", "mine.h"]) == 0


def test_an_inlined_internal_procedure_keeps_its_share(init):
    loop = "do i = 1, 10000\nx(i) = tanh(x(i)) + 1\nend do\n"
    source = "program one\nreal :: x(10000) = 1\ndo while (t < 0.5)\ncall inner\ncall cpu_time(t)\nend do\n"
    files = {"one.f90": f"{source}print *, sum(x)\ncontains\nsubroutine inner\n{loop}end\nend\n"}
    init(files, ".")
    subprocess.run(["gfortran", "-O2", "-g", "-finit-real=zero", "one.f90", "-o", "one"], check=True)
    assert re.search(r"(?m)^LOOP_OP\(one_inner, one::inner, over=i\)  /\* ([89]\d|100)%", init({}, ".", "--", "./one"))


def test_a_run_without_line_tables_finds_the_long_loops_behind_inlined_calls(init):
    source = """module grid
  integer, parameter :: nz = 2
  real(8) :: u(100, 100, nz) = 1
contains
  subroutine convert(edge)
    logical :: edge
    if (edge) then
      do i = 1, 100
        call cell(u(i, 1, 1))
      end do
    else
      do k = 1, nz
        do j = 1, 100
          do i = 1, 100
            call cell(u(i, j, k))
          end do
        end do
      end do
    end if
  end
  subroutine cell(x)
    real(8) :: x
    x = tanh(x) + 1
  end
end
program run
  use grid
  do
    call convert(u(1, 1, 1) < 0)
    call sweep
  end do
contains
  subroutine sweep
    do j = 1, 100
      call row(u(:, j, 1))
    end do
  end
end
"""
    init({"run.f90": source, "row.f90": "subroutine row(x)\nreal(8) :: x(100)\nx = tanh(x) + 1\nend\n"}, ".")
    subprocess.run(["gfortran", "-O3", "run.f90", "row.f90", "-o", "run"], check=True)
    text = init({}, ".", "--", "timeout", "2", "./run")
    assert re.findall(r"(?m)^LOOP_OP\(.*?\) ", text) == [
        "LOOP_OP(convert, convert, over=(j,i)) ",
        "LOOP_OP(run_sweep, run::sweep, over=j) ",
    ], text


def test_the_time_in_mpi_is_not_counted(init):
    wait = "#include <time.h>\nvoid PMPI_Wait(void) { for (clock_t t = clock(); clock() < t + CLOCKS_PER_SEC / 2;); }\n"
    glue = "void PMPI_Wait(void);\nvoid idle_(void) { PMPI_Wait(); }\n"
    driver = DRIVER.replace("; call chain(10000, x)", "").replace("end do\n", "end do\ncall idle\n")
    init({"work.f90": TIMED, "run.f90": driver, "wait.c": wait, "glue.c": glue}, "work.f90")
    subprocess.run(["gfortran", "-g", "work.f90", "run.f90", "wait.c", "glue.c", "-o", "run"], check=True)
    text = init({}, "run.f90", "--", "./run")
    assert re.search(r"(?s)spent\s+in\s+MPI.*LOOP_OP\(plain.*/\* ([89]\d|100)% at", text), text


def test_a_command_that_fails_or_never_enters_the_sources_is_reported(init):
    assert "failed with status 1" in init({"work.f90": TIMED}, ".", "--", "false", status=1)
    assert "cannot be run" in init({}, ".", "--", "./absent", status=1)
    assert "too little time in these sources" in init({}, ".", "--", "true")
