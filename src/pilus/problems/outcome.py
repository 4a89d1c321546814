"""What one call of a fitness may return, and constraints that are checked before it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.errors import InputError


class Outcome:
    """What one call of a fitness may return: a value, with constraints and extra results.

    From a vectorised fitness, each part has one row for each genome.

    Parameters
    ----------
    value
        The fitness: a number, or one for each objective. None or NaN is a failure.
    constraints
        Numbers that are each <= 0 when met; as many in every call.
    extras
        Anything else that `result.trials` is to keep: numbers, text, or lists and dicts of those.
    """

    def __init__(self, value: Any, constraints: Any = None, **extras: Any) -> None:
        self.value, self.constraints = _own(value), _own(constraints)
        self.extras = {name: _own(extra) for name, extra in extras.items()}

    def __repr__(self) -> str:
        extras = "".join(f", {name}={value!r}" for name, value in self.extras.items())
        return f"Outcome({self.value!r}, constraints={self.constraints!r}{extras})"


def _own(given: Any) -> Any:
    """A copy, since a simulator may write its next answer into the same array."""
    return given.copy() if isinstance(given, np.ndarray | list | dict) else given


@dataclass(frozen=True)
class Cheap:
    """A constraint that is checked first. Where it is missed, the fitness is not called.

    Parameters
    ----------
    function
        A function of one genome that is <= 0 when met. It is also called on genomes that the
        search only considers, so it must be quick and must not read the fitness's output.
    """

    function: Callable[..., Any]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"Cheap needs a function, not {self.function!r}")

    def __call__(self, genome: Any) -> Any:
        return self.function(genome)
