"""The report's drawings of the tree, and its tables of the model."""

from __future__ import annotations

from itertools import groupby

from pilus.api.result import Record
from pilus.formats.newick import parse_newick
from pilus.phylo.drawing import phylogram, star
from pilus.report.page import Section

MODELS_A_PARTITION = 3
TREE_COLUMNS = "alignment", "taxa", "sites", "model", "log_likelihood", "bic", "tree_length"


def sections(record: Record) -> list[Section]:
    """The tool's part of the report, from result.json. That of release 0.1.0 has fewer entries."""
    if "trees" in record:
        rows = [[tree[column] for column in TREE_COLUMNS] for tree in record["trees"]]
        columns = [column.replace("_", " ") for column in TREE_COLUMNS]
        return [Section("Trees", "trees.nwk has them in this order.", columns=columns, rows=rows)]
    tree = parse_newick(record["newick"])[0]
    found = [Section("Methods", record["methods"])] if "methods" in record else []
    notes = "Lengths are in substitutions a site."
    if record["support"]:
        notes += f" The labels are {'/'.join(record['support'])} support in percent."
    if not record["outgroup"]:
        notes += " The tree is unrooted: which node stands at the left means nothing."
        found.append(Section("Unrooted tree", figure=star(tree)))
    title = "Tree, rooted on the outgroup" if record["outgroup"] else "The same tree in rows"
    return [*found, Section(title, notes, figure=phylogram(tree)), *_model_sections(record)]


def _model_sections(record: Record) -> list[Section]:
    if partitions := record.get("partitions"):
        rows = [
            (
                x["name"],
                x["sites"],
                x["model"],
                f"{x['rate']:.3g}",
                f"{x['log_likelihood']:.2f}",
                x["fitted_model"],
            )
            for x in partitions
        ]
        heads = "partition", "sites", "model", "rate", "log-likelihood", "fitted model"
        found = [Section("Partitions", columns=heads, rows=rows)]
    else:
        values = list(record["parameters"].items())
        found = [Section("Model", code=record["fitted_model"], rows=values)]
    tried: list[list[object]] = []
    for name, own in groupby(record["models"], lambda fit: fit.get("partition")):
        fits = list(own)
        tried += [
            [name] * bool(name)
            + [
                x["model"],
                f"{x['log_likelihood']:.2f}",
                x["parameters"],
                f"{x['bic']:.2f}",
                f"{x['bic'] - fits[0]['bic']:.2f}",
            ]
            for x in [x for x in fits if not x.get("pruned")][
                : MODELS_A_PARTITION if name else None
            ]
        ]
    if tried:
        text = (
            f"{len(record['models']):,} were tried on one tree, before the search, and the lowest "
            "BIC wins. Those that were given up as hopeless are not listed."
        )
        columns = "partition", "model", "log-likelihood", "parameters", "BIC", "behind"
        found.append(Section("Models tried", text, columns=columns[-len(tried[0]) :], rows=tried))
    return found
