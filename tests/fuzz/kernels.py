"""Random kernels in legacy style. All are valid Fortran with finite results; some have true dependences."""

import random

SHARED = """
module shared
  implicit none
  integer, parameter :: m = 6
  type cell_type
    real(8) :: e(2)
    integer :: next
  end type
  type particle
    real(8) :: x, y, v(3)
    real(4) :: s
    integer :: id, cell
  end type
  real(8) :: work(3), held, gain = 0.75d0
  real(8), allocatable :: grid(:,:)
  type(cell_type) :: cells(m)
  integer :: period = 7
  logical :: option = .true.
contains
  subroutine prepare()
    integer :: i, k
    if (.not. allocated(grid)) allocate (grid(0:m + 1, m))
    grid = reshape([((sin(1.7d0*i + k), i = 0, m + 1), k = 1, m)], shape(grid))
    cells = [(cell_type([0.3d0*i, 1d0/i], 1 + mod(5*i, m)), i = 1, m)]
    work = [0.1d0, -0.2d0, 0.3d0]
    held = 0.4d0
  end subroutine
end module
"""

OWN = {
    "LOOP_OP": {"x": "x(j)", "y": "y(j)", "s": "s(j)", "id": "id(j)", "cell": "cell(j)", "v": "v({},j)"},
    "PARTICLE_OP": {name: f"p%{name}" for name in ("x", "y", "s", "id", "cell")} | {"v": "p%v({})"},
    "structures": {name: f"ps(j)%{name}" for name in ("x", "y", "s", "id", "cell")} | {"v": "ps(j)%v({})"},
}
COMMON_DUMMIES = "tab, rho, counts, list, total, top, found, last"
COMMON_DECLARATIONS = """
    real(8), intent(in) :: tab(0:m + 1)
    real(8), intent(inout) :: rho(0:m + 1), total, top, last
    integer, intent(inout) :: counts(m), list(*), found"""
LOCALS = """
    real(8) :: a, b, c, u(3), w(3)
    real(4) :: f
    integer :: i1, i2, k1, k2, k3
    logical :: q
    complex(8) :: h"""
START = "a = 0.5d0; b = -1.5d0; c = 2; f = 0.1; i1 = 2; i2 = 3; q = .false.; u = [1, 2, 3]; w = 0.25d0; h = (1, -2)"


