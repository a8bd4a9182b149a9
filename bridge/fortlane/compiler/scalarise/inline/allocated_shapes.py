"""The constant bounds that a code gives an allocatable array. Known at compile time, they shorten every address."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fortlane.compiler.frontend.read.text import bracketed, split
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Const, Dim, Expr, Range, Ref, Variable
from fortlane.compiler.ir.fold import ONE, integer
from fortlane.errors import UnsupportedError


class Shapes:
    """The loop checks each guess when it starts, and runs serially if one is wrong."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._guessed: dict[Variable, Variable] = {}

    def guess(self, array: Variable) -> Variable:
        """The array with the bounds on which all its `allocate` statements agree. Its last extent may always grow."""
        if not array.has(Attr.ALLOCATABLE) or not array.dims or array.storage not in ("module", "component"):
            return array
        if array not in self._guessed:
            given = list(self._allocations(array))
            dims = [
                Dim(_agreed([each[n][0] for each in given]), _agreed([each[n][1] for each in given]))
                for n in range(len(array.dims))
            ]
            dims = [dim if dim.lower else Dim() for dim in (*dims[:-1], Dim(dims[-1].lower))]
            guessed = replace(array, dims=tuple(dims), attributes=array.attributes | {Attr.GUESSED_BOUNDS})
            self._guessed[array] = guessed if guessed.dims != array.dims else array
        return self._guessed[array]

    def _allocations(self, array: Variable) -> Iterator[list[tuple[Expr | None, Expr | None]]]:
        for unit in self.program.units():
            for statement in unit.statements:
                if f"{array.name}(" not in statement.key or not (found := statement.key.partition("allocate(")[2]):
                    continue
                for item in split(bracketed(f"({found}")[1].rpartition("::")[2]):
                    try:
                        target = Lowering(self.program.scope(unit), statement.at)(item) if "=" not in item else None
                    except UnsupportedError:
                        continue
                    if isinstance(target, Ref) and target.path[-1] is array and target.parts[-1].subscripts:
                        yield [
                            (s.lower, s.upper) if isinstance(s, Range) else (ONE, s)
                            for s in target.parts[-1].subscripts
                        ]


def _agreed(bounds: list[Expr | None]) -> Expr | None:
    values = set(map(integer, bounds))
    value = values.pop() if len(values) == 1 else None
    return None if value is None else Const(value)
