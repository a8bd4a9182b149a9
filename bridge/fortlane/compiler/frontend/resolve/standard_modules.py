"""The integer constants and some functions of the intrinsic modules, as gfortran has them on 64-bit Linux.

The handles of MPI are here too.
"""

from __future__ import annotations

import platform

from fortlane.abi.kinds import MPI_HANDLES, MPI_MODULE
from fortlane.compiler.frontend.resolve import ieee
from fortlane.compiler.ir import (
    INTEGER,
    NOWHERE,
    Array,
    Attr,
    Const,
    DerivedType,
    Dim,
    Entity,
    Type,
    TypeAttr,
    Variable,
)
from fortlane.compiler.ir.entities import sourceless
from fortlane.errors import Location

_CONSTANTS = {
    "iso_c_binding": {
        1: "c_bool c_char c_signed_char c_int8_t c_int_least8_t c_int_fast8_t",
        2: "c_short c_int16_t c_int_least16_t",
        4: "c_int c_int32_t c_int_least32_t c_float c_float_complex",
        8: "c_long c_long_long c_size_t c_intptr_t c_ptrdiff_t c_intmax_t c_int64_t c_int_least64_t c_double "
        "c_double_complex c_int_fast16_t c_int_fast32_t c_int_fast64_t",
        10 if platform.machine() == "x86_64" else 16: "c_long_double c_long_double_complex",
    },
    "iso_fortran_env": {
        -2: "iostat_eor",
        -1: "iostat_end",
        0: "error_unit",
        1: "int8",
        2: "int16",
        4: "int32 real32",
        5: "input_unit",
        6: "output_unit",
        8: "int64 real64",
        16: "real128",
    },
    ieee.MODULE: {},
    "ieee_exceptions": {},
    "ieee_features": {},
    "omp_lib": {},
}

_KINDS = {
    **dict.fromkeys(("integer_kinds", "logical_kinds"), (1, 2, 4, 8, 16)),
    "real_kinds": (4, 8, 10, 16) if platform.machine() == "x86_64" else (4, 8, 16),
    "character_kinds": (1, 4),
}
_PREFIXES = {"iso_c_binding": "c_", "omp_lib": "omp_"}
_ENVIRONMENT = """atomic_int_kind atomic_logical_kind character_kinds character_storage_size compiler_options
    compiler_version event_type file_storage_size integer_kinds iostat_inquire_internal_unit lock_type logical_kinds
    numeric_storage_size real_kinds stat_failed_image stat_locked stat_locked_other_image stat_stopped_image
    stat_unlocked team_type"""
# The constants that releases after gfortran 12 add. A code may have its own, so the compiler is asked for them.
_NEWER = ("logical8", "logical16", "logical32", "logical64", "real16")


def depends_on_release(module: str, name: str) -> bool:
    """Return whether only some releases of gfortran have this constant in an intrinsic module."""
    return module == "iso_fortran_env" and name in _NEWER


def may_declare(module: str, name: str) -> bool:
    """Return whether an intrinsic module may have this name, beyond the constants that are listed here."""
    if module == "iso_fortran_env":
        return name in _ENVIRONMENT.split()
    return name.startswith(_PREFIXES.get(module, "ieee_")) or (module, name) == ("omp_lib", "openmp_version")


def integer_constant(module: str, name: str, kind: int, value: int) -> Variable:
    of = Type("integer", kind)
    return Variable(name, of, (), "module", module, frozenset({Attr.PARAMETER}), initial=Const(value, of))


def _kind_list(name: str, kinds: tuple[int, ...]) -> Variable:
    value, dims = Array(tuple(map(Const, kinds)), INTEGER), (Dim(Const(1), Const(len(kinds))),)
    return Variable(name, INTEGER, dims, "module", "iso_fortran_env", frozenset({Attr.PARAMETER}), initial=value)


STANDARD_MODULES: dict[str, dict[str, Entity]] = {
    module: {
        name: integer_constant(module, name, INTEGER.kind, value)
        for value, names in values.items()
        for name in names.split()
    }
    for module, values in _CONSTANTS.items()
}
STANDARD_MODULES["iso_fortran_env"] |= {name: _kind_list(name, kinds) for name, kinds in _KINDS.items()}
STANDARD_MODULES[ieee.MODULE] = {
    **{name: integer_constant(ieee.MODULE, name, INTEGER.kind, number) for name, number in ieee.CLASSES.items()},
    **{name: sourceless(name, ieee.MODULE, NOWHERE) for name in ieee.FUNCTIONS},
}


def mpi_handle_types() -> dict[str, DerivedType]:
    """Return the handles of the module `mpi_f08` by name. The MPI standard gives each one integer member."""
    at = Location(MPI_MODULE, 0)
    value = Variable("mpi_val", INTEGER, storage="component", at=at)
    return {
        name: DerivedType(name, MPI_MODULE, at, None, frozenset({TypeAttr.BIND}), lambda: (value,), dict)
        for name in MPI_HANDLES
    }
