"""The constant bounds that a code gives an allocatable array. Known at compile time, they shorten every address."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from fortlane.compiler.frontend.read.text import bracketed, split
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Const, Dim, Expr, Range, Ref, Variable
from fortlane.compiler.ir.fold import ONE, integer
from fortlane.errors import UnsupportedError


def allocated_bounds(allocated: Ref) -> list[tuple[Expr, Expr]]:
    """Return the lower and upper bounds that an object of an `allocate` statement states."""
    stated = allocated.parts[-1].subscripts
    return [(dim.lower or ONE, dim.upper or ONE) if isinstance(dim, Range) else (ONE, dim) for dim in stated]


def with_guessed_bounds(program: Program, array: Variable) -> Variable:
    """Return an array with the bounds on which all its `allocate` statements agree. Its last extent may grow.

    A loop checks each guess when it starts, and runs serially if one is wrong.
    """
    if not array.has(Attr.ALLOCATABLE) or not array.dims or array.storage not in ("module", "component"):
        return array
    given = [allocated_bounds(found) for found in _allocations(array, program)]
    by_axis = ([bounds[axis] for bounds in given] for axis in range(len(array.dims)))
    dims = [Dim(_agreed(low for low, _ in pairs), _agreed(high for _, high in pairs)) for pairs in by_axis]
    dims = [dim if dim.lower else Dim() for dim in (*dims[:-1], Dim(dims[-1].lower))]
    guessed = replace(array, dims=tuple(dims), attributes=array.attributes | {Attr.GUESSED_BOUNDS})
    return guessed if guessed.dims != array.dims else array


def _allocations(array: Variable, program: Program) -> Iterator[Ref]:
    """Yield the objects of the `allocate` statements that give bounds to an array. No body is lowered for this."""
    for unit in program.units():
        for statement in unit.statements:
            if f"{array.name}(" in statement.key and (listed := statement.key.partition("allocate(")[2]):
                for item in split(bracketed(f"({listed}")[1].rpartition("::")[2]):
                    with suppress(UnsupportedError):
                        found = Lowering(program.scope(unit), statement.at)(item) if "=" not in item else None
                        if isinstance(found, Ref) and found.path[-1] is array and found.parts[-1].subscripts:
                            yield found


def _agreed(bounds: Iterable[Expr]) -> Expr | None:
    values = set(map(integer, bounds))
    value = values.pop() if len(values) == 1 else None
    return None if value is None else Const(value)
