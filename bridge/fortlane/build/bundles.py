"""Write a bundle: built libraries, their description and the compiler's run-time libraries, in one folder."""

from __future__ import annotations

import re
import shutil
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from fortlane.build.cache import Built, Variant, publish
from fortlane.build.flags import X86
from fortlane.build.processors import machine_for
from fortlane.build.toolchain import Toolchain, run
from fortlane.digests import file_digest, fortlane_digest, sealed_json
from fortlane.errors import BuildError
from fortlane.runtime.host.extension import BINDINGS
from fortlane.runtime.host.mounts import is_on_network
from fortlane.runtime.host.processor import processor
from fortlane.runtime.library.bundles import CUDA, INDEX, feature_name, image_name
from fortlane.runtime.library.failures import STOPS, lines_before

# In the order in which they must be loaded.
COMPILER_LIBRARIES = ("libquadmath.so.0", "libgfortran.so.5", "libgomp.so.1")
# The processor features that gfortran or LLVM emits instructions for, as `feature_name` spells them.
_INSTRUCTIONS = re.compile(
    r"s?sse\d*a?|avx\w*|apx\w*|egpr|ndd|ccmp|push2pop2|fma4?|f16c|bmi2?|tbm|lzcnt|popcnt|movbe|pclmul|gfni|xop"
    r"|asimd\w*|sve\w*|atomics|fcma|fphp"
)


def write_bundle(
    folder: Path, built: Mapping[str, Built], variant: Variant, toolchain: Toolchain, images: Mapping[str, Path]
) -> None:
    """Write a bundle into `folder`, and remove earlier products unless other machines may be running them.

    `built` has the library of each binding, which `toolchain` made as `variant`. `images` has the folder of the device
    code for each GPU architecture.
    """
    folder.mkdir(parents=True, exist_ok=True)
    libraries = [path for name in COMPILER_LIBRARIES if (path := toolchain.file(name)).is_absolute()]
    extensions = {binding: library.extension for binding, library in built.items()}
    for path in [*libraries, *extensions.values()]:
        publish(folder / path.name, path)
    for path in extensions.values():
        publish(
            (folder / path.name).with_suffix(STOPS),
            sealed_json({str(offset): place for offset, place in _stops(path).items()}),
        )
    digests = {name: _copy_image(image, folder / CUDA, name) for name, image in images.items()}
    needs = _needs(next(iter(built.values())).flags, variant.march, toolchain)
    index = {
        "runtime": fortlane_digest(),
        **asdict(variant),
        "python": sysconfig.get_config_var("SOABI"),
        "needs": [processor().architecture, *sorted(needs)],
        "libraries": {path.name: file_digest(path) for path in libraries},
        "extensions": {binding: path.name for binding, path in extensions.items()},
        "digests": {binding: file_digest(path) for binding, path in extensions.items()},
        "cuda": digests,
        "description": next(iter(built.values())).description,
    }
    publish(folder / INDEX, sealed_json(index))
    if is_on_network(folder):
        return
    for path in folder.iterdir():
        is_ours = re.fullmatch(rf"({'|'.join(BINDINGS)})-[0-9a-f]{{20}}", path.stem)
        if is_ours and path.stem not in (extension.stem for extension in extensions.values()):
            path.unlink()
    current = {image_name(*image) for image in digests.items()}
    for path in (folder / CUDA).glob("sm_*"):
        if re.fullmatch(r"sm_\d+-[0-9a-f]{20}", path.name) and path.name not in current:
            shutil.rmtree(path)


def _needs(flags: Mapping[str, Sequence[str]], march: str, toolchain: Toolchain) -> set[str]:
    """Return what a processor must have to run the lanes for `march`, and the code built with `flags`."""

    def instructions(names: Iterable[str]) -> set[str]:
        return set(filter(_INSTRUCTIONS.fullmatch, map(feature_name, names)))

    listed = instructions(processor().features)
    if not X86:
        return listed
    groups = [instructions(toolchain.macros(*words)) for words in flags.values()]
    if not all(groups):
        raise BuildError("the compiler cannot say which instructions the flags need.", remedy="Check FFLAGS.")
    # Linux does not list the newest features, so only the model's name can vouch for those.
    used = set.union(*groups, instructions(machine_for(march).enabled))  # LLVM may know features that gfortran does not
    unlisted = instructions([*toolchain.macros("-march=native"), *machine_for("native").enabled]) - listed
    return used - unlisted | {processor().model} if used & unlisted else used


def _copy_image(image: Path, parent: Path, architecture: str) -> dict[str, str]:
    """Copy the device code `image` into a folder under `parent`, and return the digest of each file."""
    files = sorted(image.glob("device.*"))
    digests = {path.name: str(file_digest(path)) for path in files}
    folder = parent / image_name(architecture, digests)
    folder.mkdir(parents=True, exist_ok=True)
    for path in files:
        publish(folder / path.name, path)
    return digests


def _stops(extension: Path) -> dict[int, tuple[str, int]]:
    """Return the source line of each call that can fail, by the offset that it would return to."""
    if not (shutil.which("objdump") and shutil.which("addr2line")):
        return {}
    listing = run("objdump", "--disassemble", "--insn-width=16", extension).stdout
    calls = re.findall(r"^ *(\w+):\t([\w ]+)\t.*<__wrap__gfortran_(?!st_)\w+>$", listing, re.MULTILINE)
    return lines_before(extension, [int(start, 16) + len(bytes.fromhex(code)) for start, code in calls])
