"""What `auto` needs to know of a loop's variants: whether it may race them, and which to take if not."""

from __future__ import annotations

from collections.abc import Sequence

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.gfortran_rules.complex_arithmetic import whole_path
from fortlane.compiler.ir import Accumulate, Assign, Foreign, Packed, Repeat
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import find_all, replaced, transform, variables, written
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.lanes.widen import Variant
from fortlane.compiler.scalarise.outline.kernel import Kernel

BEST_SAVING = 65  # percent
_LEAST_SHARE = 0.2  # of the work, that must run in vectors
_INNER_SHARE = 0.85  # of the work, that inner loops must hold to be preferred
_HEAVY = 100  # cycles of one trip, beside which the outer lanes' gathers do not count
_SMALL_ARRAY = 16  # elements


def can_race(kernel: Kernel, variants: Sequence[Variant], target: Target) -> bool:
    """Return whether the scalar routine and all variants give the same bits, those of real sums included."""
    sums = {path for path, scatter in kernel.scatters.items() if scatter.rounds}
    for variant in variants:
        packed = find_all(find_all(variant.body, Packed), Accumulate)
        if sums & (variant.unordered_sums | {whole_path(stmt.target) for stmt in packed}):
            return False
    return not target.fast


def by_preference(kernel: Kernel, variants: Sequence[Variant]) -> list[Variant]:
    """Return the variants that have lanes, with the choice of the fixed rule last."""

    changing = written([kernel.loop])

    def is_worse(variant: Variant) -> bool:
        """Inner loops win where they hold nearly all the work, and are light or differ in length."""
        wanted = (loop for loop in variant.loops if cost(loop.body) < _HEAVY or variables(*loop.bounds) & changing)
        rest = cost(replaced(kernel.loop.body, dict.fromkeys(wanted, ())))
        return variant.name == "inner" and rest > (1 - _INNER_SHARE) * cost(kernel.loop.body)

    return sorted((variant for variant in variants if variant.loops), key=is_worse, reverse=True)


def saving_of(variant: Variant) -> int:
    """Estimate the percentage of the work that lanes save, or 0 if they may well lose."""
    usual = transform(variant.body, lambda stmt: [] if isinstance(stmt, Foreign) and not stmt.reason else [stmt])
    vector = transform(usual, lambda stmt: [] if isinstance(stmt, Foreign | Accumulate) else [stmt])
    share = cost(vector) / max(cost(usual), 1)
    return int(BEST_SAVING * share) if share > _LEAST_SHARE and not _keeps_stacks(variant) else 0


def _keeps_stacks(variant: Variant) -> bool:
    """Return whether each lane walks on its own, with a stack or a queue. That is nearly all gathers and scatters."""
    varying = variant.storage.varying
    targets = (stmt.target for stmt in find_all(find_all(variant.body, Repeat), Assign))
    pushed = (target.root for target in targets if target.root in varying and variables(*target.indices) & varying)
    return any((constant_size(array) or _SMALL_ARRAY + 1) > _SMALL_ARRAY for array in pushed)
