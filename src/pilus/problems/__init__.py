"""Built-in problems. Each carries its space and direction."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from pilus.errors import InputError, check_option
from pilus.problems.cec2005 import cec2005
from pilus.problems.classic import michalewicz, rastrigin, rosenbrock
from pilus.problems.fronts import dtlz2, zdt
from pilus.problems.knapsack import knapsack
from pilus.problems.problem import Problem
from pilus.problems.radio import radio
from pilus.problems.trap import trap
from pilus.problems.userfile import from_file

__all__ = [
    "PROBLEMS", "Problem", "by_name", "cec2005", "dtlz2", "from_file", "knapsack", "michalewicz",
    "radio", "rastrigin", "rosenbrock", "trap", "zdt",
]  # fmt: skip

PROBLEMS: dict[str, Callable[..., Problem]] = {
    "michalewicz": michalewicz,
    "rastrigin": rastrigin,
    "rosenbrock": rosenbrock,
    **{f"cec2005-f{number}": partial(cec2005, number) for number in (1, 2, 3, 5)},
    "knapsack": knapsack,
    "radio": radio,
    "trap": trap,
    **{f"zdt{number}": partial(zdt, number) for number in (1, 2, 3)},
    "dtlz2": dtlz2,
}


def by_name(name: str, **settings: Any) -> Problem:
    """A built-in problem, with those of the settings that are not None.

    Parameters
    ----------
    name
        A key of `PROBLEMS`.
    settings
        Keywords of that problem's function.
    """
    check_option("the problem", name.lower(), PROBLEMS)
    make = PROBLEMS[name.lower()]
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given.keys() - inspect.signature(make).parameters.keys():
        raise InputError(f"the problem {name} takes no {key}")
    return make(**given)
