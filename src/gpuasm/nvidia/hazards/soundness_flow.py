"""Checks that a function ends, and that its calls, jump tables and relocations have what they rely on."""

from collections.abc import Iterator

from gpuasm.elf.records import SHF_ALLOC, STT_FUNC
from gpuasm.nvidia.binary import cubin, idioms
from gpuasm.nvidia.binary.addresses import CALLS, INDIRECT_BRANCHES, RETURNS
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.dialect import CALL_RELOCATIONS, DIALECT, NUMBER_RELOCATIONS
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.hazards.soundness_rules import finding, of_declaration
from gpuasm.nvidia.isa import facts
from gpuasm.program.findings import Finding

#: Text leaves out an offset of 0, so a word is looked at with this bit of its number set.
_PROBED_BIT = 4
_OWN_RELOCATION = "give it a label and a .reloc of its own"


def check(routine: SassRoutine) -> Iterator[Finding]:
    yield from _overruns(routine)
    if not routine.own.relocations and not routine.offsets_of(*CALLS, *INDIRECT_BRANCHES):
        return
    yield from _indirect_branches(routine)
    # A copied call has neither its target nor its return offset, and that is one mistake.
    relocations = {each.address: each for each in _relocations(routine)}
    yield from relocations.values()
    yield from (each for each in _calls(routine) if each.address not in relocations)


def check_edit(routine: SassRoutine) -> Iterator[Finding]:
    yield from _stray_branches(routine)
    yield from _lost_returns(routine)
    yield from _tables_of_callees(routine)


def check_module(module: Cubin) -> Iterator[Finding]:
    """A linker counts the registers and stack of a call through a pointer from the call graph's list."""
    if module.is_linked:
        return
    sections = module.elf.sections
    taken = set()
    for table in filter(cubin.is_pending, sections):
        if table.info < len(sections) and sections[table.info].flags & SHF_ALLOC:
            for _, kind, number, _ in module.elf.relocations(table):
                function = module.by_symbol.get(number)
                if function and function.section != table.info and kind not in CALL_RELOCATIONS:
                    taken.add(number)
    for number in sorted(taken - module.call_graph.pointed_to):
        function = module.by_symbol[number]
        if (
            not function.is_kernel
            and number < len(module.symbols)
            and module.symbols[number].type == STT_FUNC
        ):
            message = f"the address of {function.name} is taken, but .nv.callgraph does not say so"
            fix = "list it after `.pair 0, -2`, with the prototype that its callers have after `.pair 0, -3`"
            yield of_declaration(function, "call-graph", message, fix, if_new=True)


# The ends of functions.


def _overruns(routine: SassRoutine) -> Iterator[Finding]:
    """After a function come no-ops, and then the next function or a branch to itself."""
    count = routine.whole_size // INSTRUCTION_SIZE
    starts = {
        each.value // INSTRUCTION_SIZE for each in routine.own.starts if routine.is_instruction(each.value)
    }
    ends = {start: (start, "into the next function") for start in starts if 0 < start < count}
    last = _before_padding(routine, count)
    if last >= 0 and routine.decoded.transfer(last) == ("jump", (last * INSTRUCTION_SIZE,), False):
        ends[last] = last + 1, "into the endless loop after the function"
    else:
        ends[count] = count + 1, "past the end of the function"
    for end, (stop, where) in ends.items():
        final = _before_padding(routine, end)
        jumps = routine.decoded.native.jumps_into((final + 1) * INSTRUCTION_SIZE, stop * INSTRUCTION_SIZE)
        leaks = [final] if final >= 0 and _goes_on(routine, final) else []
        leaks += [index for index in jumps if index != end]
        leaks = [index for index in leaks if _is_reached(routine, index, starts)]
        if leaks or (final < 0 and end > last):
            index = leaks[0] if leaks else 0
            message, fix = f"control can run on from here {where}", "an EXIT or a RET may be missing"
            # ptxas puts nothing after a call that never returns.
            is_usual = routine.decoded.head(index).facts.transfer == "call"
            yield finding(routine, index * INSTRUCTION_SIZE, "past-end", message, fix, if_new=is_usual)


def _stray_branches(routine: SassRoutine) -> Iterator[Finding]:
    """A branch to the very end is among the overruns."""
    relocated = {each.offset for each in routine.own.relocations}
    for index, transfer in routine.transfers.items():
        offset = index * INSTRUCTION_SIZE
        if offset in relocated:
            continue
        for target in transfer.targets:
            if routine.index_of(target) is None and target != routine.whole_size:
                message = f"this leads to {target:#x}, where no instruction of {routine.name} starts"
                yield finding(routine, offset, "past-end", message, "give its target a label", if_new=True)


