"""What `pilus.gp.fit` returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pilus.api.result import Record, Result
from pilus.formats.csv_out import write_table
from pilus.gp.data.losses import winners
from pilus.gp.formula.model import Model
from pilus.gp.trail import Snapshot, snapshots, write_trail
from pilus.numerics.arrays import Array, Floats
from pilus.options import documented

if TYPE_CHECKING:
    from pilus.report.page import Section

_SHOWN = {"r2": "R2", "rmse": "RMS error", "balanced_accuracy": "balanced accuracy"}


class Candidate(NamedTuple):
    """A model on the front of error against size, with its scores on the training rows.

    Attributes
    ----------
    model, scores
        The `Model`; and its R2 and RMS error, or its accuracies.
    """

    model: Model
    scores: dict[str, float]


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class GPResult(Result):
    """`best` is the chosen `Model`, and `fitness` what the search minimised.

    Attributes
    ----------
    candidates
        The front: models by rising size, the chosen one among them.
    scores
        Under "training", and "held_out" if any rows were: R2 and RMS error, or the accuracies.
    points
        Some rows' targets and outputs, for the report.
    """

    tool: ClassVar[str] = "gp"
    files = ("model.json", "front.csv", "programs.json")

    best: Model
    candidates: list[Candidate]
    scores: dict[str, dict[str, float]]
    points: tuple[Floats, Floats]

    @property
    def model(self) -> Model:
        return self.best

    @cached_property
    def programs(self) -> list[Snapshot]:
        """The best program by generation, thinned evenly in a long run."""
        return snapshots(self.search, self.state)

    def predict(self, data: Any) -> Array:
        return self.best.predict(data)

    def details(self) -> Record:
        front = [{"size": m.size, **scores, "formula": str(m)} for m, scores in self.candidates]
        model = {"formula": self.best.formula, "size": self.best.size, "fitness": self.fitness}
        return model | {"classes": self.best.classes, "scores": self.scores, "front": front}

    def headline(self) -> list[str]:
        lines = [str(self.best), f"size: {self.best.size:,} nodes"]
        for name, scores in self.scores.items():
            figures = (f"{_SHOWN.get(k, k)} {v:.6g}" for k, v in scores.items() if k != "rows")
            lines.append(
                f"{name.replace('_', ' ')}: {', '.join(figures)} ({scores['rows']:,} rows)"
            )
        return lines

    def write_files(self, folder: Path) -> None:
        self.best.save(folder / "model.json")
        front = self.details()["front"]
        write_table(folder / "front.csv", list(front[0]), [list(row.values()) for row in front])
        write_trail(folder / "programs.json", self.programs)

    def figure_data(self) -> Record:
        actual, outputs = self.points
        predicted = winners(outputs) if self.best.classes else outputs[0]
        return {"actual": actual, "predicted": predicted}

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        from pilus.gp.figures import fit_sections

        return fit_sections(record, data)
