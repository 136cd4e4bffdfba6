"""The scalar and vector ALU encodings, as AMD's instruction set manuals lay them out."""

from collections.abc import Iterator
from dataclasses import replace

from gpuasm.amd.isa.processors import Processor
from gpuasm.isa.grammar import Field, bits
from gpuasm.solver.amd.layout import Format, Pattern, Slot, fixed, ones

# What src0 holds when another word follows with the real source. DPP8 has two codes, 233 and 234.
_SDWA, _DPP16, _DPP8 = 249, 250, 233
# The destination of a comparison that writes only the execution mask.
_EXEC = 126
_REVERSED_LANES = 0o01234567
# Lane controls for a first DPP16 word: the identity, then the one that 64-bit operations take.
_DPP16_SEEDS = (0xE4 << 8, 0x151 << 8)


def formats(chip: Processor) -> Iterator[Format]:
    """In the order in which a line without a suffix tries them."""
    yield from _scalar()
    short = list(_short_vector())
    long = list(_long_vector(chip))
    yield from short
    yield from _interpolation(chip)
    yield from long
    if chip.major < 11:
        yield from (_with_sdwa(each, chip) for each in short)
    extensible = short + long if chip.major >= 11 else short
    for each in extensible:
        yield _with_dpp16(each)
        if chip.major >= 10:
            yield _with_dpp8(each)
    yield from _scaled_matrix(chip)
    yield from _dual(chip)
    if chip.major >= 10:  # LLVM still reads a few opcodes in the VOP3P of gfx9, and never writes them
        yield _packed(chip._replace(major=9), 0)


def _source(role: str, start: int, sample: int, shape: int = 0) -> Slot:
    return Slot(role, bits(start, 8), sample, vector=fixed(start + 8, 1, 1), shape=shape)


def _scalar() -> Iterator[Format]:
    sdst = Slot("sdst", bits(16, 7), 16)
    ssrc0 = Slot("ssrc0", bits(0, 8), 32)
    ssrc1 = Slot("ssrc1", bits(8, 8), 48)
    simm16 = Slot("simm16", bits(0, 16), 3, immediate=True)
    message, mode = Slot("imm8", ssrc0.field, 3, immediate=True), Slot("imm8", ssrc1.field, 3, immediate=True)
    yield Format(("SOP2",), 4, fixed(30, 2, 0b10), bits(23, 7), (sdst, ssrc0, ssrc1), limit=0x60)
    yield Format(("SOPK",), 4, fixed(28, 4, 0b1011), bits(23, 5), (sdst, simm16), limit=0x1D)
    yield Format(("SOP1",), 4, fixed(23, 9, 0x17D), bits(8, 8), (sdst, ssrc0, message))
    yield Format(("SOPC",), 4, fixed(23, 9, 0x17E), bits(16, 7), (ssrc0, ssrc1, mode))
    yield Format(("SOPP",), 4, fixed(23, 9, 0x17F), bits(16, 7), (simm16,), seeds=(1, 0))


def _short_vector() -> Iterator[Format]:
    vdst, src0, src1 = Slot("vdst", bits(17, 8), 96), _source("src0", 0, 16), Slot("src1", bits(9, 8), 32)
    yield Format(("VOP2",), 4, fixed(31, 1, 0), bits(25, 6), (vdst, src0, src1), limit=0x3E)
    yield Format(("VOP1",), 4, fixed(25, 7, 0x3F), bits(9, 8), (vdst, src0))
    yield Format(("VOPC",), 4, fixed(25, 7, 0x3E), bits(17, 8), (src0, src1))


def _long_vector(chip: Processor) -> Iterator[Format]:
    slots = (
        Slot("vdst", bits(0, 8), 96),
        Slot("sdst", bits(8, 7), 8),
        *(_source(f"src{n}", 32 + 9 * n, sample) for n, sample in enumerate((16, 32, 64))),
        Slot("attr", bits(32, 8), 3, immediate=True),
        Slot("param", bits(41, 8), 1, immediate=True),
    )
    prefix = fixed(26, 6, 0b110100 if chip.major < 10 else 0b110101)
    limit = 0x380 if chip.major == 9 else None
    yield Format(("VOP3",), 8, prefix, bits(16, 10), slots, limit=limit, seeds=(0, _EXEC))
    if chip.major >= 9:
        yield _packed(chip, 0)


def _packed(chip: Processor, at: int) -> Format:
    """VOP3P, from bit `at`. Matrix operations keep the formats of A and B where others have modifiers."""
    if chip.major == 9:
        prefix, opcode = fixed(at + 23, 9, 0x1A7), bits(at + 16, 7)
        a_format, b_format = ones(at + 8, 3), ones(at + 61, 3)
    else:
        prefix, opcode = fixed(at + 24, 8, 0xCC), bits(at + 16, 8)
        a_format, b_format = ones(at + 11, 3), ones(at + 59, 2) | ones(at + 14)
    slots = (
        Slot("vdst", bits(at, 8), 96),
        _source("src0", at + 32, 16, a_format),
        _source("src1", at + 41, 32, b_format),
        _source("src2", at + 50, 64),
    )
    low, high = ones(at + 59, 2), ones(at + 14)  # op_sel_hi, which some opcodes fix
    seeds = (0, low | high, high, low, ones(at + 59), ones(at + 58))
    return Format(("VOP3P",), 8, prefix, opcode, slots, seeds=seeds)


