"""What a tool brings to the engine: a space, a fitness, steps, and perhaps a plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from pilus.engine.population import Genes, Population
from pilus.engine.stops import Stops
from pilus.numerics.arrays import Flags, Floats, Ints, Stream

if TYPE_CHECKING:
    from pilus.engine.dish import Dish

Pieces: TypeAlias = Genes
"""Arrays whose first axis is the piece. Zero padding on later axes must not change a piece."""

Memory: TypeAlias = dict[str, Any]
"""State of a step or plan: arrays, populations, numbers, text, and lists or dicts of those."""


class Space(Protocol):
    """A kind of genome. A space is an input: nothing in it changes during a run.

    It may also offer ``diversity(genes) -> float`` in 0..1 for the history, and ``transcribe``
    (see `pilus.spaces.vectors.Vector`) if a virus can be a scattered set of loci.
    """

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
    """

    signs: tuple[float, ...] = (1.0,)
    objectives: int | None = 1
    constrained: bool = False
    compiled: bool = True
    noisy: bool = False
    batched: bool = False
    repeatable: bool = True
    rank_failures: bool = False

    def prepare(self) -> None:
        """Compile whatever a timeout must not count."""

    def score(self, genes: Genes, rows: Ints, ticket: tuple[int, ...]) -> Floats:
        """The values of some rows, as (rows, columns) in the user's own direction.

        A row's values must not depend on the other rows, and several threads may call at once.
        `ticket` names the first row's evaluation within the run, and its last number goes up by
        one for each further row: a noisy fitness seeds itself from it.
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
    """One stage of a dish's generation. It may offer ``check(space)``, called before any work."""

    def __call__(self, dish: Dish, /) -> Population | Work | None:
        """Work on a dish, and reply with one of three things.

        None means done. `dish.members` or `dish.brood` has its changed rows scored, after which
        the step is called again. `Work` reports a stretch. `dish.phase` counts the step's
        earlier calls in this generation, and all else that it must recall goes in `dish.memory`.
        """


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


@dataclass(frozen=True, eq=False)
class Search:
    """Dishes evolving by a list of steps.

    Attributes
    ----------
    size, dishes
        The members of each dish at the start, and the number of dishes.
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
        return None if memory else self

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        memory["done"] = True


class Plan(Protocol):
    """Searches strung together under one budget, history and checkpoint."""

    def search(self, memory: Memory) -> Search | None:
        """The search that `memory` calls for, or None when all are done.

        The memory is empty at first. A resumed run asks again, so this must not change it.
        """

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        """Note in `memory` what is worth keeping of the search that has just ended."""
