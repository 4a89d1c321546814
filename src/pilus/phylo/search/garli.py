"""GARLI (Zwickl 2006): one mutation a child, lengths fitted around each move, adapted weights."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory, Step
from pilus.engine.stops import Stops
from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, gamma, uniform, weighted
from pilus.operators.genetic.selection import Select
from pilus.operators.genetic.survival import Evaluate, Generational
from pilus.phylo.data.topology import Tree, distance, draw_subtree, graft, prune
from pilus.phylo.likelihood.branches import fit_branch
from pilus.phylo.likelihood.fitness import take_back, tree_at
from pilus.phylo.likelihood.workspace import Workspace
from pilus.phylo.search.gaml import free_parameters, scale_branches, scale_parameter
from pilus.phylo.search.steps import Fit, TreeStep, When, likelihood_of, publish, set_trial, trial

SIZE = 4
STALL = 20_000
LIMITS = Stops(max_generations=5_000_000, max_time=5e6)

KINDS = "NNI", "SPR", "limited SPR", "model", "branch lengths"
MOVE_PRIORS, CLASS_PRIORS = np.array([0.1, 0.3, 0.6]), np.array([1.0, 0.05, 0.2])
INTERVAL, WINDOW, FIRST_ADAPTATION = 100, 500, 300
PRECISIONS = tuple(0.5 - 0.049 * step for step in range(11))
SHAPE = 1000.0
SIGNIFICANT, LEAST_RECENT_GAIN = 0.01, 0.05
HOPELESS, FIT_RADIUS, LIMITED_RADIUS = 50.0, 10, 6
_TRIED_BITS = 16


@dataclass(frozen=True)
class BestAndBoltzmann:
    """The best is the first parent. The others have weight exp(-intensity * their lag)."""

    intensity: float = 0.5

    def choose(self, stream: Stream, key: Floats, count: int) -> Ints:
        parents = weighted(stream, np.exp(self.intensity * (key.min() - key)), count)
        parents[0] = key.argmin()
        return parents


class Refine(TreeStep):
    """Fits the best member at the present precision, before the search and when that is lowered."""

    def work(self, dish: Dish) -> bool:
        if not dish.phase:
            dish.members = dish.members.take(np.argsort(dish.members.key(), kind="stable"))
            set_trial(dish, tree_at(dish.members.genes, 0))
        state = _state(dish)
        state["refine"] = not Fit(PRECISIONS[state["level"]]).work(dish)
        if not state["refine"]:
            publish(dish, trial(dish), likelihood_of(dish).of(trial(dish)))
        return not state["refine"]


@dataclass(frozen=True)
class Mutate:
    """Gives every child but the first one mutation, of a kind drawn by the adapted weights."""

    def __call__(self, dish: Dish) -> None:
        state, stream, brood = _state(dish), dish.stream, dish.brood
        groups = free_parameters(dish)
        possible = [dish.space.size > 3] * 3 + [bool(groups), True]
        state["kinds"] = kinds = weighted(stream, state["weights"] * possible, len(brood) - 1)
        for row, kind in enumerate(kinds.tolist(), 1):
            tree = tree_at(brood.genes, row)
            dish.count(f"{KINDS[kind]} mutations", 1)
            if kind < 3:
                self._move(dish, tree, (1, len(tree.links), LIMITED_RADIUS)[kind], kind != 1)
            elif kind == 3:
                group = groups[below(stream, len(groups))]
                scale_parameter(stream, tree.parameters, *group, SHAPE)
            elif uniform(stream) < 0.05:
                tree.lengths[:] *= gamma(stream, SHAPE)
            else:
                rate = 5 / (len(tree.links) - 1)
                while not scale_branches(stream, tree.links, tree.lengths, rate, SHAPE):
                    pass
        brood.changed[1:] = True

    def _move(self, dish: Dish, tree: Tree, radius: int, novel: bool) -> None:
        state = _state(dish)
        move = _regraft(dish.stream, tree.links, tree.lengths, radius, state["tried"], novel)
        workspace = likelihood_of(dish).mounted(tree)
        _fit_around(workspace, *move, PRECISIONS[state["level"]], -dish.best.score - HOPELESS)
        take_back(tree, workspace)


@dataclass(frozen=True)
class Adapt:
    """Credits each kind of mutation with its gains, lowers the precision, and sees convergence."""

    stall: int = STALL

    def __call__(self, dish: Dish) -> None:
        state, brood, generation = _state(dish), dish.brood, dish.generation
        gains = np.maximum(brood.scores[0, 0] - brood.scores[1:, 0], 0.0)
        for kind, gain in zip(state["kinds"].tolist(), gains.tolist(), strict=True):
            state["uses"][-1, kind] += 1
            state["gains"][-1, kind] += gain
        best = int(gains.argmax())
        if gains[best] > 0 and distance(brood.genes[0][0], brood.genes[0][best + 1]):
            state["tried"][:] = 0
            if gains[best] > SIGNIFICANT:
                state["event"] = generation
        if generation % INTERVAL:
            return
        if generation >= FIRST_ADAPTATION:
            state["weights"] = adapted_weights(state["uses"].sum(0), state["gains"].sum(0))
        recent_gain = state["scores"][0] - dish.best.score
        state["scores"] = [*state["scores"][1:], dish.best.score]
        for name in "uses", "gains":
            state[name] = np.vstack([state[name][1:], np.zeros(len(KINDS))])
        quiet = generation - state["event"]
        if state["level"] == len(PRECISIONS) - 1:
            dish.settled = quiet > self.stall and recent_gain < LEAST_RECENT_GAIN
        elif quiet >= min(WINDOW, self.stall):
            state.update(level=state["level"] + 1, event=generation, refine=True)
            dish.count("precision steps", 1)


def steps(stall: int) -> list[Step]:
    """One generation."""
    refine = When(lambda dish: _state(dish)["refine"], Refine())
    select = Select(BestAndBoltzmann())
    return [refine, select, Mutate(), Evaluate(), Adapt(stall), Generational()]


def adapted_weights(uses: Floats, gains: Floats) -> Floats:
    """Each kind's chance: its prior plus its mean gain, among classes and among topology moves."""

    def shares(priors: Floats, uses: Floats, gains: Floats) -> Floats:
        values = priors + gains / np.maximum(uses, 1)
        values = np.maximum(values / values.sum(), 0.02)
        return np.asarray(values / values.sum())

    classes = shares(CLASS_PRIORS, *(np.add.reduceat(x, [0, 3, 4]) for x in (uses, gains)))
    return np.append(classes[0] * shares(MOVE_PRIORS, uses[:3], gains[:3]), classes[1:])


