"""MAP_OP on the device."""

import numpy as np
import pytest

from device.support import original
from helpers import assert_same_bytes

GRID = np.arange(60.0).reshape(3, 4, 5)
OPERANDS = {
    "alike": (GRID, GRID + 1),
    "a number": (GRID, 2.5),
    "broadcast": (GRID[:, :1], GRID[0, :, :1]),
    "strided and reversed": (GRID[:, ::2], GRID[::-1, 1::2]),
    "transposed": (GRID.T, np.ascontiguousarray(GRID.T)),
    "converted": ([1, 2, 3], np.float32([4, 5, 6])),
}


@pytest.mark.parametrize("name", OPERANDS)
def test_operands_broadcast(k, counts, name):
    a, b = OPERANDS[name]
    assert_same_bytes(np.ascontiguousarray(k.blend(a, b)), np.ascontiguousarray(np.asarray(a) + 0.5 * np.float64(b)))
    assert counts["run"] == 1


@pytest.mark.parametrize("most", [8.5, 9.5])
def test_a_shared_table_several_results_and_output(k, counts, capsys, most):
    def run(driver):
        results = driver(np.linspace(0, most, 50), np.arange(50) % 3 == 0, np.arange(10.0) ** 2)
        return tuple(results), capsys.readouterr().out

    (got, printed), wanted = run(k.sample), run(original(k.sample))
    assert_same_bytes(got, wanted[0])
    assert printed == wanted[1] and bool(printed) == (most > 9) and counts["trial"] == 1


def test_results_are_current_in_a_resident_block(k):
    x, y = np.zeros(100), np.ones(100)
    with k.resident():
        for _ in range(3):
            k.scale_all(100, y)
            x = k.blend(x, y)
            k.blend(x, 2.0, out=x)
        assert x[0] == 0.5 * (2 + 4 + 8) + 3
