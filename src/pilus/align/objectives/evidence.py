"""From sequences to the library: which residues are likely to belong together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pilus.align.data.family import Family
from pilus.align.objectives.consistency import Consistency
from pilus.align.pairs import model as models
from pilus.align.pairs.anchors import Band, band_of, sure_partners, whole
from pilus.align.pairs.guide import (
    GuideTree,
    pair_weights,
    sampled_partners,
    upgma,
    weights_of,
)
from pilus.align.pairs.library import Entries, Library, Links, gather, relax
from pilus.align.pairs.pairhmm import Residues, new_scratch, posteriors
from pilus.align.pairs.words import word_distances
from pilus.engine.protocols import Memory
from pilus.engine.tasks import Tasks
from pilus.engine.workers.threads import side_by_side
from pilus.errors import InputError, check_memory
from pilus.numerics.arrays import Array, Flags, Floats
from pilus.numerics.jit import kernel

CUTOFF = 0.01
"""The least posterior probability that is kept; half of it after consistency."""
_LEAST = np.float32(CUTOFF / 2)
PATHS = 32
VOTE = 0.1
"""The weight of each input alignment beside the pair models' 1."""
PARTNERS = 12, 32
CELLS = 4e9
"""Partners are fewer where more would take over this many cells of dynamic programming."""
CLOSE = 0.28
"""The word distance of nucleotide sequences that are about 80% identical."""

FEW_CELLS = 5e7
"""Up to so many cells in all, each pair has its whole table, and otherwise a band."""
PAIR_CELLS, MARGIN = 1e8, 2
MAX_SEQUENCES = 5_000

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


def is_small(family: Family) -> bool:
    """Whether comparing all pairs in full takes only a moment."""
    lengths = family.lengths.astype(float)
    return bool(lengths.sum() ** 2 - lengths @ lengths < 2 * FEW_CELLS)


class Comparison:
    """Compares all pairs of sequences, or a sample in a large family, and makes them consistent.

    Its `parts` leave in their memory what `evidence` reads.
    """

    def __init__(self, family: Family) -> None:
        count, residues = len(family), len(family.codes)
        partners = int(np.clip(CELLS * count / residues**2, *PARTNERS))
        self.family, self.sampled = family, count > 2 * partners
        if count > MAX_SEQUENCES:
            raise InputError(
                f"a search takes up to {MAX_SEQUENCES:,} sequences, and {count:,} would need "
                f"{120 * residues * partners / 2**30:,.1f} GiB; use the method progressive"
            )
        held = 120 * residues * (partners if self.sampled else count)
        check_memory(f"aligning {count:,} sequences", held)
        self.chosen: Flags = ~np.eye(count, dtype=np.bool_)
        if self.sampled:
            self.chosen = sampled_partners(self.word_distances, partners)

    def parts(self, rounds: int) -> list[Callable[[Memory], Tasks | None]]:
        """The work in order, with so many rounds of consistency."""
        return [self._compare, *[self._relax] * rounds, self._weigh]

    def cells(self) -> float:
        """About how many cells of dynamic programming the pairs take."""
        pairs = np.argwhere(self.chosen & ~np.triu(self.chosen.T))
        sample = pairs[np.linspace(0, len(pairs) - 1, 9).astype(np.int64)]
        return float(len(pairs) * np.mean([self._task.band(x, y).starts[-1] for x, y in sample]))

    def again(self, rounds: int) -> Evidence:
        """Compare the pairs here and now, for a run whose checkpoint has let the evidence go."""
        memory: Memory = {}
        for part in self.parts(rounds):
            if tasks := part(memory):
                tasks.then([tasks.function(item, {}) for item in tasks.items])
        return self.evidence(memory)

    @cached_property
    def _task(self) -> _Posteriors:
        return _Posteriors(self.family, self._model())

    def evidence(self, memory: Memory) -> Evidence:
        consistency, distances = Consistency(Library(*memory["weighted"])), memory["distances"]
        direct = Library(*memory["direct"])
        return Evidence(consistency, direct, self.chosen, distances, upgma(distances))

    @cached_property
    def word_distances(self) -> Array:
        return word_distances(self.family)

    def _compare(self, memory: Memory) -> Tasks:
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
            memory["distances"] = self.word_distances if self.sampled else distances
            memory["direct"] = list(gather(parts, len(family.codes), len(family.given) > 0))

        return Tasks("pairs of sequences", self._task, groups, keep)

    def _relax(self, memory: Memory) -> Tasks:
        def keep(answers: list[Array]) -> None:
            memory["relaxed"] = np.concatenate(answers)

        family, trust = self.family, weights_of(memory["distances"])
        links = Links(family.offsets, family.owners, self.chosen, trust, PATHS)
        one = partial(_relaxed, _latest(memory), links)
        return Tasks("consistency", one, range(len(family)), keep)

    def _weigh(self, memory: Memory) -> None:
        family, chosen, library = self.family, self.chosen, _latest(memory)
        weights = pair_weights(upgma(memory["distances"]), chosen | chosen.T)
        shares = np.where(chosen.T, weights / 2, weights)  # where both have a pair, each gives half
        parts = side_by_side(partial(_strong, family, library, shares), range(len(family)))
        del library, memory["relaxed"]
        parts += [(other, own, given) for own, other, given in parts]
        memory["weighted"] = list(gather(parts, len(family.codes)))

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
        self.residues = [Residues(own, model.openness(own, len(family.letters))) for own in codes]
        self.scores = None if is_small(family) else models.anchor_scores(family)

    def band(self, x: int, y: int) -> Band:
        ours, theirs = self.residues[x].codes, self.residues[y].codes
        if self.scores is None:
            return whole(len(ours), len(theirs))
        return _band(ours, theirs, self.scores)

    def __call__(self, pairs: _Pairs, memory: Memory) -> list[Array]:
        family, x, scratch = self.family, pairs.row, new_scratch(self.longest)
        share = np.float32(1 / (1 + VOTE * len(family.given)))
        found, distances, own = [], [], family.span(x)
        for y in pairs.partners:
            i, j, chances = posteriors(
                self.residues[x], self.residues[y], self.ensemble, self.band(x, y), CUTOFF, scratch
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


@kernel
def _band(x: Array, y: Array, scores: Floats) -> Band:
    return band_of(sure_partners(x, y, scores), len(y), MARGIN, PAIR_CELLS)


def _latest(memory: Memory) -> Library:
    direct = Library(*memory["direct"])
    return direct._replace(weights=memory.get("relaxed", direct.weights))


def _relaxed(library: Library, links: Links, row: int, memory: Memory) -> Array:
    return relax(library, links, row)


def _strong(family: Family, library: Library, shares: Array, row: int) -> Entries:
    """A sequence's entries that are worth keeping, each times the share of its partner."""
    return _kept(library, family.owners, shares[row], *family.offsets[row : row + 2].tolist())


@kernel
def _kept(library: Library, owners: Array, shares: Array, first: int, end: int) -> Entries:
    (starts, partners, weights), count = library, 0
    for k in range(starts[first], starts[end]):
        count += weights[k] > _LEAST
    own, other = np.empty(count + 1, np.int32), np.empty(count + 1, np.int32)
    given, count = np.empty(count + 1, np.float32), 0
    for residue in range(first, end):
        for k in range(starts[residue], starts[residue + 1]):
            own[count], other[count] = residue, partners[k]
            given[count] = weights[k] * shares[owners[partners[k]]]
            count += weights[k] > _LEAST
    return own[:count], other[:count], given[:count]
