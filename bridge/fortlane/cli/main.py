"""The command line."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fortlane.build.cache import Variant
from fortlane.build.flags import LEVELS
from fortlane.build.toolchain import Toolchain
from fortlane.errors import BuildError, Error, did_you_mean
from fortlane.extras import needs_extra
from fortlane.loading import CAPABILITIES, manifest_path, obtain, obtain_image
from fortlane.progress import progress
from fortlane.resources import VERSION
from fortlane.runtime.host.extension import BINDINGS


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or else in `sys.argv`, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    # What follows a demo's name is the demo's own, `--help` included. So is what follows `--` a command's.
    has_command = words[:1] in (["tune"], ["init"]) and "--" in words
    own = 2 if words[:1] == ["demo"] else words.index("--") if has_command else len(words)
    arguments = _parser().parse_args(words[:own], argparse.Namespace(rest=words[own:]))
    try:
        status = int(arguments.run(arguments) or 0)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Error, OSError) as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fortlane", description="Call Fortran from Python, and run its loops in parallel."
    )
    parser.add_argument("--version", action="version", version=f"fortlane {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for run in (check, generate, build, tune, init, doctor, cache, demo):
        parsers[run.__name__] = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        parsers[run.__name__].set_defaults(run=run)
    for name in ("check", "generate", "build"):
        parsers[name].add_argument("manifest", metavar="MANIFEST")
        parsers[name].add_argument("--math", choices=("exact", "fast"), default="exact")
        parsers[name].add_argument("--vec-len", type=_lanes, metavar="N", help="lanes in a structure")
        parsers[name].add_argument("--debug", action="store_true", help="add bounds checks and symbols")
    parsers["generate"].add_argument("--out", type=Path, metavar="DIR", default="generated", help="default: generated")
    parsers["build"].add_argument("--out", type=Path, metavar="DIR", help="write a bundle that loads with no compiler")
    parsers["build"].add_argument("--binding", choices=BINDINGS, help="default: cffi, or both for a bundle")
    parsers["build"].add_argument(
        "--march", choices=("native", *LEVELS), default="native", help="the oldest processors that a bundle runs on"
    )
    architectures = [f"sm_{capability}" for capability in CAPABILITIES]
    parsers["build"].add_argument(
        "--cuda", action="append", default=[], choices=architectures, help="add code for this GPU and later ones"
    )
    parsers["tune"].usage = "fortlane tune MANIFEST -- SCRIPT [ARGS]"
    parsers["tune"].add_argument("manifest", metavar="MANIFEST")
    parsers["tune"].add_argument("--vec-len", help=argparse.SUPPRESS)  # scripts for 0.1.0 may pass these two
    parsers["tune"].add_argument("--forget", action="store_true", help=argparse.SUPPRESS)
    parsers["init"].usage = "fortlane init (SOURCES... | --from FILE) [OPTIONS] [-- COMMAND]"
    parsers[
        "init"
    ].epilog = "COMMAND is a short run of the code's own program, which is profiled to find the hot loops."
    parsers["init"].add_argument("sources", nargs="*", metavar="SOURCES", help="files, patterns or folders")
    logs = "a compile_commands.json, or a build's log as `make -Bn` prints it; - for standard input"
    parsers["init"].add_argument("--from", dest="origin", metavar="FILE", help=logs)
    parsers["init"].add_argument("--program", metavar="NAME", help="which of several programs; default: the largest")
    parsers["init"].add_argument("--fflags", default="", help='the flags of the code\'s own build: --fflags="-DX -O3"')
    parsers["init"].add_argument("--out", default="kernels.h", metavar="FILE", help="default: kernels.h; - to print it")
    unused = "first remove what has not been used for DAYS days, by default 30"
    parsers["cache"].add_argument("--prune", nargs="?", type=_days, const=30.0, metavar="DAYS", help=unused)
    parsers["demo"].add_argument("name", metavar="NAME", help="the application; its own options follow")
    return parser


def _lanes(text: str) -> int | None:
    try:
        return Variant(vec_len=int(text)).vec_len
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _days(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"`{text}` is not a number of days, such as 30 or 0.5.")
    return float(text)


def _subject(arguments: argparse.Namespace) -> tuple[Path, Variant]:
    return manifest_path(arguments.manifest), Variant(arguments.math, arguments.vec_len, arguments.debug)


def check(arguments: argparse.Namespace) -> int:
    """Show each entry's signature, and what fortlane makes of each op. Nothing is compiled."""
    from fortlane.compiler.bindings.maps.report import describe_map
    from fortlane.compiler.frontend.read.manifest import Entry
    from fortlane.compiler.generate import check_needs, deep_recursion, generate
    from fortlane.runtime.calls.signatures import headline

    (manifest, variant), toolchain = _subject(arguments), Toolchain.find()
    refused: dict[Entry, Error] = {}
    with progress(f"checking {manifest.name}", is_command=True):
        generated = generate(manifest, variant, toolchain, refused=refused)
        check_needs(generated, toolchain)
    ops, blocked = {op.entry: op for op in generated.ops}, 0
    for entry, callee in zip(generated.manifest.entries, generated.description.drivers, strict=True):
        for routine in callee.routines:
            print(f"{entry.kind} {headline(callee.name, routine)}    {routine.origin}")
        is_confined = entry in ops and generated.program.confinement(ops[entry].procedure)  # its host runs its loops
        blocked += not is_confined and any(routine.problem for routine in callee.routines)
        if entry in ops:
            with deep_recursion():
                print(f"{ops[entry].report()}\n")
        elif entry.kind == "MAP_OP":
            with deep_recursion():
                print(f"{describe_map(generated.maps, entry, generated.ops)}\n")
    if ops and generated.project.flags.reads_flags:
        print("The sources read floating-point flags, so each loop runs as the original, which alone raises the same.")
    sys.stdout.flush()
    for error in refused.values():
        print(f"{type(error).__name__}: {error}\n", file=sys.stderr)
    print(
        f"{len(generated.manifest.entries) - blocked} of {len(generated.manifest.entries) + len(refused)} entries bind."
    )
    return int(bool(blocked or refused))


