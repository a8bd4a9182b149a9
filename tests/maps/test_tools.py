"""A MAP_OP with the rest of fortlane, and with other libraries."""

import inspect
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray

import fortlane
from device.host import HostDevice
from fortlane.build.toolchain import run
from fortlane.cli.main import main
from fortlane.runtime.gpu import devices
from helpers import assert_same_bytes

X = np.linspace(0, 8, 3000)
SOURCE = """
module small
  implicit none
  real(8) :: offset = 1
contains
  real(8) function ramp(x, slope)
    real(8), intent(in) :: x, slope
    ramp = offset
    if (x > 1) ramp = offset + slope*x
  end function
  subroutine running(x, total)
    real(8), intent(in) :: x
    real(8), intent(out) :: total
    real(8), save :: so_far = 0
    so_far = so_far/2 + x
    total = so_far
  end subroutine
end module
"""
PROGRAM = """
program main
  use kernels_drivers
  implicit none
  real(8) :: y(3)
  call kernels_ramp([1d0, 2d0, 3d0], [10d0], y)
  print *, y
  call kernels_running([2d0], y)
  print *, y
  call kernels_ramp([1d0, 2d0], [10d0], y)
end program
"""
C_PROGRAM = """
#include <stdio.h>
#include "kernels_drivers.h"
int main(void) {
  double x[] = {1, 2, 3}, slope = 10, y[3];
  return kernels_ramp(x, 3, &slope, 1, y, 3) || printf("%g %g %g", y[0], y[1], y[2]) < 0;
}
"""


def ramp(x, slope):
    return np.where(x > 1, 1 + slope * x, 1)


@pytest.fixture(scope="module")
def small(project):
    manifest = 'SOURCES("small.f90")\nMAP_OP(ramp, ramp)\nMAP_OP(running, running)\n'
    return project(manifest, {"small.f90": SOURCE, "main.f90": PROGRAM, "main.c": C_PROGRAM})


def test_check_says_which_loops_are_parallel(small, capsys):
    assert main(["check", str(small)]) == 0
    printed = capsys.readouterr().out
    assert "MAP_OP ramp(x, slope, *, out=None) -> result" in printed
    assert "MAP_OP(ramp, ramp)\n  parallel loop at kernels.h:2" in printed
    assert (
        "MAP_OP(running, running)\n  serial loop, since it is not proved safe:\n    small.f90:15: `so_far`" in printed
    )
    assert "fl_" not in printed


def test_check_shows_the_promise_that_makes_a_loop_parallel(project, capsys):
    source = "subroutine mark(n, seen)\n  integer :: n, seen(*)\n  seen(n) = 2*seen(n) + 1\nend\n"
    main(["check", str(project('SOURCES("a.f90") MAP_OP(mark, mark)', {"a.f90": source}))])
    promised = "MAP_OP(mark, mark, independent=(seen))"
    assert promised in capsys.readouterr().out
    main(["check", str(project(f'SOURCES("a.f90") {promised}', {"a.f90": source}))])
    assert "per-iteration seen (promised)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("entry", "error", "text"),
    [
        ("MAP_OP(ramp, ramp, private=(nothing))", fortlane.ManifestError, "names nothing that the loop of `ramp` uses"),
        ("MAP_OP(ramp, ramp, over=i)", fortlane.ManifestError, "`over` is not an option of MAP_OP"),
        ("MAP_OP(go, main)", fortlane.ManifestError, "`main` is a main program"),
        ("MAP_OP(drift, drift, random=(random_number))", fortlane.UnsafeKernelError, "`walked`"),
    ],
)
def test_entries_that_cannot_load(project, entry, error, text):
    more = (
        "real function drift()\n  save walked\n  call random_number(u)\n  walked = walked/2 + u\n  drift = walked\nend"
    )
    files = {"a.f90": f"{SOURCE}{more}\nprogram main\nend\n"}
    with pytest.raises(error, match=text):
        fortlane.load(project(f'SOURCES("a.f90") {entry}', files))


def test_the_signature_and_the_help(k):
    assert str(inspect.signature(k.roots)) == "(b, c, tries, *, out=None)"
    assert "real(8), intent(in) :: b" in k.roots.__doc__
    assert repr(k.clip.using(threads=1)).startswith("<driver clip(x, limit=None, *, out=None): points::clip")


def test_profile_counts_calls_and_exits_under_the_driver(k):
    with k.profile() as times:
        k.blend.using(backend="lanes")(X, 1, 1)
        k.warned.using(backend="lanes")(np.append(X, -1))
    assert (times["blend"].calls, times["blend"].backend) == (1, "lanes on 3 threads")
    assert "side exit" in str(times)


def test_verify(k):
    out, counts = np.zeros(3000), np.zeros(9, np.int32)
    for driver, arguments, keywords in [
        (k.blend, (X[:, None], [1, 2], 3), {}),
        (k.blend, (X, 1, 3), {"out": out}),
        (k.roots, (X, 4, [0]), {"out": (None, out, None, None)}),
        (k.bin, (X, counts), {}),
    ]:
        report = fortlane.verify(driver.using(backend="lanes"), *arguments, **keywords)
        assert report.ok, report
        assert "lanes" in str(report)
    assert not out.any()
    assert not counts.any()


