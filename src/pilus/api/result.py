"""What a run found. Each tool's result adds its own fields to this one."""

from __future__ import annotations

import dataclasses
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import cloudpickle
import numpy as np

from pilus.api import trials
from pilus.engine.history import COLUMNS, TRANSFER_COLUMNS
from pilus.engine.protocols import Search
from pilus.engine.state import State
from pilus.engine.storage.describe import plain
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.numerics.arrays import Floats
from pilus.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from pilus.report.page import Section

RESULT_FORMAT = 1
Record = dict[str, Any]
_MEASURES = {"best", "violation", "current", "mean", "std", "diversity", "gain"}


@dataclass(kw_only=True, eq=False, repr=False)
class Result:
    """The outcome of a search.

    Attributes
    ----------
    best, fitness
        The best genome ever evaluated, and its value. For several objectives they are the front:
        a list of genomes and a 2-D array.
    violation
        By how much the best misses its constraints; 0 if it is `feasible`.
    standard_error
        For a noisy fitness, the standard error of `fitness`, which is then the mean of fresh
        evaluations of the best genome.
    reference
        For several objectives, the point from which `hypervolume` is measured. Unless given, it
        is the front's worst value in each objective, and a tenth of its range beyond.
    stop_reason
        The name of the stop that fired; or "converged" or "completed" when the method came to
        its own end, "stalled" when it made nothing new, "callback" or "interrupted".
    evaluations, generations, seconds, seed
        The totals and the seed of the whole run, including the time before any resume.
    given
        The options that were not left at their defaults, each as it would be typed in Python.
    settings
        Every setting as the method used it, with hashes in place of data.
    inputs
        For a command, the SHA-256 of each input file.
    failures
        The evaluations that gave NaN, or that failed and were ranked last.
    counts
        The operators' tallies, such as infections tried and kept.
    state, search
        The engine's state and its last search, for the final populations.
    """

    tool: ClassVar[str] = "optimize"
    files: ClassVar[tuple[str, ...]] = ("front.csv", "trials.csv")
    """The names that `write_files` may write, in lower case; `*` stands for any text."""
    one_search: ClassVar[bool] = True
    """Whether the history is that of one problem, so that the report can plot it."""

    best: Any
    fitness: Any
    violation: float = 0.0
    standard_error: float | None = None
    reference: Floats | None = None
    evaluations: int
    generations: int
    seconds: float
    stop_reason: str
    seed: int
    failures: int
    counts: dict[str, int]
    settings: Record
    state: State
    search: Search
    inputs: dict[str, str] = field(default_factory=dict)
    given: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result, **more: Any) -> Self:
        """A tool's result: the fields of `result`, with more or with others."""
        return cls(**{f.name: getattr(result, f.name) for f in dataclasses.fields(Result)} | more)

    @property
    def feasible(self) -> bool:
        """Whether the best genome meets every constraint."""
        return self.violation == 0

    @property
    def front(self) -> Floats:
        """The values of the best genomes, one a row, in the order of the first objective."""
        return np.array(self.fitness, np.float64, ndmin=2)

    @cached_property
    def hypervolume(self) -> float | None:
        """The volume between the front and `reference`; 0 if not feasible, None without a front.

        It is exact for up to five objectives, and an estimate beyond.
        """
        if self.reference is None:
            return None
        from pilus.numerics.hypervolume import hypervolume

        signs = self.search.fitness.signs
        return hypervolume(self.front * signs, self.reference * signs) if self.feasible else 0.0

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each dish and generation, thinned evenly in a long run.

        `best` is the dish's best so far in its search or, across restarts, in the run; `violation`
        is that genome's. `current`, `mean` and `std` describe the living members, and `evaluations`
        counts the whole run.
        """
        return _frame(self._history_rows(), COLUMNS)

    @cached_property
    def transfers(self) -> pd.DataFrame:
        """The latest transfers between dishes (at least 10,000), with each recipient's gain."""
        return _frame(self.state.history.transfers.rows(), TRANSFER_COLUMNS)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The evaluations of `minimize` in order: genes, values, constraints, extras and errors.

        The first 50,000 are kept, or fewer for long genomes or a compiled fitness; after them,
        those that set a record.
        """
        import pandas as pd

        return pd.DataFrame(trials.columns(self.state, self.search))

    @property
    def extras(self) -> Record:
        """The extras of the best genome's `Outcome`; none for a front or a noisy fitness."""
        return {} if self.search.fitness.noisy else trials.extras_of_best(self.state)

    def optima(self, count: int = 10, distance: float = 0.1) -> pd.DataFrame:
        """The best feasible rows of `trials` that have no better row nearby, best first.

        Parameters
        ----------
        count
            The most rows to give.
        distance
            What counts as near: the root mean square of the genes' differences, each as a share
            of its range. A choice or an item that differs counts as 1.
        """
        return self.trials.iloc[trials.optima(self.state, self.search, count, distance)]

    def details(self) -> Record:
        """The tool's own entries in result.json."""
        noise = {} if self.standard_error is None else {"standard_error": self.standard_error}
        front = {"hypervolume": self.hypervolume, "reference": self.reference}
        more = noise if self.reference is None else front
        extras = {"extras": found} if (found := self.extras) else {}
        return {"best": self.best, "fitness": self.fitness, **more, **extras}

    def headline(self) -> list[str]:
        """The tool's own lines of the printed result."""
        if self.reference is not None:
            ends = zip(self.front.min(axis=0), self.front.max(axis=0), strict=True)
            point = ", ".join(f"{value:.6g}" for value in self.reference)
            return [
                f"front: {len(self.front):,} genomes",
                *(f"objective {k}: {a:.6g} to {b:.6g}" for k, (a, b) in enumerate(ends, 1)),
                f"hypervolume: {self.hypervolume:.6g} from the reference point ({point})",
            ]
        noise = "" if self.standard_error is None else f" +- {self.standard_error:.3g} (s.e.)"
        with np.printoptions(threshold=200, linewidth=100):
            return [f"fitness: {self.fitness:.10g}{noise}", f"best: {self.best}"]

    def write_files(self, folder: Path) -> None:
        """Write the tool's own files."""
        if self.search.fitness.recorded:
            columns = trials.columns(self.state, self.search)
            write_table(folder / "trials.csv", list(columns), trials.text_rows(columns))
        if self.reference is not None:
            names = [f"objective_{k + 1}" for k in range(len(self.reference))]
            genomes = (json.dumps(plain(genome)) for genome in self.best)
            rows = zip(*self.front.T.tolist(), genomes, strict=True)
            write_table(folder / "front.csv", (*names, "genome"), rows)

    def figure_data(self) -> Record:
        """Plain data that `sections` needs beyond result.json."""
        return {}

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        """The tool's own part of the report, from result.json and `figure_data` alone."""
        from pilus.report.front import front_section

        return [front_section(record)] if "reference" in record else []

    def record(self) -> Record:
        """The content of result.json."""
        flow = [
            [*map(int, dishes.split()), *totals]
            for dishes, totals in self.state.history.flow.items()
        ]
        names = "stop_reason", "evaluations", "generations", "seconds", "failures", "seed", "counts"
        record: Record = plain(
            stamped({"tool": self.tool})
            | self.details()
            | {"summary": self.lines(), "feasible": self.feasible, "violation": self.violation}
            | {name: getattr(self, name) for name in (*names, "given", "settings", "inputs")}
            | {"maximized": self.search.fitness.signs[0] < 0, "flow": flow}
        )
        return record

    def lines(self) -> list[str]:
        """The printed result."""
        lines = self.headline()
        if not self.feasible:
            lines.append(
                "NOT FEASIBLE: no genome met the constraints; this is the least violating, "
                f"by {self.violation:g}"
            )
        if self.failures:
            lines.append(f"{self.failures:,} evaluations gave NaN or failed, and ranked last")
            if cause := self.state.first_error():
                lines.append(f"the first failure: {cause}")
        reason = self.stop_reason
        ending = reason if reason.endswith("ed") else f"stopped by {reason}"
        return [
            *lines,
            f"{ending} after {self.generations:,} generations, "
            f"{self.evaluations:,} evaluations and {self.seconds:.3g} s (seed {self.seed})",
        ]

    def save(self, folder: str | os.PathLike[str], report: bool = True) -> None:
        """Write the tool's files, result.json, history.csv and report.html into a folder.

        Parameters
        ----------
        folder
            Where to write. It is made if it is missing, and files of those names are replaced.
        report
            Whether to write report.html, which takes longest.
        """
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.write_files(folder)
        _write_rows(folder / "history.csv", self._history_rows(), COLUMNS)
        if len(transfers := self.state.history.transfers.rows()):
            _write_rows(folder / "transfers.csv", transfers, TRANSFER_COLUMNS)
        if data := self.figure_data():
            write_text(folder / "figures.json", json.dumps(plain(data)))
        write_summary(folder, self.record(), self.html if report else None)

    def html(self) -> str:
        """The report, as one self-contained page."""
        return self.page(self.record(), plain(self.figure_data()), self._history_rows())

    @classmethod
    def page(cls, record: Record, data: Record, history: Floats) -> str:
        """The report, from result.json, `figure_data` and the rows of the history."""
        from pilus.report.page import style
        from pilus.report.run import run_page

        with style():
            return run_page(record, cls.sections(record, data), history if cls.one_search else None)

    def plot(self) -> Figure:
        """The convergence plot, or the front, as a Matplotlib figure."""
        from pilus.report.front import front_figure
        from pilus.report.run import convergence

        if self.reference is not None:
            return front_figure(self.front, self.settings["direction"])
        return convergence(self._history_rows(), self.search.fitness.signs[0] < 0)

    def _history_rows(self) -> Floats:
        rows = self.state.history_rows()
        if not self.settings.get("restarts") or not len(rows):
            return rows
        rows, sign, whole = rows.copy(), self.search.fitness.signs[0], self.state.best()
        best, violation = (rows[:, COLUMNS.index(name)] for name in ("best", "violation"))
        best[-1], violation[-1] = sign * whole.score, whole.violation
        order = np.lexsort((sign * best, violation))
        so_far = order[np.minimum.accumulate(order.argsort())]
        best[:], violation[:] = best[so_far], violation[so_far]
        return rows

    def __getstate__(self) -> bytes:
        """A result can be pickled although its search holds a lambda."""
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        from pilus.report.page import Section, render_fragment

        return render_fragment([Section("Pilus result", code=repr(self), figure=self.plot())])


