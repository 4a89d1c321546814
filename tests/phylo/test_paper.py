"""Partitions, the ultrafast bootstrap, constraints, many alignments, and misleading input."""

import json
import random
from xml.etree import ElementTree

import numpy as np
import pytest

from contract import assert_repeatable
from pilus.cli.main import main
from pilus.errors import InputError
from pilus.formats.newick import parse_newick
from pilus.phylo import infer, infer_many
from pilus.phylo.drawing import phylogram, star
from pilus.phylo.examples import outbreak, simulate, write_alignment

ROWS, TRUE = simulate(10, 600, 7)
PROTEIN = simulate(10, 120, 7, "LG")[0]
QUICK = {"seed": 1, "fast": True}


def splits(newick):
    """Each split, as the side without taxon1, with its label."""
    tree = parse_newick(newick)[0]
    tips = [set() if below else {tree.labels[n]} for n, below in enumerate(tree.children())]
    for node in reversed(range(1, len(tips))):
        tips[tree.parents[node]] |= tips[node]
    return {
        frozenset(tips[0] - own if "taxon1" in own else own): label
        for own, label in zip(tips, tree.labels, strict=True)
        if 1 < len(own) < len(tips[0]) - 1
    }


def nexus(path, rows, datatype, blocks=""):
    matrix = "\n".join(f"{name} {row}" for name, row in rows.items())
    path.write_text(
        f"#NEXUS\nbegin data; dimensions ntax={len(rows)} nchar={len(rows['taxon1'])};\n"
        f"format datatype={datatype};\nmatrix\n{matrix}\n;\nend;\n{blocks}"
    )
    return path


def sizes(result):
    return {part["name"]: part["sites"] for part in result.partitions}


def test_files_charsets_and_a_raxml_file_give_the_same_partitions(tmp_path):
    genes = [{name: row[k : k + 300] for name, row in ROWS.items()} for k in (0, 300)]
    (tmp_path / "p.txt").write_text(
        "My genes\r\n\r\nDNA, gene1 = 1 - 300\r\nDNA,gene2=301-600;\r\n"
    )
    own = nexus(
        tmp_path / "a.nex",
        ROWS,
        "dna",
        "begin sets; charset gene1=1-300; charset gene2=301-.; end;",
    )
    options = QUICK | {"model": "HKY+G4"}
    found = (
        infer(genes, **options),
        infer(own, **options),
        infer(ROWS, partitions=tmp_path / "p.txt", **options),
    )
    assert len({result.newick for result in found}) == 1
    assert sizes(found[0]) == {"gene1": 300, "gene2": 300}
    assert found[0].model == "HKY+F+G4:gene1,HKY+F+G4:gene2"
    assert infer(own, partitions="none", **options).fitness == infer(ROWS, **options).fitness


def test_excluded_columns_and_mixed_types(tmp_path):
    mixed = {name: row + PROTEIN[name] for name, row in ROWS.items()}
    path = nexus(
        tmp_path / "a.nex",
        mixed,
        "mixed(dna:1-600,protein:601-720)",
        "begin assumptions; exset * bad=1-100; exset other=101-200; end;",
    )
    with pytest.warns(UserWarning, match="excludes 100 of its columns"):
        result = infer(path, **QUICK)
    assert sizes(result) == {"a_dna": 500, "a_protein": 120}
    assert ["frequency W" in part["parameters"] for part in result.partitions] == [False, True]


def test_a_gene_may_lack_taxa_and_has_its_own_rate():
    rapid = simulate(10, 600, 7, length=0.16)[0]
    result = infer([ROWS, {name: rapid[name] for name in list(rapid)[3:]}], model="HKY+G4", **QUICK)
    slow, fast = (part["rate"] for part in result.partitions)
    assert fast / slow == pytest.approx(4, rel=0.25)
    assert (slow + fast) / 2 == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:.*stop codons")
