"""The options of `minimize_many` and `maximize_many`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pilus.api.options import MinimizeOptions, Objective
from pilus.errors import InputError
from pilus.options import values_of


@dataclass(frozen=True)
class ManyOptions(Objective):
    """The arguments of `minimize_many` and `maximize_many`. The stops hold for each problem.

    Parameters
    ----------
    fitnesses
        A function for each problem, or a `Problem` for each; or one function, with `args`. A dict
        gives the problems names.
    space
        The space that all problems share, as for `minimize`.
    args
        For one function, a list or a dict that has each problem's further arguments, or the groups
        of a DataFrame's `groupby`.
    coordinates
        A number or a row of numbers for each problem, such as its dose or its day. Problems that
        lie near each other are then tried first as donors.
    target
        A fitness that is good enough: one for all problems, or one for each.
    transfer
        False solves each problem alone.
    batch
        The fewest problems that are started together. Raise it to keep many workers busy from the
        start, at the price of more problems that start without gifts.
    vectorized
        Whether the fitnesses and constraints take a 2-D array of genomes, one a row.
    constraints
        Functions of a genome that are <= 0 when met, in every problem. For one problem's own, use
        `Outcome` or `Problem`.
    """

    fitnesses: Any
    space: Any = None
    _: KW_ONLY
    args: Any = None
    coordinates: Any = None
    target: Any = None
    transfer: bool = True
    vectorized: bool | None = None
    constraints: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.asynchronous:
            raise InputError("workers share whole problems here, so leave out asynchronous")
        shared: dict[str, Any] = values_of(self, Objective) | {"target": None}
        Objective(**shared)

    def of_one(self, fitness: Any, args: Any, target: Any) -> MinimizeOptions:
        """The options with which one of the problems would be solved alone."""
        own: dict[str, Any] = values_of(self, Objective) | {"target": target, "batch": None}
        own |= {"vectorized": self.vectorized, "constraints": self.constraints}
        return MinimizeOptions(fitness, self.space, args=args, **own)
