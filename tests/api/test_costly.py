"""One simulation a call, guesses, and the record of every evaluation."""

import csv
import logging
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pilus
from pilus.engine import trials
from pilus.spaces.guess import with_guess

BOX = pilus.Real(-5, 5, 3)


def sphere(x):
    return float(((x - 1) ** 2).sum())


def simulate(x):
    return pilus.Outcome(x @ x, constraints=[1 - x[0]], mass=x.sum(), note="=1+1", curve=x[:2])


def test_a_constraint_may_read_the_last_simulation():
    last = {}

    def cost(x):
        last["stress"] = 1 - x[0]
        return x @ x

    options = {"algorithm": pilus.CMAES(), "max_evaluations": 800, "seed": 1}
    result = pilus.minimize(cost, BOX, constraints=[lambda x: last["stress"]], **options)
    assert result.feasible and 1 <= result.best[0] < 1.02


@pytest.mark.parametrize("vectorized", [False, True])
def test_an_outcome_gives_the_value_the_constraints_and_extras(vectorized, tmp_path):
    def many(x):
        return pilus.Outcome((x * x).sum(axis=1), 1 - x[:, :1], mass=x.sum(axis=1))

    fitness = many if vectorized else simulate
    result = pilus.minimize(fitness, BOX, vectorized=vectorized, max_evaluations=60, seed=1)
    assert result.fitness == pytest.approx(1, abs=1e-5) and result.best[0] >= 1
    assert result.extras["mass"] == result.best.sum()
    table = result.trials
    assert table.evaluation.tolist() == list(range(1, 61))
    assert table.constraint_1.tolist() == (1 - table["x[0]"]).tolist()
    assert table.violation.tolist() == table.constraint_1.clip(lower=0).tolist()
    result.save(tmp_path, report=False)
    rows = list(csv.DictReader((tmp_path / "trials.csv").read_text().splitlines()))
    assert [float(row["value"]) for row in rows] == table.value.tolist()
    assert vectorized or rows[0]["note"] == "'=1+1"


def test_a_simulator_may_reuse_its_output_array():
    output = np.zeros(1)

    def fitness(x):
        output[0] = 1 - x[0]
        return pilus.Outcome(x @ x, output)

    table = pilus.minimize(fitness, BOX, algorithm=pilus.GA(), max_evaluations=300, seed=1).trials
    assert table.constraint_1.tolist() == (1 - table["x[0]"]).tolist()


def test_a_noisy_search_is_not_confined_to_the_surroundings_of_its_guess():
    result = pilus.minimize(
        lambda x, rng: sphere(x - 29) + rng.normal(), x0=[1, 1], noisy=True, max_evaluations=2000,
        seed=1,
    )  # fmt: skip
    assert result.best == pytest.approx([30, 30], abs=0.5)


def test_trials_survive_workers_and_a_resume(tmp_path):
    options = {"batch": 4, "seed": 1}
    whole = pilus.minimize(simulate, BOX, max_evaluations=30, **options)
    pilus.minimize(simulate, BOX, max_evaluations=13, checkpoint=tmp_path, **options)
    resumed = pilus.minimize(
        simulate, BOX, max_evaluations=30, checkpoint=tmp_path, workers=2, **options
    )
    assert resumed.trials.equals(whole.trials)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_cheap_constraint_spares_the_call(vectorized):
    called = []

    def cost(x):
        called.extend(np.atleast_2d(x))
        return -np.sqrt(1 - x.sum(axis=-1)) - x[..., 0]

    cheap = pilus.Cheap(lambda x: x.sum(axis=-1) - 1)
    result = pilus.minimize(
        cost, pilus.Real(0, 1, 4), constraints=[cheap], vectorized=vectorized, batch=3,
        max_evaluations=150, seed=1,
    )  # fmt: skip
    assert max(x.sum() for x in called) <= 1
    assert (len(called) + result.counts["calls spared"], result.failures) == (150, 0)
    assert result.fitness == pytest.approx(-1.25, abs=0.01)


