"""A problem's own plan, with pauses in which it tries the gifts of other problems."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.algorithms.learning import Guided, Walk, learners
from pilus.algorithms.restarts import Restart, Restarts
from pilus.api.many.gifts import distances, ranges
from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population, join
from pilus.engine.protocols import Fitness, Memory, Plan, Search, Space, Work
from pilus.numerics.streams import generator
from pilus.operators.cache import TABLE
from pilus.operators.surrogate.guided import KEY, GuidedCMA, learned_covariance
from pilus.spaces.vectors import Vector

MISSES = 2
"""A recipient stops trying the neighbours of its best gift after so many that were no better."""
STEP = 0.3
"""The first steps from a gift, as a share of the way to the nearest other donor."""
WIDEST_STEP = 0.03
"""As a share of the genes' ranges: the first steps from the only donor, and the most from any."""
PIECE, PIECE_MISSES = 4, 40
"""The most genes in a piece; and the pieces in a row that may fail, for each gene that varies."""
SAME = 0.01
"""A gift this near to the recipient's own best leads to the same optimum."""


@dataclass(frozen=True, eq=False)
class Receiving:
    """The plan of one problem. It pauses at first, and then each time that its evaluations double.

    Its memory holds the "own" plan's, the evaluations "used" and when the next pause is "due", the
    gift that was "kept" at the last pause, and what the best search so far has "learned".

    Attributes
    ----------
    own
        Makes the plan that the problem would follow alone, from any genomes to add to the user's.
    pause
        Stops the problem's loop until gifts have been put in its dish's memory, under "offer".
    """

    space: Space
    fitness: Fitness
    own: Callable[[Genes | None], Plan]
    pause: Callable[[], None]

    def search(self, memory: Memory) -> Search | None:
        own = self.own(memory.get("initial"))
        if (search := own.search(memory.get("own", {}))) is None:
            return None
        best = memory.get("best") or Archive()
        if memory.get("used", 0) >= memory.get("due", 0):
            return Search(self.space, self.fitness, (), 0, opening=[Reception(self.pause, best)])
        if (kept := memory.get("kept")) and (learner := self._learner(own)):
            return self._from_gift(learner, kept, memory["used"])
        return search

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        (dish, *_), best = dishes, memory.setdefault("best", Archive())
        kept = memory.pop("kept", None)
        self.learn(memory, dish)
        memory["used"] = memory.get("used", 0) + sum(each.evaluations for each in dishes)
        for found in filter(None, (each.best.members for each in dishes)):
            best.offer(found)
        own = self.own(memory.get("initial"))
        if "offer" in dish.memory:
            memory.update(due=2 * memory["used"] + 1, kept=dish.memory.get("kept"))
            if kept := memory["kept"]:
                memory.setdefault("gifts", []).append([kept["donor"], kept["gain"]])
                if "own" not in memory and not self._learner(own):
                    memory["initial"] = kept["genes"]
            return
        table = memory.setdefault("own", {}).get(TABLE)
        own.absorb(memory["own"], dishes, reason)
        if kept and self._learner(own):
            memory["own"][TABLE] = table  # the search from a gift kept no scores in it

    @staticmethod
    def learn(memory: Memory, dish: Dish) -> None:
        """Note the shape that a search has learned, if it has found the best so far."""
        best, shape = memory.get("best") or Archive(), learned_covariance(dish)
        leads = (dish.best.violation, dish.best.score) < (best.violation, best.score)
        if leads and shape is not None and np.isfinite(shape).all():
            memory["learned"] = {"covariance": shape, "weights": dish.memory[KEY]["weights"]}

    def _learner(self, own: Plan) -> Guided | Walk | None:
        """The default's first method, if it is one that can go on from a gift."""
        first = learners(self.space)[0] if isinstance(own, Restarts) and own.learners else None
        return first if isinstance(first, Guided | Walk) else None

    def _from_gift(self, learner: Guided | Walk, kept: Memory, used: int) -> Search:
        search = learner.restart(Restart(self.space, self.fitness, 0, 0, kept["genes"], Archive()))
        (step,) = search.steps
        if isinstance(step, GuidedCMA):
            step = FromGift(step.horizon + used, step.size, "best", kept)
        return dataclasses.replace(search, steps=[step], opening=[_known(kept["scored"])])


def _known(scored: Population) -> Callable[[Dish], None]:
    def put(dish: Dish) -> None:
        dish.members.put(0, scored, 0)  # the gift is not paid for twice

    return put


@dataclass(frozen=True, eq=False)
class FromGift(GuidedCMA):
    """`GuidedCMA` that starts at a gift, with its donor's covariance and kind of model."""

    kept: Memory = dataclasses.field(default_factory=dict)

    def _begin(self, dish: Dish) -> Memory:
        memory, kept = super()._begin(dish), self.kept
        (normal, unit, _, _), state = self._frame(dish), memory["normal"]
        widths = ranges(cast(Vector, dish.space))[normal.loci] / unit
        shape = np.diag(widths**2)
        if learned := kept["learned"]:
            shape = learned["covariance"] / np.outer(unit, unit)
            shape = shape + 1e-12 * np.diag(shape.diagonal())
            memory["weights"] = np.maximum(learned["weights"], 1e-2 * memory["weights"])
        shape /= (shape.diagonal() / widths**2).max()
        factor = np.linalg.cholesky(shape).T
        state["mean"] = kept["genes"][0][0, normal.loci] / unit
        # The way to the nearest other donor, in the donor's own measure, is the way still to go.
        scale = WIDEST_STEP
        if kept["neighbour"] is not None:
            way = np.linalg.solve(factor.T, kept["neighbour"][normal.loci] / unit - state["mean"])
            scale = STEP * float(np.sqrt((way**2).mean()))
        state.update(covariance=shape, factor=np.ascontiguousarray(factor))
        state["scale"] = min(max(scale, 1e-6), WIDEST_STEP)
        first = min(kept["trials"], len(cast(Population, dish.trials.whole())) - 1)
        memory.update(first=first, seen=dish.trials.count, pool=self._sample(dish, memory))
        return memory


