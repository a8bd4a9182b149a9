"""The passing of dummies of assumed rank. Fortran can make such an array only by a call with one of known rank."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fortlane.abi.layouts import MAX_RANK
from fortlane.compiler.bindings.declarations import local_name
from fortlane.compiler.bindings.shim import Shim, cases
from fortlane.compiler.bindings.shim_modules import identifier, indented
from fortlane.compiler.ir import Attr, Variable


def with_ranks(shim: Shim, places: Mapping[Variable, str], body: list[str]) -> list[str]:
    """Return statements that run `body` where each of these dummies stands for the array in its slot.

    Each dummy has an internal procedure, which is called with a pointer of the right rank and calls the next.
    """
    dummies, procedures = list(places), list[str]()
    for count in range(len(dummies), 0, -1):
        name, known = f"fl_ranked_{count}", dummies[:count]
        head = f"recursive subroutine {name}({', '.join(map(local_name, known))})"
        procedures += [head, *indented([*(_declaration(shim, dummy) for dummy in known), *body]), "end subroutine"]
        body = _choose_rank(shim, name, known, places[known[-1]])
    return [*body, "contains", *procedures]


def _declaration(shim: Shim, dummy: Variable) -> str:
    words = [shim.module.imports.type_name(dummy.type), "target", *filter(dummy.has, (Attr.OPTIONAL, Attr.CONTIGUOUS))]
    return f"{', '.join(words)} :: {local_name(dummy)}(..)"


def _choose_rank(shim: Shim, name: str, dummies: Sequence[Variable], place: str) -> list[str]:
    *earlier, dummy = dummies
    passed, branches = list(map(local_name, earlier)), {}
    for rank in range(MAX_RANK + 1):
        pointer, lines = shim.pointer(identifier(f"fl_rank{rank}", dummy.name), dummy.type, rank, place)
        branches[str(rank)] = [*lines, f"call {name}({', '.join([*passed, pointer])})"]
    lines = cases(f"{place}%rank", branches)
    if not dummy.has(Attr.OPTIONAL):
        return lines
    absent = f"  call {name}({', '.join(passed)})"
    return [f"if (c_associated({place}%address)) then", *indented(lines), "else", absent, "end if"]