def _before_padding(routine: SassRoutine, end: int) -> int:
    """The last instruction before the index `end` that is no no-op; -1 if there is none."""
    return routine.decoded.last_before(end, _is_no_op)


def _is_no_op(about: facts.Facts) -> bool:
    return about.no_op


def _goes_on(routine: SassRoutine, index: int) -> bool:
    transfer = routine.decoded.transfer(index)
    if transfer:
        return transfer.conditional or transfer.kind == "call"
    instruction = routine.at(index * INSTRUCTION_SIZE)
    stops = facts.of(instruction.mnemonic).traps and not instruction.guard
    return instruction.valid and not stops


def _is_reached(routine: SassRoutine, index: int, starts: set[int]) -> bool:
    """Code that no known path reaches is dead, unless a jump may lead anywhere."""
    blocks = routine.graph.blocks
    if any(block.kind == "jump" and block.escapes for block in blocks):
        return True
    entries = {routine.graph.block_of(start) for start in (0, *starts) if start < routine.count}
    pending = [routine.graph.block_of(index)]
    seen = set(pending)
    while pending:
        earlier = set(blocks[pending.pop()].predecessors) - seen
        pending += earlier
        seen |= earlier
    return not entries.isdisjoint(seen)


# Calls and jump tables.


def _calls(routine: SassRoutine) -> Iterator[Finding]:
    """The place to return to is a constant, the operand of an `LEPC`, or the addend of a relocation."""
    calls = routine.offsets_of(*CALLS)
    if not calls:
        return
    addresses = routine.addresses
    answered = set(addresses.returns.values())
    addends = {each.addend for each in routine.own.relocations}
    relocated = {each.offset for each in routine.own.relocations}
    starts = {each.value for each in routine.own.starts if each.value}
    subroutines = starts | {routine.branches.get(call, -1) for call in answered}
    may_return = bool(routine.offsets_of(*RETURNS))
    for offset in calls:
        end = offset + INSTRUCTION_SIZE
        if offset in addresses.spans or offset in answered or end in addends:
            continue
        call = routine.at(offset)
        is_inner = may_return and routine.branches.get(offset) in subroutines
        if call.mnemonic not in CALLS:
            continue
        if not (is_inner or offset in relocated or "ABS" in call.modifiers or idioms.register(call)):
            continue  # it is a far branch, or never returns
        if not any(idioms.move(routine.at(each)) for each in routine.holding(end)):
            message = "nothing loads the offset that this call returns to"
            fix = "end its line with a label of its own, and load that as the other calls do"
            yield finding(routine, offset, "return-address", message, fix)


def _lost_returns(routine: SassRoutine) -> Iterator[Finding]:
    for move, call in routine.addresses.returns.items():
        if _is_overwritten(routine, move, call):
            message = f"the return offset that `{routine.at(move)}` loads does not reach this call"
            fix = "put that line before the call, with no other write of its register between"
            yield finding(routine, call, "return-address", message, fix, if_new=True)


def _is_overwritten(routine: SassRoutine, move: int, call: int) -> bool:
    """Whether the value of a move before a call is lost on every path to that, or never gets there."""
    graph, usage = routine.graph, routine.usage
    start, goal = move // INSTRUCTION_SIZE, call // INSTRUCTION_SIZE
    callee = routine.branches.get(call)
    if callee is not None and call < callee <= move:
        return False  # the callee loads it
    register = usage.written[start] & -usage.written[start]
    pending = [(graph.block_of(start), start + 1)]
    seen = set[int]()
    while pending:
        number, first = pending.pop()
        block = graph.blocks[number]
        for index in range(first, block.end):
            is_used = usage.read[index] & register and index not in routine.transfers
            if index == goal or (is_used and index < goal):
                return False
            if usage.replaced[index] & register:
                break
        else:
            pending += [(each, graph.blocks[each].first) for each in block.successors if each not in seen]
            seen.update(block.successors)
    return True


