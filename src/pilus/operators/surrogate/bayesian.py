"""Bayesian optimisation for mixed spaces and several objectives, with constraints.

One Gaussian process with a length for each gene models every objective and constraint. It sifts
random genomes and mutants of the best, by expected improvement for one objective, and for several
by how far a hopeful prediction lies beyond the front.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population
from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Array, Flags, Floats
from pilus.numerics.jit import kernel
from pilus.numerics.pareto import fronts
from pilus.numerics.streams import generator
from pilus.operators.neighbours import perturbed, unseen
from pilus.operators.surrogate.algebra import (
    OneThread,
    factorised,
    inverse_from,
    lapack,
    scaled,
    warped,
)
from pilus.operators.surrogate.proposing import FromTrials
from pilus.spaces.features import features
from pilus.spaces.mixed import Mixed
from pilus.spaces.vectors import Vector

KEY = "bayesian"
MOST_POINTS = 150
CANDIDATES = 100
PARENTS = 6
DETOURS = 0.5
HOPE = 1.0
"""The standard deviations by which a prediction for a front is made better."""
_FIRST_NOISE, _PRIOR_SPREAD = math.log(1e-3), 1.2


class _Process(NamedTuple):
    """Points in units of the lengths, the inverse of their factor, and the whitened outputs."""

    points: Floats
    rates: Floats
    nominal: Flags
    half: Floats
    whitened: Floats
    means: Floats
    deviations: Floats


@dataclass(frozen=True)
class Bayesian(FromTrials):
    """Spreads the first `design` trials over the space, and lets the model choose the rest."""

    design: int = 6

    def propose(self, dish: Dish, count: int, pending: Genes) -> Genes:
        space, tried = cast(Vector, dish.space), dish.trials.scored()
        out = pending[0] if pending else space.sample(dish.stream, 0)[0]
        known = out if tried is None else np.concatenate([tried.genes[0], out])
        valued = 0 if tried is None else int(np.isfinite(tried.scores[:, 0]).sum())
        with OneThread(), np.errstate(all="ignore"):
            if tried is None or len(tried) < self.design or valued < 2:
                return (_spread(dish, count, known),)
            return (_chosen(dish, count, known, tried),)


def _spread(dish: Dish, count: int, known: Array) -> Array:
    """Random genomes that are far from the known ones; about the guess, if there is one."""
    space, rng = cast(Vector, dish.space), generator(dish.stream)
    (genes,) = space.sample(dish.stream, 4 * count + 4 * CANDIDATES)
    if space.guess:
        near = space.guess.origin + space.guess.sigma * rng.standard_normal(genes.shape)
        near = np.where(space.discrete, np.rint(near), near).clip(space.low, space.high)
        genes = np.where(space.nominal, genes, near).astype(genes.dtype)
    genes = genes[unseen(space, genes, known)]
    if (missed := dish.fitness.screen((genes,))) is not None:
        genes = genes[missed.argsort(kind="stable")[: max(count, int((missed == 0).sum()))]]
    genes = genes[: 4 * count]
    places, nominal = features(space, np.concatenate([genes, known]))
    gaps = _distances(places[: len(genes)], places, np.ones(len(nominal)), nominal)
    room, picks = gaps[:, len(genes) :].min(axis=1, initial=np.inf), []
    for _ in range(min(count, len(genes))):
        picks.append(int(room.argmax()))
        room = np.minimum(room, gaps[:, picks[-1]])
        room[picks] = -1.0
    return genes[picks]


def _chosen(dish: Dish, count: int, known: Array, tried: Population) -> Array:
    space, rng = cast(Vector, dish.space), generator(dish.stream)
    objectives, out = tried.scores.shape[1], known[len(tried) :]
    order = np.argsort(tried.key(), kind="stable")
    rows = order[:MOST_POINTS]
    if len(order) > MOST_POINTS:  # the best, and the latest
        rows = np.union1d(order[: MOST_POINTS // 2], np.arange(len(order))[-MOST_POINTS // 2 :])
    genes, limits = tried.genes[0][rows], dish.trials.constraints()[rows]
    scores, violation = tried.scores[rows], tried.violation[rows]
    process, values = _fit(dish, *features(space, genes), scores, scaled(limits))
    feasible, (locus, label) = violation == 0, _detour(space, rng, tried.genes[0][order[0]])
    if objectives > 1 or count > 1:
        locus = -1
    if locus >= 0 and (inside := genes[:, locus] == label).any():
        feasible, order = feasible & inside, order[tried.genes[0][order, locus] == label]
        violation = np.where(inside, violation, np.inf)
    front = values[:objectives].T[feasible & (fronts(scores, violation) == 0)]

    def merits(candidates: Array) -> tuple[Floats, Floats, Floats]:
        if locus >= 0:
            candidates[:, locus] = label
        places = features(space, candidates).places
        covariance = _matern(_distances(places, process.points, process.rates, process.nominal))[0]
        shared = covariance @ process.half.T
        means = process.means + (shared @ process.whitened) * process.deviations
        doubt = np.sqrt(np.maximum(1 - (shared * shared).sum(axis=1), 1e-12))
        merit = _merit(means, np.outer(doubt, process.deviations), front)
        if (missed := dish.fitness.screen((candidates,))) is not None:
            merit = np.where(missed > 0, -1e9 * (1 + missed), merit)
        return merit, places, means

    most = PARENTS if objectives == 1 else max(PARENTS, len(front))
    parents = tried.genes[0][order[:most]]
    width, many = (space.high - space.low) / 2, CANDIDATES + 4 * count
    drawn = parents[(len(parents) * rng.random(many) ** (1 + (objectives == 1))).astype(np.int64)]
    candidates = np.concatenate(
        [space.sample(dish.stream, many)[0], perturbed(dish.stream, space, drawn, width)]
    )
    merit, places, means = merits(candidates)
    for shrinking in 1.0, 0.2:
        leaders = candidates[np.argsort(-merit, kind="stable")[rng.integers(4 + count, size=many)]]
        more = perturbed(dish.stream, space, leaders, shrinking * width)
        pairs = zip((candidates, merit, places, means), (more, *merits(more)), strict=True)
        candidates, merit, places, means = map(np.concatenate, pairs)
    rows = unseen(space, candidates, known)
    if len(rows) < count:
        return _spread(dish, count, known)
    candidates, merit, places = candidates[rows], merit[rows], places[rows]

    # What is out, or is chosen for this batch, takes away the merit of its surroundings.
    def penalty(others: Floats) -> Floats:
        near = _matern(4 * _distances(places, others, process.rates, process.nominal))[0]
        return np.asarray(np.log(np.maximum(1 - near, 1e-9)).sum(axis=1))

    merit = np.nan_to_num(merit, nan=-1e9, neginf=-1e300)
    picks: list[int] = []
    merit += penalty(features(space, out).places) if len(out) else 0.0
    while len(picks) < min(count, len(rows)):
        if picks:
            merit += penalty(places[picks[-1:]])
            merit[picks] = -np.inf
        picks.append(int(merit.argmax()))
    return candidates[picks]


def _detour(space: Vector, rng: np.random.Generator, best: Array) -> tuple[int, float]:
    """Now and then, a nested choice's locus with an option that is not the best's; else -1.

    One poor setting makes a whole branch look poor, so each gets turns to improve on its own best.
    """
    loci = space.branching() if isinstance(space, Mixed) else []
    if not loci or rng.random() >= DETOURS:
        return -1, 0.0
    locus = loci[rng.integers(len(loci))]
    options = int(space.high[locus]) + 1
    return locus, (best[locus] + 1 + rng.integers(max(options - 1, 1))) % options


def _merit(means: Floats, doubts: Floats, front: Floats) -> Floats:
    """The logarithm of each candidate's promise, times its chance of being feasible."""
    from scipy.special import log_ndtr, ndtr

    objectives = front.shape[1]
    chance = log_ndtr(-means[:, objectives:] / doubts[:, objectives:]).sum(axis=1)
    if not len(front):
        return np.asarray(chance)
    if objectives == 1:
        lead, doubt = front.min() - means[:, 0], doubts[:, 0]
    else:
        hoped = means[:, :objectives] - HOPE * doubts[:, :objectives]
        span = np.maximum(np.ptp(front, axis=0), 0.05)
        leads = np.full((len(hoped), len(front)), -np.inf)
        for theirs, ours in zip((front / span).T, (hoped / span).T, strict=True):
            np.maximum(leads, theirs - ours[:, None], out=leads)
        lead = leads.min(axis=1)
        doubt = 0.1 * (doubts[:, :objectives] / span).mean(axis=1)
    z = lead / doubt
    near = np.log(z * ndtr(z) + np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi))
    far = -0.5 * z * z - np.log((z * z + 3) * math.sqrt(2 * math.pi))
    return np.asarray(chance + np.log(doubt) + np.where(z > -6, near, far))


