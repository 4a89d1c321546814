"""The pair models' parameters for protein, RNA and DNA, and the ensembles made from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from pilus.align.data.family import Family
from pilus.align.pairs.pairhmm import Ensemble
from pilus.errors import InputError, check_option
from pilus.numerics.alphabets import AMINO_ACIDS
from pilus.numerics.arrays import Array, Floats

# Per cent of each of AMINO_ACIDS in proteins.
BACKGROUND = np.array([
    7.8, 5.1, 4.5, 5.4, 1.9, 4.3, 6.3, 7.4, 2.2, 5.1,
    9.1, 5.7, 2.2, 3.9, 5.2, 7.1, 5.8, 1.3, 3.2, 6.4,
])  # fmt: skip
_MATRICES = "BLOSUM45", "STR", "JOHNSON", "BLOSUM62"
# How each of the four models departs from the fitted one.
_SHARPER = np.array([1.0, 1.0, -1.0, -1.0])
_STIFFER = np.array([1.0, -1.0, 1.0, -1.0])
_LOCAL = np.array([1.0, 0.0, 0.0, 1.0])
NEARBY = np.exp(-0.5 * (np.arange(-3.5, 4) / 1.5) ** 2)
_IDENTITY = 0.8
MASKED = 1e-12
"""The factor on a gap that opens within a run of unknown letters, which therefore stays whole."""


@dataclass(frozen=True)
class PairModel:
    """Log weights of a pair model. `benchmarks/align.py fit` fits PROTEIN and RNA.

    DNA's were chosen on simulated families, low enough that unrelated stretches stay unaligned.

    Attributes
    ----------
    scale, bonus
        A pair scores `bonus` plus `scale` times its similarity, which has mean 0 by chance.
    short_open, short_more, long_open, long_more, end_open, end_more
        The costs of the first and of each further residue in a short gap, a long one, and an
        overhang.
    local
        If above 0, two of the models look for a shared domain between unrelated ends: the length
        of an overhang is free, and their bonus is lower by this much. It is not fitted.
    buried, loop
        By how much nearby hydrophobic residues raise the cost of opening a gap, and nearby G, P,
        D, N and S lower it.
    transition, adenine
        What a transition gains over a transversion, and two A over another match.
    """

    scale: float
    bonus: float
    short_open: float
    short_more: float
    long_open: float
    long_more: float
    end_open: float
    end_more: float
    local: float
    buried: float = 0.0
    loop: float = 0.0
    transition: float = 0.0
    adenine: float = 0.0

    def ensemble(self, protein: bool, longest: int) -> Ensemble:
        """Four models around this one, in sharpness, gap costs, ends and (for protein) matrix."""
        similarity = _protein_similarities() if protein else self._base_similarities()
        sharpness = 1 + 0.1 * _SHARPER
        scores = np.pad(self.scale * similarity, [(0, 1), (0, 1), (0, 0)])
        scores += self.bonus - self.local * _LOCAL
        if not protein:
            scores[-1] = scores[:, -1] = 0
        opening = sharpness + 0.06 * _STIFFER
        costs = (
            self.short_open * opening, self.short_more * sharpness,
            self.long_open * opening, self.long_more * sharpness,
        )  # fmt: skip
        end_more = self.end_more * (1 - _LOCAL * (self.local > 0))
        overhangs = self.end_open + np.outer(np.arange(-1, longest), end_more)
        overhangs[0] = 0
        ends = np.exp(-np.minimum(overhangs * sharpness, 200))
        return Ensemble(np.exp(scores * sharpness), np.exp(-np.array(costs)), ends)

    def odds(self, protein: bool) -> Floats:
        """The weight of aligning two letters in this model itself; 1 if either is unknown."""
        similarity = _protein_similarities() if protein else self._base_similarities()
        return np.asarray(np.exp(np.pad(self.scale * similarity.mean(axis=2) + self.bonus, (0, 1))))

    def gap_logs(self, letters: int) -> Floats:
        """What each letter, and an unknown one, adds to the log weight of a gap nearby."""
        logs = [
            self.loop * ((letter in "GPDNS") - 0.3) - self.buried * ((letter in "VILFMWYC") - 0.33)
            for letter in AMINO_ACIDS[:letters]
        ]
        return np.array([*logs, 0.0])

    def openness(self, codes: Array, letters: int) -> Floats:
        """The factor on the weight of a gap that opens after each residue of a sequence."""
        factors = np.exp(np.convolve(self.gap_logs(letters)[codes], NEARBY)[4:-3])
        factors[:-1][(codes[:-1] == letters) & (codes[1:] == letters)] = MASKED
        return np.asarray(factors)

    def _base_similarities(self) -> Floats:
        scores = np.eye(4) + self.transition * np.roll(np.eye(4), 2, axis=0)
        scores[0, 0] += self.adenine
        return np.repeat((scores - scores.mean())[:, :, None], len(_SHARPER), axis=2)


PROTEIN = PairModel(
    0.824, -0.108, 4.92, 0.789, 8.96, 0.065, 3.46, 0.019, 0.1, buried=0.32, loop=0.328
)
PROTEIN_PROFILES = replace(
    PROTEIN, scale=0.9, bonus=-0.3, short_open=4.6, short_more=0.65, end_more=0.01
)
RNA = PairModel(
    1.09, 0.15, 4.25, 1.02, 6.62, 0.053, 5.73, 0.021, 0.3, transition=0.189, adenine=0.368
)
DNA = PairModel(1.3, -0.2, 4.4, 0.5, 8.5, 0.03, 3.0, 0.01, 0.07, transition=0.25)


def substitution_matrix(name: str, letters: str) -> Floats:
    """One of Biopython's matrices for the given letters, or "identity": 1 if equal, else -1."""
    from Bio.Align import substitution_matrices

    name = str(name).upper()
    if name == "IDENTITY":
        return np.asarray(2 * np.eye(len(letters)) - 1)
    check_option("matrix", name, ["IDENTITY", *substitution_matrices.load()])
    matrix = substitution_matrices.load(name)
    known = set(matrix.alphabet)
    if not known >= set(letters) or ("L" in known) != ("L" in letters):
        kind, usual = ("protein", "BLOSUM62") if "L" in letters else ("nucleotides", "NUC.4.4")
        raise InputError(f"the matrix {name} is not for {kind}; use one such as {usual}")
    places = [matrix.alphabet.index(letter) for letter in letters]
    return np.array(matrix, float).take(places, 0).take(places, 1)


