"""Telling what kind of input the user gave, and reading it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from pilus.errors import InputError, check_option
from pilus.formats import osrm, tsplib
from pilus.formats.options import AS_FOUND, TableOptions
from pilus.formats.tables import Table, parse_table, read_table
from pilus.formats.text import read_text
from pilus.formats.xlsx import read_sheet
from pilus.tsp.data.cities import Cities, checked, mirror_triangle
from pilus.tsp.data.metric import KINDS
from pilus.tsp.data.sites import place_keys
from pilus.tsp.reading.matrices import matrix_in_rows, matrix_in_text
from pilus.tsp.reading.tables import from_table

_ROUNDED = "EUC_2D", "CEIL_2D", "ATT"


def cities_of(
    data: Any,
    metric: str | None = None,
    columns: Sequence[str] | None = None,
    names: str | Sequence[str] | None = None,
    how: TableOptions = AS_FOUND,
    annotation: str | None = None,
) -> Cities:
    """Read and check a problem; see `pilus.tsp.solve` for the arguments."""
    if metric is not None:
        check_option("metric", metric, KINDS)
    column = names if isinstance(names, str) else None
    found = _source(data, how, columns is None and column is None and metric in (None, "matrix"))
    source = os.fspath(data) if isinstance(data, str | os.PathLike) else "the OSRM table"
    if annotation is not None and not isinstance(found, Mapping):
        raise InputError("an annotation goes with an OSRM table; leave it out")
    if isinstance(found, Cities):
        cities = found
    elif isinstance(found, Table):
        cities = from_table(found, metric, columns, column)
    elif columns is not None or column is not None:
        raise InputError("columns, and a column of names, go with a table")
    elif isinstance(found, tsplib.Instance):
        cities = _from_tsplib(found, metric, source)
    elif isinstance(found, Mapping):
        cities = _from_osrm(osrm.table_of(found, annotation, source), metric, source)
    else:
        cities = _from_array(found, metric)
    if names is None or column is not None:
        return cities
    if len(names) != len(cities):
        raise InputError(f"there are {len(names)} names for {len(cities)} cities")
    return replace(cities, names=[str(name) for name in names])


def _source(data: Any, how: TableOptions, may_be_matrix: bool) -> Any:
    """A path or a DataFrame as Cities, a Table, an Instance or a dict; anything else as it is."""
    if hasattr(data, "to_csv"):
        columns = list(getattr(data, "columns", ()))
        square = columns == list(data.index) != list(range(len(columns)))
        if not square and all(isinstance(name, Integral) for name in columns):
            return data
        if square and may_be_matrix:
            return replace(_from_array(data, "matrix"), names=[str(name) for name in columns])
        text, source = data.to_csv(sep="\t", index=data.index.dtype.kind == "O"), "the DataFrame"
        how = TableOptions(decimal=how.decimal or "point")
    elif not isinstance(data, str | os.PathLike):
        return data
    elif (source := os.fspath(data)).lower().endswith((".xlsx", ".xlsm")):
        rows = read_sheet(source, how.sheet) if may_be_matrix else []
        return matrix_in_rows(rows, len(rows), "\t", source, how) or read_table(source, how)
    elif source.lower().endswith((".xls", ".ods")):
        return read_table(source, how)
    else:
        text = read_text(source, tsplib.MAX_CHARACTERS)
        if text[:1000].lstrip().startswith("{"):
            return osrm.parse(text, source)
        if tsplib.is_tsplib(text):
            return tsplib.parse_instance(text, source)
    matrix = matrix_in_text(text, source, how) if may_be_matrix and how.sheet is None else None
    return matrix or parse_table(text, source, how)


def _from_tsplib(found: tsplib.Instance, metric: str | None, source: str) -> Cities:
    own = {"EXPLICIT": "matrix", "EUC_3D": "EUC_2D"}.get(found.kind, found.kind)
    if metric is not None and (metric == "matrix") != (own == "matrix"):
        raise InputError(f"{source} is {found.kind}, which the metric {metric} does not fit")
    cities = checked(found.values, metric or own, lambda row, _: f"{source}, city {row + 1}")
    if metric is None and own in _ROUNDED and _flattened(cities):
        cities = replace(cities, metric="euclidean", rounding=own)
    points = cities.points if found.display is None else found.display
    return replace(cities, points=points, fixed=found.fixed)


def _flattened(cities: Cities) -> bool:
    """Whether most points lie less than one unit from the next, so that rounding hides much."""
    if not (cities.values % 1).any():
        return False
    firsts = np.unique(place_keys(cities), return_index=True)[1]
    steps = np.linalg.norm(np.diff(cities.values[firsts], axis=0), axis=1)
    return len(steps) > 2 and bool(np.median(steps) < 1)


def _from_osrm(found: osrm.Table, metric: str | None, source: str) -> Cities:
    if metric not in (None, "matrix"):
        raise InputError(f"{source} is a matrix, which the metric {metric} does not fit")
    cities = checked(found.values, "matrix", lambda row, to: f"{source}, entry [{row}][{to}]")
    extras = {"street": found.streets} if any(found.streets) else {}
    return replace(cities, points=found.degrees, degrees=found.degrees, extras=extras)


def _from_array(data: Any, metric: str | None) -> Cities:
    try:
        values = np.array(data, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if values.ndim != 2 or not values.size:
        raise InputError("the cities must be a file, a table, rows of coordinates or a matrix")
    count, width = values.shape
    if metric is None:
        square = count == width and (
            count > 3 or not np.nan_to_num(values.diagonal(), posinf=0).any()
        )
        metric = "matrix" if square else "euclidean"
    if metric == "matrix" and count == width:
        mirror_triangle(values)
    return checked(values, metric, lambda row, column: f"entry [{row}, {column}]")
