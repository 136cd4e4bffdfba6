"""Proves that two versions of a function compute the same, for all inputs.

Both must have the same blocks. Each pair of blocks is run on symbols, and must do the same operations on the
same values. What is known at the start of a pair is which slots, of either version, hold equal values. Where
paths meet, only what holds on all of them is kept. A loop starts from the best case, and is run again until
that knowledge stops shrinking; by induction it then holds in every iteration.

The registers of a kernel start with junk, which a partial write keeps in the other lanes. So a renaming must
pair the junk too. A first pass that takes all junk for equal finds that pairing, and a second one proves it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from heapq import heappop, heappush
from itertools import chain, count
from typing import NamedTuple

from gpuasm.program.comparison.steps import Version, Vocabulary
from gpuasm.program.comparison.values import NOTHING, PLAIN_LOAD, Done, Numbering, Pending, Run, fresh_numbers

#: Each counter has a second slot, whose name ends so. That slot is equal in both versions as long as the new
#: version's unfinished operations are the latest of the old version's, as they are after an extra wait.
_DRAINED = " is drained further"
#: The old and the new value of each counter for which that holds at the start of a block.
_Drained = Collection[tuple[int, int]]


class Unmatched(NamedTuple):
    """The instructions of one block whose values the other version does not compute."""

    old: Sequence[Done]
    new: Sequence[Done]


class Overtaking(NamedTuple):
    """An access that no longer waits for what it did."""

    new: int


class Handover(NamedTuple):
    """A slot that differs where other code takes over, at the end of a block."""

    block: int
    slot: int


class Sharing(NamedTuple):
    """A register that threads on different paths share, and that is not renamed alike everywhere."""

    slot: int


Parting = Unmatched | Overtaking | Handover | Sharing


def parting(old: Version, new: Version, vocabulary: Vocabulary) -> Parting | None:
    """Where two versions with the same graph first differ, or None if they are equivalent."""
    counters = sorted(old.counters | new.counters)
    lane_masks = *old.behaviour.lane_mask, *new.behaviour.lane_mask
    for name in (*counters, *(each + _DRAINED for each in counters), *lane_masks):
        vocabulary.slot(name)
    found = _Proof(old, new, vocabulary).run({})
    junk = _junk(old, new, vocabulary) if found else set()
    # Junk can be the cause only if some operation has other registers than before.
    if not junk or not _has_other_registers(old, new):
        return found
    trial = _Proof(old, new, vocabulary)
    found = trial.run(dict.fromkeys(junk, min(junk)), is_trial=True)
    return found or _Proof(old, new, vocabulary).run(_pairing(trial.partners, junk))


def _has_other_registers(old: Version, new: Version) -> bool:
    before = Counter((step.operation, step.named) for step in old.steps)
    after = Counter((step.operation, step.named) for step in new.steps)
    gone = {operation for operation, _ in before - after}
    return any(operation in gone for operation, _ in after - before)


def _junk(old: Version, new: Version, vocabulary: Vocabulary) -> set[int]:
    """The slots that start with no value."""
    routine = old.routine
    if not routine.is_kernel:
        return set()
    preset = routine.preset | new.routine.preset
    given = {vocabulary.slots.get(name) for name in routine.usage.layout.members(preset)} if preset else set()
    return {slot for slot, file in vocabulary.files.items() if file in old.behaviour.junk_files} - given


def _pairing(partners: Mapping[tuple[int, int], None], junk: set[int]) -> dict[int, int]:
    """For each slot of the new version, the old slot whose junk it takes over. No two take the same."""
    found: dict[int, int] = {}
    free = set(junk)
    for old, new in partners:
        if old in free and new in junk and new not in found:
            found[new] = old
            free.remove(old)
    return found | dict(zip(sorted(junk - found.keys()), sorted(free), strict=True))


class _Proof:
    """One pass over the graph. A state lists the values of the old version's slots, then the new one's."""

    def __init__(self, old: Version, new: Version, vocabulary: Vocabulary) -> None:
        self._old, self._new, self._vocabulary = old, new, vocabulary
        self._size = len(vocabulary.slots)
        self._fresh = fresh_numbers(self._size)
        #: By name, the slot of each counter and its `_DRAINED` slot.
        self._counters = {
            name: (vocabulary.slots[name], vocabulary.slots[name + _DRAINED])
            for name in old.counters | new.counters
        }
        #: The pairs of registers that equal instructions name in one place, in order of first use.
        self.partners: dict[tuple[int, int], None] = {}

    def run(self, renamed: Mapping[int, int], *, is_trial: bool = False) -> Parting | None:
        """A slot of the new version starts with the value of the old one that `renamed` gives, or its own."""
        graph = self._old.graph
        escapes = any(graph.blocks[number].escapes for number in graph.reachable())
        # Code that no path reaches can run only if unknown code does.
        states = {root: self._start({}) for root in graph.roots[1:] if escapes}
        entries = {0, *self._old.blocks_at(self._old.behaviour.entries)} - {-1} if graph.blocks else set()
        states |= dict.fromkeys(entries, self._start(renamed, is_trial))
        starts = {*graph.roots, *entries}
        rank = {block: position for position, block in enumerate(graph.order)}
        queue = sorted(rank[block] for block in states)
        queued = set(states)
        while queue:
            number = graph.order[heappop(queue)]
            queued.remove(number)
            state = self._run_block(number, states[number])
            if not isinstance(state, list):
                return state
            for successor in graph.blocks[number].successors:
                is_meeting = len(graph.blocks[successor].predecessors) > 1 or successor in starts
                known = states.get(successor)
                states[successor] = _common(known or state, state) if is_meeting else state
                if states[successor] != known and successor not in queued:
                    queued.add(successor)
                    heappush(queue, rank[successor])
        return self._split_shared_register()

    def _start(self, renamed: Mapping[int, int], is_trial: bool = False) -> list[int]:
        new = [renamed.get(slot, slot) for slot in range(self._size)]
        old = new.copy() if is_trial else list(range(self._size))
        inherits = self._old.behaviour.inherits_accesses and not self._old.routine.is_kernel
        for state in old, new:
            for slot, active in self._vocabulary.active.items():
                state[active] = state[slot]
            if not inherits:
                for slot, _ in self._counters.values():
                    state[slot] = NOTHING
        return _common(old + new, old + new)

    def _run_block(self, number: int, state: list[int]) -> list[int] | Parting:
        before, after = state[: self._size], state[self._size :]
        numbering = Numbering(self._fresh)
        drained = {
            (before[slot], after[slot])
            for slot, flag in self._counters.values()
            if before[flag] == after[flag]
        }
        old = Run(self._old, self._vocabulary, numbering, before)
        new = Run(self._new, self._vocabulary, numbering, after)
        pairs, unmatched = _pair(old.block(number), new.block(number))
        if unmatched.old or unmatched.new:
            return unmatched
        if overtaking := self._overtaking([pair for pair in pairs if pair[0].pending], drained):
            return overtaking
        for name, (slot, flag) in self._counters.items():
            holds = before[slot] == after[slot] or _ends_with(
                old.unfinished(name), new.unfinished(name), drained
            )
            before[flag] = NOTHING
            after[flag] = NOTHING if holds else next(self._fresh)
        old_named = chain.from_iterable(self._old.steps[first.instruction].named for first, _ in pairs)
        new_named = chain.from_iterable(self._new.steps[second.instruction].named for _, second in pairs)
        self.partners.update(dict.fromkeys(zip(old_named, new_named, strict=True)))
        if self._old.graph.blocks[number].escapes:
            return self._hand_over(number, before, after)
        return before + after

    def _overtaking(self, accesses: Sequence[tuple[Done, Done]], drained: _Drained) -> Overtaking | None:
        """The first access that now runs before what it waited for. `accesses` has the old order."""
        moved = {first.instruction: second.instruction for first, second in accesses}
        # The highest new index of an awaited access, and the same without plain loads.
        last = last_ordered = -1
        for first, second in accesses:
            for index in filter(moved.__contains__, first.awaited):
                last = max(last, moved[index])
                if not self._old.timing(index).is_plain_load:
                    last_ordered = max(last_ordered, moved[index])
            is_plain_load = self._new.timing(second.instruction).is_plain_load
            if second.instruction < (last_ordered if is_plain_load else last):
                return Overtaking(second.instruction)
            if first.pending != second.pending and _overtakes(first, second, is_plain_load, drained):
                return Overtaking(second.instruction)
        return None

    def _hand_over(self, number: int, before: list[int], after: list[int]) -> list[int] | Parting:
        """Unknown code may read any register, and write any."""
        unseen = {*self._vocabulary.active.values(), *chain.from_iterable(self._counters.values())}
        for slot in range(1, self._size):
            if slot in unseen:
                continue
            if before[slot] != after[slot]:
                return Handover(number, slot)
            before[slot] = after[slot] = next(self._fresh)
        if self._old.behaviour.inherits_accesses:
            for slot, _ in self._counters.values():
                is_same = before[slot] == after[slot]
                before[slot] = next(self._fresh)
                after[slot] = before[slot] if is_same else next(self._fresh)
        for slot, own in self._vocabulary.active.items():
            before[own] = after[own] = before[slot]
        return before + after

    def _split_shared_register(self) -> Sharing | None:
        """The proof follows one thread, and cannot see what another path does to a shared register."""
        files, shared = self._vocabulary.files, self._old.behaviour.shared_files
        if all(len(block.successors) < 2 for block in self._old.graph.blocks):
            return None
        pairs = [pair for pair in self.partners if files[pair[0]] in shared]
        for side in zip(*pairs, strict=True):
            slot, partners = Counter(side).most_common(1)[0]
            if partners > 1:
                return Sharing(slot)
        return None


def _common(first: Sequence[int], second: Sequence[int]) -> list[int]:
    """A state in which two slots are equal if they are in both. Each value is the first slot that has it."""
    seen: dict[tuple[int, int], int] = {}
    return list(map(seen.setdefault, zip(first, second, strict=True), count()))


def _pair(old: Sequence[Done], new: Sequence[Done]) -> tuple[list[tuple[Done, Done]], Unmatched]:
    if [each.value for each in old] == [each.value for each in new]:
        return list(zip(old, new, strict=True)), Unmatched((), ())
    waiting = defaultdict[int, list[Done]](list)
    for each in reversed(new):
        waiting[each.value].append(each)
    pairs = []
    gone = []
    for each in old:
        if waiting[each.value]:
            pairs.append((each, waiting[each.value].pop()))
        else:
            gone.append(each)
    return pairs, Unmatched(gone, sorted(each for left in waiting.values() for each in left))


def _overtakes(old: Done, new: Done, is_plain_load: bool, drained: _Drained) -> bool:
    """Whether anything may be unfinished at the new instruction that was not at the old."""
    for after in new.pending:
        if after.earlier != NOTHING and not any(_covers(before, after, drained) for before in old.pending):
            return True
    old_ones = Counter(operation for each in old.pending for operation in each.operations)
    new_ones = Counter(operation for each in new.pending for operation in each.operations)
    return any(item != PLAIN_LOAD or not is_plain_load for item in new_ones - old_ones)


def _covers(old: Pending, new: Pending, drained: _Drained) -> bool:
    """Whether the new version has no more operations unfinished from before the block than the old."""
    return new.limit <= old.limit and (old.earlier == new.earlier or (old.earlier, new.earlier) in drained)


def _ends_with(old: Pending, new: Pending, drained: _Drained) -> bool:
    """Whether the new version's unfinished operations are the latest of the old version's."""
    if new.earlier == NOTHING:
        return not new.operations or old.operations[-len(new.operations) :] == new.operations
    return old.operations == new.operations and _covers(old, new, drained)
