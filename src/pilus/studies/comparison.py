"""The result of a study."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pilus.api.result import stamped, write_summary
from pilus.engine.storage.describe import describe, plain
from pilus.formats.atomic import write_text
from pilus.studies import analysis, wording
from pilus.studies.design import Study, has_front, maximized
from pilus.studies.journal import Row
from pilus.studies.tidy import run_key, write_rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

TABLES = "summary", "tests", "pairs"


@dataclass(eq=False, repr=False)
class Comparison:
    """The runs of a study and their statistics. The replicate is the sample in all of them.

    Attributes
    ----------
    seed
        The seed of the study, from which each run gets its own.
    """

    seed: int
    _rows: list[Row]
    _record: Row
    _figures: Row

    @classmethod
    def of(cls, study: Study, rows: list[Row], finished: Mapping[str, Row]) -> Self:
        """Analyse a finished study."""
        assert study.seed is not None
        problems, figures = {}, {}
        replicates = range(1, study.replicates + 1)
        for name, problem in study.problems.items():
            runs = {
                each.name: [finished[run_key(name, each.name, number)] for number in replicates]
                for each in study.treatments
            }
            sign = -1.0 if maximized(problem) else 1.0
            tables = analysis.tables(runs, sign, study.paired)
            problems[name] = {"maximized": sign < 0, "budget": study.stops(problem), **tables}
            problems[name]["measure"] = measure = "hypervolume" if has_front(problem) else "fitness"
            values = dict(zip(runs, sign * analysis.scores_of(runs, sign), strict=True))
            figures[name] = analysis.curves(runs, sign) | {
                "values": values,
                "order": [row["treatment"] for row in tables["summary"]],
                "optimum": problem.optimum,
                "measure": measure,
            }
        record = stamped({"tool": "compare"})
        record |= {name: getattr(study, name) for name in ("title", "seed", "replicates", "paired")}
        record |= {"problems": problems, "settings": describe(study.identity())}
        record["given"] = study.given()
        return cls(study.seed, rows, record | {"inputs": study.inputs}, plain(figures))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run, as in runs.csv."""
        return _frame(self._rows)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each problem and treatment, best first. `low` and `high` bound the median."""
        return _frame(self._table("summary"))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """For each problem, whether any treatment differs, and the three tests of variance."""
        return _frame(self._table("tests"))

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Each pair of treatments on each problem; `better` names one if `p_holm` is below 0.05."""
        return _frame(self._table("pairs"))

    def record(self) -> Row:
        """The content of result.json."""
        record: Row = plain(self._record)
        return record

    def lines(self) -> list[str]:
        """The printed result."""
        return wording.lines(self.record())

    def save(self, folder: str | os.PathLike[str], report: bool = True) -> None:
        """Write the four tables, result.json, figures.json and report.html into a folder.

        Parameters
        ----------
        folder
            Where to write. It is made if it is missing, and files of those names are replaced.
        report
            Whether to write report.html.
        """
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        write_rows(folder / "runs.csv", self._rows)
        for name in TABLES:
            write_rows(folder / f"{name}.csv", self._table(name))
        write_text(folder / "figures.json", json.dumps(self._figures))
        write_summary(folder, self.record(), self.html if report else None)

    def html(self) -> str:
        """The report, as one self-contained page."""
        from pilus.studies.page import study_page

        return study_page(self.record(), self._figures)

    def plot(self, problem: str | None = None, kind: str = "box") -> Figure:
        """Plot the treatments on one problem, as a Matplotlib figure.

        Parameters
        ----------
        problem
            The problem's name. By default it is the first.
        kind
            "box" for the final values, "convergence" for the best so far, or "diversity".
        """
        from pilus.studies.page import plot

        return plot(self._figures, next(iter(self._figures)) if problem is None else problem, kind)

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        from pilus.studies.page import study_fragment

        return study_fragment(self.record(), self._figures)

    def _table(self, name: str) -> list[Row]:
        problems = self._record["problems"]
        return [{"problem": key} | row for key in problems for row in problems[key][name]]


def _frame(rows: list[Row]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)
