"""Motif matrices. MEME and JASPAR are read and written; HOMER, TRANSFAC and .pfm are read."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.formats.text import read_text
from pilus.numerics.arrays import Floats

MAX_CHARACTERS = 2**27
_ROW = r"(?i)[ACGTU]?[\][|:\s]*[.\d][-+\][.\de\s]*"
_NUMBER = r"(?<![^\s[])[.\d]+(?![^\s\]])"
HOMER_SITES = 1000
"""HOMER states no sites, and rounds its probabilities to thousandths."""

USUAL_SITES = 20
"""What the MEME format assumes of a matrix that states no `nsites`."""


class Matrix(NamedTuple):
    """A motif as a file holds it: (width, 4) probabilities of A, C, G and T, from `sites` sites."""

    name: str
    label: str
    probabilities: Floats
    sites: int


def power_text(log10: float) -> str:
    """A number from its logarithm, which may be too small for a float."""
    exponent = math.floor(log10)
    mantissa, _, carry = f"{10 ** (log10 - exponent):.1e}".partition("e")
    return f"{mantissa}e{exponent + int(carry):+03d}"


def meme_text(
    matrices: Sequence[Matrix],
    log10_e: Sequence[float],
    background: Floats,
    letters: str,
    both: bool,
) -> str:
    """A MEME minimal file."""
    shares = " ".join(f"{x} {share:.5f}" for x, share in zip(letters, background, strict=True))
    lines = ["MEME version 4", "", f"ALPHABET= {letters}", "", "strands: +" + " -" * both, ""]
    lines += ["Background letter frequencies", shares, ""]
    for matrix, log10 in zip(matrices, log10_e, strict=True):
        lines += [
            f"MOTIF {matrix.name} {matrix.label}",
            f"letter-probability matrix: alength= 4 w= {len(matrix.probabilities)} "
            f"nsites= {matrix.sites} E= {power_text(log10)}",
            *("".join(f" {p:.6f}" for p in row) for row in matrix.probabilities),
            "",
        ]
    return "\n".join(lines) + "\n"


def jaspar_text(matrices: Sequence[Matrix]) -> str:
    """A JASPAR file of whole counts, whose columns each sum to the number of sites."""
    lines = []
    for matrix in matrices:
        totals = np.rint(matrix.probabilities.cumsum(axis=1) * matrix.sites).astype(int)
        lines.append(f">{matrix.name} {matrix.label}\n")
        for letter, row in zip("ACGT", np.diff(totals, axis=1, prepend=0).T, strict=True):
            lines.append(f"{letter} [ {' '.join(f'{count:6d}' for count in row)} ]\n")
    return "".join(lines)


def read_matrices(path: str | os.PathLike[str]) -> list[Matrix]:
    """The motifs of a text file in any of the formats; there may be none."""
    return parse_matrices(read_text(path, MAX_CHARACTERS), path)


def parse_matrices(text: str, source: object) -> list[Matrix]:
    numbered = enumerate(text.split("\n"), 1)
    lines = [(f"{source}, line {at}", line.strip()) for at, line in numbered if line.strip()]
    if re.search(r"^[ \t]*(MEME version|MOTIF\s)", text, re.MULTILINE | re.IGNORECASE):
        return _parse_meme(lines)
    if re.search(r"^[ \t]*P[0O]\s+[ACGTU]\s", text, re.MULTILINE | re.IGNORECASE):
        return _parse_transfac(lines)
    if not lines or any(line.startswith(">") for _, line in lines):
        return [_parse_table(*record) for record in _records(lines, ">")]
    table = [(place, line) for place, line in lines if re.fullmatch(_ROW, line)]
    if len(table) >= 4:
        # A title may stand above the numbers, but a damaged row must not pass for one.
        table = list(dropwhile(lambda line: len(re.findall(_NUMBER, line[1])) < 3, lines)) or table
        name = "_".join(Path(str(source)).name.split()).partition(".pfm")[0]
        return [_parse_table((str(source), name), *table)]
    raise InputError(
        f"{source} holds no matrix; give a MEME text, JASPAR, HOMER, TRANSFAC or .pfm file"
    )


def _records(lines: list[tuple[str, str]], head: str) -> list[list[tuple[str, str]]]:
    """The runs of lines that each begin with a match of `head`, which is cut off."""
    records: list[list[tuple[str, str]]] = []
    for place, line in lines:
        if found := re.match(head, line, re.IGNORECASE):
            records.append([(place, line[found.end() :])])
        elif records:
            records[-1].append((place, line))
    return records


def _parse_meme(lines: list[tuple[str, str]]) -> list[Matrix]:
    for place, line in lines:
        alphabet = re.match(r"ALPHABET\s*=\s*(\w+)", line, re.IGNORECASE)
        if alphabet and alphabet[1].upper() not in ("ACGT", "ACGU"):
            raise InputError(f"{place}: the alphabet is not ACGT or ACGU; give DNA or RNA motifs")
    matrices = []
    # The full output of MEME also has lines "Motif NAME ... description", which begin no motif.
    begins = r"(?-i:MOTIF)\s+|motif\s+(?!\S+\s+description$)(?=\S+(\s+\S+)?$)"
    for (place, head), *body in _records(lines, begins):
        head = re.sub(r"\s(MEME\s+)?width\s*=.*", "", head)
        tables = _records(body, "letter-probability")
        if not tables:
            raise InputError(f"{place}: the motif has no 'letter-probability matrix' line")
        (place, fields), *rest = tables[0]
        stated = dict(re.findall(r"\b(w|nsites)\s*=\s*(\S+)", fields.lower()))
        rows = []
        for where, line in rest:
            if not re.match(r"[-+]?[.\d]", line):
                break
            rows.append(_numbers(where, line))
            if len(rows[-1]) != 4:
                raise InputError(f"{where}: a row needs 4 numbers, and has {len(rows[-1])}")
        if _numbers(place, stated.get("w", str(len(rows)))) != [len(rows)]:
            raise InputError(f"{place}: w= {stated['w']}, but {len(rows)} rows follow")
        sites = sum(_numbers(place, stated.get("nsites", "0")))
        matrices.append(_matrix(place, head, np.array(rows), sites))
    return matrices


def _parse_table(header: tuple[str, str], *body: tuple[str, str]) -> Matrix:
    """A row for each base, as in JASPAR; or for each position, as in HOMER."""
    place, head = header
    body = tuple((where, line) for where, line in body if not line.startswith("#"))
    letters = [line[0].upper().replace("U", "T") * line[0].isalpha() for _, line in body]
    rows = [
        _numbers(where, re.sub(r"[][|:]", " ", line[len(letter) :]))
        for letter, (where, line) in zip(letters, body, strict=True)
    ]
    widths, sites = {*map(len, rows)}, 0.0
    by_position = widths == {4} and not any(letters)
    homer = re.match(r"\s*([A-Z]+)(?:\t([^\t]+)\t| +(\S+) +)[-\d.]+(\s|$)", head)
    if by_position and len(rows) == 4 and not homer:  # the positions' sums agree better
        by_position = np.ptp(np.sum(rows, axis=1)) < np.ptp(np.sum(rows, axis=0))
    if by_position:
        counts = np.array(rows)
        if homer:  # a consensus, a name and a threshold
            head, sites = f"{'_'.join((homer[2] or homer[3]).split())} {homer[1]}", HOMER_SITES
    else:
        order = [letter or usual for letter, usual in zip(letters, "ACGT", strict=False)]
        if len(rows) != 4 or set(order) != set("ACGT") or len(widths) != 1:
            raise InputError(
                f"{place}: a motif needs rows A, C, G and T of one length, or rows of 4 numbers"
            )
        counts = np.array([rows[order.index(letter)] for letter in "ACGT"]).T
    return _matrix(place, head, counts, _sites_in(counts) or sites)


def _parse_transfac(lines: list[tuple[str, str]]) -> list[Matrix]:
    matrices = []
    for _, *body in _records([("", "//"), *lines], "//"):
        fields = {line[:2].upper(): line[2:].split() for _, line in reversed(body)}
        for (place, head), *rest in _records(body, r"P[0O]\s"):
            order = head.upper().replace("U", "T").split()[:4]
            rows = [_numbers(at, " ".join(x.split()[1:5])) for at, x in rest if x[0].isdigit()]
            if sorted(order) != list("ACGT") or {*map(len, rows)} != {4}:
                raise InputError(f"{place}: a TRANSFAC matrix needs columns A, C, G and T")
            counts = np.array(rows)[:, [order.index(letter) for letter in "ACGT"]]
            names = [x[0] for key in ("AC", "ID", "NA", "DE") if (x := fields.get(key))]
            head = " ".join(dict.fromkeys(names))
            matrices.append(_matrix(place, head, counts, _sites_in(counts)))
    return matrices


def _sites_in(counts: Floats) -> float:
    """The sites that a matrix counts; 0 if it holds probabilities."""
    sites = float(counts.sum(axis=1).max(initial=0))
    return sites if sites > 1.5 else 0.0


def _numbers(place: str, text: str) -> list[float]:
    try:
        numbers = [float(word) for word in text.split()]
        if all(0 <= number < 1e15 for number in numbers):
            return numbers
    except ValueError:
        pass
    raise InputError(f"{place}: {text.strip()[:40]!r} must be numbers of 0 or more, as in a matrix")


def _matrix(place: str, head: str, rows: Floats, sites: float) -> Matrix:
    if not rows.size or not rows.sum(axis=1).all():
        raise InputError(f"{place}: the matrix is empty, or has a position that sums to 0")
    name, label = [*head.split(), "", ""][:2]
    probabilities = rows / rows.sum(axis=1, keepdims=True)
    return Matrix(name or "motif", label, probabilities, round(sites) or USUAL_SITES)
