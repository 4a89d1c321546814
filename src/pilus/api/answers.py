"""Checking what a user's functions return, and turning it into the engine's values."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pilus.engine.storage.describe import plain
from pilus.engine.trials import ERROR, Answers, Note, excess
from pilus.errors import AnswerError
from pilus.numerics.arrays import Floats
from pilus.problems.outcome import Outcome

EXTRAS = "extras"


class Missing(NamedTuple):
    """Stands for the answer of a call that failed or was not made, with a note of why."""

    note: Note


RETURNED_NONE = Missing({ERROR: "the fitness returned None"})


def as_values(returned: Any, count: int, constraint: bool = False) -> Floats:
    """Check the answers for `count` genomes, and shape them as (count, columns)."""
    name = "a constraint" if constraint else "the fitness"
    try:
        values = np.asarray(returned)
        if values.dtype == object and all(hasattr(x, "__float__") for x in values.flat):
            values = values.astype(np.float64)
    except (TypeError, ValueError):
        raise AnswerError(f"{name} must return the same count of numbers for each genome") from None
    if values.dtype.kind not in "fiub":
        odd = next((x for x in values.ravel().tolist() if not hasattr(x, "__float__")), returned)
        raise AnswerError(f"{name} must return a number, not {reprlib.repr(odd)}")
    if constraint and values.dtype.kind == "b":
        raise AnswerError(
            "a constraint must return a number that is <= 0 when it is met, not True or False; "
            "for a <= b, return a - b"
        )
    if values.ndim not in (1, 2) or len(values) != count or not values.size:
        raise AnswerError(
            f"{name} gave the shape {values.shape} for {count} genomes; it must give one number "
            "for each, or one row of objectives"
        )
    return np.array(values.reshape(count, -1), np.float64, order="C")


def split(returned: Any, count: int) -> Any:
    """A vectorised function's answer as a list with one `Outcome` a genome, if it is one."""
    if not isinstance(returned, Outcome):
        return returned
    values, limits = as_values(returned.value, count), returned.constraints
    limits = [None] * count if limits is None else as_values(limits, count, constraint=True)
    for name, extra in returned.extras.items():
        if not hasattr(extra, "__len__") or len(extra) != count:
            raise AnswerError(f"the extra {name!r} must have an entry for each of {count} genomes")
    extras = {name: list(extra) for name, extra in returned.extras.items()}
    return [
        Outcome(values[row], limits[row], **{name: x[row] for name, x in extras.items()})
        for row in range(count)
    ]


def gathered(
    answers: Any, limits: Sequence[Any], count: int, objectives: int, none_fails: bool
) -> Floats:
    """The values of some genomes, from the fitness's answers and those of each constraint.

    If there are `limits`, a last column holds the violation.
    """
    notes: dict[int, Note] = {}
    own = None
    if isinstance(answers, list | tuple) and not _ODD.isdisjoint(map(type, answers)):
        answers, own = _unpacked(answers, notes, none_fails)
    values = _block(answers, count, notes, objectives, constraint=False)
    if not (limits or notes or own):
        return values
    blocks = [_block(limit, count, notes, 1, constraint=True) for limit in limits]
    blocks += [_block(own, count, notes, 1, constraint=True)] if own else []
    if not blocks:
        return Answers.of(values, None, notes)
    constraints = np.hstack(blocks)
    values[np.isnan(constraints).any(axis=1)] = np.nan
    if limits:
        values = np.column_stack([values, excess(constraints)])
    return Answers.of(values, constraints, notes)


_ODD = {Outcome, Missing, type(None)}


def _unpacked(answers: Sequence[Any], notes: dict[int, Note], none_fails: bool) -> tuple[Any, Any]:
    """The answers' values, and their constraints if any has some. Extras go into `notes`."""
    values, limits = [], []
    for row, answer in enumerate(answers):
        outcome = answer if isinstance(answer, Outcome) else Outcome(answer)
        if outcome.extras:
            notes[row] = {EXTRAS: {name: _kept(x) for name, x in outcome.extras.items()}}
        failed = outcome.value is None and (none_fails or outcome is answer)
        values.append(RETURNED_NONE if failed else outcome.value)
        given = outcome.constraints
        limits.append(given if given is not None and np.size(given) else Missing({}))
    lacking = [type(limit) is Missing for limit in limits]
    if all(lacking):
        return values, None
    for value, lacks in zip(values, lacking, strict=True):
        if lacks and type(value) is not Missing and np.isfinite(as_values([value], 1)).all():
            raise AnswerError(
                "one Outcome has constraints and another has none; always give the same number"
            )
    return values, limits


def _block(
    answers: Any, count: int, notes: dict[int, Note], least: int, constraint: bool
) -> Floats:
    """One function's answers as (count, columns), with NaN where one is missing."""
    if not isinstance(answers, list) or len(answers) != count:
        return as_values(answers, count, constraint)
    if Missing not in map(type, answers):
        try:
            return as_values(answers, count, constraint)
        except AnswerError:
            pass  # a lone NaN may stand for several numbers; all else is refused below
    known = {}
    for row, answer in enumerate(answers):
        if type(answer) is not Missing:
            known[row] = as_values(
                [answer] if np.isscalar(answer) else [_flat(answer)], 1, constraint
            )
        elif answer.note:
            notes[row] = answer.note | notes.get(row, {})
    known = {row: values for row, values in known.items() if not np.isnan(values).all()}
    widths = sorted({values.shape[1] for values in known.values()})
    if len(widths) > 1:
        raise AnswerError(
            f"{'the constraints' if constraint else 'the fitness'} must give the same count of "
            f"numbers for each genome, not {widths[0]} and {widths[-1]}"
        )
    block = np.full((count, widths[0] if widths else least), np.nan)
    for row, values in known.items():
        block[row] = values
    return block


def _flat(answer: Any) -> Any:
    return answer.ravel() if isinstance(answer, np.ndarray) else answer


def _kept(extra: Any) -> Any:
    """An extra as plain data, which a checkpoint can hold."""
    if isinstance(extra, Mapping):
        return {str(name): _kept(item) for name, item in extra.items()}
    if isinstance(extra, list | tuple):
        return [_kept(item) for item in extra]
    if hasattr(extra, "tolist"):
        return _kept(listed) if isinstance(listed := extra.tolist(), list) else plain(listed)
    return extra if extra is None or type(extra) in (bool, int, float, str) else str(extra)
