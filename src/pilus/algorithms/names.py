"""Algorithms by the names that the command line and study files use."""

from __future__ import annotations

import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from pilus import algorithms
from pilus.algorithms.protocol import Algorithm
from pilus.engine.storage.describe import TAGS
from pilus.errors import InputError, check_option


def _named() -> dict[str, Callable[..., Algorithm]]:
    """Every algorithm of this package that has a tag, by that tag as a command writes it."""
    for module in pkgutil.iter_modules(algorithms.__path__):
        import_module(f"{algorithms.__name__}.{module.name}")
    return {
        re.sub("(?<=[a-z])(?=[A-Z])", "-", tag.name).lower(): kind
        for kind, tag in sorted(TAGS.items(), key=lambda item: item[1])
        if kind.__module__.startswith(algorithms.__name__)
    }


ALGORITHMS = _named()


def make_algorithm(name: str, settings: Mapping[str, Any]) -> Algorithm:
    """An algorithm by its name, with keyword settings."""
    check_option("the algorithm", name.lower(), ALGORITHMS)
    make = ALGORITHMS[name.lower()]
    known = inspect.signature(make).parameters
    for key in settings.keys() - known.keys():
        others = ", ".join(known) or "none"
        raise InputError(f"the algorithm {name} has no setting {key}; it has {others}")
    return make(**settings)
