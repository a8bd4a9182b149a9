"""Names in generated code. Each is the user's own, with a number added where two would clash."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable

from fortlane.compiler.ir import Attr, DerivedType, Origin, Variable
from fortlane.compiler.ir.intrinsics import INTRINSICS

MAX_LENGTH = 56  # leaves room for the number, within Fortran's 63
_RESERVED = {*INTRINSICS, "c_f_pointer", "is_contiguous", "iany", "move_alloc"}


class Namer:
    """Gives each variable, type and label of one scope a name that no other has."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._names: dict[Hashable, str] = {}
        self._taken = {*_RESERVED, *taken}

    def __call__(self, variable: Variable) -> str:
        if variable.origin is Origin.JOB:
            return f"fl_job%{variable.name}"
        own = variable.name.startswith("fl_") and variable.is_given
        return variable.name if own else self.of(variable, variable.name + ("_flat" if variable.has(Attr.FLAT) else ""))

    def of(self, thing: Hashable, wanted: str) -> str:
        """Return the name of a thing. The first time, choose a free one that is as near to `wanted` as can be."""
        if thing not in self._names:
            base = re.sub(r"^fl_", "user_fl_", re.sub(r"\W+", "_", wanted))[:MAX_LENGTH]
            name, number = base, 1
            while name in self._taken:
                number += 1
                # A type's name is also a component of its extensions, whose own components keep their names.
                name = f"{'fl_' * isinstance(thing, DerivedType)}{base}_{number}"
            self._taken.add(name)
            self._names[thing] = name
        return self._names[thing]

    def fix(self, thing: Hashable, text: str) -> None:
        """Make this text stand for a thing, in place of a name."""
        self._names[thing] = text

    def inner(self) -> Namer:
        """Return a namer for a routine within the scope of this one."""
        inner = Namer(self._taken)
        inner._names.update(self._names)
        return inner
