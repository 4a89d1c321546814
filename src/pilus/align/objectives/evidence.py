"""From sequences to the library: which residues are likely to belong together."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pilus.align.data.family import Family
from pilus.align.objectives.consistency import Consistency
from pilus.align.pairs import model as models
from pilus.align.pairs.guide import (
    GuideTree,
    pair_weights,
    sampled_partners,
    upgma,
    weights_of,
    word_distances,
)
from pilus.align.pairs.library import Entries, Library, Links, gather, relax
from pilus.align.pairs.pairhmm import Residues, new_scratch, posteriors
from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory
from pilus.engine.tasks import Tasks
from pilus.errors import check_memory
from pilus.numerics.arrays import Array, Flags, Floats

CUTOFF = 0.01
"""The least posterior probability that is kept; half of it after consistency."""
ROUNDS = 2
PATHS = 32
VOTE = 0.1
"""The weight of each input alignment beside the pair models' 1."""
PARTNERS = 12, 32
CELLS = 4e9
"""Partners are fewer where more would take over this many cells of dynamic programming."""
CLOSE = 0.28
"""The word distance of nucleotide sequences that are about 80% identical."""

TASK_CELLS = 2e7
"""The dynamic programming of one task, unless a single pair takes more."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What comparing the sequences in pairs has shown.

    Attributes
    ----------
    consistency
        Holds each probability times its pair's weight, under both of its residues.
    direct
        The probabilities before consistency, which ranks pairs better but understates them.
    chosen
        Whether the row's sequence has the column's as a partner in `direct`.
    """

    consistency: Consistency
    direct: Library
    chosen: Flags
    distances: Array
    tree: GuideTree

    def confidence(self, family: Family, columns: Array) -> Floats:
        """The mean probability of each column's pairs; 0 for a column without one."""
        present = np.zeros((len(family), int(columns.max()) + 1), np.bool_)
        present[family.owners, columns] = True
        pairs = np.zeros(present.shape[1])
        for row in range(len(family)):
            own = columns[family.span(row)]
            pairs[own] += present[np.ix_(self.chosen[row], own)].sum(axis=0) / 2
        return np.minimum(
            Consistency(self.direct).column_scores(columns) / np.maximum(pairs, 0.5), 1
        )


class Comparison:
    """Compares all pairs of sequences, or a sample in a large family, and makes them consistent.

    Its `steps` leave in their dish's memory what `evidence` reads.
    """

    def __init__(self, family: Family) -> None:
        count, residues = len(family), len(family.codes)
        partners = int(np.clip(CELLS * count / residues**2, *PARTNERS))
        self.family, self.sampled = family, count > 2 * partners
        held = 120 * residues * (partners if self.sampled else count)
        check_memory(f"aligning {count:,} sequences", held)
        self.chosen: Flags = ~np.eye(count, dtype=np.bool_)
        if self.sampled:
            self.chosen = sampled_partners(self.word_distances, partners)
        self.steps = self._compare, *[self._relax] * ROUNDS, self._weigh

    def evidence(self, memory: Memory) -> Evidence:
        consistency, distances = Consistency(Library(*memory["weighted"])), memory["distances"]
        direct = Library(*memory["direct"])
        return Evidence(consistency, direct, self.chosen, distances, upgma(distances))

    @cached_property
    def word_distances(self) -> Array:
        return word_distances(self.family)

    def _compare(self, dish: Dish) -> Tasks:
        family, chosen = self.family, self.chosen
        groups = []
        for x in range(len(family)):
            mutual = chosen[x] & chosen[:, x]
            most = max(1, int(TASK_CELLS / (family.lengths[x] * family.lengths.max())))
            for others, mirrored in (mutual[:x], True), (chosen[x] & ~mutual, False):
                ys = np.flatnonzero(others).tolist()
                groups += [_Pairs(x, ys[k : k + most], mirrored) for k in range(0, len(ys), most)]

        def keep(answers: list[list[Array]]) -> None:
            parts: list[Entries] = []
            distances = np.zeros(chosen.shape, np.float32)
            for (x, ys, mirrored), (own, other, weights, apart) in zip(
                groups, answers, strict=True
            ):
                parts += [(own, other, weights), (other, own, weights)][: 1 + mirrored]
                distances[x, ys] = distances[ys, x] = apart
            dish.memory["distances"] = self.word_distances if self.sampled else distances
            dish.memory["direct"] = list(gather(parts, len(family.codes)))

        return Tasks("pairs of sequences", _Posteriors(family, self._model()), groups, keep)

    def _relax(self, dish: Dish) -> Tasks:
        def keep(answers: list[Array]) -> None:
            dish.memory["relaxed"] = np.concatenate(answers)

        family, trust = self.family, weights_of(dish.memory["distances"])
        links = Links(family.offsets, family.owners, self.chosen, trust, PATHS)
        one = partial(_relaxed, _latest(dish.memory), links)
        return Tasks("consistency", one, range(len(family)), keep)

    def _weigh(self, dish: Dish) -> None:
        family, chosen, library = self.family, self.chosen, _latest(dish.memory)
        weights = pair_weights(upgma(dish.memory["distances"]), chosen | chosen.T)
        shares = np.where(chosen.T, weights / 2, weights)  # where both have a pair, each gives half
        parts = [_strong(family, library, row, shares[row]) for row in range(len(family))]
        del library, dish.memory["relaxed"]
        parts += [(other, own, given) for own, other, given in parts]
        dish.memory["weighted"] = list(gather(parts, len(family.codes)))

    def _model(self) -> models.PairModel:
        """RNA's model suits whole, diverged molecules; it would stretch fragments of close ones."""
        if self.family.protein:
            return models.PROTEIN
        if self.family.alphabet == "rna":
            distances = self.word_distances[np.triu_indices(len(self.family), 1)]
            return models.RNA if np.median(distances) > CLOSE else models.DNA
        return models.DNA


