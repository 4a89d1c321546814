"""Genomes, matched controls, repeats, peak scores and strands."""

import itertools
import os
from collections import Counter

import numpy as np
import pyfaidx
import pytest
from scipy import stats

from pilus.formats.digest import input_digest
from pilus.motif import discover, enrich, scan
from pilus.motif.data.bases import slices
from pilus.motif.data.inputs import Reader
from pilus.motif.data.repeats import without_later_copies, without_simple_repeats
from pilus.motif.data.shuffles import shuffled
from pilus.motif.examples import planted
from pilus.motif.matrices.weights import all_sites, best_sites
from pilus.motif.search.strings import MASKS, MIXES
from pilus.motif.search.verdicts import is_repeat
from pilus.numerics.streams import new_stream

WORD = "GATTACAGGC"


def mirror(text):
    return text.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def decoded(bases):
    text = "".join("ACGTN"[code] for code in bases.codes)
    return [text[a : b - 1] for a, b in itertools.pairwise(bases.starts)]


def write(path, text):
    path.write_text(text)
    return path


@pytest.fixture
def genome(tmp_path):
    """Stretches of 2,000 bases, of which every fourth is rich in GC and in lower case."""
    poor, rich = planted(300, 2000, gc=0.4), planted(100, 2000, gc=0.65, seed=1)
    text = "".join(x.lower() + "".join(poor[3 * k : 3 * k + 3]) for k, x in enumerate(rich))
    return write(tmp_path / "g.fa", f">chr1\n{text}\n>chrM\n{poor[0]}\n"), text


@pytest.mark.parametrize("indexed", [False, True])
def test_names_are_matched_and_stray_peaks_counted(indexed, genome, tmp_path, monkeypatch):
    path, text = genome
    if indexed:
        pyfaidx.Faidx(str(path)).close()
        monkeypatch.setattr("pilus.motif.data.genome.stream_fasta", None)
    rows = [f"1\t{100 * k}\t{100 * k + 50}" for k in range(30)]
    rows += ["MT\t5\t9", "1\t799990\t800050", "chrUn\t0\t50", "1\t900000\t900050"]
    bed = write(tmp_path / "p.bed", "\n".join(rows))
    before = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    records = Reader(path)(bed)
    expected = [text[100 * k : 100 * k + 50].upper() for k in range(30)]
    assert decoded(records.bases) == [*expected, text[2005:2009], text[-10:]]
    assert records.names[-1] == "1:799990-800000"
    assert [note[-11:] for note in records.notes] == ["left out: 1"] * 2 + [" clipped: 1"]
    assert before == {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}


def test_a_stale_index_is_neither_used_nor_replaced(tmp_path):
    path, index = write(tmp_path / "g.fa", ">1\nAAAA\n>chr1\nCCGG\n"), tmp_path / "g.fa.fai"
    os.utime(write(index, "chr1\t4\t3\t4\t5\n"), (1, 1))
    records = Reader(path)(write(tmp_path / "p.bed", "chr1\t0\t3\n1\t0\t2"))
    assert decoded(records.bases) == ["CCG", "AA"]
    assert index.stat().st_mtime == 1


def test_the_drawn_control_is_like_the_peaks_and_away_from_them(genome, tmp_path):
    path, text = genome
    spans = [(8000 * k + 300, 8000 * k + 400 + k) for k in range(100)]
    bed = write(tmp_path / "p.bed", "".join(f"chr1\t{a}\t{b}\n" for a, b in spans))
    test, control = Reader(path).sets(bed, None)
    assert len(control.bases) >= 200
    assert control.bases.lengths.mean() == pytest.approx(test.bases.lengths.mean(), rel=0.05)
    assert control.bases.tallies[:, 1:3].sum() / control.bases.known.sum() == pytest.approx(
        0.65, abs=0.015
    )
    upper = text.upper()
    for window in decoded(control.bases)[::10]:
        at = upper.index(window)
        assert all(at >= b + 100 or at + len(window) <= a - 100 for a, b in spans)


def test_a_word_of_the_whole_genome_is_no_motif_of_its_peaks(tmp_path):
    path = write(tmp_path / "g.fa", ">c\n" + "".join(planted(3000, 100, {WORD: 0.4})))
    bed = write(tmp_path / "p.bed", "".join(f"c\t{k}000\t{k}100\n" for k in range(1, 250)))
    assert not discover(bed, genome=path, motifs=1, seed=1).motifs
    assert discover(decoded(Reader(path)(bed).bases), motifs=1, seed=1).motifs


