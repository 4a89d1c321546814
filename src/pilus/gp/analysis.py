"""`pilus.gp.repeats`: the repeats of a program or of a run, beside their controls."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pilus.api.result import Record, write_summary
from pilus.engine.describe import plain
from pilus.errors import InputError, check_count, check_memory
from pilus.formats.csv_out import write_table
from pilus.gp import structure
from pilus.gp.behaviour import CORRELATED, IMPORTANT, Behaviour
from pilus.gp.dataset import Choice, load
from pilus.gp.formula import Formula, reads
from pilus.gp.model import Model, load_model
from pilus.gp.parsing import parse
from pilus.gp.result import GPResult
from pilus.gp.structure import LEAST, MAX_NODES, Tree
from pilus.gp.task import Task
from pilus.gp.trail import Snapshot, read_trail
from pilus.numerics.arrays import Array, Ints

MAX_ROWS = 5000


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
        return dict(plain({"format": 1, "tool": "repeats"} | texts | found))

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
        write_summary(folder, self.record(), self.html if report else None)

    def html(self) -> str:
        from pilus.gp.figures import repeats_page

        return repeats_page(self)

    def plot(self, measure: str = "fragment") -> Any:
        """The program as a Matplotlib figure, coloured by one of `repeats` or `nodes`."""
        from pilus.gp.figures import program_figure

        return program_figure(self, measure)

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def repeats(
    program: Any,
    data: Any = None,
    y: Any = None,
    *,
    holdout: float | str | None = None,
    controls: int = 99,
    control_runs: Sequence[Any] = (),
    output: int = 0,
    seed: int = 0,
) -> Repeats:
    """Measure the repeats of a program, and over a run if it comes from one.

    Parameters
    ----------
    program
        A `GPResult`, a run's folder, a `Model` or its file, a `Formula`, or a formula's text.
    data, y, holdout
        Rows as `fit` takes them, for the measures of behaviour; held-out rows are not used. A
        model knows its target's name.
    controls
        How many random programs to compare with. Each has the same nodes in a random order.
    control_runs
        Other results or folders to draw beside it, such as runs with mutation only.
    output
        Which formula of a model of more than two classes.
    """
    check_count("controls", controls, 0)
    check_count("seed", seed, 0)
    model, trail = _opened(program)
    if output not in range(len(model.formulas)):
        raise InputError(f"output must be from 0 to {len(model.formulas) - 1}, not {output!r}")
    formula, rng = model.formulas[output], np.random.default_rng(seed)
    formula = formula if formula.listing else structure.in_postfix(formula)
    summary, found, random = measured(formula, controls, rng)
    compared = {
        name: {
            "mean": float(np.mean(values := [other[name] for other in random])),
            "p": (1 + sum(value >= summary[name] for value in values)) / (1 + controls),
        }
        for name in (random[0] if random else ())
        if name != "size"
    }
    result = Repeats(formula, summary, compared, found, generations=by_generation(trail, rng))
    for run in control_runs:
        if not (other := _opened(run)[1]):
            raise InputError("a control run must be a result or a run's folder")
        result.control_runs.append(by_generation(other, rng))
    if data is not None:
        with np.errstate(all="ignore"):
            _add_behaviour(result, _rows(model, data, y, holdout, output))
    return result


def measured(
    program: Formula, controls: int, rng: np.random.Generator
) -> tuple[dict[str, float], dict[str, Ints], list[dict[str, float]]]:
    """A program's summary and repeats, and the summaries of random programs of its nodes."""
    if not program.listing:
        tree = structure.as_tree(structure.in_postfix(program))
        return *_of_tree(tree), [_of_tree(tree.shuffled(rng))[0] for _ in range(controls)]
    if len(program.listing) > MAX_NODES:
        raise InputError(f"the program is over the limit of {MAX_NODES:,} lines for analysis")
    lines = structure.numbered(line for line, _ in program.listing)
    summary, found = _of_lines(lines)
    summary["effective_size"] = sum(kept for _, kept in program.listing)
    return summary, found, [_of_lines(rng.permutation(lines))[0] for _ in range(controls)]


