"""The user's alignments as one matrix of letters, with the partitions of its columns."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.formats.alignments import (
    Source,
    alphabet_of,
    check_alignment,
    listed,
    load_sequences,
    parse_sequences,
)
from pilus.formats.fasta import Sequences
from pilus.formats.nexus import nexus_start
from pilus.formats.partitions import Charset, Sets, overlap, parse_partitions, ranges_text
from pilus.formats.text import read_text
from pilus.numerics.alphabets import guess_alphabet
from pilus.numerics.arrays import Array
from pilus.phylo.options import PhyloOptions

LEAST_TAXA, MOST_TAXA = 3, 10_000
MOST_PARTITIONS = 5000
WHOLE = "none"
"""In place of a file of partitions: one model for all the columns of an alphabet."""


class Matrix(NamedTuple):
    """Letters as (taxa, columns) bytes. Each partition has its alphabet, and no excluded column."""

    names: list[str]
    letters: Array
    partitions: list[Charset]
    source: str


def sources_of(alignment: Source | Sequence[Source]) -> list[Source]:
    """One alignment or several, as a list."""
    if isinstance(alignment, Sequences) or not isinstance(alignment, list | tuple):
        return [alignment]  # type: ignore[list-item]
    rows = any(
        isinstance(x, str) and re.fullmatch(r"[A-Z?*-]+", x) and not os.path.exists(x)
        for x in alignment
    )
    if rows or not alignment:
        raise InputError(
            "the alignment must be a path, or a dict of rows by name; or a list of those"
        )
    return list(alignment)


def short_names(sources: Sequence[Source]) -> list[str]:
    """What to call each alignment: its file's name less the endings, or its number."""
    paths = [
        Path(x) if isinstance(x, str | os.PathLike) else Path(f"gene{k}")
        for k, x in enumerate(sources, 1)
    ]
    for names in (
        [x.name.partition(".")[0] for x in paths],
        [x.name for x in paths],
        list(map(str, paths)),
    ):
        if len(set(names)) == len(names) and all(names):
            return names
    raise InputError(f"an alignment is given twice among {listed(names)}; name each once")


def load_rows(alignment: Source) -> tuple[Sequences, str, Sets]:
    """The rows of a file or of a dict, what to call them, and the sets that a NEXUS file has."""
    text = ""
    if isinstance(alignment, str | os.PathLike):
        text, source = read_text(alignment), os.fspath(alignment)
        rows = parse_sequences(text, source)
    else:
        rows, source = load_sequences(alignment, "the alignment")
    check_alignment(rows, source)
    if "" in rows.names:
        raise InputError(f"{source}: row {rows.names.index('') + 1} has no name; give it one")
    if nexus_start(text) is None:
        return rows, source, Sets()
    return rows, source, parse_partitions(text, source, len(rows.sequences[0]))


def load_matrix(
    loaded: Sequence[tuple[Sequences, str, Sets]], genes: Sequence[str], options: PhyloOptions
) -> Matrix:
    """Join some alignments by name, and find their partitions. What a gene lacks is unknown."""
    names = list(dict.fromkeys(name for rows, _, _ in loaded for name in rows.names))
    source = loaded[0][1] if len(loaded) == 1 else "the joined alignment"
    if len(names) < LEAST_TAXA:
        raise InputError(
            f"{source} has too few taxa ({listed(names) or 'none'}); a tree needs at least "
            f"{LEAST_TAXA}"
        )
    if len(names) > MOST_TAXA:
        raise InputError(f"{source} has {len(names):,} taxa; the limit is {MOST_TAXA:,}")
    starts = np.cumsum([0] + [len(rows.sequences[0]) if rows.names else 0 for rows, _, _ in loaded])
    letters, place = (
        np.full((len(names), starts[-1]), ord("?"), np.uint8),
        {x: k for k, x in enumerate(names)},
    )
    kinds, kept = np.zeros(starts[-1], "U7"), np.ones(starts[-1], np.bool_)
    partitions: list[Charset] = []
    for (rows, own, sets), gene, start, end in zip(loaded, genes, starts, starts[1:], strict=False):
        for name, row in zip(rows.names, rows.sequences, strict=True):
            if not row.isascii():
                at = next(k for k, letter in enumerate(row) if not letter.isascii())
                raise InputError(f"{own}: {name!r} has {row[at]!r} in column {at + 1}; correct it")
            letters[place[name], start:end] = np.frombuffer(row.encode(), np.uint8)
        for stretch in sets.types:
            kinds[start + stretch.columns] = stretch.alphabet
        if options.alphabet != "auto" or not (sets.types or sets.partitions or _is_file(options)):
            protein = alphabet_of(rows, own, options.alphabet) == "protein"
            kinds[start:end] = "protein" if protein else "dna"
        kept[start + sets.excluded] = False
        if len(sets.excluded):
            message = f"{own} excludes {len(sets.excluded):,} of its columns, which are left out"
            warnings.warn(message, stacklevel=5)
        found = _own_partitions(sets, end - start, own) if options.partitions is None else []
        prefix = f"{gene}_" * (len(loaded) > 1)
        partitions += [x._replace(name=prefix + x.name, columns=start + x.columns) for x in found]
        if not found and options.partitions is None:
            partitions.append(Charset(gene, np.arange(start, end)))
    if _is_file(options):
        partitions = _from_file(os.fspath(options.partitions or ""), kept)
    if len(
        rest := np.setdiff1d(
            np.flatnonzero(kept), np.concatenate([[], *(x.columns for x in partitions)])
        )
    ):
        if partitions:
            message = (
                f"the columns {ranges_text(rest)[:80]} are in no partition, and become one more"
            )
            warnings.warn(message, stacklevel=5)
        partitions.append(Charset("rest" if partitions else "all", rest))
    partitions = [
        piece
        for part in partitions
        for piece in _pieces(part, letters, kinds, kept, options.codon_positions)
    ]
    if len(partitions) > MOST_PARTITIONS:
        raise InputError(
            f"{len(partitions):,} partitions are too many; the limit is {MOST_PARTITIONS:,}"
        )
    return Matrix(names, letters, partitions, source)


