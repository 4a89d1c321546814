"""`minimize_many` and `maximize_many`."""

import json
import os
import time

import numpy as np
import pandas as pd
import pytest

import pilus
from pilus.api.many import solve
from pilus.cli.main import main
from pilus.engine.storage.describe import Tag
from pilus.errors import CheckpointError, FitnessError, InputError

SPACE = pilus.Real(-5, 5, 4)
CENTRES = [1 + 0.05 * np.random.default_rng(seed).normal(size=4) for seed in range(8)]


def valley(x, centre):
    z = np.cumsum(x - centre) * [1, 3, 10, 30]
    return np.log1p(z * z).sum()


def fit(**more):
    keywords = {"args": CENTRES, "target": 1e-6, "max_evaluations": 3000, "seed": 1} | more
    return pilus.minimize_many(valley, SPACE, **keywords)


def test_each_problem_gets_its_own_optimum_and_gifts_save_evaluations():
    together, alone = fit(), fit(transfer=False)
    for results in together, alone:
        assert np.allclose([result.best for result in results], CENTRES, atol=2e-3)
        assert all(r.fitness == valley(r.best, c) for r, c in zip(results, CENTRES, strict=True))
    assert together.evaluations == together.table["evaluations"].sum() < 0.6 * alone.evaluations
    assert together.table["donor"].notna().sum() == 7 and alone.table["donor"].isna().all()
    assert np.array_equal(together.table[[f"x[{k}]" for k in range(4)]], together.best)


def test_the_count_is_of_real_calls_and_the_budget_holds_for_each():
    calls = [0] * 8

    def counted(x, k):
        calls[k] += 1
        return valley(x, CENTRES[k])

    results = pilus.minimize_many(counted, SPACE, args=range(8), max_evaluations=37, seed=1)
    assert calls == [result.evaluations for result in results] == [37] * 8


def test_names_targets_coordinates_constraints_and_maximising():
    def profit(x, cap):
        return pilus.Outcome(-((x - 3) ** 2).sum(), constraints=[x[0] - cap], cap=cap)

    caps = {f"day {k}": k / 4 for k in range(6)}
    targets = {name: -((3 - cap) ** 2) - 1e-4 for name, cap in caps.items()}
    results = pilus.maximize_many(
        profit, SPACE, args=caps, coordinates=caps, target=targets, max_evaluations=5000, seed=1
    )
    assert list(results.table.index) == list(caps) and results.feasible
    assert set(results.table["stop_reason"]) == {"target"}
    assert results["day 4"].best[0] == pytest.approx(1, abs=1e-3)
    assert results[-1].extras == {"cap": 1.25}


@pytest.mark.parametrize(
    ("space", "fitness"),
    [
        (pilus.Bits(20), lambda x, k: (x != (np.arange(20) > k)).sum()),
        (pilus.Integer(0, 9, 5), lambda x, k: abs(x - k).sum()),
        (pilus.Permutation(6), lambda x, k: abs(x - np.roll(np.arange(6), k)).sum()),
        (
            {"n": pilus.Integer(0, 9), "kind": pilus.Choice(["a", "b"]), "x": pilus.Real(0, 1)},
            lambda g, k: abs(g["n"] - k) + (g["kind"] == "a") + (g["x"] > 0.5),
        ),
    ],
)
def test_other_spaces(space, fitness, tmp_path):
    results = pilus.minimize_many(
        fitness, space, args=range(5), target=0, max_evaluations=5000, seed=1, checkpoint=tmp_path
    )
    assert [fitness(result.best, k) for k, result in enumerate(results)] == [0] * 5


def test_a_named_algorithm_noise_and_fronts():
    assert fit(algorithm=pilus.CMAES()).table["fitness"].max() <= 1e-6
    noisy = pilus.minimize_many(
        lambda x, rng, c: ((x - c) ** 2).sum() + 0.01 * rng.normal(),
        SPACE, args=CENTRES[:3], noisy=True, max_evaluations=1000, seed=1,
    )  # fmt: skip
    assert np.allclose(noisy.best, CENTRES[:3], atol=0.3) and noisy[2].standard_error > 0
    fronts = pilus.minimize_many(
        lambda x, c: (x[0] ** 2, (x[0] - c) ** 2), pilus.Real(-5, 5, 1), args=[1, 2],
        direction=["minimize"] * 2, max_evaluations=1000, seed=1,
    )  # fmt: skip
    assert [result.front[:, 0].max() for result in fronts] == pytest.approx([1, 4], rel=0.1)


