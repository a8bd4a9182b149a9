"""The tests that a list's deferred stores cannot change what the iterations themselves read and write in it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from fortlane.compiler.analysis.accesses import Access, Accesses
from fortlane.compiler.analysis.accumulation import are_distinct
from fortlane.compiler.analysis.dependence import FIRST, Dependence, Sweep
from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.ir import FALSE, TRUE, Assign, Expr, Variable, ref
from fortlane.compiler.ir.fold import all_of, any_of


def counter_facts(found: Accesses, counters: Collection[Variable], dependence: Dependence) -> list[Poly]:
    """Return the facts that bound the counters at the top of an iteration by their values before the loop."""
    step, facts = dependence.step.constant, list[Poly]()
    done = (Poly.atom(dependence.index) - Poly.atom(ref(FIRST))) * (step or 0)
    for counter in (counter for counter in found.start if counter in counters and not counter.dims):
        gain = found.start[counter] - Poly.atom(ref(counter))
        facts.append(gain * found.directions.get(counter, 0))
        for side in (-1, 1) if found.end and step in (1, -1) else ():
            assert found.end
            in_one = found.end.facts.bounds(found.end.values[counter] - found.start[counter], side, lambda _: True)
            facts += ((done * limit - gain) * side for limit in in_one)
    return facts


def beyond_the_rest(
    appended: Sequence[Access], others: Sequence[Access], facts: list[Poly], dependence: Dependence
) -> Expr:
    """Return the test that appended elements lie above all others that the loop touches, as new particles do."""

    def below(sweep: Sweep | None, new: Access, place: int) -> Expr:
        if sweep is None:
            return FALSE
        ends = new.facts.adding(facts).bounds(new.subscripts[place], -1, dependence.moves)
        counted = (
            end for end in ends if end.constant is None and min(end.terms[term] for term in end.terms if term) > 0
        )
        tests = (dependence.before(sweep, Sweep(Poly(), end, end, TRUE)) for end in counted)
        return all_of([sweep.assumed, any_of(tests)])

    rest = dict.fromkeys(tuple(dependence.sweep(other, place) for place in other.subscripts) for other in others)
    pairs = ((sweeps, new) for sweeps in rest for new in appended)
    return all_of(any_of(below(sweep, new, place) for place, sweep in enumerate(sweeps)) for sweeps, new in pairs)


def behind_the_iteration(
    accesses: Sequence[Access], appended: Sequence[Access], facts: list[Poly], dependence: Dependence
) -> Expr:
    """Return the test that the list grows only over elements with which the loop has finished, as in a compaction."""
    others, step = [access for access in accesses if access not in appended], dependence.step.constant

    def trails(new: Access, place: int, own: Poly, direction: int) -> Expr:
        position = accesses.index(new)
        later = (other for other in others if accesses.index(other) > position or other.shares_a_loop_with(new))
        near = [other for other in later if not are_distinct(other.ref, new.ref)]
        # If nothing has been lost yet, the element is the iteration's own, and the store comes too late for these.
        if any(other.is_write for other in near) or (near and new.is_write and not _is_move(new, place, own, accesses)):
            return FALSE
        lead = (new.subscripts[place] - own) * direction
        leads = new.facts.adding(facts).bounds(lead, 1, dependence.moves)
        return any_of(dependence.negative(most - 1) for most in leads)

    def along(place: int, own: Poly) -> Expr:
        slope, is_own = own.slope(dependence.index), all(other.subscripts[place] == own for other in others)
        if not step or not slope or not is_own or [*filter(dependence.moves, own.atoms)] != [dependence.index]:
            return FALSE
        return all_of(trails(new, place, own, 1 if slope * step > 0 else -1) for new in appended)

    return any_of(along(place, own) for place, own in enumerate(others[0].subscripts)) if others else TRUE


def _is_move(store: Access, place: int, own: Poly, accesses: Sequence[Access]) -> bool:
    """Return whether a store copies the iteration's own element, so that it changes nothing if that is its target."""
    wanted = (*store.subscripts[:place], own, *store.subscripts[place + 1 :])
    loads = (access for access in accesses if access.stmt is store.stmt and not access.is_write)
    value = store.stmt.value if isinstance(store.stmt, Assign) else None
    return any(load.ref == value and load.subscripts == wanted for load in loads)