def test_codon_positions_that_are_alike_are_merged(tmp_path, monkeypatch):
    slow, rapid = simulate(8, 800, 2, "JC", 0.02)[0], simulate(8, 400, 2, "K80{8}", 0.15)[0]
    rows = {
        name: "".join(map("".join, zip(row[::2], row[1::2], rapid[name], strict=True)))
        for name, row in slow.items()
    }
    options = QUICK | {"codon_positions": True, "merge": True}
    result = infer(rows, **options)
    assert [(x["model"], x["columns"]) for x in result.partitions] == [
        ("JC", "1-1198\\3 2-1199\\3"),
        ("K80", "3-1200\\3"),
    ]
    assert "partitions merged" in result.methods
    assert "gene1_pos3" in result.html()
    monkeypatch.setattr("pilus.phylo.likelihood.fitness.STRETCH", 2e7)
    assert_repeatable(lambda **more: infer(rows, **options | more), tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DNA, a = 1-300\nDNA, b = 290-600", "a and b overlap, first in column 290"),
        ("DNA, a = 1-300\nDNA, b = 301-601", "b has 301-601, which is out of range"),
        ("DNA, a = 1-300\nDNA, b 301-600", "line 2"),
        ("LG, a = 1-600", "holds dna, which LG is not for"),
        ("BIN, a = 1-600", "no known matrix"),
        ("#nexus\nbegin sets; charset a = x.fa: 1-9; end;", "'x.fa:'"),
        ("", "no partition"),
    ],
)
def test_bad_partitions_are_named(text, message, tmp_path):
    (tmp_path / "p").write_text(text)
    with pytest.raises(InputError, match=message):
        infer(ROWS, partitions=tmp_path / "p")


def test_columns_in_no_partition_are_kept(tmp_path):
    (tmp_path / "p").write_text("DNA, a = 1-200")
    with pytest.warns(UserWarning, match="201-600 are in no partition"):
        result = infer(ROWS, partitions=tmp_path / "p", model="JC", **QUICK)
    assert sizes(result) == {"a": 200, "rest": 400}


def test_ufboot_is_near_the_standard_bootstrap_and_has_its_consensus():
    rows = simulate(9, 250, 4)[0]
    rapid = infer(rows, model="JC", ufboot=1000, stall=2, seed=1)
    slow = splits(infer(rows, model="JC", bootstrap=100, stall=2, seed=1).newick)
    assert rapid.support == ["SH-aLRT", "UFBoot"]
    shares = {split: label.split("/")[1] for split, label in splits(rapid.newick).items() if label}
    gaps = [float(share) - float(slow[split].split("/")[1]) for split, share in shares.items()]
    assert min(map(float, shares.values())) < 90
    assert -2 < np.mean(gaps) < 12  # it is known to be the less conservative
    majority = {split: share for split, share in shares.items() if float(share) > 50}
    assert splits(rapid.consensus) == majority


