"""Registers read and written, as nvdisasm's life ranges mark them."""

import pytest

import gpuasm


def run(file, first, count):
    return " ".join(f"{file}{index}" for index in range(first, first + count))


@pytest.mark.parametrize(
    ("arch", "line", "read", "written"),
    [
        ("sm_75", "@!P2 IADD3.X R6, P3, R6, R11, RZ, P3, !PT", "P2 P3 R6 R11", "P3 R6"),
        ("sm_80", "IMAD.WIDE R2, R4, R5, R6", "R4 R5 R6 R7", "R2 R3"),
        (
            "sm_86",
            "HMMA.16816.F32 R4, R8, R12, R16",
            "R8 R9 R10 R11 R12 R13 " + run("R", 16, 4),
            run("R", 4, 4),
        ),
        ("sm_90", "@P1 LDG.E.EL.128 R20, desc[UR6][R4.64]", "P1 UR6 UR7 R4 R5", run("R", 20, 4)),
        ("sm_90", "STS.64 [R0+0x10], RZ", "R0", ""),
        ("sm_90", "F2F.F64.F32 R2, R5", "R5", "R2 R3"),
        ("sm_90", "BRX R10 -0x10", "R10 R11", ""),
        ("sm_90a", "HGMMA.64x256x16.F32 R24, gdesc[UR4], RZ, !UPT", run("UR", 4, 4), run("R", 24, 128)),
        ("sm_120", "UVIMNMX.S32 UR9, UR20, 0x3, !UPT", "UR20", "UR9"),
        # Life ranges leave out the predicates behind PR, and UR0 to UR3.
        ("sm_90", "P2R R0, PR, R4, 0x5", "R4 P0 P2", "R0"),
        ("sm_90", "R2P PR, R0, 0x7e", "R0", run("P", 1, 6)),
        ("sm_90", "UMOV UR0, UR1", "UR1", "UR0"),
    ],
)
def test_lines(arch, line, read, written):
    isa = gpuasm.ISA(arch)
    (instruction,) = isa.decode(isa.asm(line))
    assert (instruction.regs_read, instruction.regs_write) == (set(read.split()), set(written.split()))
