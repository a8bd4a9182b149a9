"""The Fortran subroutine that calls a kernel once for each point."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from fortlane.compiler.analysis.effects import written_dummies
from fortlane.compiler.bindings.calls.call_shim import MAX_BRANCHES, callable_name, calls, takes_labels
from fortlane.compiler.bindings.calls.externals import interface_of
from fortlane.compiler.bindings.catalogue import TypeCatalogue, datum_of
from fortlane.compiler.bindings.declarations import Declarer, closure, interface_block, local_name, procedure_head
from fortlane.compiler.bindings.shim import Shim
from fortlane.compiler.bindings.shim_modules import Exports, ShimModule, deferred, identifier
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Procedure, ProcedureAttr, Ref, Type, Variable
from fortlane.compiler.ir.fold import constant_bounds, length_of
from fortlane.errors import UnsupportedError
from fortlane.templating import render

INDEX, LAYOUT, RESULT = "fl_point", "fl_layout", "fl_result"
_MOST_AXES = 64  # of a NumPy array
_INTRINSICS = ("size", "present", "merge", "int", "len", "allocated")  # that the wrapper calls
_REMEDY = "Write the loop in Fortran, and list it as a LOOP_OP."


@dataclass(frozen=True)
class _Array:
    """An array with an element for each point. `take` is the statement that uses the element `{}`."""

    name: str
    is_optional: bool
    take: str = ""
    rank: int = 1  # the last dimension is that of the points

    @property
    def size(self) -> str:
        return f"size({self.name}, {self.rank}, 8)"

    @property
    def guard(self) -> str:
        return f"if (present({self.name})) " * self.is_optional


def goes_by_address(dummy: Variable) -> bool:
    """Return whether a scalar is an object or a string, of which a point gets the element itself, and not a copy."""
    return dummy.type.base in ("derived", "character")


def always_shared(kernel: Procedure) -> set[Variable]:
    """Return the dummies that cannot differ between points: all but plain scalars, and those that give sizes."""
    signature = kernel.signature
    sizes = closure(size for variable in signature.variables for size in variable.sizes)
    sizing = {expr.root for expr in sizes if isinstance(expr, Ref)}
    return {
        dummy
        for dummy in signature.dummies
        if dummy.dims or dummy.is_indirect or dummy.type.base in ("procedure", "c_ptr") or dummy in sizing
    }


class Wrapper:
    """The subroutine `name`, which applies `kernel` to arrays. All points get the same value of the `shared` dummies.

    It takes what the kernel's driver takes, then an array for each value that the driver returns, and then a layout.
    `called` is its name for the kernel.
    """

    def __init__(
        self, program: Program, kernel: Procedure, name: str, shared: Collection[Variable], is_op: bool
    ) -> None:
        self.program, self.kernel, self.name, self.shared = program, kernel, name, shared
        self._declarer, self._written = Declarer(program.scope_of(kernel)), written_dummies(kernel)
        self._declarer.spell, self._is_op, self._dialect = self._spell, is_op, program.dialect_of(kernel)
        self._declarer.imports.reserve(dummy.name for dummy in kernel.signature.dummies)
        self.result_shape: list[int] = []
        self._passed: list[str] = []
        self._returned: list[str] = []
        self._operands: list[_Array] = []
        self._results: list[_Array] = []
        self._locals: list[str] = []
        self._absentees: dict[str, str] = {}  # the array of each optional value
        self._before: list[str] = []
        self._after: list[str] = []
        self._tests: dict[Variable, str] = {}  # of the dummies whose absence needs a call of its own
        # The binding of the kernel itself makes the public name of a private one.
        module = ShimModule(name, Exports(program, Copies(), {}))
        module.imports = self._declarer.imports
        shim = Shim(module, TypeCatalogue(program))
        if takes_labels(shim, kernel):
            raise UnsupportedError("a map of a module procedure with alternate returns", kernel.at, _REMEDY)
        self.called = callable_name(shim, kernel)
        self.text = self._render(shim.declaration_lines)

    @property
    def procedure(self) -> Procedure:
        """The subroutine itself, once its text has joined the program."""
        return self.program.procedure(self.program.externals[self.name])

    def _spell(self, variable: Variable) -> str:
        is_taken = variable.name in (*_INTRINSICS, *self.program.modules) or variable.name.startswith("fl_")
        return local_name(variable) if is_taken else variable.name

    def _render(self, interface: list[str]) -> str:
        signature = self.kernel.signature
        for variable in (variable for variable in signature.variables if variable.type.base != "procedure"):
            datum_of(variable)  # which refuses the types that no shim could pass
        form = self._result(signature.result) if signature.result else "call {}"
        actuals = {dummy: self._actual(dummy) for dummy in signature.dummies}
        if len(self._tests) > MAX_BRANCHES:
            raise UnsupportedError(
                f"a map with over {MAX_BRANCHES} optional dummies that each need a call", None, _REMEDY
            )
        return render(
            "compiler/bindings/map.f90",
            name=self.name,
            dummies=[*self._passed, *self._returned, LAYOUT],
            uses=self._declarer.imports.lines,
            declarations=[*interface, *self._declarer.lines],
            operands=self._operands,
            results=self._results,
            result_shape=self.result_shape,
            locals=self._locals,
            absentees=self._absentees,
            is_op=self._is_op,
            body=[*self._before, *calls(form, self.called, actuals, self._tests, self.kernel), *self._after],
            index=INDEX,
            layout=LAYOUT,
            most_axes=_MOST_AXES,
            has_doubles=self._dialect.promoted("real", 8) == 8,
        )

    def _array(self, name: str, of: Type, intent: str, is_optional: bool, rank: int = 1) -> _Array:
        """Declare an array of points. One of logicals has the bytes of NumPy's."""
        spelt = self._declarer.imports.type_name(replace(of, kind=1) if of.base == "logical" else of, _length(of))
        attributes = f"intent({intent}){', optional' * is_optional}, contiguous"
        self._declarer.lines.append(f"{spelt}, {attributes} :: {name}{deferred(rank)}")
        return _Array(name, is_optional, rank=rank)

    def _output(self, name: str, of: Type, is_optional: bool = False, rank: int = 1) -> _Array:
        self._returned.append(name)
        self._results.append(self._array(name, of, "inout", is_optional, rank))
        return self._results[-1]

    def _result(self, result: Variable) -> str:
        """Declare the array of a function's values, and return the store of one, with `{}` for the call."""
        bounds, has_length = constant_bounds(result), result.type.base != "character" or length_of(result.type)
        if bounds is None or result.is_indirect or not has_length or (result.dims and result.type.derived):
            what = f"a map of `{self.kernel.name}`, whose result is an array of objects or has no constant size"
            raise UnsupportedError(what, None, _REMEDY)
        self.result_shape = [max(upper - lower + 1, 0) for lower, upper in bounds]
        array = self._output(RESULT, result.type, rank=len(bounds) + 1)
        return f"{array.name}({''.join(f'1:{extent}, ' for extent in self.result_shape)}{INDEX}) = {{}}"

    def _procedure(self, dummy: Variable) -> str:
        """Declare a procedure dummy as the kernel needs it to be, and return its name."""
        interface, lines = interface_of(self.program, self.kernel, dummy), self._declarer.lines
        name = self._declarer.names[dummy] = self._spell(dummy)
        if declared := dummy.type.interface:
            suffix = "bind(C)" * declared.has(ProcedureAttr.BIND)
            head = procedure_head(
                self.program.scope_of(declared), declared.signature, name, True, suffix, keeps_names=True
            )
            lines += interface_block(head, "pure " * declared.has(ProcedureAttr.PURE))
        else:
            result = interface.signature.result
            lines.append(f"{f'{self._declarer.imports.type_name(result.type)}, ' if result else ''}external :: {name}")
        lines += [f"optional :: {name}"] * dummy.has(Attr.OPTIONAL)
        return name

    def _actual(self, dummy: Variable) -> str:
        """Declare what stands for a dummy, and return the actual argument of a point."""
        if dummy.type.base == "any" or dummy.has(Attr.ASSUMED_RANK):
            raise UnsupportedError(f"a map with `{dummy.name}`, which takes any type or rank", dummy.at, _REMEDY)
        is_returned = dummy in self._written and not dummy.dims and not dummy.type.derived
        if dummy not in self.shared:
            is_optional = dummy.has(Attr.OPTIONAL) and not (is_returned and dummy.intent == "out")
            passing = self._element if goes_by_address(dummy) else self._copy
            return passing(dummy, is_optional, is_returned)
        if is_returned or (dummy.is_indirect and dummy in self._written):
            what = f"a map that may change `{dummy.name}`, which is allocatable, a pointer or the size of an argument"
            raise UnsupportedError(what, dummy.at, _REMEDY)
        is_procedure = dummy.type.base == "procedure" and not dummy.is_indirect
        self._passed.append(name := self._procedure(dummy) if is_procedure else self._declarer.name(dummy))
        if dummy.has(Attr.OPTIONAL) and dummy.has(Attr.VALUE):
            self._tests[dummy] = f"present({name})"
        return name

    def _input(self, dummy: Variable, is_optional: bool, take: str) -> str:
        self._passed.append(name := self._spell(dummy))
        self._operands.append(replace(self._array(name, dummy.type, "in", is_optional), take=take))
        return name

    def _new_values(self, dummy: Variable, is_optional: bool) -> _Array:
        name = self._spell(dummy) if dummy.intent == "out" else f"fl_new_{dummy.name[:50]}"
        return self._output(name, dummy.type, is_optional)

    def _copy(self, dummy: Variable, is_optional: bool, is_returned: bool) -> str:
        """Pass a number or a logical through a variable of the point's own."""
        value, spelt = identifier("fl_value", dummy.name), self._declarer.imports.type_name(dummy.type)
        # An unallocated argument is absent. But gfortran 12 loads a `value` first, and under -fno-automatic it leaves
        # the allocatables of a recursive routine undefined.
        needs_branch = is_optional and (dummy.has(Attr.VALUE) or self._dialect.saves_locals)
        if is_optional and not needs_branch:
            self._locals.append(f"{spelt}, allocatable :: {value}")
            self._absentees[value] = self._spell(dummy)
        else:
            # gfortran discards the value of a whole variable that goes to `intent(out)`, but not that of an element.
            value += "(1)" * (dummy.intent == "out")
            self._locals.append(f"{spelt} :: {value}")
        if dummy.intent == "out":
            self._before.append(f"{value} = {'.false.' if dummy.type.base == 'logical' else 0}")
        else:
            name = self._input(dummy, is_optional, f"{value} = {self._spell(dummy)}({{}})")
            self._tests |= {dummy: f"present({name})"} if needs_branch else {}
        if is_returned:
            new = self._new_values(dummy, is_optional)
            self._after.append(f"{new.guard}{new.name}({INDEX}) = {value}")
        return value

    def _element(self, dummy: Variable, is_optional: bool, is_returned: bool) -> str:
        """Pass an element of an array of objects or strings. Objects are changed in place."""
        name = self._spell(dummy)
        self._tests |= {dummy: f"present({name})"} if is_optional else {}
        if is_returned:
            new = f"{self._new_values(dummy, is_optional).name}({INDEX})"
            if dummy.intent == "out":
                self._before.append(f"{new} = ''")
            else:
                self._input(dummy, is_optional, f"{new} = {name}({{}})")
            return new
        if dummy in self._written:
            self._passed.append(name)
            self._results.append(self._array(name, dummy.type, "inout", is_optional))
            return f"{name}({INDEX})"
        place = identifier("fl_place", dummy.name)
        self._locals.append(f"integer(8) :: {place}")
        return f"{self._input(dummy, is_optional, f'{place} = {{}}')}({place})"


def _length(of: Type) -> str:
    if of.base == "character" and length_of(of) is None and of.length != "*":
        raise UnsupportedError("a map of a string whose length is neither constant nor `*`", None, _REMEDY)
    return "*" if of.base != "character" or of.length == "*" else str(length_of(of))
