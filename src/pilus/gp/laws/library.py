"""Small products and waves of the inputs, and the test of which would best mend a law."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from pilus.gp.laws.grammar import Grammar
from pilus.gp.laws.lengths import exponent_cost
from pilus.gp.laws.nodes import COS, INPUT, SIN, SUM, Node, applied, power, term
from pilus.numerics.arrays import Array, Floats

_QUOTA = 300
"""The most entries of one shape. Beyond it, they are drawn at random."""
_Powers = tuple[tuple[int, float], ...]


class Library(NamedTuple):
    """Terms, with their values as (terms, rows) over `peaks`, their costs and the set of
    columns of each."""

    terms: list[Node]
    values: Array
    squares: Array
    peaks: Floats
    costs: Floats
    columns: Array

    def screen(self, pull: Floats, basis: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """For each entry times `pull`: the share of the error that it would remove to first
        order, and its coefficient. The law's own numbers, which span `basis`, may move too."""
        residuals = residuals - basis @ (basis.T @ residuals)
        size, error = np.abs(pull).max(), math.sqrt(residuals @ residuals) + 1e-300
        pull = pull / size
        against = np.column_stack([residuals / error, basis]) * pull[:, None]
        products = self.values @ against.astype(np.float32)
        whole = self.squares @ (pull * pull).astype(np.float32)
        along, known = products[:, 0], products[:, 1:]
        new = np.maximum(whole - np.einsum("ij,ij->i", known, known), 2e-5 * whole + 1e-30)
        return along * along / new, (along / new) * (error / size / self.peaks)


def _products(
    columns: Sequence[int], count: int, exponents: Sequence[Sequence[float]]
) -> list[_Powers]:
    """Products of `count` different inputs, with each row of exponents."""
    if math.comb(len(columns), count) * len(exponents) <= _QUOTA or count == 1:
        chosen = [(pick, row) for row in exponents for pick in combinations(columns, count)]
    else:
        rng = np.random.default_rng(count)
        picks = (tuple(sorted(rng.choice(columns, count, False).tolist())) for _ in range(_QUOTA))
        chosen = [(pick, exponents[int(rng.integers(len(exponents)))]) for pick in picks]
    return list(dict.fromkeys(tuple(zip(*pair, strict=True)) for pair in chosen))


def _pure_products(grammar: Grammar) -> list[_Powers]:
    """With units: the simplest products of any number of inputs that have no dimension."""
    if grammar.dimensions is None or (count := len(grammar.dimensions) - 1) > 11:
        return []
    reach = 2 if count < 8 else 1
    rows = np.indices([2 * reach + 1] * count).reshape(count, -1).T - reach
    rows = rows[~(rows @ grammar.dimensions[:-1]).any(axis=1)]
    rows = rows[np.abs(rows).sum(axis=1).argsort(kind="stable")[1:_QUOTA]]
    return [tuple((j, e) for j, e in enumerate(row) if e) for row in rows.tolist()]


def pure(library: Library, grammar: Grammar) -> Library:
    """The entries that have no dimension."""
    kept = [k for k, each in enumerate(library.terms) if grammar.is_pure(each)]
    return Library([library.terms[k] for k in kept], *(array[kept] for array in library[1:]))


def _signs(count: int, *sizes: float) -> list[tuple[float, ...]]:
    return list(product([sign * size for size in sizes for sign in (1, -1)], repeat=count))


def _entry(inputs: Floats, powers: _Powers) -> tuple[list[Node], Floats, float]:
    values = np.ones(inputs.shape[1])
    for column, exponent in powers:
        values = values * inputs[column] ** exponent
    cost = sum(exponent_cost(exponent) for _, exponent in powers)
    return [power(*each) for each in powers], values, cost


def _differences(inputs: Floats, columns: Sequence[int]) -> list[tuple[list[Node], Floats]]:
    """Those of inputs of a like size, which may be two readings of one quantity."""
    sizes, found = np.abs(inputs).mean(axis=1), []
    for (a, _), (b, _) in _products(columns, 2, [(1, 1)]):
        if sizes[a] < 10 * sizes[b] and sizes[b] < 10 * sizes[a]:
            found.append(([term(1, power(a)), term(-1, power(b))], inputs[a] - inputs[b]))
    return found[:60]


