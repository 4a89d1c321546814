from .classic.method import LinearGP, TreeGP
from .constants import Constant
from .data.columns import AMINO_ACIDS, amino_acid_counts, lagged
from .estimators import SymbolicClassifier, SymbolicRegressor
from .examples import mackey_glass
from .fitting import fit
from .formula.formula import Formula
from .formula.model import Model, load_model
from .formula.parsing import parse
from .methods import METHODS
from .repeats.analysis import repeats
from .repeats.result import Repeats
from .result import Candidate, Fit, GPResult
from .sums.method import Sums

__all__ = [
    "AMINO_ACIDS",
    "METHODS",
    "Candidate",
    "Constant",
    "Fit",
    "Formula",
    "GPResult",
    "LinearGP",
    "Model",
    "Repeats",
    "Sums",
    "SymbolicClassifier",
    "SymbolicRegressor",
    "TreeGP",
    "amino_acid_counts",
    "fit",
    "lagged",
    "load_model",
    "mackey_glass",
    "parse",
    "repeats",
]  # fmt: skip
