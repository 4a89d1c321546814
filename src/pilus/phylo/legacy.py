"""What earlier revisions of the methods stored, in today's form."""

from __future__ import annotations

from pilus.engine.protocols import Legacy, Memory
from pilus.numerics.arrays import Array, Floats
from pilus.phylo.likelihood.fitness import Likelihood, tree_at
from pilus.phylo.models.parameters import GROUP, MODEL
from pilus.phylo.models.substitution import SubstitutionModel
from pilus.phylo.options import PhyloOptions
from pilus.phylo.search.selection import number_of


def first_models(likelihood: Likelihood) -> list[SubstitutionModel]:
    """The models that release 0.1.0 could use on this alignment, in its order."""
    models = likelihood.parts[0].models
    if len(models) == 1:
        return list(models)
    matrices = [("GTR", "F"), ("HKY", "F"), ("K80", ""), ("JC", "")]
    if models[0].protein:
        matrices = [(name, kind) for kind in ("", "F") for name in ("LG", "WAG", "JTT")]
    return [
        SubstitutionModel(*matrix, rates, False, invariant, models[0].ascertained)
        for rates, invariant in ((4, False), (4, True), (1, True), (1, False))
        for matrix in matrices
        if not (models[0].ascertained and invariant)
    ]


def upgraded(likelihood: Likelihood, parameters: Floats) -> Floats:
    """A genome's parameters. Before revision 3 they were one short row, which ended at MODEL."""
    if parameters.ndim > 1:
        return parameters
    rows, part = likelihood.start(), likelihood.parts[0]
    model = first_models(likelihood)[int(parameters[MODEL])]
    rows[0] = model.start(part.padded.frequencies, number_of(model) if len(part.models) > 1 else 0)
    rows[0, :MODEL] = parameters[:MODEL]
    rows[0, GROUP] = 0
    return rows


def upgrade_best(likelihood: Likelihood, legacy: Legacy) -> None:
    """Give the run's best genome today's parameters, and the score that they now have."""
    if (best := legacy.best.members) and best.genes[2].ndim == 2:
        best.genes = (*best.genes[:2], upgraded(likelihood, best.genes[2][0])[None])
        best.scores[0, 0] = legacy.best.score = -likelihood.of(tree_at(best.genes, 0))


def from_first_revision(likelihood: Likelihood, options: PhyloOptions, legacy: Legacy) -> Memory:
    """The plan's memory. Release 0.1.0 counted its stages, and ran the replicates as dishes."""
    old, models = legacy.memory, first_models(likelihood)
    names = ["model"] * (len(models) > 1) + ["search"] * (not options.score) + ["polish"]
    done, batches = old.get("done", 0), list(old.get("replicates", ()))
    if len(names) + len(batches) == done:
        batches += [dish.members.genes for dish in legacy.dishes if dish.settled]
    trees: list[list[Array]] = [list(x) for genes in batches for x in zip(*genes, strict=True)]
    return {
        "done": names[:done],
        "tree": old.get("tree") or list(tree_at(legacy.dishes[0].members.genes, 0)),
        "models": [[x.name, *row] for x, row in zip(models, old.get("models", ()), strict=False)],
        "replicates": trees[: options.bootstrap],
    }
