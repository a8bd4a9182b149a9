"""Hollerith constants, whose characters may look like comments, quotes or brackets.

`4HOK !` is masked as `4#'OK !'`: a string to whatever splits a statement, and still no expression to the parser.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from fortlane.compiler.frontend.read.text import STRING

_COUNT = re.compile(r"(\d[\d ]*)[hH]")
_FORMAT = re.compile(r"\s*\d+\s*format\s*\(", re.IGNORECASE)
_MASKED = re.compile(rf"(\d+)#'((?:[^']|'')*)'|{STRING.pattern}")


def masked(pieces: Sequence[str], cards: Sequence[str]) -> str | None:
    """Return the lines of a statement, joined and without comments, or None if they hold no Hollerith constant.

    `pieces` are the parts of the statement that come before those lines.
    """
    if not _COUNT.search("".join(cards)):
        return None
    before = "".join(pieces)
    rest, done, quote, found = "\n".join(cards), before, "", False
    while rest:
        count = None if quote else _COUNT.match(rest)
        if count and _may_follow(done):
            length = int(count[1].replace(" ", ""))
            constant = re.match(rf"(?:\n*.){{0,{length}}}", rest[count.end() :])
            assert constant
            text = constant[0].replace("\n", "").ljust(length).replace("'", "''")
            done += f" '{text}' " if _FORMAT.match(done) else f"{length}#'{text}'"
            rest, found = rest[count.end() + constant.end() :], True
        elif rest[0] == "!" and not quote:
            rest = rest.partition("\n")[2]
        else:
            if rest[0] in (quote or "'\""):
                quote = "" if quote else rest[0]
            done, rest = done + rest[0].strip("\n"), rest[1:]
    return done[len(before) :] if found else None


def _may_follow(code: str) -> bool:
    """Return whether a constant may follow this code: it does in `DATA A/2*4HABCD/`, but not in `REAL*4 H`."""
    last = code.rstrip()[-1:]
    if _FORMAT.match(code):
        return not last.isdigit()
    return last in tuple("(,=/.+-") or (last == "*" and code.partition("::")[0].count("/") % 2 == 1)


def unmasked(text: str) -> str:
    """Return a statement with its Hollerith constants as the compiler takes them."""
    return _MASKED.sub(lambda found: f"{found[1]}H" + found[2].replace("''", "'") if found[1] else found[0], text)
