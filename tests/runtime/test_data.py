"""Module data, COMMON blocks, derived types, and the life of their memory."""

import copy
import gc
from pathlib import Path

import numpy as np
import pytest

import fortlane

SOURCE = (Path(__file__).parent / "sources" / "store.f90").read_text()
NAMES = "lower drop trues shift weight heaviest filled diagonal link advance size_of total make make_secret second"
NAMES += " attach"


@pytest.fixture(scope="module")
def manifest(project):
    return project('SOURCES("store.f90")' + "".join(f"ROUTINE({n}, {n})" for n in NAMES.split()), {"store.f90": SOURCE})


@pytest.fixture
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding)


def test_each_load_has_its_own_state(k, manifest, binding):
    other = fortlane.load(manifest, binding=binding)
    k.modules.store.forgotten, k.common.cut.n = 5, 6
    assert (other.modules.store.forgotten, other.common.cut.n) == (0, 0)
    with pytest.raises(TypeError, match="another load"):
        other.weight(k.filled(1))


def test_constants_are_read_only(k):
    store = k.modules.store
    assert (store.table.tolist(), store.title, store.guarded) == ([[1, 3], [2, 4]], "store", 3)
    assert (store.corner.tag, store.corner.x[1]) == ("top", 9)
    for owner, name in ((store, "title"), (store, "guarded"), (store.corner, "id")):
        with pytest.raises(AttributeError, match="cannot be assigned"):
            setattr(owner, name, 1)
    with pytest.raises(ValueError, match="read-only"):
        store.table[0, 0] = 1


def test_a_wrong_assignment_changes_nothing(k):
    store = k.modules.store
    with pytest.raises(AttributeError, match="Did you mean `forgotten`"):
        store.forgoten = 1
    with pytest.raises(TypeError, match="`forgotten`"):
        store.forgotten = 1.5
    with pytest.raises(ValueError, match="`fixed`"):
        store.fixed = [1, 2]
    store.line = [1, 2]
    with pytest.raises(ValueError, match="`line`"):
        store.line = [[1, 2]]
    assert (store.forgotten, store.fixed[0], store.line.tolist()) == (0, 1, [1, 2])
    with pytest.raises(fortlane.UnsupportedError, match="`huge_count`"):
        store.huge_count  # noqa: B018


def test_the_same_shape_keeps_memory_and_bounds(k):
    store = k.modules.store
    view = fortlane.allocate(store, "rho", (0, 2), (-1, 0))
    assert (view.tolist(), k.lower().tolist()) == ([[0, 0]] * 3, [0, -1])
    store.rho = np.ones((3, 2))
    store.rho *= 2
    assert (view.sum(), k.lower().tolist()) == (12, [0, -1])
    store.rho = store.rho[:2]
    assert (store.rho.sum(), view.sum(), k.lower().tolist()) == (8, 12, [1, 1])
    with pytest.raises(ValueError, match="rank 2"):
        fortlane.allocate(store, "rho", 3)


def test_allocatable_scalars_and_strings(k):
    store = k.modules.store
    assert store.single is store.text is None
    store.single, store.text = 3, "abc"
    store.text += "def"
    assert (store.single, store.text) == (3, "abcdef")
    store.text = ""
    assert store.text == ""
    store.line = []
    assert store.line.shape == (0,)


@pytest.mark.parametrize("how", [1, 2, 3, 4])
def test_a_view_outlives_its_allocation(k, how):
    store = k.modules.store
    store.rho = np.full((3000, 2000), 5.0)  # large enough to be unmapped when it is freed
    column = store.rho[:, -1]
    k.drop(how)
    column += 1
    assert column.sum() == 18000
    assert store.rho is None or store.rho.shape == (1, 1)


def test_memory_goes_with_its_last_view(k):
    store = k.modules.store
    store.rho = np.ones((3000, 2000))
    view = store.rho
    address, is_mapped = view.ctypes.data + 4096, k._library.glue.fortlane_is_mapped
    k.drop(1)
    assert is_mapped(address)
    del view
    assert not is_mapped(address)


def test_a_pointer_shows_its_strides_and_never_frees_a_foreign_target(k):
    store = k.modules.store
    k.drop(7)
    assert store.window.tolist() == [6, 4, 2]
    store.window = [0, 0, 0]
    store.window = [1.0]
    store.window = None
    assert (store.window, store.fixed.tolist()) == (None, [1, 0, 3, 0, 5, 0])


def test_logicals_ignore_what_a_fresh_allocation_held(k):
    k.drop(8)
    k.modules.store.mask[:] = np.arange(64) < 3
    assert k.trues() == 3


