import numpy as np

import pilus


def test_noise_in_a_small_table_is_not_fitted():
    errors = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(1150, 8))
        truth = x[:, :3] @ [1, 2, -1.5]
        noisy = truth[:150] + 2 * rng.normal(size=150)
        model = pilus.gp.SymbolicRegressor(random_state=seed).fit(x[:150], noisy)
        errors.append(np.mean((model.predict(x[150:]) - truth[150:]) ** 2))
    # Least squares on all eight columns expects 4 * 9 / 140.
    assert np.median(errors) < 4 * 9 / 140


def test_a_table_of_many_linear_effects_gets_them_all_unless_the_size_is_limited():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(600, 90))
    y = x @ rng.uniform(1, 2, 90) + 0.1 * rng.normal(size=600)
    settings = {"random_state": 1, "max_generations": 5}
    assert pilus.gp.SymbolicRegressor(**settings).fit(x, y).score(x, y) > 0.999
    assert pilus.gp.SymbolicRegressor(max_size=70, **settings).fit(x, y).size_ <= 70


def test_a_formula_is_defined_well_beyond_its_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(3, 100, (200, 2))
    y = np.log(x[:, 0] - 2.5) + np.sqrt(115 - x[:, 1]) + rng.normal(0, 0.5, 200)
    for seed in range(2):
        model = pilus.gp.fit(x, y, seed=seed, max_generations=20).model
        assert np.isfinite(model.predict([[1, 50], [50, 140], [140, 1]])).all()


def test_the_dishes_terms_are_pooled_where_one_formula_is_full_unless_the_size_is_limited():
    x = np.random.default_rng(2).normal(size=(3000, 20))
    y = (np.sin(2 * x) + np.tanh(3 * x)).sum(axis=1)
    settings = {"seed": 1, "max_generations": 40, "holdout": 0.5, "functions": "+ sin tanh"}
    pooled, limited = (pilus.gp.fit(x, y, max_size=size, **settings) for size in (None, 70))
    assert limited.model.size <= 70 < pooled.model.size <= 100
    assert pooled.scores["held_out"]["rmse"] < limited.scores["held_out"]["rmse"]
    assert pilus.gp.fit(x, y, workers=3, **settings).model.formula == pooled.model.formula
