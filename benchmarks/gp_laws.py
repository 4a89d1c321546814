"""How many laws `pilus gp` recovers exactly.

    python benchmarks/gp_laws.py SET [NOISE] [units]

SET is tuning or held-out (the odd and even rows of the Feynman laws), or sciences. NOISE is the
standard deviation as a share of the target's root mean square, as in SRBench.
"""

import csv
import re
import sys

from common import DATA, timed

import numpy as np
import sympy
from gp_compound import COMPOUND, FRESH
from gp_sciences import FEYNMAN_UNITS, OTHER_UNITS, SCIENCES

from pilus import gp
from pilus.gp.examples import warm_up


def laws(which):
    """Each law's name, formula and the ranges of its inputs."""
    if which in (written := {"sciences": SCIENCES, "compound": COMPOUND, "fresh": FRESH}):
        return written[which]
    with open(DATA / "gp" / "feynman.csv", encoding="utf-8-sig") as file:
        rows = [row for row in csv.reader(file) if row[0]][1:]
    found = []
    for row in rows[which == "held-out" :: 2]:
        triples = zip(row[5::3], row[6::3], row[7::3], strict=False)
        found.append((row[0], row[3], {v: (float(a), float(b)) for v, a, b in triples if v}))
    return found


def draw(ranges, count, rng):
    """Uniform values, or log-uniform ones where a range covers two decades."""
    return np.column_stack(
        [
            np.exp(rng.uniform(np.log(low), np.log(high), count))
            if 0 < 100 * low <= high
            else rng.uniform(low, high, count)
            for low, high in ranges.values()
        ]
    )


def is_exact(found, truth, x):
    """SRBench's test, by numbers: with constants rounded to three digits, the difference from the
    truth or the ratio to it is constant. Formulas that pass unrounded pass too. One of
    over thrice the truth's size is a close curve fit, and fails."""

    def rounded(expression):
        floats = expression.atoms(sympy.Float)
        return expression.xreplace({f: sympy.Float(f"{float(f):.3g}") for f in floats})

    symbols = [sympy.Symbol(name) for name in truth.names]
    pairs = [(found(x), truth(x))]
    for numeric in (lambda e: e), (lambda e: e.subs(sympy.pi, np.pi)):
        forms = (rounded(numeric(formula.sympy())) for formula in (found, truth))
        pairs.append([sympy.lambdify(symbols, form)(*x.T) + 0 * x[:, 0] for form in forms])
    return found.size <= 3 * truth.size + 5 and any(
        np.ptp(ours / theirs) < 1e-7 * abs(np.mean(ours / theirs))
        or np.all(np.abs(ours - theirs - np.median(ours - theirs)) < 1e-7 * np.abs(theirs))
        for ours, theirs in pairs
    )


def units_of(name, text, ranges):
    """The inputs' units, and the target's as the formula gives it."""
    import pint

    units = {column: (FEYNMAN_UNITS | OTHER_UNITS.get(name, {}))[column] for column in ranges}
    formula, registry = gp.parse(text, list(ranges)), pint.get_application_registry()
    values = [registry.Quantity(np.mean(ranges[column]), units[column]) for column in ranges]
    with np.errstate(all="ignore"):
        target = formula.fold(values.__getitem__, gp.formula.formula.compute)
    return units | {"y": str(getattr(target, "units", ""))}


def recover(which, noise=0.0, units=False, only=""):
    found, seconds = [], []
    for place, (name, text, ranges) in enumerate(laws(which)):
        if not re.search(only, name):
            continue
        truth, rng = gp.parse(text, list(ranges)), np.random.default_rng(place)
        y = truth(x := draw(ranges, 1000, rng))
        y += noise * np.sqrt(np.mean(y * y)) * rng.normal(size=len(y))
        more = {"units": units_of(name, text, ranges)} if units else {}
        result, cpu = timed(gp.fit, x, y, columns=list(ranges), seed=1, progress=False, **more)
        with np.errstate(all="ignore"):
            found.append(is_exact(result.model.formulas[0], truth, draw(ranges, 200, rng)))
        seconds.append(cpu)
        verdict = "exact " if found[-1] else "MISSED"
        print(f"{name:12} {verdict} {cpu:5.1f} s  {result.model.formula[:150]}", flush=True)
    print(f"{sum(found)} of {len(found)}, in {np.mean(seconds):.1f} CPU s a law")


if __name__ == "__main__":
    warm_up()
    recover(sys.argv[1], float((sys.argv[2:] or [0])[0]), "units" in sys.argv)
