"""The stages of a run: join profiles, and where that leaves doubt compare pairs and search."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np

from pilus.align.data.columns import Side, unpacked
from pilus.align.data.family import Family
from pilus.align.objectives.evidence import MAX_SEQUENCES, Comparison, Evidence, is_small
from pilus.align.objectives.objective import Objective
from pilus.align.objectives.sum_of_pairs import SumOfPairs
from pilus.align.options import AlignOptions
from pilus.align.pairs.guide import upgma, weights_of
from pilus.align.pairs.model import substitution_matrix
from pilus.align.profiles.adding import Adding
from pilus.align.profiles.progressive import Progressive
from pilus.align.search import methods
from pilus.align.search.space import Alignments, Columns
from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.loop import Loop
from pilus.engine.protocols import Legacy, Memory, Search, stage
from pilus.engine.state import State
from pilus.engine.storage.describe import Tag
from pilus.engine.tasks import Tasks
from pilus.errors import InputError, check_memory
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import clock

REVISIONS = {
    "auto": Tag("align/auto", 3), "memetic": Tag("align/memetic", 4),
    "progressive": Tag("align/progressive", 2), "slides": Tag("align/slides", 3),
}  # fmt: skip
SLIDES_SIZE = 64
FAIRLY_SURE, SURE, VERY_SURE, NEARLY_CERTAIN = 0.8, 0.9, 0.95, 0.99
"""Mean confidences of a progressive alignment; see `Stages._in_doubt`."""
GENE_LENGTH = 600
"""Nucleotide rows from this length on are genes, on which a search gains least."""
CHEAP_ROWS, CHEAP_CELLS = 250, 1e9
DOUBT_ROWS = 500
"""With more rows the profiles are so deep that a search as often loses accuracy as gains it."""
SEARCH_RESIDUES, SEARCH_CELLS = 1_000_000, 3e9
"""Past either, the method auto makes no search."""
HURRY_SECONDS = 0.25
"""How long a run that is cut short goes on joining profiles."""


class Answer(NamedTuple):
    """An alignment, and what is known of it.

    Attributes
    ----------
    confidence
        Of each column.
    scores
        Its own, and then each input alignment's, by the `objective` of that name.
    method
        "memetic", "slides", "progressive" or "add"; or "rough" for a run that was cut short.
    original
        After adding, the columns that the alignment had.
    """

    columns: Array
    confidence: Floats
    scores: list[float]
    objective: str
    method: str
    original: Ints | None = None


@dataclass(frozen=True)
class _Part:
    """A step that works on its dish's memory alone."""

    work: Callable[[Memory], Tasks | None]

    def __call__(self, dish: Dish) -> Tasks | None:
        return self.work(dish.memory)


class _Redone(Objective):
    """The consistency of a finished run. The pairs are compared again only if it goes on."""

    repeatable = False

    def __init__(self, comparison: Comparison, rounds: int) -> None:
        self.comparison, self.rounds = comparison, rounds

    @cached_property
    def evidence(self) -> Evidence:
        return self.comparison.again(self.rounds)

    def column_scores(self, columns: Array) -> Floats:
        return self.evidence.consistency.column_scores(columns)

    def pair_up(self, a: Side, b: Side) -> Ints:
        return self.evidence.consistency.pair_up(a, b)


