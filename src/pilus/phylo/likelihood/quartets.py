"""What each column gains by the two nearest-neighbour interchanges (NNIs) of a branch."""

from __future__ import annotations

import math

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.phylo.data.topology import relink, side
from pilus.phylo.likelihood import sparse
from pilus.phylo.likelihood.branches import orient
from pilus.phylo.likelihood.partials import join, newton
from pilus.phylo.likelihood.workspace import CENTRE, KEPT_SLOTS, LOG_LIKELIHOOD, Workspace

_MIDDLE = 4


@kernel(allocates=False)
def _fit_quartet(workspace: Workspace, ends: Ints, lengths: Floats, passes: int) -> None:
    """Fit the five branches that pair the first two slots, and leave each column's value."""
    centre, pair = 2 * workspace.tips + CENTRE, 2 * workspace.tips + KEPT_SLOTS
    for half in range(2):
        a, b = 2 * half, 2 * half + 1
        join(workspace, pair + half, ends[a], lengths[a], ends[b], lengths[b])
    lengths[_MIDDLE] = newton(workspace, pair, pair + 1, lengths[_MIDDLE], 1e-4)[0]
    for _ in range(passes):
        gained = 0.0
        for k in range(4):
            join(
                workspace, centre, pair + 1 - k // 2, lengths[_MIDDLE], ends[k ^ 1], lengths[k ^ 1]
            )
            lengths[k], _, gain = newton(workspace, centre, ends[k], lengths[k], 1e-3)
            gained += gain
            if k % 2:
                join(workspace, pair + k // 2, ends[k - 1], lengths[k - 1], ends[k], lengths[k])
        lengths[_MIDDLE], _, gain = newton(workspace, pair, pair + 1, lengths[_MIDDLE], 1e-3)
        if gained + gain < 0.05:
            break
    if not workspace.sparse:
        newton(workspace, pair, pair + 1, lengths[_MIDDLE], math.inf)
        return
    for column in range(workspace.columns.shape[1]):
        workspace.columns[LOG_LIKELIHOOD, column] = 0.0
    sparse.join(workspace, pair, ends[0], lengths[0], ends[1], lengths[1], True)
    sparse.join(workspace, pair + 1, ends[2], lengths[2], ends[3], lengths[3], True)
    sparse.tabulate(workspace, pair, pair + 1, lengths[_MIDDLE])


@kernel
def interchange_gains(workspace: Workspace, branches: Ints, passes: int, gains: Floats) -> None:
    """Fill two rows of `gains` for each branch, which is a row of two nodes.

    In each of the three trees, the five branches there are fitted for some passes at most.
    """
    links, values = workspace.links, workspace.columns[LOG_LIKELIHOOD]
    ends, lengths = np.empty(4, np.int64), np.empty(5)
    for at in range(len(branches)):
        for turn in range(3):
            for k in range(4):
                place = k if not turn or k not in (1, 1 + turn) else 2 + turn - k
                near, far = branches[at, k // 2], branches[at, 1 - k // 2]
                link = (side(links, near, far) + 1 + k % 2) % 3
                ends[place], lengths[place] = links[near, link], workspace.lengths[near, link]
                lengths[_MIDDLE] = workspace.lengths[near, side(links, near, far)]
                orient(workspace, links[near, link], near)
            _fit_quartet(workspace, ends, lengths, passes)
            for column in range(gains.shape[1]):
                if turn:
                    gains[2 * at + turn - 1, column] += values[column]
                else:
                    gains[2 * at, column] = gains[2 * at + 1, column] = -values[column]


def interchanged(links: Array, a: int, b: int, turn: int) -> tuple[int, int]:
    """The neighbours of a and of b that change places in the first or the second NNI."""
    return links[a, (side(links, a, b) + 2) % 3], links[b, (side(links, b, a) + 1 + turn) % 3]


def interchange(links: Array, lengths: Floats, a: int, b: int, turn: int) -> None:
    """Make the first or the second NNI of a branch, in place."""
    mine, theirs = interchanged(links, a, b, turn)
    my_length = lengths[a, side(links, a, mine)]
    relink(links, lengths, a, mine, theirs, b, lengths[b, side(links, b, theirs)])
    relink(links, lengths, b, theirs, mine, a, my_length)
