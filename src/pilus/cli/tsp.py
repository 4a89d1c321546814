"""`pilus tsp`."""

from __future__ import annotations

from typing import Any

from cyclopts import App

import pilus
from pilus.cli.flags import with_flags
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search
from pilus.tsp.options import TourOptions

app = App(name="tsp")


@app.default
@with_flags(TourOptions)
def tsp(*, limits: Limits = LIMITS, common: Common = COMMON, **given: Any) -> int:
    """Find a shortest tour."""
    return search(common, limits, pilus.tsp.solve, **given)
