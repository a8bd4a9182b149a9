"""Leave parts out of a failing kernel for as long as it still fails."""

from itertools import accumulate
from operator import or_

from fuzz.kernels import random_kernel


def shrink(verdict, try_kernels):
    """Return the verdict of a kernel with the same outcome, from which no single part can be left out.

    `try_kernels` gives the verdicts of a batch, so each round tries all its candidates in one build.
    """

    def still_failing(omissions):
        kernel = verdict.kernel
        candidates = [
            random_kernel(kernel.seed, f"kernel{n}", kernel.omitted | more) for n, more in enumerate(omissions)
        ]
        return [found for found in try_kernels(candidates) if found.outcome == verdict.outcome] if candidates else []

    def removable(parts):
        """Return the failing kernels that lack one of these parts. A part that the text does not show is not tried."""
        kernel = verdict.kernel
        shown = [
            part
            for part in parts
            if random_kernel(kernel.seed, kernel.name, kernel.omitted | {part}).text != kernel.text
        ]
        return still_failing([{part} for part in shown])

    while singles := removable(verdict.kernel.statements) or removable(verdict.kernel.expressions):
        singles.sort(key=_length)
        together = still_failing(list(accumulate((found.kernel.omitted for found in singles), or_))[1:])
        verdict = min([*singles, *together], key=_length)
    return verdict


def _length(verdict):
    return len(verdict.kernel.text.replace(verdict.kernel.name, ""))
