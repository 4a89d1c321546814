"""Taking an object from a user's Python file."""

from __future__ import annotations

import runpy
import sys
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from pilus.errors import InputError
from pilus.problems.problem import Problem

guard: ContextVar[Callable[[Path], None] | None] = ContextVar("guard", default=None)
"""A command's check of each Python file, which is called before the file is run."""


def run_file(path: Path) -> dict[str, Any]:
    """Run a Python file as a module that can import its neighbours, and return its names."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if check := guard.get():
        check(path)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    try:
        # No such module stays imported, so its functions travel to workers by value.
        return runpy.run_path(str(path), run_name="pilus_user_file")
    except (Exception, SystemExit) as error:
        frame, line = error.__traceback__, ""
        while frame:
            line = (
                f", line {frame.tb_lineno}"
                if frame.tb_frame.f_code.co_filename == str(path)
                else line
            )
            frame = frame.tb_next
        raise InputError(f"{path}{line}: {type(error).__name__}: {error}") from error


def from_file(path: Path, name: str) -> Problem:
    """The `Problem` of this name in a Python file.

    Parameters
    ----------
    path, name
        The file, which is run, and the name of a variable in it.
    """
    return _named(run_file(path), path, name)


def problems_in_file(path: Path, name: str) -> Problem | list[Problem] | dict[Any, Problem]:
    """As `from_file`, where the name may also stand for a list or a dict of problems."""
    names = run_file(path)
    if isinstance(many := names.get(name), list | tuple | dict) and many:
        items = list(many.values() if isinstance(many, dict) else many)
        if all(isinstance(item, Problem) for item in items):
            return many if isinstance(many, dict) else items
    return _named(names, path, name)


def _named(names: dict[str, Any], path: Path, name: str) -> Problem:
    if not isinstance(problem := names.get(name), Problem):
        found = ", ".join(key for key, value in names.items() if isinstance(value, Problem))
        raise InputError(
            f"{path} has no pilus.Problem named {name!r}; write {path}:NAME "
            f"({f'it has {found}' if found else 'it defines none'})"
        )
    return problem
