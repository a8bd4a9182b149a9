"""Try the loops that hold the most work as ops, and say of each how to list it, or why it cannot be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fortlane.cli.init.loops import Census, Region
from fortlane.cli.init.recipe import comment
from fortlane.cli.init.routines import Names
from fortlane.cli.init.shares import Profile
from fortlane.cli.init.trials import FEWEST_TRIPS, OutOfTime, TooShort, Trials
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.errors import Error, UnsafeKernelError

MOST_LOOPS = 15
SMALLEST_SHARE = 0.01
# The seconds that all trials together may take: in any program, and for each of its statements.
SECONDS, SECONDS_PER_STATEMENT = 5, 1e-4
LARGEST_TRIED = 1500  # statements; without a run, larger loops would only use up that time
LARGE_SHARE, SECONDS_IF_LARGE = 0.1, 90  # for each loop of a run; one with a smaller share gets less in proportion


@dataclass
class Offer:
    """A loop with its entry, and with the `reason` why that does not load, if there is one."""

    loop: Region
    entry: Entry
    reason: str = ""
    is_tried: bool = True
    share: float = 0


class Offers:
    """The offers for one program, the most promising first."""

    def __init__(self, program: Program, census: Census, names: Names) -> None:
        self._census, self._names = census, names
        self._trials = Trials(program, SECONDS + SECONDS_PER_STATEMENT * census.statements)
        self.found: list[Offer] = []

    def by_estimate(self, ranked: list[Region]) -> None:
        covered = set[Region]()
        for loop in ranked:
            if len(self.found) == MOST_LOOPS:
                return
            if loop in covered or not self._is_candidate(loop):
                continue
            is_small = self._census.size(loop) <= LARGEST_TRIED
            if not (offer := self._try(loop) if is_small else Offer(loop, self._entry(loop), is_tried=False)):
                continue
            self._keep(offer)
            if not offer.reason:
                called = self._census.reached(loop) if offer.is_tried else ()
                covered.update(inner for region in (loop, *called) for inner in region.nested())

    def by_time(self, profile: Profile) -> None:
        chains, tried = dict(profile.chains), set[Region]()
        while len(self.found) < MOST_LOOPS:
            shares: dict[Region, float] = defaultdict(float)
            depths: dict[Region, int] = {}
            for chain, share in chains.items():
                for depth, loop in enumerate(dict.fromkeys(chain)):
                    shares[loop] += share
                    depths[loop] = max(depth, depths.get(loop, 0))
            order = sorted(shares.keys() - tried, key=lambda loop: (-round(shares[loop], 9), depths[loop]))
            large = (loop for loop in order if shares[loop] >= SMALLEST_SHARE)
            if not (hottest := next(filter(self._is_candidate, large), None)):
                return
            tried.add(hottest)
            if not (offer := self._try(hottest, SECONDS_IF_LARGE * min(shares[hottest] / LARGE_SHARE, 1))):
                continue
            self._keep(replace(offer, share=shares[hottest]))
            if not offer.reason:
                chains = {chain: share for chain, share in chains.items() if hottest not in chain}

    def _is_candidate(self, loop: Region) -> bool:
        """Return whether a loop is counted, not short, and not one that runs most of the program."""
        if not loop.index or (loop.trips or FEWEST_TRIPS) < FEWEST_TRIPS:
            return False
        return len(self._census.reached(loop)) <= 20 or 3 * self._census.size(loop) < self._census.statements

    def _keep(self, offer: Offer) -> None:
        """Keep an offer, unless it is refused and so is a loop around it."""
        around = offer.loop.enclosing()
        if not offer.reason or not any(other.reason and other.loop in around for other in self.found):
            self.found.append(offer)

    def _entry(self, loop: Region) -> Entry:
        assert loop.header
        kernel, at = self._names.kernel_of(loop.unit), loop.header.at
        return Entry("LOOP_OP", self._names.driver(kernel), kernel, at, over=(loop.index,), lines=(at.line,))

    def _try(self, loop: Region, granted: float = 0) -> Offer | None:
        entry = self._entry(loop)
        try:
            return Offer(loop, self._trials.run(entry, self._census.work(loop), granted))
        except TooShort:
            return None
        except OutOfTime:
            return Offer(loop, entry, is_tried=False)
        except Error as error:
            return Offer(loop, entry, _reason(error, entry))

    def lines(self, is_measured: bool) -> Iterator[str]:
        """Yield the text of the offers. Those of one routine over the same indices become one entry."""
        groups: dict[object, list[Offer]] = {}
        for offer in self.found:
            key = (offer.loop.unit, offer.entry.over, offer.is_tried, offer.reason)
            groups.setdefault(key, []).append(offer)
        listed = set[Unit]()
        for offers in sorted(groups.values(), key=lambda offers: -sum(offer.share for offer in offers)):
            first, starts = offers[0], sorted(offer.entry.at.line for offer in offers)
            place = f"{first.entry.at._replace(line=starts[0])}{''.join(f', {line}' for line in starts[1:])}"
            label = f"{sum(offer.share for offer in offers):.0%} at {place}" if is_measured else place
            is_whole = {offer.loop for offer in offers} == set(
                _outermost(self._census.routines[first.loop.unit], first.loop.index)
            )
            entry = replace(first.entry, lines=() if is_whole else tuple(starts))
            if first.reason:
                yield comment(
                    f"{label}, over `{first.loop.index}` in `{first.loop.unit.name}`, is no op. {first.reason}"
                )
            elif is_measured and first.is_tried and first.loop.unit not in listed:
                listed.add(first.loop.unit)
                yield f"{entry.text}  {comment(label)}"
            else:
                remark = ", instead of its routine's other entry" * is_measured if first.is_tried else ", not checked"

                yield f"/* {entry.text} */  {comment(label + remark)}"


def _outermost(region: Region, index: str) -> Iterator[Region]:
    for loop in region.loops:
        yield from [loop] if loop.index == index else _outermost(loop, index)


def _reason(error: Error, entry: Entry) -> str:
    obstacles = error.obstacles if isinstance(error, UnsafeKernelError) else []
    promises = [obstacle.promise for obstacle in obstacles if obstacle.promise]
    hint = ""
    if obstacles and len(promises) == len(obstacles):
        for promise in promises:
            entry = entry.promising(*promise)
        hint = f" If its promises are true, try {entry.text}"
    return f"{f'{error.at}: ' if error.at else ''}{' '.join(error.cause.split())}{hint}"
