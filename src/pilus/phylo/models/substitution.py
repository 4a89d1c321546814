"""Substitution models: their free parameters, their rates and their eigensystems."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from pilus.numerics.alphabets import AMINO_ACIDS, BASES
from pilus.numerics.arrays import Floats
from pilus.phylo.models import proteins
from pilus.phylo.models.parameters import (
    COUNT,
    EXCHANGES,
    FREQUENCIES,
    INVARIANT,
    MODEL,
    MOST_FREE_RATES,
    RATES,
    SHAPE,
    SHARES,
    SPEED,
)

DNA_FAMILIES = (
    ("GTR", "SYM", "123450"), ("TVM", "TVMe", "123420"), ("TIM", "TIMe", "012230"),
    ("TIM2", "TIM2e", "121030"), ("TIM3", "TIM3e", "120130"), ("TN", "TNe", "010020"),
    ("K3Pu", "K3P", "012210"), ("TPM2u", "TPM2", "121020"), ("TPM3u", "TPM3", "120120"),
    ("HKY", "K80", "010010"), ("F81", "JC", "000000"),
)  # fmt: skip
"""Names with unequal and with equal frequencies, and which of the six exchanges are the same."""
DNA_MATRICES = {name: code for *names, code in DNA_FAMILIES for name in names}
PAIRS = {
    4: (np.array([1, 2, 3, 2, 3, 3]), np.array([0, 0, 0, 1, 1, 2])),
    20: np.tril_indices(20, -1),
}
"""The two states of each exchange."""


@dataclass(frozen=True)
class SubstitutionModel:
    """A model, with the values that the user has fixed.

    Attributes
    ----------
    frequencies
        "F" for counted or given ones, "FO" for fitted ones, "FQ" for equal ones, and "" for the
        matrix's own.
    rates, free_rates
        The number of rate categories, and whether they are free (+R) or a gamma's (+G).
    fixed_rates
        Of +R, each share and its rate.
    numbers
        Those of a matrix from a file.
    """

    matrix: str
    frequencies: str = ""
    rates: int = 1
    free_rates: bool = False
    invariant: bool = False
    ascertained: bool = False
    fixed_exchanges: tuple[float, ...] = ()
    fixed_frequencies: tuple[float, ...] = ()
    fixed_shape: tuple[float, ...] = ()
    fixed_rates: tuple[float, ...] = ()
    fixed_invariant: tuple[float, ...] = ()
    numbers: tuple[float, ...] = ()

    @property
    def protein(self) -> bool:
        return self.matrix not in DNA_MATRICES

    @property
    def states(self) -> int:
        return 20 if self.protein else 4

    @property
    def gamma(self) -> bool:
        return self.rates > 1 and not self.free_rates

    @cached_property
    def classes(self) -> list[list[int]]:
        """The exchanges of DNA that are the same, in the order of braces. GT's, at 1, come last."""
        code = DNA_MATRICES.get(self.matrix, "")
        digits = sorted(set(code), key=lambda digit: (digit == "0", digit))
        return [[k for k in range(6) if code[k] == digit] for digit in digits]

    @cached_property
    def name(self) -> str:
        return re.sub(r"\{.*?\}", "", self.text(self.start(np.ones(self.states))))

    def text(self, row: Floats) -> str:
        """The model with every value in braces, which `parse_model` and IQ-TREE read."""

        def braced(values: Floats) -> str:
            return "{" + ",".join(f"{value:.8g}" for value in values) + "}" if len(values) else ""

        parts = [self.matrix + braced(row[[same[0] for same in self.classes[:-1]]] / row[5])]
        if self.frequencies:
            shown = "" if self.frequencies == "FQ" else braced(self.state_frequencies(row))
            parts.append(self.frequencies + shown)
        if self.invariant:
            parts.append("I" + braced(row[[INVARIANT]]))
        if self.gamma:
            parts.append(f"G{self.rates}" + braced(row[[SHAPE]]))
        elif self.free_rates:
            rates, shares = self.categories(row)
            pairs = np.column_stack([shares / shares.sum(), rates * shares.sum()])[rates.argsort()]
            parts.append(f"R{self.rates}" + braced(pairs.ravel()))
        return "+".join(parts + ["ASC"] * self.ascertained)

    def fitted(self, row: Floats) -> str:
        """As `text`, but fitted frequencies are written as given ones."""
        return self.text(row).replace("+FO{", "+F{")

    def values(self, row: Floats) -> dict[str, float]:
        """The model's values by name."""
        values = {}
        if len(self.classes) > 2:
            pairs = "AC", "AG", "AT", "CG", "CT", "GT"
            values = {f"rate {pair}": row[k] / row[5] for k, pair in enumerate(pairs)}
        elif len(self.classes) == 2:
            values["kappa"] = row[1] / row[5]
        if self.gamma:
            values["gamma shape"] = row[SHAPE]
        elif self.free_rates:
            for k, (rate, share) in enumerate(sorted(zip(*self.categories(row), strict=True)), 1):
                values |= {f"category {k} rate": rate, f"category {k} share": share}
        if self.invariant:
            values["invariant share"] = row[INVARIANT]
        states = AMINO_ACIDS if self.protein else BASES
        for state, frequency in zip(states, self.state_frequencies(row), strict=True):
            values[f"frequency {state}"] = frequency
        return {name: float(value) for name, value in values.items()}

    def start(self, counted: Floats, number: int = 0) -> Floats:
        """The parameters from which fitting starts, given the frequencies that were counted."""
        row = np.ones(COUNT)
        row[[SHAPE, INVARIANT, MODEL, SPEED]] = 0.7, 0.1 * self.invariant, number, 1.0
        if len(self.classes) > 1:
            row[[1, 4]] = 4.0
        for same, value in zip(self.classes, self.fixed_exchanges, strict=False):
            row[same] = value
        for index, fixed in (SHAPE, self.fixed_shape), (INVARIANT, self.fixed_invariant):
            row[index] = fixed[0] if fixed else row[index]
        frequencies = row[FREQUENCIES : FREQUENCIES + self.states]
        if self.frequencies in ("F", "FO"):
            frequencies[:] = self.fixed_frequencies or counted
        elif self.protein and not self.frequencies:
            frequencies[:] = self._numbers[proteins.EXCHANGES :]
        if self.free_rates:
            spread = np.geomspace(0.1, 1.0 + self.rates / 2, self.rates)
            row[RATES : RATES + self.rates] = self.fixed_rates[1::2] or spread
            row[SHARES : SHARES + self.rates] = self.fixed_rates[::2] or 1.0
        return row

    @cached_property
    def free(self) -> list[list[int]]:
        """The groups of parameters that vary together.

        Where only ratios count, all the values vary nonetheless: that makes fitting quicker.
        """
        return [group for groups, _ in self._free_kinds for group in groups]

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The number of values that are estimated from the data, apart from lengths and speed."""
        counted = self.frequencies == "F" and not self.fixed_frequencies
        fitted = sum(len(groups) - ratios for groups, ratios in self._free_kinds)
        return fitted + counted * (self.states - 1)

    def state_frequencies(self, row: Floats) -> Floats:
        """The frequencies at equilibrium."""
        values = row[FREQUENCIES : FREQUENCIES + self.states]
        return np.asarray(values / values.sum())

    def categories(self, row: Floats) -> tuple[Floats, Floats]:
        """The rates and shares of the sites that vary. With the invariant ones the mean is 1."""
        varying = 1 - row[INVARIANT]
        if not self.free_rates:
            rates = gamma_rates(row[SHAPE], self.rates)
            return rates / varying, np.full(self.rates, varying / self.rates)
        rates, shares = row[RATES : RATES + self.rates], row[SHARES : SHARES + self.rates]
        shares = shares * (varying / shares.sum())
        return rates / (rates * shares).sum(), shares

    def eigensystem(self, row: Floats) -> tuple[Floats, Floats]:
        """Eigenvalues, ending with 0, and the left eigenvectors as rows, at a mean rate of 1."""
        frequencies = self.state_frequencies(row)
        exchanges = np.zeros((self.states, self.states))
        given = self._numbers[: proteins.EXCHANGES] if self.protein else row[EXCHANGES]
        exchanges[PAIRS[self.states]] = given
        exchanges += exchanges.T
        leaving, roots = (exchanges * frequencies).sum(axis=1), np.sqrt(frequencies)
        symmetric = exchanges * roots * roots[:, None] - np.diag(leaving)
        values, vectors = np.linalg.eigh(symmetric / (leaving * frequencies).sum())
        values[-1], vectors[:, -1] = 0.0, roots
        return values, vectors.T * roots

    @cached_property
    def _numbers(self) -> Floats:
        return np.array(self.numbers or proteins.published()[self.matrix])

    @property
    def _free_kinds(self) -> list[tuple[list[list[int]], bool]]:
        """Each kind of free parameter: its groups, and whether only their ratios count."""

        def each(first: int, count: int) -> list[list[int]]:
            return [[index] for index in range(first, first + count)]

        free_rates = self.free_rates and not self.fixed_rates
        kinds = (
            (len(self.classes) > 1 and not self.fixed_exchanges, self.classes, True),
            (self.frequencies == "FO", each(FREQUENCIES, self.states), True),
            (self.gamma and not self.fixed_shape, [[SHAPE]], False),
            (self.invariant and not self.fixed_invariant, [[INVARIANT]], False),
            (free_rates, each(RATES, self.rates), True),
            (free_rates, each(SHARES, self.rates), True),
        )
        return [(groups, ratios) for free, groups, ratios in kinds if free]


@lru_cache(maxsize=256)
def gamma_rates(shape: float, count: int) -> Floats:
    """The mean rates of equally likely slices of a gamma distribution of mean 1 (Yang 1994)."""
    if count == 1:
        return np.ones(1)
    from scipy.special import gammainc, gammaincinv

    cuts = gammainc(shape + 1, gammaincinv(shape, np.arange(count + 1) / count))
    return np.asarray((cuts[1:] - cuts[:-1]) * count)


@cache
def candidates(protein: bool, ascertained: bool) -> tuple[SubstitutionModel, ...]:
    """The models that `auto` chooses from. It starts with the first."""
    if protein:
        matrices = [(name, kind) for kind in ("", "F") for name in proteins.published()]
    else:
        matrices = [(unequal, "F") for unequal, _, _ in DNA_FAMILIES]
        matrices += [(equal, "FQ" * ("TPM" in equal)) for _, equal, _ in DNA_FAMILIES]
    rates = [(4, False), (1, False), *((count, True) for count in range(2, MOST_FREE_RATES + 1))]
    return tuple(
        SubstitutionModel(*matrix, *categories, invariant, ascertained)
        for invariant in (False, True)[: 2 - ascertained]
        for categories in rates
        for matrix in matrices
    )


def crossed(matrix: SubstitutionModel, rates: SubstitutionModel) -> SubstitutionModel:
    """One model's matrix and frequencies, with another's rates across sites."""
    return dataclasses.replace(rates, matrix=matrix.matrix, frequencies=matrix.frequencies)
