"""A dict of spaces, laid end to end in one row of floats."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.protocols import Space
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError
from pilus.numerics.arrays import Array, Floats, Ints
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
            if not isinstance(part, Vector | Permutation):
                raise InputError(
                    f"the entry {name!r} of the space must be a pilus.Real, Integer, Choice, Bits, "
                    f"Subset or Permutation, not {part!r:.100}"
                )
        vectors = [
            p if isinstance(p, Vector) else Integer(0, p.size - 1, p.size) for p in parts.values()
        ]
        names = "low", "high", "discrete", "nominal"
        self.set_bounds(*(np.concatenate([getattr(v, name) for v in vectors]) for name in names))
        vars(self).update(parts=dict(parts), scalar=False, log=False, _ends=(self.low, self.high))

    def __repr__(self) -> str:
        return repr(self.parts)

    @property
    def direct(self) -> bool:
        return False

    @property
    def combinations(self) -> float:
        return math.prod(part.combinations for part in self.parts.values())

    @property
    def has_order(self) -> bool:
        """Whether some genes are the keys of a permutation or a subset."""
        return any(
            isinstance(part, Permutation) or (isinstance(part, Mixed) and part.has_order)
            for part in self.parts.values()
        )

    @property
    def continuous(self) -> bool:
        return all(isinstance(part, Vector) and part.continuous for part in self.parts.values())

    @property
    def active_size(self) -> int:
        """The most genes that count in one genome."""
        return sum(p.active_size if isinstance(p, Mixed) else p.size for p in self.parts.values())

    def branching(self) -> list[int]:
        """The loci of the outermost nested choices."""
        pairs = self.blocks(np.arange(self.size))
        return [
            int(at[k]) for part, at in pairs if isinstance(part, Mixed) for k in part.branching()
        ]

    def blocks(self, genes: Array) -> Iterator[tuple[Vector | Permutation, Array]]:
        """Each part, with a view of its genes."""
        first = 0
        for part in self.parts.values():
            yield part, genes[..., first : first + part.size]
            first += part.size

    def canonical(self, genes: Array) -> Array:
        columns = [
            part.canonical(block.argsort(axis=1, kind="stable")).argsort(axis=1)
            if isinstance(part, Permutation)
            else part.canonical(block)
            for part, block in self.blocks(genes)
        ]
        return np.hstack(columns, dtype=np.float64)

    def gene_lengths(self, genes: Floats) -> Floats:
        return np.concatenate([
            part.gene_lengths(block) if isinstance(part, Vector) else np.ones(part.size)
            for part, block in self.blocks(genes)
        ])  # fmt: skip

    def gene_values(self, genes: Floats) -> Floats:
        blocks = self.blocks(genes)
        return np.concatenate([p.gene_values(x) if isinstance(p, Vector) else x for p, x in blocks])

    def matrix(self, genes: Genes, rows: Ints) -> list[Any]:
        """Many genomes as the user sees them, in a list."""
        columns = [_shown(*pair) for pair in self.blocks(genes[0].take(rows, 0))]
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


@stored_as("Nested")
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Nested(Mixed):
    """A choice among dicts of spaces. The genes are the choice, and then those of every branch."""

    names: tuple[Any, ...]

    def __init__(self, branches: Mapping[Any, Mapping[str, Any]]) -> None:
        parts: dict[str, Vector | Permutation] = {"": Choice(list(branches))}
        for number, (name, branch) in enumerate(branches.items()):
            if not isinstance(branch, Mapping):
                raise InputError(
                    f"the option {name!r} must be a dict of spaces, like the others; {{}} for none"
                )
            if branch:
                parts[str(number)] = Mixed(branch)
        super().__init__(parts)
        vars(self).update(names=tuple(branches))

    def __repr__(self) -> str:
        branches: dict[Any, Any] = {
            name: self.parts.get(str(k), {}) for k, name in enumerate(self.names)
        }
        return f"Choice({branches})"

    @property
    def active_size(self) -> int:
        branches = (part for part in self.parts.values() if isinstance(part, Mixed))
        return 1 + max((branch.active_size for branch in branches), default=0)

    def branching(self) -> list[int]:
        return [0]

    @property
    def combinations(self) -> float:
        branches = (self.parts.get(str(k)) for k in range(len(self.names)))
        return sum(1.0 if branch is None else branch.combinations for branch in branches)

    def canonical(self, genes: Array) -> Array:
        genes = super().canonical(genes)
        for key, (part, block) in zip(self.parts, self.blocks(genes), strict=True):
            if key and isinstance(part, Vector):
                block[genes[:, 0] != int(key)] = _resting(part)
        return genes

    def matrix(self, genes: Genes, rows: Ints) -> list[Any]:
        picks = genes[0][rows, 0].astype(np.int64).tolist()
        pairs = zip(picks, super().matrix(genes, rows), strict=True)
        return [(self.names[pick], values.get(str(pick), {})) for pick, values in pairs]

    def encode(self, genomes: Sequence[Any]) -> Genes:
        genes = np.tile(_resting(self), (len(genomes), 1))
        for row, genome in zip(genes, genomes, strict=True):
            paired = isinstance(genome, tuple | list) and len(genome) == 2
            if not paired or genome[0] not in self.names:
                raise InputError(
                    f"it must be a pair of one of {list(self.names)} and a dict, "
                    f"not {genome!r:.200}"
                )
            row[0] = pick = self.names.index(genome[0])
            blocks = dict(zip(self.parts, self.blocks(row), strict=True))
            if str(pick) in blocks:
                part, block = blocks[str(pick)]
                block[:] = part.encode([genome[1]])[0][0]
            elif genome[1]:
                raise InputError(f"the option {genome[0]!r} takes no values")
        return (genes,)


def _resting(space: Vector) -> Floats:
    """The genes of a branch that is not chosen."""
    middle = np.nan_to_num(space.low, neginf=0) / 2 + np.nan_to_num(space.high, posinf=0) / 2
    return np.where(space.discrete, np.floor(middle), middle).clip(space.low, space.high)


def _shown(part: Vector | Permutation, block: Array) -> Any:
    if isinstance(part, Permutation):
        return part.matrix((block.argsort(axis=1, kind="stable"),), np.arange(len(block)))
    stored = np.rint(block).astype(part.stored) if part.whole else block
    values = part.matrix((stored,), np.arange(len(block)))
    return values[:, 0].tolist() if part.scalar and not isinstance(part, Choice) else values


def as_space(space: Any) -> Space:
    """Check that the user gave a space, a dict of them, or a list of (low, high) pairs."""
    if isinstance(space, Mapping):
        return Mixed(space)
    if hasattr(space, "lb") and hasattr(space, "ub"):  # SciPy's Bounds
        return Real(space.lb, space.ub)
    listed = isinstance(space, list | tuple | np.ndarray) and len(space)
    if listed and all(np.shape(pair) == (2,) for pair in space):
        lows = [-np.inf if low is None else low for low, _ in space]
        return Real(lows, [np.inf if high is None else high for _, high in space])
    if isinstance(space, type) or not all(hasattr(space, name) for name in ("sample", "decode")):
        raise InputError(
            f"space must be a space such as pilus.Real(-5, 5, size=10), not {space!r:.100}"
        )
    checked: Space = space
    return checked
