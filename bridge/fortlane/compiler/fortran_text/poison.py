"""Statements that poison the scalar routine's own variables in the checked run of `verify`."""

from __future__ import annotations

from collections.abc import Iterator

from fortlane.compiler.fortran_text.patched_sources import marker
from fortlane.compiler.ir import Type, Variable
from fortlane.errors import Location

_PLACE = Location("(poison)", 1)


def poisoning(variables: dict[str, Variable]) -> list[str]:
    """Return the lines that poison these variables, which are given by their names in the routine."""
    parts = (_assignments(name, variable.type, bool(variable.dims)) for name, variable in variables.items())
    lines = [f"      {line}" for part in parts for line in part]
    return [marker(_PLACE), "    if (fl_trial%checks /= 0) then", *lines, "    end if"] if lines else []


def poisoning_in_place(name: str, array: Variable) -> list[str]:
    """Return the statements that poison an array which is allocated within the loop."""
    return [f"if (fl_trial%checks /= 0) {line}" for line in _assignments(name, array.type, True)]


def _assignments(target: str, of: Type, is_array: bool) -> Iterator[str]:
    """Yield an assignment for each part that one can reach, which leaves out an array within an array."""
    if of.derived:
        for component in of.derived.components:
            if not component.is_indirect and not (is_array and component.dims):
                yield from _assignments(f"{target}%{component.name}", component.type, is_array or bool(component.dims))
    elif of.base == "integer":
        yield f"{target} = -{3 << (8 * of.kind - 4)}_{of.kind}"
    elif value := {"real": "fl_nan", "complex": "fl_nan*(1, 1)", "logical": ".true.", "character": "'?'"}.get(of.base):
        yield f"{target} = {value}"
