"""The additive model of constrained bits and choices, against trying every genome."""

import itertools

import numpy as np
import pytest

import pilus
from pilus.operators.additive.packing import best_values, prices


def table(seed, loci, values, limits):
    """Each value's effects, limits that half of the genomes or so meet, and the least total."""
    effects = np.random.default_rng(seed).random((loci, values, 1 + limits))
    effects[..., 0] -= effects[..., 1:].sum(axis=2)
    every = np.array(list(itertools.product(range(values), repeat=loci)))
    totals = effects[np.arange(loci), every].sum(axis=1)
    room = np.median(totals[:, 1:], axis=0)
    return effects, room, totals[(totals[:, 1:] <= room).all(axis=1), 0].min()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", [(13, 2, 1), (13, 2, 3), (6, 4, 2)])
def test_packing_finds_the_optimum(seed, shape):
    effects, room, least = table(seed, *shape)
    total = effects[np.arange(shape[0]), best_values(effects, room, prices(effects, room))].sum(0)
    assert total[0] == pytest.approx(least) and (total[1:] <= room + 1e-12).all()


def test_limits_that_nothing_meets_have_no_price():
    effects, room, _ = table(1, 5, 2, 1)
    assert prices(effects, -room) is None


@pytest.mark.parametrize("shape", [(14, 2, 1), (6, 4, 2)])
@pytest.mark.parametrize("way", ["outcome", "cheap", "batch"])
def test_the_default_solves_a_knapsack_in_about_a_call_for_each_change(shape, way):
    effects, room, least = table(7, *shape)
    loci, values, limits = shape

    def totals(x):
        return effects[np.arange(loci), x - 3].sum(axis=0) - np.append(0, room)

    def whole(x):
        return pilus.Outcome(totals(x)[0], constraints=totals(x)[1:])

    cheap = [lambda x, k=k: totals(x)[k + 1] for k in range(limits)]
    keywords = {"outcome": {}, "cheap": {"constraints": cheap}, "batch": {"batch": 4}}[way]
    result = pilus.minimize(
        (lambda x: totals(x)[0]) if way == "cheap" else whole, pilus.Integer(3, 2 + values, loci),
        max_evaluations=2 * loci * (values - 1) + 10, seed=1, **keywords,
    )  # fmt: skip
    assert result.feasible and result.fitness == pytest.approx(least)


def test_it_gives_way_where_genes_do_not_add_up_and_resumes_alike(tmp_path):
    couplings = np.random.default_rng(1).normal(size=(10, 10))

    def glass(x):
        return pilus.Outcome((2 * x - 1) @ couplings @ (2 * x - 1), constraints=[x.sum() - 4])

    every = np.array(list(itertools.product(range(2), repeat=10)))
    least = min(glass(x).value for x in every if x.sum() <= 4)
    whole = pilus.minimize(glass, pilus.Bits(10), max_evaluations=1100, seed=1)
    assert whole.fitness == least
    for budget in 5, 9, 14, 30, 1100:
        part = pilus.minimize(
            glass, pilus.Bits(10), max_evaluations=budget, seed=1, checkpoint=tmp_path
        )
    assert part.trials.equals(whole.trials)
