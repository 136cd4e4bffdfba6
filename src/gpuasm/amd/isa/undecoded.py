"""Keeps the words of an instruction that no form explains together, as one item of data.

The engine goes on one word after such a word, and so would take an operand or a literal for an instruction.
These passes stand in for the engine's. Code that decodes throughout costs them no further work.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, pairwise
from types import MappingProxyType
from typing import Literal

from gpuasm.amd.isa import processors
from gpuasm.amd.isa.facts import FINAL
from gpuasm.amd.isa.lengths import WORD, length
from gpuasm.isa import _scans
from gpuasm.isa.codec import LONGEST, Codec, Scan

Code = bytes | memoryview
Texts = Mapping[int, str]

#: A word of these bytes is of no family on any processor.
_BLANK = b"\xff"
_FORM_SIZE = array("i").itemsize
_NONE: Texts = MappingProxyType({})
#: Where the engine starts the comment of a line in its `dump` style.
_COMMENT_COLUMN = 60


def has_data(forms: "bytes | array[int]") -> bool:
    """Of the form numbers of a scan."""
    return -1 in _scans.distinct(forms, _FORM_SIZE)


def find(codec: Codec, code: Code) -> list[range]:
    """The offsets in `code` of each such instruction of several words."""
    return list(_find(codec, code, codec.scan(code), 0))


def _find(codec: Codec, code: Code, plain: Scan, address: int) -> Iterator[range]:
    """A word that a branch leads to starts an instruction: what lies before it was data.

    So is a word that control does not run into, and any word after it may be an entry.
    """
    if not has_data(plain.forms):
        return
    chip, at = processors.processor(codec.arch), 0
    starts, entries = set(plain.offsets), {target - address for _, target in plain.targets}
    names, is_reached = codec.mnemonics, True
    for start, form in zip(plain.offsets, plain.forms, strict=False):
        if start < at:
            continue
        is_reached = (is_reached or start in entries) and (form < 0 or names[form] not in FINAL)
        if form >= 0 or not is_reached:
            continue
        at = start
        while at == start or at not in starts:  # until it is in step with the engine again
            decoded = codec.engine.decode_each([bytes(code[at : at + LONGEST])])[0]
            if decoded:
                at += decoded[0]
                continue
            end, limit = at + WORD, min(at + length(chip, code[at:]), len(code))
            while end + WORD <= limit and end not in entries:
                end += WORD
            if end - at > WORD:
                yield range(at, end)
            at = min(end, len(code))


def blanked(code: Code, found: Sequence[range]) -> Code:
    """With words in their place that the engine takes for data, one by one."""
    if not found:
        return code
    copy = bytearray(code)
    for each in found:
        copy[each.start : each.stop] = _BLANK * len(each)
    return bytes(copy)


def starts_item(offsets: Sequence[int], found: Sequence[range]) -> list[bool]:
    """For each offset of blanked code, whether it is one of the code itself."""
    later_words = {at for each in found for at in each[WORD::WORD]}
    return [at not in later_words for at in offsets]


def scan(codec: Codec, code: Code, address: int = 0) -> Scan:
    return regrouped(codec, code, address, codec.scan(code, address))


def regrouped(codec: Codec, code: Code, address: int, plain: Scan) -> Scan:
    """As `scan`, from the engine's own."""
    found = list(_find(codec, code, plain, address))
    if not found:
        return plain
    offsets, forms, targets = codec.scan(blanked(code, found), address)
    kept = starts_item(offsets, found)
    return Scan(array("I", compress(offsets, kept)), array("i", compress(forms, kept)), targets)


def words(codec: Codec, code: Code) -> list[bytes]:
    """The bytes from the start of each item of data, as many as any instruction has."""
    offsets, forms, _ = scan(codec, code)
    return [bytes(code[at : at + LONGEST]) for at in compress(offsets, (form < 0 for form in forms))]


def without_data(code: Code, known: Scan) -> Code:
    """Only the instructions of code that has been scanned."""
    if not has_data(known.forms):
        return code
    spans = compress(pairwise(known.offsets), (form >= 0 for form in known.forms))
    return b"".join(code[start:stop] for start, stop in spans)


def render(
    codec: Codec,
    code: Code,
    address: int,
    style: Literal["exact", "plain", "dump"],
    labels: Texts = _NONE,
    before: Texts = _NONE,
    operands: Texts = _NONE,
    after: Texts = _NONE,
) -> bytes:
    """Such an instruction is one line, so that nothing is inserted into it by mistake."""
    keyed = [(texts, sorted(texts)) for texts in (before, operands, after)]

    def decoded(start: int, stop: int) -> bytes:
        run, first = code[start:stop], address + start
        named = {to: labels[to] for _, to in codec.engine.targets(run, first) if to in labels}
        own_before, own_operands, own_after = [
            {at: texts[at] for at in keys[bisect_left(keys, first) : bisect_left(keys, address + stop + 1)]}
            for texts, keys in keyed
        ]
        return codec.engine.render(run, first, style, named, own_before, own_operands, own_after)

    def data(each: range) -> Iterator[str]:
        first = address + each.start
        if first in operands:
            raise ValueError(f"the word at {first:#x} is no instruction that can take a symbol")
        cuts = [at for at in each[1:] if address + at in before]
        for start, stop in zip([each.start, *cuts], [*cuts, each.stop], strict=True):
            lines = before.get(address + start, "")
            is_tagged = lines.endswith(": ")
            if start != each.start and lines:
                yield lines if is_tagged else lines.removesuffix("\n") + "\n"
            line = _line(bytes(code[start:stop]), address + start, style)
            yield (line.lstrip() if is_tagged else line) + after.get(address + start, "") + "\n"

    pieces: list[bytes] = []
    at = 0
    for each in find(codec, code):
        pieces += decoded(at, each.start), "".join(data(each)).encode(errors="surrogateescape")
        at = each.stop
    return b"".join([*pieces, decoded(at, len(code))])


def _line(data: bytes, address: int, style: str) -> str:
    directive, size = (".byte", 1) if len(data) % WORD else (".long", WORD)
    values = ", ".join(f"0x{value:0{2 * size}x}" for value in _values(data, size))
    line = f"    {directive} {values}" if style == "exact" else f"\t{directive} {values}"
    return dump_line(line, address, data) if style == "dump" else line


def dump_line(line: str, address: int, data: bytes) -> str:
    """With the comment that the engine's `dump` style ends a line with."""
    words = " ".join(f"{value:08X}" for value in _values(data, 1 if len(data) % WORD else WORD))
    return f"{line:<{_COMMENT_COLUMN - 1}} // {address:012X}: {words}"


def _values(data: bytes, size: int) -> list[int]:
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
