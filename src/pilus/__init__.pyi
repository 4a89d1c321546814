from . import align, gp, motif, phylo, problems, studies, tsp
from .algorithms.adaptive import CMAES, DE, GOMEA, Annealing
from .algorithms.default import Auto
from .algorithms.genetic import GA, PETRI, RIGA, VEGA, InfectionGA
from .algorithms.nsga2 import NSGA2, NSGA3
from .api.asktell import Optimizer
from .api.features import FeatureSelector
from .api.many.result import ManyResult
from .api.many.solve import maximize_many, minimize_many
from .api.optimize import maximize, minimize, optimize
from .api.result import Result
from .api.run import Status
from .errors import CheckpointError, FitnessError, InputError
from .operators.genetic.crossover import SBX, OnePoint, Order, TwoPoint, Uniform
from .operators.genetic.custom import Crossover, Mutation
from .operators.genetic.mutation import BitFlip, Gaussian, Inversion, Polynomial, Redraw, Swap
from .operators.genetic.regrowth import Regrow
from .operators.genetic.selection import Rank, Roulette, Tournament
from .operators.transfer.conjugation import Conjugation
from .operators.transfer.infection import Infection, RunInfection
from .operators.transfer.transduction import Transduction
from .problems.outcome import Cheap, Outcome
from .problems.problem import Equality, Problem
from .spaces.choice import Choice
from .spaces.custom import CustomSpace
from .spaces.permutation import Permutation
from .spaces.subset import Subset
from .spaces.vectors import Bits, Integer, Real
from .version import __version__

__all__ = [
    "CMAES",
    "DE",
    "GA",
    "GOMEA",
    "NSGA2",
    "NSGA3",
    "PETRI",
    "RIGA",
    "SBX",
    "VEGA",
    "Annealing",
    "Auto",
    "BitFlip",
    "Bits",
    "Cheap",
    "CheckpointError",
    "Choice",
    "Conjugation",
    "Crossover",
    "CustomSpace",
    "Equality",
    "FeatureSelector",
    "FitnessError",
    "Gaussian",
    "Infection",
    "InfectionGA",
    "InputError",
    "Integer",
    "Inversion",
    "ManyResult",
    "Mutation",
    "OnePoint",
    "Optimizer",
    "Order",
    "Outcome",
    "Permutation",
    "Polynomial",
    "Problem",
    "Rank",
    "Real",
    "Redraw",
    "Regrow",
    "Result",
    "Roulette",
    "RunInfection",
    "Status",
    "Subset",
    "Swap",
    "Tournament",
    "Transduction",
    "TwoPoint",
    "Uniform",
    "__version__",
    "align",
    "gp",
    "maximize",
    "maximize_many",
    "minimize",
    "minimize_many",
    "motif",
    "optimize",
    "phylo",
    "problems",
    "studies",
    "tsp",
]  # fmt: skip
