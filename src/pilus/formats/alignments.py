"""Sequence and alignment files: FASTA, PHYLIP, NEXUS, Clustal and Stockholm.

Letters come back as written, and `-`, `.` and `~` are gaps, but for dots that plainly stand for
the first row's letters. Biopython's readers are not used: they cut PHYLIP names at ten characters,
merge or rename rows that share a name, and refuse `.`.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import filterfalse
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from pilus.errors import InputError, check_option
from pilus.formats.fasta import Sequences, parse_fasta
from pilus.formats.nexus import parse_nexus
from pilus.formats.phylip import parse_phylip
from pilus.formats.text import MAX_CHARACTERS, read_text
from pilus.numerics.alphabets import GAPS, UNKNOWN, guess_alphabet

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Sequences
"""A file, or rows by name."""

SUFFIXES = {"fasta": ".fa", "clustal": ".aln", "phylip": ".phy", "stockholm": ".sto"}
"""The formats that can be written."""

_LINE = 60
_LEAST_MATCH_DOTS = 10
_STRAY_REPEATS = 3
_TELLING_LENGTH = 50
_LONE_HEADER = re.compile(r"\s*>.*\n\s*[^>\s]")
_SIGNATURE = re.compile(
    r"^[ \t]*(?:(?P<fasta>>)|(?P<nexus>#NEXUS)|(?P<stockholm>#[ \t]*STOCKHOLM)"
    r"|(?P<clustal>CLUSTAL|(?:MUSCLE|PROBCONS|MSAPROBS|Kalign).{0,80}alignment)"
    r"|(?P<phylip>[0-9]{1,9}[ \t]+[0-9]{1,12}(?:[ \t]+[A-Z]){0,4}[ \t]*$))",
    re.IGNORECASE | re.MULTILINE,
)


def read_sequences(path: str | os.PathLike[str]) -> Sequences:
    """The rows of a file in any of the five formats, aligned or not, with distinct names."""
    return parse_sequences(read_text(path), str(path))


def load_sequences(
    source: object, label: str, limit: int = MAX_CHARACTERS
) -> tuple[Sequences, str]:
    """The rows of a file or of a dict by name, and what messages call them: its name, or `label`.

    A dict's values are text, or Biopython's sequences or records.
    """
    if isinstance(source, str | os.PathLike):
        return parse_sequences(read_text(source, limit), os.fspath(source)), os.fspath(source)
    if isinstance(source, Mapping):
        sequences = [str(getattr(row, "seq", row)) for row in source.values()]
        source = Sequences([str(name) for name in source], sequences, [""] * len(source))
    if not isinstance(source, Sequences):
        raise InputError(f"{label} must be a path, or a dict of rows by name; not {source!r:.80}")
    check_names(source.names, label)
    return source, label


def read_alignment(path: str | os.PathLike[str]) -> Sequences:
    """The rows of an alignment: distinct names, one length, and a residue in every row."""
    rows = read_sequences(path)
    check_alignment(rows, str(path))
    return rows


def parse_sequences(text: str, source: str) -> Sequences:
    """The rows in a text, whose format is told by its first header. `source` is for messages."""
    found = _SIGNATURE.search(text)
    if found is None and not text.strip():
        raise InputError(f"{source} is empty; give a file of sequences")
    if found is None:
        raise InputError(
            f"{source} is not FASTA, PHYLIP, NEXUS, Clustal or Stockholm: no line starts with "
            "'>', two counts, '#NEXUS', 'CLUSTAL' or '# STOCKHOLM'"
        )
    if found.lastgroup == "fasta" or _is_paml_fasta(text, found):
        rows = _told_apart(parse_fasta(text, source))
    else:
        # Blank lines stand in for a title, so that messages keep the file's line numbers.
        body = "\n" * text.count("\n", 0, found.start()) + text[found.start() :]
        names, sequences = _PARSERS[str(found.lastgroup)](body, source)
        rows = Sequences(names, sequences, [""] * len(names))
    if not rows.names:
        raise InputError(f"{source} holds no sequences")
    check_names(rows.names, source)
    # MACSE marks a frameshift by "!", in place of a gap.
    sequences = [row.replace("!", "-") for row in rows.sequences]
    return rows._replace(sequences=_without_match_dots(sequences))


def _is_paml_fasta(text: str, header: re.Match[str]) -> bool:
    """Whether FASTA records follow PHYLIP's two counts."""
    return header.lastgroup == "phylip" and bool(_LONE_HEADER.match(text, header.end()))


