"""The default method: rounds of seeding, evolution, refinement, testing and erasing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Legacy, Memory, Search, stage
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.tasks import Tasks
from pilus.motif.data.bases import Bases
from pilus.motif.data.contrast import CONTROL, SHUFFLED, TEST, Contrast
from pilus.motif.data.shuffles import shuffled
from pilus.motif.matrices.significance import log_p_value
from pilus.motif.matrices.weights import all_sites
from pilus.motif.search.planes import Planes
from pilus.motif.search.refine import PASSES, Cull, Refine, counts_of, fit, polished
from pilus.motif.search.seeds import best_words, seeds_of, shapes_within
from pilus.motif.search.similarity import unlike
from pilus.motif.search.strings import ANY, HalfAndHalf, Mutate, Strings
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.streams import new_stream
from pilus.operators.genetic.selection import Rank, Select
from pilus.operators.genetic.survival import Evaluate, SteadyState
from pilus.operators.transfer.transduction import Transduction

FAILURES = 2
"""The rounds in a row without a significant motif that end the run."""

SHUFFLES = 4
SHUFFLED_BASES = 200_000
"""A set of fewer bases is shuffled up to SHUFFLES times, for a steadier comparison."""

_LETTER_COST = np.where(np.arange(16) == ANY, 0.1, 1.0) * (np.arange(16) > 0)


class Enrichment(Fitness):
    """A string's `Contrast.enrichment`, less a nat a letter and a tenth for an N."""

    signs = (-1.0,)

    def __init__(self, contrast: Contrast) -> None:
        self.contrast = contrast

    @cached_property
    def planes(self) -> Planes:
        """A block costs as much as its longest sequence, so rare long ones are cut short."""
        lengths = np.sort(self.contrast.bases.lengths[self.contrast.rows])
        return Planes.of(self.contrast, 2 * int(lengths[len(lengths) * 19 // 20]))

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        letters = genes[0][rows]
        scores = self.contrast.enrichment(self.planes.count(letters))
        costs = self.contrast.thrift * _LETTER_COST[letters].sum(axis=1)
        column: Floats = (scores - costs)[:, None]
        return column


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct test and control sequences, each with its group and whether it is held out."""

    bases: Bases
    groups: Ints
    held: Flags
    both: bool
    shuffle: bool

    def without(self, weights: Ints, threshold: int) -> Sample:
        """The sample with a motif's sites erased."""
        # A passing twin is scanned, so that the sample does not keep its cached words.
        sites = all_sites(replace(self.bases), weights, threshold, self.both)
        bases = self.bases.erased(sites.places, len(weights))
        return Sample(bases, self.groups, self.held, self.both, self.shuffle)

    def contrasts(self, number: int) -> tuple[Contrast, Contrast, Contrast]:
        """The training, held-out and whole contrasts of a round.

        Each round shuffles anew: older shuffles would hold the erased sites' bases, and the
        difference in composition would pass for motifs.
        """
        is_test = self.groups == TEST
        test, stream = self.bases.where(is_test), new_stream(number)
        copies = self.shuffle * min(-(-SHUFFLED_BASES // len(test.codes)), SHUFFLES)
        parts = [self.bases, *(shuffled(stream, test) for _ in range(copies))]
        held = np.append(self.held, np.tile(self.held[is_test], copies))
        if self.shuffle and is_test.all():  # with no control to limit it, the test gains power
            held_test = test.where(self.held)
            parts += [shuffled(stream, held_test) for _ in range(SHUFFLES - copies)]
        bases = Bases.joined(parts)
        groups = np.append(self.groups, np.full(len(bases) - len(self.groups), SHUFFLED))
        extra = np.arange(len(held), len(bases))
        training, tested, whole = (
            Contrast(bases, rows, groups[rows], self.both)
            for rows in (
                np.flatnonzero(~held),
                np.append(np.flatnonzero(held), extra),
                np.arange(len(held)),
            )
        )
        return training, tested, whole


class Round:
    """The inputs of one round, which follow from the motifs before it."""

    def __init__(self, number: int, sample: Sample, longest: int, population: int) -> None:
        self.number, self.sample = number, sample
        self.longest, self.population = longest, population
        self.training, self.held, self.whole = sample.contrasts(number)
        self.fitness = Enrichment(self.training)

    def release(self) -> None:
        """Drop the large caches, since the engine holds on to a search until the next is made."""
        vars(self.fitness).pop("planes", None)
        vars(self.whole.bases).pop("words", None)

    def find_seeds(self, dish: Dish) -> Tasks:
        """The step that counts the words of each shape."""

        def keep(found: list[list[Array]]) -> None:
            dish.memory["seeds"] = seeds_of(found, self.population)

        count = partial(best_words, self.training, self.longest, self.population)
        return Tasks("seed words", count, shapes_within(self.longest), keep)

    def conclude(self, counts: Floats) -> Memory:
        """Test a matrix on the held-out sequences, and only then refine it on all."""
        log_p = math.nan
        if len(self.held.rows):
            trained = fit(self.training, counts, self.longest)
            log_p = log_p_value(self.training, self.held, trained.weights, trained.threshold)
        final = polished(self.whole, counts, self.longest, 3)
        shares = final.hits / np.maximum(self.whole.sizes, 1)
        return {
            "log_p": log_p,
            "score": final.score,
            "counts": final.counts,
            "weights": final.weights,
            "threshold": final.threshold,
            "sites": int(final.hits[TEST]),
            "test_share": float(shares[TEST]),
            "control_share": float(shares[CONTROL if self.whole.sizes[CONTROL] else SHUFFLED]),
        }


@dataclass(eq=False, kw_only=True)
class Rounds:
    """The plan. A round finds seeds, evolves strings, and then refines the winners.

    Its memory holds the motifs "found", and within a round its "seeds" and then its "candidates".
    """

    sample: Sample
    motifs: int
    alpha: float
    longest: int
    population: int
    dishes: int
    generations: int
    candidates: int
    transfer: bool
    _latest: Round | None = field(default=None, init=False)

    def search(self, memory: Memory) -> Search | None:
        found = memory.get("found", [])
        if len(found) == self.motifs or sum(map(self._fails, found[-FAILURES:])) == FAILURES:
            return None
        space, this = Strings(self.longest), self._round(found)
        if "candidates" in memory:
            return Search(
                space, this.fitness, [Refine(this.training, self.longest)], 1,
                len(memory["candidates"]), [Cull()], initial=(memory["candidates"],),
                until=Stops(max_generations=PASSES), competes=False,
            )  # fmt: skip
        if "seeds" not in memory:
            return stage(space, this.fitness, this.find_seeds)
        steps = Select(Rank()), HalfAndHalf(0.2), Mutate(0.9, (6, 3, 1, 1, 1, 1)), Evaluate()
        phage = Transduction(donor="each-max", recipient="r-min", topology="ring", every=4)
        return Search(
            space, this.fitness, [*steps, SteadyState()], self.population, self.dishes,
            [phage] if self.transfer else [], initial=(memory["seeds"],),
            until=Stops(max_generations=self.generations),
        )  # fmt: skip

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        this = self._round(memory.setdefault("found", []))
        if "seeds" in dishes[0].memory:
            seeds = np.concatenate([*memory.pop("inherited", ()), dishes[0].memory["seeds"]])
            memory["seeds"] = seeds[: this.population]
        elif memory.pop("candidates", None) is None:
            letters = np.concatenate([dish.members.genes[0] for dish in dishes])
            scores = np.concatenate([dish.members.scores[:, 0] for dish in dishes])
            fittest = np.unique(scores, return_index=True)[1][: 4 * self.candidates]
            pool = [*letters[fittest], *memory.pop("seeds")]
            memory["candidates"] = unlike(pool, self.candidates, self.sample.both)
        else:
            winner = max(dishes, key=lambda dish: dish.memory["score"])
            memory["found"].append(this.conclude(winner.memory["counts"]))

    def inherit(self, legacy: Legacy) -> Memory:
        """Keep the motifs that were found, and seed the round under way with its best strings."""
        memory = {"found": legacy.memory.get("found", [])}
        ranked = (dish.members.genes[0][dish.members.key().argsort()] for dish in legacy.dishes)
        return memory | {"inherited": [strings[: self.population // 4] for strings in ranked]}

    def outcome(self, state: State) -> list[Memory]:
        """The motifs of a run, best first. If a stop cut a round short, its best string is refined.

        Those that pass are ranked by their enrichment in all sequences, which is steadier than
        that in the held-out ones, and no p-value is given as less than one above it.
        """
        found = list(state.plan_memory.get("found", []))
        if state.final_memory is None and (letters := self._best_string(state)) is not None:
            this = self._round(found)
            counts = polished(this.training, counts_of(letters), self.longest, PASSES).counts
            found.append(this.conclude(counts))
        found.sort(key=lambda motif: (self._fails(motif), -motif["score"]))
        log_ps = np.maximum.accumulate([self._corrected(motif) for motif in found]).tolist()
        return [motif | {"log_p": log_p} for motif, log_p in zip(found, log_ps, strict=True)]

    def _best_string(self, state: State) -> Array | None:
        """That of a round that was cut short, if it has any yet."""
        memory, dish = state.memory, min(state.dishes, key=lambda dish: dish.best.score)
        strings = [memory.get("candidates", ()), *(dish.best.members or dish.members).genes]
        strings += [*memory.get("inherited", ()), memory.get("seeds", ())]
        if dish.tasks and dish.tasks.answers:
            strings.append(seeds_of(dish.tasks.finished(), 1))
        return next((some[0] for some in strings if len(some)), None)

    def _corrected(self, motif: Memory) -> float:
        """The log p-value, times the motifs that the run may test (Bonferroni). NaN if untested."""
        return float(np.minimum(motif["log_p"] + math.log(self.motifs), 0.0))

    def _fails(self, motif: Memory) -> bool:
        return self._corrected(motif) > math.log(self.alpha)

    def _round(self, found: list[Memory]) -> Round:
        latest = self._latest
        if latest is None or latest.number != len(found):
            done, sample = 0, self.sample
            if latest is not None and latest.number < len(found):
                done, sample = latest.number, latest.sample
                latest.release()
            for motif in found[done:]:
                sample = sample.without(motif["weights"], motif["threshold"])
            self._latest = latest = Round(
                len(found), sample, self.longest, self.population * self.dishes
            )
        return latest
