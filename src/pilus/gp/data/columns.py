"""Named columns from a table, a data frame or protein FASTA; and lagged copies of a series."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from pilus.errors import InputError, check_count
from pilus.formats.cells import NumberColumn, reading, settle
from pilus.formats.fasta import read_fasta
from pilus.formats.options import AS_FOUND, TableOptions
from pilus.formats.tables import Table, read_table
from pilus.numerics.arrays import Array, Floats, Ints

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
CLASS_COLUMN = "class"
_NUMERAL = re.compile(r".*%|\s*[-+]?[\d.]+(e[-+]?\d+)?\s*", re.IGNORECASE)
_GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "?"}
_NO_NUMBER = _GAPS | {"none", "-", "--", "."}
_FASTA = re.compile(r"\.(fa|faa|fas|fasta|pep)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)


class Columns:
    """Columns in memory, with the part of `Table` that is needed here."""

    source = "the data"

    def __init__(self, columns: Any) -> None:
        self._columns = {str(name): _undressed(np.asarray(columns[name])) for name in columns}
        self.names = list(self._columns)
        self._places = {name: place for place, name in enumerate(self.names)}
        shapes = {column.shape for column in self._columns.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
            raise InputError(
                "the data must be columns of one length above 0, each with its own name"
            )

    def __len__(self) -> int:
        return len(self._columns[self.names[0]])

    def find(self, column: str) -> int:
        if column not in self._columns:
            known = ", ".join(self.names[:40])
            raise InputError(f"the data has no column {column!r}; its columns are {known}")
        return self._places[column]

    def number_share(self, column: str) -> float:
        return float(np.isfinite(self.cells_as_numbers(column)).mean())

    def cells_as_numbers(self, column: str) -> Floats:
        """NaN for a cell that is no number."""
        values = self._columns[self.names[self.find(column)]]
        if values.dtype.kind in "biuf":
            return np.asarray(values, float)
        cells = values.tolist() if values.dtype.kind == "O" else [None] * len(values)
        return np.array([cell if isinstance(cell, Real) else np.nan for cell in cells], float)

    def numbers(self, column: str) -> Floats:
        values = self.cells_as_numbers(column)
        if not (finite := np.isfinite(values)).all():
            place = self.where(int(finite.argmin()), column)
            raise InputError(
                f"{place}: the value is missing or is no number; mend or remove the row"
            )
        return values

    def text(self, column: str) -> list[str]:
        return list(map(str, self._columns[self.names[self.find(column)]]))

    def nones(self, column: str) -> list[int]:
        """The rows that hold None, which as text would be a label."""
        cells = self._columns[self.names[self.find(column)]]
        return [row for row, cell in enumerate(cells.tolist()) if cell is None]

    def labels(self, column: str) -> list[str]:
        cells = self.text(column)
        for gap in {"", "nan", "None", "<NA>", "NaT"}.intersection(cells):
            raise InputError(f"{self.where(cells.index(gap), column)}: the value is missing")
        return cells

    def where(self, row: int, column: str) -> str:
        return f"the data, row {row} (from 0), column {column!r}"


def _undressed(cells: Array) -> Array:
    """A column of text such as 1.5, 40% or $1,200 as numbers; any other as it is."""
    if cells.dtype.kind not in "OU" or cells.ndim != 1 or not len(cells):
        return cells
    first = next((cell for cell in cells if isinstance(cell, str)), "")
    if not (reading(first).unit or _NUMERAL.fullmatch(first)):
        return cells
    (column := NumberColumn()).extend(list(map(str, cells)))
    (values,), (fault,) = settle([column], ",", None)
    if fault:
        raise InputError(f"the column of the data that holds {first!r} {fault}")
    return values if np.isfinite(values).mean() > 0.5 else cells


def cells_of(table: Table | Columns, column: str) -> list[str | None]:
    """A column's text, with None where a value is missing."""
    text = table.text(column)
    known = {cell: None if cell.strip().lower() in _GAPS else cell.strip() for cell in set(text)}
    cells = [known[cell] for cell in text]
    for row in table.nones(column) if isinstance(table, Columns) else ():
        cells[row] = None
    return cells


def holds_numbers(table: Table | Columns, column: str) -> bool:
    """Whether at least half of the cells that are not missing are numbers."""
    if (share := table.number_share(column)) > 0.5 or not share:
        return share > 0.5
    given = sum(cell.strip().lower() not in _NO_NUMBER for cell in table.text(column))
    return share * len(table) >= given / 2 - 1e-6


