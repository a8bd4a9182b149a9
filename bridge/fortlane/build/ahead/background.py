"""Threads that compile files of a project, each after the modules that it uses."""

from __future__ import annotations

import heapq
import os
import signal
import subprocess
import threading
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path

from fortlane.build.project import File, Project, needs_of, write_if_changed


class Background:
    """Compiles the `wanted` files into `objects`. Of the others that those need, it makes only the modules.

    `jobs` has the outcome of each file that has been started, by its path: None, or the compiler's complaint.
    """

    def __init__(self, project: Project, files: Iterable[File], folder: Path) -> None:
        self._project, self._files = project, {file.path: file for file in files}
        self.sources, self.objects = folder / "sources", folder / "objects"
        self.objects.mkdir(exist_ok=True)
        self.jobs: dict[str, Future[str | None]] = {}
        self.failed: list[str] = []
        self._running: dict[str, subprocess.Popen[str]] = {}
        self._threads: list[threading.Thread] = []
        self._changed, self._is_stopped = threading.Condition(), False
        self._ready: list[tuple[int, str]] = []

    def start(self, wanted: Collection[str], checked: Collection[str], workers: int, delay: float = 0) -> None:
        """Start after `delay` seconds. The files in `checked` are compiled for their mistakes alone."""
        needs = needs_of(list(self._files.values()))
        graph, pending = dict[str, list[str]](), [*wanted, *checked]
        for path in pending:
            if path not in graph:
                pending += graph.setdefault(path, needs[path])
        self._wanted, self._order = wanted, TopologicalSorter(graph)
        self._order.prepare()
        self._threads = [threading.Thread(target=self._work, args=[delay], daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    def stop(self, keep: Collection[str] = ()) -> None:
        """Start no more files, and end the compilers of all but those in `keep`."""
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()
            for path in self._running.keys() - set(keep):
                with suppress(ProcessLookupError):
                    os.killpg(self._running[path].pid, signal.SIGTERM)

    def close(self) -> None:
        self.stop()
        for thread in self._threads:
            thread.join()

    def _work(self, delay: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_stopped, delay)
        while path := self._start_next():
            output = self._running[path].communicate()[0]
            with self._changed:
                has_failed = self._running.pop(path).returncode
                if not has_failed:
                    self._order.done(path)
                self._changed.notify_all()
            self.jobs[path].set_result(output if has_failed else None)
            self.failed += [path] * bool(has_failed)

    def _start_next(self) -> str | None:
        """Start the largest file whose modules are there, and return its path, or None if no more will be."""
        with self._changed:
            while not self._is_stopped:
                for path in self._order.get_ready():
                    heapq.heappush(self._ready, (-len(self._files[path].content), path))
                if self._ready:
                    path = heapq.heappop(self._ready)[1]
                    with suppress(OSError):  # the build itself will meet a full disk too, and say so
                        self._running[path], self.jobs[path] = self._launch(self._files[path]), Future()
                        return path
                elif self._running:
                    self._changed.wait()
                else:
                    break
        return None

    def _launch(self, file: File) -> subprocess.Popen[str]:
        write_if_changed(self.sources / file.path, file.content)
        mode = ["-c", "-o", f"{file.target}.o"] if file.path in self._wanted else ["-fsyntax-only"]
        return subprocess.Popen(
            [*self._project.toolchain.compiler, *mode, f"../sources/{file.path}", *self._project.words(file)],
            cwd=self.objects,
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,  # gfortran does not pass a signal on to the compiler proper
        )
