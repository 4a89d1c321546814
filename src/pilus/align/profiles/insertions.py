"""Aligning to each other the insertions that added rows have at the same place."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.align.data.family import Family
from pilus.align.pairs.words import Words
from pilus.align.profiles.joining import Clusters, join
from pilus.align.profiles.profile import Aligner, Placed, pair_up, prepared
from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Array, Floats, Ints

SHORTEST = 5
"""A shorter insertion says too little about its partners."""
JOINED_COLUMNS, STRETCH_COLUMNS = 50_000, 200_000
"""Of the insertions at one place, those that make their profile; and those placed in a stretch."""
LEAST_CONFIDENCE = 0.5


class Site(NamedTuple):
    """The runs of residues, from `starts` up to `ends`, that are inserted before a column."""

    column: int
    starts: Ints
    ends: Ints


def shared_sites(family: Family, places: Array) -> list[Site]:
    """Where several rows have a run of residues whose place is -1."""
    loose, first = places < 0, np.zeros(len(places) + 1, np.bool_)
    first[family.offsets] = True
    starts = np.flatnonzero(loose & (first[:-1] | ~np.roll(loose, 1)))
    ends = np.flatnonzero(loose & (first[1:] | ~np.roll(loose, -1))) + 1
    usable = (ends - starts >= SHORTEST) & ~(first[starts] & first[ends])
    starts, ends = starts[usable], ends[usable]
    columns = np.where(first[starts], places[ends % len(places)], places[starts - 1] + 1)
    order = columns.argsort(kind="stable")
    alike = np.split(order, np.flatnonzero(np.diff(columns[order])) + 1)
    return [Site(int(columns[own[0]]), starts[own], ends[own]) for own in alike if len(own) > 1]


def align_site(
    codes: Array, aligner: Aligner, words: Words, site: Site, memory: Memory
) -> list[Array] | None:
    """A task: each inserted residue's new column or -1, and the confidence of those columns.

    The longest distinct runs are joined, and any others are aligned to their profile. A column
    is kept only if several rows are sure to share it.
    """
    texts = [codes[start:end].tobytes() for start, end in zip(site.starts, site.ends, strict=True)]
    distinct = sorted(dict.fromkeys(texts), key=len, reverse=True)
    runs = [np.frombuffer(text, np.uint8).copy() for text in distinct]
    if not memory:
        offsets = np.cumsum([0, *map(len, runs)])
        count = min(max(int(offsets.searchsorted(JOINED_COLUMNS)), 2), len(runs))
        places = np.concatenate([np.arange(len(run), dtype=np.int32) for run in runs])
        placed = Placed(
            np.concatenate(runs), offsets, places, np.ones(count), np.zeros(len(places), "f4")
        )
        alone = Clusters(np.arange(count), np.arange(count + 1))
        joined, profile = join(placed, alone, alone.rows, aligner, words)
        depths = np.bincount(joined.goals + 1)[1:]
        memory.update(profile=profile, confidence=np.where(depths > 1, joined.by_column(), 1.0))
        memory["places"] = np.split(joined.goals, offsets[1:count])
    found, target, work = memory["places"], prepared(memory["profile"]), 0
    while len(found) < len(runs):
        if (work := work + len(target.profile)) > STRETCH_COLUMNS + len(target.profile):
            return None
        found.append(pair_up(aligner.sequence(runs[len(found)]), target, aligner).partners)
    by_text, confidence = dict(zip(distinct, found, strict=True)), memory["confidence"]
    columns = np.concatenate([by_text[text] for text in texts])
    shared = np.bincount(columns + 1, minlength=len(confidence) + 1)[1:] > 1
    kept = shared & (confidence >= LEAST_CONFIDENCE)
    return [np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[columns], confidence[kept]]


def widened(
    places: Array, confidence: Floats, sites: list[Site], answers: list[list[Array]]
) -> tuple[Array, Floats, Ints]:
    """The places and the confidence with the sites' new columns, and where the old columns go."""
    added = np.zeros(len(confidence) + 1, np.int64)
    added[[site.column for site in sites]] = [len(sure) for _, sure in answers]
    goals = np.arange(len(added)) + added.cumsum()
    places, everywhere = np.append(goals, -1).astype(np.int32)[places], np.zeros(goals[-1])
    everywhere[goals[:-1]] = confidence
    for site, (columns, sure) in zip(sites, answers, strict=True):
        first = goals[site.column] - len(sure)
        residues = np.concatenate(list(map(np.arange, site.starts, site.ends)))
        places[residues] = np.where(columns < 0, -1, first + columns)
        everywhere[first : first + len(sure)] = sure
    return places, everywhere, goals[:-1]
