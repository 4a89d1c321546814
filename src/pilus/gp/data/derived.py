"""Inputs that are made from a column: categories, dates and a group's constants."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.formats.tables import Table
from pilus.gp.data.columns import Columns, moment_of, numbers_of
from pilus.numerics.arrays import Floats

MAX_CATEGORIES = 60
_ID = re.compile(
    r"(?i:(.*[ _.-])?(id|index|row|no|nr)\.?|row.?(id|num.*)|#|unnamed.*)|.*[a-z]I[Dd]"
)
_DAYS = (
    "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y/%m/%d",
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_COUNTED = re.compile(r"(?i).|.*(time|step|day|week|month|year|age|cycle|hour|minute|second).*")
"""Names of quantities that may well run 1, 2, 3."""


class Derived(NamedTuple):
    """An input of a model that is made from a column.

    Attributes
    ----------
    name, column
        The input's name, and the column's.
    values
        For a category or a group: the input's value for each cell.
    origin, form
        For dates: the input is the days since the origin. Dates that are not ISO's have a form.
    """

    name: str
    column: str
    values: dict[str, float] | None = None
    origin: str | None = None
    form: str | None = None

    def read(self, cells: list[str | None]) -> Floats:
        """NaN where a cell is missing or unknown."""
        known: dict[str | None, float] = {}
        levels = {_plain(cell): value for cell, value in (self.values or {}).items()}
        start = moment_of(self.origin or "")
        for cell in filter(None, set(cells)):
            if start is None:
                known[cell] = (self.values or {}).get(cell, levels.get(_plain(cell), np.nan))
            elif (moment := moment_of(cell, self.form)) is not None:
                known[cell] = (moment - start) / 86400
        return np.array([known.get(cell, np.nan) for cell in cells])


def _plain(cell: str) -> str:
    """A label as any spelling of it gives: 2 and 2.0 are one, and so are Male and MALE."""
    return re.sub(r"(?<=\d)\.0+$", "", unicodedata.normalize("NFKC", cell).strip().casefold())


def levels_of(cells: list[str | None]) -> Counter[str]:
    """The count of each label, in order. Spellings that differ in case count as the first."""
    spelt: dict[str, str] = {}
    counts = Counter[str]()
    for cell, count in sorted(Counter(filter(None, cells)).items()):
        counts[spelt.setdefault(_plain(cell), cell)] += count
    return counts


def _date_form(cells: list[str], column: str) -> str | None:
    """The form in which all the cells are dates; None if they are ISO's, or are no dates."""
    if not cells or moment_of(cells[0]) is not None:
        return None
    readings = {
        tuple(moment_of(cell, form) for cell in cells): form
        for form in (day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S"))
        if all(moment_of(cell, form) is not None for cell in cells)
    }
    if len(readings) > 1:
        raise InputError(
            f"the dates in column {column!r}, such as {cells[0]!r}, may have the day or the month "
            "first; write them like 2024-12-31, or exclude the column"
        )
    return next(iter(readings.values()), None)


def derive(
    table: Table | Columns, column: str, cells: list[str | None], asked: bool
) -> list[Derived]:
    """The inputs that a column of text gives; none if it only labels its rows."""
    counts = levels_of(cells)
    form = _date_form(list(counts), column)
    moments = [moment_of(cell, form) for cell in counts]
    if counts and sum(moment is not None for moment in moments) > len(counts) / 2:
        for cell, moment in zip(counts, moments, strict=True):
            if moment is None:
                place = table.where(cells.index(cell), column)
                raise InputError(f"{place}: {cell[:40]!r} is no date like 2024-12-31")
        first = datetime.fromtimestamp(min(m for m in moments if m is not None), UTC)
        return [Derived(f"{column}_days", column, origin=first.date().isoformat(), form=form)]
    if len(counts) > MAX_CATEGORIES and asked:
        raise InputError(
            f"column {column!r} has {len(counts):,} categories, over the limit of {MAX_CATEGORIES}"
        )
    if not asked and len(counts) > min(MAX_CATEGORIES, max(counts.total() / 3, 2)):
        return []
    return [
        Derived(
            f"{column}_{level}".replace(" ", "_"), column, {k: float(k == level) for k in counts}
        )
        for level in list(counts)[len(counts) <= 2 :]
    ]


def is_row_number(table: Table | Columns, column: str) -> bool:
    """Whether a column of numbers only tells the rows apart."""
    if column == "column1" and isinstance(table, Table) and table.headed:
        return True  # as a data frame saves its index, with no name
    values = numbers_of(table, column)
    if len(values) < 8 or (values % 1).any():
        return False
    if _ID.fullmatch(column):
        return len(np.unique(values)) == len(values)
    counts_up = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(counts_up) and not _COUNTED.fullmatch(column)
