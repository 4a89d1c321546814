"""What becomes of a matrix that a search has found: its strand, its kin and its p-value."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pilus.engine.protocols import Memory
from pilus.motif.data.bases import UNKNOWN
from pilus.motif.data.contrast import CONTROL, GROUPS, SHUFFLED, TEST, Contrast, for_each
from pilus.motif.data.sample import Sample
from pilus.motif.matrices.significance import log_fisher
from pilus.motif.matrices.similarity import is_variant
from pilus.motif.matrices.weights import all_sites, best_sites
from pilus.numerics.arrays import Floats, Ints

LOG_P_OF_STRAND = math.log(1e-3)
STRAY = 0.2
"""A motif of one strand has at most this share of its excess sites on the other."""

REPEAT_WIDTH = 15
CORE_BITS = 1.0
ECHO = 0.55
"""A matrix of REPEAT_WIDTH or more is a repeat's if its six best columns have fewer than CORE_BITS
each, or if it correlates by ECHO with itself a few columns on."""

RARE, MASKED, FEWEST_MASKED = 0.05, 0.15, 3
"""A remnant is in under RARE of the sequences, and was masked in MASKED of those that held it."""


def probabilities_of(motif: Memory) -> Floats:
    probabilities: Floats = motif["counts"] / motif["counts"].sum(axis=1, keepdims=True)
    return probabilities


def described(contrast: Contrast, counts: Floats, weights: Ints, threshold: int) -> Memory:
    """A matrix with the shares of the sequences that hold it.

    The control's share is what it would be if its sequences had as many windows as the test set's,
    which may be shorter, and lose more to masking and erasing.
    """
    hits = holders(contrast, weights, threshold)
    shares = hits / np.maximum(contrast.sizes, 1)
    other = CONTROL if contrast.sizes[CONTROL] else SHUFFLED
    windows = np.bincount(contrast.groups, contrast.windows(len(weights)), GROUPS) + 1
    stretch = windows[TEST] / contrast.sizes[TEST] / windows[other] * contrast.sizes[other]
    return {
        "counts": counts,
        "weights": weights,
        "threshold": threshold,
        "both": contrast.both,
        "sites": int(hits[TEST]),
        "test_share": float(shares[TEST]),
        "control_share": float(1 - (1 - shares[other]) ** stretch),
    }


def without(sample: Sample, motif: Memory) -> Sample:
    """The sample with a motif's sites erased."""
    # A passing twin is scanned, so that the sample does not keep its cached pairs.
    weights, both = motif["weights"], motif.get("both", sample.both)
    sites = all_sites(replace(sample.bases), weights, motif["threshold"], both)
    return replace(sample, bases=sample.bases.erased(sites.places, len(weights)))


def holders(contrast: Contrast, weights: Ints, threshold: int) -> Ints:
    """How many sequences of each group hold a site."""
    best = best_sites(contrast.bases, contrast.rows, weights, contrast.both, threshold)
    return np.bincount(contrast.groups[best.scores >= threshold], minlength=len(contrast.sizes))


def only_strand(contrast: Contrast, weights: Ints, threshold: int) -> int:
    """1 if a motif is enriched only as it stands, -1 if only its reverse complement is, or 0."""
    one, sizes = replace(contrast, both=False), contrast.sizes
    strands = weights, weights[::-1, ::-1]
    hits = np.array(for_each(one, lambda strand: holders(one, strand, threshold), strands))
    other = SHUFFLED if sizes[SHUFFLED] else CONTROL
    excess = hits[:, TEST] - hits[:, other] * sizes[TEST] / sizes[other]
    major, size = int(excess.argmax()), int(sizes[TEST])
    log_p = log_fisher(hits[major, TEST], size, hits[1 - major, TEST], size)
    return (1 - 2 * major) * bool(log_p < LOG_P_OF_STRAND and excess.min() < STRAY * excess.max())


def is_repeat(probabilities: Floats) -> bool:
    """Whether a matrix is what a decayed repeat leaves: wide, and either vague or periodic."""
    if len(probabilities) < REPEAT_WIDTH:
        return False
    bits = 2 + (probabilities * np.log2(np.maximum(probabilities, 1e-9))).sum(axis=1)
    centred = probabilities - 0.25
    echo = max((centred[lag:] * centred[:-lag]).sum() for lag in range(1, 5)) / (centred**2).sum()
    return bool(np.sort(bits)[-6:].mean() < CORE_BITS or echo > ECHO)