def _state(dish: Dish) -> Memory:
    """`event` is the generation of the last significant topology or precision step."""
    if "garli" not in dish.memory:
        none = np.zeros((WINDOW // INTERVAL, len(KINDS)))
        dish.memory["garli"] = {
            "refine": True, "level": 0, "event": 0, "scores": [math.inf] * len(none),
            "uses": none, "gains": none.copy(), "weights": adapted_weights(none[0], none[0]),
            "tried": np.zeros(2**_TRIED_BITS, np.uint8),
        }  # fmt: skip
    state: Memory = dish.memory["garli"]
    return state


@kernel
def _regraft(
    stream: Stream, links: Array, lengths: Floats, radius: int, tried: Array, novel: bool
) -> tuple[int, int, int]:
    """Make a random SPR; if `novel`, a place tried j times has weight 0.1 ** j.

    Returns the joint that moved, and the ends of the branch that it left.
    """
    joint, subtree, places = draw_subtree(stream, links, radius)
    weights, cells = np.empty(len(places)), np.empty(len(places), np.int64)
    for i in range(len(places)):
        move = ((joint * len(links) + subtree) * len(links) + places[i, 1]) * 0x9E3779B97F4A7C1
        cells[i] = (move >> 40) & (len(tried) - 1)
        weights[i] = math.exp(-math.log(10.0) * tried[cells[i]] * novel)
    place = weighted(stream, weights, 1)[0]
    tried[cells[place]] = min(tried[cells[place]] + novel, 100)
    a, b = prune(links, lengths, joint, subtree)
    graft(links, lengths, joint, places[place, 0], places[place, 1])
    return joint, a, b


@kernel
def _fit_around(
    workspace: Workspace, joint: int, a: int, b: int, precision: float, floor: float
) -> None:
    """Fit the branches at a move, and outwards from them for as long as they gain."""
    links = workspace.links
    # Rows are branches: near end, far end, distance from the move, and whether to visit again.
    queue, count, seen = np.empty((2 * len(links) + 8, 4), np.int64), 4, 0
    for k in range(4):
        queue[k, 0], queue[k, 1] = (joint, links[joint, k]) if k < 3 else (a, b)
        queue[k, 2] = 0
    while seen < count:
        near, far, depth = queue[seen, 0], queue[seen, 1], queue[seen, 2]
        value, gain = fit_branch(workspace, near, far, precision)
        if seen == 3 and value < floor:
            return
        queue[seen, 3] = seen < 3 or gain >= precision
        for end in (far, near):
            if gain >= precision and depth < FIT_RADIUS and (end == far or seen == 3):
                for onward in links[end]:
                    if onward >= 0 and onward != near and onward != far:
                        queue[count, 0], queue[count, 1], queue[count, 2] = end, onward, depth + 1
                        count += 1
        seen += 1
    busy = True
    while busy:
        busy = False
        for i in range(count):
            if queue[i, 3]:
                gained = fit_branch(workspace, queue[i, 0], queue[i, 1], precision)[1] > precision
                queue[i, 3] = gained
                busy |= gained
