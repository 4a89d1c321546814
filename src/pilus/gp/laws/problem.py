"""The rows of a search for laws under each model of the noise, and the score of a law on them."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilus.gp.data.observations import Observations
from pilus.gp.laws.evaluation import LOG_OF_ZERO, Rows, workspace
from pilus.gp.laws.grammar import Grammar
from pilus.gp.laws.lengths import fitted_cost, length
from pilus.gp.laws.library import Library, powers, pure, waves
from pilus.gp.laws.nodes import FREE, INPUT, KIND, SOURCE, STATE, Node, table_of, tree_of
from pilus.gp.laws.tidying import factored, tidy
from pilus.gp.laws.tuning import Orders, evaluate, tune
from pilus.numerics.arrays import Floats, Ints

ABSOLUTE, RELATIVE = range(2)
FEW_ROWS, MANY_ROWS, FINAL_ROWS = 128, 1024, 2**14
MAX_NODES = 64
ROUNDING = 1e-11
"""An error below this share of the target's usual size is that of float64."""


class Law(NamedTuple):
    """A fitted law.

    Attributes
    ----------
    noise
        ABSOLUTE or RELATIVE.
    error
        The logarithm of its RMS error in the target's units; for relative noise, at the target's
        geometric mean. Either is the mean negative log-likelihood of a row, less a constant.
    cost
        Its description in nats.
    """

    table: Floats
    noise: int
    error: float
    cost: float


class Sample:
    """Some rows, ready for the kernels."""

    def __init__(self, observed: Observations, grammar: Grammar, knee: float, usual: float) -> None:
        self.observed, self.grammar, self.count = observed, grammar, len(observed.y)
        self.fitted, self._nearest = fitted_cost(self.count), dict[tuple[int, ...], Ints]()
        self.usual, self.spread = usual, float(observed.y.std())
        logs = np.log(observed.weights)
        self.shift = math.log(np.exp(logs - logs.mean()).mean()) / 2
        """By how much `Law.error` exceeds the logarithm of the weighted RMS error."""
        inputs, y = np.ascontiguousarray(observed.x.T), np.ascontiguousarray(observed.y)
        with np.errstate(all="ignore"):
            logs = np.where(inputs == 0, LOG_OF_ZERO, np.log(inputs))
            self.centres = np.log(np.abs(inputs).mean(axis=1) + 1e-300)
        roots = np.sqrt(observed.weights / np.exp(np.log(observed.weights).mean()) / self.count)
        self.rows = [Rows(inputs, logs, y, roots / usual, 0.0)]
        if knee:
            size = np.exp(np.log(np.hypot(y, knee)).mean())
            self.rows.append(Rows(inputs, logs, np.arcsinh(y / knee), roots * size / usual, knee))

    @cached_property
    def powers(self) -> Library:
        return powers(self.rows[0].inputs, self.grammar)

    @cached_property
    def ratios(self) -> Library:
        """The products that have no dimension."""
        return self.powers if self.grammar.dimensions is None else pure(self.powers, self.grammar)

    @cached_property
    def waves(self) -> Library:
        return waves(self.rows[0].inputs, self.grammar)

    def scale(self, noise: int) -> float:
        """The part of `Law.error` that comes from the weights and the model of the noise."""
        sizes = np.hypot(self.observed.y, self.rows[noise].knee) if noise else 1.0
        return float(np.log(sizes / np.sqrt(self.observed.weights)).mean())

    def length(self, table: Floats) -> float:
        """A law's cost. An input costs more where there are more to choose from."""
        return length(table, self.fitted, math.log(max(self.observed.x.shape[1] / 8, 1)))

    def score(self, law: Law) -> float:
        """The description length of the law and of the rows given the law."""
        fitted = int((law.table[:, STATE] == FREE).sum())
        return self.described(law.error, law.cost, fitted)

    def described(self, error: float, cost: float, fitted: float) -> float:
        """The closer a fit, the more digits its fitted numbers need. So on few rows, numbers that
        only pass the curve through the points gain nothing."""
        digits = math.log(min(self.spread, self.usual) + 1e-300) - error - math.log(self.count) / 2
        return self.count * error + cost + fitted * max(digits, 0)

    def log_error(self, squares: float) -> float:
        """The error as a `Law` has it, from the sum of the squared residuals."""
        return math.log(self.usual) + math.log(squares + ROUNDING**2) / 2

    def is_exact(self, law: Law) -> bool:
        return law.error < math.log(3 * ROUNDING * self.usual)

    def is_rough(self, law: Law) -> bool:
        """Whether it leaves over a quarter of the target's spread, like any fit to a survey."""
        return law.noise == ABSOLUTE and law.error - self.shift > math.log(self.spread / 4 + 1e-300)

    def residuals(self, law: Law) -> Floats:
        return evaluate(law.table.copy(), self.rows[law.noise])[1].residuals

    def unfitted(self, tree: Node, noise: int) -> Law:
        """A law to breed from while none is allowed."""
        return Law(table_of(tree, self.grammar.macros), noise, math.log(self.usual) + 50, 0.0)

    def settle(self, table: Floats, noise: int) -> float:
        """Tune a table's free numbers in place, with no snapping; the error as a `Law` has it."""
        if (rules := self.grammar.impose(table, self.centres)) is None:
            return math.inf
        orders = Orders(rules, 30, 0.0, self.fitted, ROUNDING**2, math.inf)
        error = tune(table, self.rows[noise], workspace(len(table), self.count), orders)
        return self.log_error(error)

    def fit(
        self, tree: Node, noise: int, worth: float | None = None, hopeless: float = math.inf,
        iterations: int = 30,
    ) -> Law | None:  # fmt: skip
        """Tune, snap and tidy a law. None if it is undefined on a row, or is not allowed.

        Snapping counts the rows as `worth`, and is skipped if the error is above `hopeless`.
        """
        grammar = self.grammar
        table = table_of(tree, grammar.macros)
        if len(table) > 2 * MAX_NODES or (rules := grammar.impose(table, self.centres)) is None:
            return None
        limit = math.exp(2 * min(hopeless - math.log(self.usual), 300))
        worth = float(self.count if worth is None else worth)
        orders = Orders(rules, iterations, worth, self.fitted, ROUNDING**2, limit)
        if not tune(table, self.rows[noise], workspace(len(table), self.count), orders) < limit:
            return None
        try:
            tree = tidy(tree_of(table), grammar.positive)
            forms = [tree]
            if any(len(node.children) > 1 and node.kind for node in tree.walk()):
                forms.append(factored(tree, grammar.positive))
        except (ArithmeticError, ValueError):
            return None
        tables = [table_of(form, grammar.macros) for form in forms]
        costs = [self.length(table) for table in tables]
        best = costs.index(min(costs))
        table = tables[best]
        if len(table) > MAX_NODES or not grammar.allows(forms[best], table):
            return None
        if (table[:, STATE] == FREE).sum() > max(0.6 * self.count, 1):
            return None
        error = evaluate(table, self.rows[noise])[0]
        if error == math.inf:
            return None
        return Law(table, noise, self.log_error(error), costs[best])

    def _neighbours(self, columns: tuple[int, ...]) -> Ints:
        """Each row's three nearest, by the ranks of some columns."""
        from scipy.spatial import KDTree

        x = self.observed.x[:, list(columns)]
        ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in x.T])
        nearest = KDTree(ranks).query(ranks, 4)[1]
        itself = nearest == np.arange(self.count)[:, None]
        return np.asarray(np.where(itself, nearest[:, -1:], nearest)[:, :-1])

    def looks_like_noise(self, law: Law) -> bool:
        """Whether the law's residuals tell nothing of those of the nearest rows."""
        if self.count < 8:
            return True
        residuals = self.residuals(law)
        ranks = residuals.argsort().argsort() - (self.count - 1) / 2
        used = law.table[law.table[:, KIND] == INPUT, SOURCE].astype(int).tolist()
        for columns in filter(None, [tuple(sorted(set(used))), tuple(self.grammar.columns[:30])]):
            if columns not in self._nearest:
                self._nearest[columns] = self._neighbours(columns)
            likeness = ranks @ ranks[self._nearest[columns]].mean(axis=1) / (ranks @ ranks)
            if likeness > 2.2 / math.sqrt(self.count):
                return False
        return True


