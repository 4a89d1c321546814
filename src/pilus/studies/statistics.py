"""Rank tests, variance tests, effect sizes and intervals.

A sample holds one value a replicate, and `groups` one sample a row. Infinity marks a run that
ranks last. A figure that the data cannot give is NaN.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from pilus.numerics.arrays import Floats

ALPHA = 0.05


class Outcome(NamedTuple):
    """A test's name, statistic and p-value, and its effect size if it has one."""

    test: str
    statistic: float
    p: float
    effect: float = math.nan


def median_interval(sample: Floats) -> tuple[float, float, float]:
    """The median, and the order statistics that hold the true one with a chance of 95% or more.

    Fewer than six values give no such interval.
    """
    ordered = np.sort(sample)
    outside = int(stats.binom.ppf(ALPHA / 2, len(sample), 0.5))
    low, high = (ordered[outside - 1], ordered[-outside]) if outside else (math.nan, math.nan)
    with np.errstate(invalid="ignore"):
        return float(np.median(ordered)), float(low), float(high)


def a12(first: Floats, second: Floats) -> float:
    """Vargha and Delaney's A: the chance that a value of `first` is the lower, a tie being half."""
    ordered = np.sort(first)
    below = ordered.searchsorted(second, "left") + ordered.searchsorted(second, "right")
    return float(below.sum() / (2 * len(first) * len(second)))


def holm(p_values: ArrayLike) -> Floats:
    """P-values corrected by Holm's step-down method."""
    raw = np.asarray(p_values, np.float64)
    order = np.argsort(raw, kind="stable")
    corrected = np.empty(len(raw))
    corrected[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(corrected, 1.0)


def two_samples(first: Floats, second: Floats, paired: bool) -> Outcome:
    """Wilcoxon's signed-rank test for paired samples, else Mann and Whitney's. Two-sided."""
    if not paired:
        if _constant(np.concatenate([first, second])):
            return Outcome("Mann-Whitney", len(first) * len(second) / 2, 1.0)
        return _outcome("Mann-Whitney", stats.mannwhitneyu, first, second)
    if not len(differences := _differences(first, second)):
        return Outcome("Wilcoxon", 0.0, 1.0)
    return _outcome("Wilcoxon", stats.wilcoxon, differences)


def leads(first: Floats, second: Floats, paired: bool) -> bool:
    """Whether `first` is the lower, by the ranks that `two_samples` tests."""
    if not paired:
        return a12(first, second) > 0.5
    differences = _differences(first, second)
    return bool(np.sign(differences) @ stats.rankdata(np.abs(differences)) < 0)


def all_samples(groups: Floats, paired: bool) -> Outcome:
    """Whether any group differs: Kruskal-Wallis with epsilon squared, or Friedman with Kendall's W.

    Two paired groups get Wilcoxon's test.
    """
    count, size = groups.shape
    if paired and count == 2:
        return two_samples(groups[0], groups[1], paired)
    name = "Friedman" if paired else "Kruskal-Wallis"
    if (groups == groups[0]).all() if paired else _constant(groups):
        return Outcome(name, 0.0, 1.0, 0.0)
    found = _outcome(name, stats.friedmanchisquare if paired else stats.kruskal, *groups)
    most = size * (count - 1) if paired else size * count - 1
    return found._replace(effect=found.statistic / most)


def trend(groups: Floats) -> Outcome:
    """Whether values rise from each group to the next: Kendall's tau, as in Jonckheere's test."""
    if _constant(groups):
        return Outcome("Kendall", 0.0, 1.0)
    places = np.repeat(np.arange(len(groups)), groups.shape[1])
    return _outcome("Kendall", stats.kendalltau, places, groups.ravel())


def variance_tests(groups: Floats) -> list[Outcome]:
    """Levene's test about the median, Bartlett's, and Cochran's C, of equal variances."""
    count, size = groups.shape
    found = [Outcome(name, math.nan, math.nan) for name in ("Levene", "Bartlett", "Cochran")]
    if not np.isfinite(groups).all() or not np.ptp(groups, axis=1).any():
        return found
    # No test depends on a group's level or on the unit, and squares then cannot overflow.
    groups = groups - np.median(groups, axis=1, keepdims=True)
    groups = groups / np.abs(groups).max()
    variances = groups.var(axis=1, ddof=1)
    if size > 2:  # two values are always equally far from their median
        found[0] = _outcome("Levene", stats.levene, *groups)
    if variances.all():
        found[1] = _outcome("Bartlett", stats.bartlett, *groups)
    share = float(variances.max() / variances.sum())
    tail = stats.beta.sf(share, (size - 1) / 2, (count - 1) * (size - 1) / 2)
    found[2] = Outcome("Cochran", share, min(1.0, float(count * tail)))
    return found


def _differences(first: Floats, second: Floats) -> Floats:
    differing = first != second
    differences: Floats = np.nan_to_num(first[differing] - second[differing])
    return differences


def _constant(values: Floats) -> bool:
    return bool(values.min() == values.max())


def _outcome(name: str, test: Callable[..., Any], *samples: ArrayLike) -> Outcome:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        found = test(*samples)
    return Outcome(name, float(found.statistic), float(found.pvalue))
