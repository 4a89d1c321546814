"""The p-value of a motif on sequences that had no part in finding it."""

from __future__ import annotations

import math

import numpy as np

from pilus.motif.data.contrast import CONTROL, SHUFFLED, TEST, Contrast
from pilus.motif.matrices.weights import BIT, NO_MATCH, Best, best_sites
from pilus.numerics.alphabets import BASES
from pilus.numerics.arrays import Flags, Floats, Ints

GENOMIC_ODDS, GENOMIC_BASES = 1.7, 1_000_000
"""How many times more often than its shuffles ordinary DNA may hold a word. A set of fewer bases
needs less of this allowance, since so slight an excess seldom shows in it."""

TRACT_ODDS, TRACT_SHARE = 2.8, 0.8
"""The same for a matrix that tells of purines alone, or of pyrimidines, to TRACT_SHARE. Ordinary
DNA has far more tracts of those, such as CCCTCCC, than shuffles that keep its triplets."""

SPARSE = 0.25
DOUBT = 4 * BIT
SLOPE = 0.7
"""If at most SPARSE of the sequences come within DOUBT of the threshold, their sites are few."""


def log_p_value(training: Contrast, held: Contrast, weights: Ints, threshold: int) -> float:
    """The natural log of the larger of two p-values: against the shuffles, and the control.

    Each is a test of the sequences that hold a site. The shuffles match the test
    set in length and short words; where they are all there is, GENOMIC_ODDS is their null odds
    ratio. The control need not match, so its null odds ratio is what the lengths would give, or
    the lengths and the composition if that is more.

    If the training set's strong peaks tell more than all of them, only strong peaks are tested.
    """
    if np.ptp(training.emphasis):
        tests = training.emphasis[training.groups == TEST]
        least = min(
            (0.0, *np.quantile(tests, (0.5, 0.75))),
            key=lambda least: _log_p(training, _strong(training, least), weights, threshold),
        )
        held = _strong(held, least)
    return _log_p(training, held, weights, threshold)


def leaning(probabilities: Floats, bases: str) -> float:
    """The share of some bases in a matrix, in which a column counts by how much it tells."""
    telling = ((probabilities - 0.25) ** 2).sum(axis=1)
    shares = probabilities[:, [BASES.index(base) for base in bases]].sum(axis=1)
    return float((telling * shares).sum() / (telling.sum() or 1))


def is_tract(probabilities: Floats) -> bool:
    """Whether a matrix is a tract of purines, on one strand or the other."""
    return max(leaning(probabilities, "AG"), leaning(probabilities, "CT")) > TRACT_SHARE


def _strong(contrast: Contrast, least: float) -> Contrast:
    return contrast.where((contrast.emphasis >= least) | (contrast.groups == CONTROL))


def _log_p(training: Contrast, held: Contrast, weights: Ints, threshold: int) -> float:
    best = best_sites(held.bases, held.rows, weights, held.both, threshold - DOUBT)
    hit = best.scores >= threshold
    if not (best.scores[held.groups == TEST] > NO_MATCH).any():
        return 0.0
    size = training.bases.known[training.rows[training.groups == TEST]].sum() / GENOMIC_BASES
    shares = np.exp2(weights / BIT)
    odds = TRACT_ODDS if is_tract(shares / shares.sum(axis=1, keepdims=True)) else GENOMIC_ODDS
    margin = 0.0 if held.sizes[CONTROL] else math.log(odds) * min(size, 1) ** 0.2
    log_p = _log_p_against(SHUFFLED, held, best.scores - threshold, margin)
    if not held.sizes[CONTROL]:
        return log_p
    real = held.groups != SHUFFLED
    is_test, windows = held.groups[real] == TEST, held.windows(len(weights))[real]
    slopes = _composition_slopes(training, weights, threshold)
    favoured = np.exp(np.einsum("ij,i", _covariates(held, best, len(weights)), slopes)[real])
    shift = max(_log_odds(x, hit[real], is_test) for x in (windows, windows * favoured))
    return max(log_p, _log_p_against(CONTROL, held, best.scores - threshold, shift))


def _log_p_against(group: int, held: Contrast, leads: Ints, log_odds: float) -> float:
    """Compare the test set with a group, by how far each sequence leads the threshold.

    Where sites are common, this is Fisher's exact test. Where they are few, a hard threshold loses
    too many, so each counts by its lead, and those a little short count too.
    """
    size, others = held.sizes[[TEST, group]].tolist()
    ours, theirs = leads[held.groups == TEST], leads[held.groups == group]
    near = [x[x >= -DOUBT] for x in (ours, theirs)]
    if not others or len(near[0]) + len(near[1]) > SPARSE * (size + others):
        return log_fisher(int((ours >= 0).sum()), size, int((theirs >= 0).sum()), others, log_odds)
    values = 1 / (1 + np.exp2(1 - SLOPE * np.concatenate(near) / BIT))
    chances = np.full(len(values), 1 / (1 + others / size * math.exp(-log_odds)))
    # Sites of one score make a lattice, which the last term corrects for.
    return log_tail(values, chances, values[: len(near[0])].sum() - 0.35 * values.max())


