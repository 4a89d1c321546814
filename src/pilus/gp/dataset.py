"""Choosing the target, the inputs and the held-out rows of the user's data."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pilus.errors import InputError, check_option
from pilus.formats.tables import Table
from pilus.gp.columns import (
    CLASS_COLUMN,
    Columns,
    is_path,
    lag_name,
    lagged,
    open_columns,
    time_order,
)  # fmt: skip
from pilus.gp.task import Task, as_matrix, make_task, weigh_classes
from pilus.numerics.arrays import Array, Flags

_DRESSED = re.compile(r"[-+($€£ ]*\d+([,.'\s]\d{3})*([.,]\d+)?[%)$€£\s]*")
_HELD = {"test", "holdout", "hold-out", "validation", "valid", "val", "1", "true", "yes"}


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The keywords of `pilus.gp.fit` that say what to take from the data."""

    task: str | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    weights: Any = None
    class_weight: Any = "balanced"
    holdout: float | str | None = None
    time: str | None = None
    lags: Sequence[int] = ()


class Dataset(NamedTuple):
    """`fitted` is `train` with the classes' weights."""

    train: Task
    fitted: Task
    test: Task | None
    target: str


def load(data: Any, y: Any, choice: Choice) -> Dataset:
    """Rows from a file or named columns, if `y` is a name or None; else from arrays."""
    if choice.task is not None:
        check_option("task", choice.task, ("regression", "classification"))
    if y is None or isinstance(y, str):
        whole, held, target = _from_columns(open_columns(data), y, choice)
    else:
        named = choice.exclude or choice.time or choice.lags or isinstance(choice.holdout, str)
        if named or is_path(data) or (choice.columns and hasattr(data, "columns")):
            raise InputError("to choose columns by name, give the target by its name too")
        x, names = as_matrix(data, choice.columns)
        values, held, target = np.asarray(y), None, "y"
        whole = make_task(x, values, choice.weights, names, _classifies(values, choice))
    if held is None and choice.holdout:
        held = _held_share(whole, choice)
    train, test = whole, None
    if held is not None:
        if held.all() or not held.any():
            raise InputError(f"holdout={choice.holdout!r} must hold out some rows, and not all")
        train, test = whole.take(~held), whole.take(held).weighty()
    train = train.weighty()
    fitted = weigh_classes(train, choice.class_weight) if train.classes else train
    return Dataset(train, fitted, test, target)


def _classifies(values: Array, choice: Choice) -> bool:
    """Unless told: text, or whole numbers with just two values, are classes."""
    if choice.task is not None or choice.lags:
        return choice.task == "classification"
    if values.dtype.kind not in "iuf" or not values.size:
        return True
    low, high = values.min(), values.max()
    return bool(high - low in (1, 2) and low % 1 == 0 and np.isin(values, (low, high)).all())


def _from_columns(
    table: Table | Columns, target: str | None, choice: Choice
) -> tuple[Task, Flags | None, str]:
    def spelt(name: str) -> str:
        return table.names[table.find(name)]

    if target is None and (isinstance(table, Table) or CLASS_COLUMN not in table.names):
        raise InputError(f"name the target, one of the columns {', '.join(table.names[:40])}")
    target = spelt(target or CLASS_COLUMN)
    split = choice.holdout if isinstance(choice.holdout, str) else None
    weighed = choice.weights if isinstance(choice.weights, str) else None
    aside = [target, *_listed(choice.exclude), choice.time, weighed]
    aside += [split and (split if split in table.names else split.partition("=")[0])]
    taken = {spelt(name) for name in aside if name}
    if choice.columns is None:
        names = [name for name in table.names if name not in taken]
        if skipped := [name for name in names if _is_label(table, name)]:
            message = f"left out of the inputs, as text or row numbers: {', '.join(skipped)}"
            if skipped != ["name"] or target != CLASS_COLUMN:
                warnings.warn(message, UserWarning, stacklevel=4)
        names = [name for name in names if name not in skipped]
    else:
        names = list(dict.fromkeys(map(spelt, _listed(choice.columns))))
        if target in names:
            raise InputError(f"the target {target!r} cannot be an input too")
        names = [name for name in names if name not in map(spelt, _listed(choice.exclude))]
    if not names and not choice.lags:
        raise InputError(f"{table.source} has no input columns; for a series, give some lags")
    values = _target(table, target, choice)
    rows = time_order(table, choice.time)
    past = lagged(table.numbers(target)[rows], choice.lags)[0] if choice.lags else 0.0
    rows = rows[max(choice.lags, default=0) :]
    x = np.empty((len(rows), len(names) + len(choice.lags)))
    x[:, len(names) :] = past
    for j, name in enumerate(names):
        x[:, j] = table.numbers(name)[rows]
    names += [lag_name(target, lag) for lag in choice.lags]
    weights = table.numbers(weighed) if weighed else choice.weights
    if weights is not None and np.shape(weights) == (len(table),):
        weights = np.asarray(weights)[rows]
    task = make_task(x, values[rows], weights, names, _classifies(values, choice))
    return task, _held_by_column(table, split)[rows] if split else None, target


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _is_label(table: Table | Columns, name: str) -> bool:
    """Whether a column is all text, or the row numbers that a data frame saves with no name."""
    if name == "column1" and isinstance(table, Table) and table.headed:
        return True
    # Numbers such as 12% are kept, so that they are reported and not quietly left out.
    return table.number_share(name) == 0 and not _DRESSED.fullmatch(table.text(name)[0])


def _target(table: Table | Columns, name: str, choice: Choice) -> Array:
    share = table.number_share(name)
    if share < 1 and (choice.task == "classification" or (not choice.task and share <= 0.5)):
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


def _held_share(task: Task, choice: Choice) -> Flags:
    """The latest rows of a series; else random ones, the same in every run, class by class."""
    share, held = choice.holdout, np.zeros(len(task.y), np.bool_)
    if not isinstance(share, float) or not 0 < share < 1:
        raise InputError(f"holdout must be a column, or a share between 0 and 1, not {share!r}")
    if choice.time or choice.lags:
        held[len(held) - round(share * len(held)) :] = True
        return held
    rng = np.random.default_rng(0)
    for group in range(len(task.classes) or 1):
        rows = np.flatnonzero(task.y == group) if task.classes else np.arange(len(held))
        held[rng.permutation(rows)[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return held
