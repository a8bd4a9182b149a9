"""Where the headers, manifests and Fortran sources that ship with fortlane are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = not (PACKAGE / "share").is_dir()
# A wheel carries them inside the package; a checkout has them at its top. They are siblings in both.
_ROOT = PACKAGE.parents[1] if IS_CHECKOUT else PACKAGE / "share"

INCLUDE: Path = _ROOT / "include"
FORTRAN: Path = _ROOT / "fortran"
VERSION: str = (PACKAGE / "VERSION").read_text("ascii").strip()  # meson.build gives the same to the wheel
