"""What the flags of a code's own build mean for reading its sources."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from fortlane.build.suffixes import FIXED_FORM
from fortlane.compiler.ir import Type
from fortlane.compiler.ir.entities import Base

_WIDER_REALS = ("default-real-8", "default-real-10", "default-real-16")  # the first that is on wins
_PROMOTABLE = (("real", 4), ("real", 8), ("integer", 4))
# The switches that every file must agree on, with their defaults.
_CONVENTIONS = {"f2c": False, "underscoring": True, "pack-derived": False, "align-commons": True}


@lru_cache(maxsize=4096)
def _last(flags: tuple[str, ...], pattern: str) -> str | None:
    return next((flag for flag in reversed(flags) if re.fullmatch(pattern, flag)), None)


@dataclass(frozen=True)
class Dialect:
    """The flags with which a code's own build compiles a file. Relative paths in them start from `base`.

    `cpp` holds the options of the C preprocessor, if that takes the place of gfortran's.
    """

    flags: tuple[str, ...] = ()
    base: Path = Path()
    cpp: tuple[str, ...] | None = None

    def last(self, pattern: str) -> str | None:
        """Return the last flag that matches a pattern, since later flags override earlier ones."""
        return _last(self.flags, pattern)

    def enabled(self, name: str, default: bool = False) -> bool:
        """Return whether `-fNAME` is in force."""
        flag = self.last(f"-f(no-)?{name}")
        return default if flag is None else not flag.startswith("-fno-")

    def conflict_with(self, common: Dialect) -> str | None:
        """Return a flag of this file that the code generated under the `common` flags could not work with."""
        for name, default in {**_CONVENTIONS, "second-underscore": common.enabled("f2c")}.items():
            if self.enabled(name, default) != common.enabled(name, default):
                return self.last(f"-f(no-)?{name}")
        is_changed = common.promotions and self.promotions != common.promotions
        return self.last(r"-f(real|integer)-\d-.*") if is_changed else None

    def is_fixed(self, path: Path) -> bool:
        form = self.last("-f(fixed|free)-form")
        return form == "-ffixed-form" if form else path.suffix.lower() in FIXED_FORM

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
    def silent_truncation(self) -> int | None:
        """The column past which gfortran may drop free-form code without an error, or None if it never does."""
        width = (self.last(r"-ffree-line-length-(\d+|none)") or "-132").rpartition("-")[2]
        is_silent = self.last("-w|--no-warnings|-Wno-(error=)?line-truncation|-Wno-error")
        return int(width) if is_silent and width not in ("none", "0") else None

    @cached_property
    def include_folders(self) -> tuple[Path, ...]:
        following = (*self.flags[1:], "")
        named = (flag[2:] or after for flag, after in zip(self.flags, following, strict=False) if flag.startswith("-I"))
        return tuple(self.base / folder for folder in named)

    @property
    def record_format(self) -> tuple[str, ...]:
        """The flags that change how unformatted files are laid out."""
        flags = (self.last(f"-f{name}=.*") for name in ("convert", "record-marker", "max-subrecord-length"))
        return tuple(flag for flag in flags if flag and flag not in ("-fconvert=native", "-frecord-marker=4"))

    @property
    def has_openmp(self) -> bool:
        """Whether the compiler heeds any OpenMP directives, and so takes lines that start with `!$` for code."""
        return self.enabled("openmp") or self.enabled("openmp-simd")

    @property
    def has_debug_lines(self) -> bool:
        """Whether fixed-form lines with a `D` in the first column are code."""
        return self.last("-fd-lines-as-(code|comments)") == "-fd-lines-as-code"

    @property
    def intrinsic_flags(self) -> list[str]:
        """Return the flags that decide which names are intrinsic procedures."""
        return [flag for flag in self.flags if re.fullmatch(r"-std=.*|-f(no-)?(dec.*|all-intrinsics|unsigned)", flag)]

    @property
    def _level(self) -> str:
        return self.last(r"-O\w*") or "-O2"

    @property
    def optimises_for_speed(self) -> bool:
        return not re.fullmatch("-O(0+|g|s|z)", self._level)

    @property
    def short_circuits(self) -> bool:
        """Return whether `.and.` and `.or.` skip their second operand once the first has decided."""
        return self.enabled("frontend-optimize", default=not re.fullmatch("-O(0+|g)", self._level))

    @property
    def presets_locals(self) -> bool:
        """Return whether a local may have a value before it is first assigned."""
        return self.last("-finit-.*|-ftrivial-auto-var-init=(zero|pattern)") is not None

    @property
    def largest_automatic(self) -> int | None:
        """Return the bytes above which the flags make a local static, if they set such a limit."""
        flag = self.last(r"-fmax-stack-var-size=\d+")
        return int(flag.partition("=")[2]) if flag else None

    @property
    def saves_locals(self) -> bool:
        return not self.enabled("automatic", default=True) or self.largest_automatic == 0

    @property
    def competing_kinds(self) -> tuple[str, str] | None:
        """Return a flag that sets a default kind and one that promotes that kind, if there are both."""
        default = next((name for name in (*_WIDER_REALS, "default-double-8") if self.enabled(name)), None)
        promotion = self.last(r"-freal-8-real-\d+")
        return (f"-f{default}", promotion) if default and promotion else None

    @property
    def promotions(self) -> dict[tuple[str, int], int]:
        """The kind that takes the place of each base and kind, where that is another one."""
        return {pair: self.promoted(*pair) for pair in _PROMOTABLE if self.promoted(*pair) != pair[1]}

    def default_kind(self, name: str) -> int:
        """Return the kind of `integer`, `logical`, `real`, `complex`, `double` or `character`, before any promotion."""
        if name == "character":
            return 1
        if name in ("integer", "logical"):
            is_long = self.enabled("default-integer-8") or (name == "logical" and self.promoted("integer", 4) == 8)
            return 8 if is_long else 4
        wider = next((int(option.rpartition("-")[2]) for option in _WIDER_REALS if self.enabled(option)), None)
        if name == "double":
            return 16 if wider and not self.enabled("default-double-8") else 8
        return wider or 4

    def typed(self, base: Base, kind: int | None = None) -> Type:
        """Return the type that the compiler gives to a base and a kind, or to the default kind."""
        return Type(base, self.promoted(base, kind or self.default_kind(base)))

    def promoted(self, base: str, kind: int) -> int:
        """Return the kind that the compiler uses in place of `kind`, under flags such as `-freal-4-real-8`."""
        family = "real" if base == "complex" else base
        flag = self.last(rf"-f{family}-{kind}-{family}-\d+")
        return int(flag.rpartition("-")[2]) if flag else kind
