"""Settings as a user would type them, for reports and messages."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

MOST_ITEMS = 100
MOST_CHARACTERS = 4000


def spelled(value: Any) -> str:
    """A value as Python, with no argument that has its default.

    Data too large to read is named in angle brackets, and a user's function by its name.
    """
    if isinstance(value, np.ndarray | np.generic) and value.size <= MOST_ITEMS:
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if value is None or isinstance(value, int | range):
        return repr(value)
    if isinstance(value, str | Mapping | list | tuple):
        most = MOST_CHARACTERS if isinstance(value, str) else MOST_ITEMS
        if len(value) <= most and len(text := _literal(value)) <= MOST_CHARACTERS:
            return text
        return f"<{type(value).__name__} of {len(value):,}>"
    kind = type(value)
    if isinstance(value, partial):
        return _call(spelled(value.func), {k: spelled(x) for k, x in value.keywords.items()})
    if kind.__module__.startswith("pilus.") and dataclasses.is_dataclass(value):
        own_repr = not getattr(kind, "__dataclass_params__").repr  # noqa: B009
        return repr(value) if own_repr else _call(kind.__name__, chosen(value, ["args"]))
    if isinstance(shape := getattr(value, "shape", None), tuple):
        return f"<{kind.__name__} of {' by '.join(f'{side:,}' for side in shape)}>"
    return str(getattr(value, "__name__", f"<{kind.__name__}>"))


def chosen(options: Any, without: Collection[str] = ()) -> dict[str, str]:
    """Those fields of a dataclass that do not have their default, spelled."""
    found = {}
    for field in dataclasses.fields(options):
        value = getattr(options, field.name, field.default)
        shown = field.repr and field.name not in without and value is not field.default
        if shown and (text := spelled(value)) != spelled(field.default):
            found[field.name] = text
    return found


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return repr(str(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{spelled(k)}: {spelled(x)}" for k, x in value.items()) + "}"
    items = ", ".join(map(spelled, value))
    return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"


def _call(name: str, keywords: Mapping[str, str]) -> str:
    return f"{name}({', '.join(f'{key}={text}' for key, text in keywords.items())})"
