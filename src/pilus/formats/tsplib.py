"""TSPLIB files (Reinelt 1991): symmetric and asymmetric problems, and tours."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.numerics.arrays import Floats, Ints

MAX_CITIES = 1_000_000
MAX_MATRIX_CITIES = 10_000
MAX_CHARACTERS = 2**30
MAX_NUMBER = 1e150
"""Of a coordinate or a distance. Its square is still finite."""

_COLUMNS = {"EUC_2D": 2, "EUC_3D": 3, "CEIL_2D": 2, "ATT": 2, "GEO": 2}
# Whether a layout fills the upper triangle row by row, and whether it has the diagonal.
_TRIANGLES = {
    f"{side}{diagonal}_{way}": ((side == "UPPER") == (way == "ROW"), bool(diagonal))
    for side in ("UPPER", "LOWER")
    for diagonal in ("", "_DIAG")
    for way in ("ROW", "COL")
}
_KEYWORD = re.compile(
    r"^[ \t]*(?:(\w+_SECTION|EOF)\b[ \t]*:?|([a-z_]+)[ \t]*:(.*)"
    r"|(NAME|TYPE|COMMENT|DIMENSION|EDGE_WEIGHT_TYPE|EDGE_WEIGHT_FORMAT)[ \t=]+(.*))",
    re.IGNORECASE | re.MULTILINE,
)
_SIGN = re.compile(
    r"^[ \t]*(\w+_SECTION|EDGE_WEIGHT_TYPE|DIMENSION[ \t]*:)", re.IGNORECASE | re.MULTILINE
)


class Instance(NamedTuple):
    """A problem.

    Attributes
    ----------
    kind
        Its EDGE_WEIGHT_TYPE.
    values
        Each city's coordinates, or for EXPLICIT the full matrix.
    display
        For EXPLICIT, where to draw each city, if the file says.
    fixed
        The edges that a tour must take, between cities numbered from 0.
    """

    kind: str
    values: Floats
    display: Floats | None
    fixed: tuple[tuple[int, int], ...] = ()


class _Entry(NamedTuple):
    """The value of a keyword, or the text of a section, and the line that it starts on."""

    source: str
    line: int
    text: str

    @property
    def word(self) -> str:
        return (self.text.split() or [""])[0].upper()

    def error(self, message: str, lines_down: int = 0) -> InputError:
        return InputError(f"{self.source}, line {self.line + lines_down}: {message}")

    def error_at(self, index: int, message: str) -> InputError:
        """An error at the line of one of a section's numbers."""
        passed = np.cumsum([len(line.split()) for line in self.text.split("\n")])
        return self.error(message, int(passed.searchsorted(index, "right")))

    def numbers(self, infinite: bool = False) -> Floats:
        parts, start = [np.empty(0)], 0
        while start < len(self.text):
            end = self.text.find("\n", start + 2**20) + 1 or len(self.text)
            words = self.text[start:end].split()
            try:
                part = np.array(words, np.float64)
            except ValueError:
                part = np.array([_number(word) for word in words])
            for at in np.flatnonzero(
                ~((np.abs(part) <= MAX_NUMBER) | (infinite & (part == np.inf)))
            )[:1]:
                fault = f"is not a number like 12 or 1.5, of at most {MAX_NUMBER:g}; correct it"
                raise self.error_at(sum(map(len, parts)) + at, f"{words[at][:40]!r} {fault}")
            parts.append(part)
            start = end
        return np.concatenate(parts)


def is_tsplib(text: str) -> bool:
    """Whether a text starts as a TSPLIB file does."""
    return bool(_SIGN.search(text[: 2**16]))


def parse_instance(text: str, source: str) -> Instance:
    """Read a problem. `source` names it in messages."""
    entries = _entries(text, source)

    def needed(key: str) -> _Entry:
        if key not in entries:
            raise InputError(f"{source} has no {key}, which this TSPLIB problem needs; add it")
        return entries[key]

    if (given := entries.get("TYPE")) and given.word not in ("TSP", "ATSP"):
        other = "; for vehicles and capacities use PyVRP" * ("VRP" in given.word)
        raise given.error(f"the TYPE is {given.word[:40]!r}; Pilus solves TSP and ATSP{other}")
    if given := entries.get("EDGE_DATA_SECTION"):
        raise given.error("Pilus cannot keep to an EDGE_DATA_SECTION; remove it")
    dimension, weights = needed("DIMENSION"), needed("EDGE_WEIGHT_TYPE")
    kind = weights.word
    limit = MAX_MATRIX_CITIES if kind == "EXPLICIT" else MAX_CITIES
    count = _number(dimension.text)
    if not (1 <= count <= limit and count.is_integer()):
        raise dimension.error(f"DIMENSION must be a whole number from 1 to {limit:,}")
    size = int(count)
    fixed = _edges(entries["FIXED_EDGES_SECTION"], size) if "FIXED_EDGES_SECTION" in entries else ()
    if kind == "EXPLICIT":
        matrix = _matrix(needed("EDGE_WEIGHT_SECTION"), needed("EDGE_WEIGHT_FORMAT"), size)
        drawn = entries.get("DISPLAY_DATA_SECTION") or entries.get("NODE_COORD_SECTION")
        return Instance(kind, matrix, _points(drawn, dimension, 2, False) if drawn else None, fixed)
    if kind not in _COLUMNS:
        known = ", ".join([*_COLUMNS, "EXPLICIT"])
        raise weights.error(f"the EDGE_WEIGHT_TYPE is {kind[:40]!r}; Pilus reads {known}")
    points = _points(needed("NODE_COORD_SECTION"), dimension, _COLUMNS[kind], kind == "GEO")
    return Instance(kind, points, None, fixed)


