"""`pilus gp`."""

from __future__ import annotations

import dataclasses
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import pilus
from pilus.cli.flags import with_flags
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import paths_in, search, session
from pilus.engine.stops import Stops
from pilus.errors import InputError
from pilus.formats.options import TableOptions
from pilus.gp.options import FitOptions, RepeatsOptions

app = App(name="gp", help="Fit a formula to a table by genetic programming.")


@Parameter(name="*", group="Stops")
@dataclass(frozen=True, kw_only=True)
class FitLimits(Stops):
    """The stops, with --target left for the column."""

    target: Annotated[float | None, Parameter(name="--target-fitness")] = None


FIT_LIMITS = FitLimits()


@app.command
@with_flags(FitOptions)
def fit(*, limits: FitLimits = FIT_LIMITS, common: Common = COMMON, **given: Any) -> int:
    """Find a formula that predicts a column."""
    return search(common, Limits(**dataclasses.asdict(limits)), pilus.gp.fit, **given)


@app.command
@with_flags(TableOptions)
def predict(
    model: Path, table: Path, /, *, out: Path | None = None, overwrite: bool = False, **given: Any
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
    import numpy as np

    from pilus.formats.atomic import write_text
    from pilus.formats.csv_out import table_text
    from pilus.gp.data.columns import Columns, open_columns
    from pilus.gp.formula.model import chances, labelled, load_model

    if (
        out
        and out.exists()
        and any(path.exists() and out.samefile(path) for path in (model, table))
    ):
        raise InputError(f"{out} exists, and is an input; name another file")
    if out and (out.is_dir() or (out.exists() and not overwrite)):
        raise InputError(f"{out} exists; name another file, or add --overwrite")
    fitted, rows = load_model(model), open_columns(table, TableOptions(**given))
    outputs = fitted.outputs(rows)
    found: dict[str, Any] = {"name": rows.text("name")} if isinstance(rows, Columns) else {}
    if fitted.classes:
        found["prediction"] = labelled(np.array(fitted.classes, object), outputs).tolist()
        for label, column in zip(fitted.classes, chances(outputs).T, strict=True):
            found[f"probability_{label}"] = column.tolist()
    else:
        names = [f"prediction_{target}" for target in fitted.targets] or ["prediction"]
        found |= dict(zip(names, outputs.tolist(), strict=True))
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
    from pilus.gp.formula.formula import Formula
    from pilus.gp.formula.model import load_model

    forms = {"text": Formula.__repr__, "sympy": Formula.sympy, "latex": Formula.latex}
    check_option("--form", form, forms)
    for formula in load_model(model).formulas:
        print(forms[form](formula))
    return 0


@app.command
@with_flags(RepeatsOptions)
def repeats(*, common: Common = COMMON, **given: Any) -> int:
    """Measure and draw the repeats of a program, or of a run's best programs."""
    files = "nodes.csv", "instructions.csv", "generations.csv", "figures.json"
    with session(common, LIMITS, [Path(given["program"]), *paths_in(given)], files) as run:
        found = pilus.gp.repeats(seed=run.common.seed or 0, **given)
        run.finish(found.lines(), found.record, found.save)
    return 0