def _indirect_branches(routine: SassRoutine) -> Iterator[Finding]:
    for offset, branch in routine.instructions_of(*INDIRECT_BRANCHES).items():
        if offset in routine.addresses.rewinds:
            continue
        origin = -(idioms.number(branch) or 0)
        is_parted = origin > 0 and origin != offset + INSTRUCTION_SIZE
        if is_parted:
            message = f"this branch counts back from {origin:#x}, which is not its own end"
            fix = "end its line with its own label, for its number and for EIATTR_INDIRECT_BRANCH_TARGETS"
        elif offset not in routine.jump_tables:
            message = "the targets of this branch are not listed"
            fix = "give it an entry in EIATTR_INDIRECT_BRANCH_TARGETS"
        else:
            message = f"no table in {cubin.TABLE_BANK} holds the targets that are listed for this branch"
            fix = "make the table and EIATTR_INDIRECT_BRANCH_TARGETS name the same labels"
        yield finding(routine, offset, "jump-table", message, fix, if_new=not is_parted)


def _tables_of_callees(kernel: SassRoutine) -> Iterator[Finding]:
    """A linker copies the jump tables of each callee into the bank of its kernel."""
    if not (kernel.is_kernel and kernel.module and kernel.module.is_linked):
        return
    for callee in kernel.callees:
        entries = callee.addresses.entries if callee.jump_tables else []
        if entries and not any(entry.section in kernel.own.banks for entry in entries):
            message = (
                f"{kernel.name} reaches {callee.name}, whose jump table is not in its {cubin.TABLE_BANK}"
            )
            fix = "make this edit before linking, or copy the table to the offset that the callee reads"
            yield of_declaration(kernel, "jump-table", message, fix, if_new=True)


# Relocations.


def _relocations(routine: SassRoutine) -> Iterator[Finding]:
    names = {}
    for offset, kind, _, addend in routine.own.relocations:
        if kind in NUMBER_RELOCATIONS and routine.is_instruction(offset) and routine.at(offset).valid:
            name = names[offset] = DIALECT.relocation_types.spell(kind)
            value = _relocated_number(routine, offset, NUMBER_RELOCATIONS[kind])
            if value is None:
                message = f"{name} fills in a number that this instruction lacks"
                yield finding(routine, offset, "relocation", message, "remove its .reloc")
            elif value and addend is not None:
                message = f"{name} replaces this line's number"
                yield finding(
                    routine, offset, "relocation", message, "change its .reloc instead", if_new=True
                )
    yield from _copies(routine, names)


def _relocated_number(routine: SassRoutine, offset: int, lowest_bit: int) -> int | None:
    """The bits of the number that starts at a bit of the instruction; None if none does."""
    word = int.from_bytes(routine.bytes_of(offset // INSTRUCTION_SIZE), "little")
    bit = 1 << lowest_bit + _PROBED_BIT
    spans = routine.codec.engine.spans((word | bit).to_bytes(INSTRUCTION_SIZE, "little"), offset)
    numbers = [span.mask for span in spans if span.node in ("number", "float") and span.mask & bit]
    if not spans:
        return 0
    return word & numbers[0] if numbers else None


def _is_absolute(routine: SassRoutine, call: int) -> bool:
    return "ABS" in routine.decoded.head(call // INSTRUCTION_SIZE).modifiers


def _copies(routine: SassRoutine, names: dict[int, str]) -> Iterator[Finding]:
    """`names` has the relocation of each instruction that has one."""
    relocated = {each.offset for each in routine.own.relocations}
    originals = {routine.operation(offset): name for offset, name in names.items()}
    mnemonics = sorted({routine.at(offset).mnemonic for offset in names})
    moves_are_relocated = any(idioms.move(routine.at(offset)) for offset in names)
    calls = [offset for offset in routine.offsets_of(*CALLS) if _is_absolute(routine, offset)]
    for offset in sorted({*routine.instructions_of(*mnemonics), *calls} - relocated):
        instruction = routine.at(offset)
        name, move = originals.get(routine.operation(offset)), idioms.move(instruction)
        is_direct_call = instruction.mnemonic in CALLS and not idioms.register(instruction)
        if is_direct_call and "ABS" in instruction.modifiers and idioms.number(instruction) == 0:
            yield finding(routine, offset, "relocation", "this call has no target", _OWN_RELOCATION)
        elif name:
            message = f"this line is a copy of one with {name}, and has none"
            yield finding(routine, offset, "relocation", message, _OWN_RELOCATION, if_new=True)
        elif moves_are_relocated and move and move.source == 0:
            message = "this moves 0x0 as the lines with a relocation do, and has none"
            fix = f"{_OWN_RELOCATION}, or move the zero register"
            yield finding(routine, offset, "relocation", message, fix, severity="warning", if_new=True)
