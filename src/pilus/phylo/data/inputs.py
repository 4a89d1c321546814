"""Checking the user's alignment, model and trees, and turning them into the search's inputs."""

from __future__ import annotations

import dataclasses
import os
import re
import warnings
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from pilus.errors import InputError
from pilus.formats.alignments import listed
from pilus.formats.newick import Nodes, parse_newick, read_newick
from pilus.formats.partitions import Charset
from pilus.numerics.arrays import Array
from pilus.phylo.data.checks import check_aligned, check_linked
from pilus.phylo.data.matrix import LEAST_TAXA, Matrix
from pilus.phylo.data.patterns import Partition, Patterns, compress, letter_table
from pilus.phylo.data.taxa import Taxa
from pilus.phylo.models.names import matrix_named, parse_model
from pilus.phylo.models.substitution import SubstitutionModel, candidates
from pilus.phylo.options import PhyloOptions

FilePath: TypeAlias = str | os.PathLike[str]

MOST_TREES = 100
STRAY_CONSTANT_SHARE = 0.02
"""DNA with no more constant columns is taken for SNPs. A few remain when samples are dropped."""


def partitions_of(matrix: Matrix, options: PhyloOptions) -> list[Partition]:
    """The partitions that have any letters, each with its patterns and models."""
    added, source = options.constant_counts, matrix.source
    if added and [part.alphabet for part in matrix.partitions] != ["dna"]:
        raise InputError("counts of constant sites are for DNA in a single partition")
    found = [(part, compress(_codes(matrix, part), added)) for part in matrix.partitions]
    known = [patterns.codes != (1 << patterns.states) - 1 for _, patterns in found]
    check_linked(known, matrix.names, source)
    found = [(part, patterns) for part, patterns in found if patterns.sites]
    dna = [patterns for _, patterns in found if patterns.states == 4]
    snps = not all(patterns.shared.all() for patterns in dna) and sum(
        patterns.weights[patterns.constant()].sum() for patterns in dna
    ) <= STRAY_CONSTANT_SHARE * sum(patterns.sites for patterns in dna)
    named = None if options.model.strip().lower() == "auto" else parse_model(options.model)
    if named and all(named.states != patterns.states for _, patterns in found):
        raise InputError(
            f"{source} holds {'nucleotides' if named.protein else 'protein'}, which "
            f"{options.model} is not for; name another model, or set the alphabet"
        )
    partitions = []
    for part, patterns in found:
        what, protein = (
            f"{part.name} in {source}" if len(found) > 1 else source,
            patterns.states > 4,
        )
        model = named if named and named.protein == protein else _labelled(part, what)
        models = (model,) if model else candidates(protein, bool(snps) and not protein)
        if models[0].ascertained:
            patterns = _only_variable(patterns, what, bool(added))
        elif snps and not protein:
            message = f"{source} has few constant columns or none; if it holds SNPs, add +ASC"
            warnings.warn(message, stacklevel=5)
        partitions.append(Partition(part.name, part.columns, patterns, models, part.length))
    return partitions


def _codes(matrix: Matrix, part: Charset) -> Array:
    """A partition's letters as bit sets."""
    whole, protein = len(part.columns) == matrix.letters.shape[1], part.alphabet == "protein"
    codes = letter_table(protein)[matrix.letters if whole else matrix.letters[:, part.columns]]
    if not codes.all():
        tip, at = np.unravel_index(codes.argmin(), codes.shape)
        letter, column = chr(matrix.letters[tip, part.columns[at]]), part.columns[at] + 1
        raise InputError(
            f"{matrix.source}: {matrix.names[tip]!r} has {letter!r} in column {column}, which is "
            f"no {'amino-acid' if protein else 'nucleotide'} letter; correct it, or set the "
            "alphabet if this one is wrong"
        )
    several = len(matrix.partitions) > 1
    check_aligned(codes, matrix.names, f"{part.name} in " * several + matrix.source)
    return codes


def _labelled(part: Charset, what: str) -> SubstitutionModel | None:
    """The model that a file gives a partition. In NEXUS a plain word may be just a name."""
    label = part.label
    if not matrix_named(label) and label[-1:] in ("F", "X") and matrix_named(label[:-1]):
        label = label[:-1] + {"F": "+F", "X": "+FO"}[label[-1]]  # as RAxML writes them
    if not label or (part.named and not (matrix_named(label) or re.search(r"[+{]", label))):
        return None
    model = parse_model(label)
    if model.protein != (part.alphabet == "protein"):
        raise InputError(
            f"{what} holds {part.alphabet}, which {label} is not for; name another model"
        )
    return model


def _only_variable(patterns: Patterns, what: str, added: bool) -> Patterns:
    variable = patterns.only_variable()
    if added:
        raise InputError("+ASC means no constant sites; drop it, or their counts")
    if not variable.sites:
        raise InputError(f"{what} has no variable column, so +ASC leaves nothing; drop +ASC")
    if left_out := patterns.sites - variable.sites:
        message = f"+ASC leaves out {left_out:,} columns of {what} that may be constant"
        warnings.warn(message, stacklevel=6)
    return variable


def merge_identical(
    names: Sequence[str], partitions: Sequence[Partition]
) -> tuple[Taxa, list[Partition]]:
    """Give identical sequences one tip, so long as that leaves a tree."""
    groups: dict[bytes, list[int]] = {}
    for tip in range(len(names)):
        row = b"".join(part.patterns.codes[tip].tobytes() for part in partitions)
        groups.setdefault(row, []).append(tip)
    tips = list(groups.values())
    while len(tips) < LEAST_TAXA:
        tips.append([max(tips, key=len).pop()])
    taxa, kept = Taxa([[names[tip] for tip in group] for group in tips]), [x[0] for x in tips]
    return taxa, [dataclasses.replace(x, patterns=x.patterns.of_tips(kept)) for x in partitions]


def load_trees(tree: FilePath, option: str) -> tuple[list[Nodes], str]:
    """The trees of a file or of Newick text, and what to call them."""
    if not isinstance(tree, str | os.PathLike):
        raise InputError(f"{option} must be a path, or Newick text")
    if isinstance(tree, str) and tree.lstrip().startswith("(") and not os.path.exists(tree):
        trees, source = parse_newick(tree), f"the {option}"
    else:
        trees, source = read_newick(tree), os.fspath(tree)
    if len(trees) > MOST_TREES:
        raise InputError(f"{source} holds {len(trees):,} trees; give at most {MOST_TREES}")
    return trees, source


def outgroup_names(
    outgroup: str | Sequence[str], names: Sequence[str], strict: bool = True
) -> list[str]:
    """Check an outgroup: some names, or one text that has commas between them.

    Unless `strict`, those that the alignment lacks are left out.
    """
    if isinstance(outgroup, str):
        outgroup = [outgroup] if outgroup in names else [n.strip() for n in outgroup.split(",")]
    outgroup = [name for name in outgroup if strict or name in names]
    if unknown := [repr(name) for name in outgroup if name not in names]:
        raise InputError(
            f"the outgroup names {listed(unknown)}, which the alignment lacks; choose among its "
            f"names: {listed(names)}"
        )
    if len(set(outgroup)) == len(names):
        raise InputError("the outgroup holds every taxon; leave some for the ingroup")
    return list(dict.fromkeys(outgroup))
