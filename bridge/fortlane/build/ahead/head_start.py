"""Objects that ninja need not compile: those made during the analysis, and the run time's from earlier builds.

Each is offered under a key of all that went into it. `templates/compile.sh.j2` takes an offer in place of compiling.
"""

from __future__ import annotations

import fcntl
import shutil
import tempfile
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from fortlane.build.ahead.background import Background
from fortlane.build.cache import cache_folder, publish
from fortlane.build.project import File, Project, needs_of, write_if_changed
from fortlane.build.workspaces import workspace
from fortlane.digests import digest
from fortlane.runtime.host.processor import default_threads


@dataclass(frozen=True)
class Draft:
    """A project of the user's untouched files, with the paths of those that the analysis is likely to patch.

    The modules of one that is only `extended` by new declarations and procedures serve its users as before.
    """

    project: Project
    altered: Collection[str] = ()
    extended: Collection[str] = ()


class HeadStart:
    """The offers for one build in the workspace `folder`. `self.folder` holds them until `close`."""

    def __init__(self, folder: Path) -> None:
        for left in folder.glob("ahead-*"):  # by a build that was killed
            shutil.rmtree(left, ignore_errors=True)
        self._is_cold = not any(folder.glob("build-*"))
        self.folder = Path(tempfile.mkdtemp(prefix="ahead-", dir=folder))
        self._objects, self._offers = self.folder / "objects", self.folder / "offers"
        self._objects.mkdir()
        self._offers.mkdir()
        self._background: Background | None = None
        self._keys: dict[str, str] = {}  # of what is compiled here, by path

    def begin(self, draft: Draft) -> None:
        """Start to compile on the cores that the analysis leaves idle, unless ninja has an earlier build to go on."""
        if not self._is_cold or (workers := default_threads() - 1) == 0:
            return
        project, files = draft.project, _everything(draft.project)
        keys, skipped = _keys(project, files), _not_worthwhile(draft, files)
        with workspace(cache_folder()) as store:
            skipped.update(file.path for file in files if _is_shared(file) and _kept(store, keys[file.path]).exists())
        self._keys = {path: key for path, key in keys.items() if path not in skipped}
        self._background = Background(project, files, self.folder)
        for path, content in project.headers.items():
            write_if_changed(self._background.sources / path, content)
        self._background.start(self._keys, (), workers)

    def offer(self, project: Project) -> None:
        """Offer what `project` can use. The compilers of such files go on, and all others are stopped."""
        files = _everything(project)
        keys, jobs = _keys(project, files), {}
        if self._background:
            good = {path for path, key in self._keys.items() if keys.get(path) == key}
            self._background.stop(keep=good)
            jobs = {path: job for path, job in self._background.jobs.items() if path in good}
        with workspace(cache_folder()) as store:
            for file in files:
                if file.path in jobs:
                    self._offer_when_done(file, jobs[file.path])
                elif _is_shared(file) and self._restore(_kept(store, keys[file.path])):
                    (self._offers / f"{file.target}.o").write_text(" ".join(_products(file, self._objects)))

    def _offer_when_done(self, file: File, job: Future[str | None]) -> None:
        offer = open(self._offers / f"{file.target}.o", "w")  # noqa: SIM115
        fcntl.flock(offer, fcntl.LOCK_EX)  # ninja's job waits for this

        def finish(job: Future[str | None]) -> None:
            with offer:
                print(*_products(file, self._objects) if job.result() is None else (), end="", file=offer, flush=True)
                fcntl.flock(offer, fcntl.LOCK_UN)

        job.add_done_callback(finish)

    def _restore(self, archive: Path) -> bool:
        try:
            with ZipFile(archive) as kept:
                kept.extractall(self._objects)
        except (OSError, BadZipFile, EOFError):
            archive.unlink(missing_ok=True)
            return False
        return True

    def keep(self, project: Project, build: Path) -> None:
        """Keep the run time's objects in `build`, where `project` has been built, for the builds of other manifests."""
        files = _everything(project)
        keys = _keys(project, files)
        with workspace(cache_folder()) as store:
            for file in (file for file in files if _is_shared(file) and (build / f"{file.target}.o").exists()):
                if not (archive := _kept(store, keys[file.path])).exists():
                    with ZipFile(self.folder / "kept.zip", "w") as new:
                        for name in _products(file, build):
                            new.write(build / name, name)
                    publish(archive, self.folder / "kept.zip")

    def close(self) -> None:
        if self._background:
            self._background.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def _everything(project: Project) -> list[File]:
    return [*project.ordered(), *project.glue]


def _not_worthwhile(draft: Draft, files: Sequence[File]) -> set[str]:
    """Return the files that will be patched, need an altered one, or are smaller than the extended ones that they need.

    Those would have to be compiled for their modules alone, and later again.
    """
    needs, sizes = needs_of(files), {file.path: len(file.content) for file in files}
    patched, below = {*draft.altered, *draft.extended}, dict[str, set[str]]()
    for path in sizes:
        below[path] = patched.intersection(needs[path]).union(*(below[need] for need in needs[path]))
    return patched | {
        path
        for path, found in below.items()
        if not found.isdisjoint(draft.altered) or sum(map(sizes.__getitem__, found)) > sizes[path]
    }


def _is_shared(file: File) -> bool:
    return file.group in ("support", "glue")


def _kept(store: Path, key: str) -> Path:
    return store / f"{key}.zip"


def _keys(project: Project, files: Sequence[File]) -> dict[str, str]:
    """Return for each of `files`, which are in order, a digest of all that its object depends on."""
    common = digest(project.toolchain.identity, project.headers, np.__version__)
    needs, keys, interfaces = needs_of(files), dict[str, str](), dict[str, str]()
    plain_needs = needs_of([file.unextended or file for file in files])
    for file in files:
        words, plain = project.words(file), file.unextended or file
        keys[file.path] = digest(common, file.path, file.digest, words, [interfaces[n] for n in needs[file.path]])
        interfaces[file.path] = digest(plain.digest, plain.flags, [interfaces[n] for n in plain_needs[file.path]])
    return keys


def _products(file: File, folder: Path) -> list[str]:
    """Return the names of what the compiler has made of `file` in `folder`."""
    names = [f"{file.target}.o", *(f"{name}.{suffix}" for name in file.modules for suffix in ("mod", "smod"))]
    names += [path.name for name in file.submodules for path in folder.glob(f"*@{name}.smod")]
    return [name for name in names if (folder / name).exists()]
