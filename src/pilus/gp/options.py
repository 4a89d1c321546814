"""The options of `fit` and of `repeats`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pilus.api.options import RunOptions
from pilus.errors import InputError, check_counts
from pilus.formats.options import TableOptions
from pilus.options import flag

if TYPE_CHECKING:
    from pilus.gp.data.losses import Loss
    from pilus.gp.methods import Method


def _split(words: list[str]) -> list[str]:
    """Names may also be joined by commas, but a comma before a space is part of a name."""
    return [part for word in words for part in re.split(",(?! )", word) if part]


def _lags(words: list[str]) -> list[int]:
    try:
        return [int(lag) for lag in _split(words)]
    except ValueError:
        raise InputError("--lags takes whole numbers, as in --lags 1 2 4") from None


def _units(words: list[str]) -> dict[str, str]:
    pairs = [word.rpartition("=") for word in _split(words)]
    if not all(name for name, _, _ in pairs):
        raise InputError("--units takes COLUMN=UNIT, as in --units v=m/s E=J")
    return {name: unit for name, _, unit in pairs}


def _share_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


_NAMES = flag(list[str], parse=_split)
_HOLDOUT = flag(str, parse=_share_or_column)
_TARGET = flag(str, name="--target")
_TARGETS = flag(list[str], name="--target", parse=lambda words: words if words[1:] else words[0])


@dataclass(frozen=True)
class FitOptions(TableOptions, RunOptions):
    """The arguments of `fit`, the flags of `pilus gp fit`, and the estimators' parameters.

    Parameters
    ----------
    data
        A table (CSV, TSV or xlsx), or protein FASTA files, one a class. In Python also a
        DataFrame, a dict of columns or a 2-D array.
    y
        The column to predict, or several; in Python also their values.
    task
        "regression" or "classification". By default text, and a target such as 0 or 1, are classes.
    columns
        The inputs; by default every other column but labels and row numbers. For an array, its
        columns' names.
    exclude
        Columns to leave out.
    weights
        The column of the rows' weights, such as 1/variance; or in Python their values.
    groups
        The column that names each row's experiment. All get one formula, each with its constants.
    units
        The units of the target and the inputs, as in v=m/s E=J; in Python a dict. Only formulas
        that agree with them are tried. A column without one is a pure number.
    class_weight
        None, "balanced" or a dict by class. With None the probabilities follow the training rows.
        With "balanced" every class counts alike, and they assume equally common classes. "auto"
        is None for the default method and loss, and otherwise "balanced".
    holdout
        Rows to score and not to fit: a share such as 0.25, a column that says "test", or
        COLUMN=VALUE. In a series, a share is the latest rows.
    time
        The column that orders a series: numbers or ISO dates.
    lags
        Add the target so many rows earlier as inputs, as in 1 2 4.
    method
        sums, tree, linear, langdon-bytes, langdon-floats, gpengine, discipulus or tinygp. In
        Python also a `Sums`, `TreeGP` or `LinearGP`.
    functions
        Those that a formula may use, of "+,-,*,/,aq,square,sqrt,pow,exp,log,sin,cos,tanh,asin,atan"
        and "abs,min,max", which are off by default.
    define
        Further functions, each a formula such as "sinh(u) = (exp(u) - exp(-u))/2".
    template
        The form of the formula, with free parts, such as "f(a)*exp(-g(b))"; c() is a constant.
    max_size
        The most nodes of a formula, or instructions of a linear program.
    loss
        "squared", "absolute" or "balanced_accuracy"; or in Python a function.
    start
        A formula to start from, over the columns' names.
    crossover
        For trees subtree, size-fair or homologous; for linear programs two-point or homologous;
        none for mutation only.
    population
        The members of each dish.
    dishes
        The number of dishes.
    transfer_every
        The generations between transfers among the dishes; 0 for none. By default only those of
        several targets or groups pass anything.
    """

    data: Any = field(metadata=flag(Path, more="Further FASTA files. Each file is a class."))
    y: Any = field(default=None, metadata=_TARGETS)
    _: KW_ONLY
    task: str | None = None
    columns: Sequence[str] | None = field(default=None, metadata=_NAMES)
    exclude: Sequence[str] = field(default=(), metadata=_NAMES)
    weights: Any = field(default=None, metadata=flag(str))
    groups: str | None = None
    units: Mapping[str, str] | None = field(default=None, metadata=flag(list[str], parse=_units))
    class_weight: Any = field(default="auto", metadata=flag(False))
    holdout: float | str | None = field(default=None, metadata=_HOLDOUT)
    time: str | None = None
    lags: Sequence[int] = field(default=(), metadata=flag(list[str], parse=_lags))
    method: str | Method = field(default="sums", metadata=flag(str))
    functions: str | Sequence[str] | None = field(default=None, metadata=flag(str))
    define: Sequence[str] | None = field(default=None, metadata=flag(list[str]))
    template: str | None = field(default=None, metadata=flag(hyphen=True))
    max_size: int | None = None
    loss: Loss | None = field(default=None, metadata=flag(str))
    start: str | None = field(default=None, metadata=flag(hyphen=True))
    crossover: str | None = None
    population: int | None = None
    dishes: int | None = None
    transfer_every: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timeout is not None:
            raise InputError("a fit cannot give up on one call, so leave out timeout; use max_time")


@dataclass(frozen=True)
class RepeatsOptions(TableOptions):
    """The arguments of `repeats`, and the flags of `pilus gp repeats`.

    Parameters
    ----------
    program
        A run's folder, a model.json, or a formula. In Python also a result, `Model` or `Formula`.
    data
        The table or FASTA files, for entropy, fitness, importance, semantic repeats and pruning.
    y
        The target, if the program is a bare formula. A model knows its target's name.
    holdout
        Rows to leave out, as in a fit.
    controls
        How many random programs to compare with. Each has the same nodes in a random order.
    control_runs
        Other runs to draw beside it, such as those with mutation only.
    output
        Which formula of a model of more than two classes, from 0.
    seed
        That of the random programs.
    """

    program: Any = field(metadata=flag(str))
    data: Any = field(default=None, metadata=flag(list[Path]))
    y: Any = field(default=None, metadata=_TARGET)
    _: KW_ONLY
    holdout: float | str | None = field(default=None, metadata=_HOLDOUT)
    controls: int = 99
    control_runs: Sequence[Any] = field(default=(), metadata=flag(list[Path]))
    output: int = 0
    seed: int = field(default=0, metadata=flag(False))

    def __post_init__(self) -> None:
        check_counts(self, controls=0, seed=0)
