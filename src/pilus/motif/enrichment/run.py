"""`enrich`, the front door."""

from __future__ import annotations

import math

import numpy as np

from pilus.engine.workers.threads import on_threads
from pilus.errors import InputError
from pilus.formats.motifs import Matrix
from pilus.motif.data.bases import UNKNOWN, Bases
from pilus.motif.data.contrast import CONTROL, SHUFFLED, TEST, Contrast, for_each
from pilus.motif.data.copies import originals
from pilus.motif.data.inputs import Reader, Records, both_strands, check_sizes
from pilus.motif.data.repeats import without_later_copies, without_simple_repeats
from pilus.motif.data.sample import FEWEST, emphasis_of
from pilus.motif.data.shuffles import order_for, shuffled
from pilus.motif.enrichment.comparison import Comparison
from pilus.motif.enrichment.result import EnrichedMotif, Enrichment
from pilus.motif.matrices.similarity import groups_of
from pilus.motif.matrices.weights import BIT
from pilus.motif.options import EnrichOptions
from pilus.motif.scanning import matrices_of
from pilus.numerics.arrays import Floats
from pilus.numerics.streams import generator, new_stream
from pilus.options import front_door

SHUFFLED_BASES = 1_000_000
"""A set of fewer bases is shuffled up to ten times."""

UNLIKE_LENGTHS = 1.15
"""If one set's sequences are so many times longer than the other's, they are cropped to match."""


@front_door(EnrichOptions)
def enrich(options: EnrichOptions) -> Enrichment:
    """Tell which known motifs are enriched in some sequences.

    Returns
    -------
    Enrichment
        Every motif with its test, most significant first. Its `table` is a DataFrame.

    Examples
    --------
    >>> pilus.motif.enrich("known.meme", "peaks.fa", "control.fa").table["id"].tolist()
    ['AP-1', 'Gal4']
    """
    matrices = matrices_of(options.motifs)
    if not matrices:
        raise InputError("there is no motif to test; name a file that holds some")
    read = Reader(options.genome, options.peak_width, options.mask_lowercase)
    sets = read.sets(options.test, options.control)
    check_sizes(sets, options.mask_lowercase)
    both = both_strands(options.strands, usual=not sets[0].rna)
    notes = [note for records in sets for note in records.notes]
    with on_threads(options.workers):
        contrast = _contrast(sets, both, options, notes)
        comparison, counts = Comparison(contrast), [x.probabilities * x.sites for x in matrices]
        # The first test fills the caches that all others read.
        tests = [comparison.test(counts[0]), *for_each(contrast, comparison.test, counts[1:])]

    order = np.argsort([test.log_p for test in tests], kind="stable").tolist()
    ranked: list[Matrix] = [matrices[k] for k in order]
    log_qs = log_q_values(np.array([tests[k].log_p for k in order]))
    leaders = groups_of([matrix.probabilities for matrix in ranked], both)
    motifs = [
        EnrichedMotif(
            id=matrix.name, name=matrix.label or matrix.name, group=ranked[leader].name,
            log10_p=tests[k].log_p / math.log(10), log10_q=float(log_q) / math.log(10),
            central_log10_p=tests[k].central_log_p / math.log(10),
            test_share=tests[k].test_share, control_share=tests[k].control_share,
            threshold_bits=tests[k].threshold / BIT, probabilities=matrix.probabilities,
            positions=tests[k].positions,
        )
        for k, matrix, log_q, leader in zip(order, ranked, log_qs, leaders, strict=True)
    ]  # fmt: skip
    sizes = contrast.sizes.tolist()
    return Enrichment(motifs, options.alpha, sizes[TEST], sizes[CONTROL], sets[0].rna, notes)


def log_q_values(log_ps: Floats) -> Floats:
    """Benjamini and Hochberg's, for p-values in rising order."""
    scaled = log_ps + np.log(len(log_ps) / np.arange(1, len(log_ps) + 1))
    return np.minimum.accumulate(scaled[::-1])[::-1]


def _contrast(
    sets: list[Records], both: bool, options: EnrichOptions, notes: list[str]
) -> Contrast:
    """Both sets, treated alike in every way, so that any difference is their own."""
    random, counts = generator(new_stream(0)), [len(records.bases) for records in sets]
    bases = Bases.joined([records.bases for records in sets])
    groups = np.repeat([TEST, CONTROL][: len(sets)], counts)
    # In a random order, neither set loses more of its repeats as near copies.
    order, kept = random.permutation(len(bases)), np.empty(len(bases), np.bool_)
    kept[order] = originals(bases.reordered(order))
    bases, groups = bases.where(kept), groups[kept]
    for group, records in enumerate(sets):
        if (count := np.count_nonzero(groups == group)) < FEWEST:
            raise InputError(
                f"{records.source} has too few sequences to test a motif: {count} are neither "
                f"empty, all N nor near copies of another, and at least {FEWEST} are needed"
            )
    tests = int(np.count_nonzero(groups == TEST))
    if left := counts[0] - tests:
        notes.append(f"{left:,} test sequences were empty, all N or near copies, and left out")
    emphasis = np.ones(tests)
    if sets[0].scores is not None and not options.ignore_scores:
        emphasis = emphasis_of(sets[0].scores[kept[: counts[0]]])
    if len(sets) > 1:
        bases = _cropped(bases, tests, notes)
    if not options.keep_repeats:
        bases = without_simple_repeats(bases, both)[0]
    if len(sets) > 1:
        emphasis = np.append(emphasis, random.choice(emphasis, len(bases) - tests))
    else:
        bases = bases if options.keep_repeats else without_later_copies(bases, 30)
        copies, stream = min(-(-SHUFFLED_BASES // len(bases.codes)), 10), new_stream(1)
        shuffles = [shuffled(stream, bases, order_for(bases)) for _ in range(copies)]
        bases, emphasis = Bases.joined([bases, *shuffles]), np.tile(emphasis, 1 + copies)
        groups = np.append(groups, np.full(copies * tests, SHUFFLED))
    return Contrast(bases, np.arange(len(bases)), groups, both, emphasis)


def _cropped(bases: Bases, tests: int, notes: list[str]) -> Bases:
    """Each sequence cut down about its middle to the other set's length of the same rank."""
    firsts, ends = bases.extents
    ours, theirs = np.split(lengths := ends - firsts, [tests])
    if 1 / UNLIKE_LENGTHS < ours.mean() / theirs.mean() < UNLIKE_LENGTHS:
        return bases
    longer = "test" if ours.mean() > theirs.mean() else "control"
    notes.append(f"the {longer} sequences were cropped about their middles, to the other's lengths")
    limits = [
        np.sort(b)[(a.argsort(kind="stable").argsort() * 2 + 1) * len(b) // (2 * len(a))]
        for a, b in ((ours, theirs), (theirs, ours))
    ]
    kept = np.minimum(lengths, np.concatenate(limits))
    edges = np.zeros(len(bases.codes) + 1, np.int8)
    edges[firsts + (lengths - kept) // 2] = 1
    edges[firsts + (lengths - kept) // 2 + kept] = -1
    inside = edges[:-1].cumsum(dtype=np.int8) > 0
    return Bases(np.where(inside, bases.codes, np.uint8(UNKNOWN)), bases.starts)
