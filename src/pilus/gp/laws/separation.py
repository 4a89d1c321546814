"""Tests of symmetry and separability, which break a law into smaller ones.

They follow AI Feynman (Udrescu and Tegmark 2020), with a Gaussian process for its neural network.
If the target's slopes along two columns keep one ratio, those act only through an inner variable,
such as a - b, a**2 + b**2 or a/b. If a slice along some columns and a slice along the others give
the whole surface, the law is a product or a sum of two parts.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from pilus.gp.data.observations import Observations
from pilus.gp.laws.grammar import Grammar
from pilus.gp.laws.nodes import INPUT, SUM, Node, applied, power, term
from pilus.gp.laws.problem import Problem
from pilus.gp.laws.surface import Surface, usual_error
from pilus.numerics.arrays import Floats

LEAST_ROWS, ROWS, MAX_COLUMNS = 60, 700, 12
_SLICED_ROWS = 96
_LOGARITHMIC, _SOFT = 1e-9, 1.0
_ROUGH = 0.15
"""A surface whose error is above this share of its range tells nothing."""
_MISFIT, _TRIED = 0.25, 3
"""The most by which slopes may miss a symmetry, as a share; and how many are put to the proof."""
_SIMPLE = np.array([0, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 1, 3 / 2, 2, 5 / 2, 3, 4, 5])


class Part(NamedTuple):
    """A smaller problem, whose columns are these `variables`, each a sum of terms."""

    problem: Problem
    variables: list[Node]


class Form(NamedTuple):
    """A law as some powers times one part, or times two forms joined.

    Attributes
    ----------
    product, anchor
        Two forms give a*b/anchor, or else a + b - anchor.
    """

    powers: list[Node]
    part: Part | None
    halves: tuple[Form, ...] = ()
    product: bool = False
    anchor: float = 0.0

    @property
    def parts(self) -> list[Part]:
        return [self.part] if self.part else [part for half in self.halves for part in half.parts]

    def joined(self, laws: Iterator[Node]) -> Node:
        """The whole law, from one for each of its `parts`."""
        if self.part:
            inner = _substituted(next(laws), self.part.variables)
        else:
            a, b = (half.joined(laws) for half in self.halves)
            terms = [term(1, a), term(1, b), term(-self.anchor)]
            inner = applied(SUM, *([term(1 / self.anchor, a, b)] if self.product else terms))
        return applied(SUM, term(1, inner, *(each.copy() for each in self.powers)))


class _Table(NamedTuple):
    """Columns, the variable that each stands for, and a target with its weights."""

    x: Floats
    variables: list[Node]
    y: Floats
    weights: Floats


class _Symmetry(NamedTuple):
    """The target is x[a]**outside times a function of the other columns and of an inner variable.

    That is x[b]**degree + ratio * x[a]**degree, or for degree 0, x[b] * x[a]**ratio. If a is b,
    there is none, and the column just goes.
    """

    misfit: float
    a: int
    b: int
    degree: int
    ratio: float
    outside: float


Testing: TypeAlias = Generator[None, None, Form]
"""It pauses after each stretch of work."""


def separate(observed: Observations, grammar: Grammar) -> Generator[None, None, Form | None]:
    """The form of a table's law; None if no test finds anything."""
    columns = grammar.columns
    free = grammar.parts is None and grammar.dimensions is None
    if not (free and 2 <= len(columns) <= MAX_COLUMNS and len(observed.y) >= LEAST_ROWS):
        return None
    rows = observed.take(np.random.default_rng(0).permutation(len(observed.y)))
    variables = [applied(SUM, term(1, power(column))) for column in columns]
    table = _Table(rows.x[:, columns], variables, rows.y, rows.weights)
    form = yield from _form(table, grammar)
    return None if form.part and len(form.part.variables) == len(columns) else form