def parse_tour(text: str, source: str) -> Ints:
    """The first tour of a tour file, numbered from 0."""
    if (section := _entries(text, source).get("TOUR_SECTION")) is None:
        raise InputError(f"{source} has no TOUR_SECTION; give a TSPLIB tour file")
    numbers = np.append(section.numbers(), -1)
    return _city_numbers(section, numbers[: np.argmax(numbers == -1)], 1)


def tour_text(tour: Ints, comment: str) -> str:
    """A tour file, from cities numbered from 0."""
    head = ["NAME : best.tour", f"COMMENT : {comment}", "TYPE : TOUR", f"DIMENSION : {len(tour)}"]
    return "\n".join([*head, "TOUR_SECTION", *map(str, (tour + 1).tolist()), "-1", "EOF", ""])


def matrix_fault(matrix: Floats) -> tuple[int, int, str] | None:
    """The row and column of the first entry that is no distance, and what is wrong with it.

    The diagonal is not looked at. An infinite entry is a forbidden edge.
    """
    for row, across in enumerate(matrix):
        wrong = ~((across >= 0) & ((across <= MAX_NUMBER) | (across == np.inf)))
        wrong[row] = False
        for column in np.flatnonzero(wrong)[:1].tolist():
            fault = f"the distance {across[column]:.15g} is not from 0 to {MAX_NUMBER:g}"
            return row, column, f"{fault}; for a forbidden edge give inf"
    return None


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan


def _entries(text: str, source: str) -> dict[str, _Entry]:
    text = re.sub(r"(?m)^[ \t]*#.*", "", text) if "#" in text else text
    entries: dict[str, _Entry] = {}
    line, counted = 1, 0
    found = _KEYWORD.search(text)
    while found and (key := (found[1] or found[2] or found[4]).upper()) != "EOF":
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        after = _KEYWORD.search(text, found.end())
        body = text[found.end() : after.start() if after else None]
        entry = _Entry(source, line, body if found[1] else found[3] or found[5] or "")
        if key in entries and key != "COMMENT":
            raise entry.error(f"{key[:40]} comes a second time; keep one")
        entries[key], found = entry, after
    return entries


def _city_numbers(section: _Entry, numbers: Floats, stride: int) -> Ints:
    """Check that the numbers are 1 to their count, each once, and count from 0."""
    wrong = np.ones(len(numbers), np.bool_)
    wrong[np.unique(numbers, return_index=True)[1]] = False
    wrong |= (numbers < 1) | (numbers > len(numbers)) | (numbers % 1 != 0)
    for at in np.flatnonzero(wrong)[:1]:
        raise section.error_at(
            at * stride,
            f"city {numbers[at]:.15g} is repeated or out of range; number the {len(numbers):,} "
            "cities from 1, each once",
        )
    return numbers.astype(np.int64) - 1


def _edges(section: _Entry, size: int) -> tuple[tuple[int, int], ...]:
    numbers = np.append(section.numbers(), -1)
    numbers = numbers[: np.argmax(numbers == -1)]
    for at in np.flatnonzero((numbers < 1) | (numbers > size) | (numbers % 1 != 0))[:1]:
        raise section.error_at(at, f"{numbers[at]:.15g} is no city; they are from 1 to {size:,}")
    if len(numbers) % 2:
        raise section.error_at(len(numbers) - 1, "an edge has one city; give each edge two")
    return tuple((int(a) - 1, int(b) - 1) for a, b in numbers.reshape(-1, 2))


def _points(section: _Entry, dimension: _Entry, columns: int, globe: bool) -> Floats:
    numbers = section.numbers()
    for down, line in enumerate(section.text.split("\n")):
        if len(line.split()) not in (0, columns + 1):
            raise section.error(f"expected a city's number and {columns} coordinates", down)
    rows = numbers.reshape(-1, columns + 1)
    if len(rows) != _number(dimension.text):
        raise dimension.error(
            f"DIMENSION is {dimension.word}, and the section at line {section.line} lists "
            f"{len(rows)} cities; make them agree"
        )
    for row, column in np.argwhere(np.abs(rows[:, 1:]) > (90, 360))[:1] if globe else ():
        what = "latitude", "longitude"
        message = f"the {what[column]} {rows[row, column + 1]:g} is out of range; correct it"
        raise section.error_at(row * 3, message)
    points = np.empty((len(rows), columns))
    points[_city_numbers(section, rows[:, 0], columns + 1)] = rows[:, 1:]
    return points


def _matrix(section: _Entry, layout: _Entry, size: int) -> Floats:
    full = layout.word == "FULL_MATRIX"
    if not full and layout.word not in _TRIANGLES:
        known = ", ".join(["FULL_MATRIX", *_TRIANGLES])
        raise layout.error(f"the EDGE_WEIGHT_FORMAT must be one of {known}")
    upper, diagonal = _TRIANGLES.get(layout.word, (False, True))
    numbers = section.numbers(infinite=True)
    expected = size * size if full else size * (size - 1) // 2 + diagonal * size
    if len(numbers) != expected:
        raise section.error(
            f"{layout.word} of DIMENSION {size} takes {expected:,} numbers, and this section has "
            f"{len(numbers):,}; make them agree"
        )
    filled = np.tri(size, k=size if full else diagonal - 1, dtype=np.bool_)
    filled = filled.T if upper else filled
    matrix = np.zeros((size, size))
    matrix[filled] = numbers
    if not full:
        matrix.T[filled] = numbers
    if fault := matrix_fault(matrix):
        row, column = fault[:2] if filled[fault[:2]] else fault[1::-1]
        index = int(filled[:row].sum() + filled[row, :column].sum())
        raise section.error_at(index, f"from city {row + 1} to {column + 1}, {fault[2]}")
    return matrix
