"""From a seed to the nearest matrix of greatest likelihood.

A model is a set of sites and a run of columns. Its score is the log of its likelihood ratio against
the background, with the columns' probabilities integrated out, times the prior chance of where the
sites lie. So it pays for its own size, and models of any width compare. A climb chooses the sites
for the columns and the columns for the sites, in turn.

A sequence has zero or one site, unless further ones are good enough to pay for their lesser prior.
A palindrome ties each column to its opposite, and so pays for half as many.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.motif.data.bases import UNKNOWN, slices
from pilus.motif.likelihood.text import Text
from pilus.motif.matrices.sieve import LANES, losses_of, lowest_bit, passing
from pilus.motif.matrices.weights import BIT
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

STEPS = 8
PART_WORK = 8_000_000
"""Workers share the seeds in parts of this many seeds times bases."""

SHORTEST = 4
FADING = 3
SITE_PRIOR = 1.0, 1.0, 0.5, 0.3, 0.2, 0.1
"""The Dirichlet prior of the shares of sequences with 0, 1, 2 and up to 5 sites."""

MAJOR, MINOR, EVEN = 4.0, 0.15, 0.7
"""A column's Dirichlet prior either favours one base or is even."""

COLUMN_COST, SPACER_COST = 1.5, 0.4
"""In nats, of a column that has its own probabilities and of one that is background."""

LEVELS, LEVELS_A_NAT, LOWEST = 256, 8, -4.0
"""Windows are sorted in LEVELS steps of their odds, from LOWEST nats up."""

_NAT = BIT / math.log(2)
_PRIORS = MAJOR, MINOR, MAJOR + 3 * MINOR, EVEN, 4 * EVEN
_MAJOR, _MINOR, _SHARP_TOTAL, _EVEN, _EVEN_TOTAL = range(5)
_SURPRISE, _TELLS = 4, 4
"""After its four counts, a column of sites has their surprise; and one of a model, a flag."""


class Model(NamedTuple):
    """A score, (width, 4) counts, and which columns are more than background."""

    score: float
    counts: Floats
    telling: Array

    def filled(self, background: Floats) -> Floats:
        """The counts, with background in place of the flanks that some sites lack."""
        totals = self.counts.sum(axis=1, keepdims=True)
        counts: Floats = self.counts + (totals.max() - totals) * background
        return counts


class Workspace(NamedTuple):
    """The arrays of a climb.

    Attributes
    ----------
    heads, links, odds
        For each level its first window, and for each window the next and its log odds.
    places, sites
        Of the windows, and of those chosen.
    taken, held
        The last step in which a site covered each forward place; and each sequence's sites.
    rising
        For each Dirichlet parameter a and count c, ln(a (a + 1) ... (a + c - 1)).
    """

    heads: Ints
    links: Ints
    odds: Floats
    places: Ints
    sites: Ints
    taken: Array
    held: Ints
    rising: Floats


def search(text: Text, seeds: Array) -> list[Model]:
    """The model that each of some seeds climbs to, best first; see `Background.seeds`."""
    rows, longest = len(text.log_windows), seeds.shape[1]
    room = min(max(8 * rows, 1024), 8192)
    scores, widths = np.full(len(seeds), -np.inf), np.zeros(len(seeds), np.int64)
    models, rising = np.zeros((len(seeds), longest, 5)), _rising(2 * room + 1)

    def climb(part: slice) -> None:
        work = Workspace(
            np.empty(LEVELS, np.int64), np.empty(room, np.int64), np.empty(room),
            np.empty(room, np.int64), np.empty(room, np.int64), np.zeros(text.forward, np.int32),
            np.empty(rows, np.int64), rising,
        )  # fmt: skip
        _climb_all(text, work, seeds[part], scores[part], widths[part], models[part])

    side_by_side(climb, slices(len(seeds), len(seeds) * len(text.codes) / PART_WORK))
    return [
        Model(float(scores[k]), models[k, : widths[k], :4], models[k, : widths[k], _TELLS] > 0)
        for k in np.argsort(-scores, kind="stable").tolist()
        if widths[k]
    ]


@cache
def _rising(size: int) -> Floats:
    terms = np.log(np.add.outer(_PRIORS, np.arange(size)))
    rising: Floats = terms.cumsum(axis=1) - terms
    return rising


