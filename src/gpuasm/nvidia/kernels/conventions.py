"""What the driver expects of a cubin for each processor, as ptxas shows it."""

from typing import NamedTuple

from gpuasm.nvidia.binary import attributes
from gpuasm.nvidia.binary.attributes import BYTE, FLAG, HALF, INFO_NAMES, Attribute

_CODES = {name.removeprefix("EIATTR_"): code for code, name in INFO_NAMES.items()}
#: ptxas has no name for this attribute of sm_107.
_UNNAMED = 0x67
#: The records of `.nv.compat`, some of which have no name either.
ISA_CLASS, _TENSORMAP, _TCGEN05, _OPPORTUNISTIC, _ISA_VERSION = 2, 3, 5, 6, 7


class Conventions(NamedTuple):
    #: The release of CUDA that is followed, such as 130 for 13.0.
    toolkit: int
    #: The records of every function, and those that only kernels have besides.
    attributes: tuple[Attribute, ...]
    kernel_attributes: tuple[Attribute, ...] = ()
    compatibility: tuple[Attribute, ...] = ()
    #: The instructions that load a register and a uniform pair from constant bank 0.
    load: str = "MOV"
    uniform_load: str = "ULDC.64"
    #: Of the bytes that the driver keeps at the start of shared memory, how many the module defines.
    defined_shared: int = 0
    #: The size of a variable after those, which works around a fault of the chip.
    workaround_size: int = 0
    #: Where parameters start that are too large for their usual place; None if they stay there.
    large_parameters: int | None = 0x1A80
    #: Whether a kernel starts with a shuffle that no lane executes, or by resetting the convergence barriers.
    starts_with_shuffle: bool = False
    resets_barriers: bool = False
    #: The no-ops that follow a function, since instructions are fetched ahead.
    trailing_nops: int = 8


def _word(name: str, value: int) -> Attribute:
    return Attribute.of_words(_CODES[name], [value])


def _small(name: str, format: int = FLAG, value: int = 0) -> Attribute:
    return Attribute(format, _CODES[name], value)


_NO_SECOND_FORM = _small("MERCURY_ISA_VERSION", HALF, 0)
_NO_SPARSE = _small("SPARSE_MMA_MASK", HALF, 0)
_VERSION_1_1 = _small("MERCURY_ISA_VERSION", HALF, 0x101)
_NO_TENSOR_MEMORY = _small("VRC_CTA_INIT_COUNT", BYTE, 0)
_USES_RESERVED = Attribute(FLAG, attributes.RESERVED_SMEM_USED)
_PLAIN_INSTRUCTIONS = Attribute(BYTE, ISA_CLASS, 1), Attribute(BYTE, _TENSORMAP, 0)
_COMPATIBLE = *_PLAIN_INSTRUCTIONS, Attribute(BYTE, _TCGEN05, 5), Attribute(BYTE, _OPPORTUNISTIC, 1)

_VOLTA = Conventions(129, (_word("SW_WAR", 1),), starts_with_shuffle=True, trailing_nops=0)
_AMPERE = Conventions(130, (_small("SW2861232_WAR"), _NO_SECOND_FORM))
_HOPPER = Conventions(
    130,
    (_NO_SPARSE, _VERSION_1_1, _word("SW_WAR", 8)),
    compatibility=(*_COMPATIBLE, Attribute(HALF, _ISA_VERSION, 0x101)),
    load="LDC",
    large_parameters=None,
)
_BLACKWELL = _HOPPER._replace(
    kernel_attributes=(_NO_TENSOR_MEMORY,), uniform_load="LDCU.64", defined_shared=0x40
)
_THOR = _BLACKWELL._replace(kernel_attributes=(_NO_TENSOR_MEMORY, _USES_RESERVED), workaround_size=0x80)
_CONSUMER_BLACKWELL = _BLACKWELL._replace(attributes=(_NO_SPARSE, _VERSION_1_1, _word("SW_WAR", 0)))

#: By the number in the processor's name.
CONVENTIONS = {
    70: _VOLTA,
    72: _VOLTA,
    75: Conventions(130, (_word("SW_WAR", 1), _NO_SECOND_FORM), trailing_nops=0),
    80: _AMPERE,
    86: _AMPERE,
    87: _AMPERE._replace(attributes=(*_AMPERE.attributes, _word("SW_WAR", 2)), resets_barriers=True),
    88: _AMPERE,
    89: _AMPERE._replace(attributes=(_NO_SECOND_FORM,)),
    90: _HOPPER,
    100: _BLACKWELL,
    101: _THOR._replace(toolkit=129, attributes=(_NO_SPARSE, _word("SW_WAR", 8)), compatibility=_COMPATIBLE),
    103: _BLACKWELL,
    107: _BLACKWELL._replace(
        toolkit=134,
        attributes=(
            _NO_SPARSE,
            _small("MERCURY_ISA_VERSION", HALF, 0x103),
            _word("LANGUAGE", 3),
            _word("SW_WAR", 0),
            _small("NVSAL_SW_WAR", HALF, 1),
        ),
        kernel_attributes=(_NO_TENSOR_MEMORY, _small("PREEXIT_USED", BYTE), Attribute(BYTE, _UNNAMED)),
        compatibility=(
            *_PLAIN_INSTRUCTIONS,
            Attribute(BYTE, 0xC, 0),
            Attribute(HALF, 0xD, 0x103),
            Attribute(HALF, 0xE, 0x400),
        ),
    ),
    110: _THOR,
    120: _CONSUMER_BLACKWELL,
    121: _CONSUMER_BLACKWELL,
}
