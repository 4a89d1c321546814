import numpy as np
import pytest

from contract import assert_repeatable
from pilus import InputError
from pilus.motif import MotifFeatures, cross_validate, discover, scan
from pilus.motif.examples import planted

WORD, OTHER, SPACED = "GATTACAGGC", "TTGCGTCAAG", "CGGNNNNNNNNNNNCCG"
QUICK = {"seed": 1, "generations": 3, "candidates": 3}


def mirror(text):
    return text.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def found(result):
    return [min(motif.consensus, mirror(motif.consensus)) for motif in result.motifs]


def either(*words):
    return [min(word, mirror(word)) for word in words]


def test_planted_motifs_come_out_whole_trimmed_and_in_order():
    long = "TTCAGCACCATGGACAGCGCCTAGGAT"
    test = planted(600, 200, {long: 0.6, SPACED: 0.4, WORD: 0.15}, noise=0.03)
    result = discover(test, seed=1)
    assert found(result) == either(long, SPACED, WORD)
    assert [x.log10_p for x in result.motifs] == sorted(x.log10_p for x in result.motifs)
    assert min(motif.p_value for motif in result.rejected) > 0.05


@pytest.mark.parametrize("method", ["significance", "contrast", "tutorial"])
def test_one_seed_one_answer(method, tmp_path):
    test, control = planted(90, 50, {WORD: 0.7, OTHER: 0.5}), planted(90, 50, seed=1)

    def run(**options):
        more = {"method": method, "motifs": 2, "population": 12, "generations": 5, "transfer": True}
        return discover(test, control, **QUICK | more, **options)

    assert_repeatable(run, tmp_path)


@pytest.mark.parametrize(
    "stop", [{"max_evaluations": 1}, {"max_generations": 1}, {"max_generations": 5}]
)
def test_a_run_cut_short_still_answers(stop):
    test = planted(200, 60, {WORD: 0.7})
    assert found(discover(test, **QUICK, **stop))[:1] == either(WORD)
    assert len(discover(test, method="tutorial", seed=1, **stop).motifs) == 1


@pytest.mark.parametrize(
    "sets",
    [
        lambda seed: [planted(150, 80, seed=seed)],
        lambda seed: [planted(150, 150, gc=0.65, seed=seed), planted(400, 60, gc=0.4, seed=99)],
        lambda seed: [planted(20, 80, seed=seed) * 10, planted(200, 80, seed=99)],
        lambda seed: [planted(200, 80, {WORD: 0.5}, seed=seed + k) for k in (0, 99)],
        lambda seed: [planted(300, 40 * k, {WORD: 0.15 * k}, seed=seed + 99 * k) for k in (4, 1)],
    ],
    ids=["random", "gc and length", "duplicates", "in both", "in both at one rate a base"],
)
def test_nothing_is_found_where_nothing_is_enriched(sets, monkeypatch):
    monkeypatch.setattr("pilus.motif.search.small.MOST_NULLS", 30)
    assert sum(bool(discover(*sets(seed), motifs=1, **QUICK).motifs) for seed in range(15)) <= 2


@pytest.mark.parametrize(("length", "gc"), [(30, 0.35), (400, 0.7)])
def test_a_motif_is_found_beside_an_unlike_control(length, gc):
    test, control = planted(300, 100, {WORD: 0.4}, gc=0.57), planted(500, length, gc=gc, seed=1)
    assert found(discover(test, control, **QUICK)) == either(WORD)


def test_short_reads_give_no_padded_motifs():
    assert found(discover(planted(3000, 16, {"TAATTA": 0.3}), **QUICK)) == ["TAATTA"]


def test_the_fewest_sequences_can_pass_the_test():
    test, control = planted(5, 50, {WORD + OTHER: 1.0}), planted(12, 50, seed=1)
    (motif,) = discover(test, control, seed=1).motifs
    assert WORD + OTHER in motif.consensus + " " + mirror(motif.consensus)


def test_one_long_sequence_among_short_ones():
    test = planted(100, 80, {WORD: 0.7}) + planted(1, 20_000, seed=1)
    assert found(discover(test, **QUICK)) == either(WORD)


def test_rna_is_searched_on_one_strand():
    test = [(x[:20] + WORD + x[20:]).replace("T", "u") for x in planted(100, 50)]
    result = discover(test, **QUICK)
    assert [x.consensus for x in result.motifs] == [WORD.replace("T", "U")]
    assert set(result.sites["strand"]) == {"+"}
    assert scan(result.motifs, [mirror(WORD).replace("T", "U")]).empty


def test_lower_case_counts_unless_masked():
    test = [x.replace(WORD, WORD.lower()) for x in planted(200, 60, {WORD: 0.7})]
    test = [x.replace(mirror(WORD), mirror(WORD).lower()) for x in test] + ["", "NNNN", "ARY"]
    assert found(discover(test, **QUICK)) == either(WORD)
    assert not discover(test, mask_lowercase=True, **QUICK).motifs


def test_the_tutorial_stops_at_75_and_scores_percentages():
    test, control = [x[:9] + "GATTAC" + x[9:] for x in planted(80, 40)], planted(50, 40, seed=1)
    result = discover(test, control, method="tutorial", seed=1)
    (motif,) = result.motifs
    assert (result.stop_reason, motif.consensus, motif.p_value) == ("target", result.best, None)
    assert 75 <= result.fitness == pytest.approx(100 * (motif.test_share - motif.control_share))
    assert result.sites["sequence"].nunique() == motif.sites == round(80 * motif.test_share)
    capped = discover(planted(80, 40), control, method="tutorial", seed=1, generations=7)
    assert (capped.stop_reason, capped.generations) == ("max_generations", 7)


