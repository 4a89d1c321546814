"""`infer` and `pilus phylo`, as users call them."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from contract import assert_repeatable
from pilus.cli.main import main
from pilus.errors import InputError
from pilus.formats.newick import parse_newick
from pilus.phylo import infer
from pilus.phylo.examples import outbreak, simulate, write_alignment
from pilus.phylo.options import METHODS
from pilus.studies.claims import Request
from pilus.studies.papers.phylo import reproduce

ROWS, TRUE = simulate(10, 400, 7)


def clades(newick):
    """Each node's tips, with its label."""
    tree = parse_newick(newick)[0]
    tips = [set() if below else {tree.labels[n]} for n, below in enumerate(tree.children())]
    for node in reversed(range(1, len(tips))):
        tips[tree.parents[node]] |= tips[node]
    return dict(zip(map(frozenset, tips), tree.labels, strict=True))


def quick(rows=ROWS, **options):
    return infer(rows, **{"model": "HKY+G4", "seed": 1, "stall": 2} | options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"start": "random"},
        {"method": "gaml", "stall": 200},
        {"method": "garli", "stall": 100},
        {"tree": TRUE, "score": True},
    ],
    ids=["default", "random", "gaml", "garli", "score"],
)
def test_each_method_does_as_well_as_the_true_tree(options):
    result = quick(**options)
    assert result.log_likelihood >= quick(tree=TRUE, score=True).log_likelihood - 0.01
    assert (result.stop_reason, result.unfinished) == ("converged", None)
    if options.get("method") == "garli":
        assert result.counts["precision steps"] == 10


@pytest.mark.parametrize(
    "options",
    [
        {"model": "auto", "stall": 3, "bootstrap": 3},
        {"method": "gaml", "dishes": 2, "max_generations": 22},
        {"method": "garli", "max_generations": 110, "stall": 50},
        {"tree": TRUE, "score": True},
    ],
    ids=["default", "gaml", "garli", "score"],
)
def test_one_seed_gives_one_answer(options, tmp_path, monkeypatch):
    monkeypatch.setattr("pilus.phylo.likelihood.fitness.STRETCH", 3e6)
    assert_repeatable(lambda **more: quick(**options | more), tmp_path)


def test_an_executor_gives_the_same_replicates():
    with ThreadPoolExecutor(2) as executor:
        shared = quick(bootstrap=4, executor=executor)
    assert shared.bootstrap_trees == quick(bootstrap=4).bootstrap_trees
    assert len(set(shared.bootstrap_trees)) == 4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["auto", "JC"])
@pytest.mark.parametrize("budget", [1, 9, 40])
def test_a_run_cut_short_gives_a_tree_with_its_true_score(method, model, budget):
    result = quick(method=method, model=model, max_evaluations=budget, bootstrap=2)
    assert result.stop_reason == "max_evaluations"
    assert "cut short" in repr(result)
    again = quick(tree=result.newick, model=result.fitted_model, score=True, fixed_lengths=True)
    assert again.log_likelihood == pytest.approx(result.log_likelihood, abs=1e-3)


def test_real_sets_reach_their_best_known_scores(shared_data):
    for name, best in ("example17.phy", -21155.9522), ("ds1_27.fasta", -6482.1639):
        result = infer(shared_data / "phylo" / name, model="GTR+F+G4", seed=1, target=best - 0.1)
        assert result.log_likelihood == pytest.approx(best, abs=0.1)


def test_support_is_high_with_evidence_and_nil_without():
    rows = {"a": "AAAAAAAAAAAA", "b": "AAAAAAAAAAAA", "c": "C" * 12, "d": "C" * 12, "e": "C" * 12}
    rows = {
        n: row + "ACGT" * 20 + "G" * i + "T" + "G" * (4 - i)
        for i, (n, row) in enumerate(rows.items())
    }
    result = quick(rows, model="JC", bootstrap=20, outgroup="a")
    labels = {len(tips): label for tips, label in clades(result.newick).items()}
    assert (labels[3], labels[2]) == ("100/100", "")
    assert result.support == ["SH-aLRT", "bootstrap"]