def test_a_problem_in_a_poor_optimum_is_rescued_by_a_later_one():
    def needle(x, width):
        return min(1 + ((x + 3) ** 2).sum(), (((x - 3) / width) ** 2).sum())

    keywords = {"args": [0.01, 5, 5], "target": 1e-6, "max_evaluations": 3000, "seed": 1}
    assert pilus.minimize_many(needle, SPACE, **keywords)[0].fitness <= 1e-6
    assert pilus.minimize_many(needle, SPACE, transfer=False, **keywords)[0].fitness >= 1


def test_a_failing_or_hanging_problem_does_not_end_the_others():
    def broken(x):
        raise ValueError("no data")

    fitnesses = {"a": broken, "b": lambda x: valley(x, 1), "c": lambda x: time.sleep(60)}
    with pytest.warns(RuntimeWarning, match="2 of 3 problems failed; the first is 'a'"):
        results = pilus.minimize_many(fitnesses, SPACE, target=1e-3, timeout=0.5, seed=1)
    assert list(results.table["stop_reason"]) == ["error", "target", "error"]
    assert "no data" in results.errors[0] and results["a"].best is None
    with pytest.raises(FitnessError, match="no data"):
        pilus.minimize_many([broken] * 2, SPACE)


def test_workers_and_a_resume_give_the_same_answer(tmp_path):
    whole = fit()
    pd.testing.assert_frame_equal(fit(workers=2).table, whole.table)
    part = fit(checkpoint=tmp_path, callback=lambda status: status.generation == 2)
    assert part.stop_reason == "callback" and 0 < part.evaluations < whole.evaluations
    for _ in range(2):
        pd.testing.assert_frame_equal(fit(checkpoint=tmp_path).table, whole.table)
    with pytest.raises(CheckpointError, match="problem 1"):
        fit(checkpoint=tmp_path, args=[CENTRES[0]] * 8)


def test_a_larger_budget_goes_on(tmp_path):
    assert fit(checkpoint=tmp_path, max_evaluations=20).table["fitness"].min() > 1e-6
    assert fit(checkpoint=tmp_path).table["fitness"].max() <= 1e-6


def test_pandas_groups_are_problems_and_a_series_is_read_by_name():
    table = pd.DataFrame({"plot": list("aabbcc"), "y": [0, 2, 1, 5, -3, 3]})
    groups = table.groupby("plot")
    least = (groups["y"].var(ddof=0) + 1e-9)[::-1]
    results = pilus.minimize_many(
        lambda x, rows: ((rows["y"].to_numpy() - x[0]) ** 2).mean(), pilus.Real(-9, 9, 1),
        args=groups, target=least, coordinates=least, max_evaluations=200, seed=1,
    )  # fmt: skip
    assert results.table["x[0]"].to_dict() == pytest.approx({"a": 1, "b": 3, "c": 0}, abs=1e-4)


@pytest.mark.parametrize("constrained", [True, False])
def test_bits_resume_alike_from_any_meeting(tmp_path, constrained):
    rng = np.random.default_rng(2)
    weights, days = rng.integers(10, 99, 14), rng.random(14) * rng.lognormal(0, 0.2, (5, 14))

    def packed(x, values):
        over = weights @ x - 300
        if constrained:
            return pilus.Outcome(values @ x, constraints=[over])
        return values @ x if over <= 0 else -over

    def run(**more):
        keywords = {"args": days, "max_evaluations": 1600, "seed": 1}
        return pilus.maximize_many(packed, pilus.Bits(14), **keywords, **more)

    once = {"checkpoint": tmp_path, "callback": lambda status: status.evaluations > 0}
    while (part := run(**once)).stop_reason == "callback":
        assert part.generations < 50
    pd.testing.assert_frame_equal(part.table, run().table)


def test_each_problem_starts_from_its_own_guess():
    def well(centre):  # flat, but for a narrow well near the guess
        return lambda x: min(((x - centre) ** 2).sum(), 1.0)

    centres = [100.0, -300.0, 5000.0]
    space = pilus.Real(-np.inf, np.inf, 2)
    problems = [pilus.Problem(well(c), space, x0=[c + 0.3] * 2, sigma=0.1) for c in centres]
    for transfer in True, False:
        results = pilus.minimize_many(
            problems, transfer=transfer, target=1e-8, max_evaluations=300, seed=1
        )
        assert np.allclose(results.best, np.transpose([centres] * 2), atol=1e-3)


def test_a_problem_that_kills_its_worker_does_not_end_the_others():
    fitnesses = [lambda x: valley(x, 1), lambda x: os._exit(1), lambda x: valley(x, 1.1)]
    with pytest.warns(RuntimeWarning, match="1 of 3 problems failed.*worker died"):
        results = pilus.minimize_many(fitnesses, SPACE, target=1e-3, workers=2, seed=1)
    assert list(results.table["stop_reason"]) == ["target", "error", "target"]


