"""Run a script, race each of its calls that has a new size, and print the settings that are faster."""

from __future__ import annotations

import os
import runpy
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Sequence, Sized
from numbers import Integral
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from fortlane.errors import Error
from fortlane.runtime.calls.dispatch import dispatchers
from fortlane.runtime.calls.drivers import Driver
from fortlane.runtime.host.extension import set_in_all
from fortlane.runtime.profile.tables import duration, table
from fortlane.tune.races import AS_CALLED, Choice, Race, fastest
from fortlane.verification.processes import Crash

MAX_SIZES = 6  # for each driver


def tune(manifest: Path, script: Sequence[str]) -> None:
    """Time the calls that `script`, a path with its arguments, makes to `manifest`, and print what to use."""
    if not script or not Path(script[0]).is_file():
        cause = f"there is no script {script[0]}." if script else "no script is named."
        raise Error(cause, remedy="Name a Python file: fortlane tune MANIFEST -- SCRIPT [ARGS]")
    print(f"Running {script[0]}, and timing its calls on copies.", flush=True)
    watcher, plain_call = _Watcher(manifest), Driver.__call__

    def watched_call(driver: Driver, /, *args: Any, **kwargs: Any) -> Any:
        watcher.see(driver, args, kwargs)
        return plain_call(driver, *args, **kwargs)

    set_in_all("watchers", True)  # so that no call bypasses Python
    with patch.object(Driver, "__call__", watched_call):  # only this process pays for being watched
        if not _succeeds(script):
            raise Error(f"{script[0]} failed.", remedy="Make it run with `python` first.")
    if all(library.description.manifest != str(manifest) for library in dispatchers):
        raise Error(f"{script[0]} never loads {manifest}.", remedy="Name the manifest that it passes to fortlane.load.")
    skipped = [f"{name} is not tuned: {reason}" for name, reason in watcher.skipped.items()]
    if not (races := watcher.races):
        remedy = "\n".join(skipped) or "Let it call an op, from Python."
        raise Error(f"{script[0]} made no call that can be tuned.", remedy=remedy)
    columns = {
        "<Driver": [name for name, _, _ in races],
        "Size": [f"{size:,}" if size else "" for _, size, _ in races],
        "As called": [duration(seconds[AS_CALLED]) for _, _, seconds in races],
        "Fastest": [duration(seconds[fastest(seconds)]) for _, _, seconds in races],
        "<Use": [advice(name, fastest(seconds)) for name, _, seconds in races],
    }
    print("", table(columns), *skipped, sep="\n")


def advice(driver: str, choice: Choice) -> str:
    """Return the expression that calls `driver` under `choice`."""
    settings = ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in choice._asdict().items() if value)
    return f"k.{driver}.using({settings})" if settings else "the call as it is"


def _succeeds(script: Sequence[str]) -> bool:
    """Run a script as `python` would, and return whether it ends well."""
    sys.argv, sys.path[0] = list(script), str(Path(script[0]).resolve().parent)
    path = str(Path(script[0]).absolute())  # as `__file__` is under `python`, so that it survives a chdir
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
        return not ending.code
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return False
    return True


class _Watcher:
    """The `races` of a manifest's drivers, each with its name and size, and why the `skipped` ones have none."""

    def __init__(self, manifest: Path) -> None:
        self.races: list[tuple[str, int, dict[Choice, float]]] = []
        self.skipped: dict[str, str] = {}
        self._manifest, self._owner = str(manifest), (os.getpid(), threading.get_ident())
        self._met: dict[str, set[tuple[int, ...]]] = defaultdict(set)

    def see(self, driver: Driver, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Race a call that is about to run, if its arguments have a new size."""
        name, callee, options = driver.__name__, driver._callee, driver._options
        if self._owner != (os.getpid(), threading.get_ident()) or driver._dispatcher.load.callbacks.frame is not None:
            return
        if driver._library.description.manifest != self._manifest or name in self.skipped:
            return
        if callee.serial or not callee.entry or options.backend == "cuda" or options.phases:
            return
        sizes = list(map(_size, (*args, *kwargs.values())))
        magnitudes, met = tuple(size.bit_length() // 2 for size in sizes), self._met[name]
        if magnitudes in met or len(met) >= MAX_SIZES:
            return
        met.add(magnitudes)
        try:
            with driver._library:
                if seconds := Race(driver, args, kwargs).run():
                    self.races.append((name, max(sizes, default=0), seconds))
        except (Error, Crash) as error:
            self.skipped[name] = str(error)
        except Exception:  # a fault of the call itself, which the script is about to meet
            met.discard(magnitudes)


def _size(value: Any) -> int:
    """Return the length of an array or container, or the value of an integer, which may be a count."""
    size = value.size if isinstance(value, np.ndarray) else len(value) if isinstance(value, Sized) else value
    return int(size) if isinstance(size, Integral) else 0