@pytest.mark.parametrize("undefined", [lambda: math.nan, lambda: None, lambda: 1 / 0])
def test_a_failed_call_keeps_its_violation(undefined):
    result = pilus.minimize(
        lambda x: -x[0] if x.sum() <= 1 else undefined(), pilus.Real(0, 1, 10),
        constraints=[lambda x: x.sum() - 1], on_error="worst", max_evaluations=250, seed=1,
    )  # fmt: skip
    assert result.feasible and result.fitness < -0.9
    assert result.trials.error.notna().sum() == result.failures > 0


def test_a_fitness_that_never_succeeds_is_shown_and_stops_the_run(caplog):
    with caplog.at_level(logging.WARNING), pytest.raises(pilus.FitnessError) as caught:
        pilus.minimize(lambda x: {}["typo"], BOX, on_error="worst", max_evaluations=5000)
    assert "all 100 evaluations" in str(caught.value) and "KeyError: 'typo'" in str(caught.value)
    assert caplog.text.count("KeyError") == 1


@pytest.mark.parametrize(
    "later", [pilus.Outcome(1.0, [0, 0]), pilus.Outcome(1.0), pilus.Outcome((1.0, 2.0), [0]), None]
)
def test_an_outcome_whose_shape_changes_is_named_and_the_run_is_kept(later):
    calls = iter(range(100))
    with pytest.raises(pilus.InputError, match=r"same number|not None") as caught:
        pilus.minimize(lambda x: simulate(x) if next(calls) < 9 else later, BOX)
    assert len(caught.value.result.trials) == 9


def test_trials_are_bounded_and_keep_the_best(monkeypatch):
    monkeypatch.setattr(trials, "MOST_ROWS", 200)
    result = pilus.minimize(sphere, BOX, algorithm=pilus.CMAES(), max_evaluations=900, seed=1)
    assert result.trials.evaluation.tolist()[:200] == list(range(1, 201))
    assert (len(result.trials), result.trials.value.min()) == (250, result.fitness)


def test_the_distinct_optima_are_found():
    def himmelblau(x):
        return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2

    found = pilus.minimize(himmelblau, [(-5, 5)] * 2, max_evaluations=12_000, seed=1).optima(4)
    assert sorted(found["x[0]"]) == pytest.approx([-3.779, -2.805, 3, 3.584], abs=0.05)


@pytest.mark.parametrize("space", [None, pilus.Real(0, np.inf, 3), pilus.Real(0, 1e9, 3)])
def test_the_first_steps_follow_the_guess(space):
    x0 = np.array([0.5, 3e-5, 4e4])
    result = pilus.minimize(
        lambda x, goal: ((x / goal - 1) ** 2).sum(), space, x0=x0, args=(x0 * [3, 0.5, 40],),
        target=1e-12, max_evaluations=200, seed=1,
    )  # fmt: skip
    first = result.trials.iloc[:5, 1:4].to_numpy() / x0
    assert first[0].tolist() == [1, 1, 1] and np.abs(first - 1).max() < 1
    assert result.stop_reason == "target"


@pytest.mark.parametrize("algorithm", [None, pilus.CMAES(), pilus.DE()])
def test_open_bounds_reach_far_past_the_first_steps(algorithm):
    result = pilus.minimize(
        lambda x: abs(x[0] - 300) + abs(x[1] + 2), [(0, None), (None, None)], x0=[1, 0], sigma=0.5,
        algorithm=algorithm, target=1e-3, max_evaluations=20_000, seed=1,
    )  # fmt: skip
    assert result.stop_reason == "target"


