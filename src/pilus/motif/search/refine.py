"""From a string to a weight matrix: find its sites, count their bases, and repeat."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory, Work
from pilus.engine.workers.threads import side_by_side
from pilus.motif.data.bases import UNKNOWN, slices
from pilus.motif.data.contrast import GROUPS, TEST, Contrast, for_each
from pilus.motif.matrices.weights import BIT, best_sites, log_odds
from pilus.motif.search.strings import MIXES
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

PASSES = 8
TRIAL_PASSES, FINALISTS = 3, 2
"""After TRIAL_PASSES, only the best FINALISTS of a round's candidates are refined further."""

PART_SITES = 1000
SHORTEST = 4
LEVEL = BIT // 10
"""The spacing of the thresholds that are tried."""

FAINT_SITE = 5 * BIT
"""Windows are passed over if their odds are this far below the number of windows."""

CHANCE_NATS = 5.0
"""What a column must tell over all sites to count. By chance it tells 1.5 on average."""

FAINT_NATS = 0.07
"""What it must further tell for each site, so that a large set does not keep faint flanks."""

EDGE_NATS = 0.02
"""The same for one more column at each end, since a real site fades out rather than stops."""

COLUMN_COST = 1.5
"""In nats: what fitting a column adds to a matrix's enrichment by chance."""


class Fit(NamedTuple):
    """A matrix on some sequences.

    Attributes
    ----------
    threshold, enrichment, score
        The most enriched cut of the sequences' best scores, its enrichment, and that less the cost
        of the matrix.
    counts
        The next matrix: the bases of each test sequence's best window, weighted by its chance of
        being a site, over the columns that tell something.
    """

    weights: Ints
    threshold: int
    enrichment: float
    score: float
    counts: Floats


def counts_of(letters: Array) -> Floats:
    """A matrix that stands for a string."""
    counts: Floats = 30.0 * MIXES[letters[letters > 0]]
    return counts


