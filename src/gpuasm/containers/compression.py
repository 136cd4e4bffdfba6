"""The compression of modules inside containers. No size that a file states is trusted."""

from collections.abc import Collection, Iterator
from io import BytesIO
from itertools import product
from typing import Literal

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import FormatError

Method = Literal["lz4", "zstd", "zlib"]

#: The most that one module may decompress to.
MAX_MODULE_SIZE = 768 << 20
_CHUNK = 1 << 20
#: No LZ4 block grows by a larger factor.
_LZ4_MAX_RATIO = 255
#: A zstd block of the kind `_RUN_BLOCK` stores one byte, which it repeats.
_BLOCK_HEADER_SIZE, _RUN_BLOCK = 3, 1
_QUICK_LEVEL, _VENDOR_LEVEL, _HIGHEST_LEVEL = 9, 19, 22
#: A larger module is not compressed again and again in search of a few bytes.
_MAX_SEARCHED_SIZE = 8 << 20


def chunks(method: Method, data: memoryview) -> Iterator[bytes]:
    """The start of `data` decompressed a piece at a time, as far as its stream goes. Raises ValueError."""
    if method == "zlib":
        yield from _Inflater(data)
        return
    from zstandard import ZstdDecompressor, ZstdError  # an unfinished generator may outlive the module

    try:
        yield from ZstdDecompressor().read_to_iter(data, write_size=_CHUNK)
    except ZstdError as error:
        raise ValueError(str(error)) from None


def stream_size(method: Method, data: memoryview, limit: int) -> int:
    """How many bytes the stream at the start of `data` takes, if it yields at most `limit`."""
    if method == "zstd":
        return _zstd_frame_size(data)
    inflater = _Inflater(data)
    for chunk in inflater:
        limit -= len(chunk)
        if limit < 0:
            raise ValueError("it holds more than its header says")
    return inflater.consumed


class _Inflater:
    """Iterates over a zlib stream, and counts the input that it has used."""

    def __init__(self, data: memoryview) -> None:
        self._data, self.consumed = data, 0

    def __iter__(self) -> Iterator[bytes]:
        import zlib

        stream = zlib.decompressobj()
        while not stream.eof:
            piece = self._data[self.consumed : self.consumed + _CHUNK]
            try:
                chunk = stream.decompress(piece, _CHUNK)
            except zlib.error as error:
                raise ValueError(str(error)) from None
            if not piece and not chunk:
                raise ValueError("it is cut short")
            self.consumed += len(piece) - len(stream.unused_data if stream.eof else stream.unconsumed_tail)
            yield chunk


def _zstd_frame_size(data: memoryview) -> int:
    """Steps over the blocks, which the library can only do by decompressing them."""
    import zstandard

    try:
        at = zstandard.frame_header_size(data)
        checksum_size = 4 if zstandard.get_frame_parameters(data).has_checksum else 0
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
    while header := int.from_bytes(data[at : at + _BLOCK_HEADER_SIZE], "little"):
        is_last, kind, size = header & 1, header >> 1 & 3, header >> 3
        at += _BLOCK_HEADER_SIZE + (1 if kind == _RUN_BLOCK else size)
        if is_last and at + checksum_size <= len(data):
            return at + checksum_size
    raise ValueError("it is cut short")


def check_size(size: int) -> None:
    if size > MAX_MODULE_SIZE:
        raise ValueError(f"{size} bytes are past the limit of {MAX_MODULE_SIZE >> 20} MiB for a module")


def decompress(method: Method, data: memoryview, size: int) -> bytes:
    """Raises ValueError unless `data` holds exactly `size` bytes."""
    check_size(size)
    if method == "lz4":
        from lz4 import block

        try:
            plain: bytes = block.decompress(data, uncompressed_size=min(size, _LZ4_MAX_RATIO * len(data)))
        except block.LZ4BlockError:
            raise ValueError(f"it is no LZ4 block of {size} bytes") from None
    else:
        buffer = BytesIO()
        for chunk in chunks(method, data):
            if buffer.tell() + len(chunk) > size:
                raise ValueError(f"it holds more than the {size} bytes that its header says")
            buffer.write(chunk)
        plain = buffer.getvalue()
    if len(plain) != size:
        raise ValueError(f"it holds {len(plain)} bytes, but its header says {size}")
    return plain


def attempts(method: Method, data: bytes) -> Iterator[bytes]:
    """`data` compressed ever harder: a caller stops at the first result that is small enough."""
    if method == "lz4":
        from lz4 import block

        for level in (9, 12):
            yield block.compress(data, mode="high_compression", compression=level, store_size=False)
    elif method == "zlib":
        import zlib

        yield zlib.compress(data, 9)
    else:
        yield from _zstd_attempts(data)


def _zstd_attempts(data: bytes) -> Iterator[bytes]:
    """Vendors use level 19, so an edit often lacks a few bytes that only a search among settings finds."""
    yield _zstd(data, _QUICK_LEVEL)
    best = _zstd(data, _VENDOR_LEVEL)
    yield best

    # Try a cut at every seam, then toggle each one, and keep whatever helps.
    cuts = set[int]()
    seams = _seams(data) if len(data) <= _MAX_SEARCHED_SIZE else set()
    toggles = [seams, *({seam} for seam in sorted(seams))] if seams else []
    for toggled in toggles:
        packed = _zstd(data, _VENDOR_LEVEL, cuts ^ toggled)
        if len(packed) < len(best):
            cuts ^= toggled
            best = packed
            yield best

    yield _zstd(data, _HIGHEST_LEVEL, cuts)
    if len(data) < _CHUNK:
        for match, length, depth in product((3, 4), (999, 32), (4, 10, 3)):
            yield _zstd(data, _HIGHEST_LEVEL, cuts, min_match=match, target_length=length, search_log=depth)


def _seams(data: bytes) -> set[int]:
    """Where an ELF file changes from one sort of content to another: names, code, section headers."""
    try:
        elf = Elf(data)
        code = [section for section in elf.sections if records.is_code(section)]
    except FormatError:
        return set()
    names_end = max((table.offset + table.size for table in elf.of_type(records.SHT_STRTAB)), default=0)
    code_edges = (code[0].offset, code[-1].offset + code[-1].size) if code else ()
    return {seam for seam in (names_end, *code_edges, elf.header.sections_offset) if 0 < seam < len(data)}


def _zstd(data: bytes, level: int, cuts: Collection[int] = (), **settings: int) -> bytes:
    """One frame. A block ends at each cut, so that what follows gets codes of its own."""
    import zstandard

    is_long = level < _HIGHEST_LEVEL and len(data) > _MAX_SEARCHED_SIZE
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level, source_size=len(data), enable_ldm=is_long, **settings
    )
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj(size=len(data))
    pieces, start = list[bytes](), 0
    for cut in sorted(cuts):
        pieces += stream.compress(data[start:cut]), stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        start = cut
    return b"".join([*pieces, stream.compress(data[start:]), stream.flush()])
