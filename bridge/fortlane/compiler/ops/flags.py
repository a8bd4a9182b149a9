"""Refuse the ops of a manifest whose compiler flags the generated kernels cannot honour."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fortlane.build.flag_effects import compiler_flags, effect_of
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.scan import code_past
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.ir import Apply, Body, Const, Type
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.walk import statements, subexpressions
from fortlane.compiler.scalarise.arrays.transformational import MAX_MATMUL
from fortlane.errors import UnsafeKernelError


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


def check_line_lengths(sources: Sequence[Source], dialect: Dialect) -> None:
    """Raise UnsafeKernelError at a free-form line of which the compiler may silently read only a part."""
    if column := dialect.silent_truncation:
        lines = (line for source in sources if not source.fixed for line in source.lines)
        for line in (line for line in lines if code_past(line, column)):
            cause = f"this line has code past column {column}, which gfortran may silently drop under these flags."
            remedy = "If that code is meant, add -ffree-line-length-none to FFLAGS. Otherwise delete it."
            raise UnsafeKernelError(cause, line, remedy)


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
    remedy = f"Take that out of FFLAGS, or make `{entry.driver}` a ROUTINE."
    return UnsafeKernelError(f"{cause}, so `{entry.driver}` could differ from the original.", entry.at, remedy)
