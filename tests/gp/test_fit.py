"""The default method, the estimators, and choosing rows and columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from pilus import FitnessError, InputError, gp
from pilus.gp.data.dataset import load
from pilus.gp.data.observations import make_observations
from pilus.gp.formula import algebra
from pilus.gp.interpreter.trees import subtree_start
from pilus.gp.options import FitOptions
from pilus.gp.sums.bounds import HIGH, LOW, bound

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 5, (200, 3)) * [1, 1000, 0.01]
QUICK = {"seed": 1, "max_generations": 40}


def test_an_exact_law_is_recovered_in_the_users_units():
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
        y=3.5 * X[:, 0] * X[:, 1] - 2 * X[:, 2] * 1e5
    )
    assert gp.fit(frame, "y", **QUICK).model.formula == "3.5*a*b - 200000*c"


def test_constants_within_a_function_are_tuned_from_a_starting_formula():
    y = 2 * np.sin(1.37 * X[:, 0] + 0.4)
    result = gp.fit(X, y, start="sin(1.2*x0 + 0.7)", seed=1, max_generations=0)
    assert result.model.formula == "2*sin(1.37*x0 + 0.4)"
    plain = gp.fit(X, X[:, 0] ** 3, start="x0^3", method="tree", seed=1, max_generations=0)
    assert plain.scores["training"]["r2"] == pytest.approx(1)


def test_the_kernels_error_and_intervals_match_numpy():
    y = np.sqrt(X[:, 0] * X[:, 1]) * np.tanh(50 * X[:, 2]) + RNG.normal(0, 3, 200)
    task = make_observations(X, y, RNG.uniform(0.5, 2, 200), None, False)
    result = gp.fit(X, y, weights=task.weights, **QUICK)
    fitness, genes = result.search.fitness, result.state.dishes[0].members.genes
    fitness.rows = fitness.rows._replace(per_node=0.0, per_reach=0.0)
    trees, _, scores = fitness.pruned(genes, np.arange(30))
    curves = [pair for pair in zip(trees, scores, strict=True) if fitness.scales.terms(pair[0])]
    assert len(curves) > 25
    for tree, score in curves:
        terms = [algebra.written(term, task.names)(X) for term in fitness.scales.terms(tree)]
        design = np.column_stack([np.ones(200), *terms])
        root = np.sqrt(task.weights / task.weights.sum())
        design = design / np.abs(design).max(axis=0) * root[:, None]
        least = np.linalg.norm(design @ np.linalg.lstsq(design, y * root)[0] - y * root)
        assert score == pytest.approx(least, rel=0.01)
        start = subtree_start(tree, len(tree))
        assert bound(tree, start, len(tree), fitness.scales.box, known := np.empty((len(tree), 6)))
        assert known[-1, LOW] - 1e-6 <= terms[-1].min() <= terms[-1].max() <= known[-1, HIGH] + 1e-6


def test_noise_gives_a_small_model_and_a_clipped_fit_stays_in_range():
    assert gp.fit(X, RNG.normal(size=200), **QUICK).model.size < 30
    wide = np.random.default_rng(1).normal(size=(60, 2001))
    assert gp.fit(wide[:, 1:], wide[:, 0], **QUICK).model.size < 15
    x = RNG.normal(size=(400, 5))
    y = np.abs(x[:, 0] * x[:, 1]) + np.sign(x[:, 2]) * x[:, 3] + np.abs(x[:, 4] - x[:, 0])
    result = gp.fit(x, y, method=gp.Sums(clip=True, max_size=70), **QUICK)
    assert np.abs(result.predict(100 * x)).max() < 2 * np.ptp(y)
    sizes = [model.size for model, _ in result.candidates]
    assert sizes == sorted(sizes) and len(sizes) > 5 and sizes[-1] <= 70


@pytest.mark.parametrize("x", [np.ones((9, 2)), X[:1], X * 1e100, X * 1e-100, X + 1e9])
def test_awkward_inputs_fit_as_well_as_a_line(x):
    y = (x[:, 0] - x[:, 0].mean()) / (x[:, 0].std() or 1) + 7
    np.testing.assert_allclose(gp.fit(x, y, seed=1, max_generations=3).predict(x), y, 1e-5)


def test_a_custom_loss_is_what_the_model_minimises():
    def ninetieth(y, predicted, weights):
        return np.average(np.maximum(0.9 * (y - predicted), 0.1 * (predicted - y)), weights=weights)

    y = 3 * X[:, 0] + RNG.normal(size=200)
    result = gp.fit(X, y, loss=ninetieth, seed=1, max_generations=3)
    assert (result.predict(X) > y).mean() == pytest.approx(0.9, abs=0.04)
    with pytest.raises(FitnessError, match=r"loss\(y, predicted, weights\)"):
        gp.fit(X, y, loss=lambda y: 0, **QUICK)


def test_a_large_table_is_searched_on_a_sample_that_keeps_a_rare_class():
    x = RNG.normal(size=(5000, 2))
    result = gp.fit(x, x[:, 0] > 3, method=gp.Sums(search_rows=128), seed=1, max_generations=2)
    assert len(result.search.fitness.sample.y) < 160
    assert result.scores["training"]["balanced_accuracy"] > 0.99


def test_a_classifier_keeps_to_the_size_given():
    x = np.random.default_rng(2).normal(size=(1500, 30))
    y = x.sum(axis=1) + 1.5 * (x[:, :15] * x[:, 15:]).sum(axis=1) > 0
    assert gp.fit(x, y, max_size=60, **QUICK).model.size <= 60
    x[:, 0] += np.sign(x[:, 0] - 0.2) / 10
    assert gp.fit(x, x[:, 0] > 0.2, **QUICK).model.size <= 8


def test_several_classes_get_probabilities():
    x = RNG.normal(size=(600, 2))
    y = np.array(["in", "mid", "out"])[np.digitize((x**2).sum(axis=1), [1, 3])]
    model = gp.SymbolicClassifier(max_generations=20, random_state=0).fit(x[:400], y[:400])
    assert model.score(x[400:], y[400:]) > 0.93
    logits = np.array([gp.parse(text, ["x0", "x1"])(x) for text in model.formula_]).T
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    np.testing.assert_allclose(
        model.predict_proba(x), odds / odds.sum(axis=1, keepdims=True), 0, 1e-9
    )


@pytest.mark.parametrize("kind", [gp.SymbolicRegressor, gp.SymbolicClassifier])
def test_scikit_learns_checks(kind):
    check_estimator(kind(method=gp.Sums(size=8, dishes=1), max_generations=2), on_skip=None)


def test_a_series_is_lagged_in_time_order_and_its_end_is_held_out():
    table = {"day": [f"2024-01-{d:02}" for d in (3, 1, 2, 6, 5, 4)], "y": [30, 10, 20, 60, 50, 40]}
    rows = load(FitOptions(table, "y", time="day", lags=(1, 2), holdout=0.25))[0]
    assert rows.train.names == ["y_lag1", "y_lag2"]
    assert (rows.train.x.tolist(), rows.test.y.tolist()) == ([[20, 10], [30, 20], [40, 30]], [60])
    model = gp.Model((gp.parse("y_lag1 + 10", rows.train.names),), lags=(1, 2), time="day")
    np.testing.assert_equal(model.predict(table), [30, np.nan, np.nan, 60, 50, 40])


def test_amino_acids_are_counted_as_in_the_paper():
    counts = dict(zip(gp.AMINO_ACIDS, gp.amino_acid_counts(["AabZX*"])[0], strict=True))
    assert {k: v for k, v in counts.items() if v} == {"A": 2} | dict.fromkeys("DNEQ", 0.5)


def test_the_generated_series_starts_as_langdons_file(shared_data):
    his = np.loadtxt(shared_data / "gp" / "mg_int_128.dat")
    assert np.rint(128 * gp.mackey_glass(18)).tolist() == his[:18, -1].tolist()
    assert (gp.lagged(his[:, -1], (128, 64, 32, 16, 8, 4, 2, 1), pad=True)[0] == his[:, 1:-1]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"functions": "+ erf"}, "'erf'"), ({"method": "gpengine"}, "whole numbers from 0 to 255"),
        ({"start": "x9"}, "names 'x9'"), ({"holdout": 2.0}, "between 0 and 1"),
        ({"loss": "balanced_accuracy"}, "for classes"), ({"weights": -X[:, 0]}, "negative"),
        ({"task": "classification"}, "200 classes"), ({"max_size": 10**6}, "limit"),
    ],
)  # fmt: skip
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        gp.fit(X, X[:, 0], **options)
