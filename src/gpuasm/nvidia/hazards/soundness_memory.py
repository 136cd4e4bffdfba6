"""Checks that a function keeps within its constant banks, its stack and its shared memory."""

from collections.abc import Iterator
from functools import cache

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import attributes, cubin, idioms, stack
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.hazards.soundness_rules import Severity, finding, of_declaration
from gpuasm.nvidia.isa import facts
from gpuasm.program.findings import Finding

_SHARED_ACCESSES = facts.having(lambda each: "shared" in (each.loads, each.stores))
#: Those whose address in shared memory may be a plain number.
_PLAIN_SHARED_ACCESSES = "LDS", "STS", "ATOMS"
_WORDS_PER_INSTRUCTION = INSTRUCTION_SIZE // 4


def check(routine: SassRoutine) -> Iterator[Finding]:
    assert routine.module
    yield from _stack(routine)
    if routine.is_kernel:  # a function uses the banks and the shared memory of whichever kernel calls it
        sizes = list(_parameter_sizes(routine))
        yield from sizes or _constant_reads(routine, routine.module)
        if routine.module.is_linked:
            yield from _shared_memory(routine)


# Constant banks.


def _parameter_sizes(kernel: SassRoutine) -> Iterator[Finding]:
    span = kernel.parameter_span
    if span is None:
        return
    needed = max((each.offset + each.size for each in kernel.parameters), default=0)
    second = kernel.attribute(attributes.CBANK_PARAM_SIZE)
    bank = kernel.member_size("constant0")
    if needed > len(span):
        problem = f"take {needed} bytes, but EIATTR_PARAM_CBANK has {len(span)}"
    elif second and second.value != len(span):
        problem = (
            f"have {len(span)} bytes by EIATTR_PARAM_CBANK, but {second.value} by EIATTR_CBANK_PARAM_SIZE"
        )
    elif bank is not None and bank < span.stop:
        problem = f"end at {span.stop:#x}, but its .nv.constant0 ends at {bank:#x}"
    else:
        return
    yield of_declaration(
        kernel, "parameters", f"the parameters of {kernel.name} {problem}", "make them agree"
    )


def _constant_reads(kernel: SassRoutine, module: Cubin) -> Iterator[Finding]:
    sizes = _bank_sizes(kernel, module)
    relocated = {each.offset for each in kernel.own.relocations}
    for index in _suspects(kernel, sizes):
        offset = index * INSTRUCTION_SIZE
        read = idioms.constant_read(kernel.instruction(index))
        if offset in relocated or not read or not _is_outside(read, sizes):
            continue
        place = f"{kernel.mnemonic(index)} reads up to c[{read.bank:#x}][{read.offset + read.size:#x}]"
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
    sizes = dict(module.shared_bank_sizes) if module.is_linked else {}
    for bank in (0, cubin.TABLE_BANK_NUMBER) if module.is_linked else (0,):
        size = kernel.member_size(f"constant{bank}")
        if size is not None:
            sizes[bank] = size
    if kernel.parameter_span is not None:
        sizes[0] = kernel.parameter_span.stop
    return sizes


def _is_outside(read: idioms.ConstantRead, sizes: dict[int, int]) -> bool:
    return not read.is_indexed and read.bank in sizes and read.offset + read.size > sizes[read.bank]


def _suspects(routine: SassRoutine, sizes: dict[int, int]) -> list[int]:
    """The instructions that may read outside a bank. One of each form and constant stands for them all."""
    words = memoryview(routine.data[: routine.whole_size]).cast("I")
    forms = routine.scan.forms[: routine.whole_size // INSTRUCTION_SIZE]
    reads_constant = _forms_with_constants(routine.codec)
    for form, index in dict(zip(forms, range(len(forms)), strict=True)).items():
        if form not in reads_constant:
            reads_constant[form] = idioms.has_constant(routine.instruction(index))
    # The second word has the bank and the offset, and the third the modifiers that give the size.
    keys = zip(forms, words[1::_WORDS_PER_INSTRUCTION], words[2::_WORDS_PER_INSTRUCTION], strict=True)
    groups: dict[tuple[int, int, int], list[int]] = {}
    for index, key in enumerate(keys):
        if reads_constant[key[0]]:
            groups.setdefault(key, []).append(index)
    found = []
    for indices in groups.values():
        read = idioms.constant_read(routine.instruction(indices[0]))
        if read and _is_outside(read._replace(is_indexed=False), sizes):
            found += indices
    return sorted(found)


@cache
def _forms_with_constants(codec: Codec) -> dict[int, bool]:
    """Filled in as forms are met."""
    return {}


# The stack.


def _stack(routine: SassRoutine) -> Iterator[Finding]:
    accesses = routine.find(*stack.LOCAL_ACCESSES)
    if not accesses:
        return
    found = stack.follow(routine)
    declared = routine.declared(attributes.FRAME_SIZE)
    fix = f"lower {stack.POINTER} by the size of the frame first, and keep inside that"
    if found.frame > declared:
        message = f"{routine.name} has a frame of {found.frame} bytes, but declares {declared}"
        yield of_declaration(routine, "stack", message, "raise its EIATTR_FRAME_SIZE")
    frame = max(declared, found.frame)
    outside = [each for each in found.accesses if each.start < -frame or each.end > 0]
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
    first = accesses[0] * INSTRUCTION_SIZE
    is_in_subroutine = any(0 < each.value <= first for each in routine.own.starts)
    if routine.is_kernel and has_none and not outside and not is_in_subroutine:
        message = f"{routine.mnemonic(accesses[0])} uses local memory, but {routine.name} has no stack frame"
        yield finding(routine, first, "stack", message, fix, if_new=True)


# Shared memory. A launch may add any amount, so these are warnings.


def _shared_memory(kernel: SassRoutine) -> Iterator[Finding]:
    size = kernel.member_size("shared")
    fix = f"add it to .nv.shared.{kernel.name}, or launch with that much dynamic shared memory"
    for routine in (kernel, *kernel.callees) if size is None else kernel.callees:
        if routine.find(*_SHARED_ACCESSES):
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
