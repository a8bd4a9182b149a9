"""How a call runs: the back end, the threads and the scatter strategy."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real

from fortlane.abi.layouts import Backend, Scatter, Settings
from fortlane.errors import BackendError, did_you_mean
from fortlane.runtime.host.processor import default_threads
from fortlane.runtime.library.phases import FORM, Phases

BACKENDS = {backend.name.lower(): backend for backend in Backend}
SCATTERS = {None: Scatter.AUTO, "replicated": Scatter.REPLICATED, "group": Scatter.REPLICATED}
SCATTERS |= {scatter.name.lower(): scatter for scatter in Scatter if scatter != Scatter.AUTO}
MAX_THREADS = 1024


def choose(setting: str, value: object, known: Collection[str | None]) -> None:
    names = [name for name in known if name]
    if not isinstance(value, str | None) or value not in known:
        hint = did_you_mean(str(value), names)
        raise ValueError(f"{setting}={value!r} is unknown; it is one of {', '.join(map(repr, names))}. {hint}".strip())


def count(setting: str, value: object, highest: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{setting} must be an integer, not {type(value).__name__}.")
    if not 1 <= int(value) <= highest:
        raise ValueError(f"{setting}={value} is not between 1 and {highest}.")


def _check_share(share: object, backend: str) -> None:
    if isinstance(share, bool) or not isinstance(share, Real | str):
        raise TypeError(f'share must be a number or "auto", not {type(share).__name__}.')
    if share != "auto" if isinstance(share, str) else not 0 < float(share) <= 1:
        raise ValueError(f"""share={share!r} is the GPU's part of each loop: above 0 and at most 1, or "auto".""")
    if backend != "cuda":
        raise ValueError(f'share is for backend="cuda", not {backend!r}.')


@dataclass(frozen=True)
class Options:
    """The settings that `load` and `using` take, checked."""

    backend: str = "auto"
    threads: int | None = None
    scatter: str | None = None
    share: float | str | None = None  # the GPU's part of each loop
    phases: Phases | None = None

    def __post_init__(self) -> None:
        choose("backend", self.backend, BACKENDS)
        choose("scatter", self.scatter, SCATTERS)
        if self.threads is not None:
            count("threads", self.threads, MAX_THREADS)
        if self.share is not None:
            _check_share(self.share, self.backend)
        if self.backend == "cuda" and self.scatter == "ordered":
            raise BackendError('scatter="ordered" is for the CPU only.', remedy='On a GPU, use "atomic" or "group".')
        if (self.scatter == "coloured") != (self.phases is not None):
            raise ValueError(f'scatter="coloured" and phases= go together: {FORM}.')

    @property
    def team(self) -> int:
        return self.threads or min(default_threads(), MAX_THREADS)

    def pack(self, entry: int, serial: bool, lanes: int = 1) -> Settings:
        """Return the Settings for the driver `entry`, with `lanes` iterations in a trip.

        A `serial` driver always runs as the original. The result points into `phases`, which must outlive it.
        """
        backend = BACKENDS["original" if serial else self.backend]
        phases = self.phases.address(lanes) if self.phases and not serial else 0
        return Settings(backend=backend, threads=self.team, scatter=SCATTERS[self.scatter], entry=entry, phases=phases)
