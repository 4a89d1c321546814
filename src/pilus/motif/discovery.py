"""`discover`, the front door."""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np

from pilus.api.result import Record
from pilus.api.run import RunOptions, run_plan
from pilus.engine.protocols import Memory
from pilus.errors import InputError, check_count, check_memory, check_option, check_positive
from pilus.formats.motifs import Matrix, read_matrices
from pilus.motif import tutorial
from pilus.motif.bases import Bases, composition
from pilus.motif.contrast import CONTROL, TEST, Contrast
from pilus.motif.copies import originals
from pilus.motif.inputs import File, Reader, Records, Source
from pilus.motif.matrices import MAX_WIDTH
from pilus.motif.result import Motif, MotifResult
from pilus.motif.rounds import Rounds, Sample
from pilus.motif.scanning import both_strands
from pilus.motif.shuffles import shuffled
from pilus.motif.similarity import nearest
from pilus.motif.strings import consensus
from pilus.numerics.streams import generator, new_stream

METHODS = "significance", "contrast", "tutorial"
FEWEST = 12
"""Distinct sequences. Half of them is about the least on which a test can pass."""

HELD_OUT = (2, 10), (3, 500), (5, 2**62)
"""One in so many sequences, up to so many; the rule that gives most applies."""

THOROUGH_BASES = 250_000
"""A smaller test set is searched harder, since that costs little beside starting the program."""

MAX_LENGTH = 200_000
BYTES_A_BASE = 14


def discover(
    test: Source,
    control: Source | None = None,
    *,
    motifs: int | None = None,
    method: str = "significance",
    alpha: float = 0.05,
    max_width: int = 30,
    strands: str | None = None,
    known: File | None = None,
    genome: File | None = None,
    peak_width: int | None = None,
    mask_lowercase: bool = False,
    population: int | None = None,
    dishes: int = 2,
    generations: int | None = None,
    candidates: int | None = None,
    transfer: bool = False,
    **options: Unpack[RunOptions],
) -> MotifResult:
    """Find the motifs that are enriched in some sequences.

    Parameters
    ----------
    test, control
        Each the path of a FASTA, BED or narrowPeak file, a list of sequences, or a dict of them
        by name. Without a control, the test sequences are compared with their shuffles.
    motifs
        The most to look for: 5, or for the tutorial's method 1.
    method
        "significance" reports the motifs that pass a test on held-out sequences. "contrast"
        tests nothing and lets composition count, which suits a classifier. "tutorial" evolves
        one string by the tutorial's own score.
    alpha
        The greatest chance of reporting any motif where there is none.
    strands
        "both" or "one". By default both, but one for RNA and for the tutorial's method.
    known
        A MEME or JASPAR file, in which each motif's nearest is named.
    genome
        The FASTA file that BED intervals are cut from.
    peak_width
        Use this many bases around each summit, or around the middle where there is none.
    mask_lowercase
        Treat lower-case bases, such as repeats, as N.
    population, dishes, generations, transfer
        The strings in each dish, the dishes, the generations for each motif, and whether strings
        move between dishes. The tutorial's method has one dish.
    candidates
        How many unlike strings are refined into matrices for each motif.
    """
    check_option("method", method, METHODS)
    by_tutorial = method == "tutorial"
    for name, value, least in (
        ("motifs", motifs, 1), ("max_width", max_width, 4), ("population", population, 2),
        ("dishes", dishes, 1), ("generations", generations, 0), ("candidates", candidates, 1),
    ):  # fmt: skip
        if value is not None:
            check_count(name, value, least)
    check_positive("alpha", alpha)
    if alpha > 1 or max_width > MAX_WIDTH:
        raise InputError(f"alpha can be at most 1, and max_width at most {MAX_WIDTH}")
    library = [] if known is None else read_matrices(known)
    if known is not None and not library:
        raise InputError(f"{known} holds no motif; name a MEME or JASPAR file that does")

    read = Reader(genome, peak_width, mask_lowercase)
    sets = [read(test, "the test set")]
    sets += [] if control is None else [read(control, "the control")]
    both = both_strands(strands, usual=not (by_tutorial or sets[0].rna))
    _check_sizes(sets, mask_lowercase)
    effort = min(max(THOROUGH_BASES / len(sets[0].bases.codes), 1.0), 2.5)
    motifs = motifs or (1 if by_tutorial else 5)
    population = population or (tutorial.POOL if by_tutorial else 48)
    candidates = candidates or round(5 * effort)
    if generations is None:
        generations = tutorial.GENERATIONS if by_tutorial else round(12 * effort)
    settings: Record = {"method": method, "strands": "both" if both else "one"}
    settings |= {"motifs": motifs, "population": population, "generations": generations}
    plan: Rounds | tutorial.Tutorial
    if by_tutorial:
        fitness = tutorial.Difference(_whole_contrast(sets, both))
        plan, used = tutorial.Tutorial(fitness, motifs, population, generations), len(sets[0].bases)
    else:
        sample = _sample(sets, both, tested=method == "significance")
        plan = Rounds(
            sample=sample, motifs=motifs, alpha=alpha, longest=max_width, population=population,
            dishes=dishes, generations=generations, candidates=candidates, transfer=transfer,
        )  # fmt: skip
        used = int((sample.groups == TEST).sum())
        settings |= {"alpha": alpha, "max_width": max_width, "dishes": dishes}
        settings |= {"candidates": candidates, "transfer": transfer}
    inputs = {role: x.bases.codes for role, x in zip(("test", "control"), sets, strict=False)}
    result = run_plan(plan, settings | inputs, options)

    found = [x for x in plan.outcome(result.state) if by_tutorial or not _is_blank(x, alpha)]
    ranked = [_motif(n, x, sets[0].rna, library, both) for n, x in enumerate(found, 1)]
    passed = sum(not motif["log_p"] > math.log(alpha) for motif in found)
    return MotifResult.of(
        result, motifs=ranked[:passed], rejected=ranked[passed:], test=sets[0], used=used,
        both_strands=both, background=composition(sets[0].bases.tallies, both),
    )  # fmt: skip


