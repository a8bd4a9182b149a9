"""Write a first manifest: what to compile, the loops that hold the time, and every public procedure."""

from __future__ import annotations

import os
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fortlane.build.flags import anchored
from fortlane.build.logs.reading import read_build
from fortlane.build.logs.vendors import last_of_each
from fortlane.build.toolchain import Toolchain
from fortlane.cli.init.candidates import Candidates
from fortlane.cli.init.logged_sources import of_build
from fortlane.cli.init.loops import Census
from fortlane.cli.init.offers import SMALLEST_SHARE, Offers
from fortlane.cli.init.plain_sources import of_sources
from fortlane.cli.init.recipe import comment
from fortlane.cli.init.routines import Names
from fortlane.cli.init.sampling import Stack, sample
from fortlane.cli.init.shares import Profile
from fortlane.cli.init.survey import Survey, take_survey
from fortlane.compiler.generate import deep_recursion
from fortlane.errors import ManifestError
from fortlane.progress import progress, stage

MOST_ROUTINES = 60  # in the manifest itself; more go into a file that it includes
FEWEST_SAMPLES = 10


@dataclass(frozen=True)
class Request:
    """The arguments of `fortlane init`. `origin` is that of --from, and `command` is what follows `--`."""

    sources: Sequence[str]
    origin: str | None
    fflags: str
    program: str | None
    command: Sequence[str]
    out: str


def write_manifest(request: Request) -> None:
    path = Path(os.path.abspath("kernels.h" if request.out == "-" else request.out))
    path = path.parent.resolve() / path.name
    annex = path.with_name(f"{path.stem}_routines.h")
    if request.out != "-":
        _check_absent(path)
    toolchain = Toolchain.find()
    with deep_recursion():
        with progress("init", is_command=True):
            survey = take_survey(_candidates(request, path.parent), path, toolchain)
        stacks = sample(request.command, toolchain) if request.command else None
        with progress("init", is_command=True):
            notes, names = list(survey.notes), Names(survey.program)
            by_file = _public(survey, names)
            loops, ops = _loops(survey, names, stacks, notes)
    lines = [*map(comment, notes), *survey.recipe.lines(), *[""] * bool(loops), *loops]
    if survey.main and survey.is_main_callable and survey.main.name not in ops:
        lines += ["", f"ROUTINE({names.driver(survey.main.name)}, {survey.main.name})  /* the main program */"]
    routines = list(_routines(by_file, names, ops))
    if request.out == "-":
        sys.stdout.buffer.write(os.fsencode("\n".join([*lines, *routines, ""])))
        return
    if sum(map(len, by_file.values())) > MOST_ROUTINES and not {'"', "\\", "\n"} & {*annex.name}:
        _check_absent(annex)
        annex.write_bytes(os.fsencode("\n".join([*routines[1:], ""])))
        routines = ["", f'#include "{annex.name}"  /* a ROUTINE for every other public procedure */']
    path.write_bytes(os.fsencode("\n".join([*lines, *routines, ""])))
    for note in notes:
        print(note, file=sys.stderr)
    print(f"Wrote {request.out}. Next: fortlane check {request.out}")


def _check_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise ManifestError(f"{path} exists already.", remedy="Remove it, or name another file with --out.")
    if not path.parent.is_dir():
        raise ManifestError(f"there is no folder {path.parent}.", remedy="Make it, or name another file with --out.")


def _candidates(request: Request, folder: Path) -> Candidates:
    if bool(request.sources) == bool(request.origin):
        remedy = "Write `fortlane init --from build.log`, or `fortlane init src`."
        raise ManifestError("init takes either sources or --from.", remedy=remedy)
    try:
        flags = anchored(shlex.split(request.fflags), folder)
    except ValueError as error:
        raise ManifestError(f"--fflags cannot be split: {error}.", remedy="Quote them as a shell would.") from None
    if not request.origin:
        return of_sources(request.sources, flags, request.program)
    stage("reading the log")
    found = of_build(read_build(request.origin), folder, request.program, request.command)
    for files in (found.wanted, found.optional, found.spare):
        files[:] = [replace(f, flags=tuple(last_of_each([*f.flags, *flags]))) if f.is_fortran else f for f in files]
    return found


def _public(survey: Survey, names: Names) -> dict[Path, list[str]]:
    """Return the public procedures of each of the user's own files. They get the first choice of drivers' names."""
    by_file: dict[Path, list[str]] = {}
    for source in sorted(survey.program.sources, key=lambda source: source.path):
        if not survey.candidates.is_foreign(source.path):
            stage(f"listing the procedures of {source.path.name}")
            by_file.setdefault(source.path, []).extend(names.public(source))
    for kernel in (kernel for kernels in by_file.values() for kernel in kernels):
        names.driver(kernel)
    return by_file


def _routines(by_file: dict[Path, list[str]], names: Names, ops: set[str]) -> Iterator[str]:
    for path, kernels in by_file.items():
        if plain := [kernel for kernel in kernels if kernel not in ops]:
            yield from ("", comment(path.name), *(f"ROUTINE({names.driver(kernel)}, {kernel})" for kernel in plain))


def _loops(survey: Survey, names: Names, stacks: Counter[Stack] | None, notes: list[str]) -> tuple[list[str], set[str]]:
    """Return the lines about loops, and the kernels that they make ops of."""
    stage("finding the loops")
    census = Census(survey.program)
    offers = Offers(survey.program, census, names)
    profile = None if stacks is None else Profile(stacks, census)
    if profile and profile.samples >= FEWEST_SAMPLES:
        offers.by_time(profile)
        heading = "The loops that held the time, with their shares of the run. Check each op with fortlane.verify."
        if profile.in_mpi >= SMALLEST_SHARE:
            heading += f" The {profile.in_mpi:.0%} that it spent in MPI are not counted."
        if not profile.has_lines:
            heading += " The program has no line tables (-g), so shares within a routine are estimates."
        ops = {offer.entry.kernel for offer in offers.found if offer.is_tried and not offer.reason}
        return [comment(heading if offers.found else "No counted loop held 1% of the run."), *offers.lines(True)], ops
    if profile:
        cause = "It may be too short, or its program may be stripped, statically linked or run on another node."
        if profile.in_mpi > 0.5:
            cause = f"It spent {profile.in_mpi:.0%} in MPI. Give each rank a core of its own, or more work."
        notes.append(
            f"The run spent too little time in these sources ({profile.samples} samples), so loops are ranked by "
            f"estimate. {cause}"
        )
    own = [loop for loop in census.ranked(survey.main) if not survey.candidates.is_foreign(loop.unit.source.path)]
    offers.by_estimate(sorted(own, key=lambda loop: survey.candidates.is_aside(loop.unit.source.path)))
    heading = "The loops with the most work, by estimate. To use an entry, put it in place of its routine's ROUTINE."
    return [comment(heading), *offers.lines(False)] if offers.found else [], set()
