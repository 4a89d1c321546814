import itertools
import math

import numpy as np
import pytest
from scipy import stats

from pilus.studies import statistics as st
from pilus.studies import verdicts


@pytest.mark.parametrize(("count", "low"), [(6, 1), (9, 2), (10, 2), (20, 6), (100, 40)])
def test_the_interval_has_the_tabled_order_statistics(count, low):
    sample = np.random.default_rng(count).permutation(count) + 1.0
    assert st.median_interval(sample) == ((count + 1) / 2, low, count + 1 - low)


def test_five_values_give_no_interval():
    median, low, high = st.median_interval(np.arange(5.0))
    assert median == 2 and math.isnan(low) and math.isnan(high)


@pytest.mark.parametrize("seed", range(5))
def test_a12_counts_pairs(seed):
    first, second = np.random.default_rng(seed).integers(0, 5, (2, 9)) * 1.0
    first[0] = second[1] = np.inf
    wins = [(a < b) + 0.5 * (a == b) for a, b in itertools.product(first, second)]
    assert st.a12(first, second) == pytest.approx(np.mean(wins))


def test_holm_by_hand():
    assert st.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert st.holm([0.6, 0.9]).tolist() == [1, 1]


def test_rank_tests_by_hand():
    groups = np.arange(18.0).reshape(3, 6)
    kruskal = 12 / (18 * 19) * 6 * (6**2 + 6**2)
    assert st.all_samples(groups, False)[1:] == pytest.approx(
        (kruskal, math.exp(-kruskal / 2), kruskal / 17)
    )
    assert st.all_samples(groups, True)[1:] == pytest.approx((12, math.exp(-6), 1))
    assert st.two_samples(groups[0], groups[1], False).p == pytest.approx(2 / math.comb(12, 6))
    assert st.two_samples(groups[0], 2 * groups[1], True).p == pytest.approx(2 / 2**6)
    assert st.all_samples(groups[:2], True).test == "Wilcoxon"
    assert st.trend(groups).statistic > 0.8 > -0.8 > st.trend(groups[::-1]).statistic


def test_pairing_finds_a_small_steady_lead():
    first = np.arange(10.0) * 100
    second = first + np.arange(1, 11) / 10
    assert verdicts.lower(first, second, paired=True)[0] is True
    assert verdicts.lower(second, first, paired=True)[0] is False
    assert verdicts.lower(first, second)[0] is None


@pytest.mark.parametrize(("count", "freedom", "critical"), [(5, 4, 0.5441), (3, 10, 0.6025)])
def test_cochran_meets_its_table_of_critical_values(count, freedom, critical):
    variances = [critical, *[(1 - critical) / (count - 1)] * (count - 1)]
    groups = np.sqrt(variances)[:, None] * np.arange(freedom + 1)
    assert st.variance_tests(groups)[2][1:3] == pytest.approx((critical, 0.05), abs=5e-4)


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_variance_tests_do_not_depend_on_the_unit(unit):
    groups = np.random.default_rng(1).normal(5, [[1], [2], [3]], (3, 12))
    levene, bartlett, _ = st.variance_tests(groups * unit)
    assert levene.p == pytest.approx(stats.levene(*groups).pvalue)
    assert bartlett.p == pytest.approx(stats.bartlett(*groups).pvalue)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("value", [0.0, np.inf])
def test_runs_that_all_tie_do_not_differ(paired, value):
    groups = np.full((3, 7), value)
    assert st.all_samples(groups, paired).p == st.two_samples(*groups[:2], paired).p == 1
    assert all(math.isnan(outcome.p) for outcome in st.variance_tests(groups))


@pytest.mark.parametrize("paired", [False, True])
def test_infinity_ranks_last(paired):
    assert verdicts.lower(np.arange(8.0), np.full(8, np.inf), paired)[0] is True


def test_a_claim_of_several_parts():
    found = [verdicts.jointly(x) for x in ([True, True], [True, None], [None, False, True])]
    assert found == [True, None, False]
