"""A fitness with its space and direction, and the compiled form of the built-in ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_positive
from pilus.numerics.arrays import Array, Floats, Ints

_SIGNS = {"minimize": 1.0, "min": 1.0, "maximize": -1.0, "max": -1.0}


def signs_of(direction: str | Sequence[str]) -> tuple[float, ...]:
    """1 to minimise and -1 to maximise, for each objective."""
    names = [direction] if isinstance(direction, str) else list(direction)
    if not names or any(name not in _SIGNS for name in names):
        raise InputError(f'direction must be "minimize" or "maximize", not {direction!r}')
    return tuple(_SIGNS[name] for name in names)


@dataclass(frozen=True, eq=False)
class Problem:
    """A fitness with its space and direction, for `pilus.optimize` and for the command line.

    The command takes it as ``pilus optimize FILE.py:NAME``.

    Attributes
    ----------
    fitness, space
        As for `pilus.minimize`.
    name
        What results and studies call it.
    direction
        "minimize" or "maximize", or one of them for each objective. With None the call decides,
        and the command line minimises.
    vectorized, noisy, constraints, x0, sigma, args
        As for `pilus.minimize`.
    optimum
        The best value, where it is known.
    reference
        For several objectives, the point from which the hypervolume is measured.
    """

    fitness: Callable[..., Any]
    space: Any = None
    direction: str | Sequence[str] | None = None
    vectorized: bool = False
    noisy: bool = False
    constraints: Sequence[Callable[..., Any]] = ()
    name: str = ""
    optimum: float | None = None
    reference: Sequence[float] | None = None
    x0: Any = None
    sigma: Any = None
    args: tuple[Any, ...] = ()

    def __call__(self, *arguments: Any) -> Any:
        return self.fitness(*arguments, *self.args)


@dataclass(frozen=True)
class Equality:
    """A constraint that is met where `function` is within `tolerance` of zero.

    Parameters
    ----------
    function
        A function of one genome.
    tolerance
        How far from zero still counts as met.
    """

    function: Callable[..., Any]
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        check_positive("an equality's tolerance", self.tolerance)
        if not callable(self.function):
            raise InputError(f"an equality needs a function, not {self.function!r}")

    def __call__(self, genome: Any) -> Any:
        return np.abs(self.function(genome)) - self.tolerance


@stored_as("Compiled")
@dataclass(frozen=True, eq=False)
class Compiled:
    """A built-in function of `size` genes: ``batch(genes, rows, *data)`` gives (rows, values).

    Called from Python it takes one genome, or a 2-D array of them.
    """

    name: str
    size: int
    batch: Callable[..., Floats] = field(repr=False)
    data: tuple[Any, ...] = ()

    def score(self, genes: Array, rows: Ints) -> Floats:
        return self.batch(genes, rows, *self.data)

    def __call__(self, genomes: ArrayLike) -> Any:
        given = np.asarray(genomes, np.float64)
        if given.ndim not in (1, 2) or given.shape[-1] != self.size:
            raise InputError(f"{self.name} takes {self.size} genes, not the shape {given.shape}")
        genes = np.array(given, order="C", ndmin=2)
        values = self.score(genes, np.arange(len(genes)))
        values = values[:, 0] if values.shape[1] == 1 else values
        return values if given.ndim == 2 else values[0]
