import csv
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contract import assert_repeatable
from pilus.align import refine, score
from pilus.align.accuracy import agreement
from pilus.align.data.family import MAX_LENGTH, MAX_SEQUENCES
from pilus.align.examples import simulate, unaligned, write_examples
from pilus.align.search import methods
from pilus.cli.main import main
from pilus.errors import InputError
from pilus.formats.alignments import SUFFIXES, read_alignment
from pilus.numerics.streams import new_stream
from pilus.studies.claims import Request
from pilus.studies.papers import align as slides

TRUTH = simulate(8, 70, seed=2, branch=0.25)
ROUGH = {name: row.center(100, "-") for name, row in unaligned(TRUTH).items()}
WAYS = [
    {},
    {"dishes": 3, "population": 2},
    {"objective": "sum-of-pairs"},
    {"method": "slides", "population": 6, "max_generations": 5},
]


@pytest.mark.parametrize("way", WAYS)
def test_one_seed_one_answer(way, tmp_path):
    assert_repeatable(lambda **options: refine(ROUGH, seed=1, **way, **options), tmp_path)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.text("aB_|é<=1", min_size=1, max_size=4),
        st.sampled_from(["ACGTacgtUN-.", "ARNDWYwyUXBZ*?-."])
        .flatmap(lambda letters: st.text(letters, min_size=1, max_size=25))
        .filter(lambda row: row.strip("-.")),
        min_size=2,
        max_size=6,
    ),
    st.sampled_from([*WAYS, {"method": "progressive"}]),
)
def test_residues_case_names_and_order_are_kept(rows, way):
    padded = {name: row.ljust(25, "-") for name, row in rows.items()}
    result = refine(padded, seed=1, reorient=False, **way)
    expected = [(name, row.replace("-", "").replace(".", "")) for name, row in rows.items()]
    assert list(unaligned(result.best).items()) == expected
    assert all(set(column) != {"-"} for column in zip(*result.best.values(), strict=True))
    assert {len(row) for row in result.best.values()} == {len(result.confidence)}
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
    if "method" not in way:
        assert all(result.fitness >= before for before in result.input_scores)


@pytest.mark.parametrize("name", methods.OPERATORS)
def test_operators_give_valid_children_and_the_informed_ones_never_lose(name):
    result = refine(ROUGH, max_evaluations=1)
    space, stream = result.search.space, new_stream(5)
    family, columns, changed = space.family, space.family.given[0], False
    for _ in range(30):
        before = columns.copy()
        mates = [space.move_gap(stream, result.columns)] * (name in methods.CROSSOVERS)
        child = getattr(space, name)(stream, columns, *mates)
        assert np.array_equal(columns, before)
        assert all((np.diff(child[family.span(row)]) > 0).all() for row in range(len(family)))
        assert np.bincount(child).all()
        scores = [space.objective.column_scores(x).sum() for x in (child, columns, *mates)]
        assert name in ("move_gap", "cross_rows") or scores[0] >= max(scores) - 1e-3
        changed |= not np.array_equal(child, columns)
        columns = child
    assert changed


def test_a_block_of_columns_is_transferred_whole():
    host, donor = {"a": "MKKW-EEC", "b": "MK-WEEEC"}, {"a": "MKKWEE-C", "b": "M-KWEEEC"}
    space = refine(host, max_evaluations=1).search.space
    genes, first, stream = space.encode([host, donor]), np.array([0]), new_stream(1)
    piece = space.cut(stream, genes, first + 1, first + 1, 5)
    assert space.splice(stream, piece, first, genes, first).all()
    assert space.decode(genes, 0) == {"a": "MKKWEE-C", "b": "MK-WEEEC"}


def test_rates_follow_success():
    result = refine(ROUGH, seed=1, max_generations=60)
    rates = methods.rates(np.array([9.0, 0, 0, 0, 0, 1.0, 0]))
    assert rates.sum() == pytest.approx(1) and rates[0] > rates[5] > rates[1] > 0
    assert sum(result.counts.get(f"{name} tried", 0) for name in methods.OPERATORS) == 120
    assert result.counts.get("move_gap tried", 0) < result.counts["realign_clade tried"]


