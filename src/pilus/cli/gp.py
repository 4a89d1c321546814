"""`pilus gp`."""

from __future__ import annotations

import dataclasses
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search, session
from pilus.errors import InputError

app = App(name="gp", help="Fit a formula to a table by genetic programming.")
Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Paths = Annotated[list[Path] | None, Parameter(consume_multiple=True)]


@Parameter(name="*", group="Stops")
@dataclass(frozen=True, kw_only=True)
class FitLimits(Limits):
    """The stops, with --target left for the column.

    Parameters
    ----------
    target
        Stop at an error this small.
    """

    target: Annotated[float | None, Parameter(name="--target-fitness")] = None


FIT_LIMITS = FitLimits()


@app.command
def fit(
    table: Path,
    /,
    *more: Path,
    target: str | None = None,
    task: str | None = None,
    columns: Words = None,
    exclude: Words = None,
    weights: str | None = None,
    holdout: str | None = None,
    time: str | None = None,
    lags: Words = None,
    method: str = "sums",
    functions: str | None = None,
    max_size: int | None = None,
    loss: str | None = None,
    start: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    crossover: str | None = None,
    population: int | None = None,
    dishes: int | None = None,
    transfer_every: int | None = None,
    limits: FitLimits = FIT_LIMITS,
    common: Common = COMMON,
) -> int:
    """Find a formula that predicts a column.

    Parameters
    ----------
    table
        CSV, TSV or xlsx; or protein FASTA (.fa, .faa, .fasta).
    more
        Further FASTA files. Each file is a class.
    target
        The column to predict.
    task
        regression or classification. By default text, and a target such as 0 or 1, are classes.
    columns
        The inputs. By default, every other column of numbers.
    exclude
        Columns to leave out.
    weights
        The column of the rows' weights.
    holdout
        Rows to score and not to fit: a share such as 0.25, a column that says "test", or
        COLUMN=VALUE. With --time or --lags a share is the latest rows.
    time
        The column that orders a series: numbers or ISO dates.
    lags
        Add the target so many rows earlier as inputs, as in --lags 1 2 4.
    method
        sums, tree, linear, langdon-bytes, langdon-floats, gpengine, discipulus or tinygp.
    functions
        As in "+,-,*,/,aq,square,sqrt,exp,log,sin,cos,tanh".
    max_size
        The most nodes of a formula, or instructions of a linear program.
    loss
        squared, absolute or balanced_accuracy.
    start
        A formula to start from.
    crossover
        For trees subtree, size-fair or homologous; for linear programs two-point or homologous;
        none for mutation only.
    population
        The members of each dish.
    dishes
        The number of dishes.
    transfer_every
        The generations between transfers of a subtree to the next dish. By default, none.
    """
    from pilus.gp.fitting import fit
    from pilus.gp.methods import make_method

    chosen = make_method(
        method, crossover=crossover, size=population, dishes=dishes, transfer_every=transfer_every
    )
    try:
        steps = [int(lag) for lag in _split(lags) or ()]
    except ValueError:
        raise InputError("--lags takes whole numbers, as in --lags 1 2 4") from None
    return search(
        common,
        Limits(**dataclasses.asdict(limits)),
        [table, *more],
        lambda options: fit(
            [table, *more], target, task=task, columns=_split(columns),
            exclude=_split(exclude) or (), weights=weights, holdout=_share_or_column(holdout),
            time=time, lags=steps, method=chosen, functions=functions, max_size=max_size,
            loss=loss, start=start, **options,
        ),
    )  # fmt: skip


@app.command
def predict(
    model: Path, table: Path, /, *, out: Path | None = None, overwrite: bool = False
) -> int:
    """Print a model's prediction for each row of a table, as CSV. Columns are matched by name.

    Parameters
    ----------
    model
        model.json, or the folder that holds it.
    table
        CSV, TSV, xlsx or protein FASTA.
    out
        A file to write instead.
    overwrite
        Replace that file.
    """
    from pilus.formats.atomic import write_text
    from pilus.formats.csv_out import table_text
    from pilus.gp.columns import Columns, open_columns
    from pilus.gp.losses import probabilities, winners
    from pilus.gp.model import load_model

    if out and (out.is_dir() or (out.exists() and not overwrite)):
        raise InputError(f"{out} exists; name another file, or add --overwrite")
    fitted, rows = load_model(model), open_columns(table)
    outputs = fitted.outputs(rows)
    found: dict[str, Any] = {"name": rows.text("name")} if isinstance(rows, Columns) else {}
    found["prediction"] = outputs[0].tolist()
    if fitted.classes:
        found["prediction"] = [fitted.classes[place] for place in winners(outputs)]
        for label, chances in zip(fitted.classes, probabilities(outputs.T).T, strict=True):
            found[f"probability_{label}"] = chances.tolist()
    text = table_text(list(found), zip(*found.values(), strict=True))
    if out:
        write_text(out, text)
    else:
        sys.stdout.write(text)
    return 0


@app.command
def show(model: Path, /, *, form: str = "text") -> int:
    """Print a model's formula.

    Parameters
    ----------
    model
        model.json, or the folder that holds it.
    form
        text, sympy or latex.
    """
    from pilus.errors import check_option
    from pilus.gp.formula import Formula
    from pilus.gp.model import load_model

    forms = {"text": Formula.__repr__, "sympy": Formula.sympy, "latex": Formula.latex}
    check_option("--form", form, forms)
    for formula in load_model(model).formulas:
        print(forms[form](formula))
    return 0


@app.command
def repeats(
    program: str,
    /,
    *,
    data: Paths = None,
    target: str | None = None,
    holdout: str | None = None,
    controls: int = 99,
    control_runs: Paths = None,
    output: int = 0,
    common: Common = COMMON,
) -> int:
    """Measure and draw the repeats of a program, or of a run's best programs.

    Parameters
    ----------
    program
        A run's folder, a model.json, or a formula.
    data
        The table or FASTA files, for entropy, fitness, importance, semantic repeats and pruning.
    target
        The target's column, if the program is a bare formula.
    holdout
        Rows to leave out, as for `gp fit`.
    controls
        How many random programs of the same nodes to compare with.
    control_runs
        Folders of runs to draw beside it, such as those with --crossover none.
    output
        Which formula of a model of more than two classes, from 0.
    """
    from pilus.gp.analysis import repeats

    with session(common, LIMITS, data or ()) as run:
        found = repeats(
            program, data, target, holdout=_share_or_column(holdout), controls=controls,
            control_runs=control_runs or (), output=output, seed=run.common.seed or 0,
        )  # fmt: skip
        found.save(run.folder, report=not run.common.no_report)
        run.show(found.lines(), found.record())
    return 0


def _split(words: list[str] | None) -> list[str] | None:
    """Names may also be joined by commas, but a comma before a space is part of a name."""
    return words and [part for word in words for part in re.split(",(?! )", word) if part]


def _share_or_column(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
