"""Each flag in FFLAGS is harmless, honoured in the kernels, or refuses the ops."""

import ctypes
import re

import numpy as np
import pytest

import fortlane
from fortlane.build.flag_effects import effect_of
from fortlane.build.flags import anchored
from fortlane.build.toolchain import Toolchain, run
from helpers import assert_same_as_original, build_plain, call_plain, plan

LOOP = "subroutine work(n, x, m)\nreal(8) :: x(n), a(3, 3)\ninteger :: m(n)\ndo i = 1, n\n{}\nend do\nend\n"
OP = "LOOP_OP(work, work, over=i)"
ORDINARY = """
    -O3 -march=native -mtune=native -funroll-loops -ftree-vectorize -fPIC -g -Wall -Wextra -pedantic -std=f2008
    -fbacktrace -fcheck=all -fbounds-check -ffpe-trap=invalid,zero -finit-real=snan -finit-integer=-9 -fimplicit-none
    -ffree-line-length-none -ffixed-line-length-132 -fallow-argument-mismatch -fconvert=big-endian -fopenmp -pthread
    -fno-second-underscore -fno-range-check -fno-automatic -frecursive -fstack-arrays -mcmodel=medium -m64 -pipe -cpp
    -ffast-math -flto=auto -fomit-frame-pointer -mavx2 -mfma -msse4.2 -mfpmath=sse -fno-strict-aliasing
    -fexternal-blas -isystem /usr/include --param max-unroll-times=4 -x f95-cpp-input -Xlinker --as-needed
    -Wl,-z,relro -fdec -Og -fstack-protector-strong -ffile-prefix-map=/a=. -fno-plt -ffunction-sections
    -fno-realloc-lhs -ftrapv -fcx-fortran-rules -frounding-math -fsignaling-nans -fno-unsafe-math-optimizations
    -fno-protect-parens -fdiagnostics-color=always
"""
REFUSED = """
    -faggressive-function-elimination -fno-cx-fortran-rules -fshort-enums -fno-pad-source -fopenacc -fcoarray=lib
    -mfpmath=387 -mpc64 -mlong-double-128 -m32 -mno-sse2 -mno-ieee-fp -fpack-struct -funconstrained-commons
    -fpreprocessed -fnewly-invented @flags.txt
"""


def test_the_flags_of_ordinary_builds_are_accepted(tmp_path):
    flags = " ".join(anchored(ORDINARY.split(), tmp_path))
    assert plan(f'FFLAGS("{flags}") {OP}', LOOP.format("x(i) = 2*x(i)"))


@pytest.mark.parametrize("flag", REFUSED.split())
def test_a_flag_that_the_kernels_cannot_honour_refuses_ops_but_no_routine(flag):
    source = LOOP.format("x(i) = 2*x(i)")
    with pytest.raises(fortlane.UnsafeKernelError, match=f"(?s){re.escape(flag)}.*ROUTINE"):
        plan(f'FFLAGS("{flag}") {OP}', source)
    assert plan(f'FFLAGS("{flag}") ROUTINE(work, work)', source) == []


def test_the_options_of_gfortran_12_that_refuse_ops_are_the_expected_ones():
    toolchain = Toolchain.find()
    if not re.search(r"\) 12\.", toolchain.version):
        pytest.skip("a later release has more options, which are refused until they are listed")
    listed = re.findall(r"^  (-f[\w-]+) ", run(*toolchain.compiler, "--help=fortran").stdout, re.MULTILINE)
    assert {flag for flag in listed if not effect_of(flag)} == {
        *("-faggressive-function-elimination", "-fopenacc", "-fpreprocessed", "-fshort-enums", "-ftest-forall-temp"),
        *("-fbuilding-libgfortran", "-fc-prototypes", "-fc-prototypes-external"),
        "-fintrinsic-modules-path",  # which is known once it has its folder
    }


COUNTER = "logical function counts(j)\nj = j + 1\ncounts = j > 2\nend\n"
CARRIES = "function last(v)\nreal(8) :: v, kept(8)\nif (v > 0) kept(1) = v\nlast = kept(1)\nend\n"
UNSET = "function last(v)\nreal(8) :: v\nif (v > 0) last = 1\nend\n"


