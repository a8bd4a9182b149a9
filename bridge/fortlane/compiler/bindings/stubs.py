"""A .pyi file for editors and type checkers, with a class for what `load` returns."""

from __future__ import annotations

from dataclasses import replace

from fortlane.abi.description import Callee, Datum, Description, Owner, Routine
from fortlane.abi.kinds import PYTHON_TYPES
from fortlane.abi.names import BINARY, BLANK_COMMON, COMPARISONS, UNARY, operator_method, python_name
from fortlane.runtime.calls.signatures import document, inputs, out_keyword, outputs, returned_if_numbers
from fortlane.runtime.data.codecs import codec
from fortlane.runtime.kernels import type_names
from fortlane.templating import render


def stub(description: Description) -> str:
    listed = type_names(description)
    return render(
        "compiler/bindings/stub.pyi",
        description=description,
        groups={
            "modules": {python_name(owner.name): owner for owner in description.modules},
            "common": {python_name(owner.name) or BLANK_COMMON: owner for owner in description.commons},
        },
        listed={python_name(name): _class_name(key) for name, key in listed.items()},
        types={_class_name(key): owner for key, owner in description.types.items()},
        python_name=python_name,
        class_name=_class_name,
        members=_members,
        operators=_operators,
        definitions=_definitions,
    )


def _class_name(key: str) -> str:
    return f"Type_{python_name(key.replace('::', '__'))}"


def _annotation(datum: Datum, is_input: bool = False) -> str:
    if datum.base == "procedure":
        text = "typing.Callable[..., typing.Any]"
    elif datum.unlimited or (datum.any_rank and datum.type):
        text = "typing.Any"
    elif datum.any_rank:
        text = "numpy.typing.ArrayLike"
    elif datum.base == "particles":
        text = "fortlane.Particles"
    elif datum.type:
        text = "typing.Any" if datum.rank or datum.polymorphic else _class_name(datum.type)
    elif (datum.base, datum.kind) == ("real", 16):
        scalar, array = "numpy.floating[typing.Any]", "numpy.typing.NDArray[numpy.floating[typing.Any]]"
        scalar = f"{scalar} | builtins.float" if is_input else scalar
        text = scalar if not datum.rank else "numpy.typing.ArrayLike" if is_input and not datum.written else array
    elif not datum.rank:
        text = f"builtins.{PYTHON_TYPES[datum.base]}"
    elif is_input and not datum.written:
        text = "numpy.typing.ArrayLike"
    else:
        text = f"numpy.typing.NDArray[numpy.{codec(datum.base, datum.kind).dtype.type.__name__}]"
    return f"{text} | None" if datum.optional or (datum.dynamic and datum.name != "result") else text


def _members(owner: Owner) -> list[str]:
    usable = [member for member in owner.members if not member.problem]
    return [
        f"{python_name(m.name)}: {f'typing.Final[{_annotation(m)}] = ...' if m.access else _annotation(m)}"
        for m in usable
    ]


def _operators(owner: Owner) -> list[str]:
    symbols = {callee.name for callee in owner.operators} - {"==", "/="}  # every object has those two
    binary = {**BINARY, **{f"r{name}": symbol for name, symbol in BINARY.items()}, **COMPARISONS}
    taken = {python_name(part.name) for part in (*owner.members, *owner.methods)}  # type: ignore[attr-defined]
    methods = sorted({operator_method(symbol) for symbol in symbols} - taken - {""})
    return [f"def {name}(_self, other: typing.Any = ..., /) -> typing.Any: ..." for name in methods] + [
        f"def __{name}__(_self{other}) -> typing.Any: ..."
        for table, other in ((binary, ", other: typing.Any"), (UNARY, ""))
        for name, symbol in table.items()
        if symbol in symbols
    ]


def _definitions(callee: Callee, name: str) -> list[str]:
    routines = [routine for routine in callee.routines if not routine.problem]
    forms = [(routine, _parameters(routine), _result(routine)) for routine in routines]
    forms += [(routine, *_with_arrays(routine)) for routine in routines if routine.maps]
    lines = []
    for routine, parameters, result in forms:
        if len(forms) > 1:
            lines.append("@typing.overload")
        lines.append(f"def {name}({parameters}) -> {result}:")
        lines.append(f"    {document(callee.name, routine)!r}")
    return lines


def _with_arrays(routine: Routine) -> tuple[str, str]:
    """Return the parameters and the result of a routine whose scalars are given arrays."""
    shared = routine.maps[-1].shared
    slots = [
        datum if index in shared else replace(datum, rank=1, dynamic="", written=False)
        for index, datum in enumerate(routine.slots)
    ]
    spread = replace(routine, slots=slots)
    out = f", *, {out_keyword(routine)}: typing.Any = ..." if outputs(routine) else ""
    return _parameters(spread) + out, _result(spread)


def _parameters(routine: Routine) -> str:
    words, has_default = ["_self"], False
    for datum in (routine.slots[index] for index in inputs(routine)):
        has_default |= datum.optional  # Python has no required parameter after one with a default
        words.append(f"{python_name(datum.name)}: {_annotation(datum, True)}{' = ...' if has_default else ''}")
    return ", ".join(words)


def _result(routine: Routine) -> str:
    returned = {python_name(routine.slots[i].name): _annotation(routine.slots[i]) for i in outputs(routine)}
    return "typing.Any" if len(returned) > 1 or returned_if_numbers(routine) else next(iter(returned.values()), "None")
