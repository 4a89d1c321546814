"""Simulated alignments, for the examples, the experiments and the benchmarks."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pilus.formats.alignments import alignment_text
from pilus.formats.atomic import write_text
from pilus.formats.fasta import Sequences
from pilus.formats.newick import newick_text
from pilus.numerics.alphabets import AMINO_ACIDS, BASES
from pilus.numerics.streams import generator, new_stream
from pilus.phylo.data.taxa import Taxa
from pilus.phylo.data.topology import bare, grow_at_random
from pilus.phylo.inference import infer
from pilus.phylo.models.names import parse_model
from pilus.phylo.models.parameters import INVARIANT
from pilus.phylo.options import METHODS


def simulate(
    taxa: int, sites: int, seed: int, model: str = "HKY{4}+G4{0.6}", length: float = 0.04
) -> tuple[dict[str, str], str]:
    """Sequences evolved on a random tree with branches of a mean length, and that tree."""
    stream, parsed = new_stream(seed), parse_model(model)
    rng, (links, lengths) = generator(stream), bare(taxa)
    grow_at_random(stream, links, lengths)
    tree = Taxa([[f"taxon{tip + 1}"] for tip in range(taxa)]).nodes(links, lengths, {}, ())
    tree.lengths[1:] = rng.exponential(length, len(tree.lengths) - 1).tolist()
    letters = AMINO_ACIDS if parsed.protein else BASES
    parameters = parsed.start(np.ones(len(letters)))
    frequencies, (values, vectors) = (
        parsed.state_frequencies(parameters),
        parsed.eigensystem(parameters),
    )
    rates, shares = parsed.categories(parameters)
    rates, classes = np.append(rates, 0), rng.integers(parsed.rates, size=sites)
    if parsed.free_rates:
        classes = rng.choice(parsed.rates, sites, p=shares / shares.sum())
    classes[rng.random(sites) < parameters[INVARIANT]] = parsed.rates
    states = [rng.choice(len(letters), sites, p=frequencies).astype(np.uint8)]
    for parent, time in zip(tree.parents[1:], tree.lengths[1:], strict=True):
        decay = np.exp(rates[:, None] * values * time)
        chances = np.einsum("ki,rk,kj->rij", vectors / frequencies, decay, vectors).cumsum(axis=2)
        passed = chances[classes, states[parent], :-1] < rng.random((sites, 1))
        states.append(passed.sum(axis=1).astype(np.uint8))
    codes = np.frombuffer(letters.encode(), np.uint8)
    found = {
        name: codes[own].tobytes().decode() for name, own in zip(tree.labels, states, strict=True)
    }
    return {f"taxon{tip + 1}": found[f"taxon{tip + 1}"] for tip in range(taxa)}, newick_text(tree)


def outbreak(taxa: int, sites: int, seed: int, changes: float = 1.0) -> tuple[dict[str, str], str]:
    """Near-identical genomes with runs of N, and their tree. `changes` is a branch's mean."""
    rows, tree = simulate(taxa, sites, seed, "HKY{4}+G4{0.5}", changes / sites)
    rng = generator(new_stream(seed, 1))
    for name, row in rows.items():
        for start in rng.integers(sites, size=rng.poisson(3)).tolist():
            run = min(int(rng.exponential(sites / 100)), sites - start)
            rows[name] = row = row[:start] + "N" * run + row[start + run :]
    return rows, tree


def write_alignment(path: Path, rows: dict[str, str]) -> None:
    """Write simulated rows as FASTA."""
    write_text(path, alignment_text(Sequences(list(rows), list(rows.values()), [""] * len(rows))))


def write_examples(folder: Path) -> None:
    """Write species.fa, an alignment; species.nwk, the tree that it evolved on; species.part, which
    divides it; and gene2.fa, a protein of ten of its taxa."""
    rows, tree = simulate(12, 600, seed=1)
    write_alignment(folder / "species.fa", rows)
    write_text(folder / "species.nwk", tree + "\n")
    write_text(folder / "species.part", "DNA, first = 1-300\nDNA, second = 301-600\n")
    proteins = simulate(12, 150, seed=1, model="LG+G4")[0]
    write_alignment(folder / "gene2.fa", dict(list(proteins.items())[:10]))


def warm_up() -> None:
    """Run every kernel once."""
    rows = simulate(8, 60, seed=1)[0]
    for method in METHODS:
        infer(rows, model="HKY+G4", method=method, start="random", seed=1, max_generations=12)
    infer(rows, seed=1, stall=1, bootstrap=1)
    infer(
        rows, model="JC", seed=1, fast=True, ufboot=2, constraint="((taxon1,taxon2),taxon3,taxon4);"
    )
    infer(simulate(5, 60, seed=1, model="LG")[0], model="LG+G4", seed=1, fast=True)
    infer(outbreak(40, 8000, seed=1)[0], model="JC", seed=1, fast=True)
