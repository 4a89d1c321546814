from .comparison import Comparison
from .design import Grid
from .run import compare

__all__ = [
    "Comparison", "Grid", "compare",
]  # fmt: skip
