"""Files of bare numbers: matrices, and the knapsack instances of Zitzler and of Pisinger."""

from __future__ import annotations

import math
import os
import re
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.formats.text import read_text
from pilus.numerics.arrays import Floats

LIMIT = 2**26


class Sack(NamedTuple):
    values: Floats
    weights: Floats
    capacity: float


def read_matrix(path: str | os.PathLike[str]) -> Floats:
    """Rows of equally many numbers."""
    rows = _rows(path, read_text(path, LIMIT))
    for line, numbers in rows:
        if len(numbers) != len(rows[0][1]):
            raise InputError(f"{path}, line {line}: expected {len(rows[0][1])} numbers")
    return np.array([numbers for _, numbers in rows])


def read_knapsacks(path: str | os.PathLike[str]) -> list[Sack]:
    """The sacks of a file in Zitzler's layout, or the one of a file in Pisinger's."""
    text = read_text(path, LIMIT)
    labelled = re.search(r"^[ \t]*capacity[ \t]*:", text, re.IGNORECASE | re.MULTILINE)
    sacks = _zitzler(path, text) if labelled else [_pisinger(path, text)]
    if any(sack.capacity < 0 or (sack.weights < 0).any() for sack in sacks):
        raise InputError(f"{path}: a weight or a capacity is negative")
    return sacks


def _number(path: str | os.PathLike[str], line: int, word: str) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{path}, line {line}: {word[:40]!r} is not a number like 12 or 1.5")
    return number


def _rows(path: str | os.PathLike[str], text: str) -> list[tuple[int, list[float]]]:
    """Each line's number and numbers, after any title."""
    rows: list[tuple[int, list[float]]] = []
    for line, content in enumerate(text.split("\n"), 1):
        content = content.partition("#")[0].strip(" \t,;")
        if not content or (not rows and re.search("[a-df-z]", content, re.IGNORECASE)):
            continue
        # A comma separates only where nothing else does: "1,5 2" has a decimal comma.
        words = re.split(r"[\s;]+" if re.search(r"\d[\s;]+\S", content) else r",\s*", content)
        rows.append((line, [_number(path, line, word) for word in words]))
    if not rows:
        raise InputError(f"{path} holds no numbers")
    return rows


def _pisinger(path: str | os.PathLike[str], text: str) -> Sack:
    (line, head), *rows = _rows(path, text)
    if len(head) != 2 or head[0] < 1 or not head[0].is_integer():
        raise InputError(f"{path}, line {line}: expected the number of items and the capacity")
    count = int(head[0])
    if len(rows) > count and len(rows[-1][1]) == count and set(rows[-1][1]) <= {0, 1}:
        rows.pop()  # the optimal choice
    for line, numbers in rows:
        if len(numbers) != 2:
            raise InputError(f"{path}, line {line}: expected an item's value and weight")
    if len(rows) != count:
        raise InputError(f"{path} announces {count} items and holds {len(rows)}")
    values, weights = np.array([numbers for _, numbers in rows]).T.copy()
    return Sack(values, weights, head[1])


def _zitzler(path: str | os.PathLike[str], text: str) -> list[Sack]:
    found: list[tuple[float, dict[str, list[float]]]] = []
    for line, content in enumerate(text.lower().split("\n"), 1):
        label, _, word = (part.strip() for part in content.partition(":"))
        if label == "capacity":
            found.append((_number(path, line, word), {"profit": [], "weight": []}))
        elif label in ("profit", "weight") and found:
            found[-1][1][label].append(_number(path, line, word))
    announced = re.search(r"(\d{1,9})\s+items", text, re.IGNORECASE)
    if not found:
        raise InputError(f"{path} has no line of the form 'capacity: 100'")
    for number, (_, items) in enumerate(found, 1):
        count = int(announced[1]) if announced else len(items["weight"])
        if not 0 < count == len(items["weight"]) == len(items["profit"]):
            raise InputError(
                f"{path}: knapsack {number} has {len(items['weight'])} weights and "
                f"{len(items['profit'])} profits for {count} items"
            )
    return [Sack(np.array(items["profit"]), np.array(items["weight"]), c) for c, items in found]
