"""The one generation loop, as a machine that asks for scores and is told them."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import TypeAlias

from pilus.engine.dish import UNLIMITED, Dish
from pilus.engine.history import summarise
from pilus.engine.population import Genes, Population, join
from pilus.engine.protocols import Plan, Search, Step, check_steps
from pilus.engine.state import BETWEEN_GENERATIONS, State
from pilus.engine.stops import Progress, Stops
from pilus.engine.tasks import Tasks, TaskState, run_stretch
from pilus.engine.trials import Trials
from pilus.errors import InputError, check_memory
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.streams import new_stream

IDLE_LIMIT = 1000
NO_KEY = (math.inf, math.inf)


Report: TypeAlias = tuple[tuple[float, float], int, tuple[float, ...] | None]
"""A dish at the end of a generation: its best key, the gains of its front, and its summary."""


def report(dish: Dish, summarised: bool) -> Report:
    """Report on a dish, with its columns of the history if they are wanted."""
    best = dish.best
    gains = best.gains if dish.members.scores.shape[1] > 1 else 0
    return (best.violation, best.score), gains, summarise(dish) if summarised else None


@dataclass(frozen=True)
class Populate:
    """The first step of a search: fill the dish."""

    search: Search

    def __call__(self, dish: Dish) -> None:
        search = self.search
        if search.initial is None:
            genes = search.space.sample(dish.stream, search.size)
        else:
            given = tuple(array[dish.index :: search.dishes] for array in search.initial)
            genes = join([given, search.space.sample(dish.stream, search.size - len(given[0]))])
        dish.members = Population.unscored(genes, search.fitness.objectives or 1)


def _score_members(dish: Dish) -> Population | None:
    return None if dish.phase else dish.members


def steps_of(search: Search, generation: int) -> Sequence[Step]:
    """A dish's steps in a generation of its search."""
    if not search.size:
        return search.opening
    return search.steps if generation else (Populate(search), *search.opening, _score_members)