def test_a_shuffle_of_order_2_is_even_among_those_with_the_triplets():
    def triplets(text):
        return Counter(text[i : i + 3] for i in range(len(text) - 2))

    text = "ACAACCACGACAC"
    orders = ("AC" + "".join(rest) for rest in itertools.product("ACG", repeat=len(text) - 2))
    drawn = Counter(decoded(shuffled(new_stream(0), Reader()([text] * 3000).bases, 2)))
    assert drawn.keys() == {
        x for x in orders if x.count("G") == 1 and triplets(x) == triplets(text)
    }
    assert stats.chisquare(list(drawn.values())).pvalue > 0.001


def test_simple_repeats_are_masked_and_named():
    texts = ["GC" + "T" * 9 + "GC", "GG" + "CA" * 7 + "TT", "AGGTCAAAGGTCA", "CAAAAAAAC"]
    bases, shares = without_simple_repeats(Reader()(texts).bases, True)
    assert decoded(bases) == ["GC" + "N" * 9 + "GC", "GG" + "N" * 14 + "TT", *texts[2:]]
    assert shares == {"A": 0.25, "AC": 0.25}


def test_later_copies_are_masked_and_shared_sites_are_not():
    (element,), flanks = planted(1, 90, seed=7), planted(6, 80, seed=8)
    decayed = "".join("A" if i % 15 == 7 else x for i, x in enumerate(element))
    texts = [
        flanks[k] + x + flanks[k + 3] for k, x in enumerate([element, decayed, mirror(element)])
    ]
    masked = decoded(without_later_copies(Reader()(texts).bases, 30))
    assert [text[90:160].count("N") for text in masked] == [0, 70, 70]
    sharing = Reader()(planted(200, 100, {element[:28]: 1.0})).bases
    assert without_later_copies(sharing, 30).known.sum() > 0.98 * sharing.known.sum()


def test_repeats_are_reported_as_such_unless_kept():
    test = planted(200, 80, {"CACACACACACACACA": 0.5})
    result = discover(test, seed=1)
    assert (result.motifs, result.repeats.units[0].unit) == ([], "AC")
    assert "(AC)n" in repr(result)
    assert discover(test, seed=1, motifs=1, keep_repeats=True).motifs


@pytest.mark.parametrize(
    ("text", "expected"),
    [("AYAYAYANAYAYAYAY", True), ("BDHVNBDHVRHVDBNB", True), ("TTCAGCACCATGGACAGC", False)],
)
def test_a_decayed_repeat_is_told_from_a_motif(text, expected):
    assert is_repeat(MIXES[[MASKS[letter] for letter in text]]) == expected


def test_strong_peaks_count_for_more(tmp_path):
    other = "TTGCGTCAAG"
    strong, weak = planted(200, 60, {WORD: 0.5}), planted(200, 60, {other: 0.7}, seed=1)
    path = write(tmp_path / "g.fa", ">c\n" + "".join(strong + weak))
    rows = (f"c\t{60 * k}\t{60 * k + 60}\t.\t0\t.\t{400 - k}\t-1\t-1\t30\n" for k in range(400))
    bed = write(tmp_path / "p.narrowPeak", "".join(rows))
    for ignore, word in (False, WORD), (True, other):
        (motif,) = discover(bed, genome=path, motifs=1, seed=1, ignore_scores=ignore).motifs
        assert word in (motif.consensus, mirror(motif.consensus))


@pytest.mark.parametrize("count", [20, 350])
@pytest.mark.parametrize("word", ["TGTACATAGC", "GCTATGTACA"])
def test_a_motif_on_one_strand_is_reported_on_it(count, word):
    test = [x[: k % 40] + word + x[k % 40 :] for k, x in enumerate(planted(count, 40))]
    test[0] += mirror(word)
    result = discover(test, motifs=1, seed=1)
    assert word in result.motifs[0].consensus
    assert (result.motifs[0].strands, set(result.sites["strand"])) == ("one", {"+"})
    assert np.isclose(result.motifs[0].test_share, 1, atol=0.06)


def test_a_tract_of_purines_needs_more_odds_unless_there_is_a_control():
    def log10_p(word, control=None):
        test = planted(1500, 300, {word: 0.12}, seed=3)
        result = discover(test, control, motifs=1, seed=1, generations=0)
        return (result.motifs + result.rejected)[0].log10_p

    # The two are as common by chance, and are planted in the same sequences.
    assert log10_p("GAGGAAGG") > log10_p("GTCCATGG") + 1
    assert log10_p("GAGGAAGG", planted(1500, 300, seed=4)) < -5


