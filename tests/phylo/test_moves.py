"""Moves, clades and the cache of partials."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
from scipy import optimize, stats

from pilus.numerics.streams import new_stream
from pilus.phylo.data.patterns import Partition, compress, letter_table
from pilus.phylo.data.taxa import Taxa
from pilus.phylo.data.topology import distance, set_length, shake, split_names, walk
from pilus.phylo.examples import simulate
from pilus.phylo.likelihood.branches import fit_branch
from pilus.phylo.likelihood.climb import DUE, climb
from pilus.phylo.likelihood.fitness import Likelihood, take_back, tree_at
from pilus.phylo.likelihood.fitting import fit_lengths
from pilus.phylo.models.names import parse_model
from pilus.phylo.search import garli, parsimony
from pilus.phylo.search.exchange import transfer_clades
from pilus.phylo.search.parsimony import hasty_tree, parsimony_stretch
from pilus.phylo.search.space import Trees


def setting(taxa, sites=200, model="HKY+G4"):
    rows, true = simulate(taxa, sites, 5)
    letters = np.array([list(row.encode()) for row in rows.values()])
    patterns, model = compress(letter_table(False)[letters]), parse_model(model)
    patterns = patterns.only_variable() if model.ascertained else patterns
    likelihood = Likelihood([Partition("all", np.arange(sites), patterns, [model])])
    space = Trees(Taxa([[name] for name in rows]), likelihood.start())
    return space, likelihood, tree_at(space.encode([true]), 0)


def assert_valid(tree):
    links, lengths, _ = tree
    tips = len(links) // 2 + 1
    assert (links >= 0).sum(axis=1).tolist() == [1] * tips + [3] * (tips - 2)
    for node, k in np.argwhere(links >= 0):
        other = links[node, k]
        assert lengths[other, links[other].tolist().index(node)] == lengths[node, k]
    assert sorted(walk(links, 0, -1, len(links))[0]) == list(range(len(links)))


def test_random_trees_are_uniform():
    links = setting(5)[0].sample(new_stream(1), 1500)[0]
    counts = Counter(frozenset(split_names(one).tolist()) for one in links)
    assert len(counts) == 15
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_a_parsimony_start_is_near_the_truth():
    space, likelihood, true = setting(30, 3000)
    patterns, memory = likelihood.patterns, {}
    with mock.patch.object(parsimony, "STRETCH", 2000):
        while not (shape := parsimony_stretch(new_stream(1), patterns, patterns.weights, memory)):
            assert_valid(tree_at(space.genes([hasty_tree(new_stream(1), patterns, memory)]), 0))
    whole = parsimony_stretch(new_stream(1), patterns, patterns.weights, {})
    assert np.array_equal(shape, whole)
    tree = tree_at(space.genes([shape]), 0)
    assert_valid(tree)
    assert distance(tree.links, true.links) <= 3
    assert tree.lengths.sum() == pytest.approx(true.lengths.sum(), rel=0.4)


@pytest.mark.parametrize("radius", [1, 3, 100])
def test_a_move_changes_one_to_radius_splits(radius):
    stream, tree = new_stream(radius), setting(20)[2]
    for _ in range(100):
        before = tree.copy()
        shake(stream, tree.links, tree.lengths, 1, radius)
        assert_valid(tree)
        assert 1 <= distance(tree.links, before.links) <= radius
        assert tree.lengths.sum() == pytest.approx(before.lengths.sum())


@pytest.mark.parametrize("taxa", [3, 4, 15])
def test_a_spliced_clade_arrives_with_its_lengths(taxa):
    space, stream, first = setting(taxa)[0], new_stream(2), np.zeros(1, np.int64)
    for wanted in [0, 1, 2, 5, 100] * 8:
        donor, host = space.sample(stream, 1), space.sample(stream, 1)
        donor[1][:] *= 3
        clade = space.cut(stream, donor, first, first + wanted, -1)
        assert space.splice(stream, clade, first, host, first).all()
        assert_valid(tree_at(host, 0))
        tips = clade[0][clade[0] > 0] - 1
        assert host[1][0, tips, 0] == pytest.approx(0.15)
        shared = taxa - 3 - distance(host[0][0], donor[0][0])
        assert shared >= min(len(tips) - 1, taxa - 3)


def test_cached_partials_give_the_same_bits():
    (_, likelihood, tree), stream = setting(25), new_stream(3)
    for turn in range(60):
        if turn % 3:
            shake(stream, tree.links, tree.lengths, 1, 4)
        else:
            fit_lengths(likelihood, tree, None, 1, 0.1, np.arange(48) == turn % 48)
        assert likelihood.of(tree) == Likelihood([likelihood.parts[0].partition]).of(tree)


@pytest.mark.parametrize("model", ["HKY+G4", "JC+I", "HKY+G4+ASC"])
@pytest.mark.parametrize("start", [1e-8, 1e-3, 5.0, 100.0])
def test_newton_finds_what_a_slow_search_does(model, start):
    _, likelihood, tree = setting(8, model=model)

    def loss(logarithm, a, b):
        moved = tree.copy()
        set_length(moved.links, moved.lengths, a, b, np.exp(logarithm))
        return -likelihood.of(moved)

    for a, b in enumerate(tree.links[:, 0].tolist()):
        best = optimize.minimize_scalar(loss, bounds=(-18.4, 1), args=(a, b)).fun
        moved = tree.copy()
        set_length(moved.links, moved.lengths, a, b, start)
        assert fit_branch(likelihood.mounted(moved), a, b, 1e-6)[0] >= -best - 1e-4


def test_a_climb_in_stretches_never_loses_and_reaches_the_true_trees_score():
    space, likelihood, true = setting(25, 1000)
    tree = tree_at(space.sample(new_stream(4), 1), 0)
    agenda, values, done = (np.arange(48) >= 25).astype(np.int8) * DUE, [], False
    while not done:
        workspace = likelihood.mounted(tree)
        if climb(workspace, agenda, 1000.0, 1000.0, 100) > 0:
            agenda[agenda > 0], done = DUE, not agenda.any()
        take_back(tree, workspace)
        assert_valid(tree)
        values.append(likelihood.of(tree))
    assert len(values) > 5
    assert np.diff(values).min() > -1e-6
    fitted = [fit_lengths(likelihood, one, None, 9, 0.001) for one in (tree, true)]
    assert fitted[0] >= fitted[1] - 0.01


def test_clade_transfer_joins_the_good_parts_of_two_trees():
    _, likelihood, true = setting(60, 1500)
    stream = new_stream(5)
    fit_lengths(likelihood, true, None, 9, 0.01)
    for _ in range(5):
        tree, donor = true.copy(), true.copy()
        for one in tree, donor:
            shake(stream, one.links, one.lengths, 4, 1)
        parents = max(fit_lengths(likelihood, one, None, 9, 0.01) for one in (tree, donor))
        changed, tried, kept = transfer_clades(likelihood, tree, donor, None)
        assert_valid(tree)
        assert 0 < kept < tried
        assert changed.sum() >= 2 * kept
        assert likelihood.of(tree) > parents


def test_garli_weights_follow_the_gains():
    none = np.zeros(5)
    assert garli.adapted_weights(none, none) == pytest.approx([0.08, 0.24, 0.48, 0.04, 0.16])
    weights = garli.adapted_weights(np.full(5, 10.0), np.array([30.0, 0, 0, 0, 0]))
    assert weights == pytest.approx(np.array([1.55, 0.15, 0.3, 0.05, 0.2]) / 2.25)
