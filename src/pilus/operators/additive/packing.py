"""The best genome of an additive model: a knapsack with several limits and a choice at each locus.

The linear relaxation prices each constraint. At those prices most loci have one plainly best value,
and a beam search combines the changes that cost least (the "core" of Balas and Zemel 1980).
"""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Floats, Ints

CORE, BEAM = 60, 1500
"""The changes that are combined, which fit the bits of one number; and the combinations kept."""
SLACK_SHARE = 0.1
"""How much of the price of its distance from the limits counts against a combination."""


def prices(effects: Floats, room: Floats) -> Floats | None:
    """What a unit of each constraint is worth; None if no mix of values meets them all.

    `effects` is (loci, values, 1 + constraints), and NaN for a value that must not be taken.
    """
    from scipy import optimize, sparse

    loci, values = np.nonzero(~np.isnan(effects).any(axis=2))
    known = effects[loci, values]
    sizes = np.abs(known).max(axis=0)
    sizes[sizes == 0] = 1.0
    known, places = known / sizes, np.arange(len(loci))
    one_each = sparse.csr_array((np.ones(len(loci)), (loci, places)))
    solved = optimize.linprog(
        known[:, 0], known[:, 1:].T, room / sizes[1:], one_each, np.ones(len(effects))
    )
    if not solved.success:
        return None
    return np.asarray(np.maximum(-solved.ineqlin.marginals, 0.0) * sizes[0] / sizes[1:])


def best_values(effects: Floats, room: Floats, price: Floats) -> Ints | None:
    """A value for each locus, with the least total found whose constraints are within `room`."""
    costs = effects @ np.append(1.0, price)
    start, every = np.nanargmin(costs, axis=1), np.arange(len(effects))
    costs = costs - costs[every, start, None]
    costs[every, start] = np.nan
    core = np.argsort(costs, axis=None, kind="stable")[: min(CORE, np.isfinite(costs).sum())]
    loci, values = np.unravel_index(core, costs.shape)
    changes, bits = effects[loci, values] - effects[loci, start[loci]], 1 << np.arange(len(core))

    totals = effects[every, start].sum(axis=0, keepdims=True) - np.append(0.0, room)
    bound = totals[0, 0] + totals[0, 1:] @ price  # no genome that meets the limits is lower
    losses, taken = np.zeros(1), np.zeros(1, np.int64)
    least, winner = (totals[0, 0], 0) if (totals[0, 1:] <= 0).all() else (np.inf, -1)
    for change, cost, locus, bit in zip(changes, costs[loci, values], loci, bits, strict=True):
        free = (taken & bits[loci == locus].sum() == 0) & (bound + losses + cost < least)
        more, marks = totals[free] + change, taken[free] | bit
        scores = np.where((more[:, 1:] <= 0).all(axis=1), more[:, 0], np.inf)
        if scores.min(initial=np.inf) < least:
            least, winner = scores.min(), marks[scores.argmin()]
        totals, taken = np.vstack([totals, more]), np.append(taken, marks)
        losses = np.append(losses, losses[free] + cost)
        if len(losses) > BEAM:
            merit = losses + SLACK_SHARE * np.abs(totals[:, 1:]) @ price
            kept = np.argsort(merit, kind="stable")[:BEAM]
            totals, losses, taken = totals[kept], losses[kept], taken[kept]
    if winner < 0:
        return None
    chosen = bits & winner != 0
    start[loci[chosen]] = values[chosen]
    return np.asarray(start)
