"""Sequences with their background model, and the words that they hold too often for it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.motif.data.bases import PART_BASES, UNKNOWN, Bases, composition
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

ORDER_BASES = 5_000, 80_000
"""The background is a Markov chain of order 1, and of one more from each of these sizes."""

HALF = 5
"""The most bases in half a word."""

REACH, CHANCE = 50, 0.7
"""The background follows the share of G and C within REACH bases, so that a CpG island is no motif.
Of n bases, CHANCE times the root of n may be G or C beyond the usual share by chance."""


class Text(NamedTuple):
    """Sequences for a kernel. If both strands count, their reverse complement follows them.

    Attributes
    ----------
    codes, pairs, rows
        For each place its base, its `Bases.pairs` and its sequence.
    surprise
        For each place, -ln of its base's chance under the background.
    log_windows
        For each sequence, the log of the places where a site could lie.
    shares
        Of the four bases.
    forward
        The places of the forward strand.
    """

    codes: Array
    pairs: Array
    rows: Array
    surprise: Array
    log_windows: Floats
    shares: Floats
    forward: int


class Shape(NamedTuple):
    """The bases of a word on the left, in its gap and on the right."""

    left: int
    gap: int
    right: int


@dataclass(frozen=True, eq=False)
class Background:
    """A Markov chain, and for each shape of seed the chance of each word.

    It serves a set's shuffles as well as the set, since they have the same short words.
    """

    both: bool
    longest: int
    shares: Floats
    transitions: Floats
    shapes: list[Shape]
    chances: dict[tuple[int, int, bool], Floats]

    @classmethod
    def of(cls, bases: Bases, both: bool, longest: int) -> Background:
        size = int(bases.known.sum())
        order = 1 + sum(size >= least for least in ORDER_BASES)
        words = words_of(bases.codes, order + 1)
        counts = np.bincount(words[words >= 0], minlength=4 ** (order + 1)) + 1.0
        counts = (counts + counts[mirrors_of(order + 1)] * both).reshape((4,) * (order + 1))
        transitions = counts / counts.sum(axis=-1, keepdims=True)
        joint = [counts.sum(axis=tuple(range(k, order + 1))) for k in range(order + 2)]
        joint = [x / x.sum() for x in joint]
        # A word that chance puts in about once is the most telling.
        usual = min(max(round(math.log(max(size, 1) * (1 + both), 4)), 6), 2 * HALF - 1)
        while len(joint) <= usual + 1:
            joint.append(joint[-1][..., None] * transitions)
        lengths = {min(length, longest) for length in (usual - 1, usual, usual + 1)}
        shapes = [Shape(k // 2, 0, k - k // 2) for k in sorted(lengths)]
        chances = {(a, b, False): joint[a + b].ravel() for a, _, b in shapes}
        half = 3 + (usual >= 8)
        shapes += [Shape(half, gap, half) for gap in range(1, min(longest, 24) - 2 * half + 1)]
        chances[half, half, True] = np.outer(joint[half], joint[half]).ravel()
        return cls(both, longest, composition(bases.tallies, both), transitions, shapes, chances)

    def text(self, bases: Bases) -> Text:
        codes = np.append(np.uint8(UNKNOWN), bases.codes)
        rows = np.append(
            np.int32(0), np.arange(len(bases), dtype=np.int32).repeat(bases.lengths + 1)
        )
        forward = len(codes)
        if self.both:
            codes = np.append(codes, (codes ^ (codes < UNKNOWN) * np.uint8(3))[::-1])
            rows = np.append(rows, rows[::-1])
        order = self.transitions.ndim - 1
        words = np.append(np.full(order, -1, np.int32), words_of(codes, order + 1)[:-order])
        table = -np.log(np.concatenate([self.transitions.ravel(), self.shares, [1.0]]))
        surprise = table.astype(np.float32).take(np.where(words < 0, codes - np.int32(5), words))
        local = np.zeros(forward, np.float32)
        gc = float(self.shares[1] + self.shares[2])
        bases.in_parts(
            lambda rows, _: _localise(
                bases.codes, bases.starts[rows.start : rows.stop + 1], gc, local[1:]
            )
        )
        surprise += np.append(local, local[::-1]) if self.both else local
        if self.both:
            surprise = (surprise + surprise[::-1]) / np.float32(2)
        log_windows = np.log(np.maximum(bases.known - 8, 4) * (1.0 + self.both))
        pairs = Bases(codes, bases.starts).pairs
        return Text(codes, pairs, rows, surprise, log_windows, self.shares, forward)

    def seeds(self, bases: Bases, count: int) -> Array:
        """The most surprising words as rows of codes: UNKNOWN in a gap, and -1 after the end.

        Half of them have a gap.
        """
        halves = {k: words_of(bases.codes, k) for k in {x for y in self.shapes for x in y[::2]}}
        found: dict[bool, list[tuple[float, int, Shape]]] = {False: [], True: []}

        def best_of(shape: Shape) -> Floats:
            left, gap, right = shape
            mirrors = mirrors_of(left + right) if self.both else np.zeros(0, np.int32)
            kept = np.zeros((count // (8 if gap else 4) + 1, 2))
            chances = self.chances[left, right, gap > 0]
            _best_words(halves[left], halves[right], shape, chances, mirrors, kept)
            return kept

        each = side_by_side if len(bases.codes) > PART_BASES // 4 else map
        for shape, kept in zip(self.shapes, each(best_of, self.shapes), strict=True):
            found[shape.gap > 0] += [(-x, int(word), shape) for x, word in kept.tolist() if x]
        chosen = [seed for some in found.values() for seed in sorted(some)[: count // 2]]
        seeds = np.full((len(chosen), self.longest), -1, np.int8)
        for seed, (_, word, (left, gap, right)) in zip(seeds, chosen, strict=True):
            letters = [word >> 2 * k & 3 for k in reversed(range(left + right))]
            seed[: left + gap + right] = letters[:left] + [UNKNOWN] * gap + letters[left:]
        return seeds


@cache
def mirrors_of(letters: int) -> Array:
    """The reverse complement of each word."""
    return np.arange(4**letters, dtype=np.int32)[::-1].reshape((4,) * letters).T.ravel()


@kernel(allocates=False)
def _localise(codes: Array, starts: Ints, usual: float, changes: Array) -> None:
    """Note how each base's surprise changes with the share of G and C within REACH of it.

    Only what is beyond chance counts of that share's distance from the `usual` one.
    """
    for row in range(len(starts) - 1):
        first, end = starts[row], starts[row + 1] - 1
        strong = known = 0
        for i in range(first - REACH, end):
            if i + REACH < end:
                known += codes[i + REACH] != UNKNOWN
                strong += 0 < codes[i + REACH] < 3
            if i - REACH > first:
                known -= codes[i - REACH - 1] != UNKNOWN
                strong -= 0 < codes[i - REACH - 1] < 3
            excess = strong - usual * known
            if i >= first and excess * excess > CHANCE**2 * known and codes[i] != UNKNOWN:
                shift = (excess - math.copysign(CHANCE * math.sqrt(known), excess)) / known
                changes[i] = -math.log(1 + shift / (usual if 0 < codes[i] < 3 else usual - 1))


@kernel
def words_of(codes: Array, letters: int) -> Array:
    """The word from each place on, at two bits a base; -1 where it has an unknown base."""
    words, word, known = np.empty(len(codes), np.int32), 0, 0
    for i in range(len(codes) - 1, -1, -1):
        code = codes[np.uint64(i)]
        word = word >> 2 | (code & 3) << 2 * letters - 2
        known = 0 if code == UNKNOWN else known + 1
        words[np.uint64(i)] = word if known >= letters else -1
    return words


@kernel
def _best_words(
    heads: Array, tails: Array, shape: Shape, chances: Floats, mirrors: Array, kept: Floats
) -> None:
    """Fill `kept` with Poisson log-likelihood ratios and their words, best first."""
    counts, total = np.zeros(len(chances), np.int32), 0
    reach = np.uint64(shape.left + shape.gap)
    for i in range(np.uint64(max(len(heads) - shape.left - shape.gap, 0))):
        if heads[i] | tails[i + reach] >= 0:
            counts[np.uint64(heads[i] << 2 * shape.right | tails[i + reach])] += 1
            total += 1
    for word in range(len(counts)):
        count, expected = counts[word], total * chances[word]
        if len(mirrors) and mirrors[word] != word:
            if mirrors[word] < word:
                continue
            count, expected = count + counts[mirrors[word]], 2 * expected
        # The ratio is at most half of chi-square, which needs no logarithm.
        if (
            (count < 2)
            | (count < expected)
            | ((count - expected) ** 2 < 2 * expected * kept[-1, 0])
        ):
            continue
        score, at = count * math.log(count / expected) - count + expected, len(kept)
        while at and kept[at - 1, 0] < score:
            at -= 1
            if at + 1 < len(kept):
                kept[at + 1, 0], kept[at + 1, 1] = kept[at, 0], kept[at, 1]
        if at < len(kept):
            kept[at, 0], kept[at, 1] = score, word
