"""Containers from a dictionary of columns or a data frame."""

import numpy as np
import pytest

from helpers import needs_quad_dtype


class Frame:
    """As in pandas and Polars: it is no Mapping, and holds strings and lists as objects."""

    def __init__(self, **columns):
        self._columns = columns

    @property
    def columns(self):
        return list(self._columns)

    def __getitem__(self, name):
        return np.fromiter(self._columns[name], object)


@needs_quad_dtype
def test_columns_fill_their_members_and_the_rest_is_zero(k):
    ph, zones = np.arange(6.0).reshape(2, 3), [[1, 2], [3, 4]]
    columns = {"ID": [5, 6], "ph": ph, "live": True, "hits": {"zone": zones}, "grid[1, 2]": [7, 8], "name": "ab"}
    expected = k.marker(2)
    expected["id"], expected["ph"], expected["live"], expected["name"] = [5, 6], ph, True, "ab"
    expected["hits"]["zone"], expected["grid"][:, 1, 2] = zones, [7, 8]
    grown = k.marker(0)
    grown.append(columns)
    frame = Frame(
        **{"id": [5, 6], "ph": ph.tolist(), "live": [True] * 2, "hits.zone": zones, "grid[1,2]": [7, 8]},
        name=["ab"] * 2,
    )
    by_members = {name: expected[name] for name in expected.keys()}  # noqa: SIM118
    for made in (k.marker(columns), k.marker.from_numpy(columns), grown, k.marker(frame), k.marker(by_members)):
        assert made.to_numpy().tobytes() == expected.to_numpy().tobytes()
    grown.append({"id": [], "ph": []})
    assert len(grown) == 2


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ({"idd": [1]}, ValueError, "`idd`, which is no member of `ion`. Did you mean `id`"),
        ({"id": [1, 2], "w": [1.0]}, ValueError, "`id` has 2, `w` has 1"),
        ({"id": [1, 2, 3], "x": [1.0, 2.0, 3.0]}, ValueError, r"shape \(count, 3\), not \(3,\)"),
        ({"x[3]": [1.0]}, ValueError, "counted from 0"),
        ({"x[0]": [1.0], "x": 0}, ValueError, "gives `x` twice"),
        ({"w": 1.0}, ValueError, "the number of particles is not known"),
        ({"w": np.ma.masked_equal([1.0, 2.0], 2)}, ValueError, "masked"),
        ({"id": [2**62 + 1, 1.0]}, ValueError, "mixes types"),
        (Frame(id=["a", float("nan")]), ValueError, "missing values"),
        (type("Twice", (Frame,), {"columns": ["w", "w"]})(w=[1.0]), ValueError, "2 columns named `w`"),
        ({"w": [1.0], "id": [0.5]}, TypeError, "`id`"),
        ({"id": [2**40]}, (ValueError, OverflowError), "`id`"),
    ],
)
def test_bad_columns_change_nothing(k, columns, error, message):
    p = k.ion(3)
    with pytest.raises(error, match=message):
        p.append(columns)
    assert len(p) == 3
