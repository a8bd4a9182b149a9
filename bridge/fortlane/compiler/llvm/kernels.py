"""The LLVM module of one parallel loop, with a function for each variant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from fortlane.compiler.ir import Attr, Builtin, Variable, is_builtin, ref
from fortlane.compiler.ir.shapes import sizeof
from fortlane.compiler.ir.walk import expressions_in, needed_by, references
from fortlane.compiler.lanes.divergence import native_statements
from fortlane.compiler.lanes.target import CLOCK, LANE, LANES, Target
from fortlane.compiler.lanes.widen import Variant
from fortlane.compiler.llvm.expressions import CALL_NUMBER, SEED, Evaluator
from fortlane.compiler.llvm.foreign_calls import ForeignRoutine
from fortlane.compiler.llvm.functions import Function, Module
from fortlane.compiler.llvm.homes import Homes
from fortlane.compiler.llvm.numbers import is_plain_constant
from fortlane.compiler.llvm.statements import Emitter
from fortlane.compiler.scalarise.outline.views import VIEWS, Views


@dataclass
class LaneCode:
    """The IR of a loop's variants, and what it needs of the rest of the library."""

    module: Module = field(default_factory=Module)
    arguments: dict[str, list[Variable]] = field(default_factory=dict)  # of each function, after the job and the views
    foreign: list[ForeignRoutine] = field(default_factory=list)
    maths: set[tuple[str, int]] = field(default_factory=set)


def emit_lanes(name: str, variants: Sequence[Variant], views: Views, target: Target) -> LaneCode:
    """Emit the variants of the loop whose Fortran module is called `name`."""
    made = LaneCode()
    for variant in variants:
        symbol, passed = f"{name}_{variant.name}", _arguments(variant, views)
        parameters = ["ptr", "ptr noalias", *map(_parameter, passed)]
        code = Function(made.module, symbol, parameters, views.kernel.loop.at, target.fast)
        homes = Homes(code, variant, views, dict(zip([VIEWS, *passed], code.parameters[1:], strict=True)))
        emitter = Emitter(Evaluator(homes, target), name, code.parameters[:2])
        emitter.emit()
        made.arguments[symbol] = passed
        made.foreign += emitter.foreign.values()
        made.maths |= emitter.maths
    return made


def _arguments(variant: Variant, views: Views) -> list[Variable]:
    """Return the variables whose addresses Fortran passes: the user's, the run time's, and the harder constants."""
    used = needed_by(variant.body)
    if any(is_builtin(expr, Builtin.UNIFORM) for expr in expressions_in(variant.body)):
        used += SEED, CALL_NUMBER
    native = {found.root for stmt in native_statements(variant.body) for found in references(stmt)}
    native.update(found.root for array in used for bound in array.bounds for found in references(bound))
    constants = [v for v in used if v.is_parameter and v in native and not is_plain_constant(ref(v))]
    given = [variable for variable in used if variable.is_given and variable not in (LANE, LANES, CLOCK)]
    shared = (variable for variable in used if not variable.is_generated and not variable.is_parameter)
    return [*dict.fromkeys(map(views.kernel.captures.unflattened, shared)), *given, *constants]


def _parameter(variable: Variable) -> str:
    """Describe a parameter. The run time has checked that nothing overlaps what the loop writes."""
    size = None if variable.dims or variable.has(Attr.POINTER) or variable.type.derived else sizeof(variable)
    return f"ptr noalias dereferenceable({size})" if size else "ptr noalias"
