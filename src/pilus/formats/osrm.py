"""The answer of OSRM's table service: travel times or distances between some places."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pilus.errors import InputError, check_option
from pilus.numerics.arrays import Floats

ANNOTATIONS = "durations", "distances"


class Table(NamedTuple):
    """A square table.

    Attributes
    ----------
    values
        From each row's place to each column's; infinite where there is no route.
    degrees, streets
        Each place's latitude and longitude, and its street, if the answer has them.
    """

    values: Floats
    degrees: Floats | None
    streets: list[str]


def parse(text: str, source: str) -> Any:
    """The JSON of a file. `source` names it in messages."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}") from None


def table_of(answer: Mapping[str, Any], annotation: str | None, source: str) -> Table:
    """One of an answer's matrices; by default the durations, or the only one."""
    if annotation is not None:
        check_option("annotation", annotation, ANNOTATIONS)
    if answer.get("code", "Ok") != "Ok":
        raise InputError(f"{source} is OSRM's error {answer['code']}: {answer.get('message', '')}")
    wanted = [annotation] if annotation else ANNOTATIONS
    if not (key := next((key for key in wanted if answer.get(key) is not None), None)):
        raise InputError(
            f"{source} has no {' or '.join(wanted)}; give an answer of OSRM's table service"
        )
    try:
        values = np.array(answer[key], np.float64)
        sources, ends = (answer.get(side) or [] for side in ("sources", "destinations"))
        places, others = (
            np.array([point["location"] for point in side], np.float64) for side in (sources, ends)
        )
        streets = [str(point.get("name") or "") for point in sources]
    except (TypeError, ValueError, KeyError, OverflowError):
        raise InputError(
            f"{source}: the {key} must be rows of numbers, and each waypoint must have a location"
        ) from None
    square = values.ndim == 2 and len(values) == values.shape[1]
    if not square or (len(places) and len(others) and not np.array_equal(places, others)):
        raise InputError(
            f"{source}: the {key} must go from every place to every place; ask OSRM for the table "
            "without sources and destinations"
        )
    if len(places) and (
        places.shape != (len(values), 2) or not (np.abs(places) <= (180, 90)).all()
    ):
        raise InputError(
            f"{source}: each of the {len(values)} sources needs a longitude and a latitude"
        )
    values[np.isnan(values)] = np.inf
    return Table(values, places[:, ::-1].copy() if len(places) else None, streets)
