"""Which loci vary together in a population, as a tree of sets (Thierens 2010)."""

from __future__ import annotations

import math

import numpy as np

from pilus.numerics.arrays import Array, Ints, Stream
from pilus.numerics.bits import bit_count
from pilus.numerics.jit import kernel
from pilus.numerics.streams import distinct, generator

MOST_LOCI = 2000
LINKED = 1 - 1e-5


def linkage_sets(stream: Stream, genes: Array, learn: bool = True) -> tuple[Ints, Ints]:
    """Sets of the loci that vary, as (loci, spans): set i is loci[spans[i, 0] : spans[i, 1]].

    Loci are joined by average linkage on their mutual information, or at random without `learn`.
    Past MOST_LOCI, the tree covers a random sample of them. The root is left out, and so are the
    parts of a set whose loci always go together.
    """
    common = np.sort(genes, axis=0)[len(genes) // 2]
    usual = genes == common
    varying = np.flatnonzero(~usual.all(axis=0))
    loci = varying[distinct(stream, len(varying), min(len(varying), MOST_LOCI))]
    if len(loci) < 2:
        return loci, np.array([[0, 1]] * len(loci), np.int64).reshape(-1, 2)
    if learn:
        # One bit a gene, whether it is the median allele, makes every count a popcount.
        planes = np.zeros((len(loci), -(-len(genes) // 64) * 64), np.bool_)
        planes[:, : len(genes)] = usual[:, loci].T
        similarity = _similarity(np.packbits(planes, axis=1).view(np.uint64), len(genes))
    else:
        similarity = generator(stream).random((len(loci), len(loci)), np.float32)
        similarity = (similarity + similarity.T) / 4
    order, spans = _join(similarity)
    return loci[order], spans


@kernel
def _similarity(planes: Array, count: int) -> Array:
    """The mutual information of each pair of bit planes, as a share of their joint entropy."""
    n, words = planes.shape
    terms, ones = np.zeros(count + 1), np.zeros(n, np.int64)
    for k in range(1, count):
        terms[k] = -k * math.log(k / count)
    similarity = np.zeros((n, n), np.float32)
    for i in range(n):
        for word in range(words):
            ones[i] += bit_count(planes[i, word])
        for j in range(i):
            both = 0
            for word in range(words):
                both += bit_count(planes[i, word] & planes[j, word])
            a, b = ones[i], ones[j]
            joint = terms[both] + terms[a - both] + terms[b - both] + terms[count - a - b + both]
            apart = terms[a] + terms[count - a] + terms[b] + terms[count - b]
            similarity[i, j] = similarity[j, i] = apart / joint - 1.0
    return similarity


@kernel
def _join(similarity: Array) -> tuple[Ints, Ints]:
    """Average linkage by nearest-neighbour chains. It overwrites `similarity`.

    A cluster is a linked list that starts at its own index, so each is a run of the last list.
    """
    n = len(similarity)
    sizes, last, following = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        sizes[i], last[i] = 1, i
    spans, chain = np.empty((2 * n, 2), np.int64), np.zeros(n, np.int64)
    made, depth = 0, 1
    for left in range(n, 1, -1):
        while True:
            top = chain[depth - 1]
            nearest = chain[depth - 2] if depth > 1 else -1
            closeness = similarity[top, nearest] if depth > 1 else np.float32(-1)
            for other in range(n):
                if similarity[top, other] > closeness and sizes[other] and other != top:
                    nearest, closeness = other, similarity[top, other]
            if depth > 1 and nearest == chain[depth - 2]:
                break
            chain[depth] = nearest
            depth += 1
        for part in (top, nearest):
            if closeness < LINKED or left == 2:
                spans[made, 0], spans[made, 1] = part, sizes[part]
                made += 1
        share = np.float32(sizes[top] / (sizes[top] + sizes[nearest]))
        for other in range(n):
            ours, theirs = similarity[top, other], similarity[nearest, other]
            mean = min(theirs + share * (ours - theirs), max(ours, theirs))
            similarity[top, other] = similarity[other, top] = mean
        following[last[top]], last[top] = nearest, last[nearest]
        sizes[top], sizes[nearest] = sizes[top] + sizes[nearest], 0
        depth -= 2
        if depth == 0:
            chain[0], depth = top, 1
    order, place = np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        order[i], place[top] = top, i
        top = following[top]
    for i in range(made):
        spans[i, 0] = place[spans[i, 0]]
        spans[i, 1] += spans[i, 0]
    return order, spans[:made]
