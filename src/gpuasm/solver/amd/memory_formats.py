"""The memory and export encodings, as AMD's instruction set manuals lay them out."""

from collections.abc import Iterator
from itertools import product

from gpuasm.amd.isa.processors import Processor
from gpuasm.isa.grammar import Field, bits
from gpuasm.solver.amd.layout import Format, Pattern, Slot, fixed, ones

_SEGMENTS = ("FLAT", "SCRATCH", "GLOBAL")
#: The codes of the `null` register, and of a scalar address that is `off` on gfx9.
_GFX10_NULL, _NULL, _OFF = 125, 124, 127


def formats(chip: Processor) -> Iterator[Format]:
    yield _scalar_memory(chip)
    yield _data_share(chip)
    if chip.major < 12:
        yield from _buffer(chip)
        yield from _flat(chip)
        yield from _image(chip)
    else:
        yield from _gfx12_buffer_and_flat()
        yield from _gfx12_image()
    yield from _export(chip)


def _null(chip: Processor) -> int:
    return _GFX10_NULL if chip.major == 10 else _NULL


def _scalar_memory(chip: Processor) -> Format:
    width = {8: 20, 12: 24}.get(chip.major, 21)
    slots: tuple[Slot, ...] = (
        Slot("sdata", bits(6, 7), 16),
        Slot("sbase", bits(0, 6, scale=2), 32),
        Slot("soffset", bits(57, 7), 48),
    )
    immediates = (
        Slot("mode", bits(6, 7), 3, immediate=True),
        Slot("offset", bits(32, width), 0x50, immediate=True),
    )
    if chip.major < 10:
        # Bit 17 makes the offset a number, and bit 14 adds a register to it.
        slots += (Slot("soffset", bits(32, 7), 48), *immediates)
        return Format(("SMEM",), 8, fixed(26, 6, 0b110000), bits(18, 8), slots, switches=ones(17) | ones(14))
    no_register = fixed(57, 7, _null(chip))
    return Format(
        ("SMEM",),
        8,
        fixed(26, 6, 0b111101),
        bits(18, 8) if chip.major < 12 else bits(13, 6),
        slots + immediates,
        seeds=(0x30 << 32, 0),
        variants=(no_register, no_register | fixed(32, width, 0), Pattern()),
    )


def _data_share(chip: Processor) -> Format:
    slots = (
        Slot("vdst", bits(56, 8), 96),
        Slot("addr", bits(32, 8), 16),
        Slot("data0", bits(40, 8), 32),
        Slot("data1", bits(48, 8), 64),
    )
    opcode = 17 if chip.major < 10 else 18
    gds = ones(opcode - 1)
    return Format(("DS",), 8, fixed(26, 6, 0b110110), bits(opcode, 8), slots, seeds=(0, gds))


def _buffer(chip: Processor) -> Iterator[Format]:
    offen, tfe = (12, 55) if chip.major < 11 else (54, 53)
    slots = (
        Slot("vdata", bits(40, 8), 96, shape=ones(tfe)),
        Slot("vaddr", bits(32, 8), 16, shape=ones(offen, 2)),
        Slot("srsrc", bits(48, 5, scale=4), 32),
        Slot("soffset", bits(56, 8), 48),
    )
    glc, lds = ones(14), ones(16)
    seeds = (ones(offen), ones(offen) | glc, 0)
    untyped = bits(18, 7 if chip.major < 10 else 8)
    typed = Field(((16, 3), (53, 1))) if chip.major == 10 else bits(15, 4)
    yield Format(("MUBUF",), 8, fixed(26, 6, 0b111000), untyped, slots, seeds=seeds, switches=lds)
    yield Format(("MTBUF",), 8, fixed(26, 6, 0b111010), typed, slots, seeds=(ones(offen) | 1 << 19,))


def _flat(chip: Processor) -> Iterator[Format]:
    segment, glc = (14, ones(16)) if chip.major < 11 else (16, ones(14))
    slots = (
        Slot("vdst", bits(56, 8), 96),
        Slot("vaddr", bits(32, 8), 16),
        Slot("vdata", bits(40, 8), 64),
        Slot("saddr", bits(48, 7), 32),
    )
    codes = (_OFF,) if chip.major < 10 else (_null(chip), _OFF)
    off = tuple(fixed(48, 7, code) for code in codes)
    # Bit 13 is `lds`, or says that a scratch address has a vector part; from gfx11, bit 55 says that.
    switches = glc | ones(13 if chip.major < 11 else 55)
    prefix = fixed(26, 6, 0b110111)
    seeds = (0, off[0].value) if chip.major < 10 else (off[0].value, 0)
    yield Format(
        ("FLAT",), 8, prefix | fixed(segment, 2, 0), bits(18, 7), slots[:3], seeds=seeds, switches=glc
    )
    if chip.major >= 9:
        for number in (1, 2):
            pattern = prefix | fixed(segment, 2, number)
            traits, variants = (_SEGMENTS[number],), (*off, Pattern())
            yield Format(traits, 8, pattern, bits(18, 7), slots, variants=variants, switches=switches)