def numbers_of(table: Table | Columns, column: str) -> Floats:
    """A column as numbers, with NaN where a value is missing. Any other cell is an error."""
    if table.number_share(column) == 1:
        return table.numbers(column)
    values, text = table.cells_as_numbers(column), table.text(column)
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        if text[row].strip().lower() not in _NO_NUMBER:
            raise InputError(
                f"{table.where(row, column)}: {text[row][:40]!r} is not a number like 12 or 1.5; "
                "correct it, or leave the cell empty"
            )
    return values


def moment_of(cell: str, form: str | None = None) -> float | None:
    """A date in ISO's form or in that of `strptime`, as seconds since 1970; else None."""
    try:
        if form:
            moment = datetime.strptime(cell, form)
        else:
            moment = datetime.fromisoformat(cell + "-01" * (len(cell) == 7))
    except ValueError:
        return moment_of(cell) if form else None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def is_path(data: Any) -> bool:
    """Whether `data` is a path, or a list of them."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, str | os.PathLike)


def open_columns(data: Any, how: TableOptions = AS_FOUND) -> Table | Columns:
    """From a table's path, FASTA files (each a class), a data frame or a dict of columns."""
    if not is_path(data):
        if not isinstance(data, Mapping) and not hasattr(data, "columns"):
            raise InputError("columns have names only in a file, a data frame or a dict")
        return Columns(data)
    paths = [os.fspath(path) for path in (data if isinstance(data, list | tuple) else [data])]
    if not all(map(_FASTA.search, paths)):
        if len(paths) > 1:
            raise InputError("give one table, or FASTA files named .fa, .faa or .fasta")
        return read_table(paths[0], how)
    names, classes, counts = [], [], []
    for path in paths:
        records = read_fasta(path)
        names += records.names
        classes += [_FASTA.sub("", Path(path).name)] * len(records.names)
        counts.append(amino_acid_counts(records.sequences, [f"{path}, {n}" for n in records.names]))
    table = dict(zip(AMINO_ACIDS, np.concatenate(counts).T, strict=True))
    return Columns({"name": names, CLASS_COLUMN: classes} | table)


def amino_acid_counts(sequences: Sequence[str], names: Sequence[str] = ()) -> Floats:
    """Each protein's counts of AMINO_ACIDS. B is split over D and N, and Z over E and Q.

    Gaps, stops and the letters X, U, O and J are not counted.

    Parameters
    ----------
    sequences, names
        The proteins, and what messages call them.
    """
    shares = np.zeros((256, len(AMINO_ACIDS)))
    for letter, meanings in {"B": "DN", "Z": "EQ", **{a: a for a in AMINO_ACIDS}}.items():
        shares[ord(letter), [AMINO_ACIDS.index(a) for a in meanings]] = 1 / len(meanings)
    counts = np.empty((len(sequences), len(AMINO_ACIDS)))
    for i, sequence in enumerate(sequences):
        if not sequence or (odd := re.search(r"[^A-Za-z*.-]", sequence)):
            fault = f"{odd[0]!r} is no amino acid" if sequence and odd else "the sequence is empty"
            raise InputError(f"{names[i] if names else f'protein {i}'}: {fault}; mend or remove it")
        letters = np.frombuffer(sequence.upper().encode(), np.uint8)
        counts[i] = np.bincount(letters, minlength=256) @ shares
    return counts


def lag_name(target: str, lag: int) -> str:
    return f"{target}_lag{lag}"


def lagged(series: Any, lags: Sequence[int], pad: bool = False) -> tuple[Floats, Floats]:
    """Inputs that are a series so many steps earlier, and the values that they precede.

    The first rows have no past: they are left out, or with `pad` their past is 0.

    Parameters
    ----------
    series
        The values in the order of time.
    lags
        How many steps back each input looks.
    pad
        Whether to keep the first rows.
    """
    values = np.asarray(series, float)
    for lag in lags or [0]:
        check_count("a lag", lag)
    if values.ndim != 1 or (longest := max(lags)) >= len(values):
        raise InputError(f"a lag of {max(lags)} needs a series of more than that many values")
    past = np.append(np.zeros(longest), values)
    x = np.column_stack([past[longest - lag : len(past) - lag] for lag in lags])
    return (x, values) if pad else (x[longest:], values[longest:])


def time_order(table: Table | Columns, column: str | None) -> Ints:
    """The rows from earliest to latest, by numbers or ISO dates; as they stand without a column."""
    if column is None:
        return np.arange(len(table))
    if table.number_share(column) > 0.5:
        return np.argsort(table.numbers(column), kind="stable")
    times = []
    for row, cell in enumerate(table.labels(column)):
        if (moment := moment_of(cell)) is None:
            raise InputError(
                f"{table.where(row, column)}: {cell[:40]!r} is no number or date like 2024-12-31"
            )
        times.append(moment)
    return np.argsort(times, kind="stable")
