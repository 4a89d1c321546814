import csv
import io
import json

import numpy as np
import pytest
from scipy import stats

import pilus
from pilus.cli.main import main
from pilus.problems import michalewicz, rastrigin
from pilus.studies import Grid, compare

SMALL = {"replicates": 6, "max_evaluations": 300, "seed": 1}
GA = pilus.GA(size=10)
LINE = pilus.Real(0, 1, size=2)


def timeless(study):
    return study.runs.drop(columns="seconds").to_csv()


def at_random(fitness, space, max_evaluations, seed, batch=7):
    rng = np.random.default_rng(seed)
    while True:
        try:
            fitness(rng.uniform(space.low, space.high, (batch, space.size)))
        except Exception:
            return


def fixed(fitness, space, max_evaluations, seed, at=0.5):
    fitness([at + seed / 2**40, 0])


def test_each_row_is_a_run_that_its_seed_repeats():
    grid = Grid(GA, size=[10, 20], mutation=[pilus.Gaussian(sigma=s) for s in (0.1, 0.2)])
    runs = compare({"ga": grid}, [rastrigin(3), michalewicz(2)], **SMALL).runs
    assert len(runs) == runs.seed.nunique() == 4 * 2 * 6
    assert set(runs.evaluations) == {300}
    row = runs.iloc[-1]
    assert row.treatment == "ga size=20 mutation.sigma=0.2"
    assert (row.algorithm, row["size"], row["mutation.sigma"], row.replicate) == ("ga", 20, 0.2, 6)
    algorithm = pilus.GA(size=20, mutation=pilus.Gaussian(sigma=0.2))
    alone = pilus.maximize(michalewicz(2), algorithm=algorithm, seed=row.seed, max_evaluations=300)
    assert alone.fitness == row.fitness


def test_the_default_budget_is_equal_evaluations():
    runs = compare([Grid("ga", size=[300, 700])], rastrigin(1), replicates=2).runs
    assert set(runs.evaluations) == {20_000}


@pytest.mark.parametrize(("direction", "order"), [("minimize", 1), ("maximize", -1)])
def test_the_statistics_follow_the_direction(direction, order):
    problem = pilus.Problem(lambda x: x[0], LINE, direction)
    study = compare(Grid(fixed, at=[0.5, 0.1, 0.9]), problem, **SMALL)
    names = [f"fixed at={at}" for at in (0.1, 0.5, 0.9)][::order]
    assert study.summary.treatment.tolist() == names
    assert study.pairs.better.tolist() == [names[0], names[0], names[1]]
    assert study.pairs.a12.tolist() == [1, 1, 1]
    assert study.pairs.p_holm.tolist() == pytest.approx([3 * 2 / 924] * 3)
    assert study.pairs.difference.tolist() == pytest.approx(
        -order * np.array([0.4, 0.8, 0.4]), abs=0.01
    )
    samples = study.runs.groupby("treatment").fitness
    assert study.tests.p[0] == pytest.approx(stats.kruskal(*(x for _, x in samples)).pvalue)
    summary = study.summary.set_index("treatment").sort_index()
    assert summary["median"].tolist() == samples.median().tolist()
    assert summary.low.tolist() == samples.min().tolist()
    assert summary.high.tolist() == samples.max().tolist()


def test_shared_seeds_call_for_the_paired_tests():
    study = compare(Grid(fixed, at=[0.1, 0.2, 0.3]), pilus.Problem(sum, LINE), paired=True, **SMALL)
    assert study.runs.seed.nunique() == 6
    assert study.tests.test.tolist() == ["Friedman", "Levene", "Bartlett", "Cochran"]
    assert set(study.pairs.test) == {"Wilcoxon"}


def test_workers_and_a_cluster_change_nothing():
    distributed = pytest.importorskip("distributed")
    problem = pilus.Problem(lambda x: float(x @ x), LINE)
    algorithms = {"ga": GA, "outside": lambda fitness, _, __, seed: fitness([seed / 2**31, 0])}
    expected = timeless(compare(algorithms, problem, **SMALL))
    assert timeless(compare(algorithms, problem, workers=2, **SMALL)) == expected
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        executor = client.get_executor(pure=False)
        assert timeless(compare(algorithms, problem, executor=executor, **SMALL)) == expected


def test_an_outside_optimiser_is_held_to_the_budget():
    seen = []
    problem = pilus.Problem(lambda x: seen.append(x[0]) or x[0], LINE, "maximize")
    runs = compare(at_random, problem, replicates=2, max_evaluations=30).runs
    assert runs.fitness.tolist() == [max(seen[:30]), max(seen[30:])]
    assert len(seen) == 60 and set(runs.stop_reason) == {"max_evaluations"}


def test_an_outside_optimiser_always_minimises():
    told = []
    problem = pilus.Problem(lambda x: x[0], LINE, "maximize", constraints=[lambda x: x[0] - 0.5])

    def two(fitness, *_):
        told[:] = fitness([0.25, 0]), fitness([0.75, 0])

    assert set(compare(two, problem, **SMALL).runs.fitness) == {0.25}
    assert told == [-0.25, np.inf]


def test_an_outside_optimiser_gains_nothing_by_luck():
    problem = pilus.Problem(lambda x, rng: rng.normal(), LINE, noisy=True)
    runs = compare(at_random, problem, **SMALL).runs
    assert set(runs.evaluations) == {300}
    assert abs(runs.fitness).max() < 0.5  # the luckiest of 300 would be near -3


