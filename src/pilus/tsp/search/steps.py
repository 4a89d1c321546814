"""The steps of the default search: seed the dish with good tours, then assemble their edges."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Work
from pilus.numerics.streams import distinct
from pilus.tsp.data.metric import tour_length
from pilus.tsp.eax.child import Graph
from pilus.tsp.eax.crossover import Mating, mate, new_workspace
from pilus.tsp.eax.pool import TourPool, pool_of
from pilus.tsp.search.local import improve, walk
from pilus.tsp.search.space import Tours

DETOUR = 0.5
SEEDING_STRETCH = 200_000_000
MATING_STRETCH = 20_000_000
CITIES_PER_ROUND = 2500
PATIENCE = 10


@dataclass(frozen=True)
class Seed:
    """Make each member a local optimum, at one evaluation each.

    The first `given` tours, dealt out among the `dishes`, are only improved.
    """

    given: int
    dishes: int

    def __call__(self, dish: Dish) -> Work:
        if not dish.allowance:
            return Work(starved=True)
        space, members = cast(Tours, dish.space), dish.members
        row = int(members.changed.argmax())
        order = members.genes[0][row]
        if (stack := dish.memory.pop("stack", None)) is None:
            stack = order.copy()
            if row * self.dishes + dish.index >= self.given:
                # The first walk is greedy, in case there is time for no other.
                walk(dish.stream, space.metric, space.near, order, DETOUR if row else 0.0)
        count, stack = len(stack), np.resize(stack, space.size)
        if left := improve(space.metric, space.near, order, stack, count, SEEDING_STRETCH):
            dish.memory["stack"] = stack[:left]
            return Work(finished=False)
        members.scores[row], members.changed[row] = tour_length(space.metric, order), False
        return Work(1, finished=row == len(members) - 1)


@dataclass(frozen=True)
class EdgeAssembly:
    """Cross each member with another, at one evaluation a child; see `mate`.

    Children take single AB-cycles until the best has stood still for PATIENCE generations, and
    blocks after that. When it stands still again, the dish is settled. A child mends only a few
    edges, so a generation has one round for each CITIES_PER_ROUND cities.
    """

    offspring: int

    def __call__(self, dish: Dish) -> Work | None:
        space, members = cast(Tours, dish.space), dish.members
        if space.size < 4:
            dish.settled = True
            return None
        stage = dish.memory.setdefault("stage", {"blocks": False, "best": math.inf, "idle": 0})
        if "pairs" not in stage:
            rounds = math.ceil(space.size / CITIES_PER_ROUND)
            ring = np.array(
                [distinct(dish.stream, len(members), len(members)) for _ in range(rounds)]
            )
            pairs = np.stack([ring, np.roll(ring, -1, axis=1)], axis=2).reshape(-1, 2)
            stage |= {"pairs": pairs, "adopted": 0}
        if "workspace" not in dish.cache:
            dish.cache["workspace"] = new_workspace(space.size)
        pairs = stage["pairs"][: MATING_STRETCH // space.size]
        done, made, adopted = mate(
            dish.stream, Graph(space.metric, space.near), _pool(dish, space),
            dish.cache["workspace"], members.scores.ravel(),
            Mating(pairs, self.offspring, stage["blocks"], dish.allowance),
        )  # fmt: skip
        dish.count(f"children adopted, {'block' if stage['blocks'] else 'single'}", adopted)
        stage["pairs"], stage["adopted"] = stage["pairs"][done:], stage["adopted"] + adopted
        if len(stage["pairs"]):
            return Work(made, finished=False, starved=not done)
        del stage["pairs"]
        best = members.scores.min().item()
        stage["idle"] = 0 if best < stage["best"] else stage["idle"] + 1
        stage["best"] = min(best, stage["best"])
        if stage["idle"] >= PATIENCE or not stage["adopted"]:
            dish.settled = stage["blocks"]
            stage |= {"blocks": True, "idle": 0}
        return Work(made)


def _pool(dish: Dish, space: Tours) -> TourPool:
    """The dish's pool, made anew if its tours were moved or a transfer has changed one."""
    orders, transfers = dish.members.genes[0], dish.counts.get("transductions", 0)
    held = dish.cache.get("pool")
    if held is None or held[0] is not orders or held[1] != transfers:
        held = dish.cache["pool"] = orders, transfers, pool_of(space.metric, orders)
    return cast(TourPool, held[2])
