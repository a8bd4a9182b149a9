"""The device code: it assembles, keeps the original's bits, and refuses by line what it cannot run."""

import re
import subprocess
from itertools import groupby

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fortlane
from device.support import line_of, markers, original, ptxas
from helpers import assert_same_bytes


def ptx_of(k, kernel):
    text = (k._library.find_image(90) / "device.ptx").read_text()
    return re.search(rf"\.entry fl_op_{kernel}\(.*?^}}", text, re.DOTALL | re.MULTILINE)[0]


def numbers(n):
    rng = np.random.default_rng(n)
    x, y, a, b = rng.uniform(-4, 4, (4, n))
    x[:4] = 0.5, -2.5, 0.49999999999999994, 2 * y[3]
    return x, y, rng.integers(-7, 8, n).astype(np.int32), a + 1j * b


def test_ptxas_assembles_it(k, tmp_path):
    ptx = k._library.find_image(90) / "device.ptx"
    subprocess.run([ptxas(), "-arch=sm_90", "-O0", "-o", tmp_path / "out.cubin", ptx], check=True)
    assert (tmp_path / "out.cubin").stat().st_size > 0


def test_exact_code_fuses_nothing(k):
    code = ptx_of(k, r"axpy_\w+_run")
    assert "mul.rn.f64" in code and "add.rn.f64" in code and "fma" not in code


def test_atomics_are_native_and_tables_use_the_read_only_cache(k):
    assert "atom.global.add.f64" in (code := ptx_of(k, r"deposit_\d+_1_run")) and ".cas." not in code
    assert "atom.shared.add" in ptx_of(k, r"pinned_\w+_shared")
    assert "ld.global.nc" in ptx_of(k, r"orbit_\d+_1_run")


def test_a_block_sums_between_two_barriers(k):
    steps = re.findall(r"st\.shared|barrier\.sync|atom\.shared|ld\.shared", ptx_of(k, r"pinned_\w+_shared"))
    assert [step for step, _ in groupby(steps)] == [
        "st.shared",
        "barrier.sync",
        "atom.shared",
        "barrier.sync",
        "ld.shared",
    ]


def test_arithmetic_has_the_original_bits(k, counts):
    def run(driver):
        r, c = np.zeros((24, 500), order="F"), np.zeros((7, 500), complex, order="F")
        driver(500, *numbers(500), r, c)
        return r, c

    for got, wanted in zip(run(k.exact), run(original(k.exact)), strict=True):
        assert [row for row in range(len(got)) if got[row].tobytes() != wanted[row].tobytes()] == []
    assert counts["run"] == 1


def edge_cases(kind, n):
    """Return complex numbers of all sizes and of like sizes, and each pair of special parts."""
    rng, model = np.random.default_rng(n), np.finfo(kind)
    sizes = [
        0,
        model.smallest_subnormal,
        model.tiny,
        0.5,
        1,
        2**31 - 0.5,
        2**31,
        2**63,
        model.max / 3,
        3e38,
        model.max,
        np.inf,
    ]
    special = np.array([*sizes, *np.negative(sizes), np.nan], model.dtype)
    powers = rng.integers(model.minexp - model.nmant, model.maxexp - 1, (2, n))
    powers[1, ::2] = powers[0, ::2]
    parts = np.ldexp(rng.uniform(-2, 2, (2, n)), powers).astype(model.dtype)
    pairs = np.concatenate([parts, np.reshape(np.meshgrid(special, special), (2, -1))], axis=1)
    return pairs.T.copy().view(kind).ravel()


def test_conversions_and_complex_roots_have_the_hosts_bits_for_any_argument(k, counts):
    z, w = edge_cases(np.complex128, 4000), edge_cases(np.complex64, 4000)

    def run(driver):
        results = [np.zeros((rows, len(z)), of, "F") for rows, of in ((10, np.int64), (2, z.dtype), (2, w.dtype))]
        driver(len(z), z, w, *results)
        parts = (result.T.view(result.real.dtype) for result in results[1:])
        return results[0], *(np.where(np.isnan(part), np.nan, part) for part in parts)

    assert_same_bytes(run(k.extremes), run(original(k.extremes)))
    assert counts["run"] == 1


def test_constants_and_what_lanes_leave_to_fortran_have_the_original_bits(k, counts):
    def run(driver):
        results = np.zeros((8, 300), np.int32, "F"), np.zeros((6, 300), complex, "F")
        driver(300, *numbers(300)[2:], *results)
        return results

    assert_same_bytes(run(k.rarities), run(original(k.rarities)))
    assert counts["run"] == 1


@pytest.mark.parametrize("scatter", ["atomic", "group"])
def test_a_single_precision_sum_keeps_subnormals(k, scatter):
    least, cell = np.finfo(np.float32).smallest_subnormal, np.arange(1, 61, dtype=np.int32) % 3 + 1
    rho = np.float32([0, 5 * least, 1])
    total = k.trickle.using(scatter=scatter)(60, cell, np.where(cell == 1, 0, least).astype(np.float32), rho, 0.0)
    assert (rho.tolist(), total) == ([0, 25 * least, 1], 40 * least)


