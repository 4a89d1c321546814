"""Substitution models: their names, their free parameters and their eigensystems.

A genome's `parameters` are the six exchange rates of DNA (AC, AG, AT, CG, CT, GT), the gamma
shape, the share of invariant sites, and which of the run's models it follows.
"""

from __future__ import annotations

import dataclasses
import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from pilus.errors import InputError
from pilus.numerics.alphabets import AMINO_ACIDS, BASES
from pilus.numerics.arrays import Floats
from pilus.phylo.models.proteins import PROTEIN_MATRICES

SHAPE, INVARIANT, MODEL = 6, 7, 8
LOWER = np.array([1e-4] * 6 + [0.02, 1e-6])
UPPER = np.array([1e4] * 6 + [1000.0, 0.99])
MOST_RATES = 32

# The exchange rates that each free value of a DNA model sets.
_DNA: dict[str, list[list[int]]] = {
    "JC": [], "K80": [[1, 4]], "HKY": [[1, 4]], "GTR": [[0], [1], [2], [3], [4]],
}  # fmt: skip
_ALIASES = {"JC69": "JC", "K2P": "K80", "HKY85": "HKY"}
_PART = re.compile(r"([A-Z][A-Z\d]*)(?:\{([^{}]*)\})?(?:\+(?!$)|$)")
_FORM = (
    "write JC, K80, HKY or GTR for DNA, or LG, WAG or JTT for protein, then any of +F, +FQ, +I, "
    "+G4 and +ASC, as in GTR+F+G4; or auto"
)


@dataclass(frozen=True)
class SubstitutionModel:
    """A model, with the values that the user has fixed.

    Attributes
    ----------
    frequencies
        "F" for counted or given ones, "FQ" for equal ones, "" for the matrix's own.
    rates
        The number of gamma categories; 1 without +G.
    """

    matrix: str
    frequencies: str = ""
    rates: int = 1
    invariant: bool = False
    ascertained: bool = False
    fixed_exchanges: tuple[float, ...] = ()
    fixed_frequencies: tuple[float, ...] = ()
    fixed_shape: tuple[float, ...] = ()
    fixed_invariant: tuple[float, ...] = ()

    @property
    def protein(self) -> bool:
        return self.matrix in PROTEIN_MATRICES

    @property
    def name(self) -> str:
        return re.sub(r"\{.*?\}", "", self.text(self.start(0), np.zeros(0)))

    def text(self, parameters: Floats, counted: Floats) -> str:
        """The model with every value in braces, which `parse_model` reads back."""

        def braced(values: Floats) -> str:
            return "{" + ",".join(f"{value:.8g}" for value in values) + "}" if len(values) else ""

        free = [group[0] for group in _DNA.get(self.matrix, [])]
        parts = [self.matrix + braced(parameters[free] / parameters[5])]
        if self.frequencies:
            shown = braced(self.state_frequencies(counted)) if self.frequencies == "F" else ""
            parts.append(self.frequencies + shown)
        if self.invariant:
            parts.append("I" + braced(parameters[[INVARIANT]]))
        if self.rates > 1:
            parts.append(f"G{self.rates}" + braced(parameters[[SHAPE]]))
        return "+".join(parts + ["ASC"] * self.ascertained)

    def values(self, parameters: Floats, counted: Floats) -> dict[str, float]:
        """The model's values by name."""
        values = {}
        if self.matrix == "GTR":
            pairs = "AC", "AG", "AT", "CG", "CT", "GT"
            values = {f"rate {p}": parameters[i] / parameters[5] for i, p in enumerate(pairs)}
        elif self.matrix in ("K80", "HKY"):
            values["kappa"] = parameters[1]
        if self.rates > 1:
            values["gamma shape"] = parameters[SHAPE]
        if self.invariant:
            values["invariant share"] = parameters[INVARIANT]
        states = AMINO_ACIDS if self.protein else BASES
        for state, frequency in zip(states, self.state_frequencies(counted), strict=True):
            values[f"frequency {state}"] = frequency
        return {name: float(value) for name, value in values.items()}

    def start(self, number: int) -> Floats:
        """The parameters from which fitting starts, for the run's model of that number."""
        parameters = np.array([1.0] * 6 + [0.7, 0.1 * self.invariant, number])
        if self.matrix in ("K80", "HKY", "GTR"):
            parameters[[1, 4]] = 4.0
        for group, value in zip(_DNA.get(self.matrix, []), self.fixed_exchanges, strict=False):
            parameters[group] = value
        for index, fixed in (SHAPE, self.fixed_shape), (INVARIANT, self.fixed_invariant):
            parameters[index] = fixed[0] if fixed else parameters[index]
        return parameters

    def free(self) -> list[list[int]]:
        """The groups of parameters that vary together.

        All six rates of GTR vary, though only their ratios count: that makes fitting quicker.
        """
        groups = [] if self.fixed_exchanges else list(_DNA.get(self.matrix, []))
        groups += [[5]] * (len(groups) == 5)
        groups += [[SHAPE]] * (self.rates > 1 and not self.fixed_shape)
        return groups + [[INVARIANT]] * (self.invariant and not self.fixed_invariant)

    def degrees_of_freedom(self, tips: int) -> int:
        """The number of values estimated from the data, branch lengths included."""
        counted = self.frequencies == "F" and not self.fixed_frequencies
        free = self.free()
        return 2 * tips - 3 + len(free) - ([5] in free) + counted * (19 if self.protein else 3)

    def state_frequencies(self, counted: Floats) -> Floats:
        """The frequencies at equilibrium, given those counted in the alignment."""
        if self.frequencies == "F":
            values = np.array(self.fixed_frequencies or counted)
        elif self.protein and not self.frequencies:
            values = _published(self.matrix)[190:]
        else:
            values = np.ones(20 if self.protein else 4)
        return np.asarray(values / values.sum())

    def eigensystem(self, parameters: Floats, frequencies: Floats) -> tuple[Floats, Floats]:
        """Eigenvalues, ending with 0, and the left eigenvectors as rows, at a mean rate of 1."""
        states = len(frequencies)
        exchanges = np.zeros((states, states))
        if self.protein:
            exchanges[np.tri(20, k=-1, dtype=bool)] = _published(self.matrix)[:190]
        else:
            exchanges[[1, 2, 3, 2, 3, 3], [0, 0, 0, 1, 1, 2]] = parameters[:6]
        exchanges += exchanges.T
        leaving, roots = (exchanges * frequencies).sum(axis=1), np.sqrt(frequencies)
        symmetric = exchanges * roots * roots[:, None] - np.diag(leaving)
        values, vectors = np.linalg.eigh(symmetric / (leaving * frequencies).sum())
        values[-1], vectors[:, -1] = 0.0, roots
        return values, vectors.T * roots


