"""What the kernels of the search work on.

All partial likelihoods lie in one pool, each in a *slot*. Node k has slot k, and scratch slots
follow the nodes'. The patterns of all partitions lie side by side as *columns*, each partition
filling whole blocks of eight.
"""

from __future__ import annotations

from typing import NamedTuple

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.lanes import makers

WIDTH = 8
"""The sites that are worked on side by side."""

load, spread, full = makers(WIDTH)

SHORTEST, LONGEST = 1e-9, 100.0
"""The limits of a branch's length, in substitutions a site."""
NO_LENGTH = 2e-8
"""A shorter branch counts as absent: the nodes at its ends are one."""

TABLE, CENTRE, KEPT_SLOTS, TRAIL = -2, -1, 0, 3
"""Scratch slots, counted from twice the tips: Newton's table, a star's centre, the places that a
walk keeps, and the walk itself."""

WEIGHT, LOG_LIKELIHOOD, CONSTANT = range(3)
"""The rows of `Workspace.columns`: a pattern's weight, its log-likelihood in the last tally, and
the likelihood that +I gives it. A sparse workspace has others in place of the last."""


class Workspace(NamedTuple):
    """The data, each partition's model, and one tree with its cached partials.

    Attributes
    ----------
    parts
        A row for each partition, laid out as `Part`.
    model
        For each partition: each rate times each eigenvalue; each rate's share times each
        frequency; that share alone, once a state; then each eigenvalue's term of the transition
        matrix.
    matrices
        For each partition: MATRICES sets of one matrix a rate, then the coefficients of a tally.
    sources, pending
        For each slot and partition, the slot that really holds the partial, and the length of
        branch that it has yet to be carried along. They differ from the slot and from 0 where the
        partition lacks all the taxa on one side. If it lacks both sides, the length is BLANK.
        In a sparse workspace a source is where the slot starts.
    facing
        For each inner node, the link that its partial leaves out; -1 if it is stale.
    names, clades
        For each slot, a 64-bit name of the constrained taxa in it; and the sorted names of both
        sides of the splits that must stay.
    radius
        The most branches that a subtree moves across.
    sparse
        Whether a partial holds only its differences from a reference.
    """

    pool: Floats
    columns: Floats
    parts: Ints
    model: Floats
    matrices: Floats
    sources: Ints
    pending: Floats
    links: Array
    lengths: Floats
    facing: Array
    stack: Array
    names: Ints
    clades: Ints
    tips: int
    radius: int
    sparse: bool


BLANK = -1.0


class Part(NamedTuple):
    """A partition's sizes, and where it starts in a workspace's arrays.

    Attributes
    ----------
    observed
        The blocks of real patterns. Under +ASC one or more follow, with the constant patterns.
    """

    states: int
    rates: int
    blocks: int
    observed: int
    sites: int
    pool: int
    column: int
    model: int
    matrices: int


@kernel(inline=True, allocates=False)
def part_at(parts: Ints, k: int) -> Part:
    """A row of `Workspace.parts`."""
    return Part(
        parts[k, 0], parts[k, 1], parts[k, 2], parts[k, 3], parts[k, 4], parts[k, 5], parts[k, 6],
        parts[k, 7], parts[k, 8],
    )  # fmt: skip
