"""The method of "Genetic Algorithms: A Quick Tutorial", as it is told there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Memory, Search
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.motif.data.contrast import CONTROL, TEST, Contrast
from pilus.motif.matrices.weights import BIT, MAX_WIDTH, best_sites
from pilus.motif.search.planes import Planes
from pilus.motif.search.refine import counts_of, site_counts
from pilus.motif.search.strings import ALLOWED, HalfAndHalf, Mutate, Strings, spell
from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.streams import generator, integers
from pilus.operators.genetic.selection import Select
from pilus.operators.genetic.survival import Evaluate, Generational

GOAL = 75.0
POOL = 500
GENERATIONS = 200


class Difference(Fitness):
    """The percentage of test sequences that hold a string, less that of the control."""

    signs = (-1.0,)

    def __init__(self, contrast: Contrast) -> None:
        self.contrast, self.planes = contrast, Planes.of(contrast)

    def percentages(self, letters: Array) -> Floats:
        shares: Floats = 100 * self.planes.count(letters)[:, :2] / self.contrast.sizes[:2]
        return shares

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        shares = self.percentages(genes[0][rows])
        return (shares[:, TEST] - shares[:, CONTROL])[:, None]


@dataclass(frozen=True)
class Survivors:
    """Draw `count` members, each at most once and by rank; then random ones of those as parents."""

    count: int

    def choose(self, stream: Stream, key: Floats, count: int) -> Ints:
        # Waiting times with rates in proportion to rank give a weighted draw without replacement.
        waits = generator(stream).exponential(size=len(key)) / np.arange(len(key), 0, -1)
        alive = np.argsort(key, kind="stable")[np.argsort(waits, kind="stable")[: self.count]]
        return np.append(alive, alive[integers(stream, self.count, count - self.count)])


@dataclass(frozen=True, eq=False)
class Tutorial:
    """The plan: one independent run of the tutorial's algorithm for each motif."""

    fitness: Difference
    motifs: int
    population: int
    generations: int

    def search(self, memory: Memory) -> Search | None:
        if len(memory.get("found", [])) == self.motifs:
            return None
        half = self.population // 2
        steps = Select(Survivors(half)), HalfAndHalf(1.0, half), Mutate(0.02), Evaluate()
        return Search(
            Strings(MAX_WIDTH), self.fitness, [*steps, Generational()], self.population,
            until=Stops(target=GOAL, max_generations=self.generations),
        )  # fmt: skip

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        assert dishes[0].best.members is not None
        memory.setdefault("found", []).append(self._describe(dishes[0].best.members.genes[0][0]))

    def outcome(self, state: State) -> list[Memory]:
        """The best string of each run, with that of one which a stop cut short."""
        found = list(state.plan_memory.get("found", []))
        if state.final_memory is None:
            best = (state.dishes[0].best if found else state.best()).members
            found += [] if best is None else [self._describe(best.genes[0][0])]
        return found

    def _describe(self, letters: Array) -> Memory:
        contrast = self.fitness.contrast
        shares = self.fitness.percentages(letters[None])[0] / 100
        weights = (ALLOWED[letters[letters > 0]] - 1) * BIT
        best = best_sites(contrast.bases, contrast.rows, weights, contrast.both, 0)
        hit = (best.scores >= 0) & (contrast.groups == TEST)
        # So heavy a cost of a mismatch leaves no share to a strand that has one.
        counts = site_counts(contrast, best.places[hit], np.ones(hit.sum()), 60 * weights)[0]
        return {
            "string": spell(letters),
            "log_p": math.nan,
            "counts": counts if hit.any() else counts_of(letters),
            "weights": weights,
            "threshold": 0,
            "sites": int(hit.sum()),
            "test_share": float(shares[TEST]),
            "control_share": float(shares[CONTROL]),
        }
