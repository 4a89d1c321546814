"""A law about to breed: its parts, and the pieces that its residuals call for."""

from __future__ import annotations

from random import Random

import numpy as np

from pilus.gp.laws.library import Library
from pilus.gp.laws.nodes import (
    ARGUMENT,
    FREE,
    GIVEN,
    INPUT,
    KIND,
    STATE,
    SUM,
    TERM,
    Node,
    applied,
    power,
    table_of,
    term,
    tree_of,
)  # fmt: skip
from pilus.gp.laws.problem import Law, Sample
from pilus.gp.laws.tuning import evaluate
from pilus.numerics.arrays import Floats

_WIDEST = 10
"""The most inputs whose exponents are fitted in one term."""


class Parent:
    """Holds the derivatives of a law, and in `tree` a copy of it for a move to change."""

    def __init__(self, parent: Law, sample: Sample, random: Random) -> None:
        tree = tree_of(parent.table)
        whole = len(tree.children) > 1 and random.random() < 0.35
        if whole:  # as one term, so that a new factor multiplies all of it
            first = abs(tree.children[0].value)
            scaled = (term(each.value / first, *each.children) for each in tree.children)
            tree = applied(SUM, term(first, applied(SUM, *scaled)))
            parent = parent._replace(table=table_of(tree, sample.grammar.macros))
        self.parent, self.sample, self.random, self.grammar = parent, sample, random, sample.grammar
        self.rows = sample.rows[parent.noise]
        table = parent.table.copy()
        tunable = (table[:, KIND] == TERM) | (table[:, KIND] == INPUT) | (table[:, KIND] == SUM)
        table[1:][(tunable & (table[:, STATE] != GIVEN))[1:], STATE] = FREE
        self.work = evaluate(table, self.rows, slopes=True)[1]
        self.slopes = self.work.slopes[table[:, STATE] == FREE]
        self.screened: dict[tuple[int, bool], tuple[list[int], Floats]] = {}
        self.merits: dict[tuple[int, bool], float] = {}
        self.mate: Node | None = None
        self._begin()
        self.favourite = random.choice(self.terms).row if self.terms and not whole else 1

    def _begin(self) -> None:
        self.tree = tree_of(self.parent.table)
        open_ = self.grammar.open_parts(self.tree)
        self.columns = {id(node): columns for top, columns in open_ for node in top.walk()}
        self.above = {id(child): parent for parent, child in self.tree.pairs()}
        nodes = [node for top, _ in open_ for node in top.walk()]
        self.terms = [node for node in nodes if node.kind == TERM]
        self.sums = [node for node in nodes if node.kind >= SUM or node.kind == ARGUMENT]
        self.factors = [n for n in nodes if n.kind not in (TERM, ARGUMENT) and n is not self.tree]

    def _site(self) -> Node:
        """A term; mostly the same for all children, so that they share a screening."""
        liked = [each for each in self.terms if each.row == self.favourite]
        return self.random.choice(liked if liked and self.random.random() < 0.7 else self.terms)

    def _usual(self, node: Node) -> float:
        """The usual size of a term of the parent, or of the sum within a factor."""
        size = float(np.abs(self.work.inner[node.row]).mean())
        return size * abs(node.value) if node.kind == TERM else size

    def _pick(self, site: Node, wavy: bool = False) -> tuple[Node, float, Floats]:
        """An entry of the library that would help at a site: its term, coefficient and values."""
        library = self._screened(site, wavy)
        best, coefficients = self.screened[site.row, wavy]
        k = best[int(len(best) ** self.random.random() ** 1.5) - 1]
        values = library.values[k].astype(float) * library.peaks[k]
        return library.terms[k].copy(), float(coefficients[k]), values

    def _wavy(self, site: Node) -> bool:
        """Whether to take a wave at a site, and not a product: mostly, if one would help more."""
        if self.random.random() < 0.5 or not self.sample.waves.terms:
            return False
        for wavy in False, True:
            self._screened(site, wavy)
        better = self.merits[site.row, True] > self.merits[site.row, False]
        return better or self.random.random() < 0.1

    def _screened(self, site: Node, wavy: bool) -> Library:
        """The library for a site, whose best entries are then in `screened`."""
        library: Library = self.sample.waves if wavy else self.sample.ratios
        if not wavy and site.kind in (SUM, ARGUMENT):
            library = self.sample.powers
        if (site.row, wavy) not in self.screened:
            pull, allowed = self.work.pull[site.row], self.columns[id(site)]
            known = self.slopes
            if site.kind == TERM and not wavy:
                logs = self.rows.logs[[j for j in allowed if j in self.grammar.positive][:_WIDEST]]
                known = np.vstack([known, pull * (logs - logs.mean(axis=1, keepdims=True))])
            known = known / (np.abs(known).max(axis=1, keepdims=True) + 1e-300)
            strengths, turns = np.linalg.eigh(known @ known.T)
            strong = strengths > 1e-11 * strengths.max(initial=0)
            basis = known.T @ (turns[:, strong] / np.sqrt(strengths[strong]))
            shares, coefficients = library.screen(pull, basis, self.work.residuals)
            merit = np.nan_to_num(-25 * np.log1p(-np.minimum(shares, 0.999))) - library.costs / 2
            if self.grammar.parts is not None:
                merit[[not used <= {*allowed} for used in library.columns]] = -np.inf
            order = np.argsort(-merit, kind="stable")[:24]
            self.screened[site.row, wavy] = order[merit[order] > -np.inf].tolist(), coefficients
            self.merits[site.row, wavy] = float(merit.max(initial=-np.inf))
        return library

    def _piece(self, site: Node) -> tuple[Node, Floats]:
        """A product for the inside of a function: screened, random, or an inner term."""
        draw, library = self.random.random(), self.sample.ratios
        inner = [t for t in self.terms if t.children and self.above[id(t)] is not self.tree]
        if draw < 0.2 and inner:
            chosen = self.random.choice(inner)
            return term(1, *chosen.copy().children), self.work.inner[chosen.row]
        if draw < 0.65:
            piece, _, values = self._pick(site)
            return piece, values
        k = int(len(library.terms) ** self.random.random())
        return library.terms[k].copy(), library.values[k].astype(float) * library.peaks[k]

    def _loosen(self, part: Node, site: Node, chance: float = 1.0) -> Node:
        """Perhaps free a term's exponents, with one for each input that it lacks."""
        if self.random.random() < chance:
            held = {f.source for f in part.children if f.kind == INPUT}
            absent = [
                j for j in self.columns[id(site)] if j in self.grammar.positive and j not in held
            ]
            room = max(_WIDEST - len(held), 0) if len(absent) <= _WIDEST else 2
            absent = self.random.sample(absent, min(room, len(absent)))
            part.children += [power(column, 0.0) for column in absent]
            for factor in part.children:
                factor.free = factor.free or factor.kind == INPUT
        return part
