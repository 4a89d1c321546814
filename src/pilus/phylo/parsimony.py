"""Start trees by stepwise addition in random order, under Fitch parsimony on bit planes."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, generator
from pilus.phylo.patterns import Patterns
from pilus.phylo.topology import bare, graft, relink, set_length, side, walk

MOST_SITES = 2**14
"""Of more variable sites than this, a random sample is used."""


def parsimony_tree(stream: Stream, patterns: Patterns, weights: Floats) -> tuple[Array, Floats]:
    """The links and rough lengths of a new tree."""
    rng = generator(stream)
    sites = np.repeat(np.arange(len(weights)), weights.astype(np.int64) * (patterns.shared == 0))
    share = min(1.0, MOST_SITES / max(len(sites), 1))
    if share < 1:
        sites = rng.choice(sites, MOST_SITES, replace=False)
    tips, states = len(patterns.codes), patterns.states
    words = len(sites) // 64 + 1
    down = np.full((2 * tips - 2, states, 8 * words), 255, np.uint8)
    codes = patterns.codes[:, sites]
    for state in range(states):
        lacking = np.packbits(codes & (1 << state) == 0, axis=1)
        down[:tips, state, : lacking.shape[1]] = ~lacking
    sets = down.view(np.uint64)
    links, lengths = bare(tips)
    scratch = np.empty((2, states, words), np.uint64)
    _add_tips(stream, rng.permutation(tips), links, lengths, sets, np.empty_like(sets), scratch)
    return links, np.minimum((lengths + 0.1) / (share * weights.sum()), 1.0)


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
    stream: Stream, tips: Ints, links: Array, lengths: Floats, down: Array, up: Array, spare: Array
) -> None:
    """Add each tip where it costs least. The lengths become counts of changes."""
    root, common = tips[0], np.empty(down.shape[2], np.uint64)
    relink(links, lengths, root, -1, tips[1], -1, 0.0)
    for added in range(2, len(tips) + 1):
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
