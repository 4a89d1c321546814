"""Program trees as postfix arrays, in which a subtree is a slice; and their space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pilus.engine.population import Genes
from pilus.errors import InputError
from pilus.gp.formula.formula import Builder, Formula
from pilus.gp.interpreter.execution import INPUT, NAMES, NUMBER, arity
from pilus.gp.interpreter.lowering import SYMBOL, VALUE
from pilus.numerics.arrays import Array, Flags, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, uniform


class Alphabet(NamedTuple):
    """What programs are made of. `constant_rate` is the constants' share of the leaves."""

    functions: Ints
    constants: Array
    inputs: int
    constant_rate: float


@dataclass(frozen=True, eq=False)
class Programs:
    """Genes are nodes as (programs, room, fields) and lengths. A piece is a run of nodes."""

    alphabet: Alphabet
    names: Sequence[str]
    room: int

    @property
    def size(self) -> int:
        return self.room

    def encode(self, genomes: Sequence[Any]) -> Genes:
        """Genes from one array of nodes for each program."""
        nodes = np.zeros((len(genomes), self.room, len(genomes[0][0])), np.float32)
        for row, genome in zip(nodes, genomes, strict=True):
            if len(genome) > self.room:
                raise InputError(f"a program of {len(genome)} nodes is too large; raise max_size")
            row[: len(genome)] = genome
        return nodes, np.array([len(genome) for genome in genomes], np.int64)

    def diversity(self, genes: Genes) -> float:
        """The share of different programs among the first hundred."""
        firsts = [genes[0][row, :end].tobytes() for row, end in enumerate(genes[1][:100].tolist())]
        return len(set(firsts)) / max(len(firsts), 1)


@dataclass(frozen=True, eq=False)
class Trees(Programs):
    """Trees, first made by ramped half-and-half over `depths`; all grown if they are equal."""

    depths: tuple[int, int] = (2, 6)

    def sample(self, stream: Stream, count: int) -> Genes:
        nodes, lengths = np.zeros((count, self.room, 2), np.float32), np.zeros(count, np.int64)
        _ramp(stream, self.alphabet, nodes, lengths, *self.depths)
        return nodes, lengths

    def decode(self, genes: Genes, row: int) -> Formula:
        builder, stack = Builder(), []
        for symbol, value in genes[0][row, : genes[1][row]].tolist():
            if symbol == NUMBER:
                stack.append(builder.number(shortest(value)))
            elif symbol >= INPUT:
                stack.append(builder.input(int(symbol) - INPUT))
            else:
                taken = arity(int(symbol))
                stack[-taken:] = [builder.apply(NAMES[int(symbol)], *stack[-taken:])]
        return builder.formula(stack[0], self.names)

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Genes:
        pieces, sizes = genes[0][rows], genes[1][rows]
        for piece, i in zip(pieces, range(len(rows)), strict=True):
            spans = subtree_sizes(piece, sizes[i])
            small = np.flatnonzero((spans <= lengths[i]) & (spans > 1))
            end = small[below(stream, len(small))] if len(small) else 0
            sizes[i] = spans[end]
            piece[: spans[end]] = piece[end + 1 - spans[end] : end + 1]
        return pieces, sizes

    def splice(self, stream: Stream, pieces: Genes, which: Ints, genes: Genes, rows: Ints) -> Flags:
        changed = np.zeros(len(rows), np.bool_)
        for i, (piece, row) in enumerate(zip(which, rows, strict=True)):
            tree, length = genes[0][row], genes[1][row]
            end = below(stream, length) + 1
            first = subtree_start(tree, end)
            after = graft(tree, length, first, end, pieces[0][piece], 0, pieces[1][piece])
            if after:
                genes[1][row], changed[i] = after, True
        return changed


def shortest(value: float) -> float:
    """The float with the fewest digits that is the same float32."""
    return float(str(np.float32(value)))


@kernel(inline=True, allocates=False)
def subtree_start(tree: Array, end: int) -> int:
    """The subtree whose root is at end - 1 is tree[start:end]."""
    wanted = 1
    while wanted:
        end -= 1
        wanted += arity(tree[end, SYMBOL]) - 1
    return end


@kernel
def subtree_sizes(tree: Array, length: int) -> Ints:
    sizes = np.empty(length, np.int64)
    for i in range(length):
        size = 1
        for _ in range(arity(tree[i, SYMBOL])):
            size += sizes[i - size]
        sizes[i] = size
    return sizes


@kernel(allocates=False)
def graft(
    host: Array, length: int, first: int, end: int, donor: Array, start: int, stop: int
) -> int:
    """Put donor[start:stop] for host[first:end]. The new length, or 0 if there is no room."""
    fields = np.uint64(host.shape[1])
    change = stop - start - (end - first)
    if not 0 < length + change <= len(host):
        return 0
    flat, given = host.reshape(host.size), donor.reshape(donor.size)
    tail, count = np.uint64(end) * fields, np.uint64(length - end) * fields
    moved = np.uint64(end + change) * fields
    if change < 0:
        for i in range(count):
            flat[moved + i] = flat[tail + i]
    elif change > 0:
        for i in range(count):
            back = count - np.uint64(1) - i
            flat[moved + back] = flat[tail + back]
    to, source = np.uint64(first) * fields, np.uint64(start) * fields
    for i in range(np.uint64(stop - start) * fields):
        flat[to + i] = given[source + i]
    return length + change


@kernel(allocates=False)
def draw_leaf(stream: Stream, alphabet: Alphabet, tree: Array, at: int) -> None:
    if uniform(stream) < alphabet.constant_rate:
        value = alphabet.constants[below(stream, len(alphabet.constants))]
        tree[at, SYMBOL], tree[at, VALUE] = NUMBER, value
    else:
        tree[at, SYMBOL], tree[at, VALUE] = INPUT + below(stream, alphabet.inputs), 1.0


@kernel
def grow(stream: Stream, alphabet: Alphabet, tree: Array, depth: int, leaf_rate: float) -> int:
    """Fill `tree` with a random one whose root is a function, if it has room; its length."""
    open_depths = np.zeros(depth + 2, np.int64)
    waiting, length = 1, 0
    while waiting:  # root first, and reversed afterwards
        waiting -= 1
        level = open_depths[waiting]
        symbol = alphabet.functions[below(stream, len(alphabet.functions))]
        cramped = length + waiting + arity(symbol) >= len(tree)
        if level >= depth or cramped or (level and uniform(stream) < leaf_rate):
            draw_leaf(stream, alphabet, tree, length)
        else:
            tree[length, SYMBOL], tree[length, VALUE] = symbol, 0.0
            for _ in range(arity(symbol)):
                open_depths[waiting] = level + 1
                waiting += 1
        length += 1
    for i in range(length // 2):
        for k in range(2):
            tree[i, k], tree[length - 1 - i, k] = tree[length - 1 - i, k], tree[i, k]
    return length


@kernel(allocates=False)
def _ramp(
    stream: Stream, alphabet: Alphabet, nodes: Array, lengths: Ints, least: int, most: int
) -> None:
    for row in range(len(lengths)):
        depth = least + row // 2 % (most - least + 1)
        full = row % 2 == 1 and least < most
        lengths[row] = grow(stream, alphabet, nodes[row], depth, 0.0 if full else 0.5)
