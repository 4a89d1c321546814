"""How many laws `pilus gp` recovers exactly.

    python benchmarks/gp_laws.py SET [NOISE] [units] [whole] [brief]

SET is tuning or held-out (the odd and even rows of the Feynman laws), sciences, compound or fresh.
NOISE is the standard deviation as a share of the target's root mean square, as in SRBench. With
`whole` among the words, the tests of symmetry and separability are left out; with
`brief`, a search has at most 80 generations. `SET operon` runs Operon instead, as in gp.py.
"""

import csv
import sys

from common import DATA, timed

import numpy as np
import sympy
from gp import operon
from gp_compound import COMPOUND, FRESH
from gp_sciences import FEYNMAN_UNITS, OTHER_UNITS, SCIENCES

from pilus import gp
from pilus.gp.examples import warm_up
from pilus.gp.laws.steps import Laws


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


def passes_srbench(found, truth, ranges, x):
    """With constants rounded to three digits, SymPy finds the difference from the truth constant,
    or the ratio to it. `found` is a SymPy expression."""
    symbols = [sympy.Symbol(name, positive=low > 0 or None, real=True) for name, (low, _) in ranges]

    def rounded(form, pi):
        form = form.subs(sympy.pi, pi)
        short = {f: sympy.Rational(f"{float(f):.3g}") for f in form.atoms(sympy.Float)}
        return form.xreplace(short | {sympy.Symbol(each.name): each for each in symbols})

    for pi in sympy.pi, np.pi:
        ours, theirs = rounded(found, pi), rounded(truth.sympy(), pi)
        for form, unit in (ours / theirs, 1), (ours - theirs, np.abs(truth(x)).mean()):
            # SymPy may take minutes to give up, so it is asked only where numbers agree.
            agrees = np.ptp(sympy.lambdify(symbols, form)(*x.T)) < 1e-7 * unit
            if agrees and sympy.simplify(form).is_constant():
                return True
    return False


def is_identical(found, truth, x):
    """Whether it is the same function to eight digits, however its constants are grouped."""
    return bool(np.all(np.abs(found(x) - truth(x)) <= 1e-8 * np.abs(truth(x))))


def units_of(name, text, ranges):
    """The inputs' units, and the target's as the formula gives it."""
    import pint

    units = {column: (FEYNMAN_UNITS | OTHER_UNITS.get(name, {}))[column] for column in ranges}
    formula, registry = gp.parse(text, list(ranges)), pint.get_application_registry()
    values = [registry.Quantity(np.mean(ranges[column]), units[column]) for column in ranges]
    with np.errstate(all="ignore"):
        target = formula.fold(values.__getitem__, gp.formula.formula.compute)
    return units | {"y": str(getattr(target, "units", ""))}


def recover(which, noise=0.0, units=False, generations=None):
    found = []
    for place, (name, text, ranges) in enumerate(laws(which)):
        truth, rng = gp.parse(text, list(ranges)), np.random.default_rng(place)
        y = truth(x := draw(ranges, 1000, rng))
        y += noise * np.sqrt(np.mean(y * y)) * rng.normal(size=len(y))
        more = {"units": units_of(name, text, ranges)} if units else {}
        more["max_generations"] = generations
        result, cpu = timed(gp.fit, x, y, columns=list(ranges), seed=1, progress=False, **more)
        ours, x = result.model.formulas[0], draw(ranges, 200, rng)
        print(f"{name:14} {cpu:5.1f} s  {ours}", end="  ", flush=True)
        with np.errstate(all="ignore"):
            short = ours.size <= 3 * truth.size + 5  # a longer one is only a close curve fit
            passes = short and passes_srbench(ours.sympy(), truth, ranges.items(), x)
            found.append((passes, passes or (short and is_identical(ours, truth, x)), cpu))
        print("exact" if passes else "regrouped" if found[-1][1] else "MISSED")
    exact, same, cpu = np.sum(found, axis=0)
    print(f"of {len(found)}: {exact:.0f} by SRBench's test, {same:.0f} with those regrouped")
    print(f"{cpu / len(found):.1f} CPU s a law")


def by_operon(which):
    """On every second law. Any formula of its front may pass, and numbers under 1e-4 count as 0."""
    found = []
    for place, (name, text, ranges) in list(enumerate(laws(which)))[::2]:
        truth, rng = gp.parse(text, list(ranges)), np.random.default_rng(place)
        y = truth(x := draw(ranges, 1000, rng))
        peer, x = operon("law", name, 80, 1, x=x, y=y), draw(ranges, 200, rng)
        names = {f"X{j}": sympy.Symbol(column) for j, column in enumerate(ranges, 1)}
        forms = (sympy.sympify(each, names) for each in peer["front"])
        forms = (f.xreplace({n: 0 for n in f.atoms(sympy.Float) if abs(n) < 1e-4}) for f in forms)
        with np.errstate(all="ignore"):
            finite = (form for form in forms if not form.has(sympy.zoo, sympy.nan))
            passes = any(passes_srbench(form, truth, ranges.items(), x) for form in finite)
        found.append((passes, peer["cpu"]))
        print(f"{name:14} {peer['cpu']:5.1f} s ", "exact" if passes else "MISSED", flush=True)
    exact, cpu = np.sum(found, axis=0)
    print(f"of {len(found)}: {exact:.0f} by SRBench's test, in {cpu / len(found):.1f} CPU s a law")


if __name__ == "__main__":
    if "operon" in sys.argv:
        sys.exit(by_operon(sys.argv[1]))
    warm_up()
    if "whole" in sys.argv:
        Laws._worth_separating = lambda *_: False
    noise = float((sys.argv[2:] or [0])[0])
    recover(sys.argv[1], noise, "units" in sys.argv, 80 if "brief" in sys.argv else None)
