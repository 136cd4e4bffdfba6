"""Keeps the attributes that list instructions in step with an edited function, as ptxas would write them.

An entry goes when its instruction has gone, and a new instruction of a listed kind gets one. ptxas leaves a
few instructions of those kinds out, for reasons that the code does not show, and those stay out.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Register
from gpuasm.nvidia.binary import attributes, idioms
from gpuasm.nvidia.binary.attributes import DELETED, EXIT_INSTR_OFFSETS, HALF, NUM_MBARRIERS, Attribute
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.exact.info import Records
from gpuasm.nvidia.isa import facts

_COOPERATIVE, _MASKS = attributes.codes("COOP_GROUP_INSTR_OFFSETS COOP_GROUP_MASK_REGIDS")
_WARP_WIDE, _MBARRIERS = attributes.codes("INT_WARP_WIDE_INSTR_OFFSETS MBARRIER_INSTR_OFFSETS")
(_SYSCALLS,) = attributes.codes("SYSCALL_OFFSETS")

_LISTS: dict[int, facts.Listing] = {
    EXIT_INSTR_OFFSETS: "exits",
    _COOPERATIVE: "cooperative",
    _WARP_WIDE: "warp-wide",
    _MBARRIERS: "mbarriers",
    _SYSCALLS: "system calls",
}


def _entered_in(name: facts.Listing) -> tuple[str, ...]:
    return facts.having(lambda each: each.listed_in == name)


def _seen_in(name: facts.Listing) -> tuple[str, ...]:
    return facts.having(lambda each: name in (each.listed_in, *each.also_listed_in))


#: By list: the mnemonics that get an entry, and all that ptxas is known to put there.
_ENTERED = {code: _entered_in(name) for code, name in _LISTS.items()}
_MEMBERS = {code: _seen_in(name) for code, name in _LISTS.items()}
_LISTED = facts.having(lambda each: each.listed_in)
#: The mask of a collective is the whole warp, or this with the number of the register that holds it.
_WHOLE_WARP, _MASK_IN_REGISTER = 0xFFFFFFFF, 0x05000000
#: ptxas puts the `WARPSYNC` with that register no further before it.
_SYNC_DISTANCE = 8 * INSTRUCTION_SIZE

#: The number of each kind of operation on an mbarrier.
_MBARRIER_KINDS: dict[facts.MbarrierStep, int] = {
    "init": 0,
    "arrive": 1,
    "arrive and drop": 3,
    "test": 6,
    "arrive after copies": 7,
    "drop": 8,
    "try": 10,
    "expect": 11,
    "complete": 12,
}
_KIND_MASK, _UNIT_STRIDE, _UNIFORM_SHIFT = 0xF, 0x100, 16
#: The numbers of `RZ`; and of `URZ`, before and after the uniform registers became more.
_RZ, _NARROW_URZ, _FIRST_WITH_WIDE_URZ = 255, 63, 100
#: The count of mbarriers where a loop makes them.
_UNKNOWN_COUNT = 0xFFFF


class Entry(NamedTuple):
    offset: int
    #: The words that go with it, such as the mask of a collective.
    details: tuple[int, ...] = ()


def update(info: Records, new: SassRoutine, old: SassRoutine | None, sm: int, added: Container[int]) -> None:
    """`old` is the function as it was compiled, if the source tells. Only offsets in `added` can be new."""
    written = _read(info.records)
    old_lists = _read(old.attributes) if old else {}
    lists = {}
    for code, entries in written.items():
        members = _members(code, old, old_lists.get(code, ())) if old else set()
        lists[code] = _surviving(entries, new, members)

    old_operations = _operations(old, old_lists) if old else {}
    listed = {entry.offset for code in _MEMBERS for entry in lists.get(code, ())}
    for code, entry in _candidates(new, sm):
        old_codes = old_operations.get(new.operation(entry.offset))
        is_left_out = old_codes == set() or entry.offset not in added
        # Only a copy of a call into the driver is known to be one.
        if is_left_out or (code == _SYSCALLS and code not in (old_codes or ())):
            continue
        if entry.offset not in listed:
            lists.setdefault(code, []).append(entry)
        elif code == _MBARRIERS and old and old_codes is None:  # its address may have changed
            lists[code] = [each for each in lists.get(code, ()) if each.offset != entry.offset] + [entry]

    for code, entries in lists.items():
        if entries != written.get(code):
            _write(info, code, sorted(entries))
    if lists.get(_MBARRIERS) != written.get(_MBARRIERS):
        _update_mbarrier_count(info, _count_starts(lists) - _count_starts(written))
    _drop_deleted_branches(info)


def _members(code: int, old: SassRoutine, entries: Sequence[Entry]) -> set[str]:
    """The mnemonics that belong in a list. Where none are known, any may."""
    seen = {old.at(entry.offset).mnemonic for entry in entries if old.is_instruction(entry.offset)}
    return seen.union(_MEMBERS.get(code, ()))


def _read(records: Sequence[Attribute]) -> dict[int, list[Entry]]:
    """Each list whose layout is known."""
    words: dict[int, list[int]] = {}
    for record in records:
        words.setdefault(record.code, []).extend(record.words)
    lists = {}
    for code, values in words.items():
        if code == attributes.INDIRECT_BRANCH_TARGETS or attributes.offset_words(code, values) is None:
            continue
        if code == attributes.ANNOTATIONS:
            lists[code] = [Entry(values[at + 1], (values[at],)) for at in range(0, len(values), 2)]
        elif code == _COOPERATIVE:
            masks = words.get(_MASKS, []) + [_WHOLE_WARP] * len(values)
            lists[code] = [Entry(offset, (mask,)) for offset, mask in zip(values, masks, strict=False)]
        else:
            size = attributes.ENTRY_WORDS[code]
            starts = range(0, len(values), size)
            lists[code] = [Entry(values[at], tuple(values[at + 1 : at + size])) for at in starts]
    return lists


def _write(info: Records, code: int, entries: Sequence[Entry]) -> None:
    if code == _COOPERATIVE:
        info.set_words(_MASKS, [entry.details[0] for entry in entries])
        info.set_words(code, [entry.offset for entry in entries])
    elif code == attributes.ANNOTATIONS:
        info.set_words(code, [word for entry in entries for word in (*entry.details, entry.offset)])
    else:
        info.set_words(code, [word for entry in entries for word in (entry.offset, *entry.details)])


def _surviving(entries: Sequence[Entry], code: SassRoutine, members: set[str]) -> list[Entry]:
    """A label that has outlived its line names the instruction before, which may be listed already."""
    kept = []
    for entry in dict.fromkeys(entries):
        is_stray = (
            members and code.is_instruction(entry.offset) and code.at(entry.offset).mnemonic not in members
        )
        if entry.offset != DELETED and not is_stray:
            kept.append(entry)
    return kept


def _operations(old: SassRoutine, lists: Mapping[int, Sequence[Entry]]) -> dict[int, set[int]]:
    """The lists that ptxas put each operation of a listed kind in, which may be none."""
    codes = {entry.offset: code for code in _MEMBERS for entry in lists.get(code, ())}
    offsets = old.offsets_of(*_LISTED)
    found: dict[int, set[int]] = {}
    for offset in offsets:
        if offset in codes:
            found.setdefault(old.operation(offset), set()).add(codes[offset])
    return found | {old.operation(offset): set() for offset in offsets if offset not in codes}


def _candidates(code: SassRoutine, sm: int) -> Iterator[tuple[int, Entry]]:
    """The list and the entry for each instruction of a listed kind."""
    if code.is_kernel:
        for offset in code.offsets_of(*_ENTERED[EXIT_INSTR_OFFSETS]):
            yield EXIT_INSTR_OFFSETS, Entry(offset)
    for offset in code.offsets_of(*_ENTERED[_SYSCALLS]):
        yield _SYSCALLS, Entry(offset)
    for offset in code.instructions_of(*_ENTERED[_WARP_WIDE]):
        yield _WARP_WIDE, Entry(offset)
    for offset, instruction in code.instructions_of(*_ENTERED[_COOPERATIVE]).items():
        reads_active_lanes = facts.of(instruction.mnemonic).votes and _is_true(instruction)
        if not reads_active_lanes:
            yield _COOPERATIVE, Entry(offset, (_mask(code, offset),))
    for offset, instruction in code.instructions_of(*_ENTERED[_MBARRIERS]).items():
        details = _mbarrier(instruction, sm)
        if details:
            yield _MBARRIERS, Entry(offset, details)


def _is_true(vote: Instruction) -> bool:
    predicate = vote.operands[-1]
    return isinstance(predicate, Register) and predicate.name == "PT" and not predicate.modifiers


def _mask(code: SassRoutine, offset: int) -> int:
    for earlier in reversed(range(max(offset - _SYNC_DISTANCE, 0), offset, INSTRUCTION_SIZE)):
        instruction = code.at(earlier)
        if facts.of(instruction.mnemonic).names_lanes:
            mask = instruction.operands[0] if instruction.operands else None
            if isinstance(mask, Register) and mask.file == "R" and mask.number is not None:
                return _MASK_IN_REGISTER | mask.number
            break
    return _WHOLE_WARP


def _mbarrier(instruction: Instruction, sm: int) -> tuple[int, ...]:
    """The register and the offset of its address, and then its kind with its uniform register."""
    step = facts.of(instruction.mnemonic, instruction.modifiers).mbarrier_step
    address = idioms.address(instruction)
    if not step or not address:
        return ()
    numbers = {each.file: each.number for each in address.registers if each.number is not None}
    uniform = numbers.get("UR", _NARROW_URZ if sm < _FIRST_WITH_WIDE_URZ else _RZ)
    kind = _MBARRIER_KINDS[step] | _UNIT_STRIDE | uniform << _UNIFORM_SHIFT
    return numbers.get("R", _RZ), address.offset % (1 << 32), kind


def _count_starts(lists: Mapping[int, Sequence[Entry]]) -> int:
    return sum(
        entry.details[-1] & _KIND_MASK == _MBARRIER_KINDS["init"] for entry in lists.get(_MBARRIERS, ())
    )


def _update_mbarrier_count(info: Records, added: int) -> None:
    count = info.value(NUM_MBARRIERS)
    if info.words(_MBARRIERS):
        if count != _UNKNOWN_COUNT:
            count = min(max(count + added, 0), _UNKNOWN_COUNT)
        info.put(NUM_MBARRIERS, Attribute(HALF, NUM_MBARRIERS, count))
    else:
        info.put(NUM_MBARRIERS)


def _drop_deleted_branches(info: Records) -> None:
    branches = attributes.indirect_branches(info.words(attributes.INDIRECT_BRANCH_TARGETS)) or ()
    if any(branch.offset == DELETED for branch in branches):
        words: list[int] = []
        for offset, flags, targets in branches:
            if offset != DELETED:
                words += offset, flags, len(targets), *targets
        info.set_words(attributes.INDIRECT_BRANCH_TARGETS, words)
