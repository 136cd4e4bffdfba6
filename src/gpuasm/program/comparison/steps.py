"""A function as the proof reads it: blocks of steps, with no no-ops and no addresses."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from gpuasm.isa import _engine
from gpuasm.program import graph
from gpuasm.program.comparison.behaviour import MODE, Behaviour, Conduct, Reference, Timing, Use
from gpuasm.program.graph import Transfer
from gpuasm.program.routine import Routine

#: Ends the name of the slot that holds a register's value in the active lanes alone.
ACTIVE = " in the active lanes"
_NO_TIMING = Timing()


class Step(NamedTuple):
    """An instruction without its address. Each register and each hidden state has a number: its *slot*."""

    #: Equal for instructions that differ only in their registers' numbers and their scheduling.
    operation: int
    conduct: Conduct
    #: The slots of the registers that it names, in order, whatever it does with them.
    named: tuple[int, ...]
    reads: tuple[int, ...]
    #: The slots that get a new value in any case.
    writes: tuple[int, ...]
    #: The slots that keep their old value in some lanes: where the guard is false, or the lane is not active.
    merges: tuple[int, ...]
    #: The slot of its predicate, and whether that is negated.
    guard: tuple[int, bool] | None


_Picker = Callable[[tuple[int, ...]], tuple[int, ...]]


class _Plan(NamedTuple):
    """How to make the steps of one operation.

    A step has a row of slots: the `hidden` ones, the named ones, and the active lanes of the named ones.
    Each picker selects from that row.
    """

    operation: int
    conduct: Conduct
    hidden: tuple[int, ...]
    reads: _Picker
    writes: _Picker
    merges: _Picker


class Vocabulary:
    """Numbers the slots and the operations of two versions of a function alike."""

    def __init__(self) -> None:
        #: Slot 0 never changes. Its value stands for a counter with nothing unfinished.
        self.slots: dict[str, int] = {"": 0}
        #: The file of each slot that is a numbered register.
        self.files: dict[int, str] = {}
        #: For each register with a value in each lane, the slot of its active lanes.
        self.active: dict[int, int] = {}
        self.plans: dict[Hashable, _Plan] = {}

    def slot(self, name: str) -> int:
        return self.slots.setdefault(name, len(self.slots))

    def register(self, masked_files: Collection[str], file: str, number: int) -> int:
        slot = self.slot(f"{file}{number}")
        self.files[slot] = file
        if file in masked_files:
            self.active[slot] = self.slot(f"{file}{number}{ACTIVE}")
        return slot


class Version:
    """One of the two functions. With `is_rigid`, no step may move or have other registers."""

    def __init__(
        self, routine: Routine, behaviour: Behaviour, vocabulary: Vocabulary, is_rigid: bool
    ) -> None:
        self.routine = routine
        self.behaviour = behaviour
        self._vocabulary = vocabulary
        self._is_rigid = is_rigid
        #: By the index of the instruction. They leave out where a branch or an address leads.
        self.steps = list(self._steps())
        #: The instructions that branch or hold an address, and so have `places`.
        self.leading = {*behaviour.references, *routine.transfers}
        #: The instructions that compute or wait. The graph knows them by their position here.
        self.kept = [
            index
            for index, step in enumerate(self.steps)
            if not step.conduct.is_idle or self.timing(index).waits
        ]
        while self.kept and self.steps[self.kept[-1]].conduct.is_idle:
            self.kept.pop()
        self.graph = graph.build(range(len(self.kept) + 1), 0, self._transfers())

    def drop_lone_waits(self, *, everywhere: bool) -> bool:
        """Drops the unreachable blocks that only wait, or all with `everywhere`. Returns whether any stay.

        A wait between a branch and a label makes a block, which the other version lacks.
        """
        dropped: set[int] = set()
        has_others = False
        for number, block in enumerate(self.graph.blocks):
            own = self.instructions(number)
            if all(self.steps[index].conduct.is_idle for index in own):
                if everywhere or (number and not block.predecessors):
                    dropped.update(own)
                else:
                    has_others = True
        if dropped:
            self.kept = [index for index in self.kept if index not in dropped]
            self.graph = graph.build(range(len(self.kept) + 1), 0, self._transfers())
        return has_others

    @property
    def counters(self) -> set[str]:
        found = set[str]()
        for timing in set(self.behaviour.timing.values()):
            found.update(timing.raises, timing.follows, (counter for counter, _ in timing.waits))
        return found

    def timing(self, index: int) -> Timing:
        return self.behaviour.timing.get(index, _NO_TIMING)

    def instructions(self, block: int) -> Sequence[int]:
        return self.kept[self.graph.blocks[block].first : self.graph.blocks[block].end]

    def places(self, index: int) -> Hashable:
        """Where an instruction leads, in terms that no edit within a block changes."""
        reference = self.behaviour.references.get(index)
        transfer = self.routine.transfers.get(index)
        if not reference and not transfer:
            return None
        address, name = reference or Reference()
        addresses = list(transfer.targets) if transfer else []
        if address is not None:
            addresses.append(address)
        return name, self.blocks_at(addresses)

    def blocks_at(self, addresses: Iterable[int]) -> tuple[int, ...]:
        """-1 for an address past the last block, or outside the function."""
        positions = map(self._position, addresses)
        return tuple(self.graph.block_of(each) if 0 <= each < len(self.kept) else -1 for each in positions)

    def _position(self, address: int) -> int:
        index = self.routine.index_of(address)
        return -1 if index is None else bisect_left(self.kept, index)

    def _transfers(self) -> dict[int, Transfer]:
        """A block also starts wherever a number of the code or of a table leads."""
        found = {}
        addresses = [each.address for each in self.behaviour.references.values() if each.address is not None]
        for position in map(self._position, [*addresses, *self.behaviour.tables, *self.behaviour.entries]):
            if position > 0:
                found[position - 1] = Transfer("next", conditional=True)
        for index, transfer in self.routine.transfers.items():
            targets = tuple(map(self._position, transfer.targets))
            found[bisect_left(self.kept, index)] = transfer._replace(targets=targets)
        return found

    def _steps(self) -> Iterator[Step]:
        routine, behaviour, active = self.routine, self.behaviour, self._vocabulary.active.get
        patterns = _engine.patterns(
            routine.codec.engine,
            bytes(routine.data),
            list(routine.scan.offsets),
            behaviour.uses_effects,
            behaviour.scheduling_bits,
            partial(self._vocabulary.register, behaviour.masked_files),
        )
        plans: dict[tuple[int, bool], _Plan] = {}
        for index, (pattern, named) in enumerate(patterns):
            key = index if self._is_rigid else pattern, index in behaviour.references
            if key not in plans:
                plans[key] = self._plan(index)
            operation, conduct, hidden, reads, writes, merges = plans[key]
            row = (*hidden, *named, *map(active, named, named))
            guard = self._guard(index) if conduct.is_guarded else None
            yield Step(operation, conduct, named, reads(row), writes(row), merges(row), guard)

    def _guard(self, index: int) -> tuple[int, bool] | None:
        predicate = self.routine.instruction(index).guard
        return (self._vocabulary.slot(predicate.name), "not" in predicate.modifiers) if predicate else None

    def _address_bits(self, index: int) -> int:
        """The mask of the field that holds its target, or else its widest number."""
        spans = self.routine.codec.engine.spans(self.routine.bytes_of(index), self.routine.address_of(index))
        targets = [span.mask for span in spans if span.node == "target"]
        numbers = [span.mask for span in spans if span.node in ("number", "literal")]
        return max(targets or numbers, key=int.bit_count, default=0)

    def _plan(self, index: int) -> _Plan:
        code, plans = self.routine.bytes_of(index), self._vocabulary.plans
        word = int.from_bytes(code, "little") & ~self.behaviour.scheduling_bits
        if index in self.behaviour.references:
            word &= ~self._address_bits(index)
        uses = self.behaviour.uses(code)
        if not self._is_rigid:
            for use in uses:
                word &= ~use.field
        key = word, len(code), *[use._replace(first=0) for use in uses]
        if key not in plans:
            plans[key] = self._new_plan(self.behaviour.conduct(self.routine.instruction(index)), uses)
        return plans[key]

    def _new_plan(self, conduct: Conduct, uses: Sequence[Use]) -> _Plan:
        read = [MODE, *conduct.reads]
        hidden = [*read, *conduct.writes]
        if self._is_rigid:
            hidden.append(MODE)  # every step reads it, so none can pass this one
        reads = list(range(len(read)))
        writes = list(range(len(read), len(hidden)))
        merges: list[int] = []
        start = len(hidden)
        named = sum(use.width for use in uses)
        for use in uses:
            whole = range(start, start + use.width)
            if "r" in use.access or conduct.writes_part:
                reads += whole if conduct.crosses_lanes else [position + named for position in whole]
            if "w" in use.access and (use.file in self.behaviour.masked_files or conduct.is_guarded):
                merges += whole
            elif "w" in use.access:
                writes += whole
            start = whole.stop
        slots = tuple(map(self._vocabulary.slot, hidden))
        return _Plan(len(self._vocabulary.plans), conduct, slots, *map(_picker, (reads, writes, merges)))


def _picker(positions: Sequence[int]) -> _Picker:
    """As `itemgetter`, but it gives a tuple even for one position or none."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))
