"""The race of whole loops in the styles of legacy codes, as a table. `race.py` beside the repository runs it."""

from __future__ import annotations

import re
import subprocess
import sys

from harness import ROOT, SHARED, options, print_table

FOLDERS = (SHARED / "kernels", ROOT / "benchmarks/codes")
CONTENDERS = ("gfortran", "flang-22", "exact", "fast")


def main() -> None:
    chosen, script = options(__doc__), FOLDERS[0] / "race.py"
    if not script.is_file():
        print("The script of this race is not beside the repository, so nothing was timed.")
        return
    if chosen.build:
        return
    output = subprocess.check_output([sys.executable, script, *FOLDERS], text=True)
    rows = []
    for name, figures, exact, fast in sorted(re.findall(r"^(\S+) (.*) gain (\S+) / (\S+)$", output, re.MULTILINE)):
        times = dict(re.findall(r"(\S+) +(\S+)", figures))
        rows.append([f"`{name}`", *map(times.get, CONTENDERS), exact, fast])
    (means,) = re.findall(r"^exact (\S+)x, fast (\S+)x", output, re.MULTILINE)
    print("Nanoseconds for each element, on one core.\n")
    rows.append(["**Geometric mean**", *(None for _ in CONTENDERS), *means])
    print_table(["Kernel", *CONTENDERS, "Gain, exact", "Gain, fast"], rows)


if __name__ == "__main__":
    main()
