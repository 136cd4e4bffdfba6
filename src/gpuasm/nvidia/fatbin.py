"""NVIDIA's fatbin: cubins and PTX for several targets, each plain or compressed on its own."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import chain, zip_longest
from struct import Struct
from typing import NamedTuple

from gpuasm.elf import compression
from gpuasm.elf.container import Entry, Kind, NoRoomError, Repacked, damage
from gpuasm.elf.records import align_up

MAGIC = b"\x50\xed\x55\xba"
#: The sections of a host file that hold fatbins: linked code, and code that is yet to be linked.
SECTIONS = (".nv_fatbin", "__nv_relfatbin")

_HEADER = Struct("<4sHHQ")
_ENTRY = Struct("<HHIQI8sI8sQQQ")
_ALIGNMENT = 8
_KINDS: dict[int, Kind] = {1: "ptx", 2: "cubin", 8: "bitcode"}
_METHODS: dict[compression.Method, int] = {"lz4": 0x2000, "zstd": 0x8000}
_VARIANTS = {"a": 0x100000, "f": 0x200000}
_COMPRESSIBLE = ("cubin", "ptx")
#: The most bytes of unedited modules that are compressed again to make room, which is slow.
_MAX_RECOMPRESSED = 4 << 20


class _EntryHeader(NamedTuple):
    """The start of an entry. Options and a name may follow it, up to `size`."""

    kind: int
    version: int
    size: int
    padded_size: int
    compressed_size: int
    options: bytes
    sm: int
    name: bytes
    flags: int
    reserved: int
    plain_size: int

    @property
    def method(self) -> compression.Method | None:
        return next((method for method, flag in _METHODS.items() if self.flags & flag), None)

    @property
    def stored_size(self) -> int:
        return self.compressed_size if self.method else self.padded_size


class _Stored(NamedTuple):
    """An entry as it is to be written. Its header's `padded_size` is not yet set."""

    header: _EntryHeader
    data: bytes | memoryview

    @property
    def size(self) -> int:
        return self.header.size + align_up(len(self.data), _ALIGNMENT)


def _compressed(header: _EntryHeader, method: compression.Method, data: bytes) -> Iterator[_Stored]:
    flags = header.flags & ~sum(_METHODS.values()) | _METHODS[method]
    for packed in compression.attempts(method, data):
        yield _Stored(header._replace(flags=flags, compressed_size=len(packed), plain_size=len(data)), packed)


def _in_turn(attempts: Mapping[int, Iterator[_Stored]]) -> Iterator[tuple[int, _Stored]]:
    """The next attempt of each entry, round after round."""
    for each_round in zip_longest(*attempts.values()):
        yield from ((i, attempt) for i, attempt in zip(attempts, each_round, strict=True) if attempt)


