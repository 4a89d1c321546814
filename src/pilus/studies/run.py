"""`compare`: a study from its description to its result."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import secrets
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from pilus.engine.runner import Setup
from pilus.errors import InputError
from pilus.studies.design import BUDGETS, Study, place, problems_of, treatments_of
from pilus.studies.journal import Journal, run_seed
from pilus.studies.studyfile import read_study
from pilus.studies.tidy import run_key, tidy_rows, write_rows
from pilus.studies.trial import Trial, changed_score, run_trial

if TYPE_CHECKING:
    from pilus.studies.comparison import Comparison


RESCORED = 3


class StudyOptions(TypedDict, total=False):
    """The keywords of `compare` that a study file may give too."""

    title: str | None
    replicates: int | None
    paired: bool | None
    seed: int | None
    max_evaluations: int | None
    max_generations: int | None
    max_time: float | None
    on_error: str | None
    timeout: float | None


def compare(
    algorithms: Any,
    problems: Any = None,
    *,
    workers: int = 1,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **options: Unpack[StudyOptions],
) -> Comparison:
    """Run each algorithm on each problem many times, and test how they differ.

    Parameters
    ----------
    algorithms
        A list, or a dict by name, of algorithms, their names, `Grid`s and outside optimisers:
        ``function(fitness, space, max_evaluations, seed)``. Or, without `problems`, the path of
        a study file, whose values the keywords replace.
    problems
        A list, or a dict by name, of `Problem`s or names of built-in ones.
    replicates
        The runs of each algorithm on each problem; 20 by default.
    paired
        Whether the algorithms share each replicate's seed, which calls for the paired tests.
    max_evaluations, max_generations, max_time
        The budget of each run. By default, the problem's usual number of evaluations.
    seed
        One seed gives one answer. Without it one is drawn, and kept in the result.
    on_error, timeout
        As for `pilus.minimize`.
    workers, executor
        Processes, or any `concurrent.futures.Executor`, to share the runs among.
    checkpoint
        A folder for the journal of finished runs, from which the study goes on if it is there.
    progress
        Whether to show a bar; by default, on a terminal.
    """
    Setup(workers=workers, executor=executor)
    study = _study(algorithms, problems, options)
    journal = Journal(checkpoint)
    if study.seed is None:
        seed = (journal.study or {}).get("seed", secrets.randbits(32))
        study = dataclasses.replace(study, seed=seed)
    journal.claim(study.identity())
    for name, problem in study.problems.items():
        for treatment in study.treatments[:RESCORED]:
            stored = journal.rows.get(run_key(name, treatment.name, 1), {})
            if difference := changed_score(problem, stored):
                raise journal.refusal(f"on {name}, {difference}")
    trials = _trials(study)
    rescue = partial(run_trial, study, workers=workers, executor=executor)
    try:
        journal.run(partial(run_trial, study), trials, workers, executor, progress, rescue)
    except BaseException:
        if journal.path is not None and (rows := tidy_rows(study, trials, journal.rows)):
            with contextlib.suppress(OSError):
                write_rows(journal.path.with_name("runs.csv"), rows)
        raise

    from pilus.studies.comparison import Comparison

    return Comparison.of(study, tidy_rows(study, trials, journal.rows), journal.rows)


def _study(algorithms: Any, problems: Any, options: StudyOptions) -> Study:
    for name in options.keys() - StudyOptions.__optional_keys__:
        raise TypeError(f"compare() got an unknown keyword {name!r}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if problems is not None:
        return _checked(algorithms, problems, **given)
    if not isinstance(algorithms, str | os.PathLike):
        raise InputError("compare takes algorithms and problems, or the path of a study file")
    stored = read_study(algorithms)
    if given.keys() & BUDGETS:
        stored = {name: value for name, value in stored.items() if name not in BUDGETS}
    with place(os.fspath(algorithms)):
        return _checked(**stored | given)


def _checked(algorithms: Any, problems: Any, **settings: Any) -> Study:
    study = Study(treatments=treatments_of(algorithms), problems=problems_of(problems), **settings)
    study.check_pairings()
    return study


def _trials(study: Study) -> dict[str, Trial]:
    """Every run, replicate by replicate, so that a study cut short is still balanced."""
    assert study.seed is not None
    return {
        run_key(name, each.name, replicate): Trial(
            name, index, replicate,
            run_seed(int(study.seed), name, replicate, None if study.paired else each.name),
        )
        for replicate in range(1, study.replicates + 1)
        for name in study.problems
        for index, each in enumerate(study.treatments)
    }  # fmt: skip
