"""Running every kernel of `minimize` once, so that it is compiled and cached.

Each public function is a part that `pilus warmup` may give to a process of its own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pilus.algorithms.adaptive import CMAES, DE, GOMEA, Annealing
from pilus.algorithms.genetic import GA, PETRI, RIGA, VEGA
from pilus.algorithms.nsga2 import NSGA2, NSGA3
from pilus.api.optimize import minimize, optimize
from pilus.numerics.pareto import thinned
from pilus.numerics.spread import dominated
from pilus.operators.genetic.crossover import SBX, OnePoint
from pilus.operators.genetic.mutation import Gaussian, Swap
from pilus.operators.genetic.selection import Rank
from pilus.problems import PROBLEMS
from pilus.spaces.mixed import Mixed
from pilus.spaces.permutation import Permutation
from pilus.spaces.subset import Subset
from pilus.spaces.vectors import Bits, Integer, Real

_EVERY_SPACE = (
    GA(size=8, selection=Rank(), survival="steady"),
    PETRI(size=8, dishes=2, payload="segment"),
    RIGA(size=8),
    VEGA(size=8),
    NSGA2(size=8),
)
_VECTORS = CMAES(), DE(), GA(size=8, crossover=OnePoint())
_NUMBERS = GA(size=8, crossover=SBX(), mutation=Gaussian())


def _on_spaces(suited: dict[Any, tuple[Any, ...]]) -> None:
    """Run on each space the algorithms that suit it, those that suit all, and the default."""
    for space, algorithms in suited.items():
        for algorithm in (*algorithms, *_EVERY_SPACE):
            generations = 15 if isinstance(algorithm, GOMEA) else 2
            minimize(_rugged, space, algorithm=algorithm, max_generations=generations, seed=0)
        minimize(_rugged, space, max_evaluations=40, seed=0)


def reals() -> None:
    _on_spaces({Real(0, 1, 20): (*_VECTORS, _NUMBERS)})
    _on_spaces({Mixed({"bits": Bits(20), "whole": Integer(0, 9)}): (CMAES(),)})
    minimize(_rugged, Real(0, 1, 2), constraints=[_rugged], max_evaluations=20, seed=0)


def integers() -> None:
    _on_spaces({Integer(0, 3, 20): (*_VECTORS, _NUMBERS, GOMEA(size=8))})
    _on_spaces({Integer(0, 1, 20): (CMAES(),)})
    minimize(_rugged, Integer(0, 99, 2), max_evaluations=40, seed=0)


def bits() -> None:
    _on_spaces({Bits(20): (*_VECTORS, GOMEA(size=8))})


def orders() -> None:
    _on_spaces({Permutation(20): (Annealing(), GA(size=8, mutation=Swap()))})
    minimize(_rugged, Subset(9, 3), max_evaluations=40, seed=0)


def problems() -> None:
    optimize(PROBLEMS["dtlz2"](), algorithm=NSGA3(), max_evaluations=5000, seed=0)
    front = np.column_stack([np.arange(4.0), -np.arange(4.0)])
    dominated(front[thinned(front, 3)], front)  # as a long run does, once its front is full
    for make in PROBLEMS.values():
        problem = make()
        optimize(problem, max_evaluations=300, seed=0)
        problem(np.zeros(problem.space.size))


def _rugged(genome: Any) -> float:
    values = genome["bits"] if isinstance(genome, dict) else genome
    return float(np.sin(values @ np.arange(len(values))))