def _gfx12_buffer_and_flat() -> Iterator[Format]:
    slots: tuple[Slot, ...] = (
        Slot("vdata", bits(32, 8), 96, shape=ones(22)),
        Slot("vaddr", bits(64, 8), 16, shape=ones(62, 2)),
        Slot("srsrc", bits(41, 7), 32),
        Slot("soffset", bits(0, 7), 48),
    )
    offen, default_format = ones(62), 1 << 55
    prefix = fixed(26, 6, 0b110001)
    yield Format(("MUBUF",), 12, prefix | fixed(21, 1, 0), bits(14, 7), slots, seeds=(offen, 0))
    yield Format(
        ("MTBUF",), 12, prefix | fixed(21, 1, 1), bits(14, 7), slots, seeds=(offen | default_format,)
    )
    slots = (
        Slot("vdst", bits(32, 8), 96),
        Slot("vaddr", bits(64, 8), 16),
        Slot("vdata", bits(55, 8), 64),
        Slot("saddr", bits(0, 7), 32),
    )
    returns, has_vaddr = ones(52), ones(49)
    for number, segment in enumerate(_SEGMENTS):
        pattern, variants = fixed(24, 8, 0b111011 << 2 | number), (fixed(0, 7, _NULL), Pattern())
        yield Format(
            (segment,), 12, pattern, bits(14, 8), slots, variants=variants, switches=returns | has_vaddr
        )


def _image_seeds(dmask: int, dim: int, a16: int, ray: int) -> tuple[int, ...]:
    """Which `dmask`, `dim` and `a16` are legal depends on the opcode and on how many addresses there are."""
    dims = [value * (dim & -dim) for value in range(8 if dim else 1)]
    masks = [value << dmask for value in (1, 3, 15)]
    seeds = [short | mask | value for short, mask, value in product((0, a16), masks, dims)]
    return (*seeds, ray, ray | a16)


def _image(chip: Processor) -> Iterator[Format]:
    if chip.major < 11:
        dim, a16 = (ones(3, 3), ones(62)) if chip.major == 10 else (0, 0)
        tfe, d16, unorm, sampler, opcode = ones(16), ones(63), ones(12), 53, Field(((18, 7), (0, 1)))
        extra_words = [fixed(1, 2, count) for count in (1, 2, 3, 0)] if chip.major == 10 else [Pattern()]
    else:
        dim, a16 = ones(2, 3), ones(16)
        tfe, d16, unorm, sampler, opcode = ones(53), ones(17), ones(7), 58, bits(18, 8)
        extra_words = [fixed(0, 1, 1), fixed(0, 1, 0)]
    seeds = _image_seeds(8, dim, a16, ray=ones(8, 4) | unorm | ones(15))
    for extra in extra_words:
        count = extra.value >> 1 if chip.major == 10 else extra.value
        more = tuple(bits(64 + 8 * n, 8) for n in range(4 * count))
        slots = (
            Slot("vdata", bits(40, 8), 96, shape=ones(8, 4) | tfe | d16),
            Slot("vaddr", bits(32, 8), 16, shape=dim | a16, more=more),
            Slot("srsrc", bits(48, 5, scale=4), 32),
            Slot("ssamp", bits(sampler, 5, scale=4), 48),
        )
        traits = ("MIMG", "NSA") if count else ("MIMG",)
        yield Format(traits, 8 + 4 * count, fixed(26, 6, 0b111100) | extra, opcode, slots, seeds=seeds)


def _gfx12_image() -> Iterator[Format]:
    dmask, dim, d16, a16 = ones(22, 4), ones(0, 3), ones(5), ones(6)
    seeds = _image_seeds(22, dim, a16, ray=dmask | ones(4))
    more = (bits(72, 8), bits(80, 8), bits(88, 8))
    for trait, prefix, tfe, last in (("VIMAGE", 0b110100, 55, (bits(56, 8),)), ("VSAMPLE", 0b111001, 3, ())):
        slots = (
            Slot("vdata", bits(32, 8), 96, shape=dmask | d16 | ones(tfe)),
            Slot("vaddr", bits(64, 8), 16, shape=dim | a16, more=more + last),
            Slot("srsrc", bits(41, 7), 32),
            *([] if last else [Slot("ssamp", bits(55, 7), 48)]),
        )
        yield Format(("MIMG", trait), 12, fixed(26, 6, prefix), bits(14, 8), slots, seeds=seeds, limit=0xC0)
    # The tensor instructions share VIMAGE, with two or four groups of scalar registers for addresses.
    groups = tuple(Slot(f"group{n}", bits(64 + 8 * n, 8), 16 * (n + 1)) for n in range(4))
    two_groups = fixed(80, 16, _NULL << 8 | _NULL)
    pattern = fixed(26, 6, 0b110100) | fixed(20, 2, 0b11)
    background = 1 | 1 << 22
    seeds = (background | _NULL << 56, background, 0)
    yield Format(("TENSOR",), 12, pattern, bits(14, 6), groups, seeds=seeds, variants=(two_groups, Pattern()))


def _export(chip: Processor) -> Iterator[Format]:
    prefix = fixed(26, 6, 0b110001 if chip.major < 10 else 0b111110)
    target = Slot("target", bits(4, 6), 1, immediate=True)
    enabled = (ones(0, 4),)
    sources = tuple(Slot(f"vsrc{n}", bits(32 + 8 * n, 8), 16 * (n + 1), shape=ones(n)) for n in range(4))
    plain = prefix | fixed(10, 1, 0) if chip.major < 11 else prefix
    yield Format(("EXP",), 8, plain, Field(()), (target, *sources), seeds=enabled)
    if chip.major < 11:  # compressed: each of two registers is written twice
        pairs = tuple(
            Slot(f"vsrc{n}", bits(32 + 8 * n, 8), 16 * (n + 1), shape=ones(2 * n, 2)) for n in range(2)
        )
        yield Format(("EXP",), 8, prefix | fixed(10, 1, 1), Field(()), (target, *pairs), seeds=enabled)
