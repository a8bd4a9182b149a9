"""The errors that users see. Each names a place, a cause and a remedy."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple


class Location(NamedTuple):
    """A line of a user's file. `text` is that line, for quoting."""

    file: str
    line: int
    text: str = ""

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


class InlinedLocation(Location):
    """A line of a procedure that has been inlined. It equals the plain line."""

    # The name of the callee and the line of each call that leads here, the outermost first. The last name is empty if
    # this is a declaration that the statement at that line needs.
    calls: tuple[tuple[str, Location], ...] = ()

    @classmethod
    def of(cls, at: Location, calls: tuple[tuple[str, Location], ...]) -> InlinedLocation:
        inlined = cls(*at)
        inlined.calls = calls
        return inlined

    @property
    def chain(self) -> str:
        """The sentence that says how the loop gets here."""
        steps = (f"calls `{name}` at {at}" if name else f"needs it at {at}" for name, at in self.calls)
        return f"The loop {', which '.join(steps)}."


class Error(Exception):
    """The base of every error of fortlane's own. Bad arguments raise `TypeError` or `ValueError` instead.

    Attributes:
        cause: The sentence that says what is wrong.
        at: The place in the user's code, which has a `file`, a `line` and that line's `text`, or None.
        remedy: The sentence that says what to do. It may be empty.
    """

    suspects_source = False  # whether invalid Fortran could be behind it, so that the compiler is worth asking
    sequel = ""  # the text of the errors that were found with this one

    def __init__(self, cause: str, at: Location | None = None, remedy: str = "") -> None:
        super().__init__(cause, at, remedy)
        self.cause, self.at, self.remedy = cause, at, remedy

    def __str__(self) -> str:
        lines = [f"{self.at}: {self.cause}" if self.at else self.cause]
        if self.at and self.at.text.strip():
            lines.append(f"    {self.at.line} | {self.at.text.strip()}")
        if isinstance(self.at, InlinedLocation) and self.at.calls:
            lines.append(f"    {self.at.chain}")
        return "\n".join([*lines, self.remedy] if self.remedy else lines) + self.sequel

    @staticmethod
    def of_all(errors: Sequence[Error], summary: str = "") -> Error:
        """Return an error like the first, whose text goes on with the others and with a summary."""
        combined = copy.copy(errors[0])
        combined.sequel += "".join(f"\n\n{text}" for text in (*errors[1:], summary) if text)
        combined.suspects_source = any(error.suspects_source for error in errors)
        return combined


class ManifestError(Error):
    """The manifest is missing or malformed, or names something that the sources lack."""


class BuildError(Error):
    """The sources could not be read, compiled or linked, a tool is missing, or a bundle cannot be used."""


class UnsupportedError(BuildError):
    """The Fortran is valid, but fortlane cannot represent it. This blocks only the entries that reach it."""


class UnsupportedSizeError(UnsupportedError):
    """An expression is larger than a stated limit."""


class UnsafeKernelError(Error):
    """The iterations of an op may depend on each other, or its loop holds something that fortlane cannot analyse.

    The message gives the line, and the promise that would remove the obstacle if there is one.
    """

    promise: tuple[str, tuple[str, ...]] | None = None  # the option and the names that would remove it, if true
    variable = ""  # the one whose role could not be found, if that is the cause
    others: Sequence[UnsafeKernelError] = ()  # further obstacles that the same analysis found

    @property
    def obstacles(self) -> list[UnsafeKernelError]:
        return [self, *self.others]


class LimitError(UnsafeKernelError):
    """An op is larger than a stated limit."""


class BackendError(Error):
    """This kernel or machine cannot use the back end that was asked for."""


class FortranError(Error):
    """Fortran reached a `stop`, an `error stop`, failed input or output, a failed `allocate` or a run-time check.

    Earlier writes stay, and the library goes on working.
    """


class VerifyError(Error):
    """`verify` cannot undo what this routine does, such as writing a file, or the original has crashed."""


class CheckpointError(Error, ValueError):
    """A checkpoint is damaged, is of a later version, holds another type of particle, or is in use."""


def cannot_analyse(what: str, at: Location | None, remedy: str) -> UnsafeKernelError:
    """Return the refusal of something that fortlane does not model, which may also be a slip in the source."""
    error = UnsafeKernelError(f"fortlane cannot analyse {what}.", at, remedy)
    error.suspects_source = True
    return error


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the one of `known` that is closest to `name`, or an empty string."""
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(name.lower(), by_lower, n=1)
    return f"Did you mean `{by_lower[close[0]]}`?" if close else ""


def similar_file(missing: Path) -> str:
    """Return a sentence that offers a file beside `missing` with a similar name, or an empty string."""
    return did_you_mean(missing.name, os.listdir(missing.parent) if missing.parent.is_dir() else ())
