"""What `minimize` does when no algorithm is named."""

import numpy as np
import pytest

import pilus
from contract import assert_repeatable
from pilus import problems

ORDER = np.array([5, 2, 7, 0, 9, 3, 8, 1, 6, 4])
MIXED = {"x": pilus.Real(-1, 2, 2), "n": pilus.Integer(0, 30), "c": pilus.Choice("abc")}
LISTS = pilus.CustomSpace(
    lambda rng: rng.integers(10, size=8).tolist(),
    lambda genome, length, rng: (at := int(rng.integers(8)), genome[at : at + length]),
    lambda genome, piece, rng: genome[: piece[0]] + piece[1] + genome[piece[0] + len(piece[1]) :],
    size=8,
)


def sphere(x):
    return float((x * x).sum())


def mixed(genome):
    return sphere(genome["x"]) + abs(genome["n"] - 7) + (genome["c"] != "b")


TASKS = {
    "real": (lambda x: sphere(x - 1), pilus.Real(-5, 5, 4)),
    "bits": (lambda x: float((x != np.arange(30) % 2).sum()), pilus.Bits(30)),
    "wide integers": (lambda x: sphere(x - 123), pilus.Integer(-1000, 1000, 5)),
    "narrow integers": (lambda x: sphere(x - 1), pilus.Integer(-2, 3, 12)),
    "choices": (lambda x: 8.0 - x.count("t"), pilus.Choice("acgt", 8)),
    "permutation": (lambda x: float(abs(x - ORDER).sum()), pilus.Permutation(10)),
    "mixed": (mixed, MIXED),
    "mixed order": (
        lambda d: float(abs(d["p"] - ORDER[:5].argsort()).sum() + d["b"].sum()),
        {"p": pilus.Permutation(5), "b": pilus.Bits(3)},
    ),
    "custom": (lambda x: float(sum(x)), LISTS),
}


@pytest.mark.parametrize("name", TASKS)
def test_an_easy_task_is_solved_soon(name):
    fitness, space = TASKS[name]
    result = pilus.minimize(fitness, space, target=1e-9, max_evaluations=4000, seed=1)
    assert (result.stop_reason, result.fitness) == ("target", fitness(result.best))


@pytest.mark.parametrize("name", [name for name in TASKS if name != "custom"])
def test_one_seed_gives_one_answer_across_restarts(name, tmp_path):
    fitness, space = TASKS[name]
    generations = {"bits": 8, "narrow integers": 8, "choices": 8, "real": 70}.get(name, 30)

    def run(workers=1, **options):  # processes would take longer to start than all of this
        return pilus.minimize(fitness, space, max_generations=generations, seed=2, **options)

    assert_repeatable(run, tmp_path)


@pytest.mark.parametrize("problem", [problems.rastrigin(3), problems.trap(20), problems.dtlz2()])
def test_one_seed_gives_one_answer_on_threads(problem, tmp_path):
    assert_repeatable(
        lambda **o: pilus.optimize(problem, max_generations=40, seed=1, **o), tmp_path
    )


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize("budget", [1, 2, 7, 33])
def test_a_tiny_budget_gives_the_best_it_saw(name, budget):
    (fitness, space), seen = TASKS[name], []
    result = pilus.minimize(
        lambda x: seen.append(fitness(x)) or seen[-1], space, max_evaluations=budget, seed=1
    )
    assert (len(seen), result.fitness, fitness(result.best)) == (budget, min(seen), min(seen))


@pytest.mark.parametrize("name", TASKS)
def test_ask_and_tell_is_the_same_search(name):
    fitness, space = TASKS[name]
    optimizer = pilus.Optimizer(space, max_evaluations=300, seed=3)
    while not optimizer.done:
        optimizer.tell([fitness(genome) for genome in optimizer.ask()])
    whole = pilus.minimize(fitness, space, max_evaluations=300, seed=3)
    assert str(optimizer.result().details()) == str(whole.details())


