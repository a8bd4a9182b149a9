"""The constant bounds that a code gives an allocatable array. Known at compile time, they shorten every address."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from fortlane.compiler.frontend.resolve.actions import allocations_of
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Const, Dim, Expr, Range, Ref, Variable
from fortlane.compiler.ir.fold import ONE, integer


def allocated_bounds(allocated: Ref) -> list[tuple[Expr, Expr]]:
    """Return the lower and upper bounds that an object of an `allocate` statement states."""
    stated = allocated.parts[-1].subscripts
    return [(dim.lower or ONE, dim.upper or ONE) if isinstance(dim, Range) else (ONE, dim) for dim in stated]


class AllocatedShapes:
    """Guesses of the bounds of arrays. A loop checks each when it starts, and runs serially if one is wrong."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._guessed: dict[Variable, Variable] = {}

    def guess(self, array: Variable) -> Variable:
        """Return an array with the bounds on which all its `allocate` statements agree. Its last extent may grow."""
        if not array.has(Attr.ALLOCATABLE) or not array.dims or array.storage not in ("module", "component"):
            return array
        if array not in self._guessed:
            given = [allocated_bounds(found) for found in allocations_of(array, self.program)]
            by_axis = ([bounds[axis] for bounds in given] for axis in range(len(array.dims)))
            dims = [Dim(_agreed(low for low, _ in pairs), _agreed(high for _, high in pairs)) for pairs in by_axis]
            dims = [dim if dim.lower else Dim() for dim in (*dims[:-1], Dim(dims[-1].lower))]
            guessed = replace(array, dims=tuple(dims), attributes=array.attributes | {Attr.GUESSED_BOUNDS})
            self._guessed[array] = guessed if guessed.dims != array.dims else array
        return self._guessed[array]


def _agreed(bounds: Iterable[Expr]) -> Expr | None:
    values = set(map(integer, bounds))
    value = values.pop() if len(values) == 1 else None
    return None if value is None else Const(value)
