"""The best program of each generation of a run, and programs.json."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Search
from pilus.errors import InputError
from pilus.formats.atomic import write_text
from pilus.gp.formula.formula import Formula
from pilus.gp.formula.model import MODEL_FORMAT, read_record, restored, stored

KEPT = 64


class Snapshot(NamedTuple):
    """A generation's best member, its fitness, and the mean length of its dish's genomes."""

    generation: int
    program: Formula
    fitness: float
    mean_size: float


def watch(dish: Dish) -> None:
    """The step that notes the last generation's best; in a long run, every 2nd, 4th and so on."""
    trail, stride = dish.memory.setdefault("trail", []), dish.memory.setdefault("stride", 1)
    if (dish.generation - 1) % stride == 0:
        trail.append(_noted(dish, dish.generation - 1))
        if len(trail) > KEPT:
            dish.memory["trail"], dish.memory["stride"] = trail[::2], 2 * stride


def _noted(dish: Dish, generation: int) -> dict[str, Any]:
    members, sizes = dish.members, dish.members.genes[1]
    if "laws" in dish.memory and dish.best.members:  # the best may be a law, which is no member
        members = dish.best.members
    (nodes, lengths), scores = members.genes, members.scores[:, 0]
    row = int(np.where(members.changed, np.inf, scores).argmin())
    note = {"generation": generation, "nodes": nodes[row, : lengths[row]].copy()}
    return note | {"fitness": float(scores[row]), "mean_size": float(sizes.mean())}


def snapshots(search: Search, dishes: Sequence[Dish], last: int) -> list[Snapshot]:
    """What `watch` noted, and the run as it stands; the best dish's for each generation."""
    notes = [note for dish in dishes for note in dish.memory.get("trail", ())]
    notes += [_noted(dish, last) for dish in dishes if dish.evaluations]
    best = {n["generation"]: n for n in sorted(notes, key=lambda note: -note["fitness"])}
    return [
        Snapshot(
            generation, search.space.decode((n["nodes"][None], np.array([len(n["nodes"])])), 0),
            n["fitness"], n["mean_size"],
        )
        for generation, n in sorted(best.items())
    ]  # fmt: skip


def write_trail(path: Path, trail: list[Snapshot], names: Sequence[str]) -> None:
    rows = [
        shot._asdict() | {"program": stored(shot.program), "fitness": min(shot.fitness, 1e308)}
        for shot in trail
    ]
    record = {"format": MODEL_FORMAT, "inputs": names, "generations": rows}
    write_text(path, json.dumps(record, separators=(",", ":")) + "\n")


def read_trail(path: Path) -> list[Snapshot]:
    record = read_record(path)
    try:
        names = tuple(map(str, record["inputs"]))
        return [
            Snapshot(
                int(row["generation"]), restored(row["program"], names), float(row["fitness"]),
                float(row["mean_size"]),
            )
            for row in record["generations"]
        ]  # fmt: skip
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
