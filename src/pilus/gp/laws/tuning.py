"""Fitting a law's numbers by Levenberg-Marquardt, and snapping them to simple values.

A number snaps if the likelihood that this loses, by Wald's test, is less than the description that
it saves. A number that snaps to 0 takes its term or factor away.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pilus.gp.laws.evaluation import Rows, Workspace, backward, dot, forward, workspace
from pilus.gp.laws.lengths import COEFFICIENTS, EXPONENTS, MINUS, node_cost
from pilus.gp.laws.nodes import FIXED, FREE, KIND, PARENT, STATE, TERM, VALUE
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import kernel

MAX_EXPONENT = 14.0
_WITH_SLOPES = -1


class Orders(NamedTuple):
    """How to fit.

    Attributes
    ----------
    rules
        Linear equations that the numbers must keep: a weight for each node, and last the total.
    iterations
        The most steps; 0 or less only evaluates.
    worth, fitted
        The rows that the likelihood counts, or 0 for no snapping; and a fitted number's cost.
    floor
        An error below this is rounding.
    hopeless
        A law with a larger error is not worth snapping.
    """

    rules: Floats
    iterations: int
    worth: float
    fitted: float
    floor: float
    hopeless: float


class _System(NamedTuple):
    """The free nodes, their scaled normal equations, those scales, and room to work."""

    free: Ints
    normal: Floats
    scales: Floats
    swept: Floats
    kept: Floats


@kernel(allocates=False)
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i, VALUE], target[i, STATE] = source[i, VALUE], source[i, STATE]


@kernel(allocates=False)
def _equations(
    table: Floats, rows: Rows, work: Workspace, rules: Floats, system: _System, exponents: bool
) -> int:
    """Set up the normal equations after `forward`, with the gradient last; their number."""
    backward(table, rows, work)
    free, normal, scales, count = system.free, system.normal, system.scales, 0
    for i in range(1, len(table)):
        if table[i, STATE] == FREE and (exponents or table[i, KIND] == TERM):
            size = dot(work.slopes[i], work.slopes[i])
            if 1e-280 < size < math.inf:
                free[count], scales[count] = i, 1 / math.sqrt(size)
                count += 1
    for p in range(count):
        slope = work.slopes[free[p]]
        normal[p, count] = normal[count, p] = dot(slope, work.residuals) * scales[p]
        for q in range(p + 1):
            normal[p, q] = normal[q, p] = dot(slope, work.slopes[free[q]]) * scales[p] * scales[q]
    normal[count, count] = 0.0
    for rule in range(len(rules)):
        missed, size = rules[rule, len(table)], 0.0
        for i in range(len(table)):
            missed -= rules[rule, i] * table[i, VALUE]
        for p in range(count):
            size += (rules[rule, free[p]] * scales[p]) ** 2
        for p in range(count if size else 0):
            weight = 1e6 * rules[rule, free[p]] * scales[p] / size
            normal[p, count] = normal[count, p] = normal[p, count] + weight * missed
            for q in range(count):
                normal[p, q] += weight * rules[rule, free[q]] * scales[q]
    return count


@kernel(allocates=False)
def _solve(system: _System, count: int, damping: float) -> None:
    """Leave the inverse in `swept`, with the step as its column `count`."""
    swept, width = system.swept, np.uint64(count + 1)
    for p in range(count):
        for q in range(width):
            swept[p, q] = system.normal[p, q]
        swept[p, p] += damping
    for p in range(count):
        pivot = swept[p]
        inverse, pivot[p] = 1 / max(pivot[p], damping), 1.0
        for q in range(width):
            pivot[q] *= inverse
        for other in range(count):
            if other != p:
                row = swept[other]
                factor, row[p] = row[p], 0.0
                for q in range(width):
                    row[q] -= factor * pivot[q]


@kernel(allocates=False)
def _move(table: Floats, centres: Floats, system: _System, count: int) -> bool:
    """Take the step. False if an exponent has run away."""
    sane = True
    for p in range(count):
        i, step = system.free[p], system.swept[p, count] * system.scales[p]
        table[i, VALUE] += step
        if table[i, KIND] != TERM:
            table[int(table[i, PARENT]), VALUE] *= math.exp(-step * centres[i])
            sane = sane and abs(table[i, VALUE]) < MAX_EXPONENT
    return sane


@kernel(allocates=False)
def _descend(
    table: Floats, rows: Rows, work: Workspace, orders: Orders, system: _System, steps: int,
    damping: float,
) -> float:  # fmt: skip
    """Take up to so many steps; a negative number moves only the coefficients."""
    error, slow = forward(table, rows, work), 0
    for _ in range(abs(steps) if error < math.inf else 0):
        count = _equations(table, rows, work, orders.rules, system, steps > 0)
        if not count or error < 1e-6 * orders.floor:
            break
        _copy(table, system.kept)
        centres, trial = system.swept[len(table)], math.inf
        for i in range(len(table)):
            centres[i] = work.centres[i]
        for _attempt in range(6):
            _solve(system, count, damping)
            trial = forward(table, rows, work) if _move(table, centres, system, count) else math.inf
            if trial <= error * (1 + 1e-9):
                break
            _copy(system.kept, table)
            damping = max(damping * 8, 1e-7)
            if error < orders.floor:
                break
        if not trial <= error * (1 + 1e-9):
            return forward(table, rows, work)
        gain, error, damping = 1 - trial / error, trial, max(damping / 10, 1e-13)
        slow = slow + 1 if gain < 0.3 / len(rows.aims) else 0
        if slow > 2 or (slow and gain < 1e-5):
            break
    return error


@kernel(allocates=False)
def _snap(
    table: Floats, system: _System, count: int, noise: float, fitted: float, most: int, tried: Ints
) -> tuple[float, int, int]:
    """Choose up to `most` snaps, each given those before, and put their values in `kept`.

    Gives the cost that they save, their number and the first one's node.
    """
    swept, scales, saved, first = system.swept, system.scales, 0.0, 0
    for done in range(most + 1):
        best, chosen, target, saving = 0.0, -1, 0.0, 0.0
        for p in range(count if done < most else 0):
            i = system.free[p]
            if table[i, STATE] != FREE or tried[i]:
                continue
            is_term, whole, loose = table[i, KIND] == TERM, node_cost(table[i, KIND]), False
            for j in range(i + 1, len(table)):
                if table[j, PARENT] < i:
                    break
                whole += node_cost(table[j, KIND]) + fitted * (table[j, STATE] == FREE)
                loose = loose or (is_term and table[j, PARENT] == i and system.kept[j, KIND] > 0)
            simple = COEFFICIENTS if is_term else EXPONENTS
            value = table[i, VALUE] + swept[p, count] * scales[p]
            variance = max(swept[p, p], 1e-30) * scales[p] ** 2 * noise + 1e-15 * value * value
            # A rough coefficient is near some simple number by chance alone.
            sharp = math.log(abs(value) * (0.8 if table[i, PARENT] else 0.1) / variance**0.5)
            for k in range(-1, 0 if loose else len(simple)):
                if is_term and k >= 0 and simple[k, 1] > sharp:
                    continue
                near = 0.0 if k < 0 else math.copysign(simple[k, 0], value)
                gain = fitted + whole if k < 0 else fitted - simple[k, 1] - MINUS * (value < 0)
                lost = (value - near) ** 2 / (2 * variance + 1e-18 * (not is_term))
                # A term goes only once its exponents have had their turn.
                merit = (gain - lost) * (0.01 if k < 0 and loose else 1.0) / (1 + lost)
                if merit > best and (k < 0 or 0.4 < value / near < 2.5):
                    best, chosen, target, saving = merit, p, near, gain
        if chosen < 0:
            return saved, done, first
        i = system.free[chosen]
        if done and table[i, KIND] == TERM and not target:
            return saved, done, first
        shift = (target - table[i, VALUE]) / scales[chosen] - swept[chosen, count]
        for p in range(count):
            if p != chosen and table[system.free[p], STATE] == FREE:
                share = swept[p, chosen] / max(swept[chosen, chosen], 1e-30)
                swept[p, count] += share * shift
                for q in range(count):
                    swept[p, q] -= share * swept[chosen, q]
        swept[chosen, count] += shift
        table[i, STATE], system.kept[i, VALUE] = FIXED, target
        saved, first = saved + saving, first if done else i
        if table[i, KIND] == TERM and not target:
            for p in range(count):
                swept[p, count] *= table[system.free[p], KIND] == TERM
            return saved, 1, first
    return saved, most, first


@kernel
def tune(table: Floats, rows: Rows, work: Workspace, orders: Orders) -> float:
    """Fit and snap the free numbers in place, and give the error."""
    if orders.iterations <= 0:
        error = forward(table, rows, work)
        if orders.iterations == _WITH_SLOPES:
            backward(table, rows, work)
        return error
    nodes = len(table)
    system = _System(
        np.empty(nodes, np.int64), np.empty((nodes + 1, nodes + 1)), np.empty(nodes),
        np.empty((nodes + 1, nodes + 1)), np.empty(table.shape),
    )  # fmt: skip
    before, tried = np.empty(table.shape), np.zeros(nodes, np.int64)
    _descend(table, rows, work, orders, system, -2, 1e-3)
    error = _descend(table, rows, work, orders, system, orders.iterations, 1e-3)
    most, failures = nodes, 0
    while orders.worth and error < orders.hopeless and failures < 5:
        count = _equations(table, rows, work, orders.rules, system, True)
        _solve(system, count, 1e-12)
        _copy(table, before)
        for i in range(nodes):
            system.kept[i, KIND] = table[i, STATE] == FREE
        for p in range(count):
            system.swept[p, count] = 0.0
        noise = (error + orders.floor) / orders.worth
        saved, snaps, first = _snap(table, system, count, noise, orders.fitted, most, tried)
        if not snaps:
            break
        _move(table, work.centres, system, count)
        for i in range(1, nodes):
            if table[i, STATE] != before[i, STATE]:
                table[i, VALUE] = system.kept[i, VALUE]
            parent = int(table[i, PARENT])
            if table[i, STATE] == FREE and table[parent, VALUE] == 0:
                table[i, STATE] = FIXED
        trial = _descend(table, rows, work, orders, system, 8, 1e-6)
        if orders.worth / 2 * math.log((trial + orders.floor) / (error + orders.floor)) < saved:
            error = trial
            continue
        _copy(before, table)
        forward(table, rows, work)
        tried[first], most, failures = snaps == 1, max(snaps // 2, 1), failures + 1
    return error


def evaluate(table: Floats, rows: Rows, slopes: bool = False) -> tuple[float, Workspace]:
    """The error and values of `forward`, and perhaps the slopes of `backward`.

    It calls them through `tune`, so that they are compiled only once.
    """
    work = workspace(len(table), len(rows.aims))
    return tune(table, rows, work, _EVALUATIONS[slopes]), work


_EVALUATIONS = [Orders(np.empty((0, 0)), steps, 0.0, 0.0, 0.0, 0.0) for steps in (0, _WITH_SLOPES)]
