"""Steps that improve a dish's *trial* tree, a stretch at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Memory, Search, Step, Work
from pilus.numerics.arrays import Array, Flags, Floats, Stream
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.climb import DONE, DUE, NEXT, climb, flag_near
from pilus.phylo.likelihood.fitness import Likelihood, take_back, tree_at
from pilus.phylo.likelihood.fitting import fit_stretch, smooth_stretch
from pilus.phylo.search.parsimony import parsimony_stretch

REACH, MARGIN = 25.0, 10.0
"""See `climb`. Beyond USUAL_SITES variable sites, they grow with the root of that number."""
USUAL_SITES = 1000
MOST_ROUNDS, MOST_SPARSE_ROUNDS = 200, 12
"""Of a climb. Sparse values are approximate, so two moves could undo each other for ever."""


class TreeStep:
    """A step on the trial tree. A subclass gives `work`.

    In a dish that has members, each stretch is one evaluation, and the first member is kept as good
    as the trial, so that a stop loses nothing.
    """

    def __call__(self, dish: Dish) -> Work:
        if not len(dish.members):
            return Work(finished=self.work(dish))
        if dish.allowance < 1:
            return Work(finished=False, starved=True)
        finished, value = self.work(dish), likelihood_of(dish).of(trial(dish))
        if -value < dish.members.scores[0, 0]:
            publish(dish, trial(dish), value)
        return Work(1, finished)

    def work(self, dish: Dish) -> bool:
        """Work for a stretch, and say whether the step is done."""
        raise NotImplementedError


@dataclass(frozen=True)
class When:
    """A step that is skipped unless a condition holds as it begins."""

    condition: Callable[[Dish], object]
    step: Callable[[Dish], Work | None]

    def __call__(self, dish: Dish) -> Work | None:
        return self.step(dish) if dish.phase or self.condition(dish) else None


@dataclass(frozen=True)
class Fit(TreeStep):
    """Fit the model, and the lengths unless they are to stay, until a round gains too little."""

    precision: float
    lengths: bool = True

    def work(self, dish: Dish) -> bool:
        likelihood, state = likelihood_of(dish), dish.memory.setdefault("fit", {})
        weights = weights_of(dish)
        return fit_stretch(likelihood, trial(dish), weights, state, self.precision, self.lengths)


class Smooth(TreeStep):
    """Fit the branch lengths roughly."""

    def work(self, dish: Dish) -> bool:
        state = dish.memory["smoothing"] = dish.memory["smoothing"] if dish.phase else {}
        return smooth_stretch(likelihood_of(dish), trial(dish), weights_of(dish), state, 0.1)


@dataclass(frozen=True)
class Climb(TreeStep):
    """Local search from the nodes that `schedule` has named, or else from all."""

    margin: float = MARGIN

    def work(self, dish: Dish) -> bool:
        likelihood, tree = likelihood_of(dish), trial(dish)
        if "agenda" not in dish.memory:
            schedule(dish, tree.links[:, 1] >= 0, 0)
        workspace = likelihood.mounted(tree, weights_of(dish))
        variable = sum(part.variable for part in likelihood.parts)
        wide = 1.0 if workspace.sparse else max(1.0, variable / USUAL_SITES) ** 0.5
        agenda, work = dish.memory["agenda"], likelihood.stretch // 2
        most = MOST_SPARSE_ROUNDS if workspace.sparse else MOST_ROUNDS
        while work > 0 and agenda.any():
            work = climb(workspace, agenda, REACH * wide, self.margin * wide, work)
            if not (agenda == DUE).any():
                dish.memory["rounds"] += 1
                agenda[agenda == NEXT] = DUE if dish.memory["rounds"] < most else DONE
        take_back(tree, workspace)
        if done := not agenda.any():
            del dish.memory["agenda"]
        return done


class Parsimony(TreeStep):
    """Replace the trial's shape by a new parsimony tree."""

    def work(self, dish: Dish) -> bool:
        patterns, tree = likelihood_of(dish).patterns, trial(dish)
        weights = dish.memory.get("weights", patterns.weights)
        state = dish.memory.setdefault("parsimony", {})
        if shape := parsimony_stretch(dish.stream, patterns, weights, state):
            tree.links[:], tree.lengths[:] = shape
            constrain(likelihood_of(dish), tree.links, tree.lengths)
            del dish.memory["parsimony"]
        return bool(shape)


def constrain(likelihood: Likelihood, links: Array, lengths: Floats) -> None:
    """Give a tree the clades that it must have, in place."""
    if likelihood.constraint:
        likelihood.constraint.impose(links, lengths)


def advance_alone(stage: Search, stream: Stream, steps: Sequence[Step], memory: Memory) -> Dish:
    """For a task: run a stretch of some steps, in a dish with no members that its memory keeps."""
    if "dish" not in memory:
        none = Population.unscored(stage.space.sample(stream.copy(), 0))
        memory["dish"] = Dish(0, stream.copy(), none, none)
    memory["dish"].bind(stage)
    memory["dish"].advance(steps)
    dish: Dish = replace(memory["dish"])  # without its inputs
    memory["dish"] = dish
    return dish


def take_member(dish: Dish) -> Population | None:
    """The step that makes the first member the trial, and has it scored if it is not yet."""
    set_trial(dish, tree_at(dish.members.genes, 0))
    return dish.members if dish.members.changed[0] else None


def weights_of(dish: Dish) -> Floats | None:
    """The patterns' weights, if they are a ratchet's or a bootstrap replicate's."""
    return dish.memory.get("ratchet", dish.memory.get("weights"))


def likelihood_of(dish: Dish) -> Likelihood:
    return cast(Likelihood, dish.fitness)


def trial(dish: Dish) -> Tree:
    """The tree that is being worked on."""
    return Tree(*dish.memory["trial"])


def set_trial(dish: Dish, tree: Tree) -> None:
    dish.memory["trial"] = list(tree.copy())


def publish(dish: Dish, tree: Tree, value: float) -> None:
    """Make a tree of known log-likelihood the first member."""
    for array, part in zip(dish.members.genes, tree, strict=True):
        array[0] = part
    dish.members.scores[0] = -value


def schedule(dish: Dish, nodes: Flags, radius: int) -> None:
    """Have the next climb start from these nodes of the trial, and those within a radius."""
    agenda = np.full(len(nodes), DONE, np.int8)
    for node in np.flatnonzero(nodes).tolist():
        flag_near(trial(dish).links, node, radius, agenda)
    agenda[agenda != DONE] = DUE
    dish.memory.update(agenda=agenda, rounds=0)
