"""Work on all cores gives results and errors in order, runs only a little ahead, and leaves no thread."""

import threading
from itertools import count, islice

import pytest

from gpuasm.host.parallel import ahead, in_order, meanwhile

pytestmark = pytest.mark.usefixtures("four_cores")


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4), raising=False)


@pytest.mark.parametrize("size", [0, 50_000, 1 << 30])
def test_results_and_errors_keep_their_order(size):
    results = in_order(lambda n: 60 // (30 - n), range(40), lambda _: size)
    assert list(islice(results, 30)) == [60 // (30 - n) for n in range(30)]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_it_runs_only_a_little_ahead_and_stops_when_closed():
    threads, items = threading.active_count(), count()
    results = in_order(str, items, lambda _: 10 << 20)
    assert next(results) == "0"
    results.close()
    assert (next(items), threading.active_count()) == (4, threads)


@pytest.mark.parametrize("size", [0, 1 << 20])
def test_work_ahead_gives_its_result_or_its_error(size):
    assert ahead(lambda: "done", size)() == "done"
    result = ahead(lambda: 1 / 0, size)
    with pytest.raises(ZeroDivisionError):
        result()


def test_work_beside_a_block_may_be_dropped_at_its_end():
    done = []
    with meanwhile(done.append, range(40), lambda _: 1, finish=False):
        pass
    assert not done


def test_work_beside_a_block_is_done_by_its_end():
    done, threads = [], threading.active_count()
    with meanwhile(done.append, range(40), lambda _: 50_000):
        pass
    assert sorted(done) == list(range(40))
    assert threading.active_count() == threads