class Kernel:
    """`text` is a module, and `entry` its line of the manifest."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.name = f"kernel{seed}"
        self.form = self.random.choice(["LOOP_OP", "LOOP_OP", "structures", "PARTICLE_OP"])
        self.nested = self.form != "PARTICLE_OP" and self.random.random() < 0.25
        self.reckless = self.random.random() < 0.25  # may carry values between iterations
        self.uses = {feature for feature in ("sums", "module", "list") if self.random.random() < 0.4}
        self.callees, self.labels, self.indices, self.jumps = [], 0, [], []
        self.in_callee = False
        self.text = self._module()
        kind = "PARTICLE_OP" if self.form == "PARTICLE_OP" else "LOOP_OP"
        over = ", over=(row, column)" if self.nested else ", over=j"
        self.entry = f"{kind}({self.name}, {self.name}{over * (kind == 'LOOP_OP')})"

    def pick(self, *choices):
        """A choice may be a function, which is only called if it is picked."""
        choice = self.random.choice([each for each in choices if each])
        return choice() if callable(choice) else choice

    def own(self, name, component=None):
        if self.in_callee:
            return {"v": f"z({component or self.small()})", "id": "n1", "cell": "n2"}.get(name, "r")
        return OWN[self.form][name].format(component or self.small())

    def small(self):
        """A subscript from 1 to 3."""
        return self.pick("1", "2", "3", *self.indices, lambda: f"1 + modulo({self.pick('i1', 'i2')}, 3)")

    def place(self):
        """A subscript from 1 to m."""
        inner = self.pick("i1", "i2", lambda: self.integer(1))
        return self.pick(self.own("cell"), f"1 + modulo({inner}, m)", f"cells({self.own('cell')})%next", *self.indices)

    def integer(self, depth):
        leaves = ["i1", "i2", self.own("id"), str(self.random.randint(1, 7)), *self.indices]
        if depth <= 0:
            return self.pick(*leaves, self.form != "PARTICLE_OP" and not self.in_callee and "j")
        a, b = (lambda: self.integer(depth - 1)), (lambda: self.integer(0))
        return self.pick(
            lambda: f"({a()} {self.pick('+', '-')} {a()})",
            lambda: f"mod({b()}*{self.random.randint(2, 9)}, 101)",
            lambda: f"({a()}/{self.pick('2', '3', lambda: f'(1 + abs({b()}))')})",
            lambda: f"{self.pick('min', 'max', 'iand', 'ieor')}({a()}, {b()})",
            lambda: f"{self.pick('int', 'floor', 'nint', 'ceiling')}(9*{self.tamed(depth - 1)})",
            lambda: f"merge({a()}, {b()}, {self.test(depth - 1)})",
            lambda: f"{self.pick('mod', 'modulo')}({a()}, {self.pick('period', '-period')})",
            lambda: f"({a()}/period)",
            lambda: f"count(u > {self.real(0)})",
        )

    def tamed(self, depth):
        return f"max(-3d0, min(3d0, dble({self.real(depth)})))"

    def real(self, depth):
        if depth <= 0:
            return self.pick(
                "a", "b", "c", "f", "gain", "0.1", "1.3d0", self.own("x"), self.own("y"), self.own("s"),
                lambda: self.own("v"), lambda: f"{self.pick('u', 'w')}({self.small()})",
                "module" in self.uses and (lambda: self.pick("held", f"work({self.small()})")),
            )  # fmt: skip
        a, t = (lambda: self.real(self.random.randrange(depth))), (lambda: self.tamed(depth - 1))
        return self.pick(
            lambda: f"({a()} {self.pick('+', '-')} {a()})",
            lambda: f"{a()}*{t()}",
            lambda: f"{a()}/(1 + abs({a()}))",
            lambda: f"(-{a()})",
            lambda: f"sqrt(abs({a()}))",
            lambda: f"{self.pick('sin', 'cos', 'exp', 'tanh', 'anint')}({t()})",
            lambda: f"{t()}**{self.pick('2', '3', '5', lambda: f'({self.small()} + 3)')}",
            lambda: f"(1 + abs({a()}))**{self.pick('0.5d0', 'gain', '(-2)')}",
            lambda: f"{self.pick('mod', 'modulo')}({t()}, {self.pick('0.7d0', '2.5d0', '(-gain)')})",
            lambda: f"{self.pick('real', 'aimag', 'abs')}({self.complex(depth - 1)})",
            lambda: f"(sin({(angle := t())}) + cos({angle})/sqrt(2 + cos({angle})))",
            lambda: f"real({self.integer(depth - 1)}, {self.pick('4', '8')})/50",
            lambda: f"tab({self.place()} {self.pick('- 1', '+ 0', '+ 1')})",
            lambda: f"grid({self.place()} {self.pick('- 1', '+ 1')}, {self.place()})",
            lambda: f"cells({self.place()})%e({self.pick('1', '2')})",
            lambda: f"merge({t()}, {t()}, {self.test(depth - 1)})",
            lambda: f"{self.pick('sum', 'maxval', 'minval')}({self.array(depth - 1)})",
            lambda: f"dot_product({self.array(0)}, {self.array(0)})",
            not self.in_callee and self.function,
        )

    def complex(self, depth):
        if depth <= 0:
            return self.pick("h", "(0.5d0, -1d0)", lambda: f"cmplx({self.tamed(0)}, {self.tamed(0)}, 8)")
        z = lambda: self.complex(depth - 1)  # noqa: E731
        return self.pick(
            lambda: f"({z()} {self.pick('+', '-', '*')} {self.pick(z, lambda: self.tamed(0))})",
            lambda: f"({z()}/({self.complex(0)}**2 + (0d0, 0.123d0)))",
            lambda: f"{self.pick('conjg', 'sqrt')}({z()})",
        )

    def array(self, depth):
        """Three double-precision values."""
        leaves = ["u", "w", "u(3:1:-1)", self.own("v", ":"), lambda: f"grid(1:3, {self.place()})"]
        if depth <= 0:
            return self.pick(*leaves)
        return self.pick(
            lambda: f"({self.array(depth - 1)} {self.pick('+', '-')} {self.array(0)})",
            lambda: f"{self.array(depth - 1)}*{self.tamed(0)}",
            lambda: f"[real(8) :: {self.real(1)}, {self.real(0)}, {self.real(0)}]",
            lambda: f"cshift({self.array(0)}, 1)",
            lambda: f"abs({self.array(0)})",
        )

    def test(self, depth):
        if depth <= 0:
            return self.pick(
                "q", "option", lambda: f"{self.real(0)} {self.pick('<', '>=')} {self.real(0)} + 0.01",
                lambda: f"mod({self.integer(0)}, {self.pick('2', '3', '17')}) {self.pick('==', '/=')} 0",
            )  # fmt: skip
        return self.pick(
            lambda: f"({self.test(depth - 1)} {self.pick('.and.', '.or.', '.neqv.')} ({self.test(0)}))",
            lambda: f"(.not. ({self.test(depth - 1)}))",
            lambda: f"{self.real(depth)} > {self.real(0)}",
            lambda: f"any({self.array(0)} < {self.real(0)})",
        )

    def assignment(self):
        real = self.pick(
            "a", "b", "c", "f", self.own("x"), self.own("y"), self.own("s"), self.own("v"), f"u({self.small()})"
        )
        array = self.pick("u", "w", self.own("v", ":"), "module" in self.uses and "work")
        return self.pick(
            *[lambda: f"{real} = {self.tamed(2) if self.indices else self.real(2)}"] * 4,
            lambda: f"{self.pick('i1', 'i2', self.own('id'))} = mod({self.integer(2)}, 997)",
            lambda: f"q = {self.test(1)}",
            lambda: f"h = {self.complex(2)}; h = h/(1 + abs(h))",
            lambda: f"c = {' + '.join(f'{self.tamed(0)}/(2 + {self.tamed(0)}**2)' for _ in range(6))}",
            lambda: f"{array} = max(-9d0, min(9d0, {self.array(1)}))",
            lambda: f"where (u > {self.real(0)}) w = 0.5d0*{self.array(0)}",
            "u(2:3) = u(1:2)",
            "module" in self.uses and (lambda: f"held = {self.tamed(1)}"),
        )

    def shared_update(self):
        return self.pick(
            lambda: f"rho({(at := self.place())}) = rho({at}) {self.pick('+', '-')} {self.tamed(1)}",
            lambda: f"rho(1:3) = rho(1:3) + {self.array(0)}",
            lambda: f"counts({(at := self.place())}) = counts({at}) + mod({self.integer(0)}, 5)",
            lambda: f"total = {self.tamed(1)} + total",
            lambda: self.pick(f"top = max(top, {self.tamed(1)})", "if (a > top) top = a"),
            lambda: f"last = {self.real(1)}",
        )

    def dependence(self):
        loop = self.form == "LOOP_OP"
        return self.pick(
            "a = a + 0.01d0*total", "last = 0.5d0*last + a", "b = rho(2)", "top = min(top, b)", "held = held*0.5d0 + a",
            "i1 = found", "counts(1 + modulo(i1, m)) = i2",
            loop and "x(j) = x(max(j - 1, 1)) + 0.1d0", loop and "y(j) = y(n + 1 - j)", loop and "a = x(1)",
            loop and "if (j < n) y(j + 1) = a", loop and "x(cell(j)) = b", loop and "v(1, j) = v(2, min(j + 1, n))",
        )  # fmt: skip

    def statements(self, count, depth):
        return [line for _ in range(count) for line in self.statement(depth)]

    def statement(self, depth):
        outside = not self.in_callee
        simple = [
            *[self.assignment] * 5,
            outside and "sums" in self.uses and self.shared_update,
            outside and "sums" in self.uses and self.shared_update,
            outside and self.reckless and self.dependence,
            outside and self.subroutine,
            lambda: f"if ({self.test(1)}) {self.pick(*self.jumps)}",
            lambda: f"i2 = mod({self.integer(0)}, 20); if (i2 >= 1 .and. i2 <= m) c = tab(i2) + grid(i2, i2)",
            outside and self.form == "LOOP_OP" and "if (j > 2 .and. j <= m + 3) b = tab(j - 2)",
        ]
        if outside and "list" in self.uses and not self.indices and self.random.random() < 0.15:
            return [f"if ({self.test(1)}) then", "found = found + 1", f"list(found) = {self.integer(1)}", "end if"]
        if depth <= 0 or self.random.random() < 0.6:
            return [self.pick(*simple)]
        return self.random.choice(
            [self.branch, self.branch, self.select, self.loop, self.loop, self.skip, self.search]
        )(depth - 1)

    def block(self, depth):
        return self.statements(self.random.randint(1, 2), depth)

    def branch(self, depth):
        lines = [f"if ({self.test(1)}) then", *self.block(depth)]
        for _ in range(self.random.randrange(3) // 2):
            lines += [f"else if ({self.test(0)}) then", *self.block(depth)]
        return [*lines, *(["else", *self.block(depth)] if self.random.random() < 0.5 else []), "end if"]

    def select(self, depth):
        cases = (["case (0, 2)"], ["case (3:)"], ["case default"])
        return [
            f"select case (mod({self.integer(0)}, 5))",
            *(x for case in cases for x in case + self.block(0)),
            "end select",
        ]

    def skip(self, depth):
        self.labels += 1
        label = self.labels
        self.jumps.append(f"goto {label}")
        lines = [f"if ({self.test(0)}) goto {label}", *self.block(depth), f"{label} continue"]
        self.jumps.pop()
        return lines

    def search(self, depth):
        if self.indices:
            return [self.assignment()]
        self.labels += 1
        name, value = f"inner{self.labels}", self.real(0)
        test = self.pick(
            f"{value} < tab(k1)", f"tab(k1 - 1) <= {value} .and. {value} < tab(k1)", f"grid(k1, 2) > {value}"
        )
        opening, found = f"{name}: do k1 = {self.pick('1', '2', 'period + 1')}, period", self.assignment()
        return self.pick(
            lambda: [opening, f"if ({test}) then", found, f"exit {name}", "end if", f"end do {name}", "i1 = k1"],
            lambda: [opening, f"if ({test}) cycle", found, "exit", f"end do {name}", "i2 = k1"],
            lambda: ["k1 = 1", f"do while (k1 < period .and. {test})", "k1 = k1 + 1", "end do", "i1 = k1"],
        )

    def loop(self, depth):
        index = next((name for name in ("k1", "k2", "k3") if name not in self.indices), None)
        if index is None:
            return [self.assignment()]
        self.labels += 1
        name = f"inner{self.labels}"
        last = self.pick("3", "2", "merge(3, 1, option)", f"modulo({self.integer(0)}, 4)")
        counted = self.random.random() < 0.7
        opening = self.pick(f"{index} = 1, {last}", f"{index} = {last}, 1, -1", f"{index} = 1, {last}, 2")
        test = self.test(0)
        self.indices.append(index)
        self.jumps += [f"exit {name}", f"cycle {name}"]
        body = self.block(depth)
        del self.jumps[-2:], self.indices[-1]
        after = [f"i1 = {index}"] if self.random.random() < 0.3 else []
        if counted:
            return [f"{name}: do {opening}", *body, f"end do {name}", *after]
        return [
            f"{index} = 0",
            f"{name}: do while ({index} < 3 .and. ({test}))",
            f"{index} = {index} + 1",
            *body,
            f"end do {name}",
            *after,
        ]

    def callee(self, header, declarations, end):
        outer = self.indices, self.jumps
        self.in_callee, self.indices, self.jumps = True, [], ["return"]
        body = self.statements(self.random.randint(1, 3), 1)
        self.in_callee, (self.indices, self.jumps) = False, outer
        self.callees.append(
            "\n".join([header, "real(8) :: tab(0:m + 1)", declarations, LOCALS, START, end, *body, "end"])
        )

    def function(self):
        name, uses = f"f{len(self.callees)}", self.uses
        self.uses = set()  # a function that changes what its statement reads is not Fortran
        declarations = "real(8) :: r, z(3)\nreal(8), intent(in) :: z0(3)\ninteger, value :: n1, n2"
        self.callee(f"function {name}(z0, n1, n2, tab) result(r)", declarations, "z = z0; r = z(1)")
        self.uses = uses
        return f"{name}({self.array(0)}, {self.integer(0)}, {self.own('cell')}, tab)"

    def subroutine(self):
        name = f"s{len(self.callees)}"
        declarations = f"real(8) :: r, z({self.pick('3', ':')})\ninteger :: n1, n2"
        self.callee(f"subroutine {name}(r, z, n1, n2, tab)", declarations, "")
        real, array = self.pick("a", "b", self.own("x")), self.pick("u", "w", self.own("v", ":"))
        return f"call {name}({real}, {array}, {self.pick('i1', self.own('id'))}, {self.own('cell')}, tab)"

    def _module(self):
        start = [
            part
            for part in START.split("; ")
            if not self.reckless or self.form == "PARTICLE_OP" or self.random.random() < 0.9
        ]
        start += [f"work = {self.own('v', ':')}", f"held = {self.own('y')}"] * ("module" in self.uses)
        self.jumps = ["return" if self.form == "PARTICLE_OP" else "cycle outer"]
        body = [*start, *self.statements(self.random.randint(2, 4), 2)]
        body.append(f"{self.own('y')} = a + b + c + f + i1 + i2 + sum(u) + w(2) + merge(1, 0, q) + aimag(h)")
        if self.form == "PARTICLE_OP":
            dummies, declarations = "p", "type(particle), intent(inout) :: p"
        else:
            structures = self.form == "structures"
            dummies = "n, ps" if structures else "n, x, y, v, s, id, cell"
            arrays = "real(8) :: x(n), y(n), v(3,n)\nreal(4) :: s(n)\ninteger :: id(n), cell(n)"
            declarations = f"integer :: n, j, row, column\n{'type(particle) :: ps(n)' if structures else arrays}"
            bounds = self.pick("1, n", "1, n", "n, 1, -1", "2, n, 3")
            if self.nested:
                inner = ["outer: do column = 1, 7", "j = column + 7*(row - 1)", *body, "end do outer"]
                body = [
                    "do row = 1, n/7",
                    START,
                    *inner,
                    f"j = 7*row; {self.own('x')} = a + u(2) + i1 + column",
                    "end do",
                ]
            else:
                body = [START, f"outer: do j = {bounds}", *body, "end do outer"]
        routine = [
            f"subroutine {self.name}({dummies}, {COMMON_DUMMIES})",
            declarations,
            COMMON_DECLARATIONS,
            LOCALS,
            *body,
            "end",
        ]
        return "\n".join(
            [
                f"module m_{self.name}",
                "use shared",
                "implicit none",
                "contains",
                *routine,
                *self.callees,
                "end module",
                "",
            ]
        )
