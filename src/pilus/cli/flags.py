"""A command's flags, from the fields of an options class."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator
from inspect import Parameter as Argument
from types import SimpleNamespace
from typing import Annotated, Any, get_origin, get_type_hints

from cyclopts import Parameter

from pilus.options import Flag, own_fields, parameter_docs

Command = Callable[..., int]


def with_flags(options: Any, *names: str) -> Callable[[Command], Command]:
    """Give a command the flags of a class's own fields, or of the named ones.

    Their values reach it as keywords, under the fields' names.
    """
    fields = [options.__dataclass_fields__[name] for name in names] or own_fields(options)
    flags = {field.name: field.metadata.get("flag", Flag()) for field in fields}
    fields = [field for field in fields if flags[field.name].kind is not False]
    docs = parameter_docs(options)

    def decorate(function: Command) -> Command:
        own = inspect.signature(function, eval_str=True).parameters.values()
        added = [a for field in fields for a in _arguments(options, field, docs[field.name])]
        arguments = [*added, *(a for a in own if a.kind is not Argument.VAR_KEYWORD)]
        signature = inspect.Signature(sorted(arguments, key=lambda argument: argument.kind))

        def command(*typed: Any, **keywords: Any) -> int:
            given = dict(signature.bind_partial(*typed).arguments) | keywords
            for name in given.keys() & flags.keys():
                if flags[name].more:
                    given[name] = [given[name], *given.pop("more", ())]
                elif (parse := flags[name].parse) and given[name] is not None:
                    given[name] = parse(given[name])
            first = [given.pop(a.name) for a in own if a.kind is Argument.POSITIONAL_ONLY]
            return function(*first, **given)

        command.__name__, command.__doc__ = function.__name__, function.__doc__
        vars(command)["__signature__"] = signature
        command.__annotations__ = {argument.name: argument.annotation for argument in arguments}
        return command

    return decorate


def _arguments(options: Any, field: dataclasses.Field[Any], doc: str) -> Iterator[Argument]:
    flag: Flag = field.metadata.get("flag", Flag())
    kind, default = flag.kind, field.default
    if kind is None:  # only this annotation is evaluated, since others may name heavy modules
        owner = next(
            base for base in options.__mro__ if field.name in inspect.get_annotations(base)
        )
        holder = SimpleNamespace(__annotations__={"kind": field.type})
        kind = get_type_hints(holder, vars(sys.modules[owner.__module__]))["kind"]
    details: dict[str, Any] = {"name": flag.name or None, "alias": flag.alias or None}
    details["help"] = " ".join(doc.split())
    if get_origin(kind) is list:
        details["consume_multiple"], default = True, None
    if default is True:
        details["negative"] = f"--no-{field.name.replace('_', '-')}"
    details["allow_leading_hyphen"] = flag.hyphen
    annotated = Annotated[kind | None if default is None else kind, Parameter(**details)]  # type: ignore[valid-type]
    if default is not dataclasses.MISSING:
        yield Argument(field.name, Argument.KEYWORD_ONLY, default=default, annotation=annotated)
    elif flag.name:
        yield Argument(field.name, Argument.KEYWORD_ONLY, annotation=annotated)
    else:
        yield Argument(field.name, Argument.POSITIONAL_ONLY, annotation=annotated)
    if flag.more:
        more = Annotated[kind, Parameter(help=flag.more)]  # type: ignore[valid-type]
        yield Argument("more", Argument.VAR_POSITIONAL, annotation=more)
