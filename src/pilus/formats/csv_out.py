"""Writing tables that a spreadsheet opens without running any of their text."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pilus.formats.atomic import write_text


def table_text(columns: Sequence[str], rows: Iterable[Sequence[Any]], separator: str = ",") -> str:
    """A table as CSV. Text that a spreadsheet would take for a formula gets a leading quote."""
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(
        [x if type(x) in (int, float) and x == x else _cell(x) for x in row] for row in rows
    )
    return out.getvalue()


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]], separator: str = ","
) -> None:
    """Replace a file with a table."""
    write_text(path, table_text(columns, rows, separator))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        risky = len(value) > 1 and value.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + value if risky else value
    return "" if value != value else value
