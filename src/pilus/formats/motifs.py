"""Motif matrices in the MEME minimal and JASPAR formats."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.formats.text import read_text
from pilus.numerics.arrays import Floats

MAX_CHARACTERS = 2**27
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
    """The motifs of a MEME text file or a JASPAR file; there may be none."""
    return parse_matrices(read_text(path, MAX_CHARACTERS), path)


def parse_matrices(text: str, source: object) -> list[Matrix]:
    numbered = enumerate(text.split("\n"), 1)
    lines = [(f"{source}, line {at}", line.strip()) for at, line in numbered if line.strip()]
    if re.search(r"^[ \t]*(MEME version|MOTIF\s)", text, re.MULTILINE | re.IGNORECASE):
        return _parse_meme(lines)
    if not lines or any(line.startswith(">") for _, line in lines):
        return _parse_jaspar(lines)
    raise InputError(f"{source} has no 'MOTIF' or '>' line; give a MEME text or JASPAR file")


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
    for (place, head), *body in _records(lines, r"(?-i:MOTIF)\s+|motif\s+(?=\S+(\s+\S+)?$)"):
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


def _parse_jaspar(lines: list[tuple[str, str]]) -> list[Matrix]:
    matrices = []
    for (place, head), *body in _records(lines, ">"):
        rows = {}
        for usual, (where, line) in zip("ACGT", body, strict=False):
            letter = line[0].upper() if line[0].isalpha() else ""
            numbers = _numbers(where, re.sub(r"[][|:]", " ", line[len(letter) :]))
            rows[letter.replace("U", "T") or usual] = numbers
        if len(body) != 4 or rows.keys() != set("ACGT") or len({*map(len, rows.values())}) != 1:
            raise InputError(f"{place}: a JASPAR motif needs rows A, C, G and T of one length")
        counts = np.array([rows[letter] for letter in "ACGT"]).T
        sites = counts.sum(axis=1).max(initial=0)
        matrices.append(_matrix(place, head, counts, sites if sites > 1.5 else 0))
    return matrices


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
