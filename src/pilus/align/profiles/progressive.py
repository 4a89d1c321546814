"""Progressive alignment in rounds: find close clusters, join them on the workers, and repeat.

At first each sequence is a cluster. Later rounds compare the clusters' consensus sequences, which
stand for their ancestors, and so are closer to each other than their members are.
"""

from __future__ import annotations

import copy
from functools import partial
from typing import Any

import numpy as np

from pilus.align.data.columns import packed, stacked
from pilus.align.data.family import Family
from pilus.align.pairs.words import SHARED_RESIDUES, words_of
from pilus.align.profiles import grouping
from pilus.align.profiles.joining import Clusters, Joined, join, move, sketch_clusters
from pilus.align.profiles.profile import Placed, Prepared, aligner_of, pair_up, prepared
from pilus.align.profiles.rough import laid_out
from pilus.engine.protocols import Memory, Work
from pilus.engine.tasks import Tasks
from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import clock
from pilus.numerics.spans import spans

TASK_COLUMNS = 200_000
"""About the most columns that one task joins."""
TASKS, LEAST_COLUMNS = 48, 4000
"""A round is cut into so many tasks, where each then has enough columns to be worth one."""
SCORED_CELLS, SCORED_SHARE = 4e8, 0.2
"""The most cells, and clusters for each row, with which a round compares profiles for its tree."""


