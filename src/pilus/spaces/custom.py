"""A user's own kind of genome, from plain functions of one genome."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.protocols import Pieces
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count
from pilus.numerics.arrays import Flags, Ints, Stream
from pilus.numerics.streams import generator


@stored_as("CustomSpace")
@dataclass(frozen=True, eq=False)
class CustomSpace:
    """Genomes that are any Python values; for checkpoints, plain data and arrays.

    Attributes
    ----------
    random
        ``random(rng)`` returns a genome.
    piece
        ``piece(genome, length, rng)`` returns a piece of about that length.
    graft
        ``graft(genome, piece, rng)`` returns the genome with the piece in it, or None to decline.
    size
        The usual length of a genome, from which default piece lengths follow.
    """

    random: Callable[[np.random.Generator], Any]
    piece: Callable[[Any, int, np.random.Generator], Any]
    graft: Callable[[Any, Any, np.random.Generator], Any]
    size: int = 10

    def __post_init__(self) -> None:
        check_count("size", self.size)
        if not all(map(callable, (self.random, self.piece, self.graft))):
            raise InputError("random, piece and graft must be functions")

    def sample(self, stream: Stream, count: int) -> Genes:
        rng = generator(stream)
        return self.encode([self.random(rng) for _ in range(count)])

    def encode(self, genomes: Sequence[Any]) -> Genes:
        return (np.fromiter(copy.deepcopy(list(genomes)), object, len(genomes)),)

    def decode(self, genes: Genes, row: int) -> Any:
        return copy.deepcopy(genes[0][row])

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Pieces:
        rng = generator(stream)
        wanted = zip(rows.tolist(), lengths.tolist(), strict=True)
        return self.encode([self.piece(self.decode(genes, row), n, rng) for row, n in wanted])

    def splice(
        self, stream: Stream, pieces: Pieces, which: Ints, genes: Genes, rows: Ints
    ) -> Flags:
        rng = generator(stream)
        changed = np.zeros(len(rows), np.bool_)
        for i, row in enumerate(rows.tolist()):
            genome = self.graft(self.decode(genes, row), self.decode(pieces, which[i]), rng)
            if genome is not None:
                genes[0][row], changed[i] = genome, True
        return changed
