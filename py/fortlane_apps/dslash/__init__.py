"""The Wilson and domain-wall operators of lattice QCD, with their solvers."""

from fortlane_apps.dslash.action import Action
from fortlane_apps.dslash.dirac import Dirac, domain_wall, wilson
from fortlane_apps.dslash.gauge import free_field, plaquette, rough_field
from fortlane_apps.dslash.solvers import Solution, pion_correlator, point_source, solve

__all__ = [
    "Action",
    "Dirac",
    "Solution",
    "domain_wall",
    "free_field",
    "pion_correlator",
    "plaquette",
    "point_source",
    "rough_field",
    "solve",
    "wilson",
]