def test_library_functions_agree_with_the_original(k):
    def run(driver):
        r, c = np.zeros((12, 200), order="F"), np.zeros((8, 200), complex, order="F")
        x, y, _, z = numbers(200)
        driver(200, x, y, z, r, c)
        return r, c

    (reals, complexes), wanted = run(k.library), run(original(k.library))
    assert_allclose(reals[:-1], wanted[0][:-1], rtol=1e-14, atol=1e-15)
    assert_allclose(reals[-1], wanted[0][-1], rtol=2.4e-7)  # libdevice promises 2 ulp for a single-precision cosine
    assert_allclose(complexes, wanted[1], rtol=1e-14)


@pytest.mark.parametrize(("nx", "ny"), [(0, 3), (1, 1), (7, 5), (40, 23)])
def test_a_nest_gives_the_serial_values_and_indices(k, nx, ny):
    def run(driver):
        u, v = (np.asfortranarray(np.random.default_rng(nx).normal(size=(nx + 2, ny + 2))) for _ in range(2))
        return tuple(driver(nx, ny, 3, u, v, -1, -1)), u, v

    assert_same_bytes(run(k.relax), run(original(k.relax)))


def test_a_nest_has_a_thread_for_each_element(k):
    image = k._dispatcher.gpu.session.image
    assert [image.loops[number].width for number in image.entries["relax"].loops] == [None, None]


@pytest.mark.parametrize("n", [1, 2, 1000])
def test_reductions_and_last_values(k, n):
    x = np.random.default_rng(n).integers(-5, 100, n).astype(float)
    start = 0.5, 50.0, 3, True, False, -1.0
    assert k.survey(n, x, *start) == original(k.survey)(n, x, *start)


def test_appends_keep_the_serial_order_when_the_log_overflows(k, counts):
    def run(driver, most):
        copies, found = np.random.default_rng(most).integers(0, most, 200).astype(np.int32), np.zeros(9000, np.int32)
        return driver(200, len(found), copies, 2, found), found

    for most in (1, 2, 40):
        assert_same_bytes(run(k.leavers, most), run(original(k.leavers), most))
    assert counts["replay"] == 2 and counts["run"] > 3


def test_automatic_arrays_and_module_scratch_get_room_for_each_thread(k):
    def run(driver, m):
        x = np.asfortranarray(np.random.default_rng(m).normal(size=(m, 50)))
        driver(50, m, x)
        return x, k.modules.plasma.work.copy()

    for m in (3, 900):
        assert_same_bytes(run(k.smooth, m), run(original(k.smooth), m))


def test_random_streams_are_those_of_the_cpu(k):
    def run(driver):
        k.random_state, p = (2**40 + 5, 9), markers(k, 150)
        driver(p)
        driver(p)
        return p.to_numpy(), k.random_state

    assert_same_bytes(run(k.jiggle), run(original(k.jiggle)))


def test_a_stop_raises_with_its_line_and_text(k):
    x = np.zeros(40)
    x[17] = 200
    with pytest.raises(fortlane.FortranError) as caught:
        k.checked(40, x)
    assert f"{line_of('error stop')} ERROR STOP lost {{particle}}" in str(caught.value)
    assert "too {fast}: ... ..." in str(caught.value)
    assert x[17] == 201
    with pytest.raises(fortlane.FortranError, match=f"{line_of('stop 7')} STOP 7"):
        k.checked(1, np.array([-5.0]))
    k.checked(40, x := np.zeros(40))
    assert_array_equal(x, 1)


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("quadruple", "real(x(j), 16)", r"real\(16\)"),
        ("spaced", "spacing(x(j))", "`spacing`"),
        ("ragged", "rows(j)%values", "`values`"),
    ],
)
def test_what_a_gpu_cannot_run_is_refused_by_line(k, name, line, cause):
    with pytest.raises(fortlane.BackendError, match=f"{line_of(line)} a GPU cannot run .*{cause}"):
        getattr(k, name).using(backend="cuda")


def test_a_refused_op_changes_nothing_and_still_runs_on_the_cpu(k):
    with pytest.raises(fortlane.BackendError):
        k.quadruple(3, x := np.full(3, 6.0))
    assert_array_equal(x, 6)
    k.quadruple.using(backend="threads")(3, x)
    assert_array_equal(x, 2)


def test_an_array_of_unknown_size_is_refused_unless_python_passed_it(k):
    k.scale_all(5, x := np.ones(9))
    assert x.tolist() == [2] * 5 + [1] * 4
    with pytest.raises(fortlane.BackendError, match="assumed-size array `x`"):
        k.scale_own()


def test_verify_accepts_the_device(k):
    assert fortlane.verify(k.orbit, markers(k, 30), k.modules.plasma.mesh).ok
