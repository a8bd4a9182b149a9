import numpy as np
import pytest

from fortlane_apps.common import ConvergenceError, InputError, conjugate_gradients, global_sum, world
from fortlane_apps.common.console import Check, demo_parser, run_demo

RNG = np.random.default_rng(0)
ROOT = RNG.normal(size=(30, 30)) * np.geomspace(1, 100, 30)
MATRIX, B = ROOT.T @ ROOT + np.diag(np.geomspace(30, 3e5, 30)), RNG.normal(size=30)


def test_conjugate_gradients_solve_and_a_preconditioner_shortens_them():
    plain, many = conjugate_gradients(MATRIX.dot, B)
    jacobi, few = conjugate_gradients(MATRIX.dot, B, precondition=lambda r: r / MATRIX.diagonal())
    np.testing.assert_allclose([plain, jacobi], [np.linalg.solve(MATRIX, B)] * 2, atol=1e-10)
    assert few < many / 2


def test_an_operator_may_return_another_layout():
    b = np.asfortranarray(B.reshape(5, 6))
    x, _ = conjugate_gradients(lambda p: (MATRIX @ p.ravel()).reshape(5, 6), b)
    np.testing.assert_allclose(MATRIX @ x.ravel(), B, atol=1e-8)


def test_a_right_guess_or_a_zero_source_takes_no_iteration():
    assert conjugate_gradients(MATRIX.dot, B, guess=np.linalg.solve(MATRIX, B))[1] == 0
    x, iterations = conjugate_gradients(MATRIX.dot, 0 * B, guess=B)
    assert iterations == 0 and not x.any()


@pytest.mark.parametrize(
    ("matrix", "b", "cause"),
    [
        (MATRIX, B, "in 3 iterations"),
        (-MATRIX, B, "not positive definite"),
        (MATRIX, B * np.nan, "not finite"),
        (MATRIX, B * 1e-170, "Scale it up"),
        (MATRIX, np.float32(B * 1e-25), "Scale it up"),
    ],
)
def test_a_solve_that_fails_raises(matrix, b, cause):
    with pytest.raises(ConvergenceError, match=cause):
        conjugate_gradients(matrix.dot, b, limit=3)


def test_there_is_no_communicator_without_a_launcher():
    assert world() is None
    assert global_sum(3.0, world()) == 3.0


def test_a_demo_exits_with_0_or_1_by_its_checks_and_2_for_bad_input(capsys, tmp_path):
    def status(body, picture="a.png"):
        return run_demo(demo_parser("trial", None), ["--picture", str(tmp_path / picture)], body)

    def refuse(demo):
        raise InputError("mesh.vtk", 3, "no tetrahedra.", "Mesh the volume.")

    assert status(lambda demo: demo.report([Check.near("mass", 1.01, 1, 0.02), Check.over("order", 2, 1.8)])) == 0
    assert status(lambda demo: demo.report([Check.under("error", np.nan, 1)])) == 1
    assert "FAILS" in capsys.readouterr().out
    assert status(refuse) == status(refuse, "missing/a.png") == 2
    errors = capsys.readouterr().err
    assert "mesh.vtk:3: no tetrahedra." in errors and "cannot be written" in errors
