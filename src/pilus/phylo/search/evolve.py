"""The default method: each dish's tree meets a challenger a generation, and takes its best clades.

A challenger is a new parsimony tree, or the dish's own after random moves or after a climb on
resampled sites. It climbs to a local optimum first. Trees that arrive from other dishes give their
clades in the same way.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from pilus.engine.dish import Dish
from pilus.engine.protocols import Step
from pilus.numerics.arrays import Floats
from pilus.phylo.data.topology import Tree, distance, shake
from pilus.phylo.likelihood.resampling import resample
from pilus.phylo.search.exchange import transfer_clades
from pilus.phylo.search.steps import (
    Climb,
    Fit,
    Parsimony,
    Smooth,
    TreeStep,
    When,
    constrain,
    likelihood_of,
    publish,
    schedule,
    set_trial,
    take_member,
    trial,
    weights_of,
)

MOST_MET, DONORS = 25, 4
SIGNIFICANT = 0.1
"""The gain in log-likelihood that counts as progress."""
ROUGH, FINE = 5.0, 0.05
"""The precisions of a fit before a climb, and after one."""


FIRST_CLIMB = Climb(margin=40.0)
"""It also fits places that look poor, some of which gain once their lengths have changed."""


class Challenger(IntEnum):
    """The kinds of challenger, in turn. All dishes keep step, so their workers finish together."""

    PARSIMONY = 0
    SHAKEN = 1
    RATCHET = 2


def opening() -> list[Step]:
    """Generation 0: the start tree climbs, and becomes the resident."""
    return [take_member, Fit(ROUGH), FIRST_CLIMB, Fit(FINE), adopt]


def quick(transfer: bool) -> list[Step]:
    """A single climb, which then takes what clades it can use from some more parsimony trees."""
    gift: list[Step] = [Parsimony(), Smooth(), Merge(True), _CLIMB_ON, adopt]
    return [take_member, Fit(ROUGH), FIRST_CLIMB, Fit(ROUGH), adopt, *gift * (DONORS * transfer)]


def generation(transfer: bool, remember: bool) -> list[Step]:
    """A guest from another dish, if there is one, and then a challenger meet the resident."""
    return [take_member, *_merging(transfer), *challenge(transfer, remember)]


def challenge(transfer: bool, remember: bool = False) -> list[Step]:
    """Make the next kind of challenger, let it climb, and merge it with the resident.

    With `remember`, the latest local optima stay in the dish's memory as "met".
    """
    ratchet = _is(Challenger.RATCHET)
    return [
        _next_challenger,
        When(_is(Challenger.PARSIMONY), Parsimony()),
        When(_is(Challenger.SHAKEN), _shake),
        When(ratchet, _resample), When(ratchet, Climb()), When(ratchet, _end_ratchet),
        Smooth(), Climb(), Smooth(), *[_remember] * remember, *_merging(transfer),
    ]  # fmt: skip


def adopt(dish: Dish) -> None:
    """The trial becomes the resident, and the dish's member if it has one."""
    likelihood, tree = likelihood_of(dish), trial(dish)
    dish.memory["resident"] = list(tree.copy())
    dish.memory["value"] = likelihood.of(tree, weights_of(dish))
    if len(dish.members):
        publish(dish, tree, likelihood.of(tree))


def resident(dish: Dish) -> Tree:
    """The dish's own tree, which a meeting does not overwrite."""
    return Tree(*dish.memory["resident"])


def resampled(dish: Dish) -> Floats:
    """The patterns' weights in a bootstrap sample of the dish's sites."""
    return resample(dish.stream, likelihood_of(dish), dish.memory.get("weights")).ravel()


@dataclass(frozen=True)
class Merge(TreeStep):
    """The better of trial and resident becomes the trial.

    With `transfer` it takes what clades it can use from the other.
    """

    transfer: bool

    def work(self, dish: Dish) -> bool:
        likelihood, weights = likelihood_of(dish), weights_of(dish)
        held, other = resident(dish), trial(dish)
        differs = distance(held.links, other.links) > 0
        won = dish.memory["refit"] = (
            differs and likelihood.of(other, weights) > dish.memory["value"]
        )
        if not won:
            set_trial(dish, held)
        if self.transfer and differs:
            donor = held if won else other
            changed, tried, kept = transfer_clades(likelihood, trial(dish), donor, weights)
            dish.count("clade transfers tried", tried)
            dish.count("clade transfers kept", kept)
            if kept:
                schedule(dish, changed, 2)
                dish.memory["refit"] = True
        return True


_CLIMB_ON = When(lambda dish: "agenda" in dish.memory, Climb())


def _merging(transfer: bool) -> list[Step]:
    return [Merge(transfer), _CLIMB_ON, When(lambda dish: dish.memory["refit"], Fit(FINE)), adopt]


def _is(kind: Challenger) -> Callable[[Dish], bool]:
    return lambda dish: dish.memory["turn"] % len(Challenger) == kind


def _next_challenger(dish: Dish) -> None:
    dish.memory["turn"] = dish.memory.get("turn", 0) + 1
    set_trial(dish, resident(dish))
    dish.count("challengers", 1)


def _remember(dish: Dish) -> None:
    met, tree = dish.memory.get("met", []), trial(dish)
    if all(distance(tree.links, links) for links, _ in met):
        dish.memory["met"] = [*met, list(tree.copy()[:2])][-MOST_MET:]


def _shake(dish: Dish) -> None:
    tree = trial(dish)
    shake(dish.stream, tree.links, tree.lengths, likelihood_of(dish).tips // 2, 1)
    constrain(likelihood_of(dish), tree.links, tree.lengths)


def _resample(dish: Dish) -> None:
    """A ratchet climbs on resampled sites for a while (Nixon 1999)."""
    dish.memory["ratchet"] = resampled(dish)


def _end_ratchet(dish: Dish) -> None:
    del dish.memory["ratchet"]
