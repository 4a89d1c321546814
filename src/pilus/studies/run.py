"""`compare`: a study from its description to its result."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import secrets
from functools import partial
from typing import TYPE_CHECKING, Any

from pilus.errors import InputError
from pilus.options import front_door
from pilus.studies.design import BUDGETS, Study, place, problems_of, treatments_of
from pilus.studies.edits import changed_score, recipe
from pilus.studies.journal import Journal, run_seed
from pilus.studies.options import StudyOptions
from pilus.studies.studyfile import read_study
from pilus.studies.tidy import run_key, tidy_rows, write_rows
from pilus.studies.trial import Trial, run_trial

if TYPE_CHECKING:
    from pilus.studies.comparison import Comparison


RESCORED = 3


@front_door(StudyOptions)
def compare(options: StudyOptions) -> Comparison:
    """Run each algorithm on each problem many times, and test how they differ.

    The budget is that of each run. By default it is the number of evaluations that
    `pilus.minimize` would allow on the problem.

    Examples
    --------
    >>> study = pilus.studies.compare(["ga", "de"], "rastrigin", replicates=6, max_evaluations=200)
    >>> study.runs.shape[0]
    12
    """
    workers, executor, progress = options.workers, options.executor, options.progress
    study, journal = _study(options), Journal(options.checkpoint)
    if study.seed is None:
        seed = (journal.study or {}).get("seed", secrets.randbits(32))
        study = dataclasses.replace(study, seed=seed)
    journal.claim(study.identity())
    for name, problem in study.problems.items():
        for treatment in study.treatments[:RESCORED]:
            stored = journal.rows.get(run_key(name, treatment.name, 1), {})
            if difference := changed_score(problem, stored):
                raise journal.refusal(f"on {name}, {difference}")
    trials = _trials(study, journal.path is not None)
    for key, trial in trials.items():
        if journal.rows.get(key, {}).get("recipe", trial.recipe) != trial.recipe:
            del journal.rows[key]  # it is run again, and its new line replaces the old one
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


def _study(options: StudyOptions) -> Study:
    algorithms, problems = options.algorithms, options.problems
    own = {field.name for field in dataclasses.fields(Study)} - {"problems"}
    given = {name: x for name, x in vars(options).items() if name in own and x is not None}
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


def _trials(study: Study, kept: bool) -> dict[str, Trial]:
    """Every run, replicate by replicate, so that a study cut short is still balanced."""
    assert study.seed is not None
    recipes = {
        name: [recipe(problem, each) for each in study.treatments]
        for name, problem in study.problems.items()
    }
    return {
        run_key(name, each.name, replicate): Trial(
            name, index, replicate,
            run_seed(int(study.seed), name, replicate, None if study.paired else each.name),
            recipes[name][index], kept,
        )
        for replicate in range(1, study.replicates + 1)
        for name in study.problems
        for index, each in enumerate(study.treatments)
    }  # fmt: skip
