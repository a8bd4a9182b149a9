"""The work of one GPU thread, from the emitter of lanes. No variable differs between lanes, so all code is scalar."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from fortlane.abi.gpu_description import Operand
from fortlane.compiler.gpu.constants import Constants
from fortlane.compiler.gpu.given import FLAGS, HEADER, WORDS
from fortlane.compiler.gpu.intrinsics import with_real_arithmetic
from fortlane.compiler.gpu.limits import refuse
from fortlane.compiler.ir import Apply, Atomic, Body, Builtin, Const, Expr, Foreign, Internal, Ref, Stmt, Variable, ref
from fortlane.compiler.ir.fold import plus
from fortlane.compiler.ir.walk import expressions
from fortlane.compiler.lanes.foreign import Limits
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.lanes.widen import Variant
from fortlane.compiler.llvm.device_operations import DeviceOperations, fetch_and
from fortlane.compiler.llvm.expressions import Evaluator
from fortlane.compiler.llvm.functions import Function, Module
from fortlane.compiler.llvm.homes import Homes
from fortlane.compiler.llvm.numbers import in_memory
from fortlane.compiler.llvm.places import Place
from fortlane.compiler.llvm.statements import Emitter
from fortlane.compiler.llvm.values import BYTES, Value
from fortlane.compiler.scalarise.outline.views import Views

EXISTS_BYTE = 4  # within the word of a view's flags


class DeviceModule(Module):
    """The IR of one loop. Line tables would make the driver compile it for debugging."""

    attributes, line_tables = 'nounwind "no-builtins"', "NoDebug"

    def alignment(self, element: str) -> int:
        return BYTES[element]


@dataclass
class BlockViews(Views):
    """The views of a kernel, as the launch's block holds them."""

    operands: dict[Variable, Operand] = field(default_factory=dict)

    def operand(self, variable: Variable) -> Operand:
        """Return the operand that a variable is, or is a flat view of, or holds the stamps of."""
        return self.operands[self.kernel.captures.unflattened(self.kernel.stamped_by(variable) or variable)]

    def field(self, variable: Variable, name: str, *subscripts: Expr) -> Ref:
        operand = self.operand(variable)
        if name == "exists":
            return ref(FLAGS, Const(8 * (operand.word + 2) + EXISTS_BYTE))
        word = Const(operand.word + {"count": 0, "lower": 2, "upper": 2 + operand.rank}[name])
        return ref(WORDS, plus(word, *subscripts) if subscripts else word)


def emit_task(
    code: Function, body: Body, passed: Sequence[Variable], views: BlockViews, target: Target, constants: Constants
) -> None:
    """Fill in a function that takes the launch's block, and then the address of each variable in `passed`."""
    block, *others = code.parameters
    addresses = {variable: block.at(8 * word) for word, variable in enumerate(HEADER.values())}
    values = ((variable, operand) for variable, operand in views.operands.items() if operand.passing == "value")
    addresses |= {variable: block.at(8 * operand.value_word) for variable, operand in values}
    addresses |= {WORDS: block, FLAGS: block, **dict(zip(passed, others, strict=True))}
    tables = [variable for variable, operand in views.operands.items() if operand.passing == "read"]
    homes = _ThreadHomes(code, Variant("thread", 1, prefetches=False), views, addresses, constants)
    emitter = _ThreadEmitter(
        _ThreadEvaluator(homes, target, {v for v in tables if not views.operands[v].private}), "", []
    )
    homes.variant.body = emitter.lowered(body)
    emitter.emit()


class _ThreadHomes(Homes):
    """Scratch that is not on the stack is among the variables that are passed."""

    def __init__(
        self, code: Function, variant: Variant, views: Views, passed: Mapping[Variable, Value], constants: Constants
    ) -> None:
        super().__init__(code, variant, views, passed)
        self._constants = constants

    def _made(self, variable: Variable) -> Value:
        if variable.is_parameter:
            return self._constants.address(variable, self.code)
        size = self.bytes_of(variable).constant
        assert size is not None, variable
        with self.code.at_entry():
            return self.code.compute(f"alloca [{size} x i8], align 16", "ptr")

    def allocate(self, array: Variable, size: Value) -> None:
        assert array in self.addresses, array


class _ThreadEvaluator(Evaluator):
    def __init__(self, homes: Homes, target: Target, tables: Collection[Variable]) -> None:
        super().__init__(homes, target)
        self._tables = tables

    @property
    def operations(self) -> DeviceOperations:
        return DeviceOperations(self.target)

    def load(self, place: Place) -> Value:
        """Read what no thread writes through the read-only cache."""
        if not place.root or self.homes.views.kernel.captures.unflattened(place.root) not in self._tables:
            return super().load(place)
        kind, invariant = in_memory(place.type), self.code.module.metadata("!{}")
        return self.code.compute(f"load {kind}, {self.address(place)}, !invariant.load {invariant}", kind)

    def _builtin(self, expr: Internal) -> Value:
        if expr.operation is not Builtin.DEVICE:
            return super()._builtin(expr)
        if expr.symbol == "ticket" and isinstance(counter := expr.args[0], Ref):
            return fetch_and("+", self.address(self.places.of(counter)), self.code.constant(1, "i64"))
        return self.operations.library(expr.symbol, *map(self.value, expr.args))


class _ThreadLimits(Limits):
    def why_foreign(self, expr: Expr) -> str:
        """Accept `ibits` of any length, and tests for overflow. Only gfortran's versions and flags differ in those."""
        is_open = isinstance(expr, Apply) and expr.name in ("ibits", "<", "<=", ">", ">=")
        return "" if is_open else super().why_foreign(expr)


class _ThreadEmitter(Emitter):
    evaluator: _ThreadEvaluator

    def lowered(self, body: Body) -> Body:
        target = self.evaluator.target
        return _ThreadLimits(target).hoisted(with_real_arithmetic(body, target.fast))

    def _is_straight(self, stmt: Stmt) -> bool:
        return not isinstance(stmt, Atomic) and super()._is_straight(stmt)

    def _statement(self, stmt: Stmt) -> None:
        evaluator = self.evaluator
        if isinstance(stmt, Foreign):
            raise refuse(stmt.reason, stmt.at)
        if isinstance(stmt, Atomic) and isinstance(stmt.value, Apply):
            address, term = evaluator.address(evaluator.places.of(stmt.target)), expressions(stmt.value)[1]
            evaluator.operations.update(address, stmt.value.name, evaluator.value(term))
        else:
            super()._statement(stmt)
