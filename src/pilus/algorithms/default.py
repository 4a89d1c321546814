"""What runs when no algorithm or no stop is named."""

from __future__ import annotations

from dataclasses import dataclass

from pilus.algorithms.adaptive import CMAES, DE, GOMEA, Annealing, LocalCMAES
from pilus.algorithms.front import Front
from pilus.algorithms.genetic import GA
from pilus.algorithms.learning import Walk, can_walk, few_valued, learners
from pilus.algorithms.restarts import Method, Restart, Restarts
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Plan, Search, Space
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import stored_as
from pilus.operators.genetic.regrowth import Regrow
from pilus.operators.genetic.selection import Tournament
from pilus.spaces.mixed import Mixed
from pilus.spaces.permutation import Permutation
from pilus.spaces.subset import Subset
from pilus.spaces.vectors import Real, Vector


@stored_as("Auto", revision=3)
@dataclass(frozen=True)
class Auto:
    """The methods that measure best on each kind of space, restarted in turn."""

    def plan(self, space: Space, fitness: Fitness, initial: Genes | None) -> Plan:
        if fitness.objectives != 1:
            return Front(space, fitness, initial)
        methods, shares = zip(*_methods(space, fitness.noisy), strict=True)
        first = [] if fitness.noisy or not fitness.recorded else learners(space)
        return Restarts(space, fitness, initial, methods, shares, first)


@dataclass(frozen=True)
class _GrowingGA:
    """A GA that needs nothing of a space but its pieces, and trusts no single score."""

    def restart(self, turn: Restart) -> Search:
        size, noisy = turn.members(turn.grown(20 + 30 * turn.fitness.noisy)), turn.fitness.noisy
        mutation = None if isinstance(turn.space, Permutation) else Regrow()
        steps = GA(size=size, selection=Tournament(3), mutation=mutation).steps(turn.space)
        # Under noise the best is a lucky score, so a long wait for a better one means nothing.
        until = Stops() if noisy else Stops(patience=size + 2 * turn.space.size)
        return Search(turn.space, turn.fitness, steps, size, initial=turn.initial, until=until)


def _methods(space: Space, noisy: bool) -> list[tuple[Method, float]]:
    """Each method with its share of the evaluations, in the order of their first turns."""
    if isinstance(space, Subset) and can_walk(space) and not noisy:
        return [(Walk(), 1)]
    if not isinstance(space, Vector):
        plain = isinstance(space, Permutation) and not noisy
        return [(Annealing() if plain else _GrowingGA(), 1)]
    if noisy:
        return [(CMAES(), 1)]
    if isinstance(space, Mixed) and space.has_order:
        return [(DE(size=20), 2), (CMAES(), 1)]
    if isinstance(space, Real):
        return [(CMAES(), 3), (DE(), 1), (LocalCMAES(), 1)]
    if few_valued(space):
        return [(GOMEA(), 1), (CMAES(), 1)]
    return [(CMAES(), 3), (DE(), 1), (LocalCMAES(), 1), (GOMEA(), 1)]


def default_stops(space: Space, restarts: bool = False) -> Stops:
    """10,000 evaluations a gene, from 20,000 to 2 million; or 500 generations without a gain.

    A plan of restarts has no such patience: it spends many generations before each gain.
    """
    budget = min(max(10_000 * space.size, 20_000), 2_000_000)
    return Stops(max_evaluations=budget, patience=None if restarts else 500)