def _is_file(options: PhyloOptions) -> bool:
    return options.partitions is not None and os.fspath(options.partitions) != WHOLE


def _own_partitions(sets: Sets, width: int, source: str) -> Sequence[Charset]:
    """Charsets that overlap, as genes and codon positions do, are only definitions."""
    if shared := overlap(sets.partitions, width):
        warnings.warn(
            f"{source}: the charsets {shared}, so they are not used as partitions; add a "
            "charpartition, or give a file of partitions",
            stacklevel=6,
        )
        return []
    return sets.partitions


def _from_file(path: str, kept: Array) -> list[Charset]:
    """A file's partitions. The columns that it excludes are cleared in `kept`."""
    sets = parse_partitions(read_text(path, 2**28), path, len(kept))
    if not sets.partitions:
        raise InputError(f"{path} holds no partition; write lines such as 'DNA, name = 1-300'")
    if shared := overlap(sets.partitions, len(kept)):
        raise InputError(f"{path}: the partitions {shared}; give each column to one")
    kept[sets.excluded] = False
    return list(sets.partitions)


def _pieces(
    part: Charset, letters: Array, kinds: Array, kept: Array, codons: bool
) -> list[Charset]:
    """A partition, divided by alphabet and perhaps by codon position."""
    pieces, own = [], kinds[part.columns]
    for kind in (found := np.unique(own).tolist()):
        columns, name = part.columns[own == kind], part.name + f"_{kind}" * (len(found) > 1)
        alphabet = part.alphabet or kind or guess_alphabet([letters[:, columns].tobytes().decode()])
        piece = part._replace(name=name, columns=columns, alphabet=alphabet.replace("rna", "dna"))
        if not codons or alphabet == "protein":
            pieces.append(piece)
            continue
        first = _first_position(letters[:, columns], name)
        pieces += [
            piece._replace(name=f"{name}_pos{(k - first) % 3 + 1}", columns=columns[k::3])
            for k in range(3)
        ]
    return [piece._replace(columns=piece.columns[kept[piece.columns]]) for piece in pieces]


def _first_position(letters: Array, name: str) -> int:
    """The column that starts the first whole codon, by the frame in which stops are rare.

    It only names the positions: every third column goes together in any frame.
    """
    rows = letters[:: 1 + len(letters) // 100] & 0xDF  # in upper case
    t, a, g = (np.isin(rows, list(bases)) for bases in (b"TU", b"A", b"G"))
    stops = (t[:, :-5] & a[:, 1:-4] & (a | g)[:, 2:-3]).sum(axis=0)  # TGA is not one in every code
    counts = [int(stops[frame::3].sum()) for frame in range(3)]
    if min(counts) > 2 * len(rows):
        message = f"{name} has stop codons in all three frames; check that it is coding, and "
        warnings.warn(message + "that its gaps are whole codons", stacklevel=8)
    return int(np.argmin(counts)) if 3 * min(counts) + len(rows) <= counts[0] else 0
