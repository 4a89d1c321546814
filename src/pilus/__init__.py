"""Pilus: one compiled evolutionary engine in which genes also move sideways.

Names are imported on first use, which keeps `pilus --help` quick.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from pilus.lazy import imported
from pilus.version import __version__

_HOMES = {
    "api.optimize": "minimize maximize optimize",
    "api.asktell": "Optimizer",
    "api.features": "FeatureSelector",
    "api.result": "Result",
    "api.run": "Status",
    "errors": "InputError FitnessError CheckpointError",
    "problems.problem": "Problem Equality",
    "spaces.vectors": "Bits Integer Real",
    "spaces.choice": "Choice",
    "spaces.permutation": "Permutation",
    "spaces.custom": "CustomSpace",
    "algorithms.default": "Auto",
    "algorithms.adaptive": "CMAES DE GOMEA Annealing",
    "algorithms.nsga2": "NSGA2",
    "algorithms.genetic": "GA PETRI RIGA VEGA InfectionGA",
    "operators.selection": "Tournament Roulette Rank",
    "operators.crossover": "OnePoint TwoPoint Uniform SBX Order",
    "operators.mutation": "BitFlip Redraw Gaussian Polynomial Swap Inversion",
    "operators.regrowth": "Regrow",
    "operators.custom": "Mutation Crossover",
    "operators.conjugation": "Conjugation",
    "operators.transduction": "Transduction",
    "operators.infection": "Infection RunInfection",
}
_NAMES = {name: home for home, names in _HOMES.items() for name in names.split()}
_PACKAGES = "problems", "studies", "motif", "gp", "phylo", "align", "tsp"

__all__ = ["__version__", *_NAMES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"pilus.{name}")
    return imported(__name__, _NAMES, name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