@lru_cache(maxsize=64)
def gamma_rates(shape: float, count: int) -> Floats:
    """The mean rates of equally likely slices of a gamma distribution of mean 1 (Yang 1994)."""
    if count == 1:
        return np.ones(1)
    from scipy.special import gammainc, gammaincinv

    cuts = gammainc(shape + 1, gammaincinv(shape, np.arange(count + 1) / count))
    return np.asarray((cuts[1:] - cuts[:-1]) * count)


def candidates(protein: bool, ascertained: bool) -> list[SubstitutionModel]:
    """The models that `auto` chooses from."""
    if protein:
        bases = [SubstitutionModel(name, kind) for kind in ("", "F") for name in PROTEIN_MATRICES]
    else:
        bases = [
            SubstitutionModel("GTR", "F"),
            SubstitutionModel("HKY", "F"),
            SubstitutionModel("K80"),
            SubstitutionModel("JC"),
        ]
    return [
        dataclasses.replace(base, rates=rates, invariant=invariant, ascertained=ascertained)
        for rates, invariant in ((4, False), (4, True), (1, True), (1, False))
        for base in bases
        if not (ascertained and invariant)
    ]


def parse_model(text: str) -> SubstitutionModel:
    """Read a name such as GTR+F+G4, in which braces fix values: HKY{4.0}+G4{0.5}."""
    compact = "".join(str(text).upper().split())
    found = list(_PART.finditer(compact))
    if not found or "".join(match[0] for match in found) != compact:
        raise InputError(f"cannot read the model {text!r}; {_FORM}")
    matrix = _ALIASES.get(found[0][1], found[0][1])
    if matrix not in _DNA and matrix not in PROTEIN_MATRICES:
        raise InputError(f"the model {text!r} has no known matrix; {_FORM}")

    def values(match: re.Match[str], count: int, low: float, high: float) -> tuple[float, ...]:
        try:
            given = () if match[2] is None else tuple(map(float, re.split("[,/]", match[2])))
        except ValueError:
            given = (math.nan,)
        if given and (len(given) != count or not all(low <= x <= high for x in given)):
            wanted = f"{count} number(s) from {low:g} to {high:g}" if count else "no values"
            raise InputError(f"in the model {text!r}, {match[1]} takes {wanted} in braces")
        return given

    exchanges = values(found[0], len(_DNA.get(matrix, [])), 1e-8, 1e8)
    model = SubstitutionModel(matrix, "F" * (matrix in ("HKY", "GTR")), fixed_exchanges=exchanges)
    change = dataclasses.replace
    for match in found[1:]:
        part = match[1]
        if part in ("F", "FQ"):
            given = values(match, (part == "F") * (20 if model.protein else 4), 1e-6, 1)
            model = change(model, frequencies=part, fixed_frequencies=given)
        elif part == "I":
            model = change(model, invariant=True, fixed_invariant=values(match, 1, 0, 0.99))
        elif re.fullmatch(r"G\d{0,2}", part) and 2 <= int(part[1:] or 4) <= MOST_RATES:
            shape = values(match, 1, LOWER[SHAPE], UPPER[SHAPE])
            model = change(model, rates=int(part[1:] or 4), fixed_shape=shape)
        elif part == "ASC" and not values(match, 0, 0, 0):
            model = change(model, ascertained=True)
        else:
            raise InputError(f"the model {text!r} has the unknown part +{part}; {_FORM}")
    if model.invariant and model.ascertained:
        raise InputError(f"the model {text!r} has +I, but +ASC means no constant sites; drop one")
    return model


@cache
def _published(matrix: str) -> Floats:
    return np.array(PROTEIN_MATRICES[matrix].split(), float)
