"""Known motifs: `enrich`, and the names that `known` gives."""

import json

import numpy as np
import pytest
from scipy import stats

from pilus import InputError
from pilus.cli.main import main
from pilus.formats.motifs import Matrix, meme_text
from pilus.motif import enrich
from pilus.motif.enrichment.run import log_q_values
from pilus.motif.examples import planted, write_examples
from pilus.motif.matrices.significance import log_normal_tail, log_tail
from pilus.motif.matrices.similarity import correlation, nearest
from pilus.motif.search.strings import MASKS, MIXES

WORD = "GATTACAGGC"


def matrix(name, text):
    return Matrix(name, text, 0.92 * MIXES[[MASKS[letter] for letter in text]] + 0.02, 100)


DECOYS = [matrix(f"d{k}", text) for k, text in enumerate(planted(200, 8, seed=9))]
LIBRARY = [*DECOYS, matrix("word", WORD), matrix("mirror", "GCCTGTAAT")]


@pytest.fixture
def library(tmp_path):
    path = tmp_path / "library.meme"
    path.write_text(meme_text(LIBRARY, [0] * len(LIBRARY), np.full(4, 0.25), "ACGT", True))
    return path


@pytest.mark.parametrize("control", [None, planted(300, 100, seed=1), planted(99, 400, seed=1)])
def test_the_planted_motif_leads_its_group(control, library):
    test = planted(300, 100, {WORD: 0.3})
    found = enrich(library, test, control)
    assert {motif.id for motif in found.groups[0][:2]} == {"word", "mirror"}
    share = np.mean([WORD in text or "GCCTGTAATC" in text for text in test])
    assert found.motifs[0].test_share == pytest.approx(share, abs=0.03)
    assert found.motifs[0].q_value < 1e-6 < 0.01 < found.motifs[0].central_p_value
    assert list(found.table["id"]) == [motif.id for motif in found.motifs]


def test_central_sites_are_told(library):
    test = [x[: 45 + k % 9] + WORD + x[45 + k % 9 :] for k, x in enumerate(planted(60, 100))]
    assert enrich(library, test).motifs[0].central_log10_p < -30


@pytest.mark.parametrize(("length", "gc"), [(100, 0.5), (100, 0.44), (250, 0.5), (50, 0.5)])
def test_p_values_are_even_where_nothing_is_planted(length, gc, library):
    found = enrich(library, planted(600, 100), planted(900, length, gc=gc, seed=1))
    assert stats.kstest(found.table["p_value"], "uniform").pvalue > 0.001
    assert not found.groups


def test_the_saddlepoint_agrees_with_exact_tails():
    for count in 14, 20, 35:
        found = log_tail(np.ones(40), np.full(40, 0.2), count - 0.5)
        assert found == pytest.approx(stats.binom.logsf(count - 1, 40, 0.2), rel=0.03)
    for z in -3, 2, 29, 31, 200:
        assert log_normal_tail(z) == pytest.approx(stats.norm.logsf(z))


def test_q_values_agree_with_scipy():
    p_values = np.sort(np.random.default_rng(0).random(50) ** 3)
    expected = stats.false_discovery_control(p_values)
    assert np.exp(log_q_values(np.log(p_values))) == pytest.approx(expected)


def test_correlation_is_pearsons_at_the_best_offset():
    ours = np.random.default_rng(0).dirichlet([0.3] * 4, 9)
    part = np.vstack([np.full((3, 4), 0.25), ours[3:]])
    expected = stats.pearsonr(ours.ravel(), part.ravel()).statistic
    assert correlation(ours, ours[3:][::-1, ::-1]) == pytest.approx(expected)
    assert correlation(ours, ours[3:][::-1, ::-1], both=False) < expected


def test_only_a_like_motif_is_named():
    match = nearest(matrix("", "NGATTACAGGCW").probabilities, LIBRARY, True)
    assert (match.name, match.e_value < 0.01) == (f"word {WORD}", True)
    strangers = [matrix("", text).probabilities for text in planted(40, 12, seed=3)]
    assert sum(nearest(x, LIBRARY, True) is not None for x in strangers) <= 4
    assert nearest(strangers[0], LIBRARY[-2:], True) is None


def test_the_command_writes_its_table_and_report(tmp_path, monkeypatch):
    write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)
    line = "motif enrich known.meme peaks.fa --control control.fa --no-report --out o"
    assert main(line.split()) == 0
    rows = [line.split("\t") for line in (tmp_path / "o/enrichment.tsv").read_text().splitlines()]
    assert [row[:2] for row in rows[:2]] == [["id", "name"], ["AP-1", "RTGASTCAY"]]
    record = json.loads((tmp_path / "o/result.json").read_text())
    assert (record["tool"], {"format", "version"} <= record.keys()) == ("enrich", True)
    assert main(["report", "o"]) == 0
    assert (tmp_path / "o/report.html").read_text().count("<img") == 4


def test_bad_input_to_enrich_names_the_cause(library):
    with pytest.raises(InputError, match="too few sequences"):
        enrich(library, planted(3, 50))
    with pytest.raises(InputError, match="no motif to test"):
        enrich([], planted(30, 50))
