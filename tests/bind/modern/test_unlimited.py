"""`class(*)` dummies, results and components."""

import copy

import numpy as np
import pytest

import fortlane
from helpers import needs_quad_dtype


def test_a_scalar_has_the_type_that_a_generic_name_would_see(k):
    span, named = k.types.span_type(hi=2.0), k.types.named_span(name="n")
    values = [3, np.int64(3), 2.5, np.float32(2.5), 2j, True, "héllo", "", span, named, np.int8(1)]
    wanted = "i4 3,i8 3,r8 2.5,r4 2.5,c8 2.0,l T,6 héllo,0,span 2.0,named n,other"
    assert list(map(k.describe, values)) == wanted.split(",")


@needs_quad_dtype
def test_a_quad_has_its_kind(k):
    assert k.describe(k.third() * 6) == "r16 2.0"


def test_arrays_and_lists(k):
    spans = k.types.span_type.array(3)
    spans["hi"] = 1, 2, 3
    values = [[1, 2], np.arange(1.0, 5)[::2], [True, False], ["ab", "c"], spans[::2], list(spans), np.zeros(0)]
    wanted = ["1 2", "1.0 3.0", "TF", "ab|c |", "1.0~3.0~", "1.0~2.0~3.0~", ""]
    assert list(map(k.describe_all, values)) == list(map(k.describe_any, values)) == wanted
    assert (k.describe_any("a"), k.describe_any(np.zeros((2, 1, 3), "f4"))) == ("1 a", "2 1 3")
    assert (k.either(1), k.either([1]), k.bytes_of(np.array([257, 258], "i2"), "A")) == ("i4 1", "1", 70)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("k.describe({})", TypeError, "no type for dict"),
        ("k.describe(None)", TypeError, "no type for None"),
        ("k.describe(np.uint8(1))", TypeError, "no type for uint8"),
        ("k.describe(2**31)", ValueError, "range"),
        ("k.describe([1])", TypeError, "must be a scalar"),
        ("k.describe_all(1)", TypeError, "rank 1"),
        ("k.describe_all([[1], [1, 2]])", ValueError, "rectangular"),
        ("k.describe(k.types.raw_type())", TypeError, "select type"),
        ("k.double_all(3, np.ones((2, 2), 'f4', 'F'))", ValueError, "shape"),
        ("k.double_all(1, [[1.0], [1.0]])", TypeError, "in place"),
        ("k.row_of(1)", fortlane.UnsupportedError, "allocatable dummy in place of the result"),
        ("k.make(4)", TypeError, "dynamic type"),
    ],
)
def test_misuse(k, call, error, message):
    with pytest.raises(error, match=message):
        eval(call, {"k": k, "np": np})


def test_numbers_come_back_and_the_rest_is_changed_in_place(k):
    span, cell = k.types.span_type(hi=2.0), np.array(1.5)
    assert [k.double_it(x) for x in (2, 1.25, "abc", span, cell)] == [4, 2.5, "X", None, None]
    assert (span.hi, cell) == (4, 3)
    x, flags, spans = np.ones((2, 3), "f4", "F"), np.zeros((2, 1), bool), k.types.span_type.array((2, 1))
    for n, array in ((2, x), (1, flags), (1, spans)):
        k.double_all(n, array)
    assert (x[1].tolist(), flags.all(), spans[1, 0].hi) == ([2, 2, 1], True, 2)


def test_results_and_allocatable_dummies(k):
    assert (k.make(1), k.make(2), k.make(3).name) == (7, "seven", "made")
    assert (k.make_row(0), k.make_row(1).dtype, k.make_row(1).tolist()) == (None, np.float32, [1.5, 2.5])
    assert (k.make_row(2).tolist(), k.make_row(3)[1].hi, k.make_row(4).shape) == ([b"abc", b"de"], 4, (0,))
    assert (k.swap_type(None), k.swap_type(2.5), k.swap_type("ab")) == ("none", "r8 2.5", "2 ab")
    assert [(span.hi, span.name) for span in k.shapes_of(2)] == [(2, "one")] * 2
    for row, text in [(["ab", "c"], "ab|c |"), (np.array([1, 2], "i4"), "1 2"), (k.make_row(3), "3.0~4.0~")]:
        assert (k.grow_row(row).text, k.grow_row(row).x.tolist()) == (text, [1.5, 2.5])


def test_optional_dummies(k):
    assert (k.maybe(), k.maybe(1), k.maybe(y=[1.0]), k.maybe(None, None)) == (False, True, True, False)


def test_components_and_module_data_take_each_new_type(k):
    box, m = k.types.box_type(), k.modules.anything
    for value in (1, 2.5, "long text", "ab", True, 3, None):
        box.item = box.link = m.held = value
        assert [(type(x), x) for x in (box.item, box.link, m.held)] == [(type(value), value)] * 3
    box.item, box.row = k.types.named_span(name="n"), ["ab", "cd"]
    box.item.name = "live"
    assert k.keep_it(box) == "named live;ab|cd|"
    box.row = np.array([1.0, 2.0])
    box.row[1] = 3
    twin = copy.copy(box)
    box.item = box.item.hi
    assert (k.keep_it(twin), k.keep_it(box)) == ("named live;1.0 3.0", "r8 1.0;1.0 3.0")
    with pytest.raises(TypeError, match="no type"):
        box.row = object()
    assert "row[2]" in repr(box)


def test_callbacks(k):
    seen, span = [], k.types.span_type()

    def note(item, items, context):
        seen.append((item, items.tolist() if isinstance(items, np.ndarray) else items[0].hi))
        context.hi += 1

    k.visit(note, span)
    assert (seen, span.hi) == ([("one", [1, 2]), (2.5, 3), (True, [b"abc", b"def"])], 4)
    assert k.visit(lambda item, items, context: context + 5, 1) == 16
