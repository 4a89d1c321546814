"""Support values for the inner branches of a tree, in percent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from pilus.numerics.arrays import Array, Floats, Stream
from pilus.numerics.streams import generator
from pilus.phylo.fitting import fit_lengths
from pilus.phylo.likelihood import Likelihood
from pilus.phylo.patterns import Patterns
from pilus.phylo.taxa import Branch
from pilus.phylo.topology import Tree, relink, side, splits

RESAMPLINGS, AT_ONCE = 1000, 50
SLACK = 0.05
"""By how much a branch's lead must beat a resampled one, so that a tie is no support."""
LEAST_CHANGES = 0.1
"""A replicate's branch with fewer expected substitutions than this counts as collapsed."""


def inner_branches(links: Array) -> Iterator[tuple[Branch, int]]:
    """Each inner branch with the name of its split, in the order of a walk."""
    order, parents, names, _ = (part.tolist() for part in splits(links))
    for node in order[1:]:
        if node > len(links) // 2:
            yield (min(node, parents[node]), max(node, parents[node])), names[node]


def sh_alrt(stream: Stream, likelihood: Likelihood, tree: Tree) -> dict[Branch, float]:
    """The SH-like approximate likelihood-ratio test (Guindon et al. 2010).

    A branch's lead over the better of its two NNIs, with five lengths refitted, is set against the
    leads that arise by chance when the sites' centred log-likelihoods are resampled.
    """
    weights, sites = likelihood.patterns.weights, likelihood.patterns.sites
    branches = [branch for branch, _ in inner_branches(tree.links)]
    lags = np.empty((len(branches), 2, len(weights)))
    for rows, (a, b) in zip(lags, branches, strict=True):
        own = _site_values(likelihood, tree.copy(), a, b)
        mine = next(node for node in tree.links[a].tolist() if node != b)
        for row, theirs in zip(rows, sorted(set(tree.links[b].tolist()) - {a}), strict=True):
            links, lengths, _ = swapped = tree.copy()
            my_length = lengths[a, side(links, a, mine)]
            relink(links, lengths, a, mine, theirs, b, lengths[b, side(links, b, theirs)])
            relink(links, lengths, b, theirs, mine, a, my_length)
            row[:] = _site_values(likelihood, swapped, a, b) - own
    rng, wins = generator(stream), np.zeros(len(branches))
    with threadpool_limits(1):
        leads = -(lags @ weights).max(axis=1)
        for _ in range(RESAMPLINGS // AT_ONCE):
            change = rng.multinomial(sites, weights / sites, AT_ONCE) - weights
            centred = np.zeros((len(branches), 3, AT_ONCE))
            centred[:, 1:] = (lags.reshape(-1, len(weights)) @ change.T).reshape(-1, 2, AT_ONCE)
            centred.sort(axis=1)
            wins += (leads[:, None] > centred[:, 2] - centred[:, 1] + SLACK).sum(axis=1)
    return dict(zip(branches, (100 * wins / RESAMPLINGS).tolist(), strict=True))


def bootstrap_shares(
    patterns: Patterns, links: Array, replicates: Sequence[Tree]
) -> dict[Branch, float]:
    """How often the replicates have each split. A branch of no length is no evidence for one."""
    counts: Counter[int] = Counter()
    variable = patterns.weights[patterns.shared == 0].sum()
    for other, lengths, _ in replicates:
        # Under +ASC the lengths refer to more sites than the alignment has.
        shortest = LEAST_CHANGES / max(patterns.sites, 2 * variable / lengths.sum())
        counts.update(
            name
            for (a, b), name in inner_branches(other)
            if lengths[a, other[a].tolist().index(b)] > shortest
        )
    return {branch: 100 * counts[name] / len(replicates) for branch, name in inner_branches(links)}


def _site_values(likelihood: Likelihood, tree: Tree, a: int, b: int) -> Floats:
    """The patterns' log-likelihoods, with the five branches at two nodes refitted."""
    chosen = np.zeros(len(tree.links), np.bool_)
    chosen[[a, b]] = True
    fit_lengths(likelihood, tree, None, 4, 0.01, chosen)
    return likelihood.by_pattern(tree, a, b)