def _told_apart(rows: Sequences) -> Sequences:
    """Where first words repeat, as in "Homo sapiens" and "Homo erectus", headers are the names."""
    if len(set(rows.names)) == len(rows.names):
        return rows
    pairs = zip(rows.names, rows.descriptions, strict=True)
    names = [f"{name} {description}".rstrip() for name, description in pairs]
    return Sequences(names, rows.sequences, [""] * len(names))


def _without_match_dots(rows: list[str]) -> list[str]:
    """Spell out dots that mean "as in the first row", as MEGA, BioEdit and PAML write them.

    Then that row has no dot, and the dotted rows seldom repeat a residue of it, whereas rows with
    dots for gaps repeat many. Where the gaps are dashes, more repeats are allowed.
    """
    first, *others = rows
    dotted = [row for row in others if "." in row]
    if "." in first or not dotted or any(len(row) != len(first) for row in others):
        return rows
    model, *rest = (
        np.frombuffer(x.encode("ascii", "replace").upper(), np.uint8) for x in (first, *dotted)
    )
    known = np.ones(256, np.bool_)
    known[list((GAPS + UNKNOWN + "N").encode())] = False
    repeats = sum(int((known[row] & (row == model)).sum()) for row in rest)
    changes = sum(int((known[row] & (row != model)).sum()) for row in rest)
    dots, dashes = sum(row.count(".") for row in dotted), any("-" in row for row in rows)
    few = repeats <= 0.1 * changes + _STRAY_REPEATS and repeats <= 0.1 * dots
    if dots < _LEAST_MATCH_DOTS or not (few or (dashes and repeats < 0.5 * min(changes, dots))):
        return rows
    return ["".join(b if a == "." else a for a, b in zip(row, first, strict=True)) for row in rows]


def alphabet_of(rows: Sequences, source: str, alphabet: str) -> str:
    """The alphabet that is named, or for "auto" the one that the letters show in every row."""
    check_option("alphabet", alphabet, ("auto", "dna", "rna", "protein"))
    if alphabet != "auto":
        return alphabet
    guess, blanks = guess_alphabet(rows.sequences), (GAPS + UNKNOWN + "N").encode()
    odd = []
    for name, row in zip(rows.names, rows.sequences, strict=True):
        known = row.encode("ascii", "replace").upper().translate(None, blanks)
        if len(known) < _TELLING_LENGTH:
            continue
        others = len(known.translate(None, b"ACGTU"))
        if guess == "protein":
            stray = others <= 0.05 * len(known)
        else:
            stray = others > 0.1 * len(known) and guess_alphabet([known.decode()]) == "protein"
        odd += [name] * stray
    if odd:
        kinds = ("nucleotides", "protein")[:: 1 if guess == "protein" else -1]
        raise InputError(
            f"{source}: rows of {kinds[0]} among {kinds[1]}: {listed(odd)}; remove them, or set "
            "the alphabet if this is wrong"
        )
    return guess


def check_names(names: Sequence[str], source: str) -> None:
    """Require that no two rows share a name."""
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"{source}: duplicate names: {listed(repeated)}; give each row its own")


def check_residues(rows: Sequences, source: str) -> None:
    """Require a residue in every row."""
    pairs = zip(rows.names, rows.sequences, strict=True)
    if empty := [name for name, row in pairs if not row.strip(GAPS)]:
        raise InputError(f"{source}: rows that are empty or all gaps: {listed(empty)}; remove them")


def check_alignment(rows: Sequences, source: str) -> None:
    """Require rows of one length, each with a residue."""
    check_residues(rows, source)
    lengths = [len(row) for row in rows.sequences]
    usual = Counter(lengths).most_common(1)[0][0] if lengths else 0
    ragged = [f"{name} ({n})" for name, n in zip(rows.names, lengths, strict=True) if n != usual]
    if ragged:
        raise InputError(
            f"{source}: ragged rows, whose length is not the usual {usual}: {listed(ragged)}; "
            "mend them, or align the sequences with `pilus align`"
        )


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(name[:80] for name in names[:5]) + more


