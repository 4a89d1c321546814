"""SH-aLRT support for the inner branches of a tree, in percent."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from pilus.engine.protocols import Memory
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel
from pilus.numerics.streams import generator, new_stream
from pilus.phylo.data.taxa import Branch
from pilus.phylo.data.topology import Tree, relink, side, splits
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.fitting import fit_lengths

RESAMPLINGS, AT_ONCE = 1000, 50
TASK_BRANCHES = 64
SLACK = 0.05
"""By how much a branch's lead must beat a resampled one, so that a tie is no support."""


def inner_branches(links: Array) -> Iterator[tuple[Branch, int]]:
    """Each inner branch with the name of its split, in the order of a walk."""
    order, parents, names, _ = (part.tolist() for part in splits(links))
    for node in order[1:]:
        if node > len(links) // 2:
            yield (min(node, parents[node]), max(node, parents[node])), names[node]


def sh_alrt(
    seed: int, likelihood: Likelihood, tree: Tree, keep: Callable[[dict[Branch, float]], None]
) -> Tasks:
    """The SH-like approximate likelihood-ratio test (Guindon et al. 2010).

    A branch's lead over the better of its two NNIs, with five lengths refitted, is set against the
    leads that arise by chance when the sites' centred log-likelihoods are resampled.
    """
    branches = [branch for branch, _ in inner_branches(tree.links)]
    groups = [branches[k : k + TASK_BRANCHES] for k in range(0, len(branches), TASK_BRANCHES)]

    def then(wins: list[list[float]]) -> None:
        shares = (100 * count / RESAMPLINGS for group in wins for count in group)
        keep(dict(zip(branches, shares, strict=True)))

    key = hashlib.sha256(b"".join(part.tobytes() for part in tree)).hexdigest()
    return Tasks("SH-aLRT", partial(_test, seed, likelihood, tree), groups, then, key)


def _test(
    seed: int, likelihood: Likelihood, tree: Tree, branches: list[Branch], memory: Memory
) -> list[float] | None:
    """The task that counts some branches' wins. Every task draws the same resamplings."""
    lags, weights = memory.setdefault("lags", []), likelihood.patterns.weights
    if len(lags) < len(branches):
        some = branches[len(lags) :][: likelihood.stretch // 300 + 1]
        lags += [_lags(likelihood, tree, *branch) for branch in some]
        return None
    done, wins = memory.setdefault("done", 0), memory.setdefault("wins", np.zeros(len(lags)))
    rng, sites = generator(new_stream(seed, -1, done)), likelihood.patterns.sites
    count = min(max(AT_ONCE, 2**20 // len(weights)), RESAMPLINGS - done)
    counts = rng.multinomial(sites, weights / sites, count).astype(float)
    _count_wins(np.array(lags), weights, counts, wins)
    memory["done"] += count
    return wins.tolist() if memory["done"] == RESAMPLINGS else None


def _lags(likelihood: Likelihood, tree: Tree, a: int, b: int) -> Floats:
    """For each of a branch's two NNIs, what each pattern's log-likelihood gains by it."""
    own, found = _site_values(likelihood, tree.copy(), a, b), []
    mine = next(node for node in tree.links[a].tolist() if node != b)
    for theirs in sorted(set(tree.links[b].tolist()) - {a}):
        links, lengths, _ = swapped = tree.copy()
        my_length = lengths[a, side(links, a, mine)]
        relink(links, lengths, a, mine, theirs, b, lengths[b, side(links, b, theirs)])
        relink(links, lengths, b, theirs, mine, a, my_length)
        found.append(_site_values(likelihood, swapped, a, b) - own)
    return np.array(found)


@kernel(allocates=False, fastmath={"reassoc", "contract"})
def _totals(lags: Floats, counts: Floats) -> tuple[float, float]:
    one = other = 0.0
    for k in range(len(counts)):
        one += lags[0, k] * counts[k]
        other += lags[1, k] * counts[k]
    return one, other


@kernel(allocates=False)
def _count_wins(lags: Floats, weights: Floats, resamplings: Floats, wins: Floats) -> None:
    for branch in range(len(lags)):
        one, other = _totals(lags[branch], weights)
        for counts in resamplings:
            a, b = _totals(lags[branch], counts)
            low, high = min(a - one, b - other), max(a - one, b - other)
            by_chance = max(high, 0.0) - max(low, min(high, 0.0))  # the best's lead, of three
            wins[branch] += -max(one, other) > by_chance + SLACK


def _site_values(likelihood: Likelihood, tree: Tree, a: int, b: int) -> Floats:
    """The patterns' log-likelihoods, with the five branches at two nodes refitted."""
    chosen = np.zeros(len(tree.links), np.bool_)
    chosen[[a, b]] = True
    fit_lengths(likelihood, tree, None, 4, 0.01, chosen)
    return likelihood.by_pattern(tree, a, b)
