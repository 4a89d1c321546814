"""Pieces of other donors' genomes, tried in the gift that a recipient has kept."""

from __future__ import annotations

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Array
from pilus.numerics.streams import generator
from pilus.operators.gomea.linkage import linkage_sets

PARTS = 4
"""The most sets of linked genes in one piece."""
MISSES = 40
"""The pieces in a row that may fail, for each gene in which a donor differs."""
TURNS = 2
"""How often each set is tried on its own, each time from a donor drawn anew."""
DRAWS = 50
"""After so many draws of pieces that have been tried, none is taken to be left."""


def try_piece(dish: Dish, donors: Array, kept: Memory) -> Population | None:
    """Keep the last piece if it was a gain, and name the next; None once pieces no longer pay.

    Genes that vary together among the donors travel together. Each such set is first tried on its
    own, and then a few at a time.
    """
    if (memory := dish.memory.get("pieces")) is None:
        loci, spans = linkage_sets(dish.stream, donors)
        memory = dish.memory["pieces"] = {"loci": loci, "spans": spans, "turn": 0, "failed": 0}
        memory["seen"] = set()
    elif dish.brood.beats(kept["scored"], np.zeros(1, np.int64))[0]:
        better = dish.brood.take([0])
        kept["gain"] += float(kept["scored"].scores[0, 0] - better.scores[0, 0])
        kept.update(genes=better.genes, scored=better)
        memory.update(failed=0, seen=set())
    unlike = donors != kept["genes"][0]
    memory["failed"] += 1
    if not len(memory["spans"]) or memory["failed"] > MISSES * unlike.any(axis=0).sum():
        return None
    for _ in range(DRAWS + len(memory["spans"])):
        genome = _spliced(dish, memory, donors, kept["genes"][0])
        change = np.flatnonzero(genome != kept["genes"][0])
        key = change.tobytes() + genome[0, change].tobytes()
        if len(change) and key not in memory["seen"]:
            memory["seen"].add(key)
            dish.brood = Population.unscored((genome,), dish.fitness.objectives or 1)
            return dish.brood
    return None


def _spliced(dish: Dish, memory: Memory, donors: Array, host: Array) -> Array:
    rng, spans, genome = generator(dish.stream), memory["spans"], host.copy()
    if memory["turn"] < TURNS * len(spans):
        chosen = spans[[memory["turn"] % len(spans)]]
    else:
        chances = 1 / np.ptp(spans, axis=1) ** 2
        chosen = rng.choice(spans, rng.integers(PARTS) + 1, p=chances / chances.sum())
    memory["turn"] += 1
    for start, end in chosen:
        loci = memory["loci"][start:end]
        if len(others := np.flatnonzero((donors[:, loci] != host[:, loci]).any(axis=1))):
            genome[0, loci] = donors[rng.choice(others), loci]
    return genome
