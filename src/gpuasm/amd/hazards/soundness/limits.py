"""Checks the registers of a kernel, and of the functions that it reaches, against its descriptor."""

import re
from collections.abc import Iterator, Sequence

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.calls import Call
from gpuasm.amd.binary.codeobject import Descriptor
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.hazards.soundness.rules import at_instruction
from gpuasm.amd.isa.registers import LAYOUT, VCC
from gpuasm.elf.records import align_up
from gpuasm.program.findings import Finding

#: After this instruction, the descriptor no longer says how many VGPRs there are.
_ALLOCATES = "s_alloc_vgpr"
#: A descriptor counts SGPRs in eights, but a wave may get them in blocks of this size.
_SGPR_BLOCK = 16
_FIELDS = {"v": "vgpr_count", "a": "vgpr_count", "s": "sgpr_count"}


def own_registers(routine: AmdRoutine, kernel: Descriptor) -> Iterator[Finding]:
    """The first use of the highest register of each file, if the kernel does not have it."""
    limits = _limits(routine, kernel)
    for file, limit in limits.items():
        count = _count(routine, file)
        if count > limit:
            index = _first_use(routine, f"{file}{count - 1}")
            yield _past_limit(routine, index, kernel, routine, file, limit)
        elif file == "s" and count + descriptor.VCC_SIZE > limit and routine.named & VCC:
            problem = f"uses vcc, for which the descriptor of {kernel.name} leaves no room above s{count - 1}"
            fix = f"raise sgpr_count to {count + descriptor.VCC_SIZE}"
            index = _first_use(routine, "vcc_lo", "vcc_hi")
            is_sure = limit % _SGPR_BLOCK == 0 and not routine.has_data
            yield at_instruction(
                routine, index, "register-limit", problem, fix, is_sure=is_sure, register="vcc"
            )
    if kernel.fields.get("accum_offset", limits.get("v", 0)) < routine.counts.vgprs <= limits.get("v", 0):
        yield _shared(routine, kernel.fields["accum_offset"])


def callee_registers(routine: AmdRoutine, kernel: Descriptor, reached: Sequence[Call]) -> Iterator[Finding]:
    """For each file, the callee that needs the most of it, if the kernel has less."""
    for file, limit in _limits(routine, kernel).items():
        beyond = [call for call in reached if _count(call.callee, file) > max(limit, _count(routine, file))]
        if beyond:
            index, callee, is_certain = max(
                beyond, key=lambda call: (call.is_certain, _count(call.callee, file))
            )
            finding = _past_limit(routine, index, kernel, callee, file, limit)
            yield finding if is_certain else finding._replace(severity="warning")


def confirmed(original: AmdRoutine, edited: AmdRoutine, warnings: Sequence[Finding]) -> list[Finding]:
    """Data among code leaves a doubt about its registers. There is none if the same code had them."""
    if original.data != edited.data:
        return []
    past_limit = [each for each in warnings if each.rule == "register-limit"]
    return [each for each in past_limit if re.fullmatch(r"[va]\d+", each.register or "")]


def _limits(routine: AmdRoutine, kernel: Descriptor) -> dict[str, int]:
    return {} if routine.find(_ALLOCATES) else descriptor.register_limits(kernel.fields, routine.chip)


def _count(routine: AmdRoutine, file: str) -> int:
    counts = routine.counts
    return {"v": counts.vgprs, "a": counts.agprs, "s": counts.sgprs}[file]


def _first_use(routine: AmdRoutine, *registers: str) -> int:
    mask, usage = LAYOUT.mask([each for each in registers if each in LAYOUT.bits]), routine.usage
    for index, form in enumerate(routine.scan.forms):
        if form >= 0 and (usage.read[index] | usage.written[index]) & mask:
            return index
    return 0


def _past_limit(
    routine: AmdRoutine, index: int, kernel: Descriptor, user: AmdRoutine, file: str, limit: int
) -> Finding:
    """`user` has too many registers of a file. With data among its code, that is only a warning."""
    count = _count(user, file)
    register = f"{file}{count - 1}"
    use = f"uses {register}" if user is routine else f"may lead to {user.name}, which uses {register}"
    problem = f"{use}, but the descriptor of {kernel.name} gives it {limit} such registers"
    needed = count + kernel.fields.get("accum_offset", 0) if file == "a" else count
    fix = f"raise its {_FIELDS[file]} to {needed}"
    is_sure = not user.has_data and (file != "s" or count > align_up(limit, _SGPR_BLOCK))
    rule = "register-limit" if user is routine else "callee-registers"
    return at_instruction(routine, index, rule, problem, fix, is_sure=is_sure, register=register)


def _shared(routine: AmdRoutine, split: int) -> Finding:
    """A VGPR lies past `accum_offset`. That is an error only if the same storage is used as an AGPR too."""
    enough = align_up(routine.counts.vgprs, descriptor.ACCUM_GRANULE)
    fix = f"raise accum_offset to {enough}, and vgpr_count with it"
    for number in reversed(range(split, routine.counts.vgprs)):
        register, other = f"v{number}", f"a{number - split}"
        both = LAYOUT.mask([register, other])
        if routine.named & both == both:
            problem = f"uses {register}, which with an accum_offset of {split} is also {other}"
            return at_instruction(
                routine, _first_use(routine, register), "shared-registers", problem, fix, register=register
            )
    first = _first_use(routine, *(f"v{number}" for number in range(split, routine.counts.vgprs)))
    problem = f"uses a VGPR past the accum_offset of {split}, where the AGPRs lie"
    return at_instruction(routine, first, "shared-registers", problem, fix, is_sure=False)
