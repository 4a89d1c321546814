"""Settings and results as plain JSON data."""

from __future__ import annotations

import dataclasses
import hashlib
import math
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")


class Tag(NamedTuple):
    """What stored settings call a class, and the revision of its seeded behaviour."""

    name: str
    revision: int


TAGS: dict[type, Tag] = {}


def stored_as(name: str, revision: int = 1) -> Callable[[type[T]], type[T]]:
    """Give a class the tag that it is stored under, which must never change.

    Raise the revision whenever the same seed and settings would give another answer.
    """

    def register(kind: type[T]) -> type[T]:
        TAGS[kind] = Tag(name, revision)
        return kind

    return register


class Settings(NamedTuple):
    """All that decides a run's answer, but its seed and its stops.

    Attributes
    ----------
    values
        Every setting as it is used, with the inputs' hashes.
    chosen
        Those that the user chose, and the inputs. A checkpoint holds these.
    revisions
        Of each method that takes part, by its tag.
    """

    values: dict[str, Any]
    chosen: dict[str, Any]
    revisions: dict[str, int]

    @classmethod
    def of(
        cls, values: Mapping[str, Any], defaults: Collection[str] = (), method: Tag | None = None
    ) -> Settings:
        """Describe some values, of which those named in `defaults` were not the user's choice."""
        revisions = dict([method] if method else [])
        chosen = {name: value for name, value in values.items() if name not in defaults}
        return cls(describe(values, revisions), describe(chosen, defaults=False), revisions)

    def revised(self, stored: Mapping[str, int]) -> list[str]:
        """The methods whose revision is not that of a stored run. Format 1 held only firsts."""
        return [tag for tag, revision in self.revisions.items() if stored.get(tag, 1) != revision]

    def difference(self, stored: Any, revisions: Mapping[str, int]) -> str | None:
        """Say where a stored run's settings are not these, if they are not.

        Across revisions a default may have changed, so only what both runs name is compared.
        """
        if self.revised(revisions):
            return _difference(stored, self.chosen, {}, "", strict=False)
        return _difference(stored, self.values, self.chosen, "", strict=True)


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


def describe(value: Any, revisions: dict[str, int] | None = None, defaults: bool = True) -> Any:
    """Settings as short JSON data that is equal when they are. A long array becomes its hash.

    It notes the tags that it meets in `revisions`. Without `defaults`, a dataclass's fields are
    left out where they have their default value.
    """

    def inner(item: Any) -> Any:
        return describe(item, revisions, defaults)

    if isinstance(value, np.ndarray) and value.dtype != object and value.size > 16:
        digest = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()[:16]
        return f"{value.dtype}{list(value.shape)} sha256:{digest}"
    if isinstance(value, np.ndarray | np.generic):
        return inner(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(name): inner(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return getattr(value, "__name__", type(value).__name__)
    tag = TAGS.get(type(value))
    if tag and revisions is not None:
        revisions[tag.name] = tag.revision
    fields = {
        field.name: inner(getattr(value, field.name))
        for field in dataclasses.fields(value)
        if field.repr and (defaults or not is_default(value, field))
    }
    return {"type": tag.name if tag else type(value).__name__, **fields}


def is_default(owner: Any, field: dataclasses.Field[Any]) -> bool:
    """Whether a dataclass's field has its default value."""
    default, value = field.default, getattr(owner, field.name)
    if default is None or default is dataclasses.MISSING:
        return value is default
    return bool(describe(value) == describe(default))


def _difference(stored: Any, given: Any, chosen: Any, place: str, strict: bool) -> str | None:
    if isinstance(stored, dict) and isinstance(given, dict):
        chosen = chosen if isinstance(chosen, dict) else {}
        names = [name for name in stored if name in given or (strict and "type" not in stored)]
        for name in dict.fromkeys([*names, *chosen]):
            inner = f"{place}.{name}" if place else name
            if name not in stored:
                return f"{inner} was not set and is now {given[name]!r:.200}"
            if found := _difference(stored[name], given.get(name), chosen.get(name), inner, strict):
                return found
        return None
    if isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given):
        triples = zip(stored, given, chosen or [None] * len(given), strict=True)
        if not any(_difference(*triple, place, strict) for triple in triples):
            return None
    return None if stored == given else f"{place} was {stored!r:.200} and is now {given!r:.200}"
