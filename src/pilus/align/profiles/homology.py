"""Rows that are on the other strand, and rows that are homologous to no other."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from pilus.align.data.family import Family
from pilus.align.pairs.anchors import anchored
from pilus.align.pairs.words import SHARED_RESIDUES, words_of
from pilus.align.profiles.grouping import spanning
from pilus.align.profiles.profile import (
    BEGINS,
    CELLS,
    ENDS,
    Aligner,
    Placed,
    aligner_of,
    evenly_placed,
    pair_up,
    prepared,
)
from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import clock, kernel
from pilus.numerics.spans import spans

HUBS = 64
"""Each row takes its strand from the nearest of about so many."""
PLAIN = 0.25, 0.15
"""A word distance that needs no further proof, if the other strand's is larger by the second."""
ANCHOR_NATS, TABLE_NATS = 6.0, 10.0
"""By how much one strand must beat the other: by anchors, or else by all alignments."""
CLEAR = 0.4
"""The log odds for each residue in its column from which a row is plainly related."""
RELATED, PLAINLY = 3.5, 10.0
"""The standard deviations by which a row must beat its shuffles; and a family's better rows."""
LEAST_SPREAD, SHUFFLES, SHORTEST = 2.0, 8, 40
TEST_CELLS = 5e7
"""The dynamic programming that either test may spend."""

_COMPLEMENT = np.array([3, 2, 1, 0, 4], np.uint8)
_LETTERS = "ACGRYKMBDHVTU", "TGCYRMKVHDBAA"


def reverse_complement(row: str, rna: bool) -> str:
    """The other strand, in the same case; with U if the row has no T, and has U or is `rna`."""
    ours, theirs = _LETTERS
    if (rna or "U" in row.upper()) and "T" not in row.upper():
        theirs = theirs.replace("T", "U")
    return row.translate(str.maketrans(ours + ours.lower(), theirs + theirs.lower()))[::-1]


def oriented(family: Family, deadline: float = math.inf) -> tuple[Family, list[str]]:
    """The family with each row on the strand of most of its relatives, and the rows turned.

    Fixed rows are never turned, and set the strand. In a tie the first row sets it. Once the clock
    has passed the `deadline`, only the rows whose words leave no doubt are judged.
    """
    roots, opposite = _strands(family, deadline)
    votes = np.ones(len(family))
    votes[: len(family.fixed_rows)] = len(family)
    votes[np.unique(roots, return_index=True)[1]] += 0.5
    balance = np.bincount(roots, np.where(opposite, votes, -votes))
    turned = opposite != (balance[roots] > 0)
    turned[: len(family.fixed_rows)] = False
    if not turned.any():
        return family, []
    rows = list(family.rows.sequences)
    for row in np.flatnonzero(turned):
        rows[row] = reverse_complement(rows[row], family.alphabet == "rna")
    names = [family.rows.names[row] for row in np.flatnonzero(turned)]
    return replace(family, rows=family.rows._replace(sequences=rows)), names


