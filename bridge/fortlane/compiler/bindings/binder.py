"""The binding of a whole manifest: every entry, module, COMMON block and type, and the description of them all."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from fortlane.abi.description import Callee, Container, Description, Owner, Routine
from fortlane.abi.serialisation import dumps
from fortlane.compiler.bindings.calls.call_shim import bind_procedure
from fortlane.compiler.bindings.calls.pointers import PointerBinder
from fortlane.compiler.bindings.catalogue import TypeCatalogue, key_of, problem_of
from fortlane.compiler.bindings.data.commons import probe_common
from fortlane.compiler.bindings.data.conversions import bind_conversion
from fortlane.compiler.bindings.data.particles import LENGTH_MODULE
from fortlane.compiler.bindings.data.private_data import show_private_data, show_private_members
from fortlane.compiler.bindings.data.probes import probe_module, probe_type
from fortlane.compiler.bindings.data.unlimited import add_unlimited_routines
from fortlane.compiler.bindings.footprints import Footprints
from fortlane.compiler.bindings.hooks import bind_hook
from fortlane.compiler.bindings.loop_results import loop_results
from fortlane.compiler.bindings.maps.binding import bind_maps
from fortlane.compiler.bindings.maps.plan import Maps, as_routine, holds_wrappers, named_entry
from fortlane.compiler.bindings.operators import DefinedOperators, specifics_of
from fortlane.compiler.bindings.outside_state import OutsideState
from fortlane.compiler.bindings.programs import patch_programs
from fortlane.compiler.bindings.shim import UNLIMITED_MODULE
from fortlane.compiler.bindings.shim_modules import Exports, ShimModule, identifier
from fortlane.compiler.bindings.state.reach import describe_state
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.listed_sources import Listed
from fortlane.compiler.frontend.read.manifest import Entry, Manifest
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.resolve.named_calls import CallIndex
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Binding, DerivedType, Generic, Procedure, ProcedureAttr, TypeAttr
from fortlane.compiler.ir.entities import has_bound_assignment, specific_procedures
from fortlane.compiler.ops import Op
from fortlane.compiler.ops.container_ops import Layout
from fortlane.errors import UnsupportedError
from fortlane.progress import stage

LARGE_SOURCES, LARGE_ENTRIES = 32, 100  # above either, shims are pooled
SOURCES_IN_POOL = 16


class Binder:
    """The shims of a library. Each source gets a file of calls and one of probes, so that an edit rebuilds few.

    In a large code, that would take half as long to compile as the code itself, most of it to read the same modules.
    There the sources without ops share files, which are not optimised.
    """

    def __init__(self, manifest: Manifest, program: Program, copies: Copies, rejected: Mapping[str, str]) -> None:
        self.manifest, self.program, self.copies = manifest, program, copies
        self.exports, self.types = Exports(program, copies, rejected), TypeCatalogue(program)
        self.calls: dict[str, ShimModule] = {}
        self.probes: dict[str, ShimModule] = {}
        self.conversions = ShimModule("fl_conversions", self.exports)
        self.operators, self._index = DefinedOperators(program), CallIndex(program)
        self._outside = OutsideState(self._index)
        self.bound: dict[str, tuple[Procedure, Op | None]] = {}  # what each shim calls
        self.layouts: Mapping[str, Layout] = {}
        self._method = cache(self._bind_method)  # several types may share one
        self._pooled: set[Source] = set()

    def _module(self, group: dict[str, ShimModule], source: Source | None) -> ShimModule:
        prefix = "fl_calls" if group is self.calls else "fl_probes"
        name = identifier(prefix, *label(source, self.manifest)) if source else prefix
        if source and source in self._pooled:
            pool = int(name[-8:], 16) % math.ceil(len(self.manifest.sources) / SOURCES_IN_POOL)
            own = () if source.dialect.flags == self.program.dialect.flags else source.dialect.flags
            name = identifier(prefix, *own, f"pool_{pool}")
        return group.setdefault(name, ShimModule(name, self.exports, source, source in self._pooled))

    def _calls_of(self, procedure: Procedure) -> ShimModule:
        source = None if procedure.has(ProcedureAttr.SOURCELESS) else self.program.unit_of(procedure).source
        return self._module(self.calls, source)

    def describe(self, layouts: Mapping[str, Layout], ops: Sequence[Op], maps: Maps) -> Description:
        """Generate all the shims, and return the description that the run time reads."""
        program, self.layouts = self.program, layouts
        kernels = {entry: program.kernel_of(as_routine(entry)) for entry in self.manifest.entries}
        named = (kernel for kernel in kernels.values() if isinstance(kernel, Procedure) and kernel.resolve_body)
        patch_programs(program, self.copies, [unit.parent or unit for unit in map(program.unit_of, named)])
        if len(self.manifest.sources) > LARGE_SOURCES or len(kernels) > LARGE_ENTRIES:
            with_ops = {program.unit_of(op.procedure).source for op in ops}
            self._pooled = {source for source in program.sources if not holds_wrappers(source)} - with_ops
        generated = {LENGTH_MODULE, *(layout.vector_type.module for layout in layouts.values())}
        description = Description(
            str(self.manifest.path),
            [self._driver(number, *pair, ops, maps) for number, pair in enumerate(kernels.items(), 1)],
            [
                self._probe(name, scope.unit.source, probe_module, scope)
                for name, scope in program.modules.items()
                if name not in generated
            ],
            [self._probe(block, None, probe_common, block, scopes) for block, scopes in program.commons().items()],
            {key: self._type(key, key.partition("::")[0] not in generated) for key in self.types.all},
            [self._container(layout) for layout in layouts.values()],
            program.dialect.typed("integer").kind,
            [loop for op in ops for loop in op.described],
        )
        listed = {routine.symbol: self.bound[routine.symbol][0] for routine in _usable(description.drivers)}
        listed = {symbol: procedure for symbol, procedure in listed.items() if not self.bound[symbol][1]}
        description.interfaces = PointerBinder(self.types, self._calls_of, listed).bind_all()
        self.probes[UNLIMITED_MODULE] = ShimModule(UNLIMITED_MODULE, self.exports)
        add_unlimited_routines(self.probes[UNLIMITED_MODULE], self.types)
        footprints = Footprints(self._index, ops)
        methods = [method for owner in description.types.values() for method in owner.methods]
        for routine in _usable(description.drivers):
            routine.footprint = footprints.of(self.bound[routine.symbol][0])
            for call in routine.maps:
                (wrapper,) = call.callee.routines
                if call.callee.entry:  # an op may add random streams, or views that are static
                    routine.footprint = footprints.of(self.bound[wrapper.symbol][0])
                wrapper.footprint = routine.footprint
        for routine in _usable([*description.drivers, *methods]):
            unit, has_footprint = program.unit_of(self.bound[routine.symbol][0]), routine.footprint is not None
            has_callback = any(datum.base == "procedure" for datum in routine.slots)
            routine.keeps_thread = has_callback or self._outside.needs_callers_thread(unit, has_footprint)
        if any(routine.calls_mpi for routine in _usable([*description.drivers, *methods])):
            modules = dict.fromkeys(module for op in ops for module, _ in op.loops)
            for loop, module in zip(description.loops, modules, strict=True):
                loop.results = loop_results(module.views, self.types)
        if ops or program.hooks:  # otherwise `verify` has no two things to compare
            self._show_private(description)
        bound = {symbol: procedure for symbol, (procedure, _) in self.bound.items()}
        description.state = dumps(describe_state(self._index, self.manifest, description, bound))
        return description

    def _container(self, layout: Layout) -> Container:
        converter = bind_conversion(self.conversions, layout)
        return Container(layout.name, key_of(layout.type), key_of(layout.vector_type), layout.lanes, converter)

    def _show_private(self, description: Description) -> None:
        for owner in description.modules:
            show_private_data(owner, self.program.modules[owner.name], self.types, self.copies)
        for key, derived in self.types.all.items():
            has_source = key.partition("::")[0] in self.program.modules
            if isinstance(derived, DerivedType) and has_source and not derived.has(TypeAttr.ABSTRACT):
                show_private_members(description.types[key], derived, self.types, self.copies)

    def _probe(self, name: str, source: Source | None, probe: Callable[..., Owner], *subject: object) -> Owner:
        module = self._module(self.probes, source)
        finished = len(module.procedures)
        try:
            return probe(module, self.types, *subject)
        except UnsupportedError as error:
            del module.procedures[finished:]
            return Owner(name, problem=problem_of(error))

    def _bind(self, procedure: Procedure, symbol: str, op: Op | None = None) -> Routine:
        stage(f"binding {procedure.name} at {procedure.at}")
        module = self._calls_of(procedure)
        routine = bind_procedure(module, self.types, procedure, symbol, op)
        self.bound[symbol] = procedure, op
        if module.source and not routine.problem:
            unit = self.program.unit_of(procedure)
            routine.calls_mpi = self._outside.mpi_call(unit)
            # A rank that was stopped at a command would leave the others waiting.
            find_effect = self._outside.lasting_effect if routine.calls_mpi else self._outside.uncaught_effect
            routine.lasting_effect = find_effect(unit)
            routine.irreversible = self._outside.irreversible(unit) if routine.calls_mpi else None
            routine.hidden_state = self._outside.hidden_state(unit)
        return routine

    def _driver(self, number: int, entry: Entry, kernel: Procedure | Generic, ops: Sequence[Op], maps: Maps) -> Callee:
        op = next((op for op in ops if op.entry is entry and op.layout), None)
        specifics = specific_procedures(kernel)
        routines = [
            self._bind(specific, identifier("fl_call", specific.module, specific.name, entry.driver), op)
            for specific in specifics
        ]
        is_migrated = any(other.entry.kind == "LOOP_OP" and other.procedure in specifics for other in ops)
        is_serial = is_migrated and entry.kind in ("ROUTINE", "HOOK")
        callee = Callee(entry.driver, routines, isinstance(kernel, Generic), number, is_serial, entry.kind)
        callee.promises = [
            f"{promise}=({', '.join(names)}) of `{entry.driver}` at {entry.at}"
            for promise in ("private", "independent", "pure", "cache")
            if (names := getattr(entry, promise))
        ]
        own = (planned for planned in ops if named_entry(planned.entry) is entry)
        for loop in (module.kernel for planned in own for module, _ in planned.loops):
            if (clauses := loop.source.entry.clauses) and any(
                r.by_clause or r.is_cache for r in loop.roles.of.values()
            ):
                callee.promises.append(f"the OpenMP directive at {clauses.at}")
        bind_maps(maps, entry, callee, self.exports, self._bind)
        if entry.kind == "HOOK":
            (procedure,) = (hook for hook, named in self.program.hooks.items() if named is entry)
            callee.hook = list(self.program.hooks).index(procedure) + 1
            callee.replacement = bind_hook(procedure, routines[0], callee.hook, self.types, self.copies)
        return callee

    def _type(self, key: str, listed: bool) -> Owner:
        derived, (module, _, name) = self.types.all[key], key.partition("::")
        if module not in self.program.modules:  # a handle of MPI
            return self._probe(name, None, probe_type, derived)
        scope = self.program.modules[module]
        if isinstance(derived, UnsupportedError):
            return Owner(name, problem=problem_of(derived), listed=listed and scope.is_public(name))
        if derived.has(TypeAttr.ABSTRACT):
            return Owner(name, plain=False, listed=False)
        owner = self._probe(name, scope.unit.source, probe_type, derived)
        owner.listed &= listed
        owner.methods = self._bound_procedures(derived)
        owner.operators = [
            Callee(symbol, self._routines(bindings), True) for symbol, bindings in self.operators.of(derived).items()
        ]
        owner.assigns = any(callee.name == "=" for callee in owner.operators) or has_bound_assignment(derived)
        return owner

    def _bound_procedures(self, derived: DerivedType) -> list[Callee]:
        return [
            Callee(name, self._routines(specifics_of(derived, name)), bool(binding.specifics))
            for name, binding in derived.bindings.items()
            if not binding.private and name.replace("$", "_").isidentifier()
        ]

    def _routines(self, bindings: list[Binding]) -> list[Routine]:
        return [replace(self._method(b.procedure), receiver=b.passed or "") for b in bindings if b.procedure]

    def _bind_method(self, procedure: Procedure) -> Routine:
        return self._bind(procedure, identifier("fl_method", procedure.module, procedure.name))


def _usable(callees: Sequence[Callee]) -> list[Routine]:
    return [routine for callee in callees for routine in callee.routines if not routine.problem]


def label(source: Source | Listed, manifest: Manifest) -> tuple[str, str]:
    """Return a name for a source that is unique wherever the project lies, and its short name."""
    is_inside = source.path.is_relative_to(manifest.path.parent)
    name = str(source.path.relative_to(manifest.path.parent) if is_inside else source.path)
    return name + "/" * source.repeat, source.path.stem
