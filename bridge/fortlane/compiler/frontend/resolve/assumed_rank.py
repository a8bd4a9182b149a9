"""Dummies of assumed rank, which only the bindings know. The IR has no such array, so no statement may name one."""

from __future__ import annotations

from fortlane.compiler.frontend.read.syntax import Designator, bare_name
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.ir import Apply, Attr, Expr, Variable, ref


class DummyBounds(Lowering):
    """The lowering of the bounds of a dummy or result, which may ask for the `size` or `rank` of such an array."""

    has_asked = False

    def designator(self, node: Designator, call: bool = False) -> Expr:
        name, arguments = node.steps[0].name, node.steps[0].arguments
        if name in ("size", "rank") and arguments and not self.scope.lookup(name):
            first, *rest = arguments
            array = self.scope.lookup(asked) if (asked := bare_name(first.value)) else None
            is_simple = len(rest) <= 1 and all(argument.keyword in ("", "dim") for argument in rest)
            if isinstance(array, Variable) and array.has(Attr.ASSUMED_RANK) and is_simple:
                self.has_asked, of = True, self.dialect.typed("integer")
                measured = ref(array) if name == "size" else Apply("shape", (ref(array),), of, 1)
                return Apply("size", (measured, self.tree(rest[0].value) if rest else None), of)
        return super().designator(node, call)
