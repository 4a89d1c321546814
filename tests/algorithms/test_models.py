"""The models, the annealing of discrete genes, many objectives, and the spaces that they search."""

import pickle

import numpy as np
import pytest

import pilus
from pilus import problems
from pilus.numerics.spread import dominated, thinned_by_shift
from pilus.operators.surrogate import local, trust

NESTED = {
    "rate": pilus.Real(0, 1, step=0.05),
    "model": pilus.Choice(
        {
            "a": {"c": pilus.Real(1e-3, 1e3, log=True)},
            "b": {"n": pilus.Integer(1, 99, log=True)},
            "c": {},
        }
    ),
}


def test_a_models_derivatives_are_those_of_its_predictions():
    rng = np.random.default_rng(1)
    points, point, steps = rng.normal(size=(25, 3)) / 2, rng.normal(size=3) / 4, 1e-4 * np.eye(3)
    scores, limits = np.sin(points @ [1, 2, 3]), np.cos(points.T[:1])
    axes, bowl = rng.normal(size=(3, 3)), np.cov(rng.normal(size=(3, 9)))
    model = local.fit(points, axes, bowl, scores, limits, np.full(7, 0.1), 0)[0]
    mix = np.array([1.0, 0.5])
    values, gradients, hessian = local.derivatives(model, point, mix)
    assert values == pytest.approx(local.predict(model, point[None])[:, 0])
    rises = local.predict(model, point + steps) - local.predict(model, point - steps)
    assert gradients == pytest.approx(rises / 2e-4, abs=1e-5)
    ahead, behind = (
        [mix @ local.derivatives(model, point + s, mix)[1] for s in x] for x in (steps, -steps)
    )
    assert hessian == pytest.approx((np.array(ahead) - behind) / 2e-4, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_quadratic_program_is_scipys(seed):
    from scipy import optimize

    rng = np.random.default_rng(seed)
    root, slope, normals = rng.normal(size=(4, 4)), 3 * rng.normal(size=4), rng.normal(size=(9, 4))
    hessian, room = root @ root.T, rng.random(9)
    step = trust._program(hessian, 0.1, slope, normals, room)[1]
    theirs = optimize.minimize(
        lambda x: x @ (hessian @ x + 0.1 * x) / 2 + slope @ x, np.zeros(4), tol=1e-12,
        constraints=optimize.LinearConstraint(normals, ub=room),
    )  # fmt: skip
    assert step == pytest.approx(theirs.x, abs=1e-5)


def test_a_rotated_ellipsoid_takes_few_evaluations():
    axes = np.linalg.qr(np.random.default_rng(1).normal(size=(5, 5)))[0] * np.geomspace(1, 100, 5)
    result = pilus.minimize(
        lambda x: (((x - 1) @ axes) ** 2).sum(), pilus.Real(-5, 5, 5), target=1e-8, seed=1
    )
    assert result.evaluations < 80


@pytest.mark.parametrize("value", [0.0, np.inf, 1e308])
def test_a_flat_or_huge_fitness_does_not_upset_the_models(value):
    for space in pilus.Real(-1, 1, 2), pilus.Integer(-99, 99, 2):
        result = pilus.minimize(
            lambda x: value if x[0] else -1.0, space, max_evaluations=60, seed=1
        )
        assert result.evaluations == 60 and result.trials["x[0]"].notna().all()


def test_nested_choices_grids_and_log_integers_are_searched_without_repeats():
    seen = []

    def loss(x):
        name, values = x["model"]
        seen.append(str(x))
        own = {"a": lambda c: 1 + np.log(c) ** 2, "b": lambda n: np.log(n / 7) ** 2, "c": lambda: 2}
        return own[name](**values) + (x["rate"] - 0.35) ** 2

    result = pilus.minimize(loss, NESTED, max_evaluations=60, seed=1)
    assert result.best == {"rate": 0.35, "model": ("b", {"n": 7})}
    assert len(set(seen)) == 60
    assert (result.trials["model.b.n"].notna() == (result.trials.model == "b")).all()
    again = pilus.minimize(loss, NESTED, x0=result.best, max_evaluations=1)
    assert again.best == result.best


@pytest.mark.parametrize(
    ("space", "values"),
    [
        (pilus.Real(0.1, 0.75, step=0.2), [0.1, 0.3, 0.5, 0.7]),
        (pilus.Integer(-4, 9, step=4), [-4, 0, 4, 8]),
        (pilus.Integer(1, 6, log=True), [1, 2, 3, 4, 5, 6]),
        (pilus.Subset(4, 1), [0, 1, 2, 3]),
    ],
)
def test_a_space_holds_just_its_values(space, values):
    result = pilus.minimize(lambda x: x[0], pickle.loads(pickle.dumps(space)), seed=1)
    assert sorted(result.trials["x[0]"]) == values


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: pilus.Real(1, 2, step=0.1, log=True),
        lambda: pilus.Real(0, 1, step=0.25).encode([[0.3]]),
        lambda: pilus.Integer(0, 9, step=0.5),
        lambda: pilus.Integer(0, 9, log=True),
        lambda: pilus.Subset(3, 5),
        lambda: pilus.Subset(5, 2).encode([[1, 1]]),
        lambda: pilus.Choice({"a": {}, "b": 3}),
        lambda: NESTED["model"].encode([("d", {})]),
    ],
)
def test_a_bad_space_or_genome_is_refused(attempt):
    with pytest.raises(pilus.InputError):
        attempt()