def anchor_scores(family: Family) -> Floats:
    """The log odds of two letters in close relatives. An unknown letter counts a little against."""
    if family.protein:
        scores = substitution_matrix("BLOSUM62", family.letters) * np.log(2) / 2 - 0.15
    else:
        counts = np.bincount(family.codes[: 10**6], minlength=5)[:4] + 50.0
        usual = (counts + counts[::-1]) / (2 * counts.sum())
        scores = np.log((1 - _IDENTITY) / (1 - usual @ usual)) * np.ones((4, 4))
        np.fill_diagonal(scores, np.log(_IDENTITY / usual))
    return np.pad(scores, (0, 1), constant_values=-0.3)


@cache
def _protein_similarities() -> Floats:
    """For each model, Gonnet's matrix blended with another, at mean 0 and variance near 1."""
    chance = np.outer(BACKGROUND, BACKGROUND) / BACKGROUND.sum() ** 2

    def standard(name: str) -> Floats:
        scores = substitution_matrix(name, AMINO_ACIDS)
        scores = scores - (chance * scores).sum()
        return np.asarray(scores / np.sqrt((chance * scores**2).sum()))

    # Remote homologues keep fewer identities than these matrices expect.
    shared = 0.6 * standard("GONNET1992") - 0.4 * (np.eye(20) - chance.trace())
    return np.stack([shared + 0.4 * standard(name) for name in _MATRICES], axis=2)
