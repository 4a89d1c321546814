"""Linear programs on registers, and their steady-state breeding (after Langdon's GPengine)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population
from pilus.gp.formula.formula import Builder, Formula
from pilus.gp.interpreter.execution import NAMES, arity
from pilus.gp.interpreter.lowering import FIRST, SECOND, SYMBOL, VALUE, WRITES, effective
from pilus.gp.interpreter.trees import Alphabet, Programs, graft, shortest
from pilus.numerics.arrays import Array, Flags, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, other_than, uniform

FIRST_LENGTH = 14


class Breeding(NamedTuple):
    """Winners are copied at `copy`, or else crossed at `crossover` and mutated at `mutation`.

    `homologous` is that crossover's share, the rest being two-point. A mutation has `hits`.
    """

    copy: float
    crossover: float
    homologous: float
    mutation: float
    hits: int


@dataclass(frozen=True, eq=False)
class Registers(Programs):
    """Instructions R[d] = R[a] op B. Registers start as the inputs, and R[0] is the output.

    Where B is no constant, it is an input at `input_rate` and else a register.
    """

    registers: int = 8
    input_rate: float = 0.0

    def sample(self, stream: Stream, count: int) -> Genes:
        nodes, lengths = np.zeros((count, self.room, 5), np.float32), np.zeros(count, np.int64)
        _fill(stream, self.alphabet, self.registers, self.input_rate, nodes, lengths)
        return nodes, lengths

    def decode(self, genes: Genes, row: int) -> Formula:
        """The effective instructions as a formula, which also lists all of them."""
        program = genes[0][row, : genes[1][row]]
        builder, listing, count = Builder(), [], self.registers
        held = [builder.input(register % len(self.names)) for register in range(count)]
        for symbol, value, writes, first, second in program.tolist():
            name, source = NAMES[int(symbol)], int(second)
            if source < 0:
                operand, shown = builder.number(shortest(value)), f"{shortest(value):g}"
            elif source < count:
                operand, shown = held[source], f"R{source}"
            else:
                operand, shown = builder.input(source - count), self.names[source - count]
            taken = arity(int(symbol))
            held[int(writes)] = builder.apply(name, *(held[int(first)], operand)[:taken])
            right = f"R{first:g} {name} {shown}" if taken == 2 else f"{name}(R{first:g})"
            listing.append(f"R{writes:g} = {right}")
        kept = effective(program, count).tolist()
        return builder.formula(held[0], self.names, tuple(zip(listing, kept, strict=True)))

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Genes:
        pieces, sizes = genes[0][rows], np.minimum(lengths, genes[1][rows])
        for piece, size, whole in zip(pieces, sizes, genes[1][rows], strict=True):
            first = below(stream, whole - size + 1)
            piece[:size] = piece[first : first + size]
        return pieces, sizes

    def splice(self, stream: Stream, pieces: Genes, which: Ints, genes: Genes, rows: Ints) -> Flags:
        for piece, row in zip(which, rows, strict=True):
            length, size = genes[1][row], pieces[1][piece]
            first = below(stream, max(length - size, 0) + 1)
            end = min(first + size, length)
            genes[1][row] = graft(genes[0][row], length, first, end, pieces[0][piece], 0, size)
        return np.ones(len(rows), np.bool_)


@dataclass(frozen=True)
class Contests:
    """Steady state: two pairs meet, and the winners' children overwrite the losers.

    A generation has one child a member. They are scored `batch` at a time, and until then a
    child enters no contest.
    """

    breeding: Breeding
    batch: int

    def __call__(self, dish: Dish) -> Population | None:
        members, space = dish.members, cast(Registers, dish.space)
        if dish.phase * self.batch >= len(members):
            return None
        _contests(
            dish.stream, space.alphabet, space.registers, space.input_rate, self.breeding,
            (*members.genes, members.scores, members.changed), self.batch // 2,
        )  # fmt: skip
        return members


@kernel(allocates=False)
def _redraw(
    stream: Stream, alphabet: Alphabet, registers: int, input_rate: float, line: Array, field: int
) -> None:
    """Draw one field anew. The symbol and the register written must change, if they can."""
    functions = alphabet.functions
    if field == SYMBOL:
        old = line[SYMBOL]
        while line[SYMBOL] == old:
            line[SYMBOL] = functions[below(stream, len(functions))]
            old = old if len(functions) > 1 else -1
    elif field == WRITES:
        line[WRITES] = other_than(stream, registers, int(line[WRITES]))
    elif field == FIRST:
        line[FIRST] = below(stream, registers)
    elif uniform(stream) < alphabet.constant_rate:
        line[SECOND], line[VALUE] = -1, alphabet.constants[below(stream, len(alphabet.constants))]
    elif uniform(stream) < input_rate:
        line[SECOND], line[VALUE] = registers + below(stream, alphabet.inputs), 0
    else:
        line[SECOND], line[VALUE] = below(stream, registers), 0


@kernel(allocates=False)
def _fill(
    stream: Stream, alphabet: Alphabet, registers: int, input_rate: float, nodes: Array,
    lengths: Ints,
) -> None:  # fmt: skip
    for row in range(len(lengths)):
        lengths[row] = 1 + below(stream, min(FIRST_LENGTH, nodes.shape[1]))
        for i in range(lengths[row]):
            nodes[row, i, WRITES] = below(stream, registers)
            for field in SYMBOL, FIRST, SECOND:
                _redraw(stream, alphabet, registers, input_rate, nodes[row, i], field)


@kernel
def _contests(
    stream: Stream, alphabet: Alphabet, registers: int, input_rate: float, rates: Breeding,
    members: tuple[Array, ...], count: int,
) -> None:  # fmt: skip
    nodes, lengths, scores, changed = members
    four = np.empty(4, np.int64)
    for _ in range(count):
        for k in range(4):
            four[k] = below(stream, len(lengths))
            while changed[four[k]]:
                four[k] = below(stream, len(lengths))
            changed[four[k]] = True
        for k in 0, 2:  # the winner first
            if scores[four[k + 1], 0] < scores[four[k], 0]:
                four[k], four[k + 1] = four[k + 1], four[k]
            winner, loser = four[k], four[k + 1]
            changed[winner], changed[loser], scores[loser, 0] = False, False, scores[winner, 0]
            lengths[loser] = graft(nodes[loser], 0, 0, 0, nodes[winner], 0, lengths[winner])
        if uniform(stream) < rates.copy:
            continue
        if uniform(stream) < rates.crossover:
            cross(stream, uniform(stream) < rates.homologous, nodes, lengths, four)
        mutate = uniform(stream) < rates.mutation
        for child in four[1], four[3]:
            changed[child] = True
            for _ in range(rates.hits if mutate else 0):
                line = nodes[child, below(stream, lengths[child])]
                field = (SYMBOL, WRITES, FIRST, SECOND)[below(stream, 4)]
                _redraw(stream, alphabet, registers, input_rate, line, field)


@kernel(allocates=False)
def cross(stream: Stream, homologous: bool, nodes: Array, lengths: Ints, four: Ints) -> None:
    """Swap a segment between rows four[1] and four[3], the copies of four[0] and four[2]."""
    one, two = lengths[four[0]], lengths[four[2]]
    while True:
        span = min(one, two) if homologous else one
        a, b = below(stream, span), below(stream, span)
        c, d = (a, b) if homologous else (below(stream, two), below(stream, two))
        a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
        if max(one + d - c - (b - a), two + b - a - (d - c)) <= nodes.shape[1]:
            break
    lengths[four[1]] = graft(nodes[four[1]], one, a, b, nodes[four[2]], c, d)
    lengths[four[3]] = graft(nodes[four[3]], two, c, d, nodes[four[0]], a, b)
