"""What `repeats` returns, and its files."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pilus.api.result import Record, stamped, write_summary
from pilus.engine.storage.describe import plain
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.gp.formula.formula import Formula
from pilus.gp.formula.model import restored, stored
from pilus.gp.repeats.structure import labels
from pilus.numerics.arrays import Array, Ints


@dataclass(eq=False, repr=False)
class Repeats:
    """What `repeats` found.

    Attributes
    ----------
    program
        A tree in postfix order, or a linear program.
    summary, controls
        Its size, shape, largest repeats and their coverage; and for each of those the mean of
        the random programs and p, the chance that one of them reaches the program's figure.
    repeats
        For each node or instruction, the size of the largest repeat of each kind that holds it.
    nodes, behaviour, pruned
        Given rows: measures for each of `program.steps`, their totals, and the pruned program.
    generations, control_runs
        Given a run: a summary for each generation's best; and the same for each control run.
    """

    program: Formula
    summary: dict[str, float]
    controls: dict[str, dict[str, float]]
    repeats: dict[str, Ints]
    nodes: dict[str, Array] = field(default_factory=dict)
    behaviour: dict[str, float] = field(default_factory=dict)
    pruned: Formula | None = None
    generations: list[dict[str, float]] = field(default_factory=list)
    control_runs: list[list[dict[str, float]]] = field(default_factory=list)

    def record(self) -> Record:
        """The content of result.json."""
        names = "summary", "controls", "behaviour", "generations", "control_runs"
        found = {name: getattr(self, name) for name in names}
        texts = {"program": str(self.program), "pruned": self.pruned and str(self.pruned)}
        return dict(plain(stamped({"tool": "repeats"}) | texts | found))

    def lines(self) -> list[str]:
        lines = []
        for name, value in (self.summary | self.behaviour).items():
            line = f"{name.replace('_', ' ')}: {value:.4g}"
            if control := self.controls.get(name):
                line += f" (random programs {control['mean']:.4g}, p = {control['p']:.2g})"
            if self.control_runs and name in self.summary:
                ends = [run[-1].get(name, np.nan) for run in self.control_runs]
                line += f" (control runs {np.mean(ends):.4g})"
            lines.append(line)
        return lines

    def save(self, folder: str | os.PathLike[str], report: bool = True) -> None:
        """Write result.json, the tables of nodes and generations, and report.html."""
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        tables = {"nodes": {"node": labels(self.program)} | dict[str, Any](self.nodes)}
        if listing := self.program.listing:
            lines, kept = zip(*listing, strict=True)
            tables["instructions"] = {"instruction": lines, "effective": kept}
        tables["instructions" if listing else "nodes"] |= self.repeats
        if rows := self.generations:
            tables["generations"] = {name: [row[name] for row in rows] for name in rows[0]}
        for name, table in tables.items():
            cells = zip(*map(plain, table.values()), strict=True)
            write_table(folder / f"{name}.csv", list(table), cells)
        drawn: Record = {"program": stored(self.program), "names": self.program.names}
        drawn |= {"pruned": self.pruned and stored(self.pruned)}
        measures = {"repeats": self.repeats, "nodes": self.nodes}
        write_text(folder / "figures.json", json.dumps(plain(drawn | measures)))
        write_summary(folder, self.record(), self.html if report else None)

    @classmethod
    def of(cls, record: Record, data: Record) -> Repeats:
        """From result.json and figures.json."""
        names = tuple(data["names"])
        return cls(
            restored(data["program"], names), record["summary"], record["controls"],
            {name: np.array(values) for name, values in data["repeats"].items()},
            {name: np.array(values, float) for name, values in data["nodes"].items()},
            record["behaviour"], data["pruned"] and restored(data["pruned"], names),
            record["generations"], record["control_runs"],
        )  # fmt: skip

    def html(self) -> str:
        from pilus.gp.repeats.figures import repeats_page

        return repeats_page(self)

    def plot(self, measure: str = "fragment") -> Any:
        """The program as a Matplotlib figure, coloured by one of `repeats` or `nodes`."""
        from pilus.gp.repeats.figures import program_figure

        return program_figure(self, measure)

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def stored_page(record: Record, data: Record) -> str:
    """The report, from result.json and figures.json."""
    return Repeats.of(record, data).html()
