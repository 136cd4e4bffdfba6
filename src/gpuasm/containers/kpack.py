"""ROCm's kpack archive, which holds the code objects that a split build has taken out of its libraries.

An archive is a header, the stored modules, and a table of contents in MessagePack. The table gives each
library's module for each target an *ordinal*, which counts the stored modules. Nothing else refers to a place
in the archive, so it may grow.
"""

import glob
import os
from collections import Counter
from collections.abc import Mapping
from functools import partial
from struct import Struct
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec

from gpuasm.containers import compression
from gpuasm.containers.container import Entry, Kind, Repacked
from gpuasm.errors import FormatError, damage, printable

#: The magic, the version, and the offset of the table of contents.
_HEADER = Struct("<4sIQ")
_VERSION = 1
#: Where the stored modules start.
_BODY_OFFSET = 64
#: Compressed modules follow their count, each behind its size.
_NUMBER = Struct("<I")
#: In the path of an archive, this stands for the target of the GPU.
_ANY_TARGET = "@GFXARCH@"
_MAX_PATHS_SHOWN = 8

_Count = Annotated[int, msgspec.Meta(ge=0)]
_Decoded = TypeVar("_Decoded")


class _Row(msgspec.Struct):
    ordinal: _Count
    original_size: _Count | None = None
    type: str = "hsaco"


class _Place(msgspec.Struct):
    offset: _Count
    size: _Count


class _Contents(msgspec.Struct):
    #: By library, and then by target.
    toc: dict[str, dict[str, _Row]]
    compression_scheme: Literal["none", "zstd-per-kernel"] = "none"
    blobs: list[_Place] = []
    zstd_offset: _Count = 0
    zstd_size: _Count = 0


class _Reference(msgspec.Struct):
    """What a library holds in place of its code."""

    kernel_name: str
    kpack_search_paths: list[str]


class _Listed(NamedTuple):
    library: str
    target: str
    row: _Row


class Kpack:
    """The archive that is all of `file`."""

    def __init__(self, file: memoryview) -> None:
        self._file, self.offset, self.size = file, 0, len(file)
        if len(file) < _HEADER.size:
            raise damage(0, "the kpack archive's header is cut short")
        self._magic, version, self._table_offset = _HEADER.unpack_from(file)
        if version != _VERSION:
            raise damage(0, f"unknown kpack archive: version {version}")
        contents = self._table(_Contents)
        self._method: compression.Method | None = None if contents.compression_scheme == "none" else "zstd"
        self._places = self._frames(contents) if self._method else contents.blobs
        self._listed = [
            _Listed(library, target, row)
            for library, rows in contents.toc.items()
            for target, row in rows.items()
        ]
        self.entries = [self._entry(each) for each in self._listed]

    def _table(self, shape: type[_Decoded]) -> _Decoded:
        return _decode(self._file[self._table_offset :], shape, self._table_offset, "table of contents")

    def _frames(self, contents: _Contents) -> list[_Place]:
        at = contents.zstd_offset
        end = min(at + contents.zstd_size, len(self._file))

        def number() -> int:
            if at + _NUMBER.size > end:
                raise damage(min(at, end), "the kpack archive's compressed modules are cut short")
            return int.from_bytes(self._file[at : at + _NUMBER.size], "little")

        count = number()
        at += _NUMBER.size
        frames = []
        for _ in range(count):
            frames.append(_Place(at + _NUMBER.size, number()))
            at += _NUMBER.size + frames[-1].size
        return frames

    def _entry(self, listed: _Listed) -> Entry:
        library, target, row = listed
        if row.ordinal >= len(self._places):
            problem = f"the kpack archive names module {row.ordinal}, but has only {len(self._places)}"
            raise damage(self._table_offset, problem)
        place = self._places[row.ordinal]
        size = row.original_size if self._method else place.size
        if size is None:
            raise damage(self._table_offset, f"the kpack archive gives no size for module {row.ordinal}")
        self._stored(place)
        kind: Kind = "code object" if row.type == "hsaco" else "data"
        read = partial(self._read, place, size)
        return Entry(kind, target, place.offset, place.size, size, self._method, read, library)

    def _stored(self, place: _Place) -> memoryview:
        if place.offset + place.size > len(self._file):
            raise damage(place.offset, f"a module of {place.size} bytes runs past the end of the archive")
        return self._file[place.offset : place.offset + place.size]

    def _read(self, place: _Place, size: int) -> bytes:
        if not self._method:
            return bytes(self._stored(place))
        try:
            return compression.decompress(self._method, self._stored(place), size)
        except ValueError as error:
            raise damage(place.offset, f"cannot decompress the module: {error}") from None

    def repack(self, modules: Mapping[int, bytes], room: int | None) -> Repacked:
        if sum(place.size for place in self._places) > len(self._file):
            raise damage(self._table_offset, "the modules of the kpack archive overlap")
        # All of the table is read now, so that the keys that `_Contents` leaves out are kept.
        table = self._table(dict[Any, Any])
        stored: list[bytes | memoryview] = [self._stored(place) for place in self._places]
        users = Counter(each.row.ordinal for each in self._listed)
        for index, data in modules.items():
            library, target, row = self._listed[index]
            packed = next(compression.attempts(self._method, data)) if self._method else data
            if users[row.ordinal] > 1:  # the other users keep the old module
                ordinal = len(stored)
                stored.append(packed)
            else:
                ordinal = row.ordinal
                stored[ordinal] = packed
            table["toc"][library][target].update(ordinal=ordinal, original_size=len(data))

        body = bytearray()
        if self._method:
            body += _NUMBER.pack(len(stored))
            for frame in stored:
                body += _NUMBER.pack(len(frame)) + frame
            table.update(zstd_offset=_BODY_OFFSET, zstd_size=len(body))
        else:
            table["blobs"] = []
            for blob in stored:
                table["blobs"].append({"offset": _BODY_OFFSET + len(body), "size": len(blob)})
                body += blob
        header = _HEADER.pack(self._magic, _VERSION, _BODY_OFFSET + len(body))
        return Repacked(b"".join([header.ljust(_BODY_OFFSET, b"\0"), body, msgspec.msgpack.encode(table)]))


def where_is_the_code(section: memoryview, offset: int, library: str) -> FormatError:
    """The error for the library at the path `library`, whose `section` at `offset` names its archives."""
    reference = _decode(section, _Reference, offset, "reference")
    patterns = reference.kpack_search_paths[:_MAX_PATHS_SHOWN]
    folder = os.path.dirname(os.path.realpath(library))
    paths = [os.path.normpath(os.path.join(folder, pattern)) for pattern in patterns] if library else []
    globs = [glob.escape(path).replace(_ANY_TARGET, "*", 1) for path in paths if "\0" not in path]
    present = sorted({path for pattern in globs for path in glob.glob(pattern)})

    problem = f"its GPU code is in a kpack archive, under the name {reference.kernel_name}"
    if not present:
        wanted = " or ".join(paths or patterns)
        return FormatError(printable(f"{problem}; open {wanted}, where {_ANY_TARGET} is a GPU's target"))
    shown = present[:_MAX_PATHS_SHOWN]
    if len(present) > len(shown):
        shown.append(f"one of {len(present) - len(shown)} more")
    return FormatError(printable(f"{problem}; open {' or '.join(shown)}"))


def _decode(data: memoryview, shape: type[_Decoded], offset: int, what: str) -> _Decoded:
    try:
        return msgspec.msgpack.decode(data, type=shape)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise damage(offset, f"the kpack {what} is damaged: {printable(str(error))}") from None
