"""Langdon and Banzhaf (2005): repeats in tree and linear programs, on two problems."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.formats.tables import Table
from pilus.gp.data.columns import AMINO_ACIDS, CLASS_COLUMN, amino_acid_counts, lagged, open_columns
from pilus.gp.data.dataset import load
from pilus.gp.data.losses import scores
from pilus.gp.data.observations import Observations, make_observations
from pilus.gp.examples import mackey_glass, proteins
from pilus.gp.fitting import fit
from pilus.gp.formula.model import Model, restored, stored
from pilus.gp.methods import Method, make_method
from pilus.gp.options import FitOptions
from pilus.gp.repeats.analysis import by_generation, repeats
from pilus.studies.claims import Claim, Reproduction, Request
from pilus.studies.journal import Journal, Row, run_seed

if TYPE_CHECKING:
    from pilus.report.page import Section

LAGS = 128, 64, 32, 16, 8, 4, 2, 1
SERIES, PROTEINS = "Mackey-Glass", "proteins"
CONTROLS = 19


class Execution(NamedTuple):
    """One system on one problem. `paper` is its least, mean and greatest score there."""

    problem: str
    genome: str
    method: str
    generations: int
    crossovers: tuple[str, str]
    paper: tuple[float, float, float]


SETUPS = (
    Execution(SERIES, "tree", "langdon-bytes", 500, ("subtree", "size-fair"), (1.08, 2.41, 3.78)),
    Execution(SERIES, "linear", "gpengine", 250, ("two-point", "homologous"), (1.60, 3.79, 5.37)),
    Execution(PROTEINS, "tree", "langdon-floats", 50, ("subtree", "size-fair"), (0.80, 0.82, 0.83)),
    Execution(
        PROTEINS, "linear", "discipulus", 500, ("homologous", "two-point"), (0.78, 0.80, 0.82)
    ),
)
Problem = tuple[Observations, Observations | None]


def reproduce(request: Request) -> Reproduction:
    problems, real = _problems(request.data)
    count = 2 if request.quick else 10
    journal = Journal(request.folder)
    study = {name: (train.x, train.y) for name, (train, _) in problems.items()}
    journal.claim({"paper": "repeats", "seed": request.seed, "quick": request.quick} | study)
    tasks = {}
    for setup in SETUPS:
        for crossover in (*setup.crossovers, "none"):
            small = {"size": 100, "generations": 12} if request.quick else {}
            changes = {"crossover": crossover, "generations": setup.generations} | small
            method = make_method(setup.method, **changes)
            for number in range(1, count + 1):
                label = {"problem": setup.problem, "genome": setup.genome, "crossover": crossover}
                seed = run_seed(request.seed, *label.values(), number)
                key = " ".join([*label.values(), str(number)])
                tasks[key] = label | {"run": number, "seed": seed}, method, problems[setup.problem]
    rows = journal.run(_replicate, tasks, request.workers, request.executor, request.progress)
    claims = [
        claim
        for setup in SETUPS
        for claim in _claims(setup, rows, request.quick, setup.problem in real)
    ]
    choices = [
        "Mackey-Glass is " + ("the given file." if SERIES in real else "generated, and drifts from "
                              "Langdon's own file after 18 values."),
        "The proteins are " + ("the given ones, not the paper's set." if PROTEINS in real else
                               "random sequences with a planted bias, so no accuracy is compared."),
        f"{count} runs each" + (", of 100 programs for 12 generations." if request.quick else "."),
        "Discipulus is imitated by one run of 500 programs on 4 float registers.",
        "Linear GP scores its children 20 at a time. Each run is judged by its best program ever.",
        "The measures' definitions are ours; see docs/gp.md. A random program has the evolved "
        "one's nodes or instructions in a random order.",
        "The projection is t-SNE of the standardised square roots of the counts.",
    ]  # fmt: skip
    runs = [{k: v for k, v in row.items() if k not in ("course", "program")} for row in rows]
    title = "Repeats in genetic programming (Langdon and Banzhaf 2005)"
    return Reproduction(title, claims, choices, runs, lambda: _sections(rows, problems))


def _problems(paths: Sequence[Path]) -> tuple[dict[str, Problem], set[str]]:
    """Each problem's training and held-out rows, and which were given."""
    found: dict[str, Problem] = {}
    fastas = []
    for path in paths:
        table = open_columns(path)
        if not isinstance(table, Table):
            fastas.append(path)
        elif set(AMINO_ACIDS) <= set(table.names):
            split = "split" if "split" in table.names else 0.5
            found[PROTEINS] = _proteins(path, "nuclear", split)
        elif table.headed and len(table.names) > 2:
            raise InputError(f"{path} is neither a series nor a table with the 20 amino acids")
        else:
            values = table.numbers(len(table.names) - 1)
            found[SERIES] = _series(np.rint(128 * values) if (values % 1).any() else values)
    if fastas:
        table = open_columns(fastas)
        nuclear = [name.lower().startswith("nuclear") for name in table.text(CLASS_COLUMN)]
        if all(nuclear) or not any(nuclear):
            raise InputError("give a FASTA file whose name starts with 'nuclear', and some others")
        counts = {letter: table.numbers(letter) for letter in AMINO_ACIDS}
        found[PROTEINS] = _proteins(counts | {"nuclear": nuclear}, "nuclear", 0.5)
    real = set(found)
    if SERIES not in real:
        found[SERIES] = _series(np.rint(128 * mackey_glass()))
    if PROTEINS not in real:
        rng = np.random.default_rng(0)
        made = amino_acid_counts(proteins(550, True, rng) + proteins(650, False, rng))
        columns = dict(zip(AMINO_ACIDS, made.T, strict=True))
        found[PROTEINS] = _proteins(columns | {"nuclear": np.arange(1200) < 550}, "nuclear", 0.5)
    return found, real