class Problem:
    """One target: `few` rows to search on, and `many` to judge by."""

    def __init__(self, observed: Observations, grammar: Grammar, relative: bool = True) -> None:
        self.grammar = grammar
        many = _spread(observed, MANY_ROWS)
        sizes = np.abs(many.y[many.y != 0]) if many.y.any() else np.ones(1)
        usual = float(np.exp(np.log(sizes).mean()))
        one_sign = (many.y > 0).all() or (many.y < 0).all()
        knee = float(sizes.min() / 30 if one_sign else np.quantile(sizes, 0.1))
        knee = max(knee, 1e-140 * sizes.max()) if relative else 0.0
        self._knee, self._observed = knee, observed
        self._whole: Sample | None = None
        self.many = Sample(many, grammar, knee, usual)
        few = _spread(many, FEW_ROWS)
        self.few = self.many if few is many else Sample(few, grammar, knee, usual)

    @cached_property
    def _all(self) -> Sample:
        return Sample(self._observed, self.grammar, self._knee, self.many.usual)

    def bad_luck(self, law: Law) -> float:
        """By how much a law's error on `many` exceeds that on all the rows that it was given."""
        if self.many.count == len(self._observed.y):
            return 0.0
        residuals = self._all.residuals(law)
        error = self._all.log_error(float(residuals @ residuals))
        return (law.error - self.many.shift) - (error - self._all.shift)

    def whole(self, observed: Observations) -> Sample:
        """The rows of the final fit, given all that there are."""
        if self._whole is None and len(observed.y) > self.many.count:
            rows = _spread(observed, FINAL_ROWS)
            self._whole = Sample(rows, self.grammar, self._knee, self.many.usual)
        return self._whole or self.many


def _spread(observed: Observations, count: int) -> Observations:
    """Random rows, and among them the extremes of the first columns, where domains end."""
    if len(observed.y) <= 1.25 * count:
        return observed
    columns = observed.x[:, : count // 8]
    order = np.random.default_rng(0).permutation(len(observed.y))[:count]
    rows = np.concatenate([columns.argmin(axis=0), columns.argmax(axis=0), order])
    return observed.take(np.array(list(dict.fromkeys(rows.tolist()))[:count]))
