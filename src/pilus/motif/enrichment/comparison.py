"""The test of a known motif: do test sequences hold better sites than their composition explains?

It is the score test of a logistic regression of a sequence's set on its best site, given its GC,
CpG and length.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilus.motif.data.bases import composition
from pilus.motif.data.contrast import GROUPS, SHUFFLED, TEST, Contrast
from pilus.motif.matrices.significance import GENOMIC_ODDS, log_normal_tail, log_tail
from pilus.motif.matrices.weights import best_sites, log_odds, score_tails
from pilus.numerics.arrays import Flags, Floats, Ints

CHANCE = 0.2
"""A site counts if about this share of random sequences, or fewer, has one as good."""

MOST_NATS = 5.0
"""A site counts for more the rarer it is, until it is so many nats rarer than that."""

MANY = 2000
"""From so many sequences with a site on, the statistic is taken as normal."""

CENTRES = 0.1, 0.25, 0.5
"""The central shares of a sequence that are tested for an excess of sites."""

POSITION_BINS = 25


class Tested(NamedTuple):
    """The natural logs of two p-values; and a threshold, with the sites that reach it."""

    log_p: float
    central_log_p: float
    threshold: int
    test_share: float
    control_share: float
    positions: Ints


@dataclass(frozen=True, eq=False)
class Comparison:
    """A test set and either a control or shuffles. The contrast has all rows, in order."""

    contrast: Contrast

    def test(self, counts: Floats) -> Tested:
        contrast, weights = self.contrast, log_odds(counts, self._background)
        least, tails = score_tails(weights, self._background)
        chance = max(CHANCE / self._windows, tails[-1])
        floor = least + int(np.count_nonzero(tails > chance))
        best = best_sites(contrast.bases, contrast.rows, weights, contrast.both, floor)
        rows = np.flatnonzero(best.scores >= floor)
        scores = best.scores[rows]
        rarity = np.log(chance / np.maximum(tails[scores - least], 1e-300))
        values = np.zeros(len(contrast.rows))
        values[rows] = 0.5 + np.minimum(rarity, MOST_NATS)

        levels = (2 * np.minimum(rarity, 2 * MOST_NATS)).astype(np.int64)
        cells = (levels.max(initial=0) + 1) * GROUPS
        tally = np.bincount(levels * GROUPS + contrast.groups[rows], None, cells)
        hits = tally.reshape(-1, GROUPS)[::-1].cumsum(axis=0)[::-1].astype(np.float64)
        level = int(contrast.enrichment(hits).argmax())
        shares = hits[level] / np.maximum(contrast.sizes, 1)
        sites = rows[(levels >= level) & self._is_test[rows]]
        central, positions = self._central(sites, best.places[sites], len(weights))
        threshold = int(scores[levels >= level].min(initial=least + len(tails) - 1))
        return Tested(
            self._log_p(values, len(rows)), central, threshold, float(shares[TEST]),
            float(shares[1:].sum()), positions,
        )  # fmt: skip

    def _log_p(self, values: Floats, sites: int) -> float:
        if self.contrast.sizes[SHUFFLED]:
            values = np.where(self._is_test, values / GENOMIC_ODDS, values)
        values = self._residuals(values)
        if np.ptp(self.contrast.emphasis):
            values = self._residuals(values * self.contrast.emphasis)
        chances, reached = self._chances, float(values[self._is_test].sum())
        variance = float((values**2 * chances * (1 - chances)).sum())
        if variance < 1e-9:
            return 0.0
        if sites < MANY:
            return log_tail(values, chances, reached)
        return log_normal_tail((reached - (values * chances).sum()) / math.sqrt(variance))

    def _central(self, rows: Ints, places: Ints, width: int) -> tuple[float, Ints]:
        """The binomial test of sites near the middle, and the sites by their place."""
        from scipy.special import bdtrc

        firsts, ends = self.contrast.bases.extents
        windows = ends[rows] - firsts[rows] - width + 1
        along = (places - firsts[rows] + 0.5) / windows
        log_ps = [0.0]
        for centre in CENTRES if len(rows) else ():
            # The windows on either side that are not central, which rounding must not blur.
            outer = np.floor(windows * (1 - centre) / 2)
            inside = np.count_nonzero(np.abs(along - 0.5) < 0.5 - outer / windows)
            chance = float((1 - 2 * outer / windows).mean())
            if (p := bdtrc(inside - 1, len(rows), chance)) > 1e-300:
                log_ps.append(math.log(p * len(CENTRES)))
            else:
                log_ps.append(
                    log_tail(np.ones(len(rows)), np.full(len(rows), chance), inside - 0.5)
                )
        return min(log_ps), np.bincount((along * POSITION_BINS).astype(int), None, POSITION_BINS)

    def _residuals(self, values: Floats) -> Floats:
        """Less what the covariates explain."""
        slopes = np.einsum("ij,j", self._projection, values)
        residuals: Floats = values - np.einsum("ij,i", self._design, slopes)
        return residuals

    @cached_property
    def _is_test(self) -> Flags:
        is_test: Flags = self.contrast.groups == TEST
        return is_test

    @cached_property
    def _background(self) -> Floats:
        return composition(self.contrast.bases.tallies, self.contrast.both)

    @cached_property
    def _windows(self) -> float:
        return (1 + self.contrast.both) * max(float(self.contrast.windows(10).mean()), 10)

    @cached_property
    def _design(self) -> Floats:
        """(covariate, sequence): a constant, and those that vary, standardised."""
        bases = self.contrast.bases
        known = np.maximum(bases.known, 1)
        gc, cpg = bases.tallies[:, 1:3].sum(axis=1) / known, bases.tallies[:, 4] / known
        covariates = [gc, (gc - gc.mean()) ** 2, np.sqrt(cpg), np.log(known)]
        scaled = [(x - x.mean()) / x.std() for x in covariates if x.std() > 1e-9]
        return np.array([np.ones(len(known)), *scaled])

    @cached_property
    def _chances(self) -> Floats:
        """Each sequence's chance of being a test one, from its covariates alone."""
        design = self._design
        slopes: Floats = np.zeros(len(design))
        for _ in range(25):
            chances = 0.5 + 0.5 * np.tanh(np.einsum("ij,i", design, slopes) / 2)
            slope = np.einsum("ij,j", design, self._is_test - chances) - 0.01 * slopes
            step = np.linalg.solve(self._curvature(chances, 0.01), slope)
            if np.abs(step).max() < 1e-6:
                break
            slopes += step / max(1.0, float(np.abs(step).max()) / 2)
        return np.asarray(chances.clip(1e-4, 1 - 1e-4), np.float64)

    @cached_property
    def _projection(self) -> Floats:
        weighted = self._design * self._chances * (1 - self._chances)
        return np.linalg.solve(self._curvature(self._chances, 1e-9), weighted).astype(np.float64)

    def _curvature(self, chances: Floats, ridge: float) -> Floats:
        design = self._design
        products = np.einsum("ij,kj", design * chances * (1 - chances), design)
        curvature: Floats = products + ridge * np.eye(len(design))
        return curvature
