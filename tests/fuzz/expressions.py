"""Random expressions. Reals may be NaNs, infinities or zeros of either sign, wherever the result is then defined."""

from functools import wraps


def shrinks_to(simplest):
    """Make a function of a writer and a depth write a part that shrinking may replace by `simplest(writer)`."""

    def decorate(write):
        @wraps(write)
        def part(w, depth=None):
            return w.part(lambda: write(w, w.depth if depth is None else depth), simplest(w))

        return part

    return decorate


def place(w):
    """Return a subscript from 1 to m."""
    cell = w.own("cell")
    return w.pick(cell, cell, lambda: f"1 + modulo({integer(w, 0)}, m)", f"cells({cell})%next", *w.scope.indices)


def tamed(w, depth):
    """Return a real between -3 and 3, which may be a zero of either sign."""
    return f"tame({real(w, depth)})"


@shrinks_to(lambda w: w.own("id"))
def integer(w, depth):
    if depth <= 0:
        return w.pick("i1", "i2", w.own("id"), str(w.random.randint(1, 7)), *w.scope.indices, w.has_index and "j")
    a, b = (lambda: integer(w, depth - 1)), (lambda: integer(w, 0))
    return w.pick(
        lambda: f"({a()} {w.pick('+', '-')} {a()})",
        lambda: f"mod({b()}*{w.random.randint(2, 9)}, 101)",
        lambda: f"({a()}/{w.pick('2', '3', lambda: f'(1 + abs({b()}))')})",
        lambda: f"{w.pick('min', 'max', 'iand', 'ieor')}({a()}, {b()})",
        lambda: f"{w.pick('int', 'floor', 'nint', 'ceiling')}(9*{tamed(w, depth - 1)})",
        lambda: f"merge({a()}, {b()}, {test(w, depth - 1)})",
        lambda: f"{w.pick('mod', 'modulo')}({a()}, {w.pick('period', '-period')})",
        lambda: f"({a()}/period)",
        lambda: f"count(u > {real(w, 0)})",
    )


@shrinks_to(lambda w: w.own("x"))
def real(w, depth):
    """Return a double-precision value."""
    if depth <= 0:
        return w.pick(
            "a", "b", "c", "gain", w.pick("1.3d0", "0d0", "(-0d0)", "1d0"), w.own("x"), w.own("x"), w.own("y"),
            lambda: w.own("v"), lambda: f"{w.pick('u', 'w')}({w.small()})",
        )  # fmt: skip
    a, t = (lambda: real(w, w.random.randrange(depth))), (lambda: tamed(w, depth - 1))
    return w.pick(
        *[lambda: f"({a()} {w.pick('+', '-')} {a()})"] * 3,
        *[lambda: f"({a()}*{a()})"] * 2,
        lambda: f"({a()}/(1 + abs({a()})))",
        lambda: f"(-{a()})",
        lambda: f"dble(f {w.pick('+', '-', '*')} {w.pick('0.1', w.own('s'))})",
        lambda: f"sqrt(abs({a()}))",
        lambda: f"{w.pick('sin', 'cos', 'exp', 'tanh', 'anint', 'aint')}({a()})",
        lambda: f"({a()}**{w.pick('2', '3', '5')})",
        lambda: power(w, a()),
        lambda: f"{w.pick('mod', 'modulo')}({a()}, {w.pick('0.7d0', '2.5d0', '(-gain)')})",
        lambda: f"{w.pick('min', 'max')}({t()}, {w.pick('0.5d0', '-gain')})",
        lambda: f"sign({a()}, {t()})",
        lambda: f"{w.pick('real', 'aimag', 'abs')}({complex_value(w, depth - 1)})",
        lambda: f"(sin({(angle := a())}) + cos({angle}))",
        lambda: f"({integer(w, depth - 1)}/50d0)",
        lambda: f"tab({place(w)} {w.pick('- 1', '+ 0', '+ 1')})",
        lambda: f"grid({place(w)} {w.pick('- 1', '+ 1')}, {place(w)})",
        lambda: f"cells({place(w)})%e({w.pick('1', '2')})",
        lambda: f"merge({a()}, {a()}, {test(w, depth - 1)})",
        lambda: f"sum({array(w, depth - 1)})",
        lambda: f"{w.pick('maxval', 'minval')}(abs({array(w, 0)}))",
        lambda: f"dot_product({array(w, 0)}, {array(w, 0)})",
    )


def power(w, base):
    exponent = w.pick("(-2)", "(-1)", "0.5d0", "gain", lambda: f"({w.small()} + 3)")
    if not exponent.startswith("(-"):
        w.features.add(
            "hidden exponent"
        )  # docs/guide/bits.md: the original may then round otherwise than a plain build
    return f"((1 + abs({base}))**{exponent})"


@shrinks_to(lambda w: "h")
def complex_value(w, depth):
    """Return a finite value, since Fortran does not say what complex arithmetic makes of the others."""
    if depth <= 0:
        return w.pick("h", "(0.5d0, -1d0)", lambda: f"cmplx({tamed(w, 0)}, {tamed(w, 0)}, 8)")

    def z():
        return complex_value(w, depth - 1)

    return w.pick(
        lambda: f"({z()} {w.pick('+', '-', '*')} {w.pick(z, lambda: tamed(w, 0))})",
        lambda: f"({z()}/({complex_value(w, 0)}**2 + (0d0, 0.123d0)))",
        lambda: f"{w.pick('conjg', 'sqrt')}({z()})",
    )


@shrinks_to(lambda w: "u")
def array(w, depth):
    """Return three double-precision values."""
    if depth <= 0:
        return w.pick("u", "w", "u(3:1:-1)", w.own("v", ":"), lambda: f"grid(1:3, {place(w)})")
    return w.pick(
        lambda: f"({array(w, depth - 1)} {w.pick('+', '-')} {array(w, 0)})",
        lambda: f"({array(w, depth - 1)}*{real(w, 0)})",
        lambda: f"[{real(w, depth - 1)}, {real(w, 0)}, {real(w, 0)}]",
        lambda: f"cshift({array(w, 0)}, 1)",
        lambda: f"abs({array(w, 0)})",
    )


@shrinks_to(lambda w: f"({w.own('id')} > 0)")
def test(w, depth):
    if depth <= 0:
        return w.pick(
            "q",
            "option",
            *[lambda: f"({real(w, 0)} {w.pick('<', '>=', '>', '/=')} {real(w, 0)})"] * 2,
            *[lambda: f"(mod({integer(w, 0)}, {w.pick('2', '3', '17')}) {w.pick('==', '/=')} 0)"] * 2,
        )
    return w.pick(
        lambda: f"({test(w, depth - 1)} {w.pick('.and.', '.or.', '.neqv.')} {test(w, 0)})",
        lambda: f"(.not. {test(w, depth - 1)})",
        lambda: f"({real(w, depth)} > {real(w, 0)})",
        lambda: f"any({array(w, 0)} < {real(w, 0)})",
        lambda: test(w, 0),
    )