@pytest.mark.parametrize("protein", [True, False])
@pytest.mark.parametrize("count", [8, 80])
def test_a_simulated_family_is_recovered(protein, count):
    truth = simulate(count, 60, seed=3, protein=protein, branch=0.06)
    result = refine(unaligned(truth), seed=1)
    assert score(result.best, truth).sp > 0.9
    assert result.stop_reason == "patience"
    assert refine(unaligned(truth), seed=1, workers=2).best == result.best


def test_a_short_overlap_and_unrelated_ends():
    (genome, _), (protein, _) = (
        unaligned(simulate(2, 1300, protein=kind)).values() for kind in (False, True)
    )
    for whole in genome[:1200], protein[:1200]:
        rows = {"a": whole[:650] + "-" * 550, "b": "-" * 550 + whole[550:]}
        assert score(refine(unaligned(rows), seed=1).best, rows).sp > 0.95


def test_confidence_foretells_the_share_of_correct_pairs():
    truth = simulate(10, 300, seed=5, branch=0.25)
    result = refine(unaligned(truth), seed=1)
    true = result.search.space.encode([truth])[0][0]
    full = np.flatnonzero(np.bincount(result.columns) >= 4)
    right = np.array(
        [agreement(true[m], result.columns[m]).sp for m in result.columns == full[:, None]]
    )
    assert result.confidence[full].mean() == pytest.approx(right.mean(), abs=0.1)
    assert np.corrcoef(result.confidence[full], right)[0, 1] > 0.4


def test_several_inputs_vote_in_any_order_and_case():
    one, two = {"a": "MKWAAACEH", "b": "MKW-AACEH"}, {"b": "mkwaa-ceh", "a": "mkwaaaceh"}
    assert refine([one, one, one, one, one, one, two], seed=1).best == one
    assert refine([one, two, two, two, two, two, two], seed=1).best["b"] == "MKWAA-CEH"


