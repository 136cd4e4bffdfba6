"""Bare code as source, with labels for the branch targets inside it."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal

from gpuasm.isa import errata
from gpuasm.isa.codec import Codec

#: The text of so many instructions is made at a time. It is some ten times as large as they are.
_ITEMS_AT_ONCE = 1 << 20


def listing(
    codec: Codec,
    code: bytes,
    address: int,
    style: Literal["exact", "plain", "commented", "dump"],
    after: Mapping[int, str] | None = None,
) -> Iterator[bytes]:
    """In pieces. `after` ends the lines at its addresses."""
    offsets, _, branches = codec.scan(code, address)

    def starts_item(target: int) -> bool:
        index = bisect_left(offsets, target - address)
        return index < len(offsets) and offsets[index] == target - address

    targets = sorted(filter(starts_item, {target for _, target in branches}))
    labels = {target: f".L{number}" for number, target in enumerate(targets)}
    definitions = {at: f"{name}:" for at, name in labels.items()}
    faulty_distance = errata.faulty_distance(codec.arch)
    if faulty_distance and style == "exact":
        for at, target in branches:
            if target - at == faulty_distance and target in labels:
                label = f"{definitions[at]}\n" if at in definitions else ""
                definitions[at] = f"{label}    {errata.UNPADDED}"
    marked = sorted(definitions)
    cuts = [*offsets[: len(offsets) - 1 : _ITEMS_AT_ONCE], len(code)] if code else [0, 0]
    for start, stop in pairwise(cuts):
        # A label at the end of a piece belongs to the next, if there is one.
        limit = stop + 1 if stop == len(code) else stop
        span = range(address + start, address + limit)
        before = {at: definitions[at] for at in _within(marked, span)}
        piece = memoryview(code)[start:stop]
        yield codec.engine.render(piece, span.start, style, labels, before, after=after or {})


def _within(addresses: Sequence[int], span: range) -> Sequence[int]:
    return addresses[bisect_left(addresses, span.start) : bisect_left(addresses, span.stop)]
