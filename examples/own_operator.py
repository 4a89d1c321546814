"""Your own mutation and crossover, in plain Python: eight queens, one to a row and a column."""

import numpy as np

import pilus


def attacks(columns):
    rows = np.arange(8)
    return 16 - len(set(columns + rows)) - len(set(columns - rows))


def rotate_three(columns, rng):
    rows = rng.choice(8, 3, replace=False)
    columns[rows] = columns[np.roll(rows, 1)]
    return columns


def keep_head(one, other, rng):
    head = list(one[: rng.integers(1, 8)])
    return head + [column for column in other if column not in head]


algorithm = pilus.GA(
    mutation=pilus.Mutation(rotate_three, rate=0.3), crossover=pilus.Crossover(keep_head, rate=0.8)
)
result = pilus.minimize(attacks, pilus.Permutation(8), algorithm=algorithm, target=0, seed=1)
print(result)
