"""The p-value of a motif on sequences that had no part in finding it."""

from __future__ import annotations

import math

import numpy as np

from pilus.motif.data.contrast import CONTROL, SHUFFLED, TEST, Contrast
from pilus.motif.matrices.weights import Best, best_sites
from pilus.numerics.arrays import Flags, Floats, Ints


def log_p_value(training: Contrast, held: Contrast, weights: Ints, threshold: int) -> float:
    """The natural log of the larger of two p-values: against the shuffles, and the control.

    Each is Fisher's exact test of the sequences that hold a site. The shuffles match the test
    set in length and dinucleotides. The control need not, so its null odds ratio is what the
    lengths would give, or the lengths and the composition if that is more.
    """
    best = best_sites(held.bases, held.rows, weights, held.both)
    hit, sizes = best.scores >= threshold, held.sizes.tolist()
    hits = np.bincount(held.groups[hit], minlength=len(sizes)).tolist()
    log_p = log_fisher(hits[TEST], sizes[TEST], hits[SHUFFLED], sizes[SHUFFLED])
    if not sizes[CONTROL]:
        return log_p
    real = held.groups != SHUFFLED
    is_test, windows = held.groups[real] == TEST, best.windows[real]
    slopes = _composition_slopes(training, weights, threshold)
    favoured = np.exp(_covariates(held, best, len(weights))[real] @ slopes)
    shift = max(_log_odds(x, hit[real], is_test) for x in (windows, windows * favoured))
    return max(log_p, log_fisher(hits[TEST], sizes[TEST], hits[CONTROL], sizes[CONTROL], shift))


def log_fisher(hits: int, size: int, other_hits: int, others: int, log_odds: float = 0.0) -> float:
    """The log of the chance of `hits` or more, given the table's margins and an odds ratio."""
    total = hits + other_hits
    least = max(0, total - others)
    k = np.arange(least, min(size, total), dtype=np.float64)
    steps = np.log((size - k) * (total - k) / ((k + 1) * (others - total + k + 1))) + log_odds
    terms = np.append(0.0, steps.cumsum())
    return float(np.logaddexp.reduce(terms[hits - least :]) - np.logaddexp.reduce(terms))


def _log_odds(exposure: Floats | Ints, hit: Flags, is_test: Flags) -> float:
    """The log odds ratio of a hit, test to control, if sites fall at one rate on the exposure."""
    if not hit.any():
        return 0.0
    rate = 0.0
    for _ in range(30):  # Newton's method, which rises to the root of this concave function
        missed = np.exp(-rate * exposure)
        excess = hit.sum() - 0.5 - (1 - missed).sum()
        rate += excess / (exposure * missed).sum()
        if excess < 1e-3:
            break
    chances = -np.expm1(-rate * exposure)
    ours, theirs = (np.clip(chances[x].mean(), 1e-12, 1 - 1e-12) for x in (is_test, ~is_test))
    return math.log(ours / (1 - ours) * (1 - theirs) / theirs)


def _covariates(contrast: Contrast, best: Best, width: int) -> Floats:
    """Each sequence's shares of G + C and of CpG, less its best window, which would bias them."""
    tallies = contrast.bases.tallies[contrast.rows]
    site = contrast.bases.codes.take(best.places[:, None] + np.arange(width), mode="clip")
    c, g = (site == 1) & (best.windows[:, None] > 0), (site == 2) & (best.windows[:, None] > 0)
    strong = tallies[:, 1] + tallies[:, 2] - (c | g).sum(axis=1)
    cpg = tallies[:, 4] - (c[:, :-1] & g[:, 1:]).sum(axis=1)
    rest = np.maximum(tallies[:, :4].sum(axis=1) - width * (best.windows > 0), 1)
    return np.column_stack([strong / rest - 0.5, cpg / rest])


def _composition_slopes(contrast: Contrast, weights: Ints, threshold: int) -> Floats:
    """How the log rate of hits moves with the covariates within a set: a Poisson regression."""
    real = contrast.groups != SHUFFLED
    contrast = Contrast(contrast.bases, contrast.rows[real], contrast.groups[real], contrast.both)
    best = best_sites(contrast.bases, contrast.rows, weights, contrast.both)
    hit = best.scores >= threshold
    sets = contrast.groups[:, None] == np.array([TEST, CONTROL])
    design = np.column_stack([sets, _covariates(contrast, best, len(weights))])
    ridge = np.array([1e-3, 1e-3, 0.01, 0.01])
    exposure = best.windows * (hit.sum() + 0.5) / (best.windows.sum() + 1)
    fitted = np.zeros(4)
    for _ in range(25):
        mean = exposure * np.exp(np.einsum("ij,j", design, fitted))
        slope = np.einsum("ij,i", design, hit - mean) - ridge * fitted
        curvature = np.einsum("ij,ik", design * mean[:, None], design) + np.diag(ridge)
        step = np.linalg.solve(curvature, slope)
        change = np.abs(np.einsum("ij,j", design, step)).max()
        fitted += step / max(1.0, change / 2)
        if change < 0.01:
            break
    return fitted[2:]
