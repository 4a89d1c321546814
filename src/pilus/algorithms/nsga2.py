"""NSGA-II (Deb et al. 2002), for several objectives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from pilus.algorithms.genetic import GA
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Search, Space, Step
from pilus.engine.storage.describe import stored_as
from pilus.operators.genetic.crowding import CrowdedSurvival
from pilus.operators.genetic.regrowth import Regrow
from pilus.operators.genetic.selection import Select, Tournament
from pilus.operators.genetic.survival import Evaluate


@stored_as("NSGA2")
@dataclass(frozen=True, kw_only=True)
class NSGA2:
    """Parents and children compete by front, and within the last front by crowding.

    Attributes
    ----------
    size
        The members, and the children of each generation.
    crossover, mutation
        Steps on the brood. By default, those that `GA` takes for the space, with `Regrow` where
        it has no mutation.
    """

    size: int = 100
    crossover: Step | None = None
    mutation: Step | None = None
    pareto: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._ga()

    def plan(self, space: Space, fitness: Fitness, initial: Genes | None) -> Search:
        crossover, mutation = self._ga().usual_operators(space)
        steps = (
            Select(Tournament(2)),
            self.crossover or crossover,
            self.mutation or mutation or Regrow(),
            Evaluate(),
            CrowdedSurvival(),
        )
        return Search(space, fitness, steps, self.size, initial=initial)

    def _ga(self) -> GA:
        return GA(size=self.size, crossover=self.crossover, mutation=self.mutation)
