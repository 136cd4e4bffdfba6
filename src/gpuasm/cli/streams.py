"""Input and output of the commands. The name `-` is a standard stream."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

from gpuasm import atomic, whole

if TYPE_CHECKING:
    from gpuasm.module import Module

Name = str | os.PathLike[str]


def shown_name(path: Name) -> str:
    """What messages call this input."""
    return "<stdin>" if os.fspath(path) == "-" else os.fspath(path)


def read_bytes(path: Name) -> bytes:
    if os.fspath(path) == "-":
        return whole.read_stream(sys.stdin.buffer, shown_name(path))
    return whole.read_file(path)


def read_modules(path: Name) -> list["Module"]:
    from gpuasm.module import load

    return load(read_bytes(path) if os.fspath(path) == "-" else path, name=shown_name(path))


@contextmanager
def output(path: Name) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, with its mode, only once the block has ended without an error.

    A symbolic link is followed, and a device or pipe is written directly.
    """
    if os.fspath(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    mode = None
    with suppress(FileNotFoundError):
        mode = os.stat(path).st_mode
    if mode is not None and not stat.S_ISREG(mode):
        with open(path, "wb") as device:
            yield device
        return
    with atomic.replacing(os.path.realpath(path) if os.path.islink(path) else path) as file:
        if mode is not None:
            os.fchmod(file.fileno(), stat.S_IMODE(mode))
        yield file
