"""The shim that calls one procedure."""

from __future__ import annotations

from collections.abc import Mapping

from fortlane.abi.description import Datum, Routine
from fortlane.compiler.analysis.effects import written_dummies
from fortlane.compiler.bindings.calls.dummies import PassedArgument, pass_dummy, pass_result, spelling
from fortlane.compiler.bindings.calls.original import particle_loop
from fortlane.compiler.bindings.calls.ranks import with_ranks
from fortlane.compiler.bindings.calls.sizes import Sizes
from fortlane.compiler.bindings.catalogue import TypeCatalogue, problem_of
from fortlane.compiler.bindings.code_addresses import Likeness, likeness_of
from fortlane.compiler.bindings.declarations import (
    binding_suffix,
    interface_block,
    is_explicit,
    local_name,
    procedure_head,
)
from fortlane.compiler.bindings.programs import subroutine_name
from fortlane.compiler.bindings.shim import Shim, slot
from fortlane.compiler.bindings.shim_modules import ShimModule, identifier, indented
from fortlane.compiler.ir import Attr, Procedure, ProcedureAttr, Type, Variable
from fortlane.compiler.ir.walk import variables
from fortlane.compiler.ops import Op
from fortlane.errors import UnsupportedError

MAX_BRANCHES = 6  # optional dummies whose absence needs a call of its own


def bind_procedure(
    module: ShimModule, types: TypeCatalogue, procedure: Procedure, symbol: str, op: Op | None = None
) -> Routine:
    """Generate the shim of a procedure, and return its description, with a `problem` if it cannot be bound.

    `op` is given for a kernel that runs over a container. The address of an INDIRECT procedure comes in a slot.
    """
    routine = Routine(procedure.name, symbol, is_program=procedure.has(ProcedureAttr.PROGRAM))
    routine.is_elemental = procedure.has(ProcedureAttr.ELEMENTAL)
    routine.origin = f"{procedure.module}{'::' * bool(procedure.module)}{procedure.name} at {procedure.at}"
    finished = len(module.procedures)
    try:
        if procedure.has(ProcedureAttr.SOURCELESS):
            raise UnsupportedError(f"`{procedure.name}`, which has no source")
        if not procedure.has(ProcedureAttr.INDIRECT) and (confined := module.program.confinement(procedure)):
            remedy = "List a procedure that calls it as a ROUTINE. Its loops then run as an op."
            raise UnsupportedError(f"a call from Python of {confined}", procedure.at, remedy)
        unit = module.program.way_into(procedure)
        routine.comment = (module.program.interface_of(unit) or unit).comment or unit.comment
        _bind(Shim(module, types), procedure, routine, op)
    except UnsupportedError as error:
        del module.procedures[finished:]
        routine.symbol, routine.slots, routine.is_function = "", [], False
        routine.problem = problem_of(UnsupportedError(error.cause, error.at or procedure.at, error.remedy))
    return routine