def log_tail(values: Floats, chances: Floats, reached: float) -> float:
    """The log of the chance that values, each taken at its own chance, sum to `reached` or more.

    This is the saddlepoint approximation, in Barndorff-Nielsen's form.
    """
    mean, variance = (values * chances).sum(), (values**2 * chances * (1 - chances)).sum()
    if variance <= 0:
        return 0.0
    z = (reached - mean) / math.sqrt(variance)
    if z > 1:
        logits, sizes = np.log(chances / (1 - chances)), np.abs(values)
        reached = min(reached, values[values > 0].sum() - 0.3 * sizes[sizes > 0].min())
        tilt = 0.0
        for _ in range(60):
            tilted = 0.5 + 0.5 * np.tanh((logits + tilt * values) / 2)
            curvature = (values**2 * tilted * (1 - tilted)).sum()
            step = (reached - (values * tilted).sum()) / curvature
            if abs(step) * math.sqrt(curvature) < 1e-3:
                break
            tilt += math.copysign(min(abs(step), 1 / sizes.max() + tilt / 2), step)
        cumulant = (np.logaddexp(0, logits + tilt * values) + np.log1p(-chances)).sum()
        if (root := math.sqrt(max(2 * (tilt * reached - cumulant), 0))) > 0 and tilt > 0:
            z = root + math.log(tilt * math.sqrt(curvature) / root) / root
    return log_normal_tail(z)


def log_normal_tail(z: float) -> float:
    """As SciPy's `log_ndtr(-z)`, whose import would add a fifth to a short run."""
    if z < 30:
        return math.log(math.erfc(z / math.sqrt(2)) / 2)
    return -z * z / 2 - math.log(z * math.sqrt(2 * math.pi)) - 1 / z**2


def log_p_value_among(score: float, nulls: Floats) -> float:
    """The log of the chance that a search of a shuffled set scores as much.

    Beyond the top fifth of the nulls, their tail is taken as exponential. The doubt about its
    scale is integrated out, so few nulls give a modest p-value.
    """
    top = np.sort(nulls)[::-1][: max(len(nulls) // 5, min(len(nulls) - 1, 8)) + 1]
    if score <= top[-1]:
        return math.log((1 + np.count_nonzero(nulls >= score)) / (1 + len(nulls)))
    excess = max(float((top - top[-1]).sum()), len(top) / 2)
    share = len(top) / (len(nulls) + 1)
    return math.log(share) - (len(top) - 1) * math.log1p((score - top[-1]) / excess)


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
    if not hit.any() or not exposure.any():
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
    """Each sequence's shares of G + C and of CpG, in two rows.

    Its best site is left out, since that would bias them.
    """
    tallies = contrast.bases.tallies.take(contrast.rows, axis=0)
    strong, cpg = tallies[:, 1] + tallies[:, 2], tallies[:, 4]
    rest, found = contrast.bases.known[contrast.rows], np.flatnonzero(best.scores > NO_MATCH)
    site = contrast.bases.codes[best.places[found] + np.arange(width)[:, None]]
    c, g = site == 1, site == 2
    strong[found] -= (c | g).sum(axis=0)
    cpg[found] -= (c[:-1] & g[1:]).sum(axis=0)
    rest[found] -= width
    return np.array([strong / np.maximum(rest, 1) - 0.5, cpg / np.maximum(rest, 1)])


def _composition_slopes(contrast: Contrast, weights: Ints, threshold: int) -> Floats:
    """How the log rate of hits moves with the covariates within a set: a Poisson regression."""
    contrast = contrast.where(contrast.groups != SHUFFLED)
    best = best_sites(contrast.bases, contrast.rows, weights, contrast.both, threshold)
    windows = contrast.windows(len(weights))
    hit = best.scores >= threshold
    sets = contrast.groups == np.array([[TEST], [CONTROL]])
    design = np.concatenate([sets, _covariates(contrast, best, len(weights))])
    ridge = np.array([1e-3, 1e-3, 0.01, 0.01])
    exposure = windows * (hit.sum() + 0.5) / (windows.sum() + 1)
    fitted = np.zeros(4)
    for _ in range(25):
        mean = exposure * np.exp(np.einsum("ij,i", design, fitted))
        slope = np.einsum("ij,j", design, hit - mean) - ridge * fitted
        curvature = np.einsum("ij,kj", design * mean, design) + np.diag(ridge)
        step = np.linalg.solve(curvature, slope)
        change = np.abs(np.einsum("ij,i", design, step)).max()
        fitted += step / max(1.0, change / 2)
        if change < 0.01:
            break
    return fitted[2:]