class Fatbin:
    """The fatbin at `offset` of `file`, which must lie before `end`."""

    def __init__(self, file: memoryview, offset: int, end: int) -> None:
        self._file, self.offset = file, offset
        if end - offset < _HEADER.size:
            raise damage(offset, "the fatbin's header is cut short")
        _, self._version, self._header_size, size = _HEADER.unpack_from(file, offset)
        self.size = self._header_size + size
        if self._header_size < _HEADER.size or offset + self.size > end:
            problem = f"the fatbin says that it takes {self.size} bytes, but {end - offset} are left"
            raise damage(offset, problem)
        self._headers = list(self._read_headers())
        self.entries = [self._entry(at, header) for at, header in self._headers]

    def _read_headers(self) -> Iterator[tuple[int, _EntryHeader]]:
        at, end = self.offset + self._header_size, self.offset + self.size
        while at < end:
            if end - at < _ENTRY.size:
                raise damage(at, "the header of a fatbin's entry is cut short")
            header = _EntryHeader._make(_ENTRY.unpack_from(self._file, at))
            size = header.size + header.padded_size
            if header.size < _ENTRY.size:
                raise damage(at, f"the header of a fatbin's entry cannot take only {header.size} bytes")
            if at + size > end:
                problem = f"an entry says that it takes {size} bytes, but its fatbin has {end - at} left"
                raise damage(at, problem)
            if header.stored_size > header.padded_size:
                raise damage(at, f"an entry of {header.padded_size} bytes cannot hold {header.stored_size}")
            yield at, header
            at += size

    def _entry(self, at: int, header: _EntryHeader) -> Entry:
        variant = next((letter for letter, flag in _VARIANTS.items() if header.flags & flag), "")
        kind, start = _KINDS.get(header.kind, "data"), at + header.size
        # Bitcode has the flags of compression, but is stored in a form of its own: it stays as it is.
        method = header.method if kind in _COMPRESSIBLE else None
        size = header.plain_size if method else header.stored_size
        plain = partial(self._plain, start, header.stored_size, method, size)
        read = (lambda: plain().rstrip(b"\0")) if kind == "ptx" else plain
        return Entry(kind, f"sm_{header.sm}{variant}", start, header.stored_size, size, method, read)

    def _plain(self, at: int, stored: int, method: compression.Method | None, size: int) -> bytes:
        view = self._file[at : at + stored]
        try:
            return compression.decompress(method, view, size) if method else bytes(view)
        except ValueError as error:
            raise damage(at, f"cannot decompress the module: {error}") from None

    def repack(self, modules: Mapping[int, bytes], room: int | None) -> Repacked:
        """With a `room`, the fatbin keeps its size: others may follow it, and tools expect no gap."""
        stored = [_Stored(header, self._payload(at, header)) for at, header in self._headers]
        attempts = {i: self._attempts(i, data) for i, data in modules.items()}
        for i in modules:
            stored[i] = next(attempts[i])
        spare = 0 if room is None else self._make_fit(stored, attempts)
        body = bytearray()
        for i, (header, data) in enumerate(stored):
            padded = align_up(len(data), _ALIGNMENT) + (spare if i == max(modules) else 0)
            at = self._headers[i][0]
            body += _ENTRY.pack(*header._replace(padded_size=padded))
            body += self._file[at + _ENTRY.size : at + header.size]
            body += bytes(data).ljust(padded, b"\0")
        head = _HEADER.pack(MAGIC, self._version, self._header_size, len(body))
        rest = self._file[self.offset + _HEADER.size : self.offset + self._header_size]
        warnings = [text for i in modules for text in self._warnings(i, stored[i].header.method)]
        return Repacked(head + rest + body, warnings)

    def _make_fit(self, stored: list[_Stored], attempts: Mapping[int, Iterator[_Stored]]) -> int:
        """Tightens the new entries in turn, and then the others. Returns the bytes that are left over."""
        spare: int = self.size - self._header_size - sum(each.size for each in stored)
        tighter = chain(_in_turn(attempts), self._recompressed(but=attempts.keys()))
        while spare < 0:
            if (turn := next(tighter, None)) is None:
                raise NoRoomError(-spare)
            i, attempt = turn
            if attempt.size < stored[i].size:
                spare += stored[i].size - attempt.size
                stored[i] = attempt
        return spare

    def _payload(self, at: int, header: _EntryHeader) -> memoryview:
        return self._file[at + header.size :][: header.stored_size]

    def _attempts(self, index: int, data: bytes) -> Iterator[_Stored]:
        """The module stored as it was before, and then ever more tightly."""
        header, entry = self._headers[index][1], self.entries[index]
        if entry.kind == "ptx":
            data = data.rstrip(b"\0") + b"\0"
        if not entry.compression:
            yield _Stored(header._replace(compressed_size=len(data)) if header.method else header, data)
        if entry.kind in _COMPRESSIBLE:
            if entry.compression != "zstd":
                yield from _compressed(header, "lz4", data)
            yield from _compressed(header, "zstd", data)

    def _recompressed(self, but: Collection[int]) -> Iterator[tuple[int, _Stored]]:
        """Other forms of the other entries, smallest first. None asks more of a driver than it did."""
        others = [i for i, entry in enumerate(self.entries) if i not in but and entry.kind in _COMPRESSIBLE]
        budget = _MAX_RECOMPRESSED
        for i in sorted(others, key=lambda i: self.entries[i].size):
            entry = self.entries[i]
            if (budget := budget - entry.size) < 0:
                return
            data = self._plain(entry.offset, entry.stored_size, entry.compression, entry.size)
            for attempt in _compressed(self._headers[i][1], entry.compression or "lz4", data):
                yield i, attempt

    def _warnings(self, index: int, method: compression.Method | None) -> Iterator[str]:
        entry, kinds = self.entries[index], {entry.kind for entry in self.entries}
        if entry.kind == "cubin" and "ptx" in kinds:
            yield (
                f"the fatbin of this {entry.target} cubin also holds PTX, which the driver compiles and runs "
                "in place of the edit on a GPU that has no cubin there, or under CUDA_FORCE_PTX_JIT"
            )
        if entry.kind == "ptx" and "cubin" in kinds:
            yield "the fatbin of this PTX also holds cubins, which the driver runs where one fits the GPU"
        if entry.kind == "cubin" and method == "zstd" != entry.compression:
            yield "the module fits only when compressed with zstd, which drivers before CUDA 12.4 cannot read"
