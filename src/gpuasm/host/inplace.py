"""Lets several processes rewrite one file, each after the other, so that none undoes another's change."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gpuasm.errors import Error, printable


class Turn:
    """The right to rewrite the file at `path`, which was as `status` says when the turn began."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        self._path, self._status = path, status

    def require_unchanged(self) -> None:
        """The last step before the new file takes its place: some programs and file systems know no lock."""
        if _version(os.stat(self._path)) != _version(self._status):
            problem = "another program changed this meanwhile, so nothing was written; try again"
            raise Error(f"{printable(self._path)}: {problem}")


@contextmanager
def turn(path: str) -> Iterator[Turn]:
    """Waits until no other process has a turn on the file. The lock ends with its process."""
    while True:
        with open(path, "rb") as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            # The process before us has put a new file under this name, and our lock is on the old one.
            status = os.fstat(file.fileno())
            if os.path.samestat(status, os.stat(path)):
                yield Turn(path, status)
                return


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
