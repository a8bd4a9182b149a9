"""Find and call the procedure that Fortran defines for an operator on these operands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np

from fortlane.abi.description import Callee, Datum, Routine
from fortlane.runtime.calls.dispatch import Dispatcher
from fortlane.runtime.calls.drivers import Driver, with_entry
from fortlane.runtime.calls.generics import kinds_of, matches
from fortlane.runtime.data.codecs import codec, summary
from fortlane.runtime.data.records import Objects, Records

_NUMBERS = {int: "integer", float: "real", complex: "complex"}  # each converts to those after it
_OPPOSITES = {"==": "/=", "/=": "=="}


class Operators:
    """The defined operators of the load that `dispatcher` belongs to."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, self._types, self._drivers = dispatcher, dispatcher.load.types, dict[str, Driver]()
        self._chosen: dict[object, Routine | None] = {}  # by the symbol and the kinds of the operands

    def __call__(self, symbol: str, operands: Sequence[Any]) -> Any:
        """Return the result, or NotImplemented if Python should try something else."""
        if symbol in _OPPOSITES:
            return self._compare(symbol, operands)
        if routine := self._choose(symbol, operands):
            return self._apply(symbol, routine, operands)
        if symbol == "=":
            return NotImplemented
        if len(operands) == 1:
            raise TypeError(f"Fortran defines no unary `{symbol}` for {summary(operands[0])}.")
        if problem := next((found.problem for found in _defined(symbol, operands) if found.problem), None):
            raise problem.error(f"operator({symbol})")
        return NotImplemented

    def _compare(self, symbol: str, operands: Sequence[Any]) -> Any:
        """Use `==` or `/=`, each for want of the other, with the operands in either order."""
        for tried in (symbol, _OPPOSITES[symbol]):
            for ordered in (operands, operands[::-1]):
                if routine := self._choose(tried, ordered):
                    result = self._apply(tried, routine, ordered)
                    if tried != symbol and routine.slots[-1].base != "logical":
                        raise TypeError(f"Fortran defines no `{symbol}` here, and its `{tried}` gives no logical.")
                    return result if tried == symbol else ~result if np.ndim(result) else not result
        # Python would now compare identities, which is right only beside something unrelated, such as None.
        own, other = operands
        defined = [routine for tried in _OPPOSITES for routine in _defined(tried, operands)]
        is_alike = isinstance(other, Objects) and other._type.key == own._type.key
        if not defined or not isinstance(other, Objects | Number | np.ndarray | np.generic):
            return NotImplemented
        if problem := next((routine.problem for routine in defined if routine.problem), None):
            raise problem.error(f"operator({symbol})")
        if isinstance(other, Objects) and not is_alike:
            return NotImplemented
        hint = " They belong to two loads." if is_alike and getattr(other, "_type", None) is not own._type else ""
        raise TypeError(f"Fortran's `{symbol}` does not take {summary(own)} and {summary(other)}.{hint}")

    def _choose(self, symbol: str, operands: Sequence[Any]) -> Routine | None:
        if (kinds := kinds_of(operands)) is None:
            return self._best(symbol, operands)
        if (symbol, kinds) not in self._chosen:
            self._chosen[symbol, kinds] = self._best(symbol, operands)
        return self._chosen[symbol, kinds]

    def _best(self, symbol: str, operands: Sequence[Any]) -> Routine | None:
        """Return the specific procedure that fits best: by rank before elementally, then with the least conversion."""
        fits = {}
        for routine in _defined(symbol, operands):
            if routine.problem or len(routine.slots) != len(operands) + routine.is_function:
                continue
            for is_spread in (False, True)[: 1 + routine.is_elemental]:
                costs = [self._cost(*pair, is_spread) for pair in zip(routine.slots, operands, strict=False)]
                if None not in costs:
                    fits[routine.symbol] = (sum(filter(None, costs)), is_spread, routine.is_elemental), routine
                    break
        best = [routine for cost, routine in fits.values() if cost == min(cost for cost, _ in fits.values())]
        if len(best) > 1:
            origins = "; ".join(routine.origin for routine in best)
            raise TypeError(f"`{symbol}` has several meanings here: {origins}. Name one of them in the manifest.")
        return best[0] if best else None

    def _cost(self, datum: Datum, value: Any, is_spread: bool) -> int | None:
        """Return 0 for a value of the dummy's type, more for a Python number that converts to it, and else None."""
        if value is None:
            return None
        if matches(self._types, replace(datum, rank=len(_shape(value))) if is_spread else datum, value):
            return 0
        bases = list(_NUMBERS.values())
        own = next((base for kind, base in _NUMBERS.items() if isinstance(value, kind)), None)
        if own is None or isinstance(value, bool) or datum.rank or datum.base not in bases[bases.index(own) :]:
            return None
        return 100 * (bases.index(datum.base) - bases.index(own)) + 1 + abs(datum.kind - 8)

    def _apply(self, symbol: str, routine: Routine, operands: Sequence[Any]) -> Any:
        if routine.symbol not in self._drivers:
            callee = Callee(f"operator({symbol})", [replace(routine, receiver="")])
            self._drivers[routine.symbol] = with_entry(Driver(self._dispatcher, callee))
        driver, result = self._drivers[routine.symbol], routine.slots[-1]
        shapes = {_shape(operand) for operand in operands} - {()} if routine.is_elemental else set()
        if not shapes:
            return driver(*(operand for operand, datum in zip(operands, routine.slots, strict=False) if datum.passed))
        if len(shapes) > 1:
            raise ValueError(f"the operands of `{symbol}` have the shapes {' and '.join(map(str, sorted(shapes)))}.")
        shape = shapes.pop()
        if not routine.is_function:
            return driver(*operands) if not _shape(operands[0]) else self._assign_each(routine, shape, *operands)
        arrays = [np.asarray(x) if isinstance(x, list | tuple) and not _objects(x) else x for x in operands]
        values = [driver(*(_element(array, index) for array in arrays)) for index in np.ndindex(shape)]
        if not result.type:
            dtype = None if result.base == "character" else codec(result.base, result.kind).dtype
            return np.array(values, dtype).reshape(shape).copy(order="F")
        made = self._types[result.type].array(shape)
        for index, value in zip(np.ndindex(shape), values, strict=True):
            made[index] = value
        return made

    def _assign_each(self, routine: Routine, shape: tuple[int, ...], target: Any, source: Any) -> None:
        source = np.asarray(source) if isinstance(source, list | tuple) and not _objects(source) else source
        for index in np.ndindex(shape):
            if (value := self._apply("=", routine, [_element(target, index), _element(source, index)])) is not None:
                target[index] = value


def _defined(symbol: str, operands: Sequence[Any]) -> Iterator[Routine]:
    """Yield the procedures that the operands' types have. A binding counts only for the operand that it is passed."""
    for place, operand in enumerate(operands):
        if isinstance(operand, Objects):
            for callee in operand._type.owner.operators:
                for routine in callee.routines if callee.name == symbol else ():
                    passed = [n for n, datum in enumerate(routine.slots) if datum.name == routine.receiver]
                    if passed[:1] in ([], [place]):
                        yield routine


def _objects(values: Sequence[Any]) -> bool:
    return any(isinstance(value, Objects) for value in values)


def _shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, Objects):
        return value.shape if isinstance(value, Records) else ()
    return (len(value),) if isinstance(value, list | tuple) and _objects(value) else np.shape(value)


def _element(value: Any, index: tuple[int, ...]) -> Any:
    return value[index if len(index) > 1 else index[0]] if _shape(value) else value
