"""`pilus.gp.repeats`: the repeats of a program or of a run, beside their controls."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pilus.errors import InputError, check_memory
from pilus.gp.data.columns import cells_of, holds_numbers, numbers_of, open_columns
from pilus.gp.data.dataset import load
from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Formula, reads
from pilus.gp.formula.model import Model, load_model
from pilus.gp.formula.parsing import parse
from pilus.gp.options import FitOptions, RepeatsOptions
from pilus.gp.repeats import structure
from pilus.gp.repeats.behaviour import CORRELATED, IMPORTANT, Behaviour
from pilus.gp.repeats.result import Repeats
from pilus.gp.repeats.structure import LEAST, MAX_NODES, ProgramTree
from pilus.gp.result import GPResult
from pilus.gp.trail import Snapshot, read_trail
from pilus.numerics.arrays import Ints
from pilus.options import front_door

MAX_ROWS = 5000


@front_door(RepeatsOptions)
def repeats(options: RepeatsOptions) -> Repeats:
    """Measure the repeats of a program, and over a run if it comes from one."""
    output, controls = options.output, options.controls
    model, trail = _opened(options.program)
    if output not in range(len(model.formulas)):
        raise InputError(f"output must be from 0 to {len(model.formulas) - 1}, not {output!r}")
    formula, rng = model.formulas[output], np.random.default_rng(options.seed)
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
    for run in options.control_runs:
        if not (other := _opened(run)[1]):
            raise InputError("a control run must be a result or a run's folder")
        result.control_runs.append(by_generation(other, rng))
    if options.data is not None:
        with np.errstate(all="ignore"):
            _add_behaviour(result, _rows(model, options))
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


def _of_tree(tree: ProgramTree) -> tuple[dict[str, float], dict[str, Ints]]:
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


def _rows(model: Model, options: RepeatsOptions) -> Observations:
    data, y, output = options.data, options.y, options.output
    kind = None if not model.target else "classification" if model.classes else "regression"
    named = y is None or isinstance(y, str)
    if not named and hasattr(data, "columns") and set(model.names) <= set(data.columns):
        data = np.asarray(data[list(model.names)])
    if model.derived and named:
        table = open_columns(data, options)
        cells = {name: cells_of(table, name) for name in {d.column for d in model.derived}}
        data = {
            name: numbers_of(table, name) if holds_numbers(table, name) else table.text(name)
            for name in table.names
        }
        data |= {each.name: each.read(cells[each.column]) for each in model.derived}
    target = model.targets[output] if model.targets else model.target
    choice = FitOptions(
        data, target or None if y is None else y,
        task=kind, columns=model.names[: len(model.names) - len(model.lags) * named],
        class_weight=None, holdout=options.holdout, time=model.time if named else None,
        lags=model.lags if named else (), sheet=options.sheet, decimal=options.decimal,
    )  # fmt: skip
    observed = load(choice)[0].train
    if model.classes and tuple(observed.classes) != model.classes:
        raise InputError(
            f"the rows have the classes {observed.classes}, and the model {model.classes}"
        )
    observed = observed.take(slice(None, None, -(-len(observed.y) // MAX_ROWS)))
    if len(observed.classes) > 2:  # one class against the rest
        observed = dataclasses.replace(
            observed, y=1.0 * (observed.y == output), classes=(False, True)
        )
    return observed


def _add_behaviour(result: Repeats, observed: Observations) -> None:
    program, count = result.program, len(result.program.steps)
    check_memory(f"the analysis of {count:,} nodes", count * (32 * len(observed.y) + 24 * count))
    seen = Behaviour(program, observed)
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
