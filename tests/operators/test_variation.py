import numpy as np
import pytest
from scipy import stats

import pilus
from dishes import make_dish


def spaces(size):
    low = np.arange(size) - 3
    return {
        "bits": pilus.Bits(size),
        "integer": pilus.Integer(low, low + np.arange(size) % 4 * 3),
        "real": pilus.Real(low, low + np.arange(size) % 3 * 0.1),
        "permutation": pilus.Permutation(size),
    }


VECTORS, NUMBERS = "bits integer real", "integer real"
SUITED = [
    (operator, kind)
    for operator, kinds in [
        (pilus.OnePoint(), VECTORS),
        (pilus.TwoPoint(), VECTORS),
        (pilus.Uniform(), VECTORS),
        (pilus.SBX(eta=1), NUMBERS),
        (pilus.Order(), "permutation"),
        (pilus.BitFlip(0.3), "bits"),
        (pilus.Redraw(0.3), VECTORS),
        (pilus.Gaussian(0.3, sigma=2), NUMBERS),
        (pilus.Polynomial(0.3, eta=1), NUMBERS),
        (pilus.Swap(0.3), "permutation"),
        (pilus.Inversion(rate=0.5), "permutation"),
        (pilus.Conjugation(), f"{VECTORS} permutation"),
    ]
    for kind in kinds.split()
]


@pytest.mark.parametrize("size", [1, 2, 7, 131])
@pytest.mark.parametrize(("operator", "kind"), SUITED, ids=str)
def test_offspring_are_valid_flagged_and_repeatable(operator, kind, size):
    space = spaces(size)[kind]
    dish, twin = make_dish(space, 41), make_dish(space, 41)
    parents = dish.members.genes[0].copy()
    operator.check(space)
    operator(dish)
    operator(twin)
    children = dish.brood.genes[0]
    differs = (children != parents).any(axis=1)
    assert space.valid(children.astype(float)).all()
    assert dish.brood.changed[differs].all()
    assert differs.any() or size < 3
    assert (dish.members.genes[0] == parents).all()
    assert (twin.brood.genes[0] == children).all()


@pytest.mark.parametrize("size", [6, 40])
@pytest.mark.parametrize(("operator", "most_cuts"), [(pilus.OnePoint, 1), (pilus.TwoPoint, 2)])
def test_point_crossovers_swap_one_run_at_their_rate(operator, most_cuts, size):
    dish = make_dish(pilus.Bits(size), [[0] * size, [1] * size] * 4000)
    operator(0.75)(dish)
    first, second = dish.brood.genes[0][::2], dish.brood.genes[0][1::2]
    cuts = np.diff(first) != 0
    assert (first + second == 1).all()
    assert cuts.sum(axis=1).max() == most_cuts
    assert cuts.any(axis=1).mean() == pytest.approx(0.75, abs=0.025)
    assert (dish.brood.changed[::2] == cuts.any(axis=1)).all()
    assert stats.chisquare(cuts.sum(axis=0)).pvalue > 0.001


def test_uniform_crossover_swaps_half_of_each_locus():
    dish = make_dish(pilus.Bits(70), [[0] * 70, [1] * 70] * 2000)
    pilus.Uniform(1)(dish)
    assert dish.brood.genes[0][::2].mean(axis=0) == pytest.approx(np.full(70, 0.5), abs=0.05)


def test_sbx_spreads_by_its_distribution():
    dish = make_dish(pilus.Real(-1e6, 1e6), [[-1.0], [1.0]] * 6000)
    pilus.SBX(1, eta=2)(dish)
    spread = np.abs(dish.brood.genes[0][::2, 0][dish.brood.changed[::2]])
    assert stats.kstest(spread, lambda b: np.where(b < 1, b**3 / 2, 1 - b**-3 / 2)).pvalue > 0.001


def test_order_crossover_equals_its_definition_for_some_cut():
    dish = make_dish(pilus.Permutation(7), 40)
    pilus.Order(1)(dish)
    parents = dish.members.genes[0].tolist()

    def child(own, mate, first, last):
        rest = [item for item in mate[last:] + mate[:last] if item not in own[first:last]]
        return rest[7 - last :] + own[first:last] + rest[: 7 - last]

    for row, made in enumerate(dish.brood.genes[0].tolist()):
        cuts = [(first, last) for last in range(7) for first in range(last)]
        assert made in [child(parents[row], parents[row ^ 1], *cut) for cut in cuts]


@pytest.mark.parametrize(
    ("settings", "per_gene", "per_genome"),
    [
        ({}, 0.05, 1 - 0.95**20),
        ({"gene_rate": 0}, 0, 0),
        ({"gene_rate": 1}, 1, 1),
        ({"rate": 0.4}, 0.02, 0.4),
        ({"rate": 0.4, "gene_rate": 0.5}, 0.2, 0.4),
    ],
)
def test_mutations_fall_at_their_rates(settings, per_gene, per_genome):
    dish = make_dish(pilus.Bits(20), np.zeros((20_000, 20)))
    pilus.BitFlip(**settings)(dish)
    genes = dish.brood.genes[0]
    assert genes.mean(axis=0) == pytest.approx(np.full(20, per_gene), rel=0.2)
    assert genes.any(axis=1).mean() == pytest.approx(per_genome, rel=0.03)


@pytest.mark.parametrize(
    ("operator", "cdf"),
    [
        (pilus.Redraw(1), stats.uniform(-1, 2).cdf),
        (pilus.Gaussian(1, sigma=0.05), stats.norm(0, 0.1).cdf),
        (pilus.Polynomial(1), lambda x: 0.5 + np.sign(x) * (1 - (1 - abs(x) / 2) ** 21) / 2),
    ],
)
def test_real_mutations_follow_their_distribution(operator, cdf):
    dish = make_dish(pilus.Real(-1, 1), np.zeros((5000, 1)))
    operator(dish)
    assert stats.kstest(dish.brood.genes[0].ravel(), cdf).pvalue > 0.001


def test_swap_moves_two_items_and_inversion_one_run():
    swapped, inverted = (make_dish(pilus.Permutation(9), [range(9)] * 50) for _ in range(2))
    pilus.Swap(rate=1)(swapped)
    pilus.Inversion(rate=1)(inverted)
    assert ((swapped.brood.genes[0] != np.arange(9)).sum(axis=1) == 2).all()
    for genome in inverted.brood.genes[0]:
        first, *_, last = np.flatnonzero(genome != np.arange(9))
        assert genome[first : last + 1].tolist() == list(range(last, first - 1, -1))
