"""GAML (Lewis 1998): rank selection, gamma mutations, random SPR and clade recombination."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Step
from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import gamma, generator, uniform
from pilus.operators.genetic.selection import Rank, Select
from pilus.operators.genetic.survival import Evaluate, Generational
from pilus.phylo.data.topology import set_length, shake
from pilus.phylo.likelihood.fitness import tree_at
from pilus.phylo.likelihood.fitting import groups_of
from pilus.phylo.likelihood.workspace import LONGEST, SHORTEST
from pilus.phylo.models.parameters import LOWER, SPEED, UPPER
from pilus.phylo.search.steps import likelihood_of

SIZE = 25
STALL = 2000


@dataclass(frozen=True)
class BestAndRanked:
    """The best is the first `favoured` parents, and the others are drawn by rank."""

    favoured: int = 5

    def choose(self, stream: Stream, key: Floats, count: int) -> Ints:
        parents = Rank().choose(stream, key, count)
        parents[: self.favoured] = key.argmin()
        return parents


@dataclass(frozen=True)
class Vary:
    """Changes every child but the first, which keeps the best tree as it is.

    The rates are the chances that a branch's length or a model parameter is multiplied by a gamma
    variate of that `shape`, that a child has an SPR, and that it takes a second parent's clade.
    """

    branch_rate: float = 0.05
    parameter_rate: float = 0.1
    topology_rate: float = 0.2
    recombination_rate: float = 0.2
    shape: float = 500.0

    def __call__(self, dish: Dish) -> None:
        brood, stream, rng = dish.brood, dish.stream, generator(dish.stream)
        brood.changed[1:] = True
        free = free_parameters(dish)
        for row in range(1, len(brood)):
            links, lengths, parameters = tree_at(brood.genes, row)
            scale_branches(stream, links, lengths, self.branch_rate, self.shape)
            if rng.random() < self.topology_rate:
                shake(stream, links, lengths, 1, len(links))
            for members, group in free:
                if rng.random() < self.parameter_rate:
                    scale_parameter(stream, parameters, members, group, self.shape)
                    if group == [1, 4]:  # kappa
                        parameters[members, 1] = parameters[members, 4] = parameters[
                            members[0], [1, 5]
                        ].max()
        rows = 1 + np.flatnonzero(rng.random(len(brood) - 1) < self.recombination_rate)
        donors = Rank().choose(stream, dish.members.key(), len(rows))
        clades = dish.space.cut(stream, dish.members.genes, donors, np.zeros_like(rows), -1)
        dish.space.splice(stream, clades, np.arange(len(rows)), brood.genes, rows)
        dish.count("recombinations", len(rows))


STEPS: tuple[Step, ...] = Select(BestAndRanked()), Vary(), Evaluate(), Generational()


def free_parameters(dish: Dish) -> list[tuple[list[int], list[int]]]:
    """The partitions that share each free parameter, and its places in their rows."""
    tree = tree_at(dish.brood.genes, 0)
    models = likelihood_of(dish).models(tree)
    return [
        (members, group)
        for members in groups_of(tree.parameters)
        for group in models[members[0]].free + [[SPEED]] * (len(members) < len(models))
        if 5 not in group  # the other exchanges are relative to GT's
    ]


def scale_parameter(
    stream: Stream, parameters: Floats, members: list[int], group: list[int], shape: float
) -> None:
    """Multiply a model parameter by a gamma variate of mean 1."""
    value = parameters[members[0], group[0]] * gamma(stream, shape)
    parameters[np.ix_(members, group)] = min(max(value, LOWER[group[0]]), UPPER[group[0]])


@kernel
def scale_branches(stream: Stream, links: Array, lengths: Floats, rate: float, shape: float) -> int:
    """Multiply each branch, at a rate, by its own gamma variate. Returns how many changed."""
    count = 0
    for node in range(len(links)):
        for k in range(3):
            if links[node, k] > node and uniform(stream) < rate:
                length = min(max(lengths[node, k] * gamma(stream, shape), SHORTEST), LONGEST)
                set_length(links, lengths, node, links[node, k], length)
                count += 1
    return count
