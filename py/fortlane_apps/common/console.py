"""What every demo has: its options, its progress, a table against the reference, and an exit status."""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

import fortlane
from fortlane_apps.common.errors import InputError
from fortlane_apps.common.kernels import Verifying, load_application
from fortlane_apps.common.ranks import world


@dataclass(frozen=True)
class Check:
    """One row of the table: what is compared, the value found, what the reference allows, and the verdict."""

    name: str
    found: str
    reference: str
    ok: bool

    @classmethod
    def near(cls, name: str, found: float, reference: float, within: float, style: str = ".4g") -> "Check":
        """`within` is absolute, and `style` formats both numbers."""
        allowed = f"{reference:{style}} +- {within:.2g}"
        return cls(name, f"{found:{style}}", allowed, bool(abs(found - reference) <= within))

    @classmethod
    def under(cls, name: str, found: float, limit: float, style: str = ".2g") -> "Check":
        return cls(name, f"{found:{style}}", f"under {limit:g}", bool(found < limit))

    @classmethod
    def over(cls, name: str, found: float, limit: float, style: str = ".3g") -> "Check":
        return cls(name, f"{found:{style}}", f"over {limit:g}", bool(found > limit))

    @classmethod
    def verified(cls, name: str, reports: Sequence[fortlane.Report]) -> "Check":
        ok = all(reports)
        found = "same bits" if all(report.same_bits for report in reports) else "within rounding" if ok else "differs"
        return cls(name, found, "the original", ok)

    @classmethod
    def all_verified(cls, ops: Verifying) -> "Check":
        calls = [report for each in ops.reports.values() for report in each]
        return cls.verified(f"All {len(ops.reports)} ops, in {len(calls)} calls", calls)


class Demo:
    """`options` are the command line's. Under `mpiexec`, `comm` is the world, and only the root's console prints."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name, self.options, self.comm = name, options, world()
        self.is_root = self.comm is None or self.comm.rank == 0
        self.console = _console(quiet=not self.is_root)

    def load_kernels(self) -> fortlane.Kernels:
        """As the options say, with a line about them."""
        backend, binding, threads = self.options.backend, self.options.binding, self.options.threads
        if threads is None and self.comm is not None and self.comm.size > 1:
            threads = 1
        start = time.perf_counter()
        with self.console.status("Building the kernels (later runs take them from the cache)"):
            try:
                kernels = load_application(self.name, backend=backend, binding=binding, threads=threads)
            except ValueError as error:
                raise InputError("the options", None, str(error), f"See fortlane demo {self.name} --help.") from None
        team = f"{threads} thread(s)" if threads else "all cores"
        self.console.print(f"Kernels:     back end {backend}, {team}, loaded in {time.perf_counter() - start:.1f} s")
        return kernels

    def progress(self) -> Progress:
        return Progress(console=self.console)

    def report(self, checks: Sequence[Check]) -> int:
        """Print the table, and give the exit status: 0 if every check holds, and 1 if not."""
        rows = table("Check", "Found", "Reference", "")
        for check in checks:
            rows.add_row(check.name, check.found, check.reference, "ok" if check.ok else "FAILS")
        self.console.print(rows)
        failed = [check.name for check in checks if not check.ok]
        if failed:
            self.console.print(f"Not as the reference has it: {'; '.join(failed)}.", style="bold red")
        return 1 if failed else 0


def demo_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    """With the options that all demos have."""
    parser = argparse.ArgumentParser(prog=f"fortlane demo {name}", description=description)
    parser.set_defaults(application=name)
    add = parser.add_argument_group("options of every demo").add_argument
    add("--backend", choices=("auto", "original", "threads", "lanes", "cuda"), default="auto", help="of the ops")
    add("--binding", choices=("cffi", "f2py"), default="cffi", help="how Python calls Fortran")
    add("--threads", type=count, metavar="N", help="for the ops (default: all cores, or one for each MPI rank)")
    add("--picture", type=Path, default=Path(f"{name}.png"), metavar="FILE", help="the output (default: %(default)s)")
    return parser


def run_demo(parser: argparse.ArgumentParser, argv: Sequence[str], body: Callable[[Demo], int]) -> int:
    """Gives the body's exit status, or 2 after an `InputError`, which every rank must raise alike."""
    options = parser.parse_args(argv)
    demo = Demo(options.application, options)
    try:
        _check_picture_path(options.picture)
        return body(demo)
    except InputError as error:
        _console(stderr=True, quiet=not demo.is_root).print(f"error: {error}")
        return 2
    except BaseException:
        if demo.comm is not None:
            from mpi4py.run import set_abort_status

            set_abort_status(1)  # or the other ranks would wait for this one for ever
        raise


def table(first: str, *others: str) -> Table:
    """An empty table with these headings. All columns but the first are set to the right."""
    rows = Table(first, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in others:
        rows.add_column(heading, justify="right")
    return rows


def count(text: str) -> int:
    """The type of an option that counts something."""
    if not text.replace("_", "").isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {2**31 - 1:,}")
    return int(text)


def _console(stderr: bool = False, quiet: bool = False) -> Console:
    return Console(stderr=stderr, quiet=quiet, highlight=False, markup=False, emoji=False, soft_wrap=True)


def _check_picture_path(path: Path) -> None:
    """Fail before the run, and not after it."""
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(
            path, None, "this is not a kind of picture that can be saved.", "End it in .png, .pdf or .svg."
        )
    if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(path, None, "cannot be written.", "Give --picture a file in a folder that you can write to.")
