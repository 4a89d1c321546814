"""A profile sums up aligned rows column by column. Two are joined by their likeliest pairs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.align.data.columns import Side
from pilus.align.data.family import Family
from pilus.align.objectives.consistency import heaviest_chain
from pilus.align.pairs import model as models
from pilus.align.pairs.anchors import band_of, sure_partners
from pilus.align.profiles import table
from pilus.align.profiles.doubt import in_doubt, resolved
from pilus.align.profiles.table import Tables, column_posteriors
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

CELLS = 2e7
"""About the most cells of dynamic programming in one join."""
MARGIN = 1
NOVEL = 0.03
"""The weight of a gap that no row has, beside the share of the rows that have one."""
SHARPEN = 0.2
"""A letter's share s counts as s * (s + SHARPEN), which leans a column towards its ancestor."""
OVERHANG = 20.0
"""The most that the length of an overhang costs, so that a fragment may lie anywhere."""

# A profile is an array (columns, fields). Its first fields are the weight of the rows with each
# letter and with an unknown one. Then come those of the rows that begin and that end there, the
# number of residues, and the summed probability of their pairs.
BEGINS, ENDS, DEPTH, SURE = range(-4, 0)
_BEGUN, _ENDED, _PASSED, _FILLED = range(4)


class Placed(NamedTuple):
    """Rows that are aligned within their clusters.

    Attributes
    ----------
    codes, offsets
        As the family has them.
    places
        Each residue's column in its cluster, or -1 for an insertion that is left unaligned.
    weights
        Of the rows; they add up to 1 in each cluster.
    confidence
        That of each residue's column.
    """

    codes: Array
    offsets: Ints
    places: Array
    weights: Floats
    confidence: Array


class Costs(NamedTuple):
    """A pair model's weights, and each letter's log factor on a gap nearby."""

    short_open: float
    short_more: float
    long_open: float
    long_more: float
    end_open: float
    end_more: float
    nearby: Floats


class Pairing(NamedTuple):
    """Each column's partner in the other profile or -1, and its probability.

    `log_odds` is of all their alignments; a column that anchors settle counts 1.
    """

    partners: Ints
    chances: Floats
    log_odds: float


class Prepared(NamedTuple):
    """A profile with its consensus `codes`, their `columns`, and its `layout`."""

    profile: Floats
    codes: Array
    columns: Ints
    layout: Floats


class Aligner(NamedTuple):
    """The model by which a family's profiles are paired up.

    Attributes
    ----------
    scores, odds
        Of two letters: in an anchor, and in a table.
    """

    letters: int
    scores: Floats
    odds: Array
    costs: Costs

    def profile(self, placed: Placed, rows: Ints) -> Floats:
        """Of some rows of one cluster."""
        return profile_of(placed, rows, self.letters)

    def sequence(self, codes: Array) -> Prepared:
        """A sequence, ready to be paired up."""
        count = len(codes)
        places, confidence = np.arange(count, dtype=np.int32), np.zeros(count, np.float32)
        placed = Placed(codes, np.array([0, count]), places, np.ones(1), confidence)
        return prepared(self.profile(placed, np.arange(1)))


def aligner_of(family: Family) -> Aligner:
    """For a family's alphabet and lengths."""
    model, letters = models.PROTEIN_PROFILES if family.protein else models.DNA, len(family.letters)
    long_more = min(model.long_more, 100 / family.lengths.max())  # or a gap could underflow
    gaps = np.exp(-np.array([model.short_open, model.short_more, model.long_open, long_more]))
    costs = Costs._make([*gaps, model.end_open, model.end_more, model.gap_logs(letters)])
    odds = model.odds(family.protein).astype(np.float32)
    return Aligner(letters, models.anchor_scores(family), odds, costs)


@kernel
def prepared(profile: Floats) -> Prepared:
    """A profile, ready to be paired up."""
    codes, columns = consensus(profile)
    return Prepared(profile, codes, columns, _layout(profile))


