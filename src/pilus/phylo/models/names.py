"""Reading a model's name, which means what it means in IQ-TREE."""

from __future__ import annotations

import math
import os
import re
import warnings
from dataclasses import replace

from pilus.errors import InputError
from pilus.phylo.models import proteins
from pilus.phylo.models.parameters import LOWER, MOST_FREE_RATES, SHAPE, UPPER
from pilus.phylo.models.substitution import DNA_FAMILIES, DNA_MATRICES, SubstitutionModel

MOST_RATES = 32
_ALIASES = {
    "JC69": "JC", "K2P": "K80", "HKY85": "HKY", "TN93": "TN", "TRN": "TN", "TNEF": "TNe",
    "TRNEF": "TNe", "TRNE": "TNe", "TN93EF": "TNe", "K81": "K3P", "TPM1": "K3P", "K81U": "K3Pu",
    "K81UF": "K3Pu", "K3PUF": "K3Pu", "TPM1U": "K3Pu", "TPM1UF": "K3Pu", "TPM2UF": "TPM2u",
    "TPM3UF": "TPM3u", "TIM1": "TIM", "TIM1UF": "TIM", "TIMEF": "TIMe", "TIM1EF": "TIMe",
    "TIM2EF": "TIM2e", "TIM3EF": "TIM3e", "TVMEF": "TVMe", "REV": "GTR", "MTREV24": "mtREV",
}  # fmt: skip
_UNEQUAL = {equal: unequal for unequal, equal, _ in DNA_FAMILIES}
_PART = re.compile(r"([A-Z][A-Z\d.]*)(?:\{([^{}]*)\})?(?:\+(?!$)|$)")
_FORM = (
    "write a matrix such as HKY, TN, GTR, LG, mtMAM or a PAML file, then any of +F, +FO, +FQ, +I, "
    "+G4, +R3 and +ASC, as in GTR+F+G4; or auto"
)


def matrix_named(name: str) -> str | None:
    """The usual spelling of a matrix's name, if it is known."""
    known = {own.upper(): own for own in (*DNA_MATRICES, *proteins.published())}
    return (known | _ALIASES).get(name.upper())


def parse_model(text: str) -> SubstitutionModel:
    """Read a name such as GTR+F+G4, in which braces fix values: HKY{4.0}+G4{0.5}."""
    text = str(text).strip()
    heads = [text[: plus.start()] for plus in re.finditer(r"\+|$", text)]
    path = next((x for x in heads if not matrix_named(x) and os.path.isfile(x)), None)
    compact = "".join(("FILE" + text[len(path) :] if path else text).upper().split())
    found = list(_PART.finditer(compact))
    if not found or "".join(match[0] for match in found) != compact:
        raise InputError(f"cannot read the model {text!r}, and it names no file; {_FORM}")
    if not (matrix := path or matrix_named(found[0][1])):
        raise InputError(f"the model {text!r} has no known matrix, and names no file; {_FORM}")

    def values(match: re.Match[str], count: int, low: float, high: float) -> tuple[float, ...]:
        try:
            given = () if match[2] is None else tuple(map(float, re.split("[,/]", match[2])))
        except ValueError:
            given = (math.nan,)
        if given and (len(given) != count or not all(low <= x <= high for x in given)):
            wanted = f"{count} number(s) from {low:g} to {high:g}" if count else "no values"
            raise InputError(f"in the model {text!r}, {match[1]} takes {wanted} in braces")
        return given

    model = SubstitutionModel(matrix, numbers=proteins.read_paml(path) if path else ())
    model = replace(
        model,
        frequencies="F" * (matrix in _UNEQUAL.values()),
        fixed_exchanges=values(found[0], len(model.classes[:-1]), 1e-12, 1e12),
    )
    for match in found[1:]:
        part = match[1]
        count = int(part[1:] or 4) if re.fullmatch(r"[GR][0-9]{0,2}", part) else 0
        if part in ("F", "FU", "FQ", "FO"):
            given = values(match, (part in ("F", "FU")) * model.states, 1e-9, 1)
            model = replace(model, frequencies=part.removesuffix("U"), fixed_frequencies=given)
        elif part == "I":
            model = replace(model, invariant=True, fixed_invariant=values(match, 1, 0, 0.99))
        elif count and model.rates > 1:
            raise InputError(f"the model {text!r} has two kinds of rates; keep one +G or +R")
        elif part[0] == "G" and 2 <= count <= MOST_RATES:
            shape = values(match, 1, LOWER[SHAPE], UPPER[SHAPE])
            model = replace(model, rates=count, fixed_shape=shape)
        elif part[0] == "R" and 2 <= count <= MOST_FREE_RATES:
            given = values(match, 2 * count, 1e-12, 1e9)
            model = replace(model, rates=count, free_rates=True, fixed_rates=given)
        elif part == "ASC" and not values(match, 0, 0, 0):
            model = replace(model, ascertained=True)
        else:
            raise InputError(f"the model {text!r} has the unknown part +{part}; {_FORM}")
    if model.invariant and model.ascertained:
        raise InputError(f"the model {text!r} has +I, but +ASC means no constant sites; drop one")
    return _with_own_frequencies(model, text)


def _with_own_frequencies(model: SubstitutionModel, text: str) -> SubstitutionModel:
    """A matrix of equal frequencies keeps them.

    IQ-TREE's versions differ on TPM2 and TPM3, so those are written with their frequencies.
    """
    if model.matrix not in _UNEQUAL:
        return model
    unequal = model.frequencies in ("F", "FO")
    if model.matrix.startswith("TPM"):
        return (
            replace(model, matrix=_UNEQUAL[model.matrix])
            if unequal
            else replace(model, frequencies="FQ")
        )
    if unequal:
        warnings.warn(
            f"in {text}, +{model.frequencies} has no effect, as in IQ-TREE: {model.matrix} has "
            f"equal frequencies. For others, write {_UNEQUAL[model.matrix]}",
            stacklevel=2,
        )
    return replace(model, frequencies="", fixed_frequencies=())
