"""Square tables of distances, which may have empty cells or be only a triangle."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.formats.cells import NumberColumn, reading, settle
from pilus.formats.options import TableOptions
from pilus.formats.tables import Row, Table
from pilus.formats.tsplib import MAX_MATRIX_CITIES
from pilus.numerics.arrays import Floats
from pilus.tsp.data.cities import Cities, checked, mirror_triangle

_EMPTY = {"", "-", "x", "na", "n/a", "#n/a", "nan", "null", "none"}
_INFINITE = {"inf", "+inf", "infinity", "∞"}
_SURE_SIZE = 4
"""A smaller table that is not labelled alike on its top and left may be one of points."""
_TITLE_ROWS = 5


class _Line(NamedTuple):
    """A row: its first cell, its cells that are neither empty nor numbers, and all as numbers."""

    number: int
    label: str
    words: dict[int, str]
    values: Floats
    fault: str


def matrix_in_text(text: str, source: str, how: TableOptions) -> Cities | None:
    """The matrix that a text holds, if it has as many columns as rows and a diagonal of zeros."""
    if text.count("\n") > 3 * MAX_MATRIX_CITIES:
        return None
    lines = [x for x in enumerate(text.split("\n"), 1) if x[1].strip(' \t;,|"')]
    ends = [line for _, line in lines[: _TITLE_ROWS + 1] + lines[-1:]]
    for separator in "\t", ";", ",", "|", " ":
        if max((line.count(separator) for line in ends), default=0) >= len(lines) - _TITLE_ROWS - 3:
            rows = ((number, _cells(line, separator)) for number, line in lines)
            if found := matrix_in_rows(rows, len(lines), separator, source, how):
                return found
    return None


def matrix_in_rows(
    rows: Iterable[Row], count: int, separator: str, source: str, how: TableOptions
) -> Cities | None:
    """The matrix that some `count` rows hold, with or without names along its top and left."""
    if count > MAX_MATRIX_CITIES + _TITLE_ROWS:
        return None
    heads, numbers, header = [], [], list[str]()
    for line, cells in dropwhile(_is_title, rows):
        if len(cells) > 2 * count + 2:
            return None
        header = header or [cell.strip() for cell in cells]
        numbers.append(row := NumberColumn())
        row.extend(cells)
        gaps = np.flatnonzero(~np.isfinite(row.settled("."))).tolist()
        words = {at: cells[at].strip() for at in gaps if cells[at].strip().lower() not in _EMPTY}
        heads.append((line, cells[0].strip(), words))
    settled = zip(heads, *settle(numbers, separator, how.decimal), strict=True)
    lines = [_Line(*head, values, fault) for head, values, fault in settled]
    for top, left in (1, 1), (0, 0), (1, 0), (0, 1):
        body, labels = lines[top:], [line.label for line in lines[top:]]
        columns = _columns(header, labels, top, left)
        if columns and _is_square(body, columns, sure=bool(top and left)):
            matrix = _matrix(body, columns, source)
            if len(body) < _SURE_SIZE and (top != left or not (top or np.isnan(matrix).any())):
                continue
            if top and left and _may_be_distances(header, labels, matrix.diagonal()):
                raise InputError(
                    f"{source}, row {lines[0].number} may hold the cities' numbers or the first "
                    "city's distances; write 0 on the diagonal"
                )
            mirror_triangle(matrix)
            cities = checked(matrix, "matrix", partial(_where, source, body, columns))
            names = labels if left else header[: len(body)] if top else cities.names
            return replace(cities, names=names)
    return None


def _columns(header: list[str], labels: list[str], top: int, left: int) -> list[int]:
    """The place of each row's own column, given rows of names on top and on the left: 0 or 1."""
    size = len(labels)
    if not (top and left):
        return list(range(left, left + size)) if not top or len(set(header)) >= size else []
    corner = len(header) != size  # R leaves it out
    if corner and (header[0].lower() in _INFINITE or not np.isnan(reading(header[0]).value)):
        return []  # it starts a diagonal
    for spelling in str, str.casefold:
        places = {spelling(name): at for at, name in enumerate(header[corner:][:size], 1)}
        names = list(map(spelling, labels))
        if sorted(places) == sorted(names) and not {"", "-"} & places.keys():
            return [places[name] for name in names]
    return []


def _is_square(body: list[_Line], columns: list[int], sure: bool) -> bool:
    """Whether the rows reach their diagonal, which holds no distance, and end with the last column.

    Unless names make it `sure`, they must also be mostly numbers.
    """
    left, width, numbers, words = min(columns), max(columns) + 1, 0, 0
    for line, own in zip(body, columns, strict=True):
        values, others = line.values, [x for x in line.words.items() if x[0] >= left]
        if len(values) < own or np.isfinite(values[width:]).any():
            return False
        if own < len(values) and 0 < abs(values[own]) < np.inf:
            return False
        if any(at >= width or (at == own and word.lower() not in _INFINITE) for at, word in others):
            return False
        numbers += int(np.isfinite(values[left:]).sum())
        words += sum(word.lower() not in _INFINITE for _, word in others)
    return len(body) > 1 and (sure or numbers >= max(len(body), 5 * words))


def _matrix(body: list[_Line], columns: list[int], source: str) -> Floats:
    """The distances, with NaN for an empty cell."""
    matrix, cells = np.empty((len(body), len(body))), np.empty(len(body) + 1)
    for row, line in enumerate(body):
        if line.fault:
            raise InputError(f"{source}, row {line.number} {line.fault}")
        cells[:] = np.nan
        cells[: len(line.values)] = line.values[: len(cells)]
        for at in line.words.keys() - set(range(min(columns))):
            where = partial(_where, source, body, columns, row, columns.index(at))
            cells[at] = _gap(line.words[at], where)
        matrix[row] = cells[columns]
    return matrix


def distances_in(table: Table, places: list[int]) -> Floats:
    """Some columns of a table as a matrix, with NaN for an empty cell."""
    matrix = np.column_stack([table.cells_as_numbers(place) for place in places])
    for column in np.flatnonzero(~np.isfinite(matrix).all(axis=0)).tolist():
        cells = table.text(places[column])
        for row in np.flatnonzero(~np.isfinite(matrix[:, column])).tolist():
            matrix[row, column] = _gap(cells[row], partial(table.where, row, places[column]))
    return matrix


def _gap(word: str, where: Callable[[], str]) -> float:
    """What a cell that is no finite number stands for."""
    if word.lower() not in _EMPTY | _INFINITE:
        raise InputError(
            f"{where()}: {word[:40]!r} is not a number like 12 or 1.5; correct it, or leave it "
            "empty for a forbidden edge"
        )
    return np.nan if word.lower() in _EMPTY else np.inf


def _where(source: str, body: list[_Line], columns: list[int], row: int, column: int) -> str:
    return f"{source}, row {body[row].number}, column {columns[column] + 1}"


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def _is_title(row: Row) -> bool:
    filled = [cell for cell in row[1] if cell.strip()]
    return len(filled) == 1 and bool(np.isnan(reading(filled[0]).value))


def _may_be_distances(header: list[str], names: list[str], diagonal: Floats) -> bool:
    """Whether the names could as well be the first row of a matrix with an empty diagonal."""
    numbers = [reading(name).value for name in names]
    if header[0].lower() not in _EMPTY or not np.isnan(diagonal).all():
        return False
    if not np.isfinite(numbers).all():
        return False
    return bool((np.diff(numbers) != 1).any())
