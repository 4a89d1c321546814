"""The user's cities, from a TSPLIB file, a table or an array, checked."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from pilus.errors import InputError, check_option
from pilus.formats import tsplib
from pilus.formats.options import AS_FOUND, TableOptions
from pilus.formats.tables import Table, parse_table, read_table
from pilus.formats.text import read_text
from pilus.numerics.arrays import Floats
from pilus.tsp.data.metric import KINDS

GLOBE = "great-circle", "GEO"
_SHEETS = ".xlsx", ".xlsm", ".xls", ".ods"
_LATITUDE, _LONGITUDE = "(lat|latitude)(dd|deg)?", "(lon|long|lng|longitude)(dd|deg)?"
_X, _Y = "x|xcoord|easting", "y|ycoord|northing"
_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|mean|average)\W*(\(.*\))?", re.IGNORECASE)
_NAMES = "name", "city|town|place|stop|site|station|label|location|address", "id|node"


@dataclass(frozen=True, eq=False)
class Cities:
    """A problem.

    Attributes
    ----------
    metric
        One of `KINDS`.
    values
        Each city's coordinates, or its latitude and longitude; or the matrix.
    points
        Where to draw each city; None for a bare matrix.
    """

    metric: str
    values: Floats
    points: Floats | None
    names: list[str]

    def __len__(self) -> int:
        return len(self.values)

    def find(self, role: str, city: int | str) -> int:
        """A city's index, given that or its name."""
        if isinstance(city, Integral) and not isinstance(city, bool):
            if not 0 <= int(city) < len(self):
                raise InputError(f"{role} must be from 0 to {len(self) - 1}, not {city}")
            return int(city)
        wanted = str(city).strip()
        found = [i for i, name in enumerate(self.names) if name == wanted] or [
            i for i, name in enumerate(self.names) if name.casefold() == wanted.casefold()
        ]
        if len(found) > 1:
            raise InputError(f"{role}: {len(found)} cities are named {city!r}; rename one")
        if not found:
            some = ", ".join(self.names[:5]) + ", ..." * (len(self) > 5)
            raise InputError(f"{role}: no city is named {city!r}; the names are {some}")
        return found[0]


def cities_of(
    data: Any,
    metric: str | None = None,
    columns: Sequence[str] | None = None,
    names: str | Sequence[str] | None = None,
    how: TableOptions = AS_FOUND,
) -> Cities:
    """Read and check a problem; see `pilus.tsp.solve` for the arguments."""
    if metric is not None:
        check_option("metric", metric, KINDS)
    column = names if isinstance(names, str) else None
    found = _source(data, how)
    if isinstance(found, Table):
        cities = _from_table(found, metric, columns, column)
    elif columns is not None or column is not None:
        raise InputError("columns, and a column of names, go with a table")
    elif isinstance(found, tsplib.Instance):
        own = {"EXPLICIT": "matrix", "EUC_3D": "EUC_2D"}.get(found.kind, found.kind)
        if metric is not None and (metric == "matrix") != (own == "matrix"):
            raise InputError(f"{data} is {found.kind}, which the metric {metric} does not fit")
        cities = _checked(found.values, metric or own, lambda row, _: f"{data}, city {row + 1}")
        cities = cities if found.display is None else replace(cities, points=found.display)
    else:
        cities = _from_array(found, metric)
    if names is None or column is not None:
        return cities
    if len(names) != len(cities):
        raise InputError(f"there are {len(names)} names for {len(cities)} cities")
    return replace(cities, names=[str(name) for name in names])


def _source(data: Any, how: TableOptions) -> Any:
    """A path or a DataFrame as a Table or an Instance; anything else as it is."""
    if hasattr(data, "to_csv"):
        columns = list(getattr(data, "columns", ()))
        square = columns == list(data.index) != list(range(len(columns)))
        if not square and all(isinstance(name, Integral) for name in columns):
            return data
        labelled = square or data.index.dtype.kind == "O"
        text = data.to_csv(sep="\t", index=labelled)
        return parse_table(text, "the DataFrame", TableOptions(decimal=how.decimal or "point"))
    if not isinstance(data, str | os.PathLike):
        return data
    source = os.fspath(data)
    if source.lower().endswith(_SHEETS):
        return read_table(source, how)
    text = read_text(source, tsplib.MAX_CHARACTERS)
    if tsplib.is_tsplib(text):
        return tsplib.parse_instance(text, source)
    return parse_table(text, source, how)


