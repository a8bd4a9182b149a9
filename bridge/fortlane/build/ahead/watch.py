"""Have the compiler check the sources beside a long analysis, so that a mistake in them ends it."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fortlane.build.ahead.background import Background
from fortlane.build.diagnostics import compiler_error
from fortlane.build.project import Project
from fortlane.progress import checked_at_each_stage

DELAY_SECONDS = 5.0  # after a shorter analysis, the build itself reports a mistake soon enough


@contextmanager
def syntax_watch(draft: Project) -> Iterator[None]:
    """Raise BuildError from the next `stage` inside, once the compiler has rejected a file of `draft`."""
    with tempfile.TemporaryDirectory(prefix="fortlane-") as scratch:
        background = Background(draft, draft.ordered(), Path(scratch))

        def check() -> None:
            for path in background.failed[:1]:
                raise compiler_error(background.jobs[path].result() or "", str(background.objects))

        with closing(background), checked_at_each_stage(check):
            background.start((), [file.path for file in draft.files], 1, DELAY_SECONDS)
            yield
