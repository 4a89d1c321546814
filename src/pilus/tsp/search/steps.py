"""The steps of the default search: polish the champion, seed a population, assemble its edges."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from threading import get_ident
from typing import Any, cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory, Work
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Array, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import bits, distinct
from pilus.tsp.data.metric import NOISE, tour_length
from pilus.tsp.data.neighbours import Graph
from pilus.tsp.eax.crossover import Mating, mate, new_workspace
from pilus.tsp.eax.pool import CHAMPION, TourPool, pool_of, recount
from pilus.tsp.search.local import DEPTH, improve, kick
from pilus.tsp.search.space import Tours
from pilus.tsp.search.walk import walk

DETOUR = 0.5
DEEP_SITES = 20_000
"""Up to this size the champion is improved by whole chains; above, they reverse too much."""
SEEDING_STRETCH = 200_000_000
SEEDING_WAVE = 128
KICK_STRETCH = 100
WAVE_CELLS = 6_000_000
WAVE_RINGS = 128
RING, RING_ROUNDS, MANY_RINGS = 8, 5, 12
GIFT_SHARE = 16
CITIES_PER_ROUND = 2500
PATIENCE, PLATEAU_PATIENCE = 10, 50
PLATEAU_DIVERSITY = 0.2
"""If the best stands still while tours differ in this share of edges, they are on a plateau."""
FIRST_STAGE = {"blocks": False, "best": math.inf, "idle": 0, "wave": 0, "adopted": 0}


@dataclass(frozen=True)
class Lead:
    """Make the champion a local optimum, at one evaluation; then kick it, at one a kick.

    Unless it is `given`, it starts as a greedy walk.
    """

    given: bool
    kicks: int

    def __call__(self, dish: Dish) -> Work:
        space, members, memory = cast(Tours, dish.space), dish.members, dish.memory
        order = members.genes[0][CHAMPION]
        cost = min(memory["kicks"], KICK_STRETCH) if "kicks" in memory else 1
        if dish.allowance < cost:
            return Work(starved=True)
        if "kicks" in memory:
            kick(dish.stream, space.graph, order, cost)
            memory["kicks"] -= cost
        else:
            if not self.given and "stack" not in memory:
                walk(dish.stream, space.graph, order, 0.0)
            if not _descend(space.graph, order, memory, DEPTH if space.size <= DEEP_SITES else 1):
                return Work(finished=False)
            memory["kicks"] = self.kicks
        members.scores[CHAMPION] = tour_length(space.metric, order)
        members.changed[CHAMPION] = False
        return Work(cost, finished=not memory["kicks"])


@dataclass(frozen=True)
class Seed:
    """Make each other member a local optimum, at one evaluation each.

    The first `given` tours, dealt out among the `dishes`, are only improved.
    """

    given: int
    dishes: int

    def __call__(self, dish: Dish) -> Tasks | Work | None:
        space, members = cast(Tours, dish.space), dish.members
        rows = np.flatnonzero(members.changed)[:SEEDING_WAVE]
        if not len(rows):
            return None
        if dish.allowance < len(rows):
            return Work(starved=True)

        def keep(orders: list[Array]) -> Work:
            for row, order in zip(rows, orders, strict=True):
                members.genes[0][row], members.scores[row] = order, tour_length(space.metric, order)
            members.changed[rows] = False
            return Work(len(rows), finished=False)

        items = [
            (
                dish.task_stream(row),
                members.genes[0][row],
                row * self.dishes + dish.index < self.given,
            )
            for row in rows.tolist()
        ]
        return Tasks("first tours", partial(_seed, space.graph), items, keep)


def _seed(graph: Graph, item: tuple[Stream, Array, bool], memory: Memory) -> Array | None:
    stream, order, given = item
    if "order" not in memory:
        memory["order"] = order.copy()
        if not given:
            walk(stream.copy(), graph, memory["order"], DETOUR)
    return memory["order"] if _descend(graph, memory["order"], memory, 1) else None


def _descend(graph: Graph, order: Array, memory: Memory, depth: int) -> bool:
    """Do a stretch of local search, and say whether that was the last."""
    waiting = memory.pop("stack", order)
    stack = np.resize(waiting, len(order))
    if left := improve(graph, order, stack, len(waiting), depth, SEEDING_STRETCH):
        memory["stack"] = stack[:left]
    return not left


@dataclass(frozen=True)
class EdgeAssembly:
    """Cross each member with another, at one evaluation a child; see `mate`.

    Members mate in small random rings, which share nothing and so run on any number of `workers`.
    A child mends only a few edges, so a generation has one round for each CITIES_PER_ROUND cities.
    If there are MANY_RINGS, each stays together for up to RING_ROUNDS rounds, with other mates in
    each, so that workers meet less often.

    Children take single AB-cycles until the best has stood still for PATIENCE generations, and
    blocks after that. When it stands still again, the dish is settled. The champion takes edges
    from the members all along. It gives its own only with the blocks, or all would soon be like it.
    """

    offspring: int
    workers: int = 1

    def __call__(self, dish: Dish) -> Tasks | Work | None:
        space, members = cast(Tours, dish.space), dish.members
        if space.proven(dish.best.score):
            dish.settled = True
            return None
        stage = dish.memory.setdefault("stage", dict(FIRST_STAGE))
        count = min(len(members), RING * WAVE_RINGS, max(WAVE_CELLS // space.size, 8 * RING))
        rounds = math.ceil(space.size / CITIES_PER_ROUND)
        draws = math.ceil(rounds / RING_ROUNDS) if count >= MANY_RINGS * RING else rounds
        waves, rounds = draws * math.ceil(len(members) / count), math.ceil(rounds / draws)
        rings = _rings(dish.task_stream(0), len(members), count, rounds, stage["blocks"])
        pairs, streams, bounds = rings
        if dish.allowance < len(pairs) * self.offspring:
            return Work(starved=True)
        pool, graph, lengths = _pool(dish, space), space.graph, members.scores.ravel()
        workspaces = dish.cache.setdefault("workspaces", {})  # one a thread

        def cross(rows: slice, memory: Memory) -> tuple[int, int, Array]:
            mating = Mating(pairs[rows], streams[rows], self.offspring, stage["blocks"])
            workspace = workspaces.get(get_ident()) or new_workspace(space.size)
            workspace = workspaces[get_ident()] = workspace.with_room(space.size, len(mating.pairs))
            made, adopted, logged = mate(graph, pool, workspace, lengths, mating)
            return made, adopted, workspace.log[:logged].copy()

        def close(answers: list[tuple[int, int, Array]]) -> Work:
            made, adopted, logs = zip(*answers, strict=True)
            for log in logs:
                recount(pool.counts, log)
            dish.count(
                f"children adopted, {'block' if stage['blocks'] else 'single'}", sum(adopted)
            )
            stage["adopted"] += sum(adopted)
            stage["wave"] = (stage["wave"] + 1) % waves
            if not stage["wave"]:
                _judge(dish, stage)
            return Work(sum(made), finished=not stage["wave"])

        return Tasks("pairs", cross, _parts(bounds.tolist(), self.workers), close, brief=True)


def _parts(bounds: list[int], workers: int) -> list[slice]:
    """The pairs of whole rings, in parts that shrink, so that the workers finish together."""
    parts, first, rings = [], 0, len(bounds) - 1
    while first < rings:
        last = first + (rings if workers == 1 else max((rings - first) // (workers + 1), 1))
        parts.append(slice(bounds[first], bounds[last]))
        first = last
    return parts


def _judge(dish: Dish, stage: dict[str, Any]) -> None:
    """After a generation, move on to blocks or settle if the members have stopped improving."""
    lengths = dish.members.scores.ravel()[0 if stage["blocks"] else 1 :]
    best = lengths.min().item()
    stage["idle"] = 0 if best < stage["best"] * (1 - NOISE) else stage["idle"] + 1
    stage["best"] = min(best, stage["best"])
    stalled = stage["idle"] >= PATIENCE
    if stalled and stage["idle"] < PLATEAU_PATIENCE:
        stalled = cast(Tours, dish.space).diversity(dish.members.genes) < PLATEAU_DIVERSITY
    if stalled or not stage["adopted"]:
        dish.settled = stage["blocks"]
        stage.setdefault("alone", best)
        stage |= {"blocks": True, "idle": 0}
    stage["adopted"] = 0


@kernel
def _rings(
    stream: Stream, members: int, count: int, rounds: int, with_champion: bool
) -> tuple[Ints, Array, Ints]:
    """Pairs in rings of up to `count` members in all, a stream for each, and the rings' bounds.

    Unless the champion is one of them, it takes from a few members of the first ring.
    """
    first = 0 if with_champion else 1
    count = min(count, members - first)
    rows, rings = distinct(stream, members - first, count), max(count // RING, 1)
    gifts = first * min(1 + count // GIFT_SHARE, count // rings)
    pairs = np.empty((rounds * (gifts + count), 2), np.int64)
    streams, bounds, at = np.empty(len(pairs), np.uint64), np.empty(rings + 1, np.int64), 0
    for ring in range(rings):
        low, size = ring * count // rings, (ring + 1) * count // rings - ring * count // rings
        bounds[ring] = at
        for turn in range(rounds):
            for i in range(0 if ring else -gifts, size):
                taker = CHAMPION if i < 0 else first + rows[low + i]
                giver = (
                    i + gifts + turn * gifts if i < 0 else i + 1 + turn % max(size - 1, 1)
                ) % size
                pairs[at, 0], pairs[at, 1], streams[at] = (
                    taker,
                    first + rows[low + giver],
                    bits(stream),
                )
                at += 1
    bounds[rings] = at
    return pairs, streams, bounds


def _pool(dish: Dish, space: Tours) -> TourPool:
    """The dish's pool, made anew if its tours were moved or a transfer has changed one."""
    orders, transfers = dish.members.genes[0], dish.counts.get("transductions", 0)
    held = dish.cache.get("pool")
    if held is None or held[0] is not orders or held[1] != transfers:
        held = dish.cache["pool"] = orders, transfers, pool_of(space.metric, orders)
    return cast(TourPool, held[2])
