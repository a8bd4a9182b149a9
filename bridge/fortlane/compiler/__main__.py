"""Show the IR of a manifest's ops after any pass: python -m fortlane.compiler MANIFEST --after PASS."""

from __future__ import annotations

import argparse
from pathlib import Path

from fortlane.build.cache import Variant
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.fortran_text.dump import dump
from fortlane.compiler.generate import generate
from fortlane.compiler.ir import Body
from fortlane.compiler.pipeline import OPTIONAL, STAGES
from fortlane.errors import Error


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fortlane.compiler", description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--after", action="append", choices=STAGES, help="by default, every pass that changes the code")
    parser.add_argument("--skip", action="append", choices=OPTIONAL, default=[], help="switch this pass off")
    args, previous = parser.parse_args(), ""

    def show(stage: str, body: Body) -> None:
        nonlocal previous
        text = dump(body)
        if stage in args.after if args.after else text != previous:
            print(f"! after {stage}\n{text}")
        previous = text

    try:
        variant = Variant(passes=" ".join([Variant().passes, *(f"no-{name}" for name in args.skip)]))
        generate(args.manifest.absolute(), variant, Toolchain.find(), observe=show)
    except Error as error:
        raise SystemExit(f"{type(error).__name__}: {error}") from None


if __name__ == "__main__":
    main()
