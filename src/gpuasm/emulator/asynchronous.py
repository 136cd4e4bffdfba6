"""Work that goes on after its instruction, and the two ways of waiting for it.

    with work(COPIES):
        effects.store(Space.SHARED, target, effects.load(Space.GLOBAL, source, 16), 16)
    commit(COPIES, counter)     # a later instruction
    wait(counter, left=0)       # and a still later one

Each warp has its own queues and counters, which are named by any numbers. A queue completes its work in
order, and no sooner than a wait demands. Until a warp has waited, or has synchronised with one that has, it
is a hazard to touch what the work writes, or to change what it reads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpuasm.emulator import effects
from gpuasm.emulator.values import U32, Value, join, like


@contextmanager
def work(queue: Value | int) -> Iterator[None]:
    """The accesses to memory inside belong to one of the warp's queues."""
    effects.call("begin_work", [queue])
    yield
    effects.call("end_work", [])


def commit(queue: int, counter: int) -> None:
    """Adds one to a counter, until all that the queue has been given so far is complete."""
    effects.call("commit", [queue, counter])


def wait(counter: int, left: Value | int = 0) -> None:
    """Waits for all of a counter's commits but the newest `left`."""
    effects.call("wait_for_work", [counter, left])


def poll_again() -> None:
    """Lets others run, in a loop that waits for them. If none does anything for long, that is a deadlock."""
    effects.call("poll_again", [])
    effects.give_way()


class PhasedBarrier(NamedTuple):
    """A kind of barrier that takes 64 bits of shared memory. Its counts are stored negated, in these bits.

    A phase is over when no arrivals and no bytes are missing. The top bit then flips, and the next phase
    expects its arrivals anew.
    """

    expected: range
    missing: range
    bytes: range = range(0)

    def fresh(self, arrivals: int) -> int:
        """The 64 bits of a new barrier that expects so many arrivals."""
        return sum(-arrivals % (1 << len(bits)) << bits.start for bits in (self.expected, self.missing))

    def arrive(
        self, address: Value, arrivals: Value | int, bytes: Value | int = 0, *, leaves: bool = False
    ) -> Value:
        """Each lane expects `bytes` more, and arrives; with `leaves`, for good. Returns the old state."""
        words = [address, like(arrivals, U32), like(bytes, U32)]
        return join(*effects.call("arrive_at_phase", [*self._format(), leaves], words, results=2))

    def signal(
        self,
        queue: Value | int,
        address: Value,
        *,
        arrivals: int = 0,
        bytes: Value | int = 0,
        ranks: Value | int = 0,
    ) -> None:
        """Each lane arrives and brings bytes, once all that the queue has been given so far is complete.

        With a mask of `ranks`, it does that at the same place in each of those blocks of the cluster.
        """
        effects.call("signal_later", [*self._format(), queue, arrivals, bytes, ranks], [address])

    def _format(self) -> list[int]:
        return [bits.start | len(bits) << 16 for bits in self]


def is_phase_over(address: Value, parity: Value) -> Value:
    """Whether a barrier is in a phase of the other parity. If so, the warp sees all that led up to it."""
    (is_over,) = effects.call("test_phase", [], [address, parity], results=1)
    return is_over != 0


def notice_phase(address: Value) -> None:
    """Comes before an ordinary load that may be the test of a barrier at this address."""
    effects.call("notice_phase", [], [address])


def forget_phases(address: Value) -> None:
    """Ends a barrier. Work that is still under way will not signal it."""
    effects.call("forget_phases", [], [address])
