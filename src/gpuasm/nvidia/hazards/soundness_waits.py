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

_RACES = "result-wait", "source-wait", "memory-wait"


def confirmed(original: SassRoutine, edited: SassRoutine, warnings: Sequence[Finding]) -> Iterator[Finding]:
    races = [each for each in warnings if each.rule in _RACES and each.producer_address is not None]
    if not races:
        return
    old, new = pair_lines(original, edited)
    old_lines = {number: index for index, number in old.shared.items()}

    def controls(index: int) -> tuple[Control, Control]:
        """Before and after the edit. A new line has lost nothing."""
        now = _control(edited, index)
        return _control(original, old_lines[new.shared[index]]) if index in new.shared else now, now

    for race in races:
        producer, consumer = edited.index_of(race.producer_address or 0), edited.index_of(race.address)
        if producer is None or consumer is None:
            continue
        barriers_before, barriers = (_barriers(each, race.rule) for each in controls(producer))
        consumer_before, consumer_now = controls(consumer)
        lost_waits = consumer_before.wait_mask & ~consumer_now.wait_mask
        # A wait is missed for certain only where no branch leaves a doubt about the path.
        graph = edited.graph
        is_straight = producer < consumer and graph.block_of(producer) == graph.block_of(consumer)
        if (barriers_before and not barriers) or (is_straight and lost_waits & barriers):
            yield race


def _barriers(own: Control, rule: str) -> int:
    """The mask of the scoreboards that can cure a race. A result needs the write barrier."""
    numbers = [own.write_barrier] if rule == "result-wait" else [own.write_barrier, own.read_barrier]
    return sum(1 << number for number in set(numbers) if number is not None)


def _control(routine: SassRoutine, index: int) -> Control:
    return control.read(int.from_bytes(routine.bytes_of(index), "little"))
