"""Comparisons, their statistics, and the papers' experiments.

Names are imported on first use: a worker needs neither SciPy nor Matplotlib.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pilus.lazy import imported

if TYPE_CHECKING:
    from pilus.studies.comparison import Comparison
    from pilus.studies.design import Grid
    from pilus.studies.page import stored_page
    from pilus.studies.run import compare

__all__ = ["Comparison", "Grid", "compare", "stored_page"]
_HOMES = {"Comparison": "comparison", "Grid": "design", "compare": "run", "stored_page": "page"}


def __getattr__(name: str) -> Any:
    return imported(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
