"""Motifs as the features of a classifier."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from pilus.api.estimators import Conventions, uninterrupted, workers_of
from pilus.errors import InputError, check_option
from pilus.motif.data.bases import Bases
from pilus.motif.data.inputs import Reader
from pilus.motif.discovery import discover
from pilus.motif.matrices.weights import BIT, best_sites, occupancy
from pilus.motif.options import FeatureOptions, MotifOptions
from pilus.numerics.alphabets import BASES
from pilus.numerics.arrays import Array, Floats
from pilus.options import fields_from

FEATURES = "presence", "score", "occupancy"


@fields_from(Conventions, "random_state", "n_jobs")
@fields_from(MotifOptions, "max_width", "strands", "mask_lowercase")
@fields_from(FeatureOptions, "motifs", "features", "method", composition=False)
class MotifFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer from sequences to a column for each motif.

    The motifs are found in `fit`, so in a pipeline no fold sees its test sequences. Each class
    but the first is compared with the rest; without `y`, all are compared with their shuffles.

    Attributes
    ----------
    motifs_
        The motifs, in the order of the columns.
    """

    motifs: int  # annotated here, so that it may be given by position

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the motifs of the sequences `X`, whose classes are `y`."""
        check_option("features", self.features, FEATURES)
        sequences = _column(X)
        sets: list[tuple[Array, Array | None]] = [(sequences, None)]
        if y is not None:
            labels = np.ravel(y)
            classes = np.unique(labels)
            if len(labels) != len(sequences) or not 2 <= len(classes) <= len(labels) / 2:
                raise InputError("y must give each sequence one of a few classes, and hold two")
            sets = [(sequences[labels == x], sequences[labels != x]) for x in classes[1:]]
        seed = int(check_random_state(self.random_state).randint(2**31))
        results = [
            uninterrupted(
                discover, test, control, motifs=self.motifs, method=self.method,
                max_width=self.max_width, strands=self.strands, mask_lowercase=self.mask_lowercase,
                seed=seed, workers=workers_of(self.n_jobs), progress=False,
            )
            for test, control in sets
        ]  # fmt: skip
        self.motifs_ = [motif for result in results for motif in result.motifs]
        self.both_strands_ = results[0].both_strands
        return self

    def transform(self, X: Any) -> Floats:
        """Give a row for each sequence of `X`, and a column for each motif."""
        check_is_fitted(self)
        bases = Reader(mask_lowercase=self.mask_lowercase)(_column(X)).bases
        table = np.zeros((len(bases), max(len(self.motifs_), 1)))
        for column, motif in zip(table.T, self.motifs_, strict=False):
            if self.features == "occupancy":
                column[:] = occupancy(bases, motif.weights, self.both_strands_)
                continue
            best = best_sites(bases, np.arange(len(bases)), motif.weights, self.both_strands_)
            if self.features == "presence":
                column[:] = best.scores >= motif.threshold
            else:
                column[:] = np.maximum(best.scores, motif.weights.min(axis=1).sum()) / BIT
        if self.composition:
            return np.column_stack([table, _dinucleotides(bases, self.both_strands_)])
        return table

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name each column by its motif's number and consensus, or by its dinucleotide."""
        check_is_fitted(self)
        names = [f"{n}_{motif.consensus}" for n, motif in enumerate(self.motifs_, 1)]
        pairs = [a + b for a in BASES for b in BASES] if self.composition else []
        return np.array([*(names or ["no_motif"]), *pairs], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags


def _dinucleotides(bases: Bases, both: bool) -> Floats:
    rows = np.repeat(np.arange(len(bases)), bases.lengths + 1)[:-1]
    first, second = bases.codes[:-1], bases.codes[1:]
    cells = np.bincount(25 * rows + 5 * first + second, minlength=25 * len(bases))
    counts = cells.reshape(-1, 5, 5)[:, :4, :4]
    if both:
        counts = counts + counts[:, ::-1, ::-1].transpose(0, 2, 1)
    counts = counts.reshape(-1, 16)
    roots: Floats = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    return roots


def _column(X: Any) -> Array:
    sequences = np.asarray(X, object)
    if not sequences.ndim or sequences.size != len(sequences):
        raise InputError("X must be a list of sequences, or one column of them")
    return sequences.ravel()
