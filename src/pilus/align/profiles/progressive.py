"""Progressive alignment in rounds: find close clusters, join them on the workers, and repeat.

At first each sequence is a cluster. Later rounds compare the clusters' consensus sequences, which
stand for their ancestors, and so are closer to each other than their members are.
"""

from __future__ import annotations

import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pilus.align.data.columns import packed, stacked
from pilus.align.data.family import Family
from pilus.align.pairs.words import words_of
from pilus.align.profiles import grouping
from pilus.align.profiles.profile import BEGINS, Aligner, Placed, confidence_of, consensus, joined
from pilus.align.profiles.rough import laid_out
from pilus.engine.protocols import Memory, Work
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import clock, kernel

TASK_COLUMNS = 200_000
"""About how many columns one task joins."""
SCORED_CELLS, SCORED_SHARE = 4e8, 0.2
"""The most cells, and clusters for each row, with which a round compares profiles for its tree."""
BALANCE = 0.75
"""In a join, each cluster weighs its number of rows to this power."""
WIDEST, SPARSE = 1.5, 0.02
"""A cluster that is so much wider than its longest row stops aligning columns as sparse as this."""


class Joined(NamedTuple):
    """A new cluster.

    Attributes
    ----------
    rows, weights
        Its rows, and their weights.
    goals, firsts
        Where the columns of the old clusters go, end to end; and where each row's cluster starts.
    confidence
        Of its columns.
    """

    rows: Ints
    weights: Floats
    goals: Array
    firsts: Ints
    confidence: Floats


