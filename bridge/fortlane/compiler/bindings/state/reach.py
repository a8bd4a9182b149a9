"""The graph of calls, with the static data that each procedure mentions and what else ties it to its process.

It goes by names, so it suits a program of any size, and errs on the side of data that are never read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from fortlane.abi.description import Description, Problem
from fortlane.abi.state_description import BOUND, EQUIVALENCED, POINTED, STREAMS, Node, State
from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.bindings.maps.plan import holds_wrappers
from fortlane.compiler.bindings.state.holders import Holders, keeps_locals
from fortlane.compiler.bindings.state.seeding import DRAWS, Seeding
from fortlane.compiler.frontend.read.directives import names_in_clauses
from fortlane.compiler.frontend.read.manifest import Manifest
from fortlane.compiler.frontend.read.text import NAME
from fortlane.compiler.frontend.read.units import BLOCK, USE, Unit
from fortlane.compiler.frontend.resolve.headers import entry_points
from fortlane.compiler.frontend.resolve.named_calls import CallIndex, NamedCalls
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.frontend.resolve.specifications import is_specification
from fortlane.compiler.frontend.resolve.standard_modules import STANDARD_MODULES
from fortlane.compiler.ir import Generic, Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.entities import specific_procedures
from fortlane.digests import digest, file_digest
from fortlane.errors import Location

_ARGV = {"getarg", "iargc", "get_command", "get_command_argument", "command_argument_count"}
_STATELESS = re.compile(
    r"mpi_abort|mpi_wtime|omp_get_\w+|ieee_\w+|[ed]time|second|getenv|getcwd|getpid|hostnm|[fi]date|i?time|backtrace|isnan"
)
_LINEAR_ALGEBRA = re.compile(
    r"[sdcz]{1,2}(?:asum|axpb?y|copy|s?dot[cu]?|nrm2|d?rotm?g?|d?r?scal|rscl|swap|cabs1|ger[cu]?|her2?|[sh]pr2?|syr2?)"
    r"|i[sdcz]amax|ila[a-z]{3}|lsamen?|[sd]isnan|xerbla|(?:ds|zc)(?:ge|po)sv"
    r"|[sdcz](?:bb|bd|di|g[begst]|h[befgps]|la|o[pr]|p[bfopst]|s[bfpty]|t[bfgprz]|u[np])[a-z0-9]{2,4}"
)
_TRANSFER = re.compile(
    r"(?:^|\))(?:(?:read|write|rewind|backspace|endfile|inquire|close|open)\((?:unit=)?([^,)]*).*"
    r"|(?:rewind|backspace|endfile)(\w+)$)"
    r"|^(?:if\(.*\))?read(?:\*|''|\w+)(?:,|$)"
)
_COMPUTED_LABEL = re.compile(r"bind\(c,name=(?!''\))")
_STANDARD_UNITS = {"*", "0", "6", "output_unit", "error_unit"}
_LOAD_THERE = "Call fortlane.load in that process, and set the code up there."


def describe_state(
    index: CallIndex, manifest: Manifest, description: Description, bound: Mapping[str, Procedure]
) -> State:
    """Describe the static data. `bound` has the procedure behind each routine's symbol."""
    program, holders = index.program, Holders(index.program)
    graph, entries, seeded = _Graph(index, manifest), {}, []
    drawing = [driver for entry, driver in zip(manifest.entries, description.drivers, strict=True) if entry.random]
    drawing += [loop.callee for driver in drawing for routine in driver.routines for loop in routine.maps]
    streamed = {routine.symbol for driver in drawing for routine in driver.routines}
    looping = {
        driver.name
        for entry, driver in zip(manifest.entries, description.drivers, strict=True)
        if entry.kind == "LOOP_OP"
    }
    partly_streamed = {routine.symbol for driver in drawing if driver.name in looping for routine in driver.routines}
    seeding, places = Seeding(index), {loop.place for loop in description.loops}
    for symbol, procedure in bound.items():
        unit = None if procedure.has(ProcedureAttr.SOURCELESS) else program.unit_of(procedure)
        entries[symbol] = [graph.add(unit) if unit else graph.add_sourceless(procedure)]
        if symbol in streamed:
            graph.streamed.update(entries[symbol])
        draws_too = unit and symbol in partly_streamed and seeding.draws_outside(unit, places)
        if (symbol in streamed and not draws_too) or (unit and seeding.is_seeded(unit)):
            seeded.append(symbol)
    listed = {symbol for interface in description.interfaces.values() for symbol in interface.targets}
    entries[POINTED] = [graph.add_targets([node for symbol in sorted(listed) for node in entries.get(symbol, ())])]
    units = list(program.units())
    return State(
        _digest(program, manifest),
        graph.finish(),
        entries,
        seeded,
        [unit.name for unit in units if unit.is_module],
        list(program.commons()),
        sorted({name for unit in units for name in _linked_names(unit)}),
        sorted({label for unit in units for label in _labels(unit)}),
        sorted({name for unit in units for name in _names_like_ours(index, unit)}),
        holders.find(),
        holders.types,
    )


