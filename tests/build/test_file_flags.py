"""Flags for single files, a file that is listed twice, and Fortran that goes through the C preprocessor."""

import ctypes
import subprocess

import numpy as np
import pytest

import fortlane
from fortlane import BuildError, FortranError, ManifestError, UnsafeKernelError
from fortlane.build.cache import Variant
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.generate import generate
from helpers import PLAIN_FLAGS, assert_same_as_original, call_plain

FILES = {
    "species.F90": """
module NAME
  real :: mass = MASS
contains
  subroutine kick(n, x) bind(C, name=SYMBOL)
    integer(4) :: n, i
    real :: x(n)
    !$omp parallel do
    do i = 1, n
      x(i) = x(i)/mass + 0.1
    end do
  end subroutine
  logical function has_openmp()
    has_openmp = .false.
    !$ has_openmp = .true.
  end function
end module
""",
    "wide.f90": """
module wide
  real, parameter :: third = 1.0/3.0
  real :: table(2) = [0.1, 0.2]
  integer :: total = 7
  type pair
    real :: a = 0.1
    integer :: b = 2
  end type
contains
  real function widened(x)
    real(4) :: x
    widened = x*0.1 + third
  end function
end module
subroutine fill()
  common /widths/ w, m
  w = 0.1
  m = huge(m)
end
""",
    "narrow.f90": """
subroutine mix(n, x)
  use wide
  real :: x(n)
  do i = 1, n
    x(i) = real(widened(x(i)) - third)*0.1
  end do
end
""",
    "promoted.f90": """
subroutine promoted(n, x)
  real(4) :: x(n)
  do i = 1, n
    x(i) = x(i)*0.1
  end do
end
""",
    "old.f90": f"""\
C     Fixed form, with code past column 72.
      INTEGER FUNCTION NEXT()
      K = K + 1{" " * 70}+ 1
      NEXT = K
      END
""",
    "macros.f03": """\
  #include "paste.inc"
module pasted
  implicit none
contains
  integer function JOIN(sum_, SUFFIX)()
    JOIN(sum_, SUFFIX) = TOTAL(1, 2, 3) + len('a' // 'b')
  end function
  subroutine give_up()
    error stop 'here'
  end subroutine
end module
""",
    "joined.f90": """\
#define TOTAL(...) sum([__VA_ARGS__])
integer function joined()
  joined = TOTAL(1,
     2) + \\
     4
end
subroutine late()
  error stop 'late'
end
""",
    "inc/paste.inc": "#define CAT(a, b) a##b\n#define JOIN(a, b) CAT(a, b)\n#define TOTAL(...) sum([__VA_ARGS__])\n",
}
BUILDS = [
    ("species.F90", "-DNAME=ions -DMASS=1.7 -DSYMBOL='\"ions_kick\"' -fopenmp"),
    ("species.F90", "-DNAME=electrons -DMASS=0.3 -DSYMBOL='\"electrons_kick\"' -fdefault-real-8"),
    ("wide.f90", "-fdefault-real-8 -fdefault-integer-8 -O0"),
    ("narrow.f90", ""),
    ("promoted.f90", "-freal-4-real-8"),
    ("old.f90", "-ffixed-form -ffixed-line-length-none -fno-automatic"),
]
ENTRIES = """
SOURCES("*.f90", "*.F90")
SOURCES("macros.f03", cpp="-x assembler-with-cpp -C -DSUFFIX=three -Iinc") SOURCES("joined.f90", cpp="-P -C")
LOOP_OP(kick_ions, ions::kick, over=i) LOOP_OP(kick_electrons, electrons::kick, over=i)
LOOP_OP(mix, mix, over=i) LOOP_OP(promoted, promoted, over=i)
ROUTINE(ions_have, ions::has_openmp) ROUTINE(electrons_have, electrons::has_openmp)
MAP_OP(widened_all, widened) ROUTINE(widened, widened) ROUTINE(fill, fill) ROUTINE(next, next)
ROUTINE(sum_three, sum_three) ROUTINE(give_up, give_up) ROUTINE(joined, joined) ROUTINE(late, late)
"""


@pytest.fixture(scope="module")
def manifest(project):
    escaped = [(name, flags.replace('"', '\\"')) for name, flags in BUILDS]
    return project("".join(f'SOURCES("{name}", flags="{flags}")\n' for name, flags in escaped) + ENTRIES, FILES)


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest)


@pytest.fixture(scope="module")
def plain(manifest, tmp_path_factory):
    folder, compiler = tmp_path_factory.mktemp("plain"), " ".join(Toolchain.find().compiler)
    common = f"{compiler} -O2 -fPIC {' '.join(PLAIN_FLAGS)}"
    steps = [f"{common} {flags} -c {manifest.parent / name} -o {n}.o" for n, (name, flags) in enumerate(BUILDS)]
    subprocess.run(" && ".join([*steps, f"{common} -fopenmp -shared *.o -o a.so"]), shell=True, cwd=folder, check=True)
    return ctypes.CDLL(folder / "a.so")


@pytest.mark.parametrize(
    ("driver", "symbol", "dtype"),
    [
        ("kick_ions", "ions_kick", np.float32),
        ("kick_electrons", "electrons_kick", np.float64),
        ("mix", "mix_", np.float32),
        ("promoted", "promoted_", np.float64),
    ],
)
def test_an_op_has_the_kinds_of_each_file_that_it_reaches(k, plain, driver, symbol, dtype):
    def run(call, n):
        x = np.linspace(1, 2, n, dtype=dtype)
        call(n, x)
        return x

    assert_same_as_original(k, driver, run, plain=lambda n: run(lambda *args: call_plain(plain[symbol], *args), n))


