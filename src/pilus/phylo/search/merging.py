"""Merging alike partitions while the BIC falls, by relaxed clustering (Lanfear et al. 2014)."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory, Work
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Floats
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.descent import Descent
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.models.parameters import SPEED
from pilus.phylo.search.selection import (
    PRECISION,
    ModelFit,
    best_fit,
    counted,
    is_hopeless,
    judged,
    with_frequencies,
)
from pilus.phylo.search.steps import likelihood_of, trial

NEIGHBOURS = 4
"""A group is tried with so many of the likest others."""


def merge_partitions(lengths: bool, dish: Dish) -> Tasks:
    """The step that merges pairs of the trial's groups, round by round.

    The dish's "groups" hold each one's partitions and best fit, and "apart" the pairs that lost.
    """
    likelihood, tree, memory = likelihood_of(dish), trial(dish), dish.memory
    groups = memory.get("groups") or [[own, list(best_fit(fits))] for own, fits in memory["fits"]]
    apart = memory.get("apart", [])
    pairs = [
        (a, b)
        for a, b in _likest(likelihood, tree, groups)
        if [groups[a][0], groups[b][0]] not in apart
    ]

    def keep(answers: list[list[Any]]) -> Work:
        gains = [
            ModelFit(*groups[a][1]).bic + ModelFit(*groups[b][1]).bic - ModelFit(*fit).bic
            for (a, b), fit in zip(pairs, answers, strict=True)
        ]
        left, merged, lost = set(range(len(groups))), [], []
        for k in np.argsort(gains, kind="stable")[::-1].tolist():
            a, b = pairs[k]
            if gains[k] <= 0:
                lost.append([groups[a][0], groups[b][0]])
            elif {a, b} <= left:
                left -= {a, b}
                merged.append([sorted(groups[a][0] + groups[b][0]), answers[k]])
                tree.parameters[merged[-1][0]] = ModelFit(*answers[k]).row
        memory["groups"] = sorted([groups[k] for k in left] + merged, key=lambda group: group[0])
        memory["apart"] = apart + lost
        return Work(finished=not merged)

    items = [[groups[a], groups[b]] for a, b in pairs]
    one = partial(_fit_pair, likelihood, tree, lengths)
    return Tasks("merging partitions", one, items, keep, in_python=likelihood.in_python)


def _likest(likelihood: Likelihood, tree: Tree, groups: list[Any]) -> list[tuple[int, int]]:
    """Pairs of groups that have the same models to choose from, and alike speeds and letters."""
    kinds: dict[object, list[int]] = {}
    for k, (members, _) in enumerate(groups):
        models = likelihood.parts[members[0]].models
        kinds.setdefault((models[0], len(models)), []).append(k)
    pairs = set()
    for kind in kinds.values():
        points = np.array([_traits(likelihood, tree, groups[k][0]) for k in kind])
        for k, point in zip(kind, points, strict=True):
            nearest = abs(points - point).sum(axis=1).argsort(kind="stable")[: NEIGHBOURS + 1]
            pairs |= {(min(k, kind[j]), max(k, kind[j])) for j in nearest if kind[j] != k}
    return sorted(pairs)


def _traits(likelihood: Likelihood, tree: Tree, members: list[int]) -> Floats:
    return np.append(3 * counted(likelihood, members), np.log(tree.parameters[members[0], SPEED]))


def _fit_pair(
    likelihood: Likelihood, tree: Tree, lengths: bool, pair: list[Any], memory: Memory
) -> list[Any] | None:
    """The task that fits the model of each of two groups to both, and gives the better fit."""
    members, fits = sorted(pair[0][0] + pair[1][0]), memory.setdefault("fits", [])
    descent, work = Descent(likelihood, tree, members, speed=lengths), likelihood.budget
    apart = sum(ModelFit(*fit).bic for _, fit in pair)
    while work > 0 and len(fits) < 2:
        row = with_frequencies(likelihood, members, tree.parameters[pair[len(fits)][0][0]])
        state = memory.setdefault("descent", {"row": row})
        done, work = descent.step(state, PRECISION), work - descent.cost(row)
        fit = judged(likelihood, members, state["row"], state["value"] + descent.offset)
        if done or is_hopeless(state, fit.bic - apart):
            fits.append(list(fit))
            del memory["descent"]
    return list(best_fit(fits)) if len(fits) == 2 else None
