"""Random streams: SplitMix64 (Steele, Lea and Flood 2014), with its state in a one-word array."""

from __future__ import annotations

import hashlib
import math

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.vecmath import log32

_STEP = 0x9E3779B97F4A7C15


def new_stream(*path: int) -> Stream:
    """Make the stream named by a seed and a path below it, such as (seed, search, dish)."""
    digest = hashlib.blake2b(repr([int(part) for part in path]).encode(), digest_size=8).digest()
    return np.array([int.from_bytes(digest, "little")], np.uint64)


def generator(stream: Stream) -> np.random.Generator:
    """Draw a NumPy generator from a stream, for code that is not compiled."""
    return np.random.default_rng(int(bits(stream)))


@kernel(inline=True, allocates=False)
def reserve(stream: Stream, count: int) -> np.uint64:
    """Set `count` draws aside for `word`, which makes them in any order, and so in vectors."""
    origin: np.uint64 = stream[0]
    stream[0] = origin + np.uint64(count) * np.uint64(_STEP)
    return origin


@kernel(inline=True, allocates=False)
def word(origin: np.uint64, index: int) -> np.uint64:
    """The 64 bits of one reserved draw."""
    z = origin + np.uint64(index + 1) * np.uint64(_STEP)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel(inline=True, allocates=False)
def fraction(drawn: np.uint64) -> float:
    """A word as a number in [0, 1)."""
    return float(np.int64(drawn >> np.uint64(11))) * 2.0**-53


@kernel(inline=True, allocates=False)
def halves(drawn: np.uint64, first: int, second: int) -> tuple[np.uint64, np.uint64]:
    """A word as two numbers, below `first` and below `second`, which are at most 2**32."""
    half = np.uint64(32)
    high, low = drawn >> half, drawn & np.uint64(0xFFFFFFFF)
    return (high * np.uint64(first)) >> half, (low * np.uint64(second)) >> half


@kernel(inline=True, allocates=False)
def wait(drawn: np.uint64, mean: float, most: int) -> int:
    """A word as an exponential variate, rounded up to a count from 1 to `most`."""
    length = -mean * log32(np.float32(1.0 - fraction(drawn)))
    return 1 + int(length if length < most - 1 else most - 1)


@kernel(inline=True, allocates=False)
def bits(stream: Stream) -> np.uint64:
    """Draw 64 random bits."""
    return word(reserve(stream, 1), 0)


@kernel(inline=True, allocates=False)
def uniform(stream: Stream) -> float:
    """Draw from [0, 1)."""
    return fraction(bits(stream))


@kernel(inline=True, allocates=False)
def below(stream: Stream, count: int) -> int:
    """Draw a whole number from 0 to count - 1, for a count of up to 2**53."""
    return int(uniform(stream) * count)


@kernel(inline=True, allocates=False)
def other_than(stream: Stream, count: int, excluded: int) -> int:
    """Draw from 0 to count - 1 without `excluded`; count is at least 2."""
    drawn = below(stream, count - 1)
    return drawn + (drawn >= excluded)


@kernel(inline=True, allocates=False)
def exponential(stream: Stream) -> float:
    """Draw an exponential variate of mean 1."""
    return -math.log(1.0 - uniform(stream))


@kernel(allocates=False)
def normal(stream: Stream) -> float:
    """Draw a standard normal variate by the polar method."""
    while True:
        x = 2.0 * uniform(stream) - 1.0
        y = 2.0 * uniform(stream) - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            return x * math.sqrt(-2.0 * math.log(square) / square)


@kernel(allocates=False)
def gamma(stream: Stream, shape: float) -> float:
    """Draw a gamma variate of the given shape and of mean 1 (Marsaglia and Tsang 2000)."""
    d = (shape + 1.0 if shape < 1.0 else shape) - 1.0 / 3.0
    while True:
        x = normal(stream)
        v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
        if v > 0.0 and -exponential(stream) < 0.5 * x * x + d - d * v + d * math.log(v):
            boost = math.exp(-exponential(stream) / shape) if shape < 1.0 else 1.0
            return d * v * boost / shape


@kernel(allocates=False)
def shuffle(stream: Stream, items: Array) -> None:
    """Put a 1-D array in random order, in place."""
    for i in range(len(items) - 1, 0, -1):
        j = below(stream, i + 1)
        items[i], items[j] = items[j], items[i]


@kernel
def integers(stream: Stream, count: int, size: int) -> Ints:
    """Draw `size` numbers from 0 to count - 1, with replacement."""
    drawn = np.empty(size, np.int64)
    for i in range(size):
        drawn[i] = below(stream, count)
    return drawn


@kernel
def distinct(stream: Stream, count: int, size: int) -> Ints:
    """Draw `size` different numbers from 0 to count - 1, in random order."""
    items = np.empty(count, np.int64)
    for i in range(count):
        items[i] = i
    for i in range(size):
        j = i + below(stream, count - i)
        items[i], items[j] = items[j], items[i]
    return items[:size]


@kernel
def weighted(stream: Stream, weights: Floats, size: int) -> Ints:
    """Draw `size` indices in proportion to finite weights >= 0; evenly if all are zero."""
    count = len(weights)
    totals = np.empty(count)
    total = 0.0
    for i in range(count):
        total += weights[i]
        totals[i] = total
    if not total > 0.0:
        return integers(stream, count, size)
    # guide[k] is where the search for a draw in the k-th equal slice of the wheel starts.
    guide = np.zeros(count + 2, np.int64)
    for i in range(count):
        totals[i] = totals[i] / total * count
        guide[int(totals[i]) + 1] = i + 1
    for k in range(1, count):
        guide[k] = max(guide[k], guide[k - 1])
    drawn = np.empty(size, np.int64)
    origin = reserve(stream, size)
    for i in range(size):
        point = fraction(word(origin, i)) * count  # below the last total, which ends the search
        at = guide[int(point)]
        at += totals[at] <= point
        at += totals[at] <= point
        while totals[at] <= point:
            at += 1
        drawn[i] = at
    return drawn
