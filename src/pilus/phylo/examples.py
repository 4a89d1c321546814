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
from pilus.phylo.models.substitution import INVARIANT, SHAPE, gamma_rates, parse_model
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
    letters, parameters = AMINO_ACIDS if parsed.protein else BASES, parsed.start(0)
    frequencies = parsed.state_frequencies(np.ones(len(letters)))
    values, vectors = parsed.eigensystem(parameters, frequencies)
    rates = np.append(gamma_rates(parameters[SHAPE], parsed.rates), 0) / (1 - parameters[INVARIANT])
    classes = rng.integers(parsed.rates, size=sites)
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


def write_alignment(path: Path, rows: dict[str, str]) -> None:
    """Write simulated rows as FASTA."""
    write_text(path, alignment_text(Sequences(list(rows), list(rows.values()), [""] * len(rows))))


def write_examples(folder: Path) -> None:
    """Write species.fa, an alignment, and species.nwk, the tree that it evolved on."""
    rows, tree = simulate(12, 600, seed=1)
    write_alignment(folder / "species.fa", rows)
    write_text(folder / "species.nwk", tree + "\n")


def warm_up() -> None:
    """Run every kernel once."""
    rows = simulate(8, 60, seed=1)[0]
    for method in METHODS:
        infer(rows, model="HKY+G4", method=method, start="random", seed=1, max_generations=12)
    infer(rows, seed=1, stall=1, bootstrap=1)
