"""Your own space, in plain Python: text of any length, with every kind of gene transfer on it."""

from difflib import SequenceMatcher

import pilus


def random(rng):
    return "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), rng.integers(1, 12)))


def piece(text, length, rng):
    start = rng.integers(len(text))
    return text[start : start + length]


def graft(text, piece, rng):
    start = rng.integers(len(text) + 1)
    return text[:start] + piece + text[start + rng.integers(4) :]


def unlikeness(text):
    return 1 - SequenceMatcher(None, text, "plasmid").ratio()


space = pilus.CustomSpace(random, piece, graft, size=6)
algorithm = pilus.RIGA(size=50, dishes=3, transduction=pilus.Transduction(payload="segment"))
result = pilus.minimize(unlikeness, space, algorithm=algorithm, target=0, seed=1)
print(result)
