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
