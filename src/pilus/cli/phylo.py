"""`pilus phylo`."""

from __future__ import annotations

from typing import Any

from cyclopts import App

import pilus
from pilus.cli.flags import with_flags
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search
from pilus.phylo.options import PhyloOptions

app = App(name="phylo")


@app.default
@with_flags(PhyloOptions)
def phylo(
    *, separate: bool = False, limits: Limits = LIMITS, common: Common = COMMON, **given: Any
) -> int:
    """Infer a maximum-likelihood tree, and write it to best.nwk.

    Parameters
    ----------
    separate
        Give each alignment a tree of its own, in trees.nwk and trees.tsv.
    """
    return search(
        common, limits, pilus.phylo.infer_many if separate else pilus.phylo.infer, **given
    )