class Progressive:
    """Its `tasks`, asked for again and again, leave in a memory what `finished` gives.

    Until then the memory holds the rows' `Placed` values, each row's "cluster", and between the two
    halves of a round the "groups" to join.
    """

    def __init__(self, family: Family) -> None:
        self.family, self.aligner, self.words = family, aligner_of(family), words_of(family)

    def tasks(self, memory: Memory) -> Tasks:
        """The next half of a round."""
        placed, clusters = self.placed(memory)
        if "groups" not in memory:
            return self._group(placed, clusters, memory)
        members, sizes = memory["groups"]
        most = min(max(len(members) / TASKS, self._most * LEAST_COLUMNS / TASK_COLUMNS), self._most)
        batches: list[list[Ints]] = []
        room, start = 0.0, 0
        for size in sizes.tolist():
            if size > room:
                batches.append([])
                room = most
            batches[-1].append(members[start : start + size])
            room, start = room - size, start + size
        return Tasks(
            "joining clusters", partial(self._join_all, placed, clusters), batches,
            partial(self._keep, placed, clusters, memory),
        )  # fmt: skip

    def placed(self, memory: Memory) -> tuple[Placed, Clusters]:
        """The alignment so far, and its clusters."""
        family = self.family
        if "placed" not in memory:
            start = family.positions(), np.ones(len(family)), np.zeros(len(family.codes), "f4")
            alone = Clusters(np.arange(len(family)), np.arange(len(family) + 1))
            return Placed(family.codes, family.offsets, *start), alone
        order = memory["cluster"].argsort(kind="stable")
        starts = np.flatnonzero(np.diff(memory["cluster"][order], prepend=-1, append=-1))
        return Placed(family.codes, family.offsets, *memory["placed"]), Clusters(order, starts)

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
        every = np.split(clusters.rows, clusters.starts[1:-1])
        found = [self._consensus(placed, rows) for rows in every]
        sequences, places = [codes for codes, _ in found], np.empty_like(placed.places)
        sketches = self._sketches(placed, clusters)
        laid, width = laid_out(sequences, sketches, self.words, self.aligner.scores)
        for rows, (_, columns), own in zip(every, found, laid, strict=True):
            residues = self.family.residues(rows)
            goals = np.full(placed.places[residues].max() + 2, -1)
            goals[columns] = own
            places[residues] = goals[placed.places[residues]]
        return finished(self.family, places, np.zeros(width))

    @property
    def _most(self) -> int:
        return max(3, int(TASK_COLUMNS / self.family.lengths.mean()))

    def _group(self, placed: Placed, clusters: Clusters, memory: Memory) -> Tasks:
        def keep(trees: list[list[Array]]) -> Work:
            groups = grouping.groups(trees, grouping.sizes_of(sketches), self._most)
            groups.sort(key=len, reverse=True)  # so that no worker starts a large one last
            memory["groups"] = [np.concatenate(groups), np.array(list(map(len, groups)))]
            return Work(finished=False)

        sketches = self._sketches(placed, clusters)
        count, table = len(sketches), self.family.lengths.mean() ** 2
        few = 2 < count <= min(SCORED_SHARE * len(self.family), grouping.BUCKET)
        if few and count * grouping.CANDIDATES * table <= SCORED_CELLS:
            pairs = grouping.doubtful_pairs(self.words, sketches)
            if len(pairs):
                profiles = side_by_side(partial(self._prepared, placed, clusters), range(count))
                batches = [pairs[a:b] for a, b in spans(len(pairs), len(pairs) * table / 1e6)]
                return Tasks(
                    "guide tree", partial(self._similarities, profiles), batches,
                    lambda found: keep([grouping.scored_tree(count, pairs, np.concatenate(found))]),
                )  # fmt: skip
        buckets = sorted(grouping.buckets(self.words, sketches, count), key=len, reverse=True)
        return Tasks(
            "guide tree", partial(grouping.bucket_tree, self.words, sketches), buckets, keep
        )

    def _prepared(self, placed: Placed, clusters: Clusters, k: int) -> Prepared:
        return prepared(self.aligner.profile(placed, clusters(k)))

    def _similarities(self, profiles: list[Prepared], pairs: Ints, memory: Memory) -> Floats:
        """A task: for some pairs of clusters, the log odds for each column of the shorter."""
        return np.array([
            pair_up(a, b, self.aligner).log_odds / max(min(len(a.codes), len(b.codes)), 1)
            for a, b in ((profiles[x], profiles[y]) for x, y in pairs.tolist())
        ])  # fmt: skip

    def _consensus(self, placed: Placed, rows: Ints) -> tuple[Array, Ints]:
        """A cluster's consensus sequence, and the column of each letter."""
        if len(rows) == 1:
            codes = placed.codes[self.family.span(rows[0])]
            return codes, np.arange(len(codes))
        return prepared(self.aligner.profile(placed, rows))[1:3]

    def _sketches(self, placed: Placed, clusters: Clusters) -> Array:
        found = self.words.blank(len(clusters.starts) - 1)
        some = partial(sketch_clusters, placed, clusters, self.aligner.letters, self.words, found)
        side_by_side(some, spans(len(found), len(placed.codes) / SHARED_RESIDUES))
        return found

    def _join_all(
        self, placed: Placed, clusters: Clusters, groups: list[Ints], memory: Memory
    ) -> list[Array]:
        """A task: the groups' members, their sizes, and the fields of their `Joined` end to end."""
        found = [join(placed, clusters, own, self.aligner, self.words)[0] for own in groups]
        fields = map(np.concatenate, zip(*found, strict=True))
        return [np.concatenate(groups), np.array(list(map(len, groups))), *fields]

    def _keep(
        self, placed: Placed, clusters: Clusters, memory: Memory, answers: list[list[Array]]
    ) -> Work:
        side_by_side(lambda own: move(placed, clusters, own[0], Joined(*own[2:])), answers)
        names = clusters.rows[clusters.starts[:-1]]
        for members, sizes, *_ in answers:
            names[members] = np.repeat(names[members[sizes.cumsum() - sizes]], sizes)
        if (names != names[0]).any():
            cluster = np.empty(len(self.family), np.int64)
            cluster[clusters.rows] = np.repeat(names, np.diff(clusters.starts))
            del memory["groups"]
            memory.update(cluster=cluster, placed=list(placed[2:]))
            return Work(finished=False)
        memory.clear()
        memory.update(finished(self.family, placed.places, Joined(*answers[0][2:]).by_column()))
        return Work()


def finished(family: Family, places: Array, confidence: Floats) -> Memory:
    """What is kept of an alignment whose insertions are still to get their columns.

    "original" says where the columns went that were there before.
    """
    columns, goals = stacked(places, family.offsets, len(confidence))
    everywhere = np.zeros(goals[-1])
    everywhere[goals[:-1]] = confidence
    return {"columns": packed(columns), "confidence": everywhere, "original": goals[:-1]}
