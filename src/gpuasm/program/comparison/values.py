"""Runs one block of a function on symbols: each value is a number, and equal numbers are equal values.

A value gets its number from the operation and the numbers of its inputs. Both versions of a block share one
`Numbering`, so they get the same numbers just where they compute the same.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from gpuasm.program.comparison.behaviour import Timing
from gpuasm.program.comparison.steps import Step, Version, Vocabulary

#: The value of a counter with nothing unfinished, and how any plain load is known among what is.
NOTHING, PLAIN_LOAD = 0, -1
#: More results than any instruction has.
_STRIDE = 1 << 12
#: No counter of the hardware tells more operations apart.
_MAX_PENDING = 64


class Pending(NamedTuple):
    """What a counter may still count: operations of this block, oldest first, and a value for all before."""

    earlier: int
    operations: tuple[int, ...] = ()


class Done(NamedTuple):
    """An instruction that has run."""

    instruction: int
    value: int
    #: The values of its step's `reads`.
    inputs: Sequence[int]
    #: What was unfinished then, of what it must not overtake.
    pending: Sequence[Pending]
    #: The instructions of the block that it has waited for, unless an earlier one did so too.
    awaited: Sequence[int]


class _Merge(NamedTuple):
    """A value that is `new` in the lanes where a condition holds, and `old` in the others."""

    condition: Hashable
    is_negated: bool
    new: int
    old: int


class Numbering:
    def __init__(self, fresh: Iterator[int]) -> None:
        self._fresh = fresh
        self._numbers: dict[Hashable, int] = {}
        self.merges: dict[int, _Merge] = {}
        #: For what a wait leaves unfinished of the operations before the block, what was so before the wait.
        self.before_wait: dict[int, int] = {}

    def of(self, key: Hashable) -> int:
        """The numbers just above it are free for the further results of the same instruction."""
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = next(self._fresh)
        return number


def fresh_numbers(slots: int) -> Iterator[int]:
    """Those below are left for the values with which a block starts."""
    return count(2 * slots + _STRIDE, _STRIDE)


class Run:
    """`state` has the value of each slot, and is changed in place."""

    def __init__(
        self, version: Version, vocabulary: Vocabulary, numbering: Numbering, state: list[int]
    ) -> None:
        self._version = version
        self._vocabulary = vocabulary
        self._numbering = numbering
        self._state = state
        self._lane_mask = [vocabulary.slots[name] for name in version.behaviour.lane_mask]
        self._pending: dict[str, Pending] = {}
        #: By counter: the instructions of this block that it counts, and those that have since finished.
        self._counted = defaultdict[str, deque[int]](deque)
        self._finished = defaultdict[str, list[int]](list)

    def block(self, number: int) -> list[Done]:
        version, done = self._version, []
        leading = version.leading
        for index in version.instructions(number):
            step, timing = version.steps[index], version.timing(index)
            for counter, allowed in timing.waits:
                self._wait(counter, allowed)
            if step.is_idle:
                continue
            inputs = self._inputs(step)
            places = version.places(index) if index in leading else None
            value = self._numbering.of((step.operation, timing.mark, places, *inputs))
            if timing.follows:
                awaited = [each for counter in timing.follows for each in self._finished.pop(counter, ())]
                done.append(Done(index, value, inputs, [*map(self._unfinished, timing.follows)], awaited))
            else:
                done.append(Done(index, value, inputs, (), ()))
            self._write(step, value)
            if timing.raises:
                self._count(index, timing, value)
        for counter, pending in self._pending.items():
            self._state[self._vocabulary.slots[counter]] = self._summed_up(pending)
        return done

    def _inputs(self, step: Step) -> list[int]:
        """Under a guard, a register that was written under the same one has just one of its two values."""
        inputs = [self._state[slot] for slot in step.reads]
        if step.guard and not step.crosses_lanes:
            slot, is_negated = step.guard
            for position, value in enumerate(inputs):
                merge = self._numbering.merges.get(value)
                if merge and merge.condition == self._state[slot]:
                    inputs[position] = merge.new if merge.is_negated == is_negated else merge.old
        return inputs

    def _write(self, step: Step, value: int) -> None:
        state, active = self._state, self._vocabulary.active
        if step.merges:
            condition = state[step.guard[0]] if step.guard else tuple(state[slot] for slot in self._lane_mask)
            for result, slot in enumerate(step.merges, value + 1 + len(step.writes)):
                state[slot] = self._merged(step, condition, result, state[slot])
                if slot in active:
                    state[active[slot]] = state[slot] if step.crosses_lanes else result
        for result, slot in enumerate(step.writes, value + 1):
            state[slot] = result
        if step.wakes_lanes:
            for slot, own in active.items():
                state[own] = state[slot]

    def _merged(self, step: Step, condition: Hashable, new: int, old: int) -> int:
        numbering = self._numbering
        if step.crosses_lanes:
            return numbering.of((new, old))
        is_negated = bool(step.guard and step.guard[1])
        earlier = numbering.merges.get(old)
        if earlier and earlier.condition == condition:
            old = earlier.old if earlier.is_negated == is_negated else earlier.new
        # `new` came from the condition, so it need not be in the key.
        value = numbering.of(("merge", new, old))
        numbering.merges[value] = _Merge(condition, is_negated, new, old)
        return value

    def _unfinished(self, counter: str) -> Pending:
        return self._pending.get(counter) or Pending(self._state[self._vocabulary.slots[counter]])

    def _wait(self, counter: str, allowed: int) -> None:
        counted = self._counted[counter]
        while len(counted) > allowed:
            self._finished[counter].append(counted.popleft())
        earlier, operations = self._unfinished(counter)
        if allowed <= len(operations):
            self._pending[counter] = Pending(NOTHING, operations[len(operations) - allowed :])
        elif earlier != NOTHING:
            fewer = self._numbering.of(("waited", earlier, allowed - len(operations)))
            self._numbering.before_wait[fewer] = earlier
            self._pending[counter] = Pending(fewer, operations)

    def _count(self, index: int, timing: Timing, value: int) -> None:
        for counter in timing.raises:
            self._counted[counter].append(index)
            pending = self._unfinished(counter)
            if len(pending.operations) == _MAX_PENDING:
                pending = Pending(self._summed_up(pending))
            operation = PLAIN_LOAD if timing.is_plain_load else value
            self._pending[counter] = Pending(pending.earlier, (*pending.operations, operation))

    def _summed_up(self, pending: Pending) -> int:
        return self._numbering.of(("pending", pending)) if pending.operations else pending.earlier
