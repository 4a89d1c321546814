"""Each measure of repeats against a brute-force twin."""

from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest

from pilus import gp
from pilus.gp.formula.formula import Builder, compute
from pilus.gp.repeats import structure

RNG = np.random.default_rng(0)
X = RNG.integers(0, 6, (60, 2)).astype(float)
Y = X[:, 0] * X[:, 1] + RNG.integers(0, 3, 60)


def random_tree(rng, size):
    """As nested tuples of (label, *children)."""
    if size < 3:
        leaf = (("x0", "x1", "x0", 2.0)[rng.integers(4)],)
        return ("square", leaf) if size == 2 and rng.random() < 0.3 else leaf
    left = rng.integers(1, size - 1)
    return "+-+*"[rng.integers(4)], random_tree(rng, left), random_tree(rng, size - 1 - left)


def nodes(tree, path=()):
    """Each node's path and subtree, in postfix order."""
    below = [pair for k, child in enumerate(tree[1:]) for pair in nodes(child, (*path, k))]
    return [*below, (path, tree)]


def as_formula(tree):
    builder = Builder()

    def add(label, *children):
        if children:
            return builder.apply(label, *(add(*child) for child in children))
        return builder.number(label) if label == 2 else builder.input(int(label[1]))

    return builder.formula(add(*tree), ["x0", "x1"])


def value(tree, path=(), held=None):
    if held and path == held[0]:
        return np.full(len(X), held[1])
    if len(tree) == 1:
        return np.full(len(X), 2.0) if tree[0] == 2 else X[:, int(tree[0][1])]
    return compute(tree[0], *(value(child, (*path, k), held) for k, child in enumerate(tree[1:])))


def fragment(a, here, b, there, barred):
    if a[0] != b[0] or here == barred:
        return []
    pairs = enumerate(zip(a[1:], b[1:], strict=True))
    below = (p for k, (x, y) in pairs for p in fragment(x, (*here, k), y, (*there, k), barred))
    return [here, there, *below]


@pytest.mark.parametrize("seed", range(25))
def test_subtrees_fragments_and_shape(seed):
    tree = random_tree(np.random.default_rng(seed), 70)
    if seed < 5:  # a chain, whose repeats overlap
        for _ in range(3 + seed):
            tree = "+", tree, ("x0",)
    every, found = nodes(tree), gp.repeats(as_formula(tree), controls=0)
    counts, subtrees, fragments = Counter(sub for _, sub in every), Counter(), Counter()
    for path, sub in every:
        for inner, _ in nodes(sub, path) if counts[sub] > 1 else ():
            subtrees[inner] = max(subtrees[inner], len(nodes(sub)))
    for (there, b), (here, a) in combinations(every, 2):
        for path in (both := fragment(a, here, b, there, there)):
            fragments[path] = max(fragments[path], len(both) // 2)
        assert len(set(both)) == len(both)
    for kind, sizes, least in ("subtree", subtrees, 7), ("fragment", fragments, 11):
        assert found.repeats[kind].tolist() == [sizes[path] for path, _ in every]
        covered = sum(size >= least for size in sizes.values()) / len(every)
        assert found.summary[f"{kind}_coverage"] == pytest.approx(covered)
    depths = [len(path) for path, _ in every]
    assert (found.summary["depth"], found.summary["mean_depth"]) == (max(depths), np.mean(depths))


@pytest.mark.parametrize("seed", range(20))
def test_sequences(seed):
    lines = np.random.default_rng(seed).integers(0, 2 + seed % 3, 24)
    expected = np.zeros(24, int)
    for i, j, size in product(range(24), range(24), range(2, 13)):
        if i + size <= j <= 24 - size and (lines[i : i + size] == lines[j : j + size]).all():
            for start in i, j:
                expected[start : start + size] = np.maximum(expected[start : start + size], size)
    assert structure.repeated_sequences(lines).tolist() == expected.tolist()


@pytest.mark.parametrize(("seed", "classify"), list(product(range(4), [False, True])))
def test_behaviour(seed, classify):
    tree, y = random_tree(np.random.default_rng(seed), 40), Y > 6 if classify else Y
    found, every, whole = gp.repeats(as_formula(tree), X, y, controls=0), nodes(tree), value(tree)

    def r(a, b):
        return abs(np.corrcoef(a, b)[0, 1]) if a.std() and b.std() else 0

    def error(output):
        wrong = (output > 0) != y
        return (
            (wrong[y].mean() + wrong[~y].mean()) / 2
            if classify
            else np.mean((output - y) ** 2) ** 0.5
        )

    pairs = equal = 0
    for i, (path, sub) in enumerate(every):
        output = value(sub)
        shares = np.array(list(Counter(output).values())) / 60
        after = value(tree, held=(path, sorted(output)[29]))
        changed = (after > 0) != (whole > 0) if classify else abs(after - whole) > whole.std() / 100
        others = [
            value(other) for there, other in every
            if len(sub) > 1 < len(other) and any(a != b for a, b in zip(path, there, strict=False))
        ]  # fmt: skip
        pairs += sum(r(output, other) >= 0.99 for other in others)
        equal += sum((output == other).all() and output.std() > 0 for other in others)
        assert {name: values[i] for name, values in found.nodes.items()} == pytest.approx(
            {
                "entropy": -(shares * np.log2(shares)).sum(),
                "correlation": r(output, y),
                "fitness": max(error(output), 1 - error(output)) if classify else error(output),
                "importance": changed.sum(),
                "likeness": max((r(output, other) for other in others), default=0),
            }
        )
    totals = found.behaviour
    assert (2 * totals["correlated_pairs"], 2 * totals["equal_pairs"]) == (pairs, equal)
    assert totals["error_when_pruned"] == pytest.approx(error(found.pruned(X)))
    assert totals["error_when_pruned"] <= 1.02 * error(whole)


def test_pruning_removes_what_does_nothing():
    found = gp.repeats("x0 * x1 + 0.0001 * sin(x0 + x1 * x1)", X, Y)
    assert str(found.pruned).startswith("x0*x1 + ") and len(found.pruned.steps) == 5


def test_random_trees_are_drawn_evenly():
    tree = structure.as_tree(gp.parse("x + x + x + x"))
    shapes = Counter(tuple(tree.shuffled(RNG).sizes) for _ in range(2000))
    assert len(shapes) == 5 and min(shapes.values()) > 340  # Catalan's number
    assert {shape[-1] for shape in shapes} == {7}


def test_crossover_makes_larger_repeats_than_chance():
    x, y = gp.lagged(np.rint(128 * gp.mackey_glass(300)), (1, 2, 4, 8), pad=True)
    found = gp.repeats(
        gp.fit(x, y, method="langdon-bytes", seed=1, max_generations=80), controls=19
    )
    assert found.controls["largest_fragment"]["p"] == 0.05
    assert [row["generation"] for row in found.generations] == list(range(0, 81, 2))


def test_copies_share_a_colour_and_labels_stand_apart():
    one, other = (
        "sin(temperature*pressure + density/velocity)",
        "cos(pressure/density - velocity*2)",
    )
    found = gp.repeats(f"{one}*{other} + {other}/{one}", controls=0)
    figure = found.plot("subtree")
    figure.draw_without_rendering()
    axes = figure.axes[0]
    assert [len(dots.get_offsets()) for dots in axes.collections[2:]] == [16, 16]
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) == 35 and all(box.count_overlaps(boxes) == 1 for box in boxes)
