"""Genetic programming: formulas from tables, and the analysis of repeats in programs.

Names are imported on first use, so that predicting needs neither Numba nor scikit-learn.
"""

from __future__ import annotations

from typing import Any

from pilus.lazy import imported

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
    return imported(__name__, _NAMES, name)


def __dir__() -> list[str]:
    return __all__
