"""SH-aLRT support for the inner branches of a tree, in percent."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import partial

import numpy as np

from pilus.engine.protocols import Memory
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Floats
from pilus.numerics.spans import spans
from pilus.phylo.data.taxa import Branch
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.quartets import interchange_gains
from pilus.phylo.support.samples import Samples
from pilus.phylo.support.splits import inner_branches

RESAMPLINGS, PASSES = 1000, 4
LEAST_BRANCHES, TASK_BRANCHES, TASKS = 16, 64, 32
"""The fewest and the most branches of a task, and the tasks that are wanted."""
SLACK = 0.05
"""By how much a branch's lead must beat a resampled one, so that a tie is no support."""


def sh_alrt(
    seed: int, likelihood: Likelihood, tree: Tree, keep: Callable[[dict[Branch, float]], None]
) -> Tasks:
    """The SH-like approximate likelihood-ratio test (Guindon et al. 2010).

    A branch's lead over the better of its two NNIs, with five lengths refitted, is set against the
    leads that arise by chance when the sites' centred log-likelihoods are resampled.
    """
    branches = [branch for branch, _ in inner_branches(likelihood.patterns, *tree[:2])]
    samples = Samples(likelihood, seed, RESAMPLINGS)
    size = max(len(branches) // TASKS, LEAST_BRANCHES) if samples.all_kept else TASK_BRANCHES
    count = -(-len(branches) // min(size, TASK_BRANCHES))
    groups = [branches[a:b] for a, b in spans(len(branches), count, count) if b]

    def then(wins: list[list[float]]) -> None:
        shares = (100 * count / RESAMPLINGS for group in wins for count in group)
        keep(dict(zip(branches, shares, strict=True)))

    key = hashlib.sha256(b"".join(part.tobytes() for part in tree)).hexdigest()
    return Tasks("SH-aLRT", partial(_test, samples, tree), groups, then, f"{key}/{count}")


def next_gains(likelihood: Likelihood, tree: Tree, branches: list[Branch], passes: int) -> Floats:
    """What each column gains by the two NNIs of as many of some branches as make a stretch."""
    some = np.array(branches[: min(likelihood.stretch // 100 + 1, TASK_BRANCHES)]).reshape(-1, 2)
    gains = np.empty((2 * len(some), len(likelihood.patterns.weights)))
    interchange_gains(likelihood.mounted(tree), some, passes, gains)
    return gains


def _test(
    samples: Samples, tree: Tree, branches: list[Branch], memory: Memory
) -> list[float] | None:
    """The task that counts some branches' wins."""
    wins: list[float] = memory.setdefault("wins", [])
    gains = next_gains(samples.likelihood, tree, branches[len(wins) :], PASSES)
    observed = (gains * samples.likelihood.patterns.weights).sum(axis=1).reshape(-1, 2, 1)
    centred = samples.totals(gains).reshape(len(observed), 2, -1) - observed
    low, high = centred.min(axis=1), centred.max(axis=1)
    by_chance = high.clip(min=0) - np.maximum(low, high.clip(max=0))  # the best's lead, of three
    wins += (-observed.max(axis=1) > by_chance + SLACK).sum(axis=1).tolist()
    return wins if len(wins) == len(branches) else None