def _series(values: Any) -> Problem:
    x, y = lagged(values, LAGS, pad=True)
    return make_observations(x, y, None, [f"D{lag}" for lag in LAGS], False), None


def _proteins(data: Any, target: str, holdout: float | str) -> Problem:
    columns = list(AMINO_ACIDS)
    options = FitOptions(data, target, task="classification", columns=columns, holdout=holdout)
    (rows,) = load(options)
    return rows.train, rows.test


def _replicate(task: tuple[Row, Method, Problem]) -> Row:
    label, method, (train, test) = task
    result = fit(
        train.x, train.y, columns=train.names, method=method, seed=label["seed"], progress=False,
        task="classification" if train.classes else "regression",
    )  # fmt: skip
    judged, name = test or train, "balanced_accuracy" if train.classes else "rmse"
    found = repeats(result.model, controls=CONTROLS)
    course = by_generation(result.programs, np.random.default_rng(0))
    for row, shot in zip(course, result.programs, strict=True):
        row["score"] = scores(judged, shot.program(judged.x)[None])[name]
    kind = "fragment" if label["genome"] == "tree" else "sequence"
    kept = "generation", "score", "mean_size", f"largest_{kind}", f"{kind}_coverage"
    return label | {
        "score": scores(judged, result.model.outputs(judged.x))[name],
        "size": found.summary["size"],
        "largest_repeat": found.summary[f"largest_{kind}"],
        "largest_repeat_of_random": found.controls[f"largest_{kind}"]["mean"],
        "coverage": found.summary[f"{kind}_coverage"],
        "coverage_of_random": found.controls[f"{kind}_coverage"]["mean"],
        "course": [[row[key] for key in kept] for row in course],
        "program": stored(result.model.formulas[0]) if label["run"] == 1 else None,
    }


def _of(rows: Sequence[Row], setup: Execution, crossover: str, name: str) -> list[Any]:
    wanted = setup.problem, setup.genome, crossover
    return [r[name] for r in rows if (r["problem"], r["genome"], r["crossover"]) == wanted]


