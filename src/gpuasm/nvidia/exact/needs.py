"""Warns where an edited function uses what nothing has set up: a named barrier, or a memory descriptor."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpuasm.exact.parts import Part
from gpuasm.nvidia.binary import attributes, cubin
from gpuasm.nvidia.binary.search import Code

if TYPE_CHECKING:
    from gpuasm.nvidia.exact.builder import CubinBuilder

_BARRIER = re.compile(r"BAR\S* (0x[0-9a-f]+)\b")
#: Older compilers keep the count of barriers in the flags of the function's section.
_BARRIERS_SHIFT, _BARRIERS_MASK = 20, 0x7F
_GLOBAL_ACCESSES = "LDG", "STG", "LD", "ST", "ATOMG", "ATOM", "RED", "LDGSTS"
_DESCRIPTOR = re.compile(r"\{desc=(\w+)\}")
#: Where ptxas loads the descriptor of global memory from, on the targets that hide it.
_GLOBAL_DESCRIPTOR = "c[0x0][0x118]"


def unmet(builder: "CubinBuilder", part: Part) -> Iterator[tuple[int, str]]:
    """The offset of each such instruction, with what to tell the user."""
    code = Code(builder.codec, part.contents)
    yield from _barriers(builder, part, code)
    yield from _descriptors(builder, part, code)


def _barriers(builder: "CubinBuilder", part: Part, code: Code) -> Iterator[tuple[int, str]]:
    used = [(int(found[1], 16), at) for at in code.find("BAR") if (found := _BARRIER.match(code.text(at)))]
    declared = [
        attribute.value
        for info in builder.of_type(cubin.SHT_INFO)
        if used and info.header.info == part.index
        for attribute in attributes.parse(info.contents)
        if attribute.code == attributes.NUM_BARRIERS
    ]
    number, offset = max(used, default=(-1, 0))
    if number >= max([part.header.flags >> _BARRIERS_SHIFT & _BARRIERS_MASK, *declared]):
        line = f".attribute EIATTR_NUM_BARRIERS, byte={number + 1}"
        yield offset, f"barrier {number} is not declared; the function and its callers need `{line}`"


def _descriptors(builder: "CubinBuilder", part: Part, code: Code) -> Iterator[tuple[int, str]]:
    """Before sm_90, a line that names no descriptor gets the default, whatever its function has loaded."""
    words = {at: code.data[at : at + cubin.INSTRUCTION_SIZE] for at in code.find(*_GLOBAL_ACCESSES)}
    texts = {at: code.codec.engine.text(word, exact=True) for at, word in words.items()}
    hidden = {at: found[1] for at, text in texts.items() if (found := _DESCRIPTOR.search(text))}
    loads = map(code.text, code.find("ULDC") if hidden else ())
    loaded = [text.split()[1].rstrip(",") for text in loads if text.endswith(_GLOBAL_DESCRIPTOR)]
    doubtful = {offset: register for offset, register in hidden.items() if register not in loaded}
    offsets, _, places = part.body.instructions()
    for offset, place in zip(offsets, places, strict=True) if doubtful else ():
        register = doubtful.get(offset)
        if register and "desc" not in builder.assembler.diagnostic(place, "").source:
            load = f"load it first: ULDC.64 {register}, {_GLOBAL_DESCRIPTOR}"
            fix = f"add {{desc={loaded[0]}}}" if loaded else load
            yield offset, f"this takes its descriptor from {register}, which is not loaded with one; {fix}"
