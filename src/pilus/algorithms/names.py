"""Algorithms by the names that the command line and study files use."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pilus.algorithms.adaptive import CMAES, DE, GOMEA, Annealing
from pilus.algorithms.default import Auto
from pilus.algorithms.genetic import GA, PETRI, RIGA, VEGA, InfectionGA
from pilus.algorithms.nsga2 import NSGA2
from pilus.algorithms.protocol import Algorithm
from pilus.errors import InputError, check_option

ALGORITHMS: dict[str, Callable[..., Algorithm]] = {
    "auto": Auto,
    "cmaes": CMAES,
    "de": DE,
    "gomea": GOMEA,
    "annealing": Annealing,
    "nsga2": NSGA2,
    "ga": GA,
    "petri": PETRI,
    "riga": RIGA,
    "vega": VEGA,
    "infection-ga": InfectionGA,
}


def make_algorithm(name: str, settings: Mapping[str, Any]) -> Algorithm:
    """An algorithm by its name, with keyword settings."""
    check_option("the algorithm", name.lower(), ALGORITHMS)
    make = ALGORITHMS[name.lower()]
    known = inspect.signature(make).parameters
    for key in settings.keys() - known.keys():
        others = ", ".join(known) or "none"
        raise InputError(f"the algorithm {name} has no setting {key}; it has {others}")
    return make(**settings)
