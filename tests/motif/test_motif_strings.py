from types import SimpleNamespace

import numpy as np
import pytest

import pilus
from pilus.engine.population import Population
from pilus.motif.search.strings import LETTERS, MUTATIONS, HalfAndHalf, Mutate, Strings, consensus
from pilus.motif.search.tutorial import Survivors
from pilus.numerics.streams import new_stream

WORD = "GACTR"
ALPHABET = LETTERS.values()
CUTS = [(WORD[:i], WORD[i:j], WORD[j:]) for i in range(5) for j in range(i + 1, 6)]
OUTCOMES = {
    "substitution": {WORD[:i] + x + WORD[i + 1 :] for i in range(5) for x in ALPHABET} - {WORD},
    "insertion": {WORD[:i] + x + WORD[i:] for i in range(6) for x in ALPHABET},
    "deletion": {WORD[:i] + WORD[i + 1 :] for i in range(5)},
    "inversion": {a + b[::-1] + c for a, b, c in CUTS},
    "gross deletion": {a + c or WORD for a, b, c in CUTS},
    "duplication": {a + b + b + c for a, b, c in CUTS},
}


def bred(step, words, longest=12):
    space = Strings(longest)
    brood = Population.unscored(space.encode(words))
    brood.changed[:] = False
    step(SimpleNamespace(brood=brood, stream=new_stream(1)))
    after = [space.decode(brood.genes, row) for row in range(len(words))]
    assert np.array_equal(space.encode(after)[0], brood.genes[0])
    assert all(flag for flag, a, b in zip(brood.changed, words, after, strict=True) if a != b)
    return after


@pytest.mark.parametrize("name", MUTATIONS)
def test_each_mutation_gives_all_that_it_should_and_no_more(name):
    odds = tuple(int(x == name) for x in MUTATIONS)
    assert set(bred(Mutate(1.0, odds), [WORD] * 2000)) == OUTCOMES[name]


def test_mutation_keeps_its_rate_and_the_limit():
    assert 60 < sum(x != WORD for x in bred(Mutate(0.02, (1, 0, 0, 0, 0, 0)), [WORD] * 5000)) < 140
    assert max(map(len, bred(Mutate(1.0), [WORD] * 500, longest=5))) == 5


def test_a_child_is_a_half_of_each_parent():
    after = bred(HalfAndHalf(1.0, spared=2), ["AACC", "GGGTTT"] + ["AACC"] * 300)
    assert after[:2] == ["AACC", "GGGTTT"]
    assert set(after[2:]) == {a + b for a in ("AA", "CC") for b in ("AA", "CC", "GGG", "TTT")}


def test_survivors_are_distinct_and_the_first_is_drawn_by_rank():
    stream, key = new_stream(0), np.array([5.0, 1.0, 9.0, 3.0])
    draws = np.array([Survivors(2).choose(stream, key, 4) for _ in range(3000)])
    assert all(a != b and {c, d} <= {a, b} for a, b, c, d in draws)
    assert np.bincount(draws[:, 0]) / 3000 == pytest.approx([0.2, 0.4, 0.1, 0.3], abs=0.03)


def test_consensus():
    rows = [[0.9, 0.1, 0, 0], [0.45, 0.05, 0.45, 0.05], [0, 0.3, 0.3, 0.4], [0.3, 0.2, 0.3, 0.2]]
    assert consensus(np.array(rows)) == "ARBN"


def test_pieces_move_between_strings_on_the_engine():
    def misspelling(word):
        return sum(a != b for a, b in zip(word, "GATTACA", strict=False)) + abs(len(word) - 7)

    algorithm = pilus.PETRI(size=60, dishes=2, payload="segment", mutation=Mutate(0.3), elitism=1)
    options = {"seed": 1, "target": 0, "max_generations": 500}
    assert pilus.minimize(misspelling, Strings(), algorithm=algorithm, **options).best == "GATTACA"
