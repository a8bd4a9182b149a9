"""Objects and containers in a pickle are deep copies, which the drivers of their load take."""

import copy
import pickle

import numpy as np
import pytest

from pickling.conftest import MANIFEST


def again(value):
    return pickle.loads(pickle.dumps(value))


def packed(k, links=3):
    k.pack_bag(bag := k.types.bag(), links)
    return bag


def test_an_object_keeps_its_private_polymorphic_and_pointer_members(k, pool):
    bag = packed(k, 3000)
    twin, returned = again(bag), pool(again, bag)
    assert pool(k.weigh, bag) == k.weigh(twin) == k.weigh(returned) == k.weigh(bag) == k.weigh(packed(k, 3000))
    del bag
    assert k.weigh(twin) == k.weigh(returned)
    assert (twin.v[1, 3], twin.held.name, twin.many[0].name) == (211, "xxxxxx", "xxx")


def test_arrays_members_and_types_are_pickled(k):
    shapes = k.types.polygon.array((2, 3))
    for number, index in enumerate(np.ndindex(2, 3)):
        shapes[index].shape_it(float(number))
    for part in (shapes, shapes[:, ::-2], shapes[:0]):
        twin = again(part)
        assert twin.shape == part.shape
        assert [twin[at].area() for at in np.ndindex(twin.shape)] == [part[at].area() for at in np.ndindex(part.shape)]
    assert again(k.modules.model.kit.fixed[1]).area() == 4 * 5 + 4 + 3
    assert (again(k.types.point)().id, again(k.types.point(id=0)).id, len(again(k.dot)(3))) == (7, 0, 3)
    twin = copy.deepcopy(shapes)
    twin[0, 0].shape_it(9.0)
    assert (shapes[0, 0].name, copy.copy(shapes)[1, 2].name) == ("", "xxxxx")


def test_containers_and_their_parts_are_copied(k, pool):
    dots = k.dot({"id": np.arange(70), "x": 1.5})
    for part in (dots, dots[3:60:2], dots[[5, 1]], dots[:0]):
        twin = pool(copy.copy, again(part))
        assert np.array_equal(twin.to_numpy(), part.to_numpy())
        k.push(twin, 1.0)
    assert again(dots["id"]).tolist() == list(range(70))
    assert again(dots[4])["id"] == 4
    assert np.asarray(dots["x"]).max() == 1.5
    copy.copy(dots["id"])[0] = 9
    assert dots["id"][0] == 9


def test_a_pointer_into_a_module_is_refused(k):
    k.point_at_table(bag := k.types.bag())
    with pytest.raises(TypeError, match="`row` points into `table` of module shapes"):
        pickle.dumps(bag)
    k.look_at_cells(window := k.types.window())
    with pytest.raises(TypeError, match="points into `cells` of module indirect"):
        pickle.dumps(window)


def test_a_method_in_a_new_process_runs_on_pickled_state_or_not_at_all(k, python, tmp_path):
    k.modules.shapes.unit_area = 2
    (shape := k.types.polygon()).shape_it(2.0)
    (tmp_path / "pickles").write_bytes(b"".join(map(pickle.dumps, (shape, shape.scaled, (shape, k)))))
    script = """
        import pickle, sys, fortlane
        file = open(sys.argv[1], "rb")
        alone = pickle.load(file)
        try:
            print(alone.area(), end=" "), alone.scaled()
        except fortlane.UnsupportedError as error:
            print(error.cause)
        print(pickle.load(file)(), end=" ")
        shape, k = pickle.load(file)
        print(shape.scaled())
    """
    first, second = python(script, tmp_path / "pickles").splitlines()
    assert first.startswith("11.0 `scaled` may use Fortran state")
    assert second == "22.0 22.0"


def test_what_is_unpickled_joins_the_load_that_a_script_has_made(k, python, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps((k.dot(2), packed(k), k.push)))
    script = """
        import pickle, sys, fortlane
        k = fortlane.load(sys.argv[2])
        dots, bag, push = pickle.load(open(sys.argv[1], "rb"))
        push(dots, 1.0), k.push(dots, 1.0)
        print(dots["x"][1, 1], k.weigh(bag))
    """
    assert python(script, tmp_path / "pickle", MANIFEST) == f"12.0 {k.weigh(packed(k))}\n"
