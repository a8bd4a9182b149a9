"""How two runs compare, variable by variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fortlane.runtime.data.quadruple import narrowed
from fortlane.runtime.memory import Array
from fortlane.runtime.profile.tables import Displayed, Section, duration
from fortlane.runtime.public import Public
from fortlane.verification.state import Value

MAX_SHOWN = 24  # of the variables that agree


@dataclass(frozen=True)
class Comparison(Public):
    """How one variable compares, such as `report.variables["p%x"]`.

    Attributes:
        differing: The number of elements whose bits differ. Zeros of opposite signs differ, and any two NaNs count as
            the same.
        first: The index of the first of those, counted from 0, or None.
        error: The largest absolute difference.
        scale: The largest finite magnitude in the original. It is 0 if nothing differs.
        tolerance: The largest difference that the order of sums, fast maths or a GPU accounts for.
    """

    _public = ("differing", "error", "first", "ok", "same_bits", "scale", "tolerance")
    name: str
    differing: int = 0
    first: tuple[int, ...] | None = None
    by_particle: bool = False
    error: float = 0.0
    scale: float = 0.0
    tolerance: float = 0.0
    mismatch: str = ""  # why their elements cannot be compared

    @property
    def same_bits(self) -> bool:
        """Whether the two runs left it with the same shape and the same bits."""
        return not self.differing and not self.mismatch

    @property
    def ok(self) -> bool:
        """Whether it has the same bits, or is within its tolerance."""
        return self.same_bits or (not self.mismatch and self.tolerance > 0 and self.error <= self.tolerance)

    @property
    def verdict(self) -> str:
        if self.same_bits or self.mismatch:
            return self.mismatch or "same bits"
        if self.ok:
            return f"agrees within {self.tolerance:.1e}"
        if not self.first:
            return "DIFFERS"
        place = f"particle {self.first[0]}" if self.by_particle else f"index {list(self.first)}"
        return f"DIFFERS in {self.differing:,} value{'s' * (self.differing > 1)}, first at {place}"


def numbers(array: Array) -> Array | None:
    """Return the values of `array` in a type whose differences do not overflow, or None if they are not numbers."""
    if array.dtype.kind == "V" and array.itemsize in (16, 32):
        return narrowed(array)
    if array.dtype.kind in "biu":
        return array.astype(np.longdouble)
    return array if array.dtype.kind in "fc" else None


def _differences(ours: Array, theirs: Array) -> Array:
    """Return where two arrays differ, with all NaNs alike. Long doubles have padding, so bytes would not do."""
    if ours.dtype.kind == "c":
        return np.asarray(_differences(ours.real, theirs.real) | _differences(ours.imag, theirs.imag))
    if ours.dtype.kind != "f":
        return np.asarray(ours != theirs)
    return np.asarray(
        ((ours != theirs) | (np.signbit(ours) != np.signbit(theirs))) & ~(np.isnan(ours) & np.isnan(theirs))
    )


def compare(name: str, original: Value | None, candidate: Value | None) -> Comparison:
    ours, theirs = (None if value is None else value.array for value in (original, candidate))
    if original is None or candidate is None or ours is None or theirs is None:
        only = "" if ours is theirs else "the original" if theirs is None else "the candidate"
        return Comparison(name, mismatch=only and f"DIFFERS: only {only} leaves it allocated")
    if (ours.shape, original.lower) != (theirs.shape, candidate.lower):
        bounds = (f"shape {v.array.shape} from {v.lower}" for v in (original, candidate) if v.array is not None)
        return Comparison(name, mismatch=f"DIFFERS: {' against '.join(bounds)}")
    differs = _differences(ours, theirs)
    if not differs.any():
        return Comparison(name)
    order: Any = "C" if original.by_particle else "F"
    first = np.unravel_index(np.argmax(differs.ravel(order)), differs.shape, order) if differs.ndim else ()
    wanted, got, error, scale = numbers(ours), numbers(theirs), 0.0, 0.0
    if wanted is not None and got is not None:
        with np.errstate(all="ignore"):
            error = float(np.nan_to_num(np.abs(wanted[differs] - got[differs]), nan=np.inf, posinf=np.inf).max())
        scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    return Comparison(name, int(differs.sum()), tuple(map(int, first)), original.by_particle, error, scale)


@dataclass(frozen=True, repr=False)
class Report(Displayed):
    """The result of `verify`. It is true if it is `ok`, and its `repr` is all of it, so it suits an assertion.

    Attributes:
        variables: A `Comparison` for each variable that a run changed, by a name such as `p%x`, `module::rho` or
            `/block/x`.
        problems: Sentences on a failure of the candidate alone, a fault of memory, or a promise that looks false.
        notes: Sentences on how a call that reaches MPI was checked, or that no migrated loop ran.
        original_seconds: The time of one cold call of the original.
        candidate_seconds: The time of one cold call of the driver. It includes compiling, for a numba replacement that
            has not yet run.
    """

    _public = ("candidate_seconds", "notes", "ok", "original_seconds", "problems", "same_bits", "variables")
    name: str
    settings: str
    variables: dict[str, Comparison]
    problems: list[str]
    original_seconds: float
    candidate_seconds: float
    notes: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        """Whether there is no problem, and every variable has the same bits or is within its tolerance."""
        return not self.problems and all(variable.ok for variable in self.variables.values())

    @property
    def same_bits(self) -> bool:
        """Whether there is no problem, and no variable differs at all."""
        return not self.problems and all(variable.same_bits for variable in self.variables.values())

    def __bool__(self) -> bool:
        return self.ok

    def _parts(self) -> list[Section]:
        wrong = [variable for variable in self.variables.values() if not variable.ok]
        right = sorted(
            (variable for variable in self.variables.values() if variable.ok), key=lambda variable: variable.same_bits
        )
        shown = [*wrong, *right[:MAX_SHOWN]]
        columns = {
            "<Variable": [variable.name for variable in shown],
            "<Result": [variable.verdict for variable in shown],
            "Largest error": [f"{variable.error:.2e}" if variable.error else "" for variable in shown],
            "Of the largest value": [
                f"{variable.error / variable.scale:.1e}" if variable.scale else "" for variable in shown
            ],
        }
        lines: list[Section] = [
            f"{self.name} ({self.settings}) {'agrees with' if self.ok else 'DIFFERS from'} the original.",
            *self.notes,
            *self.problems,
            *([columns] if shown else [] if self.problems else ["Neither changed anything."]),
        ]
        lines += [f"... and {len(right) - MAX_SHOWN} more that agree."] * (len(right) > MAX_SHOWN)
        if self.candidate_seconds:
            times = f"Original {duration(self.original_seconds)}, candidate {duration(self.candidate_seconds)}"
            lines.append(f"{times}: {self.original_seconds / self.candidate_seconds:.3g} times as fast.")
        return lines
