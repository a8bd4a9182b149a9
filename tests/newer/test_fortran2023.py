"""Fortran that gfortran 12 does not accept. It has the bytes of a plain build, or is refused."""

import ctypes
import re
from pathlib import Path

import pytest

import fortlane
from fortlane.build.diagnostics import compiler_error, undefined_reference
from helpers import assert_same_as_original, build_plain, call_plain, particles, plan

SOURCE = Path(__file__).with_name("fortran2023.f90").read_text()
KERNELS = re.findall(r"subroutine (\w+)\(n, x, y, id\)", SOURCE)
LOOP = """subroutine turn(n, x)
  {declaration}
  real :: x(n)
  do {control}
    x(i) = {value}
  end do
end
"""


@pytest.fixture(scope="module")
def manifest(project):
    entries = "".join(f"LOOP_OP({name}, {name}, over=j)\n" for name in KERNELS)
    header = 'SOURCES("a.f90")\nFFLAGS("-funsigned")\nROUTINE(twice, twice)\n'
    return project(header + entries, {"a.f90": SOURCE})


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest)


@pytest.mark.newest
def test_each_kernel_has_the_bytes_of_a_plain_build(k, manifest, subtests):
    plain = ctypes.CDLL(build_plain(["a.f90"], manifest.with_name("plain.so"), ["-funsigned"]))

    def run(driver, n):
        driver(n, *(given := particles(n)))
        return given

    for name in KERNELS:
        with subtests.test(name):

            def run_plain(n, routine=plain[name]):
                return run(lambda *given: call_plain(routine, *given), n)

            assert_same_as_original(k, name, run, sizes=(67, 5003), plain=run_plain)


@pytest.mark.newest
def test_python_sees_what_lies_beside_unsigned_data(k):
    module = k.modules.with_unsigned
    assert (module.level, module.kept.weight, k.twice(2), k.twice(0.25)) == (4, 3, 4, 0.5)
    with pytest.raises(fortlane.UnsupportedError, match="the type `unsigned`"):
        _ = module.counter


@pytest.mark.parametrize(
    ("declaration", "control", "value", "cause"),
    [
        ("unsigned :: u", "i = 1, n", "real(u)", "the type `unsigned`"),
        ("implicit unsigned (u)", "i = 1, n", "real(u)", "the type `unsigned`"),
        ("", "i = 1, n", "real(7u)", "the syntax of this statement"),
        ("", "i = 1, n", "(i < n ? x(i) : 0.0)", "a conditional expression"),
        ("", "i = 1, n", "sinpi(x(i))", "the intrinsic `sinpi`"),
        ("real :: w(n)", "concurrent (i = 1:n) local_init(w)", "w(i)", "the local `w`"),
        ("equivalence (s, t)", "concurrent (i = 1:n) local_init(s)", "s", "the local `s`"),
        ("integer(8) :: i", "concurrent (integer :: i = 1:n)", "i*2**30", "the index `i`"),
        ("real, pointer :: p", "concurrent (i = 1:n) local(p)", "1", "the local `p`"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(declaration, control, value, cause):
    with pytest.raises(fortlane.UnsafeKernelError, match=cause):
        plan("LOOP_OP(turn, turn, over=i)", LOOP.format(declaration=declaration, control=control, value=value))


def test_a_generic_statement_replaces_an_intrinsic():
    source = """module m
      generic :: sqrt => counted
      integer :: calls
    contains
      function counted(x)
        calls = calls*2 + 1
        counted = calls
      end function
    """
    loop = LOOP.format(declaration="", control="i = 1, n", value="sqrt(x(i))").replace("end\n", "end subroutine\nend\n")
    with pytest.raises(fortlane.UnsafeKernelError, match="`calls`"):
        plan("LOOP_OP(turn, turn, over=i)", source + loop)


def test_a_function_that_the_c_library_lacks_is_explained():
    error = undefined_reference("ld: a.o: warning: undefined reference to `sinpif'")
    assert "glibc 2.41" in str(error)


@pytest.mark.parametrize("place", ["", ":(.text+0x7)"])
def test_a_missing_symbol_has_its_line_from_old_and_new_linkers(tmp_path, place):
    (source := tmp_path / "a.f90").write_text("call absent\nend\n")
    error = undefined_reference(f"/usr/bin/ld: {source}:1{place}: warning: undefined reference to `absent_'")
    assert str(error).startswith("a.f90:1: nothing defines `absent`")


def test_a_crash_of_the_compiler_is_not_blamed_on_the_line(tmp_path):
    (source := tmp_path / "a.f90").write_text("end\n")
    error = compiler_error(f"{source}:1:3: internal compiler error: in gfc_finish_var_decl", str(tmp_path))
    assert "the compiler crashed" in error.cause and "another release" in error.remedy


def test_the_new_words_stay_free_as_names():
    declaration = "type unsigned\nreal :: generic\nend type\ntype(unsigned) :: unsigned_one\nreal generic, uint(3)"
    source = LOOP.format(declaration=declaration, control="i = 1, n", value="unsigned_one%generic + generic + uint(2)")
    assert plan("LOOP_OP(turn, turn, over=i)", source)