@pytest.mark.parametrize("name", TASKS)
def test_many_initial_genomes_are_all_scored(name):
    fitness, space = TASKS[name]
    good = pilus.minimize(fitness, space, max_evaluations=1000, seed=1)
    poor = pilus.minimize(fitness, space, max_evaluations=1, seed=2)
    initial = [poor.best] * 150 + [good.best]
    result = pilus.minimize(fitness, space, initial=initial, max_generations=0, seed=1)
    assert result.fitness == good.fitness


@pytest.mark.parametrize("name", TASKS)
def test_noise_is_seen_through(name):
    fitness, space = TASKS[name]
    result = pilus.minimize(
        lambda x, rng: fitness(x) + rng.normal(), space, noisy=True, max_evaluations=5000, seed=1
    )
    assert fitness(result.best) <= (0.3 if name in ("real", "mixed") else 2)
    assert result.fitness == pytest.approx(fitness(result.best), abs=0.4)


@pytest.mark.parametrize("name", TASKS)
def test_failed_evaluations_do_not_stop_it(name):
    fitness, space = TASKS[name]

    def patchy(genome):
        value = fitness(genome)
        return np.nan if 0.3 < (value * 0.37) % 1 < 0.55 and value > 2 else value

    result = pilus.minimize(patchy, space, max_evaluations=6000, target=1e-6, seed=1)
    assert result.stop_reason == "target"


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (pilus.Bits(1), 2),
        (pilus.Bits(8), 256),
        (pilus.Real(2, 2, 3), 1),
        (pilus.Integer([0, 5], [99, 5]), 100),
        (pilus.Permutation(1), 1),
        (pilus.Permutation(5), 120),
        (pilus.Choice(["only"]), 1),
        ({"a": pilus.Choice("xyz"), "b": pilus.Integer(1, 9), "c": pilus.Real(1, 1)}, 27),
    ],
    ids=repr,
)
def test_a_small_space_is_scored_once_and_whole(space, count):
    rng, seen = np.random.default_rng(0), {}

    def lottery(genome):
        assert str(genome) not in seen
        return seen.setdefault(str(genome), rng.random())

    result = pilus.minimize(lottery, space, seed=1)
    assert (result.evaluations, result.fitness) == (count, min(seen.values()))
    assert result.stop_reason in ("completed", "converged")


@pytest.mark.parametrize("function", [1, 2, 3, 5])
def test_cec_2005_is_solved(function):
    problem = problems.cec2005(function, 10)
    result = pilus.optimize(problem, target=problem.optimum + 1e-8, max_evaluations=15_000, seed=1)
    assert result.stop_reason == "target"


@pytest.mark.parametrize("name", TASKS)
def test_a_generation_stays_cheap_as_restarts_grow(name):
    result = pilus.minimize(*TASKS[name], max_generations=300, max_evaluations=100_000, seed=1)
    assert result.evaluations < 60_000


def test_restarts_leave_local_optima():
    assert pilus.optimize(problems.rastrigin(10), target=1e-8, seed=1).stop_reason == "target"


def test_the_history_keeps_the_best_across_restarts():
    result = pilus.optimize(problems.michalewicz(5), max_evaluations=15_000, seed=1)
    history = result.history
    assert history.search.max() > 1
    assert history.best.tolist() == history.current.cummax().tolist()
    assert history.best.iloc[-1] == result.fitness


def test_equal_bounds_hold_a_gene():
    result = pilus.minimize(sphere, pilus.Real([1, -1], [1, 2]), max_evaluations=1000, seed=1)
    assert (result.best[0], result.fitness) == (1, pytest.approx(1))


def test_the_search_goes_on_from_an_initial_genome():
    def needle(x):
        return min(sphere(x - 4), 9.0)

    space, start = pilus.Real(-5, 5, 6), [np.full(6, 3.5)]
    assert pilus.minimize(needle, space, initial=start, max_evaluations=1500, seed=1).fitness < 1e-6


@pytest.mark.parametrize(
    ("space", "budget", "bound"),
    [(pilus.Real(-1, 3, 1000), 20_000, 10), (pilus.Bits(3000), 6010, 0)],
)
def test_thousands_of_genes(space, budget, bound):
    options = {"vectorized": True, "max_evaluations": budget, "seed": 1}
    assert pilus.minimize(lambda x: (x * x).sum(axis=1), space, **options).fitness <= bound