@kernel
def pair_up(a: Prepared, b: Prepared, aligner: Aligner) -> Pairing:
    """The pairs of columns that have the most probability in all."""
    width = len(a.profile)
    if _is_unknown(a.codes, aligner.letters) or _is_unknown(b.codes, aligner.letters):
        # Nothing says where a row of unknown letters lies, so it adds no columns and no doubt.
        partners, chances = np.empty(width, np.int64), np.empty(width)
        for i in range(width):
            partners[i], chances[i] = (i, 1.0) if i < len(b.profile) else (-1, 0.0)
        return Pairing(partners, chances, 0.0)
    anchors = sure_partners(a.codes, b.codes, aligner.scores)
    doubt = in_doubt(anchors, (a.codes, a.columns), (b.codes, b.columns), width, len(b.profile))
    shares, down = _weights(a.profile, a.layout, doubt.ours, aligner.costs)
    theirs, across = _weights(b.profile, b.layout, doubt.theirs, aligner.costs)
    n, m, tables = len(down), len(across), Tables(shares, _odds(theirs, aligner.odds), down, across)
    library, log_odds = column_posteriors(tables, band_of(doubt.sure, m, MARGIN, CELLS))
    starts, each = np.empty(n + m + 1, np.int64), np.empty(n + m + 1, np.int32)
    for k in range(n + m + 1):
        starts[k] = each[k] = k
    found = heaviest_chain(Side(starts[: n + 1], each), Side(starts[: m + 1], each[n:]), library)
    settled = 0
    for partner in doubt.settled:
        settled += partner >= 0
    partners, chances = resolved(doubt, found, library)
    return Pairing(partners, chances, log_odds + settled)


@kernel(allocates=False)
def _is_unknown(codes: Array, unknown: int) -> bool:
    k = 0
    while k < len(codes) and codes[k] == unknown:
        k += 1
    return k == len(codes)


@kernel
def profile_of(placed: Placed, rows: Ints, letters: int) -> Floats:
    """The profile of some rows of one cluster."""
    codes, offsets, places, weights, confidence = placed
    ends, width = np.empty(len(rows), np.int64), 0
    for k in range(len(rows)):
        ends[k] = offsets[rows[k] + 1]
        while ends[k] > offsets[rows[k]] and places[ends[k] - 1] < 0:
            ends[k] -= 1
        if ends[k] > offsets[rows[k]]:
            width = max(width, places[ends[k] - 1] + 1)
    profile = np.zeros((width, letters + 1 - BEGINS))
    for k in range(len(rows)):
        weight = beginning = weights[rows[k]]
        for residue in range(offsets[rows[k]], ends[k]):
            column = places[residue]
            if column >= 0:
                profile[column, codes[residue]] += weight
                profile[column, BEGINS] += beginning
                profile[column, ENDS] += weight * (residue == ends[k] - 1)
                profile[column, SURE] += profile[column, DEPTH] * confidence[residue]
                profile[column, DEPTH] += 1
                beginning = 0.0
    return profile


@kernel(inline=True, allocates=False)
def _present(profile: Floats, column: int) -> float:
    weight = 0.0
    for letter in range(profile.shape[1] + BEGINS):
        weight += profile[column, letter]
    return weight


@kernel
def consensus(profile: Floats) -> tuple[Array, Ints]:
    """The commonest letter of each column that most rows around it fill, and those columns."""
    codes, columns = np.empty(len(profile), np.uint8), np.empty(len(profile), np.int64)
    unknown, spanning, count = profile.shape[1] + BEGINS - 1, 0.0, 0
    for column in range(len(profile)):
        spanning += profile[column, BEGINS]
        best, most = unknown, 0.0
        for letter in range(unknown):
            if profile[column, letter] > most:
                best, most = letter, profile[column, letter]
        codes[count], columns[count] = best, column
        count += _present(profile, column) > 0.499 * spanning
        spanning -= profile[column, ENDS]
    return codes[:count], columns[:count]