def test_equivalence_and_common_share_memory(k):
    k.modules.store.half[:] = 8
    assert k.modules.store.whole.tolist() == [0, 0, 8, 8]
    k.second()
    assert (k.common.cut.a.tolist(), k.common.cut.c) == ([0, 3], 3)


def test_objects_start_with_defaults_and_end_with_their_last_reference(k):
    point = k.types.point(id=3)
    assert (point.id, point.x.tolist(), point.seen, point.tag) == (3, [1, 2], False, "new")
    assert repr(point) == "<type(point): id=3, x[2], seen=False, tag='new'>"
    bag = k.types.bag(items=[1, 2], label="flour", origin=point)
    before, items = k.modules.store.forgotten, bag.items
    assert (bag.origin.id, bag.label, bag.next) == (3, "flour", None)
    del bag
    gc.collect()
    assert (k.modules.store.forgotten, items.tolist()) == (before, [1, 2])
    del items
    assert k.modules.store.forgotten == before + 1


def test_assigning_an_object_copies_it_deeply(k):
    store, bag = k.modules.store, k.filled(3)
    store.bags = [bag, k.filled(5), bag]
    twin = copy.copy(bag)
    bag.items[:] = 100
    store.bags[0] = store.bags[0]
    assert [k.weight(each) for each in (*store.bags, twin)] == [6, 10, 6, 6]
    assert (len(store.bags), k.heaviest(store.bags), k.heaviest(store.bags[::-2])) == (3, 2, 1)
    with pytest.raises(TypeError, match="allocatable or pointer"):
        np.asarray(store.bags)


def test_an_element_of_a_deallocated_array_is_harmless(k):
    store = k.modules.store
    store.bags, store.points = [k.filled(3_000_000)], [k.types.point(id=2)]
    bag, point = store.bags[0], store.points[0]
    k.drop(5)
    k.drop(6)
    assert (bag.items, point.id) == (None, 2)
    with pytest.raises(ValueError, match="deallocated"):
        k.weight(bag)
    with pytest.raises(ValueError, match="deallocated"):
        bag.items = [1]


def test_plain_arrays_are_structured_arrays(k):
    points = k.diagonal(3)
    a = np.array(points)
    assert (a["id"].tolist(), a["x"].shape) == ([3, 3, 3], (3, 2))
    k.shift(3, a)
    k.shift(2, a[::2])
    assert a["x"][:, 0].tolist() == [11, 6, 11]
    k.modules.store.points = a
    k.modules.store.points[1:] = a[:2]
    k.shift(3, k.modules.store.points)
    assert [point.x[0] for point in k.modules.store.points] == [16, 16, 11]
    with pytest.raises(AttributeError, match=r'x\["id"\]'):
        k.modules.store.points.id = 7
    with pytest.raises(ValueError, match="`p`"):
        k.shift(4, a)
    with pytest.raises(TypeError, match="`p`"):
        k.shift(1, [k.types.point()])
    with pytest.raises(TypeError, match=r"`b`.*type\(bag\), not type\(point\)"):
        k.weight(k.types.point())


def test_pointers_to_objects(k):
    a, b = k.filled(1), k.filled(2)
    k.link(a, b)
    assert k.weight(a.next) == k.weight(k.advance(a)) == 4
    assert k.advance(b) is None


def test_an_argument_that_fortran_points_to_stays_alive(k):
    k.attach(np.full(6_000_000, 2.0))
    a = k.filled(1)
    k.link(a, k.filled(6_000_000))
    gc.collect()
    assert (k.modules.store.window[-1], k.weight(a.next)) == (2, 12_000_000)


def test_a_private_type_can_be_passed_but_not_made(k):
    shy = k.modules.store.shy
    shy.v = [1, 2]
    assert k.size_of(shy, np.ones(4)) == 6
    assert not hasattr(k.types, "inner")
    with pytest.raises(ValueError, match="`extra`"):
        k.size_of(shy, np.ones(3))


def test_type_bound_procedures_are_methods(k):
    square, cube = k.types.square(side=2), k.types.cube()
    cube.grow(2)
    square.grow(by=1.5)
    assert (square.area(), cube.area(), cube.scaled(0.5), cube.dimensions()) == (9, 54, 27, 2)
    assert "by_real" not in dir(cube)


def test_a_class_keeps_its_dynamic_type(k):
    figures = k.modules.figures
    assert k.total(k.make(), k.types.square.array(3)) == 27
    assert k.total() == 0
    figures.favourite = k.types.square(side=3)
    assert figures.favourite.area() == 9
    figures.favourite = k.types.cube()
    assert k.total(figures.favourite) == 6
    k.make_secret()
    assert figures.favourite.area() == 25
