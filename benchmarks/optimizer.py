"""The default optimiser beside pycma, SciPy, pymoo and random search.

Usage: optimizer.py [PART [SEEDS [PEER_SEEDS]]], where PART is cec, bbob, transfer, knapsack,
fronts, mixed or orders. With no argument, a short run of cec, fronts and mixed.
"""

import contextlib
import sys
import warnings
from statistics import median

import common

import numpy as np
from scipy import optimize, stats

import pilus
from pilus import problems

TARGETS = np.logspace(2, -8, 51)
SACKS = [(f"knapsack.{items}.2", sack) for items in (100, 250, 750) for sack in (1, 2)] + [
    (f"knapPI_{kind}_1000_1", 1)
    for kind in ("1_100", "2_100", "3_100", "1_1000", "2_500", "3_1000")
]


def pycma(function, size, bound, budget, target, seed):
    """pycma with IPOP restarts, from random points, with a step of a fifth of the range."""
    with warnings.catch_warnings(action="ignore"):
        import cma

        rng = np.random.default_rng(seed)
        options = {"bounds": [-bound, bound], "maxfevals": budget, "ftarget": target}
        options |= {"seed": seed + 1, "verbose": -9, "verb_log": 0, "verb_disp": 0}
        start = lambda: rng.uniform(-0.8 * bound, 0.8 * bound, size)  # noqa: E731
        result = cma.fmin(function, start, 0.4 * bound, options, restarts=20, incpopsize=2)
    return result[1], result[3]


def cec(seeds=15, peer_seeds=15, cases=None):
    """Both call the same Python function, one genome at a time."""
    common.header(
        "function", "genes", "error", "pycma's", "evaluations", "pycma's", "CPU s", "pycma's"
    )
    data = common.DATA / "cec2005"
    for number, size in cases or [(f, d) for d in (10, 30) for f in (1, 2, 3, 5)]:
        problem = problems.cec2005(number, size, data=data if data.is_dir() else None)
        budget, target = 10_000 * size, problem.optimum + 1e-8

        def function(x, problem=problem):
            return float(problem(x))

        def ours(seed, problem=problem, budget=budget, target=target):
            result = pilus.minimize(
                function, problem.space, seed=seed, max_evaluations=budget, target=target
            )
            return result.fitness, result.evaluations

        ours(0, budget=100), pycma(function, size, 100, 100, target, 0)
        runs = (
            [common.timed(ours, seed) for seed in range(seeds)],
            [
                common.timed(pycma, function, size, 100, budget, target, s)
                for s in range(peer_seeds)
            ],
        )
        errors = [median(value - problem.optimum for (value, _), _ in side) for side in runs]
        used = [round(median(count for (_, count), _ in side)) for side in runs]
        common.row(f"F{number}", size, *errors, *used, *(median(t for _, t in s) for s in runs))


def bbob(seeds=15, peer_seeds=15):
    """Of 51 targets from 100 to 1e-8, how many are reached in 100,000 evaluations in 10-D."""
    import ioh

    budget = 100_000

    def ours(function, target, seed):
        space = pilus.Real(-5, 5, 10)
        pilus.minimize(function, space, seed=seed, max_evaluations=budget, target=target)

    def scipy_de(function, target, seed):
        optimize.differential_evolution(
            function, [(-5, 5)] * 10, maxiter=budget, tol=0, polish=False, rng=seed
        )

    def reached(method, number, seed):
        problem = ioh.get_problem(number, instance=seed + 1, dimension=10)
        target = problem.optimum.y + 1e-8

        def function(x):
            if problem.state.evaluations >= budget or problem.state.current_best.y <= target:
                raise _Done
            return problem(x)

        with contextlib.suppress(_Done):
            method(function, target, seed)
        return int((problem.state.current_best.y - problem.optimum.y <= TARGETS).sum())

    methods = [("Pilus", ours, seeds)]
    if peer_seeds:
        methods += [
            ("Pilus, the peers' seeds", ours, peer_seeds),
            ("pycma", lambda f, target, seed: pycma(f, 10, 5, budget, target, seed), peer_seeds),
            ("SciPy DE", scipy_de, peer_seeds),
        ]
    common.header("method", "seeds", "targets of 1,224", "CPU s a seed", "by function")
    for name, method, count in methods:
        runs = [[common.timed(reached, method, n, s) for n in range(1, 25)] for s in range(count)]
        hits, seconds = np.mean(runs, axis=0).T
        common.row(name, count, hits.sum(), seconds.sum(), " ".join(f"{n:.0f}" for n in hits))


class _Done(BaseException):
    pass


def transfer(seeds=20):
    """Shuffled traps of 200 bits, with a million evaluations."""
    common.header("algorithm", "solved", "median best", "median evaluations", "p against learned")
    found = {}
    for name, algorithm in {
        "learned viruses": pilus.GOMEA(),
        "default": None,
        "random viruses": pilus.GOMEA(learn=False),
        "RIGA": pilus.RIGA(),
        "GA, no viruses": pilus.GA(),
    }.items():
        options = {"algorithm": algorithm, "max_evaluations": 10**6, "target": 200}
        runs = [pilus.optimize(problems.trap(seed=s), seed=s, **options) for s in range(seeds)]
        found[name] = best = [run.fitness for run in runs]
        p = stats.mannwhitneyu(best, found["learned viruses"]).pvalue
        used = round(median(run.evaluations for run in runs))
        common.row(name, f"{best.count(200)}/{seeds}", median(best), used, float(p))


