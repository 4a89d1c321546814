"""CMA-ES that ranks its offspring by a local model, and calls the fitness on only a few.

As in lq-CMA-ES (Hansen 2019), the share that is called falls as the model proves right. The
model's own best point within a trust region is tried first, and if that is a gain the distribution
moves there. The covariance also leans towards the inverse of the model's curvature.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population
from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Floats, Ints
from pilus.operators.cma.covariance import Normal, draw, factorise
from pilus.operators.surrogate import local
from pilus.operators.surrogate.algebra import OneThread, lapack, scaled
from pilus.operators.surrogate.proposing import FromTrials
from pilus.operators.surrogate.trust import trust_step
from pilus.spaces.vectors import Vector

KEY = "guided"
FIRST_WIDTH, MOST_WIDTH = 0.25, 0.35
"""Standard deviations, as shares of a gene's range."""
GUESS_UNITS = 1000
"""A unit of the coordinates, in first steps from a guess. No deviation grows past two units."""
QUADRATIC_GENES = 20
"""The most genes for which a model holds enough points to fit a full quadratic."""
CALLED_SHARE = 0.14
"""Of a generation's offspring, while the model is wrong."""
EXACT, RIGHT, WRONG = 0.02, 0.5, 2.0
"""The model's misses, over the spread of its predictions for the better half of the offspring."""
LEANING = 0.6
RADIUS = 3.0
"""The trust region's first radius, in usual lengths of an offspring's step."""


class _Pace(NamedTuple):
    """How boldly a run follows its model.

    Attributes
    ----------
    calls
        In a generation, while the model is right.
    advance, retreat
        The factor on the scale after a short step that gained, and after a step that did not.
    points
        How many the model holds, as a share of what a quadratic needs.
    """

    calls: int
    advance: float
    retreat: float
    points: float


_EXPLORING, _INFORMED = _Pace(3, 0.8, 1.0, 1.3), _Pace(2, 0.6, 0.85, 0.9)
"""A run is informed if it starts near an optimum whose curvature is about known."""
FORGETTING = 0.1
"""The share of such a curvature that each fit of the model replaces."""


class _Frame(NamedTuple):
    """The distribution's constants, and each free gene's unit and its bounds in those units."""

    normal: Normal
    unit: Floats
    low: Floats
    high: Floats

    def clipped(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(points, self.low), self.high)


class _View(NamedTuple):
    """A model about the best trial. An offset from that, times `inverse`, is the model's point."""

    model: local.LocalModel
    centre: Floats
    inverse: Floats
    reach: float
    stretch: float
    key: list[float]
    miss: float

    def predict(self, places: Floats) -> Floats:
        return local.predict(self.model, (places - self.centre) @ self.inverse)


