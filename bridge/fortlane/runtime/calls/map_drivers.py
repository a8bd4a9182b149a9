"""The driver of a MAP_OP, and of an elemental ROUTINE."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any

from fortlane.abi.description import Callee, Datum, MapCall
from fortlane.abi.layouts import FastCallRule
from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.calls.dispatch import Dispatcher
from fortlane.runtime.calls.drivers import Driver, entry_arguments, with_entry
from fortlane.runtime.calls.generics import matches
from fortlane.runtime.calls.maps import MapArguments, MapCaller, rank_of
from fortlane.runtime.library.options import Options
from fortlane.runtime.tasks import scheduler

_ANY_VARIABLE = frozenset[object]()
_TAKERS = {int: ("integer", "real", "complex"), float: ("real", "complex"), complex: ("complex",)}


def driver_for(dispatcher: Dispatcher, callee: Callee, options: Options | None = None) -> Driver:
    """Return the driver of an entry of the manifest."""
    if not any(routine.maps or routine.map_problem for routine in callee.routines):
        return with_entry(Driver(dispatcher, callee, options))
    driver = MapDriver(dispatcher, callee, options)._with_entry()
    return driver if callee.kind == "MAP_OP" else with_entry(driver)


class MapDriver(Driver):
    """A Fortran procedure whose scalar dummies take arrays."""

    __doc__ = vars(Driver)["__doc__"]

    @cached_property
    def _map_callers(self) -> dict[Caller, MapCaller]:
        return {caller: MapCaller(caller) for caller in self._callers if caller.routine.maps}

    @cached_property
    def _loops(self) -> dict[str, Driver]:
        """The drivers of the generated loops that have been used, by their symbols."""
        return {}

    def _loop(self, loop: MapCall) -> Driver:
        (routine,) = loop.callee.routines
        if routine.symbol not in self._loops:
            caller = Caller(self._dispatcher.load, routine, self.__name__, bool(loop.callee.entry))
            driver = Driver(self._dispatcher, loop.callee, self._options, [caller])
            driver.__name__ = self.__name__
            self._loops[routine.symbol] = with_entry(driver)
        return self._loops[routine.symbol]

    def _with_entry(self) -> Driver:
        """Put a C entry in front, which gives the first loop numbers, and arrays that all lie alike."""
        scalar = self._callers[0]
        if self._callee.is_generic or scalar.routine.is_ordered or not scalar.routine.maps:
            return self
        loop = self._loop(call := scalar.routine.maps[0])
        data, arguments = loop._callers[0].routine.slots, entry_arguments(loop)
        operands = list(scalar.positions.values())
        results = range(len(operands), len(data) - 1)
        if not arguments or any(data[place].optional or data[place].extents for place in results):
            return self
        shim, settings, packed, *others = arguments
        rules = (FastCallRule * len(data)).from_buffer_copy(packed)
        for rule, slot in zip(rules, operands, strict=False):
            rule.name = id(scalar.names[slot])
        for place in range(len(operands), len(data)):  # the results, and then the layout, which stays absent
            rules[place].passed, rules[place].returned, rules[place].name = False, place in results, 0
        if len(results) == 1:
            rules[results[0]].name = id(self._map_callers[scalar].keyword)
        spread = [*(place for place, slot in enumerate(operands) if slot not in call.shared), *results]
        if not spread or any(data[place].type for place in spread):
            return self
        for place in spread:  # with any set of aliases, C leaves Fortran's memory to Python
            if self._map_callers[scalar].reaches_data(place in results):
                rules[place].aliases = id(_ANY_VARIABLE)
        needs_arrays, bits = self._callee.kind != "MAP_OP", sum(1 << place for place in spread)
        entry: Driver = self._library.host.Entry(self, shim, settings, bytes(rules), *others, None, bits, needs_arrays)
        return entry

    @wraps(Driver.using)
    def using(self, **settings: Any) -> Driver:
        options = super().using(**settings)._options
        for loop in (loop for routine in self._callee.routines for loop in routine.maps[:1]):
            Driver(self._dispatcher, loop.callee, options).using()  # which refuses what a GPU cannot run
        return driver_for(self._dispatcher, self._callee, options)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], unlocked: bool = False) -> Any:
        caller, given = (None, {}) if self._is_scalar(args, kwargs) else self._bind(args, kwargs)
        if not isinstance(caller, MapCaller):
            return super()._call(args, kwargs, unlocked)
        loop = caller.loop_for(given)
        made = MapArguments(caller, loop, given, self._dispatcher.gpu.session is not None)
        driver = self._loop(loop)
        if unlocked or scheduler.pending:  # this call has waited for its turn already
            return made.run(lambda *arguments: driver._call(arguments, {}, unlocked))
        return made.run(driver)

    def _specific(self, caller: Caller) -> Callable[[object], Driver] | None:
        scalar = next((scalar for scalar, spread in self._map_callers.items() if spread is caller), None)
        if scalar is None:
            return super()._specific(caller)
        callee = replace(self._callee, routines=[scalar.routine], is_generic=False)
        driver = MapDriver(self._dispatcher, callee, self._options, [scalar])._with_entry()
        return lambda _: driver

    def _is_scalar(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Return whether it is plainly a call of an elemental routine with scalars."""
        if self._callee.kind == "MAP_OP" or any(map(rank_of, args)):
            return False
        return not kwargs or not ("out" in kwargs or "out_" in kwargs or any(map(rank_of, kwargs.values())))

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Caller, dict[int, Any]]:
        if self._is_scalar(args, kwargs):
            return super()._bind(args, kwargs)
        if not self._callee.is_generic:
            routine = self._callers[0].routine
            if problem := routine.problem or routine.map_problem:
                raise problem.error(f"{self.__name__}(){' with arrays' * (not routine.problem)}")
            scalar = self._callers[0]
            return self._unless_scalar(scalar, self._map_callers[scalar].bind(None, args, kwargs))
        try:  # as in Fortran, a procedure that takes the arrays as they are comes first
            caller, given = super()._bind(args, kwargs)
        except TypeError:
            if found := self._resolve(args, kwargs, False) or self._resolve(args, kwargs, True):
                return self._unless_scalar(*found)
            raise
        return self._unless_scalar(caller, given)

    def _unless_scalar(self, scalar: Caller, given: dict[int, Any]) -> tuple[Caller, dict[int, Any]]:
        """Return the caller with arrays, unless the routine has none or is elemental and was given only scalars."""
        is_spread = any(slot >= len(scalar.names) or rank_of(value) for slot, value in given.items())
        return (self._map_callers.get(scalar, scalar) if is_spread or self._callee.kind == "MAP_OP" else scalar), given

    def _resolve(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], converts: bool
    ) -> tuple[Caller, dict[int, Any]] | None:
        """Return the specific procedure that takes the elements, or of several the one with the most array dummies.

        If it `converts`, Python's numbers fit any kind.
        """
        found = []
        for scalar, caller in self._map_callers.items():
            try:
                given = caller.bind(None, args, kwargs)
            except TypeError:
                continue
            passed = ((scalar.routine.slots[slot], value) for slot, value in given.items() if slot < len(scalar.names))
            if all(self._fits(datum, value, converts) for datum, value in passed):
                found.append((scalar, given))
        arrays = [sum(bool(datum.rank) for datum in scalar.routine.slots) for scalar, _ in found]
        return found[arrays.index(max(arrays))] if found and arrays.count(max(arrays)) == 1 else None

    def _fits(self, datum: Datum, value: Any, converts: bool) -> bool:
        if converts and not datum.rank and datum.base in _TAKERS.get(type(value), ()):
            return True
        return matches(self._dispatcher.load.types, datum if datum.rank else replace(datum, rank=rank_of(value)), value)
