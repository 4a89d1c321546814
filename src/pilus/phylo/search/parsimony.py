"""Start trees by stepwise addition in random order, under Fitch parsimony on bit planes."""

from __future__ import annotations

import copy
import math

import numpy as np

from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, bits, generator, new_stream
from pilus.phylo.data.patterns import Patterns
from pilus.phylo.data.topology import bare, graft, relink, set_length, side, walk

MOST_SITES = 2**14
"""Of more variable sites than this, a random sample is used."""
STRETCH = 2e7
"""The work between two returns to the engine: tips squared, times the words of a node."""
HASTY_TIPS, HASTY_WORDS = 256, 8


def parsimony_stretch(
    stream: Stream, patterns: Patterns, weights: Floats, memory: Memory
) -> list[Array] | None:
    """Add some more tips to the tree in `memory`, which is empty at first.

    Once all are in, it gives the tree's links and rough lengths.
    """
    if not memory:
        memory.update(_begin(stream, patterns, weights))
    first, (tips, states, words) = memory["added"], memory["sets"].shape
    more = STRETCH / (states * words + 20)
    return _grow(memory, min(int(math.sqrt(first**2 + more)) + 1, tips + 1))


def hasty_tree(stream: Stream, patterns: Patterns, memory: Memory) -> list[Array]:
    """Finish a tree at once: each tip that is left joins the likest of some that are in."""
    memory = copy.deepcopy(memory) or _begin(stream, patterns, patterns.weights)
    order, sets, links = memory["order"], memory["sets"][:, :, :HASTY_WORDS], memory["links"]
    for added in range(memory["added"], len(order)):
        known = order[: min(added, HASTY_TIPS)]
        shared = np.bitwise_or.reduce(sets[known] & sets[order[added]], axis=1)
        twin, joint = known[np.bitwise_count(shared).sum(axis=1).argmax()], len(order) + added - 2
        graft(links, memory["lengths"], joint, twin, links[twin, 0])
        relink(links, memory["lengths"], order[added], -1, joint, -1, 0.0)
    memory["added"] = len(order)
    return _grow(memory, len(order) + 1) or []


def _begin(stream: Stream, patterns: Patterns, weights: Floats) -> Memory:
    rng = generator(stream)
    sites = np.repeat(np.arange(len(weights)), weights.astype(np.int64) * (patterns.shared == 0))
    share = min(1.0, MOST_SITES / max(len(sites), 1))
    if share < 1:
        sites = rng.choice(sites, MOST_SITES, replace=False)
    tips, states = len(patterns.codes), patterns.states
    planes = np.full((tips, states, 8 * (len(sites) // 64 + 1)), 255, np.uint8)
    codes = patterns.codes[:, sites]
    for state in range(states):
        lacking = np.packbits(codes & (1 << state) == 0, axis=1)
        planes[:, state, : lacking.shape[1]] = ~lacking
    order, (links, lengths) = rng.permutation(tips), bare(tips)
    relink(links, lengths, order[0], -1, order[1], -1, 0.0)
    return {
        "stream": new_stream(int(bits(stream))), "sets": planes.view(np.uint64), "order": order,
        "links": links, "lengths": lengths, "added": 2, "sites": float(share * weights.sum()),
    }  # fmt: skip


def _grow(memory: Memory, last: int) -> list[Array] | None:
    """Add the tips up to `last`. One past the final tip sets the lengths."""
    order, links, lengths = memory["order"], memory["links"], memory["lengths"]
    down = np.empty((len(links), *memory["sets"].shape[1:]), np.uint64)
    down[: len(order)] = memory["sets"]
    _add_tips(memory["stream"], order, links, lengths, down, memory["added"], last)
    memory["added"] = last
    return (
        [links, np.minimum((lengths + 0.1) / memory["sites"], 1.0)] if last > len(order) else None
    )


@kernel
def _fitch(x: Array, y: Array, out: Array, common: Array) -> int:
    """Fill `out` with the Fitch sets of a node above x and y, and count the changes."""
    states, words = x.shape
    for word in range(words):
        common[word] = 0
    for state in range(states):
        for word in range(words):
            common[word] |= x[state, word] & y[state, word]
    for state in range(states):
        for word in range(words):
            a, b = x[state, word], y[state, word]
            out[state, word] = (a & b) | ((a | b) & ~common[word])
    changes = 0
    for word in range(words):
        # LLVM turns this loop into a population count.
        bits = ~common[word]
        while bits:
            bits &= bits - np.uint64(1)
            changes += 1
    return changes


@kernel
def _add_tips(
    stream: Stream, tips: Ints, links: Array, lengths: Floats, down: Array, first: int, last: int
) -> None:
    """Add each tip where it costs least. The lengths become counts of changes."""
    root, common = tips[0], np.empty(down.shape[2], np.uint64)
    up = np.empty(down.shape, np.uint64)
    spare = np.empty((2, down.shape[1], down.shape[2]), np.uint64)
    for added in range(first, last):
        order, parents = walk(links, links[root, 0], root, len(links))
        for node in order[::-1]:
            if node >= len(tips):
                k = side(links, node, parents[node])
                a, b = links[node, (k + 1) % 3], links[node, (k + 2) % 3]
                _fitch(down[a], down[b], down[node], common)
        least, ties, chosen = 2**62, 0, root
        for node in order:
            parent = parents[node]
            if parent == root:
                _fitch(down[root], down[root], up[node], common)
            else:
                sibling = links[parent, 0] + links[parent, 1] + links[parent, 2]
                _fitch(up[parent], down[sibling - node - parents[parent]], up[node], common)
            changes = _fitch(up[node], down[node], spare[0], common)
            if added == len(tips):
                set_length(links, lengths, node, parent, float(changes))
                continue
            cost = _fitch(spare[0], down[tips[added]], spare[1], common)
            if cost <= least:
                least, ties = cost, ties + 1 if cost == least else 1
                chosen = node if below(stream, ties) == 0 else chosen
        if added < len(tips):
            joint = len(tips) + added - 2
            graft(links, lengths, joint, chosen, parents[chosen])
            relink(links, lengths, tips[added], -1, joint, -1, 0.0)
