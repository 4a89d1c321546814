import numpy as np
import pytest
from scipy import stats

from pilus.numerics import streams


def test_the_words_are_splitmix64s():
    stream, state, mask = np.array([1234567], np.uint64), 1234567, 2**64 - 1
    for _ in range(5):
        z = state = (state + 0x9E3779B97F4A7C15) & mask
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & mask
        assert streams.bits(stream) == z ^ z >> 31


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (streams.uniform, stats.uniform()),
        (streams.exponential, stats.expon()),
        (streams.normal, stats.norm()),
        (lambda stream: streams.gamma(stream, 0.4), stats.gamma(0.4, scale=2.5)),
        (lambda stream: streams.gamma(stream, 500.0), stats.gamma(500, scale=0.002)),
    ],
)
def test_variates_follow_their_distribution(draw, expected):
    stream = streams.new_stream(1)
    assert stats.kstest([draw(stream) for _ in range(5000)], expected.cdf).pvalue > 0.001


@pytest.mark.parametrize("seed", range(20))
def test_weighted_draws_equal_a_search_of_the_cumulative_sum(seed):
    rng = np.random.default_rng(seed)
    weights = rng.pareto(0.7, rng.integers(1, 60))
    weights[1:] *= rng.random(len(weights) - 1) < 0.7
    twin = streams.new_stream(seed)
    points = [streams.uniform(twin) * weights.sum() for _ in range(300)]
    drawn = streams.weighted(streams.new_stream(seed), weights, 300)
    assert drawn.tolist() == np.searchsorted(weights.cumsum(), points, "right").tolist()


def test_distinct_draws_are_distinct_and_even():
    stream = streams.new_stream(2)
    drawn = np.array([streams.distinct(stream, 6, 3) for _ in range(3000)])
    assert all(len(set(row)) == 3 for row in drawn)
    assert stats.chisquare(np.bincount(drawn[:, 2])).pvalue > 0.001
