"""The comparison that other tests rely on sees every difference in the bytes, and nothing else."""

import numpy as np
import pytest

from helpers import byte_difference

PADDED = np.dtype([("flag", "i1"), ("x", "f8")], align=True)


@pytest.mark.parametrize(
    ("got", "wanted"),
    [
        (np.array([1, 0.0]), np.array([1, -0.0])),
        (complex(1, 0.0), complex(1, -0.0)),
        (complex(np.nan, 1), complex(np.nan, 2)),
        (np.longdouble(1), np.nextafter(np.longdouble(1), 2)),
        (np.nan, 1.0),
        (np.ones(2, "f4"), np.ones(2)),
        (np.ones(1), np.ones(2)),
        (np.array([(1, 0.0)], PADDED), np.array([(1, -0.0)], PADDED)),
        ({"a": (1, [0.0])}, {"a": (1, [-0.0])}),
        ({"a": 1, "b": 2}, {"a": 1}),
        ((1, 2), (1,)),
    ],
)
def test_a_difference_is_seen(got, wanted):
    assert byte_difference(got, wanted)
    assert byte_difference(wanted, wanted) is None


def test_payloads_of_nans_and_padding_are_ignored():
    assert byte_difference(np.array([-1], np.int64).view(float), np.array([np.nan])) is None
    dirty, clean = np.full(16, 255, np.uint8).view(PADDED), np.zeros(1, PADDED)
    dirty["flag"], dirty["x"] = 0, 0
    assert byte_difference(dirty, clean) is None