def _library(entries: list[tuple[list[Node], Floats, float]], inputs: Floats) -> Library:
    entries = [entry for entry in entries if 1e-150 < np.abs(entry[1]).max() < 1e150]
    values = np.array([entry[1] for entry in entries]).reshape(len(entries), inputs.shape[1])
    peaks = np.abs(values).max(axis=1)
    scaled = (values / peaks[:, None]).astype(np.float32)
    scaled[np.abs(scaled) < 1e-12] = 0  # subnormal numbers are slow
    terms = [term(1, *entry[0]) for entry in entries]
    used = np.empty(len(terms), object)
    used[:] = [{node.source for node in each.walk() if node.kind == INPUT} for each in terms]
    costs = np.array([entry[2] for entry in entries])
    return Library(terms, scaled, scaled * scaled, peaks, costs, used)


@np.errstate(all="ignore")
def powers(inputs: Floats, grammar: Grammar) -> Library:
    """Products of up to five inputs with small exponents, and differences and their squares."""
    shapes = [
        (1, _signs(1, 1, 2, 3, 0.5) if grammar.halves else _signs(1, 1, 2, 3)), (2, _signs(2, 1)),
        (2, [row for row in _signs(2, 1, 2) if row not in _signs(2, 1)]),
        (3, _signs(3, 1)), (3, _signs(3, 2)), (4, _signs(4, 1)), (5, _signs(5, 1)),
    ]  # fmt: skip
    products = [(), *(each for shape in shapes for each in _products(grammar.columns, *shape))]
    entries = [_entry(inputs, each) for each in dict.fromkeys(products + _pure_products(grammar))]
    below = [(), *(((column, -2),) for column in grammar.columns if len(grammar.columns) < 6)]
    for (terms, values), others in product(_differences(inputs, grammar.columns), below):
        factors, scale, cost = _entry(inputs, others)
        entries.append(([applied(SUM, *terms, exponent=2), *factors], values**2 * scale, cost + 7))
        if not others:
            entries.append(([applied(SUM, *terms)], values, 6.0))
    return _library(entries, inputs)


@np.errstate(all="ignore")
def waves(inputs: Floats, grammar: Grammar) -> Library:
    """Sines and cosines: of simple multiples of products and differences, and of each input at
    every frequency that the rows can show."""
    rows, angles = inputs.shape[1], list[tuple[list[Node], Floats, float]]()
    shapes = [(1, _signs(1, 1)), (2, _signs(2, 1)), (3, _signs(3, 1)[:-1] * (len(inputs) < 7))]
    products = [each for shape in shapes for each in _products(grammar.columns, *shape)]
    for each in dict.fromkeys(products + _pure_products(grammar)[:40]):
        factors, values, cost = _entry(inputs, each)
        angles.append(([term(1, *factors)], values, cost))
    angles += [(terms, values, 5.0) for terms, values in _differences(inputs, grammar.columns)]
    entries, kinds = [], [kind for kind in (SIN, COS) if kind in grammar.functions]
    for place, (terms, values, cost) in enumerate(angles[:400]):
        if not 0 < (span := np.ptp(values)) < np.inf or not grammar.is_pure(terms[0]):
            continue
        rates = {1: 0.0, 2: 1.5, 0.5: 1.5, math.pi: 3, 2 * math.pi: 3, 4 * math.pi: 4}
        if place < len(grammar.columns) <= 8:
            rates |= dict.fromkeys((np.arange(2, min(rows, 160), 2.0) / span).tolist(), 6.0)
            rates[math.pi / 180] = 4
        for (rate, more), kind in product(rates.items(), kinds):
            if 0.4 < rate * span < 200:
                wave = applied(kind, *(term(rate * t.value, *t.children) for t in terms))
                shown = np.sin(rate * values) if kind == SIN else np.cos(rate * values)
                entries.append(([wave], shown, cost + more))
    return _library(entries, inputs)
