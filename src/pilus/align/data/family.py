"""The sequences to align, checked and encoded, with the alignments that came with them.

Residues are numbered through all sequences. An alignment is the column of each residue, with no
column empty, so that it has one size whatever its width and can never alter a sequence.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import cast

import numpy as np

from pilus.align.data.columns import closed_up
from pilus.errors import InputError
from pilus.formats.alignments import (
    Source,
    alphabet_of,
    check_residues,
    listed,
    load_sequences,
)
from pilus.formats.fasta import Sequences
from pilus.numerics.alphabets import AMINO_ACIDS, BASES, GAPS
from pilus.numerics.arrays import Array, Ints

MAX_SEQUENCES = 5_000
MAX_LENGTH = 10_000
MAX_RESIDUES = 1_000_000
MAX_CHARACTERS = 2**27

_NO_GAPS = str.maketrans("", "", GAPS)
_JUNK = re.compile(r"[^A-Za-z*?.~-]")


@dataclass(frozen=True, eq=False)
class Family:
    """Sequences as arrays. With `codon`, a residue is a codon and its code an amino acid's.

    Attributes
    ----------
    rows
        As they were given, less the gaps.
    codes
        Each residue's place in `letters`; any other letter is one past the end.
    offsets
        Where each sequence's residues start, and where the last one's end.
    given
        (alignments, residues): the input alignments.
    """

    rows: Sequences
    alphabet: str
    codon: bool
    codes: Array
    offsets: Ints
    given: Array

    def __len__(self) -> int:
        return len(self.rows.names)

    @property
    def protein(self) -> bool:
        return self.codon or self.alphabet == "protein"

    @property
    def letters(self) -> str:
        return AMINO_ACIDS if self.protein else BASES

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Array:
        """The sequence of each residue."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def span(self, row: int) -> slice:
        """The residues of a sequence."""
        return slice(self.offsets[row], self.offsets[row + 1])

    def written(self, columns: Array) -> Sequences:
        """An alignment as text, with `-` for a gap."""
        unit, width = 3 if self.codon else 1, int(columns.max()) + 1
        grid = np.full((len(self), width, unit), ord("-"), np.uint8)
        grid[self.owners, columns] = _bytes("".join(self.rows.sequences)).reshape(-1, unit)
        return self.rows._replace(sequences=[row.tobytes().decode() for row in grid])


def load(data: Source | Sequence[Source], alphabet: str = "auto", codon: bool = False) -> Family:
    """Read one or more inputs of the same sequences. The first sets their order and case."""
    several = isinstance(data, Sequence) and not isinstance(data, str | Sequences)
    sources = list(cast("Sequence[object]", data)) if several else [data]
    if not sources:
        raise InputError("there is nothing to align; give a file, or a dict of rows by name")
    inputs = [read(source, f"input {k}") for k, source in enumerate(sources, 1)]
    first, source = inputs[0]
    rows = first._replace(sequences=[row.translate(_NO_GAPS) for row in first.sequences])
    alphabet = alphabet_of(rows, source, alphabet)
    unit = 3 if codon else 1
    if codon:
        _check_coding(rows, alphabet, source)
    _check_size(rows, unit, source)
    given = []
    for other, place in inputs:
        ordered = matching(other, place, rows, source)
        if len({len(row) for row in ordered}) == 1 and ordered != rows.sequences:
            given.append(closed_up(columns_of(ordered)[::unit]))
        elif any(gap in row for row in ordered for gap in GAPS):
            message = f"{place} has gaps but rows of differing lengths, so it counts as unaligned"
            warnings.warn(message, stacklevel=3)
    text = "".join(rows.sequences).upper()
    if alphabet != "protein" and sum(map(text.count, "EFILPQ")) > 0.1 * len(text):
        raise InputError(f"{source} holds protein, not {alphabet}; leave out the alphabet")
    text = text if alphabet == "protein" else text.replace("U", "T")
    letters = AMINO_ACIDS if codon or alphabet == "protein" else BASES
    table = np.full(256, len(letters), np.uint8)
    table[_bytes(letters)] = range(len(letters))
    codes = table[_bytes(_translated(text) if codon else text)]
    offsets = np.cumsum([0, *(len(row) // unit for row in rows.sequences)])
    starts = np.array(given, np.int32).reshape(len(given), len(codes))
    return Family(rows, alphabet, codon, codes, offsets, starts)


def read(source: object, label: str) -> tuple[Sequences, str]:
    """Checked rows, and what messages call them: the file's name, or else `label`."""
    rows, label = load_sequences(source, label, MAX_CHARACTERS)
    check_residues(rows, label)
    for name, row in zip(rows.names, rows.sequences, strict=True):
        if junk := _JUNK.search(row):
            raise InputError(
                f"{label}: {name} holds {junk[0]!r} at position {junk.start() + 1}; a row may "
                "hold letters, * and ?, and the gaps -, . and ~"
            )
    return rows, label


def matching(rows: Sequences, source: str, model: Sequences, model_source: str) -> list[str]:
    """The rows in the order of `model`, which must hold the same sequences in either case."""
    by_name = dict(zip(rows.names, rows.sequences, strict=True))
    if odd := sorted(by_name.keys() ^ set(model.names)):
        raise InputError(
            f"{source} and {model_source} do not hold the same sequences; only one of them has "
            f"{listed(odd)}"
        )
    for name, row in zip(model.names, model.sequences, strict=True):
        ours, theirs = (text.translate(_NO_GAPS).upper() for text in (by_name[name], row))
        if ours != theirs:
            at = next(k for k, (a, b) in enumerate(zip_longest(ours, theirs), 1) if a != b)
            raise InputError(
                f"{source} and {model_source} do not hold the same sequences: {name} differs at "
                f"residue {at}"
            )
    return [by_name[name] for name in model.names]


def columns_of(rows: Sequence[str]) -> Ints:
    """The column of each residue in aligned rows, empty columns counted."""
    return np.concatenate([np.flatnonzero(~np.isin(_bytes(row), _bytes(GAPS))) for row in rows])


def _bytes(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


def _translated(text: str) -> str:
    """By the standard code; a stop or an ambiguous codon is an unknown amino acid."""
    from Bio.Data.CodonTable import unambiguous_dna_by_id

    code = unambiguous_dna_by_id[1].forward_table
    return "".join(code.get(text[at : at + 3], "X") for at in range(0, len(text), 3))


def _check_coding(rows: Sequences, alphabet: str, source: str) -> None:
    if alphabet == "protein":
        raise InputError(f"{source} holds protein, and --codon is for coding DNA; leave it out")
    pairs = zip(rows.names, rows.sequences, strict=True)
    if broken := [f"{name} ({len(row)})" for name, row in pairs if len(row) % 3]:
        raise InputError(
            f"{source}: lengths that are no multiple of 3: {listed(broken)}; trim them to whole "
            "codons, or leave out --codon"
        )


def _check_size(rows: Sequences, unit: int, source: str) -> None:
    lengths = [len(row) // unit for row in rows.sequences]
    if len(lengths) < 2:
        raise InputError(f"{source} has fewer than 2 sequences, so there is nothing to align")
    word = "codons" if unit == 3 else "residues"
    longest = rows.names[int(np.argmax(lengths))]
    for size, limit, what in (
        (len(lengths), MAX_SEQUENCES, "sequences"),
        (max(lengths), MAX_LENGTH, f"{word} in {longest}"),
        (sum(lengths), MAX_RESIDUES, f"{word} in all"),
    ):
        if size > limit:
            raise InputError(f"{source} has {size:,} {what}, past the limit of {limit:,}; split it")