def _fit(
    dish: Dish, points: Floats, nominal: Flags, scores: Floats, limits: Floats
) -> tuple[_Process, Floats]:
    """Take a few steps of Rprop on the lengths and the noise. It also gives the modelled values."""
    count, size = points.shape
    active = dish.space.active_size if isinstance(dish.space, Mixed) else size
    prior = np.append(np.log(np.where(nominal, 4.0, 25.0) / active), _FIRST_NOISE)
    memory: Memory = dish.memory.setdefault(
        KEY, {"logs": prior.copy(), "steps": np.full(size + 1, 0.3), "signs": np.zeros(size + 1)}
    )
    options = [warped(column, np.sort(column)) for column in np.ascontiguousarray(scores.T)]
    logs, steps = memory["logs"], memory["steps"]
    spreads = np.append(np.full(size, 2 * _PRIOR_SPREAD), 4.0)
    for left in range(4 if count < 40 else 1, -1, -1):
        rates, noise = np.exp(logs[:-1]), math.exp(logs[-1])
        gram, slope = _matern(_distances(points, points, rates, nominal))
        gram.flat[:: count + 1] += noise
        factor = factorised(gram)
        half = lapack().dtrtri(factor, lower=1)[0]
        values = np.vstack([*(_likeliest(half, *option) for option in options), limits])
        level = half.sum(axis=1)
        means = (half @ values.T).T @ level / (level @ level)
        whitened = half @ (values.T - means)
        deviations = np.sqrt((whitened * whitened).mean(axis=0)) + 1e-12
        whitened /= deviations
        if left:
            alphas = half.T @ whitened
            pull = alphas @ alphas.T - len(values) * inverse_from(factor)
            rise = np.append(rates * _pulls(points, pull * slope, nominal), noise * pull.trace())
            signs = np.sign(np.nan_to_num(0.5 * rise - (logs - prior) / spreads**2))
            steps[:] = (steps * np.where(signs * memory["signs"] < 0, 0.5, 1.3)).clip(0.05, 0.7)
            logs[:], memory["signs"] = (logs + signs * steps).clip(-16, 8), signs
    return _Process(points, rates, nominal, half, whitened, means, deviations), values


