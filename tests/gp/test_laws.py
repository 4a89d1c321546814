"""The search for laws: its kernels against NumPy, and what users get from it."""

import math
from random import Random

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from pilus import InputError, gp
from pilus.gp.data.observations import make_observations
from pilus.gp.laws import evaluation
from pilus.gp.laws.declarations import definitions, grammar_of
from pilus.gp.laws.moves import Breeder
from pilus.gp.laws.nodes import FREE, GIVEN, KIND, STATE, TERM, VALUE, table_of, tree_of
from pilus.gp.laws.problem import Problem
from pilus.gp.laws.tidying import factored, tidy
from pilus.gp.laws.writing import formula_of, law_of

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 5, (150, 3))
NAMES = ["a", "b", "c"]
TABLE = dict(zip(NAMES, X.T, strict=True))
POSITIVE = frozenset(range(3))
ALL = "+ * / pow exp log sin cos tanh asin atan abs min max".split()  # noqa: SIM905
GRAMMAR = grammar_of(X, X[:, 0], NAMES, ALL, definitions(["g(u, v) = u/(1 + v**2)"]), None, None)


def values(text, x=X):
    return gp.parse(text, NAMES)(x)


def found(text, x=X, noise=0.0, **options):
    y = values(text, x) * (1 + noise * np.random.default_rng(1).normal(size=len(x)))
    return gp.fit(x, y, columns=NAMES, seed=1, **({"max_generations": 60} | options))


def test_the_vector_exp_and_log_match_libm():
    for x in np.random.default_rng(0).uniform(-690, 690, 300).tolist():
        assert evaluation.exp(x) == pytest.approx(math.exp(x), rel=1e-15)
        assert evaluation.log(math.exp(x)) == pytest.approx(x, rel=1e-15)
    assert math.isnan(evaluation.log(-1.0)) and math.isnan(evaluation.exp(math.nan))
    assert (evaluation.exp(-1e30), evaluation.exp(800.0)) == (0, math.inf)


@np.errstate(all="ignore")
def test_random_laws_compute_as_their_formulas_with_right_slopes_and_tidy_to_the_same():
    y = values("a*sin(b) + c")
    sample, random = Problem(make_observations(X, y, None, NAMES, False), GRAMMAR).many, Random(1)
    start = tidy(
        law_of(gp.parse("1.3*a*cos(b/2 + 4) + max(a, c)*(c + 0.3*b)**1.7", NAMES)), POSITIVE
    )
    rows, checked, kinds = sample.rows[0], 0, set()
    breeder = Breeder(sample.unfitted(start, 0), sample, random)
    for tree in filter(None, (breeder.child(start) for _ in range(250))):
        table = table_of(tree, GRAMMAR.macros)
        work = evaluation.workspace(len(table), len(y))
        if not evaluation.forward(table, rows, work) < 1e12:
            continue
        output, residuals = work.inner[0].copy(), work.residuals.copy()
        for form in (
            tree_of(table),
            tidy(tree_of(table), POSITIVE),
            factored(tree_of(table), POSITIVE),
        ):
            np.testing.assert_allclose(
                formula_of(form, NAMES, GRAMMAR.macros)(X), output, 1e-6, 1e-6
            )
        i = random.choice(np.flatnonzero(table[:, STATE] == FREE).tolist())
        table[(table[:, STATE] != GIVEN) & (table[:, KIND] == TERM), STATE] = 0  # no centring
        evaluation.backward(table, rows, work)
        slope, step = work.slopes[i].copy(), 1e-7 * (abs(table[i, VALUE]) or 1)
        table[i, VALUE] += step
        evaluation.forward(table, rows, work)
        error = np.abs((residuals - work.residuals) / step - slope)
        assert np.median(error) <= 1e-3 * np.abs(slope).mean() + 1e-12 / step
        checked, kinds = checked + 1, kinds | set(table[:, KIND].tolist())
    assert checked > 100 and len(kinds) == 14


@pytest.mark.parametrize(
    "law",
    [
        "a/b",
        "sqrt(a*b/c)",
        "0.023*a**0.8*b**0.4",
        "a*b/(4*pi*c**2)",
        "cos(a)",
        "sin(10*a)",
        "1/(a + 230)",
        "c*(1 - exp(-a/b))**2",
    ],
)
def test_a_law_comes_out_as_it_is_written(law):
    assert found(law).model.formula == law


def test_a_shifted_sine_is_a_cosine_and_common_factors_come_out():
    law = tidy(law_of(gp.parse(f"sin(a - {3 * math.pi / 2})", NAMES)), POSITIVE)
    assert str(formula_of(law, NAMES, [])) == "cos(a)"
    assert found("a*b*c + a*b").model.formula == "a*b*(c + 1)"


