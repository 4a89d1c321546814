"""`SymbolicRegressor` and `SymbolicClassifier`, for scikit-learn."""

from __future__ import annotations

import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pilus.gp.fitting import fit
from pilus.gp.losses import Loss, probabilities, winners
from pilus.gp.methods import Method
from pilus.numerics.arrays import Array, Floats


class _Symbolic(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        method: str | Method = "sums",
        functions: str | Sequence[str] | None = None,
        max_size: int | None = None,
        loss: Loss | None = None,
        start: str | None = None,
        max_time: float | None = None,
        max_generations: int | None = None,
        max_evaluations: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method, self.functions, self.max_size = method, functions, max_size
        self.loss, self.start, self.max_time = loss, start, max_time
        self.max_generations, self.max_evaluations = max_generations, max_evaluations
        self.random_state, self.n_jobs = random_state, n_jobs

    def _fit(self, x: Floats, y: Array, task: str, sample_weight: Any, class_weight: Any) -> Self:
        seed, jobs = self.random_state, self.n_jobs or 1
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        names = getattr(self, "feature_names_in_", None)
        self.result_ = fit(
            x, y, task=task, columns=None if names is None else list(names), weights=sample_weight,
            class_weight=class_weight, method=self.method, functions=self.functions,
            max_size=self.max_size, loss=self.loss, start=self.start, max_time=self.max_time,
            max_generations=self.max_generations, max_evaluations=self.max_evaluations,
            seed=int(seed), progress=False,
            workers=max((os.cpu_count() or 1) + 1 + jobs, 1) if jobs < -1 else jobs,
        )  # fmt: skip
        self.model_, self.front_ = self.result_.best, self.result_.candidates
        self.formula_, self.size_ = self.model_.formula, self.model_.size
        return self

    def _outputs(self, x: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.outputs(validate_data(self, x, reset=False, dtype=float))

    def sympy(self) -> Any:
        """The formula as a SymPy expression; a list, by class, for more than two classes."""
        check_is_fitted(self)
        return self.model_.sympy()

    def latex(self) -> Any:
        check_is_fitted(self)
        return self.model_.latex()

    def __getstate__(self) -> dict[str, Any]:
        """Without `result_`, which holds the populations and training rows."""
        return {name: value for name, value in super().__getstate__().items() if name != "result_"}


class SymbolicRegressor(RegressorMixin, _Symbolic):  # type: ignore[misc]
    """A formula for a number. The parameters are those of `pilus.gp.fit`.

    Attributes
    ----------
    formula_, size_
        As text, in the columns' names and units; and its nodes.
    model_, front_, result_
        The `Model`, the `Candidate`s by rising size, and the whole `GPResult`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        return self._fit(x, y, "regression", sample_weight, None)

    def predict(self, X: Any) -> Floats:
        return np.asarray(self._outputs(X)[0])


class SymbolicClassifier(ClassifierMixin, _Symbolic):  # type: ignore[misc]
    """Formulas for the logits of classes; see `SymbolicRegressor`.

    With the default `class_weight` every class counts alike, which suits balanced accuracy, and
    the probabilities assume equally common classes. With None they follow the training rows.
    """

    def __init__(
        self,
        *,
        method: str | Method = "sums",
        functions: str | Sequence[str] | None = None,
        max_size: int | None = None,
        loss: Loss | None = None,
        start: str | None = None,
        class_weight: Any = "balanced",
        max_time: float | None = None,
        max_generations: int | None = None,
        max_evaluations: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            method=method, functions=functions, max_size=max_size, loss=loss, start=start,
            max_time=max_time, max_generations=max_generations, max_evaluations=max_evaluations,
            random_state=random_state, n_jobs=n_jobs,
        )  # fmt: skip
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return self._fit(x, y, "classification", sample_weight, self.class_weight)

    def decision_function(self, X: Any) -> Floats:
        outputs = self._outputs(X)
        return np.asarray(outputs[0] if len(outputs) == 1 else outputs.T)

    def predict_proba(self, X: Any) -> Floats:
        return probabilities(self._outputs(X).T)

    def predict(self, X: Any) -> Array:
        places = winners(self._outputs(X))
        return np.asarray(self.classes_[places])
