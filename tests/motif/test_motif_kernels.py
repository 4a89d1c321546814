"""Each kernel against a slow, obvious twin."""

import itertools
import re
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from pilus.motif.data.bases import Bases
from pilus.motif.data.contrast import Contrast
from pilus.motif.data.copies import originals
from pilus.motif.data.inputs import Reader
from pilus.motif.data.shuffles import shuffled
from pilus.motif.examples import planted
from pilus.motif.matrices.significance import log_fisher
from pilus.motif.matrices.weights import Hits, all_sites, apart, best_sites, occupancy, score_tails
from pilus.motif.search.planes import Planes
from pilus.motif.search.refine import site_counts
from pilus.motif.search.seeds import best_words, seeds_of, shapes_within
from pilus.motif.search.strings import Strings, spell
from pilus.numerics.alphabets import IUPAC
from pilus.numerics.streams import new_stream


def ragged(count, longest, seed=0):
    rng = np.random.default_rng(seed)
    letters = list("ACGT" * 8 + "N")
    return ["".join(rng.choice(letters, rng.integers(longest))) for _ in range(count)]


def mirror(text):
    return text.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def encoded(texts):
    return Reader()(texts).bases


def decoded(bases):
    text = "".join("ACGTN"[code] for code in bases.codes)
    return [text[a : b - 1] for a, b in itertools.pairwise(bases.starts)]


def contrast_of(test, control, both=True):
    groups = np.repeat([0, 1], [len(test), len(control)])
    return Contrast(
        encoded(test + control), np.arange(len(groups)), groups, both, np.ones(len(groups))
    )


@pytest.mark.parametrize("both", [True, False])
def test_bit_planes_count_as_regular_expressions_do(both):
    test, control = ragged(600, 40), ragged(70, 9, seed=1)
    (letters,) = Strings().sample(new_stream(1), 40)
    letters = np.concatenate([letters, *Strings().encode(["A", "N" * 30, "ACNNNNNNNNGT"])])
    hits = Planes.of(contrast_of(test, control, both)).count(letters)
    for string, counts in zip(letters, hits, strict=True):
        find = re.compile("".join(f"[{IUPAC[x]}]" for x in spell(string))).search
        held = (
            sum(bool(find(x) or (both and find(mirror(x)))) for x in s) for s in (test, control)
        )
        assert counts.tolist() == [*held, 0]


@pytest.mark.parametrize("width", [1, 4, 7, 10, 13])
@pytest.mark.parametrize("both", [True, False])
def test_windows_score_the_sum_of_their_weights(width, both):
    texts = [*ragged(30, 40), *planted(1, 2100)]
    weights = np.random.default_rng(width).integers(-300, 200, (width, 4))
    bases = encoded(texts)
    windows = [[] for _ in texts]
    for found, first, text in zip(windows, bases.starts, texts, strict=False):
        for at in range(len(text) - width + 1):
            if "N" not in (word := text[at : at + width]):
                ours, theirs = (
                    sum(weights[i, "ACGT".index(x)] for i, x in enumerate(strand))
                    for strand in (word, mirror(word) if both else word)
                )
                found.append((max(ours, theirs), first + at, theirs > ours))
    best = best_sites(bases, np.arange(len(texts)), weights, both)
    for found, *site, count in zip(
        windows, *best, bases.windows(width, np.arange(len(bases))), strict=True
    ):
        assert count == len(found)
        assert site[0] == max(found)[0] if found else site[0] < -(10**6)
        assert not found or tuple(site) in [window[:2] for window in found]
    hits = list(zip(*all_sites(bases, weights, -50, both), strict=True))
    assert hits == [site for found in windows for site in found if site[0] >= -50]
    odds = [1 + sum(2 ** (x[0] / 100) for x in found if x[0] >= 0) for found in windows]
    assert occupancy(bases, weights, both) == pytest.approx(np.log2(odds))


def test_of_overlapping_hits_the_better_stands():
    hits = Hits(np.array([1, 2, 3, 1, 5]), np.array([0, 3, 6, 10, 30]), np.zeros(5, bool))
    assert apart(hits, 4).places.tolist() == [0, 6, 10, 30]


