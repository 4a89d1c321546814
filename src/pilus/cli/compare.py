"""`pilus compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pilus.cli.flags import with_flags
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import resumable, session
from pilus.engine.stops import Budget
from pilus.errors import InputError
from pilus.options import values_of
from pilus.studies.options import StudyOptions


@with_flags(StudyOptions, "replicates")
def compare(
    study: Path, /, *, limits: Limits = LIMITS, common: Common = COMMON, **given: Any
) -> int:
    """Compare algorithms over replicates, with statistics.

    A budget given here replaces the file's. A FILE.py that the file names is run.

    Parameters
    ----------
    study
        A TOML file of algorithms, problems and a budget; `pilus examples` writes one.
    """
    from pilus.studies.run import compare

    # The journal checks what the file says, so a comment or more replicates may be added to it.
    with session(common, limits, ()) as run, resumable(run.folder, run.common):
        common, limits = run.common, run.limits
        if limits.target is not None or limits.patience is not None:
            raise InputError("runs are compared at one budget; leave out --target and --patience")
        found = compare(
            study,
            seed=common.seed,
            workers=common.workers,
            executor=run.executor,
            checkpoint=run.folder,
            progress=False if common.quiet else None,
            **values_of(limits, Budget),
            **given,
        )
        found.save(run.folder, report=not common.no_report)
        run.show(found.lines(), found.record())
    return 0
