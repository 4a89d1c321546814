"""The default optimiser where evaluations are what counts, beside the peers in one run.

Usage: costly.py PART [NUMBERS], where PART is bbob, tuning, guess, fronts, discrete or workers.
Each part's function says what its numbers are.
"""

import contextlib
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import common

import numba
import numpy as np
from scipy import integrate, optimize

import pilus

TARGETS = np.logspace(2, -8, 51)


class _Done(BaseException):
    pass


def _ours(function, size, seed):
    pilus.minimize(function, pilus.Real(-5, 5, size), seed=seed)


def _lq_cma(function, size, seed):
    import cma

    start = partial(np.random.default_rng(seed).uniform, -4, 4, size)
    options = {"bounds": [-5, 5], "seed": seed + 1, "verbose": -9, "verb_log": 0, "verb_disp": 0}
    cma.fmin_lq_surr2(function, lambda: start(), 2, options, restarts=20)


def _cobyqa(function, size, seed):
    rng, start = np.random.default_rng(seed), np.zeros(size)
    options = {"initial_tr_radius": 2, "final_tr_radius": 1e-9}
    while True:
        optimize.minimize(
            function, start, method="COBYQA", bounds=[(-5, 5)] * size, options=options
        )
        start = rng.uniform(-4, 4, size)


def _study(seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    return optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))


def _tpe(function, size, seed):
    study = _study(seed)
    while True:
        trial = study.ask()
        study.tell(trial, function([trial.suggest_float(str(k), -5, 5) for k in range(size)]))


def bbob(a_gene=100, instances=1, *sizes):
    """Targets reached, of 1,224 an instance, within 20 and `a_gene` evaluations a gene.

    Instances are from 11 on; 1 to 3 guided the method's constants, with 3, 6 and 10 genes.
    """
    import ioh

    def reached(method, number, instance, size):
        problem, errors = ioh.get_problem(number, instance=instance, dimension=size), []
        least = problem.optimum.y

        def function(x):
            errors.append(problem(x) - least)
            if len(errors) >= a_gene * size or errors[-1] <= 1e-8:
                raise _Done
            return errors[-1] + least

        with contextlib.suppress(_Done):
            method(function, size, instance)
        return [(min(errors[: most * size]) <= TARGETS).sum() for most in (20, a_gene)]

    common.header("genes", "method", "at 20 a gene", f"at {a_gene}", "CPU s")
    methods = {"Pilus": _ours, "lq-CMA-ES": _lq_cma, "COBYQA": _cobyqa}
    methods |= {"TPE": _tpe} if a_gene == 20 and max(sizes or [0]) < 10 else {}
    for method in methods.values():
        reached(method, 1, 1, 2)
    for size in sizes or (2, 4, 7):
        for name, method in methods.items():
            cases = [(n, 11 + k, size) for n in range(1, 25) for k in range(instances)]
            hits, seconds = zip(*(common.timed(reached, method, *x) for x in cases), strict=True)
            common.row(size, name, *np.sum(hits, axis=0) / instances, sum(seconds) / instances)


def _models():
    """Two choices of a model and its settings, scored by cross-validation."""
    from sklearn import datasets, linear_model, neighbors, svm, tree
    from sklearn.model_selection import cross_val_score
    from sklearn.preprocessing import scale

    log = partial(pilus.Real, log=True)
    near = {"n_neighbors": pilus.Integer(1, 60, log=True), "p": pilus.Choice([1, 2])}
    trees = {"max_depth": pilus.Integer(1, 16), "min_samples_leaf": pilus.Integer(1, 50, log=True)}
    digits, diabetes = (
        load(return_X_y=True) for load in (datasets.load_digits, datasets.load_diabetes)
    )
    tasks = {
        "digits": (digits[0][:300], digits[1][:300], {
            svm.SVC: {"C": log(1e-3, 1e3), "gamma": log(1e-7, 1)},
            neighbors.KNeighborsClassifier: near,
            partial(tree.DecisionTreeClassifier, random_state=0): trees,
        }),
        "diabetes": (scale(diabetes[0]), scale(diabetes[1]), {
            svm.SVR: {"C": log(1e-3, 10), "gamma": log(1e-4, 10), "epsilon": log(1e-3, 1)},
            linear_model.ElasticNet: {"alpha": log(1e-3, 10), "l1_ratio": pilus.Real(0.01, 1)},
            neighbors.KNeighborsRegressor: near,
            partial(tree.DecisionTreeRegressor, random_state=0): trees,
        }),
    }  # fmt: skip
    for name, (x, y, branches) in tasks.items():

        def loss(genome, x=x, y=y):
            return 1 - cross_val_score(genome[0](**genome[1]), x, y, cv=2).mean()

        yield name, loss, branches


def _suggest(trial, name, space):
    if isinstance(space, pilus.Choice):
        return trial.suggest_categorical(name, space.options)
    if hasattr(space, "plain") or isinstance(space, pilus.Integer):
        plain = getattr(space, "plain", space)
        return trial.suggest_int(name, plain.low.item(), plain.high.item(), log=plain is not space)
    low, high = (np.exp(x).item() if space.log else x.item() for x in (space.low, space.high))
    return trial.suggest_float(name, low, high, log=space.log)