def test_sites_are_counted_along_the_motif_and_flanks_end_at_an_unknown():
    contrast = contrast_of(["GNACCT", "GGTAA"], ["A"])
    weights = 9000 * np.eye(4, dtype=int)[:2]
    counts = site_counts(contrast, np.array([2, 8]), np.array([1, 0.5]), weights, 2)[0]
    assert counts.round(9).tolist() == [
        [0, 0, 0, 0.5], [0, 0, 0, 0.5], [1.5, 0, 0, 0], [0, 1.5, 0, 0], [0, 1.5, 0, 0], [0, 0, 0, 1]
    ]  # fmt: skip


def test_a_shuffle_keeps_dinucleotides_and_unknowns():
    texts = ragged(200, 60)
    mixed = decoded(shuffled(new_stream(0), encoded(texts)))
    assert sum(a != b for a, b in zip(texts, mixed, strict=True)) > 140
    for before, after in zip(texts, mixed, strict=True):
        for a, b in zip(before.split("N"), after.split("N"), strict=True):
            assert (a[:1], Counter(itertools.pairwise(a))) == (
                b[:1],
                Counter(itertools.pairwise(b)),
            )


def test_every_shuffle_is_equally_likely():
    text = "AACAGCAGA"
    pairs = Counter(itertools.pairwise(text))
    orders = {"A" + "".join(rest) for rest in itertools.permutations(text[1:])}
    drawn = Counter(decoded(shuffled(new_stream(0), encoded([text] * 6000))))
    assert drawn.keys() == {x for x in orders if Counter(itertools.pairwise(x)) == pairs}
    assert stats.chisquare(list(drawn.values())).pvalue > 0.001


def test_copies_are_found_and_a_shared_site_makes_none():
    (a,), sharing = planted(1, 120), planted(200, 60, {planted(1, 30, seed=3)[0]: 1.0}, seed=1)
    copies = [a, mirror(a), a[25:] + "ACGTTGCA", a[:60] + "N" + a[61:], "", "NNN", "AACG"]
    flags = originals(encoded([a, "CGTT", *sharing, *copies]))
    assert flags.tolist() == [True] * 202 + [False] * len(copies)


@pytest.mark.parametrize("word", ["GATTACAG", "CGGNNNNNNNNNNNCCG", "ACCNNNNNTTG"])
def test_the_planted_word_is_among_the_first_seeds(word):
    contrast = contrast_of(planted(300, 60, {word: 0.6}), planted(300, 60, seed=1))
    found = [best_words(contrast, 30, 50, shape, {}) for shape in shapes_within(30)]
    assert {word, mirror(word)} & set(map(spell, seeds_of(found, 3)))


def test_enrichment_is_half_the_g_statistic():
    contrast = contrast_of(["ACGT"] * 50, ["ACGT"] * 50)
    g = stats.chi2_contingency([[30, 20], [8, 42]], False, "log-likelihood").statistic
    scores = contrast.enrichment(np.array([[30, 8, 0], [8, 30, 0], [0, 0, 0.0]]))
    assert scores == pytest.approx([g / 2, -g / 2, 0])


@pytest.mark.parametrize("odds", [1.0, 0.3, 4.0])
@pytest.mark.parametrize(("a", "n", "b", "m"), [(9, 20, 3, 35), (0, 5, 0, 5), (40, 40, 38, 50)])
def test_fisher_agrees_with_scipy(a, n, b, m, odds):
    expected = stats.nchypergeom_fisher.sf(a - 1, n + m, n, a + b, odds) if a else 1
    assert np.exp(log_fisher(a, n, b, m, np.log(odds))) == pytest.approx(expected)


def test_score_tails_agree_with_listing_every_word():
    weights, chances = np.random.default_rng(0).integers(-9, 9, (5, 4)), np.array([1, 2, 3, 4]) / 10
    words = np.array(list(itertools.product(range(4), repeat=5)))
    scores, masses = weights[np.arange(5), words].sum(axis=1), chances[words].prod(axis=1)
    least, tails = score_tails(weights, chances)
    assert tails == pytest.approx(
        [masses[scores >= x].sum() for x in range(least, scores.max() + 1)]
    )


def test_tallies():
    bases = Bases.joined([encoded(["ACGCGNCG", ""]), encoded(["TTC"])])
    assert bases.tallies.tolist() == [[1, 3, 3, 0, 3], [0] * 5, [0, 1, 0, 2, 0]]
