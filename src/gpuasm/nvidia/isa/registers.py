"""The registers that a SASS instruction reads and writes, as its form's solved effects give them."""

from functools import lru_cache

from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Registers
from gpuasm.program.registers import Layout

#: `native/nvidia/decode/instruction.hpp` numbers registers alike.
LAYOUT = Layout({"R": 255, "UR": 255, "P": 7, "UP": 7})


@lru_cache(maxsize=1 << 14)
def registers(codec: Codec, code: bytes) -> Registers:
    """The guard is read. The zero registers and the true predicates are neither read nor written."""
    read = set[str]()
    written = set[str]()
    for file, first, count, access, _ in codec.engine.effects(code):
        names = [f"{file}{index}" for index in range(first, first + count)]
        read.update(names if "r" in access else ())
        written.update(names if "w" in access else ())
    return Registers(frozenset(read), frozenset(written))