def test_an_infeasible_run_ranks_last():
    problem = pilus.Problem(lambda x: x[0], LINE, constraints=[lambda x: 0.5 - x[0]])
    study = compare(Grid(fixed, at=[0.1, 0.9]), problem, **SMALL)
    assert study.pairs.better[0] == "fixed at=0.9"
    assert "fixed at=0.1: 6 runs NOT FEASIBLE" in repr(study)
    assert "NOT FEASIBLE" in study.html()


def test_fronts_are_compared_by_hypervolume(tmp_path):
    problem, algorithm = pilus.problems.zdt(1, 2), pilus.NSGA2(size=10)
    compare(algorithm, problem, checkpoint=tmp_path, **SMALL)
    study = compare(algorithm, problem, checkpoint=tmp_path, **SMALL)
    alone = pilus.optimize(
        problem, algorithm=algorithm, seed=study.runs.seed[0], max_evaluations=300
    )
    assert study.runs.fitness[0] == alone.hypervolume > 0
    assert study.summary.best[0] == study.runs.fitness.max()
    assert "Higher hypervolume is better" in study.html()
    with pytest.raises(pilus.InputError, match="needs a reference point"):
        compare(algorithm, pilus.Problem(lambda x: x, LINE), **SMALL)


def test_an_outside_optimiser_on_a_dict_of_spaces(tmp_path):
    space = {"x": pilus.Real(0, 1), "kind": pilus.Choice(["a", "bb"])}
    problem = pilus.Problem(lambda genome: genome["x"] + len(genome["kind"]), space, "maximize")
    algorithms = {"once": lambda fitness, *_: fitness({"x": 0.5, "kind": "bb"})}
    for _ in range(2):
        assert set(compare(algorithms, problem, checkpoint=tmp_path, **SMALL).runs.fitness) == {2.5}


def test_a_failure_names_its_run_or_ranks_last():
    problem = pilus.Problem(lambda x: 1 / int(x[0] < 0.9), LINE, name="brittle")
    with pytest.raises(pilus.FitnessError, match=r"GA on brittle, replicate \d \(seed") as caught:
        compare(GA, problem, **SMALL)
    assert caught.value.genome[0] >= 0.9
    study = compare([GA, at_random], problem, on_error="worst", **SMALL)
    assert study.summary.failures.min() > 0 and set(study.runs.fitness) == {1}


@pytest.mark.parametrize(
    ("algorithms", "options", "message"),
    [
        ([], {}, "at least one algorithm"),
        ([GA, GA], {}, "two algorithms are called GA"),
        (Grid(GA, size=[]), {}, "size is an empty list"),
        (Grid(GA, size=[9, 9]), {}, "twice"),
        (Grid(GA, sise=[9]), {}, "sise"),
        (Grid(GA, size=range(10**9)), {}, "limit is 500"),
        ([fixed, pilus.GA(mutation=pilus.BitFlip())], {}, "GA on p: BitFlip"),
        (lambda fitness: 0, {}, "too many positional"),
        (lambda *_: 0, {}, "never called the fitness"),
        (lambda fitness, *_: fitness([2, 0]), {}, "not in the space"),
        (lambda *_: 1 / 0, {}, "optimiser raised ZeroDivisionError"),
        (fixed, {"max_generations": 5}, "needs max_evaluations"),
        (GA, {"replicates": 1}, "at least 2"),
        (GA, {"replicates": 10**7}, "limit is 1,000,000"),
        (GA, {"workers": 0}, "workers"),
        (3, {}, "expected an algorithm"),
    ],
)
def test_bad_input_is_refused_before_any_evaluation(algorithms, options, message):
    with pytest.raises(pilus.InputError, match=message):
        compare(algorithms, {"p": pilus.Problem(pytest.fail, LINE)}, **options)


def test_names_stay_text_and_the_page_is_rebuilt_from_files(tmp_path):
    names = ["=1+1", "<script>alert(1)</script>", "_$\\frac{$", 'a,"b"\nc']
    algorithms = dict(zip(names, [GA, GA, at_random, pilus.PETRI(size=5)], strict=True))
    study = compare(algorithms, {"@<i>": michalewicz(2)}, title="<b>t", **SMALL)
    study.save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and not any(tag in page for tag in ("<script", "<i>", "<b>"))
    assert all(word in page for word in ("convergence", "diversity", "gene flow", "Settings"))
    for file in "runs.csv", "summary.csv":
        rows = list(csv.DictReader(io.StringIO((tmp_path / file).read_text())))
        assert {row["treatment"] for row in rows} == {"'=1+1", *names[1:]}
        assert {row["problem"] for row in rows} == {"'@<i>"}
    (tmp_path / "report.html").unlink()
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").read_text() == page
    assert "<img" in study._repr_html_()
    curve = json.loads((tmp_path / "figures.json").read_text())["@<i>"]["treatments"]["=1+1"]
    assert curve["best"][1][-1] in study.runs.fitness[:6].tolist()
    (tmp_path / "figures.json").write_text('{"other": {}}')
    assert main(["report", str(tmp_path)]) == 2


def test_an_outside_optimiser_may_ask_for_the_guess():
    def halve(fitness, space, max_evaluations, seed, x0=None):
        fitness([x / 2 for x in x0])

    study = compare(halve, pilus.Problem(sum, x0=[3, 5]), replicates=2, max_evaluations=5)
    assert study.runs.fitness.tolist() == [4, 4]
