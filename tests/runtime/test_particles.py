"""Containers and their member proxies, against plain NumPy arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fortlane

SOURCE = """
module ptl
  implicit none
  type :: hit
    integer(2) :: zone
    real(4) :: at(2)
  end type
  type :: marker
    real(8) :: ph(3)
    logical :: live
    integer :: grid(2, 0:2)
    type(hit) :: hits(2), last
    character(len=3) :: name
  end type
contains
  subroutine stamp(p, by, table)
    type(marker), intent(inout) :: p
    real(8), intent(in) :: by, table(3)
    p%ph = p%ph + by*table
    p%grid(2, 0) = p%grid(1, 2) + 1
    p%hits(2)%at(1) = p%hits(1)%at(2)
    p%live = .not. p%live
  end subroutine
  subroutine legacy(p)
    type(marker), intent(inout) :: p(:)
    p%last%zone = len_trim(p%name)
  end subroutine
end module
subroutine drift(v, dt, x)
  real(8) :: x(2), v(2), dt
  x = x + v*dt
end subroutine
"""
MANIFEST = """SOURCES("ptl.f90") PARTICLES(marker, marker) PARTICLE_OP(stamp, stamp) ROUTINE(legacy, legacy)
PARTICLES(ion, (real(8) :: x(2), v(2); integer :: id)) PARTICLE_OP(drift, drift, particles=ion)
"""
LANES, COUNT = 8, 21


@pytest.fixture(scope="module")
def manifest(project):
    return project(MANIFEST, {"ptl.f90": SOURCE})


@pytest.fixture(scope="module")
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding, backend="original", vec_len=LANES)


def test_memory_is_zeroed_aligned_and_lane_fastest(k):
    p = k.marker(COUNT)
    assert (len(p), p.blocks["ph"].shape, p.blocks["grid"].shape) == (COUNT, (3, 3, LANES), (3, 2, 3, LANES))
    assert p.blocks["ph"].ctypes.data % 64 == 0
    assert p.blocks["ph"].strides[1:] == (8 * LANES, 8)
    assert not p._storage.buffer.view(np.uint8).any()
    p.blocks["ph"][1, 2, 3] = 2.5
    p.blocks["ph"] *= 2
    assert p["ph"][LANES + 3, 2] == p.to_numpy()["ph"][LANES + 3, 2] == 5


def test_members_have_fortrans_index_order(k):
    p, n = k.marker(COUNT), np.arange(COUNT)
    p["grid"][:, 0, 2], p["hits"]["at"][:, 0, 1], p["live"] = n, -n, n % 2 == 0
    k.stamp(p, 2.0, [1, 2, 3])
    assert_array_equal(p["grid"][:, 1, 0], n + 1)
    assert_array_equal(p["hits"]["at"][:, 1, 0], -n)
    assert_array_equal(p["live"], n % 2 == 1)
    assert_array_equal(p["ph"], np.tile([2, 4, 6], (COUNT, 1)))
    assert not p.blocks["ph"][-1, :, COUNT % LANES :].any()


@pytest.mark.parametrize("count", [0, 1, LANES, COUNT, 5000])
def test_conversion_goes_both_ways(k, count):
    rng, a = np.random.default_rng(1), k.marker(count).to_numpy()
    for field in (a["ph"], a["grid"], a["hits"]["at"], a["hits"]["zone"], a["last"]["at"]):
        field[...] = rng.uniform(0, 1000, field.shape)
    a["name"] = b"abc"
    p = k.marker.from_numpy(a)
    assert_array_equal(p.to_numpy(), a)
    assert_array_equal(p["grid"], a["grid"].transpose(0, 2, 1))
    assert_array_equal(k.marker.from_numpy(a[::-1]).to_numpy(), a[::-1])


def test_from_numpy_matches_fields_by_name(k):
    a = np.array([(3, [1, 2], [5, 6])], [("id", "i8"), ("v", "f4", 2), ("x", "f8", 2)])
    p = k.ion.from_numpy(a)
    k.drift(p, 2.0)
    assert (p["x"][0].tolist(), p["id"][0]) == ([7, 10], 3)
    with pytest.raises(TypeError, match="fields"):
        k.ion.from_numpy(a[["id", "v"]])
    with pytest.raises(TypeError, match="`ion` particles"):
        k.drift(k.marker(1), 1.0)
    with pytest.raises(ValueError, match="-1"):
        k.ion(-1)


def test_a_container_stands_for_an_array_of_its_type(k):
    p = k.marker(3)
    p["name"] = ["a", "abc", ""]
    k.legacy(p)
    assert np.asarray(p["last"]["zone"]).tolist() == [1, 3, 0]


rows = st.integers(-COUNT, COUNT - 1)
first_keys = st.one_of(
    rows,
    st.slices(COUNT),
    st.lists(rows, unique_by=lambda row: row % COUNT),
    st.lists(st.booleans(), min_size=COUNT, max_size=COUNT).map(np.array),
    st.just(...),
)
keys = first_keys | st.tuples(first_keys, st.integers(-3, 2) | st.slices(3) | st.just([1]) | st.none())


@settings(max_examples=300, deadline=None, database=None)
@given(key=keys)
def test_indexing_agrees_with_numpy(k, key):
    p, want = k.marker(COUNT), np.arange(3.0 * COUNT).reshape(COUNT, 3)
    p["ph"] = want
    assert_array_equal(np.asarray(p["ph"][key]), want[key], strict=True)
    p["ph"][key] = want[key] = -want[key]
    assert_array_equal(p["ph"], want)
    try:
        p["ph"][key] += 100
    except ValueError:
        assert isinstance(key, tuple) and not isinstance(key[1], int | slice)
    else:
        want[key] += 100
    assert_array_equal(p["ph"], want)


def test_an_index_array_picks_the_values_of_that_moment(k):
    p = k.ion(4)
    p["id"], p["x"][:, 0] = range(4), range(4)
    ids, places, particles = p["id"][[0, 1]], p["x"][p["id"] > 1], p[[0, 1]]
    p["id"][[0, 1]], p["id"][[2, 3]] = p["id"][[2, 3]], p["id"][[0, 1]]
    p[[0]], p[[3]] = p[[3]], p[[0]]
    assert (list(p["id"]), list(p["x"][:, 0])) == ([1, 3, 0, 2], [3, 1, 2, 0])
    assert (list(ids), list(places[:, 0]), places[1][0], list(particles["id"])) == ([0, 1], [2, 3], 3, [0, 1])
    ids[1] = 7
    assert (list(ids), list(p["id"])) == ([0, 7], [1, 7, 0, 2])


def through_iteration(p):
    for row in p["ph"]:
        row[:] = 1


WRITES = {
    "chained": lambda p: p["ph"][:, 0][:].__setitem__(slice(None), 1),
    "row": lambda p: p["ph"][4].__setitem__(0, 1),
    "particle": lambda p: p[4]["ph"].__setitem__(0, 1),
    "particles": lambda p: p[2:9].__setitem__("ph", 1),
    "picked": lambda p: p["ph"][[1, 2]][:, 0].__iadd__(1),
    "picked row": lambda p: p["ph"][[1, 2]][0].__setitem__(0, 1),
    "picked particles": lambda p: p[[1, 2]].__setitem__("ph", 1),
    "out": lambda p: np.add(p["ph"], 1, out=p["ph"]),
    "at": lambda p: np.add.at(p["ph"], ([1, 1], [0, 0]), 1),
    "fill": lambda p: p["ph"][3:].fill(1),
    "iteration": through_iteration,
    "asarray": lambda p: np.asarray(p["ph"]).__setitem__(0, 1),
    "transpose": lambda p: p["ph"].T.__setitem__(0, 1),
    "flat": lambda p: p["ph"].flat.__setitem__(0, 1),
    "reshape": lambda p: p["ph"].reshape(-1).__setitem__(0, 1),
    "ravel": lambda p: np.ravel(p["ph"]).__setitem__(0, 1),
    "copyto": lambda p: np.copyto(p["ph"], 1),
    "put": lambda p: np.put(p["ph"], 0, 1),
    "clip": lambda p: np.clip(p["ph"], 1, 2, out=p["ph"]),
    "attribute": lambda p: setattr(p["ph"], "real", 1),
    "member as attribute": lambda p: setattr(p, "ph", 1),
    "random": lambda p: np.random.default_rng().random(out=p["ph"]),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_arrives_or_raises(k, write):
    p = k.marker(COUNT)
    try:
        write(p)
    except (TypeError, ValueError, AttributeError):
        assert not p.blocks["ph"].any()
    else:
        assert p.blocks["ph"].any()


def test_a_wrong_member_or_value_is_refused(k):
    p = k.ion(3)
    with pytest.raises(KeyError, match="Did you mean `id`"):
        p["ids"]
    p["id"][:] = np.floor([0.5, 1.5, 2.5])
    assert list(p["id"]) == [0, 1, 2]
    with pytest.raises(TypeError, match="`id`"):
        p["id"][:] = 0.5
    with pytest.raises(ValueError, match="`x`"):
        p["x"] = np.ones(3)
    with pytest.raises(IndexError):
        p["x"][3]
    with pytest.raises(ValueError, match="takes 3 particles"):
        p.fill([1, 2, 3])


def test_a_large_container_takes_little_more_than_its_own_size(manifest, python):
    script = f"""
        import re, sys, fortlane
        k = fortlane.load(sys.argv[1], backend="original", vec_len={LANES})
        used = lambda key: 1024 * int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
        before, p = used("VmRSS"), k.ion(10_000_000)
        p["x"][:], p["v"][:, 1], p["id"] = 1, 2, 3
        p["v"][:, 1] *= 2
        k.drift(p, 0.5)
        print((used("VmHWM") - before) / (36 * len(p)), p["x"][-1, 1])
    """
    ratio, x = map(float, python(script, manifest).split())
    assert x == 3
    assert 0.8 < ratio < 1.1
