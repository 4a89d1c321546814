"""Declaring an option once, as a documented field of a frozen dataclass.

The class's docstring describes its fields under "Parameters". The Python keyword, its help, the
command's flag, the estimator's parameter and the stored setting all come from the two.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from pilus.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_EVERY_SEARCH = "pilus.api.options", "pilus.engine.stops", "pilus.engine.execution"
_SECTION = r"^(?:{})\n-+\n((?:\w.*\n(?!-)|    .*\n)*)"
_ENTRY = re.compile(r"^(\w.*)\n((?:    .*\n)+)", re.MULTILINE)


class Flag(NamedTuple):
    """How a field appears on the command line, where its name and type do not tell.

    Attributes
    ----------
    kind
        The type that is typed, or False if the field has no flag.
    name, alias
        Another name for the flag, and a second one. A field with no default and no such name is
        an argument, not a flag.
    parse
        Turns what was typed into the field's value.
    hyphen
        Whether a value may start with a hyphen.
    more
        For the first field, the help of further inputs that may follow it.
    """

    kind: Any = None
    name: str = ""
    alias: str = ""
    parse: Callable[[Any], Any] | None = None
    hyphen: bool = False
    more: str = ""


def flag(kind: Any = None, *, stored: bool = True, **details: Any) -> dict[str, Any]:
    """A field's metadata: its `Flag`, and whether it is a setting that a checkpoint must match."""
    return {"flag": Flag(kind, **details), "stored": stored}


def own_fields(options: Any) -> list[dataclasses.Field[Any]]:
    """The fields of an options class or object, less those that every search has."""
    kind = options if isinstance(options, type) else type(options)
    bases = [base for base in kind.__mro__ if base.__module__ not in _EVERY_SEARCH]
    fields = {field.name: field for field in dataclasses.fields(kind)}
    return [
        fields[name] for base in bases for name in inspect.get_annotations(base) if name in fields
    ]


def values_of(options: Any, kind: Any) -> dict[str, Any]:
    """Those values of a dataclass that are fields of one of its bases."""
    return {field.name: getattr(options, field.name) for field in dataclasses.fields(kind)}


def parameter_docs(source: Any) -> dict[str, str]:
    """The description of each parameter of a function, or of a class and its bases.

    The lines keep their indentation.
    """
    docs: dict[str, str] = {}
    for owner in reversed(source.__mro__) if isinstance(source, type) else [source]:
        text = inspect.cleandoc(owner.__doc__ or "") + "\n"
        for section in re.findall(_SECTION.format("Parameters|Attributes"), text, re.MULTILINE):
            for names, lines in _ENTRY.findall(section):
                docs |= dict.fromkeys(names.split(", "), lines)
    return docs


def with_parameters(docstring: str | None, docs: Mapping[str, str]) -> str:
    """A docstring with further entries under "Parameters"."""
    text = inspect.cleandoc(docstring or "") + "\n"
    entries = "".join(f"{name}\n{lines}" for name, lines in docs.items())
    if found := re.search(_SECTION.format("Parameters"), text, re.MULTILINE):
        return text[: found.end()] + entries + text[found.end() :]
    later = re.search(r"\n\w+\n-+\n", text)
    at = later.start() if later else len(text)
    return f"{text[:at]}\nParameters\n----------\n{entries}{text[at:]}"


def documented(kind: type[T]) -> type[T]:
    """Add the parameters that a dataclass inherits to its docstring."""
    docs, own = parameter_docs(kind), parameter_docs(type("", (), {"__doc__": kind.__doc__}))
    fields = (field.name for field in dataclasses.fields(cast(Any, kind)))
    names = [name for name in fields if name in docs and name not in own]
    kind.__doc__ = with_parameters(kind.__doc__, {name: docs[name] for name in names})
    return kind


def signature_of(options: Any) -> inspect.Signature:
    """A dataclass's parameters, with its own before those that it inherits."""
    depth = {
        name: depth
        for depth, base in enumerate(options.__mro__)
        for name in vars(base).get("__annotations__", ())
    }
    parameters = inspect.signature(options).parameters.values()
    return inspect.Signature(sorted(parameters, key=lambda p: (p.kind, depth[p.name])))


def front_door(options: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
    """Turn a function of an options class into a function of that class's fields."""
    signature, docs = signature_of(options), parameter_docs(options)

    def decorate(function: Callable[[T], R]) -> Callable[P, R]:
        @functools.wraps(function)
        def door(*arguments: P.args, **keywords: P.kwargs) -> R:
            for name in keywords.keys() - signature.parameters.keys():
                known = ", ".join(signature.parameters)
                raise TypeError(f"unknown keyword {name!r}; {function.__name__} takes {known}")
            return function(options(*arguments, **keywords))

        returned = function.__annotations__["return"]
        vars(door)["__signature__"] = signature.replace(return_annotation=returned)
        door.__doc__ = with_parameters(door.__doc__, {n: docs[n] for n in signature.parameters})
        return door

    return decorate


def made_from(
    options: Callable[P, T], without: Sequence[str] = ()
) -> Callable[[Callable[[R, T], None]], Callable[Concatenate[R, P], None]]:
    """As `front_door`, for a class's `__init__`. The fields in `without` are refused."""
    kept = [p for p in signature_of(options).parameters.values() if p.name not in without]
    docs = parameter_docs(options)

    def decorate(function: Callable[[R, T], None]) -> Callable[Concatenate[R, P], None]:
        def init(self: R, /, *arguments: P.args, **keywords: P.kwargs) -> None:
            for name in keywords.keys() & set(without):
                raise InputError(f"{name} has no meaning for {type(self).__name__}")
            function(self, options(*arguments, **keywords))

        own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        vars(init)["__signature__"] = inspect.Signature([own, *kept])
        init.__doc__ = with_parameters(function.__doc__, {p.name: docs[p.name] for p in kept})
        return init

    return decorate


def fields_from(options: Any, *names: str, **defaults: Any) -> Callable[[type[T]], type[T]]:
    """Make a class a dataclass that also has some of an options class's fields, as keywords.

    It suits scikit-learn, which reads an estimator's parameters from its signature. `defaults`
    names further fields, each with a default of its own.
    """
    known, docs = options.__dataclass_fields__, parameter_docs(options)
    defaults = {name: known[name].default for name in names} | defaults

    def decorate(kind: type[T]) -> type[T]:
        for name, default in defaults.items():
            setattr(kind, name, default)
        kind.__annotations__.setdefault("_", dataclasses.KW_ONLY)
        kind.__annotations__ |= {name: known[name].type for name in defaults}
        if "__init__" in vars(kind):  # from an earlier use of this decorator
            del kind.__init__
        kind.__doc__ = with_parameters(kind.__doc__, {name: docs[name] for name in defaults})
        return dataclasses.dataclass(eq=False, repr=False)(kind)

    return decorate
