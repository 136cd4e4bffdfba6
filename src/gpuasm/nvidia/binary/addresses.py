"""Finds the code addresses in a function that carry no relocation, and are no branch's operand.

ptxas leaves four kinds. A `MOV` loads the offset to return to before a relative `CALL`. Before sm_90, a call
through a pointer works its return address out from `LEPC` and two such offsets. A constant bank holds the
targets of `BRX` and of calls through a register. The immediate of `BRX` leads back to the function's start.
cuBLAS's own assembler calls with `LEPC` and returns a fixed distance past it, which an edit must keep.
Whatever is not recognised with certainty is pinned, so that an edit which moves it is refused.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.search import Code, find_all

_CALLS, _INDIRECT_BRANCHES = ("CALL",), ("BRX", "BRXU", "JMX", "JMXU")
_ANY = (*_CALLS, *_INDIRECT_BRANCHES, "LEPC")
#: Every mnemonic that can hold a distance in code.
_RELATIVE = (*_ANY, "BRA", "BSSY", "RET", "WARPSYNC")
_MOVE = re.compile(r"(?:U?MOV|IMAD\.MOV)\S* (?P<register>U?R\d+), (?:RZ, RZ, )?(?P<source>\w+)")
_REGISTER = re.compile(r"\bU?R\d+")
_ABSOLUTE_RETURN = re.compile(r"RET\.ABS\S* (?P<register>R\d+) (?P<distance>\S+)")
_TABLE_LOAD = re.compile(r"U?LDCU?(?P<wide>\.64)? \w+, c\[0x2\]\[(?:U?R\w+)?\+?(?P<start>-?0x\w+)?")
#: A load's offset is signed, so code that is yet to be linked adds this to the index and takes it off there.
_LOAD_BIAS = 0x8000
JUMP_ENTRY_SIZE, _POINTER_SIZE = 4, 8
_MAX_CANDIDATES = 64  # moves of one constant; more are not worth telling apart
_LOOK_BACK = 64 * INSTRUCTION_SIZE  # for what sets the register of a branch, a call or a return


class Function(NamedTuple):
    """What the rest of the cubin says about a section of code."""

    code: Code
    #: The target of each branch and direct call, by its offset.
    branches: Mapping[int, int]
    #: The offsets of the function symbols in it.
    starts: Sequence[int]
    #: The targets that its attributes list for each indirect branch.
    tables: Mapping[int, Sequence[int]]
    #: The contents of its own constant banks, by section.
    banks: Mapping[int, bytes]
    #: The banks that may hold its jump tables: the linker copies a callee's into those of its kernels.
    table_banks: Mapping[int, bytes]
    #: The instructions that the loader completes, and the places in it whose addresses those get.
    relocated: frozenset[int]
    referenced: frozenset[int]


class TableEntry(NamedTuple):
    section: int
    offset: int
    size: int
    target: int


class Addresses:
    """The findings. Keys are offsets of instructions."""

    def __init__(self, function: Function) -> None:
        self._function, self._code = function, function.code
        #: Instructions whose number is the end of this call.
        self.returns: dict[int, int] = {}
        #: Instructions whose number is the offset of this instruction.
        self.offsets: dict[int, int] = {}
        #: Indirect branches whose number is minus their own end.
        self.rewinds: list[int] = []
        self.entries: list[TableEntry] = []
        #: Calls that must keep their distance from this LEPC.
        self.spans: dict[int, int] = {}
        #: Why each of these places must not move.
        self.pins: dict[int, str] = {}
        self._is_frozen = False
        for offset in self._code.find(*_RELATIVE):
            if offset not in function.branches and self._code.text(offset).startswith("."):
                self._pin_everything(f"the word at {offset:#x} looks like a branch, and cannot be decoded")
        if self._code.find(*_ANY):
            for offset in self._code.find("LEPC"):
                self._follow_counter(offset)
            for offset in self._exits:
                self._follow_exit(offset)
            self._follow_returns()
            for offset in self._code.find(*_INDIRECT_BRANCHES):
                self._follow_branch(offset)

    @cached_property
    def _calls(self) -> list[int]:
        return self._code.find(*_CALLS)

    @cached_property
    def _exits(self) -> list[int]:
        return self._code.find("RET")

    @cached_property
    def _absolute_returns(self) -> dict[str, set[str]]:
        """What returns add to each register that they go through."""
        found: dict[str, set[str]] = {}
        for offset in self._exits:
            if parts := _ABSOLUTE_RETURN.fullmatch(self._code.text(offset)):
                found.setdefault(parts["register"], set()).add(parts["distance"])
        return found

    @cached_property
    def _block_starts(self) -> list[int]:
        """Where control can arrive other than from the instruction before."""
        function = self._function
        after_calls = [call + INSTRUCTION_SIZE for call in self._calls]
        return sorted({0, *function.branches.values(), *function.starts, *after_calls})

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
        offsets, found = list(islice(self._code.holding(value), most + 1)), {}
        for offset in offsets if len(offsets) <= most else ():
            is_claimed = offset in self.returns or offset in self._function.relocated
            if (
                not is_claimed
                and (move := _MOVE.match(self._code.text(offset)))
                and move["source"] == hex(value)
            ):
                found[offset] = move["register"]
        return found

    def _load_for(self, offset: int, *, through_copies: bool = False) -> re.Match[str] | None:
        """The load from a table that gives this branch or call its register, if one does."""
        register = _REGISTER.search(self._code.text(offset))
        for earlier in _before(offset):
            if register and register[0] in self._code.written(earlier):
                text = self._code.text(earlier)
                if not (through_copies and (move := _MOVE.match(text))):
                    return _TABLE_LOAD.match(text)
                register = _REGISTER.fullmatch(move["source"])
        return None

    def _in_block(self, moves: Iterable[int], call: int) -> list[int]:
        start = self._block_starts[bisect_right(self._block_starts, call) - 1]
        return [move for move in moves if start <= move < call]

    # Returns.

    def _follow_exit(self, offset: int) -> None:
        if base := self._function.branches.get(offset):
            ends = (call + INSTRUCTION_SIZE for call in self._calls)
            self._pin([base, *ends], "returns count from here")
        elif base == 0:
            self._follow_constant_return(offset)

    def _follow_returns(self) -> None:
        """The calls with one move in their own block tell the registers by which to judge the others."""
        links: dict[int | None, set[str]] = {}
        doubtful, loaded_by_callee = [], set(self.returns.values())
        for call, callee in self._returning_calls():
            moves = self._moves(call + INSTRUCTION_SIZE)
            if len(moves) == 1 and self._in_block(moves, call) and call not in loaded_by_callee:
                self.returns |= dict.fromkeys(moves, call)
                links.setdefault(callee, set()).update(moves.values())
            elif moves or callee is None or callee in self._function.starts:
                doubtful.append((call, callee, moves))
        for call, callee, moves in doubtful:
            registers = links.get(callee) or self._link_registers(callee)
            fitting = [move for move, register in moves.items() if register in registers]
            near = self._in_block(fitting, call)
            may_be_argument = near and call in loaded_by_callee
            if len(chosen := near or fitting) == 1 and not may_be_argument:
                self.returns[chosen[0]] = call
            elif chosen or call not in loaded_by_callee:
                reason = f"the offset that the call at {call:#x} returns to was not found for certain"
                self._pin([call + INSTRUCTION_SIZE], reason)

    def _returning_calls(self) -> Iterator[tuple[int, int | None]]:
        """Each call that may need a move for its return, and its callee: None through a pointer."""
        function = self._function
        is_stripped = len(function.starts) < 2
        for call in self._calls:
            text, callee = self._code.text(call), function.branches.get(call)
            if ".ABS" in text or call in self.spans or call + INSTRUCTION_SIZE in function.referenced:
                continue
            if _REGISTER.search(text):
                self._follow_pointers(call)
                yield call, None
            elif self._exits and (callee in function.starts or is_stripped):  # else it is a far branch
                yield call, callee

    def _follow_constant_return(self, offset: int) -> None:
        """A function with one caller may load its return offset itself, before each of its returns."""
        registers = _REGISTER.findall(self._code.text(offset))[:1]
        for earlier in self._in_block(_before(offset), offset):
            if self._code.written(earlier).isdisjoint(registers):
                continue
            if not (move := _MOVE.match(self._code.text(earlier))):
                return
            if not move["source"].startswith("0x"):
                registers = [move["source"]]
                continue
            target = int(move["source"], 16)
            if target - INSTRUCTION_SIZE in self._calls:
                self.returns[earlier] = target - INSTRUCTION_SIZE
            else:
                self._pin([target], f"the return at {offset:#x} leads here, and no call does")
            return

    def _link_registers(self, callee: int | None) -> set[str]:
        """The registers that a callee returns through, and those that it copies to them just before."""
        starts, start, found = self._function.starts, callee or 0, set[str]()
        after = bisect_right(starts, start)
        end = starts[after] if callee is not None and after < len(starts) else len(self._code.data)
        exits = self._exits[bisect_left(self._exits, start) : bisect_left(self._exits, end)]
        for offset in exits[:_MAX_CANDIDATES]:
            registers = _REGISTER.findall(self._code.text(offset))
            for earlier in _before(offset, start):
                if (move := _MOVE.match(self._code.text(earlier))) and move["register"] in registers:
                    registers.append(move["source"])
            found.update(registers)
        return found

    def _follow_counter(self, offset: int) -> None:
        following = self._calls[bisect_right(self._calls, offset) :][:1]
        if offset in self._function.branches:
            if following and self._function.branches[offset] == following[0] + INSTRUCTION_SIZE:
                self.returns[offset] = following[0]
            return
        for call in following:
            register = self._code.text(offset).rpartition(" ")[2]
            if self._absolute_returns.get(register) == {hex(call + INSTRUCTION_SIZE - offset)}:
                self.spans[call] = offset
                return
            own = self._in_block(self._moves(offset), call)
            ends = self._in_block(self._moves(call + INSTRUCTION_SIZE), call)
            if len(own) == len(ends) == 1:
                self.offsets[own[0]], self.returns[ends[0]] = offset, call
                return
        reason = f"the use of the address that LEPC reads at {offset:#x} was not recognised"
        self._pin([offset, *(call + INSTRUCTION_SIZE for call in following)], reason)

    # Tables.

    def _follow_pointers(self, call: int) -> None:
        """A pointer to a function is an index in a constant bank, which holds its offset in 64 bits."""
        callees = [start for start in self._function.starts if start]
        load = self._load_for(call, through_copies=True)
        entries = [
            entry
            for callee in callees
            for table in _copies(self._function.banks, [callee], _POINTER_SIZE)
            for entry in table
        ]
        if load and load["wide"] and entries:
            self.entries += entries
        else:
            self._pin(callees, f"the call at {call:#x} may reach it through a pointer that was not found")

    def _follow_branch(self, offset: int) -> None:
        text, targets = self._code.text(offset), self._function.tables.get(offset)
        is_rewound = text.startswith("BRX") and text.endswith(hex(-offset - INSTRUCTION_SIZE))
        if not targets or not all(map(self._code.is_instruction, targets)):
            self._pin_everything(f"the targets of the indirect branch at {offset:#x} are not listed")
        elif is_rewound and (tables := self._jump_tables(offset, targets)):
            self.rewinds.append(offset)
            self.entries += [entry for table in tables for entry in table]
        else:
            self._pin([offset, *targets], f"the table of the indirect branch at {offset:#x} was not found")

    def _jump_tables(self, branch: int, targets: Sequence[int]) -> list[list[TableEntry]]:
        """Two functions may have equal tables in one bank, so the offset in the branch's load decides."""
        tables, load = _copies(self._function.table_banks, targets, JUMP_ENTRY_SIZE), self._load_for(branch)
        start = int(load["start"] or "0", 16) % _LOAD_BIAS if load else None
        return [table for table in tables if table[0].offset % _LOAD_BIAS == start] or tables


def _before(offset: int, floor: int = 0) -> range:
    """The instructions that come shortly before one, the nearest first."""
    return range(offset - INSTRUCTION_SIZE, max(offset - _LOOK_BACK, floor) - 1, -INSTRUCTION_SIZE)


def _copies(banks: Mapping[int, bytes], targets: Sequence[int], size: int) -> list[list[TableEntry]]:
    """Each table in the banks that holds just these targets."""
    table = b"".join(target.to_bytes(size, "little") for target in targets)
    return [
        [TableEntry(section, start + number * size, size, target) for number, target in enumerate(targets)]
        for section, bank in banks.items()
        for start in find_all(bank, table, size)
    ]
