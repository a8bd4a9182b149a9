"""Which arrays host code may touch during a call. All others can stay on the device."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from fortlane.abi.gpu_description import ANYWHERE, COMPONENT, Touches
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.gpu.operands import storage_name
from fortlane.compiler.ir import Attr, Body, Do, Expr, Invoke, Opaque, Procedure, Ref, Stmt, Variable
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import bodies, expressions, loads, mentioned, subexpressions
from fortlane.compiler.scalarise.inline.statics import Statics
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.errors import Error, Location


class Toucher:
    """`kernels` are all those of the library."""

    def __init__(self, program: Program, kernels: Iterable[Kernel], hooks: Collection[str]) -> None:
        self.hooks, self._statics = hooks, Statics(program)
        self._layouts: dict[str, set[object]] = defaultdict(set)
        for variable in {kernel.captures.origin(path[0]) for kernel in kernels for path in kernel.roles.of}:
            if variable.storage == "common" and variable.dims:
                self._layouts[variable.owner].add(self._layout(variable))

    def _layout(self, member: Variable) -> object:
        members = self._statics.declaring(member).common(member.owner)
        return tuple((member.type, constant_size(member)) for member in members)

    def holds_array(self, element: Ref) -> bool:
        """A scalar of a COMMON block does, if a loop declares that block otherwise."""
        root = element.root
        if element.type.derived or any(
            variable.dims or variable.has(Attr.POINTER, Attr.EQUIVALENCED) for variable in element.path
        ):
            return True
        layouts = self._layouts.get(root.owner) if root.storage == "common" else None
        return layouts is not None and layouts != {self._layout(root)}

    def touches(self, procedure: Procedure, kernels: Collection[Kernel] = (), is_whole: bool = False) -> Touches:
        """Of a routine whose `kernels` run on the device. `is_whole` says that a kernel is all of the routine."""
        search = _Search(self)
        try:
            for kernel in kernels:
                # The host itself checks the guards, and finds the components.
                subscripts = (subscript for whole in kernel.captures.members.values() for subscript in whole.indices)
                elements = (load for expr in (*kernel.guards, *subscripts) for load in loads(expr))
                search.found.update(
                    kernel.captures.origin(element.root) for element in filter(self.holds_array, elements)
                )
            search.procedure(procedure, {kernel.loop.at for kernel in kernels}, is_whole)
            dummies = {dummy.name for dummy in procedure.signature.dummies}
        except Error:
            return Touches(everything=True)
        result = Touches(everything=search.is_open)
        for variable in search.found:
            is_argument = variable.storage == "dummy" and variable.name in dummies
            result.dummies += [variable.name] * is_argument
            # Such a name may stand for memory of any home.
            result.everything |= variable.has(Attr.POINTER, Attr.EQUIVALENCED) or (is_argument and _is_deep(variable))
            if variable.storage in ("module", "common"):
                result.variables += [storage_name(variable), ANYWHERE, *[COMPONENT] * bool(variable.type.derived)]
        return Touches(sorted(set(result.variables)), sorted(set(result.dummies)), result.everything)


def _is_deep(variable: Variable) -> bool:
    derived = variable.type.derived
    members = derived.components if derived else ()
    return variable.type.polymorphic or any(member.is_indirect or _is_deep(member) for member in members)


class _Search:
    def __init__(self, toucher: Toucher) -> None:
        self.toucher, self.is_open = toucher, False
        self.found: set[Variable] = set()
        self._seen: set[Procedure] = set()

    def procedure(self, procedure: Procedure, skipped: Collection[Location] = (), only_head: bool = False) -> None:
        if procedure.body is None or procedure.name in self.toucher.hooks:
            self.is_open = True
            return
        dummies = procedure.signature.dummies
        # The compiler itself resets or copies these.
        self.found.update(
            dummy for dummy in dummies if dummy.type.derived and (dummy.intent == "out" or dummy.has(Attr.VALUE))
        )
        self.found.update(dummy for dummy in dummies if dummy.dims and dummy.is_indirect)
        for variable in {*dummies, *mentioned(procedure.body)}:
            self._expressions(end for dim in variable.dims for end in (dim.lower, dim.upper) if end)
        for stmt in () if only_head else _outside(procedure.body, skipped):
            self._expressions(expressions(stmt))
            self.is_open |= isinstance(stmt, Opaque)

    def _expressions(self, exprs: Iterable[Expr]) -> None:
        for expr in exprs:
            for element in filter(self.toucher.holds_array, loads(expr)):
                self.found.add(element.root)
                self.is_open |= any(variable.has(Attr.POINTER) for variable in element.path)
            for callee in (operand.procedure for operand in subexpressions(expr) if isinstance(operand, Invoke)):
                if isinstance(callee, Variable):
                    self.is_open = True
                elif callee not in self._seen:
                    self._seen.add(callee)
                    self.procedure(callee)


def _outside(body: Body, skipped: Collection[Location]) -> Iterator[Stmt]:
    """The host still evaluates the bounds of a loop that it does not run."""
    for stmt in body:
        yield stmt
        if not isinstance(stmt, Do) or stmt.at not in skipped:
            for inner in bodies(stmt):
                yield from _outside(inner, skipped)
