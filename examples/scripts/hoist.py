"""Moves each global load up its block, above the arithmetic that it does not depend on.

The load's latency then passes while that work is done. It serves both vendors.

python hoist.py kernel.cubin tuned.cubin
"""

import sys
from pathlib import Path

import gpuasm

LOADS = "LDG", "global_load"
#: Instructions that use nothing but their registers.
ARITHMETIC = "FADD", "FMUL", "FFMA", "IADD", "IMAD", "LOP", "SHF", "MOV", "v_add", "v_mul", "v_fma", "v_lshl"


def are_independent(first: gpuasm.Instruction, second: gpuasm.Instruction) -> bool:
    if first.regs_write & (second.regs_read | second.regs_write):
        return False
    return not second.regs_write & first.regs_read


def hoist(function: gpuasm.Function) -> int:
    """Gives the number of loads that it has moved."""
    moved = 0
    for block in function.blocks:
        above: list[gpuasm.Line] = []
        for line in block.lines:
            load, place = line.instruction, len(above)
            while place and load.mnemonic.startswith(LOADS):
                other = above[place - 1].instruction
                if not other.mnemonic.startswith(ARITHMETIC) or not are_independent(other, load):
                    break
                place -= 1
            if place < len(above):
                function.move(line, before=above[place])
                moved += 1
            above.insert(place, line)
    return moved


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    (module,) = gpuasm.load(sys.argv[1])
    program = module.program()
    print(sum(map(hoist, program)), "loads moved")
    Path(sys.argv[2]).write_bytes(program.build(schedule=True).data)
