"""Clade transfer between two good trees, keeping each piece that raises the likelihood.

The splits that two trees share cut them into regions, each joining the same clades in two ways.
A region can be taken from the donor with no change to the rest, so each is tried on its own.
"""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.phylo.data.topology import Tree, relink, side, splits
from pilus.phylo.likelihood.branches import fit_branch
from pilus.phylo.likelihood.climb import LEAST_GAIN
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.fitting import fit_lengths


def transfer_clades(
    likelihood: Likelihood, tree: Tree, donor: Tree, weights: Floats | None
) -> tuple[Flags, int, int]:
    """Improve a tree in place. Returns the changed nodes, and the regions tried and kept."""
    _, parents, _, _ = splits(tree.links)
    numbers, regions = match(tree.links, donor.links)
    donor_parents = splits(donor.links)[1]
    changed = np.zeros(len(parents), np.bool_)
    guide, kept = tree.copy(), 0
    value = fit_branch(likelihood.mounted(tree, weights), 0, tree.links[0, 0], np.inf)[0]
    for nodes in regions:
        trial, trial_parents = tree.copy(), parents.copy()
        _copy_region(trial, trial_parents, donor, donor_parents, np.array(nodes), numbers)
        if likelihood.constraint and not likelihood.constraint.holds(trial.links):
            continue
        region = np.zeros_like(changed)
        region[numbers[nodes]] = True
        found = fit_lengths(likelihood, trial, weights, 2, 0.05, region, guide)
        if found > value + LEAST_GAIN:
            tree.links[:], tree.lengths[:] = trial.links, trial.lengths
            value, parents, kept = found, trial_parents, kept + 1
            changed |= region
    return changed, len(regions), kept


def match(links: Array, donor: Array) -> tuple[Ints, list[list[int]]]:
    """The tree's node for each of the donor's, and the donor's nodes of each differing region.

    Seen from tip 0, a region is a node whose clade both trees have, and below it those that
    only one has. Both trees have equally many of these, so they are paired off.
    """
    ours, theirs = ([part.tolist() for part in splits(tree)[:3]] for tree in (links, donor))
    node_of = {ours[2][node]: node for node in ours[0]}
    common = node_of.keys() & {theirs[2][node] for node in theirs[0]}

    def gathered(order: list[int], parents: list[int], names: list[int]) -> dict[int, list[int]]:
        tops: dict[int, int] = {}
        found: dict[int, list[int]] = {}
        for node in order:
            if names[node] not in common:
                top = tops[node] = tops.get(parents[node], parents[node])
                found.setdefault(names[top], [top]).append(node)
        return found

    numbers = np.array([0] + [node_of.get(name, 0) for name in theirs[2][1:]])
    own, given = gathered(*ours), gathered(*theirs)
    for name, nodes in given.items():
        numbers[nodes] = own[name]
    return numbers, list(given.values())


@kernel
def _copy_region(
    tree: Tree, parents: Ints, giver: Tree, donor_parents: Ints, nodes: Ints, numbers: Ints
) -> None:
    """Hang the children of the giver's `nodes` as they hang there, with their lengths."""
    links, lengths, donor, donor_lengths = tree.links, tree.lengths, giver.links, giver.lengths
    for node in nodes:
        for child in donor[node]:
            if child != donor_parents[node]:
                own, parent = numbers[child], parents[numbers[child]]
                links[own, side(links, own, parent)] = links[parent, side(links, parent, own)] = -1
    for node in nodes:
        for k in range(3):
            if donor[node, k] != donor_parents[node]:
                own = numbers[donor[node, k]]
                relink(links, lengths, own, -1, numbers[node], -1, donor_lengths[node, k])
                parents[own] = numbers[node]
