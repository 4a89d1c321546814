"""One partition's exact log-likelihood, and its gradient by the model's parameters."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.spans import spans
from pilus.phylo.data.patterns import Partition, Patterns
from pilus.phylo.likelihood.sweep import (
    EVERYTHING,
    RATES_ONLY,
    VALUE,
    Joins,
    Spectrum,
    Sums,
    decays_of,
    sweep,
)
from pilus.phylo.likelihood.workspace import WIDTH
from pilus.phylo.models.parameters import (
    COUNT,
    EXCHANGES,
    FREQUENCIES,
    INVARIANT,
    MODEL,
    RATES,
    SHAPE,
    SHARES,
    SPEED,
)
from pilus.phylo.models.substitution import PAIRS, SubstitutionModel, gamma_rates

PYTHON_COST = 2e6
"""That of the Python around a gradient."""
SHARED_COST = 1.5e7
"""A sweep of this cost, about a millisecond, is worth a thread."""
_PROBE = 1e-5


class Scored(NamedTuple):
    """A log-likelihood and what else the sweep found."""

    value: float
    sums: Sums
    spectrum: Spectrum


class PartitionLikelihood:
    """A partition as blocks of patterns, from a `column` of the workspace on.

    Attributes
    ----------
    padded
        Its patterns in the order of the alignment, filled up to whole blocks. Under +ASC the
        constant patterns follow the `observed` blocks, with no weight.
    present
        The tips that it has any letters of.
    """

    def __init__(self, partition: Partition, column: int) -> None:
        patterns, self.partition, self.models = partition.patterns, partition, partition.models
        self.states, self.sites = states, _ = patterns.states, patterns.sites
        self.variable = float(patterns.weights[patterns.shared == 0].sum())
        self.ascertained = self.models[0].ascertained
        self.observed = -(-len(patterns.weights) // WIDTH)
        self.blocks = self.observed + self.ascertained * -(-states // WIDTH)
        self.columns = slice(column, column + self.blocks * WIDTH)
        order, anything = patterns.first.argsort(), (1 << states) - 1
        self.present = (patterns.codes != anything).any(axis=1)
        codes = np.full(
            (len(patterns.codes) + 1, self.blocks * WIDTH), anything, patterns.codes.dtype
        )
        codes[:-1, : len(order)], codes[-1, : len(order)] = (
            patterns.codes[:, order],
            patterns.shared[order],
        )
        self.unseen = slice(self.observed * WIDTH, self.observed * WIDTH + states)
        if self.ascertained:
            codes[np.flatnonzero(self.present), self.unseen] = 1 << np.arange(states)
        weights = np.zeros(self.blocks * WIDTH)
        weights[: len(order)] = patterns.weights[order]
        self.padded = Patterns(
            codes[:-1], weights, codes[-1], patterns.counts, np.arange(len(weights))
        )
        self._codes = _blocks(codes)
        self._order: Ints | None = None

    def sort_by(self, reference: Array) -> None:
        """For near-identical rows, sweep the columns by the base that most rows have there.

        Most tips then have the same letters from one block to the next.
        """
        self._order = reference.argsort(kind="stable")
        codes = np.vstack([self.padded.codes, self.padded.shared])
        self._codes = _blocks(codes.take(self._order, axis=1))

    def model(self, row: Floats) -> SubstitutionModel:
        return self.models[int(row[MODEL])]

    def cost(self, row: Floats) -> float:
        """That of a gradient, in rough counts of arithmetic operations."""
        each = WIDTH * self.blocks * self.model(row).rates * self.states * (self.states + 8)
        return float(4 * self.present.sum() * each + PYTHON_COST)

    def spectrum(self, row: Floats) -> Spectrum:
        """The model that a row of parameters describes."""
        model = self.model(row)
        frequencies, (values, left) = model.state_frequencies(row), model.eigensystem(row)
        turned, (rates, shares) = left / frequencies, model.categories(row)
        bases = np.concatenate([left, turned.T, turned, left.T], axis=None)
        return Spectrum(
            tuple(values.tolist()),
            bases,
            frequencies,
            rates * row[SPEED],
            shares,
            float(row[INVARIANT]),
        )

    def score(self, row: Floats, joins: Joins, weights: Floats, wanted: int = VALUE) -> Scored:
        """Sweep the tree. Under +ASC all is conditional on a site's being variable (Lewis 2001)."""
        model, count = self.spectrum(row), self.observed
        rates, width, along = len(model.rates), self.blocks * WIDTH, decays_of(joins, model, wanted)
        if alike := self._order is not None:
            weights = weights[self._order]
        share = 1 if wanted else 0.03 if alike else 0.3
        stretches = spans(count, share * self.cost(row) / SHARED_COST)
        logs, site_rates = np.zeros(width), np.zeros(width)

        def some(span: tuple[int, int]) -> tuple[float, Sums]:
            own, gradients = (
                slice(span[0] * WIDTH, None),
                (rates * self.states**2, rates, self.states),
            )
            sums = Sums(logs[own], site_rates[own], *map(np.zeros, gradients))
            codes = self._codes[slice(*span)]
            return sweep(codes, weights[own], joins, model, along, sums, alike), sums

        (value, sums), *others = side_by_side(some, stretches)
        for part, more in others:
            value += part
            for total, own in zip(sums[2:], more[2:], strict=True):
                total += own
        if alike:
            logs[self._order], site_rates[self._order] = logs.copy(), site_rates.copy()
        if self.ascertained:
            more = sums._replace(logs=np.zeros(width), site_rates=np.zeros(width))
            sweep(self._codes[count:], weights, joins, model, (along[0], along[1][:0]), more, False)
            unseen = np.exp(more.logs[: self.states])
            seen, pull = max(1.0 - unseen.sum(), 1e-15), np.zeros(width)
            pull[: self.states] = self.sites * unseen / seen
            if wanted:
                sweep(self._codes[count:], pull, joins, model, along, more, False)
            value -= self.sites * math.log(seen)
            sums.logs[:] -= math.log(seen)
        return Scored(value, sums, model)

    def gradient(self, row: Floats, joins: Joins, weights: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and its gradient by the parameters' logarithms (for +I, log odds)."""
        model, states, slopes = self.model(row), self.states, np.zeros(COUNT)
        matrix = model.frequencies == "FO" or (len(model.classes) > 1 and not model.fixed_exchanges)
        value, sums, spectrum = self.score(
            row, joins, weights, EVERYTHING if matrix else RATES_ONLY
        )
        changes, values = sums.changes.reshape(-1, states, states), np.array(spectrum.values)
        by_rate, varying = (
            (changes.diagonal(axis1=1, axis2=2) * values).sum(axis=1),
            sums.shares.sum(),
        )
        slopes[SPEED] = by_speed = by_rate.sum()
        slopes[INVARIANT] = row[INVARIANT] * (by_speed - self.sites) + self.sites - varying
        if model.gamma:
            shapes = row[SHAPE], row[SHAPE] * (1 + _PROBE)
            low, high = (np.log(gamma_rates(shape, model.rates) + 1e-300) for shape in shapes)
            slopes[SHAPE] = (by_rate * (high - low)).sum() / _PROBE
        elif model.free_rates:
            shares = spectrum.shares / spectrum.shares.sum()
            of_change = spectrum.shares * spectrum.rates / row[SPEED]
            slopes[RATES : RATES + model.rates] = by_rate - by_speed * of_change
            by_share = sums.shares - varying * shares + by_speed * (shares - of_change)
            slopes[SHARES : SHARES + model.rates] = by_share
        if matrix:
            _matrix_slopes(spectrum, sums, by_speed, slopes)
        return value, slopes

    def curvatures(self, row: Floats, length: float) -> Floats:
        """A guess at the second derivatives, from the counts of changes that inform each value."""
        model, guess = self.model(row), np.zeros(COUNT)
        changes = min(self.sites * length * row[SPEED], self.variable * (1 + length * row[SPEED]))
        frequencies, repeated = model.state_frequencies(row), changes * min(changes / self.sites, 1)
        guess[SPEED], guess[SHAPE] = (
            0.5 * changes,
            0.2 * min(repeated, self.sites) / (1 + row[SHAPE]),
        )
        guess[INVARIANT] = 0.5 * min(repeated, self.sites) * row[INVARIANT] * (1 - row[INVARIANT])
        guess[FREQUENCIES : FREQUENCIES + self.states] = frequencies * (self.sites + 0.5 * changes)
        if not model.protein:
            flows = row[EXCHANGES] * frequencies[PAIRS[4][0]] * frequencies[PAIRS[4][1]]
            guess[EXCHANGES] = 0.7 * changes * flows / flows.sum()
        if model.free_rates:
            rates, shares = model.categories(row)
            guess[RATES : RATES + model.rates] = 0.2 * repeated * rates * shares
            guess[SHARES : SHARES + model.rates] = 0.3 * min(repeated, self.sites) * shares
        return guess


def _blocks(codes: Array) -> Array:
    return np.ascontiguousarray(codes.reshape(len(codes), -1, WIDTH).swapaxes(0, 1))


def rate_matrix(model: Spectrum) -> Array:
    """The instantaneous rates from each state to each other."""
    left, right = model.bases.reshape(4, len(model.values), -1)[:2]
    return np.asarray(right * model.values @ left)


def _matrix_slopes(model: Spectrum, sums: Sums, by_speed: float, slopes: Floats) -> None:
    """Carry the gradient by the rate matrix on to the exchanges and the frequencies."""
    states, frequencies, rates = len(model.values), model.frequencies, rate_matrix(model)
    left, right = model.bases.reshape(4, states, -1)[:2]
    by_cell = left.T @ sums.changes.reshape(-1, states, states).sum(axis=0) @ right.T
    # Raising a cell lowers the diagonal, and slows all changes, since their mean rate stays 1.
    by_log = rates * (by_cell - (by_cell.diagonal() + by_speed * frequencies)[:, None])
    np.fill_diagonal(by_log, 0.0)
    if states == 4:
        slopes[EXCHANGES] = (by_log + by_log.T)[PAIRS[4]]
    own = by_log.sum(axis=0) + by_speed * frequencies * rates.diagonal() + sums.frequencies
    slopes[FREQUENCIES : FREQUENCIES + states] = own - own.sum() * frequencies
