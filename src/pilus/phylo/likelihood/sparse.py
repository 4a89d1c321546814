"""Partial likelihoods of near-identical DNA, as lists of differences from a reference.

The idea is that of MAPLE (De Maio et al. 2023). Branches are so short that probabilities are taken
to the first order in length, and each site has one rate: its mean, given the data. The work then
depends on the differences alone, and a run of N is one entry. These values steer the search; a
tree's score is always exact.

A slot starts with the logarithm of all that has been divided out of it. Entries follow, each for
the columns up to its END: the length that it has yet to be carried along, and four likelihoods.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.phylo.likelihood.workspace import BLANK, LOG_LIKELIHOOD, TABLE, WEIGHT, Workspace

ENTRY = 6
END, PENDING, STATES = range(3)
SAME = -1.0
"""In place of the likelihoods: the reference's base. An entry that is pending BLANK is unknown."""

RATE, REFERENCE, MATRIX, LEAVING, LEFT = range(2, 7)
"""Rows of the columns: a site's rate, the reference's base, where its partition's rate matrix and
frequencies start in the model, its rate of leaving that base, and the weighted sum of that rate
over the earlier columns."""
ROWS = 7
MODEL_SIZE = 20

_NEGLIGIBLE, _LONGEST_CARRY, _TINY = 1e-8, 0.1, 1e-200
_Bases: TypeAlias = tuple[float, float, float, float]


@kernel
def list_tips(codes: Array, reference: Array, pool: Floats) -> Ints:
    """Write the tips' slots into a pool, unless it is empty. Gives their starts, and the end."""
    starts, at = np.empty(len(codes) + 1, np.int64), 0
    for tip in range(len(codes)):
        starts[tip], last = at, -1
        for column in range(codes.shape[1]):
            code = codes[tip, column]
            kind = 0 if code == 15 else 1 if code == 1 << reference[column] else 2
            at += ENTRY * (kind != last or kind == 2)
            last = kind
            if len(pool):
                pool[at + END], pool[at + PENDING] = column + 1, 0.0 if kind else BLANK
                for state in range(4):
                    pool[at + STATES + state] = code >> state & 1 if kind == 2 else SAME
        at += ENTRY
    starts[-1] = at
    return starts


@kernel(inline=True, allocates=False)
def _change(model: Floats, matrix: int, x: _Bases) -> _Bases:
    """The rate matrix times four likelihoods."""
    return (
        _dot(model, matrix, x), _dot(model, matrix + 4, x), _dot(model, matrix + 8, x),
        _dot(model, matrix + 12, x),
    )  # fmt: skip


@kernel(inline=True, allocates=False)
def _dot(model: Floats, at: int, x: _Bases) -> float:
    return float(
        model[at] * x[0] + model[at + 1] * x[1] + model[at + 2] * x[2] + model[at + 3] * x[3]
    )


@kernel(inline=True, allocates=False)
def _times(x: _Bases, y: _Bases) -> _Bases:
    return x[0] * y[0], x[1] * y[1], x[2] * y[2], x[3] * y[3]


@kernel(inline=True, allocates=False)
def _carried(workspace: Workspace, entry: int, column: int, length: float) -> _Bases:
    """An entry's likelihoods at one column, after its pending length and some more."""
    pool, columns, at = workspace.pool, workspace.columns, entry + STATES
    if pool[entry + PENDING] == BLANK:
        return 1.0, 1.0, 1.0, 1.0
    x = pool[at], pool[at + 1], pool[at + 2], pool[at + 3]
    if x[0] == SAME:
        base = columns[REFERENCE, column]
        x = 1.0 * (base == 0), 1.0 * (base == 1), 1.0 * (base == 2), 1.0 * (base == 3)
    time = min((length + pool[entry + PENDING]) * columns[RATE, column], _LONGEST_CARRY)
    a, c, g, t = _change(workspace.model, int(columns[MATRIX, column]), x)
    return (
        abs(x[0] + time * a), abs(x[1] + time * c), abs(x[2] + time * g), abs(x[3] + time * t)
    )  # fmt: skip


@kernel(inline=True, allocates=False)
def _unchanged(columns: Floats, start: int, end: int, length: float, trace: bool) -> float:
    """The log-likelihood that some columns keep the reference's base along a length."""
    for column in range(start, end if trace else start):
        columns[LOG_LIKELIHOOD, column] -= length * columns[LEAVING, column]
    return float(length * (columns[LEFT, start] - columns[LEFT, end]))


