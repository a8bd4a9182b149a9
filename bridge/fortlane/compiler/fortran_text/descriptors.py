"""The Fortran that fills in a kernel's views, and that tells the run time how the kernel uses each."""

from __future__ import annotations

from collections.abc import Iterable

from fortlane.compiler.ir import Attr, Variable
from fortlane.compiler.ir.addresses import addressed
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.scalarise.outline.strategies import ATOMIC, DIRECT
from fortlane.compiler.scalarise.outline.views import Views

SHARING_INTRINSICS = ("storage_size", "lbound", "ubound", "is_contiguous", "allocated", "associated", "present")


def usage(views: Views, variable: Variable) -> str:
    """Return the `fl_use` constructor that tells the run time what the kernel does with a variable."""
    kernel = views.kernel
    if variable in views.stamps:
        return "fl_use(fl_stamps)"
    paths = [path for path in kernel.roles.of if kernel.captures.unflattened(path[0]) is variable]
    kinds = {kernel.roles.of[path].kind for path in paths}
    scatters = [kernel.scatters[path] for path in paths if path in kernel.scatters]
    role = "fl_unused" if not kinds else "fl_read" if kinds == {"uniform"} else "fl_written"
    if variable is kernel.source.loop.index:
        role = "fl_written"
    elif any(path[0] in kernel.copies for path in paths):
        role = "fl_copied"
    elif scatters and scatters[0].can_copy:
        role = "fl_summed" if kernel.roles.of[paths[0]].operation == "sum" else "fl_copied"
    pins = [{"atomic": ATOMIC, "replicated": DIRECT}[scatter.pinned] for scatter in scatters if scatter.pinned]
    flags = {
        "accumulated": bool(scatters),
        "can_be_atomic": bool(scatters) and all(scatter.can_be_atomic for scatter in scatters),
        "rounds": any(scatter.rounds for scatter in scatters),
        "scratch": kinds == {"private"} and all(kernel.roles.of[path].sets_before_reading for path in paths),
    }
    words = [role, *(f"pinned={pin}" for pin in pins[:1]), *(f"{name}=.true." for name, on in flags.items() if on)]
    return f"fl_use({', '.join(words)})"


def existence(variable: Variable, text: str) -> list[str]:
    """Return the tests that must hold, in turn, before a variable may be touched."""
    words = {
        Attr.OPTIONAL: "associated" if variable.has(Attr.FROM_SHIM) else "present",
        Attr.ALLOCATABLE: "allocated",
        Attr.POINTER: "associated",
    }
    return [f"{test}({text})" for attribute, test in words.items() if variable.has(attribute)]


def _type_address(view: str, name: str) -> list[str]:
    """Return the lines that put the address of a type in a view. They take it from an object that is never read."""
    return [
        "use, intrinsic :: iso_c_binding, only: fl_point => c_f_pointer",
        f"type({name}), pointer :: fl_mould",
        f"call fl_hold({view}, 0_8)",
        f"call fl_point({view}%address, fl_mould)",
        f"call fl_place_objects({view}, fl_mould, fl_mould)",
        f"call fl_hold({view}, fl_type_in({view}))",
    ]


def share(view: str, variable: Variable, text: str, conditions: Iterable[str]) -> list[str]:
    """Return the statements that describe the variable spelt `text` in a view, if the conditions hold."""
    rank = len(variable.dims)
    placing = "fl_place_objects" if variable.type.derived else "fl_place"
    if variable.has(Attr.CODE_ADDRESS) and variable.storage != "component":
        test = f"if (associated({text})) " if addressed(variable).has(Attr.POINTER) else ""
        lines = [f"call fl_hold({view}, 0_8)", f"{test}call fl_hold_target({view}, {text})"]
    elif variable.has(Attr.TYPE_ADDRESS):
        lines = ["block", *(f"  {line}" for line in _type_address(view, text)), "end block"]
    elif not rank and variable.type.derived:
        lines = [f"call fl_scalar({view}, storage_size({text}, 8), 0)", f"call {placing}({view}, {text}, {text})"]
    elif not rank:
        lines = [f"call fl_scalar({view}, storage_size({text}, 8), {text})"]
    else:
        lowers, uppers = ([f"{end}({text}, {dim}, 8)" for dim in range(1, rank + 1)] for end in ("lbound", "ubound"))
        uppers[-1] = lowers[-1] if variable.dims[-1].assumed_size else uppers[-1]
        first, last = (", ".join(f"{view}%{end}({dim})" for dim in range(1, rank + 1)) for end in ("lower", "upper"))
        # gfortran 12 crashes on the `storage_size` of a whole polymorphic array.
        sized = f"{text}({', '.join(lowers)})" if variable.type.polymorphic else text

        def measured(ends: list[str]) -> list[str]:
            lower, upper = (f"[integer(8) :: {', '.join(bounds)}]" for bounds in (lowers, ends))
            return [
                f"call fl_shape({view}, storage_size({sized}, 8), {rank}_8, {lower}, {upper})",
                f"if ({view}%count > 0) call {placing}({view}, {text}({first}), {text}({last}))",
            ]

        lines = measured(uppers)
        if rank > 1 and variable.has(Attr.ASSOCIATE_NAME):
            # gfortran 12 takes any such name to be contiguous, so its first column, plane and so on are measured too.
            parts = [line for axes in range(1, rank) for line in measured(uppers[:axes] + lowers[axes:])]
            lines += [f"if ({view}%count > 0) then", *(f"  {line}" for line in (*parts, *lines)), "end if"]
        if variable.dims[-1].upper is None and not has_unknown_size(variable) and not variable.has(Attr.ALLOCATABLE):
            lines.append(f"if ({view}%count > 0 .and. .not. is_contiguous({text})) call fl_scattered({view})")
    for place, condition in reversed(list(enumerate(conditions))):
        # One flag answers both `present` and `allocated`, so where they differ the original must run.
        differs = ["else", f"  call fl_scattered({view})"] if place and variable.has(Attr.OPTIONAL) else []
        lines = [f"if ({condition}) then", *(f"  {line}" for line in lines), *differs, "end if"]
    return lines
