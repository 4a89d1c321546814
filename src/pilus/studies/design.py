"""What a study runs: treatments, problems, replicates and a budget."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from pilus.algorithms.default import default_stops
from pilus.algorithms.names import make_algorithm
from pilus.algorithms.protocol import Algorithm
from pilus.api.asktell import Optimizer
from pilus.api.given import problem_parts
from pilus.api.preparation import unbounded_space
from pilus.engine.stops import Budget, Stops
from pilus.engine.storage.describe import describe
from pilus.errors import InputError, check_count, check_option, check_positive
from pilus.formats.spelling import chosen, spelled
from pilus.problems import Problem, by_name
from pilus.problems.problem import Compiled, signs_of
from pilus.spaces.mixed import as_space
from pilus.studies.outside import Outside

MAX_TREATMENTS = 500
MAX_RUNS = 1_000_000
NEEDS_REFERENCE = "fronts are compared by hypervolume, so the Problem needs a reference point"
BUDGETS = "max_evaluations", "max_generations", "max_time"


class Grid:
    """An algorithm at every combination of some settings.

    `algorithm` is a name, a class, an instance, or an outside optimiser. A setting given as a
    list, tuple, range or array is an axis; any other is held fixed.

    Parameters
    ----------
    algorithm
        What is run.
    settings
        Its keywords.

    Examples
    --------
    >>> grid = pilus.studies.Grid(pilus.PETRI, size=100, transduction_rate=[0, 0.5, 1])
    """

    def __init__(self, algorithm: Any, /, **settings: Any) -> None:
        self.algorithm, self.settings = algorithm, settings


@dataclass(frozen=True)
class Treatment:
    """An algorithm at one point of its grid, with the settings that tell it from the others."""

    name: str
    algorithm: str
    varied: dict[str, Any]
    method: Algorithm | Outside


@dataclass(frozen=True, kw_only=True)
class Study(Budget):
    """The fields are the keywords of `compare`, and the keys of a study file."""

    treatments: Sequence[Treatment]
    problems: Mapping[str, Problem]
    title: str = "pilus compare"
    replicates: int = 20
    paired: bool = False
    seed: int | None = None
    on_error: str = "raise"
    timeout: float | None = None
    inputs: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_count("replicates", self.replicates, 2)
        check_option("on_error", self.on_error, ("raise", "worst"))
        if self.seed is not None:
            check_count("seed", self.seed, 0)
        if self.timeout is not None:
            check_positive("timeout", self.timeout)
        if not isinstance(self.paired, bool):
            raise InputError(f"paired must be true or false, not {self.paired!r}")
        if not isinstance(self.title, str):
            raise InputError(f"title must be text, not {self.title!r}")
        runs = len(self.treatments) * len(self.problems) * self.replicates
        if runs > MAX_RUNS:
            raise InputError(f"the study has {runs:,} runs, and the limit is {MAX_RUNS:,}")
        Stops(**{name: getattr(self, name) for name in BUDGETS})

    def check_pairings(self) -> None:
        """Refuse, before any work, an algorithm that cannot run on one of the problems."""
        for name, problem in self.problems.items():
            for treatment in self.treatments:
                with place(f"{treatment.name} on {name}"):
                    self._check(treatment, problem)

    def stops(self, problem: Problem) -> dict[str, Any]:
        """The budget of every run on a problem; without one, its usual evaluations."""
        stops = Stops(**{name: getattr(self, name) for name in BUDGETS})
        if not stops.bounded:
            stops = default_stops(as_space(problem.space))
        return {name: limit for name in BUDGETS if (limit := getattr(stops, name)) is not None}

    def identity(self) -> dict[str, Any]:
        """All that decides a run's result. More replicates extend a study, so they are not here."""
        problems = {
            name: {
                "fitness": problem.fitness if isinstance(problem.fitness, Compiled) else None,
                "space": as_space(problem.space),
                "signs": signs_of(problem.direction or "minimize"),
                "reference": problem.reference,
                "noisy": problem.noisy,
                "constrained": bool(problem.constraints),
            }
            | self.stops(problem)
            for name, problem in self.problems.items()
        }
        algorithms = {each.name: each.method for each in self.treatments}
        own = {name: getattr(self, name) for name in ("seed", "paired", "on_error", "timeout")}
        return own | {"algorithms": algorithms, "problems": problems}

    def given(self) -> dict[str, str]:
        """Each treatment, each problem and the other settings, as they would be typed."""
        rows = {}
        for each in self.treatments:
            method: Any = each.method
            if isinstance(method, Outside):
                method = partial(method.function, **method.settings)
            rows[f"treatment {each.name}"] = spelled(method)
        for name, problem in self.problems.items():
            parts = problem_parts(problem) | chosen(Budget(**self.stops(problem)))
            rows[f"problem {name}"] = ", ".join(f"{key}={text}" for key, text in parts.items())
        return rows | chosen(self, ["treatments", "problems", "title", "seed", "inputs", *BUDGETS])

    def _check(self, treatment: Treatment, problem: Problem) -> None:
        if not isinstance(treatment.method, Outside):
            Optimizer(
                problem.space,
                direction=problem.direction or "minimize",
                algorithm=treatment.method,
                noisy=problem.noisy,
                constrained=bool(problem.constraints),
                x0=problem.x0,
                sigma=problem.sigma,
                **self.stops(problem),
            )
        elif has_front(problem):
            raise InputError("an outside optimiser is compared on one objective only")
        elif "max_evaluations" not in self.stops(problem):
            raise InputError("an outside optimiser needs max_evaluations")


