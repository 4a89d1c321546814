"""The user's cities, checked."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from pilus.errors import InputError
from pilus.formats import tsplib
from pilus.numerics.arrays import Floats, Ints
from pilus.tsp.data.metric import distances, geo_degrees, metric_of

GLOBE = "great-circle", "GEO"


@dataclass(frozen=True, eq=False)
class Cities:
    """A problem.

    Attributes
    ----------
    metric
        One of `KINDS`.
    values
        Each city's coordinates, or its latitude and longitude; or the matrix, which is infinite
        at a forbidden edge.
    points
        Where to draw each city; None for a bare matrix.
    one_way
        Whether some distance differs from that of the way back.
    fixed
        The edges that the route must take, each once.
    degrees
        Each city's latitude and longitude, if it is known to lie on the globe.
    extras
        The input's other columns, as text.
    rounding
        The file's TSPLIB metric, if that is so coarse that straight lines have taken its place.
    """

    metric: str
    values: Floats
    points: Floats | None
    names: list[str]
    one_way: bool = False
    fixed: tuple[tuple[int, int], ...] = ()
    degrees: Floats | None = None
    extras: Mapping[str, list[str]] = field(default_factory=dict)
    rounding: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def distances(self, ones: Ints, others: Ints) -> Floats:
        """The lengths of some edges."""
        if self.metric == "matrix":
            return np.asarray(self.values[ones, others])
        return distances(metric_of(self.metric, self.values), ones, others)

    def find(self, role: str, city: int | str) -> int:
        """A city's index, given that, its name, or its code in another column."""
        if isinstance(city, Integral) and not isinstance(city, bool):
            if not 0 <= int(city) < len(self):
                raise InputError(f"{role} must be from 0 to {len(self) - 1}, not {city}")
            return int(city)
        wanted = str(city).strip()
        found = [i for i, name in enumerate(self.names) if name == wanted] or [
            i for i, name in enumerate(self.names) if name.casefold() == wanted.casefold()
        ]
        if not found and any(map(str.isalpha, wanted)):  # such as an airport's code
            codes = (cells for cells in self.extras.values() if len(set(cells)) == len(cells))
            found = sorted({cells.index(wanted) for cells in codes if wanted in cells})
        if len(found) > 1:
            raise InputError(f"{role}: {len(found)} cities are named {city!r}; rename one")
        if not found:
            some = ", ".join(self.names[:5]) + ", ..." * (len(self) > 5)
            raise InputError(f"{role}: no city is named {city!r}; the names are {some}")
        return found[0]


def checked(values: Floats, metric: str, where: Callable[[int, int], str]) -> Cities:
    """Cities named by their numbers from 1. A matrix is changed in place."""
    count, width = values.shape
    limit = tsplib.MAX_MATRIX_CITIES if metric == "matrix" else tsplib.MAX_CITIES
    if count > limit:
        raise InputError(f"{count:,} cities are over the limit of {limit:,}")
    if width not in ((count,) if metric == "matrix" else (2,) if metric in GLOBE else (2, 3)):
        raise InputError(
            f"{count:,} rows of {width:,} numbers do not fit the metric {metric}; give a row of 2 "
            "coordinates for each city (or 3, off the globe), or a square matrix"
        )
    names = [str(number) for number in range(1, count + 1)]
    if metric == "matrix":
        if fault := tsplib.matrix_fault(values):
            raise InputError(f"{where(*fault[:2])}: {fault[2]}")
        np.fill_diagonal(values, 0.0)
        return Cities(metric, values, None, names, _one_way(values))
    bounds = np.array([90.0, 360.0] if metric in GLOBE else [tsplib.MAX_NUMBER] * width)
    for row, column in np.argwhere(~(np.abs(values) <= bounds))[:1].tolist():
        what = ("latitude", "longitude")[column] if metric in GLOBE else "coordinate"
        swapped = metric in GLOBE and (np.abs(values[:, ::-1]) <= bounds).all()
        raise InputError(
            f"{where(row, column)}: the {what} {values[row, column]:.15g} is not from "
            f"{-bounds[column]:g} to {bounds[column]:g}; correct it"
            + ", or are latitude and longitude swapped?"
            * bool(swapped)
        )
    degrees = geo_degrees(values) if metric == "GEO" else values if metric in GLOBE else None
    return Cities(metric, values, values, names, degrees=degrees)


def mirror_triangle(matrix: Floats) -> None:
    """Complete in place a matrix whose cells on one side of the diagonal are all empty, or all 0.

    An empty cell is NaN. Any that is left is a forbidden edge.
    """
    for side in (matrix, matrix.T) if len(matrix) > 1 else ():
        rows = [side[row, row + 1 :] for row in range(len(side))]
        if all(np.isnan(row).all() for row in rows) or (
            len(side) > 2 and not any(map(np.any, rows))
        ):
            for row, cells in enumerate(rows):
                cells[:] = side[row + 1 :, row]
            break
    matrix[np.isnan(matrix)] = np.inf


def _one_way(matrix: Floats) -> bool:
    """Whether a matrix is asymmetric by more than rounding."""
    pairs = zip(matrix, matrix.T, strict=True)
    return any((across > down * (1 + 1e-12)).any() for across, down in pairs)
