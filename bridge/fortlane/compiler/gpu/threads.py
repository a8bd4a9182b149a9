"""The work of one GPU thread, from the emitter of lanes. No variable differs between lanes, so all code is scalar."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from fortlane.abi.gpu_description import Operand
from fortlane.compiler.gpu.constants import Constants
from fortlane.compiler.gpu.given import FLAGS, HEADER, ITEM, ITEMS, ROUND, WORDS
from fortlane.compiler.gpu.intrinsics import with_real_arithmetic
from fortlane.compiler.gpu.limits import refuse
from fortlane.compiler.ir import Apply, Atomic, Body, Builtin, Const, Expr, Foreign, Internal, Ref, Stmt, Variable, ref
from fortlane.compiler.ir.fold import plus
from fortlane.compiler.ir.walk import expressions
from fortlane.compiler.lanes.foreign import Limits
from fortlane.compiler.lanes.target import CLOCK, Target
from fortlane.compiler.lanes.widen import Variant
from fortlane.compiler.llvm.device_operations import DeviceOperations, fetch_and
from fortlane.compiler.llvm.expressions import Evaluator
from fortlane.compiler.llvm.functions import Function, Module
from fortlane.compiler.llvm.homes import SHAPE, Homes
from fortlane.compiler.llvm.numbers import in_memory
from fortlane.compiler.llvm.places import Place
from fortlane.compiler.llvm.statements import Emitter
from fortlane.compiler.llvm.values import BYTES, Value
from fortlane.compiler.scalarise.outline.views import Views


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
        word = Const(operand.word + {"count": 0, "exists": 2, "lower": 2, "upper": 2 + operand.rank}[name])
        return ref(FLAGS if name == "exists" else WORDS, plus(word, *subscripts) if subscripts else word)


def emit_task(
    code: Function, body: Body, passed: Sequence[Variable], views: BlockViews, target: Target, constants: Constants
) -> None:
    """Fill in a function that takes the launch's block, and then the address of each variable in `passed`."""
    block, *others = code.parameters
    addresses = {variable: block.at(8 * word) for word, variable in enumerate(HEADER.values())}
    values = ((variable, operand) for variable, operand in views.operands.items() if operand.passing == "value")
    addresses |= {variable: block.at(8 * operand.value_word) for variable, operand in values}
    addresses |= {WORDS: block, FLAGS: block, **dict(zip(passed, others, strict=True))}
    homes = _ThreadHomes(code, Variant("thread", 1, prefetches=False), views, addresses)
    evaluator = _ThreadEvaluator(homes, target)
    homes.constants = constants
    evaluator.tables = {v for v, operand in views.operands.items() if operand.passing == "read" and not operand.private}
    emitter = _ThreadEmitter(evaluator, "", [])
    homes.variant.body = emitter.lowered(body)
    emitter.emit()


class _ThreadHomes(Homes):
    """Scratch that is not on the stack is among the variables that are passed."""

    constants: Constants

    def _made(self, variable: Variable) -> Value:
        if variable.is_parameter:
            return self.constants.address(variable, self.code)
        is_own = variable.is_scratch or variable in (ITEM.root, ITEMS.root, ROUND.root, CLOCK) or variable.name == SHAPE
        if not is_own or (size := self.bytes_of(variable).constant) is None:
            raise refuse(f"a loop that needs `{variable.name}`", self.views.kernel.loop.at)
        with self.code.at_entry():
            return self.code.compute(f"alloca [{size} x i8], align 16", "ptr")

    def allocate(self, array: Variable, size: Value) -> None:
        """Do nothing, since the launch has given it room."""


class _ThreadEvaluator(Evaluator):
    tables: Collection[Variable]  # which no thread writes

    @property
    def operations(self) -> DeviceOperations:
        return DeviceOperations(self.target)

    def load(self, place: Place) -> Value:
        """Read a table through the read-only cache."""
        if not place.root or self.homes.views.kernel.captures.unflattened(place.root) not in self.tables:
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
