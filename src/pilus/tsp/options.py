"""The options of `solve`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from pilus.api.options import RunOptions
from pilus.errors import InputError, check_count, check_counts, check_option
from pilus.formats.options import TableOptions
from pilus.options import flag


def _in_pairs(names: list[str]) -> list[tuple[str, str]]:
    if len(names) % 2:
        raise InputError(
            f"--fixed-edges takes two cities for each edge, and {names[-1]!r} is alone"
        )
    return list(zip(names[::2], names[1::2], strict=True))


@dataclass(frozen=True)
class TourOptions(TableOptions, RunOptions):
    """The arguments of `solve`, and the flags of `pilus tsp`.

    Parameters
    ----------
    data
        A TSPLIB file; OSRM's table JSON; or a table of points (x and y, or latitude and longitude)
        or of distances, from each row's city to each column's. An empty or infinite distance is a
        forbidden edge. In Python also a DataFrame, rows of 2 or 3 coordinates, or a matrix. A
        square array of 2 or 3 rows is a matrix only if its diagonal is zero.
    metric
        "euclidean", "great-circle" (kilometres, from latitude and longitude in degrees),
        "matrix", or TSPLIB's rounded "EUC_2D", "CEIL_2D", "ATT" and "GEO". By default the data
        decides.
    columns
        The table's columns of coordinates, where their names do not tell.
    names
        The table's column of names, or in Python the names. By default, numbers from 1.
    annotation
        Which matrix of an OSRM table to use: "durations" (the default) or "distances".
    start
        The city at which an open path starts: its name or TSPLIB number, or in Python its index.
    end
        The city at which it ends. The same city as the start gives a closed tour from there.
    open_path
        Find an open path that may start and end anywhere.
    fixed_edges
        Pairs of cities, named as the start is, that the route must join. With one-way distances
        it goes from the first of a pair to the second.
    initial
        A tour to start from: a TSPLIB tour file, or in Python indices from 0.
    algorithm
        "eax", or "plain" for a GA with order crossover and swaps.
    population
        The members of each dish. By default "eax" runs several populations of growing size.
    offspring
        The children of each pair; for "plain", of a generation.
    dishes
        The number of separate populations.
    transfer
        Whether the dishes pass paths of their best tours to each other.
    """

    data: Any = field(metadata=flag(Path, stored=False))
    _: KW_ONLY
    metric: str | None = None
    columns: Sequence[str] | None = field(default=None, metadata=flag(list[str], stored=False))
    names: str | Sequence[str] | None = field(default=None, metadata=flag(str, stored=False))
    annotation: str | None = field(default=None, metadata=flag(str, stored=False))
    start: int | str | None = field(default=None, metadata=flag(str))
    end: int | str | None = field(default=None, metadata=flag(str))
    open_path: bool = field(default=False, metadata=flag(alias="--open", stored=False))
    fixed_edges: Sequence[tuple[int | str, int | str]] | None = field(
        default=None, metadata=flag(list[str], parse=_in_pairs, stored=False)
    )
    initial: Any = field(default=None, metadata=flag(Path))
    algorithm: str = "eax"
    population: int | None = None
    offspring: int | None = None
    dishes: int = 1
    transfer: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timeout is not None:
            raise InputError("there is no call to give up on, so leave out timeout; use max_time")
        check_option("algorithm", self.algorithm, ("eax", "plain"))
        check_count("dishes", self.dishes)
        check_counts(self, population=2, offspring=1)
        if self.transfer and self.dishes < 2:
            raise InputError("transfer needs 2 dishes or more")
