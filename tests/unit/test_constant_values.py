"""The values that the compiler works out for constants itself."""

from fortlane.compiler.gfortran_rules.powers import value_of
from fortlane.compiler.ir import Const, Type


def test_a_string_has_no_numeric_value():
    assert value_of(Const("abc", Type("character", 1, Const(3)))) is None
    assert value_of(Const("0.5", Type("real", 8))) == 0.5
