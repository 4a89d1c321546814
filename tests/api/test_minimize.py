import math
import pickle

import numba
import numpy as np
import pytest

import pilus
from contract import assert_repeatable, fingerprint
from pilus.algorithms.names import ALGORITHMS

BOX = pilus.Real(-5, 5, size=4)
SMALL = pilus.GA(size=20)


def sphere(x):
    return (x * x).sum()


def run(fitness=sphere, space=BOX, **options):
    return pilus.minimize(fitness, space, **{"algorithm": SMALL, "seed": 1, **options})


@pytest.mark.parametrize(
    ("space", "fitness", "best"),
    [
        (pilus.Bits(200), lambda x: -sum(x), [1] * 200),
        (pilus.Integer(-9, 9, 5), lambda x: abs(x - 9).sum(), [9] * 5),
        (pilus.Permutation(8), lambda x: abs(x - np.arange(8)).sum(), list(range(8))),
    ],
)
@pytest.mark.parametrize("survival", ["generational", "steady"])
def test_the_ga_finds_known_optima(space, fitness, best, survival):
    algorithm = pilus.GA(survival=survival)
    result = run(fitness, space, algorithm=algorithm, target=fitness(np.array(best)))
    assert (result.best.tolist(), result.stop_reason) == (best, "target")


def test_plain_vectorised_jitted_and_asked_fitness_give_one_answer():
    def first(x):
        return x[0] * x[0] + abs(x[3])

    expected = fingerprint(run(first, max_evaluations=555))
    assert fingerprint(run(lambda x: first(x.T), vectorized=True, max_evaluations=555)) == expected
    assert fingerprint(run(numba.njit(first), max_evaluations=555)) == expected
    optimizer = pilus.Optimizer(BOX, algorithm=SMALL, seed=1, max_evaluations=555)
    while not optimizer.done:
        optimizer.tell([first(x) for x in optimizer.ask()])
    assert fingerprint(optimizer.result()) == expected


@pytest.mark.parametrize("budget", [1, 7, 20, 21, 333])
@pytest.mark.parametrize("algorithm", [SMALL, pilus.PETRI(size=9), pilus.RIGA(size=20)])
def test_the_budget_is_met_exactly_and_the_best_is_the_best_ever(algorithm, budget):
    seen = []

    def fitness(x):
        seen.append(-sphere(x))
        return seen[-1]

    result = pilus.maximize(fitness, BOX, algorithm=algorithm, max_evaluations=budget, seed=2)
    assert (len(seen), result.evaluations) == (budget, budget)
    assert result.stop_reason == "max_evaluations"
    assert result.fitness == max(seen) == -sphere(result.best) == result.history["best"].max()


def test_each_stop_names_itself():
    result = run(max_generations=7)
    assert (result.stop_reason, result.generations) == ("max_generations", 7)
    assert result.history["generation"].tolist() == list(range(8))
    result = run(lambda x: 1.0, patience=5)
    assert (result.stop_reason, result.generations) == ("patience", 5)
    assert run(max_time=0.05).stop_reason == "max_time"
    assert run(target=0.5).stop_reason == "target"
    assert run(target=-1).stop_reason == "max_evaluations"
    assert run(callback=lambda status: status.generation == 3).generations == 3
    assert run(lambda x: 1.0).stop_reason == "patience"
    frozen = pilus.GA(size=4, crossover=pilus.OnePoint(0), mutation=pilus.Redraw(0))
    assert run(algorithm=frozen, max_evaluations=100).stop_reason == "stalled"


def test_history_describes_the_members_and_stays_bounded():
    scores = []
    history = run(
        max_generations=3, callback=lambda s: scores.append(s.dishes[0].members.scores.copy())
    ).history
    for column, measure in ("current", np.min), ("mean", np.mean), ("std", np.std):
        assert history[column].tolist() == pytest.approx([measure(s) for s in scores])
    result = pilus.minimize(
        pilus.problems.rastrigin(2), algorithm=pilus.GA(size=2), max_generations=9001
    )
    assert result.history["generation"].tolist() == [*range(0, 9001, 8), 9001]


def test_initial_genomes_are_scored():
    result = run(initial=[[1, 1, 1, 1], [0, 0, 0, 0]], algorithm=pilus.PETRI(), max_generations=0)
    assert result.best.tolist() == [0, 0, 0, 0]


def test_a_result_can_be_pickled_with_its_lambda():
    result = run(lambda x: x[0], max_generations=2)
    assert fingerprint(pickle.loads(pickle.dumps(result))) == fingerprint(result)


def vandal(x):
    value = (x * x).sum()
    x[:] = 99
    return value


@pytest.mark.parametrize("fitness", [vandal, numba.njit(vandal)])
def test_a_fitness_that_changes_its_argument_corrupts_nothing(fitness):
    result = run(fitness, max_generations=9)
    assert result.fitness == pytest.approx(sphere(result.best))
    assert abs(result.state.dishes[0].members.genes[0]).max() <= 5


