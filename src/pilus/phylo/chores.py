"""Steps that work on one tree through a list of chores, each a stretch that can be resumed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Work
from pilus.numerics.arrays import Flags, Floats
from pilus.phylo.climb import DONE, DUE, climb, flag_near
from pilus.phylo.fitting import fit_lengths, fit_stretch
from pilus.phylo.likelihood import Likelihood, take_back, tree_at
from pilus.phylo.models import MODEL, SHAPE
from pilus.phylo.topology import Tree

REACH, MARGIN = 25.0, 10.0
"""See `climb`. They hold for up to USUAL_SITES sites, and grow with the root of any more."""
USUAL_SITES = 2000


class Chores:
    """A step whose generation is the chores that `begin` lists, one evaluation each.

    The chore "x" is the method `do_x`. It works on the dish's *trial* tree, and returns the chores
    that are to come next, itself if it is not done.
    """

    def __call__(self, dish: Dish) -> Work:
        if dish.allowance < 1:
            return Work(0, finished=False, starved=True)
        chores = dish.memory.get("chores") or self.begin(dish)
        more = getattr(self, f"do_{chores[0]}")(dish) or []
        dish.memory["chores"] = left = [*more, *chores[1:]]
        self.after_chore(dish)
        return Work(1, finished=not left)

    def begin(self, dish: Dish) -> list[str]:
        """Set the trial tree, and list this generation's chores."""
        raise NotImplementedError

    def weights(self, dish: Dish) -> Floats | None:
        """The patterns' weights, if they are not the alignment's."""
        return None

    def after_chore(self, dish: Dish) -> None:
        """Keep the first member as good as the trial, so that a stop loses nothing."""
        value = likelihood_of(dish).of(trial(dish))
        if -value < dish.members.scores[0, 0]:
            publish(dish, trial(dish), value)

    def fit(self, dish: Dish, precision: float, lengths: bool = True) -> bool:
        """Fit the trial's model and lengths for a stretch, and say whether that is done."""
        state, weights = dish.memory.setdefault("fit", {}), self.weights(dish)
        return fit_stretch(likelihood_of(dish), trial(dish), weights, state, precision, lengths)

    def do_rough_fit(self, dish: Dish) -> list[str]:
        return [] if self.fit(dish, 5.0) else ["rough_fit"]

    def do_fit(self, dish: Dish) -> list[str]:
        return [] if self.fit(dish, 0.05) else ["fit"]

    def do_smooth(self, dish: Dish) -> None:
        fit_lengths(likelihood_of(dish), trial(dish), self.weights(dish), 2, 0.1)

    def do_climb(self, dish: Dish) -> list[str]:
        """Local search from the nodes that `schedule` has named, or from all."""
        likelihood, tree = likelihood_of(dish), trial(dish)
        if "agenda" not in dish.memory:
            schedule(dish, tree.links[:, 1] >= 0, 0)
        bench = likelihood.mounted(tree, self.weights(dish))
        wide = max(1.0, likelihood.patterns.sites / USUAL_SITES) ** 0.5
        work = likelihood.stretch // 2
        done = climb(bench, dish.memory["agenda"], REACH * wide, MARGIN * wide, work)
        take_back(tree, bench)
        if done:
            del dish.memory["agenda"]
        return [] if done else ["climb"]


@dataclass(frozen=True)
class Polish(Chores):
    """Fits the best member's model, and its lengths unless they are to stay, on its topology."""

    lengths: bool = True
    precision: float = 0.001

    def begin(self, dish: Dish) -> list[str]:
        set_trial(dish, tree_at(dish.members.genes, int(dish.members.key().argmin())))
        return ["polish"]

    def do_polish(self, dish: Dish) -> list[str]:
        return [] if self.fit(dish, self.precision, self.lengths) else ["polish"]


@dataclass(frozen=True)
class ChooseModel(Chores):
    """Fits each of the run's models to one tree, and makes the best by BIC the member.

    The memory's "models" has a row for each: log-likelihood, degrees of freedom and BIC.
    """

    keep_topology: bool = False
    keep_lengths: bool = False

    def begin(self, dish: Dish) -> list[str]:
        set_trial(dish, tree_at(dish.members.genes, 0))
        dish.memory["models"] = []
        return ["model"] if self.keep_topology else ["rough_fit", "climb", "model"]

    def after_chore(self, dish: Dish) -> None:
        if not dish.memory["models"]:
            super().after_chore(dish)

    def do_model(self, dish: Dish) -> list[str]:
        if not self.fit(dish, 0.1, not self.keep_lengths):
            return ["model"]
        likelihood, tree, table = likelihood_of(dish), trial(dish), dish.memory["models"]
        value, count = (
            likelihood.of(tree),
            likelihood.model(tree).degrees_of_freedom(likelihood.tips),
        )
        table.append([value, count, float(count * np.log(likelihood.patterns.sites) - 2 * value)])
        if min(table, key=lambda row: row[2]) is table[-1]:
            publish(dish, tree, value)
        if len(table) == len(likelihood.models):
            return []
        best, model = tree_at(dish.members.genes, 0), likelihood.models[len(table)]
        parameters = model.start(len(table))
        parameters[SHAPE] = best.parameters[SHAPE]
        if model.matrix == likelihood.models[int(best.parameters[MODEL])].matrix:
            parameters[:SHAPE] = best.parameters[:SHAPE]
        set_trial(dish, best._replace(parameters=parameters))
        return ["model"]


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
    dish.memory["agenda"] = agenda
