"""Reads a file or a stream into memory, up to a limit."""

import io
import os
from typing import BinaryIO

from gpuasm.isa.errors import FormatError, printable

#: The reader of sources has the same limit for text that is given to it directly.
_MAX_SIZE = 1 << 30
_PIECE = 1 << 20


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size, os.fspath(path))
        return file.read() if size else read_stream(file, os.fspath(path))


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
