"""Which arguments a numba kernel only ever adds to. Threads can each have a copy of those."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba.core import compiler, ir

_SUMS = (operator.add, operator.sub, operator.iadd, operator.isub)
_SIZES = ("shape", "size", "ndim")


def accumulated(kernel: Callable[..., Any]) -> set[str]:
    """Return the parameters of `kernel` that appear only as in `a[i] += w` or `a[i] = a[i] - w`, or for their sizes."""
    function = compiler.run_frontend(kernel)
    everything = [statement for block in function.blocks.values() for statement in block.body]
    found = set()
    for name in function.arg_names:
        updates = [update for block in function.blocks.values() for update in _updates(name, block.body, everything)]
        others = [user for user in _users(name, everything) if not any(user is update for update in updates)]
        if updates and all(_is_harmless(user, name, function) for user in others):
            found.add(name)
    return found


def order_matters(kernel: Any, types: tuple[Any, ...]) -> str:
    """Return why the result of `kernel`, compiled for `types`, depends on the order of the particles, if it does."""
    if re.search(r"numba_get_\w+_random_state", kernel.inspect_llvm(types)):
        return "it draws from numba's global generator"
    notes = kernel.overloads[types].type_annotation
    stores = (
        statement
        for statement in notes.calltypes
        if isinstance(statement, (ir.SetItem, ir.StaticSetItem)) and statement.target.name in notes.func_id.arg_names
    )
    for store in stores:
        array, value = (
            getattr(kind, "dtype", kind) for kind in (notes.typemap[v.name] for v in (store.target, store.value))
        )
        if isinstance(array, numba.types.Integer) and isinstance(value, numba.types.Float):
            return f"it rounds each sum to fit `{store.target.name}`"
    return ""


def _users(name: str, statements: list[Any]) -> list[Any]:
    return [statement for statement in statements if any(variable.name == name for variable in statement.list_vars())]


def _is_harmless(statement: Any, name: str, function: Any) -> bool:
    value: Any = getattr(statement, "value", None)
    if not isinstance(statement, ir.Assign) or statement.target.name == name:
        return isinstance(value, ir.Arg)
    if _operation(value) == "call":
        return [getattr(definition, "value", None) for definition in function._definitions[value.func.name]] == [len]
    return _operation(value) == "getattr" and value.attr in _SIZES


def _operation(value: Any) -> str:
    return value.op if isinstance(value, ir.Expr) else ""


def _updates(name: str, body: list[Any], everything: list[Any]) -> Iterator[Any]:
    """Yield the load and the store of each addition. What it loads and what it stores may serve nothing else."""
    values: dict[str, object] = {}  # a key for the value of each variable, equal only where the values are
    definitions: dict[str, Any] = {}
    places: dict[str, object] = {}

    def key(variable: Any) -> object:
        return values.setdefault(variable.name, object())

    def is_temporary(variable: Any) -> bool:
        return variable.name in definitions and len(_users(variable.name, everything)) == 2

    for statement in body:
        if isinstance(statement, ir.SetItem) and statement.target.name == name and is_temporary(statement.value):
            chain = [definitions[statement.value.name]]
            while _operation(total := chain[-1].value) in ("binop", "inplace_binop") and total.fn in _SUMS:
                if not is_temporary(total.lhs):
                    break
                chain.append(definitions[total.lhs.name])
            load = chain[-1]
            is_load = len(chain) > 1 and _operation(load.value) == "getitem" and load.value.value.name == name
            if is_load and places[load.target.name] == key(statement.index):
                yield from (load, statement)
        elif isinstance(statement, ir.Assign):
            target, value = statement.target.name, statement.value
            if _operation(value) == "getitem":
                places[target] = key(value.index)
            values[target], definitions[target] = _key(value, key), statement


def _key(value: Any, key: Callable[[Any], object]) -> object:
    if isinstance(value, ir.Var):
        return key(value)
    if isinstance(value, ir.Const):
        return "constant", value.value
    if _operation(value) == "build_tuple":
        return "tuple", *map(key, value.items)
    return (value.fn, key(value.lhs), key(value.rhs)) if _operation(value) == "binop" else object()
