"""NSGA-II (Deb et al. 2002) and NSGA-III (Deb and Jain 2014), for several objectives."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from pilus.algorithms.genetic import GA
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Search, Space, Step
from pilus.engine.storage.describe import stored_as
from pilus.operators.cache import cached, new_table
from pilus.operators.genetic.crossover import SBX
from pilus.operators.genetic.crowding import CrowdedSurvival
from pilus.operators.genetic.many import NichedSurvival, SelectFeasible
from pilus.operators.genetic.regrowth import Regrow
from pilus.operators.genetic.selection import Select, Tournament
from pilus.operators.genetic.survival import Evaluate
from pilus.options import documented
from pilus.spaces.vectors import Real, Rows

CACHE_ROOM = 2**17
CACHE_PATIENCE = 200


@stored_as("NSGA2", revision=2)
@dataclass(frozen=True, kw_only=True)
class NSGA2:
    """The NSGA-II genetic algorithm, for two or three objectives.

    Parents and children are sorted into fronts, and the least crowded of the last front survive.

    Attributes
    ----------
    size
        The size of the population, which is also the number of children in a generation.
    crossover, mutation
        The operators. By default they are those that `GA` takes for the space, with
        `Regrow` where it has no mutation.
    """

    size: int = 100
    crossover: Step | None = None
    mutation: Step | None = None
    pareto: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._ga()

    def plan(self, space: Space, fitness: Fitness, initial: Genes | None) -> Search:
        search = Search(space, fitness, self.steps(space), self.size, initial=initial)
        return each_once(search) if fitness.external else search

    def steps(self, space: Space) -> list[Step]:
        """One generation."""
        return [Select(Tournament(2)), *self.variation(space), Evaluate(), CrowdedSurvival()]

    def variation(self, space: Space) -> tuple[Step, Step]:
        """The crossover and the mutation."""
        crossover, mutation = self._ga().usual_operators(space)
        return self.crossover or crossover, self.mutation or mutation or Regrow()

    def _ga(self) -> GA:
        return GA(size=self.size, crossover=self.crossover, mutation=self.mutation)


@documented
@stored_as("NSGA3")
@dataclass(frozen=True, kw_only=True)
class NSGA3(NSGA2):
    """The NSGA-III genetic algorithm, for three or more objectives.

    It works as `NSGA2` does, but chooses from the last front to cover evenly spaced directions.

    There are as many directions as an even lattice has within `size`.
    """

    def steps(self, space: Space) -> list[Step]:
        own = isinstance(space, Real) and self.crossover is None
        variation = (replace(self, crossover=SBX(1.0, 30.0)) if own else self).variation(space)
        return [SelectFeasible(), *variation, Evaluate(), NichedSurvival()]


def each_once(search: Search) -> Search:
    """A search for a front that pays once for a genome of a discrete space."""
    space, fitness = search.space, search.fitness
    if fitness.noisy or not isinstance(space, Rows) or space.combinations == math.inf:
        return search
    table = new_table(CACHE_ROOM, space.combinations, fitness.objectives or 1)
    return cached(search, table, CACHE_PATIENCE)
