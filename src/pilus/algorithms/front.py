"""The default for several objectives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pilus.algorithms.learning import Modelled, can_model
from pilus.algorithms.nsga2 import NSGA2, each_once
from pilus.algorithms.restarts import Restart
from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Legacy, Memory, Search, Space
from pilus.operators.genetic.crossover import SBX
from pilus.operators.genetic.many import SelectFeasible, ShiftedSurvival
from pilus.operators.genetic.mutation import Polynomial
from pilus.operators.genetic.survival import Evaluate
from pilus.operators.surrogate.proposing import BestTrials
from pilus.spaces.vectors import Real

SIZE = 40
LENIENT = 0.3
REAL_VARIATION = SBX(1.0, 30.0), Polynomial(eta=10.0)
"""Crossover that keeps near the parents' genes, and mutation wide enough to leave local fronts."""


@dataclass(frozen=True, eq=False)
class Front:
    """A model chooses the first evaluations. A GA with `ShiftedSurvival` goes on from the best."""

    space: Space
    fitness: Fitness
    initial: Genes | None

    def search(self, memory: Memory) -> Search | None:
        if "done" in memory:
            return None
        space, fitness = self.space, self.fitness
        initial = None if "modelled" in memory else memory.get("initial", self.initial)
        turn = Restart(space, fitness, 0, 0, initial, Archive())
        if self._modelling(memory):
            return each_once(Modelled().restart(turn))
        variation = REAL_VARIATION if isinstance(space, Real) else NSGA2().variation(space)
        steps = SelectFeasible(), *variation, Evaluate(), ShiftedSurvival(LENIENT)
        size, opening = turn.members(turn.in_batches(SIZE)), [BestTrials()] * ("modelled" in memory)
        return each_once(Search(space, fitness, steps, size, opening=opening, initial=initial))

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        memory["modelled" if self._modelling(memory) else "done"] = True

    def inherit(self, legacy: Legacy) -> Memory:
        return {"initial": legacy.genes(SIZE)}

    def _modelling(self, memory: Memory) -> bool:
        fitness = self.fitness
        return not memory and fitness.recorded and not fitness.noisy and can_model(self.space)
