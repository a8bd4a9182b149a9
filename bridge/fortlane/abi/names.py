"""The names and numbers by which Python and generated code refer to the same things."""

from __future__ import annotations

import keyword
import zlib
from collections.abc import Sequence
from itertools import accumulate

BLANK_COMMON = "_blnk_"
# The attributes of what `load` returns. A driver or a container with one of these names would hide the attribute.
RESERVED = frozenset(("common", "modules", "profile", "random_state", "resident", "types"))
# The Fortran operator behind each of Python's special methods.
BINARY = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**", "floordiv": "//"}
BINARY |= {"and": ".and.", "or": ".or.", "xor": ".neqv."}
COMPARISONS = {"eq": "==", "ne": "/=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
UNARY = {"neg": "-", "pos": "+", "invert": ".not."}
SYMBOLS = frozenset((*BINARY.values(), *COMPARISONS.values(), *UNARY.values()))


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name.replace("$", "_")


def storage_name(module: str, name: str, block: str | None = None) -> str:
    """Return the name of a module variable's storage, or of the COMMON `block` that holds it, which counts as one."""
    return f"{module}::{name}" if block is None else f"/{block}/"


def extension_name(binding: str) -> str:
    return f"_fortlane_{binding}"


def tag_of(name: str) -> int:
    """Return the number by which shims know the type or callback `name`. It stays the same when others are added."""
    return zlib.crc32(name.encode()) << 24 | (zlib.adler32(name.encode()) & 0xFFFF) << 8


def intrinsic_tag(base: str, kind: int) -> int:
    """Return the tag of an intrinsic type, which it needs as the dynamic type of a `class(*)`."""
    return tag_of(f"{base}({kind})")


def operator_method(symbol: str) -> str:
    """Return the name of the method for an operator that Python lacks, or for assignment, and else nothing."""
    return "" if symbol in SYMBOLS else "assign" if symbol == "=" else python_name(symbol.strip("."))


def first_views(ranks: Sequence[int]) -> list[int]:
    """Return where the views of variables with these `ranks` start, and then how many views there are.

    View 0 is left to the caller. An array has one view for its bounds, one for its first element, and one for the
    second element along each dimension.
    """
    return list(accumulate((rank + 2 if rank else 1 for rank in ranks), initial=1))
