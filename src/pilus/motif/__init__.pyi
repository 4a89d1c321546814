from .classifier.features import MotifFeatures
from .classifier.validation import cross_validate
from .discovery import discover
from .result import Motif, MotifResult
from .scanning import scan
from .search.strings import Strings

__all__ = [
    "Motif", "MotifFeatures", "MotifResult", "Strings", "cross_validate", "discover", "scan",
]  # fmt: skip
