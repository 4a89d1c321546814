"""Thirty related curve fits, each alone and with gene transfer between them."""

import numpy as np

import pilus

TIMES = np.linspace(0, 6, 60)


def ringing(p):
    height, damping, frequency, phase = p
    return height * np.exp(-damping * TIMES) * np.sin(frequency * TIMES + phase)


def error(p, signal):
    return np.mean((ringing(p) - signal) ** 2)


rng = np.random.default_rng(1)
signals = [ringing([2, 0.3, 9, 1] * rng.lognormal(0, 0.03, 4)) for _ in range(30)]
space = pilus.Real([0.2, 0, 1, -np.pi], [3, 1, 12, np.pi])

print("Thirty damped oscillations, each fitted to a mean squared error of 1e-6")
for transfer, name in (False, "each alone"), (True, "with gene transfer"):
    fits = pilus.minimize_many(error, space, args=signals, target=1e-6, transfer=transfer, seed=1)
    solved = sum(fit.stop_reason == "target" for fit in fits)
    print(f"{name:20} {solved} solved in {fits.evaluations:,} evaluations")
