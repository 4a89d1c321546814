"""Deceptive traps (Deb and Goldberg 1993), which only a search that learns linkage can solve."""

from __future__ import annotations

import numpy as np

from pilus.errors import InputError, check_count
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.problems.problem import Compiled, Problem
from pilus.spaces.vectors import Bits


def trap(size: int = 200, block: int = 5, *, seed: int = 0) -> Problem:
    """Maximise a sum over blocks: `block` if all of a block's bits are 1, else its zeros less one.

    The loci are dealt to the blocks in an order drawn from `seed`. The best score is `size`.

    Parameters
    ----------
    size, block
        The number of bits, and of those in each block.
    seed
        That of the order of the loci.
    """
    space = Bits(size)
    check_count("block", block, 2)
    if size % block:
        raise InputError(f"a trap's size must be a multiple of its block, {block}; not {size}")
    blocks = np.random.default_rng([seed, size]).permutation(size).reshape(-1, block)
    fitness = Compiled("trap", size, _score, (blocks.astype(np.uint32),))
    return Problem(fitness, space, "maximize", name="trap", optimum=float(size))


@kernel
def _score(genes: Array, rows: Ints, blocks: Array) -> Floats:
    count, block = blocks.shape
    scores = np.empty((len(rows), 1))
    for i in range(len(rows)):
        genome, total = genes[rows[i]], 0
        for number in range(count):
            ones = 0
            for k in range(block):
                ones += genome[blocks[number, k]] != 0
            total += block if ones == block else block - 1 - ones
        scores[i, 0] = total
    return scores
