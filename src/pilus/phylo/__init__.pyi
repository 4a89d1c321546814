from .inference import infer
from .result import PhyloResult

__all__ = [
    "PhyloResult", "infer",
]  # fmt: skip
