from .accuracy import Accuracy, score
from .refinement import refine
from .result import AlignResult

__all__ = [
    "Accuracy", "AlignResult", "refine", "score",
]  # fmt: skip
