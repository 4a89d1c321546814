"""Fitting one model's parameters on a fixed tree, by BFGS, one gradient at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Floats
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.partition import PartitionLikelihood
from pilus.phylo.likelihood.sweep import Joins, joins_of
from pilus.phylo.models.parameters import COUNT, INVARIANT, LOWER, SPEED, UPPER

MOST_STEPS, LONGEST_STEP = 200, 1.5


@dataclass(frozen=True, eq=False)
class Descent:
    """The fit of a row of parameters that some partitions share.

    Its state starts with the "row" alone. After a `step`, that is the best so far, with its
    "value", the last "gain", and the gain that is still "expected".
    """

    likelihood: Likelihood
    tree: Tree
    members: Sequence[int]
    weights: Floats | None = None
    speed: bool = True

    def cost(self, row: Floats) -> float:
        """That of a step."""
        return sum(part.cost(row) for part, _, _ in self._parts)

    def step(self, state: Memory, precision: float) -> bool:
        """Try one more point, and say whether less than `precision` is left to gain."""
        parts = [self.likelihood.parts[k] for k in self.members]
        groups = parts[0].model(state["row"]).free + [[SPEED]] * self.speed
        basis = np.zeros((len(groups), COUNT))
        for k, group in enumerate(groups):
            basis[k, group] = 1.0
        if "value" not in state:
            value, slopes = self._gradient(state["row"])
            state.update(value=value, slopes=basis @ slopes, gain=0.0, steps=0, trust=LONGEST_STEP)
            if "inverse" not in state:
                length = self.tree.lengths.sum() / 2
                guess = sum(part.curvatures(state["row"], length) for part in parts)
                state["inverse"] = np.diag(1 / (basis @ guess + 0.5))
            precision /= 10  # the curvature is not yet known
        else:
            self._try(state, basis)
        first = [group[0] for group in groups]
        at, slopes = state["row"][first], state["slopes"]
        free = np.where(slopes < 0, at > LOWER[first] * 1.001, at < UPPER[first] * 0.999)
        state["step"] = free * (state["inverse"] @ (free * slopes))
        state["expected"] = float(state["step"] @ slopes) / 2
        settled = state["expected"] < precision / 2 and state["gain"] < precision
        return bool(settled or state["steps"] == MOST_STEPS or state["trust"] < 1e-6)

    def _try(self, state: Memory, basis: Floats) -> None:
        step = state["step"] * min(1.0, state["trust"] / max(abs(state["step"]).max(), 1e-300))
        row, moved = _moved(state["row"], step @ basis)
        step = moved[basis.argmax(axis=1)]
        value, slopes = self._gradient(row)
        change, inverse = state["slopes"] - basis @ slopes, state["inverse"]
        if (bend := step @ change) > 1e-12:
            across = np.eye(len(step)) - np.outer(step, change) / bend
            state["inverse"] = across @ inverse @ across.T + np.outer(step, step) / bend
        elif value > state["value"]:  # the slope has grown, so the steps were too timid
            state["inverse"] = 3 * inverse
        state["steps"] += 1
        if value > state["value"]:
            state.update(gain=value - state["value"], value=value, row=row, slopes=basis @ slopes)
            state["trust"] = min(2 * state["trust"], LONGEST_STEP)
        else:
            state.update(gain=0.0, trust=0.4 * float(abs(step).max()))

    def _gradient(self, row: Floats) -> tuple[float, Floats]:
        value, slopes = 0.0, np.zeros(COUNT)
        for part, joins, weights in self._parts:
            own = part.gradient(row, joins, weights)
            value, slopes = value + own[0], slopes + own[1]
        return value, slopes

    @cached_property
    def _parts(self) -> list[tuple[PartitionLikelihood, Joins, Floats]]:
        found = [self.likelihood.for_fitting(k, self.tree, self.weights) for k in self.members]
        return [(part, joins_of(*self.tree[:2], part.present), weights) for part, weights in found]

    @cached_property
    def offset(self) -> float:
        """What a value lacks of the log-likelihood, if the partitions are condensed."""
        if not self.likelihood.differences:
            return 0.0
        values, offset = (
            self.likelihood.by_pattern(self.tree) * self.likelihood.patterns.weights,
            0.0,
        )
        for k, (part, joins, weights) in zip(self.members, self._parts, strict=True):
            offset += values[self.likelihood.parts[k].columns].sum()
            offset -= part.score(self.tree.parameters[k], joins, weights).value
        return float(offset)


def _moved(row: Floats, change: Floats) -> tuple[Floats, Floats]:
    """A row with its logarithms changed as far as their limits allow, and that change."""
    values, share = row * np.exp(change), row[INVARIANT]
    values[INVARIANT] /= 1 - share + values[INVARIANT]
    values = np.where(change != 0, values.clip(LOWER, UPPER), row)
    ratios = np.divide(values, row, out=np.ones(COUNT), where=change != 0)
    ratios[INVARIANT] *= (1 - share) / (1 - values[INVARIANT])
    return values, np.log(ratios)
