"""Each kernel beside a slow, obvious twin."""

import itertools

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import pilus
from pilus.align.data.columns import closed_up, common_cuts, packed, side, stacked, unpacked
from pilus.align.data.family import load
from pilus.align.examples import simulate, unaligned
from pilus.align.objectives.sum_of_pairs import SumOfPairs
from pilus.align.pairs import model
from pilus.align.pairs.anchors import Band, anchored, band_of, extended, whole
from pilus.align.pairs.guide import sampled_partners, upgma
from pilus.align.pairs.library import Library, Links, gather, relax
from pilus.align.pairs.pairhmm import Residues, new_scratch, posteriors
from pilus.align.pairs.words import word_distances
from pilus.align.profiles import table as t
from pilus.numerics.alphabets import AMINO_ACIDS


def dense_posteriors(x, y, scratch=None, cutoff=1e-7, band=None):
    ensemble = model.PROTEIN.ensemble(True, max(len(x), len(y)))
    scratch = new_scratch(max(len(x), len(y))) if scratch is None else scratch
    pair = (Residues(codes, model.PROTEIN.openness(codes, 20)) for codes in (x, y))
    i, j, chances = posteriors(*pair, ensemble, band or whole(len(x), len(y)), cutoff, scratch)
    dense = np.zeros((len(x), len(y)))
    dense[i, j] = chances
    return dense


def chains(n, m):
    """Every alignment of n and m items, as its pairs."""
    for size in range(min(n, m) + 1):
        for own in itertools.combinations(range(n), size):
            for other in itertools.combinations(range(m), size):
                yield list(zip(own, other, strict=True))


def random_band(rng, n, m):
    lows, highs = np.sort(np.sort(rng.integers(0, m + 1, (2, n)), axis=0), axis=1)
    lows[0], highs[-1] = 0, m
    return Band(lows, highs, np.concatenate([[0], np.cumsum(highs - lows)]))


@pytest.mark.parametrize(("n", "m"), [(1, 1), (5, 6), (18, 3), (2, 19)])
def test_posteriors_equal_the_sum_over_all_alignments(n, m):
    rng = np.random.default_rng(n)
    x, y = rng.integers(0, 21, n, np.uint8), rng.integers(0, 21, m, np.uint8)
    match, gaps, ends = model.PROTEIN.ensemble(True, 20)
    open_x, open_y = (model.PROTEIN.openness(codes, 20) for codes in (x, y))
    sums, every = np.zeros((n, m, 4)), 0
    for pairs in filter(None, chains(n, m)):
        (a, b), (c, d) = pairs[0], pairs[-1]
        weight = ends[a] * ends[b] * ends[n - 1 - c] * ends[m - 1 - d]
        weight = weight * np.prod([match[x[i], y[j]] for i, j in pairs], axis=0)
        for (i, j), (k, h) in itertools.pairwise(pairs):
            first, second = (k - i - 1, h - j - 1) if k - i > 1 else (h - j - 1, 0)
            if first:
                either = gaps[0] * gaps[1] ** (first - 1) + gaps[2] * gaps[3] ** (first - 1)
                weight = weight * open_x[i] * open_y[j] * either
            if second:
                weight = weight * gaps[2] * gaps[3] ** (second - 1)
        every = every + weight
        for pair in pairs:
            sums[pair] += weight
    expected = (sums / every).mean(axis=2)
    np.testing.assert_allclose(dense_posteriors(x, y, cutoff=1e-6), expected, atol=2e-6)