def _digest(program: Program, manifest: Manifest) -> str:
    return digest(
        [(line.label, line.text) for source in program.sources for line in source.statements],
        [line.text for source in program.sources for line in source.lines if "$omp" in line.text.lower()],
        [dialect.flags for dialect in program.dialects],
        [entry.text for entry in manifest.entries],
        [file_digest(listed.path) for listed in manifest.c_sources],
    )


def _linked_names(unit: Unit) -> Iterator[str]:
    """Yield what the symbols of an external or `bind(c)` procedure may be, less trailing underscores."""
    for point in (unit, *entry_points(unit)):
        if "bind(c" in point.header.key:
            yield from (word.rstrip("_") for word in re.findall(r"[\w$]+", point.header.text.lower()))
        elif not unit.parent and not unit.is_module:
            yield point.name.rstrip("_")


def _names_like_ours(index: CallIndex, unit: Unit) -> list[str]:
    if holds_wrappers(unit.source) or not any("fl_" in line.key for line in unit.statements):
        return []
    names = index.calls_of(unit).names | index.program.scope(unit).specification.names.keys()
    return [name for name in names if name.startswith("fl_")]


def _labels(unit: Unit) -> Iterator[str]:
    for line in unit.statements:
        if "bind(c" in line.key:
            yield from re.findall(r"[\w$]+", line.text.lower())


