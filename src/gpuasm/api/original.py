"""The record of the original module that ends exact source, and the checksum that ends any printed source.

A build makes nothing from the record. It compares its result with it, so that only what an edit has brought
counts against the edit. Both are judged by today's rules, however old the source is.
"""

import re
from binascii import hexlify
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING
from zlib import crc32

from gpuasm.host.parallel import ahead
from gpuasm.source.target import find_directives, is_text

if TYPE_CHECKING:
    from gpuasm.source.assembler import Assembler
    from gpuasm.source.statement import Statement

#: The record's digits are letters of which no register, number or mnemonic is made. So a search and replace
#: over the whole source leaves it alone.
_HEX_DIGITS, _LETTERS = b"0123456789abcdef", b"hjkqwxyzHJKQWXYZ"
_LINE_LENGTH = 1024
_MAX_SIZE = 1 << 30
#: Bytes of the record, which make whole lines.
_SPELLED_AT_ONCE = 1 << 22
_HEADING = b"\n// The code as it was, compressed. `asm` reports only the findings that an edit adds to it."
_OPENING, _CLOSING = b"\n.original\n", b"\n.end_original\n"
_STAMP = b"// Checksum %08x: `dis -o` overwrites this file only while it is unedited.\n"
_STAMP_SIZE = len(_STAMP % 0)
#: No listing has one of these.
_SOURCE_DIRECTIVE = re.compile(
    rb"\.(gpuasm|amdgcn_target|original|kernel|function|amdhsa_kernel|macro|include)\b", re.IGNORECASE
)
#: The address on a line of a vendor's listing, or the start of a graph, a page or JSON.
_GENERATED = rb"/\*[0-9a-f]{4,}\*/|// [0-9A-F]{12}: |\A(digraph |<|\[\s*[{\]])"
#: A line that is a SASS or an AMD instruction, or data.
_INSTRUCTION = rb"""(?imx) (^|\r|\A\xef\xbb\xbf) [ \t]* ([\w.$]+:[ \t]*)? (
    \[B[-0-5]{6}: | @!?u?p[0-9t][ \t] | [a-z][\w.]*[ \t]+u?[rp]([0-9]+|[zt])\b | (exit|nop|bra|bar)\b.*;
    | (s|v|ds|flat|global|scratch|buffer|tbuffer|image)_\w+ | \.(long|byte|quad|inst|rept|set)[ \t]
)"""


def recorded(chunks: Iterable[bytes], data: bytes) -> Iterator[bytes]:
    """The source of a module or of bare code, and then its record."""
    record = ahead(partial(_pack, data), len(data))
    yield from chunks
    packed, letters = memoryview(record()), bytes.maketrans(_HEX_DIGITS, _LETTERS)
    yield _HEADING + _OPENING
    for start in range(0, len(packed), _SPELLED_AT_ONCE):
        digits = hexlify(packed[start : start + _SPELLED_AT_ONCE], b"\n", -_LINE_LENGTH // 2)
        yield (b"\n" if start else b"") + digits.translate(letters)
    yield _CLOSING


def _pack(data: bytes) -> bytes:
    import zstandard

    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)


def find_record(text: bytes) -> str:
    """The block of a record that ends a source just as `dis` wrote it; else nothing."""
    end = text.rfind(_CLOSING, -2 * _STAMP_SIZE)
    start = text.rfind(_OPENING, 0, end) if end > 0 else -1
    return text[start + len(_OPENING) : end + 1].decode(errors="replace") if start >= 0 else ""


class Record:
    """Reads the record of one source. `unpack` gives the module that a block holds."""

    def __init__(self, assembler: "Assembler", unpack: Callable[[str], bytes | None]) -> None:
        self._assembler, self._unpack = assembler, unpack
        #: None if the source has no record that can be read.
        self.data: bytes | None = None
        assembler.directives[".original"] = self._read

    def _read(self, statement: "Statement") -> None:
        statement.finish()
        self.data = self._unpack(self._assembler.raw_block(statement, ".end_original").text)
        if self.data is None:
            problem = "this record is damaged, so the findings that the original had count too"
            self._assembler.warning(statement.place, problem)


def unpack(block: str) -> bytes | None:
    """None if it is damaged."""
    import zstandard

    digits = block.encode(errors="replace").translate(bytes.maketrans(_LETTERS, _HEX_DIGITS))
    try:
        packed = bytes.fromhex(digits.decode())
        if zstandard.frame_content_size(packed) > _MAX_SIZE:
            return None
        return zstandard.ZstdDecompressor().decompress(packed)
    except (ValueError, zstandard.ZstdError):
        return None


def stamped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A source, and then a comment by which `holds_work` knows that it is unedited."""
    checksum = 0
    for chunk in chunks:
        checksum = crc32(chunk, checksum)
        yield chunk
    yield _STAMP % checksum


def may_be_source(start: bytes) -> bool:
    """By its first bytes. An editor may have saved it as UTF-16."""
    return is_text(start) or start.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


def holds_work(text: bytes) -> bool:
    """Whether a file is a source that someone has written or edited, so that `dis` cannot write it again."""
    if text.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        text = text.decode("utf-16", errors="replace").encode()
    if not is_text(text) or text.endswith(_STAMP % crc32(memoryview(text)[:-_STAMP_SIZE])):
        return False
    if any(find_directives(_SOURCE_DIRECTIVE, text)):
        return True
    return not re.search(_GENERATED, text) and re.search(_INSTRUCTION, text) is not None
