"""Pieces of straight code are gathered into as few loops over the lanes as their dependences allow."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from fortlane.compiler.ir import (
    Apply,
    Assign,
    Attr,
    Body,
    Call,
    Declare,
    Defer,
    If,
    Lanes,
    Output,
    Stmt,
    Stop,
    Variable,
)
from fortlane.compiler.ir.walk import map_bodies, reads, references, statements, subexpressions, variables, written
from fortlane.errors import Location

MOST_GATHERS = 32  # that gain from sharing one loop; the addresses of more would not fit the registers


@dataclass
class _Group:
    simd: bool | None  # None for statements that run once for all lanes
    body: list[Stmt] = field(default_factory=list)
    read: set[Variable] = field(default_factory=set)
    changed: set[Variable] = field(default_factory=set)
    acts: bool = False  # on something other than variables
    stops: bool = False
    turns: set[str] = field(default_factory=set)  # `sin` and `cos` in one SIMD loop would fuse into a scalar call
    line: Location | None = None  # the only one that it may hold

    @classmethod
    def of(cls, piece: Stmt) -> _Group:
        inside = list(statements([piece]))
        return cls(
            piece.simd if isinstance(piece, Lanes) else None,
            list(piece.body) if isinstance(piece, Lanes) else [piece],
            set().union(*map(reads, inside)),
            written([piece]).union(*(stmt.variables for stmt in inside if isinstance(stmt, Declare))),
            any(isinstance(stmt, Defer | Output | Call) for stmt in inside),
            any(isinstance(stmt, Stop) for stmt in inside),
            {e.name for stmt in inside for e in subexpressions(stmt) if isinstance(e, Apply)} & {"sin", "cos"},
        )

    def must_follow(self, earlier: _Group) -> bool:
        clash = self.changed & (earlier.read | earlier.changed) or self.read & earlier.changed
        return bool(clash) or self.stops or earlier.stops or (self.acts and earlier.acts)

    def admits(self, other: _Group) -> bool:
        return (self.simd, self.line) == (other.simd, other.line) and not (
            self.simd and len(self.turns | other.turns) > 1
        )

    def absorb(self, other: _Group) -> None:
        self.body += other.body
        self.read |= other.read
        self.changed |= other.changed
        self.turns |= other.turns
        self.acts, self.stops = self.acts or other.acts, self.stops or other.stops


def fuse(body: Body, isolated: Collection[Location]) -> Body:
    """The SIMD code of a line in `isolated` shares no loop with that of another line."""
    result: list[Stmt] = []
    for straight, group in groupby(body, _is_straight):
        run = list(group)
        result += (
            _scheduled(run, isolated)
            if straight
            else (
                stmt if isinstance(stmt, Lanes) else map_bodies(stmt, partial(fuse, isolated=isolated)) for stmt in run
            )
        )
    return tuple(result)


def _is_straight(stmt: Stmt) -> bool:
    return isinstance(stmt, Assign | Declare) or (isinstance(stmt, Lanes) and not stmt.reduction)


def _scheduled(pieces: list[Stmt], isolated: Collection[Location]) -> list[Stmt]:
    """A piece joins the last group of its kind, unless a later group must precede it."""
    groups: list[_Group] = []
    early = _addressing(pieces)
    forgotten: dict[Variable, None] = {}
    for piece in pieces:
        if isinstance(piece, Declare):
            forgotten.update(dict.fromkeys(piece.variables))
            continue
        new = _Group.of(piece)
        new.line = piece.at if new.simd and piece.at in isolated else None
        if fresh := tuple(variable for variable in forgotten if variable in new.changed or variable in new.read):
            new.body.insert(0, Declare(piece.at, fresh))
            new.changed.update(fresh)
            forgotten = {variable: None for variable in forgotten if variable not in fresh}
        earliest = next((n for n in reversed(range(len(groups))) if new.must_follow(groups[n])), -1)
        if (
            new.simd
            and earliest >= 0
            and any(variable.has(Attr.OFFSET) for variable in new.read & groups[earliest].changed)
        ):
            earliest += 1  # with the offsets of all lanes at hand, their cache misses overlap
        later = groups[max(earliest, 0) :]
        home = next((group for group in (later if piece in early else reversed(later)) if group.admits(new)), None)
        if home:
            home.absorb(new)
        else:
            groups.insert(earliest + 1 if new.simd is None else len(groups), new)
    result: list[Stmt] = []
    for group in groups:
        result += group.body if group.simd is None else [Lanes(group.body[0].at, group.simd, _joined(group.body))]
    return [*result, *([Declare(pieces[-1].at, tuple(forgotten))] if forgotten else [])]


def _addressing(pieces: list[Stmt]) -> set[Stmt]:
    """The integer steps towards an offset. Taken early, they let several gathers share one loop."""
    found: set[Stmt] = set()
    needed: set[Variable] = set()
    subscripts = (variables(*element.indices) for stmt in statements(pieces) for element in references(stmt))
    if sum(any(variable.has(Attr.OFFSET) for variable in used) for used in subscripts) > MOST_GATHERS:
        return found
    for piece in (piece for piece in reversed(pieces) if isinstance(piece, Lanes) and piece.simd):
        targets = written([piece])
        if any(target.has(Attr.OFFSET) or (target in needed and target.type.base == "integer") for target in targets):
            found.add(piece)
            needed = needed.union(*map(reads, piece.body))
    return found


def _joined(body: list[Stmt]) -> Body:
    """Neighbours under the same mask share one test."""
    result: list[Stmt] = []
    for stmt in sorted(body, key=lambda stmt: not isinstance(stmt, Declare)) if _forgets_commute(body) else body:
        last = result[-1] if result else None
        if (
            isinstance(stmt, If)
            and isinstance(last, If)
            and last.test == stmt.test
            and not last.otherwise
            and not stmt.otherwise
            and written([last]).isdisjoint(variables(stmt.test))
        ):
            result[-1] = If(last.at, last.test, (*last.then, *stmt.then))
        else:
            result.append(stmt)
    return tuple(result)


def _forgets_commute(body: list[Stmt]) -> bool:
    """Whether nothing is used before it is forgotten."""
    used: set[Variable] = set()
    for stmt in body:
        if isinstance(stmt, Declare) and not used.isdisjoint(stmt.variables):
            return False
        used |= written([stmt]).union(*map(reads, statements([stmt])))
    return True
