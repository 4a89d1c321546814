"""Making and fitting the children of a generation's parents."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.gp.laws.moves import Breeder, release
from pilus.gp.laws.nodes import Node
from pilus.gp.laws.problem import Law, Sample
from pilus.gp.laws.shapes import Shape, Shaper

LITTER = 4
"""The children of one parent, which share its derivatives."""
_SHARED_ROWS = 600
_ONE_AT_A_TIME = threading.Lock()
"""On fewer rows breeding is mostly Python, and threads that do it at once hinder each other."""


class Litter(NamedTuple):
    """A parent and its mate, which may be a `gift`. With `shapes`, each child tries one."""

    parent: Law
    mate: Node
    gift: bool
    shapes: list[Shape]
    seed: int


def bear(litters: Sequence[Litter], sample: Sample) -> list[list[Law]]:
    """Each litter's fitted children."""
    if sample.count >= _SHARED_ROWS:
        return side_by_side(partial(_children, sample), litters)
    with _ONE_AT_A_TIME:
        return [_children(sample, litter) for litter in litters]


@np.errstate(all="ignore")
def _children(sample: Sample, litter: Litter) -> list[Law]:
    (parent, mate, gift, shapes, seed), born = litter, []
    random = Random(seed)
    if shapes:
        trees = list(map(Shaper(parent, sample, random).child, shapes))
    else:
        breeder = Breeder(parent, sample, random)
        trees = [breeder.child(mate, gift) for _ in range(LITTER)]
    if gift:
        trees.append(release(mate.copy(), sample.grammar.positive, random.random() < 0.5))
    for tree in filter(None, trees):
        noise = parent.noise if random.random() < 0.85 else random.randrange(len(sample.rows))
        worth = sample.count if random.random() < 0.6 else min(sample.count, 24)
        if law := sample.fit(tree, noise, worth, parent.error + (3 if gift else 0.7)):
            born.append(law)
    return born
