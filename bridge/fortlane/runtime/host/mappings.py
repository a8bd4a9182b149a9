"""The memory that this process has mapped."""

from __future__ import annotations


def mappings() -> list[tuple[range, str, str]]:
    """Return the addresses, the permissions and the file of each mapping of this process."""
    with open("/proc/self/maps", errors="replace") as maps:
        rows = [[*line.split(None, 5), ""] for line in maps]
    return [(range(*(int(end, 16) for end in row[0].split("-"))), row[1], row[5].strip()) for row in rows]


def readable_memory() -> list[range]:
    """Return the longest stretches of addresses that this process may read, in order, without the kernel's pages."""
    found: list[range] = []
    for span in (span for span, mode, path in mappings() if "r" in mode and not path.startswith("[v")):
        start = found.pop().start if found and found[-1].stop == span.start else span.start
        found.append(range(start, span.stop))
    return found
