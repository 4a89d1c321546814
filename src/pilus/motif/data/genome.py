"""A genome's chromosomes, and the peaks that are cut from them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from pilus.errors import InputError
from pilus.formats.bed import Interval
from pilus.formats.fasta import stream_fasta

File: TypeAlias = str | os.PathLike[str]

FEW = 0.1
"""The share of peaks that may miss the genome before it is taken for the wrong one."""

_COMPLEMENTS = str.maketrans("ACGTUacgtu", "TGCAAtgcaa")


class Chromosome(Protocol):
    """Text, or a stand-in that reads slices of it from a file."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> str: ...


Visitor: TypeAlias = Callable[[Chromosome, list[Interval]], None]
"""Is shown each chromosome that has peaks, with those, so that one pass serves it too."""


class Cut(NamedTuple):
    """The peaks that lie in the genome, their sequences, and word of any that did not fit."""

    peaks: list[Interval]
    sequences: list[str]
    notes: list[str]


def plain_name(name: str) -> str:
    """A chromosome's name, the same in the styles of UCSC and Ensembl."""
    name = name.lower().removeprefix("chr")
    return "m" if name == "mt" else name


def chromosomes(genome: File) -> Iterator[tuple[str, Chromosome]]:
    """Each in turn: through the genome's index if that is up to date, and else in one pass.

    No index is ever written.
    """
    path = os.fspath(genome)
    indexes = [Path(path + ".fai"), *[Path(path + ".gzi")] * path.endswith((".gz", ".bgz"))]
    if not Path(path).is_file() or not all(
        index.is_file() and index.stat().st_mtime >= Path(path).stat().st_mtime for index in indexes
    ):
        yield from stream_fasta(path)
        return
    import pyfaidx

    try:
        indexed = pyfaidx.Fasta(path, as_raw=True, rebuild=False, build_index=False)
    except (OSError, ValueError, pyfaidx.FastaIndexingError) as error:
        raise InputError(f"cannot use {indexes[0]} ({error}); delete it or make it again") from None
    with closing(indexed):
        for name in indexed.keys():  # noqa: SIM118 (it iterates over records, not names)
            yield name, indexed[name]


def cut(
    peaks: list[Interval], source: str, genome: File, width: int | None, visit: Visitor | None
) -> Cut:
    """Cut out the peaks, or `width` bases around their summits."""
    waiting: dict[str, list[int]] = defaultdict(list)
    for row, peak in enumerate(peaks):
        waiting[plain_name(peak.chromosome)].append(row)
    kept: dict[int, tuple[Interval, str]] = {}
    past: dict[int, str] = {}
    exact: set[int] = set()
    seen: list[str] = []
    for name, chromosome in chromosomes(genome):
        seen.append(name)
        # If a genome has both "1" and "chr1", the name as it is written wins.
        rows = [
            row
            for row in waiting.get(plain_name(name), ())
            if row not in exact and (row not in kept or peaks[row].chromosome == name)
        ]
        for row in rows:
            peak = peaks[row]
            past.pop(row, None)
            if peak.end > len(chromosome):
                past[row] = f"{peak.name} runs past the {len(chromosome):,} bases of {name}"
            if peak.start < len(chromosome):
                kept[row] = _piece(peak, chromosome, width)
            if peak.chromosome == name:
                exact.add(row)
        if visit and rows:
            visit(chromosome, [peaks[row] for row in rows])
        if len(exact) == len(peaks):
            break

    unknown = [x.chromosome for row, x in enumerate(peaks) if row not in kept and row not in past]
    causes = list(past.values())[:1]
    if unknown:
        names = ", ".join(seen[:3]) + ", ..." * (len(seen) > 3)
        causes.insert(0, f"it has no {unknown[0]!r}, but {names}")
    if not kept or len(unknown) + len(past) > max(FEW * len(peaks), 1):
        raise InputError(
            f"{genome} is the wrong genome for {len(unknown) + len(past):,} of the {len(peaks):,} "
            f"peaks of {source} ({'; '.join(causes)}); give the assembly that they were called on"
        )
    clipped = len(past.keys() & kept.keys())
    counts = {
        f"on contigs that the genome lacks, such as {''.join(unknown[:1])}, left out": len(unknown),
        "wholly past a chromosome's end, left out": len(past) - clipped,
        "partly past a chromosome's end, clipped": clipped,
    }
    notes = [f"peaks of {source} {what}: {count:,}" for what, count in counts.items() if count]
    ordered = [kept[row] for row in sorted(kept)]
    return Cut([peak for peak, _ in ordered], [text for _, text in ordered], notes)


def _piece(peak: Interval, chromosome: Chromosome, width: int | None) -> tuple[Interval, str]:
    start, end = peak.start, min(peak.end, len(chromosome))
    if width:
        middle = (start + end) // 2 if peak.summit is None else min(peak.summit, end)
        start = middle - width // 2
        start, end = max(start, 0), min(start + width, len(chromosome))
    text = chromosome[start:end] if end > start else ""
    text = text.translate(_COMPLEMENTS)[::-1] if peak.reverse else text
    return peak._replace(start=start, end=end), text
