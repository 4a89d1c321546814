"""Maximum-likelihood trees: `infer` takes an alignment and gives a `PhyloResult`."""

from pilus.phylo.inference import infer
from pilus.phylo.result import PhyloResult

__all__ = ["PhyloResult", "infer"]
