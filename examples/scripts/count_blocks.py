"""Makes each kernel count how often warps run each of its basic blocks. It serves both vendors.

A kernel gains a last parameter: a pointer to one 32-bit counter a block, in the order of the code. Its
results stay the same. The script prints the address of each block.

python count_blocks.py kernel.cubin counting.cubin
"""

import sys
from pathlib import Path

import gpuasm

#: The lowest of the warp's active lanes adds one.
SASS = """
    .reg active, lower, one, address[2]
    .ureg descriptor[2]
    .pred is_other
    VOTE.ANY active, PT, PT ;
    S2R lower, SR_LTMASK ;
    LOP3.LUT lower, lower, active, RZ, 0xc0, !PT ;
    ISETP.NE.AND is_other, PT, lower, RZ, PT ;
    MOV one, 1 ;
    LDC.64 address, counts ;
    {load} ;
    @!is_other {add} + {offset}], one ;
"""
#: From each of these processors: how the descriptor of global memory is loaded, and the atomic addition.
SASS_GENERATIONS = {
    100: ("LDCU.64 descriptor, c[0x0][0x358]", "REDG.E.ADD.STRONG.GPU desc[descriptor][address.64"),
    90: ("ULDC.64 descriptor, c[0x0][0x208]", "REDG.E.ADD.STRONG.GPU desc[descriptor][address.64"),
    80: ("ULDC.64 descriptor, c[0x0][0x118]", "RED.E.ADD.STRONG.GPU desc[descriptor][address.64"),
    70: ("", "RED.E.ADD.STRONG.GPU [address"),
}
#: One lane adds one, even where the wave has none active. None of these lines writes scc or vcc.
AMD = """
    .ureg base[2]
    .ureg active[2]
    .reg offset, one
    s_load_dwordx2 base, kernarg, counts
    s_mov_b64 active, exec
    s_mov_b64 exec, 1
    v_mov_b32 offset, {offset}
    v_mov_b32 one, 1
    global_atomic_add offset, one, base
    s_mov_b64 exec, active
"""


def counting(arch: str, offset: int) -> str:
    """Source that adds one to the counter at an offset."""
    if arch.startswith("sm_"):
        sm = int(arch[3:].rstrip("af"))
        load, add = next(lines for first, lines in SASS_GENERATIONS.items() if sm >= first)
        return SASS.format(load=load, add=add, offset=offset)
    return AMD.format(offset=offset)


def instrument(arch: str, kernel: gpuasm.Function) -> list[int]:
    """Gives the address of each block."""
    kernel.add_parameter("counts", "ptr")
    firsts = [block.lines[0] for block in kernel.blocks]
    for number, line in enumerate(firsts):
        kernel.insert(counting(arch, 4 * number), before=line)
    return [line.instruction.address for line in firsts]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    (module,) = gpuasm.load(sys.argv[1])
    program = module.program()
    for kernel in (function for function in program if function.is_kernel):
        try:
            print(f"{kernel.name}:", *map(hex, instrument(module.arch, kernel)))
        except gpuasm.Error as error:
            print(f"{kernel.name} stays as it is: {error}", file=sys.stderr)
    Path(sys.argv[2]).write_bytes(program.build(schedule=True).data)
