"""The modes of an AMD word, from `grammar.FIRST_MODE_BIT`: what a target's features change in its text."""

from gpuasm.amd.isa import processors

WAVE64 = 1 << 162
#: Lane masks of either width assemble.
ANY_WAVE = 1 << 163
TRUE16 = 1 << 164
#: The processor has the `xnack_mask` register.
XNACK = 1 << 165


def of(target: processors.Target) -> int:
    flags = {
        WAVE64: target.wave_size == 64,
        ANY_WAVE: target.any_wave,
        TRUE16: target.true16,
        XNACK: target.processor.xnack,
    }
    return sum(mode for mode, is_set in flags.items() if is_set)