def _form(table: _Table, grammar: Grammar) -> Testing:
    powers: list[Node] = []
    surface = None
    one_sign = (table.y > 0).all() or (table.y < 0).all()
    testable = len(table.variables) > 1 and np.ptp(table.x[:ROWS], axis=0).all()
    scales = [(_LOGARITHMIC, True)] * int(one_sign) + [(_SOFT, True), (None, False)]
    for softness, logs in scales if testable else ():
        other = _surface(table, softness or (surface.softness if surface else _SOFT), logs)
        surface = min(filter(None, (surface, other)), key=_relative_error, default=None)
        yield
    while surface and len(table.variables) > 1:
        for symmetry in _symmetries(surface):
            smaller = _reduced(table, symmetry)
            simpler = _surface(smaller, surface.softness, surface.logs)
            yield
            if simpler and simpler.error < 1.1 * surface.error + 1e-6:
                outside = table.variables[symmetry.a].copy()
                powers.append(applied(SUM, *outside.children, exponent=symmetry.outside))
                table, surface = smaller, simpler
                break
        else:
            if halves := (yield from _halves(table, surface, grammar)):
                return halves._replace(powers=powers)
            break
    count, positive = len(table.variables), np.flatnonzero(table.x.min(axis=0) > 0).tolist()
    rows = Observations(table.x, table.y, table.weights, [f"u{j}" for j in range(count)])
    grammar = replace(grammar, columns=list(range(count)), positive=frozenset(positive))
    return Form(powers, Part(Problem(rows, grammar), table.variables))


def _surface(table: _Table, softness: float, logs: bool) -> Surface | None:
    x, y = table.x[:ROWS], table.y[:ROWS]
    if not (np.abs(table.x).max() < 1e150 and 1e-150 < np.abs(table.y).max() < 1e150 and y.any()):
        return None
    surface = Surface(x, y, softness, logs)
    spread = np.arcsinh(y / surface.knee).std()
    return surface if surface.error < _ROUGH * spread + 1e-6 else None


def _relative_error(surface: Surface) -> float:
    """Its error in the target's units, at the target's usual size."""
    return surface.error * math.exp(np.log(np.hypot(surface.y, surface.knee)).mean())


def _symmetries(surface: Surface) -> list[_Symmetry]:
    """Those that the slopes keep best."""
    x, slopes, found = surface.x, surface.slopes(), list[_Symmetry]()
    level = surface.y / np.hypot(surface.y, surface.knee)
    scaled, columns = slopes * x, range(x.shape[1])
    whole = float(np.abs(slopes * x.std(axis=0)).mean(axis=0).max()) + 1e-300
    for a in columns:
        if (share := np.abs(slopes[:, a]).mean() * x[:, a].std() / whole) < 0.01:
            found.append(_Symmetry(share, a, a, 0, 0.0, 0.0))
        elif surface.positive[a]:
            (outside,), misfit = _regressed(scaled[:, a], level)
            found.append(_Symmetry(misfit / 4, a, a, 0, 0.0, outside))
    for a, b in combinations(columns, 2):
        for degree in (1, 2, -1) if surface.positive[[a, b]].all() else (1, 2):
            ours, theirs = (slopes[:, j] * x[:, k] ** (degree - 1) for j, k in ((a, b), (b, a)))
            (ratio,), misfit = _regressed(ours, theirs)
            found.append(_Symmetry(misfit, a, b, degree, ratio, 0.0))
        if surface.positive[[a, b]].all():
            (ratio, outside), misfit = _regressed(scaled[:, a], scaled[:, b], level)
            rest = _regressed(scaled[:, a], level)[1] + 1e-300
            found.append(_Symmetry(misfit / rest, a, b, 0, ratio, outside))
            if outside:  # it may only make up for the surface's errors, so none is preferred
                (ratio,), misfit = _regressed(scaled[:, a], scaled[:, b])
                found.append(_Symmetry(misfit / rest / 4, a, b, 0, ratio, 0.0))
    found = sorted(
        each for each in found if each.misfit < _MISFIT and (each.a == each.b or each.ratio)
    )
    return found[:_TRIED]


