"""Dishes to try single steps on."""

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Fitness
from pilus.numerics.streams import new_stream


def make_dish(space, genomes, scores=None, seed=0, index=0):
    """A dish of scored members, and a brood that copies them; `genomes` may be a count."""
    stream = new_stream(seed, index)
    genes = space.sample(stream, genomes) if isinstance(genomes, int) else space.encode(genomes)
    members = Population.unscored(genes)
    members.scores[:, 0] = np.arange(len(members)) if scores is None else scores
    members.changed[:] = False
    dish = Dish(index, stream, members, members.take(np.arange(len(members))))
    dish.space, dish.fitness = space, Fitness()
    return dish


def run_step(step, dish, function):
    """Run a step to its end, scoring by `function`; return the size of each batch."""
    dish.step, sizes = 0, []
    while dish.advance([step]) or dish.waiting:
        sizes.append(len(dish.batch))
        while len(rows := dish.unscored()):
            values = [[function(dish.space.decode(dish.batch.genes, row))] for row in rows]
            dish.commit(rows, np.array(values, float))
    return sizes
