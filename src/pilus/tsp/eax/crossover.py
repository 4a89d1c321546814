"""Edge assembly crossover with survival by edge entropy (Nagata and Kobayashi 2013)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.tsp.data.metric import NOISE, Metric, distance, tour_length
from pilus.tsp.data.neighbours import Graph
from pilus.tsp.eax.child import (
    MAX_CHANGES,
    NEXT,
    A,
    B,
    Child,
    adopt,
    entropy_loss,
    new_child,
    repair,
    slots_of,
)
from pilus.tsp.eax.cycles import (
    Blocks,
    Cycles,
    find_partners,
    grow_block,
    new_blocks,
    new_cycles,
    trace,
)
from pilus.tsp.eax.pool import CHAMPION, TourPool

LEAST_LOSS = 1e-8
TIES = 2.0
BLOCK_CYCLES = 1000
SLACK = 8.0
"""Joining subtours may also shorten a child, so it may first fall this many mean edges behind."""


class Workspace(NamedTuple):
    """The scratch of one task. `log` takes the edges that its members exchange; see `recount`."""

    cycles: Cycles
    blocks: Blocks
    child: Child
    chosen: Ints
    centres: Ints
    winner: Array
    log: Array

    def with_room(self, size: int, pairs: int) -> Workspace:
        """The same, with a log that some pairs cannot fill. Little of it is ever touched."""
        rows = pairs * min(3 * size, len(self.winner))
        return self if len(self.log) >= rows else self._replace(log=np.empty((rows, 2), np.uint32))


def new_workspace(size: int) -> Workspace:
    """Scratch for crossing tours of `size` cities."""
    child, log = new_child(), np.empty((0, 2), np.uint32)
    chosen, centres = np.zeros((2, size), np.int64)
    winner = child.changes.copy()
    return Workspace(new_cycles(size), new_blocks(size), child, chosen, centres, winner, log)


class Mating(NamedTuple):
    """The pairs to cross, a random stream and the children for each, and whether of blocks."""

    pairs: Ints
    streams: Array
    offspring: int
    blocks: bool


@kernel(allocates=False)
def mate(
    graph: Graph, pool: TourPool, workspace: Workspace, lengths: Floats, mating: Mating
) -> tuple[int, int, int]:
    """Cross each pair of members, and let the best child replace the first of the two.

    A child takes one AB-cycle from the second, or with `blocks` a block of them. The best gains
    the most length for the entropy that it costs; for the champion only length counts. No other
    member is touched, so calls on different members may run side by side. Return the children
    made, those adopted, and the rows written to the log.
    """
    metric, (pairs, streams, offspring, blocks) = graph.metric, mating
    cycles, child, chosen, centres = (
        workspace.cycles,
        workspace.child,
        workspace.chosen,
        workspace.centres,
    )
    bounds, size = cycles.bounds, pool.order.shape[1]
    made = adopted = logged = 0
    for turn in range(len(pairs)):
        a, b, stream = pairs[turn, 0], pairs[turn, 1], streams[turn : turn + 1]
        found = trace(stream, pool.links, a, b, BLOCK_CYCLES if blocks else offspring, cycles)
        if blocks:
            find_partners(cycles, found, workspace.blocks)
            for i in range(found):
                centres[i] = i
        noise = NOISE * lengths[a]
        best, best_gain, best_count, bar = 0.0, 0.0, 0, -TIES * noise
        slack = SLACK * lengths[a] / size
        for i in range(min(found, offspring)):
            chosen[0], taken = i, 1
            if blocks:
                centre = _next_largest(bounds, centres, i, found)
                taken = grow_block(stream, bounds, workspace.blocks, centre, chosen)
            count, gain = _assemble(metric, cycles, chosen, taken, child.changes)
            made += 1
            if gain + slack <= bar or (taken == found and blocks):
                continue
            count, gain = repair(graph, pool, a, child, count, gain - bar, slack)
            gain += bar
            if gain <= bar + noise or abs(lengths[a] - gain - lengths[b]) <= noise:
                continue  # no better, or most likely a copy of b
            loss = entropy_loss(pool, child, count) if a != CHAMPION else 0.0
            merit = gain / max(loss, LEAST_LOSS)
            if gain <= noise:
                gain, merit = 0.0, -noise * (loss + LEAST_LOSS)
            if merit > best:
                best, best_gain, best_count = merit, gain, count
                # A child that costs no entropy is beaten only by one that gains more.
                bar = gain if loss <= LEAST_LOSS else 0.0
                _copy(child.changes, workspace.winner, count)
        if best_count:
            _copy(workspace.winner, child.changes, best_count)
            adopt(metric, pool, a, child, best_count)
            adopted += best_gain > 0.0
            for k in range(best_count if a != CHAMPION else 0):
                workspace.log[logged, 0], workspace.log[logged, 1] = slots_of(child.changes, k)
                logged += 1
            lengths[a] -= best_gain
            if best_gain > 0.01 * lengths[a]:  # the difference may have lost its last digits
                lengths[a] = tour_length(metric, pool.order[a])
    return made, adopted, logged


@kernel(inline=True, allocates=False)
def _next_largest(bounds: Ints, centres: Ints, at: int, count: int) -> int:
    """One step of a selection sort of the cycles, largest first."""
    most = 0
    for i in range(at, count):
        size = bounds[centres[i] + 1] - bounds[centres[i]]
        if size > most:
            most, centres[at], centres[i] = size, centres[i], centres[at]
    return int(centres[at])


@kernel(inline=True, allocates=False)
def _assemble(
    metric: Metric, cycles: Cycles, chosen: Ints, taken: int, changes: Array
) -> tuple[int, float]:
    """Write an E-set as changes. Return their number, and the gain before any repair."""
    cities, bounds = cycles.cities, cycles.bounds
    count, gain = 0, 0.0
    for i in range(taken):
        low, high = bounds[chosen[i]], bounds[chosen[i] + 1]
        if count + (high - low) // 2 > MAX_CHANGES:
            return 0, -np.inf
        first, before = count, cities[high - 1]
        for at in range(low, high, 2):
            a, b = cities[np.uint32(at)], cities[np.uint32(at + 1)]
            gain += distance(metric, a, b) - distance(metric, before, a)
            row = np.uint32(count)
            changes[row, A], changes[row, B], changes[row, NEXT] = a, b, count + 1
            count, before = count + 1, b
        changes[count - 1, NEXT] = first
    return count, gain


@kernel(inline=True, allocates=False)
def _copy(source: Array, target: Array, count: int) -> None:
    for k in range(count):
        target[k, A], target[k, B], target[k, NEXT] = source[k, A], source[k, B], source[k, NEXT]