@pytest.mark.parametrize("seed", range(5))
def test_a_band_keeps_the_posteriors_and_any_band_gives_probabilities(seed):
    family = load(simulate(2, 400, seed, branch=0.08))
    x, y = (family.codes[family.span(row)] for row in (0, 1))
    band = band_of(anchored(x, y, model.anchor_scores(family))[0], len(y), 2, 1e8)
    assert band.starts[-1] < len(x) * len(y) / 10
    full, banded = (dense_posteriors(x, y, None, 1e-3, b) for b in (None, band))
    assert np.abs(full - banded).sum() < 0.01 * len(x)
    band = random_band(np.random.default_rng(seed), 40, 50)
    found = dense_posteriors(x[:40], y[:50], band=band)
    inside = (np.arange(50) >= band.lows[:, None]) & (np.arange(50) < band.highs[:, None])
    assert not found[~inside].any() and 0.5 < found.sum(axis=0).max() < 1.0001


@pytest.mark.parametrize("seed", range(12))
def test_anchors_are_true_pairs_and_the_band_holds_the_rest(seed):
    family = load(simulate(2, 3000, seed, protein=seed % 2, branch=0.1))
    (x, ours), (y, theirs) = (
        (family.codes[s], family.given[0][s]) for s in map(family.span, (0, 1))
    )
    partners, strength = anchored(x, y, model.anchor_scores(family))
    sure = np.flatnonzero(partners >= 0)
    assert strength > 100 and (np.diff(partners[sure]) > 0).all()
    assert np.mean(ours[sure] == theirs[partners[sure]]) > 0.98
    filled = extended(partners, len(y))
    assert (np.diff(filled[filled >= 0]) > 0).all() and filled.max() < len(y)
    for cells in 1e3, 1e8:
        lows, highs, _ = band_of(partners, len(y), 2, cells)
        assert min(np.diff(lows).min(), np.diff(highs).min(), (highs - lows).min()) >= 0
    _, i, j = np.intersect1d(ours, theirs, return_indices=True)
    assert np.mean((lows[i] <= j) & (j < highs[i])) > 0.99
    shuffled = np.random.default_rng(seed).permutation(y)
    assert anchored(x, shuffled, model.anchor_scores(family))[1] < 8


def test_word_distances_by_sets():
    rows = unaligned(simulate(5, 300, protein=False))
    rows["seq1"] = rows["seq1"][:90] + "NN" + rows["seq1"][90:200]
    sets = [
        {r[k : k + 6] for k in range(len(r) - 5) if "N" not in r[k : k + 6]} for r in rows.values()
    ]
    found = word_distances(load(rows))
    for (x, ours), (y, theirs) in itertools.permutations(enumerate(sets), 2):
        chance = len(ours) * len(theirs) / 4**6
        kept = (len(ours & theirs) - chance) / (min(len(ours), len(theirs)) - chance)
        assert found[x, y] == pytest.approx(1 - max(kept, 0) ** 0.25, abs=1e-6)


@pytest.mark.parametrize(("n", "m"), [(1, 1), (5, 6), (6, 5), (18, 3), (2, 19)])
@pytest.mark.parametrize("banded", [False, True])
def test_profile_posteriors_equal_the_sum_over_all_alignments(n, m, banded):
    rng = np.random.default_rng(n)
    shares, odds = rng.random((n, 3), np.float32), rng.random((3, m), np.float32)
    down, across = rng.random((n, t.WEIGHTS)), rng.random((m, t.WEIGHTS))
    band = random_band(rng, n, m) if banded else whole(n, m)
    inside = (np.arange(m) >= band.lows[:, None]) & (np.arange(m) < band.highs[:, None])

    def skipping(own, first, last, openness):
        if last == first + 1:
            return own[first, t.STAY]
        start, inner, end = own[first], own[first + 1 : last - 1], own[last - 1]
        short = (start[t.OWN_OPEN] + openness * start[t.SHORT_OPEN]) * end[t.SHORT_CLOSE]
        long = openness * start[t.LONG_OPEN] * end[t.LONG_CLOSE]
        return short * inner[:, t.SHORT_MORE].prod() + long * inner[:, t.LONG_MORE].prod()

    match, sums, every = (shares @ odds) * inside, np.zeros((n, m)), 0
    for pairs in filter(None, chains(n, m)):
        (a, b), (c, d) = pairs[0], pairs[-1]
        weight = down[a, t.START] * across[b, t.START] * down[c, t.END] * across[d, t.END]
        weight *= np.prod([match[pair] for pair in pairs])
        for (i, j), (k, h) in itertools.pairwise(pairs):
            weight *= skipping(down, i, k, across[j, t.OPENNESS]) * inside[i:k, j].all()
            weight *= skipping(across, j, h, down[k - 1, t.OPENNESS]) * inside[k - 1, j:h].all()
        every += weight
        for pair in pairs:
            sums[pair] += weight
    library, log_odds = t.column_posteriors(t.Tables(shares, odds, down, across), band)
    first = library.starts[0]
    found = densely(Library(library.starts, library.partners[first:], library.weights[first:]))
    assert log_odds == pytest.approx(np.log(every), abs=1e-5)
    np.testing.assert_allclose(found[:n, n:], sums / every * (sums / every > t.CUTOFF), atol=1e-5)