def tuning(seeds=10, budget=80):
    """The mean and median loss after half of a budget and after all of it."""
    common.header("task", "method", "mean at half", "median", f"mean at {budget}", "median")
    for name, loss, branches in _models():

        def ours(seed, loss=loss, branches=branches):
            space = pilus.Choice(branches)
            return pilus.minimize(loss, space, max_evaluations=budget, seed=seed).trials.value

        def theirs(seed, loss=loss, branches=branches):
            def objective(trial):
                pick = trial.suggest_categorical("model", range(len(branches)))
                model, spaces = list(branches.items())[pick]
                return loss(
                    (model, {n: _suggest(trial, f"{pick}{n}", s) for n, s in spaces.items()})
                )

            (study := _study(seed)).optimize(objective, budget)
            return [trial.value for trial in study.trials]

        for label, method in ("Pilus", ours), ("TPE", theirs):
            best = np.minimum.accumulate([method(seed) for seed in range(seeds)], axis=1)
            at = best[:, [budget // 2 - 1, -1]].T
            common.row(name, label, *(float(f(x)) for x in at for f in (np.mean, np.median)))


@numba.njit
def _hunt(state, t, a, b, c, d):
    return np.array([state[0] * (a - b * state[1]), state[1] * (d * state[0] - c)])


def _g01(x):
    a, b, c, d, e, f, g, h, i, j, k, m, _ = x
    sums = [2 * (a + b) + j + k - 10, 2 * (a + c) + j + m - 10, 2 * (b + c) + k + m - 10]
    others = [j - 8 * a, k - 8 * b, m - 8 * c, j - 2 * d - e, k - 2 * f - g, m - 2 * h - i]
    return pilus.Outcome(5 * (x[:4] - x[:4] ** 2).sum() - x[4:].sum(), sums + others)


def guess(seeds=10):
    """Predator and prey, fitted from a guess that is 20% off within 0 to 1e6; and g01."""
    truth, times = np.array([0.55, 2.8e-5, 0.8, 2.4e-5, 3.3e4, 6e3]), np.arange(21.0)

    def curves(p):
        return integrate.odeint(_hunt, p[4:], times, tuple(p[:4]), rtol=1e-9)

    data, runs = curves(truth), {"ODE": [], "g01": []}
    for seed in range(seeds):
        x0 = truth * np.exp(np.random.default_rng(seed).normal(0, 0.2, 6))
        runs["ODE"].append(pilus.minimize(
            lambda p: np.mean(np.log(curves(p) / data) ** 2), pilus.Real(0, 1e6, 6), x0=x0,
            target=1e-8, max_evaluations=5000, seed=seed,
        ))  # fmt: skip
        space = pilus.Real(0, [1] * 9 + [100] * 3 + [1])
        runs["g01"].append(
            pilus.minimize(_g01, space, target=-14.9985, max_evaluations=50_000, seed=seed)
        )
    common.header("problem", "solved", "median evaluations", "most")
    for name, results in runs.items():
        used, solved = [r.evaluations for r in results], [r.stop_reason for r in results]
        common.row(name, f"{solved.count('target')}/{seeds}", np.median(used), max(used))


def fronts(seeds=1, peers=1, *counts):
    """The hypervolume after 30,000 evaluations, as a share of a box 1.1 times the true front's."""
    import moocore
    from pymoo.algorithms.moo import nsga2, nsga3, rvea
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    from pilus.operators.genetic.many import directions

    common.header("problem", "objectives", "Pilus", "CPU s", "pymoo's best", "its CPU s", "which")
    names = "dtlz1", "dtlz2", "dtlz3", "dtlz4", "wfg4"
    for name, count in [*((n, m) for m in counts or (2, 3, 5, 8) for n in names), ("mw3", 2)]:
        size = {"dtlz1": count + 4, "wfg4": 2 * max(count, 3) + 8}.get(name, count + 9)
        problem = get_problem(name) if name == "mw3" else get_problem(name, n_var=size, n_obj=count)
        box = 1.1 * {"dtlz1": 0.5, "wfg4": 2 * np.arange(1, count + 1)}.get(name, 1)
        lines = directions(count, 100) / directions(count, 100).sum(axis=1, keepdims=True)

        def volume(front, box=box, count=count):
            inside = [] if front is None else (front / box)[(front < box).all(axis=1)]
            measure = (
                moocore.hypervolume if count < 6 else partial(moocore.hv_approx, nsamples=20000)
            )
            return measure(inside, ref=np.ones(count)) if len(inside) else 0.0

        def ours(seed, problem=problem, count=count, budget=30_000):
            def fitness(x):
                found = problem.evaluate(x)
                return pilus.Outcome(*found) if problem.n_constr else found

            return pilus.minimize(
                fitness, pilus.Real(problem.xl, problem.xu), vectorized=True, seed=seed,
                direction=["minimize"] * count, max_evaluations=budget,
            ).front  # fmt: skip

        def theirs(make, seed, problem=problem):
            return minimize(problem, make(), ("n_eval", 30_000), seed=seed).F

        def measured(method):
            runs = [common.timed(method, seed) for seed in range(seeds)]
            return np.median([volume(front) for front, _ in runs]), np.median([t for _, t in runs])

        ours(0, budget=400)
        others = {"NSGA-III": partial(nsga3.NSGA3, lines)}
        others |= {"NSGA-II": nsga2.NSGA2} if count == 2 else {"RVEA": partial(rvea.RVEA, lines)}
        best = [(*measured(partial(theirs, make)), n) for n, make in others.items() if peers]
        common.row(name, count, *measured(ours), *max(best, default=()))


@numba.njit
def _unsatisfied(x, loci, signs):
    count = 0.0
    for i in range(len(loci)):
        met = False
        for k in range(3):
            met |= x[loci[i, k]] == signs[i, k]
        count += not met
    return count


@numba.njit
def _cut(x, edges, weights):
    return -(weights * (x[edges[:, 0]] != x[edges[:, 1]])).sum()


@numba.njit
def _travel(x, distances, weights):
    nearest = distances[x[0]]
    for site in x:
        nearest = np.minimum(nearest, distances[site])
    return (nearest * weights).sum()


def _anneal(fitness, space, budget, heat, seed):
    """Flips in turn or random swaps, cooling to a fifth over the budget."""
    rng, n, k = np.random.default_rng(seed), space.size, getattr(space, "k", 0)
    x = rng.permutation(n) if k else rng.integers(2, size=n)
    now = best = fitness(x[: k or n])
    limits = heat * 0.2 ** np.linspace(0, 1, budget) * rng.exponential(size=budget)
    loci = rng.integers(k, size=budget) if k else np.arange(budget) % n
    for i, j, limit in zip(loci.tolist(), rng.integers(k, n, budget), limits, strict=True):
        y = x.copy()
        y[j], y[i] = (x[i], x[j]) if k else (x[j], 1 - x[i])
        if (score := fitness(y[: k or n])) - now <= limit:
            x, now, best = y, score, min(best, score)
    return best


def discrete(seeds=8):
    """The mean best on generated instances. The annealer has the best of three temperatures."""

    def tasks(rng):
        loci, signs = (
            rng.random((1290, 300)).argsort()[:, :3].copy(),
            rng.integers(2, size=(1290, 3)),
        )
        edges, weights = rng.integers(200, size=(1000, 2)), 2 * rng.random(1000)
        points, demand = rng.random((200, 2)), rng.random(200)
        distances = np.linalg.norm(points[:, None] - points, axis=2)
        yield "MaxSAT", lambda x: _unsatisfied(x, loci, signs), pilus.Bits(300), 0.4
        yield "max-cut", lambda x: _cut(x, edges, weights), pilus.Bits(200), 1.2
        yield (
            "10 sites of 200",
            lambda x: _travel(x, distances, demand),
            pilus.Subset(200, 10),
            0.05,
        )

    common.header("problem", "evaluations", "Pilus", "annealer")
    for instances in zip(
        *(tasks(np.random.default_rng(100 + s)) for s in range(seeds)), strict=True
    ):
        for budget in 3000, 20_000:
            runs = [
                [pilus.minimize(fitness, space, max_evaluations=budget, seed=s).fitness]
                + [_anneal(fitness, space, budget, heat * f, s) for f in (0.5, 1, 2)]
                for s, (_, fitness, space, heat) in enumerate(instances)
            ]
            ours, *theirs = np.mean(runs, axis=0)
            common.row(instances[0][0], budget, f"{ours:.2f}", f"{min(theirs):.2f}")


def workers(budget=600):
    """The share of 32 threads that is busy with lognormal calls, until the last call starts."""
    common.header("space", "busy", "over the whole run", "best")
    for space in pilus.Real(-5, 5, 6), pilus.Bits(100), pilus.Integer(-50, 50, 6):
        rng, calls = np.random.default_rng(0), []

        def fitness(x, rng=rng, calls=calls):
            began = time.perf_counter()
            time.sleep(0.2 * rng.lognormal())
            calls.append((began, time.perf_counter()))
            return float(((x - 1) ** 2).sum())

        pilus.minimize(np.sum, space, max_evaluations=100)
        with ThreadPoolExecutor(32) as pool:
            options = {"asynchronous": True, "max_evaluations": budget, "seed": 1}
            result = pilus.minimize(fitness, space, executor=pool, **options)
        starts, ends = np.transpose(calls)
        shares = [
            (ends.clip(max=end) - starts).sum() / 32 / (end - starts.min())
            for end in (starts.max(), ends.max())
        ]
        common.row(space, *shares, result.fitness)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bbob, tuning, guess, fronts, discrete, workers)}
    with warnings.catch_warnings(action="ignore"):
        parts[sys.argv[1] if sys.argv[1:] else "guess"](*map(int, sys.argv[2:]))
