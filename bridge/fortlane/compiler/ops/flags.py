"""Refuse the ops of a manifest whose compiler flags the generated kernels cannot honour."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from fortlane.build.flag_effects import compiler_flags, effect_of
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.scan import code_past
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Apply, Body, Const, Type
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.walk import expressions_in, statements, subexpressions
from fortlane.compiler.scalarise.arrays.transformational import MAX_MATMUL
from fortlane.errors import UnsafeKernelError

# What gfortran's front end evaluates in another way when it optimises.
_FRONT_END = r"\.(and|or)\..*\(|(sum|product|matmul)\("


def check_flags(entry: Entry, dialect: Dialect, compiler: Sequence[str]) -> None:
    """Raise UnsafeKernelError if a flag may give the original another meaning than the kernels have."""
    for flag in compiler_flags(dialect.flags):
        if not effect_of(flag):
            raise _refusal(entry, f"fortlane cannot give the generated loops the effect of `{flag}`")
    if pair := dialect.competing_kinds:
        raise _refusal(entry, "fortlane does not model the kinds that `{}` and `{}` give together".format(*pair))
    for flag in compiler_flags(compiler[1:]):
        if flag.startswith("-") and effect_of(flag) != "harmless":
            cause = f"FC holds `{flag}`, which fortlane would not see when it reads the loops of `{entry.driver}`."
            raise UnsafeKernelError(cause, entry.at, "Move it to FFLAGS.")


def check_line_lengths(sources: Sequence[Source]) -> None:
    """Raise UnsafeKernelError at a free-form line of which the compiler may silently read only a part."""
    for source in sources:
        column = None if source.fixed else source.dialect.silent_truncation
        for line in (line for line in source.lines if code_past(line, column)) if column else ():
            cause = f"this line has code past column {column}, which gfortran may silently drop under these flags."
            remedy = "If that code is meant, add -ffree-line-length-none to FFLAGS. Otherwise delete it."
            raise UnsafeKernelError(cause, line, remedy)


def check_own_flags(entry: Entry, units: Sequence[Unit], body: Body, program: Program) -> None:
    """Raise UnsafeKernelError if the flags of single files give a loop another meaning than its kernel has.

    `units` hold the loop's `body` and what it calls. The first is the kernel's, whose level of optimisation counts.
    """
    if len(program.dialects) == 1 or not units:
        return
    for dialect in dict.fromkeys(source.dialect for source in _with_modules(units, program)):
        check_flags(entry, dialect, program.compiler)
    own, common = units[0].source, program.dialect
    for unit in units:
        dialect, name = unit.source.dialect, unit.source.path.name
        level = f"{name} and {own.path.name} are optimised in different ways"
        differences = {
            r"\*\*": level * (dialect.optimises_for_speed != own.dialect.optimises_for_speed),
            _FRONT_END: level * (dialect.short_circuits != own.dialect.short_circuits),
            r"sign\(": f"{name} and FFLAGS differ in -fsign-zero"
            * (dialect.enabled("sign-zero", True) != common.enabled("sign-zero", True)),
        }
        for pattern, difference in differences.items():
            for statement in (s for s in unit.statements if difference and re.search(pattern, s.key)):
                cause = f"{difference}, which may change the result of this statement in `{entry.driver}`."
                raise UnsafeKernelError(cause, statement.at, "Give them the same flags, or list it as a ROUTINE.")
        if dialect.promotions != common.promotions:
            types = {(expr.type.base.replace("complex", "real"), expr.type.kind) for expr in expressions_in(body)}
            for base, kind in sorted(types & dialect.promotions.keys()):
                raise _refusal(entry, f"the loop has a {base} of kind {kind}, which the flags of {name} promote")


def _with_modules(units: Sequence[Unit], program: Program) -> list[Source]:
    """Return the sources of these units, and of all the modules that those use."""
    sources = list(dict.fromkeys(unit.source for unit in units))
    for source in sources:
        names = sorted({name for unit in source.units for name in unit.used} & program.modules.keys())
        used = dict.fromkeys(program.modules[name].unit.source for name in names)
        sources += [found for found in used if found not in sources]
    return sources


def check_matmul_flags(entry: Entry, dialect: Dialect) -> None:
    """Raise UnsafeKernelError if the original of an op with `matmul` may call a library where the kernels do not."""
    flag = dialect.last(r"-finline-matmul-limit=\d+")
    if not flag and dialect.enabled("external-blas"):
        flag = dialect.last(r"-fblas-matmul-limit=\d+")
    if flag and int(flag.partition("=")[2]) < MAX_MATMUL:
        raise _refusal(entry, f"`{flag}` sends `matmul` to a library that rounds in its own way")


def check_overflows(body: Body) -> None:
    """Raise UnsafeKernelError at arithmetic on constants that overflows.

    Inlining may have made them constants. The compiler would reject it, or with -fno-range-check not wrap it round.
    """
    for stmt in statements(body):
        for expr in subexpressions(stmt):
            if isinstance(expr, Apply) and expr.type.base == "integer" and _overflows(expr):
                kind = expr.type.kind
                cause = f"the integer arithmetic here overflows its kind, {kind}, for values that are constant."
                raise UnsafeKernelError(cause, stmt.at, "Use a larger kind, or pass the values in as arguments.")


def _overflows(expr: Apply) -> bool:
    if expr.name not in ("+", "-", "*") or not all(isinstance(operand, Const) for operand in expr.args):
        return False
    value, half = integer(replace(expr, type=Type("integer", 32))), 2 ** (8 * expr.type.kind - 1)
    return value is not None and not -half <= value < half


def _refusal(entry: Entry, cause: str) -> UnsafeKernelError:
    remedy = f"Take that out of FFLAGS or flags=, or make `{entry.driver}` a ROUTINE."
    return UnsafeKernelError(f"{cause}, so `{entry.driver}` could differ from the original.", entry.at, remedy)
