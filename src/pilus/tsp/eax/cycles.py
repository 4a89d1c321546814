"""AB-cycles, which alternate between the edges of two tours, and the E-sets made of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, bits
from pilus.tsp.data.metric import Index

TABU_PATIENCE = 20
TABU_TENURE = 10


class Cycles(NamedTuple):
    """The AB-cycles of one pair, and the room to trace them.

    Attributes
    ----------
    cities, bounds
        Cycle i is cities[bounds[i]:bounds[i + 1]]. Its first edge is A's.
    path, seen
        The walk under way; and where in it a city stands, at an even and at an odd step.
    spent
        A bit for each of a city's edges that the walk has taken: two of A's, then two of B's.
    """

    cities: Array
    bounds: Ints
    path: Array
    seen: Array
    spent: Array


class Blocks(NamedTuple):
    """How the cycles of one pair touch, and the room to search for a block of them.

    A city where just one of A's two edges is replaced is a *loose end*. A child has no more
    subtours than about half its loose ends, so a good block has few.

    Attributes
    ----------
    partner
        For each entry of `Cycles.cities`, the other cycle through that city, or -1.
    loose
        The loose ends that taking a cycle in would add to the present block.
    fringe
        The cycles that touch or have touched the block.
    taken, best, tabu
        For each cycle: whether it is in the block, and in the best so far; and the step until
        which it must stay as it is, or -1 if it is not on the fringe.
    """

    partner: Ints
    loose: Ints
    fringe: Ints
    taken: Ints
    best: Ints
    tabu: Ints


def new_cycles(size: int) -> Cycles:
    """Room for tours of `size` cities."""
    cities, path = np.zeros((2, 2 * size + 2), np.uint32)
    seen, spent = np.zeros((size, 2), np.uint32), np.zeros(size, np.uint8)
    return Cycles(cities, np.zeros(size + 2, np.int64), path, seen, spent)


def new_blocks(size: int) -> Blocks:
    """Room for tours of `size` cities."""
    return Blocks(np.zeros(2 * size, np.int64), *np.zeros((5, size), np.int64))


@kernel(inline=True, allocates=False)
def _open_edges(links: Array, row: Index, mate: Index, city: Index, spent: int) -> int:
    """A bit for each of a city's edges in tour `row` that is unspent and not in tour `mate`."""
    one, other = links[mate, city, 0], links[mate, city, 1]
    low, high = links[row, city, 0], links[row, city, 1]
    return int((((low != one) & (low != other)) + 2 * ((high != one) & (high != other))) & ~spent)


@kernel(allocates=False)
def trace(stream: Stream, links: Array, a: int, b: int, most: int, found: Cycles) -> int:
    """Split the edges that only one of two tours has into cycles, and say how many.

    It stops at `most`. The walks start from the cities after a random one, so the work does not
    grow with the size of the tours.
    """
    cities, bounds, path, seen, spent = found
    size = links.shape[1]
    start, left = below(stream, size), size
    count = stored = step = 0
    while count < most:
        if step == 0:
            while left and not _open_edges(links, a, b, np.uint32(start), spent[np.uint32(start)]):
                start, left = start + 1 if start + 1 < size else 0, left - 1
            if not left:
                break
            path[0], seen[start, 0] = start, 0
        city, closed, earlier = path[np.uint32(step)], False, 0
        row, mate = np.uint32(b if step & 1 else a), np.uint32(a if step & 1 else b)
        coins = np.int64(bits(stream))
        while not closed:
            shift = 2 * (step & 1)
            choice = _open_edges(links, row, mate, city, spent[city] >> shift)
            side = (choice >> 1) & (~choice | (coins >> (step & 63))) & 1
            after = links[row, city, side]
            spent[city] |= 1 << (shift + side)
            spent[after] |= 1 << (shift + (links[row, after, 1] == city))
            step, city, row, mate = step + 1, after, mate, row
            earlier = int(np.int64(seen[city, step & 1]))
            path[np.uint32(step)] = city
            closed = (earlier < step) & (path[earlier] == city) & ((step - earlier) & 1 == 0)
            seen[city, step & 1] = earlier if closed else step
        for at in range(earlier + (earlier & 1), step + (earlier & 1)):
            cities[np.uint32(stored)] = path[np.uint32(at)]
            stored += 1
        count, step = count + 1, earlier
        bounds[count] = stored
    for at in range(stored):
        spent[cities[at]] = 0
    for at in range(step + 1):
        spent[path[at]] = 0
    return count


@kernel(allocates=False)
def find_partners(found: Cycles, count: int, blocks: Blocks) -> None:
    """Note which cycles pass through the same cities."""
    cities, bounds, owner, seen, _ = found
    for cycle in range(count):
        blocks.taken[cycle], blocks.tabu[cycle], blocks.loose[cycle] = 0, -1, 0
        for at in range(bounds[cycle], bounds[cycle + 1]):
            earlier = seen[cities[at], 0]
            owner[at], blocks.partner[at] = cycle, -1
            blocks.loose[cycle] += 1
            if earlier < at and cities[earlier] == cities[at]:
                if owner[earlier] == cycle:
                    blocks.loose[cycle] -= 2
                else:
                    blocks.partner[at], blocks.partner[earlier] = owner[earlier], cycle
            seen[cities[at], 0] = at


@kernel(allocates=False)
def _flip(bounds: Ints, blocks: Blocks, cycle: int, fringe: int) -> int:
    """Take a cycle into the block or out of it, and return the new size of the fringe."""
    blocks.taken[cycle] ^= 1
    change = 2 - 4 * blocks.taken[cycle]
    for at in range(bounds[cycle], bounds[cycle + 1]):
        other = blocks.partner[at]
        if other >= 0:
            blocks.loose[other] += change
            if blocks.tabu[other] < 0:
                blocks.fringe[fringe], blocks.tabu[other], blocks.best[other] = other, 0, 0
                fringe += 1
    return fringe


@kernel(allocates=False)
def grow_block(stream: Stream, bounds: Ints, blocks: Blocks, centre: int, chosen: Ints) -> int:
    """Choose an E-set of few loose ends around one cycle, by tabu search; return its size.

    This is the "block2" strategy of Nagata and Kobayashi (2013).
    """
    _, loose, members, taken, best, tabu = blocks
    members[0], tabu[centre] = centre, 0
    fringe = _flip(bounds, blocks, centre, 1)
    for i in range(1, fringe):
        cycle = members[i]
        smaller = bounds[cycle + 1] - bounds[cycle] < bounds[centre + 1] - bounds[centre]
        if smaller and below(stream, 2):
            fringe = _flip(bounds, blocks, cycle, fringe)
    ends, least, step, improved = 0, 1, 0, 0
    while step - improved <= TABU_PATIENCE:
        if ends < least:
            least, improved = ends, step
            for i in range(fringe):
                best[members[i]] = taken[members[i]]
        step += 1
        move, change = -1, 0
        for i in range(1, fringe):
            cycle = members[i]
            delta = loose[cycle] * (1 - 2 * taken[cycle])
            if (move < 0 or delta < change) and (tabu[cycle] < step or ends + delta < least):
                move, change = cycle, delta
        if move < 0:
            break
        fringe = _flip(bounds, blocks, move, fringe)
        ends, tabu[move] = ends + change, step + 1 + below(stream, TABU_TENURE)
    count = 0
    for i in range(fringe):
        if best[members[i]]:
            chosen[count] = members[i]
            count += 1
        if taken[members[i]]:
            _flip(bounds, blocks, members[i], fringe)
    for i in range(fringe):
        tabu[members[i]] = -1
    return count
