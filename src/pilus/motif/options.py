"""The options of `discover`, `scan`, `enrich`, `MotifFeatures` and `cross_validate`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pilus.api.options import RunOptions
from pilus.errors import InputError, check_counts, check_option, check_positive, check_rate
from pilus.options import flag

if TYPE_CHECKING:
    from pilus.motif.classifier.features import MotifFeatures
    from pilus.motif.data.inputs import File, Source
    from pilus.motif.result import Motif

METHODS = "significance", "contrast", "tutorial"
_FILE = flag(Path, stored=False)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How sequences are read.

    Parameters
    ----------
    genome
        The FASTA file that BED intervals are cut from.
    mask_lowercase
        Treat lower-case bases, such as repeats, as N.
    """

    genome: File | None = field(default=None, metadata=_FILE)
    mask_lowercase: bool = field(default=False, metadata=flag(stored=False))


@dataclass(frozen=True)
class MotifOptions(Reading, RunOptions):
    """The arguments of `discover`, and the flags of `pilus motif`.

    Parameters
    ----------
    test
        FASTA; or BED or narrowPeak, with a genome. In Python also a list of sequences, or a dict
        of them by name.
    control
        Sequences to compare with. By default, matched windows of the genome if there is one, and
        else shuffles of the test set.
    motifs
        The most to report. By default all that are significant, up to 100; or 5 for "contrast",
        and 1 for the tutorial's method.
    method
        "significance" reports the motifs that pass a test of significance. "contrast"
        tests nothing and lets composition count, which suits a classifier. "tutorial" evolves
        one string by the tutorial's own score.
    alpha
        The significance level: the greatest chance of reporting any motif where there is none.
    max_width
        The widest motif.
    strands
        "both" or "one". By default both, but one for RNA, for the tutorial's method, and for a
        motif that lies on one strand only.
    known
        A file of known motifs. Each motif is named after the one most like it, if any is.
    peak_width
        Use this many bases around each summit, or around the middle where there is none.
    keep_repeats
        Search simple repeats and the copies of transposons too.
    ignore_scores
        Count all peaks alike. By default, those with higher scores in a BED file count for more.
    population
        The strings in each dish. By default there are 96 in all.
    dishes
        The number of dishes. By default one, or two with transfer. The tutorial's method has one.
    generations
        The generations for each motif.
    candidates
        How many unlike strings are refined into matrices for each motif.
    transfer
        Carry each dish's best string to the next dish.
    """

    test: Source = field(metadata=_FILE)
    control: Source | None = field(default=None, metadata=_FILE)
    _: KW_ONLY
    motifs: int | None = None
    method: str = "significance"
    alpha: float = 0.05
    max_width: int = 30
    strands: str | None = None
    known: File | None = field(default=None, metadata=_FILE)
    peak_width: int | None = field(default=None, metadata=flag(stored=False))
    keep_repeats: bool = False
    ignore_scores: bool = False
    population: int | None = None
    dishes: int | None = None
    generations: int | None = None
    candidates: int | None = None
    transfer: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timeout is not None:
            raise InputError("there is no call to give up on, so leave out timeout; use max_time")
        check_option("method", self.method, METHODS)
        check_counts(
            self, motifs=1, max_width=4, population=2, dishes=1, generations=0, candidates=1
        )
        check_positive("alpha", self.alpha)


@dataclass(frozen=True)
class ScanOptions(Reading):
    """The arguments of `scan`, and the flags of `pilus motif scan`.

    Parameters
    ----------
    motifs
        A MEME, JASPAR, HOMER, TRANSFAC or .pfm file; or in Python the `motifs` of a result.
    sequences
        FASTA; or BED or narrowPeak, with a genome.
    p_value
        The greatest chance that a window of background, on one strand, scores as much as a site.
    background
        The chances of independent bases: "sequences" for their own composition, "uniform", or
        shares of A, C, G and T such as 0.3,0.2,0.2,0.3. On both strands, a base and its complement
        are averaged.
    strands
        "both" or "one". By default both, but one for RNA.
    workers
        The number of threads; -1 for one a core. The command uses the cores that it is allowed.
    """

    motifs: File | Iterable[Motif] = field(metadata=_FILE)
    sequences: Source = field(metadata=_FILE)
    _: KW_ONLY
    p_value: float = 1e-4
    background: str | Sequence[float] = field(default="sequences", metadata=flag(str))
    strands: str | None = None
    workers: int | None = None


@dataclass(frozen=True)
class EnrichOptions(Reading):
    """The arguments of `enrich`, and the flags of `pilus motif enrich`.

    Parameters
    ----------
    motifs
        A MEME, JASPAR, HOMER, TRANSFAC or .pfm file; or in Python the `motifs` of a result.
    test
        FASTA; or BED or narrowPeak, with a genome. In Python also a list of sequences, or a dict
        of them by name.
    control
        Sequences to compare with. By default, matched windows of the genome if there is one, and
        else shuffles of the test set.
    alpha
        The greatest q-value of a motif that is called enriched.
    strands
        "both" or "one". By default both, but one for RNA.
    peak_width
        Use this many bases around each summit, or around the middle where there is none.
    keep_repeats
        Count the sites in repeats too.
    ignore_scores
        Count all peaks alike. By default, those with higher scores in a BED file count for more.
    workers
        The number of threads; -1 for one a core.
    """

    motifs: File | Iterable[Motif] = field(metadata=_FILE)
    test: Source = field(metadata=_FILE)
    control: Source | None = field(default=None, metadata=_FILE)
    _: KW_ONLY
    alpha: float = 0.05
    strands: str | None = None
    peak_width: int | None = None
    keep_repeats: bool = False
    ignore_scores: bool = False
    workers: int = field(default=1, metadata=flag(False))

    def __post_init__(self) -> None:
        check_positive("alpha", self.alpha)
        check_rate("alpha", self.alpha)


@dataclass(frozen=True)
class FeatureOptions:
    """The features that `pilus motif classify` learns from.

    Parameters
    ----------
    motifs
        The most to find for each class. Where none is found, there is one column of zeros.
    method
        How they are found: "contrast", "significance" or "tutorial".
    features
        "presence" is 1 where a sequence holds a site. "score" is its best window's, in bits.
        "occupancy" is the log of the odds summed over all its windows, so weak sites add up.
    composition
        Add 16 columns after the motifs': the square root of each dinucleotide's share.
    """

    motifs: int = 15
    method: str = "contrast"
    features: str = "occupancy"
    composition: bool = True


@dataclass(frozen=True)
class ValidationOptions(Reading):
    """The arguments of `cross_validate`, and the flags of `pilus motif classify`.

    Parameters
    ----------
    test
        The sequences of one class: FASTA; or BED or narrowPeak, with a genome.
    control
        Those of the other.
    features
        What the SVM learns from. By default, 15 motifs and the composition.
    folds
        The number of folds, which are stratified.
    seed, workers
        The seed of the folds and the motifs; and the processes that share the folds.
    """

    test: Source = field(metadata=_FILE)
    control: Source = field(metadata=flag(Path, name="--control"))
    features: MotifFeatures | None = field(default=None, metadata=flag(False))
    _: KW_ONLY
    folds: int = 5
    seed: int = field(default=0, metadata=flag(False))
    workers: int = field(default=1, metadata=flag(False))

    def __post_init__(self) -> None:
        check_counts(self, folds=2, seed=0)
