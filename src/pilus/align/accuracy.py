"""How much of a reference alignment another one reproduces."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.align.data.family import columns_of, matching, read
from pilus.errors import InputError
from pilus.formats.alignments import Source, check_alignment
from pilus.numerics.alphabets import GAPS
from pilus.numerics.arrays import Array


class Accuracy(NamedTuple):
    """The shares of the reference's residue pairs (SP) and of its columns (TC) that are found.

    Attributes
    ----------
    sp, tc
        The two shares.
    pairs, columns
        How many of each the reference has.
    """

    sp: float
    tc: float
    pairs: int
    columns: int


def score(test: Source, reference: Source) -> Accuracy:
    """Compare an alignment with a reference alignment of the same sequences.

    Where the reference has both cases, its upper-case residues are the core, and only they count.

    Parameters
    ----------
    test, reference
        The two alignments: files, or dicts of rows by name.
    """
    tested, source = read(test, "the test alignment")
    truth, truth_source = read(reference, "the reference")
    check_alignment(tested, source)
    check_alignment(truth, truth_source)
    ours = columns_of(matching(tested, source, truth, truth_source))
    text = "".join(truth.sequences)
    letters = np.frombuffer(text.encode().translate(None, GAPS.encode()), np.uint8)
    core = (letters < ord("a")) | text.islower()
    accuracy = agreement(ours[core], columns_of(truth.sequences)[core])
    if not accuracy.pairs:
        raise InputError(f"{truth_source} aligns no two core (upper-case) residues")
    return accuracy


def agreement(test: Array, reference: Array) -> Accuracy:
    """Compare two alignments, given as the columns of the same residues."""
    cells = reference.astype(np.int64) << 32 | test
    cells, together = np.unique(cells, return_counts=True)
    depths = np.bincount(reference)
    pairs, columns = int(depths @ (depths - 1)) // 2, int((depths > 1).sum())
    found = int(together @ (together - 1)) // 2
    whole = int(((together == depths[cells >> 32]) & (together > 1)).sum())
    return Accuracy(found / max(pairs, 1), whole / max(columns, 1), pairs, columns)
