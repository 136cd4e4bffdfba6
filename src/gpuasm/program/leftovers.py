"""Finds the lines that an edit has left to read a register's earlier, unrelated value.

Compilers use each register many times. So when the line that wrote a value is deleted, or given another
destination, its readers seldom read a register that nothing wrote. They read what was left in it.

Deleting a line that only computes the same value again is a common optimisation. Where that may be what
happened, the finding is a warning.
"""

from collections import Counter
from collections.abc import Container, Iterator
from itertools import islice

from gpuasm.isa._engine import split
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Constant, Immediate, Memory, Register
from gpuasm.program.findings import Finding
from gpuasm.program.novelty import pair_lines, unchanged_lines
from gpuasm.program.routine import Routine

_RULE = "leftover-register"
RULES = {_RULE: "A line reads what was left in a register, because the line that wrote its value is gone."}
#: After a larger rewrite, only this many of the lines that are gone are followed.
_MAX_FOLLOWED = 64


def findings(original: Routine, edited: Routine) -> list[Finding]:
    if not _has_lost_a_write(original, edited):
        return []
    old, new = pair_lines(original, edited)
    in_old = unchanged_lines(old, new)
    unchanged = {before: index for index, before in in_old.items()}
    moved = {text for index, text in enumerate(new.texts) if index not in in_old}
    usage = original.usage
    found: dict[int, Finding] = {}
    gone = (
        index
        for index, text in enumerate(old.texts)
        if index not in unchanged and text not in moved and _fresh(original, index)
    )
    for lost in islice(gone, _MAX_FOLLOWED):
        for name in usage.layout.members(_fresh(original, lost)):
            register = usage.layout.mask([name])
            readers = [each for each in _readers(original, lost, register) if each in unchanged]
            if not readers:
                continue
            guard = original.instruction(lost).guard
            before = set(_writers(original, readers[0], register, guard))
            now = list(_writers(edited, unchanged[readers[0]], register, guard))
            stale = [each for each in now if each in in_old and in_old[each] not in before]
            if not stale:
                continue
            may_repeat = _may_repeat(original, in_old[stale[0]], lost, register, unchanged)
            has_same_text = new.texts[stale[0]] == old.texts[lost]
            if may_repeat and has_same_text:
                continue
            finding = _finding(edited, unchanged[readers[0]], stale[0], name, old.texts[lost])
            if may_repeat or has_same_text or stale != now:
                fix = f"{finding.fix}, unless that is the same value"
                finding = finding._replace(severity="warning", fix=fix)
            found.setdefault(lost, finding)
    return list(found.values())


def _fresh(routine: Routine, index: int) -> int:
    """The registers to which a line gives a value that is not a change of their old one.

    A load does so even to the register of its own address, and under a guard.
    """
    usage = routine.usage
    if not routine.is_load(index):
        return usage.replaced[index] & ~usage.read[index]
    return usage.written[index] if _predicate(routine, index) else usage.replaced[index]


def _predicate(routine: Routine, index: int) -> int:
    """The mask of the register that guards a line, or 0."""
    guard = routine.instruction(index).guard
    if guard is None or guard.number is None:
        return 0
    return routine.usage.layout.mask([guard.name])


def _has_lost_a_write(original: Routine, edited: Routine) -> bool:
    """Whether an instruction that wrote a register is gone. This quick test spares most edits the rest."""
    old, new = (split(each.data, 0, each.scan.offsets)[0] for each in (original, edited))
    lost = Counter(old) - Counter(new)
    indices = (index for index, word in enumerate(old) if word in lost)
    return bool(lost) and any(original.instruction(index).regs_write for index in indices)


def _may_repeat(routine: Routine, earlier: int, lost: int, register: int, kept: Container[int]) -> bool:
    """Whether the lost line may have put into a register what the earlier one had put there."""
    read, written = routine.usage.read, routine.usage.written
    sources = read[lost] & ~_predicate(routine, lost)
    if sources & register:  # the earlier line made the address of a load
        return False
    are_sources_intact = True
    for index in range(earlier + 1, lost):
        if read[index] & register:
            others = read[index] & ~register
            is_copied_back = sources & written[index] and sources & ~written[index] == others
            is_loaded_back = sources and not written[index] and not sources & ~read[index]
            if is_copied_back or is_loaded_back:
                return True
        if written[index] & sources and index in kept:
            are_sources_intact = False
    if not are_sources_intact:
        return False
    if sources == read[earlier] & ~_predicate(routine, earlier):
        first, second = routine.instruction(earlier), routine.instruction(lost)
        is_same_operation = first.mnemonic == second.mnemonic and written[earlier] == written[lost]
        return not is_same_operation or _numbers(first) == _numbers(second)
    # A test of the earlier line's result, such as `s_cmp` after `s_and`, may repeat the flag that it set.
    return bool(sources & written[earlier]) and not sources & ~written[earlier] & ~read[earlier]


def _numbers(instruction: Instruction) -> set[object]:
    """Its immediates and offsets. Zero is left out, since a register or an omission can spell it too."""
    numbers: set[object] = {instruction.settings.get("offset", 0)}
    for operand in instruction.operands:
        if isinstance(operand, Immediate):
            numbers.add(operand.bits)
        elif isinstance(operand, Constant | Memory):
            numbers.add(operand.offset)
    return numbers - {0}


def _readers(routine: Routine, writer: int, register: int) -> Iterator[int]:
    """The first reader of what a line writes, on each path. A guarded line is read under its guard."""
    graph, usage = routine.graph, routine.usage
    guard, predicate = routine.instruction(writer).guard, _predicate(routine, writer)
    pending = [(graph.block_of(writer), writer + 1)]
    seen: set[int] = set()
    while pending:
        number, start = pending.pop()
        block = graph.blocks[number]
        for index in range(start, block.end):
            if (usage.read[index] | usage.written[index]) & register:
                runs_with_it = not predicate or routine.instruction(index).guard == guard
                if runs_with_it and usage.read[index] & register and routine.mnemonic(index):
                    yield index
                    break
                if usage.replaced[index] & register or (predicate and runs_with_it):
                    break
            if usage.written[index] & predicate:
                break
        else:
            pending += [(each, graph.blocks[each].first) for each in block.successors if each not in seen]
            seen.update(block.successors)


def _writers(routine: Routine, reader: int, register: int, guard: Register | None) -> Iterator[int]:
    """The last line that writes a register before a reader, on each path, unless under the opposite guard."""
    graph, usage = routine.graph, routine.usage
    pending = [(graph.block_of(reader), reader)]
    seen: set[int] = set()
    while pending:
        number, stop = pending.pop()
        block = graph.blocks[number]
        for index in reversed(range(block.first, stop)):
            if usage.written[index] & register and not _are_opposite(routine.instruction(index).guard, guard):
                yield index
                break
        else:
            pending += [(each, graph.blocks[each].end) for each in block.predecessors if each not in seen]
            seen.update(block.predecessors)


def _are_opposite(first: Register | None, second: Register | None) -> bool:
    return first is not None and second is not None and first.name == second.name and first != second


def _finding(routine: Routine, reader: int, writer: int, register: str, lost: str) -> Finding:
    consumer, producer = routine.text(reader), routine.text(writer)
    return Finding(
        routine.name,
        routine.address_of(reader),
        "error",
        "unwritten",
        f"`{consumer}` now reads what `{producer}` left in {register}, because `{lost}` is gone",
        f"write {register} before it",
        register,
        consumer,
        producer,
        routine.address_of(writer),
        rule=_RULE,
        if_new=True,
    )
