"""Sets too small to split."""

import itertools
import math
import re

import numpy as np
import pytest
from scipy import stats

from contract import assert_repeatable
from pilus.motif import discover
from pilus.motif.data.inputs import Reader
from pilus.motif.examples import planted
from pilus.motif.likelihood import climb
from pilus.motif.likelihood.text import Background
from pilus.motif.matrices.significance import log_p_value_among
from pilus.motif.search import small
from pilus.motif.search.strings import MASKS, MIXES

WORD, DYAD = "GATTACAGGCTA", "TGTGANNNNNNTCACA"


@pytest.fixture(autouse=True)
def few_nulls(monkeypatch):
    monkeypatch.setattr(small, "MOST_NULLS", 40)


def holds(motif, pattern):
    mirrored = motif.consensus.translate(str.maketrans("ACGT", "TGCA"))[::-1]
    return re.search(pattern.replace("N", "."), f"{motif.consensus} {mirrored}") is not None


@pytest.mark.parametrize(("count", "length", "text"), [(18, 105, DYAD), (10, 1000, WORD)])
def test_a_planted_motif_is_found_whole(count, length, text):
    result = discover(planted(count, length, {text: 1.0}, noise=0.03), seed=1)
    (motif,) = result.motifs
    assert holds(motif, text)
    assert motif.width <= len(text) + 6
    assert result.sites["sequence"].nunique() == motif.sites >= count - 2
    assert result.best == motif.consensus


def test_a_motif_that_the_control_has_too_is_not_reported():
    test = planted(15, 80, {WORD: 1.0})
    assert not discover(test, planted(30, 80, {WORD: 1.0}, seed=1)).motifs


def test_one_seed_one_answer_on_a_small_set(tmp_path):
    test = planted(8, 40, {WORD: 1.0})
    assert_repeatable(lambda **options: discover(test, seed=1, **options), tmp_path)


def test_a_small_run_cut_short_still_answers():
    result = discover(planted(20, 60, {WORD: 1.0}), max_time=0.001)
    assert holds(result.motifs[0], WORD)


def test_a_column_gains_its_marginal_likelihood():
    columns = np.array([[3, 2, 0, 4, 11.0], [0, 9, 0, 0, 12.0]])
    even, sharp = [climb.EVEN] * 4, [climb.MINOR, climb.MAJOR, climb.MINOR, climb.MINOR]
    for k, (prior, ways) in enumerate([(even, 1), (sharp, 4)]):
        counts = columns[k, :4].astype(int)
        orders = math.factorial(9) / math.prod(map(math.factorial, counts))
        chance = stats.dirichlet_multinomial.pmf(counts, prior, 9) / orders / ways
        expected = math.log(chance) + columns[k, 4] - climb.COLUMN_COST
        assert climb._gain(climb._rising(30), columns, k, -1) == pytest.approx(expected)


def test_the_background_gives_each_shape_of_word_a_distribution():
    bases = Reader()(planted(30, 200, gc=0.3)).bases
    background = Background.of(bases, True, 30)
    assert [x.sum() for x in background.chances.values()] == pytest.approx([1] * 4)
    entropy = -sum(p * math.log(p) for p in (0.35, 0.15, 0.15, 0.35))
    text = background.text(bases)
    assert text.surprise[text.codes < 4].mean() == pytest.approx(entropy, abs=0.02)


@pytest.mark.parametrize("count", [10, 50, 200])
def test_p_values_among_few_nulls_are_honest(count):
    draws = np.random.default_rng(0).gumbel(scale=1.5, size=(3000, count + 1))
    p_values = np.exp([log_p_value_among(row[0], row[1:]) for row in draws])
    assert all((p_values <= level).mean() < 1.4 * level for level in (0.01, 0.05, 0.3))


@pytest.mark.parametrize(
    ("name", "patterns"),
    [("crp", [DYAD]), ("met", ["CACGTG", "AA.TGTGG"]), ("ino", ["CATGTGAA"])],
)
def test_classic_promoters(name, patterns, shared_data, monkeypatch):
    monkeypatch.undo()
    motifs = discover(shared_data / "motif" / "small" / f"{name}.fa").motifs
    assert all(itertools.starmap(holds, zip(motifs, patterns, strict=True)))


@pytest.mark.parametrize(
    ("text", "nats"), [("ANATATNT", [3, 9]), ("CCCWCCCY", [0, 6]), ("CATGTGAA", [0, 0])]
)
def test_a_tract_must_score_more_in_a_larger_set(text, nats):
    motif = {"counts": MIXES[[MASKS[letter] for letter in text]]}
    assert [small._handicap(motif, bases) for bases in (2000, 40_000)] == nats
