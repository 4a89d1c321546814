"""Choosing the target, the inputs and the held-out rows of the user's data."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError, check_option
from pilus.formats.tables import Table
from pilus.gp.data.columns import (
    CLASS_COLUMN,
    Columns,
    is_path,
    lag_name,
    lagged,
    open_columns,
    time_order,
)  # fmt: skip
from pilus.gp.data.observations import Observations, as_matrix, make_observations, weigh_classes
from pilus.gp.options import FitOptions
from pilus.numerics.arrays import Array, Flags

_HELD = {"test", "holdout", "hold-out", "validation", "valid", "val", "1", "true", "yes"}


class Dataset(NamedTuple):
    """`fitted` is `train` with the classes' weights."""

    train: Observations
    fitted: Observations
    test: Observations | None
    target: str


def load(options: FitOptions) -> Dataset:
    """Rows from a file or named columns, if `y` is a name or None; else from arrays."""
    data, y = options.data, options.y
    if options.task is not None:
        check_option("task", options.task, ("regression", "classification"))
    if y is None or isinstance(y, str):
        whole, held, target = _from_columns(open_columns(data, options), y, options)
    else:
        named = options.exclude or options.time or options.lags or isinstance(options.holdout, str)
        if named or is_path(data) or (options.columns and hasattr(data, "columns")):
            raise InputError("to choose columns by name, give the target by its name too")
        x, names = as_matrix(data, options.columns)
        values, held, target = np.asarray(y), None, "y"
        whole = make_observations(x, values, options.weights, names, _classifies(values, options))
    if held is None and options.holdout:
        held = _held_share(whole, options)
    train, test = whole, None
    if held is not None:
        if held.all() or not held.any():
            raise InputError(f"holdout={options.holdout!r} must hold out some rows, and not all")
        train, test = whole.take(~held), whole.take(held).weighty()
    train = train.weighty()
    fitted = weigh_classes(train, options.class_weight) if train.classes else train
    return Dataset(train, fitted, test, target)


def _classifies(values: Array, options: FitOptions) -> bool:
    """Unless told: text, or whole numbers with just two values, are classes."""
    if options.task is not None or options.lags:
        return options.task == "classification"
    if values.dtype.kind not in "iuf" or not values.size:
        return True
    low, high = values.min(), values.max()
    return bool(high - low in (1, 2) and low % 1 == 0 and np.isin(values, (low, high)).all())


def _from_columns(
    table: Table | Columns, target: str | None, options: FitOptions
) -> tuple[Observations, Flags | None, str]:
    def spelt(name: str) -> str:
        return table.names[table.find(name)]

    if target is None and (isinstance(table, Table) or CLASS_COLUMN not in table.names):
        raise InputError(f"name the target, one of the columns {', '.join(table.names[:40])}")
    target = spelt(target or CLASS_COLUMN)
    split = options.holdout if isinstance(options.holdout, str) else None
    weighed = options.weights if isinstance(options.weights, str) else None
    aside = [target, *_listed(options.exclude), options.time, weighed]
    aside += [split and (split if split in table.names else split.partition("=")[0])]
    taken = {spelt(name) for name in aside if name}
    if options.columns is None:
        names = [name for name in table.names if name not in taken]
        if skipped := [name for name in names if _is_label(table, name)]:
            message = f"left out of the inputs, as text or row numbers: {', '.join(skipped)}"
            if skipped != ["name"] or target != CLASS_COLUMN:
                warnings.warn(message, UserWarning, stacklevel=4)
        taken.update(skipped)
    else:
        names = list(dict.fromkeys(map(spelt, _listed(options.columns))))
        if target in names:
            raise InputError(f"the target {target!r} cannot be an input too")
        taken = set(map(spelt, _listed(options.exclude)))
    names = [name for name in names if name not in taken]
    if not names and not options.lags:
        raise InputError(f"{table.source} has no input columns; for a series, give some lags")
    values = _target(table, target, options)
    rows = time_order(table, options.time)
    past = lagged(table.numbers(target)[rows], options.lags)[0] if options.lags else 0.0
    rows = rows[max(options.lags, default=0) :]
    x = np.empty((len(rows), len(names) + len(options.lags)))
    x[:, len(names) :] = past
    for j, name in enumerate(names):
        x[:, j] = table.numbers(name)[rows]
    names += [lag_name(target, lag) for lag in options.lags]
    weights = table.numbers(weighed) if weighed else options.weights
    if weights is not None and np.shape(weights) == (len(table),):
        weights = np.asarray(weights)[rows]
    task = make_observations(x, values[rows], weights, names, _classifies(values, options))
    return task, _held_by_column(table, split)[rows] if split else None, target


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _is_label(table: Table | Columns, name: str) -> bool:
    """Whether a column is all text, or the row numbers that a data frame saves with no name."""
    if name == "column1" and isinstance(table, Table) and table.headed:
        return True
    return table.number_share(name) == 0


def _target(table: Table | Columns, name: str, options: FitOptions) -> Array:
    share = table.number_share(name)
    if share < 1 and (options.task == "classification" or (not options.task and share <= 0.5)):
        return np.array(table.labels(name))
    values = table.numbers(name)
    whole = not (values % 1).any() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if whole else values


def _held_by_column(table: Table | Columns, split: str) -> Flags:
    name, _, value = (split, "", "") if split in table.names else split.partition("=")
    cells = table.labels(name)
    wanted = {cell for cell in set(cells) if cell.lower() in ({value.lower()} if value else _HELD)}
    if not wanted:
        raise InputError(
            f"{table.source}: no row has {value or 'test'!r} in column {name!r}; "
            f"say which rows to hold out, as in {name}={cells[-1]}"
        )
    return np.array([cell in wanted for cell in cells])


def _held_share(task: Observations, options: FitOptions) -> Flags:
    """The latest rows of a series; else random ones, the same in every run, class by class."""
    share, held = options.holdout, np.zeros(len(task.y), np.bool_)
    if not isinstance(share, float) or not 0 < share < 1:
        raise InputError(f"holdout must be a column, or a share between 0 and 1, not {share!r}")
    if options.time or options.lags:
        held[len(held) - round(share * len(held)) :] = True
        return held
    rng = np.random.default_rng(0)
    for group in range(len(task.classes) or 1):
        rows = np.flatnonzero(task.y == group) if task.classes else np.arange(len(held))
        held[rng.permutation(rows)[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return held