class _Pairs(NamedTuple):
    """A sequence, some of its partners, and whether each of those has it as a partner too."""

    row: int
    partners: list[int]
    mirrored: bool


class _Posteriors:
    """The task of comparing some pairs. It gives their entries, and then their distances."""

    def __init__(self, family: Family, model: models.PairModel) -> None:
        self.family, self.longest = family, int(family.lengths.max())
        self.ensemble = model.ensemble(family.protein, self.longest)
        codes = (family.codes[family.span(row)] for row in range(len(family)))
        self.residues = [Residues(own, model.openness(own)) for own in codes]

    def __call__(self, pairs: _Pairs, memory: Memory) -> list[Array]:
        family, x, scratch = self.family, pairs.row, new_scratch(self.longest)
        share = np.float32(1 / (1 + VOTE * len(family.given)))
        found, distances, own = [], [], family.span(x)
        for y in pairs.partners:
            i, j, chances = posteriors(
                self.residues[x], self.residues[y], self.ensemble, CUTOFF, scratch
            )
            other = family.span(y)
            sure = np.square(chances).sum() / min(family.lengths[x], family.lengths[y])
            distances.append(1 - sure)
            found.append((i + int(own.start), j + int(other.start), chances * share))
            for columns in family.given:
                j = columns[other][:-1].searchsorted(columns[own])
                i = np.flatnonzero(columns[other][j] == columns[own])
                ours, theirs = np.array([i + own.start, j[i] + other.start], np.int32)
                found.append((ours, theirs, np.full(len(i), VOTE * share, np.float32)))
        return [*map(np.concatenate, zip(*found, strict=True)), np.array(distances)]


def _latest(memory: Memory) -> Library:
    direct = Library(*memory["direct"])
    return direct._replace(weights=memory.get("relaxed", direct.weights))


def _relaxed(library: Library, links: Links, row: int, memory: Memory) -> Array:
    return relax(library, links, row)


def _strong(family: Family, library: Library, row: int, shares: Array) -> Entries:
    """A sequence's entries that are worth keeping, each times the share of its partner."""
    span = family.span(row)
    starts = library.starts[span.start : span.stop + 1]
    own = np.repeat(np.arange(span.start, span.stop, dtype=np.int32), np.diff(starts))
    kept = np.flatnonzero(library.weights[starts[0] : starts[-1]] > CUTOFF / 2)
    partners, weights = library.partners[starts[0] + kept], library.weights[starts[0] + kept]
    return own[kept], partners, weights * shares[family.owners[partners]]
