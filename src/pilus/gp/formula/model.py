"""A fitted model: its formulas, their predictions, and model.json."""

from __future__ import annotations

import json
import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from pilus.errors import InputError
from pilus.formats.atomic import write_text
from pilus.formats.tables import Table
from pilus.formats.text import read_text
from pilus.gp.data.columns import (
    Columns,
    cells_of,
    is_path,
    lagged,
    numbers_of,
    open_columns,
    time_order,
)
from pilus.gp.data.derived import Derived
from pilus.gp.data.losses import probabilities, winners
from pilus.gp.data.observations import as_matrix
from pilus.gp.formula.formula import ARITY, Formula
from pilus.numerics.arrays import Array, Floats
from pilus.version import __version__

MODEL_FORMAT = 2
MAX_CHARACTERS = 2**27


@dataclass(frozen=True, repr=False)
class Model:
    """A formula for a target. For classes it is a logit: the second class's, or one for each.

    Attributes
    ----------
    formulas
        One; or one for each of several targets, or of more than two classes.
    target, classes
        The name of what is predicted, and its classes if it has any.
    lags, time
        For a series: the lags of the target that are the last inputs, and the column of time.
    derived
        The inputs that are made from a column of categories, dates or groups.
    targets
        The names of several targets, of which `target` is the first.
    """

    formulas: tuple[Formula, ...]
    target: str = "y"
    classes: tuple[Any, ...] = ()
    lags: tuple[int, ...] = ()
    time: str | None = None
    derived: tuple[Derived, ...] = ()
    targets: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The names of its inputs."""
        return self.formulas[0].names

    @property
    def size(self) -> int:
        """The nodes of its largest formula, counted as SymPy does."""
        return max(formula.size for formula in self.formulas)

    @property
    def formula(self) -> Any:
        """The formula as text; a list where there are several."""
        return self._each(str)

    def sympy(self) -> Any:
        """The formula as a SymPy expression; a list where there are several."""
        return self._each(Formula.sympy)

    def latex(self) -> Any:
        """The formula in LaTeX; a list where there are several."""
        return self._each(Formula.latex)

    def outputs(self, data: Any) -> Floats:
        """The formulas' values as (formulas, rows).

        `data` is an array with the columns `names`; or a file, a data frame or a dict, of which
        only the columns in use are needed. A row gives NaN, and is named in a warning, if it is
        outside a formula's domain or has a missing value or an unknown category. The rows of a
        series that have no past give NaN too.
        """
        x, known = self._inputs(data)
        outputs = self.on(x)
        outputs[:, ~known] = np.nan
        if len(rows := np.flatnonzero(np.isnan(outputs).any(axis=0) & known)):
            lines = isinstance(data, Table)
            listed = ", ".join(map(str, (data.lines[rows] if lines else rows)[:10].tolist()))
            warnings.warn(
                f"no prediction for {len(rows):,} of {len(x):,} rows, which are outside the "
                "formula's domain or have a missing value or an unknown category: "
                f"{'lines' if lines else 'rows (from 0)'} {listed}{', ...' * (len(rows) > 10)}",
                RuntimeWarning, stacklevel=3,
            )  # fmt: skip
        return outputs

    def on(self, x: Floats) -> Floats:
        """The formulas' values on an array of their inputs; NaN where one is not finite."""
        outputs = np.array([formula(x) for formula in self.formulas])
        outputs[np.isinf(outputs)] = np.nan
        return outputs

    def predict(self, data: Any) -> Array:
        """A value for each row, or as (rows, targets); or a class, None where there is none."""
        outputs = self.outputs(data)
        if self.classes:
            return labelled(np.array(self.classes), outputs)
        return outputs.T if self.targets else outputs[0]

    def predict_proba(self, data: Any) -> Floats:
        """Each class's probability, as (rows, classes)."""
        if not self.classes:
            raise InputError("a regression has no probabilities")
        return chances(self.outputs(data))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a JSON file, which `load_model` reads."""
        record = {"format": MODEL_FORMAT, "version": __version__, "target": self.target}
        more: dict[str, Any] = {
            "inputs": self.names,
            "classes": self.classes,
            "lags": self.lags,
            "time": self.time,
        }
        more |= {"derived": [each._asdict() for each in self.derived], "targets": self.targets}
        formulas = [{"text": str(formula)} | stored(formula) for formula in self.formulas]
        write_text(Path(path), json.dumps(record | more | {"formulas": formulas}) + "\n")

    def __repr__(self) -> str:
        if not self.classes:
            named = zip(self.targets or [self.target], self.formulas, strict=True)
            return "\n".join(f"{target} = {formula}" for target, formula in named)
        pairs = zip(self.classes[-len(self.formulas) :], self.formulas, strict=True)
        return "\n".join(f"logit({self.target} = {label}) = {formula}" for label, formula in pairs)

    def _each(self, show: Any) -> Any:
        shown = [show(formula) for formula in self.formulas]
        return shown if len(shown) > 1 else shown[0]

    def _inputs(self, data: Any) -> tuple[Floats, Array]:
        """The input matrix, and which of its rows are known."""
        framed = all(isinstance(name, str) for name in getattr(data, "columns", [0]))
        if not (framed or is_path(data) or isinstance(data, Mapping | Table | Columns)):
            x = as_matrix(data, self.names)[0]
            return x, np.ones(len(x), np.bool_)
        table = data if isinstance(data, Table | Columns) else open_columns(data)
        x, known = np.zeros((len(self.names), len(table))).T, np.ones(len(table), np.bool_)
        plain = len(self.names) - len(self.lags)
        derived, cells = {each.name: each for each in self.derived}, cache(partial(cells_of, table))
        for j in sorted({j for formula in self.formulas for j in formula.used if j < plain}):
            made = derived.get(self.names[j])
            x[:, j] = made.read(cells(made.column)) if made else numbers_of(table, self.names[j])
        if self.lags:
            rows = time_order(table, self.time)
            x[rows, plain:] = lagged(numbers_of(table, self.target)[rows], self.lags, pad=True)[0]
            known[rows[: max(self.lags)]] = False
        return x, known


def labelled(classes: Array, outputs: Floats) -> Array:
    """The class that each row's logits choose; None where they are undefined."""
    labels, undefined = classes[winners(outputs)], np.isnan(outputs).any(axis=0)
    return np.where(undefined, np.array(None), labels) if undefined.any() else labels


