"""Putting new sequences or fragments into an alignment whose columns stay as they are."""

from __future__ import annotations

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pilus.align.data.columns import closed_up
from pilus.align.data.family import Family
from pilus.align.pairs.anchors import anchored, extended
from pilus.align.pairs.words import words_of
from pilus.align.profiles.insertions import align_site, shared_sites, widened
from pilus.align.profiles.profile import aligner_of, evenly_placed, pair_up, prepared
from pilus.align.profiles.progressive import TASK_COLUMNS, finished
from pilus.engine.protocols import Memory, Work
from pilus.engine.tasks import Tasks
from pilus.numerics.alphabets import GAPS
from pilus.numerics.arrays import Array, Ints

NEAREST = 0.4
"""The weight of a new row's nearest row in the profile that it is aligned to."""
COMPARISONS = 2e7
"""With more pairs of a new and an old row than this, the nearest is sought in a sample."""


class _Batch(NamedTuple):
    nearest: int
    rows: Ints


class Adding:
    """Its `tasks` leave "columns" (packed), "confidence" and the "original" columns in a memory.

    Between their two rounds it holds the residues' "places" among the old columns.
    """

    def __init__(self, family: Family) -> None:
        self.family, self.aligner, self.count = family, aligner_of(family), len(family.fixed_rows)
        gaps = np.frombuffer(GAPS.encode(), np.uint8)
        cells = (np.frombuffer(row.encode(), np.uint8) for row in family.fixed_rows)
        filled = (~np.isin(row, gaps).reshape(-1, family.unit).all(axis=1) for row in cells)
        self.columns = np.concatenate([np.flatnonzero(row).astype(np.int32) for row in filled])
        self.width = len(family.fixed_rows[0]) // family.unit
        self.used = np.flatnonzero(np.bincount(self.columns))
        self.placed = evenly_placed(family, closed_up(self.columns), self.count)
        self.profile = self.aligner.profile(self.placed, np.arange(self.count))

    def tasks(self, memory: Memory) -> Tasks:
        """Place the new rows, in batches that share their nearest old row; then the insertions."""
        if "places" not in memory:
            return Tasks("new sequences", self._place, self._batches, partial(self._keep, memory))
        family = self.family
        sites = shared_sites(family, memory["places"])

        def keep(answers: list[list[Array]]) -> None:
            *new, old = widened(memory.pop("places"), memory["confidence"], sites, answers)
            memory.update(finished(family, *new))
            memory["original"] = memory["original"][old]

        one = partial(align_site, family.codes, self.aligner, words_of(family))
        return Tasks("insertions", one, sites, keep)

    def hurried(self, memory: Memory, answers: dict[int, list[Array]]) -> Memory:
        """Finish at once, by laying the rows that have no answer yet along their anchors."""
        if "places" in memory:
            return finished(self.family, memory["places"], memory["confidence"])
        (_, hub, columns, _), family, every = prepared(self.profile), self.family, []
        for k, batch in enumerate(self._batches):
            if k in answers:
                every.append(answers[k])
                continue
            own = (family.codes[family.span(row)] for row in batch.rows)
            sure = (anchored(codes, hub, self.aligner.scores)[0] for codes in own)
            places = np.concatenate([extended(partners, len(hub)) for partners in sure])
            every.append([np.append(columns, -1)[places], np.zeros(len(places))])
        self._keep(memory := {}, every)
        return finished(family, memory["places"], memory["confidence"])

    @cached_property
    def _batches(self) -> list[_Batch]:
        family, count, words = self.family, self.count, words_of(self.family)
        sketches = words.sketches(family.codes, family.offsets)
        old = np.arange(0, count, 1 + int(count * (len(family) - count) / COMPARISONS))
        nearest = old[words.distances(sketches[count:], sketches[old]).argmin(axis=1)]
        order, most = nearest.argsort(kind="stable"), 1 + TASK_COLUMNS // self.width
        return [
            _Batch(int(nearest[alike[0]]), count + alike[k : k + most])
            for alike in np.split(order, np.flatnonzero(np.diff(nearest[order])) + 1)
            for k in range(0, len(alike), most)
        ]

    def _place(self, batch: _Batch, memory: Memory) -> list[Array]:
        """A task: the column of each residue or -1, and its probability."""
        family, aligner = self.family, self.aligner
        own, blend = aligner.profile(self.placed, np.array([batch.nearest])), self.profile.copy()
        blend *= 1 - NEAREST
        blend[: len(own)] += NEAREST * self.count * own
        target = prepared(blend)
        new = (aligner.sequence(family.codes[family.span(row)]) for row in batch.rows)
        places, chances, _ = zip(*(pair_up(one, target, aligner) for one in new), strict=True)
        return [np.concatenate(places).astype(np.int32), np.concatenate(chances).astype(np.float32)]

    def _keep(self, memory: Memory, answers: list[list[Array]]) -> Work:
        family, old = self.family, len(self.columns)
        places, chances = np.empty(len(family.codes), np.int32), np.zeros(len(family.codes), "f4")
        places[:old], goals = self.columns, np.append(self.used, -1)
        for batch, (own, sure) in zip(self._batches, answers, strict=True):
            residues = family.residues(batch.rows)
            places[residues], chances[residues] = goals[own], sure
        # An old residue is sure of its column, and a pair is as sure as both of its residues.
        chances[:old] = 1
        depths, sums, squares = (
            np.bincount(places + 1, weights, self.width + 1)[1:]
            for weights in (None, chances, chances**2)
        )
        confidence = (sums**2 - squares) / np.maximum(depths * (depths - 1), 1)
        memory.update(places=places, confidence=confidence.clip(0, 1))
        return Work(finished=False)
