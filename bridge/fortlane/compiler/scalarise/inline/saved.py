"""A callee's locals that may hold a value before the call. They are scratch only if every call sets them first."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.dataflow import computed_from
from fortlane.compiler.analysis.effects import written_variables
from fortlane.compiler.analysis.promises import Carried
from fortlane.compiler.analysis.refusals import KEEP_SERIAL, proposing
from fortlane.compiler.frontend.read.directives import threadprivate_names
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.data_statements import MAX_DATA
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
    TRUE,
    Assign,
    Attr,
    Body,
    Do,
    If,
    Procedure,
    ProcedureAttr,
    Repeat,
    SideExit,
    Stmt,
    Type,
    Variable,
    ref,
)
from fortlane.compiler.ir.entities import NOWHERE
from fortlane.compiler.ir.fold import ZERO, negation
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import find_all, is_constant, mentioned, reads, redeclared, statements, substitute
from fortlane.compiler.obstacles import note
from fortlane.compiler.scalarise.arrays.stores import store
from fortlane.compiler.scalarise.arrays.values import variable_of, whole_value
from fortlane.compiler.scalarise.generators import Generators, callees, likely_distribution, outputs_of
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.errors import InlinedLocation, LimitError, Location, UnsafeKernelError, cannot_analyse

_ZEROS = {"integer": ZERO, "real": ZERO, "complex": ZERO, "logical": FALSE}  # a saved variable starts as one


@dataclass(frozen=True)
class StaleRead:
    """A read that may see what an earlier call left."""

    at: Location
    may_follow_write: bool  # false if it is certain to see that


@dataclass(frozen=True)
class SavedState:
    """What a procedure may keep from one call to the next."""

    stale: dict[Variable, StaleRead]
    advances: bool  # whether each call computes it from its old value, as a generator does
    is_cache: bool  # whether it is used as a cache is
    recurs: bool  # whether any call may compute it from its old value
    shared: list[Assign]  # the stores to modules and COMMON blocks that it may cause to be skipped


def saved_state(body: Body, declared: Mapping[Variable, Variable]) -> SavedState:
    """Find the stale reads in an inlined body. `declared` gives the user's variable for each one to look at."""
    found, stale, advances = Accesses(body, declared), dict[Variable, StaleRead](), False
    assignments = find_all(body, Assign)
    for path, accesses in found.by_path.items():
        if read := next((access for access in accesses if access.is_exposed), None):
            stale.setdefault(declared[path[0]], StaleRead(read.stmt.at, read.may_follow(accesses)))
            is_always_set = bool(found.defined_at_end.get(path))
            advances = advances or (is_always_set and _follows_from_itself(path[0], assignments, body))
    carried = Carried(body, {path: uses for path, uses in found.by_path.items() if declared[path[0]] in stale})
    recurs = any(carried.is_recurrence(path) for path in found.by_path if declared[path[0]] in stale)
    shared = [stmt for stmt in find_all(carried.skippable, Assign) if stmt.target.root.global_name]
    return SavedState(stale, advances, carried.is_cache, recurs, shared)


def _follows_from_itself(state: Variable, assignments: list[Assign], body: Body) -> bool:
    """Return whether a variable's new value is always computed from its old one, other than by counting."""
    derived = computed_from({state}, assignments)
    skipped = set(statements(stmt for stmt in statements(body) if isinstance(stmt, If | Do | Repeat)))
    always = (stmt for stmt in assignments if stmt not in skipped)
    updates = (accumulation(stmt) for stmt in always if stmt.target.root is state and reads(stmt) & derived)
    return any(not update or not all(is_constant(term) for _, term in update.terms) for update in updates)


class SharedLocal(NamedTuple):
    """The procedure of a saved local, and the flag that says whether the original has recorded its address."""

    owner: Procedure
    flag: Variable


