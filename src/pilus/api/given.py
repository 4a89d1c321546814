"""What the user asked of a run, in the user's own terms, for its report."""

from __future__ import annotations

from typing import Any

from pilus.formats.spelling import chosen, spelled
from pilus.problems.problem import Compiled, Problem

_NOT_SHOWN = "args", "callback", "checkpoint", "executor", "progress", "seed", "workers"
"""The user's own data, the seed, which the result has, and what cannot change an answer."""


def given_of(options: Any) -> dict[str, str]:
    """The options that do not have their default. A `Problem` is given by its parts."""
    parts: dict[str, str] = {}
    skipped = [*_NOT_SHOWN]
    for name, value in vars(options).items():
        if isinstance(value, Problem):
            parts |= problem_parts(value)
            skipped.append(name)
    own = chosen(options, skipped)
    first = [name for name in ("fitness", "problem", "space") if name in own]
    return parts | {name: own[name] for name in first} | own


def problem_parts(problem: Problem) -> dict[str, str]:
    """A problem's name, and its arguments that do not have their default."""
    built_in = ["fitness", "vectorized"] * isinstance(problem.fitness, Compiled)
    named = {"problem": spelled(problem.name)} if problem.name else {}
    return named | chosen(problem, ["name", "args", "optimum", *built_in])
