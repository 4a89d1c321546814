"""The tree on the bench: keeping its partials fresh, and fitting its branch lengths.

Each inner node holds one partial, and all of them face the place that was last worked on. So a
change there spoils none, and moving on recomputes only those along the way.
"""

from __future__ import annotations

import math

from pilus.numerics.arrays import Array, Flags, Floats
from pilus.numerics.jit import kernel
from pilus.phylo.partials import LONGEST, SHORTEST, Bench, join, newton
from pilus.phylo.topology import set_length, side, walk


@kernel
def mount(bench: Bench, links: Array, lengths: Floats) -> None:
    """Put a tree on the bench, keeping the partials that it shares with the last one."""
    old, old_lengths, facing = bench.links, bench.lengths, bench.facing
    for node in range(len(links)):
        same = True
        for k in range(3):
            length = min(max(lengths[node, k], SHORTEST), LONGEST)
            same &= old[node, k] == links[node, k] and old_lengths[node, k] == length
            old_lengths[node, k] = length
        spoilt = node
        while not same and facing[spoilt] >= 0:
            onward = old[spoilt, facing[spoilt]]
            facing[spoilt] = -1
            spoilt = onward
    for node in range(len(links)):
        for k in range(3):
            old[node, k] = links[node, k]


@kernel
def orient(bench: Bench, node: int, toward: int) -> None:
    """Make a node's partial that of its side of the branch to `toward`."""
    links, lengths, facing, stack = bench.links, bench.lengths, bench.facing, bench.stack
    stack[0, 0], stack[0, 1] = node, toward
    seen, top = 0, 1
    while seen < top:
        node = stack[seen, 0]
        k = side(links, node, stack[seen, 1])
        if node < bench.tips or facing[node] == k:
            stack[seen, 0] = -1
        else:
            facing[node] = k
            stack[top, 0], stack[top + 1, 0] = links[node, (k + 1) % 3], links[node, (k + 2) % 3]
            stack[top, 1] = stack[top + 1, 1] = node
            top += 2
        seen += 1
    for at in range(top - 1, -1, -1):
        node = stack[at, 0]
        if node >= 0:
            i, j = (facing[node] + 1) % 3, (facing[node] + 2) % 3
            join(bench, node, links[node, i], lengths[node, i], links[node, j], lengths[node, j])


@kernel
def fit_branch(bench: Bench, a: int, b: int, precision: float) -> tuple[float, float]:
    """Fit one branch, or with an infinite precision none. Returns log-likelihood and gain."""
    orient(bench, a, b)
    orient(bench, b, a)
    length = bench.lengths[a, side(bench.links, a, b)]
    length, value, gain = newton(bench, a, b, length, precision)
    set_length(bench.links, bench.lengths, a, b, length)
    return value, gain


@kernel
def smooth(bench: Bench, chosen: Flags, passes: int, precision: float) -> float:
    """Fit the branches at the chosen nodes, until a pass gains less than `precision`."""
    order, parents = walk(bench.links, bench.links[0, 0], 0, len(chosen))
    value = -math.inf
    for _ in range(passes):
        gained = 0.0
        for node in order:
            if chosen[node] or chosen[parents[node]]:
                value, gain = fit_branch(bench, node, parents[node], 0.01 * precision)
                gained += gain
        if gained < precision:
            break
    return value
