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
from struct import pack
from typing import NamedTuple

from gpuasm.nvidia.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.search import Code

_CALLS, _INDIRECT_BRANCHES = ("CALL",), ("BRX", "BRXU", "JMX", "JMXU")
_ANY = (*_CALLS, *_INDIRECT_BRANCHES, "LEPC")
#: Every mnemonic that can hold a distance in code.
_RELATIVE = (*_ANY, "BRA", "BSSY", "RET", "WARPSYNC")
_MOVE = r"(?:U?MOV|IMAD\.MOV)\S* (U?R\d+), (?:RZ, RZ, )?(\w+)"
_REGISTER = r"\bU?R\d+"
#: ptxas puts a move's constant at one of these bytes: the first in a 32-bit move, the second in a 64-bit one.
_IMMEDIATE_BYTES = (4, 3)
_MAX_CANDIDATES = 64  # moves of one constant; more are not worth telling apart
_LOOK_BACK = 64 * INSTRUCTION_SIZE  # for the load of a pointer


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
    relocated: frozenset[int]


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
            self._follow_returns()
            for offset in self._code.find(*_INDIRECT_BRANCHES):
                self._follow_branch(offset)

    @cached_property
    def _calls(self) -> list[int]:
        return self._code.find(*_CALLS)

    @cached_property
    def _absolute_returns(self) -> dict[str, set[str]]:
        """What returns add to each register that they go through."""
        found: dict[str, set[str]] = {}
        for offset in self._code.find("RET"):
            if parts := re.fullmatch(r"RET\.ABS\S* (R\d+) (\S+)", self._code.text(offset)):
                found.setdefault(parts[1], set()).add(parts[2])
        return found

    @cached_property
    def _block_starts(self) -> list[int]:
        """Where control can arrive other than from the instruction before."""
        function = self._function
        after_calls = [call + INSTRUCTION_SIZE for call in self._calls]
        return sorted({0, *function.branches.values(), *function.starts, *after_calls})

    @cached_property
    def _immediates(self) -> list[bytes]:
        """Four bytes of each instruction, for each place where a constant may start."""
        data = memoryview(self._code.data + bytes(2 * INSTRUCTION_SIZE))
        size = len(self._code.data) & -INSTRUCTION_SIZE
        return [data[start : start + size].cast("I")[::4].tobytes() for start in _IMMEDIATE_BYTES]

    def _pin(self, offsets: Iterable[int], reason: str) -> None:
        for offset in offsets:
            self.pins.setdefault(offset, reason)

    def _pin_everything(self, reason: str) -> None:
        if not self._is_frozen:
            self._pin(range(INSTRUCTION_SIZE, len(self._code.data), INSTRUCTION_SIZE), reason)
        self._is_frozen = True

    def _moves(self, value: int) -> dict[int, str]:
        """The register of each move of this constant."""
        found = {}
        for column in self._immediates:
            for count, at in enumerate(_find_all(column, pack("<I", value), 4)):
                offset = at // 4 * INSTRUCTION_SIZE
                move = re.match(_MOVE, self._code.text(offset))
                if move and move[2] == hex(value) and offset not in self._function.relocated:
                    found[offset] = move[1]
                if count > _MAX_CANDIDATES * len(self._calls):
                    return {}
        return found

    def _in_block(self, moves: Iterable[int], call: int) -> list[int]:
        start = self._block_starts[bisect_right(self._block_starts, call) - 1]
        return [move for move in moves if start <= move < call]

    # Returns.

    def _follow_returns(self) -> None:
        function, code = self._function, self._code
        returns = code.find("RET")
        is_stripped = len(function.starts) < 2
        links: dict[int | None, set[str]] = {}
        doubtful = []
        for call in self._calls:
            text, callee = code.text(call), function.branches.get(call)
            if ".ABS" in text or call in self.spans:
                continue
            if re.search(_REGISTER, text):
                callee = None
                self._follow_pointers(call, text)
            elif not returns or (callee not in function.starts and not is_stripped):
                continue  # a far branch
            moves = self._moves(call + INSTRUCTION_SIZE)
            if len(moves) == 1 and self._in_block(moves, call):
                self.returns |= dict.fromkeys(moves, call)
                links.setdefault(callee, set()).update(moves.values())
            elif moves or callee is None or callee in function.starts:
                doubtful.append((call, callee, moves))
        for call, callee, moves in doubtful:
            registers = links.get(callee) or self._link_registers(callee, returns)
            fitting = [move for move, register in moves.items() if register in registers]
            if len(chosen := self._in_block(fitting, call) or fitting) == 1:
                self.returns[chosen[0]] = call
            else:
                reason = f"the offset that the call at {call:#x} returns to was not found for certain"
                self._pin([call + INSTRUCTION_SIZE], reason)
        for offset in returns:
            if base := function.branches.get(offset):
                self._pin(
                    [base, *(call + INSTRUCTION_SIZE for call in self._calls)], "returns count from here"
                )
            elif base == 0:
                self._pin_constant_return(offset)

    def _pin_constant_return(self, offset: int) -> None:
        """A function with one caller may load its return offset itself. No call may have claimed that."""
        register = re.findall(_REGISTER, self._code.text(offset))[:1]
        before = range(offset - INSTRUCTION_SIZE, max(0, offset - _LOOK_BACK) - 1, -INSTRUCTION_SIZE)
        for earlier in self._in_block(before, offset):
            if (move := re.match(_MOVE, self._code.text(earlier))) and [move[1]] == register:
                if move[2].startswith("0x") and earlier not in self.returns:
                    self._pin([int(move[2], 16)], f"the return at {offset:#x} leads here, and no call does")
                return

    def _link_registers(self, callee: int | None, returns: Sequence[int]) -> set[str]:
        """The registers that a callee returns through, and those that it copies to them just before."""
        starts, found = self._function.starts, set[str]()
        after = bisect_right(starts, callee or 0)
        end = starts[after] if callee is not None and after < len(starts) else len(self._code.data)
        for offset in returns[bisect_left(returns, callee or 0) : bisect_left(returns, end)][
            :_MAX_CANDIDATES
        ]:
            registers = re.findall(_REGISTER, self._code.text(offset))
            for earlier in range(
                offset - INSTRUCTION_SIZE, max(offset - _LOOK_BACK, callee or 0) - 1, -INSTRUCTION_SIZE
            ):
                if (move := re.match(_MOVE, self._code.text(earlier))) and move[1] in registers:
                    registers.append(move[2])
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

    def _follow_pointers(self, call: int, text: str) -> None:
        """A pointer to a function is an index in a constant bank, which holds its offset in 64 bits."""
        register = re.findall(_REGISTER, text)[0]
        before = range(call - INSTRUCTION_SIZE, max(0, call - _LOOK_BACK) - 1, -INSTRUCTION_SIZE)
        writers = (each for each in map(self._code.text, before) if re.match(rf"\S+ {register},", each))
        callees = [start for start in self._function.starts if start]
        entries = [entry for callee in callees for entry in self._in_banks([callee], 8)]
        if re.match(r"U?LDCU?\.64 \w+, c\[0x2\]", next(writers, "")) and entries:
            self.entries += entries
        else:
            self._pin(callees, f"the call at {call:#x} may reach it through a pointer that was not found")

    def _follow_branch(self, offset: int) -> None:
        text, targets = self._code.text(offset), self._function.tables.get(offset)
        is_rewound = text.startswith("BRX") and text.endswith(hex(-offset - INSTRUCTION_SIZE))
        if not targets or not all(map(self._code.is_instruction, targets)):
            self._pin_everything(f"the targets of the indirect branch at {offset:#x} are not listed")
        elif is_rewound and (entries := self._in_banks(targets, 4)):
            self.rewinds.append(offset)
            self.entries += entries
        else:
            self._pin([offset, *targets], f"the table of the indirect branch at {offset:#x} was not found")

    def _in_banks(self, targets: Sequence[int], size: int) -> list[TableEntry]:
        table = b"".join(target.to_bytes(size, "little") for target in targets)
        return [
            TableEntry(section, start + number * size, size, target)
            for section, bank in self._function.banks.items()
            for start in _find_all(bank, table, size)
            for number, target in enumerate(targets)
        ]


def _find_all(data: bytes, part: bytes, alignment: int) -> Iterator[int]:
    at = 0
    while (at := data.find(part, at)) >= 0:
        if at % alignment == 0:
            yield at
            at += len(part)
        else:
            at += 1
