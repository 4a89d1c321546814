"""How alike two motifs are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from pilus.formats.motifs import Matrix
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import kernel

ALIKE = 0.75
"""The correlation from which two matrices are taken for one motif."""

PART = 0.85
"""The same for a matrix and a part of a longer one."""

NAMED = (0.9, 0.5), (0.6, 0.02)
"""A known motif is named if it has one of these least correlations, with at most its E-value.
A short motif cannot have a low E-value in a large library, however well it matches."""

STEPS = 64
"""A product of two columns is counted in steps of 1 / STEPS."""


class Match(NamedTuple):
    """A known motif, Pearson's r with it, and how many would be as like by chance."""

    name: str
    correlation: float
    e_value: float


def correlation(ours: Floats, theirs: Floats, both: bool = True) -> float:
    """Pearson's r of two probability matrices at their best offset, padded with even columns."""
    return overlap(_unit(ours), _unit(theirs), both)


def groups_of(matrices: Sequence[Floats], both: bool) -> list[int]:
    """For each matrix, the first that is ALIKE and leads a group; or itself, to lead a new one."""
    units, leaders, groups = list(map(_unit, matrices)), list[int](), []
    for place, unit in enumerate(units):
        groups.append(next((k for k in leaders if overlap(unit, units[k], both) >= ALIKE), place))
        leaders += [place] * (groups[-1] == place)
    return groups


def _unit(probabilities: Floats) -> Floats:
    centred = np.ascontiguousarray(probabilities - 0.25)
    unit: Floats = centred / (np.sqrt((centred**2).sum()) or 1)
    return unit


def is_variant(ours: Floats, theirs: Floats, both: bool) -> bool:
    """Whether a matrix is much like another, or like a part of it."""
    if correlation(ours, theirs, both) >= ALIKE:
        return True
    width = len(ours)
    parts = (theirs[first : first + width] for first in range(len(theirs) - width + 1))
    return any(correlation(ours, part, both) >= PART for part in parts)


def nearest(probabilities: Floats, known: Sequence[Matrix], both: bool) -> Match | None:
    """Of the known motifs that are significantly like a matrix, the one that correlates best.

    As in Tomtom (Gupta et al. 2007), an alignment's p-value is the chance that columns drawn from
    the library score as much, and a motif's is the least over its offsets, times their number.
    """
    scores = np.array([correlation(probabilities, other.probabilities, both) for other in known])
    columns = np.concatenate([other.probabilities for other in known])
    # With the bases turned round and some plain columns, a library of one motif gives a null too.
    columns = np.concatenate([columns, np.eye(4).repeat(5, 0), np.full((10, 4), 0.25)])
    columns = np.concatenate([np.roll(columns, turn, axis=1) for turn in range(4)])
    chances = [
        np.bincount(row, minlength=STEPS + 1) / len(row) for row in _steps(probabilities, columns)
    ]
    for index in np.argsort(-scores, kind="stable")[:5].tolist():
        most = max((e for least, e in NAMED if scores[index] >= least), default=0)
        if not most:
            break
        other = known[index]
        strands = (other.probabilities, other.probabilities[::-1, ::-1])[: 1 + both]
        p_values = [p for x in strands for p in _offset_p_values(_steps(probabilities, x), chances)]
        if (e_value := min(p_values) * len(p_values) * len(known)) <= most:
            return Match(f"{other.name} {other.label}".strip(), float(scores[index]), e_value)
    return None


def _steps(ours: Floats, theirs: Floats) -> Ints:
    """The product of each of our columns with each of theirs."""
    steps: Ints = np.rint(STEPS * np.einsum("ik,jk", ours, theirs)).astype(np.int64)
    return steps


def _offset_p_values(steps: Ints, chances: list[Floats]) -> Iterator[float]:
    """For each offset with an overlap of four columns or more."""
    ours, theirs = steps.shape
    least = min(4, ours, theirs)
    for offset in range(least - ours, theirs - least + 1):
        first, pairs = max(-offset, 0), steps.diagonal(offset)
        sums = reduce(np.convolve, chances[first : first + len(pairs)])
        yield float(sums[pairs.sum() :].sum())


@kernel(allocates=False)
def overlap(ours: Floats, theirs: Floats, both: bool) -> float:
    """The largest sum of products over offsets and strands."""
    top, last = -np.inf, len(theirs) - 1
    for offset in range(1 - len(ours), len(theirs)):
        forward = reverse = 0.0
        for i in range(max(-offset, 0), min(len(ours), len(theirs) - offset)):
            for base in range(4):
                forward += ours[i, base] * theirs[i + offset, base]
                reverse += ours[i, base] * theirs[last - i - offset, 3 - base]
        top = max(top, forward, reverse if both else forward)
    return top
