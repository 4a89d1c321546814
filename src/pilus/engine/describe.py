"""Settings and results as plain JSON data."""

from __future__ import annotations

import dataclasses
import hashlib
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """A value as JSON can hold it. Arrays become lists, and NaN and infinity None."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biu" or (value.dtype.kind == "f" and np.isfinite(value).all()):
            return value.tolist()
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return describe(value)


def describe(value: Any) -> Any:
    """Settings as short JSON data that is equal when they are. A long array becomes its hash."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        if value.size <= 16:
            return describe(value.tolist())
        digest = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()[:16]
        return f"{value.dtype}{list(value.shape)} sha256:{digest}"
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(name): describe(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        shown = (field.name for field in dataclasses.fields(value) if field.repr)
        fields = {name: describe(getattr(value, name)) for name in shown}
        return {"type": type(value).__name__, **fields}
    return getattr(value, "__name__", type(value).__name__)


def first_difference(stored: Any, given: Any, place: str = "") -> str | None:
    """Say where two descriptions differ, if they do."""
    if isinstance(stored, dict) and isinstance(given, dict):
        for name in stored | given:
            inner = f"{place}.{name}" if place else name
            if found := first_difference(stored.get(name), given.get(name), inner):
                return found
        return None
    return None if stored == given else f"{place} was {stored!r:.200} and is now {given!r:.200}"
