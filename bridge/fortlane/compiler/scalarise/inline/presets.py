"""Under -finit-real and its kin, a local has a value before it is assigned. The kernels' own copies have none."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.ir import Ref, Stmt
from fortlane.compiler.scalarise.arrays.values import ArrayValue
from fortlane.errors import UnsafeKernelError


def check_no_preset_is_read(locals_: Iterable[object], body: Sequence[Stmt]) -> None:
    """Raise UnsafeKernelError if the body may read one of these values before it has written it."""
    wholes = (value.whole if isinstance(value, ArrayValue) else value for value in locals_)
    variables = [whole.root for whole in wholes if isinstance(whole, Ref)]
    for path, accesses in Accesses(tuple(body), variables).by_path.items() if variables else ():
        if early := next((access for access in accesses if access.is_exposed), None):
            cause = f"`{path[0].name}` may be read before it is set, and would then have the value of a -finit flag."
            raise UnsafeKernelError(cause, early.stmt.at, "Set it on every path, or take that flag out of FFLAGS.")
