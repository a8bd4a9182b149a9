"""The README's figures, from the tables of the page that is named. Nothing is timed here."""

from __future__ import annotations

import argparse
from pathlib import Path

from harness import options


def table(page: str, heading: str, number: int = 0) -> dict[str, dict[str, str]]:
    """Return a table from under a heading, by the first cell of a row and then by the title of a column."""
    tables = [part for part in page.partition(f"# {heading}\n")[2].split("\n\n") if part.startswith("|")]
    titles, _, *rows = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in tables[number].splitlines())
    return {row[0]: dict(zip(titles, row, strict=True)) for row in rows}


def span(figures: list[str]) -> str:
    values = [float(value) for value in figures if value]
    return f"{min(values):.1f} to {max(values):.1f}"


def headline(page: str) -> str:
    unseen, production = (table(page, "Kernels that fortlane had not seen", number) for number in (0, 2))
    mean = unseen["Geometric mean"]
    extremes = [row[title] for row in unseen.values() for title in ("Least, exact", "Most, exact")]
    gains = [row["Gain"] for row in production.values()]
    *_, suite = table(page, "On one core").values()
    push = table(page, "The yardstick")["fortlane LOOP_OP"]["Speed over the best peer's"]
    return f"""\
| Loops | Speed over gfortran's best flags |
|---|---|
| {mean["Loops"]} loops that fortlane had not seen, on their first timing | \
{float(mean["Gain, exact"]):.1f} as a geometric mean, from {span(extremes)} |
| The main loops of {len(gains)} production codes | {span(gains)}; {sum(float(gain) < 1 for gain in gains)} are slower |
| The particle kernels that fortlane was tuned on | {float(suite["Gain, exact"]):.1f} as a geometric mean |
| An XGC-style electron push | {float(push):.1f} over its port to C++ with fast maths |"""


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("page", type=Path)
    print(headline(options(__doc__, parser).page.read_text()))
