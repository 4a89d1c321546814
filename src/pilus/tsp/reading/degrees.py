"""Latitudes and longitudes as people write them."""

from __future__ import annotations

import math
import re

import numpy as np

from pilus.errors import InputError
from pilus.formats.tables import Table
from pilus.numerics.arrays import Floats

_LATITUDE = "(gps)?(lat|latitude)(dd|deg)?"
_LONGITUDE = "(gps)?(lon|long|lng|longitude)(dd|deg)?"
HEADINGS = (
    (_LATITUDE, _LONGITUDE),
    (
        f"{_LATITUDE}|latitud(ine)?|(breiten|bredde|bredd)grad|breedtegraad|leveysaste|enlem"
        r"|lintang|(geogr\w*\.? \w*breite)|szerokość geo\w*|zeměpisná šířka|широта|纬度|緯度|위도",
        f"{_LONGITUDE}|longitud(ine)?|(l(ä|ae)ngen|l[eæ]ngde|längd)grad|lengtegraad|pituusaste"
        r"|boylam|bujur|(geogr\w*\.? \w*länge)|długość geo\w*|zeměpisná délka"
        "|долгота|довгота|[经經経]度|경도",
    ),
    (
        "breite|breedte|bredde|szerokość|šířka|szélesség|πλάτος",
        "l(ä|ae)nge|lengte|l[eæ]ngde|długość|délka|hosszúság|μήκος",
    ),
)
"""Patterns for the two columns, the surest first. The last also mean width and length."""
_SIDES = "NS", "EW"
_NUMBER = r"\d+(?:[.,]\d+)?"
_MINUTE = "'\N{PRIME}\N{RIGHT SINGLE QUOTATION MARK}\N{ACUTE ACCENT}"
_ANGLE = re.compile(
    rf"([NSEW+-]?) *({_NUMBER}) *[°º˚:]?(?: *(?<!\d)({_NUMBER}) *[{_MINUTE}:]?)?"
    rf'(?: *(?<!\d)({_NUMBER}) *(?:["″”]|[{_MINUTE}]{{2}})?)? *([NSEW]?)'
)
_POINT = re.compile(r"(?:SRID=4326;)?POINT *\((\S+) +(\S+) *\)")
_PARTINGS = r"[;/|]", r", +", ",", r"(?<=[NSEW]) *(?=\d)", r" +(?=[NSEW] *\d)", " +"
_LONGEST = 100


def angles(table: Table, place: int, axis: int) -> Floats:
    """A column of latitudes (axis 0) or longitudes, which may have minutes and a hemisphere."""
    if table.number_share(place) == 1:
        return table.numbers(place)
    cells = table.text(place)
    values = np.array([_angle(cell, axis) for cell in cells])
    for row in np.flatnonzero(np.isnan(values))[:1].tolist():
        like = ("latitude like 59.86 or 59°51.6'N", "longitude like -3.7 or 3°42'W")[axis]
        fault = f"{cells[row][:40]!r} is no {like}" if cells[row] else "the value is missing"
        raise InputError(f"{table.where(row, place)}: {fault}; correct it or remove the row")
    return values


def pairs(table: Table, place: int) -> Floats:
    """A column of both. Latitude is first, unless the heading or the cell says otherwise."""
    cells = table.text(place)
    backward = bool(re.search("lo?ng?.*lat", table.names[place], re.IGNORECASE))
    values = np.array([_pair(cell, backward) for cell in cells])
    for row in np.flatnonzero(np.isnan(values).any(axis=1))[:1].tolist():
        raise InputError(
            f"{table.where(row, place)}: {cells[row][:40]!r} is no latitude and longitude like "
            "59.86, 10.67; correct it or remove the row"
        )
    return values


def is_pair(cell: str) -> bool:
    """Whether a cell reads as a latitude and a longitude, and not just as two whole numbers."""
    return not math.isnan(sum(_pair(cell, False))) and bool(re.search(r"\d[.,]\d+\D|[°NS]", cell))


def refuse_failed_geocode(table: Table, degrees: Floats) -> None:
    """Refuse the place 0, 0, at sea, where a geocoder puts the addresses that it cannot find."""
    null = ~degrees.any(axis=1)
    others = degrees[~null]
    if null.any() and (others % 1).any() and np.abs(others).max(axis=1).min() > 1:
        rows = ", ".join(map(str, table.lines[null][:10])) + ", ..." * bool(null.sum() > 10)
        raise InputError(
            f"{table.source}, row {rows}: latitude and longitude are 0, 0, as for an address that "
            "was not found; correct or remove the row, or write 0.000001 if that is the place"
        )


def _angle(cell: str, axis: int) -> float:
    """A cell's degrees, or NaN."""
    text = cell.strip().upper().replace("\N{MINUS SIGN}", "-")
    if len(text) > _LONGEST or not (found := _ANGLE.fullmatch(text)):
        return math.nan
    sign = found[1] + found[5]
    parts = [float(part.replace(",", ".")) for part in found.group(2, 3, 4) if part]
    valid = len(sign) <= 1 and sign in "+-" + _SIDES[axis]
    if not valid or any(x % 1 for x in parts[:-1]) or any(x >= 60 for x in parts[1:]):
        return math.nan
    size = sum(part / 60**rank for rank, part in enumerate(parts))
    return float(-size if sign in ("-", "S", "W") else size)


def _pair(cell: str, backward: bool) -> tuple[float, float]:
    text = cell.upper()[: 2 * _LONGEST]
    if point := _POINT.fullmatch(text):
        return _angle(point[2], 0), _angle(point[1], 1)
    for parting in _PARTINGS:
        if len(parts := re.split(parting, text.strip("() "))) == 2:
            if "E" in parts[0] or "W" in parts[0] or (backward and not set(parts[0]) & set("NS")):
                parts.reverse()
            if not math.isnan(sum(pair := (_angle(parts[0], 0), _angle(parts[1], 1)))):
                return pair
    return math.nan, math.nan
