"""What the flags of a code's own build mean for reading its sources."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

FIXED_SUFFIXES = {".f", ".for", ".ftn", ".fpp", ".f77"}


@dataclass(frozen=True)
class Dialect:
    flags: tuple[str, ...] = ()
    base: Path = Path()

    @classmethod
    def from_flags(cls, flags: Sequence[str], base: Path) -> Dialect:
        """`base` is the folder that relative paths in the flags start from."""
        return cls(tuple(flags), base)

    def last(self, pattern: str) -> str | None:
        """The last flag that matches, since later flags override earlier ones."""
        return next((flag for flag in reversed(self.flags) if re.fullmatch(pattern, flag)), None)

    def enabled(self, name: str, default: bool = False) -> bool:
        """Whether `-fNAME` is in force."""
        flag = self.last(f"-f(no-)?{name}")
        return default if flag is None else not flag.startswith("-fno-")

    def is_fixed(self, path: Path) -> bool:
        form = self.last("-f(fixed|free)-form")
        return form == "-ffixed-form" if form else path.suffix.lower() in FIXED_SUFFIXES

    def is_preprocessed(self, path: Path) -> bool:
        choice = self.last("-(no)?cpp")
        return choice == "-cpp" if choice else path.suffix.startswith(".F") or path.suffix == ".fpp"

    @property
    def fixed_width(self) -> int | None:
        """The last column of fixed-form code, or None if lines have no limit."""
        width = (self.last(r"-ffixed-line-length-(\d+|none)") or "-72").rpartition("-")[2]
        return None if width in ("none", "0") else int(width)

    @property
    def free_width(self) -> int:
        """The longest line that generated free-form code may have."""
        return min(int((self.last(r"-ffree-line-length-[1-9]\d*") or "-132").rpartition("-")[2]), 132)

    @property
    def include_folders(self) -> tuple[Path, ...]:
        following = (*self.flags[1:], "")
        named = (flag[2:] or after for flag, after in zip(self.flags, following, strict=False) if flag.startswith("-I"))
        return tuple(self.base / folder for folder in named)

    @property
    def saves_locals(self) -> bool:
        return not self.enabled("automatic", default=True)

    def default_kind(self, name: str) -> int:
        """The kind of `integer`, `logical`, `real`, `complex`, `double` or `character`, before any promotion."""
        if name == "character":
            return 1
        if name in ("integer", "logical"):
            return 8 if self.enabled("default-integer-8") else 4
        wider = self.last(r"-fdefault-real-\d+")
        if name == "double":
            return 16 if wider and not self.enabled("default-double-8") else 8
        return int(wider.rpartition("-")[2]) if wider else 4

    def promoted(self, base: str, kind: int) -> int:
        """The kind that the compiler uses in place of `kind`, under flags such as `-freal-4-real-8`."""
        family = "real" if base == "complex" else base
        flag = self.last(rf"-f{family}-{kind}-{family}-\d+")
        return int(flag.rpartition("-")[2]) if flag else kind
