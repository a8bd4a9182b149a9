"""The parser of expressions groups operators as gfortran does."""

import pytest

from fortlane.compiler.frontend.read import syntax
from fortlane.errors import UnsupportedError


def spelt(node):
    """Return a tree as text, with each operation in brackets."""
    match node:
        case syntax.OperatorNode("()", (inner,)):
            return spelt(inner)
        case syntax.OperatorNode(operator, operands):
            return f"({operator.join(['', *map(spelt, operands)][-2:])})"
        case syntax.Designator(steps):
            return "%".join(step.name + listed(step.arguments) for step in steps)
        case syntax.Argument(keyword, value):
            return f"{keyword}={spelt(value)}".removeprefix("=")
        case syntax.Triplet(lower, upper, step):
            return ":".join(map(spelt, (lower, upper, step)))
        case syntax.Constant(base, text, kind):
            return f"{base[0]}<{text}>{kind}"
        case syntax.Constructor(stated, items):
            return f"[{stated}|{','.join(map(spelt, items))}]"
        case syntax.ImpliedLoop(items, index, bounds):
            return f"{listed(items)}for {index}{listed(bounds)}"
        case syntax.Substring(string, limits):
            return f"{spelt(string)}{{{spelt(limits)}}}"
        case syntax.ComplexConstant(real, imaginary):
            return f"complex{listed((real, imaginary))}"
    return ""


def listed(items):
    return "" if items is None else f"({','.join(map(spelt, items))})"


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a - b - c*d/e", "((a-b)-((c*d)/e))"),
        ("-a*b + c", "((-(a*b))+c)"),
        ("-a**b**c", "(-(a**(b**c)))"),
        ("a*-b*c", "((a*(-b))*c)"),
        ("a**-b*c", "((a**(-b))*c)"),
        ("a - -b*c + d", "((a-(-(b*c)))+d)"),
        (".not. a .lt. b .and. c .or. d .eqv. e", "((((.not.(a<b)).and.c).or.d).eqv.e)"),
        ("a .dot. b + .inv. c*d", "(a.dot.(b+((.inv.c)*d)))"),
        ("1.eq.2.and.1.e3.GT..5D-1", "((i<1>==i<2>).and.(r<1.e3>>r<.5d-1>))"),
        ("1 000_dp + 2._8 + .TRUE._1", "((i<1000>dp+r<2.>8)+l<.true.>1)"),
        ("'it''s_'//ucs_\"A b\"(2:)", "(c<it's_>//c<A b>ucs{i<2>::})"),
        ("A(i, ::2, :n)%B(k=x == y)(1:2)", "a(i,::i<2>,:n:)%b(k=(x==y)){i<1>:i<2>:}"),
        ("(/ a/b, (c(i), d, i = 1, n, 2) /)", "[|(a/b),(c(i),d)for i(i<1>,n,i<2>)]"),
        ("[real(kind=8) :: (1, -2), a(::2)]", "[real(kind=8)|complex(i<1>,(-i<2>)),a(::i<2>)]"),
        ("(/integer ::/)", "[integer|]"),
    ],
)
def test_grouping(text, tree):
    assert spelt(syntax.parse_expression(text)) == tree


@pytest.mark.parametrize("text", ["", "a +", "f(a", "a b c)", "f(*9)", "f(%val(a))", "(a, b, c)", "a[1]", "f(a,)"])
def test_anything_else_is_unsupported(text):
    with pytest.raises(UnsupportedError):
        syntax.parse_expression(text)
