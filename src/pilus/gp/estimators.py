"""`SymbolicRegressor` and `SymbolicClassifier`, for scikit-learn."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pilus.api.estimators import Conventions, uninterrupted, workers_of
from pilus.gp.data.dataset import has_names
from pilus.gp.fitting import fit
from pilus.gp.formula.model import chances, labelled
from pilus.gp.options import FitOptions
from pilus.numerics.arrays import Array, Floats
from pilus.options import documented, fields_from

_SETTINGS = "method", "functions", "define", "template", "units", "max_size", "loss", "start"
_STOPS = "max_time", "max_generations", "max_evaluations"


@fields_from(Conventions, "random_state", "n_jobs")
@fields_from(FitOptions, *_SETTINGS, *_STOPS)
class _Symbolic(BaseEstimator):  # type: ignore[misc]
    def _checked(self, x: Any, y: Any, **checks: Any) -> tuple[Any, Array]:
        """A data frame stays one, since it may hold text, dates and missing values."""
        if not has_names(x) or y is None:
            return validate_data(self, x, y, dtype=float, **checks)  # type: ignore[no-any-return]
        y = validate_data(self, y=y, **checks)
        return validate_data(self, x, skip_check_array=True), y

    def _fit(self, x: Any, y: Array, task: str, sample_weight: Any, class_weight: Any) -> Self:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        self.result_ = uninterrupted(
            fit, x, y, task=task, weights=sample_weight,
            class_weight=class_weight, seed=int(seed), workers=workers_of(self.n_jobs),
            progress=False, **{name: getattr(self, name) for name in (*_SETTINGS, *_STOPS)},
        )  # fmt: skip
        self.model_, self.front_ = self.result_.best, self.result_.candidates
        self.constants_ = self.result_.constants
        self.formula_, self.size_ = self.model_.formula, self.model_.size
        return self

    def _outputs(self, x: Any) -> Floats:
        check_is_fitted(self)
        framed = has_names(x) and hasattr(self, "feature_names_in_")
        checks = {"skip_check_array": True} if framed else {"dtype": float}
        rows = validate_data(self, x, reset=False, **checks)
        if not framed and hasattr(self, "feature_names_in_"):
            rows = dict(zip(self.feature_names_in_, rows.T, strict=True))
        return self.model_.outputs(rows)

    def sympy(self) -> Any:
        """The formula as a SymPy expression; a list, by class, for more than two classes."""
        check_is_fitted(self)
        return self.model_.sympy()

    def latex(self) -> Any:
        """The formula in LaTeX; a list, by class, for more than two classes."""
        check_is_fitted(self)
        return self.model_.latex()

    def __getstate__(self) -> dict[str, Any]:
        """Without `result_`, which holds the populations and training rows."""
        return {name: value for name, value in super().__getstate__().items() if name != "result_"}


@documented
class SymbolicRegressor(RegressorMixin, _Symbolic):  # type: ignore[misc]
    """A formula for a number, or one for each of several targets.

    Attributes
    ----------
    formula_, size_
        As text, in the columns' names and units; and its nodes.
    constants_
        Its fitted numbers, with their standard errors.
    model_, front_, result_
        The `Model`, the `Candidate`s by rising size, and the whole `GPResult`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the formula.

        Parameters
        ----------
        X
            The inputs, as an array or a data frame. A frame may hold text, dates and gaps.
        y
            The target, or a column for each of several targets.
        sample_weight
            The weight of each row, such as 1/variance.
        """
        x, y = self._checked(X, y, y_numeric=True, multi_output=True)
        return self._fit(x, y, "regression", sample_weight, None)

    def predict(self, X: Any) -> Floats:
        """The formula's value on each row; NaN outside its domain."""
        outputs = self._outputs(X)
        return np.asarray(outputs.T if len(outputs) > 1 else outputs[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@documented
@fields_from(FitOptions, "class_weight")
class SymbolicClassifier(ClassifierMixin, _Symbolic):  # type: ignore[misc]
    """Formulas for the logits of classes. Its attributes are those of `SymbolicRegressor`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the formula.

        Parameters
        ----------
        X
            The inputs, as an array or a data frame. A frame may hold text, dates and gaps.
        y
            Each row's class.
        sample_weight
            The weight of each row.
        """
        x, y = self._checked(X, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return self._fit(x, y, "classification", sample_weight, self.class_weight)

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class, or of each class against the first."""
        outputs = self._outputs(X)
        return np.asarray(outputs[0] if len(outputs) == 1 else outputs.T)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, as (rows, classes)."""
        return chances(self._outputs(X))

    def predict(self, X: Any) -> Array:
        """Each row's likeliest class."""
        outputs = self._outputs(X)
        return labelled(self.classes_, outputs)
