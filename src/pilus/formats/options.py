"""The options of reading a table."""

from __future__ import annotations

from dataclasses import dataclass, field

from pilus.options import flag


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How a table's file is read.

    Parameters
    ----------
    sheet
        The sheet of an xlsx file, by its name or its number from 1. By default, the first that is
        visible and not empty.
    decimal
        The decimal mark, "point" or "comma", where the file leaves open whether 1.234 is about one
        or over a thousand.
    """

    sheet: str | int | None = field(default=None, metadata=flag(str, stored=False))
    decimal: str | None = field(default=None, metadata=flag(stored=False))


AS_FOUND = TableOptions()
