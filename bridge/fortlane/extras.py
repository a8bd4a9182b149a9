"""Libraries that only some uses of fortlane need. Each belongs to an extra of pyproject.toml."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fortlane.errors import Error


class MissingExtraError(Error, ImportError):
    """A library of an extra is not installed."""


@contextmanager
def needs_extra(extra: str, user: str) -> Iterator[None]:
    """Around an import. `user` starts the message, as in "save() needs the package `h5py`."."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or extra).partition(".")[0]
        remedy = f'In fortlane\'s source folder, run: pip install ".[{extra}]"'
        raise MissingExtraError(f"{user} needs the package `{package}`.", remedy=remedy) from None
