"""The step that draws each brood from a distribution, and moves that towards the better half."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import kernel
from pilus.operators.cma.covariance import Normal
from pilus.operators.cma.marginals import Marginals
from pilus.operators.suits import VECTORS, Suited
from pilus.spaces.vectors import Vector

CENTRES_KEPT = 4
WIDENING = 4
MOST_GENES = 2**20
WITHIN_REACH = 0.7
_BEST, _MEDIAN, _BEST_MISS, _MEDIAN_MISS = range(4)


@dataclass(frozen=True)
class CMAStep(Suited):
    """Draw ordered genes from a `Normal` and the others from `Marginals`, score, and adapt.

    The dish settles when its scores stop moving. Under noise the brood grows instead, and the
    members are the latest centres of the distribution, which are better than its lucky draws.

    Attributes
    ----------
    size
        The brood's.
    width
        The first standard deviation, as a share of each gene's range.
    from_best
        Whether to start about the best member, or else about the better half.
    diagonal
        Whether to learn a scale for each gene and no correlations.
    rival
        A feasible score to beat. The dish settles early once it is plainly out of reach.
    covariance
        Of the ordered genes, if an earlier search has learned it. It takes the place of `width`.
    """

    size: int
    width: float = 0.2
    from_best: bool = False
    diagonal: bool = False
    rival: float = math.inf
    covariance: Floats | None = None
    spaces = VECTORS

    def __call__(self, dish: Dish) -> Population | None:
        memory = dish.memory.get("distribution") or self._start(dish)
        normal, marginals = self._parts(dish, memory["size"])
        size, noisy, brood = memory["size"], dish.fitness.noisy, dish.brood
        if not dish.phase:
            if len(brood) != size + noisy:
                brood = dish.breed(np.zeros(size + noisy, np.int64))
            if marginals:  # first, since it copies whole rows
                marginals.sample(dish.stream, memory["chances"], brood.genes[0])
            if normal:
                normal.sample(dish.stream, memory["normal"], brood.genes[0])
            brood.changed.fill(True)
            return brood
        scores, violation = brood.scores[:size, 0], brood.violation[:size]
        if dish.constrained:
            # With the median violation forgiven, the fitness is felt on both sides of a boundary.
            least, median = np.sort(violation)[[0, (size - 1) // 2]]
            if least < WITHIN_REACH * median < np.inf:
                violation = np.maximum(violation, median)
        order = np.lexsort((scores, violation))
        if marginals:
            marginals.adapt(memory["chances"], brood.genes[0], order)
        spent = normal and not normal.adapt(memory["normal"], order, dish.generation)
        stuck, flat = _watch(
            memory["log"], dish.generation, brood.scores, brood.violation, order, self.rival
        )
        if noisy:
            dish.members = Population.joined([brood.take([size]), dish.members])
            dish.members = dish.members.take(np.arange(CENTRES_KEPT))
            if stuck and normal:  # noise shrinks the scale until no difference can be told
                memory["normal"]["scale"] *= WIDENING
        else:
            dish.members, dish.brood = brood, dish.members
        # Long past the time that a covariance takes to learn, a small brood is creeping on a ridge.
        creeping = normal and dish.generation % (500 + 3 * len(normal.loci) ** 2) == 0
        if (stuck if noisy else creeping) and size < min(
            dish.generation, MOST_GENES / dish.space.size
        ):
            memory["size"] = 2 * size
        dish.settled = bool(spent or flat or (stuck and not noisy))
        return None

    def _parts(self, dish: Dish, size: int) -> tuple[Normal | None, Marginals | None]:
        held = dish.cache.get("distribution")
        if held is None or held[0] != size:
            space = cast(Vector, dish.space)
            free = space.low < space.high
            ordered, nominal = (np.flatnonzero(free & x) for x in (~space.nominal, space.nominal))
            normal = Normal(space, ordered, size, self.diagonal) if len(ordered) else None
            marginals = Marginals(space, nominal, size) if len(nominal) else None
            held = dish.cache["distribution"] = size, (normal, marginals)
        return held[1]

    def _start(self, dish: Dish) -> Memory:
        normal, marginals = self._parts(dish, self.size)
        order = np.argsort(dish.members.key(), kind="stable")
        parents = dish.members.genes[0][order[: 1 if self.from_best else (len(order) + 1) // 2]]
        memory = dish.memory["distribution"] = {"size": self.size}
        span = 10 + math.ceil(10 * math.sqrt(dish.space.size))
        if normal:
            memory["normal"] = normal.start(parents, self.width)
            if self.covariance is not None:
                normal.adopt(memory["normal"], self.covariance, normal.half)
            span = 10 + math.ceil(30 * len(normal.loci) / self.size)
        if marginals:
            memory["chances"] = marginals.start(parents[0] if self.from_best else None)
            span = max(span if normal else 0, 10 + math.ceil(2 / marginals.rate))
        blocks = 2 if dish.fitness.noisy else 4
        memory["log"] = np.full((blocks, min(span, 500), 4), np.inf)
        return memory


def adapted_covariance(dish: Dish) -> Floats | None:
    """That of the free genes up to a factor, if `CMAStep` has learned a full one on reals."""
    space, state = cast(Vector, dish.space), dish.memory.get("distribution", {}).get("normal")
    if state is None or not space.continuous or len(state["covariance"]) < len(state["mean"]):
        return None
    widths = (space.high - space.low)[space.low < space.high] * state["stretch"]
    return np.asarray(state["covariance"] * np.outer(widths, widths))


@kernel
def _watch(
    log: Floats, generation: int, scores: Floats, violation: Floats, order: Ints, rival: float
) -> tuple[bool, bool]:
    """Log the best and the median of a generation, and say whether they are stuck or flat.

    The log is a ring of blocks of generations. Stuck: by no column is the newer half of the
    blocks better than the older, on average. Flat: a block's scores hardly differ.
    """
    blocks, span = log.shape[0], log.shape[1]
    block, place = (generation - 1) // span, (generation - 1) % span
    best, median = order[0], order[len(order) // 2]
    line = log[block % blocks, place]
    line[_BEST], line[_MEDIAN] = scores[best, 0], scores[median, 0]
    line[_BEST_MISS], line[_MEDIAN_MISS] = violation[best], violation[median]
    if generation < span:
        return False, False
    least, most, feasible = line[_BEST], line[_MEDIAN], True
    for back in range(min(span, 30)):
        earlier = generation - 1 - back
        past = log[earlier // span % blocks, earlier % span]
        least, most = min(least, past[_BEST]), max(most, past[_BEST])
        feasible &= past[_BEST_MISS] == 0.0
    close = max(1e-13 * abs(least), 1e-3 * (least - rival))
    flat = feasible and abs(most - least) <= close < np.inf
    if place < span - 1 or block < blocks - 1:
        return False, flat
    stuck = True
    for column in range(4):
        wins = 0
        for age in range(blocks // 2):
            new, old = log[(block - age) % blocks], log[(block - age - blocks // 2) % blocks]
            for i in range(span):
                wins += int(new[i, column] < old[i, column]) - int(new[i, column] > old[i, column])
        stuck &= wins <= 0.1 * span * (blocks // 2)
    return stuck, flat