@pytest.mark.parametrize("generation", [4, 99])
def test_another_revision_keeps_every_problems_work(tmp_path, monkeypatch, generation):
    part = fit(checkpoint=tmp_path, callback=lambda status: status.generation == generation)
    monkeypatch.setattr(solve, "METHOD", Tag("many", 99))
    with pytest.warns(RuntimeWarning, match="another revision"):
        whole = fit(checkpoint=tmp_path)
    assert set(whole.table["stop_reason"]) == {"target"}
    done = part.table["stop_reason"] == "target"
    assert done.sum() >= 2
    pd.testing.assert_frame_equal(whole.table[done], part.table[done], check_dtype=False)
    assert all(len(result.trials) == result.evaluations for result in whole)


def test_a_donors_curvature_saves_evaluations_beyond_its_answer():
    from_answer = [
        pilus.minimize(valley, SPACE, args=[c], x0=CENTRES[0], target=1e-6, seed=1).evaluations
        for c in CENTRES[1:]
    ]
    assert 1.4 * fit().table["evaluations"][1:].sum() < sum(from_answer)


def test_a_search_that_is_cut_off_by_its_horizon_is_carried_on():
    def bumpy(x, centre):  # runs end early and restart, until the 400 evaluations are used
        return ((x - centre) ** 2 - np.cos(6 * (x - centre))).sum()

    results = pilus.minimize_many(bumpy, SPACE, args=CENTRES[:4], max_evaluations=700, seed=1)
    for result in results:  # no run is spent on the few evaluations that gifts took
        ends = result.history.groupby("search")["evaluations"].max()
        assert ends.between(400, 420).sum() <= 1 <= ends.between(390, 420).sum()


def test_cma_es_passes_on_its_covariance():
    counts = fit(algorithm=pilus.CMAES()).table["evaluations"]
    assert counts[1:].median() < 0.6 * counts[0]


def test_a_donors_effects_solve_a_drifting_knapsack_without_measuring_every_item():
    rng = np.random.default_rng(1)
    weights = rng.integers(10, 100, 16)
    days = rng.uniform(10, 100, 16) * rng.lognormal(0, 0.05, (8, 16))
    every = np.arange(2**16)[:, None] >> np.arange(16) & 1
    best = (every[every @ weights <= 400] @ days.T).max(axis=0)
    results = pilus.maximize_many(
        lambda x, values: pilus.Outcome(values @ x, constraints=[weights @ x - 400]),
        pilus.Bits(16), args=days, target=best - 1e-9, max_evaluations=100, seed=1,
    )  # fmt: skip
    assert results.fitness == pytest.approx(best) and results.table["evaluations"][1:].mean() < 10
    assert results.table["donor"][1:].notna().all()  # also where a gift was the answer


def test_linked_genes_travel_together():
    loci = np.random.default_rng(1).permutation(24).reshape(6, 4)

    def traps(x, turned):
        wanted = np.arange(6)[:, None] != turned
        return np.array([3, 2, 1, 0, 4])[(x[loci] == wanted).sum(axis=1)].sum()

    results = pilus.maximize_many(traps, pilus.Bits(24), args=range(6), target=24, seed=1)
    assert results.fitness == [24] * 6 and results.table["evaluations"][2:].median() < 100


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"args": []}, "empty"),
        ({"args": None}, "a list of args"),
        ({"target": [1, 2]}, "2 entries for 8"),
        ({"coordinates": [np.nan] * 8}, "finite"),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(InputError, match=message):
        fit(**keywords)


def test_the_command_takes_a_dict_of_problems(tmp_path):
    (tmp_path / "fits.py").write_text(
        "import pilus\n"
        "fits = {f'<p{k}>': pilus.Problem(lambda x, k=k: ((x - k / 9) ** 2).sum(),"
        " pilus.Real(-5, 5, 2)) for k in range(4)}\n"
    )
    out = tmp_path / "run"
    words = ["optimize", f"{tmp_path}/fits.py:fits", "--target=1e-8", "--seed=1", f"--out={out}"]
    assert main(words) == 0
    table = pd.read_csv(out / "problems.csv")
    assert np.allclose(table["x[1]"], np.arange(4) / 9, atol=1e-3)
    assert json.loads((out / "result.json").read_text())["flow"]
    (out / "report.html").unlink()
    assert main(["report", str(out)]) == 0
    page = (out / "report.html").read_text()
    assert "Who gave to whom" in page and "&lt;p3&gt;" in page