def test_a_tiny_power_less_one_is_a_logarithm():
    y = values("c*log(a/b)") + np.random.default_rng(0).normal(0, 0.02, len(X))
    start = "1000*c*((a/b)**0.001 - 1)"
    result = gp.fit(TABLE, y, start=start, seed=1, max_generations=0)
    np.testing.assert_allclose(result.predict(X), values("c*log(a/b)"), 1e-12)


def test_poles_and_edges_that_the_data_call_for_are_kept_and_named():
    signed = X * RNG.choice([-1, 1], X.shape)
    assert found("1/a", signed).model.formula == "1/a"
    model = found("1/sqrt(1 - a**2)", X / 5.2).model
    with pytest.warns(RuntimeWarning, match=r"1 of 2 rows.*\(from 0\) 1$"):
        np.testing.assert_allclose(model.predict([[-0.6, 0, 0], [2, 0, 0]]), [1.25, np.nan])


def test_a_large_formula_follows_a_trend():
    x = np.random.default_rng(0).uniform(0, 1, (400, 14)) * np.append(10, np.ones(13))
    y = x @ np.append(10, np.arange(4, 17) / 4) + 2 * x[:, 3] * x[:, 4] + RNG.normal(0, 0.1, 400)
    model = gp.fit(x, y, seed=1, max_generations=12).model
    far = np.column_stack([[10, 30], np.full((2, 13), 0.5)])
    assert model.size > 40 and np.ptp(model.predict(far)) == pytest.approx(200, rel=0.02)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_target_over_many_decades_gets_its_law(weighted):
    x = 10 ** np.random.default_rng(2).uniform(0, 3, (300, 3))
    weights = values("3.7*a*b**2", x) ** -2.0 if weighted else None
    result = found("3.7*a*b**2", x, 0.02, weights=weights, max_generations=6)
    assert result.model.formula.endswith("*a*b**2")
    assert result.fits[0].noise == ("absolute" if weighted else "relative")
    ((_, value, error),) = result.constants
    assert value == pytest.approx(3.7, rel=0.005)
    assert error == pytest.approx(3.7 * 0.02 / 300**0.5, rel=0.15)


def test_eight_planets_give_keplers_law_and_not_a_curve_through_them():
    a = [57.9, 108.2, 149.6, 228.0, 778.5, 1432, 2867, 4515]
    table = {"a": a, "T": [88, 224.7, 365.2, 687, 4331, 10747, 30589, 59800]}
    model = gp.fit(table, "T", seed=1, max_generations=20).model
    assert model.size <= 14
    assert model.predict({"a": [413.7]}) == pytest.approx(1680, rel=0.005)  # Ceres


def test_standard_errors_are_scipys():
    y = values("7.3*exp(-0.62*a)") + np.random.default_rng(3).normal(0, 0.02, len(X))
    result = gp.fit(TABLE, y, template="k()*exp(-r()*a)", seed=1, max_generations=3)
    best, covariance = curve_fit(lambda a, k, r: k * np.exp(-r * a), X[:, 0], y, [7, 1])
    _, sizes, errors = zip(*result.constants, strict=True)
    np.testing.assert_allclose(np.abs(sizes), best, rtol=0.01)
    np.testing.assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=0.1)


@pytest.mark.parametrize(
    ("law", "options", "word"),
    [
        ("max(a, b)", {"functions": "+ * max"}, "max("),
        ("c*abs(a - b)", {"functions": "+ - * abs"}, "abs("),
        ("asin(a/6)", {}, "asin("),
        ("b*a/(1 + exp(-a))", {"functions": "+ *", "define": ["s(u) = u/(1 + exp(-u))"]}, "exp("),
        ("(a**2 + 1)*exp(-1.7/b)", {"template": "f(a)*exp(-g(b))"}, "exp("),
    ],
)
def test_further_functions_and_templates(law, options, word, tmp_path):
    found(law, **options).model.save(tmp_path / "model.json")
    model = gp.load_model(tmp_path)
    assert word in model.formula
    np.testing.assert_allclose(model.predict(X[::-1] * 1.1), values(law, X[::-1] * 1.1), 1e-8, 1e-9)


