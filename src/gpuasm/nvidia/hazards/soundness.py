"""Checks that a function agrees with its cubin: here its registers and barriers, and elsewhere the rest.

Bare code may be any part of a function, and declares nothing, so none of this applies to it.
"""

from collections.abc import Iterator
from functools import lru_cache

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import attributes, cubin, idioms
from gpuasm.nvidia.binary.code import SassCode
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards import soundness_flow, soundness_memory, soundness_regions
from gpuasm.nvidia.hazards.soundness_rules import finding, of_declaration
from gpuasm.nvidia.isa import facts
from gpuasm.program.findings import Finding
from gpuasm.program.unwritten import unwritten_reads

_REGISTER_SETTERS = facts.having(lambda each: each.sets_register_count)
(_ENTRY_FRAGMENTS,) = attributes.codes("AT_ENTRY_FRAGMENTS")
_BARRIERS = facts.having(lambda each: each.meets)


def check(routine: SassRoutine, *, is_edited: bool) -> list[Finding]:
    """Without `is_edited`, the slower searches for findings that are `if_new` are left out."""
    if not routine.module or not routine.whole_size:
        return []
    found = [
        *soundness_flow.check(routine),
        *soundness_memory.check(routine),
        *_counts(routine),
        *_callee_counts(routine),
        *_barriers(routine),
    ]
    if is_edited:
        found += soundness_flow.check_edit(routine)
        found += soundness_memory.check_edit(routine)
        found += _unwritten(routine)
        found += soundness_regions.check(routine)
        found += _tensor_allocation(routine)
    return found


def _counts(routine: SassRoutine) -> Iterator[Finding]:
    declared = routine.limits.get("R", 0)
    threads = routine.threads or 0
    is_too_large = declared > 0 and cubin.most_threads(declared) < min(threads, cubin.MAX_THREADS)
    if routine.is_kernel and not declared:
        message = f"{routine.name} declares no registers"
        yield of_declaration(routine, "register-count", message, "give it an EIATTR_REGCOUNT in .nv.info")
    elif is_too_large:
        yield _too_many_for_block(routine, declared, threads)
    if max(declared, routine.declared(attributes.REGCOUNT)) >= cubin.MAX_REGISTERS:
        used, offset = _highest(routine)
        if used + cubin.SPARE_REGISTERS > cubin.MAX_REGISTERS:
            needed = used + cubin.SPARE_REGISTERS
            message = f"R{used - 1} needs {needed} registers, but a thread has {cubin.MAX_REGISTERS} at most"
            fix = f"use none above R{cubin.MAX_REGISTERS - cubin.SPARE_REGISTERS - 1}"
            yield finding(routine, offset, "register-count", message, fix, if_new=True)


def _highest(routine: SassRoutine) -> tuple[int, int]:
    """One past the highest register, and the offset of its first use."""
    return routine.codec.engine.extents(routine.data).get("R", (0, 0))


def _too_many_for_block(routine: SassRoutine, declared: int, threads: int) -> Finding:
    """It stands at the line with the highest register, if that is what has set the count."""
    fitting = [
        count for count in range(declared) if cubin.most_threads(count) >= min(threads, cubin.MAX_THREADS)
    ]
    message = f"with {declared} registers, {routine.name} cannot be launched with its {threads} threads"
    fix = f"keep to {fitting[-1]} registers, or declare {cubin.most_threads(declared)} threads"
    used, offset = _highest(routine)
    if used + cubin.SPARE_REGISTERS == declared:
        return finding(routine, offset, "launch-limit", message, fix)
    return of_declaration(routine, "launch-limit", message, fix)


def _callee_counts(routine: SassRoutine) -> Iterator[Finding]:
    declared = routine.limits.get("R")
    if not (declared and routine.callees and routine.module and routine.module.is_linked):
        return
    callee = max(routine.callees, key=lambda each: each.declared(attributes.REGCOUNT))
    needed = callee.declared(attributes.REGCOUNT)
    if needed > declared:
        message = f"{routine.name} has {declared} registers, but reaches {callee.name}, which has {needed}"
        may_gain_more = bool(routine.offsets_of(*_REGISTER_SETTERS))
        yield of_declaration(
            routine, "callee-registers", message, "raise its EIATTR_REGCOUNT", if_new=may_gain_more
        )


def _barriers(routine: SassRoutine) -> Iterator[Finding]:
    declared = routine.barriers
    for offset in routine.offsets_of(*_BARRIERS):
        number = _barrier_of(routine.codec, routine.data[offset : offset + INSTRUCTION_SIZE])
        if number is not None and number >= declared:
            message = f"barrier {number} is not among the {declared} that {routine.name} declares"
            fix = f"give it `.attribute EIATTR_NUM_BARRIERS, byte={number + 1}`"
            yield finding(routine, offset, "barrier-count", message, fix)
            return


def _tensor_allocation(routine: SassRoutine) -> Iterator[Finding]:
    """The attributes of an allocation are derived, but a compiled cubin gets no new variable."""
    if not routine.module or not routine.attribute(_ENTRY_FRAGMENTS):
        return
    from gpuasm.nvidia.exact import needs

    if not any(symbol.name == needs.PARTITION for symbol in routine.module.symbols):
        message = f"{routine.name} allocates tensor memory, but the cubin has no {needs.PARTITION}"
        fix = (
            f"end .nv.shared.reserved.0 with that label and `.zero {needs.PARTITION_SIZE}`, and add "
            f"`.symbol {needs.PARTITION}, type=object, bind=weak, size={needs.PARTITION_SIZE}`"
        )
        yield of_declaration(routine, "shared-memory", message, fix, if_new=True)


@lru_cache(maxsize=1 << 12)
def _barrier_of(codec: Codec, word: bytes) -> int | None:
    instruction = SassCode(codec, word).at(0)
    return idioms.barrier(instruction) if instruction.mnemonic in _BARRIERS else None


def _unwritten(routine: SassRoutine) -> Iterator[Finding]:
    """The caller of a function may have set any register, so only in a kernel is this certain."""
    usage = routine.usage
    read, written = list(usage.read), list(usage.written)
    for index in routine.decoded.undecoded():  # it may write anything, and is not known to read
        read[index], written[index] = 0, -1
    guarded = set(filter(routine.decoded.is_guarded, range(len(read))))
    for index, registers, is_certain in unwritten_reads(routine.graph, read, written, guarded=guarded):
        names = usage.layout.spell(registers)
        if not routine.is_kernel:
            cause = "which only its caller may have written"
        elif is_certain:
            cause = "which nothing has written"
        else:
            cause = "which is not written on every path to here"
        message = f"{routine.mnemonic(index)} reads {names}, {cause}"
        found = finding(
            routine, index * INSTRUCTION_SIZE, "unwritten", message, "write it first", if_new=True
        )
        yield found._replace(
            severity="error" if is_certain and routine.is_kernel else "warning",
            register=usage.layout.members(registers)[0],
        )
