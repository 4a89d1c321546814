"""Children of a law: pieces that its residuals call for, random changes, and a mate's parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from pilus.gp.laws.nodes import (
    ARGUMENT,
    ASIN,
    CALL,
    COS,
    EXP,
    INPUT,
    LOG,
    SIN,
    SUM,
    TERM,
    Node,
    applied,
    call,
    power,
    term,
)  # fmt: skip
from pilus.gp.laws.parent import Parent
from pilus.numerics.arrays import Floats

_BRACKET_POWERS = 1, -1, -1, -1, -0.5, -0.5, 0.5, 0.5, 2, -2


class Breeder(Parent):
    """Makes children of one law. Each move changes a fresh copy, and says whether it could."""

    def child(self, mate: Node, gift: bool = False) -> Node | None:
        """A changed copy with its free numbers marked. With `gift` it takes a part of the mate."""
        self._begin()
        self.mate = mate
        moves, weights = zip(*_MOVES, strict=True)
        move = Breeder.borrow if gift else self.random.choices(moves, weights)[0]
        try:
            if not (move if self.terms else Breeder.add_term)(self):
                return None
        except (ArithmeticError, ValueError, IndexError):  # no such part, or a wild number
            return None
        draw = self.random.random()
        release(self.tree, self.grammar.positive, draw < 0.35, draw < 0.8)
        return self.tree

    def power_law(self) -> Node:
        """A copy in which every term has a free exponent for each input."""
        self._begin()
        for part in self.terms:
            self._loosen(part, part)
        return release(self.tree, self.grammar.positive, True)

    def add_term(self) -> bool:
        site = self.random.choice(self.sums)
        piece, coefficient, _ = self._pick(site, self.random.random() < 0.15)
        piece.value = coefficient
        site.children.append(self._loosen(piece, site, 0.6))
        return True

    def add_constant(self) -> bool:
        site = self.random.choice(self.sums)
        site.children.append(term(self.random.choice((-0.05, 0.05)) * self._usual(site)))
        return True

    def add_sibling(self) -> bool:
        """A term again, times a piece."""
        site, wavy = self._site(), self.random.random() < 0.3
        piece, coefficient, _ = self._pick(site, wavy)
        kept = [f for f in site.copy().children if f.kind == INPUT or self.random.random() < 0.7]
        twin = _merged(term(coefficient * site.value, *kept, *piece.children))
        self.above[id(site)].children.append(self._loosen(twin, site, 0.8))
        self._loosen(site, site, 0.8)
        return True

    def add_bracket(self) -> bool:
        """Multiply a term by (1 + piece) ** p, or by exp(piece)."""
        site, random = self._site(), self.random
        piece, coefficient, values = self._pick(site, self._wavy(site))
        self._loosen(piece, site, 0.6)
        if EXP in self.grammar.functions and random.random() < 0.2:
            piece.value = math.copysign(
                min(abs(coefficient), 5 / np.abs(values).max()), coefficient
            )
            site.children.append(applied(EXP, piece))
        else:
            exponent = random.choice(_BRACKET_POWERS)
            piece.value = coefficient / exponent
            if random.random() < 0.3:
                piece.value = random.choice((1, 1, -1)) / float(np.median(np.abs(values)))
            if exponent not in (1, 2) and (least := float((piece.value * values).min())) < -0.8:
                piece.value *= -0.8 / least
            site.children.append(applied(SUM, term(1), piece, exponent=exponent))
            site.children[-1].free = random.random() < 0.25
        self._loosen(site, site, 0.9)
        return True

    def add_wave(self) -> bool:
        """Multiply a term by a wave, by the square of one of half its rate, or by 1 + a wave."""
        site, draw = self._site(), self.random.random()
        piece, coefficient, _ = self._pick(site, True)
        wave = piece.children[0]
        if draw < 0.3 and wave.kind == COS:
            wave.kind, wave.value = COS if coefficient > 0 else SIN, self.random.choice((2, 2, -2))
            wave.kind = SIN + COS - wave.kind if wave.value < 0 else wave.kind
            for each in wave.children:
                each.value /= 2
        elif draw < 0.5:
            wave = applied(SUM, term(1), term(coefficient, wave))
        else:
            site.value *= coefficient
            wave.children += [term(0.01)] * (draw > 0.85)
        site.children.append(wave)
        self._loosen(site, site, 0.9)
        return True

    def _function_of(self, piece: Node, values: Floats, site: Node) -> Node:
        """A random function of a piece, scaled to where the function bends."""
        random, grammar = self.random, self.grammar
        kind = random.choice(grammar.functions + [CALL] * 2 * len(grammar.callable))
        size = float(np.abs(values).mean())
        natural = 0.1 < size < 10 and random.random() < 0.5
        piece.value = 1.0 if natural else math.exp(random.gauss(0, 0.7)) / size
        if kind == CALL:
            macro = random.choice(grammar.callable)
            others = [self._piece(site) for _ in range(grammar.macros[macro].arity - 1)]
            for other, its in others:
                other.value = piece.value * size / float(np.abs(its).mean())
                other.children *= random.random() < 0.8
            return call(macro, [[piece], *([other] for other, _ in others)])
        if kind == ASIN:
            piece.value = min(piece.value, 0.95 / float(np.abs(values).max()))
        if kind == EXP:
            piece.value = random.choice((1, -1)) * min(piece.value, 30 / np.abs(values).max())
            if random.random() < 0.8:
                one = term(random.choice((1, -1)))
                if random.random() < 0.2:
                    one = term(one.value, applied(EXP, term(-piece.value, *piece.copy().children)))
                rising = term(1, applied(EXP, piece))
                return applied(SUM, rising, one, exponent=random.choice((1, -1)))
        shifted = [term(random.choice((1, 1, -1)))] * (random.random() < 0.25)
        return applied(kind, piece, *shifted, exponent=random.choice((1, 1, 1, 1, -1, 2)))

    def add_function(self) -> bool:
        site = self._site()
        piece, values = self._piece(site)
        factor = self._function_of(self._loosen(piece, site, 0.5), values, site)
        if self.random.random() < 0.2:
            owner = self.above[id(site)]
            owner.children.append(term(0.1 * self._usual(owner), factor))
        else:
            site.children.append(factor)
        self._loosen(site, site, 0.9)
        return True

    def wrap(self) -> bool:
        """Pass a sum through a function or a power: a link."""
        site, random = self.random.choice(self.sums), self.random
        size, values = self._usual(site), self.work.inner[site.row]
        if random.random() < 0.4:
            sign = math.copysign(1, values[0])
            scaled = [term(sign * t.value / size, *t.children) for t in site.children]
            factor = applied(SUM, *scaled, term(0.05), exponent=random.choice((1, 0.5, 2)))
            factor.free, size = True, sign * size
        else:
            piece = term(1, applied(SUM, *site.children))
            if len(site.children) == 1:
                piece, values = site.children[0], self.work.inner[site.children[0].row]
                size = math.copysign(size, piece.value)
            factor = self._function_of(self._loosen(piece, site, 0.7), values, site)
        site.children = [self._loosen(term(size, factor), site, 0.4)]
        return True

    def shift_input(self) -> bool:
        """Put x + c or x + c*z for x, here or everywhere: an inner variable."""
        random, inputs = self.random, [f for f in self.factors if f.kind == INPUT]
        chosen = random.choice(inputs)
        column, other = chosen.source, random.choice(self.columns[id(chosen)])
        ours, theirs = np.abs(self.rows.inputs[[column, other]]).mean(axis=1).tolist()
        step = random.choice((0.2, -0.1, -0.5, 1.0))
        added = term(step * ours)
        if other != column and random.random() < 0.6:
            added = term(random.choice((step * ours / theirs, -1, 1)), power(other))
        everywhere, rounded = random.random() < 0.4, random.random() < 0.6
        for factor in inputs:
            if factor is chosen or (everywhere and factor.source == column):
                factor.kind, factor.source = SUM, 0
                factor.children = [term(1, power(column)), added.copy()]
                if rounded:
                    factor.value = round(factor.value) or math.copysign(1, factor.value)
                factor.free = not rounded
                owner = self.above[id(factor)]
                if added.children and random.random() < 0.5:
                    owner.children = [
                        f for f in owner.children if f.kind != INPUT or f.source != other
                    ]
                self._loosen(owner, owner, 0.5)
        return True

    def remove(self) -> bool:
        node = self.random.choice(self.terms + [f for f in self.factors if f.children])
        owner = self.above[id(node)]
        owner.children.remove(node)
        if node.kind == TERM:
            rest = sum(self._usual(each) for each in owner.children)
            for each in owner.children:
                each.value *= self._usual(owner) / rest if owner.kind == SUM else 1
                self._loosen(each, each, 0.3)
        else:
            owner.value *= float(np.abs(self.work.base[node.row]).mean()) ** node.value
            self._loosen(owner, owner, 0.8)
        return bool(owner.children) or node.kind != TERM

    def swap(self) -> bool:
        """Another function of the same inner term, or another power of a bracket."""
        factor = self.random.choice([f for f in self.factors if f.kind >= SUM])
        owner = self.above[id(factor)]
        inner = self.random.choice([t for t in factor.children if t.children])
        if len(factor.children) > 1 and self.random.random() < 0.2:
            factor.kind, factor.value = self.random.choice([SUM, *self.grammar.functions]), 1.0
        elif self.random.random() < 0.5:
            new = self._function_of(inner, self.work.inner[inner.row], owner)
            owner.children[owner.children.index(factor)] = new
        else:
            exponent = self.random.choice(_BRACKET_POWERS)
            if factor.kind == EXP:
                factor.kind, factor.children = SUM, [term(1), *factor.children]
            for each in factor.children[1:] if factor.kind == SUM else ():
                each.value *= factor.value / exponent
            if factor.kind == SUM and EXP in self.grammar.functions and self.random.random() < 0.15:
                factor.kind, factor.children = EXP, factor.children[1:]
            factor.value = exponent
        self._loosen(owner, owner, 0.8)
        return True

    def round_off(self) -> bool:
        """Jump to simple numbers, which a descent may not reach."""
        parts = self.terms if self.random.random() < 0.5 else [self._site()]
        for part in parts:
            for factor in part.children:
                unit = 0.5 if factor.kind == SUM or self.random.random() < 0.15 else 1.0
                change = round(factor.value / unit) * unit - factor.value
                base = self.rows.inputs[factor.source] if factor.kind == INPUT else None
                base = self.work.base[factor.row] if base is None else base
                part.value /= float(np.abs(base).mean()) ** change
                factor.value, factor.free = factor.value + change, False
            part.children = [f for f in part.children if f.value]
        return True

    def refit(self) -> bool:
        for part in self.terms:
            self._loosen(part, part, 0.5 if part.children else 0.2)
        return True

    def expand(self) -> bool:
        """Multiply a bracket out, so that its terms can go their own ways."""
        factor = self.random.choice([f for f in self.factors if f.kind == SUM and f.value > 0.5])
        owner = self.above[id(factor)]
        factor.value -= 1
        parts = [
            _merged(term(owner.value * t.value, *owner.copy().children, *t.copy().children))
            for t in factor.children
        ]
        siblings = self.above[id(owner)].children
        siblings.remove(owner)
        siblings += [self._loosen(part, owner, 0.7) for part in parts]
        return True

    def borrow(self) -> bool:
        """Take a term or a factor of the mate, or of the law itself."""
        random = self.random
        donor = self.mate if self.mate and random.random() < 0.8 else self.tree
        part = random.choice([node for node in donor.walk()[1:] if node.children]).copy()
        if part.kind == TERM:
            site = random.choice([self.sums[0], *self.sums])
            part.value *= 0.1
            site.children.append(self._loosen(part, site, 0.4))
        elif part.kind != ARGUMENT:
            site = self._site()
            if random.random() < 0.3:
                site.children = [f for f in site.children if f.kind == INPUT]
            part.value *= random.choice((1, 1, 1, -1))
            site.children.append(part)
            self._loosen(site, site, 0.9)
        return part.kind != ARGUMENT

    def restart(self) -> bool:
        """Begin a part again as a link of a few random products of powers."""
        random = self.random
        site, columns = random.choice(self.grammar.open_parts(self.tree))
        size = math.copysign(self._usual(site) or 1.0, self.work.inner[site.row].sum())
        count, link = random.choice((1, 2, 2, 3, 3, 4)), random.choice((1, 1, -1, 0.5, -0.5, 0))
        parts = []
        for _ in range(count):
            part = term(1 / count)
            for column in random.sample(columns, min(random.randint(1, 3), len(columns))):
                exponent = random.choice((1, 1, 2, -1)) if column in self.grammar.positive else 1
                part.children.append(power(column, exponent))
                part.value /= float(np.abs(self.rows.inputs[column]).mean()) ** exponent
            parts.append(self._loosen(part, site))
        if link == 1:
            site.children = [term(size * part.value, *part.children) for part in parts]
        else:
            factor = applied(SUM, *parts, exponent=link) if link else applied(EXP, *parts)
            site.children = [self._loosen(term(size, factor), site)]
        return True


_MOVES: Sequence[tuple[Callable[[Breeder], bool], float]] = (
    (Breeder.add_term, 10), (Breeder.add_constant, 4), (Breeder.add_sibling, 10),
    (Breeder.add_bracket, 18), (Breeder.add_wave, 8), (Breeder.add_function, 10),
    (Breeder.wrap, 6), (Breeder.shift_input, 8), (Breeder.remove, 8), (Breeder.swap, 7),
    (Breeder.round_off, 5), (Breeder.refit, 2), (Breeder.expand, 2), (Breeder.borrow, 6),
    (Breeder.restart, 3),
)  # fmt: skip


def _merged(part: Node) -> Node:
    """The term with each input once."""
    inputs: dict[int, Node] = {}
    for factor in part.children[:]:
        if factor.kind == INPUT and inputs.setdefault(factor.source, factor) is not factor:
            inputs[factor.source].value += factor.value
            part.children.remove(factor)
    return part


def _anchor(bracket: Node) -> Node:
    return min(bracket.children, key=lambda each: abs(each.value) != 1)


def release(law: Node, positive: frozenset[int], exponents: bool, angles: bool = True) -> Node:
    """Free the coefficients, and perhaps the exponents and the simple rates of waves.

    One term of a bracket stays as it is, since the term around the bracket can make up for it.
    """
    for parent, node in law.pairs():
        if node.kind == TERM:
            anchor = parent.kind == SUM and parent is not law and node is _anchor(parent)
            held = not angles and parent.kind in (SIN, COS, LOG) and node.value in (1, -1, 2, 0.5)
            node.free = not anchor and not held
            for factor in node.children:
                if factor.kind == INPUT and exponents and not anchor and not held:
                    factor.free = factor.source in positive
    return law
