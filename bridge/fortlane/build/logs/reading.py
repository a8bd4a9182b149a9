"""Read a build's log or its `compile_commands.json`, and say so if it is empty, cut short or from another folder."""

from __future__ import annotations

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fortlane.build.logs.shell import Command, Log, Shell
from fortlane.build.logs.steps import Steps
from fortlane.build.toolchain import ninja, run
from fortlane.errors import Location, ManifestError, similar_file

MAX_BYTES = 256 << 20
DATABASE = "compile_commands.json"
WHOLE_LOG = "Log a whole build: `make -Bn > build.log`, or else `make clean; make > build.log`."


def read_build(origin: str) -> Steps:
    """Return the steps in a log, a compilation database or a folder that has one. `-` is standard input."""
    path = Path(os.path.abspath(origin))
    path = path / DATABASE if path.is_dir() else path
    name, folder = ("standard input", Path.cwd()) if origin == "-" else (str(path), path.parent)
    if origin != "-" and not path.exists():
        remedy = similar_file(path) or f"{WHOLE_LOG} For CMake, add -DCMAKE_EXPORT_COMPILE_COMMANDS=ON."
        raise ManifestError(f"there is no file {path}.", remedy=remedy)
    if origin != "-" and re.fullmatch(r"(?i)(gnu)?makefile|cmakelists\.txt|meson\.build|fpm\.toml", path.name):
        remedy = f"{WHOLE_LOG} For CMake, meson and fpm, name the build folder."
        raise ManifestError(
            f"{path.name} describes a build, and --from takes the commands that one runs.", remedy=remedy
        )
    with open(sys.stdin.fileno() if origin == "-" else path, "rb", closefd=origin != "-") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ManifestError(f"{name} has over {MAX_BYTES >> 20} MiB.", remedy=WHOLE_LOG)
    text = content.decode("utf-8-sig", "surrogateescape")
    if not text.strip():
        raise ManifestError(f"{name} is empty.", remedy=WHOLE_LOG)
    is_json = re.match(r"\s*(\[\s*(\{|\]|$)|\{\s*\")", text) or (origin != "-" and path.suffix == ".json")
    steps = _database(text, name, folder) if is_json else _log(text, name, folder)
    if not any(compilation.is_fortran for compilation in steps.compilations):
        remedy = f"A build that is up to date or silent shows none. {WHOLE_LOG} Add VERBOSE=1 or V=1 if it hides them."
        raise ManifestError(f"{name} has no command that compiles Fortran.", remedy=remedy)
    return steps


def _log(text: str, name: str, folder: Path) -> Steps:
    # A log does not say where it starts, which is most often here or else where it is kept.
    for start in dict.fromkeys((Path.cwd(), folder)):
        log, steps = Log(text, name, start), Steps()
        for command in log.commands():
            steps.follow(command)
        if any(compilation.path.is_file() for compilation in steps.compilations):
            break
    _check_end(log, steps)
    return steps


def _check_end(log: Log, steps: Steps) -> None:
    """Raise if a log is certainly cut short, and note in `steps` if it may be."""
    text, name, lines = log.text, log.name, log.text.rstrip().split("\n")
    last = Location(name, len(lines), lines[-1][-200:])
    if failure := re.search(r"^(\S*make\S*: \*\*\*|ninja: build stopped).*", text, re.MULTILINE):
        at = Location(name, text.count("\n", 0, failure.start()) + 1, failure[0])
        raise ManifestError("the build failed here, so its log is cut short.", at, f"Mend the build. {WHOLE_LOG}")
    is_left_open = any("make" in line and ": Entering" in line for line in lines) and bool(log.entered)
    stops_within = not text.endswith("\n") and (steps.unfinished or _ends_in_broken_compilation(steps, last))
    if stops_within or last.text.endswith("\\") or (is_left_open and not (steps.programs or steps.libraries)):
        raise ManifestError("the log is cut short here.", last, WHOLE_LOG)
    counts = re.findall(r"(?m)^\[ *(\d{1,9})(?:/(\d{1,9})|%)\]", text)  # of ninja, CMake and fpm
    stops_early = any(int(done) < int(total or 100) for done, total in counts[-1:])
    steps.may_be_cut = is_left_open or stops_early or (len(lines) > 1 and not text.endswith("\n"))


def _ends_in_broken_compilation(steps: Steps, last: Location) -> bool:
    """Return whether the last line names the only source that is missing, or may have lost flags after its source."""
    missing = [file.at and file.at.line for file in steps.compilations if not file.path.is_file()]
    ends_in_flag = re.search(r"\s-c\s(.*\s)?-\S*\s*$", last.text)
    return len(steps.compilations) > 1 and (missing == [last.line] or bool(ends_in_flag))


def _database(text: str, name: str, folder: Path) -> Steps:
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        remedy = "Let the build write it again."
        raise ManifestError(f"{name} is cut short, or is not valid JSON: {error}.", remedy=remedy) from None
    if entries == []:
        raise ManifestError(f"{name} is empty: it lists no commands.", remedy="Let a whole build write it again.")
    if not isinstance(entries, list):
        raise ManifestError(f"{name} is not a list of commands.", remedy=f"Name the build's {DATABASE}.")
    commands = [command for n, entry in enumerate(entries, 1) for command in _entry(entry, n, name, folder)]
    steps = Steps()
    # The database has no link lines, and for Ninja names only preprocessed copies. Listing the commands runs none.
    listed = run(ninja(), "-t", "commands", cwd=folder) if (folder / "build.ninja").is_file() else None
    if listed and not listed.returncode:
        commands = list(Log(listed.stdout, str(folder / "build.ninja"), folder).commands())
    for command in commands:
        steps.follow(command)
    scripts = {
        command.folders[0] / found[0] / "link.txt": command
        for command in commands
        if (found := re.search(r"(?<= )CMakeFiles/[^/]+\.dir", " ".join(command.words)))
    }
    # Twice, since a library must be known before the programs that link it.
    for script, command in [*scripts.items()] * 2:
        steps.follow_script(script, command)
    for library in _fpm_libraries(folder.parent / "fpm.toml"):
        steps.named_libraries.append(f"-l{library}")
    return steps


def _entry(entry: object, number: int, name: str, folder: Path) -> Iterator[Command]:
    at = Location(name, number)
    match entry:
        case {"directory": str(directory), "arguments": [*words]} if all(isinstance(word, str) for word in words):
            yield Command(tuple(words), (folder / directory,), at)
        case {"directory": str(directory), "command": str(line)}:
            commands = Shell().commands(at._replace(text=line), (folder / directory,))
            yield from (replace(command, at=at) for command in commands)
        case _:
            cause = f"entry {number} of {name} lacks its `directory`, or its `command` or `arguments`."
            raise ManifestError(cause, remedy=f"Name the build's {DATABASE}.")


def _fpm_libraries(package: Path) -> list[str]:
    """Return the libraries that an fpm package links, which its database leaves out."""
    try:
        named = tomllib.loads(package.read_text("utf-8")).get("build", {}).get("link", []) if package.is_file() else []
    except ValueError as error:
        raise ManifestError(f"{package} cannot be read: {error}.", remedy="Correct it.") from None
    return [named] if isinstance(named, str) else list(named)
