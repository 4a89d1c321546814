"""The stages of a run: compare the sequences in pairs, and then search."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from pilus.align.data.family import Family
from pilus.align.objectives.evidence import Comparison, Evidence
from pilus.align.objectives.objective import Objective
from pilus.align.objectives.sum_of_pairs import SumOfPairs
from pilus.align.options import AlignOptions
from pilus.align.pairs.guide import upgma, weights_of
from pilus.align.pairs.model import substitution_matrix
from pilus.align.search import methods
from pilus.align.search.space import Alignments, Columns
from pilus.engine.dish import Dish
from pilus.engine.protocols import Legacy, Memory, Search, stage
from pilus.engine.storage.describe import Tag
from pilus.errors import InputError, check_memory
from pilus.numerics.arrays import Array, Flags, Floats

REVISIONS = {"memetic": Tag("align/memetic", 2), "slides": Tag("align/slides", 2)}
SLIDES_SIZE = 64
QUICK_CELLS = 1.2e8
"""The dynamic programming that a quick alignment may spend: about half a second."""


class Stages:
    """The plan. Its memory holds the "evidence", and any "initial" alignments that it inherited.

    `evidence` and `objective` are None until the pairs have been compared.
    """

    def __init__(self, family: Family, options: AlignOptions) -> None:
        self.family, self.options, self.columns = family, options, Columns(family)
        self.plain, self.costs = options.method == "slides", _costs(family, options)
        usual = max(4, math.ceil((len(family.given) + 1) / options.dishes))
        self.size = options.population or (SLIDES_SIZE if self.plain else usual)
        total = self.size * options.dishes
        check_memory(f"a population of {total:,}", 12 * total * len(family.codes))
        self.comparison = Comparison(family)
        self.evidence: Evidence | None = None
        self.objective: Objective | None = None

    def search(self, memory: Memory) -> Search | None:
        if "done" in memory:
            return None
        if "evidence" not in memory:
            return stage(self.columns, Objective(), *self.comparison.steps)
        family, options = self.family, self.options
        self.evidence = evidence = self.comparison.evidence(memory["evidence"])
        self.objective = evidence.consistency
        if options.scored_by == "sum-of-pairs":
            weights = np.ones(len(family)) if self.plain else weights_of(evidence.distances)
            self.objective = self._sum_of_pairs(evidence.chosen | evidence.chosen.T, weights)
        space = Alignments(family, self.objective, evidence.distances, evidence.tree)
        (starts,) = memory.get("initial") or (family.given,)
        if not len(starts) or not (self.plain or memory.get("initial")):
            own = evidence.consistency.progressive(family.offsets, space.tree)
            starts = np.concatenate([own[None], starts])
        if self.plain:
            return methods.slides(space, starts, self.size, options.dishes)
        return methods.memetic(space, starts, self.size, options.dishes, options.transfer)

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        memory.update({"done": True} if "evidence" in memory else {"evidence": dishes[0].memory})

    def inherit(self, legacy: Legacy) -> Memory:
        return {"initial": legacy.genes(self.size * self.options.dishes)}

    def quick(self) -> Array:
        """For a run that stopped before its search: an input alignment, or a rough one."""
        if len(self.family.given):
            return np.asarray(self.family.given[0])
        tree = upgma(self.comparison.word_distances)
        return self.quick_objective.progressive(self.family.offsets, tree, QUICK_CELLS)

    @cached_property
    def quick_objective(self) -> Objective:
        """The sum of pairs over neighbouring rows, which needs no evidence."""
        count = len(self.family)
        return self._sum_of_pairs(np.eye(count, k=1, dtype=np.bool_), np.ones(count))

    def _sum_of_pairs(self, compared: Flags, weights: Floats) -> Objective:
        matrix, opening, extension = self.costs.values()
        pairs = np.ascontiguousarray(np.argwhere(np.triu(compared)))
        scores = substitution_matrix(matrix, self.family.letters)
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