@dataclass(frozen=True)
class GuidedCMA(FromTrials):
    """One run on real genes, which ends when it has converged or at the `horizon`.

    Attributes
    ----------
    size
        The offspring of a generation, called or not.
    start
        The "best" trial, the "centre" of the bounds, or about the first "member". The last two
        give way to a guess, and "centre" also to earlier data.
    """

    size: int = 40
    start: str = "centre"

    def propose(self, dish: Dish, count: int, pending: Genes) -> Genes:
        memory = dish.memory.get(KEY) or self._begin(dish)
        out = len(pending[0]) if pending else 0
        if dish.trials.count - memory["seen"] >= max(memory["needed"], out // 2):
            with OneThread(), np.errstate(all="ignore"):
                self._advance(dish, memory)
        queue = memory["queue"]
        while len(queue) < count:
            queue = np.vstack([queue, self._queued(dish, self._sample(dish, memory), None)])
        memory["queue"] = queue[count:]
        return (queue[:count].copy(),)

    def finished(self, dish: Dish) -> bool:
        return bool(dish.memory[KEY]["done"])

    def _frame(self, dish: Dish) -> _Frame:
        if (frame := dish.cache.get(KEY)) is None:
            space = cast(Vector, dish.space)
            loci = np.flatnonzero(space.low < space.high)
            low, high = space.low[loci], space.high[loci]
            unit = GUESS_UNITS * space.guess.sigma[loci] if space.guess else 0.5 * high - 0.5 * low
            normal = Normal(space, loci, self.size, diagonal=False)
            normal.gap = 1
            frame = dish.cache[KEY] = _Frame(normal, unit, low / unit, high / unit)
        return cast(_Frame, frame)

    def _begin(self, dish: Dish) -> Memory:
        space, (normal, unit, low, high) = cast(Vector, dish.space), self._frame(dish)
        size, tried = len(unit), dish.trials.scored()
        state = normal.blank(1 / GUESS_UNITS if space.guess else 2 * FIRST_WIDTH)
        told = tried is not None and len(tried) > len(dish.members) + size
        if self.start == "best" or (self.start == "centre" and told):
            known = Population.joined([dish.members, tried] if tried else [dish.members])
            state["mean"] = known.genes[0][known.key().argmin(), normal.loci] / unit
        elif space.guess:
            state["mean"] = space.guess.origin[normal.loci] / unit
        else:
            centre, member = 0.5 * low + 0.5 * high, dish.members.genes[0][0, normal.loci] / unit
            state["mean"] = centre + 0.8 * (self.start == "member") * (member - centre)
        first = dish.trials.count if self.start == "member" else 0
        memory = dish.memory[KEY] = {
            "normal": state, "unit": unit, "weights": np.array(local.FIRST_WEIGHTS),
            "first": first, "seen": first, "needed": size + 2,  # in trials
            "updates": 0, "idle": 0, "still": 0, "key": None, "done": False,
            "error": RIGHT, "radius": 1.0, "aim": None, "queue": np.empty((0, space.size)),
            "informed": False, "curvature": None,
        }  # fmt: skip
        memory["pool"] = self._sample(dish, memory)
        return memory

    def _sample(self, dish: Dish, memory: Memory) -> Floats:
        frame, state = self._frame(dish), memory["normal"]
        draws = np.empty((2, self.size, len(frame.unit)))
        draw(dish.stream, state["factor"], draws)
        return frame.clipped(state["mean"] + state["scale"] * draws[1])

    def _genomes(self, dish: Dish, places: Floats) -> Floats:
        space, frame = cast(Vector, dish.space), self._frame(dish)
        genes = np.empty((len(places), space.size))
        genes[:] = space.low
        genes[:, frame.normal.loci] = places * frame.unit
        return np.minimum(np.maximum(genes, space.low), space.high)

    def _queued(self, dish: Dish, pool: Floats, guessed: Floats | None) -> Floats:
        """The genomes of some offspring, the most promising first."""
        guessed = np.zeros((1, len(pool))) if guessed is None else guessed
        return self._genomes(dish, pool[self._ranking(dish, pool, guessed)])

    def _ranking(self, dish: Dish, pool: Floats, guessed: Floats) -> Ints:
        if not dish.constrained:
            return np.argsort(guessed[0], kind="stable")
        keys = [guessed[0], np.maximum(guessed[1:], 0).sum(axis=0)]
        known = dish.fitness.screen((self._genomes(dish, pool),))
        return np.lexsort(keys if known is None else [*keys, known])

    def _advance(self, dish: Dish, memory: Memory) -> None:
        """Refit the model, adapt the distribution by it, and queue the next generation."""
        frame, state = self._frame(dish), memory["normal"]
        fresh, memory["seen"] = dish.trials.count - memory["seen"], dish.trials.count
        memory["updates"] += 1
        whole = cast(Population, dish.trials.whole())
        if (view := _fitted(whole, frame, memory, fresh)) is None:
            memory["done"] = True
            return
        guessed = view.predict(pool := memory["pool"])
        order = self._ranking(dish, pool, guessed)
        spread = abs(guessed[0, order[len(order) // 2]] - guessed[0, order[0]])
        memory["error"] += 0.3 * (min(WRONG, view.miss / (spread + 1e-300)) - memory["error"])
        steps = (pool - state["mean"]) / state["scale"]
        state["draws"] = np.array([steps @ view.inverse * view.reach + 1e-30, steps])
        if not frame.normal.adapt(state, order, memory["updates"]):
            memory["done"] = True
            return
        gained = _follow(frame, memory, view)
        length = _take_aim(frame, memory, view)

        memory["pool"] = pool = self._sample(dish, memory)
        memory["queue"] = self._queued(dish, pool, view.predict(pool))
        if memory["aim"] is not None:
            memory["queue"] = np.vstack([self._genomes(dish, memory["aim"][:1]), memory["queue"]])
        doubt = max((memory["error"] - RIGHT) / (WRONG - RIGHT), 0.0)
        calls = _pace(memory).calls
        more = doubt * max(CALLED_SHARE * self.size - calls, 0.0)
        memory["needed"] = round(calls - gained + more)

        missed, score = view.key
        # An exact model with no step to offer has found a local optimum.
        still = missed == 0 and memory["error"] < EXACT and length < 1e-6
        memory["still"] = (memory["still"] + 1) * bool(still)
        latest = whole.scores[-2 * len(frame.unit) - 4 :, 0]
        flat = missed == 0 and latest.max() - score <= 1e-11 * abs(score) >= score - latest.min()
        stalled = memory["idle"] >= 15 + 2 * len(frame.unit)
        memory["done"] = bool(flat or stalled or memory["still"] >= 3)


def learned_covariance(dish: Dish) -> Floats | None:
    """That of the free genes, if the dish has run `GuidedCMA`."""
    if (memory := dish.memory.get(KEY)) is None:
        return None
    shaped = memory["normal"]["factor"] * memory["normal"]["scale"]
    covariance = np.einsum("ki,kj->ij", shaped, shaped)
    if len(shaped) > QUADRATIC_GENES:  # its correlations are those of a partial model
        covariance = np.diag(covariance.diagonal())
    return np.asarray(covariance * np.outer(memory["unit"], memory["unit"]))


def converged(dish: Dish) -> bool:
    """Whether the dish has run `GuidedCMA` to its own end."""
    return KEY in dish.memory and bool(dish.memory[KEY]["done"])


def _pace(memory: Memory) -> _Pace:
    return _INFORMED if memory["informed"] else _EXPLORING


def _fitted(whole: Population, frame: _Frame, memory: Memory, fresh: int) -> _View | None:
    """A model of the run's trials that are nearest the mean; None if they all coincide."""
    state, size = memory["normal"], len(frame.unit)
    wanted = min(int(_pace(memory).points * (size + 1) * (size + 2) / 2) + 8, 260)
    wanted = wanted if size <= QUADRATIC_GENES else 3 * size
    first = max(memory["first"], len(whole) - 3 * wanted if memory["updates"] > 2 else 0)
    places = whole.genes[0][first:, frame.normal.loci] / frame.unit
    scores, violation = whole.scores[first:, 0], whole.violation[first:]
    if not len(scores):
        return None
    best = int(np.lexsort((scores, violation))[0])
    inverse = lapack().dtrtri(factor := state["factor"])[0]
    points = (places - state["mean"]) @ inverse
    rows = np.arange(len(points))
    if len(points) > wanted:
        distances = (points * points).sum(axis=1)
        distances[-min(fresh, wanted // 2) :] = distances[best] = -1.0
        rows = np.sort(distances.argsort(kind="stable")[:wanted])
    points = points[rows] - points[best]
    reach = math.sqrt((points * points).sum() / len(rows))
    if not 0 < reach < math.inf:
        return None
    stretch, limits = math.sqrt(size / (factor * factor).sum()), whole.genes[-1][first:][rows]
    due = memory["updates"] % (1 + len(rows) // 25) == 0
    axes = factor * stretch
    bowl = axes @ memory["curvature"] @ axes.T if memory["informed"] else axes @ axes.T
    model, misses = local.fit(
        points / reach, axes, bowl * size / bowl.trace(), scores[rows],
        scaled(limits) if limits.size else limits.T, memory["weights"],
        tune=2 if len(rows) < min(wanted, 30) else int(due),
    )  # fmt: skip
    key, miss = [violation.item(best), scores.item(best)], np.abs(misses[-fresh:]).sum()
    return _View(
        model, places[best], inverse / reach, reach, stretch, key, miss / min(fresh, wanted)
    )


def _follow(frame: _Frame, memory: Memory, view: _View) -> bool:
    """Move the distribution to the best trial if the model foresaw it, or if the run is stuck."""
    state, aim, size, gained = memory["normal"], memory["aim"], len(frame.unit), False
    if aim is not None:
        place, step = aim
        gained = bool(np.abs(view.centre - place).max() <= 1e-3 * np.abs(step).max())
        memory["radius"] = max(0.5 * memory["radius"], 0.7)
        if gained:
            step = step @ view.inverse
            length = math.sqrt(step @ step / size) * view.reach / state["scale"]
            state["mean"] = view.centre.copy()
            change = min(max(length / 0.7, _pace(memory).advance), 1.5)
            state["scale"] *= change
            memory["radius"] = min(max(2 * length / min(change, 1.0), 0.7), 100.0)
        else:
            state["scale"] *= _pace(memory).retreat
    memory["idle"], memory["key"] = (memory["idle"] + 1) * (view.key == memory["key"]), view.key
    if memory["idle"] and memory["idle"] % (4 + size // 2) == 0:
        state["mean"], state["scale"] = view.centre.copy(), 0.3 * state["scale"]
    widths = state["scale"] * np.sqrt(state["covariance"].diagonal()) / (frame.high - frame.low)
    state["scale"] /= max(1.0, widths.max() / MOST_WIDTH)
    state["mean"] = frame.clipped(state["mean"])
    return gained


def _take_aim(frame: _Frame, memory: Memory, view: _View) -> float:
    """Note the model's best point, and lean on its curvature. It gives the step in deviations."""
    state, size, edge = memory["normal"], len(frame.unit), view.stretch / view.reach
    radius = memory["radius"] * RADIUS * math.sqrt(size) * state["scale"] / view.reach
    below, above = (frame.low - view.centre) * edge, (frame.high - view.centre) * edge
    point, hessian = trust_step(view.model, np.zeros(size), radius, below, above)
    length, step = math.sqrt(point @ point), point @ view.model.axes / edge
    worthy = 1e-9 * radius < length < math.inf
    memory["aim"] = np.array([frame.clipped(view.centre + step), step]) if worthy else None
    if view.model.points.shape[1] > 2 * size and np.isfinite(hessian).all():
        _lean(memory, view, hessian)
    return float(np.divide(length * view.reach, state["scale"]))


def _lean(memory: Memory, view: _View, hessian: Floats) -> None:
    """Note a curvature, and move the covariance towards its inverse without changing the volume."""
    state, rate = memory["normal"], LEANING * (1 - memory["error"] / WRONG)
    curvatures, vectors, failed = lapack().dsyevd(hessian)
    curvatures = np.abs(curvatures)
    if failed or not (most := curvatures.max()) > 0:
        return
    logs = np.log(np.maximum(curvatures / most, 0.01))
    root = view.inverse @ (vectors * np.exp(0.5 * logs))
    found = root @ root.T
    if memory["informed"]:  # both are put on the scale of the search's own steps
        old, usual = memory["curvature"], state["covariance"]
        found = (1 - FORGETTING) * old / (old * usual).sum() + FORGETTING * found / (
            found * usual
        ).sum()
    memory["curvature"] = found
    shaped = (vectors * np.exp(0.5 * rate * (logs.sum() / len(logs) - logs))).T @ state["factor"]
    covariance, upper = shaped.T @ shaped, np.zeros(hessian.shape)
    if factorise(covariance, upper):
        state["covariance"], state["factor"] = covariance, upper
