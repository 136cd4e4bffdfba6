"""The registers that each instruction of a SASS function reads and writes."""

from gpuasm.nvidia.binary import flow
from gpuasm.nvidia.binary.decoded import Decoded
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.liveness import Usage

_EVERY_REGISTER = (1 << len(LAYOUT.names)) - 1


def usage(decoded: Decoded, declared: int | None) -> Usage:
    """`declared` is the function's count of general registers, if it is known."""
    read, written, replaced, named = decoded.native.masks()
    beyond = LAYOUT.file_mask("R") >> declared << declared if declared else 0
    # A word that is not decoded may read or write any register, so it frees none.
    for index in flow.undecoded_code(decoded):
        read[index] = written[index] = _EVERY_REGISTER & ~beyond | named
    # A caller or a callee may read anything, but has no use for registers that this code never names.
    return Usage(LAYOUT, read, written, replaced, escaping=named)
