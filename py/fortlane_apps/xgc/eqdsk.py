"""Reading G-EQDSK equilibrium files."""

import io
import os
import re
import threading
import warnings
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from freeqdsk import geqdsk
from scipy.constants import mu_0

from fortlane_apps.common import InputError, read_text
from fortlane_apps.xgc.equilibrium import Equilibrium

FORMAT = "Give a G-EQDSK file, as EFIT writes it: a title that ends in three integers, then five numbers to a line."
NUMBER = re.compile(r"(?:[-+]|(?<!\S))\d*\.\d+[ed][-+]?\d+|(?<!\S)[-+]?\d+\.\d*(?!\S)", re.IGNORECASE)
HEADER = "Correct the header, or export the equilibrium again."
COUNTS = re.compile(r"\s*(\d{1,5})\s+(\d{1,5})\s*")  # of the points on the boundary and on the wall
SLACK = 1.5  # the factor by which a coarse grid may miss the current or the safety factor
# freeqdsk switches a global setting of fortranformat while it reads, and warning filters are global too.
READING = threading.Lock()


def read_eqdsk(file: str | os.PathLike[str]) -> Equilibrium:
    """Read an equilibrium, with psi in Wb/rad and signed so that the current flows the way the file says."""
    path = Path(file)
    data = _parse(path)
    _check(path, data)
    sign = -1.0 if data.cpasma * (data.sibdry - data.simagx) < 0 else 1.0
    equilibrium = Equilibrium(
        name=path.name,
        r=data.r_grid[:, 0],
        z=data.z_grid[0],
        psi=sign * data.psi,
        f=data.fpol,
        psi_axis=sign * data.simagx,
        psi_edge=sign * data.sibdry,
        axis=np.array([data.rmagx, data.zmagx]),
        wall=np.column_stack([data.rlim, data.zlim]) if data.nlim > 2 else None,
    )
    if not equilibrium.covers(equilibrium.axis):
        raise InputError(path, 4, f"the magnetic axis ({data.rmagx:g}, {data.zmagx:g}) is outside the grid.", HEADER)
    if abs(equilibrium.normalised_flux(equilibrium.axis)) > 0.05:
        raise InputError(path, 4, f"the flux on the axis, {data.simagx:g}, is not what the grid holds there.", HEADER)
    if not _is_in_webers(path, data, equilibrium):
        return equilibrium
    turn = 2 * np.pi
    psi, axis, edge = equilibrium.psi, equilibrium.psi_axis, equilibrium.psi_edge
    return replace(equilibrium, psi=psi / turn, psi_axis=axis / turn, psi_edge=edge / turn)


def _is_in_webers(path: Path, data: geqdsk.GEQDSKFile, equilibrium: Equilibrium) -> bool:
    """Tell whether psi is the whole flux, and not that per radian. The file does not say, but two of its values do.

    A value that fits neither unit is a placeholder. With only those, psi is per radian, as the format defines it.
    """
    (edge_lengths, edge_field, _), (lengths, field, r) = (equilibrium.poloidal_field(rho) for rho in (0.99, 0.5**0.5))
    f, q = (np.interp(0.5, np.linspace(0, 1, data.nx), profile) for profile in (data.fpol, data.qpsi))
    with np.errstate(all="ignore"):
        by_current = edge_lengths @ edge_field / mu_0 / np.float64(data.cpasma)
        by_q = q / (f / (2 * np.pi) * (lengths / (r**2 * field)).sum())
    units = {unit for unit in (1, 2 * np.pi) for ratio in (by_current, by_q) if 1 / SLACK < abs(ratio) / unit < SLACK}
    if len(units) > 1:
        cause = f"the current, {data.cpasma:g} A, and the safety factor disagree on whether psi is in Wb or in Wb/rad."
        raise InputError(path, 4, cause, "Correct the current or the table of q, or export the equilibrium again.")
    return 2 * np.pi in units


