"""How each variable of a loop reaches the device, and where in the launch's block its bounds and value lie."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from fortlane.abi.gpu_description import ANYWHERE, COMPONENT, Operand
from fortlane.abi.layouts import LAUNCH_HEADER
from fortlane.compiler.gpu.limits import element_bytes, refuse
from fortlane.compiler.ir import Assign, Attr, Body, Path, Variable
from fortlane.compiler.ir.shapes import constant_size, has_unknown_size
from fortlane.compiler.ir.walk import find_all, needed_by, reads, statements, variables, written
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.compiler.scalarise.outline.views import Views
from fortlane.errors import Location

VALUE_BYTES = 256  # a smaller array that is only read travels with the launch
BLOCK_WORDS = 320  # a launch takes 4096 bytes, addresses included
LOCAL_BYTES = 4096  # the driver reserves a thread's stack for every thread that the GPU can hold
FEW_SUMS = 8  # each thread keeps its own sums of so small a target, and adds them once


def storage_of(variable: Variable) -> str:
    """Return the name by which the run time knows a variable's storage, or "" for a local variable."""
    is_anywhere = variable.storage == "dummy" or variable.has(Attr.POINTER, Attr.EQUIVALENCED)
    return ANYWHERE if is_anywhere else variable.global_name


def is_on_heap(variable: Variable) -> bool:
    """Return whether a scratch array gets its memory from the launch, and not from the thread's stack."""
    size = constant_size(variable)
    return variable.is_scratch and (size is None or size * element_bytes(variable.type) > LOCAL_BYTES)


def is_reduced(path: Path, kernel: Kernel) -> bool:
    """Return whether each thread accumulates into a copy of its own."""
    size = constant_size(path[0])
    return len(path) == 1 and kernel.roles.of[path].operation is not None and size is not None and 0 < size <= FEW_SUMS


def operands_of(body: Body, views: Views) -> Iterator[tuple[Variable, Operand]]:
    """Yield each variable that the device needs, with how it is passed. `body` holds all that runs there."""
    kernel, word, behind = views.kernel, len(LAUNCH_HEADER), views.kernel.captures.unflattened
    needed, changed = set(map(behind, needed_by(body))), set(map(behind, written(body)))
    bounds = [bound for variable in needed if variable.is_scratch for bound in variable.bounds]
    loaded = {behind(variable) for stmt in statements(body) for variable in reads(stmt)} | set(variables(*bounds))
    copies = {behind(variable): variable for variable in kernel.copies}
    for variable in (variable for variable in (*views.roots, *views.members, *views.starts) if variable in needed):
        element, size = element_bytes(variable.type), constant_size(variable)
        roles = [role for path, role in kernel.roles.of.items() if behind(path[0]) is variable]
        is_small = size is not None and size * element <= VALUE_BYTES and word + size * element // 8 < BLOCK_WORDS
        passing: Literal["bounds", "value", "read", "written"] = "value" if is_small else "read"
        if variable in copies:
            passing = passing if any(role.inherits for role in roles) else "bounds"
        elif variable in changed:
            passing = "written"
        elif variable not in loaded:
            passing = "bounds"
        operand = Operand(
            variable.name,
            views.number(variable) - 1,
            len(variable.dims),
            word,
            passing,
            element,
            size,
            _captured_storage_of(variable, kernel),
            _lies_in_argument(variable, kernel),
            has_unknown_size(variable),
            "" if variable.type.derived else f"{_LETTERS[variable.type.base]}{element}",
        )
        if variable in copies:
            operand.private = "local" if size is not None and size * element <= LOCAL_BYTES else "global"
            operand.kept = kernel.copies[copies[variable]]
        for path in (path for path in kernel.scatters if behind(path[0]) is variable):
            operand.operation = (len(path) == 1 and kernel.roles.of[path].operation) or "mixed"
            operand.pinned = kernel.scatters[path].pinned
            if is_reduced(path, kernel):
                operand.private = "local"
                if variable.type.kind < 4 and variable.type.base != "logical":
                    raise refuse(f"an accumulation into integer({variable.type.kind})", _first_write(body, path))
            elif operand.operation == "sum" and operand.pinned != "atomic":
                operand.grouped = True
        word = operand.value_word + (-(-(size or 0) * element // 8) if passing == "value" else 0)
        yield variable, operand


_LETTERS = {"integer": "i", "logical": "i", "real": "f", "complex": "c"}


def _captured_storage_of(variable: Variable, kernel: Kernel) -> str:
    origin = kernel.captures.origin(variable)
    if variable.has(Attr.POINTER):
        return ANYWHERE
    return COMPONENT if origin is not variable and origin.storage == "dummy" else storage_of(origin)


def _lies_in_argument(variable: Variable, kernel: Kernel) -> bool:
    """Return whether a variable lies in a dummy's memory. An allocatable component of a plain dummy never does."""
    origin = kernel.captures.origin(variable)
    is_plain = not origin.dims and not origin.has(Attr.ALLOCATABLE, Attr.POINTER, Attr.VALUE)
    return origin.storage == "dummy" and not (is_plain and variable.is_indirect)


def _first_write(body: Body, path: Path) -> Location:
    return next(stmt.at for stmt in find_all(body, Assign) if stmt.target.path == path)
