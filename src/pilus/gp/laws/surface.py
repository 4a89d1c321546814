"""A smooth surface through a table, by Gaussian process regression, to ask what a law is like."""

from __future__ import annotations

import math

import numpy as np

from pilus.numerics.arrays import Floats

_TUNING_ROWS, _TUNING_STEPS = 200, 20
_LEAST_NUGGET = 1e-11


class Surface:
    """asinh(y / knee) as a function of the columns; with `logs`, of the positive ones' logarithms.

    The knee is `softness` times the target's median size. For a target of one sign it may be tiny,
    and with `logs` a product of powers is then a plane.

    Attributes
    ----------
    error
        The upper quartile of the errors on rows left out one at a time, after the asinh.
    """

    def __init__(self, x: Floats, y: Floats, softness: float, logs: bool) -> None:
        self.x, self.y, self.softness, self.logs = x, y, softness, logs
        self.knee = softness * float(np.median(np.abs(y[y != 0])))
        self.positive = x.min(axis=0) > 0
        self._by_log = self.positive & logs
        places, heights = self._logged(x), np.arcsinh(y / self.knee)
        self._centre, self._level = places.mean(axis=0), heights.mean()
        places, heights = places - self._centre, heights - self._level
        spread = places.std(axis=0) + 1e-300
        rates, nugget = _tuned(places[:_TUNING_ROWS] / spread, heights[:_TUNING_ROWS])
        self._rates = rates / spread
        self._places = places * self._rates
        inverse = _inverse(_kernel(self._places, self._places), nugget)[0]
        self._weights = inverse @ heights
        self.error = usual_error(self._weights / inverse.diagonal())

    def _logged(self, x: Floats) -> Floats:
        return np.where(self._by_log, np.log(np.where(self._by_log, x, 1)), x)

    def __call__(self, x: Floats) -> Floats:
        """The target on other rows."""
        near = _kernel((self._logged(x) - self._centre) * self._rates, self._places)
        return np.asarray(self.knee * np.sinh(near @ self._weights + self._level))

    def slopes(self) -> Floats:
        """The derivatives of asinh(y / knee) by the columns, on each of its own rows."""
        pulls = _kernel(self._places, self._places) * self._weights
        slopes = (pulls @ self._places - pulls.sum(axis=1)[:, None] * self._places) * self._rates
        return np.asarray(slopes / np.where(self._by_log, self.x, 1))


def usual_error(errors: Floats) -> float:
    """A few rows at the corners of a table are always far off, so the largest do not count."""
    return float(np.quantile(np.nan_to_num(np.abs(errors), nan=1e300), 0.75))


def _kernel(a: Floats, b: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return np.asarray(np.exp(-0.5 * np.minimum(cdist(a, b, "sqeuclidean"), 150)))


def _inverse(kernel: Floats, nugget: float) -> tuple[Floats, float]:
    """That of the covariances, and the logarithm of their determinant."""
    from scipy.linalg import lapack

    while True:
        root, failed = lapack.dpotrf(kernel + nugget * np.eye(len(kernel)), lower=True)
        if not failed or nugget > 1:
            break
        nugget *= 10
    half = lapack.dpotri(root, lower=True)[0]
    return half + np.tril(half, -1).T, 2 * float(np.log(root.diagonal()).sum())


def _tuned(places: Floats, heights: Floats) -> tuple[Floats, float]:
    """The inverse length scales and the nugget, by maximum likelihood."""
    from scipy.optimize import minimize

    count, columns = places.shape

    def surprise(logs: Floats) -> tuple[float, Floats]:
        scaled, nugget = places * np.exp(logs[:-1]), math.exp(3 * logs[-1])
        kernel = _kernel(scaled, scaled)
        inverse, volume = _inverse(kernel, nugget)
        weights = inverse @ heights
        variance = max(float(weights @ heights) / count, 1e-300)
        pulls = inverse - np.outer(weights, weights / variance)
        by_nugget = 3 * nugget * np.trace(pulls)
        pulls *= kernel
        by_rates = 4 * (scaled * (pulls @ scaled - pulls.sum(axis=1)[:, None] * scaled)).sum(axis=0)
        return math.log(variance) + volume / count, np.append(by_rates / 2, by_nugget) / count

    bounds = [(-7.0, 2.5)] * columns + [(math.log(_LEAST_NUGGET) / 3, 0.0)]
    start = np.append(np.full(columns, -0.5 - math.log(columns) / 2), -3.0)
    options = {"maxfun": _TUNING_STEPS, "ftol": 1e-3}
    logs = minimize(surprise, start, jac=True, bounds=bounds, options=options).x
    return np.exp(logs[:-1]), math.exp(3 * logs[-1])
