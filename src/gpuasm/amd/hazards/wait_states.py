"""The wait states that gfx8 and gfx9 need between instructions, apart from those of the matrix units.

A wait state is one instruction between the two; `s_nop N` is N + 1 of them.
"""

from collections.abc import Iterator

from gpuasm.amd.hazards import rules, sides
from gpuasm.amd.hazards.sides import BUFFER, IMAGE, MFMA, READS_M0, SALU, SETREG, SMEM, TRANS, VALU, VMEM
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import EXEC, LAYOUT, M0, REGISTERS, SCALAR, VCC, VECTOR
from gpuasm.amd.isa.vocabulary import HIGH_RESULT, HWREG_NUMBER, MODE, SETS_VSKIP, encoded, named
from gpuasm.program.patterns import (
    ALWAYS,
    READS,
    WRITES,
    Spacing,
    field,
    form,
    has,
    reuses,
)

_WRITES_SCALAR, _WRITES_VECTOR = VALU.writing(SCALAR), VALU.writing(VECTOR)
_TRAP_STATUS = 3
#: No more accesses than this can be unfinished at once.
_LONGEST_CLAUSE = 64
_SDWA_RESULT, _WHOLE = ((40, 3),), 6


def spacings(chip: Processor) -> Iterator[Spacing]:
    if chip.xnack:
        yield from _replayed_clauses(chip)
    if chip.major >= 10:
        return
    yield from _scalar_results()
    yield from _hardware_registers()
    yield from _early_m0(chip)

    dpp = encoded("DPP16")
    yield Spacing(rules.DPP, _WRITES_VECTOR, dpp.reading(VECTOR, "src0"), 2)
    yield Spacing(rules.DPP, VALU.writing(EXEC), dpp.reading(EXEC), 5)
    # Only the first source crosses lanes, and AMD's own kernels leave no room for the others.
    yield Spacing(rules.DPP_CAUTION, ALWAYS.writing(VECTOR), dpp.needing(VECTOR), 2)

    # The data of a store of more than 64 bits is read a cycle after the rest.
    is_exempt = (IMAGE & has(READS, SCALAR, "srsrc", least=8)) | (BUFFER & has(READS, SCALAR, "soffset"))
    wide_store = VMEM & (sides.STORE | sides.ATOMIC) & has(READS, VECTOR, "vdata", least=3) & ~is_exempt
    is_cdna3 = chip.version >= (9, 4, 0)
    yield Spacing(rules.STORE_DATA, wide_store.reading(VECTOR, "vdata"), _WRITES_VECTOR, 2 if is_cdna3 else 1)

    if is_cdna3:
        yield from _forwarding()
        yield from _partial_results()
    if chip.version >= (9, 5, 0):
        yield Spacing(rules.LANE_ACCESS, _WRITES_VECTOR, sides.PERMLANE.reading(VECTOR), 2)
        yield Spacing(rules.LANE_ACCESS, sides.CMPX.writing(EXEC), sides.PERMLANE.reading(EXEC), 4)
        yield Spacing(rules.LANE_CAUTION, (VALU & ~sides.CMPX).writing(EXEC), sides.PERMLANE.reading(EXEC), 4)


def _scalar_results() -> Iterator[Spacing]:
    yield Spacing(rules.SGPR_MEMORY, _WRITES_SCALAR, VMEM.reading(SCALAR & ~(EXEC | M0)), 5)
    yield Spacing(rules.EXEC_MEMORY, VALU.writing(M0), VMEM.reading(M0), 5)
    yield Spacing(rules.EXEC_MEMORY, VALU.writing(EXEC), VMEM, 5, link="unrelated")
    yield Spacing(rules.LANE_SELECT, _WRITES_SCALAR, named("v_(read|write)lane").reading(SCALAR, "src1"), 4)
    yield Spacing(rules.DIV_FMAS, _WRITES_SCALAR, named("v_div_fmas").reading(VCC), 4)
    for flag, register in (("vccz", VCC), ("execz", EXEC)):
        reader = VALU & has(READS, LAYOUT.mask([flag]))
        yield Spacing(rules.FLAG_DATA, _WRITES_SCALAR, reader.reading(register), 5)


def _hardware_registers() -> Iterator[Spacing]:
    uses = SETREG | sides.GETREG
    yield Spacing(rules.HWREG, SETREG, uses, 2, link="unrelated", same_field=HWREG_NUMBER)
    yield Spacing(rules.HWREG, named("s_setvskip"), uses & MODE, 2, link="unrelated")
    sets_trap_status = SETREG & field(HWREG_NUMBER, _TRAP_STATUS)
    yield Spacing(rules.HWREG, sets_trap_status, named("s_rfe"), 1, link="unrelated")
    yield Spacing(rules.HWREG, SETS_VSKIP, VALU | sides.MEMORY, 2, link="unrelated")


