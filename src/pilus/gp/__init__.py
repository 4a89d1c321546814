"""Genetic programming: formulas from tables, and the analysis of repeats in programs.

Names are imported on first use, so that predicting needs neither Numba nor scikit-learn.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

_HOMES = {
    "fitting": "fit",
    "result": "GPResult Candidate",
    "estimators": "SymbolicRegressor SymbolicClassifier",
    "model": "Model load_model",
    "formula": "Formula",
    "parsing": "parse",
    "sums": "Sums",
    "classic": "TreeGP LinearGP",
    "methods": "METHODS",
    "columns": "lagged amino_acid_counts AMINO_ACIDS",
    "examples": "mackey_glass",
    "analysis": "repeats Repeats",
}
_NAMES = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__ = [*_NAMES]


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(f"module 'pilus.gp' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"pilus.gp.{_NAMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
