"""`pilus optimize`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import pilus
from pilus.algorithms.names import ALGORITHMS, make_algorithm
from pilus.api.options import SearchOptions
from pilus.cli.flags import with_flags
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search
from pilus.errors import InputError
from pilus.problems import by_name
from pilus.problems.problem import Problem, signs_of
from pilus.problems.userfile import problems_in_file

_ALGORITHM = f"One of {', '.join(ALGORITHMS)}. By default, what measures best on the space."


@with_flags(SearchOptions, "on_error", "timeout", "batch", "asynchronous")
def optimize(
    problem: str,
    /,
    *,
    data: Path | None = None,
    size: Annotated[int | None, Parameter(alias="--dimensions")] = None,
    sack: int | None = None,
    algorithm: Annotated[str | None, Parameter(help=_ALGORITHM)] = None,
    population: int | None = None,
    dishes: int | None = None,
    limits: Limits = LIMITS,
    common: Common = COMMON,
    **given: Any,
) -> int:
    """Optimise a built-in problem, or your own.

    Parameters
    ----------
    problem
        michalewicz, rastrigin, rosenbrock, cec2005-f1 (f2, f3, f5), knapsack, radio, trap, zdt1
        (2, 3) or dtlz2; or FILE.py:NAME, where NAME is a pilus.Problem, or a list or a dict
        of related ones.
    data
        A knapsack file, or the folder of the official CEC 2005 data.
    size
        The number of genes.
    sack
        Which knapsack of the file, from 1.
    population
        The members of each dish of that algorithm.
    dishes
        Its number of dishes.
    """
    file, colon, name = problem.rpartition(":")
    task: Any
    settings = {"data": data, "size": size, "sack": sack}
    if not colon and not problem.endswith(".py"):
        task, inputs = by_name(problem, **settings), [data] if data else []
    elif any(value is not None for value in settings.values()):
        raise InputError("--data, --size and --sack are for the built-in problems")
    else:
        task, inputs = problems_in_file(Path(file or problem), name if colon else ""), [Path(file)]
    shape = {key: n for key, n in (("size", population), ("dishes", dishes)) if n is not None}
    if shape and not algorithm:
        raise InputError("--population and --dishes go with --algorithm")
    method = make_algorithm(algorithm, shape) if algorithm else None
    solve: Callable[..., Any] = pilus.optimize
    if not isinstance(task, Problem):
        first = next(iter(task.values() if isinstance(task, dict) else task))
        rising = signs_of(first.direction or "minimize")[0] < 0
        solve = pilus.maximize_many if rising else pilus.minimize_many
    return search(common, limits, partial(solve, task), *inputs, algorithm=method, **given)
