"""The errors that Pilus raises, and the checks on settings that raise them."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A setting or a file that Pilus cannot use. The message names the place and the cure.

    Parameters
    ----------
    message
        What is wrong. The middle of a very long one is left out.
    """

    def __init__(self, message: str) -> None:
        # A message may quote a word of a damaged file, which can be of any length.
        super().__init__(message if len(message) <= 1500 else f"{message[:700]}...{message[-700:]}")


class CheckpointError(InputError):
    """A checkpoint that is damaged, or that belongs to another run.

    Parameters
    ----------
    message
        What is wrong, and the cure.
    """


class AnswerError(InputError):
    """A fitness that answered with the wrong shape or type. `result` is the run so far, if any."""

    result: Any = None


class FitnessError(RuntimeError):
    """The fitness function failed.

    Attributes
    ----------
    message
        What went wrong.
    genome
        The genome that it failed on; the whole batch for a vectorised function.
    result
        The result so far, if any genome had been scored.
    """

    def __init__(self, message: str, genome: Any = None) -> None:
        super().__init__(message)
        self.message, self.genome = message, genome
        self.result: Any = None


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Require a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_counts(owner: Any, **least: int) -> None:
    """Require that each named attribute is None, or a whole number of at least so much."""
    for name, bound in least.items():
        if (value := getattr(owner, name)) is not None:
            check_count(name, value, bound)


def check_rate(name: str, value: Any) -> None:
    """Require a probability."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be between 0 and 1, not {value!r}")


def check_positive(name: str, value: Any) -> None:
    """Require a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}")


def check_option(name: str, value: Any, options: Collection[str]) -> None:
    """Require one of the named options."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}; not {value!r}")


def check_memory(what: str, needed: float) -> None:
    """Refuse work that needs more bytes than this process may take."""
    if needed < 2**26:
        return
    from pilus.memory import free_memory

    free, where = free_memory()
    if needed > free:
        raise InputError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, and "
            f"{max(free, 0) / 2**30:,.1f} GiB is free {where}; make it smaller"
        )
