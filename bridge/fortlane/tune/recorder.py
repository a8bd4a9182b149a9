"""Watch the calls of a load, and race those of a size that has not been met."""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from collections.abc import Sized
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from fortlane.build.cache import Variant
from fortlane.build.inputs import Inputs
from fortlane.errors import Error
from fortlane.runtime.calls.dispatch import Dispatcher
from fortlane.runtime.calls.drivers import Driver
from fortlane.tune.races import SAME_SIZE, CallToTune, Race, taken_size
from fortlane.verification.processes import Crash

MAX_LOOKS, MAX_RACES = 24, 6  # for each driver


@dataclass
class Findings:
    """The races of the loads that asked for one variant, and why the `skipped` drivers could not be tuned."""

    built: Variant
    inputs: Inputs
    races: dict[str, list[Race]] = field(default_factory=lambda: defaultdict(list))
    skipped: dict[str, str] = field(default_factory=dict)


class Recorder:
    """A call's size shows only once it runs. So a copy tries it if its arguments or the last call's size are new."""

    def __init__(self, dispatcher: Dispatcher, findings: Findings) -> None:
        self.library, self.findings = dispatcher.load.library, findings
        self._owner = os.getpid(), threading.get_ident()
        self._looks: dict[str, set[object]] = defaultdict(set)
        self._surprises: dict[str, int] = defaultdict(int)
        self._last = ""
        dispatcher.recorder = self
        self.library.flags.watchers += 1

    def __call__(self, driver: Driver, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        callee, library, findings = driver._callee, self.library, self.findings
        if self._owner != (os.getpid(), threading.get_ident()) or driver._dispatcher.load.callbacks.frame is not None:
            return
        self.count_last_call()
        if callee.serial or not callee.entry or driver._options.backend == "cuda":
            return
        name = self._last = callee.name
        looks, races = self._looks[name], findings.races[name]
        look = self._surprises[name], *map(_magnitude, (*args, *kwargs.values()))
        if look in looks or len(looks) >= MAX_LOOKS or len(races) >= MAX_RACES or name in findings.skipped:
            return
        looks.add(look)
        try:
            with library:
                races += filter(None, [CallToTune(driver, args, kwargs).race([race.size for race in races])])
        except (Error, Crash) as error:
            findings.skipped[name] = str(error)
        except Exception:  # a fault of the call itself, which the script is about to meet
            looks.discard(look)

    def count_last_call(self) -> None:
        size = taken_size(self.library)
        if size.work and self._last:
            nearest = min(self.findings.races[self._last], key=lambda race: size.distance(race.size), default=None)
            if nearest and size.distance(nearest.size) <= SAME_SIZE:
                nearest.calls += 1
            else:
                self._surprises[self._last] += 1
        self._last = ""


def _magnitude(value: Any) -> int:
    """Return a number that is the same for counts and arrays of about one size."""
    size = value.size if isinstance(value, np.ndarray) else len(value) if isinstance(value, Sized) else value
    return int(size).bit_length() // 2 if isinstance(size, Integral) else 0
