"""C and C++ files among the sources."""

import subprocess

import pytest

import fortlane
from fortlane import BuildError, FortranError
from fortlane.build.cache import Variant
from fortlane.build.toolchain import Toolchain
from fortlane.cli.main import main
from fortlane.compiler.generate import generate

MANIFEST = """
SOURCES("calls.f90", "c code/*.c", "*.cpp")
SOURCES("twice.c", flags="-DNAME=one") SOURCES("twice.c", flags="-DNAME=two")
CFLAGS("-P -Ofast -ffast-math -march=native -Werror -Iinc -DBASE=40") CXXFLAGS("-std=c++17 -DWORD='\\"four\\"'")
ROUTINE(answers, answers) ROUTINE(fused, fused) ROUTINE(act, act) ROUTINE(borrow, borrow) ROUTINE(give_back, give_back)
"""
FILES = {
    "calls.f90": """
module calls
  use iso_c_binding
  real(8), pointer :: lent(:)
  abstract interface
    integer(4) function number() bind(C)
    end
  end interface
  procedure(number), bind(C) :: answer, one, two, letters
  interface
    real(8) function residue(x) bind(C)
      real(8) :: x
    end
    integer(4) function perform(what) bind(C)
      integer(4) :: what
    end
    type(c_ptr) function lend() bind(C)
      import
    end
    subroutine take(block) bind(C)
      real(8) :: block(*)
    end
  end interface
contains
  subroutine answers(a, b, c)
    integer, intent(out) :: a, b, c
    a = answer(); b = one() + two(); c = letters()
  end
  real(8) function fused(x)
    real(8), intent(in) :: x
    fused = residue(x)
  end
  integer function act(what)
    integer, intent(in) :: what
    act = perform(what)
  end
  subroutine borrow()
    call c_f_pointer(lend(), lent, [100000])
    lent = 5
  end
  subroutine give_back()
    call take(lent)
    nullify(lent)
  end
end module
""",
    "inc/extra.h": "#define EXTRA 2\n",
    "c code/calls.c": """#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include "extra.h"
int perform(int *what) {
  if (*what == 0) exit(3);
  if (*what == 1) abort();
  assert(*what != 2);
  if (*what == 3) return printf("from C\\n");
  int status;
  if (!fork()) exit(9);
  wait(&status);
  return WEXITSTATUS(status);
}
int answer(void) { return BASE + EXTRA; }
double residue(double *x) { return *x * *x - 1; }
void *lend(void) { return malloc(800000); }
void take(void *block) { free(block); }
int main(void) { return 1; }
""",
    "twice.c": "#define TEXT(a) #a\n#define QUOTED(a) TEXT(a)\nint NAME(void) { return QUOTED(NAME)[0]; }\n",
    "words.cpp": """#include <string>
inline std::string &text() { static std::string kept; return kept; }
extern "C" int letters() { return (text() += WORD).size(); }
int main() {}
""",
}


@pytest.fixture(scope="module")
def manifest(project):
    return project(MANIFEST, FILES)


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest)


def test_each_file_has_its_flags_and_each_load_its_own_statics(manifest):
    first, second = fortlane.load(manifest), fortlane.load(manifest)
    assert [first.answers(), first.answers(), second.answers()] == [(42, ord("o") + ord("t"), n) for n in (4, 8, 4)]


def test_no_product_is_fused(k):
    x = 1 + 2.0**-30
    assert k.fused(x) == x * x - 1 == 2.0**-29


@pytest.mark.parametrize(("what", "message"), [(0, "c:8: .*EXIT 3"), (1, "c:9: .*ABORT"), (2, "c:10: .*what != 2")])
def test_c_cannot_end_python(k, what, message):
    with pytest.raises(FortranError, match=message):
        k.act(what)


def test_a_child_of_c_exits_and_printed_text_is_not_held_back(k, manifest, python):
    script = "import sys, fortlane; k = fortlane.load(sys.argv[1]); k.act(3); print(k.act(4), flush=True)"
    assert python(script, manifest) == "from C\n9\n"


def test_a_view_outlives_the_free_in_c(k):
    k.borrow()
    view = k.modules.calls.lent
    k.give_back()
    assert view.sum() == 500000


def test_a_header_that_changes_or_is_hidden_by_a_new_one_rebuilds(k, manifest):
    try:
        for name, extra in (("inc/extra.h", 3), ("c code/extra.h", 4)):
            (manifest.parent / name).write_text(f"#define EXTRA {extra}\n")
            assert fortlane.load(manifest).answers()[0] == 40 + extra
        (manifest.parent / "c code/extra.h").write_text("#define EXTRA absent\n")
        with pytest.raises(BuildError, match=r"(?s)calls.c:17: 'absent' undeclared.*CFLAGS"):
            fortlane.load(manifest)
    finally:
        (manifest.parent / "c code/extra.h").unlink(missing_ok=True)
        (manifest.parent / "inc/extra.h").write_text(FILES["inc/extra.h"])


def test_a_bundle_and_a_program_without_python_have_them_too(k, manifest, tmp_path):
    assert main(["build", str(manifest), "--binding=cffi", f"--out={tmp_path / 'bundle'}"]) == 0
    assert fortlane.load(tmp_path / "bundle").answers()[::2] == (42, 4)
    assert main(["generate", str(manifest), f"--out={tmp_path / 'out'}"]) == 0
    (tmp_path / "main.f90").write_text("use kernels_drivers\ncall kernels_answers(i, j, k)\nprint *, i, k\nend\n")
    rule = "main: main.f90 $(FORTLANE_LIBRARY)\n\t$(FORTLANE_FC) $(FORTLANE_INCLUDE) $< $(FORTLANE_LIBS) -o $@\n"
    (tmp_path / "Makefile").write_text(f"include out/fortlane.mk\n{rule}")
    subprocess.run(["make", "-s"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"]).split() == [b"42", b"4"]


def test_depends_gives_c_its_headers(project):
    files = {"rank.c": "#include <mpi.h>\nint size(void) { return sizeof(MPI_Status); }\n"}
    generated = generate(project('SOURCES("rank.c") DEPENDS("mpi")', files), Variant(), Toolchain.find())
    assert any(name.endswith("/mpi.h") for name in generated.inputs.files)


def test_a_missing_header_names_its_line(project):
    with pytest.raises(BuildError, match=r"(?s)a.c:2: .*absent.h.*CFLAGS"):
        fortlane.load(project('SOURCES("a.c")', {"a.c": '\n#include "absent.h"\n'}))
