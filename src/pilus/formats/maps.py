"""A route for a map or a navigator: GeoJSON (RFC 7946) and GPX 1.1."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pilus.numerics.arrays import Floats

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def geojson_text(degrees: Floats, closed: bool, properties: Mapping[str, Sequence[Any]]) -> str:
    """The line through some latitudes and longitudes, and then a point for each."""
    points = _wrapped(degrees)[:, ::-1]
    lines = _lines(np.vstack([points, points[:1]]) if closed else points)
    route: dict[str, Any] = {"type": "MultiLineString", "coordinates": lines}
    if len(lines) == 1:
        route = {"type": "LineString", "coordinates": lines[0]}
    features = [{"type": "Feature", "geometry": route, "properties": {"name": "route"}}]
    features = features * (len(points) > 1) + [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": point},
            "properties": dict(zip(properties, row, strict=True)),
        }
        for point, *row in zip(points.tolist(), *properties.values(), strict=True)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    return json.dumps(collection, ensure_ascii=False, check_circular=False) + "\n"


def gpx_text(degrees: Floats, closed: bool, names: Sequence[str]) -> str:
    """A route of named points. A closed one ends with its first again."""
    points = [
        f'<rtept lat="{north:.7f}" lon="{east:.7f}"><name>{html.escape(name)}</name></rtept>\n'
        for (north, east), name in zip(_wrapped(degrees.round(7)).tolist(), names, strict=True)
    ]
    route = _NOT_XML.sub(" ", "".join(points + points[:closed]))
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<gpx version="1.1" creator="Pilus" xmlns="http://www.topografix.com/GPX/1/1">\n'
        f"<rte><name>route</name>\n{route}</rte>\n</gpx>\n"
    )


def _wrapped(degrees: Floats) -> Floats:
    """With longitudes from -180 up to, but not including, 180."""
    north, east = degrees.T
    return np.column_stack([north, east - 360 * (east >= 180) + 360 * (east < -180)])


def _lines(points: Floats) -> list[list[list[float]]]:
    """A line of longitudes and latitudes, cut wherever it crosses the date line."""
    crossings = np.flatnonzero(np.abs(np.diff(points[:, 0])) > 180)
    lines = [part.tolist() for part in np.split(points, crossings + 1)]
    for number, at in enumerate(crossings):
        (east, north), (next_east, next_north) = points[at : at + 2].tolist()
        edge = 180.0 if east > 0 else -180.0
        between = north + (next_north - north) * (edge - east) / (next_east + 2 * edge - east)
        lines[number].append([edge, between])
        lines[number + 1].insert(0, [-edge, between])
    return lines
