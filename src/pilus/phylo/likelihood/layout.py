"""Laying the data and a tree's models out on a workspace, dense or sparse."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.phylo.data.patterns import Patterns, state_flags
from pilus.phylo.data.topology import bare
from pilus.phylo.likelihood import dense, sparse
from pilus.phylo.likelihood.partition import PartitionLikelihood, rate_matrix
from pilus.phylo.likelihood.sweep import Spectrum
from pilus.phylo.likelihood.workspace import (
    BLANK,
    CONSTANT,
    TRAIL,
    WEIGHT,
    WIDTH,
    Part,
    Workspace,
)

RADIUS, SPARSE_RADIUS = 16, 64
"""The most branches that a subtree moves across. Among near-identical rows many have no length."""
MOST_DIVERGENCE, MOST_LARGE_DIVERGENCE, LARGE = 0.005, 0.05, 2_000_000
"""Of any row from the consensus, for sparse partials. With more tips times patterns than LARGE,
dense ones are so slow that a slightly wrong length of a long branch is the lesser loss."""
LEAST_SAVING, LEAST_SPARSE_TIPS = 12, 20
"""Sparse partials are used if the tips' lists are this many times shorter than their rows."""


class Differences(NamedTuple):
    """The reference's base in each column, and where each tip's list starts."""

    reference: Array
    starts: Ints

    @property
    def slot(self) -> int:
        """The size of an inner slot: many times what a list needs, but never more than a row."""
        longest = int(np.diff(self.starts).max()) // sparse.ENTRY
        return sparse.ENTRY * (min(len(self.reference), 16 * longest + 512) + 3)


def differences_of(parts: Sequence[PartitionLikelihood], patterns: Patterns) -> Differences | None:
    """The tips as differences from their consensus, if that is accurate and saves work."""
    codes, weights = patterns.codes, patterns.weights
    if (
        any(part.states != 4 or part.ascertained for part in parts)
        or len(codes) < LEAST_SPARSE_TIPS
    ):
        return None
    reference = np.argmax([(codes == 1 << base).sum(axis=0) for base in range(4)], axis=0)
    bits = (1 << reference).astype(codes.dtype)
    most = MOST_LARGE_DIVERGENCE if codes.size > LARGE else MOST_DIVERGENCE
    if any(weights[own & bits == 0].sum() > most * patterns.sites for own in codes):
        return None
    starts = sparse.list_tips(codes, reference, np.zeros(0))
    saves = LEAST_SAVING * starts[-1] / sparse.ENTRY < codes.size
    return Differences(reference, starts) if saves else None


def part_table(parts: Sequence[PartitionLikelihood], rates: Sequence[int]) -> tuple[Ints, Part]:
    """The rows of `Workspace.parts` for some numbers of rates, and in a last `Part` the totals."""
    tips, rows, ends = len(parts[0].present), [], np.zeros(3, np.int64)
    for part, count in zip(parts, rates, strict=True):
        states, (pool, model, matrices) = part.states, ends.tolist()
        sizes = states, count, part.blocks, part.observed, part.sites
        rows.append(Part(*sizes, pool, part.columns.start, model, matrices))
        each = tips * (states + 1) + (tips + TRAIL + RADIUS) * (count * states + 1)
        ends += (
            WIDTH * part.blocks * each,
            states * (3 * count + states**2),
            count * states * (dense.MATRICES * states + 3),
        )
    return np.array(rows), rows[-1]._replace(pool=ends[0], model=ends[1], matrices=ends[2])


