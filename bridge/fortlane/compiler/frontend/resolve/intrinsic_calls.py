"""The types of intrinsic references, and the values of those that ask about a type."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import cast

from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.resolve import ieee
from fortlane.compiler.frontend.resolve.bit_patterns import lower_transfer, with_boz_typed
from fortlane.compiler.frontend.resolve.constructors import constant_extents
from fortlane.compiler.ir import Apply, Const, Expr, ProcedureName, Ref, Type
from fortlane.compiler.ir.entities import Base
from fortlane.compiler.ir.fold import apply, common_type, constant_bounds, convert, fold_node, integer
from fortlane.compiler.ir.intrinsics import DOUBLES, INTRINSICS, SPECIFICS
from fortlane.compiler.ir.walk import has_calls, is_constant
from fortlane.errors import Location, UnsupportedError

Actual = Expr | ProcedureName
Arguments = list[tuple[str, Actual]]  # each with its keyword, if it has one

_REAL_MODELS = {  # kind: precision, range, digits, minexponent, maxexponent
    4: (6, 37, 24, -125, 128),
    8: (15, 307, 53, -1021, 1024),
    10: (18, 4931, 64, -16381, 16384),
    16: (33, 4931, 113, -16381, 16384),
}
_CHARACTER_KINDS = {"default": 1, "ascii": 1, "iso_10646": 4}
_MODEL_NAMES = ("precision", "range", "digits", "minexponent", "maxexponent")
_INTEGER_RANGES = {1: 2, 2: 4, 4: 9, 8: 18, 16: 38}


def knows(name: str) -> bool:
    return name in INTRINSICS or name in SPECIFICS or name in DOUBLES


def lower_intrinsic(spelt: str, arguments: Arguments, dialect: Dialect, at: Location) -> Expr:
    name = SPECIFICS.get(spelt) or DOUBLES.get(spelt) or spelt
    if name == "atan" and len(arguments) == 2:
        name = "atan2"
    parameters = INTRINSICS[name].parameters
    if name in ("min", "max"):
        parameters = tuple(f"a{place + 1}" for place in range(len(arguments)))
    given = _by_keyword(parameters, arguments)
    if given and name == "transfer" and {"source", "mold"} <= given.keys():
        return lower_transfer(given, at)
    if not given or not _takes(name, given):
        raise UnsupportedError(f"this use of `{spelt}`", at)
    double = dialect.typed("real", dialect.default_kind("double"))
    if name == "dprod":  # as a plain product, it falls under the rules for products and conversions
        return apply("*", *(convert(factor, double) for factor in given.values()))
    kind = double.kind if spelt in DOUBLES else None
    if "kind" in given and (kind := integer(given.pop("kind"))) is None:
        raise UnsupportedError(f"a kind that is computed in this way, in `{spelt}`", at)
    given = with_boz_typed(spelt, given, kind, dialect)
    args = tuple(given.get(parameter) for parameter in parameters if parameter != "kind")
    result = _result_type(dialect, name, list(given.values()), kind)
    if name in ("min", "max") and spelt != name:  # these specific names take any kind, and give their own
        result = dialect.typed(result.base, dialect.default_kind("double") if spelt.startswith("d") else None)
    if name in ("min", "max", "mod", "modulo", "dim") or _rounds_after_converting(name, args):
        args = tuple(arg and convert(arg, result) for arg in args)
    value = _inquiry(name, given, result) if INTRINSICS[name].family == "inquiry" else None
    if value is None and (rank := _rank(name, given)) is None:
        raise UnsupportedError(f"this use of `{spelt}`", at)
    return value or fold_node(Apply(name, args, result, rank or 0))


def lower_module_function(name: str, arguments: Arguments, dialect: Dialect, at: Location) -> Expr:
    """Return the value of a function of `ieee_arithmetic`."""
    if name == "ieee_selected_real_kind":
        return lower_intrinsic("selected_real_kind", arguments, dialect, at)
    parameters = ieee.FORMULAS[name][0] if name in ieee.FORMULAS else ("x",)
    given = _by_keyword(parameters, arguments) or {}
    if name in ieee.SUPPORTED and not any(map(has_calls, given.values())):
        return Const(True, dialect.typed("logical"))
    is_complete = name in ieee.FORMULAS and len(given) == len(parameters)
    if not is_complete or (value := ieee.lower_ieee(name, list(given.values()), dialect, at)) is None:
        raise UnsupportedError(f"this use of `{name}`", at)
    return value


def _by_keyword(parameters: tuple[str, ...], arguments: Arguments) -> dict[str, Expr] | None:
    """Return the arguments by their keywords, in the order of the parameters, or None if they do not fit."""
    given: dict[str, Expr] = {}
    waiting = list(parameters)
    for stated, argument in arguments:
        if isinstance(argument, ProcedureName):
            return None
        if not stated and waiting[:2] == ["dim", "mask"] and argument.type.base == "logical":
            del waiting[0]  # the form that has no `dim`
        keyword = stated or (waiting.pop(0) if waiting else "")
        if keyword not in parameters or keyword in given:
            return None
        given[keyword] = argument
    return {parameter: given[parameter] for parameter in parameters if parameter in given}


def _takes(name: str, given: dict[str, Expr]) -> bool:
    """Return whether the IR models an intrinsic for arguments of these types."""
    bases = {argument.type.base for argument in given.values()}
    if INTRINSICS[name].family == "inquiry" or name in ("merge", "transpose", "reshape", "spread", "cshift"):
        return True
    if name in ("pack", "eoshift", "findloc"):
        return bases <= {"integer", "real", "complex", "logical"}
    if name == "dprod":
        return bases == {"real"} and len(given) == 2
    if name in ("iand", "ior", "ieor"):
        return bases == {"integer"}
    is_ordering = name in ("min", "max", "minval", "maxval")
    return bases <= {"integer", "real", "complex", "logical", *([] if is_ordering else ["character"])}


def _rounds_after_converting(name: str, args: tuple[Expr | None, ...]) -> bool:
    """Return whether gfortran takes `anint(x, 4)` for `anint(real(x, 4))`, as it does unless `x` is a constant."""
    return name in ("aint", "anint") and not all(map(is_constant, filter(None, args)))


def _result_type(dialect: Dialect, name: str, args: list[Expr], kind: int | None) -> Type:
    rule, first = INTRINSICS[name].result, args[0].type
    if name in ("min", "max", "mod", "modulo", "dim", "matmul", "dot_product") and first.base != "character":
        types = [arg.type for arg in args]
        return max(types, key=lambda of: of.kind) if first.base == "logical" else common_type(*types)
    if rule == "part" or (name == "real" and first.base == "complex" and not kind):
        return Type("real", first.kind) if first.base == "complex" else first
    if rule == "character":
        return Type("character", kind or 1, Const(1))
    if kind:  # flags such as -freal-4-real-8 promote no `kind=` argument
        return Type(first.base if rule == "same" else cast(Base, rule), kind)
    if rule == "same":
        return replace(first, length="*") if name == "trim" else first
    return first if name == "bit_size" else dialect.typed(cast(Base, rule))


def _rank(name: str, given: dict[str, Expr]) -> int | None:
    family, first = INTRINSICS[name].family, next(iter(given.values()))
    if name == "pack":
        return 1
    if name in ("minloc", "maxloc", "findloc"):
        return first.rank - 1 if "dim" in given else 1
    if name in ("lbound", "ubound", "shape"):
        return 0 if "dim" in given else 1
    if name == "reshape":
        extents = constant_extents(given["shape"])
        return extents[0] if extents else None
    if family == "array":
        return first.rank + (given["matrix_b"].rank - 2 if name == "matmul" else name == "spread")
    if family == "reduction":
        return first.rank - 1 if "dim" in given else 0
    return 0 if family == "inquiry" else max(arg.rank for arg in given.values())


def _inquiry(name: str, given: dict[str, Expr], result: Type) -> Expr | None:
    first = next(iter(given.values()))
    base, kind = first.type.base, first.type.kind
    value: int | None = None
    if name in ("huge", "tiny", "epsilon"):
        return (
            Const(2 ** (8 * kind - 1) - 1, result)
            if base == "integer"
            else Apply(name, (Const("1.0", result),), result)
        )
    if name == "selected_char_kind":
        while isinstance(first, Ref) and first.root.is_parameter and (named := first.root.initial):
            if first.rank or first.type != named.type:
                break
            first = named
        value = _CHARACTER_KINDS.get(str(first.value).lower().rstrip()) if isinstance(first, Const) else None
    elif name.startswith("selected_"):
        wanted = {keyword: integer(argument) for keyword, argument in given.items()}
        digits, exponent = wanted.get("p") or 0, wanted.get("r") or 0
        models = _REAL_MODELS if "real" in name else {size: (0, most) for size, most in _INTEGER_RANGES.items()}
        fitting = (size for size, model in models.items() if model[0] >= digits and model[1] >= exponent)
        value = (
            None
            if None in wanted.values() or wanted.get("radix", 2) != 2
            else next(fitting, -1 if exponent == 0 else None)
        )
    elif name in _MODEL_NAMES and base in ("real", "complex"):
        value = _REAL_MODELS[kind][_MODEL_NAMES.index(name)]
    elif name in ("size", "lbound", "ubound"):
        value = _extent(name, first, given.get("dim"))
    elif name == "len":
        value = None if isinstance(first.type.length, str) else integer(first.type.length)
    elif base not in ("derived", "any", "procedure"):
        bits = None if base == "character" or kind == 10 else 8 * kind * (2 if base == "complex" else 1)
        value = {"kind": kind, "radix": 2, "bit_size": bits, "storage_size": bits}.get(name)
        value = {"digits": 8 * kind - 1, "range": _INTEGER_RANGES.get(kind)}.get(name, value)
    return None if value is None else Const(value, result)


def _extent(name: str, array: Expr, dim: Expr | None) -> int | None:
    whole = isinstance(array, Ref) and not array.parts[-1].subscripts and array.parts[-1].rank
    bounds = constant_bounds(array.parts[-1].variable) if whole and isinstance(array, Ref) else None
    if not bounds or any(upper < lower for lower, upper in bounds):
        return None
    if dim is None:
        return math.prod(upper - lower + 1 for lower, upper in bounds) if name == "size" else None
    place = integer(dim)
    if place is None or not 0 < place <= len(bounds):
        return None
    lower, upper = bounds[place - 1]
    return {"size": upper - lower + 1, "lbound": lower, "ubound": upper}[name]
