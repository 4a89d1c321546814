"""Writing tables that a spreadsheet opens without running any of their text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pilus.formats.atomic import write_text

_SPECIAL = re.compile(r'[,"\r\n]|\0\s*[=+@-]')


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


def write_columns(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    """Write the same CSV as `write_table`, which is quicker for two or more long columns."""
    lines = map(",".join, zip(*map(_spelt, columns.values()), strict=True))
    write_text(path, table_text(list(columns), []) + "\n".join([*lines, ""]))


def _spelt(cells: Sequence[Any]) -> Iterable[str]:
    """A column's cells as they are written. Each is looked at alone only if some need care."""
    kinds = set(map(type, cells))
    if kinds <= {int, float} and "nan" not in (texts := list(map(str, cells))):
        return texts
    if kinds == {str} and not _SPECIAL.search("\0" + "\0".join(cells)):
        return cells
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\n")
    writer.writerows((_cell(cell), 0) for cell in cells)
    return [line.removesuffix(",0\n") for line in lines]


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        risky = len(value) > 1 and value.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + value if risky else value
    return "" if value != value else value