def test_insertions_are_stacked_beside_their_rows():
    places = np.array([-1, -1, 1, -1, 2, 0, 1, -1, -1, -1, -1], np.int32)
    columns, goals = stacked(places, np.array([0, 5, 9, 11]), 3)
    assert goals.tolist() == [2, 5, 8, 9]
    assert columns.tolist() == [3, 4, 5, 6, 8, 2, 5, 6, 7, 0, 1]
    assert np.array_equal(unpacked(packed(columns)), columns)


def test_blocks_of_rows_give_the_same_posteriors():
    family = load(simulate(2, 100))
    x, y = (family.codes[family.span(row)] for row in (0, 1))
    small = np.empty(4 * 16 * len(y))
    assert np.array_equal(dense_posteriors(x, y, small, 0.01), dense_posteriors(x, y, None, 0.01))


def test_long_sequences_with_a_long_insertion_do_not_overflow():
    x = np.random.default_rng(1).integers(0, 20, 2200, np.uint8)
    found = dense_posteriors(x, np.delete(x, np.s_[700:1600]), cutoff=0.01)
    assert found.diagonal()[:690].min() > 0.99
    assert found[1600:, 700:].diagonal()[10:].min() > 0.99
    assert found.sum(axis=1).max() < 1.0001


def densely(library):
    starts, partners, weights = library
    dense = np.zeros((len(starts) - 1,) * 2)
    dense[np.repeat(np.arange(len(dense)), np.diff(starts)), partners] = weights
    return dense


def test_consistency_is_a_weighted_matrix_product_and_sampling_keeps_its_mass():
    rng = np.random.default_rng(2)
    owners = np.repeat(np.arange(5, dtype=np.int32), 30)
    given = rng.random((150, 150)) * (rng.random((150, 150)) < 0.3) / 10
    given *= owners[:, None] != owners
    own, other = (index.astype(np.int32) for index in given.nonzero())
    half = own, other, (given[own, other] / 2).astype(np.float32)
    library = gather([half, half], 150)
    np.testing.assert_allclose(densely(library), given, rtol=1e-6)
    trust, chosen = rng.random(5) + 0.5, ~np.eye(5, dtype=bool)
    each = trust[owners]
    expected = (given * (each[:, None] + each) + (given * each) @ given) / trust.sum() * (given > 0)

    def relaxed(paths):
        links = Links(np.arange(6) * 30, owners, chosen, trust, paths)
        weights = np.concatenate([relax(library, links, row) for row in range(5)])
        return densely(library._replace(weights=weights))

    np.testing.assert_allclose(relaxed(1000), expected, rtol=1e-5)
    assert relaxed(8).sum() == pytest.approx(expected.sum(), rel=0.01)


