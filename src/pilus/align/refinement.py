"""The tool's front door."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Unpack

import numpy as np

from pilus.align import methods
from pilus.align.evidence import Evidence, compare
from pilus.align.family import Family, Source, load
from pilus.align.guide import weights_of
from pilus.align.model import substitution_matrix
from pilus.align.objective import Objective
from pilus.align.result import AlignResult
from pilus.align.space import Alignments
from pilus.align.sum_of_pairs import SumOfPairs
from pilus.api.run import RunOptions, run_plan, stops_of
from pilus.engine.pool import worker_count
from pilus.engine.stops import Stops
from pilus.errors import InputError, check_count, check_memory, check_option
from pilus.formats.alignments import SUFFIXES, check_writable

METHODS = "memetic", "slides"
OBJECTIVES = "consistency", "sum-of-pairs"
PATIENCE = 8
SLIDES_SIZE, SLIDES_GENERATIONS = 64, 200


def refine(
    data: Source | Sequence[Source],
    *,
    method: str = "memetic",
    objective: str | None = None,
    alphabet: str = "auto",
    codon: bool = False,
    matrix: str | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    population: int | None = None,
    dishes: int = 1,
    transfer: bool = True,
    format: str = "fasta",
    **options: Unpack[RunOptions],
) -> AlignResult:
    """Improve an alignment, combine several, or align unaligned sequences.

    Parameters
    ----------
    data
        A path or a dict of rows by name; or a list of those, all of the same sequences.
    method
        "memetic", or "slides" for the plain genetic algorithm of the lecture slides.
    objective
        "consistency", or "sum-of-pairs", which is the default for the slides' method.
    alphabet
        "dna", "rna" or "protein", where the letters alone would mislead.
    codon
        Align coding DNA by whole codons.
    matrix, gap_open, gap_extend
        Of the sum of pairs: "identity" or one of Biopython's matrices, and the gap costs.
    population, dishes
        The members of each dish, and the number of dishes. One of each is a hill-climb.
    transfer
        Whether the memetic method's dishes pass blocks of columns to each other.
    format
        What `save` writes beside FASTA: "clustal", "phylip" or "stockholm".
    """
    check_option("method", method, METHODS)
    plain = method == "slides"
    objective = objective or OBJECTIVES[plain]
    check_option("objective", objective, OBJECTIVES)
    check_option("format", format, SUFFIXES)
    check_count("dishes", dishes)
    if population is not None:
        check_count("population", population)
    if objective == "consistency" and (matrix, gap_open, gap_extend) != (None, None, None):
        raise InputError("a matrix and gap costs go with the objective sum-of-pairs; choose it")
    stops_of(options, None)  # a mistaken keyword should not wait for the pairwise comparisons
    family = load(data, alphabet, codon)
    for kind in "fasta", format:
        check_writable(family.rows.names, kind)
    costs = (
        {} if objective == "consistency" else _costs(family, plain, matrix, gap_open, gap_extend)
    )
    usual = SLIDES_SIZE if plain else max(4, math.ceil((len(family.given) + 1) / dishes))
    size = population or usual
    check_memory(f"a population of {size * dishes:,}", 12 * size * dishes * len(family.codes))

    evidence = compare(family, worker_count(options.get("workers", 1)))
    fitness = _sum_of_pairs(family, evidence, plain, **costs) if costs else evidence.consistency
    space = Alignments(family, fitness, evidence.distances, evidence.tree)
    starts = family.given
    if not plain or not len(starts):
        own = evidence.consistency.progressive(family.offsets, space.tree)
        starts = np.concatenate([own[None], starts])
    if plain:
        search = methods.slides(space, starts, size, dishes)
    else:
        search = methods.memetic(space, starts, size, dishes, transfer)
        if options.get("patience") is None and options.get("max_generations") is None:
            options["patience"] = PATIENCE
    settings = {
        "method": method, "objective": objective, "alphabet": family.alphabet, "codon": codon,
        **costs, "population": size, "dishes": dishes, "transfer": transfer,
        "residues": family.codes, "offsets": family.offsets, "alignments": family.given,
    }  # fmt: skip
    result = run_plan(search, settings, options, Stops(max_generations=SLIDES_GENERATIONS))
    columns = space.encode([result.best])[0][0]
    return AlignResult.of(
        result,
        family=family,
        columns=columns,
        confidence=np.repeat(evidence.confidence(family, columns), 3 if codon else 1),
        input_scores=[float(fitness.column_scores(given).sum()) for given in family.given],
        format=format,
    )


def _costs(
    family: Family, plain: bool, matrix: str | None, opening: float | None, extension: float | None
) -> dict[str, Any]:
    """The sum of pairs' settings, with the usual ones for those left out."""
    usual = ("BLOSUM62", 11, 1) if family.protein else ("NUC.4.4", 15, 2)
    usual = ("identity", 0, 2) if plain else usual
    costs: dict[str, Any] = {"matrix": matrix or usual[0]}
    substitution_matrix(costs["matrix"], family.letters)
    for name, given, default in (
        ("gap_open", opening, usual[1]),
        ("gap_extend", extension, usual[2]),
    ):
        cost: Any = default if given is None else given
        if not isinstance(cost, Real) or not 0 <= float(cost) <= 1e6:
            raise InputError(f"{name} is a cost from 0 to 1,000,000, not {cost!r}")
        costs[name] = float(cost)
    return costs


def _sum_of_pairs(
    family: Family, evidence: Evidence, plain: bool, matrix: str, gap_open: float, gap_extend: float
) -> Objective:
    weights = np.ones(len(family)) if plain else weights_of(evidence.distances)
    pairs = np.ascontiguousarray(np.argwhere(np.triu(evidence.chosen | evidence.chosen.T)))
    scores = substitution_matrix(matrix, family.letters)
    return SumOfPairs(family, pairs, weights, scores, gap_open, gap_extend)
