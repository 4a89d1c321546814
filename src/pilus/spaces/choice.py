"""Genes that each pick one of some options, which have no order."""

from __future__ import annotations

import contextlib
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count, check_memory
from pilus.formats.spelling import spelled
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.spaces.vectors import Integer


@stored_as("Choice")
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Choice(Integer):
    """One of the `options`, which may be any values; with `size`, that many of them.

    Several come as an array if the options are all ints or all floats, and as a list otherwise.

    Parameters
    ----------
    options
        The values to choose from. In a dict of dicts, each name brings its own dict of spaces, and
        the genome is the pair of a name and its values.
    size
        The number of genes; by default one.
    """

    options: tuple[Any, ...]
    _table: Array = field(repr=False)

    def __new__(cls, options: Any = (), size: int | None = None) -> Any:
        if isinstance(options, Mapping) and any(isinstance(x, Mapping) for x in options.values()):
            from pilus.spaces.mixed import Nested

            if size is not None:
                raise InputError("a Choice of spaces takes no size")
            return Nested(options)
        return super().__new__(cls)

    def __init__(self, options: Iterable[Any], size: int | None = None) -> None:
        # A set's order differs between processes, and so would a seed's answer.
        if isinstance(options, set | frozenset) or not isinstance(options, Iterable):
            raise InputError(f"the options of a Choice must be a list, not {reprlib.repr(options)}")
        listed = tuple(options.tolist() if isinstance(options, np.ndarray) else options)
        check_count("the number of options", len(listed))
        super().__init__(0, len(listed) - 1, size)
        check_memory(f"{self.size:,} choices among {len(listed):,}", 8 * self.size * len(listed))
        numeric = size is not None and set(map(type, listed)) in ({int}, {float})
        table = np.array(listed) if numeric else np.fromiter(listed, object, len(listed))
        vars(self).update(options=listed, nominal=self.discrete, _table=table)

    vars(__new__)["__wrapped__"] = __init__  # so that help() shows those parameters

    def __repr__(self) -> str:
        size = "" if self.scalar else f", size={self.size}"
        return f"Choice({spelled(list(self.options))}{size})"

    @property
    def direct(self) -> bool:
        return False

    def matrix(self, genes: Genes, rows: Ints) -> Any:
        picks = genes[0].take(rows, 0)
        values = self._table[picks[:, 0] if self.scalar else picks]
        return values.tolist() if values.dtype == object else values

    def gene_values(self, genes: Floats) -> Floats:
        return genes

    def encode(self, genomes: Sequence[Any]) -> Genes:
        try:
            rows = [[genome] if self.scalar else list(genome) for genome in genomes]
        except TypeError:
            raise InputError(f"each genome must be a list of {self.size} options") from None
        return super().encode([[self._index(value) for value in row] for row in rows])

    def _index(self, value: Any) -> int:
        # The type tells 1 from True and from 1.0, where they are different options.
        for strict in True, False:
            for index, option in enumerate(self.options):
                with contextlib.suppress(ValueError):  # arrays have no single truth
                    alike = not strict or type(option) is type(value)
                    if option is value or (alike and option == value):
                        return index
        raise InputError(f"{value!r:.100} is not an option of {self!r}")
