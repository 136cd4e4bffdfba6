"""A function as the proof reads it: blocks of steps, with no no-ops and no addresses."""

from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpuasm.program import graph
from gpuasm.program.comparison.behaviour import MODE, Behaviour, Conduct, PlainUse, Reference, Timing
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


class Slots(NamedTuple):
    """Those of one `Use`."""

    #: All of the use but the first register's number.
    shape: Hashable
    field: int
    whole: tuple[int, ...]
    #: Those that hold its values in the active lanes.
    active: tuple[int, ...]
    is_masked: bool
    is_read: bool
    is_written: bool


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
        self.uses: dict[PlainUse, Slots] = {}
        #: For each operation, its conduct, and a step that has all but the registers that it names.
        self.operations: dict[Hashable, tuple[Conduct, Step]] = {}

    def slot(self, name: str) -> int:
        return self.slots.setdefault(name, len(self.slots))

    def add_use(self, use: PlainUse, masked_files: Collection[str]) -> Slots:
        file, first, width, access, field = use
        names = [f"{file}{number}" for number in range(first, first + width)]
        whole = active = tuple(map(self.slot, names))
        self.files.update(dict.fromkeys(whole, file))
        if file in masked_files:
            active = tuple(self.slot(name + ACTIVE) for name in names)
            self.active.update(zip(whole, active, strict=True))
        shape = file, width, access, field
        self.uses[use] = Slots(
            shape, field, whole, active, file in masked_files, "r" in access, "w" in access
        )
        return self.uses[use]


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
        #: The instructions that have `places`.
        self.leading = {*behaviour.references, *routine.transfers}
        #: The instructions that compute or wait. The graph knows them by their position here.
        self.kept = [
            index for index, step in enumerate(self.steps) if not step.is_idle or self.timing(index).waits
        ]
        while self.kept and self.steps[self.kept[-1]].is_idle:
            self.kept.pop()
        self.graph = graph.build(range(len(self.kept) + 1), 0, self._transfers())

    def drop_lone_waits(self, *, everywhere: bool) -> bool:
        """Forgets the blocks that only wait, where nothing leads to them or `everywhere`. Tells if any stay.

        A wait between a branch and a label makes a block, which the other version lacks.
        """
        dropped, has_others = set[int](), False
        for number, block in enumerate(self.graph.blocks):
            own = self.instructions(number)
            if all(self.steps[index].is_idle for index in own):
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
        for position in map(self._position, [*addresses, *self.behaviour.tables, *self.behaviour.entries]):
            if position > 0:
                found[position - 1] = Transfer("next", conditional=True)
        for index, transfer in self.routine.transfers.items():
            targets = tuple(map(self._position, transfer.targets))
            found[bisect_left(self.kept, index)] = transfer._replace(targets=targets)
        return found

    def _steps(self) -> Iterator[Step]:
        known, references = self._vocabulary.steps, self.behaviour.references
        meaning, code = ~self.behaviour.scheduling_bits, self.routine.data
        for index, (start, end) in enumerate(pairwise(self.routine.scan.offsets)):
            data = code[start:end]
            word = int.from_bytes(data, "little") & meaning
            if index in references:
                word &= ~self._address_bits(index)
            step = known.get((word, end - start))
            if not step:
                step = known[word, end - start] = self._new_step(index, data, word)
            yield step

    def _address_bits(self, index: int) -> int:
        """Those of its target, or else of its widest number."""
        spans = self.routine.codec.engine.spans(self.routine.bytes_of(index), self.routine.address_of(index))
        targets = [span.mask for span in spans if span.node == "target"]
        numbers = [span.mask for span in spans if span.node in ("number", "literal")]
        return max(targets or numbers, key=int.bit_count, default=0)

    def _new_step(self, index: int, data: bytes, word: int) -> Step:
        vocabulary, masked_files = self._vocabulary, self.behaviour.masked_files
        uses = [
            vocabulary.uses.get(use) or vocabulary.add_use(use, masked_files)
            for use in self.behaviour.uses(data)
        ]
        for use in () if self._is_rigid else uses:
            word &= ~use.field
        key = word, len(data), *[use.shape for use in uses]
        conduct, bare = vocabulary.operations.get(key) or self._new_operation(key, index)

        operation, is_idle, named, reads, writes, merges, guard, crosses_lanes, wakes_lanes = bare
        for _, _, whole, active, is_masked, is_read, is_written in uses:
            named += whole
            if is_read or conduct.writes_part:
                reads += whole if crosses_lanes else active
            if is_written and (is_masked or conduct.is_guarded):
                merges += whole
            elif is_written:
                writes += whole
        predicate = self.routine.instruction(index).guard if conduct.is_guarded else None
        if predicate:
            guard = vocabulary.slot(predicate.name), "not" in predicate.modifiers
        return Step(operation, is_idle, named, reads, writes, merges, guard, crosses_lanes, wakes_lanes)

    def _new_operation(self, key: Hashable, index: int) -> tuple[Conduct, Step]:
        vocabulary, conduct = self._vocabulary, self.behaviour.conduct(self.routine.instruction(index))
        bare = Step(
            operation=len(vocabulary.operations),
            is_idle=conduct.is_idle,
            named=(),
            reads=tuple(map(vocabulary.slot, (MODE, *conduct.reads))),
            writes=tuple(map(vocabulary.slot, (*conduct.writes, MODE) if self._is_rigid else conduct.writes)),
            merges=(),
            guard=None,
            crosses_lanes=conduct.crosses_lanes,
            wakes_lanes=conduct.wakes_lanes,
        )
        vocabulary.operations[key] = conduct, bare
        return conduct, bare
