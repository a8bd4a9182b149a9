"""What the dummies and locals of an inlined call stand for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from fortlane.compiler.ir import Expr, Procedure, Variable
from fortlane.compiler.scalarise.arrays.values import Value
from fortlane.errors import UnsafeKernelError


@dataclass(frozen=True)
class MayBeAbsent:
    """An optional argument, with the test of its presence. If that is false, `value` serves code that never runs."""

    value: Value
    present: Expr


@dataclass(frozen=True)
class Closure:
    """A procedure that was passed as an argument."""

    procedure: Procedure
    host: Environment  # for an internal procedure, the variables of the call that passed it


@dataclass(frozen=True)
class Unbound:
    """A name that cannot be used here. Without a `refusal`, it is a local pointer whose target is not certain."""

    refusal: UnsafeKernelError | None = None


Bound = Value | Closure | MayBeAbsent
Environment = Mapping[Variable, Bound | Unbound]
