"""What MkDocs does to a page before it renders it."""

import posixpath
import re
from itertools import groupby

from fortlane.compiler.ir.intrinsics import BIT_CAST, DOUBLES, INTRINSICS, OTHERS, SPECIFICS

CLASSES = {"simd": "Elemental", "scalar": "Elemental", "reduction": "Reduction", "array": "Array", "inquiry": "Inquiry"}


def _listed(names) -> str:
    return ", ".join(f"`{name}`" for name in names)


def intrinsics() -> str:
    """Return the compiler's table of intrinsics as Markdown."""
    lines = ["| Function | Arguments | Class | Specific names |", "|---|---|---|---|"]
    for intrinsic, group in groupby((name for name in INTRINSICS if name != BIT_CAST), INTRINSICS.get):
        names = list(group)
        specifics = [specific for specific, generic in (SPECIFICS | DOUBLES).items() if generic in names]
        cells = _listed(names), _listed(intrinsic.parameters), CLASSES[intrinsic.family], _listed(specifics)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", f"An op cannot compile these: {_listed(sorted(OTHERS))}."])


def on_page_markdown(markdown: str, page, **_) -> str:
    """Fill in the table of intrinsics, and turn links to the repository's other files into plain text."""

    def within_the_site(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page.file.src_uri), link[2]))
        return link[1] if target.startswith("..") else link[0]

    markdown = markdown.replace("<!-- intrinsics -->", intrinsics())
    return re.sub(r"\[([^][]+)\]\((\.\./[\w./-]+)\)", within_the_site, markdown)
