"""The default method: rounds of seeding, evolution, refinement, testing and erasing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile
from operator import itemgetter

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Legacy, Memory, Search, stage
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.tasks import Tasks
from pilus.motif.data.contrast import Contrast, for_each
from pilus.motif.data.sample import Sample
from pilus.motif.matrices.significance import log_p_value
from pilus.motif.search.planes import Planes
from pilus.motif.search.rare import rare_matrices, rated
from pilus.motif.search.refine import PASSES, Refine, counts_of, fit, polished
from pilus.motif.search.seeds import best_words, seeds_of, shapes_within, unlike
from pilus.motif.search.strings import ANY, HalfAndHalf, Mutate, Strings
from pilus.motif.search.verdicts import Rules, described, judged, only_strand, ranked, without
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.operators.genetic.selection import Rank, Select
from pilus.operators.genetic.survival import Evaluate, SteadyState
from pilus.operators.transfer.transduction import Transduction

FAILURES = 6
"""The failures in a row that end a run, even if it has candidates left."""

WEAK = 40.0
"""If the strings' best matrix scores fewer nats, a rare motif may be better."""

SURE, HOPEFUL = 14.0, 5.0
"""A waiting matrix is tested with no new search if it scores SURE; after a failure, HOPEFUL.

A failure erases little, so a new search would find the same. If none is HOPEFUL, and the one
that failed was not SURE, the run ends."""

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


class Round:
    """The inputs of one round, which follow from the motifs before it."""

    def __init__(self, number: int, sample: Sample, longest: int, population: int) -> None:
        self.number, self.sample = number, sample
        self.longest, self.population = longest, population
        self.training, self.held, self.whole = sample.contrasts(number)
        self.fitness = Enrichment(self.training)
        # All workers will read these, so they are made once, and by all.
        for_each(self.whole, partial(getattr, self.whole.bases), ("runs", "known", "pairs"))

    def release(self) -> None:
        """Drop the large caches, since the engine holds on to a search until the next is made."""
        vars(self.fitness).pop("planes", None)
        for cache in "words", "pairs":
            vars(self.whole.bases).pop(cache, None)

    def find_seeds(self, dish: Dish) -> Tasks:
        """The step that counts the words of each shape."""

        def keep(found: list[list[Array]]) -> None:
            dish.memory["seeds"] = seeds_of(found, self.population)

        _ = self.training.bases.words, self.training.thinned
        count = partial(best_words, self.training, self.longest, self.population)
        return Tasks("seed words", count, shapes_within(self.longest), keep)

    def find_rare(self, seeds: Array, dish: Dish) -> Tasks:
        """The step that looks for sharp motifs with few sites."""

        def keep(found: list[list[Memory]]) -> None:
            dish.memory["rare"] = found[0]

        return Tasks(
            "rare motifs", partial(rare_matrices, self.training, self.longest), [seeds], keep
        )

    def review(self, waiting: list[Memory], dish: Dish) -> None:
        """The step that rates the rare motifs of an earlier round again."""
        dish.memory["rare"] = rated(self.training, self.longest, waiting, 1)

    def conclude(self, counts: Floats, sided: bool) -> Memory:
        """Test a matrix on the held-out sequences, and only then refine it on all.

        If it may be `sided`, and lies on one strand only, it is refined on that strand.
        """
        training, held, whole = self.training, self.held, self.whole
        trained = fit(training, counts, self.longest) if len(held.rows) else None
        if (
            trained
            and sided
            and (strand := only_strand(training, trained.weights, trained.threshold))
        ):
            training, held, whole = (replace(x, both=False) for x in (training, held, whole))
            counts = polished(training, counts[::strand, ::strand], self.longest, 3).counts
            trained, sided = fit(training, counts, self.longest), False

        def test() -> Memory:
            if trained is None:
                return {"log_p": math.nan}
            return {"log_p": log_p_value(training, held, trained.weights, trained.threshold)}

        finish = partial(self._finish, whole, counts, sided)
        both: list[Callable[[], Memory]] = [finish, test]
        motif, verdict = for_each(whole, lambda work: work(), both)
        return motif | verdict

    def _finish(self, whole: Contrast, counts: Floats, sided: bool) -> Memory:
        final = polished(whole, counts, self.longest, 3)
        if sided and (strand := only_strand(whole, final.weights, final.threshold)):
            whole = replace(whole, both=False)
            final = polished(whole, final.counts[::strand, ::strand], self.longest, 3)
        motif = described(whole, final.counts, final.weights, final.threshold)
        return motif | {"score": final.score}


