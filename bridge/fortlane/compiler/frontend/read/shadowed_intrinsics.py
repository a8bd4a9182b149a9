"""External procedures that have the name of an intrinsic. Each release of the compiler has more of those."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Sequence

from fortlane.compiler.frontend.read.units import Unit


def shadowed(units: Iterable[Unit], compiler: Sequence[str]) -> frozenset[str]:
    """The names that the compiler takes for its own, wherever they are not declared `external`."""
    text = "".join(f"{unit.kind} {unit.name}()\nend\n" for unit in units if unit.kind != "program")
    command = [*compiler, "-fsyntax-only", "-Wintrinsic-shadow", "-fdollar-ok", "-ffree-form", "-xf95", "-"]
    done = subprocess.run(
        command, input=text, capture_output=True, env=os.environ | {"LC_ALL": "C"}, errors="replace", check=False
    )
    return frozenset(re.findall(r"'(\w+)' declared at \(1\) is also the name of an intrinsic", done.stderr))
