"""Checks that a function keeps within its constant banks, its stack and its shared memory."""

from collections.abc import Iterator
from itertools import pairwise

from gpuasm.nvidia.binary import attributes, cubin, idioms, stack
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.hazards.soundness_rules import Severity, finding, of_declaration
from gpuasm.nvidia.isa import facts
from gpuasm.program.findings import Finding

_SHARED_ACCESSES = facts.having(lambda each: "shared" in (each.loads, each.stores))
#: Those whose address in shared memory may be a plain number.
_PLAIN_SHARED_ACCESSES = facts.having(
    lambda each: each.write_queue == "shared" and each.touches_memory and not (each.cross_lane or each.fence)
)
#: The constant banks that hold only what the cubin gives them: tables, variables and addresses.
_OWN_BANKS = 2, 3, 4
#: Where the record of a parameter has its ordinal.
_ORDINAL = slice(4, 6)


def check(routine: SassRoutine) -> Iterator[Finding]:
    assert routine.module
    yield from _stack(routine)
    if routine.is_kernel:  # a function uses the banks and the shared memory of whichever kernel calls it
        sizes = list(_parameter_sizes(routine))
        yield from sizes or _constant_reads(routine, routine.module)


def check_edit(routine: SassRoutine) -> Iterator[Finding]:
    if routine.is_kernel and routine.module and routine.module.is_linked:
        yield from _shared_memory(routine)


# Constant banks.


def _parameter_sizes(kernel: SassRoutine) -> Iterator[Finding]:
    if problem := _order_fault(kernel) or _size_fault(kernel):
        message = f"the parameters of {kernel.name} {problem}"
        yield of_declaration(kernel, "parameters", message, "make its attributes agree")


def _order_fault(kernel: SassRoutine) -> str:
    """A launch takes the parameters by ordinal, from 0 up."""
    ordinals = _ordinals(kernel)
    if ordinals != list(range(len(ordinals))):
        wrong = next(number for number, ordinal in enumerate(ordinals) if ordinal != number)
        return (
            f"have no EIATTR_KPARAM_INFO with ordinal={wrong}"
            if wrong < ordinals[wrong]
            else f"repeat ordinal={wrong - 1}"
        )
    for first, second in pairwise(kernel.parameters):
        if first.offset + first.size > second.offset:
            return f"at {first.offset:#x} and {second.offset:#x} overlap"
    return ""


def _ordinals(kernel: SassRoutine) -> list[int]:
    codes = attributes.KPARAM_INFO, attributes.KPARAM_INFO_V2
    payloads = [each.payload for each in kernel.attributes if each.code in codes]
    return sorted(int.from_bytes(payload[_ORDINAL], "little") for payload in payloads)


def _size_fault(kernel: SassRoutine) -> str:
    span, second = kernel.parameter_span, kernel.attribute(attributes.CBANK_PARAM_SIZE)
    needed = max((each.offset + each.size for each in kernel.parameters), default=0)
    if span is None:
        return "have no EIATTR_PARAM_CBANK" if needed else ""
    if needed != len(span):
        return f"take {needed} bytes by EIATTR_KPARAM_INFO, but EIATTR_PARAM_CBANK has {len(span)}"
    if not second:
        return "have no EIATTR_CBANK_PARAM_SIZE" if needed else ""
    if second.value != needed:
        return f"have {needed} bytes by EIATTR_PARAM_CBANK, but {second.value} by EIATTR_CBANK_PARAM_SIZE"
    bank = kernel.member_size("constant0")
    if bank is None:
        return "have no .nv.constant0"
    if bank < span.stop:
        return f"end at {span.stop:#x}, but its .nv.constant0 ends at {bank:#x}"
    return (
        "" if _is_own_bank(kernel) else "lie by EIATTR_PARAM_CBANK in another section than its .nv.constant0"
    )


def _is_own_bank(kernel: SassRoutine) -> bool:
    attribute = kernel.attribute(attributes.PARAM_CBANK)
    assert attribute and kernel.module
    number, symbols = attribute.words[0], kernel.module.symbols
    section = kernel.own.sections.get(symbols[number].section) if number < len(symbols) else None
    return section is not None and section.name.startswith(".nv.constant0.")