def fit(contrast: Contrast, counts: Floats, longest: int) -> Fit:
    """One pass of refinement."""
    background = contrast.background
    weights = log_odds(counts, background)
    weights[_information(counts, background) < CHANCE_NATS] = 0
    tests = contrast.tests
    windows = contrast.bases.windows(len(weights), contrast.rows[tests])
    chances = (1 + contrast.both) * max(windows.mean(), 1)
    floor = min(max(int(BIT * np.log2(chances)) - FAINT_SITE, 0), weights.max(axis=1).sum() // 2)
    best = best_sites(contrast.bases, contrast.rows, weights, contrast.both, int(floor))
    tally = np.zeros((max(best.scores.max() // LEVEL, 0) + 2, GROUPS))
    _tally_levels(best.scores, contrast.groups, contrast.emphasis, tally)
    hits = tally[::-1].cumsum(axis=0)[-2::-1].copy()
    scores = contrast.enrichment(hits)
    scores[: min(floor // LEVEL, len(scores) - 1)] = -np.inf
    ties = np.flatnonzero(scores == scores.max())
    level = int(ties[len(ties) // 2])

    shares = _posteriors(contrast, best.scores[tests], windows, hits)
    near = np.flatnonzero(shares > 0.01)
    near, shares = tests[near], shares[near]
    if (sites := float(shares.sum())) >= 1:
        flank = max(longest - len(counts), 2)
        around = site_counts(contrast, best.places[near], shares, weights, flank)
        tallies = contrast.bases.tallies.take(contrast.rows[near], axis=0)[:, :4]
        core = around[0, flank:-flank][counts.max(axis=1) > counts.sum(axis=1) / 2]
        # Flanks are judged against the rest of their sequences: in short reads, the motif's own
        # bases would make plain flanks look odd.
        local = np.einsum("ij,i", tallies, shares) - core.sum(axis=0)
        local = local + local[::-1] if contrast.both else local
        local = np.maximum(local, 0) + 20 * background
        counts = _trimmed(around, local / local.sum(), sites, longest)
    score = float(scores[level]) - contrast.thrift * COLUMN_COST * int(weights.any(axis=1).sum())
    return Fit(weights, (level + 1) * LEVEL, float(scores[level]), score, counts)


def polished(contrast: Contrast, counts: Floats, longest: int, passes: int) -> Fit:
    """Refine until little changes, for at most some passes."""
    for _ in range(passes):
        found = fit(contrast, counts, longest)
        if converged(counts, found.counts):
            break
        counts = found.counts
    return found


def converged(before: Floats, after: Floats) -> bool:
    """Whether a pass has moved no more than 2% of any column's sites."""
    return before.shape == after.shape and bool(
        np.abs(before - after).max() <= 0.02 * after[0].sum()
    )


def site_counts(
    contrast: Contrast, places: Ints, shares: Floats, weights: Ints, flank: int = 0
) -> Floats:
    """The bases of some sites by column, with flanks as far as the first unknown base.

    A site's share is split between the strands by their odds. There are two matrices: in the
    second, no base has a say in its own strand. A palindrome's chance flanks seem to tell
    something in the first, since the strands were sorted by them.
    """

    def count(part: slice) -> Floats:
        counts = np.zeros((2, len(weights) + 2 * flank, 4))
        codes, both = contrast.bases.codes, contrast.both
        _count_sites(codes, places[part], shares[part], weights, both, counts)
        return counts

    return reduce(np.add, side_by_side(count, slices(len(places), len(places) / PART_SITES)))


@dataclass(frozen=True, eq=False)
class Refine:
    """The step that refines the matrices of a dish's strings, by a pass a generation.

    It keeps them in the dish's memory as "matrices", best first. A pass is one evaluation.
    """

    contrast: Contrast
    longest: int

    def __call__(self, dish: Dish) -> Work:
        matrices = dish.memory.get("matrices") or [
            {"counts": counts_of(letters), "settled": False} for letters in dish.members.genes[0]
        ]
        passes = sum(not matrix["settled"] for matrix in matrices)
        if dish.allowance < passes:
            return Work(starved=True)
        matrices = sorted(for_each(self.contrast, self._pass, matrices), key=lambda x: -x["score"])
        matrices = matrices[: FINALISTS if dish.generation >= TRIAL_PASSES else None]
        dish.memory["matrices"], dish.settled = matrices, all(x["settled"] for x in matrices)
        return Work(passes)

    def _pass(self, matrix: Memory) -> Memory:
        if matrix["settled"]:
            return matrix
        found = fit(self.contrast, matrix["counts"], self.longest)
        settled = converged(matrix["counts"], found.counts)
        return {"counts": found.counts, "score": found.score, "settled": settled}


def _posteriors(contrast: Contrast, scores: Ints, windows: Ints, hits: Floats) -> Floats:
    """The chance that each test sequence's best window is a true site.

    The prior share of sequences with a site is the test set's largest excess at any threshold,
    which must stand out from the noise, or a rare motif would be blurred with chance windows.
    That misses the sites below the threshold, so its odds are doubled.
    """
    rates = hits / np.maximum(contrast.masses, 1e-9)
    chance = (1 - np.maximum(1 - rates[:, 1:], 0) ** contrast.stretch[1:]).max(axis=1)
    noise = 3 * np.sqrt(chance * np.abs(1 - chance) * 2 / contrast.masses[TEST])
    at = int((rates[:, TEST] - chance - noise).argmax())
    bound = min(max((rates[at, TEST] - chance[at]) / (1.001 - chance[at]), 1e-3), 0.9)
    prior = 2 * bound / (1 - bound) / ((1 + contrast.both) * np.maximum(windows, 1))
    odds = prior * contrast.emphasis[contrast.tests] * np.exp2(np.clip(scores / BIT, -60, 60))
    shares: Floats = odds / (1 + odds)
    return shares


def _information(counts: Floats, background: Floats) -> Floats:
    """Each column's log-likelihood ratio against the background, over all of its sites."""
    expected = counts.sum(axis=1, keepdims=True) * background
    nats: Floats = (counts * np.log((counts + 1e-9) / (expected + 1e-9))).sum(axis=1)
    return nats


def _trimmed(counts: Floats, background: Floats, sites: float, longest: int) -> Floats:
    """Of `site_counts`, the run of at most `longest` columns that tells most, filled to `sites`."""
    counts, blind = counts
    gains = _information(blind, background) - CHANCE_NATS - FAINT_NATS * sites
    totals = np.append(0.0, gains.cumsum())
    ends = np.arange(len(totals))
    widths = ends - ends[:, None]
    fits = (widths >= min(SHORTEST, len(counts))) & (widths <= longest)
    first, end = divmod(int(np.where(fits, totals - totals[:, None], -np.inf).argmax()), len(ends))
    fading = gains + (FAINT_NATS - EDGE_NATS) * sites > 0
    first -= bool(end - first < longest and first > 0 and fading[first - 1])
    end += bool(end - first < longest and end < len(fading) and fading[end])
    kept = counts[first:end]
    filled: Floats = kept + (sites - kept.sum(axis=1, keepdims=True)) * background
    return filled


@kernel(allocates=False)
def _tally_levels(scores: Ints, groups: Ints, emphasis: Floats, tally: Floats) -> None:
    for k in range(len(scores)):
        tally[np.uint64(max(scores[k], 0)) // np.uint64(LEVEL), groups[k]] += emphasis[k]


@kernel
def _count_sites(
    codes: Array, places: Ints, shares: Floats, weights: Ints, both: bool, counts: Floats
) -> None:
    width, last = len(weights), counts.shape[1] - 1
    flank = (last + 1 - width) // 2
    votes = np.zeros(last + 1, np.int64)
    for k in range(len(places)):
        first, lead = places[k], 0
        for i in range(width):
            code = codes[first + i]
            votes[flank + i] = weights[i, code] - weights[width - 1 - i, 3 - code]
            lead += votes[flank + i]
        reverse = shares[k] / (1.0 + 2.0 ** (lead / BIT)) if both else 0.0
        while first > max(places[k] - flank, 0) and codes[first - 1] != UNKNOWN:
            first -= 1
        for i in range(first, places[k] + width + flank):
            code, column = codes[i], i - places[k] + flank
            if code == UNKNOWN:
                break
            blind = reverse
            if both and votes[column] and abs(lead - votes[column]) < 6 * BIT:
                blind = shares[k] / (1.0 + 2.0 ** ((lead - votes[column]) / BIT))
            for matrix, share in enumerate((reverse, blind)):
                counts[matrix, column, code] += shares[k] - share
                counts[matrix, last - column, 3 - code] += share
