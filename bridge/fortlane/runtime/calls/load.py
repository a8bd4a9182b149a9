"""The state of one load that a call works with. Each subject keeps its own."""

from __future__ import annotations

from fortlane.runtime.calls.callbacks import Callbacks
from fortlane.runtime.calls.hooks import Hooks
from fortlane.runtime.data.records import Types
from fortlane.runtime.memory import Span
from fortlane.runtime.particles.layout import ParticleLayout
from fortlane.runtime.profile.recording import Profiler


class Load:
    """The derived `types` of a library, with its profiler, callbacks, hooks and the layouts of its containers."""

    def __init__(self, types: Types) -> None:
        self.library, self.types, self.profiler = types.library, types, Profiler(types.library)
        self.callbacks = Callbacks(types)
        self.hooks = Hooks(self.callbacks, self.profiler)
        self.layouts = {
            container.name: ParticleLayout(container, types, self.profiler, self.callbacks.contexts)
            for container in self.library.description.containers
        }
        self.kept: dict[Span, object] = {}  # arguments that a Fortran pointer may still refer to
