"""Kernels that are aimed at what the passes assume. Each has the bytes of a plain gfortran build, or is refused.

In `sources/`, a line `!> NAME` starts a kernel, whose routine is `NAME(n, x, y, id)`. Options of its LOOP_OP may follow
the name. So may `serial`, if a check at the call leaves the loop to the original, or `refused:` and a pattern.
"""

import ctypes
import platform
import re
from pathlib import Path

import pytest

import fortlane
from helpers import assert_same_as_original, assert_same_bytes, build_plain, call_plain, particles, plan

HEAD = "integer :: n, id(n), j\n  real(8) :: x(n), y(n)"
SOURCES = Path(__file__).parent / "sources"
TEXT = "".join(path.read_text() for path in sorted(SOURCES.glob("*.f90")))
PIECES = re.split(r"^!> (\w+) *(.*)\n", TEXT.replace("include 'head'", HEAD), flags=re.MULTILINE)[1:]
KERNELS = {name: (note, text) for name, note, text in zip(PIECES[::3], PIECES[1::3], PIECES[2::3], strict=True)}
REFUSED = [name for name, (note, _) in KERNELS.items() if "refused:" in note]
ACCEPTED = [name for name in KERNELS if name not in REFUSED]
SOURCE = "".join(KERNELS[name][1] for name in ACCEPTED)


def entry(name):
    options = re.sub("serial|refused:.*", "", KERNELS[name][0]).strip()
    return f"LOOP_OP({name}, {name}, {options or 'over=j'})\n"


@pytest.fixture(scope="module")
def manifest(project):
    return project('SOURCES("a.f90")\n' + "".join(map(entry, ACCEPTED)), {"a.f90": SOURCE})


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest)


@pytest.fixture(scope="module")
def plain(manifest):
    return ctypes.CDLL(build_plain(["a.f90"], manifest.with_name("plain.so")))


def arrays(n):
    x, y, id_ = particles(n)
    y[3::17], y[4::19] = 0.0, -0.0
    return x, y, id_


def test_each_kernel_has_the_bytes_of_a_plain_build(k, plain, subtests):
    def run(driver, n):
        driver(n, *(given := arrays(n)))
        return given

    for name in ACCEPTED:
        with subtests.test(name):
            routine, is_driven = plain[f"{name}_"], "serial" not in KERNELS[name][0]

            def run_plain(n, routine=routine):
                return run(lambda *given: call_plain(routine, *given), n)

            assert_same_as_original(k, name, run, sizes=(67, 5003), driven=is_driven, plain=run_plain)


@pytest.mark.parametrize("scatter", ["atomic", "replicated"])
@pytest.mark.parametrize("backend", ["threads", "lanes"])
def test_exact_updates_have_those_bytes_under_any_scatter(k, plain, subtests, scatter, backend):
    for name in re.findall(r"^!> (\w+)", (SOURCES / "updates.f90").read_text(), flags=re.MULTILINE):
        with subtests.test(name):
            call_plain(plain[f"{name}_"], 5003, *(wanted := arrays(5003)))
            getattr(k, name).using(backend=backend, scatter=scatter, threads=3)(5003, *(got := arrays(5003)))
            assert_same_bytes(got, wanted)


@pytest.mark.parametrize("name", ["real_butterfly", "rounding_of_members_to_single", "zero_minus_an_integer"])
def test_an_original_that_is_alone_in_its_file_has_those_bytes_too(project, plain, name):
    """A file gets stricter flags if any of its ops needs them, which would hide a fault of the others."""
    flags = "-O3 -march=native" if platform.machine() == "x86_64" else "-O3"
    alone = fortlane.load(project(f'SOURCES("a.f90") FFLAGS("{flags}") {entry(name)}', {"a.f90": KERNELS[name][1]}))
    call_plain(plain[f"{name}_"], 203, *(wanted := arrays(203)))
    getattr(alone, name).using(backend="original")(203, *(got := arrays(203)))
    assert_same_bytes(got, wanted)


def test_an_unoptimised_original_sums_a_constructor_as_its_op_does(project):
    name = "sums_of_constructors"
    alone = fortlane.load(project(f'SOURCES("a.f90") FFLAGS("-O0") {entry(name)}', {"a.f90": KERNELS[name][1]}))

    def run(driver, n):
        driver(n, *(given := arrays(n)))
        return given

    assert_same_as_original(alone, name, run)


def test_static_scratch_keeps_its_last_value_for_a_branch_that_a_later_call_takes():
    source = f"""subroutine staged(n, x, y, id)
      {HEAD}, large(10000), small(3)
      if (id(1) == 1) then
        do j = 1, n
          large(:3) = x(j); small = x(j)
          y(j) = sum(large(:3)*small)
        end do
      else
        y = large(2) + small(2)
      end if
    end
    """
    (op,) = plan("LOOP_OP(staged, staged, over=j)", source)
    assert re.findall(r"(\w+) \(last value kept\)", op.report()) == ["large"]


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_modelled_is_refused(name):
    note, text = KERNELS[name]
    with pytest.raises(fortlane.UnsafeKernelError, match=note.partition("refused:")[2].strip()):
        plan(entry(name), text)
