import numpy as np
import pytest

import pilus
from dishes import make_dish, run_step
from pilus.numerics.streams import new_stream
from pilus.operators.genetic.survival import Generational, SteadyState

INF = np.inf


@pytest.mark.parametrize(
    ("selection", "key", "weights"),
    [
        (pilus.Tournament(1), [3, 1, 2], [1, 1, 1]),
        (pilus.Tournament(2), [3, 1, 2], [1, 5, 3]),
        (pilus.Tournament(3), [INF, -1, 2], [1, 19, 7]),
        (pilus.Rank(), [30, -1, 2, INF], [2, 4, 3, 1]),
        (pilus.Rank(), [5, 5, 1], [1.5, 1.5, 3]),
        (pilus.Roulette(), [1, 2, 4], [3, 2, 0]),
        (pilus.Roulette(), [-101, -100, -104, INF], [1, 0, 4, 0]),
        (pilus.Roulette(), [7, 7, INF], [1, 1, 0]),
        (pilus.Roulette(), [-1e308, 0, 1e308], [2, 1, 0]),
        (pilus.Roulette(), [-INF, 0, 1], [1, 0, 0]),
        (pilus.Roulette(), [INF, INF], [1, 1]),
        (pilus.Roulette(raw=True), [-1, -3, 2], [1, 3, 0]),
        (pilus.Roulette(raw=True), [1, 2, 4], [3, 2, 0]),
    ],
    ids=str,
)
def test_parents_are_drawn_in_proportion(selection, key, weights):
    parents = selection.choose(new_stream(1), np.array(key, float), 100_000)
    shares = np.bincount(parents, minlength=len(key)) / 100_000
    assert shares == pytest.approx(np.divide(weights, sum(weights)), rel=0.05)


def contest():
    """Members 0 to 3 and children 10 to 13, with interleaved scores."""
    dish = make_dish(pilus.Integer(0, 20), [[0], [1], [2], [3]], [5, 1, 3, 7])
    dish.brood.genes[0][:] += 10
    dish.brood.scores[:, 0] = 8, 2, 6, 4
    return dish


@pytest.mark.parametrize(
    ("survival", "expected"),
    [
        (Generational(0), {10: 8, 11: 2, 12: 6, 13: 4}),
        (Generational(1), {1: 1, 11: 2, 12: 6, 13: 4}),
        (Generational(2), {1: 1, 11: 2, 2: 3, 13: 4}),
        (SteadyState(), {1: 1, 11: 2, 2: 3, 13: 4}),
    ],
)
def test_who_survives(survival, expected):
    dish = contest()
    run_step(survival, dish, None)
    found = zip(dish.members.genes[0].ravel(), dish.members.scores.ravel(), strict=True)
    assert dict(found) == expected


def test_the_elite_is_feasible_and_ousts_an_infeasible_child():
    dish = contest()
    dish.members.violation[1] = dish.brood.violation[3] = 0.5
    run_step(Generational(1), dish, None)
    assert dish.members.genes[0].ravel().tolist() == [10, 11, 12, 2]


def test_steady_state_admits_no_copy_of_a_member():
    dish = contest()
    dish.breed(np.array([1, 1]))
    run_step(SteadyState(), dish, None)
    assert dish.members.genes[0].ravel().tolist() == [0, 1, 2, 3]