def by_generation(trail: Sequence[Snapshot], rng: np.random.Generator) -> list[dict[str, float]]:
    """Each generation's summary, with that of one random program."""
    rows = []
    for generation, program, fitness, mean_size in trail:
        summary, _, (random,) = measured(program, 1, rng)
        row = {"generation": generation, "fitness": fitness, "mean_size": mean_size} | summary
        rows.append(row | {f"random_{k}": value for k, value in random.items() if k != "size"})
    return rows


def labels(program: Formula) -> list[str]:
    """What each step is called in a drawing."""
    return [
        name
        if reads((name, *rest))
        else program.names[rest[0]]
        if name == "input"
        else f"{rest[0]:.4g}"
        for name, *rest in program.steps
    ]


def _of_tree(tree: Tree) -> tuple[dict[str, float], dict[str, Ints]]:
    found = {
        "subtree": structure.repeated_subtrees(tree),
        "fragment": structure.repeated_fragments(tree),
    }
    depths = tree.depths()
    shape = {"size": len(depths), "depth": int(depths.max()), "mean_depth": float(depths.mean())}
    return shape | _totals(found), found


def _of_lines(lines: Ints) -> tuple[dict[str, float], dict[str, Ints]]:
    found = {"sequence": structure.repeated_sequences(lines)}
    return {"size": len(lines)} | _totals(found), found


def _totals(found: dict[str, Ints]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for kind, sizes in found.items():
        totals[f"largest_{kind}"] = int(sizes.max())
        totals[f"{kind}_coverage"] = float((sizes >= LEAST[kind]).mean())
    return totals


def _opened(program: Any) -> tuple[Model, list[Snapshot]]:
    program = getattr(program, "result_", None) or getattr(program, "model_", program)
    if isinstance(program, GPResult):
        return program.best, program.programs
    if isinstance(program, Model | Formula):
        return program if isinstance(program, Model) else Model((program,), ""), []
    if isinstance(program, str) and not os.path.exists(program) and not program.endswith(".json"):
        if reads((formula := parse(program)).steps[-1]):
            return Model((formula,), ""), []
        raise InputError(f"{program} is no run's folder, model or formula")
    if not isinstance(program, str | os.PathLike):
        raise InputError(f"cannot take a program from {type(program).__name__}")
    trail = Path(program) / "programs.json"
    return load_model(program), read_trail(trail) if trail.is_file() else []


def _rows(model: Model, data: Any, y: Any, holdout: float | str | None, output: int) -> Task:
    kind = None if not model.target else "classification" if model.classes else "regression"
    named = y is None or isinstance(y, str)
    if not named and hasattr(data, "columns") and set(model.names) <= set(data.columns):
        data = np.asarray(data[list(model.names)])
    choice = Choice(
        task=kind, columns=model.names[: len(model.names) - len(model.lags) * named],
        class_weight=None, holdout=holdout, time=model.time if named else None,
        lags=model.lags if named else (),
    )  # fmt: skip
    task = load(data, model.target or None if y is None else y, choice).train
    if model.classes and tuple(task.classes) != model.classes:
        raise InputError(f"the rows have the classes {task.classes}, and the model {model.classes}")
    task = task.take(slice(None, None, -(-len(task.y) // MAX_ROWS)))
    if len(task.classes) > 2:  # one class against the rest
        task = dataclasses.replace(task, y=1.0 * (task.y == output), classes=(False, True))
    return task


def _add_behaviour(result: Repeats, task: Task) -> None:
    program, count = result.program, len(result.program.steps)
    check_memory(f"the analysis of {count:,} nodes", count * (32 * len(task.y) + 24 * count))
    seen = Behaviour(program, task)
    kinds = range(count) if program.listing else structure.subtree_kinds(structure.as_tree(program))
    likeness, pairs = seen.likeness(kinds)
    result.nodes = {
        "likeness": likeness,
        "entropy": seen.entropy(),
        "correlation": seen.correlation(),
        "fitness": seen.fitness(),
        "importance": (importance := seen.importance()),
    }
    result.pruned, before, after = seen.pruned()
    result.behaviour = pairs | {
        "semantic_coverage": float((likeness >= CORRELATED).mean()),
        "important_share": float((importance > IMPORTANT).mean()),
        "prunable_share": 1 - len(result.pruned.steps) / count,
        "error": before,
        "error_when_pruned": after,
    }