def _likeliest(half: Floats, values: Floats, slopes: Floats) -> Floats:
    whitened = half @ (values.T - values.mean(axis=1))
    sums = (whitened * whitened).sum(axis=0) + 1e-300
    return np.asarray(values[(slopes - 0.5 * len(half) * np.log(sums)).argmax()])


def _matern(squares: Floats) -> tuple[Floats, Floats]:
    """The Matern 5/2 covariance at squared distances, and its derivative by them."""
    r = np.sqrt(squares)
    fall = np.exp(-r)
    return (1 + r + squares / 3) * fall, (1 + r) * fall / -6


@kernel
def _distances(ones: Floats, others: Floats, rates: Floats, nominal: Flags) -> Floats:
    """Squared distances, with each gene weighted by its rate. Two labels differ by 1."""
    squares, line = np.zeros((len(ones), len(others))), np.empty(len(others))
    for j in range(len(rates)):
        rate, boost = rates[j], 1e30 if nominal[j] else 1.0
        most = 1.0 if nominal[j] else 1e6
        for i in range(len(others)):
            line[i] = others[i, j]
        for row in range(len(ones)):
            one, sums = ones[row, j], squares[row]
            for i in range(len(line)):
                square = boost * (line[i] - one) * (line[i] - one)
                sums[i] += rate * (square if square < most else most)
    return squares


@kernel(fastmath={"reassoc"})
def _pulls(points: Floats, weights: Floats, nominal: Flags) -> Floats:
    """For each gene, the weighted sum of its squared differences between all points."""
    totals = np.zeros(len(nominal))
    for row in range(len(points)):
        for i in range(row):
            for j in range(len(nominal)):
                gap = points[row, j] - points[i, j]
                totals[j] += 2.0 * weights[row, i] * (1.0 * (gap != 0) if nominal[j] else gap * gap)
    return totals
