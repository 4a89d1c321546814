"""A fit with groups: from the table to each group's rows, and back to one model."""

from __future__ import annotations

import dataclasses
import re

import numpy as np

from pilus.errors import InputError
from pilus.gp.constants import Constant, constants_by_group
from pilus.gp.data.dataset import Dataset
from pilus.gp.data.derived import Derived
from pilus.gp.data.observations import Observations
from pilus.gp.formula.model import Model
from pilus.gp.laws.groups import Family
from pilus.gp.laws.nodes import FREE, STATE, VALUE, tree_of
from pilus.gp.laws.problem import RELATIVE, Problem
from pilus.gp.laws.writing import formula_of
from pilus.gp.sums.choosing import Front

LEAST_ROWS = 3


def by_group(dataset: Dataset) -> dict[str, Observations]:
    """Each group's training rows, the largest group first, without the column of groups."""
    train, groups = dataset.train, {}
    for level, number in (dataset.derived[-1].values or {}).items():
        rows = train.take(train.x[:, -1] == number)
        if len(rows.y) < LEAST_ROWS:
            raise InputError(f"group {level!r} has fewer than {LEAST_ROWS} training rows")
        groups[level] = dataclasses.replace(rows, x=rows.x[:, :-1], names=train.names[:-1])
    return dict(sorted(groups.items(), key=lambda item: -len(item[1].y)))


def with_constants(family: Family, problem: Problem, dataset: Dataset) -> tuple[Front, Dataset]:
    """The family's formula, and the dataset in which its constants are inputs, as k1, k2."""
    group, tables = dataset.derived[-1], dict(zip(by_group(dataset), family.tables, strict=True))
    names, first = list(dataset.train.names[:-1]), family.tables[0]
    free, made = np.flatnonzero(first[:, STATE] == FREE).tolist(), []
    for count, row in enumerate(free, 1):
        name = f"k{count}"
        while name in names:
            name += "_"
        values = {level: float(f"{tables[level][row, VALUE]:.12g}") for level in group.values or ()}
        made.append(Derived(name, group.column, values))
    inputs = {row: len(names) + k for k, row in enumerate(free)}
    names += [each.name for each in made]
    lookup = np.array([list((each.values or {}).values()) for each in made])
    lookup = lookup.reshape(len(made), len(tables)).T

    def widened(rows: Observations) -> Observations:
        x = np.column_stack([rows.x[:, :-1], lookup[rows.x[:, -1].astype(int)]])
        return dataclasses.replace(rows, x=x, names=names)

    formula = formula_of(tree_of(first), names, problem.grammar.macros, inputs)
    train, test = widened(dataset.train), dataset.test and widened(dataset.test)
    dataset = dataset._replace(train=train, test=test, derived=(*dataset.derived[:-1], *made))
    return Front([[formula]], 0, family.noise == RELATIVE), dataset


def group_constants(
    model: Model, rows: Observations, column: str, relative: bool
) -> list[Constant]:
    """The constants that the groups share, and then each group's own, with their errors."""
    own = [each for each in model.derived if each.column.casefold() == column.casefold()]
    named = range(len(model.names) - len(own), len(model.names))
    parts = {} if own else {"": rows}
    levels = list(own[0].values or ()) if own else []
    for level in sorted(levels, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name)):
        values = [(each.values or {})[level] for each in own]
        parts[level] = rows.take((rows.x[:, named] == values).all(axis=1))
    return constants_by_group(model.formulas[0], parts, relative, named)
