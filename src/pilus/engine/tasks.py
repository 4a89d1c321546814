"""Independent tasks, which a step hands to the loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple


class Tasks(NamedTuple):
    """The reply of a step whose work falls into independent parts.

    The loop runs them on its workers, and checkpoints their answers. A resumed run asks the step
    for the list again, so making it must change nothing: `then` makes the changes.

    Attributes
    ----------
    name
        What the progress bar calls them.
    function
        ``function(item, memory)`` gives an item's answer, as data that a checkpoint can hold. A
        long task gives None after each stretch of work, and is called again with the same memory,
        which is a dict that is empty at first. It changes nothing else, and takes any random
        numbers from `Dish.task_stream`.
    then
        Is given the answers, in the items' order. It returns None, or `Work` as a step does.
    key
        Stored answers are used only if they were stored under the same key.
    brief
        The tasks take a moment in all. They then run in one go, on threads only, with no stop or
        checkpoint before `then`. So each may change a part of the dish that no other one reads.
    in_python
        The tasks spend much of their time in Python, which threads cannot share. They then run in
        turn, or on processes if they will take long enough to repay starting those.
    """

    name: str
    function: Callable[[Any, dict[str, Any]], Any]
    items: Sequence[Any]
    then: Callable[[list[Any]], Any]
    key: str = ""
    brief: bool = False
    in_python: bool = False


@dataclass(slots=True, eq=False)
class TaskState:
    """The answers of the finished tasks, and the memories of those under way, by their places."""

    key: str = ""
    answers: dict[int, Any] = field(default_factory=dict)
    memories: dict[int, dict[str, Any]] = field(default_factory=dict)

    def note(self, index: int, answer: Any, memory: dict[str, Any]) -> None:
        """Keep what a stretch of a task gave."""
        if answer is None:
            self.memories[index] = memory
        else:
            self.answers[index] = answer
            self.memories.pop(index, None)

    def finished(self) -> list[Any]:
        """The answers so far, in the items' order."""
        return [self.answers[index] for index in sorted(self.answers)]


def run_stretch(tasks: Tasks, state: TaskState) -> None:
    """Work on one unfinished task for a stretch, or do all brief ones, in this thread."""
    if tasks.brief:
        state.answers = {index: tasks.function(item, {}) for index, item in enumerate(tasks.items)}
        return
    done = len(state.answers)
    for index in chain(range(done, len(tasks.items)), range(done)):
        if index not in state.answers:
            memory = state.memories.get(index, {})
            state.note(index, tasks.function(tasks.items[index], memory), memory)
            return