def _from_array(data: Any, metric: str | None) -> Cities:
    try:
        values = np.array(data, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if values.ndim != 2 or not values.size:
        raise InputError("the cities must be a file, a table, rows of coordinates or a matrix")
    count, width = values.shape
    if metric is None:
        square = count == width and (count > 3 or not values.diagonal().any())
        metric = "matrix" if square else "euclidean"
    return _checked(values, metric, lambda row, column: f"entry [{row}, {column}]")


def _checked(values: Floats, metric: str, where: Callable[[int, int], str]) -> Cities:
    """Cities named by their numbers from 1. A matrix is changed in place."""
    count, width = values.shape
    limit = tsplib.MAX_MATRIX_CITIES if metric == "matrix" else tsplib.MAX_CITIES
    if count > limit:
        raise InputError(f"{count:,} cities are over the limit of {limit:,}")
    if width not in ((count,) if metric == "matrix" else (2,) if metric in GLOBE else (2, 3)):
        raise InputError(
            f"{count:,} rows of {width:,} numbers do not fit the metric {metric}; give a row of 2 "
            "coordinates for each city (or 3, off the globe), or a square matrix"
        )
    names = [str(number) for number in range(1, count + 1)]
    if metric == "matrix":
        if fault := tsplib.matrix_fault(values):
            raise InputError(f"{where(*fault[:2])}: {fault[2]}")
        np.fill_diagonal(values, 0.0)
        return Cities(metric, values, None, names)
    bounds = np.array([90.0, 360.0] if metric in GLOBE else [tsplib.MAX_NUMBER] * width)
    for row, column in np.argwhere(~(np.abs(values) <= bounds))[:1].tolist():
        what = ("latitude", "longitude")[column] if metric in GLOBE else "coordinate"
        swapped = metric in GLOBE and (np.abs(values[:, ::-1]) <= bounds).all()
        raise InputError(
            f"{where(row, column)}: the {what} {values[row, column]:.15g} is not from "
            f"{-bounds[column]:g} to {bounds[column]:g}; correct it"
            + ", or are latitude and longitude swapped?"
            * bool(swapped)
        )
    return Cities(metric, values, values, names)


def _from_table(
    table: Table, metric: str | None, columns: Sequence[str] | None, names: str | None
) -> Cities:
    if columns is None and metric in (None, "matrix") and (labels := _row_labels(table)):
        places = [table.names.index(label) for label in labels]
        values = np.column_stack([table.numbers(place) for place in places])
        cities = _checked(values, "matrix", lambda row, column: table.where(row, places[column]))
        return replace(cities, names=labels)
    if columns is None:
        places, metric = _guess_columns(table, metric)
    else:
        places = [table.find(column) for column in columns]
        if len(set(places)) < max(2, len(places)):
            raise InputError("columns must name two or three different columns")
        if places == _headed(table, _LONGITUDE, among=places) + _headed(table, _LATITUDE, places):
            places.reverse()
        globe = places[:1] == _headed(table, _LATITUDE, among=places)
        metric = metric or ("great-circle" if globe else "euclidean")
    values = np.column_stack([table.numbers(place) for place in places])
    counting = values[0].tolist() == list(range(len(table.names)))
    if counting and metric != "matrix" and not table.headed:
        raise InputError(
            f"{table.source}, row {table.lines[0]} may be a point or the numbers of the columns; "
            "head the columns x and y, or latitude and longitude"
        )
    cities = _checked(values, metric, lambda row, column: table.where(row, places[column]))
    others = [place for place in range(len(table.names)) if place not in places]
    words = [place for place in others if table.number_share(place) < 1]
    named = [place for pattern in _NAMES[:2] for place in _headed(table, pattern, others)]
    named = [table.find(names)] if names else named + words + _headed(table, _NAMES[2], others)
    if named:
        labels = table.text(named[0])
        _refuse_summary(table, labels, values)
        given = zip(labels, cities.names, strict=True)
        return replace(cities, names=[name or number for name, number in given])
    if others and (metric == "matrix" or not table.headed):
        return replace(cities, names=table.text(others[0]))
    return replace(cities, names=table.names) if metric == "matrix" and table.headed else cities


def _refuse_summary(table: Table, labels: list[str], values: Floats) -> None:
    """Refuse a spreadsheet's row of totals: one so named, or a lone unnamed one that adds up."""
    rows = [row for row, label in enumerate(labels) if _SUMMARY.fullmatch(label)]
    if len(labels) > 2 and all(labels[:-1]) and not labels[-1]:
        rest = values[:-1]
        if any(np.allclose(values[-1], row, rtol=1e-4) for row in (rest.sum(0), rest.mean(0))):
            rows.append(len(rest))
    if rows:
        raise InputError(
            f"{table.source}, row {table.lines[rows[0]]} sums up the others; remove it, or give "
            "it another name if it is a place"
        )


def _row_labels(table: Table) -> list[str]:
    """The cells of a column that names other columns, each once, as that of a matrix does."""
    if table.headed and 1 < len(table) < len(table.names):
        for place in sorted(range(len(table.names)), key=table.number_share)[:3]:
            labels = table.text(place)
            if len(set(labels) & set(table.names)) == len(labels):
                return labels
    return []


def _headed(table: Table, pattern: str, among: Sequence[int] | None = None) -> list[int]:
    """The columns whose name is one of some words; failing that, has one of them in it."""
    places = range(len(table.names)) if among is None else among
    names = {place: re.sub("(?<=[a-z])(?=[A-Z])", " ", table.names[place]) for place in places}
    for test in re.fullmatch, re.search:
        word = f"(?<![a-z])({pattern})(?![a-z])"
        if found := [place for place in places if test(word, names[place], re.IGNORECASE)]:
            return found
    return []


def _depth(table: Table, x: int) -> list[int]:
    """The column z, or one named as that of x is: "Z (mm)" beside "X (mm)", but no "z-score"."""
    name = table.names[x].lower()
    alike = {"z", *(f"{name[:i]}z{name[i + 1 :]}" for i, c in enumerate(name) if c == "x")}
    return [place for place, other in enumerate(table.names) if other.lower() in alike][:1]


def _guess_columns(table: Table, metric: str | None) -> tuple[list[int], str]:
    """The columns that hold coordinates or distances, and the metric."""
    count, width = len(table), len(table.names)
    if metric != "matrix":
        globe = _headed(table, _LATITUDE), _headed(table, _LONGITUDE)
        plane = _headed(table, _X), _headed(table, _Y)
        if all(len(found) == 1 for found in globe) and (metric in (None, *GLOBE) or not plane[0]):
            return globe[0] + globe[1], metric or "great-circle"
        if all(len(found) == 1 for found in plane) and metric in GLOBE:
            return plane[1] + plane[0], metric
        if all(len(found) == 1 for found in plane):
            return plane[0] + plane[1] + _depth(table, plane[0][0]), metric or "euclidean"
    square = list(range(width - count, width)) if 0 <= width - count <= 1 else []
    if square and metric is None and all(table.number_share(place) == 1 for place in square):
        diagonal = [table.numbers(place)[row] for row, place in enumerate(square)]
        metric = None if any(diagonal) else "matrix"
    if metric == "matrix":
        return square or list(range(width)), metric
    numeric = [place for place in range(width) if table.number_share(place) > 0.5]
    if len(numeric) == 3 and (np.diff(table.numbers(numeric[0])) == 1).all():
        del numeric[0]
    if len(numeric) != 2 or (table.headed and metric is None):
        raise InputError(
            f"{table.source}: cannot tell which columns hold the coordinates; head them x and y, "
            f"or latitude and longitude, or name two of {', '.join(table.names[:20])} with "
            "--columns. A matrix must be square, with zeros on its diagonal"
        )
    values = np.abs([table.numbers(place) for place in numeric])
    if metric is None and (values % 1).any() and 1 < values.max() <= 180:
        raise InputError(
            f"{table.source} has no header, and its numbers may be degrees; head the columns x "
            "and y, or latitude and longitude, or give --metric"
        )
    return numeric, metric or "euclidean"
