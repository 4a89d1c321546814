from collections import Counter

import numpy as np
import pytest

import pilus
from dishes import make_dish, run_step
from pilus.numerics.streams import new_stream


def marked(count, size):
    """A dish in which every gene says whose it is."""
    return make_dish(pilus.Integer(0, count, size), np.arange(count)[:, None].repeat(size, 1))


def test_conjugation_copies_a_run_of_exponential_length_from_one_other():
    dish = marked(6000, 40)
    pilus.Conjugation(rate=0.75, alpha=0.5)(dish)
    foreign = dish.brood.genes[0] != dish.members.genes[0]
    taken = foreign.any(axis=1)
    assert taken.mean() == pytest.approx(0.75, abs=0.02)
    assert foreign[taken].sum(axis=1).mean() == pytest.approx(2.54, abs=0.1)
    assert ((foreign != np.roll(foreign, 1, axis=1)).sum(axis=1)[taken] == 2).all()
    assert all(len(set(genome)) == 2 for genome in dish.brood.genes[0][taken])
    assert dish.counts["conjugations"] == taken.sum()


def test_conjugation_can_start_at_a_fixed_locus():
    dish = marked(200, 40)
    pilus.Conjugation(rate=1, start=7)(dish)
    foreign = dish.brood.genes[0] != dish.members.genes[0]
    assert foreign[:, 7].all()
    assert not foreign[:, 6].any()


def test_a_path_is_spliced_whole_into_a_permutation():
    space = pilus.Permutation(6)
    genes, zero = space.encode([range(6), [5, 2, 4, 0, 1, 3]]), np.zeros(1, int)
    piece = space.cut(new_stream(0), genes, zero + 1, zero + 3, 1)
    assert space.splice(new_stream(0), piece, zero, genes, zero).all()
    assert genes[0][0].tolist() == [1, 2, 4, 0, 3, 5]


def three_dishes():
    """Dish 0 holds the fittest member, dish 1 has the best mean and dish 2 the worst."""
    scores = [[-9, -1, -2], [-5, -6, -7], [-2, -3, -1]]
    genes = np.arange(9).reshape(3, 3, 1).repeat(8, 2)
    return [make_dish(pilus.Integer(0, 9, 8), genes[i], scores[i], index=i) for i in range(3)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"donor": "max-max", "recipient": "min-min"}, [(0, 0, 2, 2)]),
        ({"donor": "ave-max", "recipient": "max-max"}, [(1, 2, 0, 0)]),
        ({"donor": "min-min", "recipient": "ave-min"}, [(2, 2, 1, 0)]),
        ({"donor": "max-max", "recipient": "min-min", "topology": "ring"}, [(0, 0, 1, 0)]),
        (
            {"donor": "each-max", "recipient": "r-max", "topology": "ring"},
            [(0, 0, 1, 2), (1, 2, 2, 1), (2, 1, 0, 0)],
        ),
    ],
)
def test_transduction_follows_its_rules(settings, expected):
    dishes = three_dishes()
    transfers = pilus.Transduction(**settings).meet(dishes, new_stream(0))
    assert [transfer[:4] for transfer in transfers] == expected
    for source, donor, target, recipient in expected:
        assert (dishes[target].members.genes[0][recipient] == 3 * source + donor).all()


def test_roulette_rules_and_the_rate():
    stream, seen = new_stream(1), Counter()
    meeting = pilus.Transduction(rate=0.5, donor="roul-roul", recipient="r-r", raw=True)
    for _ in range(4000):
        for transfer in meeting.meet(three_dishes(), stream):
            assert transfer.donor_dish != transfer.recipient_dish
            seen[transfer[:2]] += 1
    assert seen.total() == pytest.approx(2000, rel=0.06)
    assert seen[0, 0] / seen.total() == pytest.approx(9 / 36, abs=0.03)
    assert seen[2, 1] / seen.total() == pytest.approx(3 / 36, abs=0.02)


def test_a_segment_is_a_quarter_of_the_genome_and_must_be_scored():
    dishes = three_dishes()
    pilus.Transduction(payload="segment", recipient="min-min").meet(dishes, new_stream(0))
    assert sorted(dishes[2].members.genes[0][2]) == [0, 0, 8, 8, 8, 8, 8, 8]
    assert dishes[2].members.changed.tolist() == [False, False, True]


def test_the_log_says_who_gave_to_whom_and_the_gain():
    algorithm, seen = pilus.PETRI(size=20, payload="segment"), []
    result = pilus.maximize(
        pilus.problems.michalewicz(), algorithm=algorithm, max_generations=30, seed=1,
        callback=lambda status: seen.append([d.members.changed.any() for d in status.dishes]),
    )  # fmt: skip
    log = result.transfers
    assert log["generation"].tolist() == list(range(1, 31))
    assert (log["donor_dish"] != log["recipient_dish"]).all()
    assert log["gain"].sum() == pytest.approx(sum(flow[3] for flow in result.record()["flow"]))
    assert log["gain"].mean() > 0
    assert not np.any(seen)


def scored_bits(count=20):
    dish = make_dish(pilus.Bits(16), count)
    dish.members.scores[:, 0] = dish.members.genes[0].sum(axis=1)
    return dish


@pytest.mark.parametrize("step", [pilus.Infection(rate=0.5), pilus.RunInfection(rate=0.5)])
def test_an_infection_is_kept_only_when_fitter(step):
    dish = scored_bits()
    for _ in range(5):
        before = dish.members.take(np.arange(20))
        run_step(step, dish, sum)
        moved = (dish.members.genes[0] != before.genes[0]).any(axis=1)
        assert (dish.members.scores[moved] < before.scores[moved]).all()
        assert (dish.members.scores[:, 0] == dish.members.genes[0].sum(axis=1)).all()
        assert moved.sum() <= 10
    assert dish.counts["infections kept"] > 0


def test_every_virus_meets_every_host_and_the_best_viruses_live_on():
    dish, step = scored_bits(), pilus.Infection(rate=0.25, viruses=6, elitism=0.5)
    assert run_step(step, dish, sum) == [5] * 6
    first = dish.memory["infection"]
    assert first["points"].sum() == 2 * dish.counts["infections kept"] - 30
    assert first["viruses"][2].max() <= 8
    run_step(step, dish, sum)
    best = np.argsort(-first["points"], kind="stable")[:3]
    assert dish.memory["infection"]["viruses"][2][:3].tolist() == first["viruses"][2][best].tolist()


def test_single_and_weakest_infection():
    dish = scored_bits()
    run_step(pilus.Infection(rate=0.25, single=True), dish, lambda genome: -1 - dish.evaluations)
    assert dish.counts["infections kept"] == 5
    dish = scored_bits()
    weakest = dish.members.scores.argmax()
    run_step(pilus.Infection(rate=0.05, weakest=True), dish, sum)
    assert dish.memory["infection"]["hosts"].tolist() == [weakest]


@pytest.mark.parametrize("internal_rate", [0, 0.5, 1])
def test_the_internal_rate_caps_a_members_share_of_a_virus(internal_rate):
    dish = make_dish(pilus.Real(0, 1, 40), np.zeros((4, 40)), np.zeros(4))
    step = pilus.Infection(viruses=300, elitism=0, internal_rate=internal_rate, min_length=20)
    for _ in range(2):
        run_step(step, dish, sum)
    loci, values, _ = dish.memory["infection"]["viruses"]
    borrowed = (values == 0).mean(axis=1)
    assert borrowed.max() <= internal_rate
    assert borrowed.mean() == pytest.approx(internal_rate / 2, abs=0.06)
    assert all(len(set(row)) == 20 for row in loci)
