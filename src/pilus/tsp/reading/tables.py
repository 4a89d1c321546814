"""Cities from a table: which columns hold their places and their names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pilus.errors import InputError
from pilus.formats.tables import Table
from pilus.numerics.arrays import Floats
from pilus.tsp.data.cities import GLOBE, Cities, checked, mirror_triangle
from pilus.tsp.reading import degrees
from pilus.tsp.reading.matrices import distances_in

_X, _Y = "x|xcoord|easting", "y|ycoord|northing"
_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|mean|average)\W*(\(.*\))?", re.IGNORECASE)
_NAMES = "name", "city|town|place|stop|site|station|label|location|address", "id|node"
_PLACE = r"co?o?ord\w*|koordin\w*|gps|geo\w*|the_geom|wkt|location|position|lat\w*|lo?ng?\w*"


def from_table(
    table: Table, metric: str | None, columns: Sequence[str] | None, names: str | None
) -> Cities:
    """Read a table of points, or a matrix among other columns."""
    if columns is None and metric in (None, "matrix") and (labels := _row_labels(table)):
        places = [table.find(label) for label in labels]
        values = _values(table, places, "matrix")
        cities = checked(values, "matrix", lambda row, column: table.where(row, places[column]))
        others = sorted(set(range(len(table.names))) - set(places))
        extras = {name: cells for name, cells in _extras(table, others).items() if cells != labels}
        return replace(cities, names=labels, extras=extras)
    if columns is None:
        places, metric = _guess_columns(table, metric)
    else:
        places, metric = _given_columns(table, columns, metric)
    values = _values(table, places, metric)
    counting = values[0].tolist() == list(range(len(table.names)))
    if counting and metric != "matrix" and not table.headed:
        raise InputError(
            f"{table.source}, row {table.lines[0]} may be a point or the numbers of the columns; "
            "head the columns x and y, or latitude and longitude"
        )
    cells = places * 2 if len(places) == 1 else places
    cities = checked(values, metric, lambda row, column: table.where(row, cells[column]))
    if metric == "great-circle":
        degrees.refuse_failed_geocode(table, values)
    others = [place for place in range(len(table.names)) if place not in places]
    cities = replace(cities, extras=_extras(table, others))
    texts = dict(zip(others, cities.extras.values(), strict=True))
    words = [place for place in others if table.number_share(place) < 1]
    words.sort(key=lambda place: not any(map(str.isalpha, "".join(texts[place][:100]))))  # dates
    named = [place for pattern in _NAMES[:2] for place in _headed(table, pattern, others)]
    named = [table.find(names)] if names else named + words + _headed(table, _NAMES[2], others)
    if named:
        labels = texts.get(named[0]) or table.text(named[0])
        _refuse_summary(table, labels, values)
        given = zip(labels, cities.names, strict=True)
        return replace(cities, names=[name or number for name, number in given])
    if others and (metric == "matrix" or not table.headed):
        return replace(cities, names=texts[others[0]], extras={})
    return replace(cities, names=table.names) if metric == "matrix" and table.headed else cities


def _extras(table: Table, places: list[int]) -> dict[str, list[str]]:
    """Some columns as text, under headings that differ."""
    extras: dict[str, list[str]] = {}
    for number, place in enumerate(places, 1):
        heading = table.names[place]
        while heading in extras:
            heading += f" ({number})"
        extras[heading] = table.text(place)
    return extras


def _given_columns(
    table: Table, columns: Sequence[str], metric: str | None
) -> tuple[list[int], str]:
    """The columns that the user named, with latitude first, and the metric."""
    places = [table.find(column) for column in ([columns] if isinstance(columns, str) else columns)]
    if len(places) == 1 and metric in (None, "great-circle"):
        return places, "great-circle"
    if len(set(places)) < max(2, len(places)):
        raise InputError("columns must name two or three different columns")
    for latitude, longitude in degrees.HEADINGS:
        found = _headed(table, latitude, places) + _headed(table, longitude, places)
        if sorted(found) == sorted(places) and len(places) == 2:
            return found, metric or "great-circle"
    globe = places[:1] == _headed(table, degrees.HEADINGS[0][0], places)
    return places, metric or ("great-circle" if globe else "euclidean")


def _values(table: Table, places: list[int], metric: str) -> Floats:
    if metric == "matrix" and len(table) == len(places):
        mirror_triangle(values := distances_in(table, places))
        return values
    if metric != "great-circle" or len(places) > 2:
        return np.column_stack([table.numbers(place) for place in places])
    if len(places) == 1:
        return degrees.pairs(table, places[0])
    return np.column_stack(
        [degrees.angles(table, place, axis) for axis, place in enumerate(places)]
    )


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
        headings = {name.casefold() for name in table.names}
        wordy = sorted(range(len(table.names)), key=table.number_share)
        for place in dict.fromkeys([0, *wordy[: min(len(table.names) - len(table), 20) + 2]]):
            labels = table.text(place)
            lacking = [row for row, label in enumerate(labels) if label.casefold() not in headings]
            if len(set(labels)) < len(labels) or len(labels) - len(lacking) < 2:
                continue
            if not lacking:
                return labels
            if len(labels) > 3 * len(lacking):
                raise InputError(
                    f"{table.where(lacking[0], place)}: {labels[lacking[0]]!r} heads no column of "
                    "the matrix; spell each city alike along the top and the side"
                )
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
        plane = _headed(table, _X), _headed(table, _Y)
        has_plane = all(len(found) == 1 for found in plane)
        for patterns in degrees.HEADINGS[: -1 if has_plane else None]:
            north, east = (_headed(table, pattern) for pattern in patterns)
            if len(north) == len(east) == 1 and (metric in (None, *GLOBE) or not plane[0]):
                return list(dict.fromkeys(north + east)), metric or "great-circle"
        if has_plane and metric in GLOBE:
            return plane[1] + plane[0], metric
        if has_plane and plane[0] != plane[1]:
            return plane[0] + plane[1] + _depth(table, plane[0][0]), metric or "euclidean"
    if metric in (None, "great-circle"):
        texts = [place for place in range(width) if table.number_share(place) == 0]
        named = [x for x in texts if re.search(_PLACE, table.names[x], re.IGNORECASE)]
        if len(paired := [x for x in named if degrees.is_pair(table.text(x)[0])]) == 1:
            return paired, "great-circle"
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
