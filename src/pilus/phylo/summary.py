"""A tree's fitted models in the user's terms, and the sentence of methods."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from pilus.api.result import Record
from pilus.formats.partitions import Charset, partitions_text, ranges_text
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.fitting import groups_of
from pilus.phylo.models.parameters import SPEED
from pilus.phylo.options import PhyloOptions
from pilus.version import __version__


def group_name(likelihood: Likelihood, members: Sequence[int]) -> str:
    """What some merged partitions are called."""
    return "_".join(likelihood.parts[k].partition.name for k in members)


def of_models(likelihood: Likelihood, tree: Tree) -> Record:
    """The fields of a `PhyloResult` that describe the models."""
    models, groups = likelihood.models(tree), groups_of(tree.parameters)
    rows: list[Record] = []
    sets: list[Charset] = []
    taken: set[str] = set()
    values = likelihood.by_pattern(tree) * likelihood.patterns.weights
    for members in groups:
        model, row, parts = (
            models[members[0]],
            tree.parameters[members[0]],
            [likelihood.parts[k] for k in members],
        )
        columns = np.sort(np.concatenate([part.partition.columns for part in parts]))
        name = re.sub(r"[^A-Za-z0-9_.]", "_", group_name(likelihood, members))
        name = f"p{name}" * name.isdigit() or name
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        fitted, length = model.fitted(row), row[SPEED] * likelihood.length_among(tree, members)
        sets.append(Charset(name, columns, fitted, length=length))
        rows.append(
            {
                "name": name, "columns": ranges_text(columns) if len(models) > 1 else "",
                "sites": sum(part.sites for part in parts), "model": model.name,
                "fitted_model": fitted, "rate": float(row[SPEED]),
                "log_likelihood": float(sum(values[part.columns].sum() for part in parts)),
                "parameters": model.values(row),
            }
        )  # fmt: skip
    free = (
        sum(models[members[0]].degrees_of_freedom + 1 for members in groups)
        + 2 * likelihood.tips
        - 4
    )
    fields = {"free_parameters": free, "partitions": [], "partition_file": None}
    if len(models) > 1:
        fields |= {"partitions": rows, "partition_file": partitions_text(sets)}
    if len(rows) == 1:
        return fields | {key: rows[0][key] for key in ("model", "fitted_model", "parameters")}
    return fields | {
        "model": ",".join(f"{row['model']}:{row['name']}" for row in rows),
        "fitted_model": ",".join(f"{row['fitted_model']}:{row['name']}" for row in rows),
        "parameters": {
            f"{x['name']}: {key}": y for x in rows for key, y in x["parameters"].items()
        },
    }


def methods(found: Record, options: PhyloOptions) -> str:
    """What was done, in words for a paper."""
    how = "by a single quick climb " * options.fast + "under a topological constraint " * bool(
        options.constraint
    )
    done = (
        "The likelihood of a given tree was computed "
        if options.score
        else f"A maximum-likelihood tree was inferred {how}"
    )
    model = f"the {found['model']} model"
    if count := len(found["partitions"]):
        model = (
            f"{count} partition(s), each with its own model and rate on proportional branch lengths"
        )
    chosen = ""
    if found["models"]:
        merged = ", and partitions merged," * (options.merge and bool(count))
        subject = "Models were" if count else "The model was"
        chosen = f" {subject} chosen{merged} by the Bayesian information criterion."
    kinds = {
        "SH-aLRT": "the SH-like approximate likelihood-ratio test (1,000 resamplings)",
        "UFBoot": f"{options.ufboot:,} ultrafast bootstrap replicates",
        "bootstrap": f"{len(found['bootstrap_trees']):,} standard bootstrap replicates",
    }
    support = " and ".join(kinds[name] for name in found["support"])
    return (
        f"{done}with Pilus {__version__} from {found['taxa']:,} sequences of {found['sites']:,} "
        f"sites, under {model}.{chosen}"
        + f" Branch support was assessed by {support}." * bool(support)
        + f" The tree was rooted on {', '.join(found['outgroup'])}." * bool(found["outgroup"])
        + " The run was cut short." * bool(found["unfinished"])
    )
