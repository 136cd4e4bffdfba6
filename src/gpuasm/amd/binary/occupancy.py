"""How much of a processor's registers and LDS one workgroup can have."""

from collections.abc import Mapping

from gpuasm.amd.binary import descriptor
from gpuasm.amd.isa.processors import Processor

#: The versions of the processors with half as many VGPRs again.
_LARGE_FILES = ((11, 0, 0), (11, 0, 1), (11, 5, 1), (12, 0, 0), (12, 0, 1))


def vgpr_file(chip: Processor, wave_size: int) -> tuple[int, int]:
    """The VGPRs of a SIMD, and the size of the blocks in which waves get them."""
    if chip.major < 10:
        return (512, 8) if descriptor.has_unified_registers(chip) else (256, 4)
    if chip.version in _LARGE_FILES:
        registers, block = 1536, 24
    else:
        registers, block = 1024, 8 if chip.version < (10, 3) else 16
    return (registers, block) if wave_size == 32 else (registers // 2, block // 2)


def most_vgprs(fields: Mapping[str, int], threads: int, chip: Processor) -> int:
    """With more, the waves of a workgroup do not fit the SIMDs that it may spread over."""
    wave_size = 32 if fields.get("wavefront_size32") else 64
    registers, block = vgpr_file(chip, wave_size)
    mode = "workgroup_processor_mode"
    simds = 2 if mode in descriptor.layout(chip) and not fields.get(mode) else 4
    waves = -(-threads // (wave_size * simds))
    return registers // waves // block * block


def most_lds(chip: Processor) -> int:
    if chip.version >= (12, 5, 0):
        return 320 << 10
    return 160 << 10 if chip.name == "gfx950" else 64 << 10