def _bind(shim: Shim, procedure: Procedure, routine: Routine, op: Op | None) -> None:
    signature, sizes = procedure.signature, Sizes(shim, procedure, exact=op is not None)
    written = written_dummies(procedure)
    bound = op.bound if op else ()
    if op and op.layout:
        name = op.entry.particles or bound[0].name
        if any(dummy.name == name and dummy not in bound for dummy in signature.dummies):
            name += "_particles"
        container = Datum(name, "particles", type=op.layout.name, passed=True, written=bool(written & set(bound)))
        container.declaration = f"particles({op.layout.name}) :: {name}"
        container.may_alias = _may_alias(op)
        routine.slots.append(container)
    arguments: dict[Variable, PassedArgument] = {}
    ranked: dict[Variable, str] = {}
    for dummy in signature.dummies:
        if dummy.has(Attr.ASSUMED_RANK):
            if op:
                raise UnsupportedError(f"`{dummy.name}`, which has assumed rank, in an op over particles", dummy.at)
            ranked[dummy] = slot(len(routine.slots))
        if dummy not in bound:
            arguments[dummy] = pass_dummy(sizes, routine.symbol, dummy, len(routine.slots), dummy in written)
            arguments[dummy].datum.declaration = spelling(dummy)
            routine.slots.append(arguments[dummy].datum)
    if varying := variables(*sizes.expressions) & set(bound):
        through = min(variable.name for variable in varying)
        raise UnsupportedError(f"a bound that depends on the particle, through `{through}`")
    actuals = {dummy: argument.actual for dummy, argument in arguments.items()}
    before = [line for argument in arguments.values() for line in argument.before]
    if signature.result:
        sizes.require_room(signature.result)
    before += sizes.statements(routine.symbol.replace("fl_", "fl_sizes_", 1), actuals)
    after = [line for argument in arguments.values() for line in argument.after]
    if routine.is_program:
        after.append("call fl_end_program()")
    is_indirect = procedure.has(ProcedureAttr.INDIRECT)
    form, name = "call {}", "fl_target" if is_indirect else callable_name(shim, procedure)
    if takes_labels(shim, procedure):
        # Its module declares a subroutine, which gfortran compiles as the function that it is taken for.
        shim.declare("integer(8) :: fl_code")
        before += Likeness(name).take_address(name, "fl_code")
        like, name = likeness_of(shim.module.program, Type("procedure", interface=procedure)), "fl_target"
        before += shim.procedure_pointer(name, like, "fl_code")
    if is_indirect:
        like = likeness_of(shim.module.program, Type("procedure", interface=procedure))
        before += shim.procedure_pointer(name, like, f"{slot(len(routine.slots))}%tag")
        routine.slots.append(Datum(name, "procedure", target=-1))
    if signature.result:
        result, form = pass_result(shim, signature.result, len(routine.slots))
        result.datum.declaration, routine.is_function = spelling(signature.result), True
        routine.slots.append(result.datum)
        before, after = [*before, *result.before], [*after, *result.after]
    tests = {dummy: argument.presence for dummy, argument in arguments.items() if argument.presence}
    if len(tests) > MAX_BRANCHES:
        raise UnsupportedError(
            f"over {MAX_BRANCHES} optional dummies that are `value`, dynamic, a class or a procedure"
        )

    def call(more: Mapping[Variable, str]) -> list[str]:
        given = {dummy: {**actuals, **more}[dummy] for dummy in signature.dummies}
        # gfortran passes no pointer to such an array, not even a contiguous one.
        aliases = {
            variable: identifier("fl_plain", variable.name) for variable in given if _is_volatile_array(variable)
        }
        lines = calls(form, name, given | aliases, tests, procedure)
        names = ", ".join(f"{alias} => {given[dummy]}" for dummy, alias in aliases.items())
        return [f"associate ({names})", *indented(lines), "end associate"] if aliases else lines

    if op:
        # The checks have left the declared extents in the slots.
        before += [line for dummy, argument in arguments.items() if is_explicit(dummy) for line in argument.before]
    sections = [before, particle_loop(shim, op, actuals, call) if op else call({}), after]
    if ranked:
        sections = [with_ranks(shim, ranked, [line for section in sections for line in section])]
    shim.finish(routine.symbol, routine.origin, *sections)


def _is_volatile_array(dummy: Variable) -> bool:
    return dummy.has(Attr.VOLATILE, Attr.ASYNCHRONOUS) and is_explicit(dummy) and not dummy.has(Attr.OPTIONAL)


def _may_alias(op: Op) -> str:
    """Return the name of an array of particles that an op can reach besides its container, if there is one."""
    assert op.layout
    kernels = [module.kernel for module, _ in op.loops]
    paths = [
        path
        for kernel in kernels
        for path in (*kernel.roles.of, *(ref.path for ref in kernel.captures.members.values()))
    ]
    shared = (variable for path in paths if path[0].storage != "local" for variable in path)
    return next((variable.name for variable in shared if variable.dims and variable.type.derived is op.layout.type), "")


def calls(
    form: str, name: str, given: dict[Variable, str], tests: dict[Variable, str], procedure: Procedure
) -> list[str]:
    """Return a call for each way in which the dummies in `tests` can be absent."""
    if tests:
        (dummy, test), *others = tests.items()
        without = {variable: actual for variable, actual in given.items() if variable is not dummy}
        present, absent = (indented(calls(form, name, rest, dict(others), procedure)) for rest in (given, without))
        return [f"if ({test}) then", *present, "else", *absent, "end if"]
    dummies = procedure.signature.dummies
    words = [
        actual if dummy is dummies[place] else f"{_keyword(procedure, dummy)}={actual}"
        for place, (dummy, actual) in enumerate(given.items())
    ]
    return [form.replace("{}", f"{name}({', '.join(words)})")]


def _keyword(procedure: Procedure, dummy: Variable) -> str:
    is_named = procedure.module or procedure.has(ProcedureAttr.MODULE, ProcedureAttr.INDIRECT)
    return dummy.name if is_named else local_name(dummy)


def takes_labels(shim: Shim, procedure: Procedure) -> bool:
    """Return whether this stands for a module's subroutine with alternate returns, which no statement can call so."""
    result = procedure.signature.result
    return bool(procedure.module) and result is shim.module.program.scope_of(procedure).alternate_return


def callable_name(shim: Shim, procedure: Procedure) -> str:
    """Return the name by which a shim calls a procedure, and give the shim what it needs for that."""
    program = shim.module.program
    unit = program.way_into(procedure)
    if unit.parent and (procedure.module or procedure.has(ProcedureAttr.MODULE)):
        return shim.module.procedure(procedure.module or unit.parent.name, procedure)
    name = subroutine_name(unit) if unit.kind == "program" else procedure.name
    head = procedure_head(program.scope(unit), procedure.signature, name, False, binding_suffix(unit.header.text))
    shim.declare(*interface_block(head))
    return name