def test_only_learned_viruses_solve_shuffled_traps():
    options = {"max_evaluations": 100_000, "target": 100, "seed": 1}
    learned = pilus.optimize(problems.trap(100), **options)
    random = pilus.optimize(problems.trap(100), algorithm=pilus.GOMEA(learn=False), **options)
    assert learned.fitness == 100 > random.fitness + 5
    assert 0 < learned.counts["infections kept"] < learned.counts["infections"]


def test_a_trap_rewards_zeros_but_for_a_full_block():
    scores = problems.trap(5)(np.tril(np.ones((6, 5)), -1))
    assert scores.tolist() == [4, 3, 2, 1, 0, 5]


@pytest.mark.parametrize(
    ("name", "optimum"), [("knapsack.100.2", 4314), ("knapPI_3_100_1000_1", 2397)]
)
def test_a_knapsack_comes_within_half_a_percent(shared_data, name, optimum):
    problem = problems.knapsack(data=shared_data / "knapsack" / name)
    assert pilus.optimize(problem, target=0.995 * optimum, seed=1).stop_reason == "target"


def test_200_evaluations_beat_random_search_on_a_mixed_space():
    for seed in range(5):
        ours, random = (
            pilus.minimize(mixed, MIXED, algorithm=algorithm, max_evaluations=200, seed=seed)
            for algorithm in (None, pilus.GA(size=200))
        )
        assert ours.fitness < random.fitness


@pytest.mark.parametrize("algorithm", [None, pilus.DE()])
def test_an_equality_is_met_within_its_tolerance(algorithm):
    circle = pilus.Equality(lambda x: sphere(x) - 1, tolerance=1e-3)
    result = pilus.minimize(
        np.sum, pilus.Real(-2, 2, 2), constraints=[circle], algorithm=algorithm,
        max_evaluations=5000, seed=1,
    )  # fmt: skip
    assert result.feasible
    assert result.fitness == pytest.approx(-np.sqrt(2.002), abs=1e-5)


def test_an_optimum_in_the_tip_of_a_thin_crescent_is_found():
    result = pilus.minimize(
        lambda x: (x[0] - 10) ** 3 + (x[1] - 20) ** 3,
        pilus.Real([13, 0], [100, 100]),
        constraints=[lambda x: 100 - sphere(x - 5), lambda x: sphere(x - [6, 5]) - 82.81],
        max_evaluations=3000,
        seed=1,
    )
    assert (result.feasible, result.fitness) == (True, pytest.approx(-6961.81388))


def test_constraints_on_bits():
    options = {"constraints": [lambda x: x.sum() - 3], "max_evaluations": 20_000, "seed": 1}
    assert pilus.maximize(lambda x: x @ np.arange(20), pilus.Bits(20), **options).fitness == 54


def test_with_nothing_feasible_the_least_violating_is_named():
    options = {"constraints": [lambda x: 3 - x[0]], "max_evaluations": 1000, "seed": 1}
    result = pilus.minimize(sphere, pilus.Real(-1, 1, 2), **options)
    assert (result.feasible, result.violation) == (False, pytest.approx(2))
    assert "NOT FEASIBLE" in repr(result)


@pytest.mark.parametrize(
    ("algorithm", "space", "options", "message"),
    [
        (pilus.CMAES(), pilus.Permutation(4), {}, "does not suit a Permutation"),
        (pilus.GOMEA(), pilus.Real(0, 1), {}, "does not suit a Real"),
        (pilus.Annealing(), pilus.Bits(4), {}, "does not suit a Bits"),
        (pilus.GOMEA(), pilus.Bits(4), {"noisy": True}, "noisy"),
        (pilus.DE(), pilus.Bits(4), {"direction": ["min", "max"]}, "NSGA2"),
    ],
)
def test_a_method_refuses_what_it_cannot_do(algorithm, space, options, message):
    with pytest.raises(pilus.InputError, match=message):
        pilus.minimize(sphere, space, algorithm=algorithm, **options)