@pytest.mark.parametrize(
    ("test", "options", "cause"),
    [
        (["MKVLEEQFPLIARS" * 3] * 20, {}, "protein"),
        (planted(4, 50) * 3, {}, "too few sequences.* 4 of 12"),
        (["NNN", ""], {}, "no sequence with a known base"),
        ([], {}, "no sequence"),
        (["ACGTACGT", "AC9T"], {}, "'sequence_2', position 3: '9'"),
        (["A" * 200_001], {}, "limit is 200,000"),
        ([1, 2], {}, "list of strings"),
        (planted(20, 50), {"max_width": 101}, "at most 100"),
        (planted(20, 50), {"motifs": 0}, "motifs must be"),
        (planted(20, 50), {"strands": "2"}, "both, one"),
    ],
)
def test_bad_input_names_the_cause(test, options, cause):
    with pytest.raises(InputError, match=cause):
        discover(test, **options)


@pytest.mark.parametrize("method", ["significance", "contrast", "tutorial"])
@pytest.mark.parametrize("length", [3, 7, 30])
def test_tiny_and_plain_sequences_give_valid_matrices(length, method):
    test = [*planted(60, length), "A" * 50, "AC" * 30]
    result = discover(test, ["G" * n for n in range(1, 14)], method=method, max_width=4, **QUICK)
    for motif in result.motifs + result.rejected:
        assert motif.probabilities.sum(axis=1) == pytest.approx(1)


def test_scan_p_values_hold_on_random_sequence():
    motifs = discover(planted(200, 60, {"GRTTAYAGSCA": 0.9}, noise=0.1), motifs=1, **QUICK).motifs
    text = planted(1, 400_000, gc=0.3, seed=5)
    sites = scan(motifs, text, p_value=1e-3, strands="one")
    assert 340 < len(sites) < 460
    assert sites.attrs["background"]["A"] == pytest.approx(0.35, abs=0.01)
    assert [text[0][a:b] for a, b in zip(sites["start"], sites["end"], strict=True)] == list(
        sites["match"]
    )
    with pytest.warns(UserWarning, match="can have no site"):
        assert scan(motifs, text, p_value=1e-12, background=[1, 2, 2, 1]).empty


@pytest.mark.parametrize("features", ["presence", "score", "occupancy"])
def test_features_follow_the_sites(features):
    test, control = planted(60, 50, {WORD: 1.0}), planted(60, 50, seed=1)
    finder = MotifFeatures(1, features=features, composition=True, random_state=0)
    table = finder.fit(test + control, [1] * 60 + [0] * 60).transform([mirror(WORD), "A" * 30, ""])
    assert table[0, 0] > table[1:, 0].max()
    columns = dict(zip(finder.get_feature_names_out(), table[1], strict=True))
    assert columns["AA"] == columns["TT"] == pytest.approx(np.sqrt(0.5))
    assert np.isfinite(table).all()


def test_cross_validation_leaks_nothing():
    finder, control = MotifFeatures(2, random_state=0), planted(90, 50, seed=1)
    assert cross_validate(planted(90, 50) * 3, control, finder, folds=3)["auc"].mean() < 0.62
    assert (
        cross_validate(planted(90, 50, {WORD: 1.0}), control, finder, folds=3)["auc"].min() > 0.95
    )


@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("klf1", ["Klf1", "Gata1"]),
        ("ctcf", ["CTCF"]),
        ("oct4", ["Pou5f1::Sox2"]),
        ("rest", ["REST"]),
    ],
)
def test_the_known_factor_ranks_first(name, factors, shared_data):
    folder = shared_data / "motif"
    sets = (folder / f"{name}{kind}.fa.gz" for kind in ("", ".control"))
    motifs = discover(*sets, motifs=len(factors), known=folder / "jaspar.meme", seed=1).motifs
    assert [x.known.split()[1] for x in motifs if x.correlation > 0.9] == factors
    assert name != "rest" or motifs[0].width >= 21


def test_a_round_that_finds_nothing_gives_no_motif_of_ns():
    runs = ["A" * length for length in range(5, 45)]
    assert all(motif.sites for motif in discover(runs, method="contrast", **QUICK).motifs)
    assert "N" not in [motif.consensus for motif in discover(runs, **QUICK).rejected]


def test_rare_motifs_are_found_and_asking_for_more_gives_no_fewer():
    rare = "TCAGCACCATGGACAG"
    test = planted(1500, 60, {WORD: 0.3, OTHER: 0.1, rare: 0.025}, noise=0.08)
    control = planted(1500, 60, seed=1)
    two, unlimited = (found(discover(test, control, seed=1, motifs=n)) for n in (2, None))
    assert (two, unlimited) == (either(WORD, OTHER), either(WORD, OTHER, rare))


def test_a_variant_is_merged_into_its_motif():
    whole, part = "TTCAGCACCATGGACAGCGC", "TCAGCACC"
    (motif,) = discover(planted(600, 100, {whole: 0.5, part: 0.2}), seed=1).motifs
    assert whole in (motif.consensus, mirror(motif.consensus))
    assert [min(x, mirror(x)) for x in motif.variants] == either(part)