@kernel
def _climb_all(
    text: Text, work: Workspace, words: Array, scores: Floats, widths: Ints, models: Floats
) -> None:
    longest, rows = models.shape[1], len(text.log_windows)
    model, columns = np.zeros((longest, 5)), np.zeros((2 * longest, 5))
    fewest = min(max(3 + (rows > 4), rows // 5), 8)
    for seed in range(len(words)):
        width, sites = 0, min(rows // 2 + 1, 40)
        while width < longest and words[seed, width] >= 0:
            for base in range(4):
                model[width, base] = 4.0 * (words[seed, width] == base)
            model[width, _TELLS] = words[seed, width] != UNKNOWN
            width += 1
        for step in range(STEPS):
            _find_windows(text, work, model[:width], math.log(sites / rows))
            # At first a site is given the benefit of the doubt, since the matrix is a rough one.
            doubt, stamp = 1.0 * (step < 2), seed * STEPS + step + 1
            sites, prior = _choose_sites(text, work, width, fewest, doubt, stamp)
            if not sites:
                break
            around = columns[: 2 * longest - width]
            _count_columns(text, work.sites[:sites], width, around)
            strand_nats = sites * math.log(2.0) * (len(text.codes) > text.forward)
            width, gain = _choose_columns(work.rising, around, width, strand_nats, model)
            if gain + prior > scores[seed] + 1e-6:
                scores[seed], widths[seed] = gain + prior, width
                for i in range(width):
                    for k in range(5):
                        models[seed, i, k] = model[i, k]
            elif step >= 2:
                break


@kernel
def _find_windows(text: Text, work: Workspace, model: Floats, log_rate: float) -> None:
    """Sort the windows that may be sites by level. A sequence has exp(log_rate) sites."""
    width, codes, surprise = len(model), text.codes, text.surprise
    logs, weights = np.zeros((width, 4)), np.zeros((width, 4), np.int64)
    best = 0
    for i in range(width):
        total, top = model[i, 0] + model[i, 1] + model[i, 2] + model[i, 3], 0
        for base in range(4 * int(model[i, _TELLS])):
            logs[i, base] = math.log((model[i, base] + 0.3) / (total + 1.2))
            weights[i, base] = int(_NAT * (logs[i, base] - math.log(text.shares[base])))
            top = max(top, weights[i, base])
        best += top
    even = math.log(len(codes) / len(text.log_windows)) - min(log_rate, 0.0)
    losses = losses_of(weights, min(int(_NAT * (even - 2.5)), best - BIT))
    heads, links, odds, places = work.heads, work.links, work.odds, work.places
    for level in range(LEVELS):
        heads[level] = -1
    count, end = 0, len(codes) - width
    for first in range(0, end, LANES):
        bits = passing(text.pairs, first, losses) & ((1 << min(end - first, LANES)) - 1)
        while bits and count < len(places):
            place = first + lowest_bit(bits)
            bits &= bits - 1
            score, seen = -text.log_windows[text.rows[place]], 0
            for i in range(np.uint64(width)):
                code = codes[np.uint64(place) + i]
                seen |= code
                score += logs[i, code & 3] + model[i, _TELLS] * surprise[np.uint64(place) + i]
            level = min(int((score - LOWEST) * LEVELS_A_NAT), LEVELS - 1)
            if seen < UNKNOWN and level >= 0:
                places[count], odds[count], links[count] = place, score, heads[level]
                heads[level] = count
                count += 1


@kernel
def _choose_sites(
    text: Text, work: Workspace, width: int, fewest: int, doubt: float, stamp: int
) -> tuple[int, float]:
    """Take the best windows that do not overlap, in `fewest` sequences or more.

    Returns their count and the log of their prior chance.
    """
    held, taken, rows = work.held, work.taken, len(work.held)
    tally = np.zeros(len(SITE_PRIOR), np.int64)
    tally[0] = rows
    for row in range(rows):
        held[row] = 0
    count = chosen = 0
    total, prior, top, chosen_prior = 0.0, 0.0, -np.inf, 0.0
    for level in range(LEVELS - 1, -1, -1):
        following = work.heads[level]
        while following >= 0:
            window, following = following, work.links[following]
            place = work.places[window]
            row = text.rows[place]
            first = place if place < text.forward else len(text.codes) - place - width
            had = held[row]
            if had + 1 == len(tally) or stamp in (taken[first], taken[first + width - 1]):
                continue
            chance = (tally[had + 1] + SITE_PRIOR[had + 1]) / (tally[had] - 1 + SITE_PRIOR[had])
            change = math.log((had + 1) * chance)
            if had and work.odds[window] + change < 0:
                continue
            for i in range(first, first + width):
                taken[i] = stamp
            tally[had], tally[had + 1], held[row] = tally[had] - 1, tally[had + 1] + 1, had + 1
            work.sites[count] = place
            count += 1
            total += work.odds[window] + change + doubt
            prior += change - text.log_windows[row]
            if total > top and rows - tally[0] >= fewest:
                top, chosen, chosen_prior = total, count, prior
    return chosen, chosen_prior


@kernel(allocates=False)
def _count_columns(text: Text, sites: Ints, width: int, columns: Floats) -> None:
    """Count the sites' bases, with flanks as far as the first unknown base."""
    flank, codes = (len(columns) - width) // 2, text.codes
    for i in range(len(columns)):
        for k in range(5):
            columns[i, k] = 0.0
    for place in sites:
        first = place
        while first > place - flank and codes[first - 1] != UNKNOWN:
            first -= 1
        for i in range(np.uint64(first), np.uint64(place + width + flank)):
            if codes[i] == UNKNOWN:
                break
            column = np.uint64(np.int64(i) - place + flank)
            columns[column, codes[i]] += 1.0
            columns[column, _SURPRISE] += text.surprise[i]


@kernel(allocates=False)
def _gain(rising: Floats, columns: Floats, left: int, right: int) -> float:
    """What a column gains by having its own probabilities; tied to `right`, unless that is -1."""
    sharp = even = 0.0
    total = most = 0
    for base in range(4):
        count = int(columns[left, base] + (right >= 0) * columns[right, 3 - base])
        sharp, even = sharp + rising[_MINOR, count], even + rising[_EVEN, count]
        total, most = total + count, max(most, count)
    sharp += rising[_MAJOR, most] - rising[_MINOR, most] - rising[_SHARP_TOTAL, total]
    likelihood = max(sharp - math.log(4.0), even - rising[_EVEN_TOTAL, total])
    surprise = columns[left, _SURPRISE] + (right >= 0) * columns[right, _SURPRISE]
    return float(likelihood + surprise - COLUMN_COST)


@kernel
def _choose_columns(
    rising: Floats, columns: Floats, width: int, strand_nats: float, model: Floats
) -> tuple[int, float]:
    """Put the best run of columns into `model`, and give its width and its gain.

    A palindrome gains `strand_nats`, since its sites need not choose a strand; 0 rules it out.
    """
    size, longest, flank = len(columns), len(model), (len(columns) - width) // 2
    gains = np.empty(size)
    for i in range(size):
        gains[i] = _gain(rising, columns, i, -1)
    top, first, last, tied = -np.inf, 0, 0, False
    for left in range(flank + width):
        gain = 0.0
        for right in range(left, min(left + longest, size)):
            gain += max(gains[right], -SPACER_COST)
            if gain > top and right - left >= SHORTEST - 1:
                top, first, last = gain, left, right
    for middle in range(2 * flank, 2 * (flank + width) * (strand_nats > 0)):
        gain = strand_nats - COLUMN_COST
        for left in range((middle - 1) // 2, -1, -1):
            right = middle - left
            if right >= size or right - left >= longest:
                break
            gain += max(_gain(rising, columns, left, right), -2 * SPACER_COST)
            if gain > top and right - left >= SHORTEST - 1:
                top, first, last, tied = gain, left, right, True
    # A site fades out, so the columns next to it are shown if they would gain at no cost.
    sums, bests, steps = np.zeros(2), np.zeros(2), np.zeros(2, np.int64)
    room = min(FADING, first, size - 1 - last, (longest - 1 - last + first) // 2)
    for step in range(1, room + 1):
        for side in range(2):
            if tied:
                sums[side] += _gain(rising, columns, first - step, last + step) + COLUMN_COST
            else:
                sums[side] += gains[last + step if side else first - step] + COLUMN_COST
            if sums[side] > bests[side]:
                bests[side], steps[side] = sums[side], step
    first, last = first - steps[0], last + steps[1]
    for i in range(first, last + 1):
        other, at = first + last - i, i - first
        for base in range(4):
            opposite = columns[other, 3 - base] if tied else columns[i, base]
            model[at, base] = (columns[i, base] + opposite) / 2
        if tied:
            model[at, _TELLS] = i != other and _gain(rising, columns, i, other) > -2 * SPACER_COST
        else:
            model[at, _TELLS] = gains[i] > -SPACER_COST
    return last - first + 1, top