class _Graph:
    """The nodes that the routines reach. Three more stand for the streams and for calls that name no procedure."""

    _streams, _implied, _indirect = range(3)

    def __init__(self, index: CallIndex, manifest: Manifest) -> None:
        self._index, self._program = index, index.program
        self._nodes = [Node([STREAMS], []), Node([], []), Node([], [])]
        self.streamed: set[int] = set()  # the nodes of the kernels with `random=`, whoever calls them
        self._numbers: dict[Unit, int] = {}
        self._pending: list[Unit] = []
        self._promised = {name for entry in manifest.entries for name in entry.pure}
        self._has_c = bool(manifest.c_sources)
        self._links_blas = bool(
            re.search("blas|lapack|mkl|blis", " ".join([*manifest.link, *manifest.depends]).lower())
        )
        self._hooks = {
            unit.main or unit: number for number, unit in enumerate(map(self._program.unit_of, self._program.hooks), 1)
        }
        self._nodes[self._implied].calls = [self.add(unit) for units in index.implied() for unit in units]
        self._nodes[self._implied].foreign = next(self._foreign_operators(), None)

    def add(self, unit: Unit) -> int:
        unit = unit.main or unit
        if unit not in self._numbers:
            self._numbers[unit] = len(self._nodes)
            self._nodes.append(Node([], []))
            self._pending.append(unit)
        return self._numbers[unit]

    def add_sourceless(self, procedure: Procedure) -> int:
        self._nodes.append(Node([], [], self._foreign(procedure.name, procedure.at)))
        return len(self._nodes) - 1

    def add_targets(self, listed: list[int]) -> int:
        """Return the node of a call through a pointer, which Python may have pointed at one of the `listed` nodes."""
        has_pointers = self._pointers or self._index.pointer_components or listed
        self._nodes[self._indirect].calls = [*listed, *map(self.add, self._targets() if has_pointers else ())]
        return self._indirect

    def finish(self) -> list[Node]:
        while self._pending:
            unit = self._pending.pop()
            self._nodes[self._numbers[unit]] = self._node(self._index.calls_of(unit))
        for number, node in enumerate(self._nodes):
            node.calls = sorted({*node.calls, *[self._streams] * (number in self.streamed)})
        return self._nodes

    def _targets(self) -> list[Unit]:
        """Return the procedures that are named without being called, so that a pointer or a dummy may refer to them."""
        named = {
            name
            for unit in self._program.units()
            for name in self._index.calls_of(unit).bare_names - self._program.scope(unit).results
            if name in self._index.units and not unit.is_module
        }
        lists = (lines for unit in self._program.units() for lines in (unit.statements, *unit.types.values()))
        initial = (line.key for lines in lists for line in lines if "pointer" in line.key)
        named |= {name for key in initial for name in re.findall(rf"=>({NAME})", key)}
        return [unit for name in sorted(named) for unit in self._index.units.get(name, ())]

    def _node(self, calls: NamedCalls) -> Node:
        unit, scope = calls.unit, self._program.scope(calls.unit)
        scopes = list(reachable(scope, lambda inner: [inner.host] if inner.host else []))
        pointed = (name for member, name in self._defaults if any(f"%{member}" in line.key for line in unit.statements))
        words = set(self._with_aliases(calls.names.union(names_in_clauses(unit), pointed)))
        names = words & self._module_data
        for host in scopes:
            if not host.unit.is_module:
                names.update(f"/{block}/" for block in host.specification.commons)
                names |= _large_locals(host)  # gfortran makes them static, and old codes rely on that
                names.update(EQUIVALENCED for _ in host.specification.equivalences)
                if keeps_locals(host.unit) or any(BLOCK.fullmatch(line.key) for line in host.unit.statements):
                    names |= words | host.specification.names.keys()
        node = Node(sorted(names), [self.add(callee.unit) for callee in calls.callees], hook=self._hooks.get(unit, 0))
        if any(_may_imply_calls(host.unit) for host in scopes):
            node.calls.append(self._implied)
        members = (f"%{name}" for name in self._index.pointer_components)
        if words & self._pointers or any(member in line.key for member in members for line in unit.statements):
            node.calls.append(self._indirect)
        node.reads_argv = bool(_ARGV & words)
        node.transfers = next(self._transfers(scope), None)
        node.foreign = next(self._foreign_data(calls, scopes), self._computed_label if BOUND in words else None)
        for is_member, name in calls.unknown_callees:
            found = None if is_member else scope.find(name)
            at = next(line.at for line in calls.statements if name in line.key)
            if name in self._index.pointer_components if is_member else not found and name in _constructs_names(unit):
                continue
            if isinstance(found, Variable) and (found.type.base == "procedure" or found.storage == "dummy"):
                node.calls += [self._indirect] * found.is_indirect  # a caller names what it passes as a dummy
            elif name in DRAWS:
                node.draws = node.draws or _draws(name, at)
            elif name not in _ARGV and not self._is_stateless(found):
                node.foreign = node.foreign or self._foreign(name, at)
        return node

    def _foreign_operators(self) -> Iterator[Problem]:
        for unit in self._program.units():
            for name in {face.name for face in unit.interfaces if "(" in face.name}:
                yield from self._sourceless(self._program.scope(unit).find(name))

    def _sourceless(self, found: object) -> Iterator[Problem]:
        """Yield a problem for each procedure behind a name that has no source and may have state."""
        for procedure in specific_procedures(found) if isinstance(found, Procedure | Generic) else ():
            if procedure.resolve_body is None and not self._is_stateless(procedure):
                yield from filter(None, [self._foreign(procedure.name, procedure.at)])

    @cached_property
    def _computed_label(self) -> Problem | None:
        lines = (line for unit in self._program.units() for line in unit.statements if _COMPUTED_LABEL.search(line.key))
        cause = "it may use a variable whose binding label is an expression, so its symbol is not known."
        return next((_problem(cause, line.at, "Write the label as one literal.") for line in lines), None)

    @cached_property
    def _described(self) -> set[str]:
        """The names of the interfaces that are not abstract."""
        faces = [face for unit in self._program.units() for face in unit.interfaces if not face.abstract]
        return {name for face in faces for name in (face.name, *face.specifics)}

    def _is_stateless(self, found: object) -> bool:
        """Return whether a procedure without source is pure, and cannot be the program's own, which may read data."""
        if not isinstance(found, Procedure | Generic) or self._has_c:
            return False
        return all(
            procedure.has(ProcedureAttr.PURE) and not (procedure.has(ProcedureAttr.BIND) and self._has_bound_procedures)
            for procedure in specific_procedures(found)
        )

    @cached_property
    def _has_bound_procedures(self) -> bool:
        return any("bind(c" in unit.header.key for unit in self._program.units())

    def _foreign(self, name: str, at: Location) -> Problem | None:
        if (
            name in self._promised
            or _STATELESS.fullmatch(name)
            or (self._links_blas and _LINEAR_ALGEBRA.fullmatch(name))
        ):
            return None
        return _problem(f"it may call `{name}`, which has no Fortran source, so its state is not known.", at)

    def _foreign_data(self, calls: NamedCalls, scopes: list[Scope]) -> Iterator[Problem]:
        scope, lines = scopes[0], calls.unit.statements
        for line in (line for host in scopes for line in host.unit.statements if line.key.startswith("pointer(")):
            if re.match(rf"pointer\({NAME},", line.key):
                yield _problem("it uses a Cray pointer, which is an address in this process.", line.at)
        declarations = (line.key for line in calls.statements if "(" in line.key and is_specification(line))
        in_bounds = {name for key in declarations for name in re.findall(rf"({NAME})\(", key)}
        for name in sorted((calls.bare_names | in_bounds) - scope.dummies):
            is_declared = any(name in host.specification.names for host in scopes) and name in calls.bare_names
            if is_declared or not self._described.isdisjoint(self._with_aliases(frozenset([name]))):
                yield from self._sourceless(scope.find(name))
        for name in sorted(calls.names) if self._uses_prebuilt else ():
            module = scope.prebuilt_source(name)
            if module and not module.startswith("mpi") and name not in self._promised:
                at = next((line.at for line in lines if name in line.key), calls.unit.header.at)
                yield _problem(f"it uses `{name}` of the module `{module}`, which has no source.", at)

    @staticmethod
    def _transfers(scope: Scope) -> Iterator[Problem]:
        for line in scope.unit.statements:
            if not (found := _TRANSFER.search(line.key)):
                continue
            # Old codes open their input file on unit 5, which `read *` then reads.
            if (unit := found[1] or found[2]) not in _STANDARD_UNITS or "read" in found[0][:5]:
                variable = scope.find(unit.partition("(")[0]) if re.fullmatch(rf"{NAME}(\(.*)?", unit or "") else None
                if not (isinstance(variable, Variable) and variable.type.base == "character"):
                    yield _problem("it may use a file that this process has open.", line.at, "Close the file first.")

    def _with_aliases(self, names: frozenset[str]) -> Iterator[str]:
        yield from names
        for name in names & self._aliases.keys():
            yield from reachable(name, lambda alias: sorted(self._aliases.get(alias, ())))

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        """What else a name may stand for: a renamed variable, the members of a namelist, or a module's COMMON block."""
        aliases: dict[str, set[str]] = {}
        for unit in self._program.units():
            for key in (line.key for line in unit.statements):
                pairs = re.findall(rf"({NAME})=>({NAME})", key) if "=>" in key and USE.fullmatch(key) else []
                if key.startswith("namelist/"):
                    listed = re.findall(NAME, key.removeprefix("namelist"))
                    pairs = [(group, name) for group in re.findall(rf"/({NAME})/", key) for name in listed]
                if "bind(c" in key:
                    declared = self._program.scope(unit).specification.names.keys() & re.findall(NAME, key)
                    pairs = [(name, BOUND) for name in (*declared, *re.findall(rf"/{NAME}/", key))]
                for alias, name in pairs:
                    aliases.setdefault(alias, set()).add(name)
            if unit.is_module:
                specification = self._program.scope(unit).specification
                for name in set().union(*specification.equivalences):
                    aliases.setdefault(name, set()).add(EQUIVALENCED)
                for block, members in specification.commons.items():
                    for name in {*members}.union(*specification.equivalences):
                        aliases.setdefault(name, set()).add(f"/{block}/")
        return aliases

    @cached_property
    def _defaults(self) -> set[tuple[str, str]]:
        """The pointer components whose default values are variables of modules, each with that variable."""
        keys = (line.key for unit in self._program.units() for lines in unit.types.values() for line in lines)
        pairs = (pair for key in keys for pair in re.findall(rf"({NAME})(?:\([:,]+\))?=>({NAME})", key))
        return {(member, name) for member, name in pairs if name in self._module_data or name in self._aliases}

    @cached_property
    def _module_data(self) -> set[str]:
        modules = [self._program.scope(unit).specification for unit in self._program.units() if unit.is_module]
        blocks = {f"/{block}/" for module in modules for block in module.commons}
        return {BOUND, EQUIVALENCED, *blocks, *(name for module in modules for name in module.names)}

    @cached_property
    def _pointers(self) -> set[str]:
        """The names of procedure pointers."""
        keys = (line.key for unit in self._program.units() for line in unit.statements if "pointer" in line.key)
        lists = [key.partition("::")[2] for key in keys if key.startswith("procedure(") or "external" in key]
        for scope in (self._program.scope(unit) for unit in self._program.units() if _has_pointer_statement(unit)):
            lists += [name for name in scope.specification.names if _is_procedure_pointer(scope.find(name))]
        return {name for listed in lists for name in re.findall(rf"(?:^|,)({NAME})", listed)}

    @cached_property
    def _uses_prebuilt(self) -> bool:
        used = {module for source in self._program.sources for unit in source.units for module in unit.used}
        return any(not name.startswith("mpi") for name in used - {*self._program.modules, *STANDARD_MODULES})


