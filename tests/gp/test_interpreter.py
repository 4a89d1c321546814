"""The compiled interpreter against NumPy, on random trees and register programs."""

import numpy as np
import pytest

from pilus.gp import LinearGP, TreeGP
from pilus.gp.classic.scoring import line_through
from pilus.gp.data.losses import measure
from pilus.gp.data.observations import make_observations
from pilus.numerics import vecmath
from pilus.numerics.streams import new_stream

EVERY = "+ - * / aq square sqrt exp log sin cos tanh"
BYTES = {"arithmetic": "bytes", "constants": "integers", "scaling": False}


def programs(method, rows=70, count=150, classify=False):
    rng = np.random.default_rng(rows)
    x = rng.uniform(-2, 2, (rows, 3)).astype(np.float32)
    x[0] = 0
    if method.arithmetic == "bytes":
        x = rng.integers(0, 256, (rows, 3))
    y = x[:, 0] > x[:, 1] if classify else x[:, 0] * 0.5 + x[:, 1]
    task = make_observations(x, y, rng.uniform(0.5, 2, rows), None, classify)
    search = method.search(task, None)
    return task, search, search.space.sample(new_stream(1), count)


def slow_bytes(program, inputs):
    registers = [int(inputs[i % len(inputs)]) for i in range(8)]
    for symbol, value, writes, first, second in program.astype(int).tolist():
        a, b = registers[first], value if second < 0 else registers[second]
        registers[writes] = (a + b, a - b, a * b, b and a // b)[symbol - 7] % 256
    return registers[0]


def test_register_programs_in_bytes_match_a_plain_loop_over_all_instructions():
    task, search, genes = programs(LinearGP(**BYTES, input_rate=0.0), rows=20)
    for row, length in enumerate(genes[1]):
        expected = [slow_bytes(genes[0][row, :length], inputs) for inputs in task.x]
        assert search.fitness.outputs(genes, row)[:20].tolist() == expected
        assert search.space.decode(genes, row)(task.x).tolist() == expected


@pytest.mark.parametrize(
    "method",
    [
        TreeGP(**BYTES),
        TreeGP(functions=EVERY, depths=(1, 3)),
        TreeGP(arithmetic="tinygp", depths=(1, 3)),
        LinearGP(functions=EVERY, registers=2),
    ],
    ids=["bytes", "floats", "tinygp", "linear"],
)
def test_outputs_match_the_decoded_formula(method):
    task, search, genes = programs(method)
    close = [
        np.isclose(
            search.fitness.outputs(genes, row)[:70], search.space.decode(genes, row)(task.x),
            rtol=1e-3, atol=1e-4,
        )
        for row in range(150)
    ]  # fmt: skip
    assert np.mean(close) >= (1 if method.arithmetic == "bytes" else 0.995)  # float32 cancels


@pytest.mark.parametrize("scaling", [False, True])
@pytest.mark.parametrize("loss", ["squared", "absolute", "balanced_accuracy"])
def test_scores_match_numpy_over_several_blocks(loss, scaling):
    method = TreeGP(functions="+ - * aq", depths=(1, 3), loss=loss, scaling=scaling)
    task, search, genes = programs(method, 2500, 40, loss == "balanced_accuracy")
    found = search.fitness.score(genes, np.arange(40), ())[:, 0]
    for row in range(40):
        output = search.fitness.outputs(genes, row)[:2500].astype(float)
        if scaling:
            slope, offset = line_through(output, task.aims()[0], task.weights)
            output = slope * output + offset
        assert found[row] == pytest.approx(measure(loss, task, output[None]), rel=2e-3, abs=1e-3)


@pytest.mark.parametrize("kind", [TreeGP, LinearGP])
def test_sharing_and_the_batch_change_no_bit(kind):
    _, shared, genes = programs(kind(max_size=127), count=2500)
    _, alone, _ = programs(kind(max_size=127, share=False), count=0)
    rows = np.arange(2500)
    scores = shared.fitness.score(genes, rows, ())
    assert (scores == alone.fitness.score(genes, rows, ())).all()
    assert (scores[7:9] == shared.fitness.score(genes, rows[7:9], ())).all()


@pytest.mark.parametrize(
    ("name", "points", "relative", "absolute"),
    [
        ("exp", np.linspace(-87, 88, 2001), 3e-7, 0),
        ("log", np.append(np.logspace(-37, 38, 1001), np.linspace(0.5, 2, 1001)), 3e-7, 0),
        ("tanh", np.append(np.linspace(-99, 99, 501), np.logspace(-9, 1, 1501)), 1e-6, 0),
        ("sin", np.linspace(-1e4, 1e4, 2001), 0, 3e-7),
        ("cos", np.linspace(-1e4, 1e4, 2001), 0, 3e-7),
    ],
)
def test_float32_functions_keep_their_stated_error(name, points, relative, absolute):
    ours, points = getattr(vecmath, f"{name}32"), points.astype(np.float32)
    expected = getattr(np, name)(points.astype(float))
    np.testing.assert_allclose([ours(x) for x in points], expected, relative, absolute)
    assert np.isnan(ours(np.float32("nan")))
