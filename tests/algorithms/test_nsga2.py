import csv
import json

import numpy as np
import pytest

import pilus
from pilus import problems
from pilus.cli.main import main

LINE = pilus.Real(-5, 5)


def two(x):
    return x[0] ** 2, (x[0] - 2) ** 2


def test_a_fitness_that_returns_a_tuple_gives_a_front():
    result = pilus.minimize(two, LINE, algorithm=pilus.NSGA2(), max_evaluations=2000, seed=1)
    assert [list(two(x)) for x in result.best] == result.front.tolist()
    assert [np.min(result.best), np.max(result.best)] == pytest.approx([0, 2], abs=0.02)
    assert result.reference == pytest.approx([4.4, 4.4], abs=0.1)
    assert "reference point" in repr(result)


def test_each_objective_has_its_own_direction():
    result = pilus.minimize(
        lambda x: (x[0] ** 2, -((x[0] - 2) ** 2)), LINE, direction=["minimize", "maximize"],
        reference=[4, -4], max_evaluations=3000, seed=1,
    )  # fmt: skip
    assert result.hypervolume == pytest.approx(16 - 8 / 3, abs=0.03)


@pytest.mark.parametrize(
    ("name", "volume"), [("zdt1", 0.87), ("zdt2", 0.537), ("zdt3", 1.328), ("dtlz2", 0.75)]
)
def test_the_usual_fronts_are_reached(name, volume):
    result = pilus.optimize(problems.by_name(name), max_evaluations=25_000, seed=1)
    assert result.hypervolume > volume


@pytest.mark.parametrize("name", ["zdt1", "zdt2", "zdt3", "dtlz2"])
def test_the_problems_are_pymoos(name):
    theirs = pytest.importorskip("pymoo.problems").get_problem(name)
    genomes = np.random.default_rng(1).random((20, theirs.n_var))
    assert problems.by_name(name, size=theirs.n_var)(genomes) == pytest.approx(
        theirs.evaluate(genomes)
    )


def test_a_discrete_front_is_whole_and_has_no_repeats():
    def ones_and_zeros(x):
        return x.cumprod().sum(), (1 - x[::-1]).cumprod().sum()

    result = pilus.maximize(ones_and_zeros, pilus.Bits(10), algorithm=pilus.NSGA2(size=20), seed=1)
    assert result.front.tolist() == [[10 - k, k] for k in range(11)]


def test_constraints_and_failures_stay_off_the_front():
    result = pilus.minimize(
        lambda x: (np.nan, 0) if x[0] > 1.5 else two(x), LINE, algorithm=pilus.NSGA2(),
        constraints=[lambda x: 1 - x[0]], max_evaluations=2000, seed=1,
    )  # fmt: skip
    assert 1 <= np.min(result.best) < 1.01 and 1.49 < np.max(result.best) <= 1.5


def test_an_infeasible_front_has_no_volume():
    options = {"constraints": [lambda x: 1.0], "max_evaluations": 200}
    result = pilus.minimize(two, LINE, algorithm=pilus.NSGA2(), **options)
    assert (result.feasible, result.hypervolume) == (False, 0)


@pytest.mark.parametrize("budget", [5, 50, 2000])
def test_a_noisy_front_is_scored_afresh(budget):
    result = pilus.minimize(
        lambda x, rng: two(x) + rng.normal(size=2), LINE, algorithm=pilus.NSGA2(),
        noisy=True, max_evaluations=budget, seed=1,
    )  # fmt: skip
    assert result.evaluations <= budget
    assert abs(np.mean(result.front - [two(x) for x in result.best])) < 0.6


def test_ask_and_tell_gives_the_front():
    optimizer = pilus.Optimizer(LINE, direction=["min", "min"], max_evaluations=300, seed=1)
    while not optimizer.done:
        optimizer.tell([two(x) for x in optimizer.ask()])
    whole = pilus.minimize(two, LINE, direction=["min", "min"], max_evaluations=300, seed=1)
    assert optimizer.result().hypervolume == whole.hypervolume


def test_a_failure_keeps_the_front_so_far():
    calls = iter(range(150))
    with pytest.raises(pilus.FitnessError) as caught:
        pilus.minimize(lambda x: (x[0], -x[0] + 0 * next(calls)), LINE, algorithm=pilus.NSGA2())
    assert caught.value.result.hypervolume > 0


def test_bad_references_and_targets():
    for options in {"reference": [1]}, {"reference": [1, 2, 3]}, {"target": 0}:
        with pytest.raises(pilus.InputError, match="objective"):
            pilus.minimize(two, LINE, direction=["min", "min"], **options)
    with pytest.warns(RuntimeWarning, match="3 numbers for 2 objectives"):
        pilus.minimize(two, LINE, algorithm=pilus.NSGA2(), reference=[1, 2, 3], max_evaluations=9)


@pytest.mark.parametrize("objectives", [2, 3, 5])
def test_the_files_and_the_report_hold_the_front(objectives, tmp_path):
    problem = problems.dtlz2(objectives=objectives)
    result = pilus.optimize(problem, max_evaluations=300, seed=1)
    result.save(tmp_path, report=False)
    record = json.loads((tmp_path / "result.json").read_text())
    assert (record["hypervolume"], record["reference"]) == (result.hypervolume, [1.1] * objectives)
    *values, genome = list(csv.reader((tmp_path / "front.csv").read_text().splitlines()))[1]
    assert problem(json.loads(genome)).tolist() == list(map(float, values))
    assert main(["report", str(tmp_path)]) == 0
    assert f"hypervolume is {result.hypervolume:.6g}" in (tmp_path / "report.html").read_text()