def test_data_and_results_have_the_kinds_of_their_own_files(k):
    k.fill()
    assert (k.modules.ions.mass, k.modules.electrons.mass) == (np.float32(1.7), 0.3)
    assert (k.modules.wide.third, list(k.modules.wide.table), k.types.pair().a) == (1 / 3, [0.1, 0.2], 0.1)
    assert (k.common.widths.w, k.common.widths.m, k.widened(1.0)) == (0.1, 2**63 - 1, 0.1 + 1 / 3)
    assert list(k.widened_all(np.float32([1, 2]))) == [0.1 + 1 / 3, 0.2 + 1 / 3]


def test_form_storage_and_openmp_follow_each_file(k):
    assert (k.next(), k.next(), k.ions_have(), k.electrons_have()) == (2, 4, True, False)


def test_the_c_preprocessor_pastes_and_keeps_the_users_lines(k):
    assert (k.sum_three(), k.joined()) == (8, 7)
    for routine, place in ((k.give_up, "macros.f03:9"), (k.late, "joined.f90:8")):
        with pytest.raises(FortranError, match=place):
            routine()


LOOP = "subroutine run(n, x)\n use helper\n real(8) :: x(n)\n do i = 1, n\n x(i) = f(x(i))\n end do\nend\n"
HELPER = "module helper\n real(4) :: c\ncontains\n real(8) function f(x)\n real(8) :: x\n {}\n end function\nend\n"


def _generate(project, listing, files):
    return generate(project(listing, files), Variant(), Toolchain.find())


@pytest.mark.parametrize(
    ("own", "helpers", "body", "message"),
    [
        ("", "-O0", "f = x**3", "helper.f90:6: helper.f90 and run.f90 are optimised in different ways"),
        ("", "-fno-sign-zero", "f = sign(1d0, x)", "differ in -fsign-zero"),
        ("", "-mfpmath=387", "f = x", "-mfpmath=387"),
        ("", "-fno-automatic", "if (x > 0) t = x; f = t", "`t`"),
        ("", "-finit-real=zero", "if (x > 0) t = x; f = t", "`t`"),
        ("-freal-4-real-8", "", "f = x*c", "real of kind 4, which the flags of run.f90 promote"),
    ],
)
def test_an_op_is_refused_where_a_files_flags_are_not_modelled(project, own, helpers, body, message):
    listing = f'SOURCES("run.f90", flags="{own}") SOURCES("helper.f90", flags="{helpers}") LOOP_OP(run, run, over=i)'
    with pytest.raises(UnsafeKernelError, match=message):
        _generate(project, listing, {"run.f90": LOOP, "helper.f90": HELPER.format(body)})


def test_the_flags_of_a_file_that_an_op_does_not_reach_do_not_refuse_it(project):
    listing = 'SOURCES("*.f90") SOURCES("other.f90", flags="-mfpmath=387") LOOP_OP(run, run, over=i)'
    files = {"run.f90": LOOP, "helper.f90": HELPER.format("f = x"), "other.f90": "subroutine other\nend\n"}
    assert [op.entry.driver for op in _generate(project, listing, files).ops] == ["run"]


def test_the_main_programs_flags_decide_the_format_of_files(project):
    listing = 'SOURCES("a.f90", flags="-fconvert=swap") SOURCES("main.f90", flags="-fconvert=big-endian")'
    flags = _generate(project, listing, {"a.f90": "subroutine a\nend\n", "main.f90": "end\n"}).project.flags
    assert [flag for flag in flags.of("main") if "convert" in flag] == ["-fconvert=big-endian"]


@pytest.mark.parametrize(
    ("listing", "error", "message"),
    [
        ('SOURCES("a.f90", flags="-fno-underscoring")', ManifestError, "(?s)`-fno-underscoring`.*Move it to FFLAGS"),
        ('SOURCES("a.f90", flags="-freal-4-real-16") FFLAGS("-freal-4-real-8")', ManifestError, "-freal-4-real-16"),
        ('SOURCES("a.f90", flags="-fconvert=swap") SOURCES("b.f90")', ManifestError, "differ in -fconvert"),
        ('SOURCES("a.f90") SOURCES("a.f90", flags="-g")', BuildError, "lists its file with two sets of flags"),
        ('SOURCES("variadic.F90")', BuildError, "(?s)variadic.F90:1: .*cpp="),
        ('SOURCES("pasted.F90")', BuildError, "(?s)pasted.F90:2: .*cpp="),
        ('SOURCES("branches.f90")', BuildError, "(?s)Add -cpp to FFLAGS.*cpp="),
        ('SOURCES("lacking.F90", cpp="")', BuildError, "(?s)lacking.F90:1: .*absent.h.*in its cpp="),
    ],
)
def test_a_listing_that_cannot_work_says_why(project, listing, error, message):
    files = {
        "a.f90": "subroutine a\nend\n",
        "b.f90": "subroutine b\nend\n",
        "variadic.F90": "#define SAY(...) print *, __VA_ARGS__\nend\n",
        "pasted.F90": "#define NAMED(a) a##_2d\nsubroutine NAMED(push)\nend\n",
        "branches.f90": "#ifdef A\nsubroutine a\nend\n#else\nsubroutine a\nend\n#endif\n",
        "lacking.F90": '#include "absent.h"\n',
    }
    with pytest.raises(error, match=message):
        _generate(project, listing, files)
