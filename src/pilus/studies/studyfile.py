"""Reading a study from its TOML file."""

from __future__ import annotations

import dataclasses
import os
import tomllib
from pathlib import Path
from typing import Any

import pilus
from pilus.errors import InputError, check_option
from pilus.formats.digest import file_digest
from pilus.formats.text import read_text
from pilus.problems import Problem, by_name, from_file
from pilus.problems.userfile import run_file
from pilus.studies.design import Grid, Study, call, combinations, labelled, place

LIMIT = 2**20
OPERATOR_SETTINGS = "selection", "crossover", "mutation", "infection", "transduction"
_TABLES = "algorithms", "problems"
_KEYS = [f.name for f in dataclasses.fields(Study) if f.name not in ("treatments", "inputs")]


def read_study(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keywords of `compare` that a file gives, with the hashes of all that it reads.

    A FILE.py that it names is run.
    """
    text = read_text(path, LIMIT)
    with place(os.fspath(path)):
        try:
            given = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"not valid TOML: {error}") from None
        except (RecursionError, ValueError):
            raise InputError("a value is too long, or nested too deeply") from None
        for key in given:
            check_option("a key", key, ["algorithms", *_KEYS])
        reader = _Reader(Path(path))
        given["algorithms"] = {
            name: reader.algorithm(name, table) for name, table in _entries(given, "algorithms")
        }
        problems = [
            pair
            for name, table in _entries(given, "problems")
            for pair in reader.problems(name, table)
        ]
        given["problems"] = dict(problems)
        if len(problems) > len(given["problems"]):
            raise InputError("two problems have one name; give each a name of its own")
        return given | {"inputs": reader.inputs}


def _entries(given: dict[str, Any], key: str) -> list[tuple[str, dict[str, Any]]]:
    """Tables by name; a plain list of names stands for tables without settings."""
    tables = given.get(key)
    if isinstance(tables, list) and all(isinstance(name, str) for name in tables):
        tables = {name: {} for name in tables}
    if not tables or not isinstance(tables, dict):
        raise InputError(f"give the {key} as tables, [{key}.NAME], or as a list of names")
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise InputError(f"{key}.{name} must be a table; put settings under [{key}.NAME]")
        for stray in table.keys() & {"replicates", "paired", "max_evaluations", *_TABLES}:
            raise InputError(f"{stray} is under [{key}.{name}]; move it above the first table")
    return list(tables.items())


class _Reader:
    """Turns tables into objects. Paths start from the study file's folder."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._modules: dict[Path, dict[str, Any]] = {}
        self.inputs: dict[str, str] = {}
        self._note(path)

    def algorithm(self, name: str, table: dict[str, Any]) -> Grid:
        with place(f"[algorithms.{name}]"):
            kind, settings = _split(table, name)
            own = self._from_python(kind) if ".py" in kind else None
            if own is None or hasattr(own, "plan"):
                for key in settings.keys() & OPERATOR_SETTINGS:
                    listed = settings[key] if isinstance(settings[key], list) else [settings[key]]
                    settings[key] = [made for each in listed for made in self._operators(each)]
            return Grid(kind.lower() if own is None else own, **settings)

    def problems(self, name: str, table: dict[str, Any]) -> list[tuple[str, Problem]]:
        with place(f"[problems.{name}]"):
            kind, settings = _split(table, name)
            points = combinations(settings)
            labels = [label for label, _ in labelled(name, points)]
            return [(x, self._problem(kind, p)) for x, p in zip(labels, points, strict=True)]

    def _problem(self, kind: str, settings: dict[str, Any]) -> Problem:
        if ".py" in kind:
            if settings:
                raise InputError(f"only built-in problems take settings, such as {min(settings)}")
            file, _, name = kind.rpartition(":")
            problem = from_file(self._folder / (file or kind), name)
            self._note(self._folder / file)
            return problem
        if "data" in settings:
            settings = settings | {"data": self._folder / str(settings["data"])}
        try:
            problem = by_name(kind, **settings)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"a setting has the wrong type or value: {error}") from None
        if "data" in settings:
            self._note(settings["data"])
        return problem

    def _operators(self, given: Any) -> list[Any]:
        """The operators of a name, or of a table with a type and perhaps lists of settings."""
        kind, settings = _split(given if isinstance(given, dict) else {"type": given}, None)
        make = self._from_python(kind) if ".py" in kind else _operator(kind)
        if not isinstance(make, type) and not settings:
            return [make]
        return [call(make, point)() for point in combinations(settings)]

    def _from_python(self, kind: str) -> Any:
        file, _, name = kind.rpartition(":")
        path = self._folder / (file or kind)
        if path not in self._modules:
            self._modules[path] = run_file(path)
            self._note(path)
        if (found := self._modules[path].get(name)) is None:
            raise InputError(f"{path} defines no {name!r}; write {file or kind}:NAME")
        return found

    def _note(self, path: Path) -> None:
        if path.is_file():
            self.inputs[str(path)] = file_digest(path)


def _split(table: dict[str, Any], usual: str | None) -> tuple[str, dict[str, Any]]:
    settings = dict(table)
    kind = settings.pop("type", usual)
    if not isinstance(kind, str):
        raise InputError(f'expected a name, as in type = "NAME", not {kind!r:.100}')
    return kind, settings


def _operator(name: str) -> Any:
    """An operator by its Python name, in any letter case and with any dashes."""
    public = {key: getattr(pilus, key) for key in pilus.__all__ if key[0].isupper()}
    operators = {
        key.lower(): made
        for key, made in public.items()
        if isinstance(made, type) and made.__module__.startswith("pilus.operators")
    }
    plain = name.lower().replace("-", "").replace("_", "")
    check_option("the operator", plain, operators)
    return operators[plain]
