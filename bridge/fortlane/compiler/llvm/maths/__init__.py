"""Routines that apply a function of the maths library to a block of lanes."""

from fortlane.compiler.llvm.maths.library import FUNCTIONS, library_symbol, symbol
from fortlane.compiler.llvm.maths.routines import maths_module

__all__ = ["FUNCTIONS", "library_symbol", "maths_module", "symbol"]
