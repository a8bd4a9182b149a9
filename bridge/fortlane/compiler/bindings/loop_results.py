"""The variables in which a loop leaves its results, for `verify` to compare where the loop stands."""

from __future__ import annotations

from fortlane.abi.description import Datum, LoopResult
from fortlane.compiler.bindings.catalogue import TypeCatalogue
from fortlane.compiler.ir import Variable
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.scalarise.outline.views import Views
from fortlane.errors import UnsupportedError


def loop_results(views: Views, types: TypeCatalogue) -> list[LoopResult]:
    kernel = views.kernel
    roles = kernel.roles.of.items()
    changed = (path[0] for path, role in roles if role.kind != "uniform" and kernel.copies.get(path[0], True))
    variables = dict.fromkeys(map(kernel.captures.unflattened, changed))
    return [
        LoopResult(views.number(variable) - 1, _name(variable), _datum(variable, types), has_unknown_size(variable))
        for variable in variables
        if variable in views.all
    ]


def _name(variable: Variable) -> str:
    prefixes = {"module": f"{variable.owner}::", "common": f"/{variable.owner}/"}
    return prefixes.get(variable.storage, "") + variable.name if not variable.selector else _through(variable)


def _through(member: Variable) -> str:
    """Return the name of a component or an associate name, from that of the variable that holds it."""
    assert member.selector
    return "%".join([_name(member.selector.root), *(part.name for part in member.selector.path[1:])])


def _datum(variable: Variable, types: TypeCatalogue) -> Datum | None:
    try:
        return types.fixed_datum(variable)
    except (UnsupportedError, KeyError):
        return None
