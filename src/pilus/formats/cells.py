"""Numbers as tables show them: either decimal mark, thousands, percent and currency."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilus.errors import check_option
from pilus.numerics.arrays import Floats

MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_OTHER = {".": ",", ",": "."}
_CURRENCY = r"[$€£¥₹₩]|(?:US|R|A|C)\$|USD|EUR|GBP|CHF"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?\s*(?P<before>{_CURRENCY})?\s*(?P<inner>[-+(])?"
    rf"(?P<digits>[.,]?\d[\d.,'\N{{RIGHT SINGLE QUOTATION MARK}}\s]*?)(?P<power>[eE][-+]?\d+)?"
    rf"\s*(?P<after>%|{_CURRENCY})?\s*(?P<close>\))?"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(\D)(?:\d{3}\1)*\d{3}|[1-9]\d?(,)(?:\d\d,)+\d{3}")
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Exact(str):
    """The text of a cell that a spreadsheet holds as a number, whose point is a decimal one."""


class Reading(NamedTuple):
    """A cell's value, the decimal mark that it proves, and its currency.

    In a cell like 1,234 the mark is in `doubt`, and the value takes it for a decimal one.
    """

    value: float
    mark: str = ""
    doubt: str = ""
    unit: str = ""


_TEXT = Reading(math.nan)


def reading(cell: str) -> Reading:
    """What one cell says. Text has the value NaN, and 40% is 0.4, as in a spreadsheet."""
    if isinstance(cell, Exact):
        return Reading(float(cell))
    found = _DRESSED.fullmatch(cell.strip().replace("\N{MINUS SIGN}", "-"))
    if not found or ("(" in (found["open"], found["inner"])) != bool(found["close"]):
        return _TEXT
    digits, unit = found["digits"], found["before"] or found["after"] or ""
    if found["close"] and digits.isdigit() and not unit:  # a footnote, and no accountant's loss
        return _TEXT
    mark = doubt = ""
    whole, fraction = digits, ""
    last = max(digits.rfind("."), digits.rfind(","))
    if _DOUBTFUL.fullmatch(digits) and not found["power"]:
        doubt = digits[last]
    if last >= 0 and digits.count(digits[last]) > 1:
        mark = _OTHER[digits[last]]
    elif doubt == "," and unit in ("$", "£"):
        mark, doubt = ".", ""
    elif last >= 0:
        whole, fraction, mark = digits[:last], digits[last + 1 :], "" if doubt else digits[last]
    if not (whole or "0").isdecimal() and not _GROUPED.fullmatch(whole):
        return _TEXT
    if fraction and not fraction.isdecimal():
        return _TEXT
    power = int((found["power"] or "e0")[1:8]) - 2 * (unit == "%")
    value = float(f"0{''.join(filter(str.isdecimal, whole))}.{fraction}e{power}")
    negative = found["close"] or "-" in (found["sign"], found["inner"])
    return Reading(-value if negative else value, mark, doubt, unit.strip("%"))


class NumberColumn:
    """Gathers a column's numbers a part at a time, with what they tell of their format."""

    def __init__(self) -> None:
        self._values = array("d")
        self.marks: set[str] = set()
        self.units: set[str] = set()
        self.doubtful: dict[str, list[int]] = {}

    def extend(self, cells: Sequence[str]) -> None:
        joined, first = "".join(cells), len(self._values)
        try:  # the usual case: bare numbers, in a column whose points are known to be decimal
            if "_" in joined:
                raise ValueError
            values = np.fromiter(map(float, cells), float, len(cells))
            for row, cell in enumerate(cells if "." in joined else (), first):
                if "." in self.marks:
                    break
                if "." in cell:
                    self._note(reading(cell), row)
        except ValueError:
            known = {cell: reading(cell) for cell in set(cells)}
            each = [reading(x) if type(x) is Exact else known[x] for x in cells]
            values = np.array([found.value for found in each])
            for row, found in enumerate(each, first):
                self._note(found, row)
        self._values.frombytes(values.tobytes())

    def settled(self, decimal: str) -> Floats:
        """The values, where a mark that is in doubt parts thousands unless it is `decimal`."""
        values = np.frombuffer(self._values)
        if rows := self.doubtful.get(_OTHER[decimal]):
            values = values.copy()
            values[rows] = (1000 * values[rows]).round(2)
        return values

    def dwarfed(self) -> bool:
        """Whether a whole number exceeds all in doubt, as 681 does 1.054: they may be thousands."""
        values, rows = np.abs(self._values), [x for rows in self.doubtful.values() for x in rows]
        return bool(rows and not self.marks and (values > values[rows].max()).any())

    def _note(self, found: Reading, row: int) -> None:
        if found.mark:
            self.marks.add(found.mark)
        if found.unit:
            self.units.add(found.unit)
        if found.doubt:
            self.doubtful.setdefault(found.doubt, []).append(row)


def settle(
    columns: Sequence[NumberColumn], separator: str, decimal: str | None
) -> tuple[list[Floats], list[str]]:
    """Each column's values by the number format of the whole file; and its fault, if it has one."""
    if decimal is not None:
        check_option("decimal", decimal, MARKS)
    proven = {MARKS[decimal]} if decimal else set().union(*(column.marks for column in columns))
    dwarfed = any(column.dwarfed() for column in columns)
    values, faults = [], []
    for column in columns:
        marks, doubts = column.marks or proven, set(column.doubtful)
        if not decimal and not column.marks and doubts:
            marks = _likely(proven, doubts, separator, dwarfed)
        fault = ""
        if len(column.units) > 1:
            fault = f"mixes {' and '.join(sorted(column.units))}; convert them to one currency"
        elif len(column.marks) > 1:
            fault = "mixes '.' and ',' as decimal marks; use one of them"
        elif decimal and marks != proven:
            fault = f"has {min(marks)!r} as its decimal mark, though the option says {decimal}"
        elif doubts and len(marks) != 1:
            fault = (
                f"has numbers like 1{min(doubts)}234, where {min(doubts)!r} may mark decimals or "
                "thousands; name the decimal mark with --decimal point or --decimal comma"
            )
        values.append(column.settled(min(marks, default=".")))
        faults.append(fault)
    return values, faults


def _likely(proven: set[str], doubts: set[str], separator: str, dwarfed: bool) -> set[str]:
    """The decimal mark of a column that proves none itself; not just one if it is open."""
    if proven:  # a point may be proven by a version or a section's number
        return set() if "." in proven and separator == ";" and dwarfed else proven
    if len(doubts) > 1 or (dwarfed and separator != ","):
        return set()
    return doubts & {"," if separator == ";" else "."}
