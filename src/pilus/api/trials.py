"""A run's evaluations as a table, and the distinct optima among them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pilus.api.answers import EXTRAS
from pilus.engine.population import Population
from pilus.engine.protocols import Search, Space
from pilus.engine.state import State
from pilus.engine.storage.describe import plain
from pilus.engine.trials import ERROR, SPARED
from pilus.errors import InputError, check_count, check_positive
from pilus.numerics.arrays import Floats
from pilus.spaces.features import features
from pilus.spaces.mixed import Mixed, Nested
from pilus.spaces.vectors import Rows

Columns = dict[str, Any]


def columns(state: State, search: Search) -> Columns:
    """The table, with the dishes one after another. A name that is taken gets a trailing _."""
    kept = [(dish, whole) for dish in state.dishes if (whole := dish.trials.whole())]
    if not kept:
        return {"evaluation": np.empty(0, np.int64)}
    whole = Population.joined([part for _, part in kept])
    *genes, numbers, constraints = whole.genes
    notes = [dish.trials.notes.get(n, {}) for dish, part in kept for n in part.genes[-2].tolist()]
    values = whole.scores * search.fitness.signs + 0.0
    lost = np.isposinf(whole.scores[:, 0]) & (whole.violation > 0)
    values[lost] = np.nan
    table: Columns = {"evaluation": numbers + 1}
    if len(state.dishes) > 1:
        table["dish"] = np.concatenate([np.full(len(part), dish.index) for dish, part in kept])
    own = {"value": values[:, 0]} if values.shape[1] == 1 else _numbered("objective", values)
    if constraints.shape[1]:
        own["violation"] = np.where(np.isinf(whole.violation) & lost, np.nan, whole.violation)
        own |= _numbered("constraint", constraints)
    errors = [
        note.get(
            ERROR,
            "not called: a cheap constraint is missed" if SPARED in note else "the value is NaN",
        )
        if failed
        else None
        for note, failed in zip(notes, lost.tolist(), strict=True)
    ]
    extras = _records([note.get(EXTRAS, {}) for note in notes])
    taken = {*table, *own, ERROR}
    for part in gene_columns(search.space, tuple(genes)), own, extras:
        for name, column in part.items():
            while part is not own and name in taken:
                name += "_"
            table[name] = column
            taken.add(name)
    return table | {ERROR: errors}


def cell(value: Any) -> Any:
    """A value for a table's cell: None is empty, and a list or a dict is JSON."""
    value = "" if value is None else plain(value)
    return json.dumps(value) if isinstance(value, list | dict) else value


def text_rows(table: Columns) -> Iterable[tuple[Any, ...]]:
    """The table's rows for a CSV file."""
    cells = (x.tolist() if isinstance(x, np.ndarray) else map(cell, x) for x in table.values())
    return zip(*cells, strict=True)


def extras_of_best(state: State) -> dict[str, Any]:
    """The extras of the first evaluation that has the best score; none for a front."""
    dishes = [dish for dish in state.dishes if dish.trials.notes]
    if not dishes or (best := state.best()).members is None or best.members.scores.shape[1] > 1:
        return {}
    for dish in dishes:
        if whole := dish.trials.whole():
            same = (whole.scores[:, 0] == best.score) & (whole.violation == best.violation)
            for number in whole.genes[-2][same][:1].tolist():
                return dict(dish.trials.notes.get(number, {}).get(EXTRAS, {}))
    return {}


def optima(state: State, search: Search, count: int, distance: float) -> list[int]:
    """The places in the table of the best feasible rows with no better row within a distance."""
    check_count("count", count)
    check_positive("distance", distance)
    parts = [part for dish in state.dishes if (part := dish.trials.scored())]
    if not parts:
        return []
    whole = Population.joined(parts)
    if whole.scores.shape[1] > 1 or not isinstance(search.space, Rows):
        raise InputError("optima are for one objective, and not for a custom space")
    order = np.argsort(whole.scores[:, 0], kind="stable")
    order = order[(whole.violation[order] == 0) & (whole.scores[order, 0] < np.inf)]
    # The last search may have looked through a window, so the ranges are those of the trials.
    points = features(search.space, whole.genes[0], spanned=True)
    points = points._replace(places=points.places[order])
    found: list[int] = []
    beaten = np.zeros(len(order), np.bool_)
    for row in range(len(order)):
        if len(found) < count and not beaten[row]:
            close = points.mean_squares(row) < distance**2
            if not close[:row].any():
                found.append(int(order[row]))
            beaten |= close
    return found


def _numbered(name: str, block: Floats) -> Columns:
    return {f"{name}_{k + 1}": column for k, column in enumerate(block.T)}


def _records(records: list[Mapping[str, Any]]) -> Columns:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def gene_columns(space: Space, genes: tuple[Any, ...]) -> Columns:
    rows = np.arange(len(genes[0]))
    if not isinstance(space, Rows):
        return {"genome": [space.decode(genes, row) for row in rows.tolist()]}
    keyed = isinstance(space, Mixed) and not isinstance(space, Nested)
    return _named(space, space.matrix(genes, rows), "" if keyed else "x")


def _named(space: Any, shown: Any, name: str) -> Columns:
    """A column for each number of some genomes, named as the user would index it."""
    if isinstance(space, Nested):
        found = {name: [pick for pick, _ in shown]}
        for key, branch in list(space.parts.items())[1:]:
            option = space.names[int(key)]
            rows = [row for row, (pick, _) in enumerate(shown) if pick == option]
            values = _named(branch, [shown[row][1] for row in rows], f"{name}.{option}.")
            for label, column in values.items():
                by_row = dict(zip(rows, column, strict=True))
                found[label] = [by_row.get(row) for row in range(len(shown))]
        return found
    if isinstance(space, Mixed):
        found = {}
        for key, part in space.parts.items():
            found |= _named(part, [genome[key] for genome in shown], f"{name}{key}")
        return found
    if not len(shown) or (getattr(space, "scalar", False) and isinstance(shown, list)):
        return {name: shown}
    if isinstance(shown[0], list):
        return {f"{name}[{k}]": list(column) for k, column in enumerate(zip(*shown, strict=True))}
    return {f"{name}[{k}]": column for k, column in enumerate(np.asarray(shown).T)}
