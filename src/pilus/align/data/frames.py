"""Reading coding rows as codons: each in its own frame, with frameshifts and partial codons.

A row is read so that its words of four amino acids are those of the other rows, and stops are few.
"""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pilus.align.data.family import STOP, Family, translation
from pilus.errors import InputError
from pilus.numerics.alphabets import GAPS
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import clock, kernel

WORD = 4
STOP_COST, OFFSET_COST, SHIFT_COST = 3.0, 3.0, 12.0
"""Of an inner stop, a partial first codon, and a frameshift."""
CLEAN = 2.0
"""The factor on those costs for a row that reads well as it stands."""
_WORDS = 20**WORD
_ONCE = np.int32(1)  # with a Python number, np.add.at is ten times slower
_DASHES = str.maketrans(GAPS, "-" * len(GAPS))


class Frame(NamedTuple):
    """How a row is read, where that is not from its first base in whole codons.

    Attributes
    ----------
    start
        The base, counted from 1, at which its first whole codon starts.
    shifts
        The bases at which a partial codon starts within the row.
    """

    start: int
    shifts: list[int]


def as_codons(family: Family, genetic_code: int) -> Family:
    """The family in codons from each row's first base; fixed rows in those of their columns."""
    if family.alphabet == "protein":
        raise InputError("the input holds protein, and --codon is for coding DNA; leave it out")
    translation(genetic_code)
    if family.fixed_rows and (width := len(family.fixed_rows[0])) % 3:
        raise InputError(
            f"the alignment has {width:,} columns, which are no whole codons; align it with "
            "--codon first, or leave out --codon"
        )
    codons = [row + "-" * (-len(row) % 3) for row in family.rows.sequences]
    for k, row in enumerate(family.fixed_rows):
        triplets = np.frombuffer(row.translate(_DASHES).encode(), "S3")
        codons[k] = triplets[triplets != b"---"].tobytes().decode()
    return replace(family, genetic_code=genetic_code, codons=codons)


def framed(
    bases: Family, genetic_code: int, deadline: float = math.inf
) -> tuple[Family, dict[str, Frame]]:
    """The family in codons, and the frames worth naming.

    Rows that have not had their turn by the clock's `deadline` stay in their frame so far.
    """
    family, table, fixed = (
        as_codons(bases, genetic_code),
        translation(genetic_code),
        bases.fixed_rows,
    )
    acids, reads, costs = {}, {}, {}
    counts = np.zeros(_WORDS + 1, np.int32)
    for row in range(len(fixed)):
        np.add.at(counts, _words(family.codes[family.span(row)], 1), _ONCE)
    for row in range(len(fixed), len(bases)):
        if clock() > deadline:
            break
        codes = bases.codes[bases.span(row)]
        acids[row] = own = table[codes[:-2], codes[1:-1], codes[2:]]
        stops = [np.count_nonzero(own[frame:-3:3] == STOP) for frame in range(3)]
        frame = int(np.argmin(stops)) if 3 * min(stops) + 2 <= stops[0] else 0
        costs[row] = 1.0 if stops[0] or len(codes) % 3 else CLEAN
        reads[row] = np.arange(frame, len(own), 3)
        np.add.at(counts, _words(own[reads[row]], 1), _ONCE)
    chance = 3 * len(family.codes) / _WORDS
    for row in sorted(acids, key=costs.__getitem__) * 2:
        if clock() > deadline:
            break
        np.subtract.at(counts, _words(acids[row][reads[row]], 1), _ONCE)
        counts[_WORDS] = 0
        support = np.log1p(counts[_words(acids[row], 3)] / (0.05 + chance)) / 2
        reads[row] = _best_reading(acids[row], support, costs[row])
        np.add.at(counts, _words(acids[row][reads[row]], 1), _ONCE)
    codons, frames = list(family.codons), {}
    for row, starts in reads.items():
        text, breaks = bases.rows.sequences[row], np.flatnonzero(np.diff(starts) > 3)
        first = int(starts[0]) if len(starts) else 0
        if first or len(breaks):
            edges = [0, first, *starts[breaks + 1], len(text)]
            head, *parts = (text[low:high] for low, high in pairwise(edges))
            codons[row] = "-" * (-first % 3) + head
            codons[row] += "".join(part + "-" * (-len(part) % 3) for part in parts)
            frames[bases.rows.names[row]] = Frame(first + 1, (starts[breaks] + 4).tolist())
    stopped = sum(np.count_nonzero(acids[row][reads[row][:-1]] == STOP) > 1 for row in reads)
    if 2 * stopped > len(reads):
        warnings.warn(
            f"{stopped:,} of {len(reads):,} rows have stop codons within them in genetic code "
            f"{genetic_code}; check --genetic-code, and that the rows are coding", stacklevel=5,
        )  # fmt: skip
    return replace(family, codons=codons), frames


@kernel
def _words(acids: Array, step: int) -> Ints:
    """The word that starts at each place; _WORDS if it is cut short, unknown or one letter over."""
    words = np.empty(len(acids), np.int64)
    for at in range(len(acids)):
        word, usable, varied = 0, at + (WORD - 1) * step < len(acids), False
        for k in range(WORD if usable else 0):
            acid = acids[at + k * step]
            word, usable, varied = (
                20 * word + acid,
                usable and acid < 20,
                varied or acid != acids[at],
            )
        words[at] = word if usable and varied else _WORDS
    return words


@kernel
def _best_reading(acids: Array, support: Floats, cost: float) -> Ints:
    """Where the whole codons start, given the codon and the support of the word at each base."""
    count = len(acids)
    best, before = np.empty(count), np.empty(count, np.int64)
    last = -1
    for at in range(count):
        best[at], before[at] = -cost * OFFSET_COST * (at > 0), -1
        for step in range(3, min(at, 5) + 1):
            score = best[at - step] - cost * SHIFT_COST * (step > 3)
            if step == 3 or score > best[at]:
                best[at], before[at] = score, at - step
        for k in range(min(WORD, at // 3 + 1)):
            best[at] += support[at - 3 * k] / WORD
        best[at] -= STOP_COST * (acids[at] == STOP and at < count - 3)
        if at >= count - 3 and (last < 0 or best[at] > best[last]):
            last = at
    starts, free = np.empty(count, np.int64), count
    while last >= 0:
        free -= 1
        starts[free], last = last, before[last]
    return starts[free:]
