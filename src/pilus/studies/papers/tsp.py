"""Smedinghoff's slides: a plain GA on a tour of 28 US cities."""

from __future__ import annotations

from typing import Any

import numpy as np

from pilus.errors import InputError
from pilus.numerics.arrays import Floats
from pilus.studies.claims import Claim, Reproduction, Request
from pilus.studies.journal import Journal, Row
from pilus.tsp import TourResult, solve
from pilus.tsp.data.metric import distances, metric_of
from pilus.tsp.examples import US_CITIES

ALGORITHMS = "plain", "eax"
KM_PER_MILE = 1.609344
CHOICES = (
    "The slides give no distances. Ours are great-circle miles between city centres.",
    "Parents are drawn by tournaments of two and joined by order crossover; a mutation swaps two "
    "cities. 1,024 children a generation compete with the members for their places.",
    "The optimum is proven by an integer program with subtour elimination.",
)


def reproduce(request: Request) -> Reproduction:
    """Run the slides' GA and the default beside the proven optimum."""
    if request.data:
        raise InputError("this experiment has its own 28 cities; solve yours with `pilus tsp`")
    places = np.array(list(US_CITIES.values()))
    ones, others = (index.ravel() for index in np.indices((len(places),) * 2))
    table = distances(metric_of("great-circle", places), ones, others) / KM_PER_MILE
    optimum = proven_optimum(table.reshape(len(places), -1))
    seeds = range(request.seed, request.seed + (3 if request.quick else 30))
    journal = Journal(request.folder)
    journal.claim({"paper": "tsp", "seed": request.seed})
    tasks = {f"{name} {seed}": (name, seed) for name in ALGORITHMS for seed in seeds}
    found = journal.run(_replicate, tasks, request.workers, request.executor, request.progress)
    rows = [row | {"optimum": optimum} for row in found]
    results = {name: [row for row in rows if row["algorithm"] == name] for name in ALGORITHMS}

    def outcome(runs: list[Row]) -> tuple[str, int, float]:
        miles = np.array([run["miles"] for run in runs])
        hits = int((miles <= optimum * (1 + 1e-9)).sum())
        text = f"the optimum in {hits} of {len(runs)} runs, median {np.median(miles):,.0f} miles"
        return text, hits, float(np.median([run["seconds"] for run in runs]))

    (plain, plain_hits, plain_seconds), (eax, _, eax_seconds) = map(outcome, results.values())
    claims = [
        Claim(
            "The best route found is 10,966 miles long.",
            f"The proven optimum of our great-circle table is {optimum:,.0f} miles; the slides' "
            "distances are unknown.",
            None,
        ),
        Claim(
            "A population of 1,024 finds what may be the best route in 100 generations.",
            f"The slides' GA reached {plain}.",
            plain_hits > 0,
        ),
        Claim(
            "A run takes 33 seconds.",
            f"The slides' GA takes {plain_seconds:.2g} s. Edge assembly takes {eax_seconds:.2g} s, "
            f"and reached {eax}.",
            None,
        ),
    ]
    best = min(results["plain"], key=lambda run: run["miles"])

    def sections() -> list[Any]:
        from pilus.report.page import Section

        route = _solved("plain", int(best["seed"])).plot_route()
        return [Section("The best route of the slides' GA", figure=route)]

    return Reproduction("A tour of 28 US cities (Smedinghoff)", claims, CHOICES, rows, sections)


def _solved(algorithm: str, seed: int) -> TourResult:
    return solve(
        list(US_CITIES.values()), metric="great-circle", names=list(US_CITIES),
        algorithm=algorithm, seed=seed, progress=False,
    )  # fmt: skip


def _replicate(task: tuple[str, int]) -> Row:
    run = _solved(*task)
    if run.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return {
        "algorithm": task[0], "seed": run.seed, "miles": run.length / KM_PER_MILE,
        "evaluations": run.evaluations, "seconds": run.seconds,
    }  # fmt: skip


def proven_optimum(matrix: Floats) -> float:
    """The length of a shortest tour of 3 to some dozens of cities (Dantzig et al. 1954)."""
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    cities = np.arange(len(matrix))[:, None]
    ones, others = np.triu_indices(len(matrix), 1)
    costs = matrix[ones, others]
    constraints = [LinearConstraint((ones == cities) | (others == cities), 2, 2)]
    while True:
        found = milp(
            costs, integrality=1, bounds=(0, 1), constraints=constraints,
            options={"mip_rel_gap": 0},
        )  # fmt: skip
        used = found.x > 0.5
        graph = coo_array((np.ones(used.sum()), (ones[used], others[used])), shape=matrix.shape)
        count, part = connected_components(graph, directed=False)
        if count == 1:
            return float(costs[used].sum())
        parts = np.arange(count)[:, None]
        constraints.append(LinearConstraint((part[ones] == parts) != (part[others] == parts), 2))
