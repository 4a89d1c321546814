"""From a batch of trees or register programs to the interpreter's code."""

from __future__ import annotations

import numpy as np

from pilus.gp.interpreter.execution import INPUT, NUMBER, OUTPUT, arity, constant
from pilus.numerics.arrays import Array, Flags, Ints
from pilus.numerics.jit import kernel

SYMBOL, VALUE, WRITES, FIRST, SECOND = range(5)
"""A node's fields. A tree has the first two; an instruction reads FIRST and SECOND.

SECOND is a register, or past the registers an input, or -1 for the constant in VALUE.
"""
CODE_LIMIT = 1 << 15
"""A batch is lowered until it has this many instructions, so that its slots stay in the cache."""


@kernel
def effective(program: Array, registers: int) -> Flags:
    """Which instructions can change register 0, the output."""
    live = np.zeros(registers, np.bool_)
    live[0] = True
    kept = np.zeros(len(program), np.bool_)
    for i in range(len(program) - 1, -1, -1):
        if live[int(program[i, WRITES])]:
            kept[i], live[int(program[i, WRITES])] = True, False
            live[int(program[i, FIRST])] = True
            if arity(program[i, SYMBOL]) == 2 and 0 <= program[i, SECOND] < registers:
                live[int(program[i, SECOND])] = True
    return kept


@kernel(inline=True, allocates=False)
def _append(code: Ints, count: int, symbol: int, a: int, b: int) -> int:
    code[count, 0], code[count, 2], code[count, 3] = symbol, a, b
    return count + 1


@kernel(inline=True, allocates=False)
def _emit(code: Ints, count: int, table: Array, symbol: int, a: int, b: int) -> tuple[int, int]:
    """The instruction that gives a value, which is new unless `table` has it; and the count."""
    if len(table):
        mask = len(table) - 1
        place = ((a * 0x2545F4914F6CDD1D + b + (symbol << 40)) * 0x5851F42D4C957F2D >> 40) & mask
        while table[place] >= 0:
            known = np.int64(table[place])
            if code[known, 0] == symbol and code[known, 2] == a and code[known, 3] == b:
                return int(known), count
            place = (place + 1) & mask
        table[place] = count
    return count, _append(code, count, symbol, a, b)


@kernel(inline=True, allocates=False)
def _load(code: Ints, count: int, loaded: Ints, column: int) -> tuple[int, int]:
    if loaded[column] < 0:
        loaded[column] = count
        count = _append(code, count, INPUT, column, constant(1.0))
    return loaded[column], count


@kernel
def lower(
    nodes: Array, lengths: Ints, rows: Ints, inputs: int, registers: int, share: bool
) -> tuple[Ints, int, int]:
    """The code of the first few `rows`, how many those are, and how many slots it needs.

    With no registers the programs are trees. With `share`, equal subtrees are computed once.
    """
    total = 0
    for row in rows:
        total += 2 * lengths[row] + 2
    total = min(total, CODE_LIMIT + 2 * nodes.shape[1] + 2) + inputs
    code = np.empty((total, 4), np.int64)
    buckets = 1
    while buckets < 2 * total:
        buckets *= 2
    table = np.full(buckets if share else 0, -1, np.int32)
    loaded = np.full(inputs, -1, np.int64)
    held = np.empty(nodes.shape[1] + registers + 1, np.int64)
    kept = np.empty(0, np.bool_)
    count = done = 0
    while done < len(rows) and count < CODE_LIMIT:
        row, top = rows[done], 0
        if registers:
            kept = effective(nodes[row, : lengths[row]], registers)
            for register in range(registers):
                held[register], count = _load(code, count, loaded, register % inputs)
        for i in range(lengths[row]):
            symbol = int(nodes[row, i, SYMBOL])
            if registers:
                if not kept[i]:
                    continue
                a, b = held[int(nodes[row, i, FIRST])], int(nodes[row, i, SECOND])
                if b < 0 or arity(symbol) == 1:
                    b = constant(nodes[row, i, VALUE])
                elif b < registers:
                    b = held[b]
                else:
                    b, count = _load(code, count, loaded, b - registers)
                to = int(nodes[row, i, WRITES])
            elif symbol == NUMBER or symbol >= INPUT:
                if symbol == NUMBER:
                    held[top] = constant(nodes[row, i, VALUE])
                else:
                    held[top], count = _load(code, count, loaded, symbol - INPUT)
                top += 1
                continue
            else:
                to = top - arity(symbol)
                a, b = held[to], held[to + 1] if arity(symbol) == 2 else -1
                top = to + 1
            if a < 0 and b < 0:
                a, count = _emit(code, count, table, NUMBER, a, -1)
            held[to], count = _emit(code, count, table, symbol, a, b)
        if held[0] < 0:
            held[0], count = _emit(code, count, table, NUMBER, held[0], -1)
        count = _append(code, count, OUTPUT, held[0], -1)
        done += 1
    return code[:count], done, _allocate(code[:count])


@kernel
def _allocate(code: Ints) -> int:
    """Turn operands from instructions into slots, going backwards; no slot overwrites its own."""
    slot = np.full(len(code), -1, np.int32)
    free = np.empty(len(code), np.int32)
    spare = used = 0
    for i in range(len(code) - 1, -1, -1):
        unread = slot[i] < 0
        for k in range(3 if code[i, 0] == INPUT else 2, 4):
            source = code[i, k]
            if source >= 0:
                if slot[source] < 0:
                    if not spare:
                        free[0], spare, used = used + 1, 1, used + 1
                    spare -= 1
                    slot[source] = free[spare]
                code[i, k] = slot[source]
        code[i, 1] = 0 if unread else slot[i]
        if not unread:
            free[spare] = slot[i]
            spare += 1
    return used + 1
