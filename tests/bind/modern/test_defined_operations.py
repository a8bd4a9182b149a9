"""Operators with names of their own, and defined assignment."""

import copy

import numpy as np
import pytest

import fortlane


def test_a_named_operator_is_a_method_of_its_first_operand(k):
    a, b, taxi = k.types.vec(x=[3, 4, 0]), k.types.vec(x=[0, 1, 0]), k.types.taxi(x=[3, 4, 0])
    assert (a.dot(b), a.norm(), taxi.norm(), a.cross(b).x.tolist(), a.eqv(taxi)) == (4, 5, 7, [0, 0, 3], True)
    assert "cross" in dir(a)
    with pytest.raises(TypeError, match=r"`\.dot\.` does not take type\(vec\) and float"):
        a.dot(1.0)


def test_the_manifest_names_an_operator_or_the_assignment(k, project):
    a, tally = k.types.vec(x=[3, 4, 0]), k.types.tally()
    assert k.cross([1.0, 0, 0], [0, 1.0, 0]).tolist() == [0, 0, 1] and k.same(k.cross(a, a), k.types.vec())
    assert (k.norm(a), k.norm(k.types.taxi(x=a.x))) == (5, 7)
    k.assign(tally, 4)
    assert k.assign(tally) == 4
    with pytest.raises(fortlane.ManifestError, match=r"no module defines `operator\(\.up\.\)`"):
        fortlane.load(project('SOURCES("a.f90")\nROUTINE(up, operator(.up.))', {"a.f90": "module m\nend"}))


def test_assigning_an_object_runs_the_defined_assignment_once(k):
    m, tally = k.modules.algebra, k.types.tally(value=3)
    m.one = m.several[1] = m.later = tally
    m.title, m.post = k.types.text(s="abc"), k.types.letter()
    assert [(x.value, x.copies) for x in (m.one, m.several[1], m.later, copy.copy(tally))] == [(3, 1)] * 4
    assert (m.title.s, m.title.copies, m.post.mark.age) == ("abc", 1, 1)
    m.one = m.one
    assert (m.one.value, m.one.copies) == (3, 2)


def test_a_value_of_another_type_is_assigned_as_fortran_defines(k):
    m, text = k.modules.algebra, k.types.text()
    m.one.copies = 5
    m.one, m.later, m.title, m.several = 7, 8, "words", np.array([1, 2, 3], "i4")
    m.several[1:] = 9
    m.several[2] = 6
    m.count_of = m.one
    text.assign("more")
    assert (m.one.value, m.one.copies, m.later.value, m.title.s, m.count_of, text.s) == (7, 5, 8, "words", 7, "more")
    assert m.several["value"].tolist() == [1, 9, 6]
    with pytest.raises(TypeError, match=r"must be type\(tally\), not str"):
        m.one = "x"
