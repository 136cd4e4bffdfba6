"""NVIDIA's fatbin: cubins and PTX for several targets, plain or compressed, one by one or in groups."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain, zip_longest
from struct import Struct
from typing import NamedTuple

from gpuasm.containers import compression, second_form
from gpuasm.containers.container import Caveat, Entry, Kind, NoRoomError, Repacked
from gpuasm.elf.reader import Elf, is_elf
from gpuasm.elf.records import align_up
from gpuasm.errors import damage
from gpuasm.nvidia.binary.cubin import has_second_form

MAGIC = b"\x50\xed\x55\xba"
UNLINKED_SECTION = "__nv_relfatbin"
#: The sections of a host file that hold fatbins: linked code, and code that is yet to be linked.
SECTIONS = (".nv_fatbin", UNLINKED_SECTION)

_HEADER = Struct("<4sHHQ")
_ENTRY = Struct("<HHIQIIIIIIQQQ")
_PAIR = Struct("<II")
_ALIGNMENT = 8
_KINDS: dict[int, Kind] = {1: "ptx", 2: "cubin", 8: "bitcode"}
#: The kind of an entry in which `nvcc --concat` has joined several modules, to compress them together.
_JOINED = 0x100
_METHODS: dict[compression.Method, int] = {"lz4": 0x2000, "zstd": 0x8000}
_VARIANTS = {"a": 0x100000, "f": 0x200000}
#: The flag of a cubin that has a second form of its code.
_SECOND_FORM = 0x1000000
#: Only drivers that also read zstd load a cubin of this ABI version or a later one.
_ABI_AFTER_ZSTD = 8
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
    #: Where the offset and the size of the options are, or 0. Offsets count from the start of this header.
    options: int
    code_version: int
    sm: int
    name_offset: int
    name_size: int
    flags: int
    reserved: int
    plain_size: int

    @property
    def method(self) -> compression.Method | None:
        return next((method for method, flag in _METHODS.items() if self.flags & flag), None)

    @property
    def stored_size(self) -> int:
        return self.compressed_size if self.method else self.padded_size


class _Record(NamedTuple):
    """An entry as the file has it, with its header at `at`."""

    at: int
    header: _EntryHeader
    #: The headers of joined modules, by their offset after `header`. Their `size` is where they start.
    parts: Mapping[int, _EntryHeader]

    @property
    def is_compressible(self) -> bool:
        """Bitcode has the flags of compression, but is stored in a form of its own: it stays as it is."""
        return bool(self.parts) or _KINDS.get(self.header.kind) in _COMPRESSIBLE

    @property
    def method(self) -> compression.Method | None:
        return self.header.method if self.is_compressible else None

    @property
    def size(self) -> int:
        return self.header.plain_size if self.method else self.header.stored_size


def _joined(header: _EntryHeader, table: memoryview) -> dict[int, _EntryHeader]:
    """`table` has a count, its own size, and a header for each module. Empty unless it all adds up."""
    if header.kind != _JOINED or not header.method:
        return {}
    parts: dict[int, _EntryHeader] = {}
    at, start = _PAIR.size, 0
    while at + _ENTRY.size <= len(table):
        part = _EntryHeader._make(_ENTRY.unpack_from(table, at))
        if part.size != start or at + part.options + _PAIR.size > len(table):
            return {}
        parts[at] = part
        at += _header_size(part, table[at:])
        start += part.padded_size
    adds_up = parts and _PAIR.unpack_from(table) == (len(parts), at) and start == header.plain_size
    return parts if adds_up else {}


def _header_size(part: _EntryHeader, data: memoryview) -> int:
    """A joined module's header ends with its name or its options, each of which ends with a zero."""
    size = _ENTRY.size
    if part.name_offset:
        size = max(size, part.name_offset + part.name_size + 1)
    if part.options:
        offset, length = _PAIR.unpack_from(data, part.options)
        size = max(size, offset + length + 1)
    return align_up(size, _ALIGNMENT)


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