def chances(outputs: Floats) -> Floats:
    """The probabilities as (rows, classes); NaN where the logits are undefined."""
    return np.where(
        np.isnan(outputs.T).any(axis=1, keepdims=True), np.nan, probabilities(outputs.T)
    )


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read model.json, or that of a run's folder. It is plain data, and nothing in it is run.

    Parameters
    ----------
    path
        The file, or the folder that holds it.
    """
    file = Path(path) / "model.json" if os.path.isdir(path) else Path(path)
    record = read_record(file)
    try:
        names, classes, lags = (tuple(record[key]) for key in ("inputs", "classes", "lags"))
        formulas = tuple(restored(entry, names) for entry in record["formulas"])
        derived = tuple(Derived(**entry) for entry in record.get("derived", ()))
        targets = tuple(record.get("targets", ()))
        texts = (*names, *targets, record["target"], record["time"] or "")
        for each in derived:
            texts += (
                each.name,
                each.column,
                each.origin or "",
                each.form or "",
                *(each.values or ()),
            )
            if not all(map(math.isfinite, dict(each.values or {}).values())):
                raise ValueError(f"the values of {each.name} are not numbers")
        sound = all(isinstance(text, str) for text in texts) and len(lags) <= len(names)
        sound &= all(isinstance(lag, int) and lag > 0 for lag in lags) and len(classes) != 1
        sound &= all(isinstance(label, str | int | float) for label in classes)
        if not sound or len(formulas) != (len(classes) if len(classes) > 2 else len(targets) or 1):
            raise ValueError("its parts do not fit together")
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"{file} is no model of Pilus, or is damaged: {error!r}") from None
    return Model(formulas, record["target"], classes, lags, record["time"], derived, targets)


def read_record(file: Path) -> Any:
    """The JSON of a model or of a run's programs, if this version knows its format."""
    text = read_text(file, MAX_CHARACTERS)
    try:
        record = json.loads(text)
        later = record["format"] > MODEL_FORMAT
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{file} was not written by `pilus gp fit`, or is damaged") from None
    if later:
        raise InputError(f"{file} is from a later Pilus; upgrade to open it")
    return record


def stored(formula: Formula) -> dict[str, Any]:
    return {"steps": formula.steps, "listing": formula.listing}


def restored(entry: Any, names: tuple[str, ...]) -> Formula:
    """The inverse of `stored`, checked."""
    steps = tuple(map(tuple, entry["steps"]))
    for i, (name, *rest) in enumerate(steps or [("none",)]):
        if name == "number":
            sound = len(rest) == 1 and math.isfinite(rest[0])
        else:
            count, limit = (1, len(names)) if name == "input" else (ARITY[name], i)
            sound = len(rest) == count and all(type(k) is int and 0 <= k < limit for k in rest)
        if not sound:
            raise ValueError(f"step {i} is wrong")
    return Formula(steps, names, tuple((str(line), bool(kept)) for line, kept in entry["listing"]))
