"""A population: gene arrays and their scores, with the individual as the first axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pilus.errors import AnswerError
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.pareto import pareto_key

Genes: TypeAlias = tuple[Array, ...]
Scored: TypeAlias = tuple[Array, Floats, Floats]
"""A population of one gene array as a kernel takes it: genes, scores and violation."""


@dataclass(slots=True, eq=False)
class Population:
    """Genomes and what is known of them.

    Attributes
    ----------
    genes
        One or more C-contiguous arrays.
    scores
        (individuals, objectives). Lower is always better: a maximised value is stored negated.
    violation
        By how much the constraints are missed. A NaN fitness is stored as an infinite score
        with an infinite violation, so it ranks last; but it keeps a violation above 0.
    changed
        True where the genes have changed since they were scored.
    """

    genes: Genes
    scores: Floats
    violation: Floats
    changed: Flags

    @classmethod
    def unscored(cls, genes: Genes, objectives: int = 1) -> Population:
        """Wrap genes that have yet to be scored."""
        count = len(genes[0])
        scores = np.full((count, objectives), np.inf)
        return cls(genes, scores, np.zeros(count), np.ones(count, np.bool_))

    @classmethod
    def joined(cls, parts: Sequence[Population]) -> Population:
        """Copy several populations into one."""
        return cls(
            join([part.genes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.violation for part in parts]),
            np.concatenate([part.changed for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.changed)

    def arrays(self) -> Scored:
        """Views of the first gene array and of what is known of it."""
        return self.genes[0], self.scores, self.violation

    def take(self, rows: Ints | Sequence[int]) -> Population:
        """Copy some rows into a new population."""
        genes = tuple([array.take(rows, 0) for array in self.genes])
        scores = self.scores.take(rows, 0)
        return Population(genes, scores, self.violation.take(rows), self.changed.take(rows))

    def fill(self, source: Population, rows: Ints) -> None:
        """Overwrite every individual with the given rows of another population."""
        for number, array in enumerate(source.genes):
            array.take(rows, 0, self.genes[number], "clip")
        _take_scores(
            source.scores, source.violation, source.changed, rows,
            self.scores, self.violation, self.changed,
        )  # fmt: skip

    def put(self, rows: Ints | int, source: Population, source_rows: Ints | int) -> None:
        """Overwrite some rows with rows of another population."""
        for number, array in enumerate(source.genes):
            self.genes[number][rows] = array[source_rows]
        self.scores[rows] = source.scores[source_rows]
        self.violation[rows] = source.violation[source_rows]
        self.changed[rows] = source.changed[source_rows]

    def key(self) -> Floats:
        """What selection and survival sort by, lowest first; not to be written to.

        It is the score; a rank by the feasibility rules if a constraint is missed; and the
        front and crowding for several objectives.
        """
        if self.scores.shape[1] > 1:
            return pareto_key(self.scores, self.violation)
        if not _any_infeasible(self.scores, self.violation):
            return self.scores.ravel()
        ranks = np.empty(len(self))
        ranks[np.lexsort((self.scores.ravel(), self.violation))] = np.arange(len(self))
        return ranks

    def ranked_by_score(self) -> bool:
        """Whether there is one objective, and no constraint is missed by a scored genome."""
        return self.scores.shape[1] == 1 and not _any_infeasible(self.scores, self.violation)

    def without_genes(self) -> Population:
        """A view of the scores alone, which is cheap to join and to rank."""
        return Population((), self.scores, self.violation, self.changed)

    def beats(self, other: Population, other_rows: Ints) -> Flags:
        """Whether each individual is strictly better than (dominates) its row of `other`."""
        return _beats(self.scores, self.violation, other.scores, other.violation, other_rows)


def widened(blocks: Sequence[Floats]) -> Floats:
    """Stack blocks of a fitness's values. A block of failures is NaN, at the others' width."""
    failed = [bool(np.isnan(block[:, 0]).all()) for block in blocks]
    widths = {block.shape[1] for block, bad in zip(blocks, failed, strict=True) if not bad}
    if len(widths) > 1:
        raise AnswerError("the fitness must return the same count of numbers for each genome")
    width = widths.pop() if widths else 1
    pairs = zip(blocks, failed, strict=True)
    return np.concatenate([np.full((len(x), width), np.nan) if bad else x for x, bad in pairs])


def rows_of(genes: Genes, rows: Ints | list[int]) -> Genes:
    """Copy some rows of each gene array."""
    return tuple([array.take(rows, 0) for array in genes])


def join(parts: Sequence[Sequence[Array]]) -> Genes:
    """Concatenate genes or pieces, padding with zeros where their widths differ."""
    joined = []
    for arrays in zip(*parts, strict=True):
        try:
            joined.append(np.concatenate(arrays))
        except ValueError:
            widest = np.max([array.shape[1:] for array in arrays], axis=0)
            pads = [[(0, 0), *((0, more) for more in widest - x.shape[1:])] for x in arrays]
            joined.append(np.concatenate(list(map(np.pad, arrays, pads))))
    return tuple(joined)


@kernel(inline=True, allocates=False)
def beats_key(violation: float, score: float, key: tuple[float, float]) -> bool:
    """Whether a genome is better than a (violation, score)."""
    return (violation < key[0]) | ((violation == key[0]) & (score < key[1]))


@kernel(allocates=False)
def _take_scores(
    scores: Floats, violation: Floats, changed: Flags, rows: Ints,
    to_scores: Floats, to_violation: Floats, to_changed: Flags,
) -> None:  # fmt: skip
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        to_scores[i, 0], to_violation[i], to_changed[i] = (
            scores[row, 0],
            violation[row],
            changed[row],
        )
    for k in range(1, scores.shape[1]):
        for i in range(len(rows)):
            to_scores[i, k] = scores[rows[i], k]


@kernel(allocates=False)
def _any_infeasible(scores: Floats, violation: Floats) -> bool:
    found = False
    for i in range(len(violation)):
        # A failure already ranks last by its score.
        found |= (violation[i] > 0.0) & ((violation[i] < np.inf) | (scores[i, 0] < np.inf))
    return found


@kernel
def _beats(
    scores: Floats, violation: Floats, rival: Floats, rival_violation: Floats, rows: Ints
) -> Flags:
    wins = np.empty(len(rows), np.bool_)
    for i in range(len(rows)):
        no_worse, better = True, False
        for k in range(scores.shape[1]):
            no_worse &= scores[i, k] <= rival[rows[i], k]
            better |= scores[i, k] < rival[rows[i], k]
        missed = rival_violation[rows[i]]
        wins[i] = violation[i] < missed or (violation[i] == missed and no_worse and better)
    return wins