def test_codons_stay_in_frame(tmp_path):
    write_examples(tmp_path)
    shifted = {"a": "TGGTGTTACA-AATGGcatTAA", "b": "UGGUGUUAC----UGGCAUUAA"}
    assert refine(shifted, codon=True).best == {
        "a": "TGGTGTTACAAATGGcatTAA",
        "b": "UGGUGUUAC---UGGCAUUAA",
    }
    coding, protein = (
        refine(tmp_path / "family-coding.fa", codon=True, seed=1),
        refine(tmp_path / "family.fa", seed=1),
    )
    assert np.array_equal(coding.columns, protein.columns)
    assert np.array_equal(coding.confidence, protein.confidence.repeat(3))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "nothing to align"),
        ({"a": "ACGT"}, {}, "fewer than 2"),
        ({"a": "ACGT", "b": "--"}, {}, "all gaps: b"),
        ({"a": "ACGT", "b": "AC1T"}, {}, "b holds '1' at position 3"),
        ([{"a": "AC", "b": "AC"}, {"a": "AC", "c": "AC"}], {}, "only one of them has b, c"),
        ([{"a": "AC", "b": "AC"}, {"a": "AC", "b": "AG"}], {}, "b differs at residue 2"),
        (TRUTH, {"codon": True}, "holds protein"),
        ({"a": "ACG", "b": "ACG"}, {"codon": True, "genetic_code": 7}, "one of NCBI's numbers"),
        (TRUTH, {"genetic_code": 2}, "goes with --codon"),
        (TRUTH, {"keep_length": True}, "goes with --add"),
        (TRUTH, {"trim": 70}, "from 0 to 1"),
        (TRUTH, {"method": "progressive", "population": 3}, "make no search"),
        (TRUTH, {"add": {"seq1": "MKV"}}, "duplicate names: seq1"),
        (unaligned(TRUTH), {"add": {"new": "MKV"}}, "ragged rows"),
        ({"a": "ACGT"}, {"add": {"b": "ACG"}, "codon": True}, "no whole codons"),
        (
            {"a": "A" * (MAX_LENGTH + 1), "b": "A"},
            {},
            "residues in a, past the limit.* s and .* MiB",
        ),
        (dict.fromkeys(range(MAX_SEQUENCES + 1), "A"), {}, "sequences, past the limit"),
        (dict.fromkeys(range(5001), "MKL"), {"method": "memetic"}, "use the method progressive"),
        (TRUTH, {"matrix": "PAM250"}, "go with the objective"),
        (TRUTH, {"objective": "sum-of-pairs", "matrix": "NUC.4.4"}, "not for protein"),
        (TRUTH, {"objective": "sum-of-pairs", "gap_open": -11}, "gap_open is a cost"),
        ({"a b": "AC", "c": "AC"}, {"format": "phylip"}, "rename 'a b'"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        refine(data, **options)


def test_score_by_hand():
    reference = {"a": "ACgT", "b": "ACgT", "c": "A-gT"}
    assert score({"a": "ACGT", "b": "ACGT", "c": "-AGT"}, reference) == (5 / 7, 2 / 3, 7, 3)


def test_real_families(shared_data):
    """Above MAFFT's default, by the figures that come with the data."""
    with (shared_data / "align" / "peers.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["program"] == "mafft"]
    for kind in "protein", "rna":
        gains = []
        for row in [row for row in rows if row["kind"] == kind][:12]:
            stem = shared_data / "align" / kind / row["family"]
            found = score(refine(f"{stem}.in.fa", seed=1).best, f"{stem}.ref.fa")
            assert found.columns == int(row["core_columns"])
            gains.append(found.sp - float(row["SP"]))
        assert np.mean(gains) > 0.02


@pytest.mark.parametrize("kind", SUFFIXES)
def test_the_command_writes_each_format(kind, tmp_path, capsys):
    write_examples(tmp_path)
    out, rough = tmp_path / "out", str(tmp_path / "family-rough.fa")
    flags = ["--format", kind, "--out", str(out), "--seed", "1", "--no-report"]
    assert main(["align", rough, *flags]) == 0
    written = out / f"alignment{SUFFIXES[kind]}"
    rows = read_alignment(written)
    assert rows.sequences == list(refine(rough, seed=1).best.values())
    assert len((out / "confidence.tsv").read_text().splitlines()) == len(rows.sequences[0]) + 1
    capsys.readouterr()
    truth = str(tmp_path / "family-true.fa")
    assert main(["align", "score", str(written), "--reference", truth, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sp"] > 0.9


def test_the_report_shows_what_moved_and_escapes_names():
    rows = {"<b>$x$": "MKWEHCY-", "b": "MKWEHCY-", "c": "MKWEHC-Y"}
    result = refine(rows, seed=1)
    assert result.figure_data()["moved"] == [20]
    page = refine(dict(zip(rows, reversed(rows.values()), strict=True)), seed=1).html()
    assert "What changed" in page and "&lt;b&gt;$x$" in page and "<b>$" not in page


def test_the_slides_alignments_score_as_counted_apart():
    found = slides.reproduce(Request(quick=True))
    first, second, *ours = found.runs
    assert second["matches"] / first["matches"] == pytest.approx(1.029, abs=5e-4)
    assert second["score"] / first["score"] == pytest.approx(1.107, abs=5e-4)
    assert ours[1]["score"] > ours[0]["score"] >= first["score"]


def test_the_experiment_resumes_from_its_journal(tmp_path, monkeypatch):
    request = Request(quick=True, folder=tmp_path)
    first = slides.reproduce(request)
    monkeypatch.setattr(slides, "_run", None)
    assert slides.reproduce(request).runs == first.runs


def test_protein_is_not_aligned_as_dna():
    with pytest.raises(InputError, match="holds protein, not dna"):
        refine(ROUGH, alphabet="dna")
    rows = {f"gene{k}": "ATGAAAGAAC" * 9 for k in range(9)} | {"stray": "MKELVFPQIW" * 2}
    rows["stray"] += "AGSTAGSTAG" * 3
    with pytest.raises(InputError, match="protein among nucleotides: stray;"):
        refine(rows)


def test_a_tilde_is_a_gap():
    rows = refine({"a": "~~KWHEPDYC", "b": "MAKWHEPDYC"}, alphabet="auto", seed=1).best
    assert rows == {"a": "--KWHEPDYC", "b": "MAKWHEPDYC"}


@pytest.mark.parametrize("letters", ["ACGT", "ACGU", "ARNDCQEGHILKMFPSTWYV"])
def test_fragments_of_one_sequence_keep_their_ragged_ends(letters):
    whole = "".join(np.random.default_rng(0).choice(list(letters), 120))
    spans = (0, 120), (2, 120), (5, 117), (3, 110), (1, 118), (9, 120)
    rows = {f"s{a}": ("-" * a + whole[a:b]).ljust(120, "-") for a, b in spans}
    assert refine(rows, seed=1).best == rows