def test_a_dict_is_a_guess_too():
    result = pilus.minimize(
        lambda p: (p["a"] - 2) ** 2 + sphere(p["b"]), x0={"a": 1, "b": [3, 4]},
        sigma={"a": 1, "b": [1, 2]}, max_evaluations=40, seed=1,
    )  # fmt: skip
    assert result.best["a"] == pytest.approx(2, abs=1e-3)
    assert list(result.trials)[1:4] == ["a", "b[0]", "b[1]"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": BOX, "x0": [9, 0, 0]}, "x0 does not fit"),
        ({"x0": [1, math.nan]}, "x0 does not fit"),
        ({"x0": "abc"}, "list of numbers"),
        ({"x0": [1, 2], "sigma": [1, 0]}, "sigma"),
        ({"x0": [1, 2], "direction": ["min", "min"]}, "finite"),
        ({"space": BOX, "batch": 0}, "batch"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(pilus.InputError, match=message):
        pilus.minimize(sphere, **options)


@pytest.mark.parametrize("space", [BOX, pilus.Bits(30), pilus.Permutation(9), pilus.Subset(20, 3)])
def test_a_batch_fills_the_workers(space):
    optimizer = pilus.Optimizer(space, batch=16, max_evaluations=48, seed=1)
    for _ in range(2):
        asked = optimizer.ask()
        assert 12 <= len(asked) <= 16  # a repeat is not asked for
        optimizer.tell([sphere(x) for x in asked])


@pytest.mark.parametrize("algorithm", [None, pilus.GA(size=6), pilus.PETRI(size=4)])
def test_asynchronous_workers_meet_the_budget_and_keep_every_call(algorithm):
    seen = []
    with ThreadPoolExecutor(8) as pool:
        result = pilus.minimize(
            lambda x: seen.append(value := sphere(x)) or value, BOX, executor=pool,
            asynchronous=True, algorithm=algorithm, max_evaluations=120, seed=1,
        )  # fmt: skip
    assert sorted(result.trials.value) == sorted(seen) and len(seen) == 120
    assert result.fitness == min(seen) < (1e-6 if algorithm is None else 5)
    assert result.stop_reason == "max_evaluations"


def test_a_lab_tells_rounded_genomes_in_any_order_over_many_sittings(tmp_path):
    def lab():
        return pilus.Optimizer(BOX, max_evaluations=42, seed=1, checkpoint=tmp_path)

    lab().tell([[0, 0, 0], [2, 2, 3]], [3.0, 6.0])
    for _ in range(8):
        asked = np.vstack([lab().ask(2), lab().ask(3)])
        assert len(np.unique(asked, axis=0)) == len(lab().pending) == 5
        for x in asked[::-1].round(3):
            lab().tell([x], [sphere(x)])
    result = lab().result()
    assert (lab().done, result.evaluations, len(lab().pending)) == (True, 42, 0)
    assert result.fitness < 1e-4


def test_earlier_data_guides_the_first_genome_asked_for():
    optimizer, earlier = (
        pilus.Optimizer(BOX, seed=1),
        np.random.default_rng(1).uniform(-5, 5, (30, 3)),
    )
    optimizer.tell(earlier, [sphere(x) for x in earlier])
    assert min(map(sphere, optimizer.ask(2))) < 0.01


def test_a_told_genome_outside_the_space_changes_nothing():
    optimizer = pilus.Optimizer(BOX, constrained=True, seed=1)
    optimizer.tell([[1, 1, 1]], [2.0], [[-1.0]])
    with pytest.raises(pilus.InputError, match=r"nothing was told.*not in the space"):
        optimizer.tell([[0, 0, 0], [7, 0, 0]], [1.0, 1.0], [[0.0], [0.0]])
    assert (optimizer.result().evaluations, optimizer.result().fitness) == (1, 2.0)


def test_a_small_space_is_handed_out_once_and_whole():
    optimizer, seen = pilus.Optimizer(pilus.Integer(0, 4, 2), seed=1), []
    while len(asked := optimizer.ask(4)):
        seen += map(tuple, asked)
        optimizer.tell(asked, [sphere(x) for x in asked])
    assert len(seen) == len(set(seen)) == 25 and optimizer.done


def test_a_compiled_fitness_keeps_few_trials_of_a_long_genome():
    problem, algorithm = pilus.problems.rastrigin(2000), pilus.GA(size=200)
    result = pilus.optimize(problem, algorithm=algorithm, max_evaluations=1000, seed=1)
    first = 2**18 // 2004
    assert list(result.trials["evaluation"][:first]) == list(range(1, first + 1))
    assert len(result.trials) < 2 * first and result.trials["value"].min() == result.fitness


def test_a_gene_that_is_guessed_near_zero_steps_as_far_as_its_like():
    def steps(space, guess):
        return with_guess(space, space.encode([guess])[0][0]).guess.sigma

    assert steps(pilus.Real(-5, 5, 3), [2, 1e-4, -2]) == pytest.approx([0.5, 0.5, 0.5])
    for wide in pilus.Real(-1e6, 1e6, 3), pilus.Real(0, 5, 3):  # the guess alone tells the scale
        assert steps(wide, [2, 1e-4, 2]) == pytest.approx([0.5, 2.5e-5, 0.5])
