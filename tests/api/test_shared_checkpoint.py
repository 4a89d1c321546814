"""Optimizers that share a checkpoint lose nothing that any of them is told."""

import errno
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import pilus


@pytest.fixture
def opened(tmp_path):
    space = pilus.Real(0, 1, size=2)
    return lambda: pilus.Optimizer(space, algorithm=pilus.GA(size=20), checkpoint=tmp_path)


def test_each_sees_what_the_other_has_asked_and_told(opened):
    one, other = opened(), opened()
    first, second = one.ask(2), other.ask(2)
    assert len({tuple(x) for x in one.pending}) == 4
    one.tell(first, [1, 2])
    other.tell(second, [3, 4])
    assert one.result().trials.value.tolist() == [1, 2, 3, 4]


def test_calls_at_the_same_time_take_turns(opened):
    def job(number):
        optimizer = opened()
        optimizer.tell(optimizer.ask(1), [number])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, range(12)))
    assert sorted(opened().result().trials.value) == list(range(12))


def test_values_alone_are_refused_once_another_has_moved_the_search_on(opened):
    one, other = opened(), opened()
    mine = one.ask()
    other.tell([5] * len(other.ask()))
    with pytest.raises(pilus.InputError, match="name the genomes"):
        one.tell([1] * len(mine))
    one.tell(mine, [1] * len(mine))
    assert (other.result().evaluations, other.result().fitness) == (40, 1)


def test_the_very_first_genomes_are_saved_as_pending(tmp_path):
    asked = pilus.Optimizer([(0, 1)] * 2, checkpoint=tmp_path).ask(3)
    later = pilus.Optimizer([(0, 1)] * 2, checkpoint=tmp_path)
    assert later.pending.tolist() == asked.tolist()
    later.tell(asked[:1], [7])
    assert (len(later.pending), later.result().fitness) == (2, 7)


def test_a_tell_that_cannot_be_saved_fails_and_can_be_repeated(opened):
    lab = opened()
    plates = lab.ask(2)
    with (
        mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device")),
        pytest.warns(RuntimeWarning, match="No space"),
        pytest.raises(pilus.CheckpointError, match="nothing was told"),
    ):
        lab.tell(plates, [1, 2])
    lab.tell(plates, [1, 2])
    assert opened().result().trials.value.tolist() == [1, 2]