class Progressive:
    """Its `tasks`, asked for again and again, leave in a memory what `finished` gives.

    Until then the memory holds the rows' `Placed` values, each row's "cluster", and between the two
    halves of a round the "groups" to join.
    """

    def __init__(self, family: Family) -> None:
        self.family, self.aligner, self.words = family, Aligner(family), words_of(family)

    def tasks(self, memory: Memory) -> Tasks:
        """The next half of a round."""
        placed, clusters = self.placed(memory)
        if "groups" not in memory:
            return self._group(placed, clusters, memory)
        members, sizes = memory["groups"]
        groups = [[clusters[k] for k in group] for group in np.split(members, sizes.cumsum()[:-1])]
        batches: list[list[list[Ints]]] = [[]]
        room = self._most
        for group in groups:
            if len(group) > room:
                batches, room = [*batches, []], self._most
            batches[-1].append(group)
            room -= len(group)
        keep = partial(self._keep, placed, memory)
        return Tasks(f"{len(clusters):,} clusters", partial(self._join_all, placed), batches, keep)

    def placed(self, memory: Memory) -> tuple[Placed, list[Ints]]:
        """The alignment so far, and the rows of each of its clusters."""
        family = self.family
        if "placed" not in memory:
            start = family.positions(), np.ones(len(family)), np.zeros(len(family.codes), "f4")
            alone = list(np.arange(len(family))[:, None])
            return Placed(family.codes, family.offsets, *start), alone
        order = memory["cluster"].argsort(kind="stable")
        clusters = np.split(order, np.flatnonzero(np.diff(memory["cluster"][order])) + 1)
        return Placed(family.codes, family.offsets, *memory["placed"]), clusters

    def hurried(self, memory: Memory, answers: dict[int, Any], deadline: float) -> Memory:
        """Go on from a memory and its tasks' answers until a deadline, and then finish at once.

        The clusters that are left are laid along their anchors, with no dynamic programming.
        """
        memory = copy.deepcopy(memory)
        while "columns" not in memory and (answers or clock() < deadline):
            tasks, joining = self.tasks(memory), "groups" in memory
            found = [
                answers[k] if k in answers else tasks.function(item, {})
                for k, item in enumerate(tasks.items)
                if k in answers or clock() < deadline
            ]
            if found and (joining or len(found) == len(tasks.items)):
                tasks.then(found)
            answers = {}
        if "columns" in memory:
            return memory
        placed, clusters = self.placed(memory)
        found = [self.consensus(placed, rows) for rows in clusters]
        sequences, places = [codes for codes, _ in found], np.empty_like(placed.places)
        laid, width = laid_out(
            sequences, self._sketches(sequences), self.words, self.aligner.scores
        )
        for rows, (_, columns), own in zip(clusters, found, laid, strict=True):
            residues = self.family.residues(rows)
            goals = np.full(placed.places[residues].max() + 2, -1)
            goals[columns] = own
            places[residues] = goals[placed.places[residues]]
        return finished(self.family, places, np.zeros(width))

    @property
    def _most(self) -> int:
        return max(3, int(TASK_COLUMNS / self.family.lengths.mean()))

    def _group(self, placed: Placed, clusters: list[Ints], memory: Memory) -> Tasks:
        def keep(trees: list[list[Array]]) -> Work:
            groups = grouping.groups(trees, grouping.sizes_of(sketches), self._most)
            memory["groups"] = [np.concatenate(groups), np.array(list(map(len, groups)))]
            return Work(finished=False)

        sketches = self._sketches([self.consensus(placed, rows)[0] for rows in clusters])
        count, table = len(clusters), self.family.lengths.mean() ** 2
        few = 2 < count <= min(SCORED_SHARE * len(self.family), grouping.BUCKET)
        if few and count * grouping.CANDIDATES * table <= SCORED_CELLS:
            pairs = grouping.doubtful_pairs(self.words, sketches)
            if len(pairs):
                batches = np.array_split(pairs, 1 + int(len(pairs) * table / 1e7))
                return Tasks(
                    "guide tree", partial(self._similarities, placed, clusters), batches,
                    lambda found: keep([grouping.scored_tree(count, pairs, np.concatenate(found))]),
                )  # fmt: skip
        buckets = grouping.buckets(self.words, sketches, len(clusters))
        return Tasks(
            "guide tree", partial(grouping.bucket_tree, self.words, sketches), buckets, keep
        )

    def _similarities(
        self, placed: Placed, clusters: list[Ints], pairs: Ints, memory: Memory
    ) -> Floats:
        """A task: for some pairs of clusters, the log odds for each column of the shorter."""
        aligner = self.aligner
        own = {k: aligner.prepared(aligner.profile(placed, clusters[k])) for k in np.unique(pairs)}
        shorter = [max(min(len(own[a].codes), len(own[b].codes)), 1) for a, b in pairs]
        return np.asarray(np.divide([own[a].pair_up(own[b]).log_odds for a, b in pairs], shorter))

    def consensus(self, placed: Placed, rows: Ints) -> tuple[Array, Ints]:
        """A cluster's consensus sequence, and the column of each letter."""
        if len(rows) == 1:
            codes = placed.codes[self.family.span(rows[0])]
            return codes, np.arange(len(codes))
        return consensus(self.aligner.profile(placed, rows))

    def _sketches(self, sequences: list[Array]) -> Array:
        return self.words.sketches(np.concatenate(sequences), np.cumsum([0, *map(len, sequences)]))

    def _join_all(self, placed: Placed, groups: list[list[Ints]], memory: Memory) -> list[Array]:
        """A task: the fields of each group's `Joined` end to end, and then their lengths."""
        found = [self._join(placed, clusters) for clusters in groups]
        sizes = np.array([list(map(len, one)) for one in found])
        return [*map(np.concatenate, zip(*found, strict=True)), sizes]

    def _join(self, placed: Placed, clusters: list[Ints]) -> Joined:
        profiles = [self.aligner.profile(placed, rows) for rows in clusters]
        order, joins = np.arange(2), np.array([[0, 1, 2]])
        if len(clusters) > 2:
            sketches = self._sketches([consensus(own)[0] for own in profiles])
            order, joins = grouping.word_tree(self.words, sketches)[0]
        clusters, profiles = [clusters[k] for k in order], [profiles[k] for k in order]
        sizes, moves = list(map(len, clusters)), []
        for start, middle, _ in joins.tolist():
            a, b = profiles[start], profiles[middle]
            share = 1 / (1 + (sizes[middle] / sizes[start]) ** BALANCE)
            pairing = self.aligner.prepared(a).pair_up(self.aligner.prepared(b))
            both, ours, theirs = joined(a, b, pairing, share)
            profiles[start], profiles[middle] = both, both[:0].copy()
            sizes[start] += sizes[middle]
            moves.append((start, middle, ours, theirs, share))
        rows = np.concatenate(clusters)
        kept = _worth_keeping(profiles[0], self.family.lengths[rows].max())
        # From the root down, each clade learns where its columns end up.
        goals, shares = {0: np.where(kept, kept.cumsum() - 1, -1).astype(np.int32)}, {0: 1.0}
        for start, middle, ours, theirs, share in reversed(moves):
            goals[start], goals[middle] = goals[start][ours], goals[start][theirs]
            shares[start], shares[middle] = shares[start] * share, shares[start] * (1 - share)
        maps = [goals[k] for k in range(len(clusters))]
        firsts = np.repeat(np.cumsum([0, *map(len, maps[:-1])]), list(map(len, clusters)))
        weights = np.concatenate(
            [placed.weights[own] * shares[k] for k, own in enumerate(clusters)]
        )
        return Joined(rows, weights, np.concatenate(maps), firsts, confidence_of(profiles[0])[kept])

    def _keep(self, placed: Placed, memory: Memory, answers: list[list[Array]]) -> Work:
        family = self.family
        cluster = memory.setdefault("cluster", np.arange(len(family)))
        for *fields, sizes in answers:
            parts = (
                np.split(*each) for each in zip(fields, sizes.cumsum(axis=0)[:-1].T, strict=True)
            )
            for new in map(Joined._make, zip(*parts, strict=True)):
                _move(placed, new)
                cluster[new.rows], confidence = new.rows[0], new.confidence
        del memory["groups"]
        memory["placed"] = list(placed[2:])
        if (cluster != cluster[0]).any():
            return Work(finished=False)
        memory.clear()
        memory.update(finished(family, placed.places, confidence))
        return Work()


@kernel(allocates=False)
def _move(placed: Placed, new: Joined) -> None:
    _, offsets, places, weights, confidence = placed
    for k in range(len(new.rows)):
        row, first = new.rows[k], new.firsts[k]
        weights[row] = new.weights[k]
        for residue in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            if places[residue] >= 0:
                places[residue] = column = new.goals[np.uint64(first + places[residue])]
                confidence[residue] = new.confidence[np.uint64(max(column, 0))]


def finished(family: Family, places: Array, confidence: Floats) -> Memory:
    """What is kept of an alignment whose insertions are still to get their columns.

    "original" says where the columns went that were there before.
    """
    columns, goals = stacked(places, family.offsets, len(confidence))
    everywhere = np.zeros(goals[-1])
    everywhere[goals[:-1]] = confidence
    return {"columns": packed(columns), "confidence": everywhere, "original": goals[:-1]}


def _worth_keeping(cluster: Floats, longest: int) -> Array:
    most = int(WIDEST * longest)
    if len(cluster) <= most:
        return np.ones(len(cluster), np.bool_)
    present = cluster[:, :BEGINS].sum(axis=1)
    return np.asarray(present >= min(SPARSE, np.sort(present)[-most]))