@contextlib.contextmanager
def place(name: str) -> Iterator[None]:
    """Say where any bad input within lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error.__cause__


def has_front(problem: Problem) -> bool:
    """Whether a run's value is its front's hypervolume, which needs one reference for all runs."""
    return problem.reference is not None


def maximized(problem: Problem) -> bool:
    """Whether a higher value of a run is better."""
    return has_front(problem) or signs_of(problem.direction or "minimize")[0] < 0


def combinations(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every choice of one value from each setting that is a list."""
    axes = {}
    for name, value in settings.items():
        value = value.tolist() if hasattr(value, "tolist") else value
        axes[name] = value if isinstance(value, list | tuple | range) else [value]
        if not len(axes[name]):
            raise InputError(f"{name} is an empty list; give it a value")
    if (count := math.prod(map(len, axes.values()))) > MAX_TREATMENTS:
        raise InputError(f"the grid has {count:,} points, and the limit is {MAX_TREATMENTS}")
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def labelled(name: str, points: Sequence[Mapping[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    """A name for each point of a grid, and the settings in which it differs from others."""
    flat = [dict(_flat(describe(point))) for point in points]
    labels: list[tuple[str, dict[str, Any]]] = []
    for own in flat:
        varied = {
            key: value
            for key, value in own.items()
            if any(other.get(key, value) != value for other in flat)
        }
        label = " ".join([name, *(f"{key}={value}" for key, value in varied.items())])
        if any(label == earlier for earlier, _ in labels):
            raise InputError(f"the grid holds {label} twice")
        labels.append((label, varied))
    return labels


def call(function: Callable[..., Any], settings: Mapping[str, Any], given: int = 0) -> Any:
    """A function with its keywords bound, once they are known to fit after `given` arguments."""
    try:
        inspect.signature(function).bind(*[None] * given, **settings)
    except TypeError as error:
        takes = ", ".join(inspect.signature(function).parameters)
        raise InputError(f"{describe(function)} takes ({takes}): {error}") from None
    return partial(function, **settings)


def treatments_of(algorithms: Any) -> list[Treatment]:
    """The treatments of a dict or a list of algorithms and grids."""
    treatments = []
    for name, given in _named(algorithms, "algorithm"):
        grid = given if isinstance(given, Grid) else Grid(given)
        with place(f"the algorithm {name}"):
            points = combinations(grid.settings)
            for point, (label, varied) in zip(points, labelled(name, points), strict=True):
                treatments.append(Treatment(label, name, varied, _method(grid.algorithm, point)))
        if len(treatments) > MAX_TREATMENTS:
            raise InputError(f"the study has more than the limit of {MAX_TREATMENTS} treatments")
    _check_distinct([each.name for each in treatments], "algorithm")
    return treatments


def problems_of(problems: Any) -> dict[str, Problem]:
    """The problems of a dict or a list of them, or of their names."""
    found = {}
    for name, given in _named(problems, "problem"):
        found[name] = problem = by_name(given) if isinstance(given, str) else given
        if not isinstance(problem, Problem):
            raise InputError(f"{name} must be a pilus.Problem or a name, not {given!r:.100}")
        if len(signs_of(problem.direction or "minimize")) > 1 and not has_front(problem):
            raise InputError(f"{name}: {NEEDS_REFERENCE}")
        if problem.space is None and problem.x0 is not None:
            found[name] = dataclasses.replace(problem, space=unbounded_space(problem.x0))
    return found


def _method(algorithm: Any, settings: dict[str, Any]) -> Algorithm | Outside:
    if isinstance(algorithm, str):
        return make_algorithm(algorithm, settings)
    if not hasattr(algorithm, "plan"):
        if not callable(algorithm):
            raise InputError(f"expected an algorithm or a function, not {algorithm!r:.100}")
        call(algorithm, settings, given=4)
        return Outside(algorithm, settings)
    made: object
    if isinstance(algorithm, type):
        made = call(algorithm, settings)()
    elif not settings:
        made = algorithm
    elif dataclasses.is_dataclass(algorithm):
        own = {f.name: getattr(algorithm, f.name) for f in dataclasses.fields(algorithm) if f.init}
        made = call(type(algorithm), own | settings)()
    else:
        raise InputError("only a class or a dataclass can take a grid's settings")
    return cast(Algorithm, made)


def _named(given: Any, kind: str) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        pairs = [(str(name), value) for name, value in given.items()]
    else:
        values = given if isinstance(given, list | tuple) else [given]
        pairs = [(_name(value), value) for value in values]
    if not pairs:
        raise InputError(f"a study needs at least one {kind}")
    _check_distinct([name for name, _ in pairs], kind)
    return pairs


def _name(value: Any) -> str:
    if isinstance(value, Grid):
        return _name(value.algorithm)
    if isinstance(value, Problem):
        return value.name or _name(value.fitness)
    if isinstance(value, str):
        return value
    return str(getattr(value, "__name__", type(value).__name__))


def _check_distinct(names: list[str], kind: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"two {kind}s are called {name}; give each a name of its own")


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            shown = str(value) if isinstance(value, list) else value
            yield f"{prefix}{name}".removesuffix(".type"), shown
