"""The classes of instructions that several rules speak of."""

from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import M0, VECTOR
from gpuasm.amd.isa.vocabulary import IMMEDIATE, encoded, gds_bit, named
from gpuasm.program.patterns import NEVER, READS, WRITES, Counter, Field, When, field, form, has


def _unit(name: str) -> When:
    return form(lambda operation: operation.unit == name)


def _pipe(name: str) -> When:
    return form(lambda operation: operation.pipe == name)


def _access(name: str) -> When:
    return form(lambda operation: operation.access == name)


SALU, SMEM, VALU, VMEM, EXPORT = map(_unit, ("salu", "smem", "valu", "vmem", "export"))
DS, LDS_DIRECT, FLAT = encoded("DS"), encoded("LDSDIR"), encoded("FLAT")
BUFFER, IMAGE = encoded("MUBUF", "MTBUF"), encoded("MIMG")
MEMORY = VMEM | DS | EXPORT
TRANS, DOT, MFMA, WMMA = map(_pipe, ("transcendental", "dot", "mfma", "wmma"))
LOAD, STORE, ATOMIC = map(_access, ("load", "store", "atomic"))

RETURNS_DATA = has(WRITES, VECTOR)
READS_M0 = has(READS, M0, "implicit")
LOAD_TO_LDS = VMEM & LOAD & READS_M0 & ~RETURNS_DATA
FILLS_LDS = form(lambda operation: operation.fills_lds)
#: These take a lane mask or a carry as their third source.
TAKES_MASK = named(r"v_(cndmask|addc|subb|\w+_co_ci)")
CMPX = named("v_cmpx")
PERMLANE = named("v_permlane")
IS_WAIT = form(lambda operation: operation.idle == "wait")
BRANCH = form(lambda operation: operation.control and operation.control.kind == "jump")
#: `s_setpc_b64 s[30:31]`, by the calling convention.
RETURN = named("s_set_?pc") & field(((0, 8),), 30)
WAITS_FOR_ALL = named("s_waitcnt$") & field(IMMEDIATE, 0)

SETREG, GETREG = named("s_setreg"), named("s_getreg")

#: The wait for the units of the ALU, which has a field for each.
ALU_WAIT = named("s_wait(cnt_depctr|_alu)")
ALU_FIELDS: dict[str, Field] = {
    "sa_sdst": ((0, 1),),
    "va_vcc": ((1, 1),),
    "vm_vsrc": ((2, 3),),
    "va_sdst": ((9, 3),),
    "va_vdst": ((12, 4),),
}


def alu_counter(chip: Processor, name: str) -> Counter:
    return Counter(
        "s_wait_alu" if chip.major >= 12 else "s_waitcnt_depctr", f"depctr_{name}({{}})", joins=True
    )


def alu_waits_for(name: str) -> When:
    return ALU_WAIT & field(ALU_FIELDS[name], 0)


def gds(chip: Processor) -> When:
    if chip.major >= 12:
        return NEVER
    return DS & field(((gds_bit(chip.major), 1),), 1)
