"""Operon's side of gp.py, which runs it in the Python that has pyoperon==0.4.0. Prints JSON."""

import json
import sys
import time

import numpy as np
from pyoperon.sklearn import SymbolicRegressor


def fit(x, y, **settings):
    model = SymbolicRegressor(max_evaluations=10**12, max_length=50, n_threads=1, **settings)
    began = time.process_time()
    model.fit(np.asfortranarray(x), y)
    return model, time.process_time() - began


def quality(data, generations, seed):
    """Tuned: analytic quotient and Levenberg-Marquardt, on standardised columns."""
    x, y = data["x"], data["y"]
    centre, scale = x.mean(0), x.std(0) + (x.std(0) == 0)
    model, cpu = fit(
        (x - centre) / scale, (y - y.mean()) / y.std(), generations=generations,
        allowed_symbols="add,mul,aq,constant,variable", population_size=500,
        optimizer_iterations=5, random_state=seed,
    )  # fmt: skip
    guess = model.predict(np.asfortranarray((data["test_x"] - centre) / scale)) * y.std() + y.mean()
    r2 = 1 - np.mean((guess - data["test_y"]) ** 2) / data["test_y"].var()
    return {"r2": float(r2), "cpu": cpu, "formula": model.get_model_string(model.model_, 9)}


def law(data, generations, seed):
    """Every formula on its front of error against length, with the functions that laws need."""
    model, cpu = fit(
        data["x"], data["y"], generations=generations, population_size=500, optimizer_iterations=5,
        allowed_symbols="add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable",
        objectives=["r2", "length"], random_state=seed,
    )  # fmt: skip
    front = [model.get_model_string(each["tree"], 12) for each in model.pareto_front_]
    return {"cpu": cpu, "front": front}


def speed(data, generations, seed):
    """Its defaults. The mean size is sampled from shorter runs with the same seed."""
    sizes = []
    marks = sorted({1, generations // 8, generations // 3, generations} - {0})
    for mark in marks:
        model, cpu = fit(data["x"], data["y"], generations=mark, random_state=seed)
        sizes.append(np.mean([one.Genotype.Length for one in model.individuals_]))
    size = float(np.interp(np.arange(generations + 1), marks, sizes).mean())
    nodes = size * model.stats_["evaluation_count"]
    return {"rate": nodes * len(data["y"]) / cpu, "size": size, "cpu": cpu}


if __name__ == "__main__":
    job, path, generations, seed = sys.argv[1:]
    run = {"quality": quality, "law": law, "speed": speed}[job]
    print(json.dumps(run(np.load(path), int(generations), int(seed))))