def test_nan_ranks_last_and_is_counted():
    failed = []

    def fitness(x):
        failed.append(x[0] < 1)
        return math.nan if failed[-1] else sphere(x)

    result = run(fitness, max_generations=60)
    assert result.failures == sum(failed) > 0
    assert 1 <= result.fitness < 2
    with pytest.raises(pilus.FitnessError, match="NaN"):
        run(lambda x: math.nan, max_generations=3)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_noisy_winner_is_measured_afresh(vectorized):
    calls = []

    def simulate(x, rng):
        calls.extend(np.atleast_1d(noise := rng.normal(size=x.shape[:-1])))
        return (x * x).sum(axis=-1) + noise

    result = run(simulate, noisy=True, vectorized=vectorized, max_evaluations=3000)
    assert len(set(calls)) == len(calls) == result.evaluations <= 3000
    assert result.standard_error == pytest.approx(0.1, rel=0.25)
    assert abs(result.fitness - sphere(result.best)) < 3 * result.standard_error
    assert result.history["evaluations"].diff().iloc[1:-1].min() >= 20


def test_a_noisy_run_is_repeatable(tmp_path):
    def search(**options):
        algorithm = pilus.PETRI(size=100, dishes=3)
        return run(
            lambda x, rng: sphere(x) + rng.normal(), noisy=True, algorithm=algorithm,
            max_generations=4, **options,
        )  # fmt: skip

    assert_repeatable(search, tmp_path)


@pytest.mark.parametrize(
    "algorithm",
    [
        *(ALGORITHMS[name](size=12) for name in ("ga", "petri", "riga", "vega", "infection-ga")),
        pilus.GA(size=12, survival="steady"),
        pilus.PETRI(size=12, every=7, payload="segment", infection=pilus.Infection()),
    ],
    ids=lambda algorithm: type(algorithm).__name__,
)
def test_one_seed_one_answer(algorithm, tmp_path):
    def search(**options):
        problem = pilus.problems.michalewicz()
        return pilus.maximize(problem, algorithm=algorithm, seed=5, max_generations=25, **options)

    assert_repeatable(search, tmp_path)


def test_transduction_raises_the_mean_and_narrows_its_spread():
    def final_means(rate):
        algorithm, problem = pilus.PETRI(transduction_rate=rate), pilus.problems.michalewicz()
        runs = (
            pilus.maximize(problem, algorithm=algorithm, max_generations=700, seed=seed)
            for seed in range(5)
        )
        return np.concatenate([result.history["mean"].tail(4) for result in runs])

    alone, together = final_means(0), final_means(1)
    assert np.median(together) > np.median(alone) + 0.1
    assert together.std() < alone.std()


def test_riga_and_the_ga_start_from_the_same_population():
    first = [
        run(algorithm=a, max_generations=0).state.dishes[0] for a in (pilus.GA(), pilus.RIGA())
    ]
    assert (first[0].members.genes[0] == first[1].members.genes[0]).all()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: pilus.Real(5, -5), "reversed"),
        (lambda: pilus.Integer(0, math.inf), "finite"),
        (lambda: run(space=pilus.Real(0, math.inf)), "finite"),
        (lambda: pilus.Real([0, 0], [1, 1, 1]), "each gene"),
        (lambda: pilus.Integer(0, 1.5), "whole"),
        (lambda: pilus.Bits(0), "size"),
        (lambda: pilus.Bits(10**13), "memory"),
        (lambda: pilus.OnePoint(1.5), "between 0 and 1"),
        (lambda: pilus.Redraw(gene_rate=math.nan), "between 0 and 1"),
        (lambda: pilus.PETRI(transduction_rate=75), "between 0 and 1"),
        (lambda: pilus.PETRI(donor="best"), "donor rule"),
        (lambda: pilus.RIGA(viral_elitism=-1), "between 0 and 1"),
        (lambda: pilus.GA(mutation=pilus.Redraw), "operator"),
        (lambda: run(algorithm=pilus.GA(size=10**12)), "memory"),
        (lambda: run(algorithm=pilus.GA(mutation=pilus.BitFlip())), "does not suit"),
        (
            lambda: run(space=pilus.Permutation(4), algorithm=pilus.GA(crossover=pilus.SBX())),
            "suit",
        ),
        (lambda: run(space=(0, 1)), "must be a space"),
        (lambda: run(initial=[[9, 0, 0, 0]]), "not in the space"),
        (lambda: run(max_evaluations=0), "at least 1"),
        (lambda: run(noisy=True), "genome, rng"),
        (lambda: run(constraints=[lambda x: x[0] <= 1]), "not True or False"),
        (lambda: run(constraints=[numba.njit(lambda x: x[0] <= 1)]), "not True or False"),
        (lambda: run(lambda x: None), "not None"),
        (lambda: run(lambda x: "1.5"), "must return a number"),
        (lambda: run(lambda x: 1j), "must return a number"),
        (lambda: run(lambda x: x), "4 values"),
        (lambda: run(numba.njit(lambda x: x)), "4 values"),
        (lambda: run(sphere, vectorized=True), "shape"),
        (lambda: run(pilus.problems.rastrigin(5).fitness), "takes 5"),
        (lambda: pilus.minimize(pilus.problems.michalewicz()), "pilus.maximize"),
    ],
)
def test_bad_input_gets_a_clear_error(attempt, message):
    with pytest.raises(pilus.InputError, match=message):
        attempt()