def test_verify_finds_a_false_promise(project):
    source = "subroutine mark(n, m, seen)\n  integer :: n, m, seen(3)\n  seen(n) = mod(3*seen(n) + m, 9973)\nend\n"
    k = fortlane.load(project('SOURCES("a.f90") MAP_OP(mark, mark, independent=(seen))', {"a.f90": source}))
    assert not fortlane.verify(k.mark, np.arange(3000) % 3 + 1, np.arange(3000), np.zeros(3, np.int32)).ok


def test_submitted_calls_keep_their_order(k):
    x, y = np.tile(X, 100), np.empty(300_000)
    wanted = k.hidden(k.blend(k.hidden(x)[::-1], 1, 1))
    k.hidden.submit(x, out=y)
    k.blend.submit(y[::-1], 1, 1, out=x)
    done = k.hidden.submit(x)
    assert_same_bytes((k.hidden(x), done.result()), (wanted, wanted))
    with pytest.raises(ValueError, match="do not broadcast"):
        k.blend.submit(x, [1, 2], 1).result()


def test_xarray(k):
    x, y = xarray.DataArray(X.reshape(30, 100), dims=("lat", "lon")), xarray.DataArray(X[:7], dims="depth")
    got = xarray.apply_ufunc(k.blend, x.T, y, 2)
    assert got.dims == ("lon", "lat", "depth")
    assert_same_bytes(got.values, k.blend(x.values.T[..., None], X[:7], 2))
    lazy = xarray.apply_ufunc(k.blend, x.T.chunk(lat=7), y, 2, dask="parallelized", output_dtypes=[float])
    assert_same_bytes(lazy.values, got.values)
    _, high, *_ = xarray.apply_ufunc(k.roots, x, 0, 0, output_core_dims=[()] * 4)
    assert high.dims == x.dims
    y = xarray.DataArray(X.copy())
    assert_same_bytes(k.hidden(y[::-1], out=y.values), -3 * X[::-1])


@pytest.mark.parametrize("binding", ["cffi", "f2py"])
def test_both_bindings_from_a_bundle(small, binding):
    bundle = small.with_name("bundle")
    assert bundle.exists() or main(["build", str(small), "--out", str(bundle)]) == 0
    k = fortlane.load(bundle, binding=binding, backend="lanes")
    assert_same_bytes((k.ramp(X, 2), k.ramp(X[:, None], [1, 2])), (ramp(X, 2), ramp(X[:, None], [1, 2])))
    assert k.running([2, 2, 2]).tolist() == [2, 3, 3.5]


def test_on_a_device(small, monkeypatch):
    monkeypatch.setattr(devices, "open_device", HostDevice)
    k, x = fortlane.load(small, backend="cuda"), X.copy()
    counts = k._dispatcher.gpu.session.device.counts
    for arguments in [(x, 2), (x[::-3, None], np.array([1, 2])), (x.reshape(30, 100).T, x[:30])]:
        before = counts["run"]
        assert_same_bytes(k.ramp(*arguments), ramp(*arguments))
        assert counts["run"] > before
    middle, last = np.empty(3000), np.empty((100, 30))
    with k.resident():
        k.ramp(x, 2, out=middle)
        downloads = counts["downloads"]
        k.ramp(middle, 3, out=x)
        assert counts["downloads"] == downloads
        assert_same_bytes(k.ramp(x, 1), ramp(ramp(ramp(X, 2), 3), 1))
        assert_same_bytes(k.ramp(middle[::2], 1), ramp(ramp(X, 2)[::2], 1))
        assert_same_bytes(k.ramp(middle.reshape(100, 30), 1, out=last), ramp(ramp(X, 2), 1).reshape(100, 30))
        assert k.running(x[:2]).tolist() == [1, 1.5]
        k.ramp(x, 0, out=x)
        k.ramp(X, 2, out=middle)
        k.ramp(X, 3, out=middle)
    assert_same_bytes((middle, x), (ramp(X, 3), np.ones(3000)))


@pytest.fixture(scope="module")
def generated(small):
    assert main(["generate", str(small), "--out", str(small.with_name("generated"))]) == 0
    return small.parent


def test_programs_without_python(generated):
    (generated / "Makefile").write_text(Path(__file__).parents[1].joinpath("migration/Makefile").read_text())
    done = run("make", "main", "main_c", cwd=generated)
    assert done.returncode == 0, done.stdout
    assert run(generated / "main_c").stdout == "1 21 31"
    done = subprocess.run([generated / "main"], capture_output=True, text=True, check=False)
    assert list(map(float, done.stdout.split())) == [1, 21, 31, 2, 3, 3.5]
    assert "the sizes of the arrays differ" in done.stderr


def test_the_stub_takes_arrays(generated):
    stub = (generated / "generated/kernels.pyi").read_text()
    compile(stub, "kernels.pyi", "exec")
    assert "x: numpy.typing.ArrayLike, slope: numpy.typing.ArrayLike, *, out: typing.Any = ...) -> numpy" in stub
