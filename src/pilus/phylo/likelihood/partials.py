"""The three things that a search does with partials, over all partitions or on sparse lists."""

from __future__ import annotations

import math

from pilus.numerics.jit import kernel
from pilus.phylo.likelihood import dense, sparse
from pilus.phylo.likelihood.dense import BASIS, transition
from pilus.phylo.likelihood.workspace import (
    BLANK,
    CENTRE,
    LONGEST,
    NO_LENGTH,
    SHORTEST,
    TABLE,
    Workspace,
    part_at,
)

_SHORT = 1e-3
_SATURATED = 5.0
"""Beyond this length the likelihood may be flat, however far away its top is."""


@kernel(allocates=False)
def join(workspace: Workspace, out: int, x: int, x_length: float, y: int, y_length: float) -> None:
    """Fill a slot with the partial of the node that two branches lead to. Uses matrices 0, 1."""
    workspace.names[out] = workspace.names[x] ^ workspace.names[y]
    if workspace.sparse:
        sparse.join(workspace, out, x, x_length, y, y_length, False)
        return
    pool, model, matrices, tips = (
        workspace.pool,
        workspace.model,
        workspace.matrices,
        workspace.tips,
    )
    sources, pending = workspace.sources, workspace.pending
    for k in range(len(workspace.parts)):
        part = part_at(workspace.parts, k)
        if pending[x, k] != BLANK and pending[y, k] != BLANK:
            transition(model, matrices, part, 0, x_length + pending[x, k])
            transition(model, matrices, part, 1, y_length + pending[y, k])
            dense.combine(pool, matrices, part, tips, (out, sources[x, k], sources[y, k]), (0, 1))
            sources[out, k], pending[out, k] = out, 0.0
            continue
        known, length = (y, y_length) if pending[x, k] == BLANK else (x, x_length)
        sources[out, k] = sources[known, k]
        pending[out, k] = BLANK if pending[known, k] == BLANK else pending[known, k] + length
        if sources[out, k] >= 2 * tips + TABLE:  # a scratch slot will be written over
            dense.copy_slot(pool, part, tips, out, sources[out, k])
            sources[out, k] = out


@kernel(allocates=False)
def aim(workspace: Workspace, z: int, length: float) -> None:
    """Prepare the junctions of a slot on a branch of some length. Uses matrix 2."""
    for k in range(0 if workspace.sparse else len(workspace.parts)):
        whole = length + max(workspace.pending[z, k], 0.0)
        transition(workspace.model, workspace.matrices, part_at(workspace.parts, k), 2, whole)


@kernel(allocates=False)
def junction(workspace: Workspace, x: int, y: int, half: float, z: int, length: float) -> float:
    """The log-likelihood if the slot z that was aimed joins the middle of a branch from x to y."""
    if workspace.sparse:
        sparse.join(workspace, 2 * workspace.tips + CENTRE, x, half, y, half, False)
        sparse.tabulate(workspace, 2 * workspace.tips + CENTRE, z, BLANK)
        return sparse.tally(workspace, length)[0]
    sources, pending, value = workspace.sources, workspace.pending, 0.0
    for k in range(len(workspace.parts)):
        part, near, far = part_at(workspace.parts, k), max(pending[x, k], 0), max(pending[y, k], 0)
        transition(workspace.model, workspace.matrices, part, 0, half + near)
        if far != near:
            transition(workspace.model, workspace.matrices, part, 1, half + far)
        slots = sources[x, k], sources[y, k], sources[z, k]
        value += dense.junction(workspace, part, slots, int(far != near))
    return value


@kernel(inline=True, allocates=False)
def _tabulate(workspace: Workspace, x: int, y: int) -> None:
    if workspace.sparse:
        sparse.tabulate(workspace, x, y, BLANK)
        return
    pool, matrices, tips = workspace.pool, workspace.matrices, workspace.tips
    for k in range(len(workspace.parts)):
        slots = 2 * tips + TABLE, workspace.sources[x, k], workspace.sources[y, k]
        dense.combine(pool, matrices, part_at(workspace.parts, k), tips, slots, (BASIS, BASIS))


@kernel(inline=True, allocates=False)
def _tally(workspace: Workspace, x: int, y: int, length: float) -> tuple[float, float, float]:
    if workspace.sparse:
        return sparse.tally(workspace, length)
    value = slope = curve = 0.0
    for k in range(len(workspace.parts)):
        near, far = workspace.pending[x, k], workspace.pending[y, k]
        crosses = near != BLANK and far != BLANK
        own = dense.tally(workspace, part_at(workspace.parts, k), crosses * (length + near + far))
        value, slope, curve = value + own[0], slope + crosses * own[1], curve + crosses * own[2]
    return value, slope, curve


@kernel(allocates=False)
def newton(
    workspace: Workspace, x: int, y: int, length: float, precision: float
) -> tuple[float, float, float]:
    """Fit the branch between two slots until the predicted gain is below `precision`.

    Returns its length, the log-likelihood and the gain. An infinite precision only evaluates.
    """
    _tabulate(workspace, x, y)
    low, high = 0.5 * SHORTEST, 2.0 * LONGEST
    best_length, best, start = length, -math.inf, 0.0
    for attempt in range(30):
        value, slope, curve = _tally(workspace, x, y, length)
        if attempt == 0:
            start = value
        if value > best:
            best_length, best = length, value
        if length > best_length or (length == best_length and slope <= 0.0):
            high = length
        else:
            low = length
        # Near zero the curve is a log(t) - b t, for which a plain Newton step is far too short.
        step = -slope / curve if curve < 0.0 else 9.0 * math.copysign(length, slope)
        if curve >= 0.0 and slope < 0.0 and length < _SHORT:
            trial = SHORTEST
        elif step < 0.9 * length:
            trial = length / (1.0 - step / length)
        else:
            trial = max(length + step, 10.0 * length)
        trial = min(max(trial, SHORTEST), LONGEST)
        if not low <= trial <= high or length != best_length:
            trial = math.sqrt(max(low, SHORTEST) * min(high, LONGEST))
        gain = 0.5 * abs(slope * (trial - length))
        if curve >= 0.0 and slope > 0.0:  # the gain may lie far off
            gain = slope * (min(high, 1.0 + length) - length)
            trial = max(trial, min(1e-4, 0.5 * high))
        vanishing = trial < NO_LENGTH < length and precision < math.inf
        if not (gain > precision or vanishing):
            if attempt or length < _SATURATED or precision == math.inf:
                break
            low, high, trial = 0.5 * SHORTEST, 2.0 * LONGEST, 1.0
        length = trial
    return best_length, best, best - start