def generate(arguments: argparse.Namespace) -> None:
    """Write the generated sources as a meson project, with a Fortran module, a C header and a .pyi file."""
    from fortlane.compiler.bindings.stubs import stub
    from fortlane.compiler.generate import generate
    from fortlane.compiler.standalone_project import write_project

    with progress(f"generating {arguments.out}", is_command=True):
        generated = generate(*_subject(arguments), Toolchain.find())
    script = arguments.out / "meson.build"
    if script.exists() and not script.read_bytes().startswith(b"# Generated by fortlane"):
        raise BuildError(f"{script} is not fortlane's, so it is left alone.", remedy="Name another folder with --out.")
    with progress(f"writing {arguments.out}", is_command=True):
        prefix = write_project(generated, arguments.out)
    (arguments.out / f"{generated.manifest.path.stem}.pyi").write_text(stub(generated.description), "utf-8")
    print(f"Wrote a meson project to {arguments.out}, with the module and the header {prefix}_drivers.")


def build(arguments: argparse.Namespace) -> None:
    """Build into the cache, or into a bundle."""
    from fortlane.build.bundles import write_bundle

    manifest, variant = _subject(arguments)
    if arguments.march != "native" and not arguments.out:
        raise BuildError("--march is for bundles: `load` builds for this processor.", remedy="Add --out DIR.")
    variant, started = replace(variant, march=arguments.march), time.perf_counter()
    bindings = [arguments.binding] if arguments.binding else BINDINGS if arguments.out else ["cffi"]
    with progress(f"building {manifest.name}", is_command=True):
        built = {binding: obtain(manifest, variant, binding) for binding in bindings}
        extension, images = built[bindings[0]].extension, {}
        for architecture in arguments.cuda:
            images[architecture] = obtain_image(manifest, variant, bindings[0], extension, int(architecture[3:]))
    _show_refusals(list(images.values()))
    if arguments.out:
        write_bundle(arguments.out, built, variant, Toolchain.find(), images)
    print(f"Built {arguments.out or extension} in {time.perf_counter() - started:.1f} s.")


def _show_refusals(images: list[Path]) -> None:
    """Print the loops that a GPU cannot run. They still run on the CPU, so the build goes on."""
    for image in images[:1]:
        from fortlane.abi.gpu_description import read_image

        for loop in read_image(image).loops.values():
            if loop.problem:
                print(f"BackendError: {loop.problem.refusal()}", file=sys.stderr)


def tune(arguments: argparse.Namespace) -> None:
    """Time a script's calls under the settings that backend="auto" does not race, and print the faster ones."""
    from fortlane.tune import command

    if arguments.forget or arguments.vec_len:
        print("--forget and --vec-len have no effect: nothing is stored, and the script's own vec_len is timed.")
    if arguments.rest or not arguments.forget:
        command.tune(manifest_path(arguments.manifest), arguments.rest[1:])


def init(arguments: argparse.Namespace) -> None:
    """Write a first manifest, from sources or from a build: what to compile, the hot loops and every procedure."""
    from fortlane.cli.init.command import Request, write_manifest

    write_manifest(
        Request(
            arguments.sources, arguments.origin, arguments.fflags, arguments.program, arguments.rest[1:], arguments.out
        )
    )


def doctor(arguments: argparse.Namespace) -> int:
    """Check this machine, and say how to install what is missing."""
    from fortlane.cli.doctor import examine

    return int(not examine())


def cache(arguments: argparse.Namespace) -> None:
    """Show the size of the cache and of this machine's build folders, and prune them by age."""
    from fortlane.cli.cache import show

    show(arguments.prune)


def demo(arguments: argparse.Namespace) -> int:
    """Run one of the applications."""
    package = importlib.import_module("fortlane_apps")
    known = sorted(path.parent.name for folder in package.__path__ for path in Path(folder).glob("*/demo.py"))
    if arguments.name not in known:
        remedy = did_you_mean(arguments.name, known) or f"The demos are: {', '.join(known)}."
        raise Error(f"there is no demo `{arguments.name}`.", remedy=remedy)
    with needs_extra("apps", "this demo"):
        return int(importlib.import_module(f"fortlane_apps.{arguments.name}.demo").main(arguments.rest) or 0)
