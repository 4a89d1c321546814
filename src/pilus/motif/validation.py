"""Cross-validating the tutorial's idea: an SVM on motifs."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from pilus.errors import InputError, check_count
from pilus.motif.copies import originals
from pilus.motif.features import MotifFeatures
from pilus.motif.inputs import File, Reader, Source

if TYPE_CHECKING:
    import pandas as pd


def motif_svm(features: MotifFeatures) -> Pipeline:
    """A linear SVM on standardised features, held back since motifs fit their own sequences."""
    return make_pipeline(features, StandardScaler(), LinearSVC(C=0.01, dual=False))


def cross_validate(
    test: Source,
    control: Source,
    features: MotifFeatures | None = None,
    *,
    folds: int = 5,
    seed: int = 0,
    workers: int = 1,
    genome: File | None = None,
    mask_lowercase: bool = False,
) -> pd.DataFrame:
    """The ROC AUC in each fold of `motif_svm`.

    By default the features include the composition. Near copies within a set are left out, since
    they would leak from fold to fold. The folds are stratified, and shuffled by `seed`.
    """
    import pandas as pd

    check_count("folds", folds, 2)
    check_count("seed", seed, 0)
    if workers != -1:
        check_count("workers", workers)
    sequences: list[str] = []
    labels: list[int] = []
    for label, source in (1, test), (0, control):
        records = Reader(genome, None, mask_lowercase)(source)
        bases = records.bases.where(originals(records.bases))
        if len(bases) < folds:
            raise InputError(
                f"{records.source} has {len(bases)} distinct sequences, too few for {folds} folds"
            )
        letters = b"ACGUN" if records.rna else b"ACGTN"
        text = bases.codes.tobytes().translate(letters.ljust(256)).decode()
        sequences += [text[a : b - 1] for a, b in pairwise(bases.starts.tolist())]
        labels += [label] * len(bases)
    finder = MotifFeatures(composition=True, random_state=seed) if features is None else features
    splits = StratifiedKFold(folds, shuffle=True, random_state=seed % 2**32)
    aucs = cross_val_score(
        motif_svm(finder), np.array(sequences, object), labels,
        cv=splits, scoring="roc_auc", n_jobs=workers, error_score="raise",
    )  # fmt: skip
    return pd.DataFrame({"fold": range(1, folds + 1), "auc": aucs})
