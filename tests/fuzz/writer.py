"""The state of a kernel while it is written: its random choices, and the procedure that is being filled."""

import random
import re
from contextlib import contextmanager
from dataclasses import dataclass, field

# How each form of kernel spells the data of one iteration.
MEMBERS = ("x", "y", "s", "id", "cell")
OWN = {
    "arrays": {name: f"{name}(j)" for name in MEMBERS} | {"v": "v({},j)", "out": "out(j,{})"},
    "structures": {name: f"ps(j)%{name}" for name in MEMBERS} | {"v": "ps(j)%v({})", "out": "ps(j)%out({})"},
    "particle": {name: f"p%{name}" for name in MEMBERS} | {"v": "p%v({})", "out": "p%out({})"},
    "callee": {"x": "r", "y": "r", "s": "f", "id": "n1", "cell": "n2", "v": "z({})"},
}
# The variables that any statement may use: the declaration of each, its first value, and reals that show its last.
LOCALS = {
    "a": ("real(8) :: a", "0.5d0", ["a"]),
    "b": ("real(8) :: b", "-1.5d0", ["b"]),
    "c": ("real(8) :: c", "-0d0", ["c"]),
    "f": ("real(4) :: f", "0.1", ["f"]),
    "i1": ("integer :: i1", "2", ["i1"]),
    "i2": ("integer :: i2", "3", ["i2"]),
    "q": ("logical :: q", ".false.", ["merge(1, 0, q)"]),
    "u": ("real(8) :: u(3)", "[1, 2, 3]", ["u(1) + 2*u(2) + 4*u(3)"]),
    "w": ("real(8) :: w(3)", "0.25d0", ["w(1) + 2*w(2) + 4*w(3)"]),
    "h": ("complex(8) :: h", "(1, -2)", ["real(h)", "aimag(h)"]),
    "word": ("character(4) :: word", "'ab'", ["merge(1, 0, word == 'ab') + merge(2, 0, word > 'b')"]),
}
INDICES = ("k1", "k2", "k3")


def words(text):
    return set(re.findall(r"(?<![%\w'])[a-z]\w*", text))


@dataclass
class Scope:
    """One procedure. `indices` are those of the open inner loops, which lie between 1 and 3."""

    form: str
    jumps: list
    indices: list = field(default_factory=list)
    declarations: list = field(default_factory=list)
    internals: list = field(default_factory=list)

    def used(self, body):
        """Return the names of the common local variables that these lines or the internal procedures use."""
        found = words("\n".join([*body, *self.internals]))
        return [name for name in LOCALS if name in found]

    def procedure(self, header, dummies, body):
        """Return the text of the procedure, with the declarations that it needs."""
        found = words("\n".join([*body, *self.internals]))
        declarations = [LOCALS[name][0] for name in self.used(body)]
        declarations += [f"integer :: {name}" for name in INDICES if name in found]
        internals = ["contains", *self.internals] if self.internals else []
        return "\n".join([header, *dummies, *declarations, *self.declarations, *body, *internals, "end"])


class Writer:
    """Makes the random choices of one kernel.

    Each statement and expression is a *part* with a generator of its own, so leaving one out changes no other.
    Whatever is left out, the kernel stays valid Fortran with defined results, which is what shrinking relies on.
    """

    def __init__(self, seed, omitted):
        self.seed, self.random, self.omitted = seed, random.Random(seed), omitted
        self.statements, self.expressions = [], []  # the numbers of the parts that were written
        self.procedures, self.features = [], set()
        self.scope, self.depth, self.appends, self.is_reckless = Scope("callee", []), 1, 0, False
        self.has_exits, self.counters, self._names = False, set(), 0

    def part(self, write, simplest=None):
        """Return what `write` gives, unless this part is left out. An expression then becomes `simplest`."""
        number, outer = self.random.getrandbits(48), self.random
        if number in self.omitted:
            return simplest or ""
        (self.expressions if simplest else self.statements).append(number)
        self.random = random.Random(number)
        text = write()
        self.random = outer
        return text

    def pick(self, *choices):
        """Return one of the choices that are not false. A function is called only if it is picked."""
        choice = self.random.choice([choice for choice in choices if choice])
        return choice() if callable(choice) else choice

    def chance(self, probability):
        return self.random.random() < probability

    def number(self):
        self._names += 1
        return self._names

    def declare(self, of, shape=""):
        """Add a variable to the present procedure, and return its name."""
        name = f"t{self.number()}"
        self.scope.declarations.append(f"{of} :: {name}{shape}")
        return name

    def define(self, text, internal=False):
        """Add a procedure, in whose text `@` stands for its name, and return that name."""
        name = f"proc{self.number()}"
        (self.scope.internals if internal else self.procedures).append(text.replace("@", name))
        return name

    @contextmanager
    def inside(self, scope):
        outer, self.scope = self.scope, scope
        yield scope
        self.scope = outer

    @property
    def in_loop(self):
        """Whether the statement stands in the migrated routine itself, where it may use shared variables."""
        return self.scope.form != "callee"

    @property
    def has_index(self):
        return self.scope.form in ("arrays", "structures")

    def own(self, name, component=None):
        """Return a datum of this iteration."""
        spelling = OWN[self.scope.form][name]
        return spelling.format(component or self.small()) if "{}" in spelling else spelling

    def small(self):
        """Return a subscript from 1 to 3."""
        return self.pick("1", "2", "3", *self.scope.indices, lambda: f"1 + modulo({self.pick('i1', 'i2')}, 3)")

    def target(self):
        """Return a double-precision scalar that may be assigned."""
        return self.pick(
            "a", "b", "c", self.own("x"), self.own("y"), lambda: self.own("v"), lambda: f"u({self.small()})"
        )

    def vector(self):
        """Return an array of three double-precision values that may be assigned."""
        return self.pick("u", "w", self.own("v", ":"))
