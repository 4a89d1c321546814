"""The claims of "Genetic Algorithms: A Quick Tutorial", which evolves consensus motifs."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pilus.api.options import RunOptions
from pilus.api.run import run_plan
from pilus.engine.storage.describe import Settings
from pilus.errors import InputError
from pilus.motif import MotifResult, discover
from pilus.motif.data.inputs import Source
from pilus.motif.examples import planted
from pilus.motif.search.tutorial import GENERATIONS, GOAL, POOL
from pilus.numerics.arrays import Floats, Ints, Stream
from pilus.numerics.streams import integers
from pilus.operators.genetic.selection import Select
from pilus.studies.claims import Claim, Reproduction, Request
from pilus.studies.journal import Journal, Row

if TYPE_CHECKING:
    from pilus.report.page import Section

PLANTED = "TGACGTCA"
_FACTS = "seed", "best", "fitness", "generations"
CHOICES = (
    f"A pool of {POOL}, of which half survive; first strings of 4 to 12 letters, none above 100.",
    f"A cap of {GENERATIONS} generations. The six mutations are equally likely.",
    "A half is the first or the second half of a string. Only the given strand is matched.",
    f"The easy set is 200 + 200 random sequences of 100 bases, with {PLANTED} in each test one.",
    "Without --data TEST CONTROL, the hard set stands in for the DNaseI sites: 280 sequences of "
    "57% GC, 30% of them with that motif, against 737 of 49% GC, all 240 bases long.",
    "The SVM is linear, on the presence of five strings from separate runs, in five folds.",
)


@dataclass(frozen=True)
class _Cream:
    """What the tutorial warns of: the fitter half survives."""

    def choose(self, stream: Stream, key: Floats, count: int) -> Ints:
        alive = np.argsort(key, kind="stable")[: count // 2]
        return np.append(alive, alive[integers(stream, len(alive), count - len(alive))])


def reproduce(request: Request) -> Reproduction:
    from scipy.stats import mannwhitneyu

    from pilus.motif.classifier.features import MotifFeatures
    from pilus.motif.classifier.validation import cross_validate

    if len(request.data) not in (0, 2):
        raise InputError("give --data two FASTA files: the test set, and then the control")
    easy = planted(200, 100, {PLANTED: 1.0}, seed=request.seed), planted(200, 100, seed=0)
    hard: list[Source] = list(request.data) or [
        planted(280, 240, {PLANTED: 0.3}, gc=0.57, seed=request.seed + 1),
        planted(737, 240, gc=0.49, seed=request.seed + 2),
    ]
    seeds = range(request.seed, request.seed + (3 if request.quick else 20))
    journal = Journal(request.folder)
    journal.claim({"paper": "motif", "seed": request.seed, "quick": request.quick})
    tasks = {f"seed {seed}": (easy, hard, seed) for seed in seeds}
    rows = journal.run(_runs, tasks, request.workers, request.executor, request.progress)
    results = {name: [row[name] for row in rows] for name in rows[0]}
    best = {name: [run["fitness"] for run in runs] for name, runs in results.items()}
    reached = {name: sum(value >= GOAL for value in values) for name, values in best.items()}
    p_value = mannwhitneyu(best["hard"], best["hard, cream"]).pvalue
    by_rank, by_cream = np.median(best["hard"]), np.median(best["hard, cream"])
    presence = MotifFeatures(5, method="tutorial", features="presence", random_state=request.seed)
    auc = cross_validate(hard[0], hard[1], presence, seed=request.seed)["auc"].mean()
    default = discover(*hard, seed=request.seed, workers=request.workers, progress=False)
    winner = max(results["hard"], key=lambda run: run["fitness"])
    claims = [
        Claim(
            "The pool improves until a string is in 75% more of the test set than of the control.",
            f"On the easy set {reached['easy']} of {len(seeds)} runs got there, with a median "
            f"best of {np.median(best['easy']):.1f}.",
            2 * reached["easy"] > len(seeds),
        ),
        Claim(
            "That end may never be reached, so the generations need a cap.",
            f"On the hard set {reached['hard']} of {len(seeds)} runs got there. The best string "
            f"is {winner['best']}, at {winner['fitness']:.1f}; the default method finds "
            f"{_named(default)}.",
            reached["hard"] < len(seeds) or None,
        ),
        Claim(
            "Survival by rank does better than keeping only the fittest, which converges early.",
            f"On the hard set the median best is {by_rank:.1f} by rank and {by_cream:.1f} with the "
            f"fitter half (Mann-Whitney p = {p_value:.2g}).",
            bool(by_rank > by_cream) if p_value < 0.05 else None,
        ),
        Claim(
            "The presence of several such strings lets an SVM tell the two sets apart.",
            f"On the hard set its cross-validated AUC is {auc:.3f}.",
            bool(auc > 0.6),
        ),
    ]
    runs = [
        {"set": name} | {x: run[x] for x in _FACTS}
        for name, group in results.items()
        for run in group
    ]
    return Reproduction("The motif tutorial", claims, CHOICES, runs, lambda: _sections(results))


def _runs(task: tuple[Sequence[Source], Sequence[Source], int]) -> Row:
    """One seed's runs, by the name of their set."""
    easy, hard, seed = task
    options: dict[str, Any] = {"seed": seed, "progress": False}
    ranked = discover(*hard, method="tutorial", **options)
    cream = dataclasses.replace(ranked.search, steps=(Select(_Cream()), *ranked.search.steps[1:]))
    results = {
        "easy": discover(*easy, method="tutorial", **options),
        "hard": ranked,
        "hard, cream": run_plan(cream, Settings.of({}), RunOptions(**options)),
    }
    return {
        name: {x: getattr(run, x) for x in _FACTS}
        | {"history": run.history[["generation", "best"]].to_dict("list")}
        for name, run in results.items()
    }


def _named(result: MotifResult) -> str:
    return ", ".join(motif.consensus for motif in result.motifs) or "no significant motif"


def _sections(results: dict[str, list[Row]]) -> list[Section]:
    from pilus.report.page import Section, new_axes

    figure, axes = new_axes()
    for colour, (name, runs) in enumerate(results.items()):
        for run in runs:
            label = name if run is runs[0] else None
            axes.plot("generation", "best", f"C{colour}", data=run["history"], lw=0.8, label=label)
    axes.axhline(GOAL, color="black", ls=":")
    axes.set(xlabel="generation", ylabel="% of test less % of control")
    axes.legend()
    return [Section("The best string of each run", figure=figure)]