@dataclass(eq=False, kw_only=True)
class Rounds:
    """The plan. A round finds seeds, evolves strings, and then refines the winners.

    Its memory holds the motifs "found", and rare ones "waiting" for their turn. Within a round it
    holds the "seeds", then the "candidates", and then their "winner" if that is weak.
    """

    sample: Sample
    rules: Rules
    population: int
    dishes: int
    generations: int
    candidates: int
    transfer: bool
    _latest: Round | None = field(default=None, init=False)

    def search(self, memory: Memory) -> Search | None:
        found = memory.get("found", [])
        if self._is_done(memory):
            return None
        space, this = Strings(self.rules.longest), self._round(found)
        if "winner" in memory:
            return stage(space, this.fitness, partial(this.find_rare, memory["seeds"]))
        if memory.get("waiting"):
            return stage(space, this.fitness, partial(this.review, memory["waiting"]))
        if "candidates" in memory:
            return Search(
                space, this.fitness, [Refine(this.training, this.longest)],
                len(memory["candidates"]), initial=(memory["candidates"],),
                until=Stops(max_generations=PASSES), competes=False,
            )  # fmt: skip
        if "seeds" not in memory:
            return stage(space, this.fitness, this.find_seeds)
        _ = this.fitness.planes
        steps = Select(Rank()), HalfAndHalf(0.2), Mutate(0.9, (6, 3, 1, 1, 1, 1)), Evaluate()
        phage = Transduction(donor="each-max", recipient="r-min", topology="ring", every=4)
        return Search(
            space, this.fitness, [*steps, SteadyState()], self.population, self.dishes,
            [phage] if self.transfer else [], initial=(memory["seeds"],),
            until=Stops(max_generations=self.generations),
        )  # fmt: skip

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        this = self._round(memory.setdefault("found", []))
        if "rare" in dishes[0].memory:
            matrices, least = dishes[0].memory["rare"], SURE
            if "winner" in memory:
                matrices, least = [memory.pop("winner") | {"likelihood": 0.0}, *matrices], -np.inf
            elif self._failures(memory["found"]):
                least = HOPEFUL
            matrices = sorted(matrices, key=lambda matrix: -matrix["score"])
            if matrices[0]["score"] >= least:
                self._end_round(memory, matrices.pop(0))
                memory["waiting"] = [matrix for matrix in matrices if matrix["score"] >= HOPEFUL]
            else:
                memory["waiting"] = []
        elif "seeds" in dishes[0].memory:
            seeds = np.concatenate([*memory.pop("inherited", ()), dishes[0].memory["seeds"]])
            memory["seeds"] = seeds[: this.population]
        elif memory.pop("candidates", None) is None:
            letters = np.concatenate([dish.members.genes[0] for dish in dishes])
            scores = np.concatenate([dish.members.scores[:, 0] for dish in dishes])
            fittest = np.unique(scores, return_index=True)[1][: 4 * self.candidates]
            pool = [*letters[fittest], *memory["seeds"]]
            memory["candidates"] = unlike(pool, self.candidates, self.sample.both)
        else:
            winner = {key: dishes[0].memory["matrices"][0][key] for key in ("counts", "score")}
            if winner["score"] < WEAK and len(this.held.rows):
                memory["winner"] = winner
            else:
                self._end_round(memory, winner)

    def inherit(self, legacy: Legacy) -> Memory:
        """Keep the motifs that were found, and seed the round under way with its best strings."""
        memory = {"found": legacy.memory.get("found", [])}
        ranked = (dish.members.genes[0][dish.members.key().argsort()] for dish in legacy.dishes)
        return memory | {"inherited": [strings[: self.population // 4] for strings in ranked]}

    def outcome(self, state: State) -> list[Memory]:
        """The motifs, best first. If a stop cut a round short, its best string is refined."""
        found = list(state.plan_memory.get("found", []))
        if state.final_memory is None and "winner" in state.memory:
            found.append(self._conclude(found, state.memory["winner"]))
        elif state.final_memory is None and (letters := self._best_string(state)) is not None:
            this = self._round(found)
            fitted = polished(this.training, counts_of(letters), self.rules.longest, PASSES)
            found.append(self._conclude(found, fitted._asdict()))
        return ranked(found, self.rules.alpha)

    def _best_string(self, state: State) -> Array | None:
        """That of a round that was cut short, if it has any yet."""
        memory, dish = state.memory, min(state.dishes, key=lambda dish: dish.best.score)
        strings = [memory.get("candidates", ()), *(dish.best.members or dish.members).genes]
        strings += [*memory.get("inherited", ()), memory.get("seeds", ())]
        if dish.tasks and dish.tasks.answers:
            strings.append(seeds_of(dish.tasks.finished(), 1))
        return next((some[0] for some in strings if len(some)), None)

    def _end_round(self, memory: Memory, winner: Memory) -> None:
        memory["found"].append(self._conclude(memory["found"], winner))
        memory.pop("seeds", None)

    def _conclude(self, found: list[Memory], winner: Memory) -> Memory:
        motif = self._round(found).conclude(winner["counts"], self.rules.sided)
        motif["strong"] = bool(winner["score"] >= SURE)
        if math.isnan(motif["log_p"]):  # to a classifier, a variant is one more feature
            return motif
        return self.rules.placed(motif, found, self.sample)

    def _failures(self, found: list[Memory]) -> int:
        """Those since the last matrix that passed."""
        verdicts = reversed(judged(found, self.rules.alpha))
        return len(list(takewhile(itemgetter("fails"), verdicts)))

    def _is_done(self, memory: Memory) -> bool:
        failures = self._failures(found := memory.get("found", []))
        if self.rules.are_met(found) or failures >= FAILURES:
            return True
        return bool(failures and not found[-1].get("strong", True) and not memory.get("waiting"))

    def _round(self, found: list[Memory]) -> Round:
        latest = self._latest
        if latest is None or latest.number != len(found):
            done, sample = 0, self.sample
            if latest is not None and latest.number < len(found):
                done, sample = latest.number, latest.sample
                latest.release()
            for motif in found[done:]:
                sample = without(sample, motif)
            self._latest = latest = Round(
                len(found), sample, self.rules.longest, self.population * self.dishes
            )
        return latest
