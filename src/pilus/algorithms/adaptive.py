"""The methods that adapt to the problem, and restart with a larger population."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pilus.algorithms.restarts import Restart, Restarts
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Plan, Search, Space
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count, check_memory, check_positive
from pilus.numerics.streams import new_stream, uniform
from pilus.operators.annealing import LateAcceptance
from pilus.operators.cma.step import CMAStep
from pilus.operators.differential import Differential
from pilus.operators.gomea.mixing import OptimalMixing
from pilus.spaces.vectors import Vector

FULL_COVARIANCE_GENES = 200


@dataclass(frozen=True, kw_only=True)
class _Restarted:
    size: int | None = None
    least_size = 4

    def __post_init__(self) -> None:
        if self.size is not None:
            check_count("size", self.size, self.least_size)

    def plan(self, space: Space, fitness: Fitness, initial: Genes | None) -> Plan:
        return Restarts(space, fitness, initial, [self])

    def restart(self, turn: Restart) -> Search:
        raise NotImplementedError

    def refuse_noise(self, turn: Restart) -> None:
        if turn.fitness.noisy:
            raise InputError(
                f"{type(self).__name__} keeps a genome on one lucky score, so it does not suit a "
                "noisy fitness; leave the algorithm out"
            )


@stored_as("CMAES")
@dataclass(frozen=True, kw_only=True)
class CMAES(_Restarted):
    """The evolution strategy CMA-ES, which doubles its population at each restart (IPOP).

    Whole numbers are rounded. Bits and choices are drawn from a learned table of chances.

    Attributes
    ----------
    size
        The first population; by default 4 + 3 ln(genes).
    width
        The first standard deviation, as a share of each gene's range; a quarter of it about
        initial genomes.
    diagonal
        Whether to learn a scale for each gene and no correlations; by default above 200 genes.
    """

    width: float = 0.2
    diagonal: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("width", self.width)

    def restart(self, turn: Restart) -> Search:
        size = turn.grown(self.first_size(turn))
        given = turn.initial is not None
        return self.search(turn, size, self.width / (4 if given else 1), given, turn.initial)

    def first_size(self, turn: Restart) -> int:
        return self.size or (4 + int(3 * math.log(turn.space.size))) * (1 + turn.fitness.noisy)

    def search(
        self, turn: Restart, size: int, width: float, from_best: bool, initial: Genes | None
    ) -> Search:
        """One run, from about the best of its first members or from about their better half."""
        space = turn.space
        ordered = int((~space.nominal).sum()) if isinstance(space, Vector) else 0
        diagonal = ordered > FULL_COVARIANCE_GENES if self.diagonal is None else self.diagonal
        check_memory(f"a covariance of {ordered:,} genes", 24 * ordered**2 * (not diagonal))
        known = turn.best.violation == 0 and not turn.fitness.noisy
        rival = turn.best.score if known and not turn.follows else math.inf
        size = turn.in_batches(size)
        step = CMAStep(size, width, from_best, diagonal, rival, turn.covariance)
        return Search(space, turn.fitness, [step], turn.members(size), initial=initial)


@dataclass(frozen=True, kw_only=True)
class LocalCMAES(CMAES):
    """Small runs from narrow starts, as in BIPOP (Hansen 2009); every third is about the best."""

    def restart(self, turn: Restart) -> Search:
        width = self.width * 0.01 ** uniform(new_stream(turn.number))
        best = turn.best.members
        initial = best.genes if best is not None and turn.number % 3 == 0 else None
        return self.search(turn, self.first_size(turn), width, True, initial)


@stored_as("DE")
@dataclass(frozen=True, kw_only=True)
class DE(_Restarted):
    """Adaptive differential evolution, with a larger population and more time at each restart.

    Parameters
    ----------
    size
        The first population; by default four a gene, from 20 to 60.
    """

    def restart(self, turn: Restart) -> Search:
        genes = turn.space.size
        size = turn.members(turn.grown(self.size or min(max(4 * genes, 20), 60), 1.5))
        generations = round((200 + 40 * genes) * 1.5 ** min(turn.number, 20))
        step = Differential(lenient=generations // 2 * turn.constrained)
        until = Stops(max_generations=generations, patience=generations // 4 + step.lenient)
        return Search(turn.space, turn.fitness, [step], size, initial=turn.initial, until=until)


@stored_as("GOMEA")
@dataclass(frozen=True, kw_only=True)
class GOMEA(_Restarted):
    """Gene-pool optimal mixing, which learns which genes belong together and moves them as one.

    It is for bits, integers and choices. Each restart doubles the population, and keeps the best
    genome so far.

    Parameters
    ----------
    size
        The first population; by default 2.
    learn
        Whether the groups of genes are learned from the population. Otherwise they are random.
    """

    learn: bool = True
    least_size = 2

    def restart(self, turn: Restart) -> Search:
        self.refuse_noise(turn)
        size = turn.members(turn.grown(self.size or 2))
        initial = turn.initial if turn.best.members is None else turn.best.members.genes
        return Search(turn.space, turn.fitness, [OptimalMixing(self.learn)], size, initial=initial)


@stored_as("Annealing")
@dataclass(frozen=True, kw_only=True)
class Annealing(_Restarted):
    """Late-acceptance local search of a permutation, cooling more slowly at each restart.

    The first run only goes downhill.

    Parameters
    ----------
    size
        The number of neighbours that are scored together.
    """

    least_size = 1

    def restart(self, turn: Restart) -> Search:
        self.refuse_noise(turn)
        trials = turn.in_batches(self.size or (16 if turn.number else 4))
        delay = 3 ** min(turn.number + 1, 10) if turn.number else 1
        patience = delay + math.ceil(turn.space.size**2 / trials)
        step = LateAcceptance(trials, delay, patience)
        size = turn.members(turn.grown(trials))
        return Search(turn.space, turn.fitness, [step], size, initial=turn.initial)
