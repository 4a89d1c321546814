"""The default method on real tables, beside linear models; and what passing laws gains.

python benchmarks/gp_tables.py [untidy|classes|splits|targets|groups] [COUNT] [GENERATIONS]
"""

import sys
import warnings
from itertools import product

from common import DATA, header, row, timed

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pilus import gp
from pilus.gp.examples import warm_up

SIX = "airfoil", "concrete", "tower", "chemical", "yacht", "energy"
FAMILIES = [
    tuple(f"{top}/sqrt(1 - b**2/(40*c**2))" for top in ("a*b", "(a - b*d)", "a")),
    ("a*b/(exp(a*b/(4*c*d)) - 1)", "1/(exp(a*b/(4*c*d)) - 1)", "a**3/(exp(a*b/(4*c*d)) - 1)"),
    ("a/(1 + a + b/c + d**2)", "b/(1 + a + b/c + d**2)", "c*d/(1 + a + b/c + d**2)"),
    ("a*tanh(b*c/(3*d))", "b*c - d*tanh(b*c/(3*d))", "tanh(b*c/(3*d))**2/a"),
]  # fmt: skip
GROUPED = [
    "{0}*exp(-t*{1}/20)*cos({2}*t/2)", "{0}*t/({1} + t + t**2/(4*{2}))",
    "{0}/(1 + 9*{1}*exp(-{2}*t/3))", "{0}*(1 - exp(-{1}*t/9))**2 + {2}",
]  # fmt: skip


def untidy(count=5, penguins=20):
    header("table", "one-hot linear R2", "Pilus R2", "nodes", "CPU s")
    for name, target in ("mpg", "mpg"), ("penguins", "body_mass_g"), ("diamonds", "price"):
        table, found = pd.read_csv(DATA / "gp" / f"{name}.csv"), []
        coded = pd.get_dummies(table.dropna().drop(columns=[target, "name"], errors="ignore"))
        for seed in range(penguins if name == "penguins" else count):
            train, test = train_test_split(table, random_state=seed)
            result, cpu = timed(gp.fit, train, target, seed=seed)
            train, test = train.dropna(), test.dropna()
            line = LinearRegression().fit(coded.loc[train.index], train[target])
            guesses = line.predict(coded.loc[test.index]), result.predict(test)
            found.append((*(r2_score(test[target], g) for g in guesses), result.model.size, cpu))
        row(name, *np.mean(found, axis=0))


def classes(count=5):
    header(
        "table", "accuracy: logistic", "Pilus", "log loss: logistic", "Pilus", "characters", "CPU s"
    )
    for name in "iris", "wine", "breast_cancer", "digits":
        (x, y), found = getattr(datasets, f"load_{name}")(return_X_y=True), []
        for seed in range(count):
            x1, x2, y1, y2 = train_test_split(x, y, random_state=seed, stratify=y)
            ours, cpu = timed(gp.SymbolicClassifier(random_state=seed).fit, x1, y1)
            both = make_pipeline(StandardScaler(), LogisticRegression()).fit(x1, y1), ours
            losses = (log_loss(y2, model.predict_proba(x2)) for model in both)
            found.append(
                (*(m.score(x2, y2) for m in both), *losses, len("".join(ours.formula_)), cpu)
            )
        row(name, *np.mean(found, axis=0))


def splits(count=50, generations=None):
    """A blow-up is a split with an undefined prediction, or a test R2 below 0."""
    header("table", "mean R2", "least", "blow-ups", "CPU s")
    for name in SIX:
        table, found = pd.read_csv(DATA / "gp" / f"{name}.csv").drop(columns="split"), []
        for seed in range(count):
            train, test = train_test_split(table, random_state=seed)
            result, cpu = timed(gp.fit, train, "target", seed=seed, max_generations=generations)
            error = np.mean((result.predict(test) - test["target"].to_numpy()) ** 2)
            found.append((np.nan_to_num(1 - error / test["target"].var(ddof=0), nan=-1), cpu))
        scores, cpu = np.transpose(found)
        row(name, scores.mean(), scores.min(), int((scores < 0).sum()), cpu.mean())


def targets(count=5):
    """Families of three laws with a common part, in at most 40 generations."""
    header("laws passed", "exact", "of", "CPU s")
    for every in None, 0:
        exact, seconds = [], 0
        for seed in range(count):
            x = np.random.default_rng(seed).uniform(1, 5, (500, 4))
            for family in FAMILIES:
                y = np.column_stack([gp.parse(text, "abcd")(x) for text in family])
                result, cpu = timed(
                    gp.fit, x, y, seed=seed, transfer_every=every, max_generations=40
                )
                exact += (np.abs(result.predict(x) - y).max(axis=0) < 1e-8 * y.std(axis=0)).tolist()
                seconds += cpu
        row("no" if every == 0 else "yes", sum(exact), len(exact), seconds)


def groups(count=5):
    """Four groups of 60 rows, each with its own three constants, in at most 40 generations."""
    header("laws passed", "exact", "of", "mean generations", "CPU s")
    for every in None, 0:
        found = []
        for seed, form in product(range(count), GROUPED):
            rng = np.random.default_rng(seed)
            t, constants = rng.uniform(0.1, 10, (4, 60)), rng.uniform(1.5, 4, (4, 3)).round(2)
            laws = (gp.parse(form.format(*own), ["t"]) for own in constants)
            y = np.concatenate([law(own[:, None]) for law, own in zip(laws, t, strict=True)])
            table = {"t": t.ravel(), "run": np.repeat(list("ABCD"), 60), "y": y}
            settings = {"seed": seed, "transfer_every": every}
            result, cpu = timed(gp.fit, table, "y", groups="run", max_generations=40, **settings)
            error = np.abs(result.predict(table) - y).max()
            found.append((error < 1e-8 * y.std(), result.generations, cpu))
        exact, generations, cpu = np.sum(found, axis=0)
        row("no" if every == 0 else "yes", int(exact), len(found), generations / len(found), cpu)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    warm_up()
    jobs = {job.__name__: job for job in (untidy, classes, splits, targets, groups)}
    jobs[sys.argv[1]](*map(int, sys.argv[2:]))
