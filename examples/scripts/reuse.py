"""Lets each FFMA keep a source in the reuse cache when the next FFMA reads it too.

A reused source is not read from its register bank again. The cache serves only the same warp, so such an
instruction must not yield.

python reuse.py kernel.cubin tuned.cubin
"""

import sys
from itertools import pairwise
from pathlib import Path

import gpuasm

#: The longest stall of an instruction that does not yield.
LONGEST_STALL = 11


def shared_sources(first: gpuasm.Instruction, second: gpuasm.Instruction) -> int:
    """A bit for each source slot in which both read one register, which the first leaves as it is."""
    sources = list(zip(first.operands[1:], second.operands[1:], strict=True))
    if not all(isinstance(each, gpuasm.Register) and each.file == "R" for pair in sources for each in pair):
        return 0
    slots = 0
    for slot, (mine, theirs) in enumerate(sources):
        if mine.name == theirs.name and mine.number is not None and mine.name not in first.regs_write:
            slots |= 1 << slot
    return slots


def tune(function: gpuasm.Function) -> int:
    """Gives the number of instructions that it has changed."""
    changed = 0
    for block in function.blocks:
        for line, following in pairwise(block.lines):
            first, second = line.instruction, following.instruction
            if not first.mnemonic == second.mnemonic == "FFMA" or first.guard or second.guard:
                continue
            slots = shared_sources(first, second)
            if slots & ~first.control.reuse and 0 < first.control.stall <= LONGEST_STALL:
                control = first.control._replace(yields=False, reuse=first.control.reuse | slots)
                function.replace(line, first.replace(control=control))
                changed += 1
    return changed


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    (module,) = gpuasm.load(sys.argv[1])
    program = module.program()
    print(sum(map(tune, program)), "instructions changed")
    Path(sys.argv[2]).write_bytes(program.build().data)
