"""Checks where control and computed addresses lead."""

import re
from collections.abc import Iterator

from gpuasm.amd.binary.addresses import Reference
from gpuasm.amd.binary.codeobject import Relocation
from gpuasm.amd.binary.hints import Hints
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.binary.padding import unpadded_size
from gpuasm.amd.hazards.soundness.rules import at_instruction
from gpuasm.amd.isa import facts
from gpuasm.amd.isa.lengths import WORD
from gpuasm.program.findings import Finding

_END_IT = "end it, as with s_endpgm"
#: How `dis` names an instruction that reads the program counter.
_PRINTED_ORIGIN = re.compile(r"\.Lpc\d+_")
_ZERO = bytes(WORD)
#: These fill in no literal.
_OF_NO_LITERAL = Relocation.NONE, Relocation.REL16


def open_end(routine: AmdRoutine) -> Iterator[Finding]:
    """Compilers leave an end open where they know that it is not reached, as after a trap."""
    if not routine.function or not routine.module:
        return
    if not routine.has_name and not unpadded_size(routine.data):
        return  # a linker leaves this of an object that had no code
    hints = routine.module.hints
    if not routine.has_name and hints.lines and not hints.original:
        return  # a fragment of source, which nothing can launch or call
    end = routine.address + len(routine.data)
    padding = range(end, routine.address + routine.function.limit - routine.offset)
    # A jump to the very end may also be one into the next function, which has a symbol of its own.
    leaving = {
        index
        for index, (kind, targets, _) in routine.transfers.items()
        if kind == "jump" and targets and (targets[0] == end or targets[0] in padding)
    }
    last = routine.transfers.get(routine.count - 1)
    runs_on = not last or last.conditional or last.kind == "call"
    if not runs_on and not leaving:
        return
    graph = routine.graph
    for number in sorted(graph.reachable()):
        index = graph.blocks[number].end - 1
        if runs_on and index == routine.count - 1:
            yield _runs_on(routine, hints)
            return
        if index in leaving:
            problem = "leads past the end of its function"
            yield at_instruction(routine, index, "past-end", problem, _END_IT, if_new=True)
            return


def _runs_on(routine: AmdRoutine, hints: Hints) -> Finding:
    """With no original to tell, this is an error unless a compiler may have meant it."""
    last = routine.operation(routine.count - 1)
    is_usual = last.unit == "data" or last.name == "s_trap" or (last.control and last.control.kind == "call")
    if_new = bool(is_usual or hints.original or hints.is_original)
    has_an_end = any(transfer.kind in ("end", "return") for transfer in routine.transfers.values())
    is_working_kernel = routine.is_kernel and any(each.access for each in routine.operations.values())
    is_handwritten = bool(hints.lines and not hints.lines.is_compiled)
    is_sure = if_new or is_handwritten or (is_working_kernel and not has_an_end)
    problem = "is the function's last instruction, and the wave runs past its end"
    return at_instruction(
        routine, routine.count - 1, "past-end", problem, _END_IT, is_sure=is_sure, if_new=if_new
    )


def empty_functions(module: LiftedCodeObject) -> Iterator[Finding]:
    for at in module.hints.emptied:
        symbols = (each for each in module.symbols if (each.section, each.value, each.size) == (*at, 0))
        name = next((each.name for each in symbols), f"the function at {at.offset:#x}")
        message = f"{name} has no instructions, so a wave runs past its end"
        fix = f"{_END_IT}, or delete all its lines"
        yield Finding(name, 0, "error", "past-end", message, fix, rule="past-end")


def addresses(routine: AmdRoutine) -> Iterator[Finding]:
    """Only the source tells where a computed address was meant to lead."""
    if not routine.module or not routine.module.hints.lines:
        return
    for reference in routine.references:
        fault = _astray(routine, reference)
        if fault:
            yield fault
    yield from _orphans(routine)


