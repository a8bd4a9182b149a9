"""The notation of the table in layouts.py: types that are spelt in three languages, structures and functions."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, get_args

Declared = TypeVar("Declared", bound=type[ctypes.Structure])


class CType(NamedTuple):
    """One type in ctypes, C and Fortran. In `c`, `{}` stands for the name that is declared."""

    ctype: Any
    c: str
    fortran: str


class Function(NamedTuple):
    """The interface of a function with C linkage. Fortran passes an argument by value unless it is an array."""

    result: CType | None
    arguments: dict[str, CType]
    is_pure: bool = False


def fields_of(structure: type) -> Sequence[tuple[str, CType, int]]:
    """Return the name, type and number of elements of each field of `structure`. The number is 0 for a scalar."""
    hints: dict[str, tuple[Any, ...]] = {name: (*get_args(hint), 0) for name, hint in structure.__annotations__.items()}
    return [(name, hint[1], hint[2]) for name, hint in hints.items()]


def shared(structure: Declared) -> Declared:
    """Give the class `structure` a ctypes field for each of its annotations, and return it."""
    structure._fields_ = [(name, of.ctype * size if size else of.ctype) for name, of, size in fields_of(structure)]
    return structure
