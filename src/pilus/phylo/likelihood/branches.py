"""The tree on the workspace: keeping its partials fresh, and fitting its branch lengths.

Each inner node holds one partial, and all of them face the place that was last worked on. So a
change there spoils none, and moving on recomputes only those along the way.
"""

from __future__ import annotations

import math

from pilus.numerics.arrays import Array, Flags, Floats
from pilus.numerics.jit import kernel
from pilus.phylo.data.topology import set_length, side, walk
from pilus.phylo.likelihood.partials import join, newton
from pilus.phylo.likelihood.workspace import LONGEST, SHORTEST, Workspace

_NODE, _TOWARD = range(2)


@kernel(allocates=False)
def mount(workspace: Workspace, links: Array, lengths: Floats) -> None:
    """Put a tree on the workspace, keeping the partials that it shares with the last one."""
    old, old_lengths, facing = workspace.links, workspace.lengths, workspace.facing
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


@kernel(allocates=False)
def orient(workspace: Workspace, node: int, toward: int) -> None:
    """Make a node's partial that of its side of the branch to `toward`."""
    links, lengths, facing, stack = (
        workspace.links,
        workspace.lengths,
        workspace.facing,
        workspace.stack,
    )
    stack[0, _NODE], stack[0, _TOWARD] = node, toward
    seen, top = 0, 1
    while seen < top:
        node = stack[seen, _NODE]
        k = side(links, node, stack[seen, _TOWARD])
        if node < workspace.tips or facing[node] == k:
            stack[seen, _NODE] = -1
        else:
            facing[node] = k
            stack[top, _NODE], stack[top + 1, _NODE] = (
                links[node, (k + 1) % 3],
                links[node, (k + 2) % 3],
            )
            stack[top, _TOWARD] = stack[top + 1, _TOWARD] = node
            top += 2
        seen += 1
    for at in range(top - 1, -1, -1):
        node = stack[at, _NODE]
        if node >= 0:
            i, j = (facing[node] + 1) % 3, (facing[node] + 2) % 3
            join(
                workspace, node, links[node, i], lengths[node, i], links[node, j], lengths[node, j]
            )


@kernel
def fit_branch(workspace: Workspace, a: int, b: int, precision: float) -> tuple[float, float]:
    """Fit one branch, or with an infinite precision none. Returns log-likelihood and gain."""
    orient(workspace, a, b)
    orient(workspace, b, a)
    length = workspace.lengths[a, side(workspace.links, a, b)]
    length, value, gain = newton(workspace, a, b, length, precision)
    set_length(workspace.links, workspace.lengths, a, b, length)
    return value, gain


@kernel
def smooth(
    workspace: Workspace, chosen: Flags, span: tuple[int, int], passes: int, precision: float
) -> tuple[float, float]:
    """Fit the branches at the chosen nodes, until a pass gains less than `precision`.

    A pass covers a `span` of the walk through the tree. Returns log-likelihood and last gain.
    """
    order, parents = walk(workspace.links, workspace.links[0, 0], 0, len(chosen))
    value, gained = -math.inf, 0.0
    for _ in range(passes):
        gained = 0.0
        for node in order[span[0] : span[1]]:
            if chosen[node] or chosen[parents[node]]:
                value, gain = fit_branch(workspace, node, parents[node], 0.01 * precision)
                gained += gain
        if gained < precision:
            break
    return value, gained
