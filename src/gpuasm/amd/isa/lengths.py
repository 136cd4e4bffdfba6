"""The length of an instruction from its family of encodings alone, as AMD's manuals lay them out."""

from functools import cache
from typing import NamedTuple

from gpuasm.amd.isa.processors import Processor

WORD = 4
_LITERAL, _LONG_LITERAL = 255, 254
_SDWA, _DPP16, _DPP8 = (249,), (250,), (233, 234)
_VOP3_SOURCES = (32, 41, 50)


class _Family(NamedTuple):
    #: The top bits of the first word.
    prefix: str
    words: int
    #: Where each source field starts. One of them may ask for further words.
    sources: tuple[int, ...] = ()
    #: The bits of the first word that count further words of addresses.
    counter: int = 0


@cache
def _families(chip: Processor) -> list[_Family]:
    """The first that fits a word counts."""
    scalar = [
        _Family("101111101", 1, (0,)),  # SOP1
        _Family("101111110", 1, (0, 8)),  # SOPC
        _Family("1011", 1),  # SOPK, SOPP
        _Family("10", 1, (0, 8)),  # SOP2
    ]
    families = [*scalar, _Family("0", 1, (0,)), _Family("110110", 2)]  # VOP1, VOP2, VOPC; DS
    memory = [_Family(prefix, 2) for prefix in ("110111", "111000", "111010")]  # FLAT, MUBUF, MTBUF
    if chip.major < 10:  # SMEM, EXP, VOP3, MIMG
        return families + memory + [_Family(each, 2) for each in ("110000", "110001", "110100", "111100")]
    families += [_Family("111101", 2), _Family("111110", 2)]  # SMEM, EXP
    families += [_Family(prefix, 2, _VOP3_SOURCES) for prefix in ("110101", "11001100")]  # VOP3, VOP3P
    if chip.major >= 11:
        families += [_Family("11001101", 2), _Family("110010", 2, (0, 32))]  # VINTERP, VOPD
    if chip.major < 12:
        return [*families, *memory, _Family("111100", 2, counter=0b110 if chip.major == 10 else 0b1)]  # MIMG
    if chip.version >= (12, 5, 0):
        families.append(_Family("11001111", 3))  # VOPD3
    # VBUFFER, VFLAT, VIMAGE, VSAMPLE
    return families + [_Family(prefix, 3) for prefix in ("110001", "111011", "110100", "111001")]


@cache
def _extra_words(chip: Processor) -> dict[int, int]:
    """By the value of a source field."""
    codes = [_LITERAL, *_DPP16]
    if chip.major < 11:
        codes += _SDWA
    if chip.major >= 10:
        codes += _DPP8
    return dict.fromkeys(codes, 1) | ({_LONG_LITERAL: 2} if chip.version >= (12, 5, 0) else {})


def length(chip: Processor, code: bytes | memoryview) -> int:
    """In bytes, of what starts `code`; one word if it is of no family.

    It is too short for the few opcodes that always have a literal, and for those that are a pair.
    """
    bits = int.from_bytes(code[: 2 * WORD], "little")
    top = f"{bits % (1 << 8 * WORD):032b}"
    family = next((each for each in _families(chip) if top.startswith(each.prefix)), _Family("", 1))
    if family.prefix.startswith("10"):  # a scalar source is a bit narrower, and has no DPP or SDWA
        scalars = [bits >> at & 0xFF for at in family.sources]
        sources = [source for source in scalars if source >= _LONG_LITERAL]
    else:
        sources = [bits >> at & 0x1FF for at in family.sources]
    extra = max((_extra_words(chip).get(source, 0) for source in sources), default=0)
    addresses = (bits & family.counter) // (family.counter & -family.counter or 1)
    return WORD * (family.words + extra + addresses)
