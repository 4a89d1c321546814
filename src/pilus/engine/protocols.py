"""What a tool brings to the engine: a space, a fitness, steps, and perhaps a plan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, cast, runtime_checkable

from pilus.engine.archive import Archive
from pilus.engine.population import Genes, Population
from pilus.engine.stops import Stops
from pilus.engine.tasks import Tasks
from pilus.errors import FitnessError
from pilus.numerics.arrays import Flags, Floats, Ints, Stream

if TYPE_CHECKING:
    from pilus.engine.dish import Dish

Pieces: TypeAlias = Genes
"""Arrays whose first axis is the piece. Zero padding on later axes must not change a piece."""

Memory: TypeAlias = dict[str, Any]
"""State of a step or plan: arrays, populations, numbers, text, and lists or dicts of those."""


class Space(Protocol):
    """A kind of genome. A space is an input: nothing in it changes during a run."""

    @property
    def size(self) -> int:
        """The usual length of a genome, in the unit that pieces are measured in."""

    def sample(self, stream: Stream, count: int) -> Genes:
        """Draw random genomes. The count may be 0, which is how their size is learnt."""

    def encode(self, genomes: Sequence[Any]) -> Genes:
        """Check the user's genomes and turn them into arrays."""

    def decode(self, genes: Genes, row: int) -> Any:
        """One genome as the user sees it, sharing no memory with `genes`."""

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Pieces:
        """Copy a piece of about the given length from each row; from anywhere if start < 0."""

    def splice(
        self, stream: Stream, pieces: Pieces, which: Ints, genes: Genes, rows: Ints
    ) -> Flags:
        """Put piece which[i] into genome rows[i] in place, and say which genomes changed."""


@runtime_checkable
class Measured(Protocol):
    """A space that can tell how diverse a population is, for the history."""

    def diversity(self, genes: Genes) -> float:
        """A distance between a few pairs of genomes, from 0 to 1."""


@runtime_checkable
class Checked(Protocol):
    """A step or a meeting that suits only some spaces."""

    def check(self, space: Space) -> None:
        """Raise `InputError` for any other space. It is called before any work."""


def check_steps(steps: Iterable[object], space: Space) -> None:
    """Have each step or meeting that is `Checked` check the space."""
    for step in steps:
        if issubclass(type(step), Checked):  # unlike `isinstance`, this remembers its answer
            cast(Checked, step).check(space)


class Fitness:
    """Scores genomes for the loop. A subclass gives `score`, and sets what differs below.

    Attributes
    ----------
    signs
        1 for an objective to minimise and -1 for one to maximise; a single sign serves for all.
    objectives
        How many values a genome has; None if the first scores are to tell.
    constrained
        Whether a last column holds the violation, 0 where every constraint is met.
    compiled
        Whether scoring releases the GIL, so that threads can share it.
    noisy
        Whether a genome's score differs between calls, so that none may be reused.
    batched
        Whether a call costs much the same for any number of rows, so that it is not worth
        slicing a batch to look at the clock.
    repeatable
        Whether `score` gives the stored scores again (to 1e-9), which a resumed run checks.
    rank_failures
        Whether a genome that hangs or kills its worker ranks last, rather than ending the run.
    external
        Whether it is the user's own. It is then the same in every release, and may be costly.
    recorded
        Whether each dish keeps its `trials`.
    by_dish
        Whether each dish's steps call a fitness of its own, so that workers take whole dishes.
    batch
        How many genomes the user can score at once, and so the least that a step should ask for.
    """

    signs: tuple[float, ...] = (1.0,)
    objectives: int | None = 1
    constrained: bool = False
    compiled: bool = True
    noisy: bool = False
    batched: bool = False
    repeatable: bool = True
    rank_failures: bool = False
    external: bool = False
    recorded: bool = False
    by_dish: bool = False
    batch: int = 1

    def prepare(self) -> None:
        """Compile whatever a timeout must not count."""

    def lose(self, dish: Dish, cause: str) -> None:
        """Hear that a dish keeps killing its worker. The run goes on only if this returns."""
        raise FitnessError(f"dish {dish.index} failed: {cause}")

    def screen(self, genes: Genes) -> Floats | None:
        """Each genome's violation of the constraints that cost nothing; None if there are none."""
        return None

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        """The values of some rows, as (rows, columns) in the user's own direction.

        A row's values must not depend on the other rows, and several threads may call at once.
        `evaluation_id` names the first row's evaluation within the run, and its last number goes
        up by one for each further row: a noisy fitness seeds itself from it.
        """
        raise NotImplementedError


