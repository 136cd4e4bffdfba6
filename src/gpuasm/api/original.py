"""The record of the original module that ends exact source, and the checksum that ends any printed source.

A build makes nothing from the record. It compares its result with it, so that only what an edit has brought
counts against the edit. Both are judged by today's rules, however old the source is.
"""

import re
from binascii import hexlify
from collections.abc import Iterable, Iterator
from functools import partial
from zlib import crc32

from gpuasm.host.parallel import ahead
from gpuasm.source.assembler import Assembler, Block
from gpuasm.source.statement import Statement
from gpuasm.source.target import find_directives

#: The record's digits are letters of which no register, number or mnemonic is made. So a search and replace
#: over the whole source leaves it alone.
_HEX_DIGITS, _LETTERS = b"0123456789abcdef", b"hjkqwxyzHJKQWXYZ"
_LINE_LENGTH = 1024
_MAX_SIZE = 1 << 30
_HEADING = b"\n// The code as it was, compressed. `asm` reports only the findings that an edit adds to it.\n"
_STAMP = b"// Checksum %08x: `dis -o` overwrites this file only while it is unedited.\n"
_STAMP_SIZE = len(_STAMP % 0)
#: No listing has one of these.
_SOURCE_DIRECTIVE = re.compile(rb"\.(gpuasm|amdgcn_target|kernel|amdhsa_kernel|macro|include)\b")


def recorded(chunks: Iterable[bytes], data: bytes) -> Iterator[bytes]:
    """The source of a module or of bare code, and then its record."""
    record = ahead(partial(_pack, data), len(data))
    yield from chunks
    yield record()


def _pack(data: bytes) -> bytes:
    import zstandard

    packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)
    letters = hexlify(packed, b"\n", -_LINE_LENGTH // 2).translate(bytes.maketrans(_HEX_DIGITS, _LETTERS))
    return b"%b.original\n%b\n.end_original\n" % (_HEADING, letters)


class Record:
    """Reads the record of one source."""

    def __init__(self, assembler: Assembler) -> None:
        self._assembler = assembler
        #: None if the source has no record that can be read.
        self.data: bytes | None = None
        assembler.directives[".original"] = self._read

    def _read(self, statement: Statement) -> None:
        statement.finish()
        self.data = _unpack(self._assembler.raw_block(statement, ".end_original"))
        if self.data is None:
            problem = "this record is damaged, so the findings that the original had count too"
            self._assembler.warning(statement.place, problem)


def _unpack(block: Block) -> bytes | None:
    import zstandard

    digits = block.text.encode(errors="replace").translate(bytes.maketrans(_LETTERS, _HEX_DIGITS))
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


def holds_work(text: bytes) -> bool:
    """Whether a file is a source that someone has written or edited, so that `dis` cannot write it again."""
    if text.endswith(_STAMP % crc32(memoryview(text)[:-_STAMP_SIZE])):
        return False
    return any(find_directives(_SOURCE_DIRECTIVE, text))
