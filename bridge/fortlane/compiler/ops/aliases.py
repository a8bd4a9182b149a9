"""Two names for the same memory, by EQUIVALENCE or by different declarations of one COMMON block."""

from __future__ import annotations

from itertools import permutations

from fortlane.compiler.analysis.refusals import LEAVE
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Variable
from fortlane.compiler.ir.shapes import sizeof
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.errors import UnsafeKernelError


def check_static_overlap(kernel: Kernel, program: Program) -> None:
    """Refuse a loop that writes memory which it uses under two names. It would fail the check at every call."""
    changed: dict[Variable, bool] = {}
    for path, role in kernel.roles.of.items():
        origin = kernel.captures.origin(path[0])
        if origin.has(Attr.EQUIVALENCED) or origin.storage == "common":
            changed[origin] = changed.get(origin, False) or role.kind != "uniform"
    for target, other in permutations(changed, 2):
        if changed[target] and (how := _relation(target, other, program)):
            cause = f"`{target.name}` is written, and the loop also uses its memory as `{other.name}`, {how}."
            raise UnsafeKernelError(cause, target.at, f"Use one name for it within the loop. {LEAVE}")


def _relation(a: Variable, b: Variable, program: Program) -> str:
    """Return how two variables come to share memory, in the words of a refusal, or an empty string if they do not."""
    is_one_scope = program.declaring(a) is program.declaring(b)
    if a.storage == b.storage == "common" and a.owner == b.owner and not is_one_scope:
        (a_start, a_end), (b_start, b_end) = _place(a, program), _place(b, program)
        return f"in the COMMON block /{a.owner}/" if max(a_start, b_start) < min(a_end, b_end) else ""
    scope = program.declaring(a)
    groups = scope.specification.equivalences if scope and is_one_scope else ()
    return "by EQUIVALENCE" if any({a.name, b.name} <= group for group in groups) else ""


def _place(member: Variable, program: Program) -> tuple[int, int]:
    """Return the bytes that a variable takes in its COMMON block, if the compiler pads nothing."""
    members = program.common_of(member)
    start = sum(sizeof(earlier) or 0 for earlier in members[: members.index(member)])
    return start, start + (sizeof(member) or 0)
