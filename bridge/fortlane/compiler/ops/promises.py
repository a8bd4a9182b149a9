"""Refuse a promise that can apply to nothing in its loop. One that is merely redundant may stay."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.effects import Effects, effects_of, written_in, written_variables
from fortlane.compiler.analysis.promises import names_of
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Do, Path, Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.walk import references, statements
from fortlane.compiler.scalarise.generators import Generators
from fortlane.errors import Error, ManifestError, UnsupportedError, did_you_mean


@dataclass
class _Uses:
    """What the source of an op's loops may use, in any branch. The dummies of callees are not among it."""

    procedures: set[Procedure] = field(default_factory=set)
    paths: set[Path] = field(default_factory=set)
    written: set[Variable] = field(default_factory=set)
    of_callees: set[Variable] = field(default_factory=set)  # their locals

    def add(self, effects: Effects, written: Collection[Variable], is_callee: bool) -> None:
        named = {found.path for stmt in effects.statements for found in references(stmt)}
        named |= {(variable,) for stmt in effects.opaque for variable in stmt.mentions}
        named |= {(stmt.index,) for stmt in effects.statements if isinstance(stmt, Do)}
        self.paths |= {path for path in named if not (is_callee and path[0].storage == "dummy" and len(path) == 1)}
        self.written.update(written)
        self.of_callees |= {path[0] for path in named if is_callee and path[0].storage in ("local", "result")}

    def named(self, name: str) -> list[Path]:
        return [path for path in self.paths if name in names_of(path)]


def check_promises(
    entry: Entry, kernel: Procedure, loops: Sequence[Do], program: Program, met: Iterable[Procedure] = ()
) -> None:
    """Raise ManifestError for all such promises of an op. `met` has callees that only inlining could find."""
    if any((entry.private, entry.independent, entry.pure, entry.random, entry.cache)):
        uses = _uses(kernel, loops, met)
        if errors := list(_idle(entry, uses, program)):
            raise Error.of_all(errors)


def _uses(kernel: Procedure, loops: Sequence[Do], met: Iterable[Procedure]) -> _Uses:
    inside = {stmt for loop in loops for stmt in statements([loop])}
    own = Effects(kernel, set(statements(kernel.body or ())) - inside if loops else ())
    uses = _Uses({kernel})
    uses.add(own, written_in(own), False)
    first = [*_callees_in(own), *met]
    uses.procedures.update(reachable(kernel, lambda caller: first if caller is kernel else _callees(caller)))
    for callee in uses.procedures - {kernel}:
        with suppress(UnsupportedError):
            if callee.resolve_body:
                uses.add(effects_of(callee), written_variables(callee), True)
    return uses


def _callees_in(effects: Effects) -> list[Procedure]:
    hidden = (procedure for stmt in effects.opaque for procedure in stmt.procedures)
    named = (*(call.procedure for call in effects.calls), *effects.passed_on, *hidden)
    return [callee for callee in named if isinstance(callee, Procedure)]


def _callees(procedure: Procedure) -> list[Procedure]:
    with suppress(UnsupportedError):
        return _callees_in(effects_of(procedure)) if procedure.resolve_body else []
    return []


def _idle(entry: Entry, uses: _Uses, program: Program) -> Iterator[ManifestError]:
    variables = {name for path in uses.paths for name in names_of(path)}
    procedures = {procedure.name for procedure in uses.procedures}
    drawn = {word for word in map(Generators(program, entry).word_for, uses.procedures) if word}
    known = {"private": variables, "independent": variables, "pure": procedures, "cache": procedures | variables}
    for option, names in (known | {"random": drawn}).items():
        for name in getattr(entry, option):
            # A callee may reach a member under another name.
            if option != "random" and "%" in name and set(name.split("%")) <= names:
                continue
            if name not in names:
                cause = f"{option}=({name}) names nothing that the loop of `{entry.driver}` uses."
                similar = did_you_mean(name.rpartition("%")[2], procedures if option == "random" else names)
                yield ManifestError(cause, entry.at, similar or "Remove it.")
            elif why := _why_idle(option, name, uses, program):
                yield ManifestError(f"{option}=({name}) has no effect, since {why}.", entry.at, "Remove it.")


def _why_idle(option: str, name: str, uses: _Uses, program: Program) -> str:
    """Return why a promise cannot apply to what it names, or an empty string if it can."""
    named = [procedure for procedure in uses.procedures if procedure.name == name]
    if option == "pure":
        is_inlined = all(found.module or found.has(ProcedureAttr.STATEMENT_FUNCTION) for found in named)
        return f"`{name}` at {named[0].at} has a source, and fortlane analyses that" if is_inlined else ""
    if option == "cache" and named:
        return "" if any(_remembers(found, program) for found in named) else f"`{name}` sets no saved variable"
    if option == "random":
        return ""
    paths = uses.named(name)
    parts = [part for path in paths for part in path]
    if any(part.has(Attr.POINTER, Attr.TARGET, Attr.ASSOCIATE_NAME, Attr.EQUIVALENCED) for part in parts):
        return ""  # it may be written under another name
    if not any(path[0] in uses.written for path in paths):
        return f"the loop never writes `{name}`"
    if option == "independent" and all(path[0] in uses.of_callees for path in paths):
        return f"`{name}` is a local variable of a procedure that the loop calls"
    is_scalar = not any(part.dims or part.type.derived for part in parts)
    return f"`{name}` is a scalar, so it has no elements" if option == "independent" and is_scalar else ""


def _remembers(procedure: Procedure, program: Program) -> bool:
    """Return whether a call of a procedure may set a variable that outlasts it, other than an argument."""
    with suppress(UnsupportedError):
        bodies = [found for found in reachable(procedure, _callees) if found.resolve_body]
        written = {variable for found in bodies for variable in written_variables(found)}
        is_saved = any(variable.has(Attr.SAVE) or variable.storage in ("module", "common") for variable in written)
        return is_saved or any(program.dialect_of(found).saves_locals for found in bodies)
    return True
