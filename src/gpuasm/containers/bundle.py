"""Clang's offload bundle: a code object for each target, plain or compressed as a whole (`CCOB`)."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from struct import Struct
from typing import NamedTuple

from gpuasm.containers import compression
from gpuasm.containers.container import Caveat, Entry, Kind, NoRoomError, Repacked
from gpuasm.elf.reader import Elf, is_elf
from gpuasm.elf.records import MAGIC as ELF_MAGIC
from gpuasm.elf.records import align_up, decode_name
from gpuasm.errors import damage

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
BITCODE_MAGIC = b"BC\xc0\xde"
SECTIONS = (".hip_fatbin",)
MAX_ENTRIES, MAX_ID_SIZE = 4096, 4096
#: The most that a whole bundle may decompress to. It is read as a stream, a module at a time.
MAX_BUNDLE_SIZE = 16 << 30

_COUNT = Struct("<24sQ")
_ROW = Struct("<QQQ")
_PREAMBLE = Struct("<4sHH")
#: What follows the preamble, by version: the whole size (but in version 1), the plain size, and a hash.
_SIZES = {1: Struct("<I8s"), 2: Struct("<II8s"), 3: Struct("<QQ8s")}
_METHODS: tuple[compression.Method, ...] = ("zlib", "zstd")
#: The oldest version that states its own size, which a runtime needs when several lie in one section.
_NEW_VERSION = 2
#: Only runtimes that also read compressed bundles load a code object of this ABI version (6) or a later one.
_ABI_AFTER_COMPRESSION = 4
_PAGE = 4096
#: A compressed bundle is decompressed at least this far to be listed.
_HEAD_SIZE = 1 << 19
_KINDS: dict[bytes, Kind] = {ELF_MAGIC: "code object", BITCODE_MAGIC: "bitcode"}


class _Row(NamedTuple):
    """An entry's place in the plain bundle, and its id: `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`."""

    offset: int
    size: int
    id: bytes


