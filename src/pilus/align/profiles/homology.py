"""Rows that are on the other strand, and rows that are homologous to no other."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pilus.align.data.family import Family
from pilus.align.pairs.anchors import anchored
from pilus.align.pairs.words import words_of
from pilus.align.profiles.grouping import spanning
from pilus.align.profiles.profile import BEGINS, CELLS, ENDS, Aligner, Placed, evenly_placed
from pilus.numerics.arrays import Array, Flags, Ints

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


def reverse_complement(row: str) -> str:
    """The other strand, in the same case, and with U if the row has U and no T."""
    ours, theirs = _LETTERS
    if "U" in row.upper() and "T" not in row.upper():
        theirs = theirs.replace("T", "U")
    return row.translate(str.maketrans(ours + ours.lower(), theirs + theirs.lower()))[::-1]


def oriented(family: Family) -> tuple[Family, list[str]]:
    """The family with each row on the strand of most of its relatives, and the rows turned.

    Fixed rows are never turned, and set the strand. In a tie the first row sets it.
    """
    roots, opposite = _strands(family)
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
        rows[row] = reverse_complement(rows[row])
        if family.alphabet == "rna" and "T" not in family.rows.sequences[row].upper():
            rows[row] = rows[row].replace("T", "U").replace("t", "u")
    names = [family.rows.names[row] for row in np.flatnonzero(turned)]
    return replace(family, rows=family.rows._replace(sequences=rows)), names


def _strands(family: Family) -> tuple[Ints, Flags]:
    """For each row, the root of its tree of relatives, and whether it is opposite to that."""
    words, count, judge = words_of(family), len(family), _Judge(family)
    forward = words.sketches(family.codes, family.offsets)
    backward = words.sketches(
        _COMPLEMENT[family.codes[::-1]], family.offsets[-1] - family.offsets[::-1]
    )
    spread = np.linspace(0, count - 1, min(count, HUBS)).astype(np.int64)
    hubs = np.unique([0, *spread, *np.argsort(-family.lengths, kind="stable")[: HUBS // 8]])
    same = words.distances(forward, forward[hubs])
    other = words.distances(backward, forward[hubs])[::-1]
    either = np.minimum(same, other)
    roots, opposite = np.arange(count), np.zeros(count, np.bool_)

    def link(row: int, place: int) -> None:
        hub, apart = hubs[place], same[row, place] - other[row, place]
        plain = either[row, place] < PLAIN[0] and abs(apart) > PLAIN[1]
        sure = plain and apart < 0 and min(family.lengths[row], family.lengths[hub]) > 100
        if verdict := 1 if sure else judge.strand(row, hub):
            roots[row], opposite[row] = roots[hub], opposite[hub] != (verdict < 0)

    # The hubs hang from the longest of them, and the other rows from the hubs.
    for place, parent in spanning(either[hubs], int(family.lengths[hubs].argmax())):
        link(hubs[place], parent)
    nearest = either.argmin(axis=1)
    for row in np.setdiff1d(np.arange(count), hubs).tolist():
        link(row, nearest[row])
    return roots, opposite


class _Judge:
    """Tells two rows' strands by their anchors, or by whole tables while `cells` are left."""

    def __init__(self, family: Family) -> None:
        self.family, self.aligner, self.cells = family, Aligner(family), TEST_CELLS

    def strand(self, row: int, other: int) -> int:
        """1 if they are on one strand, -1 if on opposite ones, and 0 if that does not show."""
        x, y = (self.family.codes[self.family.span(k)] for k in (row, other))
        strands, aligner = (x, _COMPLEMENT[x[::-1]]), self.aligner
        ahead, back = (anchored(own, y, aligner.scores)[1] for own in strands)
        if max(ahead, back) > 2 * max(min(ahead, back), 0) + ANCHOR_NATS:
            return 1 if ahead > back else -1
        if 2 * len(x) * len(y) > self.cells:
            return 0
        self.cells -= 2 * len(x) * len(y)
        target = aligner.sequence(y)
        ahead, back = (aligner.sequence(own).pair_up(target).log_odds for own in strands)
        return int(np.sign(ahead - back)) * (abs(ahead - back) > TABLE_NATS)


def unrelated(family: Family, columns: Array) -> list[str]:
    """The rows that fit the others' alignment no better than their own letters do when shuffled.

    The rows that agree least with their columns are tested, until two in turn have passed. None
    is named in a family so remote that its better rows barely pass, where the test cannot tell.
    """
    aligner, rows = Aligner(family), np.arange(len(family))
    placed = evenly_placed(family, columns)
    counts = aligner.profile(placed, rows)[:, :BEGINS] * len(family)
    others = np.einsum("cl,lk->ck", counts, aligner.odds) - aligner.odds.diagonal()
    gains = np.log(np.maximum(others + 1, 1e-3) / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    gains[:, -1] = 0
    scores, known = np.zeros(len(family)), np.zeros(len(family))
    for row in range(len(family)):
        span = family.span(row)
        scores[row] = gains.take(columns[span] * gains.shape[1] + family.codes[span]).sum()
        known[row] = np.count_nonzero(family.codes[span] < aligner.letters)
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


def _excess(aligner: Aligner, placed: Placed, row: int) -> float:
    """By how many standard deviations a row fits the others' profile better than its shuffles."""
    others = np.delete(np.arange(len(placed.weights)), row)
    others = others[:: 1 + len(others) // 500].copy()
    profile = aligner.profile(placed._replace(weights=0 * placed.weights + 1 / len(others)), others)
    present = profile[:, :BEGINS].sum(axis=1)
    usual = present > 0.02 * present.max()
    for field in BEGINS, ENDS:  # rows that begin or end in a column that is left out
        profile[usual, field] = np.diff(profile[:, field].cumsum()[usual], prepend=0)
    target, rng = aligner.prepared(profile[usual]), np.random.default_rng(0)
    codes = placed.codes[placed.offsets[row] : placed.offsets[row + 1]]
    own, null = aligner.sequence(codes).pair_up(target), list[float]()
    while len(null) < SHUFFLES and (not null or own.log_odds < max(null) + 50 + len(codes) / 20):
        null.append(aligner.sequence(rng.permutation(codes)).pair_up(target).log_odds)
    return float((own.log_odds - np.mean(null)) / max(np.std(null), LEAST_SPREAD))
