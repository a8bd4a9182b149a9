"""The sources that are made from the table of layouts: the C header, the Fortran module and the two bindings."""

from __future__ import annotations

import io
import json
import re
from ctypes import Structure
from enum import EnumType
from functools import cache

import cffi

from fortlane.abi import layouts
from fortlane.abi.declarations import fields_of
from fortlane.abi.names import extension_name
from fortlane.templating import render


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


@cache
def abi_source(file: str) -> str:
    """Return the table of layouts as the text of `file`, which is "abi.h" or "abi.f90".

    The member `Status.OK` is called `status_ok` in Fortran, and `FORTLANE_STATUS_OK` in C. Only C gets the strings.
    """
    numbers = {f"fast_call_{field}": place for place, field in enumerate(layouts.FastCallArgs._fields)}
    texts, structures = {}, {}
    for name, value in vars(layouts).items():
        if isinstance(value, EnumType) and value.__members__:
            codes = {member.lower(): int(getattr(value, member)) for member in value.__members__}
            numbers |= {f"{snake_case(name)}_{member}": code for member, code in codes.items()}
            texts[f"{snake_case(name)}_names"] = ", ".join(map(json.dumps, codes))
        elif isinstance(value, type) and Structure in value.__bases__:
            structures[snake_case(name)] = fields_of(value)
        elif name.isupper() and isinstance(value, int):
            numbers[name.lower()] = value
        elif name.isupper() and type(value) in (str, tuple):
            texts[name] = json.dumps(value).strip("[]")
    variables = {name: snake_case(structure.__name__) for name, structure in layouts.VARIABLES.items()}
    values = {"structures": structures, "variables": variables, "functions": layouts.FUNCTIONS}
    return render(f"build/{file}", numbers=numbers.items(), texts=texts.items(), **values)


@cache
def cffi_source() -> str:
    ffi, source = cffi.FFI(), io.StringIO()
    for name, function in layouts.BOUND_FUNCTIONS.items():
        ffi.cdef(f"int64_t fortlane_{name}({', '.join(['int64_t'] * len(function.arguments)) or 'void'});")
    ffi.set_source(extension_name("cffi"), '#include "abi.h"', compiler_verbose=False)
    ffi.emit_c_code(source)
    return source.getvalue()


def f2py_signatures() -> str:
    functions = {f"fortlane_{name}": function.arguments for name, function in layouts.BOUND_FUNCTIONS.items()}
    return render("build/f2py.pyf", module=extension_name("f2py"), functions=functions)
