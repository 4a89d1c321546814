"""What `pilus.gp.fit` returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pilus.api.result import Record, Result
from pilus.formats.csv_out import write_table
from pilus.gp.constants import Constant
from pilus.gp.data.losses import winners
from pilus.gp.formula.model import Model
from pilus.gp.trail import Snapshot, snapshots, write_trail
from pilus.numerics.arrays import Array, Floats
from pilus.options import documented

if TYPE_CHECKING:
    from pilus.report.page import Section

_SHOWN = {"r2": "R2", "rmse": "RMS error", "balanced_accuracy": "balanced accuracy"}
_SHOWN |= {"undefined": "rows outside the domain"}
_LISTED, TYPESET_SIZE = 12, 120


class Candidate(NamedTuple):
    """A model on the front of error against size, with its scores on the training rows.

    Attributes
    ----------
    model, scores
        The `Model`; and its R2 and RMS error, or its accuracies.
    """

    model: Model
    scores: dict[str, float]


class Fit(NamedTuple):
    """What was found for one target.

    Attributes
    ----------
    model, candidates
        The chosen `Model`; and the front: models by rising size, the chosen one among them.
    scores
        Under "training", and "held_out" if any rows were: R2 and RMS error, or the accuracies.
    constants
        The fitted numbers of a regression, with their standard errors.
    noise
        "absolute" or "relative": the kind of error that was minimised.
    missing
        The rows that were left out for a missing value.
    points
        Some rows' targets and outputs, for the report.
    """

    model: Model
    candidates: list[Candidate]
    scores: dict[str, dict[str, float]]
    constants: list[Constant]
    noise: str
    missing: int
    points: tuple[Floats, Floats]

    def details(self) -> Record:
        model = self.model
        front = [{"size": m.size, **scores, "formula": str(m)} for m, scores in self.candidates]
        found = {"target": model.target, "formula": model.formula, "size": model.size}
        found |= {"classes": model.classes, "scores": self.scores, "front": front}
        constants = [constant._asdict() for constant in self.constants]
        return found | {"constants": constants, "noise": self.noise, "missing": self.missing}

    def lines(self) -> list[str]:
        model = self.model
        used = {model.names[j] for formula in model.formulas for j in formula.used}
        lines = [str(model)]
        lines += [
            f"{each.name}: the days in {each.column} since {each.origin}"
            for each in model.derived
            if each.origin and each.name in used
        ]
        listed = [
            f"{name}{' = ' * bool(name)}{value:.6g} +- {error:.2g}"
            for name, value, error in self.constants
            if name or not error <= 1e-9 * abs(value)
        ]
        if listed:
            more = ", and more in result.json" * (len(listed) > _LISTED)
            lines.append(f"constants: {', '.join(listed[:_LISTED])}{more}")
        taken = (
            f"{len(model.classes)} classes"
            if model.classes
            else f"a quantity with {self.noise} noise"
        )
        lines += [f"size: {model.size:,} nodes", f"target: taken as {taken}"]
        if self.missing:
            lines.append(f"rows left out for a missing value: {self.missing:,}")
        for name, scores in self.scores.items():
            figures = (f"{_SHOWN.get(k, k)} {v:.6g}" for k, v in scores.items() if k != "rows")
            lines.append(
                f"{name.replace('_', ' ')}: {', '.join(figures)} ({scores['rows']:,} rows)"
            )
        return lines

    def figure_data(self) -> Record:
        actual, outputs = self.points
        predicted = winners(outputs) if self.model.classes else outputs[0]
        names = self.model.formulas[0].names
        sizes = [formula.size for formula in self.model.formulas]
        shown = max(sizes) <= TYPESET_SIZE and sum(sizes) <= 3 * TYPESET_SIZE
        steps = [formula.steps for formula in self.model.formulas if shown]
        return {"actual": actual, "predicted": predicted, "names": names, "steps": steps}


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class GPResult(Result):
    """`best` is the chosen `Model`, and `fitness` what the search minimised.

    Attributes
    ----------
    fits
        A `Fit` for each target. `candidates`, `scores`, `constants` and `points` are the first's.
    """

    tool: ClassVar[str] = "gp"
    files = ("model.json", "front.csv", "programs.json")

    best: Model
    fits: list[Fit]

    @property
    def model(self) -> Model:
        """The chosen model."""
        return self.best

    @property
    def candidates(self) -> list[Candidate]:
        """The front: the best model of each size, with its training scores."""
        return self.fits[0].candidates

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        """The chosen model's scores, under "training" and "held_out"."""
        return self.fits[0].scores

    @property
    def constants(self) -> list[Constant]:
        """The formula's fitted numbers, with their standard errors."""
        return self.fits[0].constants

    @property
    def points(self) -> tuple[Floats, Floats]:
        """The targets and the model's outputs on up to 1,000 rows, held-out ones if any."""
        return self.fits[0].points

    @cached_property
    def programs(self) -> list[Snapshot]:
        """The first target's best program by generation, thinned evenly in a long run."""
        return snapshots(self.search, self.state.dishes[:: len(self.fits)], self.generations)

    def predict(self, data: Any) -> Array:
        """The chosen model's prediction for each row of a table, data frame or array."""
        return self.best.predict(data)

    def details(self) -> Record:
        first, *others = (each.details() for each in self.fits)
        return first | {"fitness": self.fitness} | ({"other_targets": others} if others else {})

    def headline(self) -> list[str]:
        return [line for each in self.fits for line in each.lines()]

    def write_files(self, folder: Path) -> None:
        self.best.save(folder / "model.json")
        front = [row for each in self.fits for row in each.details()["front"]]
        write_table(folder / "front.csv", list(front[0]), [list(row.values()) for row in front])
        write_trail(folder / "programs.json", self.programs, self.best.names)

    def figure_data(self) -> Record:
        first, *others = (each.figure_data() for each in self.fits)
        return first | {"other_targets": others}

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        from pilus.gp.figures import fit_sections

        records = [record, *record.get("other_targets", ())]
        pairs = zip(records, [data, *data.get("other_targets", ())], strict=True)
        return [part for pair in pairs for part in fit_sections(*pair, len(records) > 1)]
