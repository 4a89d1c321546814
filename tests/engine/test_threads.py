import threading

import pytest

from pilus.engine.workers.threads import on_threads, side_by_side


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_nested_calls_give_their_answers_in_order(workers):
    with on_threads(workers):
        table = side_by_side(lambda a: side_by_side(lambda b: a * b, range(30)), range(40))
    assert table == [[a * b for b in range(30)] for a in range(40)]


def test_all_workers_take_part_in_each_call():
    together = threading.Barrier(3, timeout=60)

    def meet(_):
        together.wait()
        return threading.get_ident()

    with on_threads(3):
        for _ in range(20):
            assert len(set(side_by_side(meet, range(3)))) == 3
    assert set(side_by_side(lambda _: threading.get_ident(), range(3))) == {threading.get_ident()}


def test_an_error_in_a_helper_reaches_the_caller():
    together, caller = threading.Barrier(2, timeout=60), threading.get_ident()

    def fail(_):
        together.wait()
        return 1 / (threading.get_ident() == caller)

    with on_threads(2), pytest.raises(ZeroDivisionError):
        side_by_side(fail, range(2))
