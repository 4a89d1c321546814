"""Multiple sequence alignment: `refine` makes or improves one, and `score` judges it."""

from pilus.align.accuracy import Accuracy, score
from pilus.align.refinement import refine
from pilus.align.result import AlignResult

__all__ = ["Accuracy", "AlignResult", "refine", "score"]
