"""Cross-validating the tutorial's idea: an SVM on motifs."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from pilus.engine.execution import worker_count
from pilus.errors import InputError
from pilus.motif.classifier.features import MotifFeatures
from pilus.motif.data.copies import originals
from pilus.motif.data.inputs import Reader
from pilus.motif.options import FeatureOptions, ValidationOptions
from pilus.options import front_door

if TYPE_CHECKING:
    import pandas as pd


def motif_svm(features: MotifFeatures) -> Pipeline:
    """A linear SVM on standardised features, held back since motifs fit their own sequences."""
    return make_pipeline(features, StandardScaler(), LinearSVC(C=0.01, dual=False))


@front_door(ValidationOptions)
def cross_validate(options: ValidationOptions) -> pd.DataFrame:
    """Measure how well a linear SVM on motifs tells two sets of sequences apart.

    Near copies within a set are left out, since they would leak from fold to fold.

    Returns
    -------
    pandas.DataFrame
        A row for each `fold`, with its ROC `auc`.
    """
    import pandas as pd

    folds, seed, workers = options.folds, options.seed, worker_count(options.workers)
    sequences: list[str] = []
    labels: list[int] = []
    for label, source in (1, options.test), (0, options.control):
        records = Reader(options.genome, None, options.mask_lowercase)(source)
        bases = records.bases.where(originals(records.bases))
        if len(bases) < folds:
            raise InputError(
                f"{records.source} has {len(bases)} distinct sequences, too few for {folds} folds"
            )
        letters = b"ACGUN" if records.rna else b"ACGTN"
        text = bases.codes.tobytes().translate(letters.ljust(256)).decode()
        sequences += [text[a : b - 1] for a, b in pairwise(bases.starts.tolist())]
        labels += [label] * len(bases)
    finder = options.features or MotifFeatures(**vars(FeatureOptions()), random_state=seed)
    splits = StratifiedKFold(folds, shuffle=True, random_state=seed % 2**32)
    aucs = cross_val_score(
        motif_svm(finder), np.array(sequences, object), labels,
        cv=splits, scoring="roc_auc", n_jobs=workers, error_score="raise",
    )  # fmt: skip
    return pd.DataFrame({"fold": range(1, folds + 1), "auc": aucs})