def test_the_tree_is_scipys():
    distances = pdist(np.random.default_rng(3).random((40, 3)))
    order, joins = upgma(squareform(distances))
    nodes = hierarchy.to_tree(hierarchy.average(distances), rd=True)[1][40:]
    assert {frozenset(order[a:c].tolist()) for a, _, c in joins} == {
        frozenset(node.pre_order()) for node in nodes
    }


def test_sampled_pairs_grow_linearly_and_cross_every_join():
    distances = word_distances(load(simulate(300, 40)))
    chosen = sampled_partners(distances, 32)
    assert chosen.sum() < 300 * 40
    order, joins = upgma(distances)
    assert all(chosen[np.ix_(order[a:b], order[b:c])].any() for a, b, c in joins)


@pytest.mark.parametrize("seed", range(4))
def test_realignment_finds_the_best_of_all_joinings(seed):
    result = pilus.align.refine(simulate(5, 12, seed, branch=0.6), max_generations=0, seed=1)
    family, objective = result.family, result.search.fitness
    columns = objective.progressive(family.offsets, upgma(word_distances(family)))
    dense = densely(objective.library)
    assert np.array_equal(dense, dense.T)
    together = (dense * (columns[:, None] == columns)).sum() / 2
    assert objective.column_scores(columns).sum() == pytest.approx(together)
    a, b = (side(columns, family.offsets, np.array(r), 2, 8) for r in ([0, 3], [1, 2, 4]))
    ours, theirs = (np.split(s.residues, s.starts[1:-1]) for s in (a, b))
    gains = np.array([[dense[np.ix_(i, j)].sum() for j in theirs] for i in ours])
    best = max(sum(gains[pair] for pair in pairs) for pairs in chains(*gains.shape))
    found = sum(gains[i, j] for i, j in enumerate(objective.pair_up(a, b)) if j >= 0)
    assert found == pytest.approx(best)


def sum_of_pairs(family, weights):
    pairs = np.array(list(itertools.combinations(range(len(family)), 2)))
    matrix = model.substitution_matrix("blosum62", AMINO_ACIDS)
    return SumOfPairs(family, pairs, weights, matrix, 11.0, 1.0)


@pytest.mark.parametrize("seed", range(8))
def test_two_sequences_get_biopythons_optimum(seed):
    rows = unaligned(simulate(2, 50, seed, branch=0.9))
    rows["seq1"], rows["seq2"] = rows["seq1"][seed:], rows["seq2"][: 40 + 3 * seed]
    aligner = PairwiseAligner(substitution_matrix=substitution_matrices.load("BLOSUM62"))
    aligner.open_gap_score, aligner.extend_gap_score, aligner.open_end_gap_score = -12, -1, -6.5
    family = load(rows)
    objective = sum_of_pairs(family, np.ones(2))
    columns = objective.progressive(family.offsets, upgma(np.zeros((2, 2))))
    assert objective.column_scores(columns).sum() == aligner.score(*rows.values())


def test_the_sum_of_pairs_by_hand():
    family = load({"a": "WA--CE", "b": "W-KKCE", "c": "--KXC-"}, "protein")
    ab, ac, bc = 11 - 12 - 13 + 9 + 5, -7.5 - 13 + 9 - 6.5, -6.5 + 5 + 0 + 9 - 6.5
    scores = sum_of_pairs(family, np.array([1.0, 2.0, 3.0])).column_scores(family.given[0])
    assert scores.sum() == 2 * ab + 3 * ac + 6 * bc


def test_common_cuts_are_all_that_part_the_residues_alike():
    rng = np.random.default_rng(4)
    for _ in range(30):
        one, two = (
            closed_up(np.cumsum(1 + (rng.random((3, 8)) < 0.2), axis=1).ravel()) for _ in range(2)
        )
        places = itertools.product(range(one.max() + 2), range(two.max() + 2))
        expected = [[a, b] for a, b in places if np.array_equal(one < a, two < b)]
        assert common_cuts(one, two).tolist() == expected
