"""What the vendors' containers of modules have in common: entries that are read on demand, and repacking."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from gpuasm.containers.compression import Method
from gpuasm.errors import Error

Kind = Literal["cubin", "code object", "ptx", "bitcode", "data"]


class Entry(NamedTuple):
    """One module of a container. `target` is text from the file, such as `sm_90a` or `gfx90a:xnack-`."""

    kind: Kind
    target: str
    #: Where the file stores it, and in how many bytes. Entries that are compressed together share both.
    offset: int
    stored_size: int
    size: int
    compression: Method | None
    read: Callable[[], bytes]


class Repacked(NamedTuple):
    """A container's new bytes, and what a user should know about them."""

    data: bytes
    warnings: list[str]


class NoRoomError(Error):
    """Modules that do not fit their container, however they are compressed."""

    def __init__(self, missing: int) -> None:
        super().__init__(f"{missing} {'byte is' if missing == 1 else 'bytes are'} missing")
        self.missing = missing


class Container(Protocol):
    """`size` bytes at `offset` of a file."""

    offset: int
    size: int

    @property
    def entries(self) -> Sequence[Entry]: ...

    def repack(self, modules: Mapping[int, bytes], room: int | None) -> Repacked:
        """The container with the entries of these indices replaced, in at most `room` bytes if set."""
