"""Runs one block of a function on symbols: each value is a number, and equal numbers are equal values.

A value gets its number from the operation and the numbers of its inputs. Both versions of a block share one
`Numbering`, so they get the same numbers just where they compute the same.
"""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from gpuasm.program.comparison.behaviour import Timing
from gpuasm.program.comparison.steps import Step, Version, Vocabulary

#: The value of a counter with nothing unfinished.
NOTHING = 0
#: Stands for any plain load in `Pending.operations`, since their order does not matter.
PLAIN_LOAD = -1
#: More results than any instruction has.
_STRIDE = 1 << 12
#: No counter of the hardware tells more operations apart.
_MAX_PENDING = 64


class Pending(NamedTuple):
    """What a counter may still count: operations of this block, oldest first, and a value for all before."""

    earlier: int
    operations: tuple[int, ...] = ()
    #: Waits have left at most so many of the earlier ones.
    limit: float = math.inf


class Done(NamedTuple):
    """An instruction that has run."""

    instruction: int
    value: int
    #: The values of its step's `reads`.
    inputs: Sequence[int]
    #: What was unfinished then, on each counter that it follows.
    pending: Sequence[Pending]
    #: The instructions of the block that it has waited for, unless an earlier one did so too.
    awaited: Sequence[int]


#: A value that is new in the lanes where a condition holds, and old in the others: the condition, whether it
#: is negated, and the two values.
_Merge = tuple[Hashable, bool, int, int]


class Numbering:
    def __init__(self, fresh: Iterator[int]) -> None:
        #: The number of each key. Those just above it are free for further results of the same instruction.
        self.of = defaultdict[Hashable, int](fresh.__next__)
        self.merges: dict[int, _Merge] = {}


def fresh_numbers(slots: int) -> Iterator[int]:
    """Numbers for new values. The lower ones are left for the values with which a block starts."""
    return count(2 * slots + _STRIDE, _STRIDE)


class Run:
    """Runs one version of a block. `state` has the value of each slot, and is changed in place."""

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
        version, state, numbers = self._version, self._state, self._numbering.of
        steps, timings, leading = version.steps, version.behaviour.timing, version.leading
        done = []
        for index in version.instructions(number):
            _, conduct, _, reads, writes, merges, guard = step = steps[index]
            timing = timings.get(index)
            if timing:
                for counter, allowed in timing.waits:
                    self._wait(counter, allowed)
            if conduct.is_idle:
                continue
            inputs = tuple(map(state.__getitem__, reads))
            if guard and not conduct.crosses_lanes:
                inputs = self._under_guard(inputs, *guard)
            places = version.places(index) if index in leading else None
            value = numbers[step.operation, timing and timing.mark, places, inputs]
            if timing and timing.follows:
                done.append(self._access(index, value, inputs, timing.follows))
            else:
                done.append(Done(index, value, inputs, (), ()))
            if merges:
                self._merge(step, value + 1 + len(writes))
            for result, slot in enumerate(writes, value + 1):
                state[slot] = result
            if conduct.wakes_lanes:
                for slot, own in self._vocabulary.active.items():
                    state[own] = state[slot]
            if timing and timing.raises:
                self._count(index, timing, value)
        for counter, pending in self._pending.items():
            state[self._vocabulary.slots[counter]] = self._summed_up(pending)
        return done

    def _under_guard(self, inputs: tuple[int, ...], slot: int, is_negated: bool) -> tuple[int, ...]:
        """A register that was written under the same predicate has just one of its two values."""
        return tuple(self._where(value, self._state[slot], is_negated) for value in inputs)

    def _where(self, value: int, condition: Hashable, is_negated: bool) -> int:
        """What a value is in the lanes where a condition holds, or with `is_negated` where it does not."""
        merge = self._numbering.merges.get(value)
        if not merge or merge[0] != condition:
            return value
        _, was_negated, new, old = merge
        return new if was_negated == is_negated else old

    def _access(self, index: int, value: int, inputs: tuple[int, ...], follows: Sequence[str]) -> Done:
        awaited = [each for counter in follows for each in self._finished.pop(counter, ())]
        return Done(index, value, inputs, [*map(self.unfinished, follows)], awaited)

    def _merge(self, step: Step, first_result: int) -> None:
        state, active, numbering = self._state, self._vocabulary.active, self._numbering
        condition: Hashable
        if step.guard:
            predicate, is_negated = step.guard
            condition = state[predicate]
        else:
            is_negated = False
            condition = tuple(map(state.__getitem__, self._lane_mask))
        for new, slot in enumerate(step.merges, first_result):
            if step.conduct.crosses_lanes:
                state[slot] = in_active_lanes = numbering.of[new, state[slot]]
            else:
                in_active_lanes = new
                old = self._where(state[slot], condition, not is_negated)
                # `new` came from the condition, so that need not be in the key.
                state[slot] = numbering.of["merge", new, old]
                numbering.merges[state[slot]] = condition, is_negated, new, old
            if slot in active:
                state[active[slot]] = in_active_lanes

    def unfinished(self, counter: str) -> Pending:
        return self._pending.get(counter) or Pending(self._state[self._vocabulary.slots[counter]])

    def _wait(self, counter: str, allowed: int) -> None:
        counted = self._counted[counter]
        while len(counted) > allowed:
            self._finished[counter].append(counted.popleft())
        earlier, operations, limit = self.unfinished(counter)
        if allowed <= len(operations):
            self._pending[counter] = Pending(NOTHING, operations[len(operations) - allowed :])
        elif earlier != NOTHING:
            self._pending[counter] = Pending(earlier, operations, min(limit, allowed - len(operations)))

    def _count(self, index: int, timing: Timing, value: int) -> None:
        for counter in timing.raises:
            self._counted[counter].append(index)
            pending = self.unfinished(counter)
            if len(pending.operations) == _MAX_PENDING:
                pending = Pending(self._summed_up(pending))
            operation = PLAIN_LOAD if timing.is_plain_load else value
            self._pending[counter] = Pending(pending.earlier, (*pending.operations, operation), pending.limit)

    def _summed_up(self, pending: Pending) -> int:
        is_unchanged = pending == Pending(pending.earlier)
        return pending.earlier if is_unchanged else self._numbering.of["pending", pending]