def _claims(setup: Execution, rows: Sequence[Row], quick: bool, real: bool) -> list[Claim]:
    from pilus.studies.statistics import two_samples

    (low, mean, high), first = setup.paper, setup.crossovers[0]
    what = "RMS error" if setup.problem == SERIES else "held-out balanced accuracy"
    name = f"{setup.problem}, {setup.genome} GP"
    found = {c: np.array(_of(rows, setup, c, "score")) for c in setup.crossovers}
    ours = "; ".join(
        f"{c} {v.min():.3g} to {v.max():.3g}, mean {v.mean():.3g}" for c, v in found.items()
    )
    as_good = found[first].mean() <= high if setup.problem == SERIES else found[first].mean() >= low
    comparable = not quick and (real or setup.problem == SERIES)
    paper = f"{name}: {what} {low:.2f} to {high:.2f}, mean {mean:.2f}."
    claims = [Claim(paper, ours, bool(as_good) if comparable else None)]
    mutated = np.array(_of(rows, setup, "none", "largest_repeat"), float)
    for crossover in setup.crossovers:
        largest, random, covered = (
            np.array(_of(rows, setup, crossover, key), float)
            for key in ("largest_repeat", "largest_repeat_of_random", "coverage")
        )
        chances = two_samples(largest, random, True).p, two_samples(largest, mutated, False).p
        ours = (
            f"largest repeat {largest.mean():.3g} on average, coverage {covered.mean():.0%}; "
            f"random programs {random.mean():.3g} (p = {chances[0]:.2g}); "
            f"mutation only {mutated.mean():.3g} (p = {chances[1]:.2g})"
        )
        larger = max(chances) < 0.05 and largest.mean() > max(random.mean(), mutated.mean())
        paper = f"{name}: {crossover} crossover makes repeats that chance and mutation do not."
        claims.append(Claim(paper, ours, None if quick else bool(larger)))
    return claims


def _sections(rows: Sequence[Row], problems: dict[str, Problem]) -> list[Section]:
    from matplotlib.figure import Figure

    from pilus.gp.repeats.figures import measure_section
    from pilus.report.page import Section

    sections = []
    for setup in SETUPS:
        figure = Figure(figsize=(10, 2.8), layout="constrained")
        score = "RMS error" if setup.problem == SERIES else "held-out balanced accuracy"
        panels = figure.subplots(1, 4)
        for crossover in (*setup.crossovers, "none"):
            course = np.mean(_of(rows, setup, crossover, "course"), axis=0).T
            for axes, values in zip(panels, course[1:], strict=True):
                axes.plot(course[0], values, label=crossover.replace("none", "mutation only"))
        for axes, label in zip(
            panels, (score, "mean size", "largest repeat", "coverage"), strict=True
        ):
            axes.set(xlabel="generation", ylabel=label)
        panels[0].axhline(setup.paper[1], color="0.5", ls=":", label="the paper's mean")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
        title = f"{setup.problem}, {setup.genome} GP"
        sections.append(Section(title, "Means over the runs.", figure=figure))
    train = problems[PROTEINS][0]
    program = restored(_of(rows, SETUPS[2], "subtree", "program")[0], tuple(train.names))
    found = repeats(Model((program,), "nuclear", (0.0, 1.0)), train.x, train.y, controls=0)
    for measure in (*found.repeats, *found.nodes):
        sections.append(measure_section(found, measure, " in the first protein run"))
    return [*sections, _projection(train)]


def _projection(train: Observations) -> Section:
    from sklearn.manifold import TSNE

    from pilus.report.page import Section, new_axes

    rows = train.take(slice(None, None, -(-len(train.y) // 1000)))
    roots = np.sqrt(np.abs(rows.x))
    roots = (roots - roots.mean(axis=0)) / (roots.std(axis=0) + 1e-12)
    projector = TSNE(perplexity=min(30, len(roots) / 4), max_iter=300, random_state=0)
    places = projector.fit_transform(roots)
    figure, axes = new_axes(6, 5)
    for label, chosen in ("other", rows.y == 0), ("nuclear", rows.y == 1):
        axes.scatter(places[chosen, 0], places[chosen, 1], s=10, lw=0, label=label)
    axes.set(xticks=[], yticks=[])
    axes.legend()
    return Section("The training proteins in two dimensions", figure=figure)
