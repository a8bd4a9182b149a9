"""Run the benchmarks, and write what each prints between its markers in docs/ and the README."""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import ROOT, options
from machine import processor_name

HERE = ROOT / "benchmarks"
APPLICATIONS = ("xgc", "euterpe", "mhd", "fem", "dslash")
SCRIPTS = (
    "threads",
    "sizes",
    "matrix",
    "scaling",
    "calls",
    "waits",
    "migration",
    "containers",
    "large",
    "exits",
    "maps",
    *APPLICATIONS,
)
# A section's name, and its command. {docs} is the folder of the pages.
SECTIONS = {
    "machine": "machine.py",
    "yardstick": "yardstick.py",
    "codes": "codes.py",
    "functions": "functions.py",
    "kernels": "kernels.py --chart {docs}/benchmarks/performance.svg",
    "sorted": "kernels.py --sorted --peers= --rounds 3",
    **{name: f"{name}.py" for name in SCRIPTS},
    "headline": "headline.py {docs}/benchmarks/performance.md",
}
UNTIMED = ("machine", "headline")


def publish(docs: Path, section: str, text: str) -> None:
    """A section whose markers are on no page goes to the end of performance.md."""
    start, end = f"<!-- bench:{section} -->", f"<!-- /bench:{section} -->"
    block, place = f"{start}\n{text.strip()}\n{end}", re.compile(f"{start}.*?{end}", re.DOTALL)
    pages = [page for page in (*docs.parent.glob("README.md"), *docs.rglob("*.md")) if place.search(page.read_text())]
    for page in pages:
        page.write_text(place.sub(lambda _: block, page.read_text()))
    if not pages:
        with (docs / "benchmarks/performance.md").open("a") as page_end:
            page_end.write(f"\n## {section}\n\n{block}\n")


def run(command: list[str]) -> str | None:
    """What it prints, which is also shown as it comes; or None if it fails."""
    with subprocess.Popen([sys.executable, *command], cwd=HERE, stdout=subprocess.PIPE, text=True) as process:
        lines = []
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    return None if process.returncode else "".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(epilog="With --quick or --cpu, a copy of the pages in build/docs is written.")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; all by default")
    chosen = options(__doc__, parser)
    if unknown := [name for name in chosen.sections if name not in SECTIONS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(SECTIONS)}")
    docs = ROOT / "docs"
    if chosen.quick or chosen.cpu:
        docs = shutil.copytree(docs, ROOT / "build" / "docs", dirs_exist_ok=True)
        shutil.copy(ROOT / "README.md", docs.parent)
    switches = [f"--{name}" for name in ("quick", "build", "cpu") if getattr(chosen, name)]
    failed, began = [], time.monotonic()
    for section in dict.fromkeys([*(chosen.sections or SECTIONS), "headline"]):
        print(f"\n## {section}\n", flush=True)
        started = time.monotonic()
        text = run([*(word.format(docs=docs) for word in SECTIONS[section].split()), *switches])
        print(f"({time.monotonic() - started:.0f} s)")
        if text is None:
            failed.append(section)
        elif not chosen.build:
            publish(docs, section, text if section in UNTIMED else f"{text.strip()}\n\nMeasured on {processor_name()}.")
    print(f"{'Built' if chosen.build else f'Wrote into {docs}'} in {time.monotonic() - began:.0f} s.")
    if failed:
        print(f"These failed, and their tables stay as they were: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    raise SystemExit(main())
