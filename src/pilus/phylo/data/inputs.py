"""Checking the user's alignment, model and trees, and turning them into the search's inputs."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import TypeAlias

from pilus.errors import InputError
from pilus.formats.alignments import (
    Source,
    alphabet_of,
    check_alignment,
    listed,
    load_sequences,
)
from pilus.formats.fasta import Sequences
from pilus.formats.newick import Nodes, parse_newick, read_newick
from pilus.phylo.data.patterns import Patterns, compress
from pilus.phylo.data.taxa import Taxa
from pilus.phylo.models.substitution import SubstitutionModel, candidates, parse_model

FilePath: TypeAlias = str | os.PathLike[str]

LEAST_TAXA, MOST_TAXA = 3, 10_000
MOST_TREES = 100


def load_rows(alignment: Source) -> tuple[Sequences, str]:
    """The rows of a file, or of a dict from names to sequences, and what to call them."""
    rows, source = load_sequences(alignment, "the alignment")
    check_alignment(rows, source)
    if "" in rows.names:
        raise InputError(f"{source}: row {rows.names.index('') + 1} has no name; give it one")
    if len(rows.names) < LEAST_TAXA:
        raise InputError(
            f"{source} has too few taxa ({listed(rows.names) or 'none'}); a tree needs at least "
            f"{LEAST_TAXA}"
        )
    if len(rows.names) > MOST_TAXA:
        raise InputError(f"{source} has {len(rows.names):,} taxa; the limit is {MOST_TAXA:,}")
    return rows, source


def patterns_and_models(
    rows: Sequences, source: str, model: str, alphabet: str
) -> tuple[Patterns, list[SubstitutionModel]]:
    """The patterns that count, and the one model that is named or all that `auto` tries."""
    protein = alphabet_of(rows, source, alphabet) == "protein"
    patterns = compress(rows.names, rows.sequences, protein, source)
    if str(model).strip().lower() == "auto":
        models = candidates(protein, patterns.looks_like_snps())
    else:
        models = [parse_model(model)]
        if models[0].protein != protein:
            raise InputError(
                f"{source} holds {'protein' if protein else 'nucleotides'}, which {model} is not "
                "for; name another model, or set the alphabet"
            )
        if patterns.looks_like_snps() and not models[0].ascertained:
            message = f"{source} has few constant columns or none; if it holds SNPs, add +ASC"
            warnings.warn(message, stacklevel=4)
    if not models[0].ascertained:
        return patterns, models
    variable = patterns.only_variable()
    if not variable.sites:
        raise InputError(f"{source} has no variable column, so +ASC leaves nothing; drop +ASC")
    if left_out := patterns.sites - variable.sites:
        message = f"+ASC leaves out {left_out:,} columns of {source} that may be constant"
        warnings.warn(message, stacklevel=4)
    return variable, models


def merge_identical(names: Sequence[str], patterns: Patterns) -> tuple[Taxa, Patterns]:
    """Give identical sequences one tip, so long as that leaves a tree."""
    groups: dict[bytes, list[int]] = {}
    for tip, codes in enumerate(patterns.codes):
        groups.setdefault(codes.tobytes(), []).append(tip)
    tips = list(groups.values())
    while len(tips) < LEAST_TAXA:
        tips.append([max(tips, key=len).pop()])
    taxa = Taxa([[names[tip] for tip in group] for group in tips])
    return taxa, patterns.of_tips([group[0] for group in tips])


def load_trees(tree: FilePath) -> tuple[list[Nodes], str]:
    """The trees of a file or of Newick text, and what to call them."""
    if not isinstance(tree, str | os.PathLike):
        raise InputError("tree must be a path, or Newick text")
    if isinstance(tree, str) and tree.lstrip().startswith("(") and not os.path.exists(tree):
        trees, source = parse_newick(tree), "the tree"
    else:
        trees, source = read_newick(tree), os.fspath(tree)
    if len(trees) > MOST_TREES:
        raise InputError(f"{source} holds {len(trees):,} trees; give at most {MOST_TREES}")
    return trees, source


def outgroup_names(outgroup: str | Sequence[str], names: Sequence[str]) -> list[str]:
    """Check an outgroup: some names, or one text that has commas between them."""
    if isinstance(outgroup, str):
        outgroup = [outgroup] if outgroup in names else [n.strip() for n in outgroup.split(",")]
    if unknown := [repr(name) for name in outgroup if name not in names]:
        raise InputError(
            f"the outgroup names {listed(unknown)}, which the alignment lacks; choose among its "
            f"names: {listed(names)}"
        )
    if len(set(outgroup)) == len(names):
        raise InputError("the outgroup holds every taxon; leave some for the ingroup")
    return list(dict.fromkeys(outgroup))
