"""Writes changed modules into their containers, and moves nothing else in the file."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpuasm.containers.container import Caveat, Found, NoRoomError
from gpuasm.errors import Error


class Change(NamedTuple):
    """A module's new contents, and what messages call them."""

    name: str
    data: bytes


class Rewritten(NamedTuple):
    """The new file, in pieces that mostly are views of the old one."""

    pieces: list[bytes | memoryview]
    caveats: list[Caveat]


def rewrite(file: memoryview, containers: Sequence[Found], changes: Mapping[int, Change]) -> Rewritten:
    """The keys of `changes` count the entries of all the containers, from 0."""
    pieces: list[bytes | memoryview] = []
    caveats: list[Caveat] = []
    first = copied = 0
    for container, room, caveats_of_place in containers:
        count = len(container.entries)
        own = {number: changes[first + number] for number in range(count) if first + number in changes}
        first += count
        if not own:
            continue
        names = ", ".join(change.name for change in own.values())
        try:
            repacked = container.repack({number: change.data for number, change in own.items()}, room)
        except NoRoomError as error:
            raise Error(f"offset {container.offset:#x}: no room for {names}: {error}") from None
        caveats += [each.about(names) for each in dict.fromkeys([*repacked.caveats, *caveats_of_place])]
        pieces += [file[copied : container.offset], repacked.data.ljust(room or 0, b"\0")]
        copied = len(file) if room is None else container.offset + room
    return Rewritten([*pieces, file[copied:]], caveats)
