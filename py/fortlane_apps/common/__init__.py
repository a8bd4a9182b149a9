"""What the applications share. Only their demos import `console`, which brings in Matplotlib."""

from fortlane_apps.common.errors import InputError, read_text
from fortlane_apps.common.kernels import Verifying, load_application
from fortlane_apps.common.ranks import global_sum, world
from fortlane_apps.common.solvers import ConvergenceError, checked_norm, conjugate_gradients, inner_product

__all__ = [
    "ConvergenceError",
    "InputError",
    "Verifying",
    "checked_norm",
    "conjugate_gradients",
    "global_sum",
    "inner_product",
    "load_application",
    "read_text",
    "world",
]