def test_cpg_islands_are_no_motif_of_a_small_set():
    plain, islands = planted(40, 500, gc=0.4), planted(12, 200, gc=0.8, seed=1)
    test = [x[:150] + island + x[350:] for x, island in zip(plain, islands, strict=False)]
    result = discover(test + plain[12:])
    assert not result.motifs
    assert not result.repeats.decayed


def test_the_remnant_of_a_masked_transposon_is_no_motif():
    (element,) = planted(1, 90, seed=7)
    test = planted(1500, 120, {element[30:48]: 0.03}, seed=1)
    assert discover(test, motifs=1, seed=1).motifs
    result = discover(test + planted(20, 200, {element: 1.0}, seed=2), motifs=1, seed=1)
    assert (result.motifs, len(result.repeats.decayed)) == ([], 1)


def test_the_share_of_a_longer_control_is_that_of_sequences_as_long_as_the_test():
    test, control = planted(1000, 50, {"GATTACA": 0.1}), planted(1000, 1000, seed=1)
    (motif,) = discover(test, control, motifs=1, seed=1).motifs
    sites = len(set(scan_of(motif, planted(20_000, 50, seed=2)))) / 20_000
    assert motif.control_share == pytest.approx(sites, abs=0.003)


def scan_of(motif, texts):
    bases = Reader()(texts).bases
    return bases.starts.searchsorted(all_sites(bases, motif.weights, motif.threshold, True).places)


def test_a_middling_set_with_no_control_is_searched_whole():
    test = planted(150, 80, {"TGTAHATAGC": 0.14}, seed=2)
    whole, split = (discover(test, motifs=1, seed=1, **more) for more in ({}, {"dishes": 1}))
    assert (whole.generations, len(whole.motifs)) == (0, 1)
    assert whole.motifs[0].log10_p < (split.motifs + split.rejected)[0].log10_p - 1


def test_a_large_indexed_genome_is_hashed_by_samples(tmp_path, monkeypatch):
    monkeypatch.setattr("pilus.formats.digest.WHOLE_BYTES", 1000)
    path = write(tmp_path / "g.fa", ">c\n" + "ACGT" * 500)
    whole = input_digest(path)
    pyfaidx.Faidx(str(path)).close()
    sampled = input_digest(path)
    assert (whole[:7], sampled[:15]) == ("sha256:", "sampled-sha256:")
    assert (input_digest(path, whole), input_digest(path, sampled)) == (whole, sampled)
    assert input_digest(write(path, ">c\n" + "ACGA" * 500)) != sampled


def test_workers_share_the_passes_over_a_large_set_and_change_nothing():
    test = planted(4000, 200, {WORD: 0.2, "TTGCGTCAAGCA": 0.015}, noise=0.02)
    one, three = (discover(test, seed=1, workers=workers) for workers in (1, 3))
    assert len(one.motifs) == 2
    for ours, theirs in zip(one.motifs + one.rejected, three.motifs + three.rejected, strict=True):
        assert (ours.log10_p, ours.probabilities.tolist()) == (
            theirs.log10_p, theirs.probabilities.tolist()
        )  # fmt: skip
    assert scan(one.motifs, test).equals(scan(one.motifs, test, workers=3))
    assert enrich(one.motifs * 2, test).table.equals(enrich(one.motifs * 2, test, workers=3).table)


def test_the_parts_of_a_large_set_join_up(monkeypatch):
    texts = [x[: 1 + k].replace("AC", "NN") for k, x in enumerate(planted(90, 90))] + [""]
    weights = np.array([[100, -50, 0, 20], [0, 0, 100, -90], [30, 40, -100, 0]])

    def passes():
        bases, rows = Reader()(texts).bases, np.arange(len(texts))
        sites = *all_sites(bases, weights, 120, True), *best_sites(bases, rows, weights, True)
        words = np.where(bases.words < 256, bases.words, bases.words | 255)
        return bases.pairs, words, bases.tallies, bases.windows(5, rows), *sites

    whole = passes()
    for module in "data.bases", "matrices.weights":
        monkeypatch.setattr(f"pilus.motif.{module}.slices", lambda count, _: slices(count, 7))
    for ours, theirs in zip(passes(), whole, strict=True):
        assert np.array_equal(ours, theirs)