def _astray(routine: AmdRoutine, reference: Reference) -> Finding | None:
    if reference.target is None:
        return None
    reader = routine.mnemonic(reference.instruction)
    first = reference.parts[0].instruction
    labels = _labels(routine, first)
    if reference.target in labels.values():
        return None
    origins = routine.address_of(reference.instruction), reference.origin
    if len(labels) > 1 and not any(address in origins for address in labels.values()):
        problem = f"counts from a label that is not at the {reader} that it adds to"
        fix = f"give the {reader} a label of its own"
        return at_instruction(routine, first, "computed-address", problem, fix)
    # A symbol alone, as in `table@rel32@lo+4`, counts from the literal itself.
    gap = routine.address_of(first) - reference.origin
    if len(labels) == 1 and _is_parted(routine, reference.instruction, first):
        ((name, address),) = labels.items()
        if 0 < address - reference.target <= gap:
            problem = f"is parted from its {reader}, and so leads to {name} - {address - reference.target}"
            fix = "move the lines between them, or add their size"
            return at_instruction(routine, first, "computed-address", problem, fix)
    return None


def _orphans(routine: AmdRoutine) -> Iterator[Finding]:
    """Finds the additions that `dis` wrote as a part of a computed address, and that no longer are one."""
    parts = {part.instruction for reference in routine.references for part in reference.parts}
    reported: set[str] = set()
    for index in routine.find(*facts.ADDITIONS):
        if index in parts or len(routine.bytes_of(index)) == WORD:
            continue
        for name in _labels(routine, index).keys() - reported:
            if _PRINTED_ORIGIN.match(name):
                reported.add(name)
                problem = f"counts from {name}, but is parted from the lines that compute that address"
                fix = "keep them together, and in order"
                yield at_instruction(routine, index, "computed-address", problem, fix)


def _labels(routine: AmdRoutine, index: int) -> dict[str, int]:
    lines = routine.module.hints.lines if routine.module else None
    return lines.labels(routine.location(routine.address_of(index))) if lines else {}


def _is_parted(routine: AmdRoutine, reader: int, adder: int) -> bool:
    """Whether anything lies between them that a compiler would not put there."""
    between = map(routine.operation, range(reader + 1, adder))
    return any(each.name != facts.EXTENDS_SIGN and each.idle != "wait" for each in between)


def relocations(routine: AmdRoutine) -> Iterator[Finding]:
    """The linker fills in an address whatever its line holds, and only where it is told to."""
    if not routine.module or routine.module.is_linked:
        return
    filled = set()
    for address, pending in routine.relocations.items():
        if pending.type in _OF_NO_LITERAL:
            continue
        index = routine.index_at(address)
        is_known = pending.type in set(Relocation)
        name = f"R_AMDGPU_{Relocation(pending.type).name}" if is_known else "a relocation"
        offset = address - routine.address
        filled.add(index)
        if address == routine.address_of(index) and index:
            problem = f"has no literal for {name} to fill in"
            fix = "write lit(0), or remove its .reloc"
            yield at_instruction(routine, index - 1, "relocation", problem, fix, if_new=True)
        elif pending.addend is not None and routine.data[offset : offset + WORD] != _ZERO:
            problem = f"holds a number that {name} replaces"
            fix = "change its .reloc instead"
            yield at_instruction(routine, index, "relocated-number", problem, fix, if_new=True)
    yield from _blanks(routine, filled)


def _blanks(routine: AmdRoutine, filled: set[int]) -> Iterator[Finding]:
    """A literal of 0 would be an inline constant, were it not there to be filled in."""
    upper_halves = {
        part.instruction for each in routine.references for part in each.parts if part.half == "high"
    }
    for index in routine.where(lambda operation: operation.unit in ("salu", "valu")):
        if index in filled or index in upper_halves or not routine.bytes_of(index).endswith(_ZERO):
            continue
        if any("lit" in each.modifiers for each in routine.instruction(index).operands):
            problem = "waits for an address, but has no relocation"
            fix = "give it a label and a .reloc of its own"
            yield at_instruction(routine, index, "relocation", problem, fix, if_new=True)
