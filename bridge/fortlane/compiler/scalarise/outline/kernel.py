"""The kernel: one parallel loop, as the scalar passes hand it on and as the back ends take it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fortlane.compiler.analysis.roles import Roles
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import (
    FALSE,
    INTEGER,
    Body,
    Dim,
    Do,
    Expr,
    Origin,
    Path,
    Procedure,
    Require,
    Stmt,
    Type,
    Variable,
)
from fortlane.compiler.ir.fold import ONE, all_of, any_of
from fortlane.compiler.scalarise.outline.capture import Captures
from fortlane.compiler.scalarise.outline.scatters import Log, ScatterPlan
from fortlane.errors import Location, UnsafeKernelError


def job_member(name: str, of: Type = INTEGER, rank: int = 0) -> Variable:
    """Return the variable for a field of `fl_job`, the structure that describes one task of the run time."""
    return Variable(name, of, (Dim(ONE, None, True),) * rank, origin=Origin.JOB)


class ExitPath(NamedTuple):
    """What is known at the call of one path to a side exit."""

    tests: tuple[Expr, ...]  # no iteration takes it unless all of these hold, the outermost first
    is_settled: bool | None  # whether the iterations take it if they do, whatever their data


@dataclass(frozen=True)
class ExitSite:
    """The side exits of one line."""

    at: Location
    refusal: UnsafeKernelError
    paths: list[ExitPath]

    def condition(self, is_settled: bool) -> Expr:
        """Return the test at the call that one of its settled paths, or one of the others, is open."""
        return any_of(all_of(path.tests) for path in self.paths if bool(path.is_settled) == is_settled)


@dataclass(frozen=True)
class Parallel:
    """An inlined loop that should run in parallel."""

    entry: Entry
    loop: Do
    nest: Collection[tuple[Location, str]]  # the inner loops of a nest, by place and index name
    is_kept: Callable[[Variable], bool]  # whether a variable's value matters after the loop
    required: Sequence[Require]  # the preconditions of `when=`
    draws: bool = False  # whether it has random streams
    # Restates the refusals of the role analysis that inlining has found a better cause for.
    explained: Callable[[UnsafeKernelError], UnsafeKernelError] = lambda error: error
    callees: Collection[Procedure] = ()  # the procedures that have been inlined
    is_repeated: bool = False  # whether one call of its routine may run it again, and then perhaps as the original


@dataclass(frozen=True)
class Kernel:
    """A loop, and what the passes have found out so far. After the last pass, the loop runs from FIRST to LAST."""

    source: Parallel
    loop: Do
    preconditions: tuple[Require, ...]
    captures: Captures = field(default_factory=Captures)
    starts: Mapping[Variable, Expr] = field(default_factory=dict)  # each is set to its value when the loop starts
    roles: Roles = field(default_factory=Roles)
    scatters: Mapping[Path, ScatterPlan] = field(default_factory=dict)
    log: Log = field(default_factory=Log)
    copies: Mapping[Variable, bool] = field(default_factory=dict)  # one for each thread; True if the last value is kept
    # For each kept copy, the array that holds the number of the chunk that last wrote each element.
    stamps: Mapping[Variable, Variable] = field(default_factory=dict)
    logs_output: bool = False  # otherwise output is a side exit
    has_exits: bool = False
    inherited: Collection[Variable] = ()  # those whose earlier values the original may need after a side exit
    exits: tuple[ExitSite, ...] = ()  # once they have their numbers

    @property
    def guards(self) -> list[Expr]:
        """All that must be true when the loop starts. Otherwise the original runs."""
        return [*(required.test for required in self.preconditions), *self.roles.guards.values()]

    @property
    def may_exit(self) -> Expr:
        """The test at the call that an iteration's own data can lead to a side exit."""
        return any_of(site.condition(is_settled=False) for site in self.exits)

    def is_kept(self, variable: Variable) -> bool:
        """Return whether a variable's value matters after the loop, or after a part of it."""
        is_interrupted = not self.exits or self.may_exit != FALSE or self.source.is_repeated
        return (is_interrupted and variable in self.inherited) or self.source.is_kept(variable)

    def stamped_by(self, variable: Variable) -> Variable | None:
        """Return the copy whose stamps this variable holds, if it holds any."""
        return next((copy for copy, stamps in self.stamps.items() if stamps is variable), None)

    def is_nested(self, stmt: Stmt) -> bool:
        """Return whether a statement is one of the inner loops of the parallel nest."""
        return isinstance(stmt, Do) and (stmt.at, stmt.index.name) in self.source.nest

    def with_body(self, body: Body) -> Kernel:
        return replace(self, loop=replace(self.loop, body=body))
