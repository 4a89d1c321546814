"""Text, SymPy and model.json compute what `predict` computes."""

import json

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from pilus import InputError, gp
from pilus.gp.formula.formula import PLAIN, Builder
from pilus.gp.methods import make_method

RNG = np.random.default_rng(0)
X = RNG.integers(1, 200, (120, 3)).astype(float)
Y = X[:, 0] / (X[:, 1] + 9) + np.log(X[:, 2]) * np.sin(X[:, 0] / 50) + RNG.normal(0, 0.1, 120)
NEW = np.vstack([X, np.zeros(3), -X[:5], 50 * X[:5]])


def by_sympy(model, x):
    return sympy.lambdify(sympy.symbols(model.names), model.sympy())(*x.T)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", gp.METHODS)
def test_every_form_agrees_with_predict(name, tmp_path):
    method = make_method(name, size=40, max_size=None if name == "sums" else 30)
    result = gp.fit(X, Y, method=method, seed=2, max_generations=25)
    for model, _ in result.candidates:
        expected = model.formulas[0](NEW)
        assert np.isfinite(expected[: len(X) if name == "sums" else None]).all()
        names = PLAIN | {"pi": np.pi} | dict(zip(model.names, NEW.T, strict=True))
        np.testing.assert_allclose(eval(model.formula, names), expected, 1e-9, 1e-9)
        np.testing.assert_allclose(by_sympy(model, NEW), expected, 1e-7, 1e-7)
        np.testing.assert_allclose(gp.parse(model.formula, model.names)(NEW), expected, 1e-9, 1e-9)
        if name == "sums":
            nodes = sum(1 for _ in sympy.preorder_traversal(model.sympy()))
            assert nodes == pytest.approx(model.size, rel=0.1)
    result.model.save(tmp_path / "model.json")
    assert gp.load_model(tmp_path) == result.model


def test_protected_operators_survive_substitution():
    formula = gp.parse("pdiv(a, b) + tdiv(a, b) + byte(a * 100) + plog(b)")
    expected = 0 + 3 + 44 + np.log(1e-20)
    assert formula([[3, 0]])[0] == pytest.approx(expected)
    assert float(formula.sympy().subs({"a": 3, "b": 0})) == pytest.approx(expected)


def test_odd_names_stay_names():
    names = ["flow (m3/s)", "lambda", "a`b$%", "E"]
    formula = gp.parse("`flow (m3/s)`^2 - `lambda` * `a``b$%` / E", names)
    assert formula([[3, 2, 4, 8]]) == [8]
    assert gp.parse(str(formula), names) == formula
    assert {symbol.name for symbol in formula.sympy().free_symbols} == set(names)
    assert r"\mathrm{a`b\$\%}" in formula.latex()


def test_a_program_too_large_to_write_out_names_its_parts():
    builder = Builder()
    step = builder.input(0)
    for _ in range(200):
        step = builder.apply("sin", builder.apply("+", step, step))
    formula = builder.formula(step, ["x"])
    *parts, last = str(formula).split("\n")
    exec("\n".join(parts), names := PLAIN | {"x": 0.3})
    assert eval(last, names) == formula([[0.3]])[0]
    with pytest.raises(InputError, match="use its text"):
        formula.sympy()


@pytest.mark.parametrize(
    "damage",
    [
        {"format": 3}, {"inputs": []}, {"classes": [1]}, {"lags": [0]}, {"formulas": []},
        {"formulas": [{"steps": [["print", 0]], "listing": []}]},
        {"formulas": [{"steps": [["sin", 0]], "listing": []}]},
        {"formulas": [{"steps": [["number", "1"]], "listing": []}]},
    ],
)  # fmt: skip
def test_a_damaged_model_is_refused(damage, tmp_path):
    gp.Model((gp.parse("2 * x"),)).save(path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(InputError, match=r"model\.json"):
        gp.load_model(path)


@pytest.mark.parametrize(
    "text", ["open('f')", "x.real", "(" * 500 + "x" + ")" * 500, "x+" * 9000 + "x"]
)
def test_only_arithmetic_of_bounded_depth_is_parsed(text):
    with pytest.raises(InputError):
        gp.parse(text)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*"x2+-*/^(),` ", "sin(", "aq(", "1e999", ".5"]), max_size=12))
def test_any_text_gives_a_formula_or_a_message(words):
    try:
        formula = gp.parse("".join(words), ["x"])
    except InputError as error:
        assert "formula" in str(error)
    else:
        np.testing.assert_allclose(gp.parse(str(formula), ["x"])([[1.5]]), formula([[1.5]]))
