"""The `pilus` command. Each subcommand is imported only when it is called."""

from __future__ import annotations

import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, Token, convert

from pilus.cores import BLAS_LIMITS
from pilus.errors import FitnessError, InputError
from pilus.version import __version__

TOOLS = {
    "motif": "Discover DNA motifs, and scan for them.",
    "gp": "Fit a formula to a table by genetic programming.",
    "phylo": "Infer a maximum-likelihood tree.",
    "align": "Make or refine a multiple alignment.",
    "tsp": "Find a shortest tour.",
}
"""A line here registers a tool: its package `pilus.NAME`, and its command `pilus.cli.NAME:app`."""

COMMANDS = {
    "optimize": ("optimize:optimize", "Optimise a built-in problem, or your own."),
    **{tool: (f"{tool}:app", summary) for tool, summary in TOOLS.items()},
    "compare": ("compare:compare", "Compare algorithms over replicates, with statistics."),
    "reproduce": ("reproduce:reproduce", "Rerun a source paper's experiments."),
    "resume": ("resume:resume", "Go on with a run, or extend a finished one."),
    "report": ("report:report", "Write the report of a stored run."),
    "examples": ("setup:examples", "Write small generated inputs for every command."),
    "warmup": ("setup:warmup", "Compile everything ahead."),
}


def _converted(kind: Any, tokens: Sequence[Token]) -> Any:
    """As Cyclopts converts a flag's value, but without rounding 10.7 to a whole number."""
    value = convert(kind, tokens)
    if type(value) is int and re.search("[.eE]", text := tokens[0].value) and float(text) != value:
        raise ValueError("it must be a whole number")
    return value


app = App(
    name="pilus",
    help="Evolutionary search in which genes also move sideways.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=(), converter=_converted),
    result_action="return_value",
)
for _name, (_target, _help) in COMMANDS.items():
    app.command(f"pilus.cli.{_target}", name=_name, help=_help)

invocation: list[str] = []
"""The arguments of the command under way, which a run stores for `pilus resume`."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input, 1 for a failure."""
    invocation[:] = sys.argv[1:] if arguments is None else arguments
    try:
        return parsed(invocation)() or 0
    except (InputError, CycloptsError) as error:
        return _fail(error, 2)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except (FitnessError, MemoryError) as error:
        return _fail(error, 1)
    except SystemError as error:  # how Numba passes on a Ctrl-C that comes as a kernel returns
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        return _fail("interrupted", 130)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)


def parsed(arguments: list[str]) -> partial[int]:
    """A command with its arguments bound.

    A flag of several values, as in `--columns a b FILE`, gives up a file that the command lacks.
    """
    parse = partial(app.parse_args, exit_on_error=False, print_error=False)
    try:
        command, bound, _ = parse(arguments)
    except MissingArgumentError:
        flags = [at for at, word in enumerate(arguments) if word.startswith("--")]
        later = range(flags[0] + 2, len(arguments)) if flags else ()
        files = [at for at in later if at - 1 not in flags and os.path.exists(arguments[at])]
        if not files:
            raise
        arguments.insert(flags[0], arguments.pop(files[-1]))
        command, bound, _ = parse(arguments)
    return partial(command, *bound.args, **bound.kwargs)


def program() -> int:
    """`main` as a process of its own, which spares itself some start-up and clean-up."""
    if sys.argv[1:2] and sys.argv[1] in TOOLS:  # none of these runs a user's code
        os.environ.update(dict.fromkeys(BLAS_LIMITS, "1"))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not fail on an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def _fail(message: object, status: int) -> int:
    print(f"pilus: {message}", file=sys.stderr)
    return status
