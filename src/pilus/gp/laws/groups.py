"""One form for several groups of rows, with the constants that differ fitted in each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.gp.laws.finishing import rescaled
from pilus.gp.laws.lengths import COEFFICIENTS, EXPONENTS
from pilus.gp.laws.moves import release
from pilus.gp.laws.nodes import FIXED, FREE, KIND, STATE, TERM, VALUE, table_of, tree_of
from pilus.gp.laws.problem import Law, Sample
from pilus.numerics.arrays import Floats

_FORMS, _STARTS, _JUDGES = 5, 12, 12


class Family(NamedTuple):
    """A table for each group, in which the free numbers are those that differ; and its score."""

    tables: list[Floats]
    noise: int
    score: float


@np.errstate(all="ignore")
def best_family(laws: Sequence[Law], samples: Sequence[Sample]) -> Family:
    """Of the laws that single groups gave, the one whose form suits the first groups best."""
    judges, grammar = samples[:_JUDGES], samples[0].grammar
    families = []
    for law, loose in product(laws, (False, True)):
        tree = release(tree_of(rescaled(law.table, samples[0])), grammar.positive, loose)
        families.append(_family(table_of(tree, grammar.macros), law.noise, judges))
    families = sorted((f for f in families if f.score < math.inf), key=lambda f: f.score)
    best = min((_shared(f, judges) for f in families[:_FORMS]), key=lambda f: f.score, default=None)
    if best and samples[_JUDGES:]:
        rest = _family(best.tables[0].copy(), best.noise, samples[_JUDGES:])
        best = Family(best.tables + rest.tables, best.noise, rest.score)
    if not best or best.score == math.inf:
        raise InputError("no formula that was found suits every group; give the search longer")
    return best


def _scored(tables: list[Floats], noise: int, samples: Sequence[Sample]) -> Family:
    """Fit the free numbers in each group. One level of noise holds for all, so that a group of
    few rows cannot count as exact."""
    errors = np.array([s.settle(table, noise) for s, table in zip(samples, tables, strict=True)])
    counts = np.array([sample.count for sample in samples])
    scales = np.array([sample.scale(noise) for sample in samples])
    pooled = math.log(np.average(np.exp(2 * (errors - scales)), weights=counts)) / 2
    fitted = samples[0].fitted
    apart = int((tables[0][:, STATE] == FREE).sum())
    form = tables[0].copy()
    form[form[:, STATE] == FREE, VALUE] = math.e  # any number that is not simple
    cost = samples[0].length(form) + apart * (len(tables) - 1) * (fitted - 2)
    score = float(counts @ (pooled + scales)) + cost
    return Family(tables, noise, score if score == score else math.inf)


def _family(start: Floats, noise: int, samples: Sequence[Sample]) -> Family:
    """Fit a table's free numbers to each group, from the best of several starts."""
    grammar, rng = samples[0].grammar, np.random.default_rng(0)
    start[1:3, STATE] *= grammar.parts is None
    moving, tables = (start[:, STATE] == FREE) & (start[:, KIND] == TERM), list[Floats]()
    for sample in samples:
        trials = [table.copy() for table in (start, *tables[-3:])]
        for _ in range(_STARTS):
            trials.append(start.copy())
            trials[-1][moving, VALUE] *= np.exp(rng.normal(0, 0.5, moving.sum()))
        tables.append(min(trials, key=lambda table: round(sample.settle(table, noise), 3)))
    return _scored(tables, noise, samples)


def _shared(family: Family, samples: Sequence[Sample]) -> Family:
    """Give all groups one value of each number for which that shortens the description."""
    free = np.flatnonzero(family.tables[0][:, STATE] == FREE).tolist()
    for i in sorted(free, key=lambda i: (family.tables[0][i, KIND] == TERM, -i)):
        middle = float(np.median([table[i, VALUE] for table in family.tables]))
        simple = COEFFICIENTS if family.tables[0][i, KIND] == TERM else EXPONENTS
        nearest, cost = simple[np.abs(simple[:, 0] - abs(middle)).argmin()].tolist()
        values = [0.0, *(float(f"{middle:.{digits}g}") for digits in (3, 5, 8, 12))]
        # A rough coefficient is near some simple number by chance alone.
        if simple is EXPONENTS or _within(0.8 * math.exp(-cost), family, i, middle, samples):
            values.insert(1, math.copysign(nearest, middle))
        options = [family]
        for value in values:
            trial = _fixed(family, i, value, samples)
            options.append(trial._replace(score=trial.score - 6 * (value == 0)))
        least = min(option.score for option in options)
        chosen = next(option for option in (*options[1:], family) if option.score <= least + 0.5)
        family = _scored(chosen.tables, family.noise, samples)
    return family


def _fixed(family: Family, i: int, value: float, samples: Sequence[Sample]) -> Family:
    """The family with one value of its number i in all groups."""
    tables = [table.copy() for table in family.tables]
    for table in tables:
        table[i, VALUE], table[i, STATE] = value, FIXED
    return _scored(tables, family.noise, samples)


def _within(share: float, family: Family, i: int, value: float, samples: Sequence[Sample]) -> bool:
    """Whether the standard error of a shared number is under a share of it."""
    near = value * (1 + 1e-9) * np.array([1 - share, 1, 1 + share])  # none of them simple
    below, at, above = (_fixed(family, i, each, samples).score for each in near)
    return below + above - 2 * at >= 1