def _early_m0(chip: Processor) -> Iterator[Spacing]:
    early = named("s_(sendmsg|ttracedata)") | sides.gds(chip)
    if chip.major == 9:
        buffer_load = BUFFER & sides.LOAD
        early |= named(r"s_movrel|v_interp|ds_\w+_addtid") | has(READS, LAYOUT.mask(["lds_direct"]))
        early |= VMEM & READS_M0 & ~buffer_load
        yield Spacing(rules.M0_BUFFER, SALU.writing(M0), buffer_load.reading(M0, "implicit"), 1)
    yield Spacing(rules.M0_EARLY, SALU.writing(M0), early.reading(M0), 1)


def _forwarding() -> Iterator[Spacing]:
    """From gfx942, a result is not forwarded to some of the instructions just after it."""
    masks = sides.TAKES_MASK
    yield Spacing(rules.SGPR_FORWARD, _WRITES_SCALAR, VALU.reading(SCALAR, "src0", "src1"), 2)
    yield Spacing(rules.SGPR_FORWARD, _WRITES_SCALAR, (VALU & ~masks).reading(SCALAR, "src2"), 2)
    yield Spacing(rules.MASK_FORWARD, _WRITES_SCALAR, masks.reading(SCALAR, "src2"), 2)
    lanes = named("v_(read|write|readfirst)lane")
    yield Spacing(rules.LANE_ACCESS, sides.CMPX, lanes, 4, link="unrelated")
    yield Spacing(rules.LANE_CAUTION, (VALU & ~sides.CMPX).writing(EXEC), lanes, 4, link="unrelated")
    yield Spacing(rules.LANE_ACCESS, _WRITES_VECTOR, named("v_readlane").reading(VECTOR), 1)
    yield Spacing(rules.LANE_CAUTION, _WRITES_VECTOR, named("v_readfirstlane").reading(VECTOR), 1)
    yield Spacing(rules.TRANS_FORWARD, TRANS.writing(VECTOR), (VALU & ~TRANS).reading(VECTOR), 1)
    yield Spacing(rules.PARTIAL_USE, TRANS.writing(VECTOR), (VALU & ~TRANS).keeping(VECTOR), 1)


def _partial_results() -> Iterator[Spacing]:
    """A result that does not start at bit 0 of its register is shifted a cycle late."""
    by_sdwa = encoded("SDWA") & ~encoded("VOPC") & ~field(_SDWA_RESULT, _WHOLE)
    by_op_sel = form(lambda operation: operation.places_result) & field(HIGH_RESULT, 1)
    to_second_byte = named(r"v_cvt_(scalef32_)?sr_(fp|bf)8_") & field(((13, 1),), 1)
    placed = by_sdwa | by_op_sel | to_second_byte
    yield Spacing(rules.PARTIAL_READ, placed.writing(VECTOR), VALU.reading(VECTOR), 1)
    # LLVM takes the first bit of `op_sel_hi` for the bit that places a result.
    packed = encoded("VOP3P") & ~MFMA & ~sides.DOT & ~named("v_accvgpr") & field(((59, 1),), 1)
    to_nibble = named(r"v_cvt_scalef32_sr_pk_fp4_")
    yield Spacing(rules.PARTIAL_USE, (placed | packed | to_nibble).writing(VECTOR), VALU.using(VECTOR), 1)


def _replayed_clauses(chip: Processor) -> Iterator[Spacing]:
    """After a page fault, a run of adjacent accesses is replayed whole, so it must keep its sources."""
    units = (SMEM, VMEM) if chip.major < 10 else (SMEM,)
    for unit in units:
        loads = unit & has(WRITES, REGISTERS)
        run = Spacing(
            rules.CLAUSE, loads, unit, _LONGEST_CLAUSE, ended_by=~unit, repeats=False, link="unrelated"
        )
        overwrites = run._replace(second=unit.writing(REGISTERS), link="overlap")
        yield overwrites._replace(first=loads.reading(REGISTERS))
        yield overwrites._replace(first=(unit & ~loads).reading(REGISTERS), via=(loads,))
        yield run._replace(second=unit & (sides.STORE | sides.ATOMIC | sides.LOAD_TO_LDS | reuses(REGISTERS)))
        yield run._replace(first=unit & reuses(REGISTERS))
