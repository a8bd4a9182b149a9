"""One routine of a kernel's module. It takes the variables that it needs as plain arguments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from fortlane.abi.layouts import MAX_STACK_BYTES
from fortlane.compiler.analysis.dependence import FIRST, LAST, STEP
from fortlane.compiler.fortran_text.barriers import ExactPrinter
from fortlane.compiler.fortran_text.declarations import Declarations, deferred_shape
from fortlane.compiler.fortran_text.expressions import expression, type_name
from fortlane.compiler.fortran_text.poison import poisoning, poisoning_in_place
from fortlane.compiler.fortran_text.statements import StatementPrinter
from fortlane.compiler.ir import Apply, Body, Const, Defer, Expr, Origin, Ref, Type, Variable, given, ref
from fortlane.compiler.ir.shapes import constant_size, has_open_length, has_unknown_size, has_varying_size, sizeof
from fortlane.compiler.ir.walk import (
    STATUS_INQUIRIES,
    declared,
    expressions,
    mentioned,
    needed_by,
    rewrite_all,
    statements,
    written,
)
from fortlane.compiler.scalarise.outline.scatters import CHUNK
from fortlane.compiler.scalarise.outline.strategies import SLACK
from fortlane.compiler.scalarise.outline.views import VIEWS, Views

MAX_STACK_ARRAY = 2**18  # bytes of one array; MAX_STACK_BYTES bounds them all
_ENDINGS = {"threads": "return", "replay": "exit fl_records"}  # after a side exit; the others are called by lanes


def _slot_names(slots: tuple[Variable, ...]) -> list[str]:
    """Return the field of a record that keeps each operand of a logged statement."""
    counts: Counter[Type] = Counter()
    names = []
    for slot in slots:
        counts[slot.type] += 1
        names.append(f"{_field(slot.type)}({counts[slot.type]})")
    return names


def record_fields(counts: Counter[Type]) -> list[str]:
    """Return the declarations of a record that has room for this many values of each type."""
    return [f"{type_name(of)} :: {_field(of)}({count})" for of, count in counts.items()]


def _field(of: Type) -> str:
    return f"{of.base}{of.length.value if isinstance(of.length, Const) else of.kind}"


@dataclass
class KernelRoutine:
    """One generated subroutine, whose arguments, declarations and lines are added step by step."""

    name: str
    purpose: str
    views: Views
    module: Declarations
    is_exact: bool = True
    arguments: list[Variable] = field(default_factory=list)
    declarations: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.names = self.module.names.inner()
        self._exists: dict[Variable, Variable] = {}
        self._stack_bytes = 0
        self._created: set[Variable] = set()  # the variables that come into being within its body
        self._allocations: dict[Variable, list[str]] = {}
        self._scratch: dict[str, Variable] = {}

    @property
    def dummies(self) -> list[str]:
        return list(map(self.names, self.arguments))

    def view(self, variable: Variable) -> str:
        return f"fl_views({self.views.number(variable)})"

    def add(self, *lines: str) -> None:
        self.lines += [f"    {line}" for line in lines]

    def text(self, expr: Expr) -> str:
        return expression(expr, self.names)

    def take(self, variable: Variable, changed: bool) -> None:
        """Declare a variable that has a view as a dummy argument."""
        if variable not in self.arguments:
            self.arguments.append(variable)
            intent = "inout" if changed else "in"
            assumed = has_open_length(variable.type)
            of = f"character(len={self.view(variable)}%bytes)" if assumed else self.module.type_of(variable.type)
            declaration = f"{of}, intent({intent}) :: {self.names(variable)}"
            self.declarations.append(declaration + self._shape(variable))

    def receive(self, variables: list[Variable], changed: Collection[Variable]) -> None:
        """Declare these variables as dummy arguments, even the scratch ones, which would otherwise be locals."""
        for variable in variables:
            if variable.is_generated:
                self.arguments.append(variable)
                attributes = f"{self.module.type_of(variable.type)}, intent({'inout' if variable in changed else 'in'})"
                self.declarations.append(f"{attributes} :: {self.names(variable)}{self._own_shape(variable)}")
            else:
                self.take(variable, variable in changed)

    def _own_shape(self, variable: Variable) -> str:
        bounds = (f"{self.text(dim.lower)}:{self.text(dim.upper)}" for dim in variable.dims if dim.lower and dim.upper)
        return f"({', '.join(bound.removeprefix('1:') for bound in bounds)})" if variable.dims else ""

    def _shape(self, array: Variable) -> str:
        view = self.view(array)

        def text(bound: Expr) -> str:
            return self.text(bound).replace(f"{VIEWS.name}({self.views.number(array)})", view)

        spans = [f"{text(lower)}:{text(upper)}" for lower, upper in self.views.bounds(array)] if array.dims else []
        if has_unknown_size(array):
            spans[-1] = spans[-1].partition(":")[0] + ":*"
        return f"({', '.join(spans)})" if spans else ""

    def presets(self) -> dict[Variable, str]:
        """Return the text from which each variable that the run time gives is set."""
        preset = {FIRST: "fl_job%first", LAST: "fl_job%last", STEP: "fl_job%step", CHUNK: "fl_job%chunk"}
        scatters = self.views.kernel.scatters.items()
        return preset | {SLACK: "fl_trial%slack"} | {plan.how: f"{self.view(path[0])}%how" for path, plan in scatters}

    def prepare(self, body: Body, logged: tuple[Variable, ...] = ()) -> Body:
        """Declare all that a body uses but the `logged` slots, set what the run time gives, and return it to print."""
        body = rewrite_all(body, self._without_status)
        changed, preset = written(body), self.presets()
        preset |= {flag: f"{self.view(variable)}%exists" for variable, flag in self._exists.items()}
        used = (variable for variable in needed_by(body) if variable not in logged)
        needed = [variable for variable in used if not (variable.is_parameter or variable.origin is Origin.JOB)]
        for variable in needed:
            if not variable.is_generated:
                self.take(variable, variable in changed)
        self._created = declared(body)
        for variable in sorted(needed, key=lambda local: local not in preset):
            if variable.is_generated and variable not in self.arguments:
                self._local(variable)
                if variable in preset:
                    self.add(f"{self.names(variable)} = {preset[variable]}")
        return body

    def prepare_replay(self, sites: Body, slots: list[tuple[Variable, ...]]) -> Body:
        """Prepare deferred statements, whose operands are in these slots of the record `fl_log(fl_r)`."""
        for operands in slots:
            for slot, place in zip(operands, _slot_names(operands), strict=True):
                self.names.fix(slot, f"fl_log(fl_r)%{place}")
        return self.prepare(sites, tuple(slot for operands in slots for slot in operands))

    def _without_status(self, expr: Expr) -> Expr:
        if not isinstance(expr, Apply) or expr.name not in STATUS_INQUIRIES:
            return expr
        asked = expr.args[0]
        if not isinstance(asked, Ref) or len(asked.parts) > 1:
            return expr
        flag = given(f"{asked.root.name}_exists", expr.type)
        return ref(self._exists.setdefault(asked.root, flag))

    def _local(self, variable: Variable) -> None:
        of, name, shape = self.module.type_of(variable.type), self.names(variable), self._own_shape(variable)
        size, needed = constant_size(variable), sizeof(variable) or 0
        fits = needed <= MAX_STACK_ARRAY and (self._stack_bytes + needed <= MAX_STACK_BYTES or needed <= 16)
        is_on_stack = size is not None and fits
        self._stack_bytes += needed if is_on_stack else 0
        deferred = f"{of}, allocatable :: {name}{deferred_shape(variable)}"
        self.declarations.append(f"{of} :: {name}{shape}" if is_on_stack else deferred)
        if size is None and variable in self._created:  # in a branch that is never taken, its bounds may be anything
            freed = [f"if (allocated({name})) deallocate ({name})"] if has_varying_size(variable) else []
            filled = [f"  {line}" for line in poisoning_in_place(name, variable)]
            made = [f"if (.not. allocated({name})) then", f"  allocate ({name}{shape})", *filled, "end if"]
            self._allocations[variable] = [*freed, *made]
            return
        if not is_on_stack:
            self.add(f"allocate ({name}{shape})")
        if variable.is_scratch:
            self._scratch[name] = variable

    def poison(self) -> None:
        """Add the statements with which `verify` poisons the scratch that has been declared."""
        self.lines += poisoning(self._scratch)

    def run(self, body: Body) -> None:
        """Add the statements of a body."""
        self.lines += self.printed(self.prepare(body))

    def printed(self, body: Body, depth: int = 0) -> list[str]:
        ending = _ENDINGS.get(self.name, "call fl_abandon()")
        printer = ExactPrinter if self.is_exact else StatementPrinter
        return list(printer(self.names, self._record, self._allocations, ending).lines(body, depth))

    def _stores(self, stmt: Defer, values: list[str], record: str) -> list[str]:
        """Return the assignments that put the site and the operands of a Defer in a record."""
        places = _slot_names(self.views.kernel.log.slots[stmt.site - 1])
        fields = {"site": str(stmt.site), **dict(zip(places, values, strict=True))}
        return [f"{record}%{place} = {value}" for place, value in fields.items()]

    def _record(self, stmt: Defer, values: list[str]) -> list[str]:
        lines = ["fl_logged = fl_logged + 1", "if (fl_logged > fl_room) call fl_grow()"]
        lines += self._stores(stmt, values, "fl_log(fl_logged)")
        if stmt.moment:
            lines.append(f"fl_log(fl_logged)%iteration = {self.text(stmt.moment)}")
        return lines


def all_expressions(body: Body) -> list[Expr]:
    """Return the operands of every statement of a body, and the bounds of its scratch arrays."""
    bounds = (bound for variable in mentioned(body) if variable.is_scratch for bound in variable.bounds)
    return [*(expr for stmt in statements(body) for expr in expressions(stmt)), *bounds]
