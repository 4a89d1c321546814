"""A fitted model: its formulas, their predictions, and model.json."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pilus.errors import InputError
from pilus.formats.atomic import write_text
from pilus.formats.tables import Table
from pilus.formats.text import read_text
from pilus.gp.data.columns import Columns, is_path, lagged, open_columns, time_order
from pilus.gp.data.losses import probabilities, winners
from pilus.gp.data.observations import as_matrix
from pilus.gp.formula.formula import ARITY, Formula
from pilus.numerics.arrays import Array, Floats
from pilus.version import __version__

MODEL_FORMAT = 1
MAX_CHARACTERS = 2**27


@dataclass(frozen=True, repr=False)
class Model:
    """A formula for a target. For classes it is a logit: the second class's, or one for each.

    Attributes
    ----------
    formulas
        One, or for more than two classes one for each.
    target, classes
        The name of what is predicted, and its classes if it has any.
    lags, time
        For a series: the lags of the target that are the last inputs, and the column of time.
    """

    formulas: tuple[Formula, ...]
    target: str = "y"
    classes: tuple[Any, ...] = ()
    lags: tuple[int, ...] = ()
    time: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.formulas[0].names

    @property
    def size(self) -> int:
        """The nodes of its largest formula, counted as SymPy does."""
        return max(formula.size for formula in self.formulas)

    @property
    def formula(self) -> Any:
        """As text; a list, by class, for more than two classes. So too `sympy` and `latex`."""
        return self._each(str)

    def sympy(self) -> Any:
        return self._each(Formula.sympy)

    def latex(self) -> Any:
        return self._each(Formula.latex)

    def outputs(self, data: Any) -> Floats:
        """The formulas' values as (formulas, rows).

        `data` is an array with the columns `names`; or a file, a data frame or a dict, of which
        only the columns in use are needed. A series gives NaN for the rows that have no past.
        """
        x, known = self._inputs(data)
        outputs = np.array([formula(x) for formula in self.formulas])
        outputs[:, ~known] = np.nan
        return outputs

    def predict(self, data: Any) -> Array:
        outputs = self.outputs(data)
        return np.array(self.classes)[winners(outputs)] if self.classes else outputs[0]

    def predict_proba(self, data: Any) -> Floats:
        """Each class's probability, as (rows, classes)."""
        if not self.classes:
            raise InputError("a regression has no probabilities")
        return probabilities(self.outputs(data).T)

    def save(self, path: str | os.PathLike[str]) -> None:
        record = {"format": MODEL_FORMAT, "version": __version__, "target": self.target}
        more = {"inputs": self.names, "classes": self.classes, "lags": self.lags, "time": self.time}
        formulas = [{"text": str(formula)} | stored(formula) for formula in self.formulas]
        write_text(Path(path), json.dumps(record | more | {"formulas": formulas}) + "\n")

    def __repr__(self) -> str:
        if not self.classes:
            return f"{self.target} = {self.formulas[0]}"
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
        for j in {j for formula in self.formulas for j in formula.used if j < plain}:
            x[:, j] = table.numbers(self.names[j])
        if self.lags:
            rows = time_order(table, self.time)
            x[rows, plain:] = lagged(table.numbers(self.target)[rows], self.lags, pad=True)[0]
            known[rows[: max(self.lags)]] = False
        return x, known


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
        texts = (*names, record["target"], record["time"] or "")
        sound = all(isinstance(text, str) for text in texts) and len(lags) <= len(names)
        sound &= all(isinstance(lag, int) and lag > 0 for lag in lags) and len(classes) != 1
        sound &= all(isinstance(label, str | int | float) for label in classes)
        if not sound or len(formulas) != (len(classes) if len(classes) > 2 else 1):
            raise ValueError("its parts do not fit together")
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"{file} is no model of Pilus, or is damaged: {error!r}") from None
    return Model(formulas, record["target"], classes, lags, record["time"])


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
