"""`when=`: the branches that a run never takes, such as tracing, are left out of the parallel loop."""

from __future__ import annotations

from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import Const, Expr, Ref, Require, path_name
from fortlane.compiler.ir.fold import apply, fold_node
from fortlane.compiler.ir.walk import rewrite
from fortlane.compiler.scalarise.builder import Builder
from fortlane.errors import ManifestError


class Switches:
    """The values that `when=` assumes. Each is checked when the loop starts, and if one differs the original runs."""

    def __init__(self, out: Builder, entry: Entry) -> None:
        self.out, self.entry = out, entry
        self.met: set[str] = set()
        self._values = dict(entry.when)

    def decided(self, test: Expr) -> Expr:
        """Return a test with the assumed value in place of each switch, and require that value."""
        return rewrite(test, self._settled) if self._values else test

    def _settled(self, expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or expr.root.is_scratch or expr.indices:
            return fold_node(expr)
        name = path_name(expr.path)
        if name not in self._values:
            return expr
        value = self._values[name]
        is_flag = isinstance(value, bool)
        if expr.type.base != ("logical" if is_flag else "integer") or not expr.type.holds(value):
            cause = f"`{name}`, of type {expr.type.base}, cannot have the value that `when=` gives it."
            raise ManifestError(cause, self.out.at, f"Name an integer or a logical in {self.entry.spelling}.")
        self.met.add(name)
        constant = Const(value, expr.type)
        check = apply(".eqv." if is_flag else "==", expr, constant)
        if all(check != earlier.test for earlier in self.out.required):
            self.out.required.append(Require(self.out.at, check))
        return constant
