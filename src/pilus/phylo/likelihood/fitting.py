"""Fitting a tree's branch lengths and model parameters, a stretch at a time."""

from __future__ import annotations

import numpy as np

from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Flags, Floats
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.branches import smooth
from pilus.phylo.likelihood.fitness import Likelihood, take_back
from pilus.phylo.models.substitution import INVARIANT, LOWER, MODEL, UPPER

MOST_ROUNDS = 100
PROBE = 0.02
SCALE = MODEL
"""A direction has an entry for each parameter, and here one for the scale of all lengths."""


def fit_lengths(
    likelihood: Likelihood, tree: Tree, weights: Floats | None, passes: int, precision: float,
    chosen: Flags | None = None,
) -> float:  # fmt: skip
    """Fit the branches at the chosen nodes, by default all, in place. Gives the log-likelihood."""
    workspace = likelihood.mounted(tree, weights)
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

    A round fits the lengths, then each parameter and the tree's scale in turn, and then goes on
    in the direction of its whole move. `state` is empty at first, and again at the end.
    """
    groups = likelihood.model(tree).free()
    groups += [[SCALE]] * lengths
    work = likelihood.stretch
    while work > 0:
        if "turn" not in state:
            state.update(turn=0, before=likelihood.of(tree, weights), moved=np.zeros(SCALE + 1))
            state["smoothing"] = {}
        if lengths and "smoothing" in state:
            if not smooth_stretch(likelihood, tree, weights, state["smoothing"], precision):
                return False
            del state["smoothing"]
            work -= 12 * likelihood.tips
            continue
        turn, direction = state["turn"], np.zeros(SCALE + 1)
        if turn < len(groups):
            direction[groups[turn]] = 1.0
        elif (farthest := abs(state["moved"]).max()) > 0:
            direction = state["moved"] / farthest
        if direction.any():
            state["moved"] += _search_line(likelihood, tree, weights, direction) * direction
        state["turn"] += 1
        work -= 3 * likelihood.tips
        if turn == len(groups):
            del state["turn"]
            state["rounds"] = state.get("rounds", 0) + 1
            gain = likelihood.of(tree, weights) - state["before"]
            if gain < precision or state["rounds"] == MOST_ROUNDS:
                state.clear()
                return True
    return False


def _search_line(
    likelihood: Likelihood, tree: Tree, weights: Floats | None, direction: Floats
) -> float:
    """Move the tree to the top of a parabola through three points, and say how far that was."""

    def moved(step: float) -> Tree:
        parameters, change = tree.parameters.copy(), step * direction[:SCALE]
        values = parameters[:MODEL] * np.exp(change)
        values[INVARIANT] = parameters[INVARIANT] + 0.2 * change[INVARIANT]
        np.copyto(parameters[:MODEL], values.clip(LOWER, UPPER), where=change != 0)
        return Tree(tree.links, tree.lengths * np.exp(step * direction[SCALE]), parameters)

    tried = {step: likelihood.of(moved(step), weights) for step in (0.0, -PROBE, PROBE)}
    slope = (tried[PROBE] - tried[-PROBE]) / (2 * PROBE)
    curve = (tried[PROBE] + tried[-PROBE] - 2 * tried[0.0]) / PROBE**2
    step = float(np.clip(-slope / curve, -1.5, 1.5) if curve < 0 else np.sign(slope))
    for _ in range(3):
        if slope * step < 1e-5:
            break
        tried[step] = likelihood.of(moved(step), weights)
        if tried[step] > tried[0.0]:
            break
        step /= 3
    best = max(tried, key=tried.__getitem__)
    _, tree.lengths[:], tree.parameters[:] = moved(best)
    return best
