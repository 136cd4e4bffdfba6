"""Reads a file or a stream into memory, up to a limit, or maps a large file."""

import io
import os
from mmap import ACCESS_READ, mmap
from typing import BinaryIO

from gpuasm.errors import FormatError, printable

#: The reader of sources has the same limit for text that is given to it directly.
_MAX_SIZE = 1 << 30
_PIECE = 1 << 20
#: A smaller file is read, so that it holds no descriptor and can be overwritten while it is in use.
_MIN_MAPPED_SIZE = 16 << 20


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size, os.fspath(path))
        return file.read() if size else read_stream(file, os.fspath(path))


def view(path: str | os.PathLike[str]) -> memoryview:
    """A file of any size. Call `require_intact` before a later use."""
    if os.stat(path).st_size < _MIN_MAPPED_SIZE:
        return memoryview(read_file(path))
    with open(path, "rb") as file:
        return memoryview(mmap(file.fileno(), 0, access=ACCESS_READ))


def require_intact(data: memoryview) -> None:
    """To touch a mapping past the end of its file would kill the process."""
    if isinstance(data.obj, mmap) and data.obj.size() != len(data):
        raise FormatError("the file has been overwritten since it was loaded")


def read_stream(stream: BinaryIO, name: str) -> bytes:
    """For a pipe or a device, which may never end."""
    data = io.BytesIO()
    while data.write(stream.read(_PIECE)):
        _check_size(data.tell(), name)
    return data.getvalue()


def _check_size(size: int, name: str) -> None:
    if size > _MAX_SIZE:
        limit = f"the limit of {_MAX_SIZE >> 30} GiB for a stream, or a file that is read whole"
        raise FormatError(f"{printable(name)}: this passes {limit}")