def _may_imply_calls(unit: Unit) -> bool:
    """Return whether a unit declares or uses anything that could be an operator, or a type with final procedures."""
    return bool(unit.types or unit.block_types or unit.interfaces or unit.used)


def _large_locals(scope: Scope) -> set[str]:
    """Return the local arrays, objects and strings."""
    return {
        name
        for name, said in scope.specification.names.items()
        if said.dims or (said.type and said.type.word in ("type", "character"))
        if name not in scope.dummies and said.common is None
    }


def _constructs_names(unit: Unit) -> set[str]:
    """Return the associate names of a unit, and the arrays and strings that it declares, in a `block` too."""
    names = set()
    for line in unit.statements:
        if is_specification(line) and "external" not in line.key and not line.key.startswith("procedure"):
            attributes, _, listed = line.key.rpartition("::")
            after = "" if "dimension" in attributes or attributes.startswith("character") else r"\("
            names.update(re.findall(rf"(?:^|,)({NAME}){after}", listed))
        elif re.match(rf"({NAME}:)?(associate|selecttype|selectrank)\(", line.key):
            names.update(re.findall(rf"({NAME})=>", line.key))
    return names


def _has_pointer_statement(unit: Unit) -> bool:
    return any(line.key.startswith("pointer") for line in unit.statements)


def _is_procedure_pointer(found: object) -> bool:
    return isinstance(found, Variable) and found.type.base == "procedure" and found.is_indirect


def _problem(cause: str, at: Location, remedy: str = _LOAD_THERE) -> Problem:
    return Problem(cause, *at, remedy)


def _draws(name: str, at: Location) -> Problem:
    remedy = "Make the routine start with `call random_seed(put=...)`, from a seed that it takes as an argument."
    return _problem(
        f"it may call `{name}`, whose generator belongs to this process.",
        at,
        f"{remedy} Or load the code in that process.",
    )
