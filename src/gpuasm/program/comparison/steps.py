"""A function as the proof reads it: blocks of steps, with no no-ops and no addresses."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from gpuasm.program import graph
from gpuasm.program.comparison.behaviour import MODE, Behaviour, Conduct, Reference, Timing, Use
from gpuasm.program.graph import Transfer
from gpuasm.program.routine import Routine

#: Ends the name of the slot that holds a register's value in the active lanes alone.
ACTIVE = " in the active lanes"
_NO_TIMING = Timing()


class Step(NamedTuple):
    """An instruction apart from its place. Registers and hidden state are given by their slots."""

    #: Equal for instructions that differ only in their registers' numbers and their scheduling.
    operation: int
    is_idle: bool
    #: The slots of the registers that it names, in order, whatever it does with them.
    named: tuple[int, ...]
    reads: tuple[int, ...]
    #: The slots that get a new value in any case.
    writes: tuple[int, ...]
    #: The slots that keep their old value in some lanes: where the guard is false, or the lane is not active.
    merges: tuple[int, ...]
    #: The slot of its predicate, and whether that is negated.
    guard: tuple[int, bool] | None
    crosses_lanes: bool
    wakes_lanes: bool


class Vocabulary:
    """Numbers the slots and the operations of two versions of a function alike."""

    def __init__(self) -> None:
        #: Slot 0 never changes. Its value stands for a counter with nothing unfinished.
        self.slots: dict[str, int] = {"": 0}
        #: The file of each slot that is a numbered register.
        self.files: dict[int, str] = {}
        #: For each register with a value in each lane, the slot of its active lanes.
        self.active: dict[int, int] = {}
        self.steps: dict[Hashable, Step] = {}
        self.conducts: dict[int, Conduct] = {}
        self._operations: dict[Hashable, int] = {}
        self._rows: dict[tuple[str, int, int], tuple[int, ...]] = {}

    def slot(self, name: str) -> int:
        return self.slots.setdefault(name, len(self.slots))

    def operation(self, *key: Hashable) -> int:
        return self._operations.setdefault(key, len(self._operations))

    def row(self, use: Use, is_masked: bool) -> tuple[int, ...]:
        key = use.file, use.first, use.width
        if key not in self._rows:
            names = [f"{use.file}{number}" for number in range(use.first, use.first + use.width)]
            self._rows[key] = tuple(map(self.slot, names))
            self.files.update(dict.fromkeys(self._rows[key], use.file))
            for name in names if is_masked else ():
                self.active[self.slot(name)] = self.slot(name + ACTIVE)
        return self._rows[key]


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
        self.steps = [self._step(index) for index in range(routine.count)]
        #: The instructions that compute or wait. The graph knows them by their position here.
        self.kept = [
            index for index, step in enumerate(self.steps) if not step.is_idle or self.timing(index).waits
        ]
        while self.kept and self.steps[self.kept[-1]].is_idle:
            self.kept.pop()
        self.graph = graph.build(range(len(self.kept) + 1), 0, self._transfers())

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
        addresses = [*(transfer.targets if transfer else ()), *([] if address is None else [address])]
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
        for position in map(self._position, [*addresses, *self.behaviour.tables]):
            if position > 0:
                found[position - 1] = Transfer("next", conditional=True)
        for index, transfer in self.routine.transfers.items():
            targets = tuple(map(self._position, transfer.targets))
            found[bisect_left(self.kept, index)] = transfer._replace(targets=targets)
        return found

    def _step(self, index: int) -> Step:
        data = self.routine.bytes_of(index)
        word = int.from_bytes(data, "little") & ~self.behaviour.scheduling_bits
        if index in self.behaviour.references:
            word &= ~self._address_bits(index)
        key = word, len(data)
        if key not in self._vocabulary.steps:
            self._vocabulary.steps[key] = self._new_step(index, data, word)
        return self._vocabulary.steps[key]

    def _address_bits(self, index: int) -> int:
        """Those of its target, or else of its widest number."""
        spans = self.routine.codec.engine.spans(self.routine.bytes_of(index), self.routine.address_of(index))
        targets = [span.mask for span in spans if span.node == "target"]
        numbers = [span.mask for span in spans if span.node in ("number", "literal")]
        return max(targets or numbers, key=int.bit_count, default=0)

    def _new_step(self, index: int, data: bytes, word: int) -> Step:
        vocabulary, behaviour = self._vocabulary, self.behaviour
        uses = behaviour.uses(data)
        for use in () if self._is_rigid else uses:
            word &= ~use.field
        shape = tuple((use.file, use.width, use.access, use.field) for use in uses)
        operation = vocabulary.operation(word, len(data), shape)
        if operation not in vocabulary.conducts:
            vocabulary.conducts[operation] = behaviour.conduct(self.routine.instruction(index))
        conduct = vocabulary.conducts[operation]

        named, merges = list[int](), list[int]()
        reads = [*map(vocabulary.slot, (MODE, *conduct.reads))]
        writes = [*map(vocabulary.slot, conduct.writes)]
        if self._is_rigid:
            writes.append(vocabulary.slot(MODE))
        for use in uses:
            is_masked = use.file in behaviour.masked_files
            row = vocabulary.row(use, is_masked)
            named += row
            if "r" in use.access or conduct.writes_part:
                sees_all_lanes = conduct.crosses_lanes or not is_masked
                reads += row if sees_all_lanes else map(vocabulary.active.__getitem__, row)
            if "w" in use.access:
                (merges if is_masked or conduct.is_guarded else writes).extend(row)
        predicate = self.routine.instruction(index).guard if conduct.is_guarded else None
        guard = (vocabulary.slot(predicate.name), "not" in predicate.modifiers) if predicate else None
        return Step(
            operation,
            conduct.is_idle,
            tuple(named),
            tuple(reads),
            tuple(writes),
            tuple(merges),
            guard,
            conduct.crosses_lanes,
            conduct.wakes_lanes,
        )
