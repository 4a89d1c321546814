"""Generated sequences with planted motifs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pilus.formats.atomic import write_text
from pilus.formats.motifs import Matrix, meme_text
from pilus.motif.discovery import discover
from pilus.motif.enrichment.run import enrich
from pilus.motif.search.strings import MASKS, MIXES

EXAMPLES = {"AP-1": "RTGASTCAY", "Gal4": "CGGNNNNNNNNNNNCCG"}


def planted(
    count: int,
    length: int,
    shares: Mapping[str, float] | None = None,
    *,
    gc: float = 0.5,
    noise: float = 0.0,
    seed: int = 0,
) -> list[str]:
    """Random sequences, in which each IUPAC string is put once into its share, on either strand.

    `noise` is the chance that a planted base is drawn at random.
    """
    rng = np.random.default_rng(seed)
    edges = np.cumsum([(1 - gc) / 2, gc / 2, gc / 2])
    codes = edges.searchsorted(rng.random((count, length))).astype(np.uint8)
    for text, share in (shares or {}).items():
        mixes = (1 - noise) * MIXES[[MASKS[letter] for letter in text]] + noise / 4
        rows = np.flatnonzero(rng.random(count) < share)
        sites = (rng.random((len(rows), len(text), 1)) > mixes.cumsum(axis=1)[:, :3]).sum(axis=2)
        sites = np.where(rng.random((len(rows), 1)) < 0.5, sites, 3 - sites[:, ::-1])
        firsts = rng.integers(0, length - len(text) + 1, (len(rows), 1))
        codes[rows[:, None], firsts + np.arange(len(text))] = sites
    return [row.tobytes().decode() for row in np.frombuffer(b"ACGT", np.uint8)[codes]]


def write_examples(folder: Path) -> None:
    """Peaks as FASTA and as BED with their genome, a control, and the planted motifs."""
    length = 100
    peaks = planted(400, length, dict(zip(EXAMPLES.values(), (0.6, 0.35), strict=True)), seed=1)
    control = planted(400, length, seed=2)
    spans = [(2 * length * i, 2 * length * i + length) for i in range(len(peaks))]
    known = [
        Matrix(name, text, MIXES[[MASKS[letter] for letter in text]], 100)
        for name, text in EXAMPLES.items()
    ]
    files = {
        "peaks.fa": [f">chr1:{a}-{b}\n{x}\n" for (a, b), x in zip(spans, peaks, strict=True)],
        "control.fa": [f">control_{i}\n{x}\n" for i, x in enumerate(control, 1)],
        "peaks.bed": [f"chr1\t{start}\t{end}\n" for start, end in spans],
        "genome.fa": [">chr1\n", *(f"{x}\n{y}\n" for x, y in zip(peaks, control, strict=True))],
        "known.meme": [meme_text(known, [0.0] * len(known), np.full(4, 0.25), "ACGT", True)],
    }
    for name, lines in files.items():
        write_text(folder / name, "".join(lines))


def warm_up() -> None:
    """Compile every kernel of this tool."""
    test, control = planted(70, 40, {"ACGGTTCA": 0.4}), planted(70, 40, seed=1)
    enrich(
        discover(test[:20] + ["ACGGTTCA" + x for x in control[:20]], progress=False).motifs, test
    )
    for method in "significance", "tutorial":
        discover(
            test,
            control,
            method=method,
            motifs=2,
            generations=4,
            transfer=True,
            seed=1,
            progress=False,
        )