@kernel(allocates=False)
def join(
    workspace: Workspace, out: int, x: int, x_length: float, y: int, y_length: float, trace: bool
) -> None:
    """Fill a slot from two. With `trace`, what is divided out is added to each column's value."""
    pool, columns, starts = workspace.pool, workspace.columns, workspace.sources
    head, full, x, y = starts[out, 0], starts[out + 1, 0] - ENTRY, starts[x, 0], starts[y, 0]
    divided, start, width = pool[x] + pool[y], 0, columns.shape[1] - 1
    at, x, y = head, x + ENTRY, y + ENTRY
    while start < width:
        end = int(min(pool[x + END], pool[y + END]))
        pending, bases = 0.0, (SAME, SAME, SAME, SAME)
        if pool[x + PENDING] == BLANK or pool[y + PENDING] == BLANK:
            known, length = (y, y_length) if pool[x + PENDING] == BLANK else (x, x_length)
            pending = BLANK if pool[known + PENDING] == BLANK else pool[known + PENDING] + length
            own = known + STATES
            bases = pool[own], pool[own + 1], pool[own + 2], pool[own + 3]
        elif pool[x + STATES] == SAME and pool[y + STATES] == SAME:
            length = x_length + y_length + pool[x + PENDING] + pool[y + PENDING]
            divided += _unchanged(columns, start, end, length, trace)
        else:
            a, c, g, t = _times(
                _carried(workspace, x, start, x_length), _carried(workspace, y, start, y_length)
            )
            most = max(max(a, c), max(max(g, t), _TINY))
            logarithm = math.log(most)
            divided += columns[WEIGHT, start] * logarithm
            columns[LOG_LIKELIHOOD, start] += trace * logarithm
            base = columns[REFERENCE, start]
            others = a * (base != 0) + c * (base != 1) + g * (base != 2) + t * (base != 3)
            if others > _NEGLIGIBLE * most:
                bases = a / most, c / most, g / most, t / most
        run = at > head and bases[0] == SAME and pool[at + STATES] == SAME
        if not (run and pool[at + PENDING] == pending):
            if at + ENTRY >= full:  # no list of near-identical rows comes near this
                pending, bases = 0.0, (SAME, SAME, SAME, SAME)
            at = min(at + ENTRY, full)
            pool[at + PENDING] = pending
            for state in range(4):
                pool[at + STATES + state] = bases[state]
        pool[at + END] = start = end
        x, y = x + ENTRY * (pool[x + END] == end), y + ENTRY * (pool[y + END] == end)
    pool[head] = divided


@kernel(allocates=False)
def tabulate(workspace: Workspace, x: int, y: int, traced: float) -> None:
    """Fill the table for the branch between two slots.

    Its log-likelihood at t is c + s t, plus w log(a + b t) for each difference. The table holds
    c, s and its own end, and then each w, a and b. At a `traced` length that is not BLANK, each
    column's term is added to its value.
    """
    pool, columns, model, starts = (
        workspace.pool,
        workspace.columns,
        workspace.model,
        workspace.sources,
    )
    head, x, y = starts[2 * workspace.tips + TABLE, 0], starts[x, 0], starts[y, 0]
    constant, slope, start, width = pool[x] + pool[y], 0.0, 0, columns.shape[1] - 1
    at, x, y, trace = head + 3, x + ENTRY, y + ENTRY, traced != BLANK
    while start < width:
        end = int(min(pool[x + END], pool[y + END]))
        if pool[x + STATES] != SAME or pool[y + STATES] != SAME:
            near, far = _carried(workspace, x, start, 0.0), _carried(workspace, y, start, 0.0)
            matrix = int(columns[MATRIX, start])
            share = 1.0 / model[matrix + 16 + int(columns[REFERENCE, start])]
            a = share * _dot(model, matrix + 16, _times(near, far))
            b = _dot(model, matrix + 16, _times(near, _change(model, matrix, far)))
            b *= share * columns[RATE, start]
            pool[at], pool[at + 1], pool[at + 2] = columns[WEIGHT, start], a, b
            at += 3
            if trace:
                columns[LOG_LIKELIHOOD, start] += math.log(max(a + b * traced, _TINY))
        elif pool[x + PENDING] != BLANK and pool[y + PENDING] != BLANK:
            constant += _unchanged(
                columns, start, end, pool[x + PENDING] + pool[y + PENDING], trace
            )
            slope += columns[LEFT, start] - columns[LEFT, end]
            _unchanged(columns, start, end, traced, trace)
        start = end
        x, y = x + ENTRY * (pool[x + END] == end), y + ENTRY * (pool[y + END] == end)
    pool[head], pool[head + 1], pool[head + 2] = constant, slope, at


@kernel(allocates=False)
def tally(workspace: Workspace, length: float) -> tuple[float, float, float]:
    """The log-likelihood, less a constant, and its two derivatives, from the table."""
    pool, head = workspace.pool, workspace.sources[2 * workspace.tips + TABLE, 0]
    value, slope, curve = pool[head] + pool[head + 1] * length, pool[head + 1], 0.0
    for at in range(head + 3, int(pool[head + 2]), 3):
        like = pool[at + 1] + pool[at + 2] * length
        pull = pool[at + 2] / like if like > _TINY else 0.0
        value += pool[at] * math.log(max(like, _TINY))
        slope += pool[at] * pull
        curve -= pool[at] * pull * pull
    return value, slope, curve
