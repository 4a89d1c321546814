"""Three toys prove that the protocols carry the tools: a ragged space, self-scoring, restarts."""

from dataclasses import dataclass

import numpy as np
import pytest

import pilus
from contract import assert_repeatable
from pilus.api.options import RunOptions
from pilus.api.run import run_plan
from pilus.engine.protocols import Fitness, Search, Work
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import Settings
from pilus.numerics.streams import below, generator


@dataclass(frozen=True)
class Words:
    """Words of 1 to `room` letters from a to d, as two arrays: letters and lengths."""

    size: int = 6
    room: int = 12

    def sample(self, stream, count):
        rng = generator(stream)
        return rng.integers(0, 4, (count, self.room)), rng.integers(1, self.room + 1, count)

    def encode(self, genomes):
        letters = [["abcd".index(c) for c in word.ljust(self.room, "a")] for word in genomes]
        return np.array(letters), np.array([len(word) for word in genomes])

    def decode(self, genes, row):
        return "".join("abcd"[letter] for letter in genes[0][row, : genes[1][row]])

    def cut(self, stream, genes, rows, lengths, start):
        lengths = np.minimum(lengths, genes[1][rows])
        letters = np.zeros((len(rows), lengths.max(initial=0)), int)
        for i, (row, length) in enumerate(zip(rows, lengths, strict=True)):
            first = below(stream, genes[1][row] - length + 1)
            letters[i, :length] = genes[0][row, first : first + length]
        return letters, lengths

    def splice(self, stream, pieces, which, genes, rows):
        changed = np.zeros(len(rows), bool)
        for i, (piece, row) in enumerate(zip(which, rows, strict=True)):
            word = genes[0][row, : genes[1][row]].tolist()
            first = below(stream, len(word) + 1)
            word[first : first + below(stream, 4)] = pieces[0][piece, : pieces[1][piece]]
            if len(word) <= self.room:
                genes[0][row, : len(word)], genes[1][row], changed[i] = word, len(word), True
        return changed


def misspelling(word, goal="abcdcba"):
    return sum(a != b for a, b in zip(word, goal, strict=False)) + abs(len(word) - len(goal))


@pytest.mark.parametrize(
    "algorithm",
    [pilus.PETRI(size=60, dishes=3, payload="segment"), pilus.RIGA(), pilus.VEGA()],
    ids=["petri", "riga", "vega"],
)
def test_gene_transfer_works_on_a_ragged_space(algorithm, tmp_path):
    def run(max_generations=4, **options):
        return pilus.minimize(
            misspelling, Words(), algorithm=algorithm, seed=1, max_generations=max_generations,
            **options,
        )  # fmt: skip

    assert run(300, target=0).best == "abcdcba"
    assert_repeatable(run, tmp_path)


class Ones(Fitness):
    signs = (-1.0,)

    def score(self, genes, rows, evaluation_id):
        return genes[0][rows].sum(axis=1, keepdims=True).astype(float)


@dataclass(frozen=True)
class Climb:
    """Tries one flip on each member, five members a call, and scores the change itself."""

    def __call__(self, dish):
        members, first = dish.members, dish.memory.get("climb", 0)
        last = min(first + 5, first + dish.allowance, len(members))
        for row in range(first, last):
            locus = below(dish.stream, dish.space.size)
            members.scores[row] -= 1 - members.genes[0][row, locus]
            members.genes[0][row, locus] = 1
        dish.memory["climb"] = last % len(members)
        dish.settled = last == len(members) and bool(members.genes[0].all())
        return Work(last - first, finished=last == len(members), starved=last == first)


def climbing(size=12, **more):
    return Search(pilus.Bits(20), Ones(), [Climb()], size, **more)


def test_a_self_scoring_step_keeps_to_its_allowance(tmp_path):
    def run(**options):
        plan = climbing(dishes=2, meetings=[pilus.Transduction(every=5, payload="segment")])
        return run_plan(plan, Settings.of({}), RunOptions(seed=1, **options))

    assert (run().fitness, run().stop_reason) == (20, "converged")
    assert run(max_evaluations=101).evaluations == 101
    assert_repeatable(run, tmp_path)


class Doubling:
    """Three searches, each with twice the members of the last."""

    def search(self, memory):
        done = len(memory.get("bests", []))
        return climbing(2 << done, until=Stops(max_generations=4)) if done < 3 else None

    def absorb(self, memory, dishes, reason):
        memory.setdefault("bests", []).append(-dishes[0].best.score)


def test_restarts_share_one_budget_history_and_best(tmp_path):
    def run(**options):
        return run_plan(Doubling(), Settings.of({}), RunOptions(seed=3, **options))

    result = run()
    assert result.stop_reason == "completed"
    assert result.evaluations == 5 * (2 + 4 + 8)
    assert result.fitness == max(result.state.plan_memory["bests"]) == result.best.sum()
    assert result.history["search"].tolist() == [0] * 5 + [1] * 5 + [2] * 5
    assert_repeatable(run, tmp_path)