def is_remnant(sample: Sample, motif: Memory) -> bool:
    """Whether a matrix is that of the few copies of a transposon that were too decayed to mask.

    Its sites are then rare, and many more lie in the copies that were masked. A control has such
    copies too, so a matrix that stands out against one is no remnant.
    """
    if motif["test_share"] >= RARE or (sample.groups == CONTROL).any():
        return False
    hits = all_sites(sample.unmasked, motif["weights"], motif["threshold"], motif["both"])
    rows = sample.unmasked.rows_at(hits.places)
    masked = sample.bases.codes[hits.places + len(motif["weights"]) // 2] == UNKNOWN
    return len(set(rows[masked].tolist())) >= max(MASKED * len(set(rows.tolist())), FEWEST_MASKED)


def judged(found: list[Memory], alpha: float) -> list[Memory]:
    """The matrices in the order found, each with a corrected "log_p" and whether it "fails".

    After f failures a p-value is multiplied by (f + 2)(f + 3) / 2: by 3, 6, 10 and so on. The
    inverses of those sum to 1, so where there is no motif the chance of reporting any is at most
    alpha, however long the run goes on. After r motifs the factor is divided by r + 1, down to 1,
    which holds the expected share of false motifs to alpha (the rule known as LOND).
    """
    verdicts: list[Memory] = []
    failures = reported = 0
    for motif in found:
        factor = max((failures + 2) * (failures + 3) / 2 / (1 + reported), 1)
        log_p = min(motif["log_p"] + math.log(factor), 0.0)  # in this order, NaN stays NaN
        fails = log_p > math.log(alpha)
        verdicts.append(
            {"parent": None, "repeat": False} | motif | {"log_p": log_p, "fails": fails}
        )
        failures, reported = failures + fails, reported + is_reported(verdicts[-1])
    return verdicts


def is_reported(verdict: Memory) -> bool:
    return not verdict["fails"] and verdict["parent"] is None and not verdict["repeat"]


class Rules(NamedTuple):
    """What both plans go by.

    Attributes
    ----------
    motifs, alpha, longest
        The most motifs to report, the level of the test, and the widest motif.
    sided
        Whether a motif may turn out to lie on one strand.
    repeats
        Whether repeats may be motifs.
    """

    motifs: int
    alpha: float
    longest: int
    sided: bool
    repeats: bool

    def placed(self, motif: Memory, found: list[Memory], sample: Sample) -> Memory:
        """A motif with its "parent", the first reported one of which it is a variant, if any; and
        with whether it is a "repeat"."""
        ours = probabilities_of(motif)
        parents = (
            place
            for place, other in enumerate(judged(found, self.alpha))
            if is_reported(other) and is_variant(ours, probabilities_of(other), sample.both)
        )
        return motif | {
            "parent": next(parents, None),
            "repeat": not self.repeats and (is_repeat(ours) or is_remnant(sample, motif)),
        }

    def are_met(self, found: list[Memory]) -> bool:
        """Whether there are as many motifs as were asked for."""
        return sum(map(is_reported, judged(found, self.alpha))) >= self.motifs


def ranked(found: list[Memory], alpha: float) -> list[Memory]:
    """The motifs that pass, best first, with their "variants"; then the near misses; then
    the repeats.

    They are ranked by their score in all sequences, which is steadier than a held-out p-value,
    and no p-value is given as less than one above it.
    """
    verdicts = judged(found, alpha)
    for place, motif in enumerate(verdicts):
        motif["variants"] = [x for x in verdicts if x["parent"] == place and not x["fails"]]
    kept = [motif for motif in verdicts if motif["parent"] is None and not motif["repeat"]]
    kept.sort(key=lambda x: (True, x["log_p"]) if x["fails"] else (False, -x["score"]))
    log_ps = np.maximum.accumulate([motif["log_p"] for motif in kept]).tolist()
    kept = [motif | {"log_p": log_p} for motif, log_p in zip(kept, log_ps, strict=True)]
    return kept + [x for x in verdicts if x["repeat"] and x["parent"] is None and not x["fails"]]
