"""Tables as people save them: CSV with any usual separator or decimal mark, and xlsx."""

from __future__ import annotations

import csv
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np

from pilus.errors import InputError
from pilus.formats.cells import NumberColumn, reading, settle
from pilus.formats.options import AS_FOUND, TableOptions
from pilus.formats.text import MAX_CHARACTERS, read_text, text_parts
from pilus.formats.xlsx import read_sheet
from pilus.numerics.arrays import Floats, Ints

MAX_COLUMNS = 20_000
_SEPARATORS = "\t", ";", ",", "|", " "
_HELD_BYTES = 2**24
"""A larger file is not kept in memory, and is read again when its text is asked for."""
_HEAD = 60
_CHUNK_CELLS = 2**16
_SUMMARY = re.compile(r"\s*((grand )?totals?|sum|mean|average)\W*", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."}

Row = tuple[int, list[str]]
Parts = Callable[[], Iterator[str]]


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns. A column is asked for by its name or by its place, from 0.

    Attributes
    ----------
    names
        From the header; column1, column2 and so on where there is none.
    headed
        Whether the file has a header.
    lines
        Each row's line in the file, from 1.
    """

    source: str
    names: list[str]
    headed: bool
    lines: Ints
    _values: list[Floats]
    _faults: list[str]
    _rows: Callable[[], Iterator[Row]]

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, column: str | int) -> int:
        """A column's place. Letter case counts only where two names differ by it alone."""
        if isinstance(column, int):
            return column
        wanted = column.strip()
        found = self._places.get(wanted) or self._places.get((wanted.casefold(),), [])
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns {column!r}; rename one")
        if not found:
            known = ", ".join(self.names[:40]) + ", ..." * (len(self.names) > 40)
            raise InputError(f"{self.source} has no column {column!r}; its columns are {known}")
        return found[0]

    @cached_property
    def _places(self) -> dict[object, list[int]]:
        """The places of each name; and, under a tuple, of each name in any letter case."""
        places: dict[object, list[int]] = {}
        for place, name in enumerate(self.names):
            for key in name, (name.casefold(),):
                places.setdefault(key, []).append(place)
        return places

    def number_share(self, column: str | int) -> float:
        """The share of a column's cells that are numbers."""
        return float(np.isfinite(self._values[self.find(column)]).mean())

    def numbers(self, column: str | int) -> Floats:
        """A column as finite numbers, not to be written to. Any other cell is an error."""
        place = self.find(column)
        if not (finite := np.isfinite(self._values[place])).all():
            row = int(finite.argmin())
            cell = next(islice(self._rows(), row, None))[1][place].strip()
            fault = f"{cell[:40]!r} is not a number like 12 or 1.5; correct it"
            if cell.lower() in _MISSING:
                fault = "the value is missing; fill it in"
            raise InputError(f"{self.where(row, place)}: {fault} or remove the row")
        return self.cells_as_numbers(place)

    def cells_as_numbers(self, column: str | int) -> Floats:
        """A column, not to be written to, with NaN for each cell that is no number."""
        if fault := self._faults[place := self.find(column)]:
            raise InputError(f"{self.source}, column {self.names[place]!r} {fault}")
        return self._values[place]

    def text(self, column: str | int) -> list[str]:
        """A column's cells, less the white space around them."""
        place, seen = self.find(column), dict[str, str]()
        return [seen.setdefault(cells[place], cells[place].strip()) for _, cells in self._rows()]

    def labels(self, column: str | int) -> list[str]:
        """A column's cells, none of which may be empty or say NA."""
        cells = self.text(column)
        if gaps := {cell for cell in set(cells) if cell.lower() in ("", "na", "#n/a", "nan")}:
            place = self.where(min(map(cells.index, gaps)), column)
            raise InputError(f"{place}: the value is missing; fill it in or remove the row")
        return cells

    def where(self, row: int, column: str | int) -> str:
        """A cell's place, for a message."""
        return f"{self.source}, row {self.lines[row]}, column {self.names[self.find(column)]!r}"


def read_table(path: str | os.PathLike[str], how: TableOptions = AS_FOUND) -> Table:
    """Read a text table, compressed or not, or a sheet of an xlsx file."""
    source = os.fspath(path)
    if source.lower().endswith((".xlsx", ".xlsm")):
        return _table(source, partial(iter, read_sheet(source, how.sheet)), "\t", how.decimal)
    if source.lower().endswith((".xls", ".ods")):
        raise InputError(f"{source} is in a format that Pilus does not read; save as xlsx or CSV")
    if os.path.isfile(source) and _HELD_BYTES < os.path.getsize(source) < MAX_CHARACTERS:
        return _parse(next(text_parts(source))[: 2**22], partial(text_parts, source), source, how)
    return parse_table(read_text(path), source, how)


def parse_table(text: str, source: str, how: TableOptions = AS_FOUND) -> Table:
    """Read a table from text. `source` names it in messages."""
    return _parse(text[: 2**22], partial(iter, [text]), source, how)


def _parse(text: str, parts: Parts, source: str, how: TableOptions) -> Table:
    """Tell the separator from `text`, the file's start, and read all its parts."""
    if how.sheet is not None:
        raise InputError(f"{source} is no xlsx file, so it has no sheets; leave out the sheet")
    head: Parts = partial(iter, [text])

    def evenness(separator: str) -> float:
        rows = _split(head, separator, source, strict=False)
        widths = Counter(len(cells) for _, cells in islice(rows, _HEAD))
        return max((count for width, count in widths.items() if width > 1), default=0)

    counts = {separator: evenness(separator) for separator in _SEPARATORS}
    # A title or a comma in a name may favour a separator by a row or two.
    most = max(counts.values())
    enough = max(0.7 * most, min(most, 2), 1)
    separator = next((s for s in _SEPARATORS if counts[s] >= enough), "\t")
    if 2 * most <= len(list(islice(_split(head, separator, source, strict=False), _HEAD))):
        separator = "\t"  # one column
    if separator == "," and re.fullmatch(r"\s*[^\n,]+(\s*\n-?\d+(,\d+)?)+\s*", text[:2000] + "0"):
        if how.decimal is None:
            raise InputError(
                f"{source} may be one column with decimal commas; say --decimal comma if it is, "
                "or else give each column a name"
            )
        separator = "\t"
    return _table(source, partial(_split, parts, separator, source), separator, how.decimal)


def _split(parts: Parts, separator: str, source: str, strict: bool = True) -> Iterator[Row]:
    """The rows that are not blank, each with its line."""

    def lines() -> Iterator[str]:
        rest = ""
        for text in chain(parts(), "\n"):
            for start in range(0, len(text), 2**18):
                *part, rest = (rest + text[start : start + 2**18]).split("\n")
                if len(rest) > _HELD_BYTES:
                    raise InputError(f"{source} has a line of over {_HELD_BYTES:,} characters")
                # With its end, a line break within quotes stays in its cell.
                for line in part:
                    yield (" ".join(line.split()) if separator == " " else line) + "\n"

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    last = 0
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield last + 1, cells
            last = reader.line_num
    except csv.Error as error:
        if strict:
            raise InputError(f"{source}, row {last + 1}: {error}; is a quote left open?") from None


def _table(
    source: str, rows: Callable[[], Iterator[Row]], separator: str, decimal: str | None
) -> Table:
    """Gather the columns."""
    header, first, width, left = _layout(source, list(islice(rows(), _HEAD)))
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns, over the limit of {MAX_COLUMNS:,}")

    def body() -> Iterator[Row]:
        for line, cells in islice(rows(), first, None):
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise InputError(
                    f"{source}, row {line}: {len(cells)} fields where the table has {width}; "
                    "mend or remove the row"
                )
            yield line, cells[left:] if left else cells

    parts = [NumberColumn() for _ in range(left, width)]
    lines, reading = [], body()
    while chunk := list(islice(reading, max(_CHUNK_CELLS // width, 16))):
        numbers, cells = zip(*chunk, strict=True)
        lines.append(np.array(numbers, np.int64))
        for part, column in zip(parts, zip(*cells, strict=False), strict=False):
            part.extend(column)
    if not lines:
        raise InputError(f"{source} has a header and no rows")
    values, faults = settle(parts, separator, decimal)
    labelled = len(cells) > 1 and _SUMMARY.fullmatch(cells[-1][0]) and cells[-1][0] != cells[-2][0]
    if labelled or _ends_in_sums(values, cells[-1]):
        raise InputError(
            f"{source}, row {numbers[-1]} sums up the others; remove it, or if it is data "
            "move it up"
        )
    names = [cell.strip() for cell in header[left:width]] or [""] * len(parts)
    names = [name or f"column{place}" for place, name in enumerate(names, 1)]
    return Table(source, names, bool(header), np.concatenate(lines), values, faults, body)


def _ends_in_sums(values: list[Floats], last: list[str]) -> bool:
    """Whether the last row holds its columns' sums: in most, or in any beside an empty cell."""
    filled = [column for column in values if np.isfinite(column[-1])]
    sums = 0
    for column in filled:
        above = np.nan_to_num(column[:-1], posinf=0, neginf=0)
        if np.count_nonzero(above) >= 3 and abs(column[-1] - above.sum()) <= 1e-3 * abs(column[-1]):
            # A sum may be rounded, but a series that doubles is off by its whole first value.
            sums += abs(column[-1] - above.sum()) < 0.5 * np.abs(above[above != 0]).min()
    blank = not all(cell.strip() for cell in last[: len(values)])
    return sums >= (1 if blank else max(2, len(filled) / 2))


def _layout(source: str, head: list[Row]) -> tuple[list[str], int, int, int]:
    """The header, the first row of data, the width, and the empty columns on the left."""
    if not head:
        raise InputError(f"{source} is empty")
    filled = [[i for i, cell in enumerate(cells) if cell.strip()] for _, cells in head]
    kinds = [[math.isfinite(reading(cell).value) for cell in cells] for _, cells in head]
    usual = Counter(places[-1] + 1 for places in reversed(filled)).most_common(1)[0][0]
    left = min(places[0] for places in filled if places[-1] + 1 >= usual)
    fields = Counter(len(cells) for _, cells in reversed(head)).most_common(1)[0][0]
    remark = [cells[0].lstrip().startswith("#") and len(cells[0]) > 1 for _, cells in head]
    start = next(
        (
            i
            for i, places in enumerate(filled)
            if usual <= places[-1] + 1 <= fields and not remark[i]
            if 2 * len(places) > usual - left or (i + 1 < len(head) and len(places) + 1 == usual)
            if head[i][1][0] != "#" or i + 1 == len(head) or any(kinds[i + 1])
        ),
        0,
    )
    width = filled[start][-1] + 1
    below = kinds[start + 1 : start + 2] or [[True] * width]
    headless = any(kinds[start]) and (
        all(kinds[start][left:width]) or (kinds[start] == below[0] and filled[start][0] == left)
    )
    for i in range(start):
        if all(kinds[i][place] for place in filled[i]) and len(filled[i]) > 1:
            raise InputError(f"{source}, row {head[i][0]}: expected {width} filled fields")
    if not headless:
        return head[start][1], start + 1, width, left
    above = list(head[start - 1][1]) if start else [""]
    if above[0].startswith("#"):  # NumPy writes its header as a comment
        above[:1] = above[0][1:].split(maxsplit=0)
        return above if len(above) == width else [], start, width, left
    if start and len(filled[start - 1]) > 1 and len(above) in (width - 1, width + 1):
        raise InputError(
            f"{source}, row {head[start - 1][0]}: {len(above)} names stand above rows of {width} "
            "fields; give each column one name"
        )
    return [], start, width, left
