"""The maps of a manifest: which wrappers it needs, and which of their loops are ops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fortlane.compiler.analysis.effects import written_dummies
from fortlane.compiler.bindings.maps.wrappers import INDEX, Wrapper, always_shared, goes_by_address
from fortlane.compiler.bindings.shim_modules import identifier
from fortlane.compiler.frontend.read.manifest import PROMISES, Entry
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.entities import specific_procedures
from fortlane.errors import BuildError, Error, Location, ManifestError, UnsafeKernelError, UnsupportedError

_SUFFIX = ".maps"


@dataclass(frozen=True, kw_only=True)
class LoopEntry(Entry):
    """The LOOP_OP of a wrapper, which messages show as the MAP_OP that it stands for."""

    named: Entry

    @property
    def spelling(self) -> str:
        return self.named.spelling

    @property
    def text(self) -> str:
        return replace(self.named, **{promise: getattr(self, promise) for promise in PROMISES}).text


@dataclass
class MapLoop:
    """One wrapper of a kernel. `entry` is its op, unless it is serial, and `refusal` says why that of a MAP_OP is."""

    wrapper: Wrapper
    entry: LoopEntry | None
    refusal: Error | None = None


class Maps:
    """The `loops` of each entry and kernel, or else its `problem`. Their wrappers join the program.

    `rejected` has the compiler's complaint for each line of the manifest whose wrappers it could not build.
    """

    def __init__(self, entries: Sequence[Entry], program: Program, rejected: Mapping[str, str]) -> None:
        self.program, self._rejected = program, rejected
        self.loops: dict[Entry, dict[Procedure, list[MapLoop]]] = defaultdict(dict)
        self.problems: dict[tuple[Entry, Procedure], UnsupportedError] = {}
        lines: dict[Source, list[Location]] = defaultdict(list)  # an edit of one file rebuilds only its own wrappers
        self.specifics = {entry: _specifics(entry, program) for entry in entries if entry.kind in ("MAP_OP", "ROUTINE")}
        for entry, specifics in self.specifics.items():
            for kernel in (k for k in specifics if entry.kind == "MAP_OP" or k.has(ProcedureAttr.ELEMENTAL)):
                try:
                    loops = self.loops[entry][kernel] = list(self._loops(entry, kernel))
                except UnsupportedError as error:
                    self.problems[entry, kernel] = UnsupportedError(error.cause, error.at or kernel.at, error.remedy)
                    continue
                source = program.unit_of(kernel).source
                texts = (line for loop in loops for line in _fitted(loop.wrapper.text, source.dialect.free_width))
                lines[source] += (entry.at._replace(text=text) for text in texts)
        for source, own in lines.items():
            path = source.path.with_name(source.path.name + _SUFFIX)
            program.add(replace(source, path=path, fixed=False, lines=tuple(own), dependencies=()))
        # Only the patched module may have this name, and an interface body would give the dummies other keywords.
        for wrapper in (loop.wrapper for loop in self):
            program.scope_of(wrapper.procedure).entities[wrapper.called] = wrapper.kernel

    def __iter__(self) -> Iterator[MapLoop]:
        return (loop for kernels in self.loops.values() for loops in kernels.values() for loop in loops)

    def _loops(self, entry: Entry, kernel: Procedure) -> Iterator[MapLoop]:
        if complaint := self._rejected.get(_place(entry.at)):
            raise UnsupportedError(f"its map, since the compiler rejects the loop generated for it ({complaint})")
        count = sum(map(len, self.loops[entry].values()))
        for number, shared in enumerate(_sharings(entry, kernel), count + 1):
            name = identifier("fl_map", str(number), entry.driver)
            changes: dict[str, Any] = {"kind": "LOOP_OP", "kernel": name, "over": (INDEX,), "named": entry}
            changes |= {"driver": f"{entry.driver}__{number}"} if number > 1 else {}  # a GPU finds a loop by this name
            op = LoopEntry(**vars(entry) | changes) if entry.kind == "MAP_OP" else None
            yield MapLoop(Wrapper(self.program, kernel, name, shared, op is not None), op)

    def rejection(self, error: BuildError) -> dict[str, str]:
        """Return what to add to `rejected`, if the error of a build lies in a wrapper."""
        places = {_place(entry.at) for entry, kernels in self.loops.items() if kernels}
        return {_place(error.at): error.cause} if error.at and _place(error.at) in places else {}

    def to_plan(self, entries: Sequence[Entry]) -> list[Entry]:
        """Return these entries in their places, with no MAP_OP among them, and then the ops of their maps."""
        return [*map(as_routine, entries), *(loop.entry for loop in self if loop.entry and loop.entry.named in entries)]

    def settle(self, refusals: Mapping[Entry, Error]) -> dict[Entry, Error]:
        """Make the loops that are refused serial, and return the errors of the manifest's entries that remain."""
        remaining = dict(refusals)
        for loop in self:
            # Only an op has the streams of `random=`.
            if loop.entry and isinstance(remaining.get(loop.entry), UnsafeKernelError) and not loop.entry.random:
                loop.refusal, loop.entry = remaining.pop(loop.entry), None
        return {named_entry(entry): error for entry, error in remaining.items()}


def _place(at: Location) -> str:
    return f"{at.file}:{at.line}"


def holds_wrappers(source: Source) -> bool:
    """Return whether a source is generated for maps. It may need the patches of the user's modules."""
    return source.path.suffix == _SUFFIX


def as_routine(entry: Entry) -> Entry:
    """Return a MAP_OP as a ROUTINE, which finds its kernel in the same way, and any other entry as it is."""
    return replace(entry, kind="ROUTINE") if entry.kind == "MAP_OP" else entry


def named_entry(entry: Entry) -> Entry:
    """Return the line of the manifest that the entry of an op comes from."""
    return entry.named if isinstance(entry, LoopEntry) else entry


def _specifics(entry: Entry, program: Program) -> tuple[Procedure, ...]:
    kernels = specific_procedures(program.kernel_of(as_routine(entry)))
    if entry.kind == "MAP_OP" and any(kernel.has(ProcedureAttr.PROGRAM) for kernel in kernels):
        raise ManifestError(f"`{entry.kernel}` is a main program.", entry.at, "Name a subroutine or a function.")
    return kernels


def _sharings(entry: Entry, kernel: Procedure) -> list[set[Variable]]:
    """Return the shared dummies of each wrapper.

    One object or string for all points is uniform in the loop, which is much faster, so it gets a wrapper of its own.
    """
    dummies, written = kernel.signature.dummies, written_dummies(kernel)
    switches = {name.partition("%")[0] for name, _ in entry.when}
    shared = always_shared(kernel) | {dummy for dummy in dummies if dummy.name in switches}
    single = {
        dummy
        for dummy in dummies
        if goes_by_address(dummy) and dummy.intent != "out" and (dummy.type.derived or dummy not in written)
    }
    return [shared | single, shared] if entry.kind == "MAP_OP" and single - shared else [shared]


def _fitted(text: str, width: int) -> list[str]:
    """Return the lines of free-form text, with the long ones continued."""
    room = width - 2
    cut = ("&\n&".join(line[n : n + room] for n in range(0, len(line), room)) for line in text.splitlines())
    return "\n".join(cut).splitlines()
