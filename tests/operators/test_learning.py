"""The kernels of the adaptive steps, against slow twins."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from scipy.stats import chi, entropy

import pilus
from pilus.numerics.streams import new_stream
from pilus.operators import annealing
from pilus.operators.cma.covariance import Normal
from pilus.operators.cma.marginals import Marginals
from pilus.operators.gomea import linkage


def normal(size, genes=11, diagonal=False):
    model = Normal(pilus.Real(-1, 1, genes), np.arange(genes), size, diagonal)
    return model, model.start(np.zeros((1, genes)), 0.01)


@pytest.mark.parametrize("diagonal", [False, True])
def test_the_covariance_update_matches_its_formula(diagonal):
    model, state = normal(10, diagonal=diagonal)
    mass, rank_one, rank_mu, path_rate, step_rate, damping = model.rates
    stream, genes, order = new_stream(1), np.empty((10, 11)), np.arange(10)
    weights, covariance, path = model.weights, np.eye(11), np.zeros(11)
    step_path, scale = np.zeros(11), state["scale"]
    for generation in range(1, 6):
        model.sample(stream, state, genes)
        mean = state["mean"].copy()
        steps = (genes - mean) / state["scale"]
        lengths = np.einsum("ki,ij,kj->k", steps, np.linalg.inv(covariance), steps)
        shift = weights.clip(0) @ steps
        assert model.adapt(state, order, generation)
        assert state["mean"] == pytest.approx(weights.clip(0) @ genes)
        whitened = np.linalg.solve(np.linalg.cholesky(covariance), shift)
        step_path += np.sqrt(step_rate * (2 - step_rate) * mass) * whitened - step_rate * step_path
        scale *= np.exp(step_rate / damping * (np.linalg.norm(step_path) / chi.mean(11) - 1))
        assert state["scale"] == pytest.approx(scale, rel=1e-3)
        length = step_path @ step_path / (1 - (1 - step_rate) ** (2 * generation))
        steady, share = length < 11 * (2 + 4 / 12), path_rate * (2 - path_rate)
        path = (1 - path_rate) * path + steady * np.sqrt(share * mass) * shift
        covariance *= 1 - rank_one * (1 - share * (not steady)) - rank_mu * weights.sum()
        covariance += rank_one * np.outer(path, path)
        covariance += rank_mu * (steps.T * weights * np.where(weights < 0, 11 / lengths, 1)) @ steps
        covariance = np.diag(covariance.diagonal()) if diagonal else covariance
        factor = np.diag(state["factor"][0]) if diagonal else state["factor"]
        assert factor.T @ factor == pytest.approx(covariance)


def test_draws_have_the_covariance():
    model, state = normal(40_000)
    state["factor"] = np.triu(np.random.default_rng(1).uniform(-1, 1, (11, 11)))
    genes = np.empty((40_000, 11))
    model.sample(new_stream(2), state, genes)
    expected = state["factor"].T @ state["factor"]
    assert np.cov(genes.T / state["scale"]) == pytest.approx(expected, abs=0.1)


def test_a_start_near_a_bound_is_centred_there():
    space, start = pilus.Real(2, 12, 5), np.array([[2, 2.1, 7, 11.7, 12]])
    model, genes = Normal(space, np.arange(5), 4, False), np.empty((5, 5))
    model.sample(new_stream(1), model.start(start, 30.0), genes)
    assert genes[-1] == pytest.approx(start[0])
    assert space.valid(genes).all()


def test_marginals_draw_by_their_chances():
    space, genes = pilus.Integer([3, 0], [6, 1]), np.empty((20_000, 2), np.int64)
    chances = np.array([0.1, 0.2, 0.65, 0.05, 0.3, 0.7])
    Marginals(space, np.arange(2), 20_000).sample(new_stream(1), chances, genes)
    counts = np.append(np.bincount(genes[:, 0] - 3), np.bincount(genes[:, 1]))
    assert counts / 20_000 == pytest.approx(chances, abs=0.01)


def test_the_linkage_tree_is_scipys_on_mutual_information():
    rng = np.random.default_rng(5)
    genes = (rng.normal(size=(700, 4)) @ rng.normal(size=(4, 14)) > 0.3).astype(np.int8)
    apart = [entropy(np.bincount(column)) for column in genes.T]
    joint = np.array([[entropy(np.bincount(2 * a + b)) for a in genes.T] for b in genes.T])
    distance = 2 - np.add.outer(apart, apart) / joint
    tree = hierarchy.linkage(squareform(distance, checks=False), "average")
    expected = [sorted(node.pre_order()) for node in hierarchy.to_tree(tree, rd=True)[1][:-1]]
    loci, spans = linkage.linkage_sets(new_stream(1), genes)
    assert sorted(sorted(loci[a:b].tolist()) for a, b in spans) == sorted(expected)


def test_loci_that_always_go_together_are_never_parted():
    blocks = np.random.default_rng(1).integers(2, size=(50, 4), dtype=np.int8)
    genes = np.column_stack([np.tile(blocks, 3), np.zeros(50, np.int8)])
    loci, spans = linkage.linkage_sets(new_stream(1), genes)
    sets = [sorted(loci[a:b].tolist()) for a, b in spans]
    assert sorted(s for s in sets if len(s) <= 3) == [[k, k + 4, k + 8] for k in range(4)]


def test_a_shift_makes_every_move_of_a_short_run_and_no_other():
    genes = np.tile(np.arange(7, dtype=np.int32), (3000, 1))
    annealing._shift(new_stream(1), genes)
    expected = set()
    for length in 1, 2, 3:
        for start in range(8 - length):
            run = tuple(range(start, start + length))
            rest = tuple(item for item in range(7) if item not in run)
            expected |= {rest[:at] + run + rest[at:] for at in range(8 - length) if at != start}
    assert set(map(tuple, genes.tolist())) == expected
