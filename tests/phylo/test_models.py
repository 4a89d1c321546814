"""Models and partitions beside IQ-TREE, the gradient, and sparse partials beside dense ones."""

import json
from pathlib import Path

import numpy as np
import pytest

from pilus.errors import InputError
from pilus.numerics.streams import new_stream
from pilus.phylo import infer
from pilus.phylo.analysis import Analysis
from pilus.phylo.data.topology import shake
from pilus.phylo.examples import outbreak, simulate
from pilus.phylo.likelihood.branches import fit_branch
from pilus.phylo.likelihood.descent import _moved
from pilus.phylo.likelihood.fitness import Likelihood, tree_at
from pilus.phylo.likelihood.fitting import fit_lengths
from pilus.phylo.likelihood.quartets import interchange
from pilus.phylo.likelihood.sweep import joins_of
from pilus.phylo.models.parameters import COUNT, SPEED
from pilus.phylo.models.proteins import published
from pilus.phylo.options import PhyloOptions
from pilus.phylo.support.alrt import next_gains
from pilus.phylo.support.splits import inner_branches

# By IQ-TREE 2.0.7: iqtree2 -s ROWS -te TREE -blfix, with -m MODEL or with -q and SETS; and
# with -p in place of -blfix and -q. +I+R is by IQ-TREE 3.1.2, since version 2 refits it.
IQTREE = json.loads(Path(__file__).with_name("iqtree.json").read_text())
DNA, TREE = simulate(9, 900, 3, "HKY+G4", 0.15)
PROTEIN = simulate(9, 300, 3, "WAG+G4", 0.15)[0]
GAPPY = {
    name: ("?" * 300 if k in (0, 3, 4) else row[:300])
    + row[300:]
    + ("-" * 300 if k > 5 else PROTEIN[name])
    for k, (name, row) in enumerate(DNA.items())
}
SETS = """#nexus
begin sets;
charset a = 1-300; charset b = 301-900\\3 302-900\\3; charset c = 303-900\\3; charset d = 901-1200;
charpartition p = HKY{3}+G4{0.5}: a, TN{2,5}+I{0.2}: b, JC+R2{0.4,0.3,0.6,2}: c, LG+G4{0.9}: d;
end;
"""


def fixed(rows, **options):
    return infer(rows, tree=TREE, score=True, fixed_lengths=True, **options)


def mounted(rows, tree, **options):
    plan = Analysis([rows], PhyloOptions(rows, tree=tree, **options)).plan
    return plan.likelihood, tree_at(plan.given, 0)


@pytest.mark.parametrize("model", IQTREE["DNA"] | IQTREE["protein"])
@pytest.mark.filterwarnings("ignore:.*has no effect")
def test_a_model_means_what_it_means_in_iqtree(model):
    rows, kind = (DNA, "DNA") if model in IQTREE["DNA"] else (PROTEIN, "protein")
    result = fixed(rows, model=model)
    assert result.log_likelihood == pytest.approx(IQTREE[kind][model], rel=1e-6)
    assert fixed(rows, model=result.fitted_model).fitness == pytest.approx(result.fitness)


def test_equal_frequencies_stay_equal_with_a_word():
    with pytest.warns(UserWarning, match="write F81"):
        assert fixed(DNA, model="JC+F").model == "JC"


def test_partitions_and_constant_sites_agree_with_iqtree(tmp_path):
    (tmp_path / "p.nex").write_text(SETS)
    result = fixed(GAPPY, partitions=tmp_path / "p.nex")
    assert result.log_likelihood == pytest.approx(IQTREE["partitions"], rel=1e-6)
    fitted = infer(GAPPY, tree=TREE, score=True, partitions=tmp_path / "p.nex")
    assert fitted.log_likelihood == pytest.approx(IQTREE["fitted partitions"], abs=0.05)
    (tmp_path / "again.nex").write_text(fitted.partition_file)
    again = infer(
        GAPPY, tree=fitted.newick, score=True, fixed_lengths=True, partitions=tmp_path / "again.nex"
    )
    assert again.log_likelihood == pytest.approx(fitted.log_likelihood, abs=1e-4)
    result = fixed(DNA, model="HKY{3}+G4{0.5}", constant_sites="100,200,0,400")
    assert result.log_likelihood == pytest.approx(IQTREE["constant sites"], rel=1e-6)


