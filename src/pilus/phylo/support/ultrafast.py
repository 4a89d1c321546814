"""The ultrafast bootstrap (UFBoot; Minh et al. 2013), in which the replicates share their search.

A tree is *offered* to all replicates at once, by summing its sites' log-likelihoods under each
one's weights. With it come the clades of all its NNIs, of which a replicate takes those that it
gains much by. The trees that the main search met are offered first. Then, round by round, some
replicates climb from their own best trees, and what each finds is offered to all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory, Search, Step, Work
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Array, Floats
from pilus.phylo.data.topology import Tree, set_length, split_names, splits
from pilus.phylo.likelihood.quartets import interchange
from pilus.phylo.likelihood.workspace import NO_LENGTH
from pilus.phylo.search.steps import (
    Climb,
    Smooth,
    TreeStep,
    advance_alone,
    likelihood_of,
    set_trial,
    trial,
)
from pilus.phylo.support.alrt import next_gains
from pilus.phylo.support.samples import Samples
from pilus.phylo.support.splits import Shape

CLIMBS = 16
"""The replicates that climb in a round."""
ROUND_TIPS, MOST_ROUNDS = 100, 6
"""There is a round of climbs for every so many tips, up to the most."""
LEAST_GAIN = 0.01
CLADE_COST = 3.0
"""What an NNI must gain. UFBoot is less conservative than the standard bootstrap because its
replicates see few trees; with every slight gain taken, its values would fall to the standard's."""


def ultrafast(search: Search, tree: Tree, met: Sequence[Shape], count: int, dish: Dish) -> Tasks:
    """The step of one round.

    The dish's memory holds the offered "trees" that are in use, and for each replicate its
    "scores", which of those trees it "holds", and the NNIs that it makes there as "moves".
    """
    likelihood, memory = likelihood_of(dish), dish.memory
    samples, rounds = (
        Samples(likelihood, memory.get("seed", int(dish.stream[0])), count),
        memory.get("rounds", 0),
    )
    scores = memory.get("scores", np.full(count, -np.inf))
    if rounds:
        climbers = range(count)[(rounds - 1) * CLIMBS :][:CLIMBS]
        items = [[*_replicate(memory, k), k] for k in climbers]
    else:
        distinct = {np.sort(split_names(x[0])).tobytes(): x for x in reversed([tree, *met])}
        items = [[*shape[:2], -1] for shape in reversed(distinct.values())]

    def keep(answers: list[list[Any]]) -> Work:
        trees, best = memory.get("trees", []), scores.copy()
        holds = memory.get("holds", np.zeros(count, np.int64))
        moves = memory.get("moves", np.zeros((count, len(tree.links)), np.int8))
        for shape, rows, offered, own in answers:
            takers = offered > best[rows] + LEAST_GAIN
            rows = rows[takers]
            best[rows], holds[rows], moves[rows] = offered[takers], len(trees), own[takers]
            trees.append(shape)
            dish.count("trees offered to replicates", 1)
            dish.count("offers taken", len(rows))
        used, holds = np.unique(holds, return_inverse=True)
        memory.update(seed=samples.seed, rounds=rounds + 1, scores=best, holds=holds, moves=moves)
        memory["trees"] = [trees[k] for k in used]
        last = min(1 + likelihood.tips // ROUND_TIPS, MOST_ROUNDS)
        return Work(finished=rounds == last or rounds * CLIMBS >= count)

    find = partial(_find, search, tree.parameters, _Offer(samples, scores))
    return Tasks("ultrafast bootstrap", find, items, keep)


def replicates(memory: Memory) -> list[Shape]:
    """Each replicate's best tree so far."""
    return [_replicate(memory, k) for k in range(len(memory.get("holds", ())))]


def _replicate(memory: Memory, k: int) -> list[Array]:
    links, lengths = (array.copy() for array in memory["trees"][memory["holds"][k]])
    parents, moves = splits(links)[1], memory["moves"][k]
    for node in np.flatnonzero(moves).tolist():
        a, b = sorted((node, int(parents[node])))
        interchange(links, lengths, a, b, abs(int(moves[node])) - 1)
        if moves[node] < 0:
            set_length(links, lengths, a, b, NO_LENGTH / 10)
    return [links, lengths]


@dataclass(frozen=True, eq=False)
class _Offer(TreeStep):
    """Scores the trial, with its best NNIs, in every replicate. Those that it beats are kept."""

    samples: Samples
    scores: Floats

    def work(self, dish: Dish) -> bool:
        likelihood, tree = self.samples.likelihood, trial(dish)
        order, parents, _, _ = splits(tree.links)
        nodes = order[1:][order[1:] >= likelihood.tips]
        branches = [(min(node, parents[node]), max(node, parents[node])) for node in nodes.tolist()]
        found = dish.memory.setdefault("gains", [])
        if len(found) < len(branches):
            gains = self.samples.totals(next_gains(likelihood, tree, branches[len(found) :], 1))
            found += list(gains.reshape(-1, 2, self.samples.count).astype(np.float32))
        if len(found) < len(branches):
            return False
        gain, moves = _best_moves(nodes, parents, found, self.samples.count)
        scores = self.samples.totals(likelihood.by_pattern(tree)[None])[0] + gain
        rows = np.flatnonzero(scores > self.scores + LEAST_GAIN)
        dish.memory["offer"] = [list(tree[:2]), rows, scores[rows], moves[rows]]
        return True


def _best_moves(
    nodes: Array, parents: Array, gains: list[Array], count: int
) -> tuple[Floats, Array]:
    """For each replicate, the NNIs at no common node that gain most together, and that gain.

    This is a matching of greatest weight in the tree. A move is 1 or 2, at its branch's lower node;
    it is negative if both NNIs gain alike, which means that the branch collapses.
    """
    extra, taken = (
        np.zeros((len(parents), count), np.float32),
        np.full((len(parents), count), -1, np.int32),
    )
    for node, both in zip(nodes[::-1].tolist(), gains[::-1], strict=True):
        # Taking this branch means giving up whatever its lower node could gain further down.
        net = both.max(axis=0) - CLADE_COST - extra[node]
        better = net > extra[parents[node]]
        extra[parents[node], better], taken[parents[node], better] = net[better], node
    moves = np.zeros((len(parents), count), np.int8)
    for node, both in zip(nodes.tolist(), gains, strict=True):
        chosen = (taken[parents[node]] == node) & (moves[parents[node]] == 0)
        moves[node] = (
            chosen
            * (1 + both.argmax(axis=0))
            * np.where(abs(both[0] - both[1]) < LEAST_GAIN, -1, 1)
        )
    return extra.sum(axis=0, dtype=float), moves.T


def _find(
    search: Search, parameters: Floats, offer: _Offer, item: list[Any], memory: Memory
) -> Any:
    """The task that offers a tree, after a climb on one replicate's sites if the item names one."""
    links, lengths, sample = item

    def begin(dish: Dish) -> None:
        set_trial(dish, Tree(links, lengths, parameters))
        if sample >= 0:
            dish.memory["weights"] = offer.samples.weights(sample)

    def unweigh(dish: Dish) -> None:
        del dish.memory["weights"]

    climb: list[Step] = [Climb(), unweigh] if sample >= 0 else []
    steps: list[Step] = [begin, *climb, Smooth(), offer]
    return advance_alone(search, np.zeros(1, np.uint64), steps, memory).memory.get("offer")