def write_summary(folder: Path, record: Record, page: Callable[[], str] | None) -> None:
    """Write result.json and then the report; without a page, remove that of an earlier sitting."""
    write_text(folder / "result.json", _json_text(stamped(record)))
    if page:
        write_text(folder / "report.html", page())
    elif is_report(folder / "report.html"):
        (folder / "report.html").unlink()


def stamped(record: Record) -> Record:
    """A result's record with its format, and the version that wrote it."""
    return {"format": RESULT_FORMAT, "version": __version__} | record


def is_report(path: Path) -> bool:
    """Whether a file is a page that Pilus wrote."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb'<title>pilus |content="Pilus"', file.read(400)) is not None


def _json_text(record: Record) -> str:
    """A record as JSON with one entry a line, so that long lists do not bury the rest."""
    entries = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in record.items())
    return "{\n" + ",\n".join(entries) + "\n}\n"


def _columns(rows: Floats, names: tuple[str, ...]) -> dict[str, Any]:
    pairs = zip(names, rows.T, strict=True)
    return {name: x if name in _MEASURES else x.astype(np.int64) for name, x in pairs}


def _frame(rows: Floats, names: tuple[str, ...]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(_columns(rows, names))


def _write_rows(path: Path, rows: Floats, names: tuple[str, ...]) -> None:
    columns = [column.tolist() for column in _columns(rows, names).values()]
    write_table(path, names, zip(*columns, strict=True))
