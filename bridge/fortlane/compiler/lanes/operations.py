"""Lanes and registers, and which operations have a SIMD form with the original's bits."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from fortlane.compiler.analysis.speculation import can_trap
from fortlane.compiler.ir import INTEGER, Apply, Builtin, Const, Expr, Internal, Invoke, Lanes, Type, given
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.intrinsics import INTRINSICS
from fortlane.compiler.ir.walk import expressions, references, variables
from fortlane.errors import Location
from fortlane.runtime.host.processor import processor

LANE, LANES = (given(name, INTEGER) for name in ("fl_l", "fl_n"))


@dataclass(frozen=True)
class Maths:
    """`vector_functions` are those that the C library has for whole registers. Their bits differ, so only if `fast`."""

    fast: bool = False
    vector_functions: frozenset[str] = frozenset()
    sign_zero: bool = True  # whether `sign` sees the sign of a zero


@dataclass(frozen=True)
class Target:
    """What the lanes are made for. Each line in `isolated` gets SIMD loops of its own."""

    vec_len: int
    maths: Maths = field(default_factory=Maths)
    isolated: Collection[Location] = ()


FEWEST_LANES = 8  # of a vector that the compiler is expected to vectorise


def register_bytes() -> int:
    return 64 if "avx512f" in processor().features else 32


def register_lanes(vec_len: int) -> int:
    """Those of one register of 4-byte values, or fewer if they do not divide a vector."""
    return math.gcd(vec_len, register_bytes() // 4)


def is_simd_type(of: Type) -> bool:
    return of.base in ("integer", "real", "logical") and of.kind <= 8


def streams(loop: Lanes) -> bool:
    """Whether it loads or stores shared memory by whole registers, so that its lanes must be in their own order."""
    shared = (element for stmt in loop.body for element in references(stmt) if not element.root.is_scratch)
    return loop.simd and any(LANE in variables(*element.indices) for element in shared)


def why_not_simd(expr: Expr) -> str:
    """Why this one operation, its operands aside, must run lane by lane; empty if it need not."""
    if isinstance(expr, Invoke):
        return f"calls `{expr.procedure.name}`"
    types = [
        expr.type,
        *(operand.type for operand in expressions(expr) if isinstance(expr, Apply) and not operand.rank),
    ]
    if other := next((of for of in types if not is_simd_type(of)), None):
        return f"{other.base} values" if other.base != "real" else "extended precision"
    if isinstance(expr, Internal):
        return {Builtin.UNIFORM: "draws a random number", Builtin.HIDDEN: "`**` of the maths library"}.get(
            expr.operation, ""
        )
    if not isinstance(expr, Apply):
        return ""
    if expr.name in INTRINSICS and INTRINSICS[expr.name].family not in ("simd", "inquiry"):
        return f"`{expr.name}` of the maths library"
    if expr.name in ("mod", "modulo") and expr.type.base == "real":
        return f"`{expr.name}` of the maths library"
    if expr.name == "**" and not _is_product(expr):
        return "`**` of the maths library"
    if can_trap(expr) or (expr.name in ("/", "mod", "modulo") and expr.type == Type("integer", 8)):
        return "integer division"
    wide = any(
        operand.type == Type("integer", 8) and not isinstance(operand, Const) for operand in (expr, *expressions(expr))
    )
    return (
        "converts a 64-bit integer" if wide and any(of.base == "real" for of in types) and expr.name != "merge" else ""
    )


def _is_product(power: Apply) -> bool:
    exponent = power.args[1]
    if power.type.base == "integer":
        return (integer(exponent) or -1) > 0
    return integer(exponent) is not None or (isinstance(exponent, Const) and float(exponent.value) == 2)