def _parse(path: Path) -> geqdsk.GEQDSKFile:
    title, *lines = read_text(path, FORMAT).split("\n")
    lines = [_in_columns(line.rstrip()) for line in lines]
    text = "\n".join([_plain_title(title, lines), *lines])
    stream = io.StringIO(text)
    try:
        with READING, warnings.catch_warnings():
            # Some codes swap the first copy of these values. freeqdsk takes the second, which is checked later.
            warnings.filterwarnings("ignore", "The value of .* should be duplicated")
            warnings.filterwarnings("error", "Additional elements were detected")
            return geqdsk.read(stream)
    except EOFError:
        cause = "the file ends before its tables do." if text else "the file is empty."
        remedy = "Copy the whole file again, and check the grid size at the end of its first line."
    except UserWarning:
        cause = "this line holds more numbers than its table has room for."
        remedy = "Check the grid size at the end of the first line, and that no line is missing."
    except (ValueError, TypeError, IndexError):
        line = text[: stream.tell()].rstrip("\n").rpartition("\n")[2]
        cause, remedy = f"cannot read {line[:80]!r}.", FORMAT
    raise InputError(path, text.count("\n", 0, max(stream.tell() - 1, 0)) + 1, cause, remedy)


def _plain_title(title: str, lines: list[str]) -> str:
    """Return a title that ends in the grid size that fits the tables. Codes write more after it, or less before it."""
    end = next((number for number, line in enumerate(lines) if COUNTS.fullmatch(line)), 0)
    numbers = sum(-(-len(line) // 16) for line in lines[:end])
    columns = title[52:56].strip(), title[56:60].strip()  # where four digits leave no blank between the two
    for nx, ny in [*reversed(list(pairwise(title.split()))), columns]:
        if re.fullmatch(r"\d{1,9} \d{1,9}", f"{nx} {ny}") and numbers == 20 + int(nx) * (5 + int(ny)):
            return f"title 0 {nx} {ny}"
    return title


def _in_columns(line: str) -> str:
    """The format gives each number a fixed width, but many codes only put blanks between them."""
    if counts := COUNTS.fullmatch(line):
        return f"{counts[1]:>5}{counts[2]:>5}"
    numbers = list(NUMBER.finditer(line))
    if NUMBER.sub("", line).strip() or all(each.end() == 16 * n for n, each in enumerate(numbers, 1)):
        return line
    values = [float(each[0].lower().replace("d", "e")) for each in numbers]
    return "".join(f"{value:16.{9 if 1e-99 < abs(value) < 1e99 else 8}E}" for value in values)


def _check(path: Path, data: geqdsk.GEQDSKFile) -> None:
    if min(data.nx, data.ny) < 4:
        raise InputError(path, 1, f"a grid of {data.nx} x {data.ny} is too small for cubic splines.", HEADER)
    if not (0 < data.rdim < np.inf and 0 < data.zdim < np.inf and 0 <= data.rleft < np.inf and np.isfinite(data.zmid)):
        raise InputError(path, 2, "the grid needs a positive width and height, and no negative R.", HEADER)
    if not 0 < abs(data.sibdry - data.simagx) < np.inf:
        raise InputError(path, 5, "the flux on the axis and on the boundary must be two different numbers.", HEADER)

    # Five header lines come first, then fpol and three more profiles, then psi.
    first_psi_line = 6 + 4 * -(-data.nx // 5)
    bad_f = ~np.isfinite(data.fpol) | ~(data.fpol * data.fpol[0] > 0)
    bad_psi = ~np.isfinite(data.psi.ravel(order="F"))
    for bad, first_line, cause in (
        (bad_f, 6, "fpol must be finite and of one sign, since field lines are followed in phi."),
        (bad_psi, first_psi_line, "psi is not finite."),
    ):
        if bad.any():
            raise InputError(path, first_line + int(bad.argmax()) // 5, cause, "Export the equilibrium again.")