class Work(NamedTuple):
    """The reply of a step that works in stretches, and may score inside its own kernel.

    The step keeps `dish.members` scored, and uses at most `dish.allowance` evaluations. The
    allowance may only pause it: called again with more, it goes on as if it had never stopped.

    Attributes
    ----------
    evaluations
        How many it used in this call.
    finished
        Whether it is done for this generation; if not, it is called again.
    starved
        Whether it cannot go on within the allowance.
    """

    evaluations: int = 0
    finished: bool = True
    starved: bool = False


class Step(Protocol):
    """One stage of a dish's generation."""

    def __call__(self, dish: Dish, /) -> Population | Work | Tasks | None:
        """Work on a dish, and reply with one of four things.

        None means done. `dish.members` or `dish.brood` has its changed rows scored, after which
        the step is called again. `Work` reports a stretch. `Tasks` are run on the workers.
        `dish.phase` counts the step's earlier calls in this generation, and all else that it must
        recall goes in `dish.memory`.
        """


@runtime_checkable
class Proposing(Protocol):
    """A step that learns from the dish's trials, and so can name more genomes at any moment."""

    def propose(self, dish: Dish, count: int, pending: Genes) -> Genes:
        """Up to `count` new genomes. The `pending` ones are being scored; () if there are none."""


class Transfer(NamedTuple):
    """Who gave genes to whom in a meeting, and the recipient's score before."""

    donor_dish: int
    donor: int
    recipient_dish: int
    recipient: int
    before: float


class Meeting(Protocol):
    """A stage of all dishes together, after their own steps. Changed members are then scored."""

    @property
    def every(self) -> int:
        """The generations from one meeting to the next."""

    def meet(self, dishes: Sequence[Dish], stream: Stream) -> Sequence[Transfer]:
        """Move genes between the dishes' members, and say what moved."""


@dataclass
class Legacy:
    """What a run leaves to another revision of its method. A plan may change `best`.

    Attributes
    ----------
    revisions
        The run's, by tag. A tag that is missing has revision 1.
    memory, dishes
        Those of the plan and of the last search, as that revision wrote them.
    best
        It stays the run's best until it is beaten, so empty it if scores have changed their scale.
    members
        The best genome, and then the scored members from better to worse; None if there is none.
    """

    revisions: dict[str, int]
    memory: Memory
    dishes: Sequence[Dish]
    best: Archive
    members: Population | None

    def genes(self, most: int) -> Genes | None:
        """The first of the members' genes."""
        return tuple(array[:most] for array in self.members.genes) if self.members else None


@dataclass(frozen=True, eq=False)
class Search:
    """Dishes evolving by a list of steps.

    Attributes
    ----------
    size, dishes
        The members of each dish at the start, and the number of dishes. See `stage` for size 0.
    opening
        Steps that run once, as generation 0, on the sampled and still unscored members.
    initial
        Genomes dealt out among the dishes, in place of random ones.
    until
        When this search gives way to the plan's next: generations, patience or target. It also
        ends once every dish is `settled`.
    tolerance
        The least gain in score that renews the patience.
    competes
        Whether its genomes may become the run's best; false for, say, a bootstrap replicate.
    """

    space: Space
    fitness: Fitness
    steps: Sequence[Step]
    size: int
    dishes: int = 1
    meetings: Sequence[Meeting] = ()
    opening: Sequence[Step] = ()
    initial: Genes | None = None
    until: Stops = field(default_factory=Stops)
    tolerance: float = 0.0
    competes: bool = True

    def search(self, memory: Memory) -> Search | None:
        """A search is also the plan that runs it once."""
        if "done" in memory:
            return None
        return replace(self, initial=memory["initial"]) if memory.get("initial") else self

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        memory["done"] = True

    def inherit(self, legacy: Legacy) -> Memory:
        return {"initial": legacy.genes(self.size * self.dishes)}


def stage(space: Space, fitness: Fitness, *steps: Step) -> Search:
    """A part of a plan that has no population: its steps run once, and count as no generation.

    They leave what they find in the memory of their one dish. A run can be cut short within a
    stage, so its tool must be able to give an answer from whatever is done.
    """
    return Search(space, fitness, (), 0, opening=steps, competes=False)


class Plan(Protocol):
    """Searches strung together under one budget, history and checkpoint."""

    def search(self, memory: Memory) -> Search | None:
        """The search that `memory` calls for, or None when all are done.

        The memory is empty at first. A resumed run asks again, so this must not change it.
        """

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        """Note in `memory` what is worth keeping of the search that has just ended."""


@runtime_checkable
class Heir(Protocol):
    """A plan that can go on from a run of another revision. Any other keeps only the best."""

    def inherit(self, legacy: Legacy) -> Memory:
        """The memory to go on from. A search's `initial` takes the legacy's genes in order."""