def _check_sizes(sets: list[Records], masked: bool) -> None:
    for records in sets:
        if (longest := records.bases.lengths.max(initial=0)) > MAX_LENGTH:
            raise InputError(
                f"{records.source} has a sequence of {longest:,} bases, and the limit is "
                f"{MAX_LENGTH:,}; give peaks, or cut it into pieces"
            )
        if not records.bases.known.any():
            cure = "; lower case is masked, so leave out --mask-lowercase" if masked else ""
            raise InputError(f"{records.source} has no sequence with a known base{cure}")
    total = sum(len(records.bases.codes) for records in sets) + len(sets[0].bases.codes)
    check_memory(f"a search of {total:,} bases", total * BYTES_A_BASE)


def _sample(sets: list[Records], both: bool, tested: bool) -> Sample:
    """Drop copies, and hold some of each set out.

    The split does not follow the seed, so that trying seeds cannot search for a lucky one.
    """
    parts, held = [], []
    for records in sets:
        bases = records.bases.where(originals(records.bases))
        if tested and len(bases) < FEWEST:
            raise InputError(
                f"{records.source} has too few sequences to test a motif: {len(bases)} of "
                f"{len(records.bases):,} are neither empty, all N nor near copies of another, "
                f"and at least {FEWEST} are needed"
            )
        count = tested * max(min(len(bases) // part, most) for part, most in HELD_OUT)
        parts.append(bases)
        held.append(generator(new_stream(len(bases))).permutation(len(bases)) < count)
    groups = np.repeat([TEST, CONTROL][: len(parts)], list(map(len, parts)))
    return Sample(Bases.joined(parts), groups, np.concatenate(held), both, tested or len(sets) < 2)


def _whole_contrast(sets: list[Records], both: bool) -> Contrast:
    """Every test sequence against every control, or against its own shuffle."""
    test = sets[0].bases
    control = sets[1].bases if len(sets) > 1 else shuffled(new_stream(0), test)
    groups = np.repeat([TEST, CONTROL], [len(test), len(control)])
    return Contrast(Bases.joined([test, control]), np.arange(len(groups)), groups, both)


def _is_blank(found: Memory, alpha: float) -> bool:
    """Whether a round ended with nothing to show: no site, or a failed matrix of Ns alone."""
    if not found["sites"]:
        return True
    letters = consensus(found["counts"] / found["counts"].sum(axis=1, keepdims=True))
    return bool(found["log_p"] > math.log(alpha)) and not letters.strip("N")


def _motif(rank: int, found: Memory, rna: bool, library: list[Matrix], both: bool) -> Motif:
    probabilities = found["counts"] / found["counts"].sum(axis=1, keepdims=True)
    letters = found.get("string") or consensus(probabilities)
    known, correlation = nearest(probabilities, library, both) if library else (None, None)
    return Motif(
        name=f"motif_{rank}",
        consensus=letters.replace("T", "U") if rna else letters,
        probabilities=probabilities,
        log10_p=None if math.isnan(found["log_p"]) else found["log_p"] / math.log(10),
        known=known,
        correlation=correlation,
        **{x: found[x] for x in ("sites", "test_share", "control_share", "weights", "threshold")},
    )