@pytest.mark.skipif(not shutil.which("iqtree2"), reason="iqtree2 is not on PATH")
def test_sh_alrt_agrees_with_iqtree(tmp_path):
    rows = simulate(20, 300, 2)[0]
    ours = quick(rows)
    write_alignment(tmp_path / "a.fa", rows)
    (tmp_path / "t.nwk").write_text(quick(rows, alrt=False).newick)
    command = "iqtree2 -s a.fa -te t.nwk -m HKY+G4 -T 1 -seed 1 -alrt 5000 -keep-ident"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    theirs = clades((tmp_path / "a.fa.treefile").read_text())
    inner = {tips: label for tips, label in clades(ours.newick).items() if 1 < len(tips) < 19}
    assert len(inner) == 17
    for tips, label in inner.items():
        label = label or 0
        # Near a tie, the value hangs on the last hundredths of the rivals' fits.
        assert max(float(label), 50) == pytest.approx(max(float(theirs[tips]), 50), abs=4)


def test_names_come_out_as_they_went_in_and_copies_stay():
    names = ["a b", "it's", "x:1", "(y)", "é_ü", "=1+1", "12", "a,b", "<b>$x$</b>", "[z]"]
    rows = dict(zip(names, ROWS.values(), strict=True))
    rows |= {"copy": rows["x:1"].lower().replace("t", "u"), "again": rows["x:1"]}
    result = quick(rows, outgroup="a,b")
    found = clades(result.newick)
    assert {label for tips, label in found.items() if len(tips) == 1} == set(rows)
    assert frozenset(["x:1", "copy", "again"]) in found
    assert frozenset(rows) - {"a,b"} in found
    again = quick(rows, tree=result.newick, model=result.fitted_model, score=True)
    assert again.log_likelihood == pytest.approx(result.log_likelihood, abs=0.01)
    assert "<b>$x" not in result.html()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [["ACGT"] * 5, ["ACGT", "ACGA", "ACCA"], ["A", "A", "C", "C"]])
def test_the_smallest_inputs(rows, method):
    rows = {f"t{i}": row for i, row in enumerate(rows)}
    result = quick(rows, model="auto", method=method, max_generations=30, bootstrap=1)
    assert frozenset(rows) in clades(result.newick)
    assert -20 < result.log_likelihood < 0
    assert "Unrooted tree" in result.html()


def test_the_root_goes_on_the_outgroup():
    tree = "((taxon1,taxon2),(taxon3,(taxon4,taxon5)),(taxon6,taxon7,taxon8,taxon9,taxon10));"
    assert parse_newick(quick(tree=tree, score=True).newick)[0].parents.count(0) == 3
    outgroup = ["taxon1", "taxon2", "taxon3", "taxon4", "taxon5"]
    rooted = quick(tree=tree, score=True, outgroup=outgroup).newick
    assert {frozenset(outgroup), frozenset(ROWS) - set(outgroup)} <= clades(rooted).keys()
    with pytest.warns(UserWarning, match="outgroup is no clade"):
        rooted = quick(tree=tree, score=True, outgroup="taxon3, taxon4").newick
    assert frozenset(ROWS) - set(outgroup[2:]) in clades(rooted)


@pytest.mark.parametrize("method", METHODS)
def test_a_search_starts_from_the_users_trees(method):
    result = quick(tree=f"({TRUE[:-1]});" * 6, method=method, max_generations=0, start="random")
    assert clades(result.newick).keys() == clades(quick(tree=TRUE, score=True).newick).keys()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ({"a": "ACGT", "b": "ACGA"}, {}, r"too few taxa \(a, b\)"),
        (ROWS | {"short": "ACGT"}, {}, "ragged.*short"),
        (ROWS | {"gaps": "-" * 400}, {}, "gaps"),
        (ROWS | {"ns": "N?" * 200}, {}, "'ns' has only gaps and unknown"),
        (ROWS | {"odd": "AC1" + "A" * 397}, {}, "'odd' has '1' in column 3"),
        (ROWS | {"odd": "ACé" + "A" * 397}, {}, "'odd' has 'é' in column 3"),
        (list(ROWS.values()), {}, "must be a path, or a dict"),
        (ROWS, {"model": "LG"}, "holds nucleotides"),
        (ROWS, {"outgroup": "Taxon1"}, "'Taxon1', which the alignment lacks"),
        (ROWS, {"outgroup": list(ROWS)}, "every taxon"),
        (ROWS, {"score": True}, "given tree"),
        (ROWS, {"tree": TRUE.replace("taxon2", "x")}, "lacks: x; and no tip for: taxon2"),
        (ROWS, {"tree": TRUE * 2, "score": True}, "give one to score"),
        (
            ROWS,
            {"tree": re.sub(":[^,)]+", "", TRUE), "score": True, "fixed_lengths": True},
            "no length",
        ),
        (ROWS, {"bootstrap": -1}, "bootstrap"),
        (ROWS, {"method": "nj"}, "default, gaml, garli"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(InputError, match=message):
        quick(rows, **options)


def test_too_large_an_input_is_refused_with_the_estimate(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**27))
    with pytest.raises(InputError, match=r"300 taxa, [\d,]+ site patterns.* needs about 0\.3 GiB"):
        quick(simulate(300, 6000, 1)[0])


