"""Two names for the same memory, by EQUIVALENCE or by different declarations of one COMMON block."""

from __future__ import annotations

from itertools import permutations

from fortlane.compiler.analysis.refusals import LEAVE
from fortlane.compiler.frontend.read.text import bracketed, split
from fortlane.compiler.ir import Attr, Variable
from fortlane.compiler.scalarise.inline.statics import Statics
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.errors import UnsafeKernelError


def check_static_overlap(kernel: Kernel, statics: Statics) -> None:
    """The call checks all overlap, but a loop that would fail that check every time is better refused."""
    changed: dict[Variable, bool] = {}
    for path, role in kernel.roles.of.items():
        origin = kernel.captures.origin(path[0])
        if origin.has(Attr.EQUIVALENCED) or origin.storage == "common":
            changed[origin] = changed.get(origin, False) or role.kind != "uniform"
    for target, other in permutations(changed, 2):
        if changed[target] and (how := _relation(target, other, statics)):
            cause = f"`{target.name}` is written, and the loop also uses its memory as `{other.name}`, {how}."
            raise UnsafeKernelError(cause, target.at, f"Use one name for it within the loop. {LEAVE}")


def _relation(a: Variable, b: Variable, statics: Statics) -> str:
    if a.storage == b.storage == "common" and a.owner == b.owner and statics.declaring(a) is not statics.declaring(b):
        (a_start, a_end), (b_start, b_end) = statics.place(a), statics.place(b)
        return f"in the COMMON block /{a.owner}/" if max(a_start, b_start) < min(a_end, b_end) else ""
    if not (a.has(Attr.EQUIVALENCED) and b.has(Attr.EQUIVALENCED)):
        return ""
    for unit in statics.program.units():
        entities = statics.program.scope(unit).entities
        if entities.get(a.name) is a and entities.get(b.name) is b:
            listed = (
                statement.key.removeprefix("equivalence")
                for statement in unit.statements
                if statement.key.startswith("equivalence(")
            )
            groups = [
                {bracketed(item)[0] for item in split(bracketed(group)[1])} for text in listed for group in split(text)
            ]
            if any({a.name, b.name} <= group for group in groups):
                return "by EQUIVALENCE"
    return ""
