"""Checkpoints: a folder with the markers of each species in HDF5, and an index that names them and holds the fields.

The index is replaced last and in one move, so a run that dies while it saves leaves the checkpoint before it whole.
"""

import os
import uuid
from dataclasses import astuple
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from fortlane_apps.common import InputError
from fortlane_apps.xgc.markers import Markers
from fortlane_apps.xgc.simulation import Model, State

INDEX, SPECIES, TAG_DIGITS = "fields.npz", ("ions", "electrons"), 12
WRITTEN = "Give a folder that --checkpoint or save_checkpoint wrote."


def _made(folder: str | os.PathLike[str]) -> Path:
    path, remedy = Path(folder), "Give a folder for the checkpoint that you can write to."
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(path, None, f"cannot be made a folder: {error.strerror}.", remedy) from None
    if not os.access(path, os.W_OK):
        raise InputError(path, None, "cannot be written.", remedy)
    return path


def save_checkpoint(folder: str | os.PathLike[str], model: Model, state: State, comm: Any = None) -> None:
    """Replaces the checkpoint that the folder held. Every rank calls it."""
    path, tag = _made(folder), uuid.uuid4().hex[:TAG_DIGITS]
    tag = tag if comm is None else comm.bcast(tag)
    files = [f"{name}-{tag}.h5" for name in SPECIES[: len(state.species)]]
    for name, markers in zip(files, state.species, strict=True):
        model.tokamak.kernels.electron.from_numpy(markers).save(path / name, comm)
    if comm is None or comm.rank == 0:
        with (path / f"{INDEX}.part").open("wb") as file:
            np.savez(
                file, files=files, steps=state.steps, potential=state.potential, dn_h=state.dn_h, **_settings(model)
            )
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(path / INDEX)
        for name in SPECIES:
            for old in path.glob(f"{name}-{'[0-9a-f]' * TAG_DIGITS}.h5"):
                if old.name not in files:
                    old.unlink()
    if comm is not None:
        comm.barrier()


def load_checkpoint(folder: str | os.PathLike[str], model: Model, comm: Any = None) -> State:
    """With as many ranks as saved it, each gets its own markers back, in their order."""
    path, settings = Path(folder), _settings(model)
    try:
        with (path / INDEX).open("rb") as file, np.load(file) as archive:
            saved = {name: archive[name] for name in ("files", "steps", "potential", "dn_h", *settings)}
    except OSError as error:
        raise InputError(path / INDEX, None, f"cannot be read: {error.strerror}.", WRITTEN) from None
    except (ValueError, KeyError, EOFError, BadZipFile):
        raise InputError(path / INDEX, None, "is damaged, or is not an xgc checkpoint.", WRITTEN) from None
    for name, value in settings.items():
        if not _agree(saved[name], value):
            values = f" ({saved[name]} there, {value} here)" if np.ndim(value) == 0 else ""
            cause = f"the checkpoint is from a run that differs in its {name}{values}."
            raise InputError(path, None, cause, "Restart with the input files and options of that run.")
    ions, *electrons = (_load_markers(path / name, model, comm) for name in saved["files"])
    return State(int(saved["steps"]), ions, electrons[0] if electrons else None, saved["potential"], saved["dn_h"])


def _load_markers(path: Path, model: Model, comm: Any) -> Markers:
    try:
        return np.array(model.tokamak.kernels.electron.load(path, comm))
    except (OSError, ValueError) as error:
        raise InputError(path, None, f"cannot be read: {error}", WRITTEN) from None


def _settings(model: Model) -> dict[str, Any]:
    """What a state has no meaning without."""
    tokamak, equilibrium = model.tokamak, model.tokamak.equilibrium
    return {
        "equilibrium": np.concatenate([equilibrium.psi.ravel(), equilibrium.f, equilibrium.grid_box.ravel()]),
        "mesh": tokamak.mesh.nodes,
        "triangles": tokamak.mesh.triangles,
        "planes": tokamak.planes,
        "mirror": tokamak.mirror,
        "species": ", ".join(f"{value:.9g}" for value in np.hstack([*astuple(model.ions), *astuple(model.electrons)])),
        "harmonic": str(model.harmonic),
    }


def _agree(saved: Any, value: Any) -> bool:
    """To rounding, since another machine may compute the built-in tables otherwise."""
    if isinstance(value, str):
        return str(saved) == value
    return saved.shape == np.shape(value) and np.allclose(saved, value, rtol=0, atol=1e-9)
