from .inference import infer
from .many import infer_many
from .result import GeneTrees, PhyloResult

__all__ = [
    "GeneTrees", "PhyloResult", "infer", "infer_many",
]  # fmt: skip
