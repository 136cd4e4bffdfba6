"""The registers that an AMD instruction reads and writes, those that its text leaves out included."""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

from gpuasm.amd.isa import facts
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Registers
from gpuasm.program import _flow
from gpuasm.program.registers import Layout

#: Registers of 64 bits whose halves have names of their own.
_PAIRS = ("vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma")
#: No registers, but what a hazard can be about: a flag read as data, the hardware registers, shared memory.
_MARKS = ("vccz", "execz", "hwreg", "LDS")

LAYOUT = Layout(
    {"v": 256, "a": 256, "s": 106, "ttmp": 16},
    [*(f"{pair}_{half}" for pair in _PAIRS for half in ("lo", "hi")), "m0", "scc", *_MARKS],
)
VGPRS, AGPRS, SGPRS = (LAYOUT.file_mask(file) for file in "vas")
VECTOR = VGPRS | AGPRS
VCC_LO, VCC_HI, EXEC_LO, EXEC_HI, M0, SCC, VCCZ, EXECZ, HWREG, LDS = (
    LAYOUT.mask([name]) for name in ("vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "m0", "scc", *_MARKS)
)
VCC, EXEC, MARKS = VCC_LO | VCC_HI, EXEC_LO | EXEC_HI, LAYOUT.mask(_MARKS)
#: What a scalar operand can name.
SCALAR = (1 << len(LAYOUT.names)) - 1 & ~(VECTOR | SCC | MARKS)


class Operation(NamedTuple):
    """What all instructions of a form have in common."""

    #: The mnemonic without a suffix for the encoding, such as `_e32`.
    name: str
    unit: facts.Unit
    traits: frozenset[str] = frozenset()
    #: The registers that its text leaves out.
    read: int = 0
    written: int = 0
    #: What it also reads if its text holds a string.
    read_with: tuple[tuple[str, int], ...] = ()


def operation(codec: Codec, form: int) -> Operation:
    row = facts.operation(codec, form)
    read_with = tuple((f" {flag}", mask([register])) for flag, register in row.reads_with)
    read = mask(row.reads) | (LDS if "s_barrier_signal" in row.name or row.name == "s_barrier" else 0)
    return Operation(row.name, row.unit, row.traits, read, mask(row.writes), read_with)


def mask(names: Iterable[str]) -> int:
    """A pair, such as `vcc`, stands for both of its halves."""
    halves = [[f"{name}_lo", f"{name}_hi"] if name in _PAIRS else [name] for name in names]
    return LAYOUT.mask(chain.from_iterable(halves))


def _names() -> dict[str, list[int]]:
    names = {name: [name] for name in LAYOUT.members(SCALAR) if not name[-1].isdigit()}
    names |= {pair: [f"{pair}_lo", f"{pair}_hi"] for pair in _PAIRS}
    names |= {"m0": ["m0"], "src_lds_direct": ["m0"], "src_scc": ["scc"]}
    names |= {f"src_{pair}z": [*names[pair], f"{pair}z"] for pair in ("vcc", "exec")}
    return {spelling: [LAYOUT.bits[name] for name in members] for spelling, members in names.items()}


_NAMES = _names()


def lexicon(codec: Codec) -> _flow.Lexicon:
    """Its words have an `Operation`, and masks of `LAYOUT`."""
    return _flow.Lexicon(codec.engine, LAYOUT.ranges, _NAMES, partial(operation, codec))


@lru_cache(maxsize=1 << 14)
def registers(codec: Codec, code: bytes) -> Registers:
    """A half stands for its whole register: `v5.h` is `v5`, and `vcc_lo` is `vcc`."""
    words = lexicon(codec)
    words.split(code)
    word = words.words()[0]
    return Registers(_whole_names(word.read), _whole_names(word.written))


def _whole_names(mask: int) -> frozenset[str]:
    return frozenset(name.removesuffix("_lo").removesuffix("_hi") for name in LAYOUT.members(mask & ~MARKS))