def _attempts(record: _Record, data: bytes) -> Iterator[_Stored]:
    """New contents stored as the old were, and then ever more tightly."""
    header = record.header
    if not record.method:
        # Bitcode has the flags of compression, so its size stands where a compressed size would.
        plain = header._replace(compressed_size=len(data)) if header.method else header
        yield _Stored(plain, data)
    if record.is_compressible:
        if record.method != "zstd":
            yield from _compressed(header, "lz4", data)
        yield from _compressed(header, "zstd", data)


def _with_forms(header: _EntryHeader, old: bytes, new: bytes) -> _EntryHeader:
    """With the flag that `fatbinary` would give, if the module has lost or gained its second form.

    A second form that lacks the edit counts as lost.
    """
    had, has = (is_elf(each) and has_second_form(Elf(each).header) for each in (old, new))
    if had and has and second_form.is_stale(Elf(old), Elf(new)):
        has = False
    if had == has:
        return header
    if has:
        return header._replace(flags=header.flags | _SECOND_FORM)
    return header._replace(flags=header.flags & ~_SECOND_FORM)


def _in_turn(attempts: Mapping[int, Iterator[_Stored]]) -> Iterator[tuple[int, _Stored]]:
    """The next attempt of each entry, round after round."""
    for each_round in zip_longest(*attempts.values()):
        for index, attempt in zip(attempts, each_round, strict=True):
            if attempt:
                yield index, attempt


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
        self._records = list(self._read_records())
        #: For each of `entries`, the index of its record, and which part of that it is.
        self._places: list[tuple[int, int | None]] = []
        for i, record in enumerate(self._records):
            if record.parts:
                self._places += [(i, place) for place in record.parts]
            else:
                self._places.append((i, None))
        self.entries = [self._entry(self._records[i], place) for i, place in self._places]

    def _read_records(self) -> Iterator[_Record]:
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
            yield _Record(at, header, _joined(header, self._file[at + _ENTRY.size : at + header.size]))
            at += size

    def _entry(self, record: _Record, place: int | None) -> Entry:
        """`place` is one of the record's parts, or None for all of it."""
        own = record.header if place is None else record.parts[place]
        variant = next((letter for letter, flag in _VARIANTS.items() if own.flags & flag), "")
        kind = _KINDS.get(own.kind, "data")
        start, size = (0, record.size) if place is None else (own.size, own.padded_size)

        def read() -> bytes:
            data = self._plain(record)[start : start + size]
            return data.rstrip(b"\0") if kind == "ptx" else data

        stored = record.at + record.header.size, record.header.stored_size
        return Entry(kind, f"sm_{own.sm}{variant}", *stored, size, record.method, read)

    def _payload(self, record: _Record) -> memoryview:
        return self._file[record.at + record.header.size :][: record.header.stored_size]

    def _plain(self, record: _Record) -> bytes:
        view = self._payload(record)
        try:
            return compression.decompress(record.method, view, record.size) if record.method else bytes(view)
        except ValueError as error:
            raise damage(record.at + record.header.size, f"cannot decompress the module: {error}") from None

    def repack(self, modules: Mapping[int, bytes], room: int | None) -> Repacked:
        """With a `room`, the fatbin keeps its size: others may follow it, and tools expect no gap."""
        stored = [_Stored(record.header, self._payload(record)) for record in self._records]
        # What follows the fixed part of each header: a name, options, or the headers of joined modules.
        tails = [bytearray(self._file[at + _ENTRY.size : at + head.size]) for at, head, _ in self._records]
        attempts = {}
        for i, parts in self._by_record(modules).items():
            record = self._records[i]
            if record.parts:
                attempts[i] = _attempts(record, self._rejoin(record, parts, tails[i]))
            else:
                header = _with_forms(record.header, self._plain(record), parts[None])
                attempts[i] = _attempts(record._replace(header=header), parts[None])
            stored[i] = next(attempts[i])
        spare = 0 if room is None else self._make_fit(stored, attempts)

        body = bytearray()
        for i, (header, payload) in enumerate(stored):
            padded = align_up(len(payload), _ALIGNMENT)
            if i == max(attempts):
                padded += spare
            body += _ENTRY.pack(*header._replace(padded_size=padded)) + tails[i]
            body += bytes(payload).ljust(padded, b"\0")
        head = _HEADER.pack(MAGIC, self._version, self._header_size, len(body))
        rest = self._file[self.offset + _HEADER.size : self.offset + self._header_size]

        caveats: list[Caveat] = []
        for index in modules:
            i, _ = self._places[index]
            caveats += self._caveats(self.entries[index], stored[i].header.method)
        return Repacked(head + rest + body, caveats)

    def _by_record(self, modules: Mapping[int, bytes]) -> dict[int, dict[int | None, bytes]]:
        """The new contents of each record's parts."""
        changes: dict[int, dict[int | None, bytes]] = {}
        for index, data in modules.items():
            i, place = self._places[index]
            if self.entries[index].kind == "ptx":
                data = data.rstrip(b"\0") + b"\0"
            changes.setdefault(i, {})[place] = data
        return changes

    def _rejoin(self, record: _Record, changes: Mapping[int | None, bytes], table: bytearray) -> bytes:
        """The record's contents with some parts changed. `table` gets their new places."""
        plain, joined = self._plain(record), bytearray()
        for place, part in record.parts.items():
            old = plain[part.size : part.size + part.padded_size]
            data = changes.get(place, old)
            size = align_up(len(data), _ALIGNMENT)
            header = _with_forms(part, old, data)._replace(size=len(joined), padded_size=size)
            _ENTRY.pack_into(table, place, *header)
            joined += data.ljust(size, b"\0")
        return bytes(joined)

    def _make_fit(self, stored: list[_Stored], attempts: Mapping[int, Iterator[_Stored]]) -> int:
        """Tightens the new entries in turn, and then the others. Returns the bytes that are left over."""
        spare: int = self.size - self._header_size - sum(each.size for each in stored)
        tighter = chain(_in_turn(attempts), self._recompressed(but=attempts.keys()))
        while spare < 0:
            turn = next(tighter, None)
            if turn is None:
                raise NoRoomError(-spare)
            i, attempt = turn
            if attempt.size < stored[i].size:
                spare += stored[i].size - attempt.size
                stored[i] = attempt
        return spare

    def _recompressed(self, but: Collection[int]) -> Iterator[tuple[int, _Stored]]:
        """Other forms of the other records, smallest first. None asks more of a driver than it did."""
        others = [(i, each) for i, each in enumerate(self._records) if i not in but and each.is_compressible]
        budget = _MAX_RECOMPRESSED
        for i, record in sorted(others, key=lambda other: other[1].size):
            budget -= record.size
            if budget < 0:
                return
            for attempt in _compressed(record.header, record.method or "lz4", self._plain(record)):
                yield i, attempt

    def _caveats(self, entry: Entry, method: compression.Method | None) -> Iterator[Caveat]:
        """`method` is how the entry is now stored."""
        kinds = {each.kind for each in self.entries}
        if entry.kind == "cubin" and "ptx" in kinds:
            yield Caveat(
                f"the fatbin of this {entry.target} cubin also holds PTX, which the driver compiles and runs "
                "in place of the edit on a GPU that has no cubin there, or under CUDA_FORCE_PTX_JIT"
            )
        if entry.kind == "ptx" and "cubin" in kinds:
            yield Caveat("the fatbin of this PTX also holds cubins, which the driver runs on their GPUs")
        if entry.kind != "bitcode" and "bitcode" in kinds:
            yield Caveat("the fatbin also holds bitcode, which a link with -dlto compiles without the edit")
        is_newly_zstd = method == "zstd" and entry.compression != "zstd" and entry.kind in _COMPRESSIBLE
        if is_newly_zstd and self._suits_old_drivers(entry):
            problem = "it fits only when compressed with zstd, which drivers before CUDA 12.4 cannot read"
            yield Caveat(problem, is_grave=True)

    def _suits_old_drivers(self, entry: Entry) -> bool:
        """The cubins beside it tell how old PTX is."""
        cubins = [each for each in (entry, *self.entries) if each.kind == "cubin"]
        data = cubins[0].read() if cubins else b""
        return not is_elf(data) or Elf(data).header.abi_version < _ABI_AFTER_ZSTD
