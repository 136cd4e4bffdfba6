"""The registers of AMD processors, and which of them an instruction reads and writes."""

from functools import lru_cache

from gpuasm.amd.isa import facts
from gpuasm.isa.codec import Codec, Registers
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Register, RegisterList
from gpuasm.program.registers import Layout

#: Registers of 64 bits whose halves have names of their own.
_PAIRS = ("vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma")
#: Sources that are no registers, but that a hazard can be about.
_MARKS = ("vccz", "execz", "lds_direct", "flat_scratch_base_lo", "flat_scratch_base_hi")
#: An instruction can name this many vector registers. On gfx1250, `s_set_vgpr_msb` chooses among four such
#: banks.
BANK_SIZE = 256

LAYOUT = Layout(
    {"v": 4 * BANK_SIZE, "a": 256, "s": 106, "ttmp": 16},
    [*(f"{pair}_{half}" for pair in _PAIRS for half in ("lo", "hi")), "m0", "scc", *_MARKS],
)
VGPRS, AGPRS, SGPRS = (LAYOUT.file_mask(file) for file in "vas")
VECTOR = VGPRS | AGPRS
VCC, EXEC = LAYOUT.mask(["vcc_lo", "vcc_hi"]), LAYOUT.mask(["exec_lo", "exec_hi"])
M0, SCC, MARKS = LAYOUT.mask(["m0"]), LAYOUT.mask(["scc"]), LAYOUT.mask(_MARKS)
REGISTERS = (1 << len(LAYOUT.names)) - 1 & ~MARKS
#: What a scalar operand can name.
SCALAR = REGISTERS & ~(VECTOR | SCC)


def bits(name: str) -> range:
    """A pair, such as `vcc`, stands for both of its halves."""
    first = LAYOUT.bits[f"{name}_lo" if name in _PAIRS else name]
    return range(first, first + (2 if name in _PAIRS else 1))


def _names() -> dict[str, list[range]]:
    halves = [f"{pair}_{half}" for pair in _PAIRS for half in ("lo", "hi")]
    names = {name: [bits(name)] for name in (*_PAIRS, *halves, "m0")}
    names |= {f"src_{name}": [bits(name)] for name in ("scc", *_MARKS)}
    for mark, register in (("vccz", "vcc"), ("execz", "exec"), ("lds_direct", "m0")):
        names[f"src_{mark}"].append(bits(register))
    return names


#: The registers of each operand that has a name.
NAMED = _names()


@lru_cache(maxsize=1 << 14)
def registers(codec: Codec, code: bytes) -> Registers:
    """A half stands for its whole register: `v5.h` is `v5`, and `vcc_lo` is `vcc`."""
    number = memoryview(codec.engine.scan(code)[1]).cast("i")[0]
    operation = facts.operation(codec, number)
    read, written = set(operation.reads), set(operation.writes)
    instruction = Instruction(codec, code, 0, number)
    read.update(register for flag, register in operation.reads_with if instruction.settings.get(flag))
    for operand in instruction.slots.values():
        for each in operand.registers if isinstance(operand, RegisterList) else [operand]:
            if isinstance(each, Register) and "r" in each.access:
                read.update(_members(each))
            if isinstance(each, Register) and "w" in each.access:
                written.update(_members(each))
    return Registers(_whole_names(read), _whole_names(written))


def _members(register: Register) -> list[str]:
    if register.number is not None:
        return [f"{register.file}{register.number + step}" for step in range(register.count)]
    name = "src_scc" if register.name == "scc" else register.name
    return [LAYOUT.names[bit] for run in NAMED.get(name, ()) for bit in run]


def _whole_names(names: set[str]) -> frozenset[str]:
    return frozenset(name.removesuffix("_lo").removesuffix("_hi") for name in names - {"hwreg", *_MARKS})