def _scaled_matrix(chip: Processor) -> Iterator[Format]:
    """A VOP3P word that loads two scales, and the matrix operation that uses them."""
    loads = {(9, 5): (0x2C,), (12, 5): (0x35, 0x3A)}.get((chip.major, chip.minor), ())
    first, second = _packed(chip, 0), _packed(chip, 64)
    scales = (_source("scale_src0", 32, 8), _source("scale_src1", 41, 12))
    for load in loads:
        pattern = first.pattern | second.pattern | Pattern(first.opcode.mask, first.opcode.place(load))
        # Some fix the unused third source of the load, or a bit of the operation that says it is scaled.
        seeds = tuple(seed | more for more in (0, ones(58), ones(75)) for seed in second.seeds)
        yield Format(("VOP3PX2",), 16, pattern, second.opcode, second.slots + scales, seeds=seeds)


def _extended(base: Format, trait: str, marker: Pattern) -> Format:
    """`base` with a marker in src0, and the real source at the start of a further word."""
    slots = tuple(
        Slot("src0", bits(8 * base.size, 8), slot.sample) if slot.role == "src0" else slot
        for slot in base.slots
        if not slot.immediate
    )
    return replace(
        base, traits=(*base.traits, trait), size=base.size + 4, pattern=base.pattern | marker, slots=slots
    )


def _src0_start(base: Format) -> int:
    return 8 * base.size - 32


def _with_dpp16(base: Format) -> Format:
    at = 8 * base.size
    seeds = tuple(seed | control << at for control in _DPP16_SEEDS for seed in base.seeds)
    return replace(_extended(base, "DPP16", fixed(_src0_start(base), 9, _DPP16)), seeds=seeds, dpp=at)


def _with_dpp8(base: Format) -> Format:
    start = _src0_start(base)
    seeds = tuple(seed | _DPP8 << start | _REVERSED_LANES << start + 40 for seed in base.seeds)
    return replace(_extended(base, "DPP8", fixed(start + 2, 7, _DPP8 >> 2)), seeds=seeds, dpp=8 * base.size)


def _with_sdwa(base: Format, chip: Processor) -> Format:
    sdwa = _extended(base, "SDWA", fixed(0, 9, _SDWA))
    whole_destination = 6 << 40  # dst_sel:DWORD
    if chip.major == 8:
        return replace(sdwa, seeds=(0, whole_destination))
    scalar_bits = {"src0": 55, "src1": 63}
    slots = tuple(
        replace(slot, vector=fixed(scalar_bits[slot.role], 1, 0)) if slot.role in scalar_bits else slot
        for slot in sdwa.slots
    )
    if base.traits[0] == "VOPC":
        sdst = Slot("sdst", bits(40, 7), 8, shape=ones(47))
        return replace(sdwa, slots=(sdst, *slots), seeds=(ones(47), 0))
    return replace(sdwa, slots=slots, seeds=(0, whole_destination))


def _interpolation(chip: Processor) -> Iterator[Format]:
    attr = Slot("attr", Field(((10, 6), (8, 2))), 3, immediate=True)
    if chip.major < 11:
        param = Slot("param", bits(0, 8), 1, immediate=True)
        slots = (Slot("vdst", bits(18, 8), 96), Slot("vsrc", bits(0, 8), 16), attr, param)
        prefix = fixed(26, 6, 0b110101 if chip.major < 10 else 0b110010)
        yield Format(("VINTRP",), 4, prefix, bits(16, 2), slots)
        return
    vdst = Slot("vdst", bits(0, 8), 96)
    sources = (_source(f"src{n}", 32 + 9 * n, sample) for n, sample in enumerate((16, 32, 64)))
    yield Format(("VINTERP",), 8, fixed(24, 8, 0xCD), bits(16, 7), (vdst, *sources))
    yield Format(("LDSDIR",), 4, fixed(24, 8, 0xCE), bits(20, 2), (vdst, attr))


def _dual(chip: Processor) -> Iterator[Format]:
    """Two operations in one word. The samples lie in different banks."""
    if chip.major < 11:
        return
    slots: tuple[Slot, ...] = (
        Slot("vdstx", bits(56, 8), 96),
        _source("src0x", 0, 16),
        Slot("src1x", bits(9, 8), 48),
        Slot("vdsty", bits(49, 7, scale=2), 100, parity=ones(56)),
        _source("src0y", 32, 34),
        Slot("src1y", bits(41, 8), 67),
    )
    yield Format(("VOPD",), 8, fixed(26, 6, 0b110010), bits(17, 9), slots)
    if chip.version >= (12, 5, 0):
        slots = (
            Slot("vdstx", bits(64, 8), 96),
            _source("src0x", 0, 16),
            Slot("src1x", bits(48, 8), 48),
            Slot("src2x", bits(56, 8), 80),
            Slot("vdsty", bits(88, 8), 102),
            _source("src0y", 32, 34),
            Slot("src1y", bits(72, 8), 66),
            Slot("src2y", bits(80, 8), 86),
        )
        yield Format(("VOPD3",), 12, fixed(24, 8, 0xCF), bits(12, 12), slots)
