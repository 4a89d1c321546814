"""Amino-acid replacement matrices: the published ones, and a user's in PAML's format.

A matrix lists the exchangeabilities below the diagonal, row by row, and then the 20 frequencies, in
the order of `pilus.numerics.alphabets.AMINO_ACIDS`. docs/phylo-models.md credits each paper.
"""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files

from pilus.errors import InputError
from pilus.formats.text import read_text

EXCHANGES = 190
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")


@cache
def published() -> dict[str, tuple[float, ...]]:
    """Each matrix by its name."""
    text = files("pilus.phylo.models").joinpath("matrices.txt").read_text("ascii")
    entries = (entry.split() for entry in text.split("\n\n"))
    return {name: tuple(map(float, numbers)) for name, *numbers in entries}


def read_paml(path: str) -> tuple[float, ...]:
    """The matrix in a file. As in PAML, any text may follow its 210 numbers."""
    values: list[float] = []
    for line in read_text(path, 2**20).split("\n"):
        words = line.replace(",", " ").replace(";", " ").split()
        if all(map(_NUMBER.fullmatch, words)):
            values += map(float, words)
        elif values:
            break
    exchanges, frequencies = values[:EXCHANGES], values[EXCHANGES : EXCHANGES + 20]
    if len(frequencies) < 20 or abs(sum(frequencies) - 1) > 0.02 or not min(frequencies) > 0:
        raise InputError(
            f"{path} is no matrix in PAML's format: it needs 190 exchangeabilities from below the "
            "diagonal, and then 20 frequencies that sum to 1"
        )
    if not any(exchanges):
        raise InputError(
            f"{path} has only exchangeabilities of 0; give a matrix that allows change"
        )
    return (*exchanges, *frequencies)