class Loop:
    """Runs a plan until a stop. Any moment between two calls is a legal checkpoint.

    Attributes
    ----------
    reason
        Why it stopped; None while it runs. Setting it stops the loop.
    alarm, attend
        Once the clock passes `alarm`, `attend` is called at the next legal moment.
    on_generation
        Called after each generation.
    share_dishes
        Called as a generation starts. It may move the dishes along on workers.
    run_tasks
        Works on a step's tasks: for a stretch, or on workers until the end or a stop.
    """

    def __init__(self, plan: Plan, stops: Stops, seed: int, state: State | None = None) -> None:
        self.plan, self.stops = plan, stops
        self.reason: str | None = None
        self.alarm = math.inf
        self.attend: Callable[[], None] = lambda: None
        self.on_generation: Callable[[], None] | None = None
        self.share_dishes: Callable[[], None] | None = None
        self.run_tasks: Callable[[Tasks, TaskState], None] = run_stretch
        self._shared = False
        self._budget = UNLIMITED if stops.max_evaluations is None else stops.max_evaluations
        self.state = state or State(seed, new_stream(seed))
        search = plan.search(self.state.memory)
        if search is None:
            raise InputError("the plan holds no search")
        self._open(search, fresh=not self.state.dishes)

    @property
    def has_answer(self) -> bool:
        """Whether a stop now would leave something to give the user."""
        state = self.state
        if state.evaluations or state.stages or not self.search.size:
            return True
        return not self.search.fitness.external and len(state.dishes[0].members) > 0

    def ask(self) -> tuple[Dish, Ints] | None:
        """Run up to the next rows that need scores, in `dish.batch`; None once stopped."""
        state = self.state
        while self.reason is None:
            if perf_counter() >= self.alarm:
                self.attend()
                continue
            if state.turn == BETWEEN_GENERATIONS:
                self._start_generation()
                if self.reason or state.turn == BETWEEN_GENERATIONS:
                    continue
            if self.share_dishes and not self._shared:
                self._shared = True
                self.share_dishes()
                continue
            if state.turn == len(state.dishes):
                self._finish_generation()
                continue
            dish, left = state.dishes[state.turn], self._budget - state.evaluations
            if dish.waiting:
                if count := len(rows := dish.unscored()):
                    if count <= left:
                        return dish, rows
                    # One generator serves a noisy batch, so a part of it would score differently.
                    whole = dish.fitness.noisy and dish.fitness.batched and state.evaluations
                    if left > 0 and not whole:
                        return dish, rows[:left]
                    self.reason = "max_evaluations"
                    continue
                if self.stops.target is not None:
                    self._check_target(dish)
                    if self.reason:
                        continue
            dish.allowance = left if left > 0 else 0
            if work := dish.advance(self.steps, self.run_tasks):
                state.evaluations += int(work.evaluations)
                if work.starved:
                    self.reason = "max_evaluations"
                elif work.finished and self.stops.target is not None:
                    self._check_target(dish)
            elif not dish.waiting:
                state.turn += 1
        return None

    def tell(self, dish: Dish, rows: Ints, values: Floats) -> None:
        """Give the values of the first of the rows that `ask` returned, or of all."""
        dish.commit(rows, values)
        self.state.evaluations += len(rows)

    def receive(self, genes: Genes, values: Floats) -> None:
        """Give the values of genomes that `ask` did not return."""
        dish = self.state.dishes[0]
        dish.receive(genes, values)
        self.state.evaluations += len(values)
        if self.stops.target is not None and self.reason is None:
            self._check_target(dish)

    def evaluation_id(self, dish: Dish) -> tuple[int, ...]:
        """The name of a dish's next evaluation."""
        return self.state.seed, self.state.search, dish.index, dish.evaluations

    def close_generation(self, reports: Sequence[Report]) -> None:
        """Count a generation, and write it in the history."""
        state, search = self.state, self.search
        best_key, gains = NO_KEY, 0
        for own_key, own_gains, _ in reports:
            best_key = own_key if own_key < best_key else best_key
            gains += own_gains
        renewed, state.front_gains = gains > state.front_gains, gains
        state.search_progress.note(best_key, search.tolerance, renewed)
        if search.competes:
            state.progress.note(best_key, search.tolerance, renewed)
        else:
            state.progress.note(NO_KEY, 0.0, renewed=True)
        state.idle = state.idle + 1 if state.evaluations == state.closed_evaluations else 0
        state.closed_evaluations = state.evaluations
        generation = state.progress.generation
        if generation % state.history.stride == 0:
            rows = []
            for index, (_, _, summary) in enumerate(reports):
                if summary:
                    rows.append((generation, state.search, index, state.evaluations, *summary))
            state.history.add(generation, rows)

    def _check_target(self, dish: Dish) -> None:
        # Several dishes may run side by side, so for them only a whole generation is repeatable.
        alone = len(self.state.dishes) == 1 and self.search.competes
        if alone and self.stops.on_target((dish.best.violation, dish.best.score), self._sign):
            self.reason = "target"

    def _open(self, search: Search, fresh: bool) -> None:
        """Make `search` the one under way, with new dishes or with those in the state."""
        state = self.state
        self.search, self._sign = search, search.fitness.signs[0]
        if fresh:
            earlier, state.dishes = state.dishes, _empty_dishes(search, state)
            for old, new in zip(earlier, state.dishes, strict=False):
                new.trials, new.pending = old.trials, old.pending
            state.search_progress, state.competes = Progress(), search.competes
            state.turn = state.front_gains = state.idle = 0
        for dish in state.dishes:
            dish.bind(search)
        self.steps = steps_of(search, state.search_progress.generation + 1)
        self._shared = False

    def _start_generation(self) -> None:
        state, search, stops = self.state, self.search, self.stops
        if reason := state.ending or stops.reached(state.progress, self._sign):
            self.reason = reason  # never None, which would undo a signal that has just come
            return
        ending = search.until.reached(state.search_progress, self._sign)
        if state.dishes[0].settled and all(dish.settled for dish in state.dishes):
            ending = "converged"
        if ending:
            self._next_search(ending)
        elif state.idle >= IDLE_LIMIT and stops.max_generations is None:
            self.reason = "stalled"
        else:
            self.steps, self._shared, state.turn = search.steps, False, 0
            for dish in state.dishes:
                dish.begin_generation(search.steps)

    def _finish_generation(self) -> None:
        state = self.state
        if not self.search.size:
            state.turn = BETWEEN_GENERATIONS
            self._next_search("completed")
            return
        generation = state.search_progress.generation + 1
        if self.search.meetings and generation and not state.met:
            state.met = True
            for meeting in self.search.meetings:
                if generation % meeting.every == 0:
                    state.transfers += meeting.meet(state.dishes, state.stream)
            for index in {transfer.recipient_dish for transfer in state.transfers}:
                state.dishes[index].waiting = "members"
                if len(state.dishes[index].unscored()):
                    state.turn = min(state.turn, index)
            if state.turn < len(state.dishes):
                return
        generation = state.progress.generation + 1
        for transfer in state.transfers:
            scores = state.dishes[transfer.recipient_dish].members.scores
            state.history.add_transfer(generation, transfer, scores.item(transfer.recipient, 0))
        summarised = generation % state.history.stride == 0
        reports = []
        for dish in state.dishes:  # a comprehension would be one more call in each generation
            reports.append(report(dish, summarised))
        self.close_generation(reports)
        state.turn, state.met, state.transfers = BETWEEN_GENERATIONS, False, []
        if self.on_generation:
            self.on_generation()

    def _next_search(self, ending: str) -> None:
        state = self.state
        memory = copy.deepcopy(state.memory)
        self.plan.absorb(memory, state.dishes, ending)
        search = self.plan.search(memory)
        if search is None:
            state.ending, state.final_memory = "completed" if state.search else ending, memory
            return
        state.earlier, state.earlier_failures = state.best(), state.failures()
        state.earlier_counts = state.counts()
        state.search += self.search.size > 0
        state.stages += self.search.size == 0
        state.memory = memory
        self._open(search, fresh=True)


def _empty_dishes(search: Search, state: State) -> list[Dish]:
    """Check a search, and make its dishes. Their first step fills them."""
    check_steps((*search.opening, *search.steps, *search.meetings), search.space)
    total = search.size * search.dishes
    if search.initial is not None and len(search.initial[0]) > total:
        raise InputError(
            f"{len(search.initial[0])} initial genomes do not fit a population of {total}; "
            "give fewer, or raise the algorithm's size"
        )
    none = search.space.sample(new_stream(0), 0)
    each = sum(array.itemsize * math.prod(array.shape[1:]) for array in none)
    check_memory(f"a population of {total:,}", total * (2 * each + 64) + search.dishes * 2000)
    return [
        Dish(
            index,
            new_stream(state.seed, state.search, index if search.size else -1 - state.stages),
            Population.unscored(none, search.fitness.objectives or 1),
            Population.unscored(none, search.fitness.objectives or 1),
            trials=Trials(dishes=search.dishes),
        )
        for index in range(search.dishes)
    ]
