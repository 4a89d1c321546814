"""Breeding: valid children, and the distributions that the papers ask for."""

import numpy as np
import pytest

from contract import assert_repeatable
from pilus import gp
from pilus.gp.classic import registers
from pilus.gp.classic import variation as tree_variation
from pilus.gp.data.observations import make_observations
from pilus.gp.interpreter.execution import arity
from pilus.gp.interpreter.trees import subtree_sizes
from pilus.gp.methods import make_method
from pilus.numerics.streams import new_stream

X = np.random.default_rng(0).integers(1, 9, (40, 3)).astype(float)
Y = X[:, 0] * X[:, 1] + X[:, 2] ** 2 % 7


def sampled(method, count):
    space = method.search(make_observations(X, Y, None, None, False), None).space
    return space.sample(new_stream(2), count)


def paths(tree, length):
    """Each node's child indices from the root."""
    sizes, found = subtree_sizes(tree, length), {length - 1: ()}
    for at in range(length - 1, -1, -1):
        child = at - 1
        for k in reversed(range(arity(tree[at, 0]))):
            found[child] = (*found[at], k)
            child -= sizes[child]
    return found


def test_ramped_half_and_half_makes_full_and_grown_trees_of_each_depth():
    nodes, lengths = sampled(gp.METHODS["langdon-floats"], 500)
    assert lengths[1:10:2].tolist() == [7, 15, 31, 63, 127]
    assert 3 <= lengths[8::10].mean() < 30
    leaves = np.concatenate([tree[:n, 0] for tree, n in zip(nodes, lengths, strict=True)])
    assert (leaves == 0).sum() / ((leaves == 0) | (leaves > 18)).sum() == pytest.approx(0.5, 0.05)


@pytest.mark.parametrize("kind", [1, 2], ids=["size-fair", "homologous"])
def test_fair_crossovers_keep_the_mean_size(kind):
    nodes, lengths = sampled(gp.METHODS["langdon-floats"], 6001)
    stream, changes = new_stream(3), []
    for row in range(6000):
        mate = row + 1
        after = tree_variation.cross(
            stream, kind, 0.9, nodes[row], lengths[row], nodes[mate], lengths[mate]
        )
        changes.append(after and after - lengths[row])
    assert np.std(changes) > 0.5
    assert abs(np.mean(changes)) < 4 * np.std(changes) / 6000**0.5
    assert max(map(abs, changes)) < 30


def test_homologous_crossover_takes_the_subtree_with_the_closest_path():
    nodes, lengths = sampled(make_method("langdon-floats", functions="+ * sin"), 301)
    stream = new_stream(4)
    for row in range(300):
        tree, mate, size = nodes[row], nodes[row + 1].copy(), lengths[row + 1]
        tree[:, 1], mate[:, 1] = -1, np.arange(len(mate))  # marks that tell the donor's nodes
        if not (after := tree_variation.cross(stream, 2, 0.9, tree, lengths[row], mate, size)):
            continue
        root = np.flatnonzero(tree[:after, 1] >= 0)[-1]
        ours, theirs, sizes = paths(tree, after)[root], paths(mate, size), subtree_sizes(mate, size)
        shared = {
            at: sum(path[: k + 1] == ours[: k + 1] for k in range(min(len(path), len(ours))))
            for at, path in theirs.items()
            if sizes[at] == sizes[int(tree[root, 1])]
        }
        assert shared[int(tree[root, 1])] == max(shared.values())


@pytest.mark.parametrize("homologous", [False, True])
def test_linear_crossover_swaps_instructions_and_loses_none(homologous):
    stream, four = new_stream(5), np.array([0, 1, 2, 3])
    for _ in range(200):
        nodes, lengths = np.zeros((4, 12, 5), np.float32), np.array([9, 9, 11, 11])
        nodes[:2, :, 1], nodes[2:, :, 1] = np.arange(12), 100 + np.arange(12)
        registers.cross(stream, homologous, nodes, lengths, four)
        children = [nodes[row, : lengths[row], 1].tolist() for row in (1, 3)]
        assert sorted(children[0] + children[1]) == [*range(9), *range(100, 111)]
        if homologous:
            assert [mark % 100 for mark in children[0]] == list(range(9))


@pytest.mark.parametrize("name", gp.METHODS)
def test_every_method_improves_within_its_size_and_is_repeatable(name, tmp_path):
    method = make_method(name, size=24, dishes=2, transfer_every=2, max_size=21)

    def run(**options):
        return gp.fit(X, Y, method=method, seed=1, max_generations=8, **options)

    result = run()
    assert result.counts["transductions"] == 8
    assert result.fitness < result.history["best"][:2].max()
    for dish in result.state.dishes if name != "sums" else ():
        nodes, lengths = dish.members.genes
        assert 1 <= lengths.min() <= lengths.max() <= 21
        for tree, length in zip(nodes, lengths, strict=True) if nodes.shape[2] == 2 else ():
            assert subtree_sizes(tree, length)[-1] == length
    assert np.isfinite(run(max_evaluations=1).predict(X)).all()
    assert_repeatable(run, tmp_path)