def test_a_paml_file_is_a_matrix(tmp_path):
    numbers, path = list(map(str, published()["mtMAM"])), tmp_path / "My+matrix.dat"
    lines = [" ".join(numbers[k * (k - 1) // 2 :][:k]) for k in range(1, 20)]
    path.write_text("\n".join([*lines, "", " ".join(numbers[190:]), "", "Ala Arg 1998"]))
    assert (
        fixed(PROTEIN, model=f"{path}+G4{{0.7}}").fitness
        == fixed(PROTEIN, model="mtMAM+G4{0.7}").fitness
    )
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match="20 frequencies"):
        fixed(PROTEIN, model=str(path))


@pytest.mark.parametrize(
    "model", ["GTR+FO+I+G4", "TIM2+I+R3", "K80+G4+ASC", "LG+FO+G4", "WAG+I+R2"]
)
@pytest.mark.filterwarnings("ignore:.ASC leaves")
def test_the_gradient_is_the_slope_of_the_value(model):
    likelihood, tree = mounted(PROTEIN if model[:2] in "LG WA" else DNA, TREE, model=model)
    part, row, weights = likelihood.parts[0], tree.parameters[0], likelihood.patterns.weights
    joins = joins_of(tree.links, tree.lengths, part.present)
    value, slopes = part.gradient(row, joins, weights)
    assert value == pytest.approx(likelihood.of(tree), rel=1e-12)
    for group in [*part.model(row).free, [SPEED]]:
        step = 1e-5 * np.isin(np.arange(COUNT), group)
        up, down = (part.score(_moved(row, x)[0], joins, weights).value for x in (step, -step))
        assert slopes[group].sum() == pytest.approx((up - down) / 2e-5, abs=2e-3)


def test_skipping_absent_taxa_changes_nothing(tmp_path):
    (tmp_path / "p.nex").write_text(SETS)
    likelihood, tree = mounted(GAPPY, TREE, partitions=tmp_path / "p.nex")
    stream = new_stream(1)
    for _ in range(30):
        shake(stream, tree.links, tree.lengths, 1, 5)
        value = fit_lengths(likelihood, tree, None, 1, 0.1)
        assert value == pytest.approx(likelihood.by_pattern(tree) @ likelihood.patterns.weights)


@pytest.mark.parametrize("sparse", [False, True])
def test_an_interchange_gains_what_a_refit_of_that_tree_does(sparse):
    rows, true = outbreak(40, 8000, 1) if sparse else (DNA, TREE)
    likelihood, tree = mounted(rows, true, model="HKY+G4")
    assert bool(likelihood.differences) == sparse
    fit_lengths(likelihood, tree, None, 9, 1e-4)
    branches = [branch for branch, _ in inner_branches(likelihood.patterns, *tree[:2])]
    gains = next_gains(likelihood, tree, branches, 9)
    for k, gain in enumerate(gains):
        other, (a, b) = tree.copy(), branches[k // 2]
        interchange(other.links, other.lengths, a, b, k % 2)
        fit_lengths(likelihood, other, None, 20, 1e-4, np.isin(np.arange(len(tree.links)), [a, b]))
        slow = likelihood.by_pattern(other) - likelihood.by_pattern(tree)
        weights = likelihood.patterns.weights
        # A hopeless pairing may have several tops.
        ours, slow = max(gain @ weights, -100), max(slow @ weights, -100)
        assert ours == pytest.approx(slow, rel=0.25 * sparse, abs=0.1)


def test_sparse_partials_follow_the_exact_likelihood():
    rows, true = outbreak(60, 10_000, 2)
    likelihood, tree = mounted(rows, true, model="GTR")
    dense, stream, offsets = (
        Likelihood([likelihood.parts[0].partition], sparse=False),
        new_stream(1),
        [],
    )
    tree.lengths[tree.links >= 0] += 1e-5
    for _ in range(20):
        shake(stream, tree.links, tree.lengths, 1, 3)
        assert likelihood.of(tree) == pytest.approx(dense.of(tree), rel=1e-11)
        value = fit_branch(likelihood.mounted(tree), 0, tree.links[0, 0], np.inf)[0]
        offsets.append(value - dense.of(tree))
    assert np.ptp(offsets) < 0.05


def test_a_model_fitted_on_condensed_patterns_is_the_exact_fit(monkeypatch):
    rows, true = outbreak(80, 10_000, 4, 2.0)
    quick = infer(rows, tree=true, score=True, model="GTR+G4", alrt=False)
    assert mounted(rows, true)[0].differences
    monkeypatch.setattr("pilus.phylo.likelihood.layout.LEAST_SPARSE_TIPS", 100)
    exact = infer(rows, tree=true, score=True, model="GTR+G4", alrt=False)
    assert quick.fitness == pytest.approx(exact.fitness, abs=0.05)


def test_an_outbreak_gets_the_dense_searchs_score_and_no_support_without_length(monkeypatch):
    rows = outbreak(50, 10_000, 3)[0]
    result = infer(rows, model="HKY+I", seed=1)
    monkeypatch.setattr("pilus.phylo.likelihood.layout.LEAST_SPARSE_TIPS", 100)
    assert result.fitness >= infer(rows, model="HKY+I", seed=1, stall=2, dishes=1).fitness - 0.1
    inner = [part.split(",")[0].rstrip(";").split(":") for part in result.newick.split(")")[1:-1]]
    assert {bool(label) for label, _ in inner} == {False, True}
    assert all(bool(label) == (float(length) > 5e-6) for label, length in inner)


def test_free_rates_and_frequencies_are_found():
    made = "TN{3,7}+F{0.4,0.1,0.2,0.3}+R2{0.7,0.2,0.3,2.8666667}"
    rows, tree = simulate(12, 10_000, 1, made, 0.1)
    found = infer(rows, tree=tree, score=True, model="TN+FO+R2", alrt=False).parameters
    names = "rate AG", "rate CT", "frequency A", "category 1 share", "category 1 rate"
    assert [found[name] for name in names] == pytest.approx([3, 7, 0.4, 0.7, 0.2], rel=0.1)


def test_cytochrome_b_gets_a_mitochondrial_matrix(shared_data):
    result = infer(shared_data / "phylo" / "cytb22.faa", seed=1, fast=True, alrt=False)
    assert result.model.startswith("mtMAM")
    assert result.bic < 10_345
