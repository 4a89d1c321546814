"""`pilus tsp`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search


def tsp(
    file: Path,
    /,
    *,
    start: str | None = None,
    end: str | None = None,
    open_path: Annotated[bool, Parameter(alias="--open")] = False,
    metric: str | None = None,
    columns: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    names: str | None = None,
    initial: Path | None = None,
    algorithm: str = "eax",
    population: int | None = None,
    offspring: int | None = None,
    dishes: int = 1,
    transfer: bool = False,
    limits: Limits = LIMITS,
    common: Common = COMMON,
) -> int:
    """Find a shortest tour.

    Parameters
    ----------
    file
        A TSPLIB file; or a table of points (x and y, or latitude and longitude) or of distances.
    start
        The name or TSPLIB number of the city at which an open path starts.
    end
        The city at which it ends. The same as --start gives a closed tour from there.
    open_path
        An open path with both ends free.
    metric
        euclidean, great-circle, matrix, EUC_2D, CEIL_2D, ATT or GEO. By default the file decides.
    columns
        The table's columns of coordinates, where their names do not tell.
    names
        The table's column of names.
    initial
        A TSPLIB tour to start from.
    algorithm
        eax, or plain for a GA with order crossover and swaps.
    population
        The members of each dish. By default eax has some 350 in all, or what --max-time allows.
    offspring
        The children of each pair; for plain, of a generation.
    dishes
        Separate populations, which --workers run side by side.
    transfer
        Move paths between the dishes.
    """
    from pilus.tsp import solve

    return search(
        common,
        limits,
        [file, initial] if initial else [file],
        lambda options: solve(
            file, metric=metric, columns=columns, names=names, start=start, end=end,
            open_path=open_path, initial=initial, algorithm=algorithm, population=population,
            offspring=offspring, dishes=dishes, transfer=transfer, **options,
        ),
    )  # fmt: skip
