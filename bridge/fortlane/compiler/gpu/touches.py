"""Which arrays host code may touch during a call. All others can stay on the device."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from fortlane.abi.gpu_description import ANYWHERE, COMPONENT, Touches
from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.effects import Effects, effects_of
from fortlane.compiler.bindings.catalogue import is_plain
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.gpu.operands import storage_of
from fortlane.compiler.ir import Attr, Do, Procedure, Ref, Variable
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import loads, statements
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.errors import Error


class HostAccesses:
    """The arrays that the routines of a library use on the host. `kernels` are all the loops of that library."""

    def __init__(self, program: Program, kernels: Iterable[Kernel]) -> None:
        self._program, self._hooks = program, {hook.name for hook in program.hooks}
        self._layouts: dict[str, set[object]] = defaultdict(set)
        for variable in {kernel.captures.origin(path[0]) for kernel in kernels for path in kernel.roles.of}:
            if variable.storage == "common" and variable.dims:
                self._layouts[variable.owner].add(self._layout(variable))

    def _layout(self, member: Variable) -> object:
        return tuple((variable.type, constant_size(variable)) for variable in self._program.common_of(member))

    def _holds_array(self, element: Ref) -> bool:
        """Return whether it may lie in an array. A scalar in COMMON may, if a loop lays the block out otherwise."""
        root, path = element.root, element.path
        if element.type.derived or any(part.dims or part.has(Attr.POINTER, Attr.EQUIVALENCED) for part in path):
            return True
        layouts = self._layouts.get(root.owner) if root.storage == "common" else None
        return layouts is not None and layouts != {self._layout(root)}

    def touches(self, procedure: Procedure, kernels: Collection[Kernel] = (), is_whole: bool = False) -> Touches:
        """Return what a routine touches while `kernels` run on the device. With `is_whole`, one is all of its body."""
        try:
            found, is_open = self._variables(_on_host(procedure, kernels, is_whole))
        except Error:
            return Touches(everything=True)
        for kernel in kernels:
            # The host itself checks the guards, and finds the components.
            subscripts = (subscript for whole in kernel.captures.members.values() for subscript in whole.indices)
            elements = (load for expr in (*kernel.guards, *subscripts) for load in loads(expr))
            found.update(kernel.captures.origin(element.root) for element in filter(self._holds_array, elements))
        names = {dummy.name for dummy in procedure.signature.dummies}
        arguments = [variable for variable in found if variable.storage == "dummy" and variable.name in names]
        shared = [variable for variable in found if variable.global_name]
        storages = {name for variable in shared for name in (storage_of(variable), ANYWHERE)}
        storages.update(COMPONENT for variable in shared if variable.type.derived)
        # Such a name may stand for any memory.
        is_open |= any(variable.has(Attr.POINTER, Attr.EQUIVALENCED) for variable in found)
        return Touches(
            sorted(storages), sorted({dummy.name for dummy in arguments}), is_open or any(map(_is_deep, arguments))
        )

    def _variables(self, start: Effects) -> tuple[set[Variable], bool]:
        """Return the variables with arrays that a routine and its callees use, and whether they may use others too."""
        found, is_open = set[Variable](), False
        for effects in reachable(start, self._callees):
            if not self._is_visible(effects):
                is_open = True
                continue
            elements = list(filter(self._holds_array, effects.accesses))
            found.update(element.root for element in elements)
            found.update(filter(_is_copied_or_reset, effects.procedure.signature.dummies))
            is_open |= bool(effects.opaque or effects.rebindings)
            is_open |= any(isinstance(call.procedure, Variable) for call in effects.calls)
            is_open |= any(part.has(Attr.POINTER) for element in elements for part in element.path)
        return found, is_open

    def _is_visible(self, effects: Effects) -> bool:
        return effects.procedure.body is not None and effects.procedure.name not in self._hooks

    def _callees(self, effects: Effects) -> list[Effects]:
        calls = effects.calls if self._is_visible(effects) else ()
        return [effects_of(call.procedure) for call in calls if isinstance(call.procedure, Procedure)]


def _on_host(procedure: Procedure, kernels: Collection[Kernel], is_whole: bool) -> Effects:
    """Return the effects of what the kernels leave to the host, which includes the bounds of their loops."""
    body, places = procedure.body or (), {kernel.loop.at for kernel in kernels}
    inside = (stmt for loop in statements(body) if isinstance(loop, Do) and loop.at in places for stmt in loop.body)
    return Effects(procedure, set(statements(body if is_whole else inside)))


def _is_copied_or_reset(dummy: Variable) -> bool:
    """Return whether the compiler itself may touch a dummy's data on entry."""
    is_object = dummy.type.derived and (dummy.intent == "out" or dummy.has(Attr.VALUE))
    return bool(is_object or (dummy.dims and dummy.is_indirect))


def _is_deep(variable: Variable) -> bool:
    return variable.type.polymorphic or not (variable.type.derived is None or is_plain(variable.type.derived))
