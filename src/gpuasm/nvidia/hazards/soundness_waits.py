"""Tells which doubtful races an edit has made by taking away a barrier or a wait that the compiler set.

The check alone cannot rule out that two instructions keep their order in a way that it does not know. The
compiler does know, so where it relied on no such order, the race is an error.
"""

from collections.abc import Iterator, Sequence

from gpuasm.isa.control import Control
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa import control
from gpuasm.program.findings import Finding
from gpuasm.program.novelty import pair_lines


def confirmed(original: SassRoutine, edited: SassRoutine, warnings: Sequence[Finding]) -> Iterator[Finding]:
    races = [each for each in warnings if each.rule == "result-wait" and each.producer_address is not None]
    if not races:
        return
    old, new = pair_lines(original, edited)
    old_lines = {number: index for index, number in old.shared.items()}

    def before(index: int) -> Control | None:
        return _control(original, old_lines[new.shared[index]]) if index in new.shared else None

    for race in races:
        producer, consumer = edited.index_of(race.producer_address or 0), edited.index_of(race.address)
        if producer is None or consumer is None:
            continue
        was, barrier = before(producer), _control(edited, producer).write_barrier
        if was is None or was.write_barrier is None:
            continue
        # A wait is missed for certain only where no branch leaves a doubt about the path.
        is_straight = producer < consumer and edited.graph.block_of(producer) == edited.graph.block_of(
            consumer
        )
        consumer_was = before(consumer)
        had_wait = consumer_was is not None and consumer_was.wait_mask >> was.write_barrier & 1
        if barrier is None or (is_straight and had_wait):
            yield race


def _control(routine: SassRoutine, index: int) -> Control:
    return control.read(int.from_bytes(routine.bytes_of(index), "little"))
