import numpy as np
import pytest

import pilus
from pilus import problems
from pilus.formats.numbers import read_knapsacks
from pilus.numerics.streams import new_stream
from pilus.numerics.vecmath import sin


def slow_radio(x):
    n, r, s, least, most, *sides = x
    henry = 1e-6 * r**2 * n**2 / (228.6 * r + 254 * n * s)
    top, bottom = (1e-3 / (2 * np.pi * np.sqrt(henry * c * 1e-12)) for c in (least, most))
    band = max(0, min(top, 1700) - max(bottom, 530)) / (max(top, 1700) - min(bottom, 530))
    ratios = np.divide(sides, [n * s + 40, 2 * r + 20, 2 * r + 20])
    return band * np.minimum(ratios, 1 / ratios).prod()


TWINS = {
    "michalewicz": lambda x: (
        np.sin(x) * np.sin(np.arange(1, len(x) + 1) * x**2 / np.pi) ** 20
    ).sum(),
    "rastrigin": lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(),
    "rosenbrock": lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
    "radio": slow_radio,
}
CASES = [(name, size) for name in list(TWINS)[:3] for size in (2, 10, 33, 1500)]


@pytest.mark.parametrize(("name", "size"), [*CASES, ("radio", None)])
def test_a_function_equals_its_twin_and_ignores_its_batch(name, size):
    problem = problems.by_name(name, size=size)
    (genes,) = problem.space.sample(new_stream(1), 150)
    values = problem(genes)
    assert values == pytest.approx([TWINS[name](x) for x in genes], rel=1e-9, abs=1e-12)
    assert values.tolist() == [problem(x) for x in genes]


def test_the_sine_is_accurate():
    points = np.concatenate([np.linspace(-7, 7, 1001), np.geomspace(1e-300, 1e8, 1000)])
    assert max(abs(sin(x) - np.sin(x)) for x in points) < 1e-15
    assert np.isnan([sin(np.inf), sin(np.nan)]).all()


@pytest.mark.parametrize("function", [1, 2, 3, 5])
def test_cec_equals_the_official_values(function, shared_data):
    folder = shared_data / "cec2005"
    numbers = np.array((folder / f"test_data_func{function}.txt").read_text().split(), float)
    problem = problems.cec2005(function, 50, data=folder)
    assert problem(numbers[:500].reshape(10, 50)) == pytest.approx(numbers[500:], rel=1e-9)


@pytest.mark.parametrize("function", [1, 2, 3, 5])
def test_a_generated_cec_function_has_its_optimum_at_its_shift(function):
    problem, other = problems.cec2005(function), problems.cec2005(function, seed=1)
    shift = problem.fitness.data[1]
    assert problem(shift) == problem.optimum < other(shift)


def best_load(sack):
    best = np.zeros(int(sack.capacity) + 1)
    for value, weight in zip(sack.values, sack.weights.astype(int), strict=True):
        if weight < len(best):
            best[weight:] = np.maximum(best[weight:], best[: len(best) - weight] + value)
    return best[-1]


def test_every_shared_knapsack_is_read_to_its_optimum(shared_data):
    folder = shared_data / "knapsack"
    for line in (folder / "optima.tsv").read_text().splitlines()[1:]:
        name, number, _, _, optimum = line.split("\t")
        assert best_load(read_knapsacks(folder / name)[int(number) - 1]) == float(optimum)


@pytest.mark.parametrize(
    "text",
    [
        "3 9\n6 4\n5 5\n7 6\n1 1 0\n",
        "\ufeffMy items\r\n\r\n3;9\r\n6;4\r\n5;5\r\n;\r\n7;6\r\n",
        "3,9\n6,4\n5,5\n7,6",
        "3, 9\n6, 4\n5, 5\n7, 6",
        "Knapsack 1:\n Capacity: +9\n"
        + "".join(f" item:\n  WEIGHT: +{w}\n  profit: +{v}\n" for v, w in [(6, 4), (5, 5), (7, 6)]),
    ],
)
def test_the_papers_penalty_from_files_as_people_save_them(text, tmp_path):
    (tmp_path / "sack").write_bytes(text.encode())
    problem = problems.knapsack(data=tmp_path / "sack")
    assert problem([[1, 1, 0], [0, 0, 1], [1, 1, 1]]).tolist() == [11, 7, -6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 9\n6 4\n5 5\n", "announces 3 items and holds 2"),
        ("2 9\n6 4\n5 nan\n", "line 3"),
        ("2 9\n6 4 1\n5 5\n", "line 2"),
        ("", "no numbers"),
        pytest.param("2 9\n6 4" + "\n" * 200_000, "holds 1", id="blank lines"),
        ("(2 items)\ncapacity: 3\nweight: 1\nprofit: 1\n", "for 2 items"),
    ],
)
def test_a_bad_knapsack_file_is_named(text, message, tmp_path):
    (tmp_path / "sack").write_text(text)
    with pytest.raises(pilus.InputError, match=message):
        problems.knapsack(data=tmp_path / "sack")
