"""Run a user's command under a sampling profiler, and return the call stacks as symbols and lines."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fortlane.build.toolchain import Toolchain, run
from fortlane.errors import BuildError, Error

DEPTH, PERIOD_NS = 64, 2_000_000
TIMED_OUT = 124  # the status with which `timeout` says that it has ended its command


class Frame(NamedTuple):
    """A function on a stack. `line` is 0 if the code was compiled without -g."""

    symbol: str
    file: str
    line: int


Stack = tuple[Frame, ...]  # the outermost first
_Place = tuple[str, int]  # a program or a library, and an address in it


def sample(command: Sequence[str], toolchain: Toolchain) -> Counter[Stack]:
    """Return how often each stack was seen in the processes of `command`. Ctrl-C ends the command, and keeps those."""
    with tempfile.TemporaryDirectory(prefix="fortlane-") as scratch:
        library, source = f"{scratch}/sampler.so", Path(__file__).with_name("sampler.c")
        sizes = [f"-DDEPTH={DEPTH}", f"-DPERIOD_NS={PERIOD_NS}"]
        built = run(
            *toolchain.compiler,
            "-O2",
            "-w",
            "-shared",
            "-fPIC",
            *sizes,
            source,
            "-o",
            library,
            "-lrt",
            "-Wl,--as-needed",
        )
        if built.returncode or re.search(r"[\s:]", library):
            cause = built.stdout.strip() or f"the loader cannot take a path like {library}."
            raise BuildError(f"the profiler cannot be built: {cause}", remedy="Check FC and TMPDIR.")
        preloaded = f"{os.environ.get('LD_PRELOAD', '')} {library}".strip()
        _run(command, os.environ | {"LD_PRELOAD": preloaded, "FORTLANE_SAMPLES": scratch})
        raw = Counter(stack for path in Path(scratch).glob("*.stacks") for stack in _stacks(path))
    frames = _resolved({place for stack in raw for place in stack})
    stacks = Counter[Stack]()
    for stack, count in raw.items():
        stacks[tuple(frame for place in stack for frame in frames[place])[::-1]] += count
    return stacks


def _run(command: Sequence[str], environment: dict[str, str]) -> None:
    sys.stderr.flush()
    try:  # Its output goes beside our messages, since ours may be the manifest.
        process = subprocess.Popen(command, env=environment, stdout=2)
    except OSError as error:
        raise Error(f"`{command[0]}` cannot be run: {error.strerror}.", remedy="Build it, and give its path.") from None
    with suppress(KeyboardInterrupt):
        status = process.wait()
        if status and (os.path.basename(command[0]), status) != ("timeout", TIMED_OUT):
            cause = f"`{shlex.join(command)}` failed with status {status}."
            raise Error(
                cause, remedy="Give a short case that runs to its end, or stop a long one with Ctrl-C or `timeout`."
            )
    process.kill()
    process.wait()


def _stacks(path: Path) -> Iterator[tuple[_Place, ...]]:
    records = (
        os.fsdecode(record).split(" ", 3) for record in path.with_suffix(".files").read_bytes().split(b"\0")[:-1]
    )
    segments = {(int(bias), int(start), int(size), name) for bias, start, size, name in records}
    addresses = np.fromfile(path, np.uintp)
    rows = addresses[: len(addresses) // DEPTH * DEPTH].reshape(-1, DEPTH)
    rows[:, 1:] -= rows[:, 1:] > 0  # A return address may belong to the line after the call.
    places = {
        address: (name, address - bias)
        for address in np.unique(rows).tolist()
        for bias, start, size, name in segments
        if start <= address - bias < start + size
    }
    for row in rows.tolist():
        yield tuple(places[address] for address in row if address in places)


def _resolved(places: set[_Place]) -> dict[_Place, list[Frame]]:
    """Return the frames at each place, the innermost first. There are several where functions have been inlined."""
    by_file: dict[str, list[int]] = defaultdict(list)
    for file, address in places:
        by_file[file].append(address)
    frames: dict[_Place, list[Frame]] = defaultdict(list)
    for file, addresses in by_file.items():
        asked = "".join(f"{address:#x}\n" for address in addresses).encode()
        answer = subprocess.run(["addr2line", "-afi", "-e", file], input=asked, capture_output=True, check=False)
        _, *parts = re.split(r"(?m)^0x([0-9a-f]+)\n", os.fsdecode(answer.stdout))
        for address_text, text in zip(parts[::2], parts[1::2], strict=True):
            for symbol, name, line in re.findall(r"(.*)\n(.*):(\d+|\?).*\n", text):
                frames[file, int(address_text, 16)].append(Frame(symbol, name, int(line) if line.isdigit() else 0))
    return frames
