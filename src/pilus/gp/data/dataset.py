"""Choosing the target, the inputs and the held-out rows of the user's data."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pilus.errors import InputError, check_option
from pilus.formats.tables import Table
from pilus.gp.data.columns import (
    CLASS_COLUMN,
    Columns,
    cells_of,
    holds_numbers,
    is_path,
    lag_name,
    lagged,
    numbers_of,
    open_columns,
    time_order,
)  # fmt: skip
from pilus.gp.data.derived import Derived, derive, is_row_number, levels_of
from pilus.gp.data.observations import Observations, as_matrix, make_observations, weigh_classes
from pilus.gp.options import FitOptions
from pilus.numerics.arrays import Array, Flags, Floats

MAX_TARGETS, MAX_GROUPS = 64, 200
_HELD = {"test", "holdout", "hold-out", "validation", "valid", "val", "1", "true", "yes"}


class Dataset(NamedTuple):
    """The rows for one target.

    Attributes
    ----------
    fitted
        `train` with the classes' weights.
    derived
        The inputs that were made from text or dates. With groups, the last is the group's number.
    missing
        How many rows were left out for a missing value.
    """

    train: Observations
    fitted: Observations
    test: Observations | None
    target: str
    derived: tuple[Derived, ...] = ()
    missing: int = 0


class _Inputs(NamedTuple):
    """The chosen inputs on all rows, with NaN where a value is missing."""

    x: Floats
    names: list[str]
    derived: tuple[Derived, ...]


def load(options: FitOptions) -> list[Dataset]:
    """The rows for each target: from a file or named columns, or from arrays."""
    data, y = options.data, options.y
    if options.task is not None:
        check_option("task", options.task, ("regression", "classification"))
    if y is None or isinstance(y, str) or _names_columns(y, data):
        return _from_columns(open_columns(data, options), y, options)
    values = np.asarray(y)
    names = ["y"] if values.ndim != 2 else [f"y{k}" for k in range(values.shape[1])]
    names = list(map(str, getattr(y, "columns", names)))
    columns = list(values.T) if values.ndim == 2 else [values]
    if has_names(data):
        if clash := set(names) & set(map(str, data)):
            names = [f"{name}_" for name in names] if clash == {"y"} else []
        if not names or values.shape[:1] != (len(data[next(iter(data))]),):
            raise InputError("the target must be one value for each row, and not among the inputs")
        table = Columns(
            {name: data[name] for name in data} | dict(zip(names, columns, strict=True))
        )
        return _from_columns(table, names, options)
    named = options.exclude or options.time or options.lags or isinstance(options.holdout, str)
    if named or options.groups or is_path(data):
        raise InputError("to choose columns by name, give the target by its name too")
    _check_targets(names, options)
    x, inputs = as_matrix(data, options.columns)
    tables = (
        make_observations(x, v, options.weights, inputs, _classifies(v, options, names))
        for v in columns
    )
    return [_split(whole, None, name, options) for whole, name in zip(tables, names, strict=True)]


def has_names(data: Any) -> bool:
    """Whether `data` is a dict of columns, or a data frame whose columns have names."""
    names = data if isinstance(data, Mapping) else getattr(data, "columns", [])
    return len(list(names)) > 0 and all(isinstance(name, str) for name in names)


def _names_columns(y: Any, data: Any) -> bool:
    if not isinstance(y, list | tuple) or not all(isinstance(name, str) for name in y):
        return False
    return (
        is_path(data)
        or (has_names(data) and len(y) != len(data[next(iter(data))]))
        or (has_names(data) and set(y) <= set(data))
    )


def _check_targets(targets: Sequence[str], options: FitOptions) -> None:
    if not 0 < len(targets) <= MAX_TARGETS:
        raise InputError(f"give from 1 to {MAX_TARGETS} targets, not {len(targets)}")
    if len(targets) > 1 and (options.lags or options.groups):
        raise InputError("lags and groups go with one target; fit each target on its own")


def _split(whole: Observations, held: Flags | None, target: str, options: FitOptions) -> Dataset:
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


def _classifies(values: Array, options: FitOptions, targets: Sequence[str]) -> bool:
    """Unless told: text, or just two small whole numbers such as 0 and 1, are classes."""
    if options.task is not None or options.lags:
        return options.task == "classification"
    if values.dtype.kind not in "iuf" or not values.size:
        return True
    pair = (values.min(), values.max()) in ((0, 1), (1, 2), (-1, 1), (0, 2), (2, 4))
    return pair and len(targets) == 1 and len(np.unique(values)) == 2


def _from_columns(
    table: Table | Columns, y: str | Sequence[str] | None, options: FitOptions
) -> list[Dataset]:
    if y is None and (isinstance(table, Table) or CLASS_COLUMN not in table.names):
        raise InputError(f"name the target, one of the columns {', '.join(table.names[:40])}")
    targets = _spelt(table, CLASS_COLUMN if y is None else y)
    _check_targets(targets, options)
    split = options.holdout if isinstance(options.holdout, str) else None
    weighed = options.weights if isinstance(options.weights, str) else None
    aside = [options.time if options.lags else None, weighed, options.groups]
    aside += [split and (split if split in table.names else split.partition("=")[0])]
    inputs = _inputs(table, targets, _spelt(table, list(filter(None, aside))), options)
    weights = numbers_of(table, weighed) if weighed else options.weights
    order, found = time_order(table, options.time), []
    for target in targets:
        x, names, rows = inputs.x, inputs.names, order
        values, known = _target(table, target, options)
        if options.lags:
            past = np.empty((len(table), len(options.lags)))
            past[order] = lagged(numbers_of(table, target)[order], options.lags, pad=True)[0]
            x, rows = np.column_stack([x, past]), order[max(options.lags) :]
            names = names + [lag_name(target, lag) for lag in options.lags]
        known &= ~np.isnan(x).any(axis=1) & ~(np.isnan(weights) if weighed else np.False_)
        missing, rows = int((~known[rows]).sum()), rows[known[rows]]
        if not len(rows):
            raise InputError(f"every row of {table.source} has a missing value; exclude a column")
        each = np.asarray(weights)[rows] if np.shape(weights) == (len(table),) else weights
        x = x if len(rows) == len(x) and options.time is None else x[rows]
        whole = make_observations(
            x, values[rows], each, names, _classifies(values[rows], options, targets)
        )
        dataset = _split(
            whole, _held_by_column(table, split)[rows] if split else None, target, options
        )
        found.append(dataset._replace(derived=inputs.derived, missing=missing))
    if missing := max(dataset.missing for dataset in found):
        warnings.warn(f"rows left out for a missing value: {missing:,}", UserWarning, stacklevel=5)
    return found


def _spelt(table: Table | Columns, names: str | Sequence[str]) -> list[str]:
    """Some columns, each once, as the table spells them."""
    listed = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(table.names[table.find(name)] for name in listed))


def _inputs(
    table: Table | Columns, targets: list[str], aside: list[str], options: FitOptions
) -> _Inputs:
    asked, excluded = options.columns is not None, set(_spelt(table, options.exclude))
    if options.columns is None:
        chosen = [name for name in table.names if name not in (*targets, *aside)]
    elif both := set(chosen := _spelt(table, options.columns)) & set(targets):
        raise InputError(f"the target {min(both)!r} cannot be an input too")
    chosen = [name for name in chosen if name not in excluded]
    columns: dict[str, Floats] = {}
    derived, skipped, taken = list[Derived](), list[str](), {*table.names}

    def add(made: Derived, cells: list[str | None]) -> None:
        while made.name in taken:
            made = made._replace(name=made.name + "_")
        derived.append(made)
        taken.add(made.name)
        columns[made.name] = made.read(cells)

    for name in chosen:
        wanted = asked or name == options.time or len(chosen) + len(options.lags) == 1
        if not holds_numbers(table, name):
            cells = cells_of(table, name)
            usable = wanted or cells.count(None) <= len(cells) / 2
            made = derive(table, name, cells, asked) if usable else []
            skipped += [name] * (not made)
            for each in made:
                add(each, cells)
        elif wanted or (table.number_share(name) >= 0.5 and not is_row_number(table, name)):
            columns[name] = numbers_of(table, name)
        else:
            skipped.append(name)
    if skipped and (skipped != ["name"] or targets != [CLASS_COLUMN]):
        message = "left out of the inputs, as labels, row numbers or mostly empty"
        warnings.warn(f"{message}: {', '.join(skipped)}", UserWarning, stacklevel=6)
    if not columns and not options.lags:
        raise InputError(f"{table.source} has no input columns; for a series, give some lags")
    if options.groups:
        (name,) = _spelt(table, options.groups)
        counts = levels_of(cells := cells_of(table, name))
        if options.lags or not 1 < len(counts) <= MAX_GROUPS:
            raise InputError(f"give from 2 to {MAX_GROUPS} groups, and no lags with them")
        add(Derived(name, name, {level: float(k) for k, level in enumerate(counts)}), cells)
    x = np.empty((len(table), len(columns)))
    for j, values in enumerate(columns.values()):
        x[:, j] = values
    return _Inputs(x, list(columns), tuple(derived))


def _target(table: Table | Columns, name: str, options: FitOptions) -> tuple[Array, Flags]:
    """Its values, and which rows have one."""
    mixed = options.task == "classification" and table.number_share(name) < 1
    if options.task != "regression" and (mixed or not holds_numbers(table, name)):
        cells = cells_of(table, name)
        known = np.array([cell is not None for cell in cells])
        if table.number_share(name) < known.mean():
            return np.array([cell or "" for cell in cells]), known
    values = numbers_of(table, name)
    known, values = ~np.isnan(values), np.nan_to_num(values)
    whole = not (values % 1).any() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if whole else values, known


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
