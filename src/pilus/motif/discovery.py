"""`discover`, the front door."""

from __future__ import annotations

import math

import numpy as np

from pilus.api.run import run_plan, settings_of
from pilus.engine.protocols import Memory
from pilus.engine.runner import Timing
from pilus.engine.storage.describe import Tag
from pilus.engine.workers.threads import on_threads
from pilus.errors import InputError
from pilus.formats.motifs import Matrix, read_matrices
from pilus.motif.data.bases import Bases, composition
from pilus.motif.data.contrast import CONTROL, TEST, Contrast
from pilus.motif.data.inputs import Reader, Records, both_strands, check_sizes
from pilus.motif.data.repeats import Repeats
from pilus.motif.data.sample import sample_of
from pilus.motif.data.shuffles import shuffled
from pilus.motif.matrices.similarity import nearest
from pilus.motif.matrices.weights import MAX_WIDTH
from pilus.motif.options import MotifOptions
from pilus.motif.result import Motif, MotifResult
from pilus.motif.search import tutorial
from pilus.motif.search.rounds import Rounds
from pilus.motif.search.small import SmallSet
from pilus.motif.search.strings import consensus
from pilus.motif.search.verdicts import Rules, probabilities_of
from pilus.numerics.jit import clock
from pilus.numerics.streams import new_stream
from pilus.options import front_door

REVISIONS = {
    "significance": Tag("motif/rounds", 4),
    "contrast": Tag("motif/rounds", 4),
    "tutorial": Tag("motif/tutorial", 1),
}
MOTIFS = {"significance": 100, "contrast": 5, "tutorial": 1}
"""The most to report, unless the user says."""

POPULATION = 96
THOROUGH_BASES = 250_000
"""A smaller test set is searched harder, since that costs little beside starting the program."""


@front_door(MotifOptions)
def discover(options: MotifOptions) -> MotifResult:
    """Find the motifs that are enriched in some sequences.

    Returns
    -------
    MotifResult
        The significant `motifs`, best first, and their `sites`.

    Examples
    --------
    >>> result = pilus.motif.discover("peaks.fa", "control.fa", known="known.meme", seed=1)
    >>> [motif.known.split()[0] for motif in result.motifs]
    ['AP-1', 'Gal4']
    """
    with on_threads(options.workers):
        return _discover(options)


def _discover(options: MotifOptions) -> MotifResult:
    method, alpha, known = options.method, options.alpha, options.known
    by_tutorial, tested = method == "tutorial", method == "significance"
    if alpha > 1 or options.max_width > MAX_WIDTH:
        raise InputError(f"alpha can be at most 1, and max_width at most {MAX_WIDTH}")
    library = [] if known is None else read_matrices(known)
    if known is not None and not library:
        raise InputError(f"{known} holds no motif; name a file that does")

    read = Reader(options.genome, options.peak_width, options.mask_lowercase)
    sets = read.sets(options.test, options.control, draws=tested)
    roles = "test", "drawn_control" if options.control is None else "control"
    began = clock()
    both = both_strands(options.strands, usual=not (by_tutorial or sets[0].rna))
    check_sizes(sets, options.mask_lowercase)
    effort = min(max(THOROUGH_BASES / len(sets[0].bases.codes), 1.0), 2.5)
    motifs = options.motifs or MOTIFS[method]
    dishes = options.dishes or 1 + options.transfer
    population = options.population or (
        tutorial.POOL if by_tutorial else max(POPULATION // dishes, 16)
    )
    candidates, generations = options.candidates or round(5 * effort), options.generations
    if generations is None:
        generations = tutorial.GENERATIONS if by_tutorial else round(12 * effort)
    plan: Rounds | SmallSet | tutorial.Tutorial
    repeats = Repeats()
    if by_tutorial:
        fitness = tutorial.Difference(_whole_contrast(sets, both))
        plan, used = tutorial.Tutorial(fitness, motifs, population, generations), len(sets[0].bases)
    else:
        longest, sided = options.max_width, tested and both and options.strands is None
        masked_from = None if options.keep_repeats else longest
        shaping = options.population, options.dishes, options.generations, options.candidates
        evolved, scored = options.transfer or shaping != (None,) * 4, not options.ignore_scores
        sample, repeats = sample_of(sets, both, tested, masked_from, scored, evolved)
        rules = Rules(motifs, alpha, longest, sided, options.keep_repeats)
        if tested and not sample.held.any():
            plan = SmallSet(sample, rules)
        else:
            plan = Rounds(
                sample=sample, rules=rules, population=population, dishes=dishes,
                generations=generations, candidates=candidates, transfer=options.transfer,
            )  # fmt: skip
        used = int((sample.groups == TEST).sum())
    settings = settings_of(
        options, REVISIONS[method], strands="both" if both else "one", motifs=motifs,
        population=population, dishes=dishes, generations=generations, candidates=candidates,
        **{role: x.bases.codes for role, x in zip(roles, sets, strict=False)},
    )  # fmt: skip
    result = run_plan(plan, settings, options, timing=Timing(began))

    found = [x for x in plan.outcome(result.state) if by_tutorial or not _is_blank(x, alpha)]
    tracts = [consensus(probabilities_of(x)) for x in found if x.get("repeat")]
    found = [x for x in found if not x.get("repeat")]
    ranked = [_motif(n, x, sets[0].rna, library, both) for n, x in enumerate(found, 1)]
    passed = sum(not motif["log_p"] > math.log(alpha) for motif in found)
    if isinstance(plan, SmallSet) and found:  # it evolves no strings
        result.best, result.fitness = ranked[0].consensus, found[0]["score"]
    return MotifResult.of(
        result, motifs=ranked[:passed], rejected=ranked[passed:], test=sets[0], used=used,
        both_strands=both, background=composition(sets[0].bases.tallies, both),
        repeats=repeats._replace(decayed=tuple(tracts)),
        notes=[note for records in sets for note in records.notes],
    )  # fmt: skip


def _whole_contrast(sets: list[Records], both: bool) -> Contrast:
    """Every test sequence against every control, or against its own shuffle."""
    test = sets[0].bases
    control = sets[1].bases if len(sets) > 1 else shuffled(new_stream(0), test)
    groups = np.repeat([TEST, CONTROL], [len(test), len(control)])
    return Contrast(
        Bases.joined([test, control]), np.arange(len(groups)), groups, both, np.ones(len(groups))
    )


def _is_blank(found: Memory, alpha: float) -> bool:
    """Whether a round ended with nothing to show: no site, or a failed matrix of Ns alone."""
    if not found["sites"]:
        return True
    letters = consensus(probabilities_of(found))
    return bool(found["log_p"] > math.log(alpha)) and not letters.strip("N")


def _motif(rank: int, found: Memory, rna: bool, library: list[Matrix], both: bool) -> Motif:
    def spelt(motif: Memory) -> str:
        letters: str = motif.get("string") or consensus(probabilities_of(motif))
        return letters.replace("T", "U") if rna else letters

    probabilities = probabilities_of(found)
    match = nearest(probabilities, library, both) if library else None
    return Motif(
        name=f"motif_{rank}",
        consensus=spelt(found),
        variants=tuple(map(spelt, found.get("variants", ()))),
        both_strands=found.get("both", both),
        probabilities=probabilities,
        log10_p=None if math.isnan(found["log_p"]) else found["log_p"] / math.log(10),
        known=match.name if match else None,
        correlation=match.correlation if match else None,
        known_e_value=match.e_value if match else None,
        **{x: found[x] for x in ("sites", "test_share", "control_share", "weights", "threshold")},
    )
