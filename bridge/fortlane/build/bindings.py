"""The sources of the two bindings. Both expose the same C functions, and so reach the same shims."""

from __future__ import annotations

import io
from functools import cache

import cffi

from fortlane.runtime.library.extension import FUNCTIONS, module_name
from fortlane.templating import render


@cache
def cffi_source() -> str:
    ffi, source = cffi.FFI(), io.StringIO()
    for name, arguments in FUNCTIONS.items():
        ffi.cdef(f"int64_t {name}({', '.join(f'int64_t {argument}' for argument in arguments) or 'void'});")
    ffi.set_source(module_name("cffi"), '#include "glue.h"', compiler_verbose=False)
    ffi.emit_c_code(source)
    return source.getvalue()


def f2py_signatures() -> str:
    return render("build/f2py.pyf", module=module_name("f2py"), functions=FUNCTIONS)
