"""The obstacles of one loop. A build stops at the first, and the run for its report notes each one and goes on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from fortlane.errors import UnsafeKernelError


@dataclass
class Obstacles:
    """What has been noted so far. The code that is generated meanwhile has gaps, so it must never be built."""

    found: list[UnsafeKernelError] = field(default_factory=list)
    unsure: set[str] = field(default_factory=set)  # the variables that a statement which was left out may set


_NOTED: ContextVar[Obstacles | None] = ContextVar("obstacles", default=None)


def being_noted() -> Obstacles | None:
    return _NOTED.get()


@contextmanager
def noting(obstacles: Obstacles | None) -> Iterator[None]:
    """Let `note` add to these obstacles, in place of raising."""
    token = _NOTED.set(obstacles)
    try:
        yield
    finally:
        _NOTED.reset(token)


def first_only() -> AbstractContextManager[None]:
    """Let each refusal be raised, for a caller that catches it and has another way to go on."""
    return noting(None)


def note(error: UnsafeKernelError) -> None:
    """Raise a refusal, unless obstacles are being noted."""
    if (obstacles := being_noted()) is None:
        raise error
    obstacles.found += error.obstacles