def _regressed(aim: Floats, *columns: Floats) -> tuple[list[float], float]:
    """Coefficients of least absolute error, simple if they may be; and the share that is left."""
    design, weights = np.column_stack(columns), np.ones(len(aim))
    size = float(np.abs(aim).mean())
    if not (0 < size < 1e100 and np.abs(design).max() < 1e100):
        return [0.0] * len(columns), 1.0
    for _ in range(4):
        found = np.linalg.lstsq(design * weights[:, None], aim * weights)[0]
        missed = np.abs(aim - design @ found)
        weights = (missed + 0.1 * missed.mean() + 1e-12 * size) ** -0.5
    simple = np.copysign(_SIMPLE[np.abs(np.abs(found)[:, None] - _SIMPLE).argmin(axis=1)], found)
    if np.abs(aim - design @ simple).mean() < 1.5 * missed.mean() + 1e-4 * size:
        found = simple
    return found.tolist(), float(missed.mean() / size)


def _reduced(table: _Table, symmetry: _Symmetry) -> _Table:
    """The table with one column less."""
    _, a, b, degree, ratio, outside = symmetry
    x, variables = table.x.copy(), list(table.variables)
    if degree:
        x[:, b] = x[:, b] ** degree + ratio * x[:, a] ** degree
        sign = -1.0 if x[:, b].max() < 0 else 1.0
        x[:, b] *= sign
        inner = [term(sign, power(b, degree)), term(sign * ratio, power(a, degree))]
        variables[b] = _substituted(applied(SUM, *inner), table.variables)
    elif a != b:
        x[:, b] *= x[:, a] ** ratio
        variables[b] = _substituted(
            applied(SUM, term(1, power(b), power(a, ratio))), table.variables
        )
    del variables[a]
    scale = table.x[:, a] ** outside
    return _Table(np.delete(x, a, axis=1), variables, table.y / scale, table.weights)


def _halves(
    table: _Table, surface: Surface, grammar: Grammar
) -> Generator[None, None, Form | None]:
    """The product or the sum of two parts, if slices through one middle row give the target."""
    x, y, count = table.x[:_SLICED_ROWS], table.y[:_SLICED_ROWS], len(table.variables)
    ranks = surface.x.argsort(axis=0).argsort(axis=0) / len(surface.x) - 0.5
    small = np.abs(surface.y) < np.quantile(np.abs(surface.y), 0.4)
    middle = surface.x[((ranks**2).sum(axis=1) + count * small).argmin()]
    anchor, aims, tried = surface(middle[None]).item(), np.arcsinh(y / surface.knee), []
    for size in range(1, min(count // 2, 3) + 1):
        for chosen in combinations(range(count), size):
            side = np.isin(np.arange(count), chosen)
            a, b = surface(np.where(side, x, middle)), surface(np.where(side, middle, x))
            for product, whole in (True, a * b / anchor), (False, a + b - anchor):
                tried.append(
                    (usual_error(np.arcsinh(whole / surface.knee) - aims), product, chosen)
                )
        yield
    error, product, chosen = min(tried)
    if not (error < 2.5 * surface.error + 1e-6 and anchor):
        return None
    halves, side = [], np.isin(np.arange(count), chosen)
    for own in side, ~side:
        # What is left of the other part's error does not depend on this part's columns: noise.
        other = surface(np.where(own, middle, table.x))
        y = table.y * anchor / other if product else table.y - other + anchor
        crosses = other.min() < 0 < other.max()
        weights = table.weights * ((other / anchor) ** 2 if product and crosses else 1)
        if not (np.abs(y).max() < 1e150 and y.any() and weights.all()):
            return None
        variables = [each for each, kept in zip(table.variables, own, strict=True) if kept]
        halves.append((yield from _form(_Table(table.x[:, own], variables, y, weights), grammar)))
    return Form([], None, tuple(halves), product, anchor)


def _substituted(law: Node, variables: list[Node]) -> Node:
    """A copy with a bracket for each input."""
    law = law.copy()
    for node in law.walk():
        if node.kind == INPUT:
            node.kind, node.children, node.source = SUM, variables[node.source].copy().children, 0
    return law