class SavedVariables:
    """The saved locals of an op's callees. Each thread has a copy of a cache, and the others that last are shared."""

    def __init__(self, top: Values, entry: Entry, program: Program) -> None:
        self._top, self._entry, self._program = top, entry, program
        self._generators = Generators(program, entry)
        self.shared: dict[Variable, SharedLocal] = {}  # the saved locals that the loop uses as they are
        self._copies: dict[Variable, Variable] = {}  # every saved local, by the scratch that stands for it in a call
        self._refusals: dict[tuple[str, str], UnsafeKernelError] = {}  # of those, if they turn out to have no role
        self._advancing: set[Procedure] = set()  # those that look like generators
        self._caches: dict[Variable | Procedure, Variable] = {}  # for each saved local; a procedure has a flag
        self._lasting: dict[Variable, Variable] = {}  # the same, by the scratch that stands for them in each call

    def settle(
        self,
        saved: SavedState,
        used: Collection[Variable],
        procedure: Procedure,
        kept: Mapping[Variable, Variable],
    ) -> None:
        """Emit the start of a procedure's cache, and refuse any other `used` variable that links two calls.

        `kept` gives the saved local for each scratch variable of this call.
        """
        cached = {}
        self._copies |= {made: local for made, local in kept.items() if local in used}
        if self._may_remember(saved, procedure):
            takes_procedures = any(dummy.type.base == "procedure" for dummy in procedure.signature.dummies)
            lasting = (pair for pair in kept.items() if takes_procedures or pair[1] in saved.stale)
            cached = {made: local for made, local in lasting if self._can_start(local, procedure)}
            self._start(cached, procedure)
            for stmt in saved.shared[:1]:  # the original's own cache would no longer fit it
                cause = (
                    f"`{procedure.name}` keeps a part of its cache in `{stmt.target.root.name}`, "
                    "which other routines share, and the rest in saved locals."
                )
                note(UnsafeKernelError(cause, stmt.at, "List the routine as a ROUTINE."))
        self._check(saved, [variable for variable in used if variable not in cached.values()], procedure, kept)

    def with_caches(self, body: Body) -> Body:
        """Return an inlined body in which the variables of each cache outlast their calls and the iteration."""
        if not self._lasting:
            return body
        present = set(mentioned(body))
        for made, local in self._copies.items():  # a procedure that is passed in may make it scratch in one call only
            if local in self.shared and made in present and made not in self._lasting:
                note(self._refusals[local.name, self.shared[local].owner.name])
        return substitute(redeclared(body, lambda made: [] if made in self._lasting else [made]), self._lasting)

    def _may_remember(self, saved: SavedState, procedure: Procedure) -> bool:
        if procedure.name in self._entry.cache:
            return True
        if not self._entry.clauses or procedure.has(ProcedureAttr.STATEMENT_FUNCTION):
            return False
        own = threadprivate_names(self._program.unit_of(procedure))
        is_scratch = all(read.may_follow_write for read in saved.stale.values())
        is_plain = not (saved.recurs or self._may_be_generator(saved, procedure)) and (is_scratch or saved.is_cache)
        return is_plain and all(variable.name in own for variable in saved.stale)

    def _can_start(self, local: Variable, procedure: Procedure) -> bool:
        """Return whether the procedure writes a local, and its value before the first call is known."""
        is_zero = not (local.has(Attr.INITIALISED) or self._program.dialect_of(procedure).presets_locals)
        is_known = local.initial is not None or is_zero
        return is_known and local in written_variables(procedure) and not local.has(Attr.TARGET, Attr.IN_NAMELIST)

    def _start(self, cached: Mapping[Variable, Variable], procedure: Procedure) -> None:
        """Emit the initial values of a cache: once if its variables can last, and otherwise at each call."""
        out = self._top.out

        def initialise() -> None:
            for made, local in cached.items():
                value = self._top.value(local.initial) if local.initial else _ZEROS.get(local.type.base)
                if value is not None:
                    store(out, whole_value(ref(made)), value)

        if not cached or any(local.type.base not in _ZEROS for local in cached.values()):
            initialise()
            return
        flag = out.temporary("is_started", LOGICAL)
        with out.collecting() as first_call:
            initialise()
            out.assign(flag, TRUE)
        out.emit(If(out.at, negation(flag), tuple(first_call)))
        owners: dict[Variable, Variable | Procedure] = {**cached, flag.root: procedure}
        for made, owner in owners.items():
            at = NOWHERE if owner is procedure else made.at
            lasting = Variable(made.name, made.type, made.dims, attributes=frozenset({Attr.CACHED}), at=at)
            self._lasting[made] = self._caches.setdefault(owner, lasting)

    def _may_be_generator(self, saved: SavedState, procedure: Procedure) -> bool:
        """Return whether a procedure's state advances, or it keeps spare numbers from another generator."""
        inner = (callee for callee in reachable(procedure, callees) if callee is not procedure)
        draws = (c.name == "random_number" or c in self._advancing or self._generators.word_for(c) for c in inner)
        return _has_form_of_generator(procedure) and (saved.advances or any(draws))

    def _advised(
        self, error: UnsafeKernelError, name: str, saved: SavedState, procedure: Procedure
    ) -> UnsafeKernelError:
        """Propose only a promise that may be true. If one variable is certain to be stale, others follow from it."""
        entry = self._entry
        if self._may_be_generator(saved, procedure):
            self._advancing.add(procedure)
            if distribution := likely_distribution(procedure):
                return proposing(
                    error, entry, f"If it is the state of a {distribution} generator", "random", procedure.name
                )
        elif all(read.may_follow_write for read in saved.stale.values()):
            return proposing(error, entry, "If every call sets it first", "private", name)
        elif saved.is_cache and not saved.advances:
            return proposing(error, entry, "If it only remembers earlier work", "cache", procedure.name)
        error.remedy = KEEP_SERIAL
        return error

    def _share(self, local: Variable, made: Variable, procedure: Procedure, refusal: UnsafeKernelError) -> None:
        """Let the loop use a saved local itself. Its address is known once the original has called its procedure."""
        out = self._top.out
        flag = Variable(f"{local.name}_is_found", Type("logical", 1), attributes=frozenset({Attr.IS_FOUND}))
        found = self.shared.setdefault(local, SharedLocal(procedure, flag))
        self._lasting[made] = local
        self._refusals[local.name, procedure.name] = refusal
        cause = f"the saved variables of `{procedure.name}` are found when the original first calls it."
        side_exit = SideExit(procedure.at, None, False, UnsafeKernelError(cause, procedure.at))
        out.emit(If(out.at, negation(ref(found.flag)), (side_exit,)))

    def _can_share(self, local: Variable, procedure: Procedure) -> bool:
        if procedure.has(ProcedureAttr.STATEMENT_FUNCTION) or local.type.base not in _ZEROS:
            return False
        return local.has(Attr.SAVE) and local.name not in threadprivate_names(self._program.unit_of(procedure))

    def explained(self, error: UnsafeKernelError) -> UnsafeKernelError:
        """Restate the refusal of each shared saved local, with the remedy that its procedure suggests."""
        for obstacle in error.obstacles:
            calls = obstacle.at.calls if isinstance(obstacle.at, InlinedLocation) else ()
            for better in filter(None, (self._refusals.get((obstacle.variable, name)) for name, _ in calls)):
                obstacle.cause, obstacle.at, obstacle.remedy = better.cause, better.at, better.remedy
                obstacle.promise = better.promise
        return error

    def _check(
        self, saved: SavedState, used: Collection[Variable], procedure: Procedure, kept: Mapping[Variable, Variable]
    ) -> None:
        written, entry = written_variables(procedure), self._entry
        for variable in (variable for variable in used if variable.name not in entry.private):
            name, read = variable.name, saved.stale.get(variable)
            if not read and variable.has(Attr.SAVE) and self._program.entries_of(procedure)[1:]:
                read = StaleRead(variable.at, True)  # another ENTRY point may read it
            if variable.has(Attr.SAVE) and variable.has(Attr.TARGET) and variable in written:
                cause = f"`{name}` is saved and a target, so a pointer may see what the last iteration left in it."
                note(proposing(UnsafeKernelError(cause, variable.at), entry, "If none does", "private", name))
            elif read and variable not in written and not variable.has(Attr.IN_NAMELIST):
                note(_unknown_value(variable, read))
            elif read and procedure.name in entry.cache:
                note(_cannot_cache(variable, read))
            elif read:
                cause = (
                    f"`{name}` keeps its value between calls of `{procedure.name}`, and a call may read it before it "
                    "has written it, so it carries a value from one call to the next."
                )
                refusal = self._advised(UnsafeKernelError(cause, read.at), name, saved, procedure)
                made = next((made for made, local in kept.items() if local is variable), None)
                if made and self._can_share(variable, procedure):
                    self._share(variable, made, procedure, refusal)
                else:
                    note(refusal)


