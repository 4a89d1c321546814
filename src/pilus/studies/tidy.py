"""runs.csv: one row a run."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pilus.formats.csv_out import write_table

if TYPE_CHECKING:
    from pilus.studies.design import Study
    from pilus.studies.journal import Row
    from pilus.studies.trial import Trial

_NAMES = "problem", "treatment", "algorithm", "replicate", "seed"
_RESULTS = (
    "fitness", "violation", "evaluations", "generations", "failures", "stop_reason", "seconds",
)  # fmt: skip


def run_key(*names: object) -> str:
    """A run's key in the journal."""
    return json.dumps(names)


def tidy_rows(study: Study, trials: Mapping[str, Trial], finished: Mapping[str, Row]) -> list[Row]:
    """The finished runs by problem, treatment and replicate, with a column for each grid axis."""
    axes = {
        axis: f"setting.{axis}" if axis in _NAMES + _RESULTS else axis
        for treatment in study.treatments
        for axis in treatment.varied
    }
    rows = []
    for problem in study.problems:
        for each in study.treatments:
            own: Row = {"problem": problem, "treatment": each.name, "algorithm": each.algorithm}
            own |= {column: each.varied.get(axis) for axis, column in axes.items()}
            for replicate in range(1, study.replicates + 1):
                if row := finished.get(key := run_key(problem, each.name, replicate)):
                    told = {name: row.get(name) for name in _RESULTS}
                    rows.append(own | {"replicate": replicate, "seed": trials[key].seed} | told)
    return rows


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows as CSV, with a column for each key that any of them has."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    write_table(path, columns, ([row.get(key) for key in columns] for row in rows))