def test_every_formula_agrees_with_the_units():
    units = {"a": "km", "b": "s", "c": "m/s", "y": "m"}
    result = found("a + b*c*sin(a)", units=units, max_generations=8)  # the truth does not agree
    assert len(result.candidates) > 1
    for model, _ in result.candidates:  # a change of units changes only the prediction's
        np.testing.assert_allclose(model.predict(X * [3, 2, 1.5]), 3 * model.predict(X), 1e-4)
    exact = found("a*exp(-b*c/a)", units=units).model
    assert exact.formula == "a*exp(-b*c/a)"


def test_several_targets_pass_laws_and_are_stored(tmp_path):
    table = TABLE | {"u": values("a/(b + 2*c)"), "v": values("a*b/(b + 2*c)")}
    result = gp.fit(table, ["u", "v"], seed=1, max_generations=60)
    result.save(tmp_path)
    expected = np.column_stack([table["u"], table["v"]])
    np.testing.assert_allclose(gp.load_model(tmp_path).predict(TABLE), expected, 1e-9)
    assert "Residuals: v" in (tmp_path / "report.html").read_text()
    noisy = expected + RNG.normal(0, 0.05, expected.shape)
    assert gp.fit(X, noisy, seed=1, max_generations=5).counts["gifts tried"] > 0
    assert not gp.fit(X, noisy, seed=1, max_generations=5, transfer_every=0).counts


def test_groups_share_a_form_and_get_their_own_constants(tmp_path):
    rates = {name: round(0.11 + 0.13 * k, 2) for k, name in enumerate("ABCDEFGHIJKLMNO")}
    table = pd.DataFrame({"t": X[:, 0], "run": list(rates) * 10})
    table["y"] = 8.4 * np.exp(-table["run"].map(rates) * table["t"])
    result = gp.fit(table, "y", groups="run", seed=1, max_generations=20)
    assert result.model.formula == "8.4*exp(k1*t)"
    wanted = {"": -8.4} | {f"k1[{g}]": k for g, k in rates.items()}
    assert {c.name: -c.value for c in result.constants} == wanted
    result.save(tmp_path, report=False)
    np.testing.assert_allclose(gp.load_model(tmp_path).predict(table), table["y"], 1e-9)


def test_the_errors_of_shared_and_own_constants_are_those_of_one_joint_fit():
    from scipy.optimize import curve_fit

    def rate(c, half, *tops):
        return np.repeat(tops, 40) * c / (half + c)

    rng = np.random.default_rng(1)
    table = pd.DataFrame({"c": rng.uniform(0.1, 3, 80), "state": np.repeat(["a", "b"], 40)})
    table["y"] = rate(table.c, 0.57, 205, 164) + np.tile(rng.normal(0, 5, 40), 2)
    options = {"groups": "state", "template": "a()*c/(b() + c)", "max_generations": 10}
    constants = gp.fit(table, "y", seed=1, **options).constants
    values, covariance = curve_fit(rate, table.c, table.y, [0.5, 200, 160])
    assert [c.name for c in constants] == ["", "k1[a]", "k1[b]"]
    assert [c.value for c in constants] == pytest.approx(values, rel=0.02)
    assert [c.error for c in constants] == pytest.approx(covariance.diagonal() ** 0.5, rel=0.1)


@pytest.mark.parametrize(("noise", "snapped"), [(0.0, True), (0.08, False)])
def test_a_shared_constant_becomes_a_multiple_of_pi_only_if_it_is_sharp(noise, snapped):
    table = pd.DataFrame({"c": np.tile([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 4)})
    table["state"] = np.repeat(["a", "b"], 12)
    errors = np.repeat([noise, -noise, noise, -noise], 6)
    table["y"] = (
        np.repeat([205.3, 163.7], 12) * table.c / (1 / (6 * np.pi) + table.c) * (1 + errors)
    )
    options = {"groups": "state", "template": "a()*c/(b() + c)", "max_generations": 10}
    assert ("pi" in gp.fit(table, "y", seed=1, **options).model.formula) == snapped


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": {"a": "m", "y": "s"}}, "no product of the inputs"),
        ({"units": {"a": "blorps", "y": "s"}}, "'blorps'"), ({"units": {"a": "m"}}, "the target"),
        ({"units": {"z": "m", "y": "m"}}, "'z'"), ({"template": "a*b"}, "free part"),
        ({"template": "f(a + 1)"}, "columns' names"), ({"define": ["sinh"]}, "define a function"),
        ({"define": ["f(u) = h(u)"]}, "calls h"), ({"functions": ["+", np.sinh]}, "as a formula"),
        ({"template": "f(a)", "loss": "absolute"}, "squared loss"),
    ],
)  # fmt: skip
def test_bad_declarations_are_named(options, message):
    with pytest.raises(InputError, match=message):
        found("a", **options)
