"""The tests of symmetry and separability, and the search for a law's parts."""

import numpy as np
import pytest

from pilus import gp
from pilus.gp.data.observations import make_observations
from pilus.gp.laws.declarations import grammar_of
from pilus.gp.laws.nodes import INPUT
from pilus.gp.laws.separation import separate
from pilus.gp.laws.surface import Surface
from pilus.gp.laws.tidying import tidy
from pilus.gp.laws.writing import formula_of, law_of

NAMES = ["a", "b", "c", "d"]
X = np.random.default_rng(0).uniform(1, 3, (400, 4))


@np.errstate(all="ignore")
def form_of(y):
    grammar = grammar_of(X, y, NAMES, ["*", "/", "pow"], {}, None, None)
    tests = separate(make_observations(X, y, None, NAMES, False), grammar)
    while True:
        try:
            next(tests)
        except StopIteration as end:
            return end.value


def values(law):
    return formula_of(tidy(law.copy(), frozenset(range(4))), NAMES, [])(X)


@pytest.mark.parametrize("logs", [False, True])
def test_the_surface_has_the_values_and_slopes_of_a_smooth_law(logs):
    a, b = X[:, :2].T
    surface = Surface(X[:, :2], a * np.sin(b), 1e-9, logs)
    assert surface(np.array([[1.7, 2.2]])) == pytest.approx(1.7 * np.sin(2.2), rel=1e-3)
    errors = surface.slopes() - np.column_stack([1 / a, 1 / np.tan(b)])
    assert np.median(np.abs(errors), axis=0).max() < 0.01


@pytest.mark.parametrize("inner", ["a - b", "a + 2*b", "a**2 + b**2", "a*b/c", "a - b*c"])
def test_an_inner_variable_is_found_beside_a_power_and_idle_columns(inner):
    truth = gp.parse(inner, NAMES)(X)
    form = form_of(X[:, 3] ** 2 * (2 + np.sin(2 * truth / np.ptp(truth))))
    ((variable,),) = (part.variables for part in form.parts)
    ranks = [each.argsort().argsort() for each in (values(variable), truth)]
    assert abs(np.corrcoef(*ranks)[0, 1]) > 0.9999


@pytest.mark.parametrize("sign", "+*")
def test_two_parts_are_told_apart_and_join_to_the_whole(sign):
    y = gp.parse(f"(2 + sin(a + a*b/2 + b)) {sign} log(c + c*d + d**2)", NAMES)(X)
    form = form_of(y)
    used = [
        {node.source for each in part.variables for node in each.walk() if node.kind == INPUT}
        for part in form.parts
    ]
    assert (form.product, sorted(map(sorted, used))) == (sign == "*", [[0, 1], [2, 3]])
    joined = form.joined(law_of(gp.parse(text, NAMES)) for text in ("a + 7", "a + 9"))
    first, second = (values(part.variables[0]) for part in form.parts)
    both = (first + 7) * (second + 9) / form.anchor, first + second + 16 - form.anchor
    np.testing.assert_allclose(values(joined), both[sign == "+"])


def test_noise_and_a_tangled_law_have_no_parts():
    assert form_of(np.random.default_rng(1).normal(size=len(X))) is None
    assert form_of(gp.parse("5 + sin(a + b*c/2) + log(b + d*a**2 + c**2)", NAMES)(X)) is None


def test_a_law_of_many_inputs_is_found_by_its_parts_also_across_a_resume(tmp_path):
    x = np.random.default_rng(0).uniform(1, 3, (700, 6))
    law = gp.parse("exp(-(a - b)**2/(2*c**2) - (d - e)**2/(2*f**2))", list("abcdef"))
    whole = gp.fit(x, y := law(x), seed=1, max_generations=90)
    np.testing.assert_allclose(whole.predict(1.2 * x), law(1.2 * x), atol=1e-8)
    for generations in 16, 90:
        resumed = gp.fit(x, y, seed=1, max_generations=generations, checkpoint=tmp_path, workers=2)
    assert (resumed.model.formula, resumed.evaluations) == (whole.model.formula, whole.evaluations)