@pytest.mark.parametrize(
    ("flags", "body", "callee", "named"),
    [
        ("-O0", "if (x(i) > 0 .and. counts(m(i))) x(i) = 1", COUNTER, "side effects"),
        ("-fno-frontend-optimize", "if (.true. .or. counts(m(i))) x(i) = 1", COUNTER, "side effects"),
        ("-finline-matmul-limit=0", "a = x(i)\na = matmul(a, a)\nx(i) = a(1, 2)", "", "matmul-limit"),
        ("-fexternal-blas -fblas-matmul-limit=2", "a = x(i)\na = matmul(a, a)\nx(i) = a(1, 2)", "", "matmul-limit"),
        ("-w", "x(i) = 1" + 130 * " " + "+ 2", "", "past column 132"),
        ("-Wno-line-truncation -ffree-line-length-40", "x(i) = 1" + 40 * " " + "+ 2", "", "past column 40"),
        ("-fbackslash", r"m(i) = len('a\n')", "", "backslash"),
        ("-fmax-stack-var-size=16", "m(i) = last(x(i))", CARRIES, "kept"),
        ("-finit-local-zero", "m(i) = last(x(i))", CARRIES, "kept"),
        ("-finit-integer=7", "m(i) = last(x(i))", UNSET, "last"),
        ("-finit-integer=7", "block\ninteger :: kept\nif (x(i) > 0) kept = 1\nm(i) = kept\nend block", "", "kept"),
        ("-fdefault-real-8 -freal-8-real-16", "x(i) = 1", "", "kinds"),
    ],
)
def test_a_flag_refuses_the_op_whose_meaning_it_changes(flags, body, callee, named):
    source = LOOP.format(body).replace("integer ::", "logical, external :: counts\ninteger ::", 1) + callee
    assert plan(OP, source)
    with pytest.raises(fortlane.UnsafeKernelError, match=named):
        plan(f'FFLAGS("{flags}") {OP}', source)


@pytest.mark.parametrize(("flags", "tail"), [("-w", "! a comment"), ("-w -ffree-line-length-none", "+ 2")])
def test_a_long_line_that_the_compiler_reads_whole_is_accepted(flags, tail):
    assert plan(f'FFLAGS("{flags}") {OP}', LOOP.format("x(i) = 1" + 130 * " " + tail))


@pytest.mark.parametrize("body", ["j = 4294967295\nm(i) = j/2", "m(i) = 12345*1103515245/7"])
def test_constants_that_overflow_are_refused_since_the_compiler_would_not_wrap_them(body):
    with pytest.raises(fortlane.UnsafeKernelError, match="its kind"):
        plan(f'FFLAGS("-fwrapv -fno-range-check") {OP}', LOOP.format(body))


def test_a_flag_in_fc_that_the_reader_would_miss_refuses_ops(monkeypatch):
    monkeypatch.setenv("FC", f"{Toolchain.find().compiler[0]} -fdefault-real-8")
    with pytest.raises(fortlane.UnsafeKernelError, match="Move it to FFLAGS"):
        plan(OP, LOOP.format("x(i) = 0.1*x(i)"))


MEANINGS = """module mixed
  type :: item
    integer(1) :: small
    real(8) :: large
  end type
  type(item) :: items(3) = [item(1, 0.5d0), item(2, 0.25d0), item(3, 0.125d0)]
end module
subroutine work(n, x, m)
  use mixed
  real(8) :: x(n, 6)
  integer :: m(n, 3)
  do i = 1, n
    x(i, 2) = sign(1d0, x(i, 1))
    x(i, 3) = anint(x(i, 1))
    x(i, 4) = items(mod(i, 3) + 1)%large + x(i, 1)**5
    x(i, 5) = x(i, 1)**7
    !$ x(i, 5) = 1
    x(i, 6) = real(x(i, 1), 4) + 0.1_4 + 0.1 + real(x(i, 1)) + sngl(x(i, 1)) + real(cmplx(x(i, 1), kind=4))
    j = 12345
    m(i, 2) = m(i, 1)*1103515245/1103515245 + j*1103515245/7
    m(i, 3) = merge(1, 0, m(i, 1) + 2147483640 > m(i, 1)) + 10*iand(m(i, 1), 2**31 - 1)
  end do
end
"""


@pytest.mark.parametrize(
    "flags",
    [
        "-fno-sign-zero -fwrapv -fno-range-check -fpack-derived -fopenmp-simd",
        "-Oz -fno-strict-overflow -fno-range-check -freal-4-real-8",
    ],
)
def test_honoured_flags_give_the_bytes_of_a_plain_build(project, tmp_path, flags):
    manifest = project(f'SOURCES("a.f90") FFLAGS("{flags}") {OP}', {"a.f90": MEANINGS})
    plain = ctypes.CDLL(build_plain([manifest.with_name("a.f90")], tmp_path / "plain.so", flags.split()))

    def results(call, n):
        rng = np.random.default_rng(n)
        x, m = np.zeros((n, 6), order="F"), np.zeros((n, 3), np.int32, order="F")
        x[:, 0], m[:, 0] = rng.choice([0.0, -0.0, -0.3, 1.7, 0.123456789], n), rng.integers(0, 20, n)
        call(n, x, m)
        return x, m

    def plainly(n):
        return results(lambda *arguments: call_plain(plain.work_, *arguments), n)

    assert_same_as_original(fortlane.load(manifest), "work", results, plain=plainly)


def test_an_op_under_long_integers_calls_the_function_that_a_strict_standard_leaves_to_the_sources(project):
    source = LOOP.format("x(i) = dfloat(m(i)) + kind(int(1, 4))") + "function dfloat(j)\ndfloat = -j\nend\n"
    k = fortlane.load(project(f'SOURCES("a.f90") FFLAGS("-std=f2008 -finteger-4-integer-8") {OP}', {"a.f90": source}))
    for backend in ("original", "lanes"):
        x = np.zeros(100)
        k.work.using(backend=backend)(100, x, np.arange(100))
        assert x.tolist() == [4 - n for n in range(100)]
