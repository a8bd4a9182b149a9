"""The constant bounds that a code gives an allocatable array. Known at compile time, they shorten every address."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import bracketed, split
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Const, Dim, Expr, Range, Ref, Variable
from fortlane.compiler.ir.fold import ONE, integer
from fortlane.errors import UnsupportedError


def allocated_bounds(allocated: Ref) -> list[tuple[Expr, Expr]]:
    """Return the lower and upper bounds that an object of an `allocate` statement states."""
    stated = allocated.parts[-1].subscripts
    return [(dim.lower or ONE, dim.upper or ONE) if isinstance(dim, Range) else (ONE, dim) for dim in stated]


class AllocatedShapes:
    """The `allocate` statements of a program, found in one pass over its text. No body is lowered for this."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def with_guessed_bounds(self, array: Variable) -> Variable:
        """Return an array with the bounds on which all its `allocate` statements agree. Its last extent may grow.

        A loop checks each guess when it starts, and runs serially if one is wrong.
        """
        if not array.has(Attr.ALLOCATABLE) or not array.dims or array.storage not in ("module", "component"):
            return array
        given = [allocated_bounds(found) for found in self._allocations(array)]
        by_axis = ([bounds[axis] for bounds in given] for axis in range(len(array.dims)))
        dims = [Dim(_agreed(low for low, _ in pairs), _agreed(high for _, high in pairs)) for pairs in by_axis]
        dims = [dim if dim.lower else Dim() for dim in (*dims[:-1], Dim(dims[-1].lower))]
        guessed = replace(array, dims=tuple(dims), attributes=array.attributes | {Attr.GUESSED_BOUNDS})
        return guessed if guessed.dims != array.dims else array

    @cached_property
    def _statements(self) -> list[tuple[Unit, Statement]]:
        return [(unit, line) for unit in self._program.units() for line in unit.statements if "allocate(" in line.key]

    def _allocations(self, array: Variable) -> Iterator[Ref]:
        """Yield the objects of the statements that give bounds to an array."""
        opening = f"{array.name}("
        for unit, statement in (pair for pair in self._statements if opening in pair[1].key):
            listed = statement.key.partition("allocate(")[2]
            for item in split(bracketed(f"({listed}")[1].rpartition("::")[2]) if listed else ():
                with suppress(UnsupportedError):
                    found = Lowering(self._program.scope(unit), statement.at)(item) if "=" not in item else None
                    if isinstance(found, Ref) and found.path[-1] is array and found.parts[-1].subscripts:
                        yield found


def _agreed(bounds: Iterable[Expr]) -> Expr | None:
    values = set(map(integer, bounds))
    value = values.pop() if len(values) == 1 else None
    return None if value is None else Const(value)
