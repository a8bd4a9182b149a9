"""`when=`: the branches that a run never takes, such as tracing, are left out of the parallel loop."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import Apply, Const, Expr, Ref, Require, path_name
from fortlane.compiler.ir.fold import apply, fold_node
from fortlane.compiler.ir.walk import rewrite
from fortlane.compiler.scalarise.builder import Builder
from fortlane.errors import ManifestError

_BASES = {bool: "logical", int: "integer", str: "character"}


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
        match expr:
            case Apply("==" | "/=" as name, (left, right)) if left and right and left.type.base == "character":
                return fold_node(apply(name, self._compared(left, right), self._compared(right, left)))
            case Ref() if expr.type.base != "character":  # a string's value does not settle its length
                return self._assumed(expr)
        return fold_node(expr)

    def _compared(self, string: Expr, other: Expr) -> Expr:
        """Return one side of a comparison, which ignores trailing blanks, with the assumed value of a string."""
        whole = string.args[0] if isinstance(string, Apply) and string.name == "trim" else string
        assumed = self._assumed(whole) if isinstance(whole, Ref) and isinstance(other, Const) else string
        return assumed if isinstance(assumed, Const) else string

    def _assumed(self, switch: Ref) -> Expr:
        if switch.root.is_scratch or switch.indices or (name := path_name(switch.path)) not in self._values:
            return switch
        value, of = self._values[name], switch.type
        if of.base != _BASES[type(value)] or not (of.kind == 1 if isinstance(value, str) else of.holds(value)):
            cause = f"`{name}`, of type {of.base}, cannot have the value that `when=` gives it."
            raise ManifestError(cause, self.out.at, f"Name an integer, a logical or a string in {self.entry.spelling}.")
        self.met.add(name)
        constant = Const(value, replace(of, length=Const(len(value))) if isinstance(value, str) else of)
        check = apply(".eqv." if isinstance(value, bool) else "==", switch, constant)
        if all(check != earlier.test for earlier in self.out.required):
            self.out.required.append(Require(self.out.at, check))
        return constant
