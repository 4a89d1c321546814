"""PETRI's Michalewicz experiment at the paper's size, with and without transduction."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu

import pilus

REPLICATES, GENERATIONS = 15, 700
problem = pilus.problems.michalewicz(10)
figure = Figure(figsize=(7, 4), layout="constrained")
axes = figure.add_subplot(xlabel="generation", ylabel="mean fitness of a dish", ylim=(7, 9.8))

print(f"Michalewicz: 4 dishes of 500, {GENERATIONS} generations, {REPLICATES} replicates")
print(f"{'final mean fitness of a dish':30}  median    s.d.")
samples = []
for rate, name in enumerate(["without transduction", "with transduction"]):
    petri = pilus.PETRI(dishes=4, size=500, transduction_rate=rate)
    runs = [
        pilus.maximize(problem, algorithm=petri, max_generations=GENERATIONS, seed=seed)
        for seed in range(rate * REPLICATES, (rate + 1) * REPLICATES)
    ]
    # (generation, replicate, dish)
    means = np.stack([run.history["mean"].to_numpy().reshape(-1, 4) for run in runs], axis=1)
    print(f"{name:30}  {np.median(means[-1]):6.3f}  {means[-1].std(ddof=1):6.3f}")
    samples.append(means[-1].mean(axis=1))  # dishes that exchange genes are not independent
    low, median, high = np.quantile(means, [0.25, 0.5, 0.75], axis=(1, 2))
    axes.plot(median, label=name)
    axes.fill_between(range(len(median)), low, high, alpha=0.2)

print(f"Mann-Whitney test of the replicates: p = {mannwhitneyu(*samples).pvalue:.2g}")
axes.axhline(problem.optimum, color="grey", linestyle=":", label="optimum")
axes.legend(loc="lower right", title="median and quartiles")
figure.savefig("demo.png", dpi=120)
print("saved demo.png")
