"""`minimize_many` beside the loops that a user would write, in evaluations to a target."""

import sys
from typing import NamedTuple

import common

import numba
import numpy as np

import pilus

COUNT = 30


class Family(NamedTuple):
    fitnesses: list
    space: object
    targets: list
    budget: int


def spectra(rng, count=COUNT):
    """Multimodal curve fits: a damped oscillation on a baseline, in three unlike clusters."""
    t = np.linspace(0, 6, 60)
    space = pilus.Real([0.2, 0, 1, -np.pi, -1], [3, 1, 12, np.pi, 1])

    def curve(p):
        return p[0] * np.exp(-p[1] * t) * np.sin(p[2] * t + p[3]) + p[4]

    span = space.high - space.low
    centres = space.low + span * rng.uniform(0.2, 0.8, (3, 5))
    truths = centres[rng.integers(3, size=count)] + 0.02 * span * rng.normal(size=(count, 5))
    fits = [lambda p, y=y: ((curve(p) - y) ** 2).mean() for y in map(curve, truths)]
    return Family(fits, space, [1e-6] * count, 3000)


@numba.njit(cache=False)
def _predators(p):
    """Lotka and Volterra's equations by the midpoint rule, at 20 times."""
    x, y, seen = p[4], p[5], np.empty((20, 2))
    for step in range(200):
        u, v = x + 0.015 * x * (p[0] - p[1] * y), y + 0.015 * y * (p[3] * x - p[2])
        x, y = x + 0.03 * u * (p[0] - p[1] * v), y + 0.03 * v * (p[3] * u - p[2])
        x, y = min(max(x, 1e-6), 1e3), min(max(y, 1e-6), 1e3)
        seen[step // 10, 0], seen[step // 10, 1] = np.log(x), np.log(y)
    return seen


def odes(rng, count=COUNT):
    """The six parameters of a predator and its prey, which differ by 8% between data sets."""
    usual = rng.uniform(0.6, 1.6, 6)
    truths = usual * np.exp(0.08 * rng.normal(size=(count, 6)))
    fits = [lambda p, y=y: ((_predators(p) - y) ** 2).mean() for y in map(_predators, truths)]
    return Family(fits, pilus.Real(0.1, 4, 6, log=True), [1e-6] * count, 4000)


def designs(rng, count=COUNT, size=8):
    """A rotated, ill-conditioned cost that is not quadratic, with two active constraints."""
    turn = np.linalg.qr(rng.normal(size=(size, size)))[0] * np.geomspace(1, 100, size)[:, None]
    normals, usual = rng.normal(size=(2, size)), rng.uniform(-2, 2, size)

    def design(best, prices):
        def cost(x):
            z, limits = turn @ (x - best), normals @ (x - best) + 0.05 * ((x - best) ** 2).sum()
            value = (np.sqrt(1 + z * z) - 1).sum() - prices @ normals @ (x - best)
            return pilus.Outcome(value, constraints=limits)

        return cost

    costs = [
        design(usual + 0.2 * rng.normal(size=size), rng.uniform(0.1, 0.2, 2)) for _ in range(count)
    ]
    return Family(costs, pilus.Real(-5, 5, size), [1e-4] * count, 4000)


def knapsacks(rng, count=COUNT, size=60):
    """One set of items whose values drift by 4% a day. The target is the optimum."""
    weights, values = rng.integers(10, 100, size), rng.uniform(10, 100, size)
    room, fits, targets = weights.sum() // 2, [], []
    for _ in range(count):
        values = values * np.exp(0.04 * rng.normal(size=size))
        best = np.zeros(room + 1)
        for weight, value in zip(weights, values, strict=True):
            best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
        targets.append(1e-6 - best[-1])
        fits.append(lambda x, v=values: pilus.Outcome(-(v @ x), constraints=[weights @ x - room]))
    return Family(fits, pilus.Bits(size), targets, 10_000)


def traps(rng, count=COUNT, blocks=10):
    """Shuffled traps of four bits. In each problem, a fifth of the blocks are turned over."""
    loci = rng.permutation(4 * blocks).reshape(blocks, 4)

    def trap(wanted):
        return lambda x: -np.array([3, 2, 1, 0, 4])[(x[loci] == wanted).sum(axis=1)].sum()

    fits = [trap(rng.random((blocks, 1)) < 0.8) for _ in range(count)]
    return Family(fits, pilus.Bits(4 * blocks), [-4 * blocks] * count, 20_000)


def unrelated(rng, count=COUNT, size=6):
    """Bowls that share nothing: each has its own optimum, rotation and scales."""

    def bowl():
        turn = np.linalg.qr(rng.normal(size=(size, size)))[0] * np.geomspace(1, 30, size)[:, None]
        best = rng.uniform(-4, 4, size)
        return lambda x: np.log1p((turn @ (x - best)) ** 2 / 100).sum()

    return Family([bowl() for _ in range(count)], pilus.Real(-5, 5, size), [1e-8] * count, 4000)


FAMILIES = spectra, odes, designs, knapsacks, traps, unrelated
WAYS = "many", "alone", "first", "last"


def solve(family, way, seed):
    """Each problem's result: together, alone, or from the first or the last answer."""
    options = {"max_evaluations": family.budget, "seed": seed, "progress": False}
    if way == "many":
        return pilus.minimize_many(family.fitnesses, family.space, target=family.targets, **options)
    results = []
    for fitness, target in zip(family.fitnesses, family.targets, strict=True):
        x0 = results[0 if way == "first" else -1].best if results and way != "alone" else None
        results.append(pilus.minimize(fitness, family.space, x0=x0, target=target, **options))
        options["seed"] += 1000
    return results


def compare(seeds=10, *names):
    common.header("mean evaluations (problems solved)", *WAYS)
    for make in (make for make in FAMILIES if make.__name__ in names or not names):
        cells = []
        for way in WAYS:
            families = (make(np.random.default_rng(seed)) for seed in range(int(seeds)))
            runs = [run for seed, one in enumerate(families) for run in solve(one, way, seed)]
            solved = sum(run.stop_reason == "target" for run in runs)
            cells.append(f"{np.mean([run.evaluations for run in runs]):,.0f} ({solved})")
        common.row(make.__name__, *cells)


def size():
    common.header("ODE fits", "CPU s")
    solve(odes(np.random.default_rng(0), 3), "many", 0)
    for count in 100, 1000:
        common.row(count, common.timed(solve, odes(np.random.default_rng(1), count), "many", 1)[1])


if __name__ == "__main__":
    size() if sys.argv[1:] == ["size"] else compare(*sys.argv[1:])