def _constant_reads(kernel: SassRoutine, module: Cubin) -> Iterator[Finding]:
    sizes = _bank_sizes(kernel, module)
    for index in kernel.decoded.native.constants_past(sizes):
        offset = index * INSTRUCTION_SIZE
        read = idioms.constant_read(kernel.at(offset))
        if not read or any(each.offset == offset for each in kernel.own.relocations):
            continue
        place = f"{kernel.at(offset).mnemonic} reads up to c[{read.bank:#x}][{read.offset + read.size:#x}]"
        if read.bank == 0:
            message = f"{place}, but the parameters of {kernel.name} end at {sizes[0]:#x}"
            fix = "read a parameter that it has, or declare one with an EIATTR_KPARAM_INFO"
            # The handles of textures may follow the parameters in the bank.
            is_in_bank = read.offset < (kernel.member_size("constant0") or 0)
            yield finding(kernel, offset, "parameters", message, fix, if_new=is_in_bank)
        else:
            message = f"{place}, but that bank ends at {sizes[read.bank]:#x}"
            fix = f"add the data to .nv.constant{read.bank}"
            yield finding(kernel, offset, "constant-bank", message, fix, if_new=True)


def _bank_sizes(kernel: SassRoutine, module: Cubin) -> dict[int, int]:
    """Those that are known. A linker may add to all but bank 0."""
    sizes = dict.fromkeys(_OWN_BANKS, 0) | module.shared_bank_sizes if module.is_linked else {}
    for bank in (0, cubin.TABLE_BANK_NUMBER) if module.is_linked else (0,):
        size = kernel.member_size(f"constant{bank}")
        if size is not None:
            sizes[bank] = size
    if kernel.parameter_span is not None:
        sizes[0] = kernel.parameter_span.stop
    return sizes


# The stack.


def _stack(routine: SassRoutine) -> Iterator[Finding]:
    accesses = routine.offsets_of(*stack.LOCAL_ACCESSES)
    if not accesses:
        return
    found = stack.follow(routine)
    declared = routine.declared(attributes.FRAME_SIZE)
    fix = f"lower {stack.POINTER} by the size of the frame first, and keep inside that"
    if found.frame > declared:
        message = f"{routine.name} has a frame of {found.frame} bytes, but declares {declared}"
        yield of_declaration(routine, "stack", message, "raise its EIATTR_FRAME_SIZE")
    frame = max(declared, found.frame)
    outside = [(index, start, end) for index, start, end in found.strays if start < -frame or end > 0]
    for index, start, end in outside:
        side = "above" if end > 0 else "below"
        message = f"{routine.mnemonic(index)} goes {side} the stack frame, which has {frame} bytes"
        is_argument = start >= 0 and not routine.is_kernel  # it may lie in the caller's frame
        severity: Severity = "warning" if is_argument else "error"
        yield finding(
            routine, index * INSTRUCTION_SIZE, "stack", message, fix, severity=severity, if_new=is_argument
        )
    for index in found.unbalanced:
        message = f"{routine.name} returns with {stack.POINTER} elsewhere than at its start"
        yield finding(routine, index * INSTRUCTION_SIZE, "stack", message, "give the frame back first")
    has_none = not (frame or found.is_dynamic or routine.declared(attributes.MIN_STACK_SIZE))
    first = accesses[0]
    is_in_subroutine = any(0 < each.value <= first for each in routine.own.starts)
    if routine.is_kernel and has_none and not outside and not is_in_subroutine:
        message = f"{routine.at(first).mnemonic} uses local memory, but {routine.name} has no stack frame"
        yield finding(routine, first, "stack", message, fix, if_new=True)


# Shared memory. A launch may add any amount, so these are warnings.


def _shared_memory(kernel: SassRoutine) -> Iterator[Finding]:
    size = kernel.member_size("shared")
    fix = f"add it to .nv.shared.{kernel.name}, or launch with that much dynamic shared memory"
    for routine in (kernel, *kernel.callees) if size is None else kernel.callees:
        if routine.offsets_of(*_SHARED_ACCESSES):
            problem = "declares none" if size is None else "may lack room for its variables"
            message = f"{routine.name} uses shared memory, but {kernel.name} {problem}"
            found = of_declaration(kernel, "shared-memory", message, fix, if_new=True)
            yield found._replace(severity="warning")
    if not size:  # an empty section stands for dynamic shared memory
        return
    for offset, instruction in kernel.instructions_of(*_PLAIN_SHARED_ACCESSES).items():
        address = idioms.address(instruction)
        if address and all(each.number is None for each in address.registers):
            end = address.offset + idioms.access_size(instruction)
            if end > size:
                message = f"{instruction.mnemonic} goes up to byte {end} of shared memory, which has {size}"
                yield finding(kernel, offset, "shared-memory", message, fix, severity="warning", if_new=True)
