"""Libraries that only some uses of fortlane need. Each belongs to an extra of pyproject.toml."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fortlane.errors import Error
from fortlane.resources import IS_CHECKOUT


class MissingExtraError(Error, ImportError):
    """A library of an extra is not installed."""


def how_to_install(extra: str) -> str:
    if IS_CHECKOUT:
        return f'In fortlane\'s source folder, run: pip install ".[{extra}]"'
    # pip keeps the fortlane that is installed, wherever it came from, and adds only the libraries.
    return f'Run: {shlex.quote(sys.executable)} -m pip install "fortlane[{extra}]"'


@contextmanager
def needs_extra(extra: str, user: str) -> Iterator[None]:
    """Turn a failed import into an error that says that `user`, such as "save()", needs the `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or extra).partition(".")[0]
        raise MissingExtraError(f"{user} needs the package `{package}`.", remedy=how_to_install(extra)) from None