def _strands(family: Family, deadline: float) -> tuple[Ints, Flags]:
    """For each row, the root of its tree of relatives, and whether it is opposite to that."""
    words, count, aligner = words_of(family), len(family), aligner_of(family)
    forward = words.sketches(family.codes, family.offsets)
    backward = words.sketches(
        _COMPLEMENT[family.codes[::-1]], family.offsets[-1] - family.offsets[::-1]
    )
    spread = np.linspace(0, count - 1, min(count, HUBS)).astype(np.int64)
    hubs = np.unique([0, *spread, *np.argsort(-family.lengths, kind="stable")[: HUBS // 8]])
    same = words.distances(forward, forward[hubs])
    other = words.distances(backward, forward[hubs])[::-1]
    either = np.minimum(same, other)
    # The hubs hang from the longest of them, and the other rows from the hubs.
    tree = np.array(list(spanning(either[hubs], int(family.lengths[hubs].argmax()))))
    rest = np.setdiff1d(np.arange(count), hubs)
    rows = np.append(hubs[tree[:, 0]], rest)
    places = np.append(tree[:, 1], either[rest].argmin(axis=1))
    apart, parents = same[rows, places] - other[rows, places], hubs[places]
    plain = (either[rows, places] < PLAIN[0]) & (abs(apart) > PLAIN[1])
    plain &= np.minimum(family.lengths[rows], family.lengths[parents]) > 100
    verdicts, doubtful = np.where(apart < 0, 1, -1) * plain, np.flatnonzero(~plain | (apart > 0))

    def strands(k: int) -> tuple[Array, Array, Array]:
        x, y = (family.codes[family.span(row)] for row in (rows[k], parents[k]))
        return x, _COMPLEMENT[x[::-1]], y

    def by_anchors(k: int) -> None:
        if clock() < deadline:
            *both, y = strands(k)
            ahead, back = (anchored(x, y, aligner.scores)[1] for x in both)
            clear = max(ahead, back) > 2 * max(min(ahead, back), 0) + ANCHOR_NATS
            verdicts[k] = clear * (1 if ahead > back else -1)

    side_by_side(by_anchors, doubtful.tolist())
    cells = TEST_CELLS
    for k in np.flatnonzero(verdicts == 0).tolist():
        cost = 2 * family.lengths[rows[k]] * family.lengths[parents[k]]
        if cost <= cells and clock() < deadline:
            *both, y = map(aligner.sequence, strands(k))
            ahead, back = (pair_up(x, y, aligner).log_odds for x in both)
            verdicts[k] = np.sign(ahead - back) * (abs(ahead - back) > TABLE_NATS)
            cells -= cost
    roots, opposite = np.arange(count), np.zeros(count, np.bool_)
    for row, hub, verdict in zip(rows.tolist(), parents.tolist(), verdicts.tolist(), strict=True):
        if verdict:
            roots[row], opposite[row] = roots[hub], opposite[hub] != (verdict < 0)
    return roots, opposite


def unrelated(family: Family, columns: Array) -> list[str]:
    """The rows that fit the others' alignment no better than their own letters do when shuffled.

    The rows that agree least with their columns are tested, until two in turn have passed. None
    is named in a family so remote that its better rows barely pass, where the test cannot tell.
    """
    aligner, rows = aligner_of(family), np.arange(len(family))
    placed = evenly_placed(family, columns)
    counts = aligner.profile(placed, rows)[:, :BEGINS] * len(family)
    others = np.einsum("cl,lk->ck", counts, aligner.odds) - aligner.odds.diagonal()
    gains = np.log(np.maximum(others + 1, 1e-3) / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    gains[:, -1] = 0
    scores, known = np.zeros(len(family)), np.zeros(len(family))
    some = partial(_agreement, placed, gains, scores, known)
    side_by_side(some, spans(len(family), len(columns) / SHARED_RESIDUES))
    tested = np.flatnonzero(known >= SHORTEST)
    tested = tested[np.argsort(scores[tested] / known[tested], kind="stable")]
    suspects = tested[(scores < CLEAR * known)[tested] & (tested >= len(family.fixed_rows))]
    found, passed, cells = dict[int, float](), 0, TEST_CELLS
    for row in suspects.tolist():
        if passed == 2 or cells < 0:
            break
        cells -= SHUFFLES * min(family.lengths[row] * family.lengths.max(), CELLS)
        passed += 1
        if (excess := _excess(aligner, placed, row)) < RELATED:
            found[row], passed = excess, 0
    if not found:
        return []
    better = int(tested[3 * len(tested) // 4])
    excess = found[better] if better in found else _excess(aligner, placed, better)
    if excess < RELATED:
        found[better] = excess
    if excess > PLAINLY or (excess < RELATED and np.mean(list(found.values())) < 1):
        return [family.rows.names[row] for row in sorted(found)]
    return []


@kernel(allocates=False)
def _agreement(
    placed: Placed, gains: Floats, scores: Floats, known: Floats, span: tuple[int, int]
) -> None:
    """For a span of rows, add up their residues' gains in their columns, and count the known."""
    for row in range(span[0], span[1]):
        score, count = 0.0, 0
        for residue in range(placed.offsets[row], placed.offsets[row + 1]):
            score += gains[placed.places[residue], placed.codes[residue]]
            count += placed.codes[residue] < gains.shape[1] - 1
        scores[row], known[row] = score, count


def _excess(aligner: Aligner, placed: Placed, row: int) -> float:
    """By how many standard deviations a row fits the others' profile better than its shuffles."""
    others = np.delete(np.arange(len(placed.weights)), row)
    others = others[:: 1 + len(others) // 500].copy()
    profile = aligner.profile(placed._replace(weights=0 * placed.weights + 1 / len(others)), others)
    present = profile[:, :BEGINS].sum(axis=1)
    usual = present > 0.02 * present.max()
    for field in BEGINS, ENDS:  # rows that begin or end in a column that is left out
        profile[usual, field] = np.diff(profile[:, field].cumsum()[usual], prepend=0)
    target, rng = prepared(profile[usual]), np.random.default_rng(0)
    codes = placed.codes[placed.offsets[row] : placed.offsets[row + 1]]
    own, null = pair_up(aligner.sequence(codes), target, aligner), list[float]()
    while len(null) < SHUFFLES and (not null or own.log_odds < max(null) + 50 + len(codes) / 20):
        null.append(pair_up(aligner.sequence(rng.permutation(codes)), target, aligner).log_odds)
    return float((own.log_odds - np.mean(null)) / max(np.std(null), LEAST_SPREAD))
