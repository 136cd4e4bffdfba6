"""The operand space that every scalar field shares: registers, named registers and inline constants."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass

from gpuasm.solver.amd.listing import registers
from gpuasm.solver.amd.probing import Oracle, accepted, as_word

_INTEGERS = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532), start=240))
INLINE_CODES = (*_INTEGERS, *_FLOATS)
#: The codes of 1, -1, 0.5 and 1/(2*pi).
ONE, MINUS_ONE, HALF, RECIPROCAL = 129, 193, 240, 248
#: By operand type, where an inline constant is not 32 bits or not a single.
_INTEGER_BITS = {"i64": 64, "f64": 64, "f16": 16, "bf16": 16}
_FLOAT_FORMATS = {"i64": "<d", "f64": "<d", "f16": "<e", "v2f16": "<e", "splat": "<e"}


@dataclass(frozen=True, slots=True)
class Name:
    """`group` is the name that stands for this one when an operand is asked what it takes."""

    code: int
    spellings: tuple[str, ...]
    group: str
    assembles: bool


@dataclass(frozen=True, eq=False)
class Space:
    """`names` has the named registers of one and of two dwords."""

    sgprs: int
    first_ttmp: int
    ttmps: int
    names: Mapping[int, tuple[Name, ...]]

    def named(self, width: int) -> tuple[Name, ...]:
        """Only `null` stands for more than two registers."""
        return self.names.get(width) or tuple(name for name in self.names[2] if name.group == "null")


def space(oracle: Oracle) -> Space:
    return oracle.once("space", lambda: _probe(oracle))


async def _probe(oracle: Oracle) -> Space:
    """Reads the space off the source of the two scalar moves."""
    texts: dict[int, dict[int, str]] = {}
    names = {}
    for width, move in ((1, "s_mov_b32 s0, "), (2, "s_mov_b64 s[0:1], ")):
        word = as_word((await oracle.encode([move + "0"]))[0]) or 0
        codes = [code for code in range(255) if code not in INLINE_CODES]
        lines = await oracle.decode([word & ~0xFF | code for code in codes])
        texts[width] = {
            code: line.operands[1]
            for code, line in zip(codes, lines, strict=True)
            if line and line.size == 4 and not line.note
        }
        # The scalar unit cannot read lds_direct, so its name comes with an objection.
        found = {code: text.rstrip("?") for code, text in texts[width].items() if not registers(text)}
        answers = await oracle.encode([move + text for text in found.values()])
        names[width] = tuple(
            Name(code, _spellings(text, code, texts[1]), _group(text), accepted(answer) or "lds" in text)
            for (code, text), answer in zip(found.items(), answers, strict=True)
            if text
        )
    files = {}
    for code, text in texts[1].items():
        if shown := registers(text):
            files[code] = shown.file
    ttmps = [code for code, file in files.items() if file == "ttmp"]
    return Space(len(files) - len(ttmps), ttmps[0], len(ttmps), names)


def _spellings(name: str, code: int, halves: dict[int, str]) -> tuple[str, ...]:
    if name.startswith("src_"):
        return name, name.removeprefix("src_")
    if halves.get(code) == f"{name}_lo":
        return name, f"[{name}_lo,{name}_hi]", f"[{name}]"
    return name, f"[{name}]"


def _group(name: str) -> str:
    if name.startswith(("src_shared", "src_private")):
        return "src_shared_base"
    if name.startswith("src_"):
        return name if "lds" in name or "flat" in name else "src_scc"
    return name if name.startswith(("m0", "null", "exec")) else "sgpr"


def inline_pattern(code: int, type_name: str) -> int:
    """The bits that an inline constant stands for in an operand of this type, as constants.cpp sees them."""
    base = type_name.partition(".")[0]
    if code in _INTEGERS:
        return _INTEGERS[code] % (1 << _INTEGER_BITS.get(base, 32))
    pattern = int.from_bytes(struct.pack(_FLOAT_FORMATS.get(base, "<f"), _FLOATS[code]), "little")
    if base == "splat":
        return pattern << 16 | pattern
    return pattern >> 16 if "bf16" in base else pattern