@pytest.mark.parametrize("rows", [ROWS, outbreak(40, 8000, 1)[0]], ids=["dense", "sparse"])
def test_ufboot_gives_one_answer(rows, tmp_path):
    options = {"model": "HKY", "ufboot": 20, "stall": 1, "dishes": 2, "seed": 1}
    assert_repeatable(lambda **more: infer(rows, **options | more), tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_a_constraint_holds_and_the_rest_is_searched(seed):
    rng = random.Random(seed)
    names = ["taxon1", *rng.sample(list(ROWS)[1:], rng.choice([5, 7, 9]))]
    constraint = (
        "(({1},{2}),(({3},{4}),{5}),".format(*names) + ",".join([names[0], *names[6:]]) + ");"
    )
    start = "random" if seed % 2 else "parsimony"
    options = {"model": "JC", "constraint": constraint, "stall": 2, "start": start}
    result = infer(ROWS, seed=1, ufboot=20, **options)
    assert splits(constraint).keys() <= {x & set(names) for x in splits(result.newick)}
    assert result.fitness == pytest.approx(infer(ROWS, seed=2, **options).fitness, abs=0.1)


def test_a_true_constraint_costs_nothing():
    free, clade = infer(ROWS, model="JC", seed=1, stall=2), max(splits(TRUE), key=len)
    constraint = f"(({','.join(clade)}),{','.join(ROWS.keys() - clade)});"
    assert infer(ROWS, model="JC", constraint=constraint, **QUICK).fitness == pytest.approx(
        free.fitness, abs=0.05
    )
    with pytest.raises(InputError, match="lacks: x"):
        infer(ROWS, constraint="((taxon1,x),taxon2,taxon3);")


def test_many_alignments_give_one_file_of_trees_and_one_table(tmp_path):
    genes = {"b": ROWS, "a": dict(list(PROTEIN.items())[2:])}
    for name, rows in genes.items():
        write_alignment(tmp_path / f"{name}.fa", rows)
    files, out = [str(tmp_path / f"{name}.fa") for name in genes], tmp_path / "run"
    command = ["phylo", *files, "--separate", "--fast", "--outgroup", "taxon1", "--out", str(out)]
    assert main([*command, "--seed", "1", "--workers", "2"]) == 0
    assert [len(tree.labels) for tree in parse_newick((out / "trees.nwk").read_text())] == [19, 14]
    table = [line.split("\t") for line in (out / "trees.tsv").read_text().splitlines()]
    assert [row[:3] for row in table[1:]] == [["b", "10", "600"], ["a", "8", "120"]]
    assert float(table[1][4]) == pytest.approx(infer(ROWS, **QUICK).fitness, abs=0.1)
    assert json.loads((out / "result.json").read_text())["unfinished"] == []
    assert "log likelihood" in (out / "report.html").read_text()


def test_many_alignments_give_one_answer_however_they_are_cut(tmp_path, monkeypatch):
    genes, options = [ROWS, simulate(6, 200, 1)[0]], {"model": "HKY", "stall": 1, "seed": 1}
    whole = infer_many(genes, **options)
    monkeypatch.setattr("pilus.phylo.many.STRETCH_SECONDS", 1e-3)
    assert infer_many(genes, workers=2, **options).trees == whole.trees
    assert infer_many(genes, checkpoint=tmp_path, max_time=1e-9, **options).unfinished == [
        "gene1",
        "gene2",
    ]
    assert infer_many(genes, checkpoint=tmp_path, **options).trees == whole.trees
    with pytest.raises(InputError, match="1 of the 3 alignments cannot be used"):
        infer_many([*genes, {"a": "ACGT"}])


def test_rows_of_one_length_that_are_not_aligned_are_refused():
    shifted = {name: row[3 * k : 500 + 3 * k] for k, (name, row) in enumerate(ROWS.items())}
    with pytest.raises(InputError, match="not aligned"):
        infer(shifted)


def test_taxa_that_share_no_site_are_named():
    halves = {
        name: row[:300] + "-" * 300 if k < 2 else "N" * 300 + row[300:]
        for k, (name, row) in enumerate(ROWS.items())
    }
    with pytest.raises(InputError, match=r"share no site.*\(taxon1, taxon2\) and \(taxon3"):
        infer(halves)


def test_a_reversed_sequence_is_named():
    turned = ROWS["taxon4"][::-1].translate(str.maketrans("ACGT", "TGCA"))
    with pytest.warns(UserWarning, match="saturated branch.*: taxon4;"):
        assert infer(ROWS | {"taxon4": turned}, **QUICK).saturated == ["taxon4"]


@pytest.mark.filterwarnings("error")
def test_ambiguous_letters_are_no_sign_of_snps():
    rows = ROWS | {"taxon2": ROWS["taxon2"].translate(str.maketrans("ACGT", "RYRY"))}
    assert infer(rows, model="JC", **QUICK).model == "JC"


@pytest.mark.filterwarnings("error")
def test_codon_positions_are_named_by_the_frame_without_stops():
    def coding(row):
        codons = (row[k : k + 3] for k in range(0, len(row), 3))
        return "".join("TAC" if codon in ("TAA", "TAG") else codon for codon in codons)

    options = {"codon_positions": True, "model": "JC", "fast": True, "alrt": False}
    result = infer({name: coding(row)[1:] for name, row in ROWS.items()}, **options)
    assert [part["name"][-4:] for part in result.partitions] == ["pos2", "pos3", "pos1"]
    with pytest.warns(UserWarning, match="stop codons in all three frames"):
        infer(ROWS, **options)


def test_a_drawing_is_well_formed_and_names_every_tip():
    tree = parse_newick("('a<b&':1,'日本':2,(c:0.5,d:1)97.5:1);")[0]
    for draw, labels in (phylogram, ["97.5"]), (star, []):
        texts = [node.text for node in ElementTree.fromstring(draw(tree).svg)[2:-1]]
        assert sorted(texts) == sorted(["a<b&", "日本", "c", "d", *labels])


@pytest.mark.filterwarnings("ignore:.*excludes 4")
def test_morphology_is_refused_with_a_remedy_that_works(tmp_path):
    path, matrix = tmp_path / "mixed.nex", "\n".join(f"{k} 01{{01}}2{v}" for k, v in ROWS.items())
    text = (
        f"#NEXUS\nbegin data; dimensions ntax={len(ROWS)} nchar=604;\n"
        f"format datatype=mixed(standard:1-4,dna:5-604); matrix\n{matrix}\n; end;\n"
        "begin sets; charset bones = 1-4; charset gene = 5-604; end;\n"
    )
    path.write_text(text)
    with pytest.raises(InputError, match="type standard") as refusal:
        infer(path)
    path.write_text(text + str(refusal.value).partition("end the file with: ")[2])
    assert infer(path, **QUICK).fitness == infer(ROWS, **QUICK).fitness