def best_packing(values, weights, capacity):
    """A knapsack's optimum, by dynamic programming over whole weights."""
    best = np.zeros(int(capacity) + 1)
    for value, weight in zip(values, weights.astype(int), strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return best[-1]


def knapsack(seeds=15):
    """With default stops, but ending at the optimum."""
    folder = common.DATA / "knapsack"
    common.header("file", "sack", "median gap %", "worst gap %", "CPU s")
    for name, sack in SACKS:
        problem = problems.knapsack(data=folder / name, sack=sack)
        optimum = best_packing(*problem.fitness.data)
        runs = [common.timed(pilus.optimize, problem, seed=s, target=optimum) for s in range(seeds)]
        gaps = [100 * (1 - result.fitness / optimum) for result, _ in runs]
        common.row(name, sack, median(gaps), max(gaps), median(t for _, t in runs))


def fronts(seeds=15, peer_seeds=15):
    """Both call pymoo's own vectorised problem, with 100 members and 25,000 evaluations."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.indicators.hv import HV
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    common.header("problem", "front's volume", "last 100's", "pymoo's", "CPU s", "pymoo's")
    for name in "zdt1", "zdt2", "zdt3", "dtlz2":
        problem = get_problem(name)
        volume = HV(ref_point=np.full(problem.n_obj, 1.1))

        def ours(seed, budget=25_000, problem=problem):
            return pilus.minimize(
                problem.evaluate, pilus.Real(problem.xl, problem.xu), vectorized=True,
                algorithm=pilus.NSGA2(), seed=seed, max_evaluations=budget,
            )  # fmt: skip

        def theirs(seed, budget=25_000, problem=problem):
            return minimize(problem, NSGA2(pop_size=100), ("n_eval", budget), seed=seed)

        ours(0, 300), theirs(0, 300)
        runs = [common.timed(ours, seed) for seed in range(seeds)]
        peers = [common.timed(theirs, seed) for seed in range(peer_seeds)]
        common.row(
            name,
            median(volume(result.front) for result, _ in runs),
            median(volume(result.state.dishes[0].members.scores) for result, _ in runs),
            median(volume(result.F) for result, _ in peers),
            *(median(t for _, t in side) for side in (runs, peers)),
        )


def tuning_task(seed):
    """A made-up model's loss, whose best settings and best kind of model are drawn from a seed."""
    rng = np.random.default_rng(seed)
    space = {
        "rate": pilus.Real(1e-5, 1, log=True),
        "dropout": pilus.Real(0, 1),
        "layers": pilus.Integer(1, 12),
        "width": pilus.Integer(8, 512),
        "kind": pilus.Choice(list("abcde")),
        "flags": pilus.Bits(4),
    }
    # Each kind has its own best rate, so the genes cannot be tuned one at a time.
    centre, rates, costs = rng.random(3), rng.uniform(-4, -1, 5), rng.permutation(5) * 0.15
    flags = rng.integers(2, size=4)

    def loss(x):
        kind = "abcde".index(x["kind"])
        place = np.array([x["dropout"], x["layers"] / 12, x["width"] / 512])
        miss = (
            np.log1p((np.log10(x["rate"]) - rates[kind]) ** 2) + 2 * ((place - centre) ** 2).sum()
        )
        return miss + costs[kind] + 0.1 * (x["flags"] != flags).sum()

    return loss, space


def mixed(seeds=15):
    """Random search is the first population of a GA of the budget's size."""
    common.header("evaluations", "median loss", "random search's", "wins", "p")
    for budget in 50, 200, 1000:
        ours, random = (
            np.array([
                pilus.minimize(*tuning_task(s), algorithm=a, seed=s, max_evaluations=budget).fitness
                for s in range(seeds)
            ])
            for a in (None, pilus.GA(size=budget))
        )  # fmt: skip
        p = float(stats.wilcoxon(ours, random).pvalue)
        common.row(budget, median(ours), median(random), f"{(ours < random).sum()}/{seeds}", p)


def orders(seeds=15):
    """Generated tours, assignments and flow shops of 50 items, with 200,000 evaluations."""
    from numba import njit

    rng = np.random.default_rng(1)
    points, flows, times = rng.random((50, 2)), rng.random((50, 50)) ** 4, rng.random((50, 10))
    distances = np.linalg.norm(points[:, None] - points, axis=2)

    @njit
    def tour(order):
        return sum([distances[order[i - 1], order[i]] for i in range(50)])

    @njit
    def assignment(order):
        total = 0.0
        for i in range(50):
            for j in range(i):
                total += flows[i, j] * distances[order[i], order[j]]
        return total

    @njit
    def flow_shop(order):
        free = np.zeros(11)
        for job in order:
            for machine in range(10):
                free[machine + 1] = max(free[machine], free[machine + 1]) + times[job, machine]
        return free[10]

    common.header("problem", "default", "GA")
    space, options = pilus.Permutation(50), {"max_evaluations": 200_000}
    for fitness in tour, assignment, flow_shop:
        runs = (
            [pilus.minimize(fitness, space, algorithm=a, seed=s, **options) for s in range(seeds)]
            for a in (None, pilus.GA())
        )
        common.row(fitness.__name__, *(median(run.fitness for run in side) for side in runs))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        parts = cec, bbob, transfer, knapsack, fronts, mixed, orders
        {part.__name__: part for part in parts}[sys.argv[1]](*map(int, sys.argv[2:]))
    else:
        cec(15, 3, [(f, d) for d in (10, 30) for f in (1, 2, 3, 5) if (f, d) != (5, 30)])
        fronts(15, 3)
        mixed()
