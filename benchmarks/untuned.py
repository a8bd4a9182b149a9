"""The race of the kernels that fortlane was not tuned on, as a table."""

from __future__ import annotations

import re
import subprocess
import sys

from harness import SHARED, options, print_table

FOLDER = SHARED / "kernels"
CONTENDERS = ("gfortran", "flang-22", "exact", "fast")


def main() -> None:
    chosen = options(__doc__)
    if not FOLDER.is_dir():
        print("These kernels are not beside the repository, so they were not timed.")
        return
    if chosen.build:
        return
    output = subprocess.check_output([sys.executable, FOLDER / "race.py", FOLDER], text=True)
    rows = []
    for name, figures, exact, fast in re.findall(r"^(\S+) (.*) gain (\S+) / (\S+)$", output, re.MULTILINE):
        times = dict(re.findall(r"(\S+) +(\S+)", figures))
        rows.append([f"`{name}`", *map(times.get, CONTENDERS), exact, fast])
    (means,) = re.findall(r"^exact (\S+)x, fast (\S+)x", output, re.MULTILINE)
    print("Nanoseconds for each element, on one core, by that folder's `race.py`.\n")
    rows.append(["**Geometric mean**", *(None for _ in CONTENDERS), *means])
    print_table(["Kernel", *CONTENDERS, "Gain, exact", "Gain, fast"], rows)


if __name__ == "__main__":
    main()
