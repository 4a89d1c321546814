import numpy as np
import pytest

import pilus


@pytest.mark.parametrize("space", [pilus.Real(-1, 1, 3), pilus.Bits(3)])
@pytest.mark.parametrize("rounded", [False, True])
def test_a_generation_told_in_any_order_is_the_generation_told_at_once(space, rounded):
    """Three bits give many equal genomes, each of which must find a row of its own."""
    rng, settings = np.random.default_rng(1), {"algorithm": pilus.GA(size=30), "seed": 1}
    plain, shuffled = (pilus.Optimizer(space, max_generations=4, **settings) for _ in range(2))
    while not plain.done:
        waiting = plain.ask()
        genomes = shuffled.ask(len(waiting))
        np.testing.assert_array_equal(genomes, waiting)
        genomes = genomes.round(6) if rounded else genomes
        plain.ask(len(waiting))
        plain.tell(genomes, genomes.sum(axis=1))
        for part in np.array_split(rng.permutation(genomes), 3):
            shuffled.tell(part, part.sum(axis=1))
        assert not len(shuffled.pending)
    assert shuffled.done
    assert shuffled.result().generations == 4
    assert shuffled.result().history.equals(plain.result().history)
