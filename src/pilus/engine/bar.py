"""The progress bar, on standard error."""

from __future__ import annotations

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.tasks import Tasks, TaskState


class Bar:
    """A bar that is redrawn only when told to, and vanishes at the end."""

    def __init__(self) -> None:
        self._display = Progress(
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._display.add_task("", total=None)
        self._display.start()

    def show(self, text: str, share: float | None) -> None:
        """Redraw, with the share that is done if it is known."""
        total = None if share is None else 1.0
        self._display.update(
            self._task, description=text, total=total, completed=share, refresh=True
        )

    def show_tasks(self, tasks: Tasks, state: TaskState) -> None:
        """Redraw for a list of tasks."""
        done, count = len(state.answers), len(tasks.items)
        self.show(f"{tasks.name}: {done:,} of {count:,}", done / count)

    def show_run(self, state: State, stops: Stops, sign: float) -> None:
        """Redraw for a run."""
        generation = max(state.progress.generation, 0)
        used = (
            (state.evaluations, stops.max_evaluations),
            (generation, stops.max_generations),
            (state.seconds, stops.max_time),
        )
        share = max((done / limit for done, limit in used if limit), default=None)
        text = f"generation {generation:,}  evaluations {state.evaluations:,}"
        if state.progress.best_key[0] == 0:
            text += f"  best {sign * state.progress.best_key[1]:.8g}"
        self.show(text, share)

    def close(self) -> None:
        self._display.stop()
