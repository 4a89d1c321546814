"""The default method: each dish's tree meets a challenger a generation, and takes its best clades.

A challenger is a new parsimony tree, or the dish's own after random moves or after a climb on
resampled sites. It climbs to a local optimum first. Trees that arrive from other dishes give their
clades in the same way.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.numerics.arrays import Floats
from pilus.numerics.streams import generator
from pilus.phylo.chores import Chores, likelihood_of, publish, schedule, set_trial, trial
from pilus.phylo.exchange import transfer_clades
from pilus.phylo.likelihood import tree_at
from pilus.phylo.parsimony import parsimony_tree
from pilus.phylo.topology import Tree, distance, shake

SIGNIFICANT = 0.02
"""The gain in log-likelihood that counts as progress."""


@dataclass(frozen=True)
class Evolve(Chores):
    """One generation of a dish of one tree.

    Attributes
    ----------
    challengers
        The chores that make them, taken in turn.
    transfer
        Whether clades pass between trees. Without it, the better tree just replaces the worse.
    """

    challengers: tuple[str, ...] = ("parsimony", "shake", "ratchet")
    transfer: bool = True

    def begin(self, dish: Dish) -> list[str]:
        member = tree_at(dish.members.genes, 0)
        set_trial(dish, member)
        if "resident" not in dish.memory:
            return ["rough_fit", "climb", "fit", "adopt"]
        guest = distance(member.links, resident(dish).links) > 0
        return ["merge"] * guest + ["challenge"]

    def weights(self, dish: Dish) -> Floats | None:
        return dish.memory.get("ratchet", dish.memory.get("weights"))

    def do_challenge(self, dish: Dish) -> list[str]:
        turn = dish.memory["turn"] = dish.memory.get("turn", dish.index) + 1
        set_trial(dish, resident(dish))
        dish.count("challengers", 1)
        return [self.challengers[turn % len(self.challengers)], "climb", "smooth", "merge"]

    def do_parsimony(self, dish: Dish) -> list[str]:
        patterns, tree = likelihood_of(dish).patterns, trial(dish)
        weights = dish.memory.get("weights", patterns.weights)
        tree.links[:], tree.lengths[:] = parsimony_tree(dish.stream, patterns, weights)
        return ["smooth"]

    def do_shake(self, dish: Dish) -> list[str]:
        tree = trial(dish)
        shake(dish.stream, tree.links, tree.lengths, likelihood_of(dish).tips // 2, 1)
        return ["smooth"]

    def do_ratchet(self, dish: Dish) -> list[str]:
        """Climb on resampled sites for a while (Nixon 1999)."""
        dish.memory["ratchet"] = _resampled(dish)
        return ["climb", "end_ratchet"]

    def do_end_ratchet(self, dish: Dish) -> list[str]:
        del dish.memory["ratchet"]
        return ["smooth"]

    def do_merge(self, dish: Dish) -> list[str]:
        """The better of trial and resident takes what clades it can use from the other."""
        likelihood, weights = likelihood_of(dish), self.weights(dish)
        held, other = resident(dish), trial(dish)
        if not distance(held.links, other.links):
            set_trial(dish, held)
            return ["adopt"]
        won = likelihood.of(other, weights) > dish.memory["value"]
        if not won:
            set_trial(dish, held)
        if self.transfer:
            donor = held if won else other
            changed, tried, kept = transfer_clades(likelihood, trial(dish), donor, weights)
            dish.count("clade transfers tried", tried)
            dish.count("clade transfers kept", kept)
            if kept:
                schedule(dish, changed, 2)
                return ["climb", "fit", "adopt"]
        return ["fit"] * won + ["adopt"]

    def do_adopt(self, dish: Dish) -> list[str]:
        tree = trial(dish)
        dish.memory["resident"] = list(tree.copy())
        dish.memory["value"] = likelihood_of(dish).of(tree, self.weights(dish))
        publish(dish, tree, likelihood_of(dish).of(tree))
        return []


@dataclass(frozen=True)
class Replicate(Evolve):
    """A whole bootstrap replicate in one generation: a search of its own on resampled sites.

    It ends after `stall` challengers in a row without a gain. The member is then its tree, scored
    on the real alignment.
    """

    stall: int = 3

    def begin(self, dish: Dish) -> list[str]:
        set_trial(dish, tree_at(dish.members.genes, 0))
        dish.memory.update(weights=_resampled(dish), failures=0, record=-1e300)
        return ["parsimony", "climb", "fit", "adopt", "review"]

    def after_chore(self, dish: Dish) -> None:
        """A trial that fits the real alignment better is of no interest here."""

    def do_review(self, dish: Dish) -> list[str]:
        memory = dish.memory
        gained = memory["value"] > memory["record"] + SIGNIFICANT
        memory.update(failures=0 if gained else memory["failures"] + 1, record=memory["value"])
        if memory["failures"] < self.stall:
            return ["challenge", "review"]
        memory.clear()
        dish.settled = True
        return []


def resident(dish: Dish) -> Tree:
    """The dish's own tree, which a meeting does not overwrite."""
    return Tree(*dish.memory["resident"])


def _resampled(dish: Dish) -> Floats:
    weights = dish.memory.get("weights", likelihood_of(dish).patterns.weights)
    counts = generator(dish.stream).multinomial(int(weights.sum()), weights / weights.sum())
    return np.asarray(counts, float)
