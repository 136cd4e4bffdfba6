"""Finds the code addresses in a function that carry no relocation, and are no branch's operand.

ptxas leaves four kinds. A `MOV` loads the offset to return to before a relative `CALL`. Before sm_90, a call
through a pointer works its return address out from `LEPC` and two such offsets. A constant bank holds the
targets of `BRX` and of calls through a register. The immediate of `BRX` leads back to the function's start.
cuBLAS's own assembler calls with `LEPC` and returns a fixed distance past it, which an edit must keep.
Whatever is not recognised with certainty is pinned, so that an edit which moves it is refused.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.host.caching import cached_property
from gpuasm.host.deferred import Deferred
from gpuasm.isa.instruction import Instruction
from gpuasm.nvidia.binary.code import SassCode, find_all
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE, TABLE_BANK_NUMBER
from gpuasm.nvidia.isa import facts

if TYPE_CHECKING:
    from gpuasm.nvidia.binary import idioms
else:
    idioms = Deferred("gpuasm.nvidia.binary.idioms")  # most kernels have no call and no jump table

CALLS = facts.having(lambda each: each.transfer == "call")
RETURNS = facts.having(lambda each: each.transfer == "return")
INDIRECT_BRANCHES = facts.having(lambda each: each.indirect)
_RELATIVE = facts.having(lambda each: each.holds_distance)
_COUNTER_READS = facts.having(lambda each: each.reads_pc)
JUMP_ENTRY_SIZE = 4
_POINTER_SIZE = 8
#: A load's offset is signed, so code that is yet to be linked adds this to the index and takes it off there.
_LOAD_BIAS = 0x8000
#: More moves of one constant than this, for each call, are not worth telling apart.
_MAX_CANDIDATES = 64
#: How far to look for what sets the register of a branch, a call or a return.
_LOOK_BACK = 64 * INSTRUCTION_SIZE


class Surroundings(NamedTuple):
    """What the rest of the cubin says about a section of code."""

    #: The offsets of the function symbols in it, in order.
    starts: Sequence[int]
    #: The targets that its attributes list for each indirect branch.
    tables: Mapping[int, Sequence[int]]
    #: The contents of its own banks of tables, by section.
    banks: Mapping[int, bytes]
    #: The banks that may hold its jump tables: the linker copies a callee's into those of its kernels.
    table_banks: Mapping[int, bytes]
    #: The instructions that the loader completes, and the places in the code whose addresses those get.
    relocated: frozenset[int]
    referenced: frozenset[int]


class TableEntry(NamedTuple):
    """`size` bytes at `offset` of a section, which hold the offset `target` of the code."""

    section: int
    offset: int
    size: int
    target: int


class Addresses:
    """What was found in one function. Instructions are known by their offsets."""

    def __init__(self, code: SassCode, surroundings: Surroundings) -> None:
        self._code = code
        self._around = surroundings
        #: For each instruction whose number is the end of a call, that call.
        self.returns: dict[int, int] = {}
        #: For each instruction whose number is the offset of an `LEPC`, that `LEPC`.
        self.offsets: dict[int, int] = {}
        #: The indirect branches whose number is minus their own end, and whose tables were found.
        self.rewinds: list[int] = []
        self.entries: list[TableEntry] = []
        #: For each call that must keep its distance from an `LEPC`, that `LEPC`.
        self.spans: dict[int, int] = {}
        #: Why each of these places must not move.
        self.pins: dict[int, str] = {}
        self._is_frozen = False

        for offset in filterfalse(code.branches.__contains__, code.offsets_of(*_RELATIVE)):
            if not code.at(offset).valid:
                self._pin_everything(f"the word at {offset:#x} looks like a branch, and cannot be decoded")
        if code.offsets_of(*CALLS, *INDIRECT_BRANCHES, *_COUNTER_READS):
            for offset in code.offsets_of(*_COUNTER_READS):
                self._follow_counter(offset)
            for offset in self._exits:
                self._follow_exit(offset)
            self._follow_returns()
            for offset in code.offsets_of(*INDIRECT_BRANCHES):
                self._follow_branch(offset)

    @cached_property
    def _calls(self) -> list[int]:
        return self._code.offsets_of(*CALLS)

    @cached_property
    def _exits(self) -> list[int]:
        return self._code.offsets_of(*RETURNS)

    @cached_property
    def _absolute_returns(self) -> dict[str | None, set[int | None]]:
        """What absolute returns add to each register that they go through."""
        found: dict[str | None, set[int | None]] = {}
        for each in map(self._code.at, self._exits):
            if "ABS" in each.modifiers:
                found.setdefault(idioms.register(each), set()).add(idioms.number(each))
        return found

    @cached_property
    def _block_starts(self) -> list[int]:
        """Where control can arrive other than from the instruction before."""
        after_calls = [call + INSTRUCTION_SIZE for call in self._calls]
        return sorted({0, *self._code.branches.values(), *self._around.starts, *after_calls})

    def _pin(self, offsets: Iterable[int], reason: str) -> None:
        for offset in offsets:
            self.pins.setdefault(offset, reason)

    def _pin_everything(self, reason: str) -> None:
        if not self._is_frozen:
            self._pin(range(INSTRUCTION_SIZE, len(self._code.data), INSTRUCTION_SIZE), reason)
        self._is_frozen = True

    def _moves(self, value: int) -> dict[int, str]:
        """The register of each unclaimed move of this constant; none if there are too many to tell apart."""
        most = _MAX_CANDIDATES * len(self._calls)
        offsets = self._code.holding(value)
        if len(offsets) > most:
            return {}
        found = {}
        for offset in offsets:
            if offset not in self.returns and offset not in self._around.relocated:
                move = idioms.move(self._code.at(offset))
                if move and move.source == value:
                    found[offset] = move.register
        return found

    def _setter(self, offset: int, earlier: Iterable[int]) -> tuple[int, Instruction] | None:
        """Which of the `earlier` instructions sets the register of a branch, looking through copies."""
        register = idioms.register(self._code.at(offset))
        for place in earlier:
            instruction = self._code.at(place)
            if register in instruction.regs_write:
                move = idioms.move(instruction)
                if not (move and isinstance(move.source, str)):
                    return place, instruction
                register = move.source
        return None

    def _table_load(self, offset: int) -> "idioms.ConstantRead | None":
        """The load from a table that gives this branch or call its register, if one does."""
        setter = self._setter(offset, _before(offset))
        if not setter or facts.of(setter[1].mnemonic).loads != "constant":
            return None
        load = idioms.constant_read(setter[1])
        return load if load and load.bank == TABLE_BANK_NUMBER else None

    def _in_block(self, offsets: Iterable[int], end: int) -> list[int]:
        """Those that come before `end` in its basic block."""
        start = self._block_starts[bisect_right(self._block_starts, end) - 1]
        return [offset for offset in offsets if start <= offset < end]

    # Returns.

    def _follow_exit(self, offset: int) -> None:
        base = self._code.branches.get(offset)
        if base == 0:
            self._follow_constant_return(offset)
        elif base is not None:
            ends = [call + INSTRUCTION_SIZE for call in self._calls]
            self._pin([base, *ends], "returns count from here")

    def _follow_constant_return(self, offset: int) -> None:
        """A function with one caller may load its return offset itself, before each of its returns."""
        setter = self._setter(offset, self._in_block(_before(offset), offset))
        move = idioms.move(setter[1]) if setter else None
        if setter and move and isinstance(move.source, int):
            call = move.source - INSTRUCTION_SIZE
            if call in self._calls:
                self.returns[setter[0]] = call
            else:
                self._pin([move.source], f"the return at {offset:#x} leads here, and no call does")

    def _follow_returns(self) -> None:
        """The calls with one move in their own block tell the registers by which to judge the others."""
        loaded_by_callee = set(self.returns.values())
        links: dict[int | None, set[str]] = {}
        doubtful = []
        for call, callee in self._returning_calls():
            moves = self._moves(call + INSTRUCTION_SIZE)
            if len(moves) == 1 and self._in_block(moves, call) and call not in loaded_by_callee:
                self.returns |= dict.fromkeys(moves, call)
                links.setdefault(callee, set()).update(moves.values())
            elif moves or callee is None or callee in self._around.starts:
                doubtful.append((call, callee, moves))
        for call, callee, moves in doubtful:
            registers = links.get(callee) or self._link_registers(callee)
            fitting = [move for move, register in moves.items() if register in registers]
            near = self._in_block(fitting, call)
            chosen = near or fitting
            may_be_argument = near and call in loaded_by_callee
            if len(chosen) == 1 and not may_be_argument:
                self.returns[chosen[0]] = call
            elif chosen or call not in loaded_by_callee:
                reason = f"the offset that the call at {call:#x} returns to was not found for certain"
                self._pin([call + INSTRUCTION_SIZE], reason)

    def _returning_calls(self) -> Iterator[tuple[int, int | None]]:
        """Each call that may need a move for its return, and its callee: None through a pointer."""
        starts = self._around.starts
        is_stripped = len(starts) < 2
        for call in self._calls:
            instruction = self._code.at(call)
            is_relocated = call + INSTRUCTION_SIZE in self._around.referenced
            if "ABS" in instruction.modifiers or call in self.spans or is_relocated:
                continue
            callee = self._code.branches.get(call)
            if idioms.register(instruction):
                self._follow_pointers(call)
                yield call, None
            elif self._exits and (callee in starts or is_stripped):  # else it is a far branch
                yield call, callee

    def _link_registers(self, callee: int | None) -> set[str]:
        """The registers that a callee returns through, and those that it copies to them just before."""
        starts = self._around.starts
        start = callee or 0
        following = bisect_right(starts, start)
        end = starts[following] if callee is not None and following < len(starts) else len(self._code.data)
        exits = self._exits[bisect_left(self._exits, start) : bisect_left(self._exits, end)]
        found = set[str]()
        for offset in exits[:_MAX_CANDIDATES]:
            registers = {idioms.register(self._code.at(offset)) or ""}
            for earlier in _before(offset, start):
                move = idioms.move(self._code.at(earlier))
                if move and move.register in registers and isinstance(move.source, str):
                    registers.add(move.source)
            found |= registers
        return found

    def _follow_counter(self, offset: int) -> None:
        following = bisect_right(self._calls, offset)
        call = self._calls[following] if following < len(self._calls) else None
        if offset in self._code.branches:
            if call is not None and self._code.branches[offset] == call + INSTRUCTION_SIZE:
                self.returns[offset] = call
            return
        reason = f"the use of the address that LEPC reads at {offset:#x} was not recognised"
        if call is None:
            self._pin([offset], reason)
        elif not self._follow_distance(offset, call):
            self._pin([offset, call + INSTRUCTION_SIZE], reason)

    def _follow_distance(self, counter: int, call: int) -> bool:
        """Whether it was found how the address in an `LEPC` becomes that of the call's end."""
        end = call + INSTRUCTION_SIZE
        if self._absolute_returns.get(idioms.register(self._code.at(counter))) == {end - counter}:
            self.spans[call] = counter
            return True
        loads_of_counter = self._in_block(self._moves(counter), call)
        loads_of_end = self._in_block(self._moves(end), call)
        if len(loads_of_counter) != 1 or len(loads_of_end) != 1:
            return False
        self.offsets[loads_of_counter[0]] = counter
        self.returns[loads_of_end[0]] = call
        return True

    # Tables.

    def _follow_pointers(self, call: int) -> None:
        """A pointer to a function is an index in a constant bank, which holds its offset in 64 bits."""
        callees = [start for start in self._around.starts if start]
        entries = []
        for callee in callees:
            for table in _copies(self._around.banks, [callee], _POINTER_SIZE):
                entries += table
        load = self._table_load(call)
        if load and load.size == _POINTER_SIZE and entries:
            self.entries += entries
        else:
            self._pin(callees, f"the call at {call:#x} may reach it through a pointer that was not found")

    def _follow_branch(self, offset: int) -> None:
        targets = self._around.tables.get(offset)
        if not targets or not all(map(self._code.is_instruction, targets)):
            self._pin_everything(f"the targets of the indirect branch at {offset:#x} are not listed")
            return
        is_rewound = idioms.number(self._code.at(offset)) == -(offset + INSTRUCTION_SIZE)
        tables = self._jump_tables(offset, targets) if is_rewound else []
        if tables:
            self.rewinds.append(offset)
            self.entries += [entry for table in tables for entry in table]
        else:
            self._pin([offset, *targets], f"the table of the indirect branch at {offset:#x} was not found")

    def _jump_tables(self, branch: int, targets: Sequence[int]) -> list[list[TableEntry]]:
        """Two functions may have equal tables in one bank, so the offset in the branch's load decides."""
        tables = _copies(self._around.table_banks, targets, JUMP_ENTRY_SIZE)
        load = self._table_load(branch)
        start = load.offset % _LOAD_BIAS if load else None
        return [table for table in tables if table[0].offset % _LOAD_BIAS == start] or tables


def _before(offset: int, floor: int = 0) -> range:
    """The instructions that come shortly before one, the nearest first."""
    return range(offset - INSTRUCTION_SIZE, max(offset - _LOOK_BACK, floor) - 1, -INSTRUCTION_SIZE)


def _copies(banks: Mapping[int, bytes], targets: Sequence[int], size: int) -> list[list[TableEntry]]:
    """Each table in the banks that holds just these targets."""
    contents = b"".join(target.to_bytes(size, "little") for target in targets)
    tables = []
    for section, bank in banks.items():
        for start in find_all(bank, contents, size):
            places = zip(range(start, start + len(contents), size), targets, strict=True)
            tables.append([TableEntry(section, offset, size, target) for offset, target in places])
    return tables
