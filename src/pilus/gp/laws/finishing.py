"""From the laws that a search kept to formulas: fitted on all rows, steady, with short numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from pilus.gp.data.ranges import FAR, widened
from pilus.gp.formula.formula import Formula
from pilus.gp.laws.moves import release
from pilus.gp.laws.nodes import (
    FIXED,
    FREE,
    INPUT,
    KIND,
    LOG,
    STATE,
    SUM,
    TERM,
    VALUE,
    applied,
    power,
    table_of,
    term,
    tree_of,
)
from pilus.gp.laws.problem import Law, Sample
from pilus.gp.laws.tidying import tidy
from pilus.gp.laws.writing import formula_of
from pilus.numerics.arrays import Floats

_DIGIT_COST = 0.4
"""A digit is kept if it gains this much log-likelihood."""
_PROBES = 4096


def written(law: Law, sample: Sample) -> Formula:
    return formula_of(tree_of(law.table), sample.observed.names, sample.grammar.macros)


@np.errstate(all="ignore")
def refitted(law: Law, sample: Sample) -> Law | None:
    """The law on other rows, under the noise that is likelier there."""
    fits = (
        sample.fit(
            release(tree_of(law.table), sample.grammar.positive, False), noise, iterations=60
        )
        for noise in range(len(sample.rows))
    )
    return min(filter(None, fits), key=sample.score, default=None)


@np.errstate(all="ignore")
def with_logarithms(law: Law, sample: Sample) -> Law | None:
    """The law with 1 + e*log(x) for x**e where e is tiny, as in 1000*(x**0.001 - 1)."""
    tree, positive, changed = tree_of(law.table), sample.grammar.positive, False
    for part in tree.walk():
        if tiny := [f for f in part.children if f.kind == INPUT and abs(f.value) < 0.03]:
            size, changed = max(abs(f.value) for f in tiny), True
            inner = term(1, *(power(f.source, f.value / size) for f in tiny))
            bracket = applied(SUM, term(1), term(size, applied(LOG, inner)))
            part.children = [*(f for f in part.children if f not in tiny), bracket]
    try:
        return (
            sample.fit(release(tidy(tree, positive), positive, False), law.noise)
            if changed
            else None
        )
    except (ArithmeticError, ValueError):
        return None


@np.errstate(all="ignore")
def shortened(law: Law, sample: Sample) -> Law:
    """With each fitted number cut to the digits that the rows support, the others making up."""
    table, error = rescaled(law.table, sample), law.error
    free = np.flatnonzero(table[:, STATE] == FREE).tolist()
    free.sort(key=lambda i: (table[i, KIND] == TERM, -i))
    # In an exact law, numbers that are short go first, or they would make up for the long ones.
    for most, i in product((7, 16)[not sample.is_exact(law) :], free):
        best, least = table, _DIGIT_COST * most if most < 16 else math.inf
        for digits in range(1 if len(free) < 12 else 3, most):
            if _DIGIT_COST * digits > least or table[i, STATE] != FREE:
                break
            trial = table.copy()
            trial[i, VALUE], trial[i, STATE] = float(f"{table[i, VALUE]:.{digits}g}"), FIXED
            after = sample.settle(trial, law.noise)
            lost = sample.count * max(after - error, 0)
            if lost + _DIGIT_COST * digits < least:
                best, least, reached = trial, lost + _DIGIT_COST * digits, after
        if best is not table:
            table, error = best, reached
    return law._replace(table=table, error=error)


def rescaled(table: Floats, sample: Sample) -> Floats:
    """Scale each bracket for the simplest numbers: x + 230 rather than 0.004348*x + 1."""
    tree, macros = tree_of(table), sample.grammar.macros

    def awkwardness() -> float:
        cost = sample.length(trial := table_of(tree, macros))
        numbers = trial[trial[:, STATE] == FREE, VALUE]
        digits = (
            len(np.format_float_scientific(x, 8, trim="-").split("e")[0]) for x in abs(numbers)
        )
        return round(cost / 3) + sum(digits) / 10

    for owner, bracket in list(tree.pairs()):
        if bracket.kind != SUM:
            continue
        if (
            owner.value < 0
            and bracket.value % 2 == 1
            and any(t.value < 0 for t in bracket.children)
        ):
            for node in owner, *bracket.children:
                node.value = -node.value
        options = []
        for anchor in bracket.children:
            kept, scale = [node.value for node in (owner, *bracket.children)], abs(anchor.value)
            for each in bracket.children:
                each.value /= scale
            owner.value *= np.float64(scale) ** bracket.value
            plain = [f.kind for f in anchor.children] == [INPUT] and anchor.children[0].value > 0
            values = [float(node.value) for node in (owner, *bracket.children)]
            if np.isfinite(values).all() and all(values):
                options.append((awkwardness(), not plain, values))
            for node, value in zip((owner, *bracket.children), kept, strict=True):
                node.value = value
        for node, value in zip((owner, *bracket.children), min(options)[2], strict=True):
            node.value = value
    sample.length(table := table_of(tree, macros))
    return table


def is_steady(formula: Formula, x: Floats, y: Floats) -> bool:
    """Whether it stays defined and near the target's range on rows like these.

    The probes lie between pairs of rows and a little beyond them, with an input or two taken from
    elsewhere in its range. With one input at an end of the far box, it need only be defined.
    """
    rng = np.random.default_rng(0)
    a, b = x[rng.integers(len(x), size=(2, _PROBES))]
    low, high = x.min(axis=0), x.max(axis=0)
    probes = a + rng.uniform(-0.1, 0.5, (_PROBES, 1)) * (b - a)
    mixed = rng.random(probes.shape) < 0.5 / x.shape[1]
    probes[mixed] = rng.uniform(low - (high - low) / 10, high + (high - low) / 10, a.shape)[mixed]
    probes = np.clip(probes, np.where(low >= 0, 0.7 * low, -np.inf), None)
    columns = rng.choice(formula.used or [0], _PROBES)
    a[np.arange(_PROBES), columns] = widened(low, high)[columns, rng.integers(FAR, 4, _PROBES)]
    if np.isnan(formula(a)).any():
        return False
    return bool((np.abs(formula(probes) - (y.max() + y.min()) / 2) <= 2 * np.ptp(y)).all())


def by_score(laws: Sequence[Law], sample: Sample) -> list[Law]:
    """The best first, and each once."""
    distinct = {(round(law.error, 6), round(law.cost, 6)): law for law in laws}
    return sorted(distinct.values(), key=sample.score)
