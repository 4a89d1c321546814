"""Checkpoints: a zip of .npy arrays and one JSON tree. Reading one runs no code."""

from __future__ import annotations

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.history import History, Table
from pilus.engine.population import Population
from pilus.engine.protocols import Transfer
from pilus.engine.state import State
from pilus.engine.stops import Progress
from pilus.engine.storage.describe import Settings
from pilus.engine.tasks import TaskState
from pilus.engine.trials import Trials
from pilus.errors import CheckpointError, InputError
from pilus.formats.atomic import replacing
from pilus.numerics.arrays import Array
from pilus.version import __version__

FORMAT = 2
FILE_NAME = "checkpoint.npz"
# What the file calls the engine's records and fields. A tag stays when the code's name changes.
_RECORDS: dict[str, Any] = {
    "Archive": Archive, "Course": Progress, "Dish": Dish, "History": History,
    "Population": Population, "State": State, "Table": Table, "Tasks": TaskState,
    "Trials": Trials,
}  # fmt: skip
_FIELDS = {
    "course": "progress", "search_course": "search_progress",
    "mark": "best_key", "improved_mark": "improved_key",
}  # fmt: skip
_TAGS = {known: tag for tag, known in (_RECORDS | _FIELDS).items()}
_GROUPS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


class Stored(NamedTuple):
    """A checkpoint's run, the revisions of its methods, and the steps of its last search."""

    state: State
    revisions: dict[str, int]
    steps: list[str] | None


def save(path: Path, state: State, settings: Settings, steps: list[str]) -> None:
    """Replace the checkpoint; a failed write leaves the last one as it was."""
    arrays: list[Array] = []
    head = {"format": FORMAT, "version": __version__, "settings": settings.chosen}
    head |= {"revisions": settings.revisions, "steps": steps}
    text = json.dumps({**head, "state": freeze(state, arrays)})
    with replacing(path, durable=True) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("state.json", text)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: Path, settings: Settings) -> Stored:
    """Read a checkpoint that was made with these settings."""
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} fails its checksum")
            stored = json.loads(archive.read("state.json"))
            if stored["format"] not in range(1, FORMAT + 1):
                raise CheckpointError(
                    f"{path} has checkpoint format {stored['format']}, from Pilus "
                    f"{stored['version']}; upgrade Pilus to read it"
                )
            arrays = [
                np.load(archive.open(f"{number}.npy"), allow_pickle=False)
                for number in range(len(archive.namelist()) - 1)
            ]
        state = thaw(stored["state"], arrays)
        if not isinstance(state, State):
            raise ValueError("it holds no run")
        revisions = dict(stored.get("revisions", {}))
        difference = settings.difference(stored["settings"], revisions)
    except CheckpointError:
        raise
    except Exception as error:  # damage surfaces as almost any error of zipfile, json or NumPy
        raise CheckpointError(
            f"{path} is damaged or is no Pilus checkpoint ({error}); move it away to start afresh"
        ) from error
    if difference:
        raise CheckpointError(
            f"{path} is from a run with other settings or inputs: {difference}; restore them, "
            "or use another checkpoint"
        )
    return Stored(state, revisions, stored.get("steps"))


def freeze(value: Any, arrays: list[Array]) -> Any:
    """State as a JSON tree, with its arrays appended to `arrays`."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return ["objects", [freeze(item, arrays) for item in value]]
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if isinstance(value, np.generic):
        return ["scalar", value.dtype.str, value.item()]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    name = type(value).__name__
    if isinstance(value, Table):
        value.rows()
    if isinstance(value, Trials):
        value.whole()
    if tag := _TAGS.get(type(value)):
        saved = (f.name for f in dataclasses.fields(value) if f.metadata.get("saved", True))
        return [tag, {_TAGS.get(own, own): freeze(getattr(value, own), arrays) for own in saved}]
    if _GROUPS.get(name) is type(value) or isinstance(value, Transfer):
        items = value.items() if isinstance(value, dict) else value
        return [name, [freeze(item, arrays) for item in items]]
    raise InputError(
        f"a {name} cannot go into a checkpoint; keep genomes and memory to numbers, text, arrays, "
        "lists, tuples, sets and dicts"
    )


def thaw(tree: Any, arrays: list[Array]) -> Any:
    """The inverse of `freeze`."""
    if not isinstance(tree, list):
        return tree
    name, content = tree[:2]
    if name == "array":
        return arrays[content]
    if name == "bytes":
        return bytes.fromhex(content)
    if name == "scalar":
        return np.dtype(content).type(tree[2])
    if name in _RECORDS:
        fields = {_FIELDS.get(tag, tag): thaw(item, arrays) for tag, item in content.items()}
        return _RECORDS[name](**fields)
    items = [thaw(item, arrays) for item in content]
    if name == "objects":
        return np.fromiter(items, object, len(items))
    return Transfer(*items) if name == "Transfer" else _GROUPS[name](items)
