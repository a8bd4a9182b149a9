"""Write a bundle: built libraries, their description and the compiler's run-time libraries, in one folder."""

from __future__ import annotations

import json
import re
import shutil
import sysconfig
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from fortlane.build.cache import Built, Variant, publish
from fortlane.build.toolchain import Toolchain, run
from fortlane.runtime.binding import BINDINGS
from fortlane.runtime.bundles import CUDA, INDEX, file_digest, image_name, runtime_digest
from fortlane.runtime.failures import STOPS, lines_before
from fortlane.runtime.machine import processor

# In the order in which they must be loaded.
COMPILER_LIBRARIES = ("libquadmath.so.0", "libgfortran.so.5", "libgomp.so.1")
# The processor features that a compiler emits instructions for, as /proc/cpuinfo spells them.
_INSTRUCTIONS = re.compile(
    r"s?sse[\w]*|avx\w*|fma4?|f16c|bmi\d|abm|popcnt|movbe|gfni|xop|asimd\w*|sve\w*|atomics|fcma|fphp"
)


def write_bundle(
    folder: Path, built: Mapping[str, Built], variant: Variant, toolchain: Toolchain, images: Mapping[str, Path]
) -> None:
    """`images` holds the folder of the device code for each GPU architecture."""
    folder.mkdir(parents=True, exist_ok=True)
    libraries = [path for name in COMPILER_LIBRARIES if (path := toolchain.file(name)).is_absolute()]
    extensions = {binding: each.extension for binding, each in built.items()}
    for path in [*libraries, *extensions.values()]:
        publish(folder / path.name, path)
    for path in extensions.values():
        publish((folder / path.name).with_suffix(STOPS), json.dumps(_stops(path)))
    digests = {name: _copy_image(image, folder / CUDA, name) for name, image in images.items()}
    index = {
        "runtime": runtime_digest(),
        **asdict(variant),
        "python": sysconfig.get_config_var("SOABI"),
        "needs": [processor().architecture, *filter(_INSTRUCTIONS.fullmatch, processor().features)],
        "libraries": [path.name for path in libraries],
        "extensions": {binding: path.name for binding, path in extensions.items()},
        "sizes": {binding: path.stat().st_size for binding, path in extensions.items()},
        "cuda": digests,
        "description": next(iter(built.values())).description,
    }
    publish(folder / INDEX, json.dumps(index, indent=1))
    for path in folder.iterdir():
        is_ours = re.fullmatch(rf"({'|'.join(BINDINGS)})-[0-9a-f]{{20}}", path.stem)
        if is_ours and path.stem not in (each.stem for each in extensions.values()):
            path.unlink()
    current = {image_name(*each) for each in digests.items()}
    for path in (folder / CUDA).glob("sm_*"):
        if re.fullmatch(r"sm_\d+-[0-9a-f]{20}", path.name) and path.name not in current:
            shutil.rmtree(path)


def _copy_image(image: Path, parent: Path, architecture: str) -> dict[str, str]:
    """The digest of each file."""
    files = sorted(image.glob("device.*"))
    digests = {path.name: file_digest(path) for path in files}
    folder = parent / image_name(architecture, digests)
    folder.mkdir(parents=True, exist_ok=True)
    for path in files:
        publish(folder / path.name, path)
    return digests


def _stops(extension: Path) -> dict[int, tuple[str, int]]:
    """The line of each call that can fail, by the offset that it would return to."""
    listing = run("objdump", "--disassemble", "--insn-width=16", extension).stdout
    calls = re.findall(r"^ *(\w+):\t([\w ]+)\t.*<__wrap__gfortran_(?!st_)\w+>$", listing, re.MULTILINE)
    return lines_before(extension, [int(start, 16) + len(bytes.fromhex(code)) for start, code in calls])
