"""The plan for a set too small to split: search all of it, and its shuffles in the same way."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import takewhile

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Legacy, Memory, Search, Work, stage
from pilus.engine.state import State
from pilus.engine.tasks import Tasks
from pilus.motif.data.bases import Bases
from pilus.motif.data.contrast import CONTROL, Contrast
from pilus.motif.data.sample import Sample
from pilus.motif.data.shuffles import shuffled
from pilus.motif.likelihood.climb import Model, search
from pilus.motif.likelihood.text import Background
from pilus.motif.matrices.significance import is_tract, leaning, log_p_value, log_p_value_among
from pilus.motif.matrices.weights import BIT, all_sites, apart, log_odds
from pilus.motif.search.rounds import Enrichment
from pilus.motif.search.strings import Strings
from pilus.motif.search.verdicts import (
    Rules,
    described,
    judged,
    only_strand,
    probabilities_of,
    ranked,
    without,
)
from pilus.numerics.arrays import Floats
from pilus.numerics.streams import new_stream

SEEDS = 160
NULL_BASES = 1_500_000
FEWEST_NULLS, MOST_NULLS = 50, 200
"""The shuffled sets that are searched: as many as hold NULL_BASES, within these limits."""

FIRST_NULLS, HOPELESS = 24, 5
"""If HOPELESS of the first ones score as much as the set itself, no more are searched."""

AT_SHARE, TRACT_NATS, TRACT_BASES = 0.75, 3.0, 10_000
"""Ordinary DNA has tracts that its shuffles lack: of A and T, and of purines.
A matrix of such a kind must score TRACT_NATS more for each doubling of the set from TRACT_BASES,
and one of A and T so much more again."""

FAILURES = 2
"""Later models score less and less, so there is little use in going on."""


@dataclass(eq=False)
class SmallSet:
    """Its memory holds the best score of each shuffled set as "nulls", whether those are "enough",
    and the motifs "found". The search for a motif counts as one evaluation.
    """

    sample: Sample
    rules: Rules

    @cached_property
    def background(self) -> Background:
        return Background.of(self.sample.test, self.sample.both, self.rules.longest)

    @cached_property
    def _fitness(self) -> Enrichment:
        return Enrichment(self.sample.contrasts(0)[2])

    def search(self, memory: Memory) -> Search | None:
        verdicts = judged(found := memory.get("found", []), self.rules.alpha)
        if "enough" not in memory:
            more = partial(self._search_shuffles, memory.get("nulls", np.zeros(0)))
            return stage(Strings(self.rules.longest), self._fitness, more)
        failures = sum(motif["fails"] for motif in verdicts)
        if "exhausted" in memory or failures >= FAILURES or self.rules.are_met(found):
            return None
        step = partial(self._search_sample, found, memory["nulls"])
        return stage(Strings(self.rules.longest), self._fitness, step)

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        if "nulls" in (done := dishes[0].memory):
            memory.update(done)
        elif done["motif"] is None:
            memory["exhausted"] = True
        else:
            memory.setdefault("found", []).append(done["motif"])

    def inherit(self, legacy: Legacy) -> Memory:
        """Keep the motifs that passed."""
        found = legacy.memory.get("found", [])
        verdicts = zip(found, judged(found, self.rules.alpha), strict=True)
        return {"found": [motif for motif, _ in takewhile(lambda x: not x[1]["fails"], verdicts)]}

    def outcome(self, state: State) -> list[Memory]:
        """The motifs of a run. One cut short gives a first, tested on the shuffles that it has."""
        found = list(state.plan_memory.get("found", []))
        if state.final_memory is None and not found:
            tasks = state.dishes[0].tasks
            nulls = [*state.memory.get("nulls", ()), *(tasks.finished() if tasks else ())]
            quick = min(max(NULL_BASES // 3 // len(self.sample.test.codes), 1), 10)
            nulls += [self._null(number, {}) for number in range(len(nulls), quick)]
            found += filter(None, [self._next_motif(found, np.array(nulls))])
        return ranked(found, self.rules.alpha)

    def _search_shuffles(self, nulls: Floats, dish: Dish) -> Tasks:
        """Search the first shuffled sets; or, after those, the rest."""
        test = self.sample.test
        count = min(max(NULL_BASES // len(test.codes), FEWEST_NULLS), MOST_NULLS)

        def keep(scores: list[float]) -> None:
            dish.memory["nulls"] = np.append(nulls, scores)
            model = None if len(nulls) else self._best_model(test)
            if model is None or sum(score >= model.score for score in scores) >= HOPELESS:
                dish.memory["enough"] = True

        numbers = range(len(nulls), count if len(nulls) else FIRST_NULLS)
        return Tasks("shuffled sets", self._null, numbers, keep)

    def _null(self, number: int, _: Memory) -> float:
        bases = shuffled(new_stream(number, 1), self.sample.test, self.sample.order)
        model = self._best_model(bases)
        return model.score if model else -100.0

    def _best_model(self, bases: Bases) -> Model | None:
        seeds = self.background.seeds(bases, SEEDS)
        return next(iter(search(self.background.text(bases), seeds)), None)

    def _search_sample(self, found: list[Memory], nulls: Floats, dish: Dish) -> Work:
        if not dish.allowance:
            return Work(starved=True)
        dish.memory["motif"] = self._next_motif(found, nulls)
        return Work(1)

    def _next_motif(self, found: list[Memory], nulls: Floats) -> Memory | None:
        sample = reduce(without, found, self.sample)
        if (model := self._best_model(sample.test)) is None:
            return None
        whole = sample.contrasts(len(found))[2]
        motif = _described(whole, sample.test, model)
        log_p = log_p_value_among(model.score - _handicap(motif, len(sample.test.codes)), nulls)
        if whole.sizes[CONTROL]:  # which had no part in the search
            log_p = max(log_p, log_p_value(whole, whole, motif["weights"], motif["threshold"]))
        if self.rules.sided and (
            strand := only_strand(whole, motif["weights"], motif["threshold"])
        ):
            turned = Model(model.score, model.counts[::strand, ::strand], model.telling[::strand])
            motif = _described(replace(whole, both=False), sample.test, turned)
        return self.rules.placed(motif | {"log_p": log_p, "score": model.score}, found, self.sample)


def _handicap(motif: Memory, bases: int) -> float:
    """The nats by which a matrix must outscore the shuffles, if ordinary DNA favours its kind."""
    shares = probabilities_of(motif)
    at_rich = leaning(shares, "AT") > AT_SHARE
    doublings = max(math.log2(bases / TRACT_BASES), 0)
    return TRACT_NATS * (at_rich + doublings * (at_rich or is_tract(shares)))


def _described(whole: Contrast, test: Bases, model: Model) -> Memory:
    """A model as a motif, whose threshold lets as many sites through as the model has.

    It is no lower than a sequence reaches by chance, since a model may have a stray site.
    """
    counts = model.filled(whole.background)
    weights = log_odds(counts, whole.background) * model.telling[:, None]
    best = int(weights.max(axis=1).sum())
    floor = min(int(BIT * math.log2(test.lengths.mean() + 1)) - BIT, best // 2)
    scores = np.sort(apart(all_sites(test, weights, floor, whole.both), len(weights)).scores)
    least = scores[-round(counts[0].sum()) :].min(initial=best)
    return described(whole, counts, weights, int(least) - BIT // 2)
