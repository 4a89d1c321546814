"""Fitting a tree's branch lengths and model parameters, a stretch at a time."""

from __future__ import annotations

import numpy as np

from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Flags, Floats
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.branches import smooth
from pilus.phylo.likelihood.descent import Descent
from pilus.phylo.likelihood.fitness import Likelihood, take_back
from pilus.phylo.models.parameters import GROUP, SPEED

MOST_ROUNDS = 100


def fit_lengths(
    likelihood: Likelihood, tree: Tree, weights: Floats | None, passes: int, precision: float,
    chosen: Flags | None = None, guide: Tree | None = None,
) -> float:  # fmt: skip
    """Fit the branches at the chosen nodes, by default all, in place.

    Gives the workspace's log-likelihood. For the `guide`, see `Likelihood.mounted`.
    """
    workspace = likelihood.mounted(tree, weights, guide)
    chosen = np.ones(len(tree.links), np.bool_) if chosen is None else chosen
    value = smooth(workspace, chosen, (0, len(chosen)), passes, precision)[0]
    take_back(tree, workspace)
    return value


def smooth_stretch(
    likelihood: Likelihood, tree: Tree, weights: Floats | None, state: Memory, precision: float
) -> bool:
    """Go on with up to two passes over all branches, and say whether they are done."""
    workspace, branches = likelihood.mounted(tree, weights), len(tree.links) - 1
    every, left = np.ones(len(tree.links), np.bool_), likelihood.stretch // 3 + 1
    while left > 0 and (fitted := state.get("fitted", 0)) < 2 * branches:
        first = fitted % branches
        last = min(first + left, branches)
        gain = state.get("gain", 0.0) + smooth(workspace, every, (first, last), 1, precision)[1]
        state.update(fitted=fitted + last - first, gain=gain * (last < branches))
        left -= last - first
        if last == branches and gain < precision:
            state["fitted"] = 2 * branches
    take_back(tree, workspace)
    return bool(state["fitted"] == 2 * branches)


def fit_stretch(
    likelihood: Likelihood, tree: Tree, weights: Floats | None, state: Memory, precision: float,
    lengths: bool = True,
) -> bool:  # fmt: skip
    """Go on fitting a tree in place, and say whether a round has gained less than `precision`.

    A round fits the lengths, and then each model with its speed. `state` is empty at first, and
    again at the end.
    """
    groups, work = groups_of(tree.parameters), likelihood.budget
    while work > 0:
        if "turn" not in state:
            state.update(turn=0, value=0.0, smoothing={}, inverses=state.get("inverses", {}))
        if lengths and "smoothing" in state:
            if not smooth_stretch(likelihood, tree, weights, state["smoothing"], precision):
                return False
            del state["smoothing"]
            work -= 12 * likelihood.tips * likelihood.budget / likelihood.stretch
            continue
        members, key = groups[state["turn"]], str(state["turn"])
        descent = Descent(likelihood, tree, members, weights, speed=lengths)
        fit = state.setdefault("descent", {"row": tree.parameters[members[0]].copy()})
        if key in state["inverses"]:
            fit.setdefault("inverse", state["inverses"][key])
        done = descent.step(fit, precision / len(groups))
        tree.parameters[members], work = fit["row"], work - descent.cost(fit["row"])
        if not done:
            continue
        state["inverses"][key] = state.pop("descent")["inverse"]
        state.update(turn=state["turn"] + 1, value=state["value"] + fit["value"])
        if state["turn"] == len(groups):
            if lengths:
                level_speeds(likelihood, tree)
            if likelihood.differences:  # those values were of condensed partitions
                state["value"] = likelihood.of(tree, weights)
            gain, rounds = state["value"] - state.get("before", -np.inf), state.get("rounds", 0) + 1
            if gain < precision or rounds == MOST_ROUNDS or not lengths:
                state.clear()
                return True
            state.update(before=state["value"], rounds=rounds)
            del state["turn"]
    return False


def groups_of(parameters: Floats) -> list[list[int]]:
    """The partitions that share each model."""
    groups: dict[float, list[int]] = {}
    for k, group in enumerate(parameters[:, GROUP].tolist()):
        groups.setdefault(group, []).append(k)
    return list(groups.values())


def level_speeds(likelihood: Likelihood, tree: Tree) -> None:
    """Move the sites' mean speed into the lengths, so that they are in substitutions a site."""
    mean = np.average(tree.parameters[:, SPEED], weights=[x.sites for x in likelihood.parts])
    tree.parameters[:, SPEED] /= mean
    tree.lengths[:] *= mean
