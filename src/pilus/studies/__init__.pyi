from .comparison import Comparison
from .design import Grid
from .page import stored_page
from .run import compare

__all__ = [
    "Comparison", "Grid", "compare", "stored_page",
]  # fmt: skip