def _cannot_cache(variable: Variable, read: StaleRead) -> UnsafeKernelError:
    if variable.has(Attr.INITIALISED) and variable.initial is None and not variable.is_indirect:
        return _unknown_value(variable, read)
    why = "its size is not fixed" if variable.is_indirect else "a namelist or a -finit flag may give it its first value"
    cause = f"fortlane cannot give each thread a copy of the saved local `{variable.name}`, since {why}."
    return UnsafeKernelError(cause, read.at, "List the routine as a ROUTINE.")


def _unknown_value(variable: Variable, read: StaleRead) -> UnsafeKernelError:
    if not variable.has(Attr.INITIALISED):
        return UnsafeKernelError(f"`{variable.name}` is read here, but nothing sets it.", read.at, "Give it a value.")
    remedy = "Move it to a module or a COMMON block."
    if (constant_size(variable) or 0) > MAX_DATA:
        cause = f"the saved local `{variable.name}` is a table of over {MAX_DATA} elements."
        return LimitError(cause, variable.at, remedy)
    return cannot_analyse(
        f"the initial value of the saved local `{variable.name}`, as it is given", variable.at, remedy
    )


def _has_form_of_generator(procedure: Procedure) -> bool:
    """Return whether a procedure gives one real value, and takes none."""
    signature = procedure.signature
    reals = [dummy for dummy in signature.dummies if dummy.type.base == "real"]
    inputs = set().union(*map(reads, statements(procedure.body or ())))
    if signature.result:
        return signature.result.type.base == "real" and not signature.result.dims and inputs.isdisjoint(reals)
    return (
        bool(reals)
        and reals == outputs_of(procedure)
        and (len(reals) == 1 or likely_distribution(procedure) == "normal")
    )


def check_no_preset_is_read(locals_: Iterable[object], body: Sequence[Stmt]) -> None:
    """Raise UnsafeKernelError if the body may read one of these values before it has written it.

    Under -finit-real and its kin, a local has a value before it is assigned. The kernels' own copies have none.
    """
    variables = [whole.root for whole in map(variable_of, locals_) if whole]
    for path, accesses in Accesses(tuple(body), variables).by_path.items() if variables else ():
        if early := next((access for access in accesses if access.is_exposed), None):
            cause = f"`{path[0].name}` may be read before it is set, and would then have the value of a -finit flag."
            raise UnsafeKernelError(cause, early.stmt.at, "Set it on every path, or take that flag out of FFLAGS.")