def alignment_text(rows: Sequences, kind: str = "fasta", confidence: Sequence[float] = ()) -> str:
    """An alignment in one of the `SUFFIXES` formats; PHYLIP is relaxed.

    Stockholm also holds each column's `confidence`, in tenths, as `#=GC PP_cons`.
    """
    check_writable(rows.names, kind)
    width = len(rows.sequences[0])
    starts = range(0, width, _LINE)
    pad = max(10, *map(len, rows.names), len("#=GC PP_cons") * (kind == "stockholm")) + 2
    pairs = list(zip(rows.names, rows.sequences, strict=True))
    lines = []
    if kind == "fasta":
        cut = itemgetter(*(slice(at, at + _LINE) for at in starts), slice(0), slice(0))
        for (name, row), description in zip(pairs, rows.descriptions, strict=True):
            lines += [f">{name} {description}".rstrip(), *cut(row)[:-2]]
    elif kind == "clustal":
        lines = ["CLUSTAL format alignment by Pilus", ""]
        columns = zip(*(row.upper() for row in rows.sequences), strict=True)
        marks = "".join("*" if len(set(c)) == 1 and c[0] not in GAPS else " " for c in columns)
        for at in starts:
            lines += ["", *(name.ljust(pad) + row[at : at + _LINE] for name, row in pairs)]
            lines.append(" " * pad + marks[at : at + _LINE])
    elif kind == "phylip":
        lines = [f"{len(pairs)} {width}", *(name.ljust(pad) + row for name, row in pairs)]
    else:
        lines = ["# STOCKHOLM 1.0"]
        notes = zip(rows.names, rows.descriptions, strict=True)
        lines += [f"#=GS {name} DE {note}" for name, note in notes if note]
        lines += [name.ljust(pad) + row for name, row in pairs]
        if len(confidence):
            tenths = "".join("0123456789*"[int(10 * value + 0.5)] for value in confidence)
            lines.append("#=GC PP_cons".ljust(pad) + tenths)
        lines.append("//")
    return "\n".join(lines) + "\n"


def check_writable(names: Sequence[str], kind: str) -> None:
    """Require names that a format can hold as they are."""
    pattern, rule = {
        "fasta": (r"[^\r\n]*", "has no line break"),
        "stockholm": (r"(?!#|//)\S+", "is one word that does not start with # or //"),
    }.get(kind, (r"\S+", "is one word"))
    if unfit := list(map(repr, filterfalse(re.compile(pattern).fullmatch, names))):
        raise InputError(f"a name in {kind} {rule}; rename {listed(unfit)}, or use another format")


def _parse_clustal(text: str, source: str) -> tuple[list[str], list[str]]:
    lines = text.split("\n")
    header = next(number for number, line in enumerate(lines) if line)
    lines = ["" if not line.strip(" \t*:.") else line for line in lines]
    lines[header] = ""
    return _join_blocks(lines, source, counted=True)


def _parse_stockholm(text: str, source: str) -> tuple[list[str], list[str]]:
    lines = [line.strip() for line in text.split("\n")]
    if "//" not in lines:
        raise InputError(f"{source} ends before the closing '//'; it may have been cut short")
    end = lines.index("//")
    if any(line and not line.startswith("#") for line in lines[end + 1 :]):
        raise InputError(f"{source} holds more than one alignment; keep one")
    rows = ["" if line.startswith("#") else line for line in lines[:end]]
    return _join_blocks(rows, source, counted=False)


def _join_blocks(lines: list[str], source: str, counted: bool) -> tuple[list[str], list[str]]:
    """Join lines of a name and letters, which may be `counted` by a last number."""
    parts: dict[str, list[str]] = {}
    block: list[str] = []
    for number, line in enumerate([*lines, ""], 1):
        words = line.split()
        if counted and len(words) > 2 and words[-1].isdigit():
            words.pop()
        if len(words) == 1:
            raise InputError(f"{source}, line {number}: expected a name, a space and its letters")
        if words:
            parts.setdefault(words[0], []).append("".join(words[1:]))
            block.append(words[0])
        elif block:
            check_names(block, source)
            block = []
    blocks = Counter(map(len, parts.values()))
    usual = max(blocks, key=lambda count: (blocks[count], -count), default=0)
    check_names([name for name in parts for _ in range(1 + (len(parts[name]) > usual))], source)
    if short := [name for name in parts if len(parts[name]) < usual]:
        raise InputError(f"{source}: rows missing from a block: {listed(short)}; is it cut short?")
    return list(parts), ["".join(pieces) for pieces in parts.values()]


_PARSERS: dict[str, Callable[[str, str], tuple[list[str], list[str]]]] = {
    "clustal": _parse_clustal,
    "stockholm": _parse_stockholm,
    "phylip": parse_phylip,
    "nexus": parse_nexus,
}
