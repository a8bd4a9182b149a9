"""The code blocks of the manual, and a script that runs those of one page in the working folder.

What stands just before a block says what it is:

- ``[...](path):`` quotes that file, which other tests run.
- ```name`:`` is the whole of a file, which later blocks use.
- ``<!-- tested: path -->`` names the test that runs it, and ``<!-- not run: reason -->`` says why none does.

Any other block is run. In Python, the comment after a `print` is what it prints. In a console, so are the lines
with no prompt. A demo takes too long, so only its options are parsed here; tests/apps runs each.
"""

import contextlib
import importlib
import io
import re
import runpy
import shlex
import subprocess
import textwrap
from pathlib import Path
from typing import NamedTuple
from unittest import mock

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
SITE = {page.relative_to(DOCS).as_posix().removesuffix(".md"): page for page in sorted(DOCS.rglob("*.md"))}
INTERNALS = {name: page for name, page in SITE.items() if name.startswith("internals/")}
# The pages for users. "README" is the repository's, and "contents" the site's first page.
PAGES = {name: page for name, page in SITE.items() if name not in INTERNALS}
PAGES |= {"README": ROOT / "README.md", "contents": SITE["README"]}
MARKS = {
    "quote": r"\]\(([\w./]+)\):\n\n\Z",
    "file": r"`([\w.]+)`:\n\n\Z",
    "tested": r"<!-- tested: (\S+) -->\n\Z",
    "not run": r"<!-- not run: (.+) -->\n\Z",
}


class Block(NamedTuple):
    language: str
    text: str
    line: int
    mark: str
    subject: str


def blocks(page):
    text = page.read_text()
    for found in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        before = text[: found.start()]
        marks = ((mark, match[1]) for mark, pattern in MARKS.items() if (match := re.search(pattern, before)))
        yield Block(found[1], found[2], before.count("\n") + 1, *next(marks, ("run", "")))


def quotes(whole, part):
    """Whether `part` stands in `whole`, at any indentation."""
    return any(textwrap.indent(part, " " * depth) in whole for depth in range(12))


def _python(page, block, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile("\n" * block.line + block.text, page, "exec"), names)
    return re.findall(r"^ *print\(.*\) +# (.+)$", block.text, re.MULTILINE), printed.getvalue()


def _shell(block):
    lines, printed = block.text.splitlines(), ""
    is_console = block.language == "console"
    for command in (line.removeprefix("$ ") for line in lines if line.startswith("$ ") or not is_console):
        if "fortlane demo" in command:
            name, *options = shlex.split(command.partition("fortlane demo")[2], comments=True)
            demo = importlib.import_module(f"fortlane_apps.{name}.demo")
            with mock.patch.object(demo, "run_demo", lambda parser, argv, _: parser.parse_args(argv)):
                demo.main(options)
        else:
            printed += subprocess.run(command, shell=True, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [line for line in lines if is_console and not line.startswith("$ ")], printed


def run(page):
    names = {}
    for block in blocks(page):
        if block.mark == "file":
            Path(block.subject).write_text(block.text)
        elif block.mark == "run":
            if block.language == "python" and not names and Path("start.py").exists():
                names = runpy.run_path("start.py")
            promised, printed = _python(page, block, names) if block.language == "python" else _shell(block)
            missing = set(promised).difference(printed.splitlines())
            assert not missing, f"{page.name}:{block.line} promises {missing}, and prints:\n{printed}"
