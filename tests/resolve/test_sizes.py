"""`sizeof` gives the bytes that gfortran gives."""

import ctypes

import numpy as np

from fortlane.build.toolchain import Toolchain
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.source import read_source
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import NOWHERE, Type
from fortlane.compiler.ir.shapes import sizeof
from helpers import build_plain, call_plain

# The components of each type. Most stand between single bytes, so that their alignment shows too.
BYTE = "integer(1) :: before; {}; integer(1) :: after"
TYPES = {
    "bytes": "integer(1) :: a(3)",
    "padded": "real(8) :: a; integer(1) :: b",
    "mixed": BYTE.format("integer(2) :: a; real :: b(0:2, 2); logical(1) :: c; integer(8) :: d"),
    "child": "integer(1) :: c",
    "grandchild": "integer(2) :: d",
    "nested": BYTE.format("type(padded) :: a(2); type(bytes) :: b"),
    "strings": BYTE.format("character(5) :: a(3); character(0) :: b"),
    "wide_string": BYTE.format("character(len=3, kind=4) :: a"),
    "extended": BYTE.format("real(10) :: a"),
    "quadruple": BYTE.format("real(16) :: a"),
    "long_integer": BYTE.format("integer(16) :: a"),
    **{f"complex{kind}": BYTE.format(f"complex({kind}) :: a") for kind in (4, 8, 10, 16)},
    "empty_array": BYTE.format("real(8) :: a(0)"),
    "scalar_pointer": BYTE.format("real(16), pointer :: a"),
    "scalar_allocatable": BYTE.format("integer(1), allocatable :: a"),
    "array_pointer": BYTE.format("real, pointer :: a(:)"),
    "array_allocatable": BYTE.format("type(padded), allocatable :: a(:, :, :)"),
    "string_pointer": BYTE.format("character(7), pointer :: a(:)"),
    "list": BYTE.format("type(list), pointer :: next"),
    "address": BYTE.format("type(c_ptr) :: a"),
}
PARENTS = {"child": ", extends(padded)", "grandchild": ", extends(child)"}


def test_sizeof_agrees_with_storage_size(tmp_path):
    lines = ["module kinds", "use iso_c_binding"]
    for name, components in TYPES.items():
        lines += [f"type{PARENTS.get(name, '')} :: {name}", *components.split("; "), "end type"]
    lines += ["contains", "subroutine measure(bits) bind(c)", "integer(c_int) :: bits(*)"]
    lines += [f"type({name}) :: one_{name}" for name in TYPES]
    lines += [f"bits({place}) = storage_size(one_{name})" for place, name in enumerate(TYPES, 1)]
    source = tmp_path / "kinds.f90"
    source.write_text("\n".join([*lines, "end subroutine", "end module\n"]))
    bits = np.zeros(len(TYPES), np.int32)
    call_plain(ctypes.CDLL(build_plain([source], tmp_path / "kinds.so")).measure, bits)

    compiler, dialect = Toolchain.find().compiler, Dialect((), tmp_path)
    program = Program([read_source(source, dialect, compiler)], dialect, compiler)
    found = {name: sizeof(Type("derived", derived=program.find_type(name, NOWHERE))) for name in TYPES}
    assert found == dict(zip(TYPES, (bits // 8).tolist(), strict=True))
