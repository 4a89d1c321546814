from .result import TourResult
from .solve import length, solve

__all__ = [
    "TourResult", "length", "solve",
]  # fmt: skip
