"""Families evolved on a random tree, so that their true alignment is known."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np

from pilus.align.pairs.anchors import extended
from pilus.align.pairs.model import BACKGROUND, substitution_matrix
from pilus.align.refinement import refine
from pilus.formats.alignments import alignment_text
from pilus.formats.atomic import write_text
from pilus.formats.fasta import Sequences
from pilus.numerics.alphabets import AMINO_ACIDS, BASES


def simulate(
    count: int, length: int, seed: int = 1, protein: bool = True, branch: float = 0.15
) -> dict[str, str]:
    """The true alignment of a family with about `branch` changes a site on each branch."""
    rng = np.random.default_rng(seed)
    letters = AMINO_ACIDS if protein else BASES
    scores = substitution_matrix("BLOSUM62" if protein else "TRANS", letters)
    usual = BACKGROUND / BACKGROUND.sum() if protein else np.full(4, 0.25)
    changes = usual * np.exp(scores * (0.6 if protein else 0.15)) * (1 - np.eye(len(letters)))
    changes = changes.cumsum(axis=1) / changes.sum(axis=1, keepdims=True)
    # A site is named by a number that sorts it among all sites, and that also sets its rate.
    family = [(np.arange(length, dtype=float), rng.choice(len(letters), length, p=usual))]
    while len(family) < count:
        parent = family.pop(int(rng.integers(len(family))))
        for _ in range(2):
            sites, codes = parent
            time = branch * rng.uniform(0.3, 1.7)
            hit = rng.random(len(codes)) < time * (1 + 0.8 * np.sin(sites / 5))
            drawn = (changes[codes, :-1] < rng.random((len(codes), 1))).sum(axis=1)
            codes = np.where(hit, drawn, codes)
            for _ in range(rng.poisson(0.04 * time * len(codes))):
                at, size = int(rng.integers(1, len(codes))), int(rng.geometric(0.35))
                if rng.random() < 0.5:
                    new = np.sort(rng.uniform(sites[at - 1], sites[at], size))
                    sites = np.insert(sites, at, new)
                    codes = np.insert(codes, at, rng.choice(len(letters), size, p=usual))
                elif len(codes) > size + 2:
                    sites, codes = (np.delete(x, np.s_[at : at + size]) for x in (sites, codes))
            family.append((sites, codes))
    columns = np.unique(np.concatenate([sites for sites, _ in family]))
    grid = np.full((count, len(columns)), ord("-"), np.uint8)
    for row, (sites, codes) in zip(grid, family, strict=True):
        row[columns.searchsorted(sites)] = np.frombuffer(letters.encode(), np.uint8)[codes]
    return {f"seq{k}": row.tobytes().decode() for k, row in enumerate(grid, 1)}


def drifted(count: int, length: int, protein: bool = True) -> dict[str, str]:
    """Unaligned relatives, made quickly: 3% change and one short stretch moves on each branch."""
    rng = np.random.default_rng(count)
    letters = np.frombuffer((AMINO_ACIDS if protein else BASES).encode(), np.uint8)
    rows = [rng.choice(letters, length)]
    while len(rows) < count:
        parent = rows.pop(rng.integers(len(rows)))
        for cut, at in rng.integers(length - 2, size=(2, 2)):
            child = np.where(rng.random(length) < 0.03, rng.choice(letters, length), parent)
            rows.append(np.insert(np.delete(child, [cut, cut + 1]), at, rng.choice(letters, 2)))
    return {f"seq{k}": row.tobytes().decode() for k, row in enumerate(rows)}


def unaligned(rows: dict[str, str]) -> dict[str, str]:
    """The rows without their gaps."""
    return {name: row.replace("-", "") for name, row in rows.items()}


def write_examples(folder: Path) -> None:
    """Write a protein family, its true alignment, a rough one, coding DNA, and pieces of that."""
    from Bio.Data.CodonTable import unambiguous_dna_by_id

    truth = simulate(10, 120)
    family = unaligned(truth)
    width = max(map(len, family.values())) + 1
    codons = unambiguous_dna_by_id[1].back_table
    files = {
        "family.fa": family,
        "family-true.fa": truth,
        "family-rough.fa": {name: row.center(width, "-") for name, row in family.items()},
        "family-coding.fa": {name: "".join(map(codons.get, row)) for name, row in family.items()},
    }
    genes = files["family-coding.fa"].values()
    files["family-reads.fa"] = {f"read{k}": row[20 * k :][:150] for k, row in enumerate(genes, 1)}
    for name, rows in files.items():
        text = alignment_text(Sequences(list(rows), list(rows.values()), [""] * len(rows)))
        write_text(folder / name, text)


def warm_up() -> None:
    """Run every kernel once."""
    for protein, method in (True, "memetic"), (False, "slides"):
        rows = simulate(4, 30, protein=protein)
        refine(rows, method=method, seed=1, max_generations=3, progress=False)
    genes = unaligned(simulate(4, 90, protein=False, branch=0.02))
    with warnings.catch_warnings(action="ignore"):  # these are no real genes
        coding = refine(genes, codon=True, method="progressive", progress=False)
    refine(coding.best, add={"new": genes["seq1"][9:]}, progress=False)
    refine(genes, method="progressive", max_time=1e-9, progress=False)
    too_long_for_full_tables = unaligned(simulate(3, 4500, branch=0.05))
    refine(too_long_for_full_tables, method="memetic", max_generations=0, seed=1, progress=False)
    extended(np.zeros(1, np.int64), 1)
    refine(unaligned(rows), max_time=1e-9, seed=1, progress=False)
    refine(rows, objective="sum-of-pairs", alphabet="rna", seed=1, dishes=2, progress=False)