class _Cursor:
    """Reads forward through the bundle that was read last, so that one pass decompresses it once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._owner: object = None
        self._chunks: Iterator[bytes] = iter(())
        self._chunk, self._start = b"", 0

    def read(self, owner: object, restart: Callable[[], Iterator[bytes]], offset: int, size: int) -> bytes:
        with self._lock:
            if self._owner is not owner or offset < self._start:
                self._chunks = restart()
                self._chunk, self._start = b"", 0
            self._owner = None  # after an error the next read starts afresh
            buffer = BytesIO()
            while True:
                skip = offset + buffer.tell() - self._start
                buffer.write(self._chunk[skip : skip + size - buffer.tell()])
                if buffer.tell() == size:
                    self._owner = owner
                    return buffer.getvalue()
                self._start += len(self._chunk)
                chunk = next(self._chunks, None)
                if chunk is None:
                    raise ValueError("it holds less than its header says")
                self._chunk = chunk


_CURSOR = _Cursor()


class Bundle:
    """The bundle at `offset` of `file`, which must lie before `end`. Empty entries are not listed."""

    def __init__(self, file: memoryview, offset: int, end: int) -> None:
        self._data = file[offset:end]
        self.offset, self.size = offset, 0
        self._method: compression.Method | None = None
        self._version = _NEW_VERSION
        self._plain_size = end - offset
        #: Stands for this bundle in the cursor, which would otherwise keep the bundle itself alive.
        self._key = object()
        if self._data[: len(COMPRESSED_MAGIC)] == COMPRESSED_MAGIC:
            self._open_compressed()
        self._rows = list(self._read_rows())
        if not self._method:
            self.size = max([self._table_size(), *(row.offset + row.size for row in self._rows if row.size)])
        self._listed = [i for i, row in enumerate(self._rows) if row.size and not row.id.startswith(b"host-")]
        self.entries = list(self._entries([self._rows[i] for i in self._listed]))

    def _open_compressed(self) -> None:
        data = self._data
        _, version, method = _PREAMBLE.unpack(bytes(data[: _PREAMBLE.size]).ljust(_PREAMBLE.size, b"\0"))
        if version not in _SIZES or method >= len(_METHODS):
            raise damage(self.offset, f"unknown compressed bundle: version {version}, method {method}")
        self._version, self._method = version, _METHODS[method]
        start = _PREAMBLE.size + _SIZES[version].size
        if len(data) < start:
            raise damage(self.offset, "the compressed bundle's header is cut short")
        *total, self._plain_size, _ = _SIZES[version].unpack_from(data, _PREAMBLE.size)
        if self._plain_size > MAX_BUNDLE_SIZE:
            limit = f"the limit of {MAX_BUNDLE_SIZE >> 30} GiB for a bundle"
            raise damage(self.offset, f"{self._plain_size} bytes are past {limit}")
        if total:
            self.size = total[0]
        else:
            with self._decompressing():
                self.size = start + compression.stream_size(self._method, data[start:], self._plain_size)
        if not start <= self.size <= len(data):
            problem = f"the bundle says that it takes {self.size} bytes, but {len(data)} are left"
            raise damage(self.offset, problem)
        self._data = data[start : self.size]

    def _read(self, offset: int, size: int) -> bytes:
        """A part of the plain bundle."""
        self._check(offset, size)
        if not self._method:
            return bytes(self._data[offset : offset + size])
        with self._decompressing():
            compression.check_size(size)
            restart = partial(compression.chunks, self._method, self._data)
            return _CURSOR.read(self._key, restart, offset, size)

    @contextmanager
    def _decompressing(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise damage(self.offset, f"cannot decompress the bundle: {error}") from None

    def _check(self, offset: int, size: int) -> None:
        if size and offset + size > self._plain_size:
            problem = f"the bundle has {self._plain_size} bytes, too few for {size} at its offset {offset:#x}"
            raise damage(self.offset, problem)

    def _read_rows(self) -> Iterator[_Row]:
        magic, count = _COUNT.unpack(self._read(0, _COUNT.size))
        if magic != MAGIC:
            raise damage(self.offset, "what is compressed here is no offload bundle")
        if count > MAX_ENTRIES:
            raise damage(self.offset, f"{count} entries are past the limit of {MAX_ENTRIES} for a bundle")
        at = _COUNT.size
        for _ in range(count):
            offset, size, id_size = _ROW.unpack(self._read(at, _ROW.size))
            if id_size > MAX_ID_SIZE:
                problem = f"an entry's id of {id_size} bytes is past the limit of {MAX_ID_SIZE}"
                raise damage(self.offset, problem)
            self._check(offset, size)
            yield _Row(offset, size, self._read(at + _ROW.size, id_size))
            at += _ROW.size + id_size

    def _table_size(self) -> int:
        return _COUNT.size + sum(_ROW.size + len(row.id) for row in self._rows)

    def _entries(self, rows: list[_Row]) -> Iterator[Entry]:
        """Looking at each compressed entry would decompress them all: later ones are taken to be alike."""
        usual: Kind = "code object"
        for row in rows:
            name = decode_name(row.id)
            is_gfx = "-gfx" in name
            if is_gfx:
                kind, target = usual, name[name.index("-gfx") + 1 :]
            else:
                kind, target = "data", name.rpartition("-")[2] or "unknown"
            if not self._method or row.offset < _HEAD_SIZE:
                kind = _KINDS.get(self._read(row.offset, min(row.size, len(ELF_MAGIC))), "data")
                if is_gfx:
                    usual = kind
            place = (self.offset, self.size) if self._method else (self.offset + row.offset, row.size)
            read = partial(self._read, row.offset, row.size)
            yield Entry(kind, target, *place, row.size, self._method, read)

    def repack(self, modules: Mapping[int, bytes], room: int | None) -> Repacked:
        plain = self._plain({self._listed[i]: data for i, data in modules.items()})
        if not self._method and (room is None or len(plain) <= room):
            return Repacked(plain)
        excess = len(plain) - (room or 0)
        method = self._method or "zstd"
        sizes = [] if self._method else [len(plain)]
        for packed in compression.attempts(method, plain):
            data = self._compressed_header(method, plain, len(packed)) + packed
            if room is None or len(data) <= room:
                return Repacked(data, [] if self._method else [_now_compressed(modules, excess)])
            sizes.append(len(data))
        raise NoRoomError(min(sizes) - (room or 0))

    def _compressed_header(self, method: compression.Method, plain: bytes, packed_size: int) -> bytes:
        from hashlib import md5

        preamble = _PREAMBLE.pack(COMPRESSED_MAGIC, self._version, _METHODS.index(method))
        sizes = _SIZES[self._version]
        digest = md5(plain, usedforsecurity=False).digest()[:8]
        if self._version == 1:
            return preamble + sizes.pack(len(plain), digest)
        return preamble + sizes.pack(len(preamble) + sizes.size + packed_size, len(plain), digest)

    def _plain(self, modules: Mapping[int, bytes]) -> bytes:
        """The plain bundle. An entry stays at its offset unless one before it has grown into it."""
        used = [row.offset for row in self._rows if row.size]
        alignment = min([_PAGE, *(offset & -offset for offset in used if offset)])
        rows, body = list(self._rows), BytesIO()
        body.seek(self._table_size())
        for i in sorted(range(len(rows)), key=lambda i: (rows[i].offset, rows[i].size)):
            data = modules[i] if i in modules else self._read(rows[i].offset, rows[i].size)
            if data:
                offset = max(rows[i].offset, align_up(body.tell(), alignment))
                body.seek(offset)
                body.write(data)
                rows[i] = rows[i]._replace(offset=offset, size=len(data))
            if body.tell() > compression.MAX_MODULE_SIZE:
                limit = compression.MAX_MODULE_SIZE >> 20
                raise damage(self.offset, f"the bundle is past the limit of {limit} MiB for repacking")
        body.seek(0)
        body.write(_COUNT.pack(MAGIC, len(rows)))
        body.writelines(_ROW.pack(row.offset, row.size, len(row.id)) + row.id for row in rows)
        return body.getvalue()


def _now_compressed(modules: Mapping[int, bytes], excess: int) -> Caveat:
    problem = f"the bundle is {excess:,} bytes too large for its place, and fits only when compressed"
    if all(
        is_elf(data) and Elf(data).header.abi_version >= _ABI_AFTER_COMPRESSION for data in modules.values()
    ):
        return Caveat(
            f"{problem}; llvm-objdump --offloading misses bundles where plain and compressed ones mix"
        )
    return Caveat(f"{problem}, which older HIP runtimes cannot read", is_grave=True)