def dense_workspace(
    parts: Sequence[PartitionLikelihood], codes: Array, rates: Sequence[int], spare: Floats | None
) -> Workspace:
    """A workspace with no model and no tree yet. It reuses a `spare` pool if that fits."""
    (table, ends), tips = part_table(parts, rates), len(codes)
    if spare is None or len(spare) < ends.pool:
        spare = np.empty(ends.pool + WIDTH)
        spare = spare[-spare.ctypes.data // 8 % WIDTH :]
    for row in table.tolist():
        dense.fill_tips(spare, Part(*row), codes)
    slots = 2 * tips + TRAIL + RADIUS
    sources, pending = (
        np.repeat(np.arange(slots)[:, None], len(parts), 1),
        np.zeros((slots, len(parts))),
    )
    pending[:tips] = np.where([part.present for part in parts], 0.0, BLANK).T
    columns = np.zeros((3, codes.shape[1]))
    model, matrices = np.zeros(ends.model), np.zeros(ends.matrices)
    arrays = spare, columns, table, model, matrices, sources, pending
    return Workspace(*arrays, *_no_tree(tips, RADIUS), tips, RADIUS, False)


def sparse_workspace(
    parts: Sequence[PartitionLikelihood], codes: Array, differences: Differences
) -> Workspace:
    """A workspace with no model and no tree yet."""
    tips, (reference, starts) = len(codes), differences
    inner = starts[-1] + differences.slot * np.arange(1, tips + TRAIL + SPARSE_RADIUS + 1)
    # Only the start of most slots is ever touched. NumPy's huge pages would fill them all.
    pool = np.frombuffer(mmap.mmap(-1, 8 * int(inner[-1]) + 24 * len(reference)))
    sparse.list_tips(codes, reference, pool)
    sources = np.concatenate([starts, inner])[:, None]
    sources[2 * tips - 1 :] += 3 * len(reference)  # the table may have a term for each column
    columns = np.zeros((sparse.ROWS, len(reference) + 1))
    columns[sparse.REFERENCE, :-1] = reference
    for k, part in enumerate(parts):
        columns[sparse.MATRIX, part.columns] = sparse.MODEL_SIZE * k
    table, model = (
        np.zeros((0, len(Part._fields)), np.int64),
        np.zeros(sparse.MODEL_SIZE * len(parts)),
    )
    arrays = pool, columns, table, model, np.zeros(0), sources, np.zeros((0, 0))
    return Workspace(*arrays, *_no_tree(tips, SPARSE_RADIUS), tips, SPARSE_RADIUS, True)


def set_dense_model(
    workspace: Workspace, k: int, part: PartitionLikelihood, model: Spectrum
) -> None:
    """Give a partition its model."""
    place, states, frequencies = Part(*workspace.parts[k]), part.states, model.frequencies
    left, _, turned, _ = model.bases.reshape(4, states, states)
    pieces = (
        np.outer(model.rates, model.values), np.outer(model.shares, frequencies),
        np.repeat(model.shares, states), turned[:, :, None] * left[:, None, :],
    )  # fmt: skip
    values, size = np.concatenate(pieces, axis=None), place.rates * left.size
    workspace.model[place.model :][: len(values)] = values
    workspace.matrices[place.matrices + dense.BASIS * size :][:size] = np.tile(
        left.ravel(), place.rates
    )
    constant = workspace.columns[CONSTANT, part.columns]
    constant[:] = 0.0
    if model.invariant:
        flags = state_flags(part.padded.shared, states)
        constant[:] = model.invariant * (flags * frequencies).sum(axis=1)
    elif part.ascertained:
        constant[part.unseen] = 1.0


def set_sparse_model(workspace: Workspace, models: Sequence[Spectrum], site_rates: Floats) -> None:
    """Give all partitions their models, once the columns have their weights."""
    pieces = [piece for model in models for piece in (rate_matrix(model), model.frequencies)]
    workspace.model[:], columns = np.concatenate(pieces, axis=None), workspace.columns
    diagonal = (columns[sparse.MATRIX] + 5 * columns[sparse.REFERENCE]).astype(np.int64)
    columns[sparse.RATE, :-1] = site_rates
    columns[sparse.LEAVING] = -columns[sparse.RATE] * workspace.model[diagonal]
    columns[sparse.LEFT, 1:] = (columns[sparse.LEAVING] * columns[WEIGHT]).cumsum()[:-1]


def _no_tree(tips: int, radius: int) -> tuple[Array, Floats, Array, Array, Ints, Ints]:
    """Links, lengths, facing, stack, names and clades."""
    facing, stack = (
        np.full(2 * tips - 2, -1, np.int64),
        np.zeros((2 * tips + 2 * radius, 4), np.int64),
    )
    return (
        *bare(tips),
        facing,
        stack,
        np.zeros(2 * tips + TRAIL + radius, np.int64),
        np.zeros(0, np.int64),
    )