@pytest.mark.parametrize("mixed", [False, True])
def test_the_best_subset_is_found(mixed):
    costs, subset = np.random.default_rng(1).random(30), pilus.Subset(30, 4)
    result = pilus.minimize(
        lambda x: costs[x["s"] if mixed else x].sum(), {"s": subset} if mixed else subset,
        target=np.sort(costs)[:4].sum() + 1e-9, max_evaluations=8000 if mixed else 300, seed=1,
    )  # fmt: skip
    assert result.stop_reason == "target"


def test_thinning_by_shift_is_its_slow_twin():
    scores = np.random.default_rng(1).random((40, 4))
    shares, left = (scores - scores.min(axis=0)) / np.ptp(scores, axis=0), list(range(40))
    while len(left) > 15:
        room = [
            min((np.maximum(shares[j] - shares[i], 0) ** 2).sum() for j in left if j != i)
            for i in left
        ]
        del left[np.argmin(room)]
    assert thinned_by_shift(scores, 15).tolist() == left
    beaten = [any((b <= a).all() and (b < a).any() for b in scores) for a in scores]
    assert dominated(scores, scores).tolist() == beaten


@pytest.mark.parametrize(("algorithm", "share"), [(None, 0.82), (pilus.NSGA3(), 0.76)])
def test_five_objectives_converge_to_a_front_that_nothing_evaluated_dominates(algorithm, share):
    problem = problems.dtlz2(14, 5)
    result = pilus.optimize(problem, algorithm=algorithm, max_evaluations=15_000, seed=1)
    assert result.hypervolume / 1.1**5 > share
    assert not dominated(result.front, result.trials.filter(like="objective").to_numpy()).any()


@pytest.mark.parametrize("algorithm", [None, pilus.NSGA2(), pilus.NSGA3()])
def test_a_front_pays_once_for_a_discrete_genome(algorithm):
    result = pilus.minimize(
        lambda x: (x.sum(), ((x - 9) ** 2).sum()), pilus.Integer(0, 9, 3), algorithm=algorithm,
        direction=None if algorithm else ["min", "min"], max_evaluations=600, seed=1,
    )  # fmt: skip
    assert not result.trials.filter(like="x[").duplicated().any()
    assert len(result.front) >= 26


def test_a_model_finds_a_front_in_a_hundred_evaluations():
    assert pilus.optimize(problems.zdt(1, 6), max_evaluations=100, seed=1).hypervolume > 0.8
