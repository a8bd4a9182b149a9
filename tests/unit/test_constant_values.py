"""The values that the compiler works out for constants itself."""

from fortlane.compiler.gfortran_rules.powers import value_of
from fortlane.compiler.gpu.arithmetic import with_powers_folded
from fortlane.compiler.ir import Apply, Const, Type


def test_a_string_has_no_numeric_value():
    assert value_of(Const("abc", Type("character", 1, Const(3)))) is None
    assert value_of(Const("0.5", Type("real", 8))) == 0.5


def test_a_power_of_quadruple_precision_is_not_folded_in_double():
    double, quadruple = (Apply("**", (Const("1.1", of), Const(7)), of) for of in (Type("real", 8), Type("real", 16)))
    assert with_powers_folded(double) == Const("1.9487171000000012", double.type)
    assert with_powers_folded(quadruple) == quadruple
