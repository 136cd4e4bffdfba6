"""Runs the engine's bulk calls, which release the GIL, on all cores.

`concurrent.futures` takes longer to import than a small module takes to disassemble, and runs ahead without
bound.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Items are handed to a thread in batches of at least this size, and only while those in flight are small.
_BATCH_SIZE, _SIZE_IN_FLIGHT = 128 << 10, 32 << 20
_BATCHES_PER_CORE = 4


class _Worker(threading.Thread):
    """Work that a worker starts is done in that worker."""


class _Batch(Generic[Item, Result]):
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.size = 0
        self._results: list[Result] = []
        self._outcome: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self, work: Callable[[Item], Result]) -> None:
        try:
            for item in self.items:
                self._results.append(work(item))
            self._outcome.put(None)
        except BaseException as error:
            self._outcome.put(error)

    def results(self) -> Iterator[Result]:
        error = self._outcome.get()
        yield from self._results
        if error:
            raise error


def core_count() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _can_share_work() -> bool:
    return core_count() > 1 and not isinstance(threading.current_thread(), _Worker)


def prefetch(work: Callable[[], object]) -> None:
    """Has another core do `work`, which fills a cache. An error is dropped, and comes again on first use."""
    if _can_share_work():
        ahead(work, _BATCH_SIZE)


def ahead(work: Callable[[], Result], size: int) -> Callable[[], Result]:
    """Starts `work` on another core, if `size` bytes are worth that. Call the answer once for its result."""
    if size < _BATCH_SIZE or not _can_share_work():
        return work
    batch: _Batch[None, Result] = _Batch()
    batch.items.append(None)
    _Worker(target=batch.run, args=[lambda _: work()], daemon=True).start()
    return lambda: list(batch.results()).pop()


@contextmanager
def meanwhile(
    work: Callable[[Item], object], items: Iterable[Item], size: Callable[[Item], int], *, finish: bool = True
) -> Iterator[None]:
    """Does `work` on the items, on the other cores, while the `with` block runs.

    The work only fills caches. So an error is dropped, and comes again when its result is asked for. The end
    of the block does the items that are left; or, without `finish`, drops them.
    """
    pending = deque(items)

    def serve() -> None:
        with suppress(Exception):
            while pending:
                work(pending.popleft())

    count = min(core_count() - 1, sum(map(size, pending)) // _BATCH_SIZE) if _can_share_work() else 0
    workers = [_Worker(target=serve, daemon=True) for _ in range(count)]
    for worker in workers:
        worker.start()
    try:
        yield
        if finish:
            serve()
    finally:
        pending.clear()
        for worker in workers:
            worker.join()


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], size: Callable[[Item], int]
) -> Iterator[Result]:
    """As `map(work, items)`, in bounded memory. `size` gives the bytes of code in an item."""
    cores = core_count()
    if not _can_share_work():
        yield from map(work, items)
        return
    waiting: SimpleQueue[_Batch[Item, Result] | None] = SimpleQueue()
    pending: deque[_Batch[Item, Result]] = deque()
    workers: list[_Worker] = []
    batch: _Batch[Item, Result] = _Batch()

    def serve() -> None:
        while next_batch := waiting.get():
            next_batch.run(work)

    try:
        for item in items:
            batch.items.append(item)
            batch.size += size(item)
            if batch.size < _BATCH_SIZE:
                continue
            if len(workers) < cores:
                workers.append(_Worker(target=serve, daemon=True))
                workers[-1].start()
            pending.append(batch)
            waiting.put(batch)
            batch = _Batch()
            while len(pending) > _BATCHES_PER_CORE * cores or sum(b.size for b in pending) > _SIZE_IN_FLIGHT:
                yield from pending[0].results()
                pending.popleft()
        batch.run(work)
        pending.append(batch)
        while pending:
            yield from pending[0].results()
            pending.popleft()
    finally:
        for abandoned in pending:
            abandoned.items.clear()
        for _ in workers:
            waiting.put(None)
        for worker in workers:
            worker.join()
