"""`pilus align` and `pilus align score`."""

from __future__ import annotations

from json import dumps
from pathlib import Path
from typing import Any

from cyclopts import App

import pilus
from pilus.align.options import AlignOptions
from pilus.cli.flags import with_flags
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search

app = App(name="align")


@app.default
@with_flags(AlignOptions)
def align(*, limits: Limits = LIMITS, common: Common = COMMON, **given: Any) -> int:
    """Align sequences, improve an alignment, combine several, or add sequences to one."""
    return search(common, limits, pilus.align.refine, **given)


@app.command
def score(test: Path, /, *, reference: Path, json: bool = False) -> int:
    """Give an alignment's accuracy (SP and TC) against a reference.

    Parameters
    ----------
    test
        The alignment to judge.
    reference
        An alignment of the same sequences. If it has both cases, only upper case counts.
    json
        Print the result as JSON.
    """
    found = pilus.align.score(test, reference)
    if json:
        print(dumps(found._asdict()))
    else:
        print(f"SP: {found.sp:.4f} of {found.pairs:,} pairs")
        print(f"TC: {found.tc:.4f} of {found.columns:,} columns")
    return 0
