"""What `minimize_many` found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pilus.api.result import Record, Result
from pilus.api.trials import cell, gene_columns
from pilus.engine.storage.describe import plain
from pilus.formats.csv_out import write_table
from pilus.options import documented

if TYPE_CHECKING:
    import pandas as pd

    from pilus.report.page import Section

PRINTED, REPORTED = 20, 1000
"""The most problems that are printed, and that the report lists."""


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class ManyResult(Result):
    """A `Result` for each problem, by number or by name, and a `table` of them.

    `best` and `fitness` are lists, and `evaluations` counts all problems.

    Attributes
    ----------
    names
        The keys of the user's dict, or the problems' own names, or their numbers.
    results
        A problem that failed has the stop reason "error", and its best so far or None.
    errors
        Why each problem failed, or None.
    """

    tool: ClassVar[str] = "many"
    files: ClassVar[tuple[str, ...]] = (*Result.files, "problems.csv")
    one_search: ClassVar[bool] = False

    names: list[Any]
    results: list[Result]
    errors: list[str | None]

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, slice) and key in self.names:
            return self.results[self.names.index(key)]
        if isinstance(key, str):
            raise KeyError(key)
        return self.results[key]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each problem: its fitness, its counts, its last donor, and its best genes."""
        import pandas as pd

        return pd.DataFrame(self._rows()).set_index("problem")

    def _rows(self) -> list[Record]:
        rows = []
        for name, result, error in zip(self.names, self.results, self.errors, strict=True):
            donor, _ = (result.state.plan_memory.get("gifts") or [(None, 0)])[-1]
            row = {"problem": name, **_value(result)}
            row |= {"feasible": result.feasible and result.best is not None}
            row |= {"evaluations": result.evaluations, "stop_reason": result.stop_reason}
            row |= {"donor": None if donor is None else self.names[donor], "error": error}
            genes = _genes(result).items()
            rows.append(row | {f"gene_{k}" if k in row else k: value for k, value in genes})
        return rows

    def details(self) -> Record:
        return {"problems": self._rows(), "best": self.best, "fitness": self.fitness}

    def headline(self) -> list[str]:
        lines = []
        for name, result, error in zip(self.names[:PRINTED], self, self.errors, strict=False):
            ((measure, value),) = _value(result).items()
            ending = f"failed: {error}" if error else result.stop_reason
            ending += "" if result.feasible else ", not feasible"
            lines.append(
                f"{name}: {measure} {value:.6g}, {result.evaluations:,} evaluations, {ending}"
            )
        if len(self) > PRINTED:
            lines.append(f"and {len(self) - PRINTED:,} more problems")
        if failed := sum(map(bool, self.errors)):
            lines.append(f"{failed:,} of {len(self):,} problems FAILED")
        return lines

    def write_files(self, folder: Path) -> None:
        rows = plain(self._rows())
        names = list(dict.fromkeys(name for row in rows for name in row))
        write_table(folder / "problems.csv", names, ([cell(r.get(n)) for n in names] for r in rows))

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        from pilus.report.page import Section

        problems = record["problems"]
        names = list(problems[0])[:7]
        rows = [[cell(row.get(name)) for name in names] for row in problems[:REPORTED]]
        gifts = [
            [problems[donor]["problem"], problems[recipient]["problem"], gain]
            for donor, recipient, _, gain in record["flow"][:REPORTED]
        ]
        text = "The gain is by how much a gift beat the recipient's best, or its median gift."
        return [
            Section(
                "Problems", "problems.csv has every row, with the genes.", columns=names, rows=rows
            ),
            Section("Who gave to whom", text, columns=("donor", "recipient", "gain"), rows=gifts),
        ]


def _value(result: Result) -> dict[str, Any]:
    if result.reference is None:
        return {"fitness": result.fitness}
    return {"hypervolume": result.hypervolume}


def _genes(result: Result) -> Record:
    """The best genome in the columns that `trials` has for it."""
    if (best := result.state.best().members) is None or result.reference is not None:
        return {}
    columns = gene_columns(result.search.space, best.genes)
    return {name: column[0] for name, column in columns.items()}