class Stages:
    """The plan.

    Its memory may hold "initial" alignments that it inherited, the "draft" from profiles, and the
    "evidence" from pairs. A search that has finished keeps a "summary" in place of the evidence.
    """

    def __init__(self, family: Family, options: AlignOptions) -> None:
        self.family, self.options, self.columns = family, options, Columns(family)
        self.plain, self.costs = options.method == "slides", _costs(family, options)
        usual = math.ceil((len(family.given) + 1) / options.dishes)
        self.size = options.population or (SLIDES_SIZE if self.plain else usual)
        total = self.size * options.dishes
        check_memory(f"a population of {total:,}", 12 * total * len(family.codes))
        self.evidence: Callable[[], Evidence] | None = None

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.family)

    @cached_property
    def drafting(self) -> Adding | Progressive:
        return Adding(self.family) if self.family.fixed_rows else Progressive(self.family)

    def search(self, memory: Memory) -> Search | None:
        if "done" in memory:
            return None
        if "evidence" in memory or "summary" in memory:
            return self._search(memory)
        if self._drafts(memory):
            return stage(self.columns, Objective(), _Part(self.drafting.tasks))
        parts = self.comparison.parts(self._rounds(memory))
        return stage(self.columns, Objective(), *map(_Part, parts))

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        if "evidence" in memory or "summary" in memory:
            memory["done"] = True
        elif not self._drafts(memory):
            memory["evidence"] = dishes[0].memory
        else:
            memory["draft"] = draft = dishes[0].memory
            if not (self._may_search and self._in_doubt(draft)):
                memory["done"] = True

    def inherit(self, legacy: Legacy) -> Memory:
        genes = legacy.genes(self.size * self.options.dishes)
        legacy.best = Archive()  # its score may be on another scale
        fits = genes and genes[0].shape[1] == len(self.family.codes)
        return {"initial": genes} if fits else {}

    def close(self, loop: Loop) -> None:
        """Once a search has finished, let its checkpoint go without the large evidence."""
        state, memory = loop.state, loop.state.memory
        if self.evidence and loop.reason != "max_time" and state.search_progress.generation >= 0:
            answer = self.answer(state, loop.search)
            distances = (
                None if self.comparison.sampled else cast(Alignments, loop.search.space).distances
            )
            memory.pop("evidence", None)
            memory["summary"] = {
                "distances": distances, "tolerance": loop.search.tolerance,
                "evaluations": state.evaluations, "found": [answer.confidence, answer.scores],
            }  # fmt: skip

    def answer(self, state: State, search: Search) -> Answer:
        """The best alignment of a run, wherever it has stopped."""
        family, memory, dish = self.family, state.plan_memory, state.dishes[0]
        members = state.best().members or dish.members
        if self.evidence and len(members):
            columns, summary = members.genes[0][0], memory.get("summary", {})
            if summary.get("evaluations") == state.evaluations:
                confidence, scores = summary["found"]
            else:
                confidence = self.evidence().confidence(family, columns)
                scores = self._scores(cast(Objective, search.fitness), columns)
            method = "slides" if self.plain else "memetic"
            return Answer(columns, confidence, scores, self.options.scored_by, method)
        draft, method = memory.get("draft"), "add" if family.fixed_rows else "progressive"
        if draft is None:
            starts = memory["initial"][0] if memory.get("initial") else family.given
            if len(starts):
                scores = self._scores(self._neighbours, starts[0])
                return Answer(
                    starts[0], np.zeros(starts[0].max() + 1), scores, "sum-of-pairs", "rough"
                )
            draft, method = self._hurried(dish if self._drafts(memory) else None), "rough"
        columns = unpacked(draft["columns"])
        scores, original = self._scores(self._neighbours, columns), draft["original"]
        return Answer(columns, draft["confidence"], scores, "sum-of-pairs", method, original)

    def _rounds(self, memory: Memory) -> int:
        """Of consistency. A third helps proteins, but would rescale an inherited run's score."""
        return 2 + (self.family.protein and is_small(self.family) and not memory.get("initial"))

    def _drafts(self, memory: Memory) -> bool:
        """Whether the stage that is due is that of profiles."""
        family, options = self.family, self.options
        if "draft" in memory or options.asks_for_search:
            return False
        if family.fixed_rows or options.method == "progressive":
            return True
        if len(family.given) or memory.get("initial"):
            return not self._affordable
        return not is_small(family) or self._fragments

    @cached_property
    def _fragments(self) -> bool:
        """Whether many rows are short. Pairs that do not overlap would mislead a search."""
        lengths = self.family.lengths
        return bool(np.quantile(lengths, 0.25) < lengths.max() / 2)

    @property
    def _affordable(self) -> bool:
        return len(self.family.codes) <= SEARCH_RESIDUES and len(self.family) <= MAX_SEQUENCES

    @property
    def _may_search(self) -> bool:
        family = self.family
        return not family.fixed_rows and self.options.method == "auto" and len(family) <= DOUBT_ROWS

    def _in_doubt(self, draft: Memory) -> bool:
        """Whether a progressive alignment's mean confidence is so low as to be worth a search."""
        if not self._affordable:
            return False
        family, confidence = self.family, draft["confidence"][unpacked(draft["columns"])].mean()
        genes = not family.protein and np.median(family.lengths) >= GENE_LENGTH
        if self._fragments and confidence >= (VERY_SURE if family.protein else FAIRLY_SURE):
            return False
        if confidence < SURE and not genes:
            return self.comparison.cells() < SEARCH_CELLS
        if confidence < (SURE if genes else NEARLY_CERTAIN) and len(family) <= CHEAP_ROWS:
            return self.comparison.cells() < CHEAP_CELLS
        return False

    def _search(self, memory: Memory) -> Search:
        family, options, comparison = self.family, self.options, self.comparison
        objective: Objective
        if summary := memory.get("summary"):
            objective = redone = _Redone(comparison, self._rounds(memory))
            self.evidence, distances = lambda: redone.evidence, summary["distances"]
        else:
            evidence = comparison.evidence(memory["evidence"])
            self.evidence, distances = lambda: evidence, evidence.distances
            objective = evidence.consistency
        distances = comparison.word_distances if distances is None else distances
        tree, (starts,) = upgma(distances), memory.get("initial") or (family.given,)
        if "draft" in memory:
            starts = unpacked(memory["draft"]["columns"])[None]
        if summary:
            starts = family.positions()[None]  # the dishes are full already
        elif not len(starts) or not (self.plain or memory.get("initial")):
            starts = np.concatenate([objective.progressive(family.offsets, tree)[None], starts])
        if options.scored_by == "sum-of-pairs":
            weights = np.ones(len(family)) if self.plain else weights_of(distances)
            pairs = np.argwhere(np.triu(comparison.chosen | comparison.chosen.T))
            objective = self._sum_of_pairs(pairs, weights)
        space = Alignments(family, objective, distances, tree)
        if self.plain:
            return methods.slides(space, starts, self.size, options.dishes)
        tolerance = summary["tolerance"] if summary else methods.tolerance(space, starts[0])
        size = self.size + ("draft" in memory)
        return methods.memetic(space, starts, size, options.dishes, options.transfer, tolerance)

    def _hurried(self, dish: Dish | None) -> Memory:
        """The draft of a run that was cut short, from as far as its dish has come."""
        drafting, answers = self.drafting, dish.tasks.answers if dish and dish.tasks else {}
        if isinstance(drafting, Adding):
            return drafting.hurried(dish.memory if dish else {}, answers)
        return drafting.hurried(dish.memory if dish else {}, answers, clock() + HURRY_SECONDS)

    def _scores(self, objective: Objective, columns: Array) -> list[float]:
        return [float(objective.column_scores(x).sum()) for x in (columns, *self.family.given)]

    @cached_property
    def _neighbours(self) -> Objective:
        """The sum of pairs over neighbouring rows, which needs no evidence."""
        rows = np.arange(len(self.family))
        return self._sum_of_pairs(np.column_stack([rows[:-1], rows[1:]]), np.ones(len(rows)))

    def _sum_of_pairs(self, pairs: Ints, weights: Floats) -> Objective:
        matrix, opening, extension = self.costs.values()
        scores, pairs = (
            substitution_matrix(matrix, self.family.letters),
            np.ascontiguousarray(pairs),
        )
        return SumOfPairs(self.family, pairs, weights, scores, opening, extension)


def _costs(family: Family, options: AlignOptions) -> dict[str, Any]:
    """The sum of pairs' settings, with the usual ones for those left out."""
    usual = ("BLOSUM62", 11, 1) if family.protein else ("NUC.4.4", 15, 2)
    usual = ("identity", 0, 2) if options.method == "slides" else usual
    costs: dict[str, Any] = {"matrix": options.matrix or usual[0]}
    if options.matrix:
        substitution_matrix(options.matrix, family.letters)
    for name, default in ("gap_open", usual[1]), ("gap_extend", usual[2]):
        cost: Any = default if getattr(options, name) is None else getattr(options, name)
        if not isinstance(cost, Real) or not 0 <= float(cost) <= 1e6:
            raise InputError(f"{name} is a cost from 0 to 1,000,000, not {cost!r}")
        costs[name] = float(cost)
    return costs
