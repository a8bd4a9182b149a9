"""What the suffix of a source says about its language and form."""

from typing import Literal

Language = Literal["fortran", "c", "cpp"]
FIXED_FORM = (".f", ".for", ".ftn", ".fpp", ".f77")  # in any letter case
C_SUFFIXES: dict[str, Language] = {".c": "c", **dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C"), "cpp")}
