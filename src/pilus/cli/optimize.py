"""`pilus optimize`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search
from pilus.errors import InputError


def optimize(
    problem: str,
    /,
    *,
    data: Path | None = None,
    size: Annotated[int | None, Parameter(alias="--dimensions")] = None,
    sack: int | None = None,
    algorithm: str | None = None,
    population: int | None = None,
    dishes: int | None = None,
    on_error: str = "raise",
    timeout: float | None = None,
    limits: Limits = LIMITS,
    common: Common = COMMON,
) -> int:
    """Optimise a built-in problem, or your own.

    Parameters
    ----------
    problem
        michalewicz, rastrigin, rosenbrock, cec2005-f1 (f2, f3, f5), knapsack, radio, trap, zdt1
        (2, 3) or dtlz2; or FILE.py:NAME, where NAME is a pilus.Problem.
    data
        A knapsack file, or the folder of the official CEC 2005 data.
    size
        The number of genes.
    sack
        Which knapsack of the file, from 1.
    algorithm
        cmaes, de, gomea, annealing, nsga2, ga, petri, riga, vega or infection-ga. By default,
        what measures best on the space.
    population
        The members of each dish of that algorithm.
    dishes
        Its number of dishes.
    on_error
        When the fitness fails: raise (save and stop), or worst (rank the genome last).
    timeout
        The seconds after which a call of the fitness has failed.
    """
    from pilus.algorithms.names import make_algorithm
    from pilus.api.optimize import optimize
    from pilus.problems import by_name, from_file

    file, colon, name = problem.rpartition(":")
    settings = {"data": data, "size": size, "sack": sack}
    if not colon and not problem.endswith(".py"):
        task, inputs = by_name(problem, **settings), [data] if data else []
    elif any(value is not None for value in settings.values()):
        raise InputError("--data, --size and --sack are for the built-in problems")
    else:
        task, inputs = from_file(Path(file or problem), name if colon else ""), [Path(file)]
    shape = {key: n for key, n in (("size", population), ("dishes", dishes)) if n is not None}
    if shape and not algorithm:
        raise InputError("--population and --dishes go with --algorithm")
    method = make_algorithm(algorithm, shape) if algorithm else None
    return search(
        common,
        limits,
        inputs,
        lambda options: optimize(
            task, algorithm=method, on_error=on_error, **(options | {"timeout": timeout})
        ),
    )