@kernel
def _odds(shares: Array, odds: Array) -> Array:
    """Of pairing each letter with each column."""
    found = np.zeros((len(odds), len(shares)), np.float32)
    for column in range(len(shares)):
        for other in range(len(odds)):
            if shares[column, other]:
                for letter in range(len(odds)):
                    found[letter, column] += odds[other, letter] * shares[column, other]
    return found


@kernel
def _layout(profile: Floats) -> Floats:
    """The running totals before each column and after the last, and how full each column is."""
    layout = np.empty((len(profile) + 1, _FILLED + 1))
    begun = ended = passed = 0.0
    for column in range(len(profile) + 1):
        layout[column, _BEGUN], layout[column, _ENDED], layout[column, _PASSED] = (
            begun,
            ended,
            passed,
        )
        if column < len(profile):
            present, begun = _present(profile, column), begun + profile[column, BEGINS]
            layout[column, _FILLED] = min(max(present / max(begun - ended, 1e-12), 1e-6), 1.0)
            ended, passed = ended + profile[column, ENDS], passed + present
    return layout


@kernel
def _weights(profile: Floats, layout: Floats, columns: Ints, costs: Costs) -> tuple[Array, Floats]:
    """Some columns' shares of the letters, and their weights in the table.

    The rows are taken to go from filled columns to gaps and back as seldom as their numbers allow.
    """
    width, count, unknown = len(profile), len(columns), profile.shape[1] + BEGINS - 1
    shares, weights = np.zeros((count, unknown + 1), np.float32), np.empty((count, table.WEIGHTS))
    leaning = np.zeros(count)
    for k in range(count):
        letters, known, mass = profile[columns[k]], 0.0, 0.0
        for letter in range(unknown):
            known, mass = known + letters[letter], mass + letters[letter] ** 2
        shares[k, unknown], mass = known <= 0, mass + SHARPEN * known**2
        for letter in range(unknown):
            if letters[letter] > 0:
                shares[k, letter] = letters[letter] * (letters[letter] + SHARPEN * known) / mass
                leaning[k] += letters[letter] * costs.nearby[letter]
    for k in range(count):
        own, column = weights[k], columns[k]
        here, there = layout[column, _FILLED], layout[min(column + 1, width - 1), _FILLED]
        before = min(costs.end_more * layout[column, _PASSED], OVERHANG)
        after = min(
            costs.end_more * (layout[width, _PASSED] - layout[column + 1, _PASSED]), OVERHANG
        )
        going_on = layout[width, _ENDED] - layout[column + 1, _ENDED]
        own[table.START] = here * np.exp(-costs.end_open * layout[column, _BEGUN] - before)
        own[table.END] = np.exp(-costs.end_open * going_on - after)
        near = 0.0
        for other in range(max(k - 3, 0), min(k + 5, count)):
            near += leaning[other] * models.NEARBY[other - k + 3]
        masked = shares[k, unknown] * shares[min(k + 1, count - 1), unknown]
        own[table.OPENNESS] = models.MASKED if masked else np.exp(near)
        stay, gapped = min(there / here, 1.0), 1 - here
        own[table.STAY], own[table.OWN_OPEN] = stay, 1 - stay
        free = models.MASKED if masked else 1.0
        own[table.SHORT_OPEN] = free * stay * costs.short_open
        own[table.LONG_OPEN] = free * costs.long_open
        more = 1 - there * (1 - costs.short_more)
        own[table.SHORT_MORE] = (min(gapped, 1 - there) + NOVEL * more) / (gapped + NOVEL)
        own[table.SHORT_CLOSE] = (max(there - here, 0.0) + NOVEL * there) / (gapped + NOVEL)
        own[table.LONG_MORE], own[table.LONG_CLOSE] = 1 - there * (1 - costs.long_more), there
    return shares, weights


def evenly_placed(family: Family, columns: Array, count: int = 0) -> Placed:
    """An alignment of a family, or of its first `count` rows, as one cluster of equal weights."""
    weights = np.full(len(family), 1 / (count or len(family)))
    return Placed(family.codes, family.offsets, columns, weights, np.zeros(len(columns), "f4"))
