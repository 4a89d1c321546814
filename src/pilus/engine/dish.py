"""A dish (an island): its state, and how it moves through a list of steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from pilus.engine.archive import Archive
from pilus.engine.population import Genes, Population, beats_key
from pilus.engine.protocols import Fitness, Measured, Memory, Search, Space, Step, Work
from pilus.engine.tasks import Tasks, TaskState, run_stretch
from pilus.engine.trials import SPARED, Answers, Trials, excess
from pilus.errors import AnswerError, InputError
from pilus.numerics.arrays import Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import bits, new_stream

UNLIMITED = 2**62
ARRIVALS_KEPT = 500
NOT_SAVED = {"saved": False}


@dataclass(slots=True, eq=False)
class Dish:
    """One population with everything that can change its future.

    Attributes
    ----------
    members
        The living population. A step may replace it, at any size.
    brood
        Offspring or trials on their way in. Free for reuse once they have been admitted.
    best
        The best ever scored here. The loop offers it every batch, and the members after each
        `Work`; a self-scoring step offers what it discards, if that could be better.
    memory
        The steps' own state, each under its own name.
    counts
        Tallies for the result, such as infections tried and kept.
    generation
        The one under way in this search; 0 during the opening.
    step, phase
        The place in the list of steps, and that step's earlier calls in this generation.
    waiting
        "members" or "brood" while that population is being scored.
    settled
        Set by a step when the dish has converged. Its remaining generations are skipped, unless
        a meeting clears it.
    tasks, due
        While a step's tasks are running: how far they are, and the list itself.
    trials
        Its evaluations in this search and those before, if the fitness is `recorded`.
    pending
        The genomes that a `Queue` has handed out, and whose scores have not come back.
    arrivals
        The latest genomes that were scored although no step waited for them.
    allowance
        The evaluations that a self-scoring step may use in this call.
    cache
        Scratch that is never saved, so it must be bit-equal to its recomputation.
    """

    index: int
    stream: Stream
    members: Population
    brood: Population
    best: Archive = field(default_factory=Archive)
    memory: Memory = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    generation: int = 0
    step: int = 0
    phase: int = 0
    waiting: str = ""
    evaluations: int = 0
    failures: int = 0
    settled: bool = False
    tasks: TaskState | None = None
    trials: Trials = field(default_factory=Trials)
    pending: list[Genes] = field(default_factory=list)
    arrivals: list[Population] = field(default_factory=list)
    due: Tasks | None = field(default=None, init=False, metadata=NOT_SAVED)
    measured: Measured | None = field(init=False, metadata=NOT_SAVED)
    space: Space = field(init=False, metadata=NOT_SAVED)
    fitness: Fitness = field(init=False, metadata=NOT_SAVED)
    allowance: int = field(default=UNLIMITED, init=False, metadata=NOT_SAVED)
    cache: dict[str, Any] = field(default_factory=dict, init=False, metadata=NOT_SAVED)

    def bind(self, search: Search) -> None:
        """Give the dish the inputs that a checkpoint or a worker's copy leaves out."""
        self.space, self.fitness = search.space, search.fitness
        self.measured = search.space if isinstance(search.space, Measured) else None

    def task_stream(self, index: int) -> Stream:
        """The random stream of one of the tasks that a step is about to list."""
        return new_stream(self.stream[0], index)

    def breed(self, parents: Ints) -> Population:
        """Make the brood a copy of the given members, reusing its arrays where they fit."""
        brood, members = self.brood, self.members
        fits = brood.scores.shape == (len(parents), members.scores.shape[1])
        for number, array in enumerate(brood.genes):
            fits = fits and array.strides == members.genes[number].strides
        if fits:
            brood.fill(members, parents)
        else:
            self.brood = members.take(parents)
        return self.brood

    def count(self, name: str, amount: int) -> None:
        """Add to a tally."""
        self.counts[name] = self.counts.get(name, 0) + int(amount)

    def begin_generation(self, steps: Sequence[Step]) -> None:
        """Go back to the first step, unless settled."""
        self.generation += 1
        self.step = len(steps) if self.settled else 0

    def advance(
        self, steps: Sequence[Step], run_tasks: Callable[[Tasks, TaskState], None] = run_stretch
    ) -> Work | None:
        """Run steps until a batch is waiting, a step reports `Work`, or none is left."""
        end = len(steps)
        while self.step < end:
            # Python calls a method that is named far sooner than it calls its object.
            reply = self.due or steps[self.step].__call__(self)
            if reply is None:
                self.step += 1
                self.phase = 0
                continue
            if type(reply) is Tasks:
                self.due = reply
                self.tasks = state = self.tasks or TaskState()
                run_tasks(reply, state)
                if len(state.answers) < len(reply.items):
                    return Work(finished=False)
                self.due = self.tasks = None
                bits(self.stream)  # so that the next tasks get other streams
                reply = reply.then(state.finished()) or Work()
            if reply is self.brood or reply is self.members:
                self.phase += 1
                self.waiting = "brood" if reply is self.brood else "members"
                break
            elif isinstance(reply, Work) and reply.evaluations <= self.allowance:
                self.evaluations += int(reply.evaluations)
                self.best.offer(self.members)
                if reply.finished and not reply.starved:
                    self.step += 1
                    self.phase = 0
                elif not reply.starved:
                    self.phase += 1
                return reply
            else:
                raise InputError(
                    f"the step {steps[self.step]!r} must return None, dish.members, dish.brood, "
                    "Tasks, or Work within dish.allowance"
                )
        return None

    @property
    def batch(self) -> Population:
        """The population that is waiting for scores."""
        return self.brood if self.waiting == "brood" else self.members

    def unscored(self) -> Ints:
        """The waiting rows. Once there are none, the batch is closed and the dish can advance."""
        batch = self.brood if self.waiting == "brood" else self.members
        rows = batch.changed.nonzero()[0]
        if not len(rows):
            self.best.offer(batch)
            self.waiting = ""
        return rows

    @property
    def constrained(self) -> bool:
        """Whether there are constraints: declared ones, or those that the fitness has given."""
        return self.fitness.constrained or self.trials.width > 0

    def commit(self, rows: Ints, values: Floats) -> None:
        """Store what the fitness gave for some waiting rows."""
        self._store(self.brood if self.waiting == "brood" else self.members, rows, values)

    def receive(self, genes: Genes, values: Floats) -> None:
        """Store what the fitness gave for genomes that no step waits for."""
        batch = Population.unscored(genes, self.members.scores.shape[1])
        self._store(batch, np.arange(len(batch)), values)
        self.best.offer(batch)
        self.arrivals = [*self.arrivals[-ARRIVALS_KEPT:], batch]

    def _store(self, batch: Population, rows: Ints, answers: Floats) -> None:
        fitness, values, trials = self.fitness, answers, self.trials
        if fitness.recorded and (trials.width or type(answers) is Answers):
            trials.check(answers)
        if values.shape[1] - fitness.constrained != batch.scores.shape[1]:
            values = self._reconcile(batch, np.asarray(values))
        if type(answers) is Answers:
            values = np.asarray(values)
            if answers.constraints is not None and not fitness.constrained:
                values = np.column_stack([values, excess(answers.constraints)])
            if spared := sum(SPARED in note for note in (answers.notes or {}).values()):
                self.count("calls spared", spared)
                self.failures -= spared
        key = self.best.violation, self.best.score
        failures, better = _commit(
            values,
            rows,
            _as_array(fitness.signs),
            key,
            batch.scores,
            batch.violation,
            batch.changed,
        )
        self.failures += failures
        self.evaluations += len(rows)
        if fitness.recorded:
            if better or trials.count <= trials.room:
                trials.record(batch, rows, answers, key, fitness.compiled)
            else:
                trials.count += len(rows)

    def _reconcile(self, batch: Population, values: Floats) -> Floats:
        """Widen a lone NaN, or learn the number of objectives from the first real answer."""
        fitness = self.fitness
        expected, objectives = batch.scores.shape[1], values.shape[1] - fitness.constrained
        if np.isnan(values[:, 0]).all():
            wide = np.full((len(values), expected + fitness.constrained), np.nan)
            if fitness.constrained:
                wide[:, -1] = values[:, -1]
            return wide
        valued = self.evaluations > self.failures + self.counts.get("calls spared", 0)
        if fitness.objectives is not None or valued:
            raise AnswerError(
                f"the fitness gave {objectives} values for a genome, not {expected}; for several "
                "objectives give a direction for each, and always return the same number"
            )
        self.trials.whole()
        for population in self.members, self.brood, batch, *self.trials.parts, *self.arrivals:
            population.scores = np.full((len(population), objectives), np.inf)
        self.best = Archive()
        return values


_as_array = cache(np.array)  # for a tuple, a kernel is compiled again at each length


@kernel(allocates=False)
def _commit(
    values: Floats, rows: Ints, signs: Floats, key: tuple[float, float],
    scores: Floats, violation: Floats, changed: Flags,
) -> tuple[int, bool]:  # fmt: skip
    """Store values as scores. Gives the failures, and whether any row is better than the key."""
    objectives = scores.shape[1]
    constrained = values.shape[1] > objectives
    failures, better = 0, False
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        missed = values[i, objectives] if constrained else 0.0
        scores[row, 0] = signs[0] * values[i, 0]
        failed = np.isnan(missed) | np.isnan(values[i, 0])
        for k in range(1, objectives):
            scores[row, k] = signs[min(k, len(signs) - 1)] * values[i, k]
            failed |= np.isnan(values[i, k])
        violation[row] = missed
        changed[row] = False
        if failed:
            failures += 1
            violation[row] = missed if missed > 0.0 else np.inf  # it still shows the way
            for k in range(objectives):
                scores[row, k] = np.inf
        better |= beats_key(violation[row], scores[row, 0], key)
    return failures, better
