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
    #: In a kpack archive, the library whose code this is.
    library: str | None = None


class Caveat(NamedTuple):
    """What a user should know about a changed file. A grave one means that it may not work where it did."""

    text: str
    is_grave: bool = False

    def about(self, name: str) -> "Caveat":
        return self._replace(text=f"{name}: {self.text}")


class Repacked(NamedTuple):
    """A container's new bytes."""

    data: bytes
    caveats: Sequence[Caveat] = ()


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


class Found(NamedTuple):
    """A container, and the bytes that it may take. `room` is None where it is the whole file."""

    container: Container
    room: int | None
    #: What follows from its place, for one who changes it.
    caveats: tuple[Caveat, ...] = ()
