"""One sheet of an xlsx file, as rows of text."""

from __future__ import annotations

import zipfile
from typing import Any

from pilus.errors import InputError
from pilus.formats.cells import Exact

MAX_SHEET_BYTES = 2**29


def read_sheet(source: str, wanted: str | int | None) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line; by default of the first visible sheet."""
    import openpyxl

    rows: list[tuple[int, list[str]]] = []
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_SHEET_BYTES:
                raise ValueError(f"it unpacks to over {MAX_SHEET_BYTES:,} bytes")
        book = openpyxl.load_workbook(source, read_only=True, data_only=True)
        try:
            for sheet in _sheets(book.worksheets, wanted, source):
                sheet.reset_dimensions()
                rows = rows or [
                    (line, list(map(_text, cells)))
                    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1)
                    if any(cell is not None and str(cell).strip() for cell in cells)
                ]
        finally:
            book.close()
    except InputError:
        raise
    except Exception as error:  # openpyxl lets out whatever its zip and XML readers raise
        raise InputError(f"cannot read {source} as xlsx: {error}; save it as CSV") from None
    width = max((len(cells) for _, cells in rows), default=0)
    return [(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def _sheets(sheets: list[Any], wanted: str | int | None, source: str) -> list[Any]:
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if wanted is None:
        return visible
    named = [sheet for sheet in sheets if sheet.title.casefold() == str(wanted).casefold()]
    numbered = [sheet for number, sheet in enumerate(visible, 1) if str(number) == str(wanted)]
    if not named + numbered:
        titles = ", ".join(sheet.title for sheet in sheets)
        raise InputError(f"{source} has no sheet {wanted!r}; its sheets are {titles}")
    return named or numbered


def _text(cell: object) -> str:
    return Exact(cell) if type(cell) is float else "" if cell is None else str(cell)
