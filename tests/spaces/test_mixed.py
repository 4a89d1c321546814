import json

import numba
import numpy as np
import pytest

import pilus
from pilus.numerics.streams import new_stream
from pilus.spaces.mixed import Mixed

OPTIONS = [None, (1, 2), "a", True, 1, len]
SPACE = {
    "rate": pilus.Real(1e-6, 1e-1, log=True),
    "point": pilus.Real(0, 1, size=1),
    "count": pilus.Integer(-2, 2),
    "kind": pilus.Choice(OPTIONS),
    "sizes": pilus.Choice([16, 32], size=3),
    "flags": pilus.Bits(2),
    "order": pilus.Permutation(4),
}
ALGORITHMS = None, pilus.CMAES(), pilus.GA(), pilus.PETRI(size=20), pilus.RIGA(), pilus.NSGA2()


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda a: type(a).__name__)
def test_the_fitness_gets_a_dict_of_valid_values(algorithm, tmp_path):
    def fitness(genome):
        assert list(genome) == list(SPACE)
        assert type(genome["rate"]) is float and 1e-6 <= genome["rate"] <= 1e-1
        assert type(genome["count"]) is int and -2 <= genome["count"] <= 2
        assert genome["point"].shape == (1,)
        assert any(genome["kind"] is option for option in OPTIONS)
        assert set(genome["sizes"]) <= {16, 32} and set(genome["flags"]) <= {0, 1}
        assert sorted(genome["order"]) == [0, 1, 2, 3]
        return genome["count"] - genome["rate"]

    result = pilus.minimize(fitness, SPACE, algorithm=algorithm, max_evaluations=600, seed=1)
    result.save(tmp_path, report=False)
    assert json.loads((tmp_path / "result.json").read_text())["best"]["count"] == -2


def test_genomes_survive_encoding():
    space, rows = Mixed(SPACE), np.arange(50)
    genomes = space.matrix(space.sample(new_stream(1), 50), rows)
    for old, new in zip(genomes, space.matrix(space.encode(genomes), rows), strict=True):
        assert new.pop("rate") == pytest.approx(old.pop("rate"), rel=1e-14)
        assert repr(new) == repr(old)


def test_a_log_scale_gives_each_decade_its_share():
    space = pilus.Real(1e-4, 1, log=True)
    values = space.matrix(space.sample(new_stream(1), 8000), np.arange(8000))
    assert np.histogram(np.log10(values), 4, (-4, 0))[0] == pytest.approx([2000] * 4, rel=0.07)


def test_a_jitted_fitness_sees_values_and_not_genes():
    fitness = numba.njit(lambda x: abs(x[0] - 20.0))
    for space in pilus.Real(1, 1000, log=True), pilus.Choice([5, 20, 70], size=1):
        result = pilus.minimize(fitness, space, max_evaluations=500, seed=1)
        assert result.best[0] == pytest.approx(20)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pilus.Real(0, 1, log=True), "above 0"),
        (lambda: pilus.Choice([]), "number of options"),
        (lambda: pilus.Choice({"a", "b"}), "must be a list"),
        (lambda: pilus.Choice(3), "must be a list"),
        (lambda: Mixed({}), "at least one"),
        (lambda: Mixed({"a": (0, 1)}), "entry 'a'"),
        (lambda: Mixed({"a": pilus.Real(0, 1)}).encode([{"b": 0}]), "keys"),
        (lambda: Mixed({"a": pilus.Real(0, 1)}).encode([{"a": 2}]), "entry 'a'"),
        (lambda: Mixed({"a": pilus.Real(0, 1)}).encode([{"a": [0, 1]}]), "entry 'a'"),
        (lambda: Mixed({"a": pilus.Choice("xy")}).encode([{"a": "z"}]), "not an option"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(pilus.InputError, match=message):
        make()