@dataclass(frozen=True, eq=False)
class Reception:
    """The step that waits for an offer, tries some of its gifts, and keeps the best if it pays.

    Among whole numbers and choices it then tries pieces of the other gifts in the kept one.
    It leaves "kept" in the dish's memory, and under "tried" the gifts that were scored.
    """

    pause: Callable[[], None]
    best: Archive

    def __call__(self, dish: Dish) -> Population | Work | None:
        memory = dish.memory
        if "offer" not in memory:
            self.pause()
            return Work(finished=False)
        if not (offer := memory["offer"])["gifts"]:
            return None
        if "kept" in memory:
            return self._piece(dish, offer)
        if "tried" in memory:
            memory["scored"].append(dish.brood.take(np.arange(len(dish.brood))))
        else:
            memory.update(tried=[], scored=[], trials=dish.trials.count, misses=0)
        if (genes := self._next(dish, offer)) is None:
            self._choose(dish, offer)
            discrete = isinstance(dish.space, Vector) and dish.space.discrete.all()
            return self._piece(dish, offer) if discrete and "kept" in memory else None
        dish.brood = Population.unscored(genes, dish.fitness.objectives or 1)
        return dish.brood

    def _piece(self, dish: Dish, offer: Memory) -> Population | None:
        """Try the kept gift with a few genes of other donors, and keep them if they are a gain."""
        memory, kept, rng = dish.memory, dish.memory["kept"], generator(dish.stream)
        if "failed" in memory and dish.brood.beats(kept["scored"], np.zeros(1, np.int64))[0]:
            better = dish.brood.take([0])
            kept["gain"] += float(kept["scored"].scores[0, 0] - better.scores[0, 0])
            kept.update(genes=better.genes, scored=better)
            memory["failed"] = 0
        memory["failed"] = memory.get("failed", 0) + 1
        donors, genome = (
            join([gift["genes"] for gift in offer["gifts"]])[0],
            kept["genes"][0].copy(),
        )
        unlike = donors != genome
        loci = np.flatnonzero(unlike.any(axis=0))
        if memory["failed"] > min(PIECE_MISSES * len(loci), 2 ** min(len(loci), 30) - 1):
            return None
        for locus in rng.permutation(loci)[: rng.integers(PIECE) + 1]:
            genome[0, locus] = rng.choice(donors[unlike[:, locus], locus])
        dish.brood = Population.unscored((genome,), dish.fitness.objectives or 1)
        return dish.brood

    def _next(self, dish: Dish, offer: Memory) -> Genes | None:
        memory, gifts = dish.memory, offer["gifts"]
        tried = memory["tried"]
        if not tried:
            tried += offer["first"][: offer["most"]]
            genes = [gifts[place]["genes"] for place in tried]
            if offer["trend"] is not None:
                tried.append(-1)
                genes.append(offer["trend"])
            return join(genes)
        leader = int(Population.joined(memory["scored"]).key().argmin())
        if len(memory["scored"]) > 1:
            memory["misses"] = 0 if leader == len(tried) - 1 else memory["misses"] + 1
        untried = [place for place in range(len(gifts)) if place not in tried]
        if tried[leader] < 0 or not untried or len(tried) >= offer["most"]:
            return None
        if memory["misses"] >= MISSES:
            return None
        tried.append(min(untried, key=offer["apart"][tried[leader]].__getitem__))
        return cast(Genes, gifts[tried[-1]]["genes"])

    def _choose(self, dish: Dish, offer: Memory) -> None:
        memory, space = dish.memory, dish.space
        scored = Population.joined(memory["scored"])
        order = np.argsort(scored.key(), kind="stable")
        leader, place = scored.take(order[:1]), max(memory["tried"][order[0]], 0)
        gift, own = offer["gifts"][place], self.best.members
        if not leader.violation[0] < np.inf or not offer["trusted"]:
            return
        rival = own.take([0]) if own else scored.take(order[len(order) // 2 :][:1])
        if own and not leader.beats(rival, np.zeros(1, np.int64))[0]:
            near = distances(space, join([leader.genes, rival.genes]))[0, 1] < SAME
            if near or not isinstance(space, Vector) or not space.continuous:
                return
        donors = join([each["genes"] for each in offer["gifts"]])[0]
        apart = np.where(offer["apart"][place] > 0, offer["apart"][place], np.inf)
        memory["kept"] = gift | {
            "genes": leader.genes,
            "scored": leader,
            "gain": float(rival.scores[0, 0] - leader.scores[0, 0]),
            "trials": memory["trials"],
            "neighbour": donors[apart.argmin()] if apart.min() < np.inf else None,
        }
        if memory["tried"][order[0]] < 0:
            memory["kept"]["neighbour"] = 0.7 * leader.genes[0][0] + 0.3 * gift["genes"][0][0]
