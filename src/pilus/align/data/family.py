"""The sequences to align, checked and encoded, with the alignments that came with them.

Residues are numbered through all sequences. An alignment is the column of each residue, with no
column empty, so that it has one size whatever its width and can never alter a sequence.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product, zip_longest
from typing import cast

import numpy as np

from pilus.align.data.columns import closed_up
from pilus.errors import InputError, check_memory
from pilus.formats.alignments import (
    Source,
    alphabet_of,
    check_alignment,
    check_names,
    check_residues,
    listed,
    load_sequences,
)
from pilus.formats.fasta import Sequences
from pilus.numerics.alphabets import AMINO_ACIDS, BASES, GAPS
from pilus.numerics.arrays import Array, Flags, Ints

MAX_SEQUENCES = 100_000
MAX_LENGTH = 1_000_000
MAX_RESIDUES = 100_000_000
STOP = 21
"""What `translation` gives for a stop codon."""
MAX_CHARACTERS = 2**30
BYTES_PER_RESIDUE = 50
SECONDS_PER_RESIDUE = 1e-6

_NO_GAPS = str.maketrans("", "", GAPS)
_JUNK = re.compile(r"[^A-Za-z*?.~-]")
_FILLED = np.array([chr(byte) not in GAPS for byte in range(256)])


@dataclass(frozen=True, eq=False)
class Family:
    """Sequences as arrays. With a genetic code, a residue is a codon and its code an amino acid's.

    Attributes
    ----------
    rows
        The letters, less the gaps.
    aligned
        For each input alignment, the column of each letter.
    fixed_rows
        The first rows with their gaps, if the others are to be added to that alignment.
    genetic_code
        NCBI's number, or 0 if the residues are letters.
    codons
        With a genetic code, each row in whole codons: `-` fills up a partial one.
    """

    rows: Sequences
    alphabet: str
    aligned: Sequence[Ints] = ()
    fixed_rows: Sequence[str] = ()
    genetic_code: int = 0
    codons: Sequence[str] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.rows.names)

    @property
    def codon(self) -> bool:
        return self.genetic_code > 0

    @property
    def unit(self) -> int:
        """The letters of a residue."""
        return 3 if self.codon else 1

    @cached_property
    def text(self) -> Array:
        """The bytes of all residues."""
        return _bytes("".join(self.codons or self.rows.sequences))

    @cached_property
    def codes(self) -> Array:
        """Each residue's place in `letters`; any other letter is one past the end."""
        letters = AMINO_ACIDS if self.alphabet == "protein" else BASES + "U"
        table = np.full(256, 20 if self.alphabet == "protein" else 4, np.uint8)
        for case in letters, letters.lower():
            table[_bytes(case)] = range(20) if self.alphabet == "protein" else (0, 1, 2, 3, 3)
        codes: Array = table[self.text]
        if not self.codon:
            return codes
        return np.asarray(translation(self.genetic_code)[tuple(codes.reshape(-1, 3).T)].clip(0, 20))

    @cached_property
    def offsets(self) -> Ints:
        """Where each sequence's residues start, and where the last one's end."""
        return np.cumsum(
            [0, *(len(row) // self.unit for row in self.codons or self.rows.sequences)]
        )

    @cached_property
    def given(self) -> Array:
        """(alignments, residues): the input alignments."""
        given = [closed_up(self.by_residue(columns)) for columns in self.aligned]
        return np.array(given, np.int32).reshape(len(given), len(self.codes))

    def by_residue(self, values: Array) -> Array:
        """From a value for each letter, that of each residue's first."""
        if not self.codon:
            return values
        sizes = _FILLED[self.text].reshape(-1, 3).sum(axis=1)
        return np.asarray(values[sizes.cumsum() - sizes])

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

    def residues(self, rows: Ints) -> Ints | slice:
        """The residues of some sequences, in turn."""
        if len(rows) == 1:
            return self.span(rows[0])
        lengths = self.lengths[rows]
        shifts = np.repeat(self.offsets[rows] - (lengths.cumsum() - lengths), lengths)
        return np.asarray(shifts + np.arange(len(shifts)))

    def positions(self) -> Array:
        """Each residue's place in its sequence: the alignment without gaps."""
        every = np.arange(self.lengths.max(), dtype=np.int32)
        return np.concatenate([every[:length] for length in self.lengths.tolist()])

    def written(self, columns: Array, shown: Flags | None = None) -> Sequences:
        """An alignment as text, with `-` for a gap; of all its columns, or of those `shown`."""
        width = int(columns.max()) + 1 if shown is None else len(shown)
        kept = slice(None) if shown is None or shown.all() else np.flatnonzero(shown)
        size = len(self) * self.unit * (width if shown is None else int(shown.sum()))
        check_memory(f"the text of {len(self):,} rows of {width:,} columns", size)
        line, rows = np.empty((width, self.unit), np.uint8), []
        text = self.text.view(f"V{self.unit}") if self.codon else self.text
        cells = line.view(text.dtype)[:, 0]
        for span in map(self.span, range(len(self))):
            line.fill(ord("-"))
            cells[columns[span]] = text[span]
            rows.append(line[kept].tobytes().decode())
        return self.rows._replace(sequences=rows)


def load(
    data: Source | Sequence[Source], alphabet: str = "auto", add: Source | None = None
) -> Family:
    """Read one or more inputs of the same sequences. The first sets their order and case.

    With sequences to `add`, the one input is an alignment that they follow.
    """
    several = isinstance(data, Sequence) and not isinstance(data, str | Sequences)
    sources = list(cast("Sequence[object]", data)) if several else [data]
    if not sources:
        raise InputError("there is nothing to align; give a file, or a dict of rows by name")
    inputs = [read(source, f"input {k}") for k, source in enumerate(sources, 1)]
    (first, source), fixed = inputs[0], []
    if add is not None:
        if len(inputs) > 1:
            raise InputError("--add takes one alignment to add to; combine these first")
        check_alignment(first, source)
        new, other = read(add, "the sequences to add")
        fixed, source, inputs = first.sequences, f"{source} with {other}", []
        first = Sequences._make(ours + theirs for ours, theirs in zip(first, new, strict=True))
        check_names(first.names, source)
    rows = first._replace(sequences=[row.translate(_NO_GAPS) for row in first.sequences])
    _check_size(rows, source)
    named, alphabet = alphabet, alphabet_of(rows, source, alphabet)
    aligned = []
    for given, place in inputs:
        ordered = given.sequences if given is first else matching(given, place, rows, source)
        if len({len(row) for row in ordered}) == 1 and len(ordered[0]) > min(
            map(len, rows.sequences)
        ):
            aligned.append(columns_of(ordered))
        elif any(gap in row for row in ordered for gap in GAPS):
            message = f"{place} has gaps but rows of differing lengths, so it counts as unaligned"
            warnings.warn(message, stacklevel=4)
    if named in ("dna", "rna"):
        text = "".join(rows.sequences).upper()
        if sum(map(text.count, "EFILPQ")) > 0.1 * len(text):
            raise InputError(f"{source} holds protein, not {alphabet}; leave out the alphabet")
    return Family(rows, alphabet, aligned, fixed)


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
    return np.concatenate([np.flatnonzero(_FILLED[_bytes(row)]) for row in rows])


def _bytes(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


@cache
def translation(genetic_code: int) -> Array:
    """The amino acid of each three codes of bases: 20 if one is unknown, or STOP."""
    from Bio.Data.CodonTable import unambiguous_dna_by_id as codes

    if genetic_code not in codes:
        raise InputError(
            f"genetic_code is one of NCBI's numbers ({', '.join(map(str, codes))}), "
            f"not {genetic_code!r}"
        )
    acids = [codes[genetic_code].forward_table.get("".join(x)) for x in product(BASES, repeat=3)]
    table = np.array([AMINO_ACIDS.index(acid) if acid else STOP for acid in acids], np.uint8)
    return np.pad(table.reshape(4, 4, 4), (0, 1), constant_values=20)


def _check_size(rows: Sequences, source: str) -> None:
    lengths = list(map(len, rows.sequences))
    if len(lengths) < 2:
        raise InputError(f"{source} has fewer than 2 sequences, so there is nothing to align")
    longest, total = rows.names[int(np.argmax(lengths))], sum(lengths)
    for size, limit, what in (
        (len(lengths), MAX_SEQUENCES, "sequences"),
        (max(lengths), MAX_LENGTH, f"residues in {longest}"),
        (total, MAX_RESIDUES, "residues in all"),
    ):
        if size > limit:
            raise InputError(
                f"{source} has {size:,} {what}, past the limit of {limit:,}; it would take at "
                f"least {total * SECONDS_PER_RESIDUE:,.1f} s and "
                f"{total * BYTES_PER_RESIDUE / 2**20:,.0f} MiB; split it"
            )
    check_memory(f"aligning {total:,} residues", total * BYTES_PER_RESIDUE)
