"""A dict of spaces, laid end to end in one row of floats."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.protocols import Space
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError
from pilus.numerics.arrays import Array, Ints
from pilus.spaces.choice import Choice
from pilus.spaces.permutation import Permutation
from pilus.spaces.vectors import Integer, Real, Vector


@stored_as("Mixed")
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Mixed(Real):
    """Named parts; the user sees a dict. A permutation is stored as keys that sort into it."""

    parts: dict[str, Vector | Permutation]

    def __init__(self, parts: Mapping[str, Vector | Permutation]) -> None:
        if not parts:
            raise InputError("a dict of spaces needs at least one entry")
        for name, part in parts.items():
            if not isinstance(part, Vector | Permutation) or isinstance(part, Mixed):
                raise InputError(
                    f"the entry {name!r} of the space must be a pilus.Real, Integer, Choice, Bits "
                    f"or Permutation, not {part!r:.100}"
                )
        vectors = [
            p if isinstance(p, Vector) else Integer(0, p.size - 1, p.size) for p in parts.values()
        ]
        names = "low", "high", "discrete", "nominal"
        self._bound(*(np.concatenate([getattr(v, name) for v in vectors]) for name in names))
        vars(self).update(parts=dict(parts), scalar=False, log=False, _ends=(self.low, self.high))

    def __repr__(self) -> str:
        return repr(self.parts)

    @property
    def direct(self) -> bool:
        return False

    def matrix(self, genes: Genes, rows: Ints) -> list[dict[str, Any]]:
        """Many genomes as the user sees them, in a list."""
        block, columns, first = genes[0].take(rows, 0), [], 0
        for part in self.parts.values():
            columns.append(_shown(part, block[:, first : first + part.size]))
            first += part.size
        return [dict(zip(self.parts, values, strict=True)) for values in zip(*columns, strict=True)]

    def encode(self, genomes: Sequence[Any]) -> Genes:
        genomes = [genomes] if isinstance(genomes, Mapping) else genomes
        for genome in genomes:
            if not isinstance(genome, Mapping) or genome.keys() != self.parts.keys():
                raise InputError(
                    f"each genome must be a dict with the keys {list(self.parts)}, "
                    f"not {genome!r:.200}"
                )
        columns = []
        for name, part in self.parts.items():
            try:
                (values,) = part.encode([genome[name] for genome in genomes])
                if len(values) != len(genomes):
                    raise InputError(f"it must be {part.size} numbers")
            except InputError as error:
                raise InputError(f"the entry {name!r}: {error}") from None
            keys = isinstance(part, Permutation)
            columns.append(values.argsort(axis=1) if keys else values)
        return (np.hstack(columns, dtype=np.float64),)


def _shown(part: Vector | Permutation, block: Array) -> Any:
    if isinstance(part, Permutation):
        return block.argsort(axis=1, kind="stable")
    stored = np.rint(block).astype(part.stored) if part.whole else block
    values = part.matrix((stored,), np.arange(len(block)))
    return values[:, 0].tolist() if part.scalar and not isinstance(part, Choice) else values


def as_space(space: Any) -> Space:
    """Check that the user gave a space, or a dict of them."""
    if isinstance(space, Mapping):
        return Mixed(space)
    if isinstance(space, type) or not all(hasattr(space, name) for name in ("sample", "decode")):
        raise InputError(
            f"space must be a space such as pilus.Real(-5, 5, size=10), not {space!r:.100}"
        )
    checked: Space = space
    return checked