def test_the_command_writes_resumes_and_reports(tmp_path, capsys):
    write_alignment(tmp_path / "a.fa", ROWS)
    out = tmp_path / "run"
    command = ["phylo", str(tmp_path / "a.fa"), "--model", "HKY+G4", "--seed", "1", "--stall", "2"]
    command += ["--bootstrap", "2", "--out", str(out), "--no-report"]
    assert main([*command, "--max-evaluations", "5"]) == 0
    assert "the search was cut short" in capsys.readouterr().out
    assert main(["resume", str(out), "--max-evaluations", "100000"]) == 0
    expected = quick(bootstrap=2)
    assert (out / "best.nwk").read_text() == expected.newick + "\n"
    assert len(parse_newick((out / "bootstrap.nwk").read_text())) == 2
    assert json.loads((out / "result.json").read_text())["log_likelihood"] == expected.fitness
    assert main(["report", str(out)]) == 0
    assert "gamma shape" in (out / "report.html").read_text()


def test_the_experiment_compares_three_methods():
    found = reproduce(Request(quick=True))
    assert {run["method"] for run in found.runs} == set(METHODS)
    assert found.claims[-1].agrees


def test_the_experiment_resumes_from_its_journal(tmp_path, monkeypatch):
    request = Request(quick=True, folder=tmp_path)
    first = reproduce(request)
    monkeypatch.delattr("pilus.studies.papers.phylo.infer")
    assert reproduce(request).runs == first.runs


def test_a_row_of_dna_among_proteins_is_named():
    rows = {"a": "MKELVFPQIW" * 6, "b": "MKELVYPQLW" * 6, "gene": "ATGAAAGAAC" * 6}
    with pytest.raises(InputError, match="nucleotides among protein: gene;"):
        infer(rows)
    assert infer(rows, alphabet="protein", model="LG", seed=1).taxa == 3


def test_names_with_nexus_punctuation_are_quoted():
    rows = dict(zip(["a=1", "{b}", "c"], ROWS.values(), strict=False))
    newick = infer(rows, model="JC", seed=1).newick
    assert "'a=1':" in newick and "'{b}':" in newick


@pytest.mark.parametrize("model", ["GTR+F+I+G4", "HKY+F+ASC+R2"])
@pytest.mark.filterwarnings("ignore:.*constant")
def test_a_sweep_in_stretches_equals_the_whole_one(model, monkeypatch):
    rows, tree = simulate(9, 700, seed=2, length=0.1)
    options = {"model": model, "tree": tree, "score": True, "seed": 1}
    whole = infer(rows, **options)
    monkeypatch.setattr("pilus.phylo.likelihood.partition.SHARED_COST", 1e5)
    alone, shared = (infer(rows, workers=count, **options) for count in (1, 3))
    assert (alone.newick, alone.fitness) == (shared.newick, shared.fitness)
    assert alone.fitness == pytest.approx(whole.fitness, abs=1e-6)
    assert alone.parameters == pytest.approx(whole.parameters, rel=1e-4)


@pytest.mark.parametrize("length", [None, 3.0])
def test_near_identical_rows_score_as_in_a_plain_sweep(length):
    """With long branches the partials are rescaled. Only the default method sweeps by changes."""
    rows, tree = outbreak(200, 9000, seed=2)
    tree = re.sub(r":[0-9.e-]+", f":{length}", tree) if length else tree
    options = {"model": "HKY{3}+G4{0.5}", "tree": tree, "score": True, "fixed_lengths": True}
    quick, plain = (infer(rows, method=method, **options) for method in ("default", "gaml"))
    assert quick.search.fitness.differences and not plain.search.fitness.differences
    assert quick.fitness == pytest.approx(plain.fitness, rel=1e-12)
