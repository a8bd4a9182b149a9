"""Which SIMD loops the compiler's report leaves out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.ir import Lanes
from fortlane.errors import Location

LIGHTEST = 8  # cycles; the compiler may have done away with a loop that only copies


def missed_loops(loops: Iterable[Lanes], vectorised: Counter[tuple[str, int]]) -> list[frozenset[Location]]:
    """The lines of each. The report names a loop by the first of its statements that is left, mostly the very first."""
    left, unmatched = vectorised.copy(), list(loops)

    def takes(lines: Iterable[Location]) -> bool:
        found = next((at[:2] for at in lines if left[at[:2]] > 0), None)
        left.subtract([found] if found else [])
        return found is not None

    unmatched.sort(key=lambda loop: cost(loop.body), reverse=True)
    unmatched = [loop for loop in unmatched if not takes([loop.body[0].at])]
    unmatched = [loop for loop in unmatched if not takes(stmt.at for stmt in loop.body)]
    return [frozenset(stmt.at for stmt in loop.body) for loop in unmatched if cost(loop.body) >= LIGHTEST]
